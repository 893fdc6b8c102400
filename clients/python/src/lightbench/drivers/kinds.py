"""The kinds of device. A method returns once the instrument has done the thing, and raises if it could not."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Setting:
    """A further parameter, such as a gain. It is read and written as the device's attribute or property `name`."""

    name: str
    #: Of the attribute and the limits. Empty for a plain number.
    unit: str = ""
    limits: tuple[float, float] | None = None
    writable: bool = True


class Device:
    """Its methods are called one at a time, but for `halt` and turning the light off, which never wait their turn."""

    #: If empty, the class's name.
    model: str = ""
    #: Calibrations go stale when it changes.
    serial: str = ""
    firmware: str = ""
    settings: tuple[Setting, ...] = ()


class Axis(Device, ABC):
    #: Of positions and travel: a length, an angle or a voltage, such as "mm".
    unit: str
    travel: tuple[float, float]
    #: Units a second, for estimates and deadlines. With 0, a move may take two minutes.
    speed: float = 0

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


class Camera(Device, ABC):
    #: Rows and columns.
    shape: tuple[int, int]
    #: Values lie in the low bits.
    bits: int
    #: Such as "3.45 um".
    pitch: str
    #: "RGGB", "GRBG", "GBRG", "BGGR" or "mono", named from the frame's top-left pixel.
    mosaic: str = "mono"
    exposure_limits: tuple[str, str] = ("10 us", "10 s")
    #: What a capture takes beyond its exposure.
    readout_time: str = "0 s"

    @abstractmethod
    def capture(self, seconds: float) -> NDArray[Any] | tuple[NDArray[Any], float]:
        """A raw frame of integers, exposed after this call began. Add the true exposure if the camera rounds it."""


class Meter(Device, ABC):
    unit: str = "W"
    readout_time: str = "0 s"

    @abstractmethod
    def measure(self) -> float:
        """A reading that began after this call did, or NaN if there is none this time."""


class Projector(Device, ABC):
    shape: tuple[int, int]

    @abstractmethod
    def show(self, pattern: NDArray[np.bool_]) -> None: ...

    def is_showing(self) -> bool:
        """Whether the mirrors still hold the last pattern. Ask the instrument, if it can tell."""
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
