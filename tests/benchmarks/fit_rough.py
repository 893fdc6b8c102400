"""Fits the example imager to captures of tests/sim/twin/rough.py, with all its flaws.

usage: fit_rough.py FIRST_SEED LAST_SEED [raw] [UNMODELLED_FLAW ...]

With `raw`, the captures are Bayer frames that go through `lightbench import` and `lightbench fit`.
"""

import json
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
rough = runpy.run_path(str(ROOT / "tests/sim/twin/rough.py"))
UNITS = {"rotation": np.radians(1), "tilt": np.radians(1), "etch": 0.01}
KEY_TERMS = [
    "layer2.x",
    "layer2.y",
    "layer2.rotation",
    "gap2",
    "layer1.etch",
    "layer2.etch",
    "beam.tilt.x",
    "beam.tilt.y",
]


def report(folder, raw):
    """Prints each key term's error and margin, in micrometres, degrees or per cent."""
    start = time.monotonic()
    command = [ROOT / "build/bin/lightbench-twin", "fit", "nominal.yaml", "captures.csv", "--out", "fit.yaml", "--json"]
    if raw:
        subprocess.run([ROOT / "build/bin/lightbench", "import", "."], cwd=folder, check=True)
        command = [ROOT / "build/bin/lightbench", "fit", "1", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=folder))
    seconds = time.monotonic() - start
    truth = json.loads((folder / "truth.json").read_text())
    terms = {name.removeprefix("forward."): term for name, term in result["errors"].items()}
    for name in KEY_TERMS:
        unit = next((size for word, size in UNITS.items() if word in name), 1e-6)
        term = terms.get(name)
        print(
            f"  {name}:",
            f"{(term['value'] - truth[name]) / unit:+.4f} ± {term['margin'] / unit:.3f}" if term else "withheld",
        )
    held = sum(abs(term["value"] - truth[name]) <= term["margin"] for name, term in terms.items())
    held_out = result["captures"][-1]["pcc"]
    print(f"  {held} of {len(terms)} intervals hold; held out {held_out:.4f}; {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    unmodelled = {name: rough["UNMODELLED"][name] for name in sys.argv[3:] if name != "raw"}
    raw = "raw" in sys.argv
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        print(f"seed {seed}")
        with tempfile.TemporaryDirectory() as scratch:
            bench = rough["Bench"](ROOT / "examples/designs/imager/imager.yaml", {**rough["draw"](seed), **unmodelled})
            (bench.write_raw if raw else bench.write_case)(Path(scratch), seed)
            report(Path(scratch), raw)
