"""Fly scans, speeds and backlash, with the real drivers on emulators that take their real time."""

import json
import math
import statistics
import time

import pytest
import yaml
from benches import LIT, emulated_camera, micrometres
from console import Tab, open_console
from flying import PEAK, flying_bench, raster, row, true_angle, true_x
from test_safety import dark_promptly_on
from virtual_bench import wait_until

USUAL_SPEED = pytest.approx(2e-3)


def stored(lab, run, *names):
    """Of each point that has them all."""
    query = "SELECT point, value FROM results WHERE run = ? AND name = ? ORDER BY point"
    columns = [dict(lab.sql(query, run, name)) for name in names]
    return [[column[point] for column in columns] for point in columns[0] if all(point in each for each in columns)]


def assert_true_positions(lab, run, points):
    """Each is near its place, and as near to the truth as its uncertainty says."""
    found = stored(lab, run, "stage.x", "stage.x_error", "meter.power")
    assert len(found) == points
    for (x, error, power), asked in zip(found, lab.column(run, "stage.x", "asked"), strict=True):
        assert abs(x - asked) <= 0.5e-6
        assert abs(x - true_x(power)) <= 3 * error + 5e-9
    assert statistics.median(abs(x - true_x(power)) for x, _, power in found) < 0.15e-6


def start_in_place(lab, bench):
    lab.start_daemon(bench)
    lab.cli("set", "stage.x=980um")


def snaked(rows, points):
    return [1000 + (points - 1 - index if y % 2 else index) for y in range(rows) for index in range(points)]


@pytest.mark.parametrize(("time_factor", "latency"), [(1, "1 ms"), (1, "16 ms"), (0.01, "1 ms")])
def test_a_flown_raster_stores_where_each_reading_was_taken(lab, time_factor, latency):
    start_in_place(lab, flying_bench(lab, time_factor, stage={"backlash": "0 um"}, emulated={"latency": latency}))
    lab.run(raster(2, 20))
    assert micrometres(lab.column(1, "stage.x", "asked")) == snaked(2, 20)
    assert_true_positions(lab, 1, 40)
    assert statistics.median(lab.column(1, "stage.x_error")) < 0.4e-6
    assert lab.virtual.state("stage")["x_speed"] == USUAL_SPEED
    assert lab.virtual.events("breach") == []


def test_a_rotator_flies_to_the_end_of_its_limits_and_no_further(lab):
    bench = yaml.safe_load(flying_bench(lab, meter={"polarizer": "polarizer"}).read_text())
    bench["devices"]["polarizer"]["limits"] = {"angle": ["0 deg", "12 deg"]}
    lab.start_daemon(lab.write("bench.yaml", bench))
    plan = {
        "sweep": [{"polarizer.angle": {"from": "0 deg", "to": "12 deg", "points": 13, "fly": True}}],
        "measure": ["meter"],
    }
    forecast = json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))
    assert "flying polarizer.angle at 10 deg/s, its usual speed" in forecast["pace"]
    assert forecast["seconds"] == pytest.approx(2.2, abs=0.1)
    lab.run(plan)
    found = stored(lab, 1, "polarizer.angle", "polarizer.angle_error", "meter.power")
    assert [round(math.degrees(angle)) for angle, _, _ in found] == list(range(13))
    assert all(
        abs(angle - true_angle(power, angle)) < max(3 * error, math.radians(0.1)) for angle, error, power in found
    )
    assert math.degrees(lab.virtual.state("polarizer")["angle"]) == pytest.approx(12)


def test_run_up_and_run_out_stay_out_of_a_zone(lab):
    zone = {"stage.x": ["1012 um", "2 mm"], "stage.z": {"below": "1 mm"}}
    start_in_place(lab, flying_bench(lab, keep_out={"post": zone}))
    lab.run(raster(1, 10))
    assert lab.virtual.state("stage")["x"] == pytest.approx(1012e-6, abs=2e-9)
    across = {"stage.x": {"from": "1 mm", "to": "3 mm", "points": 2, "fly": True}}
    assert "cross the keep-out zone" in lab.refusal("check", lab.write("plan.yaml", raster(1, 2) | {"sweep": [across]}))


def test_a_fine_row_does_not_crawl_through_its_backlash(lab):
    start_in_place(lab, flying_bench(lab, emulated={"play": "2 um"}))
    fine = {"stage.x": {"from": "1000 um", "to": "1000.9 um", "points": 10, "fly": True}}
    plan = raster(2, 10, samples=12, snake=False)
    plan["sweep"][1] = fine
    # At 49 ms a point, the four run-ups and run-outs of 10 um would take 20 s.
    assert json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))["seconds"] < 3
    lab.run(plan)
    found = stored(lab, 1, "stage.x", "meter.power")
    assert [true_x(power) for _, power in found] == pytest.approx([x for x, _ in found], abs=0.05e-6)
    assert len(found) == 20


def test_darks_come_between_flights(lab):
    start_in_place(lab, flying_bench(lab, stage={"backlash": "2 um"}))
    points = lab.run(raster(1, 12, dark={"every": 6}))
    assert len(points) == 14
    assert lab.sql("SELECT point FROM point_values WHERE name = 'kind' AND value = 'dark'") == [(0,), (7,)]
    flown = stored(lab, 1, "stage.x", "stage.x_error", "meter.power")
    assert [round(true_x(power) * 1e6) for _, _, power in flown] == pytest.approx(snaked(1, 12), abs=1)
    assert len(lab.virtual.events("light_on")) == 2


def test_a_flight_at_a_new_exposure_gets_its_dark_level_first_and_is_stored_as_it_goes(lab):
    bench = yaml.safe_load(flying_bench(lab).read_text())
    bench["devices"]["camera"] = {"driver": "ideal-camera", "pixels": [8, 8]}
    start_in_place(lab, lab.write("bench.yaml", bench))
    sweep = [{"camera.exposure": ["1 ms", "100 ms"]}, row(100)]
    lab.start("run", lab.write("plan.yaml", {"set": LIT, "sweep": sweep, "dark": {"every": 500}, "measure": "camera"}))
    wait_until(lambda: (lab.record(1, "points") or 0) > 101)
    assert lab.record(1, "points") < 201
    assert lab.column(1, "camera.dark_level", "about")


def test_a_detector_that_is_slower_than_its_driver_says_slows_the_flight(lab):
    meter = {"delay": "25 ms", "spot": {"stage": "stage", "at": ["900 um"], "radius": "150 um"}}
    start_in_place(lab, flying_bench(lab, meter=meter, stage={"backlash": "0 um"}))
    lab.run(raster(1, 15, samples=1))
    assert "goes back for it" in lab.log()
    found = stored(lab, 1, "stage.x", "stage.x_error", "meter.power")
    assert [round(x * 1e6) for x, _, _ in found] == snaked(1, 15)
    assert all(abs(x - true_x(power)) <= 3 * error for x, error, power in found)


def test_faults_of_the_links_spoil_no_position(lab):
    start_in_place(lab, flying_bench(lab, stage={"backlash": "0 um"}))
    run = lab.start("run", lab.write("plan.yaml", raster(1, 90)))
    wait_until(lambda: lab.record(1, "points"))
    lab.virtual.command("corrupt stage chance=3%")
    lab.virtual.command("delay meter time=60ms")
    assert run.wait() == 0, run.stderr.read()
    assert lab.virtual.state("stage")["faults"] > 0
    assert_true_positions(lab, 1, 90)


def test_a_stop_in_flight_is_prompt_and_puts_the_speed_back(lab):
    start_in_place(lab, flying_bench(lab))
    tab = Tab(open_console(lab))
    lab.start("run", lab.write("plan.yaml", raster(1, 1000)))
    wait_until(lambda: lab.record(1, "points"))
    assert lab.cli("get", "stage.x_speed") == "2 mm/s\n"
    wait_until(lambda: lab.virtual.state("stage")["x_speed"] < 0.1e-3)
    dark_promptly_on(lab, "stop", tab)
    stage = lab.virtual.state("stage")
    assert (stage["x_moving"], stage["x_speed"]) == (0, USUAL_SPEED)


def test_kills_in_flight_lose_and_repeat_nothing_and_leave_the_usual_speed(lab):
    bench = flying_bench(lab, stage={"backlash": "0 um"})
    start_in_place(lab, bench)
    command = lab.start("run", lab.write("plan.yaml", raster(2, 60)), "--json")
    reported = {}
    for _ in range(2):
        point = json.loads(command.stdout.readline())
        reported[point["point"]] = point["values"]["stage.x"]
        wait_until(lambda: lab.virtual.state("stage")["x_speed"] < 0.1e-3)
        lab.daemon.kill()
        wait_until(lambda: (stage := lab.virtual.state("stage"))["x_speed"] == USUAL_SPEED and not stage["x_moving"])
        lab.start_daemon(bench)
        done = lab.record(1, "points")
        command = lab.start("resume", "1", "--json")
    assert done < 120
    assert command.wait() == 0
    assert micrometres(lab.column(1, "stage.x", "asked")) == snaked(2, 60)
    assert reported.items() <= dict(enumerate(lab.column(1, "stage.x"))).items()
    assert_true_positions(lab, 1, 120)


def row_shift(lab, run, points):
    """How much further along x the second row shows the peak than the first does, in micrometres."""
    found = stored(lab, run, "stage.x", "meter.power")
    up, down = (
        sum(x * power for x, power in half) / sum(power for _, power in half)
        for half in (found[:points], found[points:])
    )
    return (down - up) * 1e6


def test_calibration_finds_the_delay_and_the_play_and_rows_then_agree(lab):
    section = {
        "set": {"meter.samples": 6},
        "sweep": {"stage.x": {"from": "1 mm", "to": "1040 um", "points": 21}},
        "measure": "meter",
    }
    start_in_place(
        lab, flying_bench(lab, meter={"spot": PEAK, "delay": "8 ms"}, emulated={"play": "1.5 um"}, delay=section)
    )
    plan = raster(2, 41, samples=6)
    assert "may lag by up to its backlash of 10 um" in lab.attempt("check", lab.write("plan.yaml", plan)).stderr
    lab.cli("calibrate", "delay")
    found = {kind: json.loads(values)[kind] for kind, values in lab.sql('SELECT kind, "values" FROM calibrations')}
    assert found["play"] == pytest.approx(1.5e-6, abs=0.03e-6)
    # The samples fill the end of the call, so their middle is later than its middle by half the wait.
    assert found["delay"] == pytest.approx(4e-3, abs=1.5e-3)
    assert lab.attempt("check", lab.write("plan.yaml", plan)).stderr == ""
    lab.run(plan)
    assert abs(row_shift(lab, 2, 41)) < 0.15
    assert statistics.median(lab.column(2, "stage.x_error")[41:]) < 0.2e-6

    stepped = raster(2, 21, fly=False, samples=1)
    stepped["sweep"][1]["stage.x"]["to"] = "1040 um"
    lab.run(stepped)
    assert abs(row_shift(lab, 3, 21)) < 0.03


def test_calibration_refuses_a_signal_with_no_feature(lab):
    section = {"sweep": row(15), "measure": "meter"}
    lab.start_daemon(flying_bench(lab, 0.01, meter={"delay": "0 s"}, delay=section))
    assert "does not show the same peak or edge" in lab.refusal("calibrate", "delay")


def test_a_snaked_row_takes_up_backlash_once_and_says_how_far_it_may_be_off(lab):
    lab.start_daemon(flying_bench(lab, 0.01, emulated={"play": "2 um"}))
    lab.run(raster(3, 8, fly=False))
    lags = [round((true_x(power) - x) * 1e6, 1) for x, power in stored(lab, 1, "stage.x", "meter.power")]
    assert lags == [0] * 8 + [0, 1, 2, 2, 2, 2, 2, 0] + [0] * 8
    assert lab.column(1, "stage.x_error") == pytest.approx([10e-6 / math.sqrt(3)] * 6)
    lab.run(raster(2, 8, fly=False, approach={"stage.x": "1 um"}))
    assert all(abs(true_x(power) - x) < 5e-9 for x, power in stored(lab, 2, "stage.x", "meter.power"))


def test_speed_is_a_parameter(lab):
    lab.start_daemon(flying_bench(lab, stage={"limits": {"x_speed": {"max": "2 mm/s"}}}))
    assert "stage.x_speed" in lab.refusal("set", "stage.x_speed=2.2mm/s")
    plan = {"set": {"stage.x": "50 um", "stage.x_speed": "0.1 mm/s"}}
    forecast = json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))
    assert forecast["seconds"] == pytest.approx(0.55, abs=0.05)
    began = time.monotonic()
    lab.run(plan)
    assert time.monotonic() - began > 0.5
    assert lab.virtual.state("stage")["x_speed"] == pytest.approx(0.1e-3, rel=1e-3)
    assert lab.cli("get", "stage.x_speed") == "100 um/s\n"


def test_a_camera_and_a_further_reading_fly_together(lab):
    lab.start_daemon(emulated_camera(lab))
    place = {
        "slide.x": "0.5 mm",
        "slide.y": "1 mm",
        "slide.z": "2 mm",
        "carriage.position": "15 mm",
        "focus.position": "12 mm",
    }
    turn = {"polarizer.angle": {"from": "70 deg", "to": "110 deg", "points": 9, "fly": True}}
    settings = {**LIT, **place, "aotf.wavelength": "525 nm", "camera.exposure": "auto"}
    plan = {"set": settings, "sweep": [turn], "measure": ["camera", "camera.monitor_power"]}
    assert "cannot wait while camera.exposure is searched for" in lab.refusal("check", lab.write("plan.yaml", plan))
    settings["camera.exposure"] = "1 ms"
    lab.run(plan)
    found = stored(lab, 1, "polarizer.angle", "camera.monitor_power", "camera.mean")
    # The example's polarizer passes most at 43.3 degrees.
    shares = [power / math.cos(angle - math.radians(43.3)) ** 2 for angle, power, _ in found]
    assert shares == pytest.approx([shares[0]] * 9, rel=0.2)
    assert [mean for _, _, mean in found] == sorted((mean for _, _, mean in found), reverse=True)


def test_what_cannot_fly_is_refused_with_the_reason(lab):
    others = {"tunable": "ando-aq4321", "wheel": "thorlabs-ell14", "stage": "thorlabs-bsc203"}
    instruments = {name: {"emulate": it} for name, it in {"adapter": "prologix", **others}.items()}
    instruments["tunable"] |= {"behind": "adapter", "gpib": 24}
    lab.write("virtual.yaml", {"time_factor": 0.01, "instruments": instruments})
    devices = {name: {"driver": driver, "port": f"virtual:{name}"} for name, driver in others.items()}
    devices["stage"]["stage"] = "NanoMax-300"
    devices["tunable"] |= {"port": "virtual:adapter", "gpib": 24}
    devices["meter"] = {"driver": "ideal-meter"}
    lab.start_daemon(lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices}))

    def flown(name, first, last, **more):
        return {name: {"from": first, "to": last, "points": 5, "fly": True, **more}}

    for plan, reason in (
        ({"sweep": [flown("tunable.wavelength", "1540 nm", "1550 nm")]}, "no documented sweep"),
        ({"sweep": [flown("wheel.angle", "0 deg", "90 deg")]}, "cannot hold a speed"),
        ({"sweep": [flown("tunable.power", "1 mW", "2 mW")]}, "not a stage or a rotator"),
        ({"sweep": [flown("stage.x", "1 um", "9 um", spacing="log")]}, "evenly spaced"),
        ({"sweep": [row(5), {"repeat": 2}]}, "only the innermost entry"),
        ({"sweep": [row(5) | flown("stage.y", "1 um", "9 um")]}, "flies by itself"),
        ({"sweep": [row(5)], "shuffle": 1}, "Take out 'shuffle'"),
        ({"sweep": [row(5)], "approach": {"stage.x": "1 um"}}, "a run-up of its own"),
        ({"sweep": [row(5)], "measure": []}, "takes its speed from a detector"),
        ({"sweep": [row(5)]}, "not homed"),
    ):
        assert reason in lab.refusal("check", lab.write("plan.yaml", {"measure": ["meter"], **plan}))
    stepped = {"sweep": [flown("wheel.angle", "0 deg", "90 deg")], "measure": ["meter"], "timing": "stepped"}
    assert len(lab.run(stepped)) == 5
