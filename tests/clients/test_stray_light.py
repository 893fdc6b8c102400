"""Light or motion that the daemon did not ask for, or could not end, is never passed over."""

import contextlib
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import lightbench
import pytest
from benches import emulated_laser, line
from lab import PROGRAMS, Lab
from test_guardian import ALARM, crash
from virtual_bench import emulated, wait_until

IDEAL = {"x": {"driver": "ideal-axis"}, "meter": {"driver": "ideal-meter"}}
DIODE = {
    "driver": "scpi-source",
    "emission": {"read": "OUTP?", "write": "OUTP {}"},
    "power": {"read": "SOUR:POW?", "write": "SOUR:POW {}", "unit": "mW", "range": ["0 mW", "4 mW"]},
}


def bench_of(lab, name, device, **others):
    lab.write("virtual.yaml", {"time_factor": 0.01, "instruments": {name: {"emulate": device["driver"]}}})
    devices = {**IDEAL, name: {**device, "port": f"virtual:{name}"}, **others}
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices})


def test_a_daemon_that_is_ending_turns_no_light_on(lab):
    lab.start_daemon(bench_of(lab, "shutter", {"driver": "thorlabs-sc10", "timeout": "10 s"}))
    with lightbench.connect(lab.data) as bench:
        bench.set({"shutter.open": "on"})
        lab.virtual.command("delay shutter time=2s")
        lab.daemon.send_signal(signal.SIGTERM)
        wait_until(lambda: bench._link.call("Bench.Status").stopping)
        time.sleep(0.1)
        with pytest.raises(lightbench.Cancelled):
            bench.set({"shutter.open": "on"})
    assert lab.daemon.wait(timeout=20) == 0
    assert len(lab.virtual.events("light_on")) == 1


@pytest.mark.parametrize("answers", [True, False])
def test_another_folder_settles_a_note_only_by_confirming_off(lab, answers):
    (lab.folder / "other").mkdir()
    other = Lab(lab.folder / "other", same_user_as=lab)
    with emulated("thorlabs-sc10", lab.folder, "--tcp", "--time-factor", "0.01") as shutter, contextlib.closing(other):
        device = {"driver": "thorlabs-sc10", "port": shutter.port, "timeout": "8 s"}
        bench = lab.write("bench.yaml", {"devices": {"shutter": device}})
        lab.start_daemon(bench)
        lab.start("set", "shutter.open", "on")
        wait_until(lambda: shutter.state()["lit"])
        crash(lab, with_guardian=True)
        if answers:
            other.start_daemon(bench)
            assert not shutter.state()["lit"]
            assert not list((lab.data / "lights").iterdir())
            return
        shutter.command("mute instrument")
        connecting = other.spawn([PROGRAMS / "lightbenchd", "--data", other.data, "--bench", bench])
        wait_until(lambda: any(str(other.data).encode() in entry.read_bytes() for entry in lab.state.glob("*/*/*")))
        assert ALARM in lab.refusal("stop")
        connecting.kill()
        shutter.command("heal instrument")
        wait_until(lambda: not shutter.state()["lit"], patience=40)


def test_a_stop_catches_a_script_whose_daemon_is_still_connecting(lab):
    with emulated("thorlabs-sc10", lab.folder, "--tcp") as shutter, ThreadPoolExecutor() as pool:
        device = {"driver": "thorlabs-sc10", "port": shutter.port, "timeout": "10 s"}
        shutter.command("delay instrument time=3s")
        script = pool.submit(lightbench.connect, lab.data, bench=lab.write("bench.yaml", {"devices": {"s": device}}))
        wait_until(lambda: shutter.state()["faults"])
        lab.cli("stop")
        with pytest.raises(lightbench.Cancelled):
            script.result().close()


def test_a_dark_point_that_had_light_in_it_is_taken_again(lab):
    lab.start_daemon(bench_of(lab, "laser", DIODE, meter={"driver": "ideal-meter", "exposure": "1.5 s"}))
    plan = line(2, set={"laser.power": "1 mW", "laser.emission": "on"}, dark={"every": 10})
    lab.start("run", lab.write("plan.yaml", plan))
    wait_until(lambda: lab.sql("SELECT 1 FROM events WHERE action = 'found'"))
    time.sleep(0.5)
    lab.virtual.command("set laser emission on")
    wait_until(lambda: lab.record(1, "points"))
    assert lab.sql("SELECT value FROM point_values WHERE point = 0 AND name = 'retries'") == [(1,)]


def test_the_declared_range_of_a_source_is_its_ceiling(lab):
    lab.start_daemon(bench_of(lab, "laser", DIODE))
    plan = line(2, set={"laser.power": "1 mW", "laser.emission": "on"}, settle="100 s")
    run = lab.start("run", lab.write("plan.yaml", plan))
    wait_until(lambda: lab.virtual.state("laser")["lit"])
    lab.virtual.command("set laser knob 80%")
    assert "over its ceiling" in run.communicate(timeout=20)[1]
    assert not lab.virtual.state("laser")["lit"]


def test_status_and_stop_know_the_light_of_a_lone_filter(lab):
    lab.start_daemon(bench_of(lab, "aotf", {"driver": "nkt-select"}))
    lab.start("set", "aotf.wavelength", "525 nm")
    wait_until(lambda: lab.virtual.state("aotf")["rf"])
    assert re.search(r"light +ON", lab.cli("status"))
    assert "The light is off" in lab.cli("stop")


def test_stop_names_an_axis_until_it_confirms_its_halt(lab):
    lab.start_daemon(emulated_laser(lab, time_factor=1))
    lab.start("set", "polarizer.angle", "170 deg")
    wait_until(lambda: "none" not in re.search(r"control.*", lab.cli("status"))[0])
    time.sleep(0.5)
    lab.virtual.command("unplug polarizer")
    assert "polarizer.angle did not confirm its halt" in lab.refusal("stop")
    lab.virtual.command("replug polarizer")
    wait_until(lambda: lab.attempt("stop").returncode == 0)
