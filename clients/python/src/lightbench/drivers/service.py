"""Answers the calls of device.proto for one Python device."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import wire
from ..errors import Cancelled
from ..wire import Message
from .channels import Channels
from .description import NANOMETRES, axis_of, can_block, describe
from .kinds import Axis, Meter, Modulator, PolledAxis, Shutter, Source, Spectrometer, Stage, Trace
from .patterns import Patterns
from .units import Unit

log = logging.getLogger("lightbench.drivers")
messages = wire.device
#: Tells whether the daemon still waits for the call that this thread is answering.
is_awaited: ContextVar[Callable[[], bool]] = ContextVar("is_awaited", default=lambda: True)
_POLL_INTERVAL = 0.01


class Service:
    """Its methods have the names of the calls. One that returns None replies with Nothing."""

    def __init__(self, device: Any, name: str = "") -> None:
        self._device = device
        self._description = describe(device, name)
        self._unit = Unit(getattr(device, "unit", ""))
        self._settings = {setting.name: Unit(setting.unit) for setting in device.settings}
        self._switches = {setting.name for setting in device.settings if setting.switch}
        if isinstance(device, Meter | Spectrometer | Trace):
            self._channels = Channels(device)
        if isinstance(device, Spectrometer | Trace):
            self._axis_unit = Unit(axis_of(device)[2])
            self._places = self._axis_unit.floats(axis_of(device)[1])
        self._turn = threading.Lock()
        self._sensor = threading.Lock()  # Held while it waits for pulses.
        self._motor = threading.Lock()  # Held while an axis moves.
        self._reading = threading.Lock()
        self._readable: Axis | None = None  # An axis whose `move` has the turn, and which may be read meanwhile.
        self._offs = 0
        self._halts = 0
        self._halting = threading.Lock()
        # The axis that is moving, and whether it still should.
        self._motion: tuple[Axis, Callable[[], bool]] | None = None
        self._has_pattern = False
        self._lines: list[dict[str, float]] = []  # As last read, and none while they change.
        self._longest_silence = 0.0
        self._last_heard = time.monotonic()
        self._guarding = False

    def Describe(self, request: Message) -> Message:
        return self._description

    def Read(self, request: Message) -> Message:
        with self._in_turn():
            if request.name in self._settings:
                value = self._device.read_setting(request.name)
                return messages.Number(value=self._settings[request.name].to_si(value))
            return messages.Number(value=self._unit.to_si(self._device.power()))

    def Write(self, request: Message) -> None:
        with self._in_turn():
            if request.name in self._settings:
                value = self._settings[request.name].from_si(request.value)
                self._device.write_setting(request.name, bool(value) if request.name in self._switches else value)
            else:
                self._device.set_power(self._unit.from_si(request.value))

    def Move(self, request: Message) -> None:
        axis = self._axis(request.name)

        def start() -> None:
            self._readable = axis if axis.reads_while_moving and not isinstance(axis, PolledAxis) else None
            try:
                axis.move(Unit(axis.unit).from_si(request.value))
            finally:
                with self._reading:
                    self._readable = None

        self._drive(axis, start)

    def ReadAxis(self, request: Message) -> Message:
        axis = self._axis(request.name)
        unit = Unit(axis.unit)
        # A move may take the turn while this waits for it.
        while is_awaited.get()():
            with self._reading:
                if self._readable is axis:
                    return messages.AxisState(position=unit.to_si(axis.position()))
            if self._turn.acquire(timeout=_POLL_INTERVAL):
                try:
                    return messages.AxisState(position=unit.to_si(axis.position()), needs_homing=axis.needs_homing())
                finally:
                    self._turn.release()
        raise Cancelled("the call was cancelled")

    def Halt(self, request: Message) -> None:
        axis = self._axis(request.name)
        self._halts += 1
        axis.halt()
        while is_awaited.get()() and self._is_moving(axis):
            time.sleep(_POLL_INTERVAL)

    def Home(self, request: Message) -> None:
        axis = self._axis(request.name)
        self._drive(axis, axis.home)

    def SetLit(self, request: Message) -> None:
        self._last_heard = time.monotonic()
        if not request.on:
            return self.turn_off()
        with self._turning_on(self.turn_off) as is_wanted:
            if is_wanted:
                self._guarding = True
                self._device.set_lit(True)

    def ReadLight(self, request: Message) -> Message:
        self._last_heard = time.monotonic()
        with self._in_turn_or_soon():
            fault = self._device.interlock_fault() if isinstance(self._device, Source) else ""
            return messages.LightState(lit=bool(self._device.is_lit()), interlock_fault=fault)

    def ArmWatchdog(self, request: Message) -> None:
        self._last_heard = time.monotonic()
        self._longest_silence = request.value

    def ResetInterlock(self, request: Message) -> None:
        with self._in_turn():
            self._device.reset_interlock()

    def SetLines(self, request: Message) -> None:
        with self._in_turn():
            self._lines = []
            self._device.set_lines([(NANOMETRES.from_si(line.wavelength), line.amplitude) for line in request.lines])

    def SetPassing(self, request: Message) -> None:
        if not request.on:
            return self._block()
        with self._turning_on(self._block) as is_wanted:
            if is_wanted:
                self._device.set_passing(True)

    def ReadFilter(self, request: Message) -> Message:
        if can_block(self._device):
            with self._in_turn_or_soon() as has_turn:
                if not has_turn and not self._device.is_passing():
                    return messages.FilterState(lines=self._lines, passing=False)
        with self._in_turn():
            self._lines = [{"wavelength": NANOMETRES.to_si(at), "amplitude": part} for at, part in self._device.lines()]
            return messages.FilterState(lines=self._lines, passing=bool(self._device.is_passing()))

    def Capture(self, request: Message) -> list[Message]:
        with self._in_turn(self._sensor), self._in_turn():
            result = self._device.capture(request.value)
            pixels, exposure = result if isinstance(result, tuple) else (result, None)
            return self._chunks_of(pixels, exposure=exposure)

    def CaptureTriggered(self, request: Message) -> Iterator[Message]:
        with self._in_turn(self._sensor):
            with self._in_turn():
                self._device.arm(request.input, request.exposure)
            try:
                yield messages.FrameChunk(not_ready=True)
                while True:
                    with self._in_turn():
                        if (frame := self._device.next_frame(0.02)) is None:
                            continue
                        facts = {"exposure": frame.exposure, "time": frame.time, "number": frame.number}
                        chunks = self._chunks_of(frame.pixels, **facts)
                    yield from chunks
            finally:
                with self._turn:
                    self._device.disarm()

    def _chunks_of(self, pixels: Any, **facts: Any) -> list[Message]:
        """Call it before the turn ends, since a camera may reuse its buffer."""
        pixels = self._unit.to_si(pixels).astype(np.float32) if self._device.bits is None else _counts(pixels)
        return [messages.FrameChunk(pixels=chunk, **facts) for chunk in wire.to_chunks(pixels)]

    def MeasureChannels(self, request: Message) -> Message:
        with self._in_turn():
            return messages.Numbers(values=self._channels.numbers(self._device.measure()))

    def Acquire(self, request: Message) -> Message:
        device = self._device
        with self._in_turn():
            result = device.capture(request.value) if isinstance(device, Spectrometer) else device.capture()
            name, places, _ = axis_of(device)
            if not np.array_equal(self._axis_unit.floats(places), self._places):
                raise ValueError(f"the {name} axis has changed. Restart the driver and the daemon")
            values = self._channels.traces(result, self._places.size, device.saturation)
        return messages.Numbers(values=values.tolist())

    def Show(self, chunks: Iterator[Message]) -> None:
        (pattern,) = wire.from_chunks(chunks)
        with self._in_turn():
            self._has_pattern = False
            self._device.show(pattern if isinstance(self._device, Modulator) else pattern > 0)
            self._has_pattern = True

    def LoadSequence(self, chunks: Iterator[Message]) -> None:
        patterns = Patterns(chunks, self._device.shape)
        with self._in_turn():
            self._has_pattern = False
            self._device.load(patterns, patterns.output, patterns.period)

    def StartSequence(self, request: Message) -> None:
        with self._in_turn():
            self._device.start()

    def FinishSequence(self, request: Message) -> None:
        with self._in_turn():
            self._device.finish()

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

    def close(self) -> None:
        try:
            self.turn_off()
        finally:
            if can_block(self._device):
                self._block()
            if motion := self._motion:
                motion[0].halt()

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
                if self._motion is not None:
                    axis, is_wanted = self._motion
                    if not is_wanted():
                        axis.halt()
            except Exception:
                log.exception("The axis may still be moving.")

    def _block(self) -> None:
        self._offs += 1
        self._device.set_passing(False)

    @contextlib.contextmanager
    def _turning_on(self, turn_off: Callable[[], None]) -> Iterator[bool]:
        """Tells whether the light is still wanted once the turn has come. An off that came meanwhile wins."""
        offs = self._offs
        with self._in_turn():
            try:
                yield offs == self._offs
            finally:
                if offs != self._offs:
                    turn_off()

    @contextlib.contextmanager
    def _in_turn_or_soon(self) -> Iterator[bool]:
        """An off must be confirmed even while another call hangs."""
        has_turn = self._turn.acquire(timeout=0.2)
        try:
            yield has_turn
        finally:
            if has_turn:
                self._turn.release()

    @contextlib.contextmanager
    def _in_turn(self, lock: "threading.Lock | None" = None) -> Iterator[None]:
        """A call that was cancelled while it waited, as by a stop, is never made."""
        awaited, turn = is_awaited.get(), lock or self._turn
        # It gives up its thread, so that calls to a device that hangs cannot use up those that an off needs.
        while not (has_turn := turn.acquire(timeout=0.1)) and awaited():
            pass
        try:
            if not has_turn or not awaited():
                raise Cancelled("the call was cancelled")
            yield
        finally:
            if has_turn:
                turn.release()

    def _axis(self, name: str) -> Axis:
        axis: Axis = self._device.axes[name] if isinstance(self._device, Stage) else self._device
        return axis

    def _is_moving(self, axis: Axis) -> bool:
        if not isinstance(axis, PolledAxis):
            return False
        with self._turn:
            return axis.is_moving()

    def _drive(self, axis: Axis, start: Callable[[], None]) -> None:
        """Returns once the axis is at rest, also if the call is cancelled, since `watch` halts it until then."""
        halts, awaited = self._halts, is_awaited.get()
        with self._in_turn(self._motor):
            try:
                with self._in_turn():
                    if halts != self._halts:
                        raise Cancelled("the axis was halted")
                    self._motion = axis, lambda: halts == self._halts and awaited()
                    start()
                while self._is_moving(axis):
                    time.sleep(_POLL_INTERVAL)
            except Exception:
                # From here on nothing would watch it.
                if self._motion is not None and isinstance(axis, PolledAxis):
                    with contextlib.suppress(Exception):
                        axis.halt()
                raise
            finally:
                # With the lock, no halt that was meant for this motion can strike the next.
                with self._halting:
                    self._motion = None


def _counts(frame: Any) -> NDArray[Any]:
    pixels = np.asarray(frame)
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    if pixels.dtype.kind not in "iu" or pixels.min() < 0 or pixels.max() > 0xFFFF:
        raise TypeError(f"a camera with `bits` must give integers from 0 to 65535, and this frame is {pixels.dtype}")
    return pixels.astype(np.uint16)
