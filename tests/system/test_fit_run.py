"""Import, fit, reprocess and report, on raw Bayer frames from a model that shares no code with the twin."""

import json
import math
import re
import shutil

import pytest
import small_device
import yaml
from imager import record
from lab import Lab

FLAWS = {
    "layer2.x": 1.5,
    "layer2.y": -0.8,
    "gap2": 6,
    "layer1.etch": 0.03,
    "object.x": -2.5,
    "object.y": 2,
    "sensor.x": 3,
    "sensor.y": -1.5,
    "sensor.gap": 8,
    "sensor.rotation": 0.4,
}
SENSOR = {"sensor.cover": 250, "sensor.blur": 0.6, "sensor.background": 0.1}


def run_of(output):
    return json.loads(output)["run"]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """Run 1 is the import of mirrored frames, and run 2 its fit."""
    lab = Lab(tmp_path_factory.mktemp("fitted"))
    lab.cli("import", small_device.write_captures(lab.folder / "raw", FLAWS, mirrored=True))
    shutil.rmtree(lab.folder / "raw")
    lab.fit = json.loads(lab.cli("fit", 1, "--json", "--out", lab.folder / "fitted.yaml"))
    yield lab
    lab.close()


def test_a_fit_finds_the_flaws_and_keeps_them_in_the_store(fitted):
    errors = {name.removeprefix("forward."): term["value"] for name, term in fitted.fit["errors"].items()}
    assert errors["gap2"] == pytest.approx(6e-6, abs=2e-6)
    assert math.degrees(errors["sensor.rotation"]) == pytest.approx(0.4, abs=0.05)
    # This shallow device hardly tells these from a tilt of the beam, so their intervals are wide or they are withheld.
    sideways = {"layer2.x", "layer2.y", "forward.sensor.x", "forward.sensor.y"} - set(fitted.fit["withheld"])
    assert len(sideways) >= 2
    for name in sideways:
        term = fitted.fit["errors"][name]
        assert abs(term["value"] * 1e6 - FLAWS[name.removeprefix("forward.")]) < term["margin"] * 1e6 < 1.5, name
    assert [each["capture"] for each in fitted.fit["captures"] if each["held_out"]] == ["F-525-in.png", "J-525-in.png"]

    assert fitted.sql("SELECT kind, parent, status FROM run_records WHERE run = ?", fitted.fit["run"]) == [
        ("fit", 1, "completed")
    ]
    assert fitted.column(2, "pcc") == [each["pcc"] for each in fitted.fit["captures"]]
    assert min(fitted.column(2, "pcc")) > 0.99
    assert record(fitted, "twin")["gap2"] == errors["gap2"]
    fitted.cli("verify")


def test_reprocessing_takes_the_fit_unless_told(fitted):
    name = "pcc_capture_twin_sensor"
    assert max(fitted.column(1, name)) < 0.95
    again = run_of(fitted.cli("reprocess", 1, "--json"))
    assert min(fitted.column(again, name)) > 0.99
    assert fitted.column(again, "efficiency_capture") == pytest.approx(
        fitted.column(again, "efficiency_twin"), rel=0.02
    )
    for source in (2, again):
        assert fitted.column(run_of(fitted.cli("reprocess", source, "--json")), name) == fitted.column(again, name)
    same = run_of(fitted.cli("reprocess", 1, "--same-calibration", "--json"))
    assert fitted.column(same, name) == fitted.column(1, name)


@pytest.mark.parametrize(
    "output",
    [
        {},
        {"offset": ["3 um", "-1.5 um"], "rotation": "0.4 deg"},
        {"offset": ["3 um", "-1.5 um"], "rotation": "0.4 deg", "pixels": [112, 112], "pitch": "1.12 um"},
    ],
    ids=["as written", "with the sensor's place", "with the sensor's pixels"],
)
@pytest.mark.parametrize("more", [[], ["--same-calibration"]])
def test_a_fitted_design_counts_no_offset_twice(fitted, output, more):
    design = yaml.safe_load((fitted.folder / "fitted.yaml").read_text())
    design["output"] |= output
    run = run_of(fitted.cli("reprocess", 1, "--design", fitted.write("other.yaml", design), "--json", *more))
    assert len(fitted.column(run, "pcc_capture_object")) == 3
    assert min(fitted.column(run, "pcc_capture_twin_sensor")) > 0.99
    again = run_of(fitted.cli("reprocess", run, "--json"))
    assert fitted.column(again, "pcc_capture_twin_sensor") == fitted.column(run, "pcc_capture_twin_sensor")


def test_the_report_of_any_of_the_runs_shows_the_fit(fitted):
    for run in (1, 2, run_of(fitted.cli("reprocess", 1, "--json"))):
        fitted.cli("report", run)
        page = (fitted.data / f"report-{run}.html").read_text()
        assert re.search(r"gap2</td><td>\+[56]\.\d+ ± ", page)
        assert page.count('alt="residual"') == len(fitted.fit["captures"])
        assert ("from before its fit" in page) == (run == 1)
        assert "trade against each other" in page
        for name, why in fitted.fit["withheld"].items():
            assert f"<td>{name}</td><td>{re.split('[<>&]', why.replace(chr(39), '&'))[0]}" in page


def test_an_export_carries_the_fit(fitted, lab):
    run = run_of(fitted.cli("reprocess", 1, "--json"))
    fitted.cli("export", run, lab.folder / "export")
    lab.cli("import", lab.folder / "export")
    name = "pcc_capture_twin_sensor"
    assert lab.column(1, name) == pytest.approx(fitted.column(run, name), abs=1e-5)


@pytest.mark.parametrize("with_device_out", [True, False])
def test_a_cover_glass_blur_and_stray_light_do_not_mislead_the_registration(lab, with_device_out):
    flaws = {**SENSOR, "sensor.x": 2, "sensor.y": -3, "sensor.rotation": 1.7}
    lab.cli("import", small_device.write_captures(lab.folder / "raw", flaws, with_device_out=with_device_out))
    found = record(lab, "registration", "forward")
    for name, truth, within in (("offset_x", 2e-6, 2e-7), ("offset_y", -3e-6, 2e-7), ("rotation", 0.02967, 0.003)):
        assert abs(found[name] - truth) < min(within, 3 * found[f"{name}_error"]), name


def test_a_misaligned_device_does_not_turn_the_sensor(lab):
    flaws = {"layer2.x": 3.5, "layer2.y": -3, "gap2": 15, "sensor.rotation": -0.6}
    lab.cli("import", small_device.write_captures(lab.folder / "raw", flaws))
    found = record(lab, "registration", "forward")
    assert found["pcc_sensor"] < 0.7
    assert abs(found["rotation"] - math.radians(-0.6)) < min(math.radians(0.1), 3 * found["rotation_error"])


def test_a_refused_registration_keeps_the_frames_for_a_fit(lab):
    folder = small_device.write_captures(lab.folder / "raw", {"layer2.x": 3.5, "layer2.y": -3, "sensor.gap": 15})
    design = yaml.safe_load((folder / "design.yaml").read_text())
    lab.write(folder / "design.yaml", design | {"output": {"pixels": [80, 80], "pitch": "1.2 um"}})
    outcome = lab.attempt("import", folder)
    assert outcome.returncode == 0
    assert "the registration (forward) was refused" in outcome.stderr
    assert "lightbench fit" in outcome.stderr
    assert lab.column(1, "pcc_capture_twin") == []
    assert len(lab.column(1, "fault", "about")) == 6
    assert len(lab.sql("SELECT * FROM frames")) == 12

    lab.cli("fit", 1)
    lab.cli("reprocess", 1)
    assert lab.column(3, "fault", "about") == []
    assert min(lab.column(3, "pcc_capture_twin_sensor")) > 0.99


def test_a_fit_that_explains_nothing_fails_and_is_not_used(lab):
    folder = small_device.write_captures(lab.folder / "raw", {})
    shutil.copy(folder / "layer1.png", folder / "layer2.png")
    lab.cli("import", folder)
    outcome = lab.attempt("fit", 1, "--json", "--out", lab.folder / "fitted.yaml")
    assert (outcome.returncode, json.loads(outcome.stdout)["explained"]) == (1, False)
    assert lab.record(2, "status") == "failed"
    assert not (lab.folder / "fitted.yaml").exists()
    assert lab.sql("SELECT * FROM calibrations WHERE kind = 'twin'") == []
    lab.cli("report", 2)
    assert 'alt="residual"' in (lab.data / "report-2.html").read_text()


def test_a_field_that_overhangs_the_frame_is_scored_on_what_is_there(lab):
    lab.cli("import", small_device.write_captures(lab.folder / "raw", {"sensor.x": 8}, pixels=92))
    # The field is 96 um wide, and the frame ends 43.5 um from its centre.
    assert lab.column(1, "field_in_frame") == pytest.approx([1 - 4.5 / 96] * 3, abs=0.003)
    assert min(lab.column(1, "pcc_capture_twin")) > 0.998
    assert lab.column(1, "efficiency_capture") == pytest.approx(lab.column(1, "efficiency_twin"), rel=0.02)
    lab.cli("report", 1)
    assert "The field reaches beyond the frame" in (lab.data / "report-1.html").read_text()


def test_what_cannot_be_fitted_is_refused_before_any_run_is_made(lab):
    folder = small_device.write_captures(lab.folder / "raw", {}, with_device_out=False)
    (folder / "optics.yaml").write_text("sensor: {mosaic: RGGB, bits: 12, pitch: 1.12 um}")
    lab.cli("import", folder)
    assert "compared no captures" in lab.refusal("fit", 1)
    assert "--free input" in lab.refusal("fit", 1, "--free", "layers")
    assert "does not exist" in lab.refusal("fit", 1, "--out", lab.folder / "nowhere/fitted.yaml")
    assert len(lab.sql("SELECT * FROM runs")) == 1
