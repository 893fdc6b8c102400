"""A second model of a two-layer wafer on a bench with real flaws. It shares no code with the twin.

Light goes through each relief slice by slice. Lengths are in micrometres and angles in radians inside this file, and
SI in truth.json.
"""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from scipy import fft, ndimage, special

oracle = runpy.run_path(str(Path(__file__).with_name("oracle.py")))
cells, index, length = oracle["cells"], oracle["index"], oracle["length"]

DX, PIXEL, DEGREE = 0.238, 1.12, np.pi / 180
SHOTS = [("target", 467.5), ("target", 627.5), ("hook", 467.5), ("hook", 627.5), ("stairs", 525)]
# Each is drawn evenly within its range. The names are those of the fit's terms.
RANGES = {
    "layer2.x": (-3, 3),
    "layer2.y": (-3, 3),
    "gap2": (-20, 20),
    "layer1.etch": (-0.05, 0.05),
    "layer2.etch": (-0.05, 0.05),
    "object.x": (-5, 5),
    "object.y": (-5, 5),
    "object.gap": (-20, 20),
    "sensor.x": (-5, 5),
    "sensor.y": (-5, 5),
    "sensor.gap": (-20, 20),
    "sensor.rotation": (-0.5 * DEGREE, 0.5 * DEGREE),
    "beam.tilt.x": (-0.6 * DEGREE, 0.6 * DEGREE),
    "beam.tilt.y": (-0.6 * DEGREE, 0.6 * DEGREE),
    "beam.curvature": (-2e-5, 2e-5),
    "beam.falloff": (0, 4e-6),
    "layer2.rotation": (-0.2 * DEGREE, 0.2 * DEGREE),
    "rounding": (0.04, 0.1),
    "sensor.cover": (0, 400),
    "sensor.blur": (0, 0.6),
    "sensor.background": (0, 0.1),
}
# Flaws that the twin does not model, each at a size that a real bench may have.
UNMODELLED = {
    "object.rotation": 0.3 * DEGREE,
    "beam.astigmatism": 0.15,  # Waves, at the object's edge.
    "etch.bowl": 0.04,  # The etch is so much deeper at the layer's edge.
    "etch.mask": 0.1,  # The second mask alone is etched so much deeper.
    "sensor.scale": 0.002,
    "sensor.gamma": 0.1,
    "sensor.vignetting": 0.2,
    "sensor.ghost": 0.05,
}


class Flaws(dict):
    def __missing__(self, name):
        return 0.0


def draw(seed, size=1):
    """For a bench that is `size` times as large as the imager's."""
    random = np.random.default_rng(seed)
    flaws = Flaws({name: random.uniform(*span) for name, span in RANGES.items()})
    for name in flaws:
        is_place = name.endswith((".x", ".y", "gap", "gap2", "cover")) and "tilt" not in name
        flaws[name] *= size if is_place else {"beam.curvature": 1 / size, "beam.falloff": size**-2}.get(name, 1)
    return flaws


def in_si(flaws):
    unit = {"etch": 1, "rotation": 1, "background": 1, "curvature": 1e6, "falloff": 1e12}
    return {name: flaws[name] * (1 if "tilt" in name else unit.get(name.split(".")[-1], 1e-6)) for name in RANGES}


def unfolded(quarter, size):
    """A whole spectrum that is even along both axes, from its frequencies that are not negative."""
    return np.pad(quarter, (0, size - len(quarter)), "reflect")


def phasors(turns):
    """exp(2 pi j turns), several times as fast as NumPy's complex exponential."""
    angle = (turns - np.rint(turns)).astype("f4") * np.float32(2 * np.pi)
    result = np.empty(angle.shape, "c8")
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def slab(size, step, z, wavelength):
    """Transfer function of a short distance, with evanescent waves decaying whichever way it goes."""
    f = fft.rfftfreq(size, step)
    squared = wavelength**-2 - f**2 - f[:, None] ** 2
    turns = z * np.sqrt(abs(squared))
    return unfolded(np.where(squared > 0, phasors(turns), np.exp(-2 * np.pi * abs(turns.astype("f4")))), size)


def centres(size, step):
    return (np.arange(size) - (size - 1) / 2) * step


def propagate(field, z, wavelength, cover=0.0):
    """Rayleigh-Sommerfeld. `cover` of glass with n = 1.52 takes the place of its equivalent in air."""
    n = len(field)
    q = np.arange(n + 1) * DX
    r, k = np.sqrt(q**2 + q[:, None] ** 2 + z * z), 2 * np.pi / wavelength
    quarter = fft.dctn((z / (2 * np.pi * r * r) * (1 / r - 1j * k) * DX**2).astype("c8") * phasors(r / wavelength), 1)
    kernel = unfolded(quarter, 2 * n)
    if cover:
        kernel *= slab(2 * n, DX, cover, wavelength / 1.52) * slab(2 * n, DX, -cover / 1.52, wavelength)
    spectrum = fft.fft(fft.fft(field, 2 * n, axis=0), 2 * n, axis=1) * kernel
    return fft.ifft(fft.ifft(spectrum, axis=1)[:, :n], axis=0)[:n]


def shift(field, x, y):
    f = fft.fftfreq(len(field), DX)
    return fft.ifft2(fft.fft2(field) * phasors(-x * f - y * f[:, None]))


def turn(field, angle):
    """Turns the x axis towards +y, by three shears."""
    if not angle:
        return field
    n = len(field)
    for axis, slope in ((1, -np.tan(angle / 2)), (0, np.sin(angle)), (1, -np.tan(angle / 2))):
        ramp = phasors(np.outer(-slope * centres(n, DX), fft.fftfreq(n, DX)))
        field = fft.ifft(fft.fft(field, axis=axis) * (ramp if axis == 1 else ramp.T), axis=axis)
    return field


def resample(field, size):
    """To a grid that is twice or half as fine, whose samples lie a quarter of DX away."""
    n = min(size, len(field))
    band = np.r_[: n // 2, -n // 2 : 0]
    ramp = np.exp(2j * np.pi * band / n * (-0.25 if size > n else 0.25)).astype("c8")
    spectrum = np.zeros((size, size), "c8")
    spectrum[np.ix_(band, band)] = fft.fft2(field, norm="forward")[np.ix_(band, band)] * ramp * ramp[:, None]
    return fft.ifft2(spectrum, norm="forward")


def cross(field, height, inside, depth, wavelength, glass, entering, thick):
    """Through one relief, from and to the plane at half its depth. Thick, each point is in its own medium."""
    n = len(field)
    field, per_height = resample(field, 2 * n) * inside, np.float32((glass - 1) / wavelength)
    if not thick:
        return resample(field * phasors(per_height * height), n)
    before, after = (wavelength, wavelength / glass) if entering else (wavelength / glass, wavelength)
    slices, size = 15, (2 * n, DX / 2)
    dz = depth / slices
    in_air, in_glass = slab(*size, dz, wavelength), slab(*size, dz, wavelength / glass)
    field = fft.ifft2(fft.fft2(field, overwrite_x=True) * slab(*size, -depth / 2, before), overwrite_x=True)
    whole = np.minimum(np.rint(height / dz), slices)
    field *= phasors(per_height * (height - whole * np.float32(dz)))
    spectrum, more_in_glass, work = fft.fft2(field), in_glass - in_air, field
    for level in range(slices, 0, -1) if entering else range(1, slices + 1):
        field = fft.ifft2(np.multiply(spectrum, more_in_glass, out=work), overwrite_x=True)
        field *= whole >= level
        spectrum *= in_air
        spectrum += fft.fft2(field, overwrite_x=True)
    return resample(fft.ifft2(spectrum * slab(*size, -depth / 2, after)), n)


class Bench:
    """`path` is a design of 28 x 28 pixels, with two layers of 16 levels on the faces of fused silica."""

    def __init__(self, path, flaws, thick=True):
        self.path, self.flaws, self.thick = Path(path), Flaws(flaws), thick
        self.design = yaml.safe_load(self.path.read_text())
        self.layers = [step["layer"] for step in self.design["stack"] if "layer" in step]
        self.gaps = [length(step["gap"]) for step in self.design["stack"] if "gap" in step]
        self.pitch = length(self.design["input"]["pitch"])
        self.pixels = round(self.pitch * 352 / 12.852)
        self.x = centres(2 * round(self.pitch * 864 / 12.852), DX)
        self.reliefs = [self.relief(number, layer) for number, layer in enumerate(self.layers, 1)]

    def relief(self, number, layer):
        f, fine = self.flaws, centres(2 * len(self.x), DX / 2)
        step = length(layer["step"]) * (1 + f[f"layer{number}.etch"])
        levels = np.asarray(Image.open(self.path.parent / layer["levels"]))
        edges = centres(len(levels) + 1, length(layer["pitch"]))
        across = centres(len(levels), 2 / len(levels))
        levels = levels + f["etch.mask"] * ((levels & 2) - 1.0)
        levels = levels * (1 + f["etch.bowl"] * (across**2 + across[:, None] ** 2 - 2 / 3))
        blur = np.diff(special.ndtr((edges - fine[:, None]) / max(f["rounding"], 1e-4)), axis=1).astype("f4")
        inside = abs(fine) < edges[-1]
        return blur @ (levels * step).astype("f4") @ blur.T, inside & inside[:, None], 15 * step

    def beam(self, wavelength):
        f, x, k = self.flaws, self.x, 2 * np.pi / wavelength
        along_x, along_y = (
            np.exp(
                1j * k * (np.sin(f[f"beam.tilt.{axis}"]) * x + f["beam.curvature"] * x**2 / 2)
                + sign * 2j * np.pi * f["beam.astigmatism"] * (x / (14 * self.pitch)) ** 2
                - f["beam.falloff"] * x**2
            ).astype("c8")
            for axis, sign in (("x", 1), ("y", -1))
        )
        return along_x * along_y[:, None]

    def image(self, picture, wavelength, device_in=True):
        f, glass = self.flaws, index("fused-silica", wavelength)
        rows, columns = (cells(self.x, 28, self.pitch, f[f"object.{axis}"]) for axis in "yx")
        field = turn((rows @ np.sqrt(picture) @ columns.T).astype("c8"), f["object.rotation"]) * self.beam(wavelength)
        gaps = np.add(self.gaps, [f["object.gap"], f["gap2"], f["sensor.gap"]])
        if not device_in:
            return self.sensed(propagate(field, gaps.sum(), wavelength, f["sensor.cover"]))
        field = cross(propagate(field, gaps[0], wavelength), *self.reliefs[0], wavelength, glass, True, self.thick)
        field = shift(propagate(field, gaps[1], wavelength / glass), -f["layer2.x"], -f["layer2.y"])
        field = cross(turn(field, -f["layer2.rotation"]), *self.reliefs[1], wavelength, glass, False, self.thick)
        field = shift(turn(field, f["layer2.rotation"]), f["layer2.x"], f["layer2.y"])
        field *= np.float32(4 * glass / (glass + 1) ** 2 if self.thick else 1)
        return self.sensed(propagate(field, gaps[2], wavelength, f["sensor.cover"]))

    def sensed(self, field):
        f = self.flaws
        light = abs(turn(shift(field, -f["sensor.x"], -f["sensor.y"]), -f["sensor.rotation"])) ** 2
        light = ndimage.gaussian_filter(light, f["sensor.blur"] / DX)
        pixels = cells(self.x, self.pixels, PIXEL * (1 + f["sensor.scale"]), 0)
        light = np.maximum(pixels.T @ light @ pixels * (DX / PIXEL) ** 2, 0)
        light += f["sensor.ghost"] * np.roll(light, (self.pixels // 11, -self.pixels // 17), (0, 1))
        across = centres(self.pixels, 2 / self.pixels)
        light *= 1 - f["sensor.vignetting"] * ((across - 0.3) ** 2 + across[:, None] ** 2) / 2
        return (light + f["sensor.background"] * light.mean()) ** (1 - f["sensor.gamma"])

    def write_case(self, out, seed, electrons=6000):
        """Captures with so many electrons at the peak, captures.csv and nominal.yaml for the fit, and truth.json."""
        random, pictures = np.random.default_rng(seed), objects()
        out.mkdir(parents=True, exist_ok=True)
        for layer in self.layers:
            shutil.copyfile(self.path.parent / layer["levels"], out / layer["levels"])
        nominal = {**self.design, "output": {"pixels": [self.pixels] * 2, "pitch": f"{PIXEL} um"}}
        (out / "nominal.yaml").write_text(yaml.safe_dump(nominal, sort_keys=False))
        (out / "truth.json").write_text(json.dumps(in_si(self.flaws), indent=1))
        rows = ["input,capture,wavelength,bandwidth,direction"]
        for name, nm in SHOTS:
            Image.fromarray((pictures[name] * 255).astype("u1")).save(out / f"{name}.png")
            light = self.image(pictures[name], nm / 1e3)
            counts = (random.poisson(light * electrons / light.max()) + random.normal(0, 3, light.shape)) / 2
            np.save(out / f"{name}-{nm}.npy", np.rint(counts).astype("i2"))
            rows.append(f"{name}.png,{name}-{nm}.npy,{nm} nm,0 nm,forward")
        (out / "captures.csv").write_text("\n".join(rows) + "\n")

    def write_raw(self, out, seed):
        """Bayer frames with the device out and in, with captures.csv and optics.yaml for import."""
        random, pictures = np.random.default_rng(seed), objects()
        rows = ["file,exposure (ms),object,wavelength (nm),device"]
        for device, shots in (("out", [("target", 525), *SHOTS]), ("in", SHOTS)):
            for name, nm in shots:
                Image.fromarray((pictures[name] * 255).astype("u1")).save(out / f"{name}.png")
                light, file = self.image(pictures[name], nm / 1e3, device == "in"), f"{name}-{nm}-{device}.png"
                peaks, widths = np.array([[615, 533], [535, 458]]), np.array([[95, 105], [105, 85]])
                tile = 0.03 + 0.62 * np.exp(-2.77 * ((nm - peaks) / widths) ** 2)
                electrons = light * 6000 / light.max() * np.tile(tile, (self.pixels // 2,) * 2)
                counts = (random.poisson(electrons) + random.normal(0, 3, light.shape)) / 2 + 64
                Image.fromarray(np.rint(counts).astype("u2")).save(out / file)
                rows.append(f"{file},{60 / light.max():.5f},{name},{nm},{device}")
        (out / "captures.csv").write_text("\n".join(rows) + "\n")
        optics = {
            "sensor": {"mosaic": "RGGB", "bits": 12, "pitch": f"{PIXEL} um", "black": 64},
            "design": str(self.path),
            "objects": {name: f"{name}.png" for name in pictures},
            "calibration": {"object": "target"},
        }
        (out / "optics.yaml").write_text(yaml.safe_dump(optics))
        (out / "truth.json").write_text(json.dumps(in_si(self.flaws), indent=1))


def objects():
    """Three asymmetric drawings: an F, a hook and a staircase."""
    strokes = {
        "target": [(4, 24, 7, 10), (4, 7, 7, 22), (13, 16, 7, 18)],
        "hook": [(4, 24, 17, 20), (21, 24, 7, 20), (15, 24, 7, 10)],
        "stairs": [(5, 8, 4, 13), (5, 16, 10, 13), (13, 16, 10, 21), (13, 25, 18, 21)],
    }
    pictures = {name: np.zeros((28, 28), "f4") for name in strokes}
    for name, boxes in strokes.items():
        for top, bottom, left, right in boxes:
            pictures[name][top:bottom, left:right] = 1
    return pictures


def small_imager(folder):
    """The middle of the example imager, a quarter as wide, with gaps to match. Returns the design's path."""
    source = Path(__file__).resolve().parents[3] / "examples/designs/imager/imager.yaml"
    design = yaml.safe_load(source.read_text())
    design["input"]["pitch"] = design["output"]["pitch"] = "3.213 um"
    for step in design["stack"]:
        if "gap" in step:
            step["gap"] = f"{length(step['gap']) / 4} um"
        else:
            name = step["layer"]["levels"]
            Image.open(source.parent / name).crop((192, 192, 320, 320)).save(folder / name)
    (folder / "small.yaml").write_text(yaml.safe_dump(design, sort_keys=False))
    return folder / "small.yaml"
