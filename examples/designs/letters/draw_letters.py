"""Draws the letters X, Y and Z in 15 pixels, into folders beside this file.

`train` has each letter as it is and with two pixels flipped. `test` has each with one flipped, so none is in `train`.
`unseen` has each with three flipped. It is kept for scoring finished designs, and is not for choosing among them.
"""

from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROWS = {"X": "101 101 010 101 101", "Y": "101 101 010 010 010", "Z": "111 001 010 100 111"}
LETTERS = {name: np.array([int(pixel) for pixel in rows.replace(" ", "")], bool) for name, rows in ROWS.items()}


def variants(name: str, flips: int) -> list[NDArray[np.bool_]]:
    """Leaves out those that are as near to another letter."""
    images = [LETTERS[name] ^ np.isin(range(15), pixels) for pixels in combinations(range(15), flips)]
    others = [letter for other, letter in LETTERS.items() if other != name]
    return [image.reshape(5, 3) for image in images if all((image ^ other).sum() > flips for other in others)]


for name in LETTERS:
    for part, counts in {"train": [0, 2], "test": [1], "unseen": [3]}.items():
        images = [image for flips in counts for image in variants(name, flips)]
        folder = Path(__file__).parent / part / name
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "flipped.npy", np.array(images, np.uint8))
