"""Answers the calls of device.proto for one Python device."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

from .. import wire
from ..errors import BadInput, Cancelled
from ..values import Quantity, in_si
from ..wire import Message
from .kinds import Axis, Camera, Device, Meter, Projector, Shutter, Source

log = logging.getLogger("lightbench.drivers")
messages = wire.device
#: Tells whether the daemon still waits for the call that this thread is answering.
is_awaited: ContextVar[Callable[[], bool]] = ContextVar("is_awaited", default=lambda: True)


def _scale(unit: str) -> tuple[float, str]:
    """The size of a unit in SI units, and the symbol of those."""
    if not unit:
        return 1, ""
    if in_si(Quantity(0, unit))[0] != 0:
        raise BadInput(f"{unit} does not start at zero. Use the SI unit.")
    return in_si(Quantity(1.0, unit))


def _si(text: str, unit: str) -> float:
    number, found = in_si(Quantity(text))
    if found != unit:
        raise BadInput(f"{text!r} is not in {unit}. Write it with its unit.")
    return float(number)


def _range(limits: tuple[float, float] | None, scale: float) -> Message:
    return None if limits is None else messages.Range(low=limits[0] * scale, high=limits[1] * scale)


def _describe(device: Device) -> Message:
    description = messages.Description(
        model=device.model or type(device).__name__, serial=device.serial, firmware=device.firmware
    )
    for setting in device.settings:
        scale, unit = _scale(setting.unit)
        limits = _range(setting.limits, scale)
        description.settings.add(name=setting.name, unit=unit, range=limits, writable=setting.writable)
    scale, unit = _scale(getattr(device, "unit", ""))
    if isinstance(device, Axis):
        name = {"rad": "angle", "V": "voltage"}.get(unit, "position")
        description.axes.add(name=name, unit=unit, travel=_range(device.travel, scale), speed=device.speed * scale)
    if isinstance(device, Camera):
        camera = description.camera
        (camera.rows, camera.columns), camera.bits, camera.mosaic = device.shape, device.bits, device.mosaic
        camera.pitch, camera.readout_time = _si(device.pitch, "m"), _si(device.readout_time, "s")
        camera.exposure.low, camera.exposure.high = (_si(limit, "s") for limit in device.exposure_limits)
    if isinstance(device, Meter):
        if unit != "W":
            raise BadInput(f"a meter reads a power, and {device.unit} is none. Serve other readings as settings.")
        description.meter.readout_time = _si(device.readout_time, "s")
    if isinstance(device, Projector):
        description.projector.rows, description.projector.columns = device.shape
        description.projector.reports_state = True
    if isinstance(device, Source):
        limits = _range(device.power_limits, scale)
        facts = {"power_unit": unit, "power": limits, "needs_shutter": device.needs_shutter, "has_watchdog": True}
        description.source.CopyFrom(messages.Source(**facts))
    elif isinstance(device, Shutter):
        description.shutter.SetInParent()
    return description


class Service:
    """Its methods have the names of the calls. One that returns None replies with Nothing."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self._description = _describe(device)
        self._unit = _scale(getattr(device, "unit", ""))[0]
        self._settings = {setting.name: _scale(setting.unit)[0] for setting in device.settings}
        self._turn = threading.Lock()
        self._offs = 0
        self._halts = 0
        self._halting = threading.Lock()
        self._motion_is_wanted: Callable[[], bool] | None = None
        self._has_pattern = False
        self._longest_silence = 0.0
        self._last_heard = time.monotonic()
        self._guarding = False

    def Describe(self, request: Message) -> Message:
        return self._description

    def Read(self, request: Message) -> Message:
        with self._in_turn():
            if request.name in self._settings:
                return messages.Number(value=getattr(self._device, request.name) * self._settings[request.name])
            return messages.Number(value=self._device.power() * self._unit)

    def Write(self, request: Message) -> None:
        with self._in_turn():
            if request.name in self._settings:
                setattr(self._device, request.name, _rounded(request.value / self._settings[request.name]))
            else:
                self._device.set_power(_rounded(request.value / self._unit))

    def Move(self, request: Message) -> None:
        with self._in_motion():
            self._device.move(_rounded(request.value / self._unit))

    def ReadAxis(self, request: Message) -> Message:
        with self._in_turn():
            position = self._device.position() * self._unit
            return messages.AxisState(position=position, needs_homing=self._device.needs_homing())

    def Halt(self, request: Message) -> None:
        self._halts += 1
        self._device.halt()

    def Home(self, request: Message) -> None:
        with self._in_motion():
            self._device.home()

    def SetLit(self, request: Message) -> None:
        self._last_heard = time.monotonic()
        if not request.on:
            return self.turn_off()
        offs = self._offs
        with self._in_turn():
            try:
                if offs == self._offs:
                    self._guarding = True
                    self._device.set_lit(True)
            finally:
                # An off that came meanwhile wins.
                if offs != self._offs:
                    self.turn_off()

    def ReadLight(self, request: Message) -> Message:
        self._last_heard = time.monotonic()
        # An off must be confirmed even while another call hangs.
        has_turn = self._turn.acquire(timeout=0.2)
        try:
            fault = self._device.interlock_fault() if isinstance(self._device, Source) else ""
            return messages.LightState(lit=bool(self._device.is_lit()), interlock_fault=fault)
        finally:
            if has_turn:
                self._turn.release()

    def ArmWatchdog(self, request: Message) -> None:
        self._last_heard = time.monotonic()
        self._longest_silence = request.value

    def ResetInterlock(self, request: Message) -> None:
        with self._in_turn():
            self._device.reset_interlock()

    def Capture(self, request: Message) -> list[Message]:
        with self._in_turn():
            result = self._device.capture(request.value)
            pixels, exposure = result if isinstance(result, tuple) else (result, None)
            pixels = np.asarray(pixels)
            if pixels.dtype not in (np.uint8, np.uint16):
                if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 0xFFFF:
                    raise TypeError(f"a frame must be integers from 0 to 65535, and this one is {pixels.dtype}")
                pixels = pixels.astype(np.uint16)
            # Copied before the turn ends, since a camera may reuse its buffer.
            return [messages.FrameChunk(pixels=chunk, exposure=exposure) for chunk in wire.to_chunks(pixels)]

    def Measure(self, request: Message) -> Message:
        with self._in_turn():
            return messages.Number(value=self._device.measure() * self._unit)

    def Show(self, chunks: Iterator[Message]) -> None:
        (pattern,) = wire.from_chunks(chunks)
        with self._in_turn():
            self._has_pattern = False
            self._device.show(pattern > 0)
            self._has_pattern = True

    def ReadProjector(self, request: Message) -> Message:
        with self._in_turn():
            return messages.Switch(on=self._has_pattern and bool(self._device.is_showing()))

    def turn_off(self) -> None:
        self._offs += 1
        # First, since light that is turned on while this call returns must stay guarded.
        self._guarding = False
        try:
            if isinstance(self._device, Shutter):
                self._device.set_lit(False)
        except BaseException:
            self._guarding = True
            raise

    def watch(self) -> None:
        """Call it several times a second."""
        if self._guarding and 0 < self._longest_silence < time.monotonic() - self._last_heard:
            log.warning("The daemon has fallen silent: turning the light off.")
            try:
                self.turn_off()
            except Exception:
                log.exception("The light may still be on.")
        # A halt that came just before the motor started did nothing, and a daemon that has died sends none.
        with self._halting:
            try:
                if self._motion_is_wanted is not None and not self._motion_is_wanted():
                    self._device.halt()
            except Exception:
                log.exception("The axis may still be moving.")

    @contextlib.contextmanager
    def _in_turn(self) -> Iterator[None]:
        """A call that was cancelled while it waited, as by a stop, is never made."""
        with self._turn:
            if not is_awaited.get()():
                raise Cancelled("the call was cancelled")
            yield

    @contextlib.contextmanager
    def _in_motion(self) -> Iterator[None]:
        halts, awaited = self._halts, is_awaited.get()
        with self._in_turn():
            if halts != self._halts:
                raise Cancelled("the axis was halted")
            self._motion_is_wanted = lambda: halts == self._halts and awaited()
            try:
                yield
            finally:
                # With the lock, no halt that was meant for this motion can strike the next.
                with self._halting:
                    self._motion_is_wanted = None


def _rounded(number: float) -> float:
    """So that "3 um" reaches a driver in um as 3, and the end of its travel is not overshot by a bit."""
    return float(f"{number:.14g}")
