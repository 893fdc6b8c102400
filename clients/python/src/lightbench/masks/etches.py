"""A design's etches, as `lightbench-twin export` gives them."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL.PngImagePlugin import PngImageFile

from ..errors import BadInput
from ..session import run_twin

#: Mask 10 would take the GDS layer that sets the next layer's masks apart, and mask 11 that of its first.
_MOST_MASKS = 9


@dataclass(frozen=True)
class Etch:
    """Lengths are in nm."""

    layer: int
    #: From 1, the shallowest.
    number: int
    picture: Path
    pixel: float
    depth_to_order: float
    depth_as_etched: float
    is_mirrored: bool
    faces_output: bool
    #: Of the layer's centre in the design, seen from the input's side with y down.
    offset: tuple[float, float]
    #: In degrees, from x towards y.
    rotation: float

    @property
    def gds_layer(self) -> int:
        return 10 * self.layer + self.number

    def shape(self) -> tuple[int, int]:
        with PngImageFile(self.picture) as picture:
            return picture.height, picture.width

    def etched(self) -> NDArray[np.bool_]:
        # Image.open refuses a picture of over 180 million pixels.
        with PngImageFile(self.picture) as picture:
            return np.asarray(picture) > 0


def export(design: Path, options: Sequence[str], folder: Path) -> tuple[list[Etch], list[int]]:
    """Also returns the layers that are made of fins, and so have no etches. The pictures stay in `folder`."""
    run_twin(["export", f"--out={folder}", *options, "--", str(design)])
    if (folder / "cells.csv").exists():
        raise BadInput(f"{design} is a slab, which has no etch masks. 'lightbench-twin export' lists its cells.")
    fins = sorted(int(re.findall(r"\d+", path.name)[0]) for path in folder.glob("layer*-fin-angle-deg.npy"))
    table = folder / "masks.csv"
    if not table.exists():
        why = "its layers are fins, whose angles 'lightbench-twin export' gives" if fins else "its layers are flat"
        raise BadInput(f"{design} has nothing to etch: {why}.")
    etches: list[Etch] = []
    for row in csv.DictReader(table.read_text().splitlines()):
        layer = int(row["layer"])
        number = 1 + sum(etch.layer == layer for etch in etches)
        if number > _MOST_MASKS:
            raise BadInput(f"layer {layer} needs over {_MOST_MASKS} masks. Give it at most {2**_MOST_MASKS} levels.")
        etches.append(
            Etch(
                layer,
                number,
                folder / row["mask"],
                pixel=float(row["pixel (nm)"]),
                depth_to_order=float(row["etch depth (nm)"]),
                depth_as_etched=float(row["expected depth (nm)"]),
                is_mirrored=row["seen from"] == "output",
                faces_output=row["faces"] == "output",
                offset=(float(row["offset x (nm)"]), float(row["offset y (nm)"])),
                rotation=float(row["rotation (deg)"]),
            )
        )
    return etches, fins
