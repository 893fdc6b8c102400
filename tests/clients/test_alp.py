"""The example ALP driver, behind a daemon. It runs on a stand-in, not on ViALUX's library."""

import subprocess
import sys
from pathlib import Path

import lightbench
import numpy as np
import pytest
from lab import ROOT
from wired_bench import frames_of, pattern_plan

SHAPE = (800, 1280)


@pytest.fixture
def command(tmp_path):
    library = tmp_path / "alp.so"
    subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).with_name("alp_stand_in.c"), "-o", library], check=True)
    return [sys.executable, ROOT / "examples/drivers/alp_dmd.py", library, "unix:dmd.sock"]


def mirrors():
    return np.fromfile("mirrors", np.uint8).reshape(SHAPE)


def test_it_shows_patterns_refuses_other_sizes_and_recovers(lab, command):
    driver = lab.spawn(command)
    assert driver.stdout.readline() == "ready\n", driver.stderr.read()
    devices = {"dmd": {"driver": "remote-projector", "address": "unix:dmd.sock"}}
    lab.start_daemon(lab.write("bench.yaml", {"devices": devices}))
    patterns = np.random.default_rng(1).integers(0, 2, (4, *SHAPE))
    with lightbench.connect(lab.data) as bench:
        for pattern in patterns[:3]:
            bench.show(pattern)
            np.testing.assert_array_equal(mirrors(), pattern)
        with pytest.raises(lightbench.BadInput, match="800 x 1280"):
            bench.show(patterns[3].T)
        Path("fault").write_text("1006")
        with pytest.raises(lightbench.InstrumentError, match="AlpSeqPut gave 1006"):
            bench.show(patterns[3])
        np.testing.assert_array_equal(mirrors(), patterns[2])
        Path("fault").unlink()
        bench.show(patterns[3])
        np.testing.assert_array_equal(mirrors(), patterns[3])
    driver.terminate()
    assert driver.wait(20) == 0
    assert not Path("mirrors").exists()


def test_it_plays_a_sweep_that_triggers_a_camera_in_python(lab, command):
    for driver in lab.spawn(command), lab.spawn([sys.executable, Path(__file__).with_name("wired_camera.py")]):
        assert driver.stdout.readline() == "ready\n", driver.stderr.read()
    devices = {
        "dmd": {"driver": "remote-projector", "address": "unix:dmd.sock", "field": {"pixels": [8, 8], "mirrors": 1}},
        "camera": {"driver": "remote-camera", "address": "unix:camera.sock"},
    }
    lab.start_daemon(lab.write("bench.yaml", {"devices": devices, "triggers": {"dmd.synch": "camera.opto"}}))
    for run, timing in enumerate(["auto", "stepped"], 1):
        plan, patterns = pattern_plan(lab, 12, set={"camera.exposure": "2 ms"}, timing=timing)
        lab.run(plan)
        np.testing.assert_array_equal(frames_of(lab, run), 200 * patterns)
    assert lab.column(1, "burst_start", "about") == [0] * 12
    assert lab.column(1, "retries", "about") == [1, 1]


def test_it_says_when_there_is_no_board(command):
    result = subprocess.run([*command, "--serial", "1"], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert result.stderr.startswith("the board was not found")
