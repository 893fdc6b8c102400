"""MNIST's test set on the virtual classifier at the instruments' real speed: in bursts, stepped, and with bad triggers.

PYTHONPATH=tests/system python tests/benchmarks/bursts.py MNIST_FOLDER [STEPPED_COUNT]
"""

import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from lab import ROOT, Lab
from wired_bench import frames_of, pattern_plan, patterns_seen, wired_bench

COUNT = 10_000
EXPOSURE, READOUT = 1e-3, 2e-3
USB_BYTES_A_SECOND = 64e3


def classifier_bench(lab, time_factor):
    for name in ("classifier", "designs/classifier-digits", "designs/classifier-garments"):
        shutil.copytree(ROOT / "examples" / name, lab.folder / name, dirs_exist_ok=True)
    virtual = yaml.safe_load((lab.folder / "classifier/virtual.yaml").read_text())
    virtual["time_factor"] = time_factor
    virtual["camera"]["readout"] = f"{READOUT} s"
    lab.write("classifier/virtual.yaml", virtual)
    return lab.folder / "classifier/bench.yaml"


def attended(lab, *command):
    """Runs it to its end, and confirms whatever the operator is asked."""
    process = lab.start(*command)
    while process.poll() is None:
        time.sleep(0.5)
        with contextlib.suppress(sqlite3.Error):
            if lab.sql("SELECT 1 FROM run_records WHERE status = 'paused'"):
                lab.attempt("confirm")
    assert process.returncode == 0, process.stderr.read()
    return lab.sql("SELECT max(run) FROM run_records")[0][0]


def digits(lab, mnist, count, timing):
    # The design knows six classes, so the labels are left out.
    images = {"images": str(mnist / "t10k-images-idx3-ubyte.gz"), "count": count, "binarize": "50 %"}
    light = {"laser.power": "3 mW", "laser.emission": "on", "camera.exposure": f"{EXPOSURE} s"}
    plan = {
        "set": {"task": "digits", "handedness": "left", **light},
        "sweep": [{"dmd.pattern": images}],
        "classify": {"twin": False},
        "timing": timing,
    }
    return lab.write("plan.yaml", plan)


def timed(lab, plan):
    forecast = json.loads(lab.cli("check", plan, "--json"))
    before = lab.virtual.command("state")
    run = attended(lab, "run", plan)
    after = lab.virtual.command("state")
    rendering = after["camera"]["rendering"] - before["camera"]["rendering"]
    resumed = lab.sql("SELECT max(time) FROM events WHERE run = ? AND action = 'confirm'", run)[0][0]
    taken = lab.record(run, "ended") - resumed - rendering
    points = lab.record(run, "points")
    upload = (after["dmd"]["image_bytes"] - before["dmd"]["image_bytes"]) / USB_BYTES_A_SECOND
    limit = upload + points * (EXPOSURE + READOUT)
    print(f"{points} points: {taken:.1f} s, and {rendering:.1f} s of rendering")
    print(f"  {taken / limit - 1:+.1%} on the limit of {limit:.1f} s, of which the images' bytes take {upload:.1f} s")
    print(f"  check: {forecast['seconds']:.1f} s, {forecast['seconds'] / taken - 1:+.1%}; {forecast['pace']}")
    return run


def classify(mnist, stepped_count):
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(folder)) as lab:
        attended(lab, "calibrate", "all", "--bench", classifier_bench(lab, 0.01))
        lab.start_daemon(classifier_bench(lab, 1))
        attended(lab, "run", digits(lab, mnist, 4, "auto"))  # Brings the stages into place.
        bursts = timed(lab, digits(lab, mnist, COUNT, "auto"))
        stepped = timed(lab, digits(lab, mnist, stepped_count, "stepped"))
        one, other = (np.array(lab.column(run, "predicted")[:stepped_count]) for run in (bursts, stepped))
        margins = np.array(lab.column(stepped, "margin"))[one != other]
        print(f"{margins.size} of {stepped_count} answers differ, with margins of at most {margins.max(initial=0):.4f}")


def with_bad_triggers():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(folder)) as lab:
        lab.start_daemon(wired_bench(lab, time_factor=1))
        for fault in ("drop", "double"):
            lab.virtual.command(f"{fault} trigger chance=1%")
        plan, patterns = pattern_plan(lab, COUNT)
        lab.run(plan)
        wrong = np.any(patterns_seen(frames_of(lab, 1)) != patterns, axis=(1, 2)).sum()
        again = len(lab.column(1, "retries", "about"))
        taken = lab.record(1, "ended - started")
        print(f"{lab.virtual.state('trigger')}: {wrong} of {COUNT} frames wrong, {again} taken again, in {taken:.0f} s")


if __name__ == "__main__":
    classify(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if len(sys.argv) > 2 else COUNT)
    with_bad_triggers()
