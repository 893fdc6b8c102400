"""Between a driver's own units and the SI units of device.proto."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import BadInput
from ..values import Quantity, in_si, unit_named


class Unit:
    """A unit as a driver declares it, such as "mm", "°C" or "dBm". An empty one is that of a plain number."""

    def __init__(self, text: str) -> None:
        self._unit = unit_named(text)
        size, symbol = in_si(Quantity(1.0, self._unit))
        self._size = float(size)
        self.si_symbol = symbol if text else ""
        self._is_multiple = in_si(Quantity(0.0, self._unit))[0] == 0

    def floats(self, given: Any) -> NDArray[np.float64]:
        """What a driver gave, in this unit. A masked value is NaN."""
        values = np.asanyarray(given.m_as(self._unit) if isinstance(given, Quantity) else given)
        if values.dtype.kind in "cSU" or given is None:
            raise TypeError(f"a reading must be real numbers, and this one is {given!r:.60}")
        return np.asarray(np.ma.filled(values.astype(np.float64), np.nan))

    def to_si(self, given: Any) -> Any:
        values = self.floats(given)
        return values * self._size if self._is_multiple else in_si(Quantity(values[()], self._unit))[0]

    def from_si(self, number: float) -> float:
        """Rounded, so that "3 um" reaches a driver in um as 3, and the end of its travel is not overshot by a bit."""
        if self._is_multiple:
            return float(f"{number / self._size:.14g}")
        return round(float(Quantity(number, unit_named(self.si_symbol)).m_as(self._unit)), 10)


def read_si(text: str, si_symbol: str) -> float:
    """Reads a quantity such as "10 ms"."""
    number, found = in_si(Quantity(text))
    if found != si_symbol:
        raise BadInput(f"{text!r} is not in {si_symbol}. Write it with its unit.")
    return float(number)
