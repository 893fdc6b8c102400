"""Times the twin beside plain PyTorch on designs from other fields, and holds both against the oracle.

Needs torch, numpy, scipy, pyyaml and pillow. Lengths are in micrometres.
"""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import yaml
from against_pytorch import ROOT, PlainImager, best_milliseconds

sys.path.insert(0, str(ROOT / "tests/sim/twin"))
import oracle

MOST_PADDED_SAMPLES = 140e6  # PyTorch needs about 5 GB for that many.
WINDOW = 96


@dataclass(frozen=True)
class Stack:
    """Layers of random phases, each followed by a gap. The input is white, and every plane has the same pixels."""

    pixels: tuple
    pitch: float
    layers: int
    gap: float
    wavelength: float
    oracle_sampling: float | None = None  # None where the oracle's grid would not fit in memory.
    starts_with_gap: bool = False

    def phases(self):
        return 2 * np.pi * np.random.default_rng(1).random((self.layers, *self.pixels), np.float32)

    def write(self, folder):
        plane = {"pixels": list(self.pixels), "pitch": f"{self.pitch} um"}
        gap = {"gap": f"{self.gap} um"}
        stack = [gap] if self.starts_with_gap else []
        for index, phases in enumerate(self.phases()):
            np.save(folder / f"layer{index}.npy", phases)
            stack += [{"layer": {"phase": f"layer{index}.npy", "pitch": plane["pitch"]}}, gap]
        design = {"input": plane | {"encodes": "amplitude"}, "stack": stack, "output": plane}
        yaml.SafeDumper.ignore_aliases = lambda *_: True
        (folder / "design.yaml").write_text(yaml.safe_dump(design))


DESIGNS = {
    "terahertz": Stack((200, 200), 400, 5, 30e3, 750, 100, starts_with_gap=True),
    "slm-100mm": Stack((1080, 1920), 8, 1, 100e3, 0.532),
    "slm-20mm": Stack((1080, 1920), 8, 1, 20e3, 0.532),
    "three-slms": Stack((400, 400), 8, 3, 100e3, 0.532, 2),
    "metalens": Stack((1000, 1000), 0.4, 1, 300, 0.633, 0.2),
    "terahertz-120": Stack((120, 120), 400, 3, 20e3, 750, 100, starts_with_gap=True),
    "terahertz-300": Stack((300, 300), 500, 4, 40e3, 750, 125, starts_with_gap=True),
    "slm-1272": Stack((1024, 1272), 12.5, 1, 150e3, 1.064),
    "two-slms-512": Stack((512, 512), 15, 2, 200e3, 0.633, 5),
    "metalens-750": Stack((750, 750), 0.35, 1, 150, 0.532, 0.175),
}


class PlainStack:
    """The band-limited angular spectrum as people write it: point samples, padded to twice the size."""

    def __init__(self, stack, samples):
        self.stack, self.samples = stack, samples
        self.phases = [torch.tensor(phases, requires_grad=True) for phases in stack.phases()]
        self.white = torch.ones(stack.pixels)
        fy, fx = (torch.fft.fftfreq(2 * n * samples, stack.pitch / samples, dtype=torch.float64) for n in stack.pixels)
        turns = (stack.wavelength**-2 - fx**2 - fy[:, None] ** 2).clamp_(min=0).sqrt_().mul_(stack.gap)
        y_limit, x_limit = (1 / np.hypot(stack.gap / (n * stack.pitch), 1) / stack.wavelength for n in stack.pixels)
        kept = (turns > 0) & (fx.abs() < x_limit) & (fy.abs() < y_limit)[:, None]
        self.transfer = torch.polar(kept.float(), turns.frac_().mul_(2 * np.pi).float())

    def enlarged(self, values):
        return values if self.samples == 1 else PlainImager.enlarged(values, self.samples)

    def screens(self):
        return [self.enlarged(torch.exp(1j * phases)) for phases in self.phases]

    def propagated(self, field):
        rows, columns = field.shape
        return torch.fft.ifft2(torch.fft.fft2(field, self.transfer.shape) * self.transfer)[:rows, :columns]

    def __call__(self, screens):
        field = self.enlarged(self.white).to(torch.complex64)
        if self.stack.starts_with_gap:
            field = self.propagated(field)
        for screen in screens:
            field = self.propagated(field * screen)
        intensity = field.real**2 + field.imag**2
        return intensity if self.samples == 1 else torch.nn.functional.avg_pool2d(intensity[None], self.samples)[0]


def window_of(stack):
    """The part of the output that is held against the oracle."""
    if stack.oracle_sampling:
        return np.s_[:, :]
    return tuple(slice(n // 3, n // 3 + WINDOW) for n in stack.pixels)


def summed_window(stack):
    """The Rayleigh-Sommerfeld sum over all features of one layer, at Gauss points within each pixel of the window.

    The sensor is in the far field of a single feature, so each one radiates as a point times two sincs.
    """
    p, z, wavelength = stack.pitch, stack.gap, stack.wavelength
    assert stack.layers == 1 and not stack.starts_with_gap and p**2 / (wavelength * z) < 0.01
    lags, rules = [], []
    for n, part in zip(stack.pixels, window_of(stack), strict=True):
        lags.append(torch.arange(part.start - n + 1, part.stop, dtype=torch.float64))
        fringes_in_a_pixel = 2 * p / wavelength * np.sin(np.arctan(n * p / 2 / z))
        rules.append(np.transpose(np.polynomial.legendre.leggauss(int(1.2 * fringes_in_a_pixel) + 4)) / 2)
    size = [oracle.fft.next_fast_len(len(lag), real=True) for lag in lags]
    spectrum = torch.fft.fft2(torch.exp(1j * torch.tensor(stack.phases()[0]).double()), size)
    image = 0
    for dy, y_weight in rules[0]:
        for dx, x_weight in rules[1]:
            y, x = (lags[0][:, None] + dy) * p, (lags[1] + dx) * p
            r = torch.sqrt(x**2 + (y**2 + z**2))
            feature = p**2 * torch.sinc(p / wavelength * x / r) * torch.sinc(p / wavelength * y / r)
            kernel = torch.polar(feature * z / (wavelength * r**2), 2 * np.pi * torch.frac(r / wavelength))
            field = torch.fft.ifft2(spectrum * torch.fft.fft2(kernel, size))
            image += (
                y_weight * x_weight * field[stack.pixels[0] - 1 :, stack.pixels[1] - 1 :][:WINDOW, :WINDOW].abs() ** 2
            )
    return image.numpy()


def expected_image(stack, folder):
    path = folder / "oracle.npy"
    if not path.exists():
        white, sampling = np.ones(stack.pixels), stack.oracle_sampling
        if sampling:
            np.save(path, oracle.simulate(folder / "design.yaml", white, stack.wavelength, sampling=sampling))
        else:
            np.save(path, summed_window(stack))
    return np.load(path)


def run_twin(stack, samples, folder, programs):
    """Milliseconds forward and with the gradient, and the image. With no `samples` the twin chooses its grid."""
    sampling = stack.pitch / samples if samples else 0
    command = [programs / "design_timings", folder / "design.yaml", f"{stack.wavelength}um", f"{sampling}um"]
    printed = subprocess.check_output([*command, folder / "twin.npy"])
    return *map(float, printed.split()), np.load(folder / "twin.npy")


def run_pytorch(stack, samples, with_gradient=True):
    model = PlainStack(stack, samples)
    repeats = int(np.clip(5e7 / model.transfer.numel() / stack.layers, 1, 50))
    with torch.no_grad():
        screens, images = model.screens(), []
        forward = best_milliseconds(repeats, lambda: images.append(model(screens)))
    if not with_gradient:
        return forward, np.nan, images[0].numpy()
    return (
        forward,
        best_milliseconds(repeats, lambda: model(model.screens()).square().sum().backward()),
        images[0].numpy(),
    )


def compare(name, options):
    stack, folder = DESIGNS[name], options.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    stack.write(folder)
    expected = expected_image(stack, folder)

    def error(image):
        return 100 * np.linalg.norm(image[window_of(stack)] - expected) / np.linalg.norm(expected)

    def show(grid, ours, theirs):
        times = "".join(f"{a:10.2f}{b:10.2f}{b / a:6.1f}" for a, b in zip(ours[:2], theirs[:2], strict=True))
        print(f"{name:15}{grid:>16}{times}{error(ours[2]):9.3f}{error(theirs[2]):9.3f}", flush=True)

    for samples in options.samples:
        if samples:
            show(str(samples), run_twin(stack, samples, folder, options.programs), run_pytorch(stack, samples))
            continue
        # PyTorch's grid is refined until it is as accurate as the twin, or both slower and still less accurate.
        ours, finer = run_twin(stack, 0, folder, options.programs), 1
        while True:
            theirs = run_pytorch(stack, finer, with_gradient=False)
            is_last = 16 * finer**2 * np.prod(stack.pixels) > MOST_PADDED_SAMPLES
            if is_last or error(theirs[2]) <= error(ours[2]) or theirs[0] > 3 * ours[0]:
                break
            finer *= 2
        show(f"default and {finer}", ours, theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the designs, and for the oracle's images, which are used again")
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--samples", nargs="+", type=int, default=[1, 2, 0], help="to a pixel; 0 is the twin's default")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    options = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores, PyTorch {torch.__version__}")
    print(f"{'':31}{'ms an image':>26}{'ms with the gradient':>26}{'% of error':>18}")
    print(
        f"{'design':15}{'samples a pixel':>16}"
        + f"{'twin':>10}{'PyTorch':>10}{'ratio':>6}" * 2
        + f"{'twin':>9}{'PyTorch':>9}"
    )
    for name in options.designs:
        compare(name, options)


if __name__ == "__main__":
    main()
