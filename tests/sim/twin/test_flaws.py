"""`--relief`, and a real bench's flaws in `tolerance` and `train`."""

import json
import subprocess

import numpy as np
import pytest
import yaml
from lab import ROOT
from PIL import Image

LAYER = {"levels": "levels.png", "pitch": "0.8 um", "step": "110 nm", "material": "fused-silica"}
PLANE = {"pixels": [6, 6], "pitch": "4 um"}
STACK = [{"gap": "40 um"}, {"layer": LAYER}, {"gap": "60 um"}, {"layer": LAYER}, {"gap": "40 um"}]
DESIGN = {"input": {**PLANE, "encodes": "intensity"}, "stack": STACK, "output": PLANE}
STUDY = ["--images", "objects.npy", "--wavelengths", "525nm", "--json"]
RANGES = {
    "layer_rotation": "2 deg",
    "rounding": "100 nm",
    "beam_tilt": "1 deg",
    "beam_curvature": "2000 /m",
    "beam_falloff": "2000 /mm2",
    "sensor_cover": "40 um",
    "sensor_blur": "2 um",
    "sensor_background": "10 %",
}
SPEC = {
    "design": "thick.yaml",
    "levels": 16,
    "data": {"images": "objects.npy"},
    "wavelengths": ["525 nm"],
    "loss": {"kind": "imager"},
    "steps": 4,
    "batch": 1,
}


@pytest.fixture
def twin(tmp_path):
    random = np.random.default_rng(1)
    Image.fromarray(random.integers(0, 16, (32, 32), np.uint8)).save(tmp_path / "levels.png")
    np.save(tmp_path / "objects.npy", [np.tri(6)])
    for name, text in {"thick": DESIGN, "thin": {**DESIGN, "relief": "thin"}, "spec": SPEC}.items():
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(text))

    def run(*arguments, fails=False):
        program = ROOT / "build/bin/lightbench-twin"
        done = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode != 0) == fails, done.stderr
        return done.stderr if fails else done.stdout

    return run


def test_the_option_does_what_the_designs_key_does(twin, tmp_path):
    def results(*design):
        twin("simulate", *design, "--input", "objects.npy", "--wavelength", "525nm", "--out", "image.npy")
        spread = twin("tolerance", *design, *STUDY, "--outer-gap", "1um", "--trials", "1")
        return np.load(tmp_path / "image.npy").tolist(), twin("evaluate", *design, *STUDY), spread

    thick, thin = results("thick.yaml"), results("thin.yaml")
    assert all(one != other for one, other in zip(thick, thin, strict=True))
    assert results("thick.yaml", "--relief", "thin") == thin
    assert results("thin.yaml", "--relief", "thick") == thick
    assert "thin" in twin("evaluate", "thick.yaml", *STUDY, "--relief", "flat", fails=True)


def test_a_training_goes_on_with_the_reliefs_that_it_began_with(twin, tmp_path):
    twin("train", "spec.yaml", "--out", "whole", "--relief", "thin")
    twin("train", "spec.yaml", "--out", "parts", "--relief", "thin", "--stop-after", "2")
    assert "--relief" in twin("train", "spec.yaml", "--out", "parts", "--relief", "thick", fails=True)
    twin("train", "spec.yaml", "--out", "parts")
    assert yaml.safe_load((tmp_path / "parts/design.yaml").read_text())["relief"] == "thin"
    assert (tmp_path / "parts/design-layer1.png").read_bytes() == (tmp_path / "whole/design-layer1.png").read_bytes()


def test_tolerance_draws_each_flaw(twin):
    options = [f"--{name.replace('_', '-')}={size}" for name, size in RANGES.items()]
    result = json.loads(twin("tolerance", "thick.yaml", *STUDY, *options, "--trials", "3"))
    changes = {row.pop("error"): row for row in result["sensitivity"]}
    assert {*changes} == {
        *("layer2.rotation", "rounding", "beam.tilt.x", "beam.tilt.y", "beam.curvature", "beam.falloff"),
        *("sensor.cover", "sensor.blur", "sensor.background"),
    }
    for name, row in changes.items():
        assert max(abs(row[figure]) for figure in result["nominal"]) > 1e-5, name
    light = result["nominal"]["backward_efficiency"]
    assert changes["sensor.background"]["backward_efficiency"] == pytest.approx(0.1 * light, rel=0.01)
    assert len({trial["forward_pcc"] for trial in result["trials"]}) == 3


def test_training_draws_each_flaw(twin, tmp_path):
    def first_loss(name, errors):
        (tmp_path / "flawed.yaml").write_text(yaml.safe_dump({**SPEC, "steps": 1, "errors": errors}))
        twin("train", "flawed.yaml", "--out", name)
        return np.loadtxt(tmp_path / name / "loss.csv", delimiter=",", skiprows=1)[1]

    losses = [first_loss("none", {}), *(first_loss(name, {name: size}) for name, size in RANGES.items())]
    assert np.isfinite(losses).all()
    assert len(set(losses)) == len(losses)
