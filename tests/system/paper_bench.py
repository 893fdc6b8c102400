"""The example imager with a large sensor, and with a slide that is given as a grid and one stack of images."""

import numpy as np
from imager import Imager, record
from lab import IMAGER
from PIL import Image
from scipy import ndimage

FIRST, STEP = "470 um", "340 um"
CALIBRATION_OBJECT = "digit-1-1"


def slide_images(count):
    """The example's calibration object, and then its other objects, each time turned and stretched another way."""
    random = np.random.default_rng(0)
    drawn = {path.stem: np.array(Image.open(path)) for path in sorted((IMAGER / "objects").glob("*.png"))}
    images = [drawn.pop("target")]
    for image in (list(drawn.values()) * count)[: count - 1]:
        matrix = np.eye(2) + random.uniform(-0.15, 0.15, (2, 2))
        images.append(ndimage.affine_transform(image, matrix, 13.5 - matrix @ [13.5, 13.5], order=1))
    return np.array(images) > 127


def paper_bench(lab, hidden, pixels=(3520, 4656), side=10, **more):
    """With `side` x `side` objects. The calibration object lies in a corner, with darkness on two sides."""
    imager = Imager(lab, hidden, **more)
    np.save(imager.folder / "digits.npy", slide_images(side * side).astype(np.uint8))
    row = {"from": FIRST, "step": STEP, "points": side}
    imager.bench["selectors"]["object"] = {
        "digit": {"set": {"slide.z": "2 mm"}, "grid": {"slide.y": row, "slide.x": row}, "image": "digits.npy"}
    }
    imager.bench["optics"]["calibration"]["object"] = CALIBRATION_OBJECT
    imager.virtual["light_path"]["objects"] = {"digit": {"grid": {"y": row, "x": row}, "image": "digits.npy"}}
    imager.virtual["camera"]["pixels"] = list(pixels)
    return imager


def true_errors(lab, kind):
    """The object's x and y and the errors of the two outer gaps, in um, with the stages where this record puts them."""
    hidden, values = lab.virtual.command("hidden"), record(lab, kind)
    x, y, z, sensor = (values[f"trim.forward.{stage}"] for stage in ("x", "y", "z", "sensor"))
    x += y * np.sin(hidden.get("stage_skew", 0))
    errors = [hidden["object_offset.x"] + x, hidden["object_offset.y"] + y, hidden["gaps.0"] - z]
    return 1e6 * np.array([*errors, hidden["gaps.2"] + sensor])
