"""Times the twin beside plain PyTorch with cached kernels, on the reference imager. Needs torch, numpy and pillow."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image

ROOT = Path(__file__).resolve().parents[3]
IMAGER = ROOT / "examples/designs/imager"
CASES = ROOT / "tests/sim/twin/cases"
WAVELENGTH, SILICA, SAMPLING, GRID = 0.525, 1.46104, 0.238, 1536  # The paper's grid, in micrometres.


class PlainImager:
    """The angular-spectrum model as people write it: point samples, padded to twice the size."""

    def __init__(self, device):
        self.air = self.transfer(500, WAVELENGTH).to(device)
        self.glass = self.transfer(1000, WAVELENGTH / SILICA).to(device)
        levels = [np.asarray(Image.open(IMAGER / f"layer{n}.png"), np.float32) for n in (1, 2)]
        self.levels = [torch.tensor(values, device=device, requires_grad=True) for values in levels]

    @staticmethod
    def transfer(distance, wavelength):
        x = torch.fft.fftfreq(2 * GRID, 1 / (2 * GRID), dtype=torch.float64) * SAMPLING
        r = torch.sqrt(x**2 + x[:, None] ** 2 + distance**2)
        k = 2 * np.pi / wavelength
        kernel = distance / (2 * np.pi * r**2) * (1 / r - 1j * k) * torch.exp(1j * k * r) * SAMPLING**2
        return torch.fft.fft2(kernel).to(torch.complex64)

    def screens(self):
        per_level = 2 * np.pi * (SILICA - 1) * 0.109967 / WAVELENGTH
        return [self.enlarged(torch.exp(1j * per_level * levels), 3) for levels in self.levels]

    @staticmethod
    def enlarged(values, factor):
        return values.repeat_interleave(factor, -2).repeat_interleave(factor, -1)

    @staticmethod
    def propagated(field, transfer):
        return torch.fft.ifft2(torch.fft.fft2(field, transfer.shape) * transfer)[..., :GRID, :GRID]

    def __call__(self, image, screens):
        field = torch.nn.functional.pad(self.enlarged(image.sqrt(), 54), (12,) * 4).to(torch.complex64)
        field = self.propagated(field, self.air) * screens[0]
        field = self.propagated(field, self.glass) * screens[1]
        field = self.propagated(field, self.air)[..., 12:-12, 12:-12]
        return (field.real**2 + field.imag**2).reshape(-1, 28, 54, 28, 54).mean((2, 4))


def best_milliseconds(repeats, work):
    """The shortest of some calls, after one that warms up. With PROCESSOR_TIME set, it counts processor time."""
    clock = time.process_time if "PROCESSOR_TIME" in os.environ else time.perf_counter
    times = []
    for _ in range(repeats + 1):
        start = clock()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(1e3 * (clock() - start))
    return min(times[1:])


def error(image):
    expected = np.load(CASES / "imager_525_forward.npy")
    return f"{100 * np.linalg.norm(image - expected) / np.linalg.norm(expected):.2g} %"


def cold_start(programs, processor, out):
    """Seconds and megabytes. A small launcher in between keeps this process's own memory out of the peak."""
    command = [programs / "lightbench-twin", "simulate", IMAGER / "imager.yaml", "--input", CASES / "letter_f.npy"]
    command += ["--wavelength", "525nm", "--relief", "thin", "--processor", processor, "--out", out]
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)"
    )
    return map(float, subprocess.check_output([sys.executable, "-c", launcher, *command]).split())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processor", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    options = parser.parse_args()
    repeats, batch = (3, 2) if options.processor == "cpu" else (30, 8)

    with tempfile.TemporaryDirectory() as folder:
        stack, out = Path(folder, "stack.npy"), Path(folder, "out.npy")
        np.save(stack, np.random.default_rng(1).random((16 if options.processor == "cpu" else 256, 28, 28), np.float32))
        command = [
            options.programs / "twin_timings",
            IMAGER / "imager.yaml",
            stack,
            "525nm",
            options.processor,
            str(batch),
        ]
        ours = json.loads(subprocess.check_output(command))
        seconds, megabytes = cold_start(options.programs, options.processor, out)
        our_error = error(np.load(out))

    model = PlainImager(options.processor)
    letter = torch.tensor(np.load(CASES / "letter_f.npy"), device=options.processor)
    letters = letter.repeat(batch, 1, 1)
    with torch.no_grad():
        screens = model.screens()
        forward = best_milliseconds(repeats, lambda: model(letter, screens))
        stacked = best_milliseconds(repeats, lambda: model(letters, screens)) / batch
        their_error = error(model(letter, screens).cpu().numpy())
    gradient = best_milliseconds(repeats, lambda: model(letter, model.screens()).square().sum().backward())
    training = best_milliseconds(repeats, lambda: model(letters, model.screens()).square().sum().backward()) / batch

    print(f"{ours['processor']}, {len(os.sched_getaffinity(0))} cores, PyTorch {torch.__version__}")
    print(f"{'ms per image':28}{'twin':>9}{'PyTorch':>9}{'ratio':>7}")
    for name, key, theirs in [
        ("one at a time", "single", forward),
        ("in a stack", "stack", stacked),
        ("with the gradient, alone", "gradient", gradient),
        (f"the same, in batches of {batch}", "training", training),
    ]:
        print(f"{name:28}{ours[key]:9.3f}{theirs:9.3f}{theirs / ours[key]:7.1f}")
    print(f"{'at a new wavelength':28}{ours['new_wavelength']:9.3f}")
    print(f"{'at a new sensor offset':28}{ours['new_offset']:9.3f}")
    print(f"{'thick reliefs':28}{ours['thick_single']:9.3f}")
    print(f"{'the same, at a new line':28}{ours['thick_line']:9.3f}")
    print(f"{'error against the oracle':28}{our_error:>9}{their_error:>9}")
    print(f"cold start: {seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
