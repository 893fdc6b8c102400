"""A mask's etched pixels as rectangles that neither overlap nor leave gaps."""

import gdstk
import numpy as np
from numpy.typing import NDArray


def _boxes(etched: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The left, right, top and bottom edge of each, in pixels. Like runs of neighbouring rows make one box."""
    rows, edges = np.nonzero(np.diff(etched, axis=1, prepend=False, append=False))
    runs = np.stack([edges[::2], edges[1::2], rows[::2]], axis=1)
    runs = runs[np.lexsort(runs.T[::-1])]
    is_first = np.ones(len(runs), np.bool_)
    is_first[1:] = (np.diff(runs, axis=0) != (0, 0, 1)).any(axis=1)
    return np.column_stack([runs[is_first], runs[np.roll(is_first, -1), 2] + 1])


def edges_of(count: int, pixel: float) -> NDArray[np.float64]:
    """Of that many pixels side by side, centred on zero."""
    return (np.arange(count + 1) - count / 2) * pixel


def rectangles(etched: NDArray[np.bool_], pixel: float, grid: float, layer: int) -> list[gdstk.Polygon]:
    """Centred on the origin, with the first row at the top. Lengths are in um."""
    # Each edge is rounded once, so that neighbours meet and no error adds up along a row.
    xs, ys = (np.rint(edges_of(count, pixel) / grid).astype(np.int64) for count in etched.shape[::-1])
    left, right, top, bottom = _boxes(etched).T
    corners = np.column_stack([xs[left], -ys[bottom]]) * grid
    sizes = np.column_stack([xs[right] - xs[left], ys[bottom] - ys[top]])
    order = np.lexsort(sizes.T)
    changes = np.flatnonzero(np.diff(sizes[order], axis=0).any(axis=1)) + 1
    # One object for each size, which gdstk repeats as it writes. An object for each box would take gigabytes.
    polygons = []
    for group in np.split(order, changes) if order.size else ():
        first = corners[group[0]]
        polygon = gdstk.rectangle(tuple(first), tuple(first + sizes[group[0]] * grid), layer=layer)
        if len(group) > 1:
            polygon.repetition = gdstk.Repetition(offsets=corners[group[1:]] - first)
        polygons.append(polygon)
    return polygons
