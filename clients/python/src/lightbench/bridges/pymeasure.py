"""A PyMeasure instrument as a device. Its properties are named as text, and a channel's as in "ch_1.voltage"."""

import contextlib
import functools
import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any

from pyvisa import VisaIOError

from .. import drivers
from ..drivers.units import Unit
from ..errors import BadInput, OutOfRange
from .links import link_of

#: SCPI gives 9.9e37 for a reading that is out of range, and 9.91e37 for one that is missing.
_SCPI_INFINITY = 9.9e37

#: Each property's unit, or a `drivers.Setting` that also gives its name on the bench and its limits.
Settings = Mapping[str, str | drivers.Setting]


def _name_of(path: str) -> str:
    return path.replace(".", "_")


class Device(drivers.Device):
    """One that has only settings. Nothing turns them off, so light belongs in a `Shutter` or a `Source`."""

    def __init__(self, instrument: Any, *, settings: Settings | None = None, serial: str = "") -> None:
        self.model, self.serial = type(instrument).__name__, serial
        self._instrument = instrument
        # Instruments behind one Prologix have an adapter each, and one connection.
        self._link = link_of(getattr(instrument.adapter, "connection", None) or instrument.adapter)
        described = {
            self._checked(path): drivers.Setting(_name_of(path), given) if isinstance(given, str) else given
            for path, given in (settings or {}).items()
        }
        self.settings = tuple(described.values())
        self._paths = {setting.name: path for path, setting in described.items()}

    def read_setting(self, name: str) -> float:
        return self._number(self._paths[name])

    def write_setting(self, name: str, value: float) -> None:
        self._set(self._paths[name], value)

    def _owner_and_name(self, path: str) -> tuple[Any, str]:
        *channels, name = path.split(".")
        return functools.reduce(getattr, channels, self._instrument), name

    def _checked(self, path: str) -> str:
        """A misspelt name could be set and read back as a plain attribute, and the instrument would never hear."""
        with contextlib.suppress(AttributeError):
            if isinstance(inspect.getattr_static(*self._owner_and_name(path)), property):
                return path
        raise BadInput(f"{self.model} has no property {path!r}. See its page in PyMeasure's manual.")

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[None]:
        with self._link.lock:
            try:
                yield
            except Exception as error:
                self._link.may_hold_reply = True
                if isinstance(error, VisaIOError | OSError):
                    raise ConnectionError(str(error)) from error
                raise

    def _get(self, path: str) -> Any:
        with self._exchange():
            if self._link.may_hold_reply:
                self._link.may_hold_reply = False
                with contextlib.suppress(NotImplementedError):
                    self._instrument.adapter.flush_read_buffer()
            value = getattr(*self._owner_and_name(path))
            # This is how a serial adapter's timeout ends.
            if isinstance(value, str) and not value:
                raise TimeoutError(f"{self.model} gave no reply for {path}")
            return value

    def _number(self, path: str) -> float:
        with self._exchange():
            number = float(self._get(path))
        return number if abs(number) < _SCPI_INFINITY else math.nan

    def _set(self, path: str, value: Any) -> None:
        with self._exchange():
            try:
                setattr(*self._owner_and_name(path), value)
            except ValueError as refusal:
                raise OutOfRange(f"{path}: {refusal}") from refusal


class Meter(Device, drivers.Meter):
    """`channels` gives the unit of each property that is measured, as in {"power": "W"}."""

    def __init__(self, instrument: Any, channels: Mapping[str, str], **more: Any) -> None:
        super().__init__(instrument, **more)
        self._measured = [self._checked(path) for path in channels]
        self.channels = {_name_of(path): unit for path, unit in channels.items()}

    def measure(self) -> list[float]:
        return [self._number(path) for path in self._measured]


class Shutter(Device, drivers.Shutter):
    """The property `switch` lets light out at the value `on`, and stops it at `off`."""

    def __init__(self, instrument: Any, switch: str, *, on: Any = True, off: Any = False, **more: Any) -> None:
        super().__init__(instrument, **more)
        self._switch, self._on, self._off = self._checked(switch), on, off
        if switch in self._paths.values():
            raise BadInput(f"{switch} switches the light, so it cannot also be a setting.")

    def set_lit(self, on: bool) -> None:
        self._set(self._switch, self._on if on else self._off)

    def is_lit(self) -> bool:
        with self._exchange():
            state = self._get(self._switch)
            if state not in (self._on, self._off):
                raise ValueError(f"{self._switch} reads {state!r}, which is neither {self._on!r} nor {self._off!r}")
        return bool(state == self._on)


class Source(Shutter, drivers.Source):
    """A shutter with the property `power`, which is set in `unit` within `limits`."""

    def __init__(
        self,
        instrument: Any,
        switch: str,
        power: str,
        unit: str,
        limits: tuple[float, float],
        *,
        needs_shutter: bool = False,
        **more: Any,
    ) -> None:
        super().__init__(instrument, switch, **more)
        if Unit(unit).si_symbol not in ("W", "1"):
            raise BadInput(f"a source's power cannot be in {unit!r}. Give a unit of power, or '%'.")
        if power in self._paths.values():
            raise BadInput(f"{power} is the source's power, so it cannot also be a setting.")
        self._power, self.unit, self.power_limits, self.needs_shutter = (
            self._checked(power),
            unit,
            limits,
            needs_shutter,
        )

    def set_power(self, power: float) -> None:
        self._set(self._power, power)

    def power(self) -> float:
        return self._number(self._power)
