"""Calibration through the engine, on the virtual bench."""

import numpy as np
import pytest
import yaml
from imager import LIGHT, Imager, fit_errors, hard_bench, record
from lab import values_of
from virtual_bench import wait_until


@pytest.mark.timeout(900)
def test_the_fit_finds_a_seeded_benchs_errors(lab):
    hard_bench(lab, seed=1)
    fit = lab.attempt("calibrate", "twin", "--out", lab.folder / "fitted.yaml", patience=600)
    assert fit.returncode == 0, fit.stderr
    errors = fit_errors(lab)
    assert {name for name, (error, _, allowed) in errors.items() if abs(error) > allowed} == set()
    assert sum(abs(error) <= interval for error, interval, _ in errors.values()) >= 0.9 * len(errors)
    assert all(abs(error) <= interval for name, (error, interval, _) in errors.items() if "etch" in name)
    assert record(lab, "twin")["held_out_pcc"] >= 0.99
    assert record(lab, "twin")["held_out_pcc_sensor"] >= 0.95
    [(run,)] = lab.sql("SELECT run FROM calibrations WHERE kind = 'twin'")
    assert lab.column(run, "laser.emission").count("on") <= 12
    step = yaml.safe_load((lab.folder / "fitted.yaml").read_text())["stack"][1]["layer"]["step"]
    assert float(step.removesuffix("nm")) / 109.967 - 1 == pytest.approx(
        lab.virtual.command("hidden")["etch"], abs=0.005
    )


def stale_kinds(lab):
    return {line.split()[3] for line in lab.cli("calibrations").splitlines() if "stale:" in line}


def test_gain_and_region_make_only_their_own_records_stale(lab):
    imager = Imager(lab, {}).start()
    imager.calibrate("lag", "dark", "gain", "flat", "colour", "power", "tuning", "polarizer", "registration")
    assert stale_kinds(lab) == set()
    lab.cli("set", "camera.gain", "2")
    assert stale_kinds(lab) == {"dark", "gain"}
    plan = lab.write("plan.yaml", {"set": {**LIGHT, "object": "two"}, "compare": True})
    assert "dark is stale (camera.gain was '1' and is '2')" in lab.refusal("run", plan)
    imager.virtual["camera"]["pixels"] = [384, 400]
    imager.start()
    assert stale_kinds(lab) == {"dark", "flat", "colour", "registration"}
    imager.virtual["camera"]["bits"] = 14
    imager.start()
    assert "gain" in stale_kinds(lab)


def test_line_filters_on_a_wheel_show_the_tuning_error(lab):
    imager = Imager(lab, {"tuning": {"within": "4 nm"}, "drift": "1 %"}, wavelengths=("467.5 nm", "627.5 nm"))
    lines = {"60 deg": "488 nm", "120 deg": "632.8 nm"}
    imager.virtual["instruments"]["wheel"] = {"emulate": "thorlabs-k10cr1", "serial": 55000103, "homed": True}
    imager.virtual["light_path"] |= {
        "wheel": "wheel",
        "line_filters": [{"at": angle, "wavelength": line, "width": "3 nm"} for angle, line in lines.items()],
    }
    imager.bench["devices"]["wheel"] = {"driver": "thorlabs-k10cr1", "port": "virtual:wheel"}
    optics = imager.bench["optics"]
    del optics["spectrometer"]
    optics["line_filters"] = [{"wavelength": line, "set": {"wheel.angle": angle}} for angle, line in lines.items()]
    imager.write()
    bench = imager.folder / "bench.yaml"
    assert "nothing takes this out of the beam" in lab.refusal("calibrate", "tuning", "--bench", bench)

    optics["calibration"]["set"]["wheel.angle"] = "0 deg"
    optics["calibration"]["all"] = ["tuning"]
    imager.start().calibrate("all")
    found, hidden = record(lab, "tuning"), lab.virtual.command("hidden")["tuning"]
    assert abs(hidden) > 2 * found["tuning_error"]
    assert found["tuning"] == pytest.approx(hidden, abs=0.05e-9)
    assert abs(found["tuning_slope"]) < 5e-4
    assert lab.cli("get", "wheel.angle").split()[-2:] == ["0", "deg"]


def test_no_frame_gets_the_wrong_label_from_a_lagging_sensor(lab):
    Imager(lab, {"frame_lag": 3}).start().calibrate("lag")
    sweep = [{"polarizer.angle": ["45 deg", "135 deg", "45 deg", "135 deg"]}]
    light = {name: value for name, value in LIGHT.items() if name != "polarizer.angle"}
    plan = {
        "set": {**light, "object": "two", "device": "out", "camera.exposure": "1 ms"},
        "sweep": sweep,
        "measure": ["camera"],
    }
    assert [mean > 70 for mean in values_of(lab.run(plan), "camera.mean")] == [True, False, True, False]


def test_a_plan_can_ask_for_equal_power(lab):
    imager = Imager(lab, {}, wavelengths=("450 nm", "480 nm", "525 nm", "627.5 nm")).start()
    light = {name: value for name, value in LIGHT.items() if name != "aotf.wavelength"}
    sweep = [{"aotf.wavelength": ["450 nm", "525 nm", "600 nm"]}]
    plan = {
        "set": {**light, "object": "two", "device": "out"},
        "sweep": sweep,
        "measure": ["camera.monitor_power"],
        "equal_power": True,
    }
    assert "calibrate power" in lab.refusal("run", lab.write("early.yaml", plan))
    imager.calibrate("power")
    for equal, spread in {True: (0, 0.02), False: (0.2, 1)}.items():
        powers = np.array(values_of(lab.run({**plan, "equal_power": equal}), "camera.monitor_power"))
        assert spread[0] <= np.ptp(powers) / powers.mean() < spread[1]


def test_the_polarizer_is_left_open(lab):
    imager = Imager(lab, {"polarizer_zero": "5 deg"})
    del imager.bench["optics"]["calibration"]["set"]["polarizer.angle"]
    imager.start().calibrate("dark", "polarizer")
    assert np.degrees(lab.column(2, "polarizer.angle")[-1]) == pytest.approx(40, abs=0.1)


def test_the_flat_waits_for_the_operator_with_the_light_off(lab):
    imager = Imager(lab, {"pixel_gains": "3 %"})
    del imager.bench["optics"]["diffuser"]
    imager.start().calibrate("dark")
    flat = lab.start("calibrate", "flat")
    for instruction, state in {"Put the diffuser": "on", "Take the diffuser out": "off"}.items():
        assert any(instruction in line for line in flat.stderr), lab.log()
        assert len(lab.virtual.events("light_off")) == len(lab.virtual.events("light_on"))
        lab.virtual.command(f"set camera diffuser {state}")
        lab.cli("confirm")
    assert flat.wait(60) == 0
    assert record(lab, "flat")["spread"] == pytest.approx(0.03, abs=0.003)


def test_a_failed_procedure_leaves_the_old_record_in_force(lab):
    imager = Imager(lab, {}).start()
    imager.calibrate("dark", "colour")
    before = lab.cli("calibrations")
    imager.virtual["light_path"]["brightness"] = 0
    imager.start()
    assert "no light reaches the sensor" in lab.refusal("calibrate", "colour")
    assert lab.cli("calibrations") == before


def test_a_fibre_is_peaked_from_no_signal(lab):
    imager = Imager(lab, {"object_offset": ["-17.3 um", "12.6 um"]})
    imager.virtual["light_path"]["fibre_spot"] = "4 um"
    del imager.bench["optics"]
    imager.bench["fibre"] = {
        "axes": ["slide.x", "slide.y"],
        "meter": "camera.monitor_power",
        "reach": "24 um",
        "spot": "4 um",
    }

    def start_near_the_peak():
        imager.start()
        for name, value in {"object": "two", "direction": "forward", "device": "in"}.items():
            lab.cli("set", name, value)

    start_near_the_peak()
    assert "no light stands out" in lab.refusal("calibrate", "fibre")
    assert lab.column(1, "slide.x")[-1] == pytest.approx(2e-3, abs=0.05e-6)
    imager.bench["fibre"]["set"] = LIGHT
    start_near_the_peak()
    imager.calibrate("fibre")
    assert (lab.column(2, "slide.x")[-1], lab.column(2, "slide.y")[-1]) == pytest.approx(
        (2.0173e-3, 0.9874e-3), abs=0.1e-6
    )


@pytest.mark.timeout(900)
def test_a_turned_and_tilted_wafer_is_surveyed_and_runs_find_its_copies(lab):
    imager = Imager(lab, {"wafer_rotation": "0.4 deg", "wafer_tilt": "0.3 deg"})
    imager.virtual["instruments"]["wafer"] = {**imager.virtual["instruments"]["slide"], "serial": 70000102}
    imager.virtual["light_path"] |= {"wafer": "wafer", "wafer_origin": "2 mm"}
    imager.bench["devices"]["wafer"] = {**imager.bench["devices"]["slide"], "port": "virtual:wafer"}
    imager.bench["optics"]["wafer"] = {axis: f"wafer.{axis}" for axis in "xyz"}
    del imager.bench["selectors"]["direction"], imager.bench["optics"]["stages"]["sensor"]
    del imager.virtual["light_path"]["sensor_stage"]
    device = imager.bench["selectors"]["device"]
    device["in"]["set"] |= {f"wafer.{axis}": "2 mm" for axis in "xyz"}
    row = {"from": "2 mm", "step": "1 mm", "points": 2}
    device["copy"] = {"set": dict(device["in"]["set"]), "grid": {"wafer.x": row, "wafer.y": dict(row)}}
    imager.start().calibrate("dark", "colour", "twin")
    plan = {"set": {**LIGHT, "object": "two"}, "sweep": [{"device": "copy-*"}], "compare": True}
    assert min(values_of(lab.run(plan), "pcc_capture_twin_sensor")) < 0.7

    imager.calibrate("wafer")
    found = record(lab, "wafer")
    assert np.degrees(found["rotation"]) == pytest.approx(0.4, abs=0.01)
    assert np.degrees(found["z_per_x"]) == pytest.approx(-0.3, abs=0.05)
    points = lab.run(plan)
    assert values_of(points, "device") == ["copy-1-1", "copy-1-2", "copy-2-1", "copy-2-2"]
    assert min(values_of(points, "pcc_capture_twin_sensor")) > 0.98

    in_the_run = lab.virtual.state("wafer")
    lab.cli("set", "device", "in")
    assert "copy-2-2" in lab.cli("set", "device", "copy-2-2")
    assert lab.virtual.state("wafer") == in_the_run


def test_a_run_rechecks_drift_and_pauses_past_its_limit(lab):
    imager = Imager(lab, {})
    imager.start().calibrate("dark", "colour", "registration")
    plan = {
        "set": {**LIGHT, "object": "two", "device": "in"},
        "sweep": [{"repeat": 3}],
        "compare": True,
        "drift": {"every": 2, "limit": "2 um"},
    }
    points = lab.run(plan)
    assert values_of(points, "object") == ["target", "two", "two", "target", "two"]
    assert [value is None for value in values_of(points, "pcc_capture_twin")] == [True, False, False, True, False]
    assert points[3]["values"]["drift"] < 0.3e-6

    imager.virtual["hidden"]["sensor_offset"] = ["4 um", "-3 um"]
    imager.start()
    assert "has drifted by" in lab.refusal("run", lab.write("plan.yaml", plan))
    assert lab.record(5, "status") == "paused"
    assert lab.column(5, "drift") == [pytest.approx(5e-6, abs=0.7e-6)]
    assert not lab.virtual.state("laser")["lit"]
    del imager.virtual["hidden"]["sensor_offset"]
    imager.start()
    lab.cli("resume", "5")
    assert lab.record(5, "status") == "completed"


def test_nothing_is_scored_at_another_gain_than_its_calibrations(lab):
    imager = Imager(lab, {})
    imager.bench["selectors"]["mode"] = {"usual": {"set": {"camera.gain": 1}}, "faint": {"set": {"camera.gain": 2}}}
    imager.start().calibrate("lag", "dark", "flat", "colour", "registration")
    plan = {"set": {**LIGHT, "object": "two"}, "compare": True}
    swept = lab.write("swept.yaml", {**plan, "sweep": [{"mode": ["usual", "faint"]}]})
    assert "hold for camera.gain = 1, not 2" in lab.refusal("run", swept)
    fixed = lab.write("fixed.yaml", {**plan, "set": {**plan["set"], "mode": "faint"}})
    assert "dark is stale" in lab.refusal("run", fixed)

    ahead = {"set": {"operator": "Wait", "camera.gain": 2}}
    first, second = (int(lab.cli("run", lab.write("plan.yaml", each), "--detach")) for each in (ahead, plan))
    wait_until(lambda: lab.attempt("confirm", first).returncode == 0)
    lab.wait_for(second, "failed")
    assert "hold for camera.gain = 1, not 2" in lab.record(second, "message")
    assert lab.record(second, "points") == 0
    lab.cli("set", "camera.gain", "1")
    lab.cli("resume", second)
    assert lab.record(second, "status") == "completed"


def test_the_polarizers_search_leaves_room_for_its_overshoot(lab):
    imager = Imager(lab, {"polarizer_zero": "20 deg"})
    imager.bench["devices"]["polarizer"]["limits"] = {"angle": ["-5 deg", "100 deg"]}
    imager.start().calibrate("dark", "polarizer")
    assert np.degrees(record(lab, "polarizer")["zero"]) == pytest.approx(45 - 20, abs=0.1)
    assert np.degrees(min(lab.column(2, "polarizer.angle", "asked"))) == pytest.approx(-4)
