"""Fits the reference imager to noisy captures that the oracle made. Usage: fit_oracle.py [FIRST_SEED LAST_SEED]"""

import json
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
oracle = runpy.run_path(str(ROOT / "tests/sim/twin/oracle.py"))
CAPTURES = [("target", 627.5), ("two", 467.5), ("four", 575), ("nine", 525)]


def misalign(design, random):
    """Returns the truth, by the fit's names and in its units."""
    truth = {}
    stack = design["stack"]
    planes = {"layer2": (stack[3]["layer"], 3), "forward.object": (design["input"], 5)}
    for name, (plane, reach) in {**planes, "forward.sensor": (design["output"], 5)}.items():
        x, y = random.uniform(-reach, reach, 2)
        plane["offset"] = [f"{x} um", f"{y} um"]
        truth |= {f"{name}.x": x * 1e-6, f"{name}.y": y * 1e-6}
    for name, step in zip(("forward.object.gap", "gap2", "forward.sensor.gap"), stack[::2], strict=True):
        truth[name] = random.uniform(-20e-6, 20e-6)
        step["gap"] = f"{oracle['length'](step['gap']) + truth[name] * 1e6} um"
    for name, step in zip(("layer1.etch", "layer2.etch"), stack[1::2], strict=True):
        truth[name] = random.uniform(-0.05, 0.05)
        step["layer"]["step"] = f"{oracle['length'](step['layer']['step']) * (1 + truth[name])} um"
    return truth


def fit(seed, folder):
    random = np.random.default_rng(seed)
    design = yaml.safe_load((folder / "imager.yaml").read_text())
    design["relief"] = "thin"
    design["output"] = {"pixels": [340, 340], "pitch": "1.12 um"}
    (folder / "drawn.yaml").write_text(yaml.safe_dump(design))
    truth = misalign(design, random)
    (folder / "true.yaml").write_text(yaml.safe_dump(design))
    rows = ["input,capture,wavelength,bandwidth,direction"]
    for name, nm in CAPTURES:
        path = ROOT / f"examples/imager/objects/{name}.png"
        light = oracle["simulate"](folder / "true.yaml", np.asarray(Image.open(path).convert("L")) / 255, nm / 1000)
        np.save(folder / name, random.poisson(light.clip(0) / light.max() * 4000) + random.normal(0, 3, light.shape))
        rows.append(f"{path},{name}.npy,{nm} nm,0 nm,forward")
    (folder / "captures.csv").write_text("\n".join(rows))
    command = [ROOT / "build/bin/lightbench-twin", "fit", "drawn.yaml", "captures.csv", "--out", "fit.yaml", "--json"]
    result = json.loads(subprocess.check_output(command, cwd=folder))
    errors = {name: abs(result["errors"][name]["value"] - value) for name, value in truth.items()}
    ends = ((".x", ".y"), ("gap", "gap2"), "etch")
    sideways, axial, etch = (max(error for name, error in errors.items() if name.endswith(end)) for end in ends)
    print(
        f"seed {seed}: within {sideways * 1e6:.3f} um sideways, {axial * 1e6:.2f} um axially, {etch:.2%} in etch;",
        f"{sum(error <= result['errors'][name]['margin'] for name, error in errors.items())} of {len(errors)}",
        f"inside their intervals; held out {result['captures'][-1]['pcc']:.4f}",
        flush=True,
    )


first, last = map(int, sys.argv[1:] or (1, 5))
for seed in range(first, last + 1):
    with tempfile.TemporaryDirectory() as scratch:
        fit(seed, shutil.copytree(ROOT / "examples/designs/imager", Path(scratch, "imager")))
