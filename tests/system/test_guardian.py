"""Light that a daemon leaves behind goes off, whatever else has gone wrong. The shutter has no watchdog to help."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import yaml
from benches import line
from lab import PROGRAMS, Lab
from virtual_bench import emulated, wait_until

ALARM = "LIGHT MAY STILL BE ON"
SHUTTER = {"driver": "thorlabs-sc10", "port": "virtual:shutter"}
IDEAL = {"x": {"driver": "ideal-axis"}, "meter": {"driver": "ideal-meter", "exposure": "10 ms"}}


def bench_with(lab, **devices):
    instruments = {"shutter": {"emulate": "thorlabs-sc10"}, "aotf": {"emulate": "nkt-select"}}
    lab.write("virtual.yaml", {"time_factor": 0.01, "instruments": instruments})
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": {**devices, **IDEAL}})


def is_open(lab):
    return lab.virtual.state("shutter")["lit"]


def start_run(lab, settings=None):
    command = lab.start("run", lab.write("plan.yaml", line(100_000, set=settings or {"shutter.open": "on"})))
    wait_until(lambda: lab.record(1, "points"))
    return command


def guardians_of(lab):
    def is_guardian(process):
        try:
            words = (process / "cmdline").read_text().split("\0")
        except OSError:
            return False
        return "--guard" in words and str(lab.data) in words

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if is_guardian(process)]


def crash(lab, with_guardian=False):
    if with_guardian:
        lab.daemon.send_signal(signal.SIGSTOP)
        os.kill(*guardians_of(lab), signal.SIGKILL)
        wait_until(lambda: not guardians_of(lab))
    lab.daemon.kill()
    lab.daemon.wait()


@pytest.fixture
def bench(lab):
    """Its shutter is open, for a run."""
    path = bench_with(lab, shutter=SHUTTER)
    lab.start_daemon(path)
    start_run(lab)
    assert is_open(lab)
    return path


def test_the_guardian_gives_way_to_no_daemon_that_has_not_confirmed_the_light_off(lab, bench):
    lab.virtual.command("unplug shutter")
    crash(lab)
    lab.cli("runs")
    assert ALARM in lab.refusal("status")
    assert ALARM in lab.refusal("stop")
    assert "cannot open" in lab.refusal("get", "x.position", "--bench", bench)
    lab.start_daemon()
    assert is_open(lab)
    lab.virtual.command("replug shutter")
    wait_until(lambda: not is_open(lab), patience=3)
    lab.cli("status")
    wait_until(lambda: not guardians_of(lab))


@pytest.mark.parametrize("with_guardian", [False, True])
def test_a_daemon_whose_bench_has_lost_the_shutter_is_loud_until_it_is_closed(lab, bench, with_guardian):
    lab.virtual.command("unplug shutter")
    crash(lab, with_guardian)
    lab.start_daemon(bench_with(lab, lamp={"driver": "ideal-source"}))
    assert ALARM in lab.refusal("status")
    lab.virtual.command("replug shutter")
    wait_until(lambda: not is_open(lab), patience=3)
    wait_until(lambda: lab.attempt("status").returncode == 0)
    lab.run(line(2, set={"lamp.emission": "on"}))


def test_the_guardian_leaves_a_shutter_that_a_new_daemon_has_closed(lab, bench):
    lab.virtual.command("mute shutter")
    crash(lab)
    (old,) = guardians_of(lab)
    assert "no sound answer" in lab.refusal("get", "x.position", "--bench", bench), "the guardian lends it the port"
    os.kill(old, signal.SIGKILL)
    lab.virtual.command("heal shutter")
    lab.start_daemon(bench)
    lab.cli("resume", 1, "--detach")
    wait_until(lambda: is_open(lab))
    assert len(guardians_of(lab)) == 1
    lab.cli("status")


def test_a_shutter_that_is_gone_for_good_can_be_declared_off(lab, bench):
    lab.virtual.command("unplug shutter")
    crash(lab)
    assert "shutter counts as off" in lab.cli("stop", "--off-by-hand")
    lab.cli("status")
    wait_until(lambda: not guardians_of(lab))


def spoil(bench, how):
    text = yaml.safe_load(bench.read_text())
    del text["devices"]["shutter"]
    bench.write_text("devices: {shutter: [" if how == "typo" else yaml.safe_dump(text))
    if how == "deleted":
        bench.unlink()


@pytest.mark.parametrize("how", ["typo", "lost line", "deleted"])
def test_a_restarted_guardian_has_the_bench_that_the_daemon_loaded(lab, bench, how):
    spoil(bench, how)
    (first,) = guardians_of(lab)
    os.kill(first, signal.SIGKILL)
    wait_until(lambda: set(guardians_of(lab)) - {first})
    time.sleep(0.5)
    assert is_open(lab)
    crash(lab)
    wait_until(lambda: not is_open(lab), patience=3)


@pytest.mark.parametrize(("how", "cable_out_for"), [("typo", 0), ("lost line", 6)])
def test_lights_off_has_that_bench_too_and_goes_on_trying(lab, bench, how, cable_out_for):
    spoil(bench, how)
    lab.virtual.command("unplug shutter")
    crash(lab, with_guardian=True)
    command = lab.spawn([PROGRAMS / "lightbenchd", "--lights-off", "--bench", bench, "--data", lab.data])
    time.sleep(cable_out_for)
    lab.virtual.command("replug shutter")
    assert command.wait(timeout=20) == 0
    assert not is_open(lab)


def test_lights_off_serves_a_bench_that_no_daemon_has_had(lab):
    with emulated("nkt-superk", lab.folder, "--tcp") as laser:
        bench = lab.write("bench.yaml", {"devices": {"laser": {"driver": "nkt-superk", "port": laser.port}}})
        laser.command("set instrument emission on")
        wait_until(lambda: laser.state()["lit"])
        command = lab.spawn([PROGRAMS / "lightbenchd", "--lights-off", "--bench", bench, "--data", lab.data])
        assert command.wait(timeout=20) == 0
        assert not laser.state()["lit"]


def test_stop_turns_off_what_a_daemon_and_its_guardian_left_but_not_from_a_copy(lab, bench):
    crash(lab, with_guardian=True)
    copy = Lab(lab.folder / "copy")
    shutil.copytree(lab.data, copy.data, ignore=shutil.ignore_patterns("*.sock", "virtual"))
    copy.refusal("stop")
    assert is_open(lab)
    assert "The light is off" in lab.cli("stop")
    assert not is_open(lab)


@pytest.mark.parametrize("how", ["status", "runs", "from another folder", "a daemon with no bench"])
def test_whatever_finds_light_that_both_have_left_gets_it_turned_off(lab, bench, how):
    crash(lab, with_guardian=True)
    assert is_open(lab)
    if how == "from another folder":
        Lab(lab.folder / "other", same_user_as=lab).cli("access")
    elif how == "a daemon with no bench":
        lab.start_daemon()
    else:
        lab.cli(how)
    wait_until(lambda: not is_open(lab), patience=3)


@pytest.mark.parametrize(("model", "axis", "far"), [("k10cr1", "angle", "170 deg"), ("bsc203", "y", "3.9 mm")])
@pytest.mark.parametrize("restarts", [False, True])
def test_the_guardian_halts_a_killed_daemons_move(lab, model, axis, far, restarts):
    driver = f"thorlabs-{model}"
    keys = {"stage": "NanoMax-300"} if model == "bsc203" else {}
    lab.write("virtual.yaml", {"time_factor": 20, "instruments": {"stage": {"emulate": driver, "homed": True, **keys}}})
    stage = {"driver": driver, "port": "virtual:stage", **keys}
    bench = lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": {"stage": stage}})

    def is_moving():
        return any(value for key, value in lab.virtual.state("stage").items() if key.endswith("moving"))

    lab.start_daemon(bench)
    lab.start("set", f"stage.{axis}", far)
    wait_until(is_moving)
    crash(lab)
    if restarts:
        lab.start_daemon(bench)
    wait_until(lambda: not is_moving(), patience=3)
    assert lab.virtual.state("stage")["angle" if model == "k10cr1" else axis] < (1 if model == "k10cr1" else 2e-3)
    wait_until(lambda: len(guardians_of(lab)) == restarts)
    lab.cli("status")


def test_a_frozen_guardian_is_replaced(lab, bench):
    (frozen,) = guardians_of(lab)
    os.kill(frozen, signal.SIGSTOP)
    try:
        wait_until(lambda: set(guardians_of(lab)) - {frozen}, patience=5)
    finally:
        if frozen in guardians_of(lab):
            os.kill(frozen, signal.SIGKILL)
    crash(lab)
    wait_until(lambda: not is_open(lab), patience=3)


def test_there_is_no_light_without_a_guardian(lab):
    programs = lab.folder / "bin"
    programs.mkdir()
    shutil.copy(PROGRAMS / "lightbenchd", programs)
    (programs / "lightbench-virtual").symlink_to(PROGRAMS / "lightbench-virtual")
    daemon = lab.spawn([programs / "lightbenchd", "--data", lab.data, "--bench", bench_with(lab, shutter=SHUTTER)])
    assert daemon.stdout.readline() == "ready\n"
    run = start_run(lab)
    (programs / "lightbenchd").unlink()
    os.kill(*guardians_of(lab), signal.SIGKILL)
    wait_until(lambda: not is_open(lab), patience=3)
    assert "the guardian is not running" in run.communicate(timeout=20)[1]
    assert "the guardian is not running" in lab.refusal("set", "shutter.open", "on")
    assert len(lab.virtual.events("light_on")) == 1


@pytest.mark.parametrize("killed", ["daemon", "client"])
def test_a_filter_that_is_the_only_gate_counts_as_light(lab, killed):
    lab.start_daemon(bench_with(lab, aotf={"driver": "nkt-select", "port": "virtual:aotf"}))
    holder = lab.start("set", "aotf.wavelength", "525 nm")
    wait_until(lambda: lab.virtual.state("aotf")["rf"])
    (lab.daemon if killed == "daemon" else holder).kill()
    wait_until(lambda: not lab.virtual.state("aotf")["rf"], patience=3 if killed == "daemon" else 8)
