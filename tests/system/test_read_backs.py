"""Real drivers on emulators that jam, park, are replugged, and corrupt their replies."""

import math
import time

import numpy as np
import pytest
from benches import emulated_laser, line
from lab import values_of
from virtual_bench import wait_until


def emulated(lab, name, driver, time_factor=0.01, emulator=(), **keys):
    instruments = {name: {"emulate": driver, **dict(emulator)}}
    lab.write("virtual.yaml", {"time_factor": time_factor, "instruments": instruments})
    devices = {
        name: {"driver": driver, "port": f"virtual:{name}", **keys},
        "x": {"driver": "ideal-axis"},
        "probe": {"driver": "ideal-meter", "exposure": "10 ms"},
    }
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices})


def dmd(lab):
    np.save(lab.folder / "square.npy", np.ones((4, 4)))
    np.save(lab.folder / "two.npy", np.arange(2, dtype=np.uint8)[:, None, None] * np.ones((1080, 1920), np.uint8))
    sequence = {"patterns": "two.npy", "exposure": "1 ms"}
    return emulated(lab, "dmd", "ti-dlpc900", field={"pixels": [4, 4], "mirrors": 2}, sequence=sequence)


@pytest.mark.parametrize("mishap", ["set dmd parked 1", "set dmd inverted 1", "unplug dmd"])
def test_no_point_is_labelled_with_a_pattern_that_was_not_shown(lab, mishap):
    lab.start_daemon(dmd(lab))
    plan = lab.write("plan.yaml", line(300, "probe", set={"dmd.pattern": "square.npy"}, retries=0))
    command = lab.start("run", plan, "--json")
    command.stdout.readline()
    lab.virtual.command(mishap)
    moment = time.time()
    assert "dmd" in command.communicate()[1]
    assert lab.record(1, "status") == "failed"
    assert max(lab.column(1, "time", "about")) < moment


def test_playing_is_known_after_a_restart(lab):
    bench = dmd(lab)
    lab.cli("set", "dmd.playing", "on", "--bench", bench)
    assert lab.cli("get", "dmd.playing", "--bench", bench) == "on\n"
    lab.cli("set", "dmd.playing", "off", "--bench", bench)
    assert not lab.virtual.state("dmd")["running"]
    lab.run({"set": {"dmd.pattern": "square.npy"}}, "--bench", bench)
    assert lab.cli("get", "dmd.playing", "--bench", bench) == "off\n"


def test_a_mount_that_failed_to_home_takes_no_move(lab):
    lab.start_daemon(emulated(lab, "mount", "thorlabs-ell14"))
    lab.virtual.command("set mount jammed on")
    lab.refusal("home", "mount")
    lab.refusal("home")
    lab.virtual.command("set mount jammed off")
    assert "not homed" in lab.refusal("set", "mount.angle", "20 deg")
    lab.cli("home")
    lab.cli("set", "mount.angle", "20 deg")


def test_a_whole_turn_reads_as_it_is_while_it_starts_or_jams(lab):
    lab.start_daemon(emulated(lab, "mount", "thorlabs-k10cr1", 100, {"homed": True}))
    move = lab.start("set", "mount.angle", "360 deg")
    wait_until(lambda: lab.virtual.state("mount")["moving"])
    assert float(lab.cli("get", "mount.angle").split()[0]) < 10
    lab.cli("stop")
    move.wait()
    assert float(lab.cli("get", "mount.angle").split()[0]) < 10


def test_a_jammed_whole_turn_is_an_error(lab):
    lab.start_daemon(emulated(lab, "mount", "thorlabs-k10cr1", emulator={"homed": True}))
    lab.virtual.command("set mount jammed on")
    assert "from its target" in lab.refusal("set", "mount.angle", "360 deg")


def test_a_corrupt_digit_in_a_read_back_is_not_stored(lab):
    level = {"read": "SOUR:POW?", "write": "SOUR:POW {}", "unit": "mW", "range": ["0 mW", "10 mW"], "tolerance": "1 mW"}
    lab.start_daemon(emulated(lab, "supply", "scpi", timeout="50 ms", error_queue=False, parameters={"level": level}))
    lab.virtual.command("corrupt supply chance=5%")
    points = lab.run({"sweep": [{"supply.level": {"from": "1 mW", "to": "5 mW", "points": 401}}], "retries": 5})
    assert values_of(points, "supply.level") == pytest.approx(np.linspace(1e-3, 5e-3, 401), rel=1e-9, abs=0)
    assert lab.virtual.state("supply")["faults"] > 20


def test_a_meter_that_is_over_range_leaves_a_gap(lab):
    lab.start_daemon(emulated(lab, "meter", "thorlabs-pm100"))
    lab.virtual.command("set meter incident 1W")
    points = lab.run(line(3))
    assert values_of(points, "meter.power") == [None] * 3
    assert all("over range" in point["fault"] for point in points)


@pytest.mark.parametrize("command", ["run", "get", "set", "home"])
def test_the_first_command_after_a_replug_works(lab, command):
    lab.start_daemon(emulated_laser(lab))
    lab.virtual.command("unplug polarizer")
    lab.virtual.command("replug polarizer")
    arguments = {
        "run": [lab.write("plan.yaml", line(2, retries=0))],
        "get": ["polarizer.angle"],
        "set": ["polarizer.angle", "5 deg"],
        "home": ["polarizer"],
    }
    lab.cli(command, *arguments[command])
    assert lab.virtual.state("polarizer")["angle"] == pytest.approx(math.radians(5 * (command == "set")), abs=1e-4)
