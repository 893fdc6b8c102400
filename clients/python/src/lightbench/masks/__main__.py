"""Writes a design's etch masks as GDSII, and prints the depths to order."""

import argparse
import math
import re
import sys
import tempfile
from pathlib import Path

from ..drivers.units import read_si
from ..errors import BadInput, LightbenchError
from ..overwrite import write_result

#: These go to `lightbench-twin export` as they are.
_EXPORT_OPTIONS = [
    ("--mirror", "LAYERS", "those that are etched from the output's side, such as 2 or 2,4"),
    ("--etch-error", "SHARES", "a measured error to correct for, such as -3%%: one for all layers, or one for each"),
    ("--wavelength", "LENGTH", "for phase layers: at which their phases hold"),
    ("--material", "NAME", "for phase layers: a name or an index (fused-silica)"),
    ("--levels", "COUNT", "for phase layers: in one wave (16)"),
]


def _copies(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,8})(?:\s*[xX×,]\s*([1-9]\d{0,8}))?", text.strip())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of copies. Write ROWSxCOLUMNS, such as 3x4")
    count = int(match[1])
    if match[2]:
        return count, int(match[2])
    rows = next(rows for rows in range(math.isqrt(count), 0, -1) if count % rows == 0)
    return rows, count // rows


def _micrometres(text: str) -> float:
    try:
        length = read_si(text, "m") * 1e6
    except Exception:  # Pint's parser fails in many ways.
        length = math.nan
    if not 0 < length < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a spacing. Write a length, such as 1mm")
    return length


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m lightbench.masks", description=__doc__)
    parser.add_argument("design", type=Path, help="the design file")
    parser.add_argument("out", type=Path, help="the GDSII file to write")
    parser.add_argument("--copies", type=_copies, default=(1, 1), metavar="ROWSxCOLUMNS", help="such as 3x4")
    parser.add_argument("--spacing", type=_micrometres, metavar="LENGTH", help="from one copy's centre to the next")
    parser.add_argument("--placed", action="store_true", help="draws each layer with the design's offset and rotation")
    for option, form, meaning in _EXPORT_OPTIONS:
        parser.add_argument(option, dest=option, metavar=form, action="append", default=[], help=meaning)
    words: list[str] = []
    for word in sys.argv[1:]:
        # The parser would take -3% for an option.
        words.append(f"{words.pop()}={word}" if words[-1:] == ["--etch-error"] else word)
    return parser.parse_args(words)


def _run(options: argparse.Namespace) -> None:
    from .etches import export
    from .layout import lay_out
    from .notes import order_for, remarks_on

    if options.out.suffix.lower() in (".yaml", ".yml"):
        raise BadInput(f"{options.out} would be a GDSII file. Name the design first, and then OUT.gds.")
    passed = [f"{name}={value}" for name, _, _ in _EXPORT_OPTIONS for value in getattr(options, name)]
    with tempfile.TemporaryDirectory() as folder:
        etches, fins = export(options.design, passed, Path(folder))
        layout = lay_out(etches, options.copies, options.spacing, options.placed)
        draft = Path(folder, "masks.gds")
        layout.library.write_gds(draft)
        write_result(options.out, draft.read_bytes(), [options.design])
    rows, columns = options.copies
    copies = f"{rows} x {columns} copies, {layout.spacing:g} um apart" if rows * columns > 1 else "one copy"
    print(f"Wrote {options.out}: {copies}, on a grid of {1000 * layout.grid:g} nm. Polygons are etched.")
    print(*(order_for(etch, etches) for etch in etches), *remarks_on(etches, fins, options.placed), sep="\n")


def main() -> None:
    try:
        _run(_options())
    except ModuleNotFoundError as absent:
        sys.exit(f"{absent}. Install it with: pip install gdstk pillow")
    except (LightbenchError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
