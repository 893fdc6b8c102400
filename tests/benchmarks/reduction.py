"""A 16 MP frame through dark, flat and W, beside NumPy and OpenCV. Each side keeps its buffers, and may use all cores.

python3 -m venv build/peers-reduction && build/peers-reduction/bin/pip install numpy opencv-python-headless
cmake --build build --target reduction_benchmark && build/peers-reduction/bin/python tests/benchmarks/reduction.py
"""

import subprocess
import tempfile
import timeit
from pathlib import Path

import cv2
import numpy as np

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/reduction_benchmark"
ROWS, COLUMNS = 3496, 4656

random = np.random.default_rng(1)
raw = random.integers(64, 1024, (ROWS, COLUMNS), np.uint16)
dark = random.uniform(60, 68, raw.shape).astype(np.float32)
gain = random.uniform(0.9, 1.1, raw.shape).astype(np.float32)
matrix = random.uniform(-1, 1, (3, 4)).astype(np.float32)

frame = np.empty(raw.shape, np.float32)
planes = np.empty((ROWS // 2, COLUMNS // 2, 4), np.float32)
cells = np.empty((ROWS // 2, COLUMNS // 2, 3), np.float32)
weighted = np.empty((ROWS, COLUMNS, 3), np.float32)
pixels = np.empty_like(weighted)
weights = np.tile(matrix.T.reshape(2, 2, 3), (ROWS // 2, COLUMNS // 2, 1))
tent = np.array([0.5, 1, 0.5], np.float32)


def corrected():
    cv2.subtract(raw, dark, frame, dtype=cv2.CV_32F)
    return cv2.multiply(frame, gain, frame)


def cells_by_numpy():
    pairs = corrected().view(np.complex64)
    np.stack([pairs[0::2], pairs[1::2]], axis=-1, out=planes.view(np.complex64))
    return np.matmul(planes.reshape(-1, 4), matrix.T, out=cells.reshape(-1, 3))


def cells_by_opencv():
    pairs = corrected().view(np.float64)
    cv2.merge([pairs[0::2], pairs[1::2]], planes.view(np.float64))
    return cv2.transform(planes, matrix, cells)


def pixels_by_opencv():
    # Weighting first leaves three channels to interpolate rather than four.
    cv2.multiply(cv2.cvtColor(corrected(), cv2.COLOR_GRAY2BGR, weighted), weights, weighted)
    return cv2.sepFilter2D(weighted, -1, tent, tent, pixels)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for stem, array in {"raw": raw, "dark": dark, "gain": gain}.items():
        np.save(folder / stem, array)
    np.savetxt(folder / "W.csv", matrix, delimiter=",")
    for sampling, peers in {"cells": [cells_by_numpy, cells_by_opencv], "pixels": [pixels_by_opencv]}.items():
        ours = float(subprocess.check_output([PROGRAM, folder, sampling]))
        for peer in peers:
            theirs = min(timeit.repeat(peer, number=1, repeat=7))
            assert np.abs(np.load(folder / "result.npy") - peer().ravel()).max() < 0.01
            print(f"{peer.__name__}: {theirs * 1e3:.1f} ms; Lightbench {ours * 1e3:.1f} ms; {theirs / ours:.1f} times")
