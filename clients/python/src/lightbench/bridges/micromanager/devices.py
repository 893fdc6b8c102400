"""Each kind of Micro-Manager device as one of ours."""

import re
import threading
import time
from collections.abc import Mapping
from typing import Any

import pymmcore
from numpy.typing import NDArray

from ... import drivers
from ...drivers.units import read_si
from ...errors import BadInput
from .properties import Property, plain_name

#: Micro-Manager has one present camera, and one buffer for all cameras' frames.
_capturing = threading.Lock()
#: In seconds. For no longer than this may an exposure keep a shutter or a stage waiting.
_LONGEST_SNAP = 0.05
#: In um. An axis that rests this near its last target has not been moved by hand.
_AT_TARGET = 1.0


class Device(drivers.Device):
    """`allowed` has the unit of each property that may be set, by its name in Micro-Manager."""

    driver = "remote-device"
    #: Names that the daemon gives to this kind's own parameters and results.
    _reserved: tuple[str, ...] = ()
    #: Properties that would go round the daemon's limits, or its watch on the light.
    _hidden: tuple[str, ...] = ()
    #: Properties that may be set without being asked for.
    _settable: tuple[str, ...] = ()

    def __init__(self, core: Any, label: str, allowed: Mapping[str, str]) -> None:
        self._core, self.label = core, label
        self.model = f"{core.getDeviceLibrary(label)} {core.getDeviceName(label)}"
        names = core.getDevicePropertyNames(label)
        serials = [name for name in names if re.fullmatch(r"(\w+_)?serial_(number|no)|camera_id", plain_name(name))]
        self.serial = core.getProperty(label, serials[-1]) if serials else ""
        if refused := sorted(allowed.keys() & set(self._hidden)):
            raise BadInput(f"{label}.{refused[0]} cannot be set as a property. Leave it out of --allow.")
        units = {name: "" for name in self._settable if name in names and not core.isPropertyReadOnly(label, name)}
        units |= allowed
        self.properties: dict[str, Property] = {}
        for name in names:
            found = Property(core, label, name)
            is_plain = not (found.is_text or core.isPropertyPreInit(label, name) or name.startswith("Transpose"))
            if name in units or (is_plain and name not in self._hidden):
                self.properties[plain_name(name, {*self._reserved, *self.properties})] = found
        self.settings = tuple(found.setting(name, units.get(found.name)) for name, found in self.properties.items())

    def read_setting(self, name: str) -> float:
        return self.properties[name].read()

    def write_setting(self, name: str, value: float) -> None:
        self.properties[name].write(value)


class Wheel(Device):
    """A filter wheel, a turret, or whatever else Micro-Manager calls a state device."""

    _hidden = ("Label",)
    _settable = ("State",)


class Shutter(Device, drivers.Shutter):
    driver = "remote-shutter"
    _reserved = ("open",)
    _hidden = ("State", "OnOff")

    def set_lit(self, on: bool) -> None:
        self._core.setShutterOpen(self.label, on)
        self._core.waitForDevice(self.label)

    def is_lit(self) -> bool:
        return bool(self._core.getShutterOpen(self.label))


class _Axis(drivers.PolledAxis):
    unit = "um"
    travel = None  # MMCore has no call that gives it.
    _core: Any
    label: str

    def is_moving(self) -> bool:
        return bool(self._core.deviceBusy(self.label))

    def halt(self) -> None:
        try:
            self._core.stop(self.label)
        except Exception:
            # Many adapters have no stop, which matters only during a move.
            if self.is_moving():
                raise

    def home(self) -> None:
        self._core.home(self.label)


class Focus(Device, _Axis):
    driver = "remote-axis"
    _reserved = ("position",)
    _hidden = ("Position",)

    def move(self, position: float) -> None:
        self._core.setPosition(self.label, position)

    def position(self) -> float:
        return float(self._core.getPosition(self.label))


class _OneOfXY(_Axis):
    def __init__(self, core: Any, label: str, index: int, targets: list[float]) -> None:
        self._core, self.label, self._index, self._targets = core, label, index, targets

    def move(self, position: float) -> None:
        # Both must be given. Sending the other its own reading each time would let it creep by what that is rounded.
        other = 1 - self._index
        found = self._core.getXYPosition(self.label)[other]
        if not abs(found - self._targets[other]) < _AT_TARGET:
            self._targets[other] = found
        self._targets[self._index] = position
        self._core.setXYPosition(self.label, *self._targets)

    def position(self) -> float:
        return float(self._core.getXYPosition(self.label)[self._index])


class XYStage(Device, drivers.Stage):
    driver = "remote-axis"
    _reserved = ("x", "y")

    def __init__(self, core: Any, label: str, allowed: Mapping[str, str]) -> None:
        super().__init__(core, label, allowed)
        targets = list(core.getXYPosition(label))
        self.axes = {name: _OneOfXY(core, label, index, targets) for index, name in enumerate("xy")}


class Camera(Device, drivers.Camera):
    driver = "remote-camera"
    _reserved = ("exposure", "clipped", "column", "frame", "mean", "peak", "rate", "row")
    _hidden = ("Exposure", "Binning", "BitDepth", "PixelType")
    _settable = ("Gain",)

    def __init__(self, core: Any, label: str, allowed: Mapping[str, str], pitch: str, mosaic: str) -> None:
        super().__init__(core, label, allowed)
        core.setCameraDevice(label)
        if core.getNumberOfComponents() > 1 or core.getNumberOfCameraChannels() > 1 or core.getBytesPerPixel() > 2:
            raise BadInput(
                f"{label} does not give raw frames of up to 16 bits. Choose a PixelType that does in the "
                f"configuration, or leave the camera out with --skip."
            )
        self._first_format = self._format()
        rows, columns, self.bits, binning = self._first_format
        factors = {int(factor) for factor in re.findall(r"\d+", binning)}
        if len(factors) != 1:
            raise BadInput(f"{label} has the binning {binning!r}. Bin both ways alike, so that its pixels are square.")
        self.shape, self.mosaic = (rows, columns), mosaic
        self.pitch = f"{read_si(pitch, 'm') * factors.pop()!r} m"
        if core.hasProperty(label, "Exposure") and core.hasPropertyLimits(label, "Exposure"):
            low, high = core.getPropertyLowerLimit(label, "Exposure"), core.getPropertyUpperLimit(label, "Exposure")
            self.exposure_limits = f"{low or 0.01!r} ms", f"{high!r} ms"
        kinds = pymmcore.ShutterDevice, pymmcore.StageDevice, pymmcore.XYStageDevice
        urgent = {core.getDeviceLibrary(other) for kind in kinds for other in core.getLoadedDevicesOfType(kind)}
        self._shares_adapter = core.getDeviceLibrary(label) in urgent

    def _format(self) -> tuple[int, int, int, str]:
        core = self._core
        binning = core.getProperty(self.label, "Binning") if core.hasProperty(self.label, "Binning") else "1"
        return core.getImageHeight(), core.getImageWidth(), core.getImageBitDepth(), binning

    def capture(self, seconds: float) -> tuple[NDArray[Any], float]:
        core = self._core
        with _capturing:
            if core.getCameraDevice() != self.label:
                core.setCameraDevice(self.label)
            if self._format() != self._first_format:
                raise ValueError(f"a property has changed the size, depth or binning of {self.label}. Set it back")
            if core.getExposure() != 1000 * seconds:
                core.setExposure(1000 * seconds)
                core.waitForDevice(self.label)
            if self._shares_adapter and seconds > _LONGEST_SNAP:
                pixels = self._sequence_of_one(seconds)
            else:
                core.snapImage()
                pixels = core.getImage()
            return pixels, core.getExposure() / 1000

    def _sequence_of_one(self, seconds: float) -> NDArray[Any]:
        """A snap locks every device of the camera's adapter until it ends, and a sequence does not."""
        core = self._core
        deadline = time.monotonic() + seconds + core.getTimeoutMs() / 1000
        core.startSequenceAcquisition(1, 0, True)
        try:
            # It is never cut short, since stopping may lock the adapter for the rest of the exposure.
            while core.getRemainingImageCount() == 0:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{self.label} gave no frame")
                time.sleep(0.002)
            pixels: NDArray[Any] = core.popNextImage()
            return pixels
        finally:
            core.stopSequenceAcquisition()
