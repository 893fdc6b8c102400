"""Watches the camera's signal as the polarizer turns. Usage: polarization_sweep.py DATA"""

import sys
from pathlib import Path

import lightbench

BENCH = Path(__file__).parent.parent / "imager" / "bench.yaml"
LIGHT = {"laser.power": "30 %", "laser.emission": "on", "aotf.wavelength": "525 nm"}

with lightbench.connect(sys.argv[1], bench=BENCH) as bench:
    run = bench.submit(
        {
            "name": "Polarization",
            "set": {**LIGHT, "object": "two", "device": "in", "direction": "forward", "camera.exposure": "auto"},
            "sweep": [{"polarizer.angle": {"from": "0 deg", "to": "60 deg", "step": "20 deg"}}],
            "dark": {"every": 10},
            "measure": ["camera"],
        }
    )
    for point in run:
        if point.kind == "measure":
            print(f"{point['polarizer.angle'].to('deg'):5.1f~}  {point['camera.rate'].magnitude:.0f} counts/s")
    run.to_pandas().to_csv("polarization_sweep.csv")
