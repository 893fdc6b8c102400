"""What classifying adds to an image on ideal devices, beside showing and storing the same images and no more.

PYTHONPATH=tests/system python tests/benchmarks/classifying.py     (with the tests' Python packages)
"""

import contextlib
import tempfile

import numpy as np
from lab import ROOT, Lab

EXPOSURE = 0.001
COUNT = 2000

with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(folder)) as lab:
    random = np.random.default_rng(1)
    np.save(lab.folder / "images.npy", np.uint8(random.random((COUNT, 28, 28)) < 0.2))
    np.save(lab.folder / "labels.npy", random.integers(6, size=COUNT))
    bench = {
        "devices": {
            "dmd": {"driver": "ideal-projector", "field": {"pixels": [28, 28], "mirrors": 2}},
            "camera": {"driver": "ideal-camera", "pixels": [512, 512]},
        },
        "selectors": {"object": {"target": {"image": str(ROOT / "examples/classifier/drawings/target.png")}}},
        "optics": {
            "design": str(ROOT / "examples/designs/classifier-digits/design.yaml"),
            "camera": "camera",
            "wavelength": "800 nm",
            "calibration": {"object": "target"},
        },
    }
    lab.start_daemon(lab.write("bench.yaml", bench))
    plan = {
        "set": {"camera.exposure": f"{EXPOSURE} s"},
        "sweep": [{"dmd.pattern": {"images": "images.npy", "labels": "labels.npy"}}],
    }
    ways = {"Frames alone": {"measure": ["camera"]}, "Classified": {"classify": {"twin": False, "calibrated": False}}}
    for run, (title, more) in enumerate(ways.items(), 1):
        lab.cli("run", lab.write("plan.yaml", {**plan, **more}))
        taken = lab.record(run, "ended - started")
        print(f"{title}: {1e3 * (taken / COUNT - EXPOSURE):.2f} ms an image beyond the exposure")
    assert len(lab.column(2, "predicted")) == COUNT
