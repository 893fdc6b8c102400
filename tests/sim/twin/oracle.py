#!/usr/bin/env python3
"""A slow, plain statement of the free-space model, in double precision, to check the twin against.

usage: oracle.py DESIGN.yaml INPUT.npy WAVELENGTH OUT.npy [--backward] [--sampling LENGTH]
Needs NumPy, SciPy, PyYAML and Pillow. Lengths are in micrometres inside this file.
"""

import argparse
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from scipy import fft, special


def length(text):
    number = text.rstrip("num ")
    return float(number) * {"nm": 1e-3, "um": 1.0, "mm": 1e3}[text[len(number) :].strip()]


def index(material, wavelength):
    if material == "air":
        return 1.0
    terms = {"fused-silica": [(0.6961663, 0.0684043), (0.4079426, 0.1162414), (0.8974794, 9.896161)]}[material]
    return np.sqrt(1 + sum(b * wavelength**2 / (wavelength**2 - c**2) for b, c in terms))


def cells(x, count, pitch, offset):
    """Matrix that takes `count` flat cells to their band-limited samples at x."""
    edges = (np.arange(count + 1) - count / 2) * pitch + offset
    return np.diff(special.sici(np.pi * (edges - x[:, None]) / (x[1] - x[0]))[0], axis=1) / np.pi


def axes(x, plane, shape):
    dx, dy = map(length, plane.get("offset", ["0 um", "0 um"]))
    pitch = length(plane["pitch"])
    return cells(x, shape[0], pitch, dy), cells(x, shape[1], pitch, dx)


def propagate(field, dx, z, wavelength):
    """The first Rayleigh-Sommerfeld integral, as a convolution without wrap-around."""
    n = len(field)
    size = fft.next_fast_len(2 * n)
    x = fft.fftfreq(size, 1 / size) * dx
    r = np.sqrt(x**2 + x[:, None] ** 2 + z**2)
    if n * dx / np.hypot(n * dx, z) / wavelength > 1 / (2 * dx):
        raise SystemExit("the kernel would alias: give a finer --sampling")
    k = 2 * np.pi / wavelength * np.sign(z)
    kernel = abs(z) / (2 * np.pi * r**2) * (1 / r - 1j * k) * np.exp(1j * k * r) * dx**2
    with fft.set_workers(-1):
        return fft.ifft2(fft.fft2(field, (size, size)) * fft.fft2(kernel))[:n, :n]


def transmission(layer, folder, wavelength):
    if "phase" in layer:
        return np.exp(1j * np.load(folder / layer["phase"]).astype(float))
    height = np.asarray(Image.open(folder / layer["levels"]), float) * length(layer["step"])
    return np.exp(2j * np.pi * (index(layer["material"], wavelength) - 1) * height / wavelength)


def disc(x, element):
    """The band-limited samples of a round opening, from its spectrum."""
    f = fft.fftfreq(2 * len(x), x[1] - x[0])
    radius = length(element["diameter"]) / 2
    rho = np.maximum(np.hypot(f, f[:, None]), 1e-12)
    dx, dy = map(length, element.get("offset", ["0 um", "0 um"]))
    shift = np.exp(2j * np.pi * f * (x[0] - dx)) * np.exp(2j * np.pi * f * (x[0] - dy))[:, None]
    spectrum = radius * special.j1(2 * np.pi * radius * rho) / rho * shift
    return fft.ifft2(spectrum)[: len(x), : len(x)].real / (x[1] - x[0]) ** 2


def lens(x, element, wavelength):
    dx, dy = map(length, element.get("offset", ["0 um", "0 um"]))
    f = length(element["focal_length"])
    lead = np.sign(f) * np.sqrt((x - dx) ** 2 + (x[:, None] - dy) ** 2 + f**2) - f
    return np.exp(-2j * np.pi * lead / wavelength) * (disc(x, element) if "diameter" in element else 1)


def through_objective(field, dx, na, wavelength):
    size = fft.next_fast_len(4 * len(field))
    f = fft.fftfreq(size, dx)
    passed = fft.fft2(field, (size, size)) * (np.hypot(f, f[:, None]) <= na / wavelength)
    return fft.ifft2(passed)[: len(field), : len(field)]


def simulate(path, image, wavelength, backward=False, sampling=0.238, least_reach=0):
    """The grid holds the input, the layers and the output. `least_reach` widens it for lenses and apertures."""
    design = yaml.safe_load(Path(path).read_text())
    stack = [dict(step) for step in design["stack"]]
    objective = design["output"].get("objective")
    magnification = objective["magnification"] if objective else 1
    design["output"]["pitch"] = f"{length(design['output']['pitch']) / magnification} um"
    design["output"]["offset"] = [
        f"{length(o) / magnification} um" for o in design["output"].get("offset", ["0 um"] * 2)
    ]
    planes = [(design[end], design[end]["pixels"]) for end in ("input", "output")]
    for step in stack:
        if "layer" in step:
            step["t"] = transmission(step["layer"], Path(path).parent, wavelength)
            planes.append((step["layer"], step["t"].shape))
    reach = max(
        max(shape) * length(p["pitch"]) / 2 + max(abs(length(o)) for o in p.get("offset", ["0 um"]))
        for p, shape in planes
    )
    n = 2 * int(max(reach, least_reach) / sampling) + 32
    x = (np.arange(n) - (n - 1) / 2) * sampling

    def sample(values, plane):
        rows, columns = axes(x, plane, values.shape)
        return rows @ values @ columns.T

    source, sensor = design["input"], design["output"]
    field = sample(np.sqrt(image) if source["encodes"] == "intensity" else image, source)
    for step in stack[::-1] if backward else stack:
        if "gap" in step:
            field = propagate(
                field, sampling, length(step["gap"]), wavelength / index(step.get("medium", "air"), wavelength)
            )
        elif "aperture" in step:
            field = field * disc(x, step["aperture"])
        elif "lens" in step:
            field = field * lens(x, step["lens"], wavelength)
        elif "mask" in step:
            field = field * sample(np.load(Path(path).parent / step["mask"]["field"]), step["mask"])
        else:
            field = field * sample(step["t"], step["layer"])
    if objective:
        field = through_objective(field, sampling, objective["na"], wavelength) / magnification
    rows, columns = axes(x, sensor, sensor["pixels"])
    return rows.T @ abs(field) ** 2 @ columns * (sampling / length(sensor["pitch"])) ** 2


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("design", "input", "wavelength", "out"):
        parser.add_argument(name)
    parser.add_argument("--backward", action="store_true")
    parser.add_argument("--sampling", default="238 nm")
    a = parser.parse_args()
    image = np.load(a.input) * np.ones(1)  # to double precision, real or complex
    np.save(a.out, simulate(a.design, image, length(a.wavelength), a.backward, length(a.sampling)).astype(np.float32))
