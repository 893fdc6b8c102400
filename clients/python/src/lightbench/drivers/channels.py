"""Checks what a meter or an array detector gives, and puts it in SI units."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import wire
from ..wire import Message
from .kinds import Meter, Spectrometer, Trace
from .units import Unit

_FULL_SCALES = [2**bits - 1 for bits in range(10, 25)]
_FLAT_TOP = 3


def _unsaturated(values: NDArray[np.float64], given: Any, saturation: Any) -> tuple[float, float]:
    """The levels between which `values` are sound, with neither one included."""
    if saturation is not None:
        low, high = saturation if np.ndim(saturation) else (-np.inf, saturation)
        return low, high
    # A converter that clips leaves a flat top at its full scale.
    peak = np.fmax.reduce(values, axis=None, initial=-np.inf)
    if peak in _FULL_SCALES and np.count_nonzero(values == peak) >= _FLAT_TOP:
        return -np.inf, peak
    if isinstance(given, np.ndarray) and given.dtype.kind in "iu":
        limits = np.iinfo(given.dtype)
        return limits.min or -np.inf, limits.max
    return -np.inf, np.inf


class Channels:
    def __init__(self, device: Meter | Spectrometer | Trace) -> None:
        # With no name, the daemon names a channel after its unit.
        self._units = {name: Unit(unit) for name, unit in (device.channels or {"": device.unit}).items()}

    def described(self) -> list[Message]:
        return [wire.device.Channel(name=name, unit=unit.si_symbol) for name, unit in self._units.items()]

    def numbers(self, result: Any) -> list[float]:
        return [float(unit.to_si(given).item()) for unit, given in self._split(result)]

    def traces(self, result: Any, length: int, saturation: Any) -> NDArray[np.float64]:
        """One channel after another, infinite where they are saturated."""
        traces = []
        for unit, given in self._split(result):
            values = unit.floats(given)
            if values.shape != (length,):
                raise ValueError(f"capture gave an array of shape {values.shape}, and the axis has {length} values")
            low, high = _unsaturated(values, given, saturation)
            traces.append(np.select([values >= high, values <= low], [np.inf, -np.inf], unit.to_si(values)))
        return np.concatenate(traces)

    def _split(self, result: Any) -> list[tuple[Unit, Any]]:
        if isinstance(result, Mapping) and result.keys() == self._units.keys():
            return [(unit, result[name]) for name, unit in self._units.items()]
        if not isinstance(result, Mapping):
            parts = [result] if len(self._units) == 1 else list(result) if np.iterable(result) else []
            if len(parts) == len(self._units):
                return list(zip(self._units.values(), parts, strict=True))
        raise ValueError(f"a measurement must give the channels {list(self._units)}, and this one is {result!r:.60}")
