"""A classifier of ideal devices, with a data set in a folder for each class."""

import numpy as np
from PIL import Image

FIELD = {"pixels": [4, 4], "mirrors": 3}
SET = {"images": "set", "binarize": "90 %"}
UNCALIBRATED = {"set": {"camera.exposure": "1 ms"}, "sweep": [{"dmd.pattern": SET}], "classify": {"calibrated": False}}


def ideal_bench(lab, **projector):
    """Its camera sees a spot in the middle, which is where the class 'middle' has its region."""
    regions = {"size": "40 um", "at": {"edge": ["-150 um", "150 um"], "middle": ["0 um", "0 um"]}}
    plane = {"pixels": [4, 4], "pitch": "100 um"}
    design = {"input": {**plane, "encodes": "intensity"}, "stack": [], "output": plane, "regions": regions}
    lab.write("design.yaml", design)
    Image.fromarray(np.tri(4, dtype=np.uint8) * 255).save(lab.folder / "target.png")
    for label, (row, column) in {"edge": (3, 0), "middle": (1, 1)}.items():
        (lab.folder / "set" / label).mkdir(parents=True)
        for index in range(10):
            picture = np.zeros((4, 4), np.uint8)
            picture[row, column] = 255
            picture[0, 3] = 20 * index
            Image.fromarray(picture).save(lab.folder / "set" / label / f"{index}.png")
    devices = {
        "dmd": {"driver": "ideal-projector", **projector},
        "camera": {"driver": "ideal-camera"},
    }
    optics = {"design": "design.yaml", "camera": "camera", "wavelength": "800 nm", "calibration": {"object": "target"}}
    selectors = {"object": {"target": {"image": "target.png"}}}
    return lab.write("bench.yaml", {"devices": devices, "selectors": selectors, "optics": optics})
