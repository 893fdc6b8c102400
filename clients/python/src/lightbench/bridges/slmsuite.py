"""One of slmsuite's SLMs, as a device."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import drivers


class Modulator(drivers.Modulator):
    """Levels go to the SLM as they are: slmsuite's own corrections and change of sign do not apply.

    An SLM of over 8 bits gets 256 levels that are evenly spaced over its range.
    """

    def __init__(self, slm: Any, serial: str = "") -> None:
        self._slm = slm
        self.model, self.serial = type(slm).__name__, serial
        rows, columns = slm.shape
        self.shape = int(rows), int(columns)
        self.levels = min(int(slm.bitresolution), 256)

    def show(self, pattern: NDArray[np.uint8]) -> None:
        # Only integers of the SLM's own type count as levels. Anything else would be refused, or read as radians.
        levels = pattern.astype(self._slm.dtype) * (int(self._slm.bitresolution) // self.levels)
        self._slm.set_phase(levels, settle=True)
