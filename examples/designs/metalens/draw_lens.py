"""Writes lens.npy: the phases that bring 550 nm to a focus at 150 um. Lengths are in micrometres."""

from pathlib import Path

import numpy as np

CELLS, PITCH, FOCUS, WAVELENGTH = 100, 0.6, 150, 0.55

x = (np.arange(CELLS) - (CELLS - 1) / 2) * PITCH
waves = (FOCUS - np.sqrt(x**2 + x[:, None] ** 2 + FOCUS**2)) / WAVELENGTH
np.save(Path(__file__).with_name("lens.npy"), (2 * np.pi * (waves % 1)).astype(np.float32))
