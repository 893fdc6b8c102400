"""The kinds of device. A method returns once the instrument has done the thing, and raises if it could not."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Setting:
    """A further parameter, such as a gain. It is read and written as the device's attribute or property `name`."""

    name: str
    #: Of the attribute and the limits. Empty for a plain number.
    unit: str = ""
    limits: tuple[float, float] | None = None
    writable: bool = True
    #: It is on or off, and the attribute is a bool.
    switch: bool = False


class Device:
    """Its methods are called one at a time, but for `halt`, turning the light off, and `position` during a `move`."""

    #: If empty, the class's name.
    model: str = ""
    #: Calibrations go stale when it changes.
    serial: str = ""
    firmware: str = ""
    settings: tuple[Setting, ...] = ()

    def read_setting(self, name: str) -> Any:
        """With `write_setting`, for a device whose settings are not its attributes."""
        return getattr(self, name)

    def write_setting(self, name: str, value: float) -> None:
        setattr(self, name, value)


class Axis(Device, ABC):
    #: Of positions and travel: a length, an angle or a voltage, such as "mm".
    unit: str
    #: None if it is not known, so that only the bench file's `limits` apply.
    travel: tuple[float, float] | None
    #: Units a second, for estimates and deadlines. With 0, a move may take two minutes.
    speed: float = 0
    #: `position` is called from another thread during `move`, so that the daemon can halt a move that strays.
    reads_while_moving: bool = True

    @abstractmethod
    def move(self, position: float) -> None: ...

    @abstractmethod
    def position(self) -> float: ...

    @abstractmethod
    def halt(self) -> None:
        """Called from another thread, to cut a move short. It is called again until `move` has returned."""

    def needs_homing(self) -> bool:
        return False

    def home(self) -> None:
        raise NotImplementedError("this axis cannot be homed")


class PolledAxis(Axis, ABC):
    """Its `move` and `home` only start the motion. The server waits for the end, and answers other calls meanwhile."""

    @abstractmethod
    def is_moving(self) -> bool:
        """True from the moment that `move` or `home` returns until the axis is at rest."""


class Stage(Device):
    """Several axes of one controller. They move one at a time, and halting one halts whichever is moving."""

    #: By name, such as "x" and "y".
    axes: Mapping[str, Axis]


@dataclass(frozen=True)
class TriggeredFrame:
    pixels: NDArray[Any]
    #: In seconds, by the camera's own clock. The time at which it reached this computer will not do.
    time: float
    #: By the camera's own counter, which must rise from frame to frame.
    number: int
    #: In seconds, if the camera rounds it.
    exposure: float | None = None


class Camera(Device, ABC):
    #: Rows and columns.
    shape: tuple[int, int]
    #: Counts lie in the low bits. Leave it out where the frames are floats.
    bits: int | None = None
    #: Of frames of floats, if they have one.
    unit: str
    #: Such as "3.45 um".
    pitch: str
    #: "RGGB", "GRBG", "GBRG", "BGGR" or "mono", named from the frame's top-left pixel.
    mosaic: str = "mono"
    exposure_limits: tuple[str, str] = ("10 us", "10 s")
    #: What a capture takes beyond its exposure.
    readout_time: str = "0 s"
    #: Their names. A camera with any has `arm`, `next_frame` and `disarm`.
    trigger_inputs: tuple[str, ...] = ()

    @abstractmethod
    def capture(self, seconds: float) -> NDArray[Any] | tuple[NDArray[Any], float]:
        """A frame that was exposed after this call began. Add the true exposure if the camera rounds it."""

    def arm(self, trigger_input: str, seconds: float) -> None:
        """From now on, each rising edge on that input starts an exposure of this length. Earlier frames are dropped."""
        raise NotImplementedError("a camera with trigger_inputs needs arm")

    def next_frame(self, timeout: float) -> TriggeredFrame | None:
        """The oldest whole frame that it has not yet given, or None if there is none within `timeout` seconds."""
        raise NotImplementedError("a camera with trigger_inputs needs next_frame")

    def disarm(self) -> None:
        """Makes it ready for `capture` again."""
        raise NotImplementedError("a camera with trigger_inputs needs disarm")


class Filter(Device):
    """A tunable filter or a monochromator. Its wavelengths are in nm.

    One that passes several lines, or can dim them, has `set_lines` and `lines` in place of the first two methods.
    """

    wavelength_limits: tuple[float, float]
    most_lines: int = 1

    def set_wavelength(self, wavelength: float) -> None:
        raise NotImplementedError("a filter needs set_wavelength or set_lines")

    def wavelength(self) -> float:
        raise NotImplementedError("a filter needs wavelength or lines")

    def set_lines(self, lines: Sequence[tuple[float, float]]) -> None:
        """Each is a wavelength, and an amplitude from 0 to 1. Every other line goes dark."""
        ((wavelength, _),) = lines
        self.set_wavelength(wavelength)

    def lines(self) -> Sequence[tuple[float, float]]:
        return [(self.wavelength(), 1)]

    def set_passing(self, on: bool) -> None:
        """With `is_passing`, for a filter that can block the beam. Its server blocks it on the way out."""
        raise NotImplementedError("this filter cannot block the beam")

    def is_passing(self) -> bool:
        return True


class Meter(Device, ABC):
    #: Any unit, such as "V", "°C", "dBm" or "counts/s". The reading is named after it.
    unit: str = "W"
    #: In place of `unit`: each reading's name and unit, such as {"x": "V", "y": "V"}.
    channels: Mapping[str, str] | None = None
    readout_time: str = "0 s"

    @abstractmethod
    def measure(self) -> float | Sequence[float] | Mapping[str, float]:
        """A reading that began after this call did, or NaN if there is none this time. One for each channel."""


class _ArrayDetector(Device):
    unit: str
    #: In place of `unit`: each array's name and unit.
    channels: Mapping[str, str] | None = None
    #: Values that reach this level, or either of two, are marked as saturated.
    saturation: float | tuple[float, float] | None = None
    #: What a capture takes beyond its exposure.
    readout_time: str = "0 s"


class Spectrometer(_ArrayDetector, ABC):
    #: In nm, one for each value of a spectrum.
    wavelengths: ArrayLike
    unit: str = "counts"
    exposure_limits: tuple[str, str] = ("10 us", "60 s")

    @abstractmethod
    def capture(self, seconds: float) -> ArrayLike | Mapping[str, ArrayLike]:
        """A spectrum that was exposed after this call began, with NaN where a pixel has no value."""


class Trace(_ArrayDetector, ABC):
    """A scope, or anything else that gives values along an axis of its own."""

    #: Its name, its values and their unit, such as ("time", np.arange(1000), "us").
    axis: tuple[str, ArrayLike, str]

    @abstractmethod
    def capture(self) -> ArrayLike | Mapping[str, ArrayLike]:
        """A trace that began after this call did. One for each channel."""


class Projector(Device, ABC):
    shape: tuple[int, int]
    #: Their names. A projector with any has `load`, `start` and `finish`.
    trigger_outputs: tuple[str, ...] = ()
    #: In one sequence.
    most_patterns: int = 400
    #: What storing one pattern takes.
    pattern_time: str = "0 s"

    @abstractmethod
    def show(self, pattern: NDArray[np.bool_]) -> None: ...

    def is_showing(self) -> bool:
        """Whether the mirrors still hold the last pattern. Ask the instrument, if it can tell."""
        return True

    def load(self, patterns: Sequence[NDArray[np.bool_]], trigger_output: str, period: float) -> None:
        """Stops what it shows, and stores a sequence that gives a pulse every `period` seconds.

        Each pattern must be on the mirrors from its pulse until 250 us before the next, at least.
        """
        raise NotImplementedError("a projector with trigger_outputs needs load")

    def start(self) -> None:
        """Plays the sequence once, and does not wait for its end."""
        raise NotImplementedError("a projector with trigger_outputs needs start")

    def finish(self) -> None:
        """Stops the sequence. Raise ConnectionError if the mirrors may not have followed it."""
        raise NotImplementedError("a projector with trigger_outputs needs finish")


class Modulator(Device, ABC):
    """A projector that takes grey patterns, such as a phase SLM."""

    shape: tuple[int, int]
    #: From 2 to 256. Each value of a pattern is below this.
    levels: int = 256

    @abstractmethod
    def show(self, pattern: NDArray[np.uint8]) -> None:
        """Returns once the liquid crystal has settled."""

    def is_showing(self) -> bool:
        """Whether it still holds the last pattern. Ask the instrument, if it can tell."""
        return True


class Shutter(Device, ABC):
    """Its server turns it off when the daemon falls silent, and on the way out."""

    @abstractmethod
    def set_lit(self, on: bool) -> None: ...

    @abstractmethod
    def is_lit(self) -> bool:
        """Asks the instrument."""


class Source(Shutter, ABC):
    """A gate of light that also has a power."""

    #: A power, or "%".
    unit: str
    power_limits: tuple[float, float]
    #: Only a shutter makes it dark for certain.
    needs_shutter: bool = False

    @abstractmethod
    def set_power(self, power: float) -> None: ...

    @abstractmethod
    def power(self) -> float: ...

    def interlock_fault(self) -> str:
        """Why the interlock is open, or "" if it is closed."""
        return ""

    def reset_interlock(self) -> None:
        raise NotImplementedError("this source has no interlock to reset")
