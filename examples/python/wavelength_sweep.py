"""Compares one object with the twin at three wavelengths. Usage: wavelength_sweep.py DATA [BENCH]"""

import sys
from pathlib import Path

import lightbench

BENCH = sys.argv[2] if len(sys.argv) > 2 else Path(__file__).parent.parent / "imager" / "bench.yaml"
LINES = lightbench.Quantity([490, 550, 600], "nm")

with lightbench.connect(sys.argv[1], bench=BENCH) as bench:
    for procedure in ("dark", "colour", "twin"):
        bench.calibrate(procedure, LINES)
    run = bench.run(
        {
            "name": "Three wavelengths",
            "set": {"laser.power": "30 %", "laser.emission": "on", "polarizer.angle": "45 deg", "object": "two"},
            "sweep": [{"aotf.wavelength": LINES}],
            "compare": True,
        }
    )
    print(run.to_xarray()[["pcc_capture_twin", "efficiency_capture"]])
    run.plot("efficiency_capture").figure.savefig("wavelength_sweep.png")
