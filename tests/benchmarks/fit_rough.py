"""Holds the twin and its fit against tests/sim/twin/rough.py, on the example imagers at their full size."""

import argparse
import hashlib
import json
import os
import runpy
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import yaml
from scipy import fft

ROOT = Path(__file__).resolve().parents[2]
TWIN, LIGHTBENCH = ROOT / "build/bin/lightbench-twin", ROOT / "build/bin/lightbench"
IMAGER, IMAGER_2 = ROOT / "examples/designs/imager/imager.yaml", ROOT / "examples/designs/imager-2/design.yaml"
rough = runpy.run_path(str(ROOT / "tests/sim/twin/rough.py"))
UNITS = {"rotation": np.radians(1), "tilt": np.radians(1), "etch": 0.01}
# How near each key term must come, in micrometres, degrees or per cent.
LIMITS = {
    "layer2.x": 0.3,
    "layer2.y": 0.3,
    "layer2.rotation": 0.02,
    "gap2": 2,
    "layer1.etch": 1,
    "layer2.etch": 1,
    "beam.tilt.x": 0.03,
    "beam.tilt.y": 0.03,
}


class Bench(rough["Bench"]):
    """Keeps each image in `folder`, since it takes a quarter of a minute."""

    def __init__(self, design, flaws, folder):
        super().__init__(design, flaws)
        self.folder = folder

    def image(self, picture, wavelength, device_in=True):
        scene = json.dumps([self.design, self.flaws, picture.tolist(), wavelength, device_in], sort_keys=True)
        kept = self.folder / f"{hashlib.sha256(scene.encode()).hexdigest()[:16]}.npy"
        if not kept.exists():
            with fft.set_workers(-1):
                np.save(kept, super().image(picture, wavelength, device_in))
        return np.load(kept)


def compare_images(design, kept, folder):
    bench, picture = Bench(design, {}, kept), rough["objects"]()["hook"]
    np.save(folder / "hook.npy", picture)
    for layer in bench.layers:
        layer = layer["levels"]
        (folder / layer).write_bytes((design.parent / layer).read_bytes())
    sensor = {"pixels": [bench.pixels] * 2, "pitch": f"{rough['PIXEL']} um"}
    (folder / "design.yaml").write_text(yaml.safe_dump({**bench.design, "output": sensor}))
    for nm in (467.5, 525, 627.5):
        expected = bench.image(picture, nm / 1000)
        command = [TWIN, "simulate", "design.yaml", "--input", "hook.npy", "--wavelength", f"{nm}nm", "--out", "o.npy"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        image = np.load(folder / "o.npy")
        pcc = np.corrcoef(image.ravel(), expected.ravel())[0, 1]
        print(
            f"{design.parent.name}, {nm} nm: PCC {pcc:.4f}, power {image.sum() / expected.sum() - 1:+.2%}", flush=True
        )


def fitted(folder, raw):
    if not raw:
        command = [TWIN, "fit", "nominal.yaml", "captures.csv", "--out", "fit.yaml", "--json"]
        return json.loads(subprocess.check_output(command, cwd=folder))
    lightbench = [LIGHTBENCH, "--data", folder / "data"]
    subprocess.run([*lightbench, "import", folder], check=True, stdout=subprocess.DEVNULL)
    return json.loads(subprocess.check_output([*lightbench, "fit", "1", "--json"]))


def report_fit(folder, raw):
    """Prints each key term's error and margin, in micrometres, degrees or per cent."""
    before = os.times()
    result = fitted(folder, raw)
    after = os.times()
    truth = json.loads((folder / "truth.json").read_text())
    terms = {name.removeprefix("forward."): term for name, term in result["errors"].items()}
    for name, limit in LIMITS.items():
        if name not in terms:
            print(f"  {name}: withheld")
            continue
        unit = next((size for word, size in UNITS.items() if word in name), 1e-6)
        error, margin = (terms[name]["value"] - truth[name]) / unit, terms[name]["margin"] / unit
        print(f"  {name}: {error:+.4f} ± {margin:.3f}, or {abs(error) / limit:.2f} ± {margin / limit:.2f} of its limit")
    missed = [name for name, term in terms.items() if abs(term["value"] - truth[name]) > term["margin"]]
    print(f"  {len(terms) - len(missed)} of {len(terms)} intervals hold", *missed, sep="; not ")
    held_out = min(capture["pcc"] for capture in result["captures"] if capture["held_out"])
    processor = after.children_user + after.children_system - before.children_user - before.children_system
    print(f"  held out {held_out:.4f}; {after.elapsed - before.elapsed:.0f} s, {processor:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kept", type=Path, help="a folder that keeps the rendered images for the next run")
    parser.add_argument("seeds", type=int, nargs="*", help="benches to fit; with none, flawless images are compared")
    parser.add_argument("--raw", action="store_true", help="fit Bayer frames, through 'lightbench import' and 'fit'")
    parser.add_argument("--unmodelled", nargs="+", default=[], choices=rough["UNMODELLED"], help="further flaws")
    arguments = parser.parse_args()
    arguments.kept.mkdir(exist_ok=True)
    unmodelled = {name: rough["UNMODELLED"][name] for name in arguments.unmodelled}
    for design in [] if arguments.seeds else [IMAGER, IMAGER_2]:
        with tempfile.TemporaryDirectory() as scratch:
            compare_images(design, arguments.kept, Path(scratch))
    for seed in arguments.seeds:
        print(f"seed {seed}")
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(IMAGER, {**rough["draw"](seed), **unmodelled}, arguments.kept)
            (bench.write_raw if arguments.raw else bench.write_case)(Path(scratch), seed)
            report_fit(Path(scratch), arguments.raw)
