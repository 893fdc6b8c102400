import json
import math
import time
from pathlib import Path

import pytest
import yaml
from benches import LIT, emulated_camera, emulated_laser, ideal, line, micrometres
from lab import points_in, values_of
from virtual_bench import wait_until

Y = {"y.position": ["0 um", "1 um"]}
X = {"x.position": ["0 um", "1 um", "2 um"]}


def visited(lab, plan):
    points = lab.run({"set": {}, "measure": ["meter"], **plan})
    axes = [name for name in ("y.position", "x.position") if name in points[0]["values"]]
    return list(zip(*(micrometres(values_of(points, name)) for name in axes), strict=True))


def test_the_documented_raster_lands_in_the_fixed_views(lab):
    bench = lab.write(
        "bench.yaml", "devices:\n  x: {driver: ideal-axis}\n  y: {driver: ideal-axis}\n  meter: {driver: ideal-meter}\n"
    )
    plan = (
        "name: raster\nsweep:\n  - y.position: [0 um, 5 um]\n"
        "  - x.position: {from: 0 um, to: 99 um, points: 100}\nmeasure: [meter]\n"
    )
    points = lab.run(plan, "--bench", bench)
    assert points[107] == {
        "run": 1,
        "point": 107,
        "values": {"y.position": 5e-6, "x.position": 7e-6, "meter.power": 1e-3},
    }
    assert lab.sql("SELECT * FROM runs") == [(1, "raster", "completed")]
    reported = {(1, point["point"], name, value) for point in points for name, value in point["values"].items()}
    assert set(lab.sql("SELECT * FROM results")) == reported
    assert not (lab.data / "lightbench.sock").exists()


def test_orders_and_ranges(lab):
    lab.start_daemon(ideal(lab))
    grid = [(y, x) for y in (0, 1) for x in (0, 1, 2)]
    assert visited(lab, {"sweep": [Y, X]}) == grid
    assert visited(lab, {"sweep": [Y, X], "snake": True}) == [(0, 0), (0, 1), (0, 2), (1, 2), (1, 1), (1, 0)]
    assert lab.column(2, "step", "about") == [0, 1, 2, 5, 4, 3]
    assert visited(lab, {"sweep": [{**Y, "x.position": ["4 um", "5 um"]}]}) == [(0, 4), (1, 5)]
    assert visited(lab, {"sweep": [{"repeat": 2}, Y]}) == [(0,), (1,), (0,), (1,)]

    def along(**keys):
        return [x for (x,) in visited(lab, {"sweep": [{"x.position": keys}]})]

    assert along(**{"from": "0.3 um", "to": "0 um", "step": "100 nm"}) == [0.3, 0.2, 0.1, 0]
    assert along(**{"from": "0 um", "to": "1 um", "step": "0.4 um"}) == [0, 0.4, 0.8]
    assert along(**{"from": "1 um", "to": "1 mm", "points": 4, "spacing": "log"}) == [1, 10, 100, 1000]

    first, again, other = (visited(lab, line(50, shuffle=seed)) for seed in (7, 7, 8))
    assert first == again != other
    assert sorted(first) == [(x,) for x in range(50)] != first


@pytest.mark.parametrize(
    "table",
    [
        "x.position,y.position\n1.5 um,2 um\n3 um,4 um\n",
        "\ufeffMy points\r\n\r\nX.Position (um);y.position [nm]\r\n1,5;2000\r\n\r\n3;4000\r\n",
    ],
)
def test_points_from_a_table(lab, table):
    lab.start_daemon(ideal(lab))
    lab.write("points.csv", table)
    assert visited(lab, {"sweep": [{"points": "points.csv"}]}) == [(2, 1.5), (4, 3)]


def test_bad_plans_are_refused_with_file_line_and_remedy(lab):
    lab.start_daemon(
        ideal(lab, x={"limits": {"position": ["0 um", "10 um"]}}, laser={"limits": {"power": {"max": "40 %"}}})
    )
    lab.write("points.csv", "x.position\n1 um\n11 um\n")
    cases = {
        "name: a\nswep: []": "plan.yaml:2: unknown key 'swep'. Did you mean 'sweep'?",
        "sweep:\n- x.positon: [1 um]": "plan.yaml:2: unknown key 'x.positon'. Did you mean 'x.position'?",
        "set:\n  x.position: 5": "plan.yaml:2: x.position: '5' has no unit. Write a length",
        "set:\n  x.position: 5 ms": "plan.yaml:2: x.position: '5 ms' is a time",
        "set:\n  laser.power: 41 %": "plan.yaml:2: laser.power: 41 % is past its limits. It may be 0 % to 40 %",
        "set:\n  meter.power: 1 mW": "plan.yaml:2: meter.power can only be read",
        "sweep:\n- x.position: {from: 0 um, to: 11 um, points: 3}": "plan.yaml:2: x.position: 11 um is past its limits",
        "sweep:\n- x.position: {from: 0 um, to: 1 um, step: 0 um}": "plan.yaml:2: this step never reaches the end",
        "sweep:\n- x.position: [1 um]\n  y.position: [1 um, 2 um]": "plan.yaml:2: x.position has 1 values and y",
        "set: {x.position: 1 um}\nsweep:\n- x.position: [1 um]": "plan.yaml:3: x.position is set in two places",
        "sweep:\n- x.position: []": "plan.yaml:2: this entry of the sweep has no values",
        "sweep:\n- points: points.csv": "points.csv:3: x.position: 11 um is past its limits",
        "sweep:\n- points: gone.csv": "plan.yaml:2: cannot read",
        "approach: {x.position: 2 um}\nsweep:\n- x.position: [5 um, 1 um]": "plan.yaml:3: the approach: x.position",
        "sweep:\n- repeat: 1e9\n- repeat: 1e9": "plan.yaml:3: the sweep has over 10^12 points",
        "name: a\nmeasure: [metre]": "plan.yaml:2: 'measure' cannot be 'metre'. Did you mean 'meter'?",
        "name: a\ncompare: true": "plan.yaml:2: the bench file has no 'optics' section",
    }
    for plan, message in cases.items():
        for command in ("check", "run"):
            refusal = lab.refusal(command, lab.write("plan.yaml", plan))
            assert message in refusal
            assert refusal.count("\n") == 1
    assert lab.sql("SELECT * FROM runs") == []


def test_bad_benches_are_refused_with_file_line_and_remedy(lab):
    axis = "devices:\n  x: {driver: ideal-axis}\n"
    cases = {
        "devices:\n  x: {driver: ideal-axes}": "bench.yaml:2: 'driver' cannot be 'ideal-axes'. Did you mean",
        "devices:\n  x: {driver: ideal-axis, move_time: 20}": "bench.yaml:2: move_time: '20' has no unit",
        axis + "  x: {driver: ideal-meter}": "bench.yaml:3: the key 'x' is repeated",
        "devices:\n  ../x: {driver: ideal-camera}": "bench.yaml:2: '../x' cannot be a name",
        f"devices:\n  laser: {{driver: nkt-superk, port: {lab.folder}/no-port}}": "bench.yaml:2: laser: ",
        axis
        + "keep_out:\n  wafer: {z.position: [0 um, 1 um]}": "bench.yaml:4: the bench has no parameter 'z.position'",
    }
    plan = lab.write("plan.yaml", line(2))
    for bench, message in cases.items():
        refusal = lab.refusal("run", plan, "--bench", lab.write("bench.yaml", bench))
        assert message in refusal
        assert refusal.count("\n") == 1


def test_keep_out_zones(lab):
    zones = {"wafer": {"x.position": ["2 um", "8 um"], "y.position": {"below": "5 um"}}}
    lab.start_daemon(ideal(lab, keep_out=zones))

    def refusal(*sweep):
        return lab.refusal("check", lab.write("plan.yaml", {"sweep": list(sweep)}))

    assert "would enter the keep-out zone 'wafer'" in lab.refusal("set", "x.position", "3 um")
    assert "would cross the keep-out zone 'wafer'" in lab.refusal("set", "x.position", "9 um")
    assert "would cross" in refusal({"x.position": ["1 um", "9 um"]})
    late = {"y.position": {"from": "900 um", "to": "4 um", "points": 4000}}
    assert "would enter" in refusal(late, {"x.position": {"from": "0 um", "to": "3 um", "points": 4000}})
    # Together they could cut the corner; y first is clear.
    lab.cli("set", "x.position", "9 um", "y.position", "6 um")
    assert lab.cli("get", "x.position") == "9 um\n"
    assert "could enter the keep-out zone" not in lab.attempt("home", "x").stderr
    lab.cli("set", "y.position", "0 um")
    assert "could enter the keep-out zone" in lab.refusal("home", "x")


def test_keep_out_zones_allow_for_a_motors_overshoot(lab):
    bench = yaml.safe_load(emulated_laser(lab).read_text())
    bench["keep_out"] = {"cable": {"polarizer.angle": {"below": "-10 deg"}}}
    lab.start_daemon(lab.write("bench.yaml", bench))
    assert "overshoot into the keep-out zone 'cable'" in lab.refusal("set", "polarizer.angle", "-9.5 deg")
    assert "overshoot" in lab.refusal("check", lab.write("plan.yaml", {"sweep": [{"polarizer.angle": ["-9.5 deg"]}]}))
    for angle in ("-8.9 deg", "-8.9 deg", "-8.5 deg"):
        lab.cli("set", "polarizer.angle", angle)


def test_a_least_distance_between_two_axes(lab):
    lab.start_daemon(ideal(lab, keep_out={"gap": {"x.position - y.position": {"below": "0 um"}}}))
    assert "would enter" in lab.refusal("set", "y.position", "1 um")
    assert visited(lab, {"sweep": [{"x.position": ["5 um", "9 um"], "y.position": ["4 um", "8 um"]}]}) == [
        (4, 5),
        (8, 9),
    ]


def test_an_approach_comes_from_one_side(lab):
    lab.start_daemon(ideal(lab, x={"move_time": "100 ms"}))
    lab.run({"approach": {"x.position": "1 um"}, "sweep": [{"x.position": ["5 um", "6 um", "2 um"]}]})
    times = lab.column(1, "time", "about")
    assert micrometres(lab.column(1, "x.position")) == [5, 6, 2]
    assert times[2] - times[1] >= 0.2


def test_interleaved_points_and_averaging(lab):
    lab.start_daemon(ideal(lab))
    reference = {"every": 3, "set": {"y.position": "9 um"}}
    points = lab.run(
        line(4, "camera", set={**LIT, "y.position": "0 um"}, dark={"every": 2}, reference=reference, average=3)
    )
    kinds = [point.get("kind", "") for point in points]
    assert kinds == ["dark", "reference", "", "", "dark", "", "reference", ""]
    assert values_of(points, "laser.emission") == ["off" if kind == "dark" else "on" for kind in kinds]
    assert micrometres(values_of(points, "y.position")) == [9 if kind == "reference" else 0 for kind in kinds]
    assert lab.sql("SELECT count(*) FROM frames") == [(24,)]


def test_automatic_exposure_keeps_radiometric_units(lab):
    lab.start_daemon(emulated_camera(lab))
    fixed = {
        "laser.emission": "on",
        "aotf.wavelength": "525 nm",
        "camera.exposure": "auto",
        "polarizer.angle": "45 deg",
    }
    slide = {"slide.x": "2 mm", "slide.y": "1 mm", "slide.z": "2 mm", "focus.position": "12 mm"}
    plan = {"set": {**fixed, **slide}, "sweep": [{"laser.power": ["40 %", "5 %"]}], "measure": ["camera"]}
    bright, dim = (point["values"] for point in lab.run(plan) if "kind" not in point)
    assert dim["camera.exposure"] > 3 * bright["camera.exposure"]
    assert bright["camera.clipped"] < 1e-3
    assert bright["camera.rate"] / dim["camera.rate"] == pytest.approx(8, rel=0.03)


def test_a_filter_tuned_by_hand_passes_light_in_every_run(lab):
    lab.start_daemon(emulated_laser(lab))
    lab.cli("set", "aotf.wavelength", "525 nm")
    for _ in range(2):
        assert values_of(lab.run({"set": LIT, "measure": ["aotf.output"]}), "aotf.output") == ["on"]


def test_read_backs_are_stored_apart_from_requests(lab):
    lab.run({"sweep": [{"polarizer.angle": ["10.000001 deg"]}]}, "--bench", emulated_laser(lab))
    (asked,), (found,) = lab.column(1, "polarizer.angle", "asked"), lab.column(1, "polarizer.angle")
    assert asked == pytest.approx(math.radians(10.000001), abs=1e-15)
    assert 0 < abs(found - asked) < 1e-5


def test_check_predicts_time_and_disk_without_moving(lab):
    lab.start_daemon(ideal(lab, x={"move_time": "20 ms"}, y={"move_time": "50 ms"}, meter={"exposure": "30 ms"}))
    plan = line(100, settle="10 ms")
    plan["sweep"].insert(0, {"y.position": ["1 um", "2 um"]})
    forecast = json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))
    assert forecast["points"] == 200
    assert forecast["seconds"] == pytest.approx(200 * 0.06 + 2 * 0.03, rel=0.02)
    assert lab.cli("get", "y.position") == "0 um\n"
    assert "the disk has" in lab.attempt("check", lab.write("plan.yaml", line(10**11, "camera"))).stderr


def test_ten_million_points_run_in_flat_memory(lab):
    daemon = lab.start_daemon(ideal(lab))
    lab.cli("run", lab.write("plan.yaml", line(10_000_000, shuffle=1)), "--detach")

    def memory_after(points):
        wait_until(lambda: lab.record(1, "points") > points, patience=120)
        return int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1]) * 4096

    early = memory_after(100_000)
    assert memory_after(600_000) - early < 30e6


def test_an_operator_step_waits_in_the_dark(lab):
    lab.start_daemon(emulated_laser(lab))
    plan = line(2, set=LIT)
    plan["sweep"].insert(0, {"operator": ["Put in layer A", "Put in layer B"]})
    command = lab.start("run", lab.write("plan.yaml", plan), "--json")
    for done, layer in ((0, "A"), (2, "B")):
        assert command.stderr.readline() == f"The light is off. Operator: Put in layer {layer}\n"
        command.stderr.readline()
        lab.cli("resume", 1, "--detach")
        time.sleep(0.1)
        assert not lab.virtual.state("laser")["lit"]
        assert lab.sql("SELECT status, points FROM run_records") == [("paused", done)]
        lab.cli("confirm")
    assert values_of(points_in(command.stdout.read()), "operator") == ["Put in layer A"] * 2 + ["Put in layer B"] * 2
    assert command.wait() == 0


def test_limits_allow_for_a_motors_overshoot(lab):
    bench = yaml.safe_load(emulated_laser(lab).read_text())
    bench["devices"]["polarizer"]["limits"] = {"angle": ["-10 deg", "90 deg"]}
    lab.start_daemon(lab.write("bench.yaml", bench))
    assert "would overshoot to -10.5 deg" in lab.refusal("set", "polarizer.angle", "-9.5 deg")
    assert "overshoot" in lab.refusal("check", lab.write("plan.yaml", {"sweep": [{"polarizer.angle": ["-9.5 deg"]}]}))
    for angle in ("-8.9 deg", "90 deg"):
        lab.cli("set", "polarizer.angle", angle)


def test_a_fault_in_the_fibre_section_shows_at_once(lab):
    fibre = {"axes": ["x.position", "laser.power"], "meter": "meter.power", "reach": "9 um", "spot": "3 um"}
    assert "laser.power is not a linear axis" in lab.refusal("devices", "--bench", ideal(lab, fibre=fibre))
