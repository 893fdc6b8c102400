"""A small two-layer device, and raw frames of it from a model that shares no code with the twin. Lengths are in um."""

from collections import defaultdict

import numpy as np
import yaml
from PIL import Image
from scipy import fft, ndimage

STEP, SAMPLES, PIXEL, BLACK = 0.4, 400, 1.12, 64
X = (np.arange(SAMPLES) - (SAMPLES - 1) / 2) * STEP
GLASS, GAPS, FEATURE, DEPTH, OBJECT_PIXEL = 1.46, (200, 300, 200), 1.6, 0.11, 8

DRAWINGS = {
    "F": [" ######## ", " ###      ", " ######   ", " ###      ", " ###      "],
    "four": [" ##   ##  ", " ##   ##  ", " #########", "      ##  ", "      ##  "],
    "J": ["    ##### ", "      ##  ", "      ##  ", "##    ##  ", " ######   "],
}
OBJECTS = {
    name: np.pad(np.repeat([[mark == "#" for mark in row] for row in rows], 2, axis=0), 1).astype(float)
    for name, rows in DRAWINGS.items()
}


def relief(seed):
    random, (y, x) = np.random.default_rng(seed), np.mgrid[:64, :64]
    waves = sum(np.sin(0.7 * a * x + 0.7 * b * y + 3 * c) for a, b, c in random.uniform(-1, 1, (30, 3)))
    return np.clip(np.rint(8 + 0.7 * waves), 0, 15).astype(np.uint8)


LAYERS = [relief(1), relief(2)]


def write_design(folder, **more):
    """With its layers and the objects."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in OBJECTS.items():
        Image.fromarray((255 * picture).astype(np.uint8)).save(folder / f"{name}.png")
    stack = [{"gap": f"{GAPS[0]} um"}, {"gap": f"{GAPS[1]} um", "medium": GLASS}, {"gap": f"{GAPS[2]} um"}]
    for number, levels in enumerate(LAYERS, 1):
        Image.fromarray(levels).save(folder / f"layer{number}.png")
        layer = {"levels": f"layer{number}.png", "pitch": f"{FEATURE} um", "step": f"{DEPTH} um", "material": GLASS}
        stack.insert(2 * number - 1, {"layer": layer})
    grid = {"pixels": [12, 12], "pitch": f"{OBJECT_PIXEL} um"}
    design = {**more, "input": {**grid, "pixels": [12, 12], "encodes": "intensity"}, "stack": stack, "output": grid}
    (folder / "design.yaml").write_text(yaml.safe_dump(design, sort_keys=False))
    return folder / "design.yaml"


def cells(count, pitch, offset=0):
    """The share of each sample that lies in each cell."""
    edges = (np.arange(count + 1) - count / 2) * pitch + offset
    return np.diff(np.clip((edges - X[:, None]) / STEP + 0.5, 0, 1), axis=1)


def sampled(values, pitch, x=0, y=0):
    return cells(len(values), pitch, y) @ values @ cells(len(values), pitch, x).T


def propagate(field, distance, wavelength, cover=0):
    """By the angular spectrum, without the rays that would wrap round. `cover` is glass in place of some of the air."""
    f = fft.fftfreq(2 * SAMPLES, STEP)
    along = lambda index: np.sqrt(np.maximum((index / wavelength) ** 2 - f**2 - f[:, None] ** 2, 1e-9))  # noqa: E731
    phase = (distance - cover / 1.52) * along(1) + cover * along(1.52)
    stays = np.maximum(abs(f), abs(f[:, None])) * abs(distance) < SAMPLES * STEP * along(1)
    transfer = (np.exp(2j * np.pi * phase) * stays).astype(np.complex64)
    return fft.ifft2(fft.fft2(field.astype(np.complex64), (2 * SAMPLES,) * 2) * transfer)[:SAMPLES, :SAMPLES]


def light(name, nm, flaws, device_in=True, pixels=112):
    """What a sensor sees. The flaws have the names of the fit's terms; the sensor's rotation is in degrees."""
    flaws, wavelength = defaultdict(float, flaws), nm / 1e3
    gaps = np.add(GAPS, [flaws["object.gap"], flaws["gap2"], flaws["sensor.gap"]])
    field = sampled(OBJECTS[name], OBJECT_PIXEL, flaws["object.x"], flaws["object.y"])
    for number, (levels, index) in enumerate(zip(LAYERS, (1, GLASS), strict=True) if device_in else [], 1):
        phase = 2 * np.pi * (GLASS - 1) / wavelength * DEPTH * (1 + flaws[f"layer{number}.etch"]) * levels
        layer = sampled(np.exp(1j * phase), FEATURE, flaws[f"layer{number}.x"], flaws[f"layer{number}.y"])
        field = propagate(field, gaps[number - 1], wavelength / index) * layer
    field = propagate(field, gaps[2] if device_in else gaps.sum(), wavelength, flaws["sensor.cover"])
    image = ndimage.gaussian_filter(abs(field) ** 2, flaws["sensor.blur"] / STEP)
    turn = np.radians(flaws["sensor.rotation"])
    matrix = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    middle = np.full(2, (SAMPLES - 1) / 2)
    centre = middle + np.array([flaws["sensor.y"], flaws["sensor.x"]]) / STEP
    image = ndimage.affine_transform(image, matrix, centre - matrix @ middle)
    image = np.maximum(cells(pixels, PIXEL).T @ image @ cells(pixels, PIXEL), 0)
    return image + flaws["sensor.background"] * image.mean()


def colour_tile(nm, pixels):
    bands = [0.03 + 0.62 * np.exp(-2.77 * ((nm - peak) / 95) ** 2) for peak in (615, 533, 535, 458)]
    return np.tile(np.reshape(bands, (2, 2)), (pixels // 2, pixels // 2))


SHOTS = [("F", 467.5), ("F", 627.5), ("four", 467.5), ("four", 627.5), ("J", 525)]


def write_captures(folder, flaws, *, with_device_out=True, mirrored=False, pixels=112):
    """A folder to import, of raw Bayer frames with noise and a black level."""
    write_design(folder, relief="thin")
    random, rows = np.random.default_rng(1), ["file,exposure (ms),object,wavelength (nm),device"]
    for device, shots in (("out", [("F", 525), *SHOTS] if with_device_out else []), ("in", [*SHOTS, ("F", 525)])):
        for name, nm in shots:
            image = light(name, nm, flaws, device == "in", pixels)[:, :: -1 if mirrored else 1]
            exposure = 6000 / image.max()
            electrons = random.poisson(image * exposure * colour_tile(nm, pixels)) + random.normal(0, 3, image.shape)
            Image.fromarray(np.rint(electrons / 2 + BLACK).astype(np.uint16)).save(folder / f"{name}-{nm}-{device}.png")
            rows.append(f"{name}-{nm}-{device}.png,{exposure / 100:.5f},{name},{nm},{device}")
    # The last object is the one that a fit holds out.
    rows[-2:] = rows[:-3:-1]
    (folder / "captures.csv").write_text("\n".join(rows) + "\n")
    optics = {
        "sensor": {"mosaic": "RGGB", "bits": 12, "pitch": f"{PIXEL} um", "black": BLACK},
        "design": "design.yaml",
        "objects": {name: f"{name}.png" for name in OBJECTS},
        "calibration": {"object": "F"},
    }
    (folder / "optics.yaml").write_text(yaml.safe_dump(optics))
    return folder
