"""A spot in a 5 MP frame, beside laserbeamsize. It needs the packages of tests/requirements.txt.

cmake --build build --target spot_benchmark && python tests/benchmarks/spot.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

import laserbeamsize
import numpy as np

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/spot_benchmark"

random = np.random.default_rng(1)
y, x = np.ogrid[:2048, :2448]
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "frame.npy"
    for width in (12, 80, 240, 1000):
        light = 2000 * np.exp(-8 * ((x - 1200.3) / width) ** 2) * np.exp(-8 * ((y - 1000.6) / (0.8 * width)) ** 2)
        frame = np.round(100 + light + random.normal(0, np.sqrt(9 + 0.3 * light))).astype(np.uint16)
        np.save(path, frame)
        start = time.perf_counter()
        theirs = laserbeamsize.beam_size(frame)
        their_time = time.perf_counter() - start
        for mosaic in ("mono", "RGGB"):
            seconds, *ours = map(float, subprocess.check_output([PROGRAM, path, mosaic]).split())
            print(
                f"{width} pixels wide, {mosaic}: Lightbench {seconds * 1e3:.1f} ms, and finds {ours[2]:.1f}; "
                f"laserbeamsize {their_time * 1e3:.0f} ms, and finds {theirs[2]:.1f}"
            )
