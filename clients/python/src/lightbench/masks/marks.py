"""Alignment marks. They are symmetric in x, so that those of a wafer's back lie over those of its front."""

from collections.abc import Sequence

import gdstk

from .etches import Etch

MARK_DATATYPE = 1
# In um.
_CROSS, _ARM = 80, 10
_WINDOW = 120
#: The rim of a cross that shows on either side of the narrower cross of the mask over it.
_RIM = 2
_SITE_PITCH = 160
_CLEARANCE = 300


def reference_of(etch: Etch, etches: Sequence[Etch]) -> Etch | None:
    """What it is aligned to: its layer's first mask, which in turn follows the first mask of the layer before."""
    firsts = [each for each in etches[: etches.index(etch)] if each.number == 1]
    return firsts[-1] if firsts else None


def marks(etches: Sequence[Etch], half_width: float, half_height: float) -> gdstk.Cell:
    """They stand to the left and right of an area of that size. Each etch has targets of its own, as it spoils them."""
    cell = gdstk.Cell("MARKS")
    pairs = [(etch, reference) for etch in etches if (reference := reference_of(etch, etches))]
    top = max(round(half_height), (len(pairs) + 1) * _SITE_PITCH // 2)
    for x in (side * (round(half_width) + _CLEARANCE) for side in (-1, 1)):
        for etch in etches:
            for y in (-top, top):
                cell.add(gdstk.cross((x, y), _CROSS, _ARM, etch.gds_layer, MARK_DATATYPE))
        for index, (etch, reference) in enumerate(pairs):
            y = (len(pairs) - 1 - 2 * index) * _SITE_PITCH // 2
            cell.add(gdstk.cross((x, y), _CROSS, _ARM, reference.gds_layer, MARK_DATATYPE))
            # The rest of a mask is opaque, so the aligner needs a window.
            window = gdstk.rectangle((x - _WINDOW / 2, y - _WINDOW / 2), (x + _WINDOW / 2, y + _WINDOW / 2))
            bars = gdstk.cross((x, y), _CROSS - 2 * _RIM, _ARM - 2 * _RIM)
            cell.add(*gdstk.boolean(window, bars, "not", layer=etch.gds_layer, datatype=MARK_DATATYPE))
    return cell
