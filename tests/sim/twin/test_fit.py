"""lightbench-twin fit, on captures that the oracle made, so that the twin is not fitting itself."""

import json
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from scipy import ndimage

PROGRAM = Path(__file__).resolve().parents[3] / "build/bin/lightbench-twin"
oracle = runpy.run_path(str(Path(__file__).with_name("oracle.py")))
ROWS = [("a", 620, "forward"), ("b", 480, "forward"), ("a", 600, "backward"), ("c", 540, "forward")]


def design(layers="12", shift=(0, 0), gaps=(200, 300, 200), etch=1, source=(0, 0), sensor=(0, 0)):
    def offset(pair):
        return [f"{value} um" for value in pair]

    first, second = (
        {"levels": f"{name}.png", "pitch": "1.2 um", "step": f"{110 * etch} nm", "material": "fused-silica"}
        for name in layers
    )
    return {
        "kind": "free-space",
        "relief": "thin",
        "input": {"pixels": [10, 10], "pitch": "9 um", "encodes": "intensity", "offset": offset(source)},
        "stack": [
            {"gap": f"{gaps[0]} um"},
            {"layer": first},
            {"gap": f"{gaps[1]} um", "medium": "fused-silica"},
            {"layer": {**second, "offset": offset(shift)}},
            {"gap": f"{gaps[2]} um"},
        ],
        "output": {"pixels": [90, 84], "pitch": "1.12 um", "offset": offset(sensor)},
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    random = np.random.default_rng(3)
    for name in "1234":
        rough = ndimage.gaussian_filter(random.normal(size=(80, 80)), 2)
        Image.fromarray(np.clip(8 + 3 * rough / rough.std(), 0, 15).astype(np.uint8)).save(folder / f"{name}.png")
    for name in "abc":
        np.save(folder / name, np.kron(random.random((5, 5)) > 0.55, np.ones((2, 2))))
    truth = design("12", (2.1, -1.3), (208, 288, 193), 0.96, (-3, 1.5), (2, 4))
    for name, content in {"true": truth, "drawn": design(), "other": design("34")}.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))
    lines = ["Input;Capture;Wavelength (nm);Bandwidth;Direction"]
    for index, (name, nm, direction) in enumerate(ROWS):
        light = oracle["simulate"](
            folder / "true.yaml", np.load(folder / f"{name}.npy"), nm / 1000, direction == "backward"
        )
        counts = random.poisson(light.clip(0) / light.max() * 2000) + random.normal(0, 4, light.shape)
        np.save(folder / f"capture{index}", counts * random.uniform(0.1, 10))
        lines.append(f"{name}.npy;capture{index}.npy;{nm},0;0 nm;{direction.title()}")
    (folder / "captures.csv").write_text("\r\n".join(lines))
    return folder


def fit(folder, *arguments):
    return subprocess.run([PROGRAM, "fit", *arguments], cwd=folder, capture_output=True, text=True, check=False)


def micrometres(text):
    return oracle["length"](text)


def test_finds_the_errors_and_writes_them_as_a_design(folder):
    done = fit(folder, "drawn.yaml", "captures.csv", "--out", "fitted.yaml", "--json")
    assert done.returncode == 0, done.stderr
    fitted = yaml.safe_load((folder / "fitted.yaml").read_text())
    stack = fitted["stack"]
    offsets = [*stack[3]["layer"]["offset"], *fitted["input"]["offset"], *fitted["output"]["offset"]]
    assert [micrometres(text) for text in offsets] == pytest.approx([2.1, -1.3, -3, 1.5, 2, 4], abs=0.05)
    assert [micrometres(step["gap"]) for step in stack[::2]] == pytest.approx([208, 288, 193], abs=0.5)
    assert [micrometres(step["layer"]["step"]) / 0.11 for step in stack[1::2]] == pytest.approx([0.96, 0.96], abs=0.003)
    assert [step["layer"]["ordered_step"] for step in stack[1::2]] == ["110 nm", "110 nm"]

    result = json.loads(done.stdout)
    assert [capture["held_out"] for capture in result["captures"]] == [False, False, False, True]
    assert result["captures"][3]["pcc"] > 0.99 > 0.7 > result["captures"][3]["pcc_before"]
    for name, truth in {"layer2.x": 2.1e-6, "gap2": -12e-6, "backward.object.gap": -7e-6}.items():
        assert abs(result["errors"][name]["value"] - truth) < result["errors"][name]["margin"] < 1e-6


@pytest.fixture(scope="module")
def magnified(folder):
    """The errors from the same captures, as a sensor of 50 times the pitch sees them, at an uncertain wavelength."""
    # The drawing's origin is 7 um from the first layer.
    drawn = design(shift=(7, 0), source=(7, 0), sensor=(50 * 7, 0))
    drawn["stack"][1]["layer"]["offset"] = ["7 um", "0 um"]
    drawn["output"] |= {"pitch": "56 um", "objective": {"na": 0.9, "magnification": 50}}
    (folder / "magnified.yaml").write_text(yaml.safe_dump(drawn))
    done = fit(folder, "magnified.yaml", "captures.csv", "--out", "wide.yaml", "--json", "--wavelength-error", "1nm")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["errors"]


def test_carries_the_wavelengths_error_into_the_gaps(magnified):
    assert magnified["gap2"]["margin"] == pytest.approx(1.96 * 288e-6 / 560, rel=0.3)


def test_behind_an_objective_the_sensors_offset_is_a_length_on_the_sensor(folder, magnified):
    for name, truth in {"forward.sensor.x": 50 * 2e-6, "forward.sensor.y": 50 * 4e-6}.items():
        assert abs(magnified[name]["value"] - truth) < magnified[name]["margin"] < 50 * 1e-6, name
    done = fit(folder, "magnified.yaml", "captures.csv", "--out", "stack.yaml", "--free", "input")
    assert "behind an objective that magnifies" in done.stderr


def test_finds_no_error_in_the_twins_own_image(folder):
    options = ["--input", "a.npy", "--wavelength", "620nm", "--out", "ideal.npy"]
    subprocess.run([PROGRAM, "simulate", "drawn.yaml", *options], cwd=folder, check=True)
    (folder / "ideal.csv").write_text(
        "input,capture,wavelength,bandwidth,direction\na.npy,ideal.npy,620 nm,0,forward\n"
    )
    done = fit(folder, "drawn.yaml", "ideal.csv", "--out", "same.yaml", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["errors"]["gap2"]["value"] == pytest.approx(0, abs=1e-8)


def test_does_not_fit_another_device(folder):
    done = fit(folder, "other.yaml", "captures.csv", "--out", "wrong.yaml")
    assert done.returncode != 0
    assert "does not explain the captures" in done.stderr
    assert not (folder / "wrong.yaml").exists()


def test_does_not_replace_the_design_that_it_counts_from(folder):
    drawn = (folder / "drawn.yaml").read_text()
    for name, out in ("mine.yaml", "./mine.yaml"), ("old-backward.yaml", "old.yaml"):
        (folder / name).write_text(drawn)
        assert "would replace this input" in fit(folder, name, "captures.csv", "--out", out).stderr
        assert (folder / name).read_text() == drawn


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.npy,a.npy,500 nm,0 nm,forward", "bad.csv:2: the capture has 10 x 10 pixels"),
        ("a.npy,capture0.npy,500,0 nm,forward", "bad.csv:2: wavelength: '500' has no unit"),
        ("a.npy,capture0.npy,500 nm,0 nm,up", "bad.csv:2: 'up' is not a direction"),
        ("a.npy,gone.npy,500 nm,0 nm,forward", "bad.csv:2: cannot read gone.npy"),
    ],
)
def test_refuses_a_bad_row_with_its_line(folder, row, message):
    (folder / "bad.csv").write_text(f"input,capture,wavelength,bandwidth,direction\n{row}\n")
    assert message in fit(folder, "drawn.yaml", "bad.csv", "--out", "never.yaml").stderr
