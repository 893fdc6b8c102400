"""Values and tables as people read them. What a script gets stays in SI units."""

import html
import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np

_PREFIXES = {"f": 1e-15, "p": 1e-12, "n": 1e-9, "µ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}


def _prefixed(unit: str, first: str, last: str, size: float = 1) -> list[tuple[str, float]]:
    prefixes = list(_PREFIXES)
    return [
        (each + unit, size * _PREFIXES[each]) for each in prefixes[prefixes.index(first) : prefixes.index(last) + 1]
    ]


#: By SI unit, the units to choose from with their sizes, smallest first. Any other is shown as it is stored.
_UNITS = {
    "m": _prefixed("m", "n", ""),
    "s": _prefixed("s", "f", ""),
    "W": _prefixed("W", "p", ""),
    "V": _prefixed("V", "n", ""),
    "A": _prefixed("A", "p", ""),
    "Hz": _prefixed("Hz", "", "T"),
    "J": _prefixed("J", "f", ""),
    "Pa": _prefixed("Pa", "", "M"),
    "m/s": _prefixed("m/s", "µ", ""),
    "W/m": _prefixed("W/nm", "p", "", 1e9),
    "W/m2": _prefixed("W/cm²", "n", "", 1e4),
    "rad": [("deg", math.pi / 180)],
    "rad/s": [("deg/s", math.pi / 180)],
    "1": [("%", 0.01)],
}


def unit_for(name: str, values: Any, unit: str) -> tuple[str, float]:
    """The symbol and the size of the unit in which people would read these values."""
    if unit == "m" and "wavelength" in name:
        return "nm", 1e-9
    sizes = np.abs(np.asarray(values, float))
    largest = sizes[np.isfinite(sizes)].max(initial=0) or 1
    choices = _UNITS.get(unit, [(unit, 1.0)])
    return next((choice for choice in reversed(choices) if largest >= choice[1] * (1 - 1e-9)), choices[0])


def text_of(name: str, value: Any, unit: str) -> str:
    if isinstance(value, str):
        return value
    if np.ndim(value):
        return f"{np.size(value)} values"
    symbol, size = unit_for(name, value, unit)
    return f"{value / size:.6g} {symbol}".strip()


def range_of(name: str, low: float, high: float, unit: str) -> str:
    if low == high:
        return text_of(name, low, unit)
    symbol, size = unit_for(name, [low, high], unit)
    if 0 < low < 1e-3 * size and math.isfinite(high):
        return f"{text_of(name, low, unit)} to {text_of(name, high, unit)}"
    start, end = (f"{each / size:.6g}" for each in (low, high))
    if math.isfinite(low):
        return (f"{start} to {end} {symbol}" if math.isfinite(high) else f"from {start} {symbol}").strip()
    return f"up to {end} {symbol}".strip() if math.isfinite(high) else ""


def moment(since_1970: float) -> str:
    return datetime.fromtimestamp(since_1970).strftime("%Y-%m-%d %H:%M:%S") if since_1970 else ""


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """As HTML, in which all that is given stays text. The classes keep MathJax from reading a "$" as a formula."""

    def row(tag: str, cells: Sequence[object]) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:left">{html.escape(str(cell))}</{tag}>' for cell in cells)
            + "</tr>"
        )

    heading = f"<p><b>{html.escape(title)}</b></p>" if title else ""
    head = f"<thead>{row('th', headings)}</thead>" if headings else ""
    body = "".join(row("td", cells) for cells in rows)
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}<table>{head}<tbody>{body}</tbody></table></div>'
