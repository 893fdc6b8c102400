"""Draws the plan's patterns. 256 levels stand for one wave of delay."""

from pathlib import Path

import numpy as np
from PIL import Image

y, x = np.indices((240, 384)) - np.array([119.5, 191.5])[:, None, None]
ramp = (x + y) / 32
for name, waves in {"flat": 0 * x, "ramp": ramp, "vortex": ramp + 3 * np.arctan2(y, x) / (2 * np.pi)}.items():
    Image.fromarray((np.round(256 * waves) % 256).astype(np.uint8)).save(Path(__file__).with_name(f"{name}.png"))
