"""Puts the reliefs, their copies and the marks into one library. Lengths are in um."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import gdstk
import numpy as np

from ..errors import BadInput
from .etches import Etch
from .marks import MARK_DATATYPE, marks
from .notes import order_for
from .relief import edges_of, rectangles

#: Unless they are given, copies stand a multiple of this apart, with at least this much between them.
_STREET = 500
#: From one line of text to the next.
_LINE = 20
#: GDSII counts an array's rows and columns in 16 bits, and coordinates in 32.
_MOST_COPIES_IN_LINE = 2**15 - 1
_LARGEST_COORDINATE = 2**31 - 1


@dataclass(frozen=True)
class Layout:
    library: gdstk.Library
    grid: float
    #: From one copy's centre to the next.
    spacing: float


def _grid_for(etches: Sequence[Etch], shapes: Sequence[tuple[int, ...]]) -> float:
    """A foundry expects 1 nm, which does where every edge lies on it."""
    edges = [edges_of(count, etch.pixel) for etch, shape in zip(etches, shapes, strict=True) for count in shape]
    return 1e-3 if all(np.allclose(each, np.rint(each), rtol=0, atol=1e-3) for each in edges) else 1e-4


def _placed(cell: gdstk.Cell, etch: Etch) -> gdstk.Reference:
    """Where the design has it. GDS has y upwards, and the design downwards."""
    side = -1 if etch.is_mirrored else 1
    x, y = etch.offset
    return gdstk.Reference(cell, (side * x / 1000, -y / 1000), rotation=-side * math.radians(etch.rotation))


def _half_size(etch: Etch, shape: tuple[int, ...], is_placed: bool) -> tuple[float, float]:
    height, width = (count * etch.pixel / 2000 for count in shape)
    if not is_placed:
        return width, height
    cosine, sine = (abs(part(math.radians(etch.rotation))) for part in (math.cos, math.sin))
    x, y = (abs(each) / 1000 for each in etch.offset)
    return x + width * cosine + height * sine, y + height * cosine + width * sine


def lay_out(etches: Sequence[Etch], copies: tuple[int, int], spacing: float | None, is_placed: bool) -> Layout:
    """`copies` are rows and columns. Layers are centred on each other, unless `is_placed`."""
    shapes = [etch.shape() for etch in etches]
    grid = _grid_for(etches, shapes)
    if min(etch.pixel for etch in etches) / 1000 < 10 * grid:
        raise BadInput(f"a layer's features are under {10_000 * grid:g} nm wide. Check its pitch.")
    half_width, half_height = np.max(
        [_half_size(*each, is_placed) for each in zip(etches, shapes, strict=True)], axis=0
    )
    rows, columns = copies
    least = 2 * max(half_width * (columns > 1), half_height * (rows > 1))
    if spacing is None:
        spacing = _STREET * math.ceil(least / _STREET + 1)
    # An even number of steps, so that the array's centre is on the grid, and the back's copies meet the front's.
    spacing = 2 * grid * round(spacing / (2 * grid))
    if spacing < least - grid:
        raise BadInput(f"copies that are {spacing:g} um apart would overlap. Give a spacing of {least:g} um or more.")
    corner = -(columns - 1) * spacing / 2, -(rows - 1) * spacing / 2
    around = marks(etches, half_width - corner[0], half_height - corner[1])
    left, bottom = np.array(around.bounding_box())[0]
    if max(copies) > _MOST_COPIES_IN_LINE or max(-left, _LINE * len(etches) - bottom) > _LARGEST_COORDINATE * grid:
        raise BadInput("the array is too large for GDSII. Ask for fewer copies, or a smaller spacing.")

    library = gdstk.Library("LIGHTBENCH", unit=1e-6, precision=grid * 1e-6)
    device = library.new_cell("DEVICE")
    for layer, group in itertools.groupby(etches, lambda etch: etch.layer):
        cell = library.new_cell(f"LAYER{layer}")
        for etch in group:
            cell.add(*rectangles(etch.etched(), etch.pixel / 1000, grid, etch.gds_layer))
        device.add(_placed(cell, etch) if is_placed else gdstk.Reference(cell))
    top = library.new_cell("TOP")
    top.add(gdstk.Reference(device, corner, columns=columns, rows=rows, spacing=(spacing, spacing)))
    top.add(gdstk.Reference(around))
    library.add(around)
    # A viewer shows this text, and no mask has it.
    for line, etch in enumerate(etches, 1):
        origin = left, bottom - _LINE * line
        top.add(gdstk.Label(order_for(etch, etches), origin, "nw", layer=etch.gds_layer, texttype=MARK_DATATYPE))
    return Layout(library, grid, spacing)
