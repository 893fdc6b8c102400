"""The twin and its fit against rough.py, a second model with thick reliefs and a real bench's flaws."""

import json
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml

PROGRAM = Path(__file__).resolve().parents[3] / "build/bin/lightbench-twin"
rough = runpy.run_path(str(Path(__file__).with_name("rough.py")))
# The bench is a quarter as wide as the imager's, so angles are four times as hard to find.
LIMITS = {
    "layer2.x": 0.3e-6,
    "layer2.y": 0.3e-6,
    "layer2.rotation": np.radians(0.08),
    "gap2": 2e-6,
    "layer1.etch": 0.01,
    "layer2.etch": 0.01,
    "beam.tilt.x": np.radians(0.12),
    "beam.tilt.y": np.radians(0.12),
}


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    path = rough["small_imager"](tmp_path_factory.mktemp("imager"))
    content = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump({**content, "output": {"pixels": [88, 88], "pitch": "1.12 um"}}))
    return path


def pcc(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


@pytest.mark.parametrize("nm", [467.5, 525, 627.5])
def test_thick_reliefs_agree_with_the_slices_and_thin_ones_do_not(design, tmp_path, nm):
    picture = rough["objects"]()["hook"]
    np.save(tmp_path / "hook.npy", picture)
    expected = rough["Bench"](design, {}).image(picture, nm / 1000)

    def simulated(*options):
        command = [PROGRAM, "simulate", design, "--input", "hook.npy", "--wavelength", f"{nm}nm", "--out", "out.npy"]
        subprocess.run([*command, *options], cwd=tmp_path, check=True)
        return np.load(tmp_path / "out.npy")

    thick = simulated()
    assert pcc(thick, expected) > 0.98
    assert thick.sum() == pytest.approx(expected.sum(), rel=0.04)
    assert pcc(simulated("--relief", "slices"), expected) > 0.999
    assert pcc(simulated("--relief", "thin"), expected) < 0.95


def fitted(design, folder, flaws, thick=True, **options):
    rough["Bench"](design, flaws, thick).write_case(folder, 1, **options)
    command = [PROGRAM, "fit", "nominal.yaml", "captures.csv", "--out", "fitted.yaml", "--json"]
    result = json.loads(subprocess.check_output([*command, *([] if thick else ["--relief", "thin"])], cwd=folder))
    for key in ("errors", "withheld"):
        result[key] = {name.removeprefix("forward."): value for name, value in result[key].items()}
    return result, json.loads((folder / "truth.json").read_text())


def missed(result, truth):
    return [name for name, term in result["errors"].items() if abs(term["value"] - truth[name]) > term["margin"]]


def test_finds_all_of_a_real_benchs_flaws(design, tmp_path):
    result, truth = fitted(design, tmp_path, rough["draw"](1, 0.25))
    assert {*result["errors"], *result["withheld"]} == set(truth)
    assert missed(result, truth) == []
    for name, limit in LIMITS.items():
        assert result["errors"][name]["value"] == pytest.approx(truth[name], abs=limit / 4), name
        assert result["errors"][name]["margin"] < 2 * limit, name
    assert result["captures"][-1]["held_out"]
    assert result["captures"][-1]["pcc"] > 0.99
    assert any("layer2.x" in note and "beam.tilt.x" in note and "separate" in note for note in result["ambiguities"])


def test_flaws_that_it_lacks_widen_or_withhold_the_terms(design, tmp_path):
    unmodelled = {name: rough["UNMODELLED"][name] for name in ("beam.astigmatism", "etch.bowl", "sensor.vignetting")}
    result, truth = fitted(design, tmp_path, {**rough["draw"](3, 0.25), **unmodelled})
    assert not set(missed(result, truth)) & set(LIMITS)
    assert "gap2" in result["errors"]
    assert "trades against" in result["withheld"]["layer2.x"]
    assert any("times the captures' noise" in note for note in result["ambiguities"])


def test_noise_alone_is_not_taken_for_a_flaw(design, tmp_path):
    result, truth = fitted(design, tmp_path, rough["draw"](2, 0.25), thick=False, electrons=150)
    assert result["captures"][0]["pcc"] < 0.97
    assert not any("times the captures' noise" in note for note in result["ambiguities"])
    assert not set(missed(result, truth)) & set(LIMITS)
    assert set(LIMITS) <= set(result["errors"])


def on_the_field(design, flaws, name, nm):
    """The PCC with the object and the efficiency, for a camera whose pixels are the field's own."""
    place = {"sensor.x": 0, "sensor.y": 0, "sensor.rotation": 0}
    bench, picture = rough["Bench"](design, {**flaws, **place}), rough["objects"]()[name]
    bench.pixels, bench.flaws["sensor.scale"] = len(picture), bench.pitch / rough["PIXEL"] - 1
    image = bench.image(picture, nm / 1000)
    return pcc(image, picture), image.sum() / bench.image(picture, nm / 1000, device_in=False).sum()


def test_raw_frames_give_the_etch_without_the_quick_models_bias(lab):
    flaws = rough["draw"](1, 0.25)
    (raw := lab.folder / "raw").mkdir()
    design = rough["small_imager"](lab.folder)
    rough["Bench"](design, flaws).write_raw(raw, 1)
    lab.cli("import", raw)
    result = json.loads(lab.cli("fit", 1, "--json"))
    assert any("relief: slices" in note for note in result["ambiguities"])
    for name in ("layer1.etch", "layer2.etch"):
        assert result["errors"][name]["value"] == pytest.approx(flaws[name], abs=0.005)
    budget = json.loads(lab.sql("SELECT \"values\" FROM calibrations WHERE kind = 'twin'")[-1][0])
    costs = sum(cost for name, cost in budget.items() if name.startswith("cost.") and name.endswith(".pcc"))
    true_pcc, true_efficiency = on_the_field(design, flaws, *rough["SHOTS"][-1])
    assert budget["pcc_design"] - costs == pytest.approx(true_pcc, abs=0.02)
    # A pixel of this field is only three of the camera's, so the mosaic smooths the capture and raises its PCC.
    assert budget["pcc_fitted"] == pytest.approx(budget["pcc_capture"], abs=0.02)
    assert budget["efficiency_capture"] == pytest.approx(true_efficiency, rel=0.02)
    dimming = sum(cost for name, cost in budget.items() if name.startswith("cost.") and name.endswith(".efficiency"))
    assert budget["efficiency_design"] - dimming == pytest.approx(budget["efficiency_fitted"], rel=0.02)
    lab.cli("report", 2)
    assert "Error budget" in (lab.data / "report-2.html").read_text()
    excess = budget["efficiency_fitted"] / budget["efficiency_capture"] - 1
    assert -0.05 < excess < 0.07, "worse than docs/figures.md says"
    if excess > 0.05:
        pytest.xfail(f"rounded edges cost the twin too little: its efficiency is {excess:.1%} too high")
