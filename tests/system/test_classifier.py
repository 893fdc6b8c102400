"""Classifying, through the real programs: the example on its virtual bench, and a bench of ideal devices."""

import contextlib
import csv
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from classifier import FIELD, SET, UNCALIBRATED, ideal_bench
from lab import ROOT, Lab
from virtual_bench import wait_until

EXAMPLE = ROOT / "examples" / "classifier"
MNIST = Path(os.environ.get("LIGHTBENCH_TEST_DATA", "/nonexistent")) / "mnist"
LIT = {"task": "digits", "handedness": "left", "laser.power": "3 mW", "laser.emission": "on"}
DRAWN = {"images": str(EXAMPLE / "drawings/digits.tif"), "labels": str(EXAMPLE / "drawings/labels.npy"), "count": 18}


def accuracy(lab, run):
    return np.mean(np.array(lab.column(run, "label")) == lab.column(run, "predicted"))


def run_with_operator(lab, plan):
    """Returns the run."""
    run = lab.sql("SELECT max(run) + 1 FROM run_records")[0][0]
    command = lab.start("run", lab.write("plan.yaml", plan))
    lab.wait_for(run, "paused")
    wait_until(lambda: lab.attempt("confirm", run).returncode == 0)
    assert command.wait(timeout=200) == 0, command.stderr.read()
    return run


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with contextlib.closing(Lab(tmp_path_factory.mktemp("classifier"))) as lab:
        lab.start_daemon(EXAMPLE / "bench.yaml")
        outcome = lab.attempt("demo", "classifier", *(["--mnist", MNIST] if MNIST.exists() else []), patience=850)
        assert outcome.returncode == 0, outcome.stderr
        lab.output = outcome.stdout
        yield lab


def test_demo_reaches_its_accuracy_on_garments(demo):
    assert "simulated" in demo.output
    assert "Fashion-MNIST" in demo.output
    assert accuracy(demo, 3) >= 0.93
    for run in (2, 3):
        assert np.mean(demo.column(run, "pcc_capture_twin")) > 0.95
        assert np.mean(demo.column(run, "energy_agreement")) > 0.95
    assert demo.virtual.events("breach") == []

    report = (demo.data / "report.html").read_text()
    assert f"{100 * accuracy(demo, 3):.1f} %" in report
    assert all(text in report for text in ("95 % interval", "Label sneaker", "Margins", "Simulated"))
    assert "disagrees" not in report


@pytest.mark.skipif(not MNIST.exists(), reason="LIGHTBENCH_TEST_DATA has no MNIST")
def test_demo_reaches_its_accuracy_on_digits(demo):
    assert len(demo.column(2, "label")) > 250
    assert accuracy(demo, 2) >= 0.96


def test_alignment_undoes_the_hidden_offsets(demo):
    hidden = demo.virtual.command("hidden")
    for run, task in (2, "digits"), (3, "garments"):
        moved = {
            f"{stage}.{axis}": demo.column(run, f"{stage}.{axis}")[0] - 2e-3
            for stage in ("shared", "plugin")
            for axis in "xyz"
        }
        for axis in "xy":
            first = moved[f"shared.{axis}"] + hidden[f"layer_offsets.0.{axis}"]
            second = moved[f"plugin.{axis}"] + hidden[f"seating.{task}.{axis}"]
            assert abs(second - first) < 0.5e-6
            assert abs(first - hidden[f"object_offset.{axis}"]) < 2e-6
        # Half of a feature's depth of focus, within which this gap also makes up for the errors of the outer two.
        assert abs(moved["plugin.z"] + hidden[f"seating.{task}.z"]) < (5e-6) ** 2 / 800e-9 / 2


def test_a_task_set_by_hand_is_aligned_as_in_a_run(demo):
    demo.cli("set", "task", "digits")
    for axis in ("shared.x", "plugin.x", "plugin.y"):
        position = float(demo.cli("get", axis).split()[-2]) * 1e-3
        assert position == pytest.approx(demo.column(2, axis)[0], abs=0.1e-6)


@pytest.mark.parametrize("mistake", ["plug-in", "handedness", "calibration"])
def test_a_mistake_lowers_the_accuracy_and_the_twin_shows_it(demo, mistake):
    plan = {"set": dict(LIT), "sweep": [{"dmd.pattern": DRAWN}], "classify": True}
    if mistake == "plug-in":
        demo.virtual.command("operator task garments")
        demo.virtual.command("set camera careless on")
    elif mistake == "handedness":
        plan["set"]["handedness"] = "right"
    else:
        plan["classify"] = {"calibrated": False}
    try:
        run = run_with_operator(demo, plan)
    finally:
        demo.virtual.command("set camera careless off")
    assert accuracy(demo, run) < 0.6
    assert np.mean(np.array(demo.column(run, "label")) == demo.column(run, "twin_predicted")) > 0.8
    assert np.mean(demo.column(run, "pcc_capture_twin")) < 0.7
    demo.cli("report", run, "--out", demo.folder / "mistake.html")
    assert "disagrees with its twin" in (demo.folder / "mistake.html").read_text()


def test_calibration_refuses_the_wrong_plug_in(demo):
    demo.virtual.command("operator task garments")
    demo.virtual.command("set camera careless on")
    run = demo.sql("SELECT max(run) + 1 FROM run_records")[0][0]
    command = demo.start("calibrate", "regions")
    demo.wait_for(run, "paused")
    wait_until(lambda: demo.attempt("confirm", run).returncode == 0)
    assert "for 'digits', the capture does not resemble" in command.communicate(timeout=100)[1]
    demo.virtual.command("set camera careless off")


def test_a_classified_run_is_exported_and_computed_again(demo):
    run = run_with_operator(demo, {"set": LIT, "sweep": [{"dmd.pattern": DRAWN}], "classify": True})
    assert accuracy(demo, run) > 0.8
    every = "SELECT point, name, value FROM results WHERE run = ? ORDER BY point, name"
    demo.cli("reprocess", run)
    assert demo.sql(every, run + 1) == demo.sql(every, run)

    demo.cli("reprocess", run, "--design", ROOT / "examples/designs/classifier-garments/design.yaml")
    assert demo.column(run + 2, "label") == demo.column(run, "label")
    assert len(demo.column(run + 2, "energy@sneaker")) == DRAWN["count"]

    for name in ("digits.csv", "digits.h5", "frames"):
        demo.cli("export", run, demo.folder / name)
    with (demo.folder / "digits.csv").open(encoding="utf-8-sig") as table:
        assert [float(row["predicted"]) for row in csv.DictReader(table)] == demo.column(run, "predicted")


def test_a_run_resumes_from_its_own_copy_of_a_folder_of_classes(lab):
    bench = ideal_bench(lab, field=FIELD)
    lab.start_daemon(bench)
    lab.start("run", lab.write("plan.yaml", {**UNCALIBRATED, "settle": "100 ms"}))
    wait_until(lambda: lab.record(1, "points"))
    lab.daemon.kill()
    lab.daemon.wait()
    assert lab.record(1, "points") < 20
    shutil.rmtree(lab.folder / "set")
    lab.start_daemon(bench)
    lab.cli("resume", 1)
    assert lab.column(1, "label") == lab.column(1, "twin_predicted") == [0] * 10 + [1] * 10
    assert lab.column(1, "predicted") == [1] * 20
    first, second = (np.array(lab.column(1, f"energy@{name}")) for name in ("middle", "edge"))
    assert np.allclose(first + second, 1)
    assert np.allclose(first - second, lab.column(1, "margin"))
    lab.cli("report", 1, "--out", lab.folder / "report.html")
    assert "50.0 % (10 of 20; 95 % interval 29.9 to 70.1 %)" in (lab.folder / "report.html").read_text()


def test_a_plan_that_cannot_classify_is_refused(lab):
    lab.start_daemon(ideal_bench(lab, field=FIELD))
    np.save(lab.folder / "labels.npy", np.arange(20))
    for changes, cause in [
        ({"classify": True}, "lightbench calibrate all"),
        ({"compare": True}, "either compares or classifies"),
        ({"sweep": []}, "needs a picture"),
        ({"sweep": [{"dmd.pattern": {"images": "set"}}]}, "Add 'binarize'"),
        ({"sweep": [{"dmd.pattern": {**SET, "labels": "labels.npy"}}]}, "label 2, but the design has only 2 classes"),
        ({"sweep": [{"dmd.pattern": {**SET, "images": "sets"}}]}, "cannot read"),
    ]:
        message = lab.refusal("check", lab.write("plan.yaml", {**UNCALIBRATED, **changes}))
        assert cause in message
        assert "plan.yaml:" in message


def test_a_field_must_lie_on_the_mirrors(lab):
    bench = ideal_bench(lab, field={**FIELD, "corner": [1070, 0]})
    assert "reaches past the array" in lab.refusal("check", lab.write("plan.yaml", UNCALIBRATED), "--bench", bench)
    content = yaml.safe_load(bench.read_text())
    del content["devices"]["dmd"]["field"]
    assert "a 'field'" in lab.refusal("check", lab.folder / "plan.yaml", "--bench", lab.write("bench.yaml", content))
