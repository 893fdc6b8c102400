"""The imager experiment's optical figures, through the real programs on the virtual bench."""

import numpy as np
import pytest
from imager import LIGHT, Imager, fit_errors, record
from lab import IMAGER
from PIL import Image, ImageOps

PIXEL = 1.12e-6


def scores(lab, name, direction, run=None):
    query = """SELECT score.value FROM results score JOIN results way USING (run, point)
               WHERE way.name = 'direction' AND way.value = ? AND (score.name = ?2 OR score.name LIKE ?2 || '@%')
                 AND run = coalesce(?3, run) ORDER BY run, point, score.name"""
    return np.array([value for (value,) in lab.sql(query, direction, name, run)])


def efficiency_error(lab, direction):
    return abs(scores(lab, "efficiency_capture", direction) / scores(lab, "efficiency_twin", direction) - 1).max()


def run_demo_and_check_its_figures(lab):
    demo = lab.attempt("demo", patience=1700)
    assert demo.returncode == 0, demo.stderr
    assert "simulated" in demo.stdout

    for direction in ("forward", "backward"):
        agreement = scores(lab, "pcc_capture_twin", direction)
        assert len(agreement) == 30 + 8 + 7
        assert agreement.mean() >= 0.95
        over_polarization = scores(lab, "efficiency_capture", direction, run=4)
        assert np.ptp(over_polarization) / over_polarization.mean() < 0.03
        assert np.ptp(scores(lab, "signal", direction, run=4)) > 0.4 * scores(lab, "signal", direction, run=4).max()
        assert scores(lab, "leak_mean", direction).max() < 0.01
        assert scores(lab, "leak_magnitude", direction).max() < 0.04
        assert efficiency_error(lab, direction) < 0.05
    # Stages cannot mend all of this bench's flaws, so its images stay where the alignment left them.
    aligned = record(lab, "alignment")["pcc_aligned"]
    assert scores(lab, "pcc_capture_object", "forward").mean() == pytest.approx(aligned, abs=0.03)
    assert abs(scores(lab, "pcc_capture_object", "backward")).mean() < 0.3
    assert (
        scores(lab, "efficiency_capture", "forward").mean() > 3 * scores(lab, "efficiency_capture", "backward").mean()
    )
    assert lab.sql("SELECT count(*) FROM results WHERE run = 1 AND name LIKE 'pcc%'") == [(0,)]

    every_score = """SELECT point, name, value FROM results
                     WHERE run = ? AND (name LIKE 'pcc%' OR name LIKE 'efficiency%') ORDER BY point, name"""
    lab.cli("export", "4", lab.folder / "captures")
    lab.cli("import", lab.folder / "captures")
    lab.cli("reprocess", "4")
    assert lab.sql(every_score, 4) == lab.sql(every_score, 5) == lab.sql(every_score, 6) != []

    report = (lab.data / "report.html").read_text()
    for text in ("Simulated.", "aotf.wavelength (nm)", "polarizer.angle (deg)", "difference"):
        assert text in report
    assert "://" not in report.replace("http://www.w3.org/2000/svg", "").replace("http://www.w3.org/1999/xlink", "")
    return demo.stdout


@pytest.mark.timeout(1800)
def test_the_demo(lab):
    printed = run_demo_and_check_its_figures(lab)
    assert "moving the stages would win back" in printed
    assert "only a new wafer would win back" in printed
    budget = record(lab, "alignment")
    assert budget["pcc_capture"] == pytest.approx(0.69, abs=0.03)
    explained = sum(cost for name, cost in budget.items() if name.startswith("cost.") and name.endswith(".pcc"))
    assert explained == pytest.approx(budget["pcc_design"] - budget["pcc_capture"], rel=0.1)
    assert budget["pcc_aligned"] - budget["pcc_capture"] == pytest.approx(budget["remedy.stages"], abs=0.015)
    assert "Error budget" in (lab.data / "report.html").read_text()
    lab.start_daemon(IMAGER / "bench.yaml")  # The virtual bench ended with the demo, and only it knows the truth.
    assert {name for name, (error, _, allowed) in fit_errors(lab, which=0).items() if abs(error) > allowed} == set()
    assert np.degrees(record(lab, "polarizer")["zero"]) == pytest.approx(45 - 1.7, abs=0.1)
    stage = record(lab, "stage")
    assert stage["scale"] == pytest.approx(1, abs=min(0.005, 2 * stage["scale_error"]))


def test_registration_finds_the_sensor_and_the_comparison_can_fail(lab):
    imager = Imager(lab, {"sensor_offset": ["-7.3 um", "11.9 um"]}).start()
    assert "registration (backward) is missing" in lab.refusal(
        "run", lab.write("early.yaml", {"set": {**LIGHT, "object": "two", "direction": "backward"}, "compare": True})
    )
    imager.calibrate("dark", "colour", "registration")
    for view in ("forward", "backward", "device out"):
        found = record(lab, "registration", view)
        assert (found["offset_x"], found["offset_y"]) == pytest.approx((-7.3e-6, 11.9e-6), abs=0.2 * PIXEL)
    assert imager.scores(direction="backward")["pcc_capture_twin"] > 0.99

    path = imager.virtual["light_path"]
    path["in_beam"] = "20 mm"
    assert imager.start().scores(direction="backward")["pcc_capture_twin"] < 0.8, "the device is out"
    path["in_beam"] = "5 mm"

    imager.virtual["hidden"]["tuning"] = "75 nm"
    assert imager.start().scores(direction="backward")["pcc_capture_twin"] < 0.8, "the light is at 600 nm"
    del imager.virtual["hidden"]["tuning"]

    # Turning these layers round swaps the design's own, and leaves out their mirroring.
    design = (imager.folder / path["design"]).read_text()
    for layer in ("layer1.png", "layer2.png"):
        ImageOps.mirror(Image.open(imager.folder / "../designs/imager" / layer)).save(imager.folder / layer)
    path["design"] = str(lab.write(imager.folder / "mirrored.yaml", design))
    assert imager.start().scores(direction="backward")["pcc_capture_twin"] < 0.8, "the mirror is forgotten"
