"""SciPy finds the polarizer's angle that passes the most light. Usage: adaptive_run.py DATA"""

import sys
from pathlib import Path

import lightbench
from scipy.optimize import minimize_scalar

BENCH = Path(__file__).parent.parent / "imager" / "bench.yaml"
LIGHT = {"laser.power": "30 %", "laser.emission": "on", "aotf.wavelength": "525 nm"}
PLAN = {
    "name": "Brightest angle",
    "set": {**LIGHT, "object": "two", "device": "out", "direction": "forward", "camera.exposure": "auto"},
    "dark": {"every": 100},
    "measure": ["camera"],
}

with lightbench.connect(sys.argv[1], bench=BENCH) as bench, bench.adaptive(PLAN) as run:

    def dimness(degrees: float) -> float:
        point = run.measure({"polarizer.angle": lightbench.Quantity(degrees, "deg")})
        return -float(point["camera.rate"].magnitude)

    best = minimize_scalar(dimness, bounds=(0, 90), options={"xatol": 3})
    print(f"The brightest angle is {best.x:.0f} deg, found in {best.nfev} points of run {run.number}.")
