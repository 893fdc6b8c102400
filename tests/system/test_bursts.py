"""A DMD times a sweep of its patterns, and each stored frame shows the pattern of its point."""

import os
import random
import time

import numpy as np
import pytest
import yaml
from console import Tab, open_console
from lab import points_in
from test_safety import dark_promptly_on
from virtual_bench import wait_until
from wired_bench import LIT, frames_of, pattern_plan, patterns_seen, wired_bench

KILLS = int(os.environ.get("LIGHTBENCH_KILLS", "3"))


def check_frames(lab, run, patterns):
    np.testing.assert_array_equal(patterns_seen(frames_of(lab, run)), patterns)


def bursts_of(lab, run):
    return sorted(set(lab.column(run, "burst_start", "about")))


@pytest.mark.parametrize("output", ["out1", "out2"])
def test_a_sweep_of_patterns_goes_in_bursts_unless_it_is_to_be_stepped(lab, output):
    lab.start_daemon(wired_bench(lab, output=output))
    plan, patterns = pattern_plan(lab, 830)
    assert "uploading patterns to dmd" in (forecast := lab.cli("check", lab.write("plan.yaml", plan)))
    assert "in bursts of up to 394" in forecast
    lab.run(plan)
    check_frames(lab, 1, patterns)
    assert bursts_of(lab, 1) == [0, 394, 788]
    assert lab.virtual.state("dmd")["images"] == 17 + 17 + 2
    assert np.all(np.diff(lab.column(1, "time", "about")) > 0)

    plan, patterns = pattern_plan(lab, 8, timing="stepped")
    assert "bursts" not in lab.cli("check", lab.write("plan.yaml", plan))
    lab.run(plan)
    check_frames(lab, 2, patterns)
    assert bursts_of(lab, 2) == []
    assert lab.virtual.events("breach") == []


def test_dropped_and_doubled_pulses_shift_no_frame(lab):
    lab.start_daemon(wired_bench(lab))
    lab.virtual.command("drop trigger chance=3%")
    lab.virtual.command("double trigger chance=3%")
    plan, patterns = pattern_plan(lab, 600)
    lab.run(plan)
    check_frames(lab, 1, patterns)
    assert min(lab.virtual.state("trigger").values()) > 5
    assert len(lab.column(1, "retries", "about")) > 5


def test_a_burst_whose_first_pulse_is_lost_is_taken_again(lab):
    lab.start_daemon(wired_bench(lab))
    lab.virtual.command("drop trigger")
    plan, patterns = pattern_plan(lab, 10)
    lab.run(plan)
    check_frames(lab, 1, patterns)
    assert lab.column(1, "retries", "about") == [1] * 10


@pytest.mark.parametrize("lag", [1, 3, 5])
def test_the_markers_expose_a_camera_whose_pixels_lag(lab, lag):
    lab.start_daemon(wired_bench(lab, hidden={"frame_lag": lag}))
    plan, _ = pattern_plan(lab, 30, retries=0)
    assert "could not be paired" in lab.refusal("run", lab.write("plan.yaml", plan))
    assert lab.record(1, "points") == 0


def test_a_missing_wire_and_parked_mirrors_are_named(lab):
    lab.start_daemon(wired_bench(lab, time_factor=1))
    plan = lab.write("plan.yaml", pattern_plan(lab, 100, retries=0)[0])
    lab.virtual.command("unplug trigger")
    assert "Check the wire from out2 to in" in lab.refusal("run", plan)
    lab.virtual.command("replug trigger")
    lab.virtual.command("hang camera")
    images = lab.virtual.state("dmd")["images"]
    command = lab.start("run", plan)
    wait_until(lambda: lab.virtual.state("dmd")["images"] > images)
    lab.virtual.command("set dmd parked 1")
    lab.virtual.command("heal camera")
    assert "did not follow" in command.communicate(timeout=60)[1]
    assert lab.record(1, "points") == lab.record(2, "points") == 0


def test_darks_and_references_come_between_bursts(lab):
    lab.start_daemon(wired_bench(lab))
    reference = {"every": 20, "set": {"laser.power": "2 mW"}}
    plan, patterns = pattern_plan(lab, 40, dark={"every": 10}, reference=reference, average=2)
    lab.run(plan)
    kinds = dict(lab.sql("SELECT point, value FROM point_values WHERE name = 'kind'"))
    assert kinds == {0: "dark", 1: "reference", 12: "dark", 23: "dark", 24: "reference", 35: "dark"}
    frames = frames_of(lab, 1).reshape(46, 2, *patterns.shape[1:])
    for own in np.delete(frames, list(kinds), axis=0).swapaxes(0, 1):
        np.testing.assert_array_equal(patterns_seen(own), patterns)
    assert np.ptp(frames[[0, 12, 23, 35]]) < 30
    assert bursts_of(lab, 1) == [0, 10, 20, 30]


def test_an_automatic_exposure_is_found_for_each_pattern(lab):
    lab.start_daemon(wired_bench(lab))
    plan, patterns = pattern_plan(lab, 30, set={**LIT, "camera.exposure": "auto"})
    plan["sweep"].insert(0, {"laser.power": ["8 mW", "1 mW"]})
    del plan["set"]["laser.power"]
    lab.run(plan)
    frames = frames_of(lab, 1)[1:]
    np.testing.assert_array_equal(patterns_seen(frames), np.tile(patterns, (2, 1, 1)))
    assert np.all(np.abs(frames.max(axis=(1, 2)) / 4095 - 0.585) < 0.335)
    assert bursts_of(lab, 1) == [0, 30]


def test_stop_darkens_a_burst_promptly(lab):
    lab.start_daemon(wired_bench(lab, time_factor=1))
    client = Tab(open_console(lab))
    plan, _ = pattern_plan(lab, 60, set={**LIT, "camera.exposure": "100 ms"})
    command = lab.start("run", lab.write("plan.yaml", plan))
    wait_until(lambda: lab.virtual.state("camera")["frames"] > 1)
    dark_promptly_on(lab, "stop", client)
    command.wait(timeout=20)
    assert (lab.record(1, "status"), lab.record(1, "points")) == ("aborted", 0)
    plan, patterns = pattern_plan(lab, 10)
    lab.run(plan)
    check_frames(lab, 2, patterns)


def test_kills_during_bursts_lose_and_repeat_nothing(lab):
    bench = wired_bench(lab, time_factor=0.2)
    plan, patterns = pattern_plan(lab, 400 * KILLS + 400)
    dice = random.Random(1)
    command = ["run", lab.write("plan.yaml", plan)]
    reported = []
    for _ in range(KILLS):
        lab.start_daemon(bench)
        frames = lab.virtual.state("camera")["frames"] + dice.randrange(10, 700)
        with (lab.folder / "output").open("w") as output:
            client = lab.start(*command, "--json", stdout=output)
        wait_until(lambda frames=frames: lab.virtual.state("camera")["frames"] > frames)
        lab.daemon.kill()
        lab.daemon.wait()
        client.wait(timeout=20)
        reported += points_in((lab.folder / "output").read_text())
        command = ["resume", 1]
    lab.start_daemon(bench)
    lab.cli(*command)
    assert lab.column(1, "step", "about") == list(range(len(patterns)))
    check_frames(lab, 1, patterns)
    means = lab.column(1, "camera.mean")
    assert reported
    assert all(point["values"]["camera.mean"] == means[point["point"]] for point in reported)
    lab.cli("verify")


def test_an_unchanged_pattern_is_not_uploaded_again(lab):
    lab.start_daemon(wired_bench(lab))
    np.save(lab.folder / "one.npy", np.tri(8, dtype=np.uint8))
    for _ in range(2):
        lab.cli("set", "dmd.pattern", lab.folder / "one.npy")
    assert lab.virtual.state("dmd")["images"] == 1
    lab.virtual.command("set dmd parked 1")
    lab.cli("set", "dmd.pattern", lab.folder / "one.npy")
    assert lab.virtual.state("dmd")["images"] == 2


def test_an_upload_takes_the_time_that_usb_does(lab):
    lab.start_daemon(wired_bench(lab, time_factor=1))
    noise = np.zeros((1080, 1920), np.uint8)
    noise[:4] = np.random.default_rng(1).integers(0, 2, (4, 1920))
    np.save(lab.folder / "noise.npy", noise)
    began = time.monotonic()
    lab.cli("set", "dmd.pattern", lab.folder / "noise.npy")
    # Each blank row takes 4 bytes, and noise more than one for each mirror.
    assert time.monotonic() - began > (4 * 1076 + 4 * 1920) / 64e3


def test_wiring_that_cannot_be_is_refused(lab):
    bench = yaml.safe_load(wired_bench(lab).read_text())
    plan = lab.write("plan.yaml", pattern_plan(lab, 4)[0])
    for triggers, cause in [
        ({"dmd.out3": "camera.in"}, "dmd has no trigger output 'out3'"),
        ({"dmd.out1": "laser.in"}, "laser has no trigger input"),
        ({"dmd": "camera.in"}, "names no connector"),
        ({"dnd.out1": "camera.in"}, "no device 'dnd'"),
    ]:
        message = lab.refusal("check", plan, "--bench", lab.write("bench.yaml", {**bench, "triggers": triggers}))
        assert cause in message
        assert "bench.yaml:" in message
