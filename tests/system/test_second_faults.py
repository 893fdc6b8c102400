"""Sequences of faults that the explorer found."""

import pytest
from benches import LIT, line
from virtual_bench import wait_until

DIODE = {
    "driver": "scpi-source",
    "emission": {"read": "OUTP?", "write": "OUTP {}"},
    "power": {"read": "SOUR:POW?", "write": "SOUR:POW {}", "unit": "mW", "range": ["0 mW", "10 mW"]},
}
IDEAL = {"x": {"driver": "ideal-axis"}, "meter": {"driver": "ideal-meter", "exposure": "10 ms"}}


def serve(lab, name, device, emulator=None, **sections):
    instruments = {name: {"emulate": device["driver"], **(emulator or {})}}
    lab.write("virtual.yaml", {"time_factor": 0.01, "instruments": instruments})
    devices = {name: {**device, "port": f"virtual:{name}"}, **IDEAL}
    return lab.start_daemon(lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices, **sections}))


@pytest.mark.parametrize(
    ("laser", "light"),
    [({"driver": "nkt-superk"}, LIT), (DIODE, {"laser.emission": "on"})],
    ids=["superk", "scpi"],
)
def test_the_guardian_turns_off_a_laser_that_obeys_but_never_answers(lab, laser, light):
    daemon = serve(lab, "laser", laser)
    lab.start("run", lab.write("plan.yaml", line(100_000, set=light)))
    wait_until(lambda: lab.record(1, "points"))
    lab.virtual.command("mute laser")
    daemon.kill()
    wait_until(lambda: not lab.virtual.state("laser")["lit"])
    assert lab.virtual.events("light_off")[-1]["detail"] == "command"


@pytest.mark.parametrize(
    ("stage", "axis"),
    [({"driver": "thorlabs-bsc203", "stage": "NanoMax-300"}, "x"), ({"driver": "thorlabs-k10cr1"}, "angle")],
    ids=["bsc203", "k10cr1"],
)
def test_a_motor_homes_after_a_power_cycle_that_its_link_outlasts(lab, stage, axis):
    serve(lab, "stage", stage, {"homed": True})
    amount, si = ("1 mm", 1e-3) if axis == "x" else ("0.5 rad", 0.5)
    lab.cli("set", f"stage.{axis}", amount)
    lab.virtual.command("cycle stage")
    assert lab.attempt("home", patience=15).returncode == 0
    assert lab.virtual.state("stage")[axis] == 0
    lab.cli("set", f"stage.{axis}", amount)
    assert lab.virtual.state("stage")[axis] == pytest.approx(si, rel=1e-4)


def test_an_axis_that_is_not_homed_has_no_position(lab):
    selectors = {"direction": {"forward": {"set": {"table.angle": "0 deg"}}}}
    serve(lab, "table", {"driver": "thorlabs-k10cr1"}, {"homed": True}, selectors=selectors)
    lab.cli("set", "table.angle", "180 deg")
    lab.virtual.command("cycle table")
    for name in ("table.angle", "direction"):
        assert "table.angle is not homed" in lab.refusal("get", name)
    (point,) = lab.run({"measure": ["meter", "table.angle"]})
    assert "table.angle" not in point["values"]
    assert "not homed" in point["fault"]
    lab.cli("home")
    assert lab.cli("get", "direction") == "forward\n"


def test_get_does_not_pass_on_a_corrupt_position(lab):
    serve(lab, "stage", {"driver": "thorlabs-kdc101", "stage": "Z825"}, {"homed": True})
    lab.cli("set", "stage.position", "1 mm")
    true = lab.cli("get", "stage.position")
    for _ in range(12):
        lab.virtual.command("corrupt stage")
        assert lab.cli("get", "stage.position") == true


def test_a_corrupt_identity_is_not_recorded(lab):
    for run in range(1, 6):
        daemon = serve(lab, "laser", DIODE)
        lab.run(line(1))
        assert lab.record(run, "bench") == lab.record(1, "bench")
        daemon.terminate()
        daemon.wait()
        lab.virtual.command("corrupt laser count=2")
