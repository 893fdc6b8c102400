"""What protects a bench on its first day: the watch on each move, the doctor's small moves, and offsets."""

import fcntl
import math

import pytest
from lab import values_of
from virtual_bench import wait_until

NANOMAX = {"driver": "thorlabs-bsc203", "stage": "NanoMax-300", "port": "virtual:stage"}


def equip(lab, time_factor=0.01, stage=(), mount=(), **sections):
    instruments = {
        "stage": {"emulate": "thorlabs-bsc203", "homed": True},
        "mount": {"emulate": "thorlabs-k10cr1", "homed": True},
        "shutter": {"emulate": "thorlabs-sc10"},
    }
    lab.write("virtual.yaml", {"time_factor": time_factor, "instruments": instruments})
    devices = {
        "stage": NANOMAX | dict(stage),
        "mount": {"driver": "thorlabs-k10cr1", "port": "virtual:mount", **dict(mount)},
        "shutter": {"driver": "thorlabs-sc10", "port": "virtual:shutter"},
        "meter": {"driver": "ideal-meter", "exposure": "2 ms"},
    }
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices, **sections})


@pytest.mark.parametrize("fly", [False, True])
def test_a_runaway_fails_its_run_in_the_dark_and_needs_homing(lab, fly):
    lab.start_daemon(equip(lab, time_factor=1))
    lab.cli("set", "mount.angle", "2 deg")
    lab.virtual.command("set mount runaway forwards")
    sweep = [{"mount.angle": {"from": "2 deg", "to": "5 deg", "points": 4, "fly": fly}}]
    plan = lab.write("plan.yaml", {"set": {"shutter.open": "on"}, "sweep": sweep, "measure": ["meter"]})
    assert "strayed" in lab.refusal("run", plan)
    assert not lab.virtual.state("mount")["moving"]
    assert not lab.virtual.state("shutter")["lit"]
    assert math.degrees(lab.virtual.state("mount")["angle"]) < 15
    assert "not homed" in lab.refusal("set", "mount.angle", "0 deg")


def test_the_need_for_homing_outlasts_the_daemon(lab):
    bench = equip(lab, time_factor=1)

    def restart():
        # The lock keeps the virtual bench running, and with it a controller that says that it is homed.
        with (lab.data / "virtual" / "clients").open() as clients:
            fcntl.flock(clients, fcntl.LOCK_SH)
            lab.daemon.terminate()
            lab.daemon.wait()
            lab.start_daemon(bench)

    lab.start_daemon(bench)
    lab.virtual.command("set mount runaway backwards")
    assert "strayed" in lab.refusal("set", "mount.angle", "2 deg")
    lab.virtual.command("set mount runaway off")
    restart()
    assert lab.virtual.state("mount")["angle"] < 0
    assert "not homed" in lab.refusal("get", "mount.angle")
    lab.cli("get", "stage.x")
    lab.cli("home")
    restart()
    assert lab.cli("get", "mount.angle") == "0 deg\n"


def test_a_varias_band_changes_in_either_order(lab):
    lab.write("virtual.yaml", {"time_factor": 0.002, "instruments": {"varia": {"emulate": "nkt-varia"}}})
    devices = {"varia": {"driver": "nkt-varia", "port": "virtual:varia"}, "meter": {"driver": "ideal-meter"}}
    lab.start_daemon(lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices}))
    steps = [("varia.wavelength", ["410 nm", "600 nm", "410 nm"]), ("varia.bandwidth", ["10 nm", "100 nm", "10 nm"])]
    for run, order in enumerate((steps, steps[::-1]), 1):
        lab.run({"sweep": [dict(order)], "measure": ["meter"]})
        assert lab.column(run, "varia.wavelength") == pytest.approx([410e-9, 600e-9, 410e-9], abs=1e-12)
        assert lab.column(run, "varia.bandwidth") == pytest.approx([10e-9, 100e-9, 10e-9], abs=1e-12)
    plan = {"set": {"varia.wavelength": "410 nm", "varia.bandwidth": "100 nm"}, "measure": ["meter"]}
    assert "from 450 nm to 800 nm" in lab.refusal("run", lab.write("plan.yaml", plan))


def test_the_doctor_moves_only_when_asked_and_only_where_it_may(lab):
    zones = {"wall": {"stage.y": {"above": "2 um"}}}
    bench = equip(lab, mount={"limits": {"angle": ["-5 deg", "0 deg"]}}, keep_out=zones)
    log = lab.folder / "doctor.log"
    assert "moving" not in lab.cli("doctor", bench, "--exercise", "--out", log)
    report = lab.cli("doctor", bench, "--move", "--out", lab.folder / "moves.log")
    rows = {tuple(row.split()[:3]): row for row in report.splitlines()}
    assert "10 um and back" in rows["stage", "moving", "x"]
    assert "not moved" in rows["stage", "moving", "y"]
    assert "-0.25 deg and back" in rows["mount", "moving", "angle"]
    assert "move to" in lab.cli("wire", lab.folder / "moves.log")


def test_the_doctors_move_finds_a_runaway(lab):
    lab.start_daemon(equip(lab, time_factor=1, stage={"limits": {"y": ["0 um", "0 um"], "z": ["0 um", "0 um"]}}))
    lab.virtual.command("set mount runaway backwards")
    outcome = lab.attempt("doctor", "--move", "--out", lab.folder / "doctor.log")
    assert outcome.returncode == 1
    assert "strayed" in outcome.stdout
    assert lab.virtual.state("stage")["x"] == pytest.approx(0, abs=1e-9)


def test_limits_zones_and_stored_positions_include_the_offset(lab):
    stage = {"offset": {"x": "-2 mm"}, "limits": {"x": ["-1 mm", "3 mm"]}}
    zones = {"lens": {"stage.x": {"above": "1 mm"}, "stage.y": {"below": "1 mm"}}}
    lab.start_daemon(equip(lab, stage=stage, mount={"offset": "-12.5 deg"}, keep_out=zones))
    assert lab.cli("get", "mount.angle") == "-12.5 deg\n"
    sweep = [{"stage.x": ["0 mm", "-0.5 mm"], "mount.angle": ["0 deg", "30 deg"]}]
    points = lab.run({"sweep": sweep, "measure": ["meter"]})
    assert values_of(points, "stage.x") == pytest.approx([0, -0.5e-3], abs=1e-8)
    assert lab.column(1, "mount.angle") == pytest.approx([0, math.radians(30)], abs=1e-6)
    assert lab.virtual.state("stage")["x"] == pytest.approx(1.5e-3)
    assert math.degrees(lab.virtual.state("mount")["angle"]) == pytest.approx(42.5)
    assert "overshoot" in lab.refusal("set", "stage.x", "-1 mm")
    assert "lens" in lab.refusal("set", "stage.x", "1.5 mm")
    assert "2 mm" in lab.refusal("set", "stage.x", "2.5 mm")
    lab.cli("home", "mount")
    assert lab.cli("get", "mount.angle") == "-12.5 deg\n"


def test_a_fly_scan_stores_positions_with_the_offset(lab):
    bench = equip(lab, time_factor=1, mount={"offset": "100 deg"})
    sweep = [{"mount.angle": {"from": "100 deg", "to": "104 deg", "points": 5, "fly": True}}]
    lab.run({"sweep": sweep, "measure": ["meter"]}, "--bench", bench)
    assert [math.degrees(each) for each in lab.column(1, "mount.angle")] == pytest.approx(range(100, 105), abs=0.5)
    assert 3.5 < math.degrees(lab.virtual.state("mount")["angle"]) < 10


def test_a_run_is_not_resumed_under_another_offset(lab):
    bench = equip(lab)
    daemon = lab.start_daemon(bench)
    lab.virtual.command("set mount jammed on")
    lab.refusal("run", lab.write("plan.yaml", {"sweep": [{"mount.angle": ["0 deg", "30 deg"]}], "measure": ["meter"]}))
    daemon.terminate()
    daemon.wait()
    assert "offset" in lab.refusal("resume", "1", "--bench", equip(lab, mount={"offset": "1 deg"}))


@pytest.mark.parametrize(
    ("stage", "words"),
    [({"offset": "1 mm"}, "bench.yaml"), ({"offset": {"w": "1 mm"}}, "w"), ({"offset": {"x": "1 deg"}}, "length")],
)
def test_a_wrong_offset_is_refused(lab, stage, words):
    assert words in lab.refusal("get", "stage.x", "--bench", equip(lab, stage=stage))


def test_a_bench_of_a_compact_a_varia_and_thorlabs_cubes_runs_and_goes_dark_with_its_daemon(lab):
    cubes = {"shutter": "ksc101", "flipper": "mff101", "piezo": "kpz101", "rail": "lts", "screw": "kst101"}
    instruments = {name: {"emulate": f"thorlabs-{model}"} for name, model in cubes.items()}
    instruments["laser"] = {"emulate": "nkt-compact", "varia": True}
    lab.write("virtual.yaml", {"time_factor": 0.002, "instruments": instruments})
    devices = {name: {"driver": each["emulate"], "port": f"virtual:{name}"} for name, each in instruments.items()}
    devices["rail"]["stage"], devices["screw"]["stage"] = "LTS150", "ZST225"
    devices["shutter"]["follows"] = "laser"
    devices |= {"varia": {"driver": "nkt-varia", "port": "virtual:laser"}, "meter": {"driver": "ideal-meter"}}
    selectors = {"mirror": {"down": {"set": {"flipper.position": 1}}, "up": {"set": {"flipper.position": 2}}}}
    daemon = lab.start_daemon(
        lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices, "selectors": selectors})
    )
    lab.cli("home")
    steady = {"laser.power": "30 %", "laser.emission": "on", "varia.bandwidth": "20 nm", "piezo.voltage": "30 V"}
    steps = {"varia.wavelength": ["500 nm", "632.85 nm"], "rail.position": ["90 mm", "20 mm"], "mirror": ["down", "up"]}
    lab.run({"set": steady | {"screw.position": "2 mm"}, "sweep": [steps], "measure": ["meter"]})
    assert lab.column(1, "varia.wavelength") == pytest.approx([500e-9, 632.85e-9], abs=0.06e-9)
    truth = {name: lab.virtual.state(name) for name in instruments}
    assert (truth["laser"]["bandwidth"], truth["rail"]["position"]) == pytest.approx((20e-9, 0.02), rel=1e-6, abs=0)
    assert (truth["flipper"]["position"], truth["laser"]["lit"], truth["shutter"]["lit"]) == (2, 0, 0)

    lab.start("set", "laser.emission", "on")
    wait_until(lambda: lab.virtual.state("shutter")["lit"] and lab.virtual.state("laser")["lit"])
    daemon.kill()
    wait_until(lambda: not lab.virtual.state("shutter")["lit"] and not lab.virtual.state("laser")["lit"])
    assert lab.virtual.events("breach") == []
