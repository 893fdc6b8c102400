"""Writes cases/geometries/ and the band's expected image from the oracle. It takes a few minutes."""

import csv
from pathlib import Path

import numpy as np
import oracle
import yaml

CASES = Path(__file__).parent / "cases"
SILICA = "fused-silica"


def plane(rows, columns, pitch, x=0, y=0):
    return {"pixels": [rows, columns], "pitch": f"{pitch} um", "offset": [f"{x} um", f"{y} um"]}


# Name: the input, the stack, the output, and the oracle's sampling. Lengths are in micrometres, at 550 nm.
GEOMETRIES = {
    "sub-wavelength-gap": (plane(20, 20, 1.5), [0.3], plane(30, 30, 1.2), 0.06),
    "short-gap": (plane(20, 20, 1.5), [6], plane(30, 30, 1.2), 0.12),
    "far-field": (plane(20, 20, 1.5), [20000], plane(30, 30, 1.2), 0.12),
    "tiny-pitch": (plane(40, 40, 0.3), [12, plane(40, 40, 0.4), 12], plane(40, 40, 0.25), 0.07),
    "negative-gaps": (plane(20, 30, 2), [-80, plane(40, 30, 1.5), 60], plane(50, 40, 1), 0.12),
    "point-to-point": (plane(1, 1, 0.4), [100, plane(60, 60, 1.5), 100], plane(10, 10, 0.5), 0.15),
    "big-offsets": (plane(10, 10, 3, 60, 0), [150, plane(30, 50, 1, 0, 25), 120], plane(40, 40, 1, -60, -30), 0.15),
    "crossed-slits": (plane(2, 150, 1), [60, plane(150, 3, 1), 90], plane(5, 120, 1), 0.15),
    "touching-planes": (
        plane(10, 10, 4),
        [plane(16, 20, 2.5, 1, 0.3), 80, plane(30, 30, 2), plane(20, 20, 2.7), 70],
        plane(40, 40, 1.5),
        0.05,
    ),
    "three-layers": (
        plane(20, 20, 2),
        [(100, SILICA), plane(40, 40, 1), (50, SILICA), plane(40, 40, 1), 40, plane(40, 40, 1), 300],
        plane(40, 40, 3),
        0.12,
    ),
}


def write_geometry(folder, name, source, steps, sensor, sampling):
    random = np.random.default_rng(1)
    stack = []
    for step in steps:
        if isinstance(step, dict):
            file = f"{name}-layer{len(stack)}.npy"
            np.save(folder / file, random.uniform(0, 2 * np.pi, step["pixels"]).astype(np.float32))
            stack.append({"layer": {"phase": file, "pitch": step["pitch"], "offset": step["offset"]}})
        else:
            length, medium = step if isinstance(step, tuple) else (step, "air")
            stack.append({"gap": f"{length} um", "medium": medium})
    design = {"kind": "free-space", "input": {**source, "encodes": "field"}, "stack": stack, "output": sensor}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(design, default_flow_style=None, sort_keys=False))
    field = (random.random(source["pixels"]) * np.exp(2j * np.pi * random.random(source["pixels"]))).astype("c8")
    np.save(folder / f"{name}-input.npy", field)
    expected = oracle.simulate(folder / f"{name}.yaml", field.astype(complex), 0.55, False, sampling)
    np.save(folder / f"{name}-output.npy", expected.astype(np.float32))
    return [f"{name}.yaml", f"{name}-input.npy", "550 nm", "forward", f"{name}-output.npy", 0.01]


def main():
    folder = CASES / "geometries"
    folder.mkdir(exist_ok=True)
    with (folder / "cases.csv").open("w") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["design", "input", "wavelength", "direction", "expected", "tolerance"])
        table.writerows(write_geometry(folder, name, *geometry) for name, geometry in GEOMETRIES.items())

    letter = np.load(CASES / "letter_f.npy").astype(float)
    middles = 0.4675 + 0.005 * np.arange(-4, 5) / 9
    band = np.mean([oracle.simulate(CASES / "misaligned.yaml", letter, middle, True) for middle in middles], axis=0)
    np.save(CASES / "misaligned_467.5_band_backward.npy", band.astype(np.float32))


if __name__ == "__main__":
    main()
