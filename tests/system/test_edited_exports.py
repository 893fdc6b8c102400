"""An exported folder brings its calibrations. They must not be used on frames or a design that were changed since."""

import numpy as np
import pytest
import small_device
import tifffile
import yaml
from lab import Lab


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("source"))
    folder = small_device.write_captures(lab.folder / "raw", {"sensor.x": 2})
    darks = np.rint(np.random.default_rng(1).normal(small_device.BLACK, 1.5, (4, 112, 112))).astype(np.uint16)
    tifffile.imwrite(folder / "dark.tif", darks, photometric="minisblack")
    header, *rows = (folder / "captures.csv").read_text().splitlines()
    (folder / "captures.csv").write_text("\n".join([f"{header},kind", *rows, "dark.tif,10,,,,dark"]))
    lab.cli("import", folder)
    yield lab
    lab.close()


def edited(source, lab, frames=lambda frames: frames, **sensor):
    folder = lab.folder / "export"
    source.cli("export", 1, folder)
    for path in (folder / "frames").iterdir():
        tifffile.imwrite(path, frames(tifffile.imread(path)), photometric="minisblack")
    optics = yaml.safe_load((folder / "optics.yaml").read_text())
    optics["sensor"] |= sensor
    (folder / "optics.yaml").write_text(yaml.safe_dump(optics))
    return folder


def scores(lab):
    return [lab.column(1, name) for name in ("efficiency_capture", "pcc_capture_twin", "pcc_capture_twin_sensor")]


@pytest.mark.parametrize(
    ("frames", "sensor", "words"),
    [
        (lambda frames: frames << 4, {"bits": 16}, "RGGB, 12 bits, and the captures have"),
        (lambda frames: np.rint(frames * (65535 / 4095)).astype(np.uint16), {"bits": 16}, "RGGB, 16 bits"),
        (lambda frames: (frames >> 4).astype(np.uint8), {"bits": 8}, "RGGB, 8 bits"),
        (lambda frames: frames >> 4, {}, "darker than the calibrations' dark level"),
        (lambda frames: np.maximum(frames, 64) - 64, {}, "darker than the calibrations' dark level"),
        (lambda frames: np.minimum(frames, 255) << 4, {}, "steps of 16"),
        (lambda frames: frames, {"mosaic": "BGGR"}, "BGGR, 12 bits"),
        (lambda frames: frames, {"pitch": "1.25 um"}, "pixels of 1250 nm"),
        (lambda frames: frames[..., 2:-2, 2:-2], {}, "108 x 108"),
    ],
)
def test_calibrations_of_other_frames_are_refused(source, lab, frames, sensor, words):
    assert words in lab.refusal("import", edited(source, lab, frames, **sensor))
    assert lab.sql("SELECT * FROM runs") == []


def test_frames_that_are_said_to_be_padded_give_the_same_scores(source, lab):
    lab.cli("import", edited(source, lab, lambda frames: frames << 4, padded=True))
    assert scores(lab) == scores(source)
    assert len(scores(lab)[0]) == 3


def test_an_edited_design_is_registered_afresh(source, lab):
    folder = edited(source, lab)
    design = yaml.safe_load((folder / "design.yaml").read_text())
    design["output"]["offset"] = ["4 um", "0 um"]
    (folder / "design.yaml").write_text(yaml.safe_dump(design))
    lab.cli("import", folder)
    assert scores(lab)[2] == pytest.approx(scores(source)[2], abs=0.005)
