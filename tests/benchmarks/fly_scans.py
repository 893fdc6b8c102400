"""Fly scans and steps on emulators that take their real time, beside `check` and the instruments' own time.

PYTHONPATH=tests/system python tests/benchmarks/fly_scans.py CASE [stepped]     (with the tests' Python packages)

CASE is turn, raster, slack, imager or kills. `slack` is the raster on a stage with play and a meter with a delay.
"""

import contextlib
import json
import math
import random
import statistics
import sys
import tempfile
import time

import yaml
from benches import LIT
from flying import FLANK, flying_bench, raster, true_angle, true_x
from imager import Imager
from lab import IMAGER, PROGRAMS, Lab
from virtual_bench import VirtualBench, wait_until

SAMPLE = 3e-3  # Of the meter, in seconds.


def travel(distance, speed, acceleration):
    ramp = speed / acceleration
    return distance / speed + ramp if distance > speed * ramp else 2 * math.sqrt(distance / acceleration)


def timed(lab, plan, limit):
    """Runs the plan, and returns its points' values."""
    plan = plan | ({"timing": "stepped"} if "stepped" in sys.argv else {})
    forecast = json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))
    began = time.monotonic()
    points = lab.run(plan)
    taken = time.monotonic() - began
    print(f"{taken:.1f} s, {taken / limit - 1:+.1%} on the limit of {limit:.1f} s")
    print(f"check: {forecast['seconds']:.1f} s, {forecast['seconds'] / taken - 1:+.1%}; {forecast['pace']}")
    print(f"{lab.log().count('goes back for it')} places were missed and flown again")
    return [point["values"] for point in points]


def describe(name, errors, unit):
    rms = math.sqrt(statistics.fmean(error**2 for error in errors))
    print(f"{name}: at most {max(map(abs, errors)):.3f} {unit}, {rms:.3f} rms")


def start(lab, bench):
    """Over loopback, at the serial links' pace. On a busy computer, a pseudo-terminal holds bytes back for many ms."""
    virtual, real = (yaml.safe_load(path.read_text()) for path in (lab.folder / "virtual.yaml", bench))
    for entry in virtual["instruments"].values():
        entry |= {"tcp": True, "latency": "1 ms"}
    folder = lab.folder / "emulators"
    folder.mkdir()
    emulators = lab.spawn([PROGRAMS / "lightbench-virtual", lab.write("virtual.yaml", virtual), "--folder", folder])
    assert emulators.stdout.readline() == "ready\n"
    for name, device in real["devices"].items():
        device["port"] = VirtualBench(folder).command(f"port {name}")["port"]
    del real["virtual"]
    lab.start_daemon(lab.write("bench.yaml", real))


def turn(lab):
    start(lab, flying_bench(lab, meter={"polarizer": "polarizer"}))
    sweep = [{"polarizer.angle": {"from": "0 deg", "to": "360 deg", "points": 361, "fly": True}}]
    points = timed(lab, {"set": LIT, "sweep": sweep, "measure": ["meter"]}, travel(360, 10, 10))
    angles = [point["polarizer.angle"] for point in points]
    true = [true_angle(point["meter.power"], angle) for point, angle in zip(points, angles, strict=True)]
    describe("stored less true", [math.degrees(a - b) for a, b in zip(angles, true, strict=True)], "deg")
    describe("true less asked", [math.degrees(angle) - asked for asked, angle in enumerate(true)], "deg")


def scan(lab):
    lab.cli("set", "stage.x=1mm")
    # A row at a sample for each point, and a step to the next.
    points = timed(lab, raster(100, 100, samples=1), 100 * (travel(0.1, 1e-3 / SAMPLE, 4) + travel(1e-3, 2, 4)))
    errors = [(point["stage.x"] - true_x(point["meter.power"])) * 1e6 for point in points]
    describe("stored less true", errors, "um")
    up, down = ([error for index, error in enumerate(errors) if index // 100 % 2 == odd] for odd in (0, 1))
    print(f"odd rows less even rows: {statistics.fmean(down) - statistics.fmean(up):+.3f} um")
    stated = [point.get("stage.x_error", math.inf) * 1e6 for point in points]
    beyond = sum(abs(error) > 2 * sigma for error, sigma in zip(errors, stated, strict=True))
    print(f"usual uncertainty {statistics.median(stated[:100]):.3f} um; {beyond} are off by over twice theirs")


def plain_raster(lab):
    start(lab, flying_bench(lab))
    scan(lab)


def slack(lab):
    section = {"sweep": {"stage.x": {"from": "860 um", "to": "1100 um", "points": 121}}, "measure": "meter"}
    start(lab, flying_bench(lab, meter={"spot": FLANK, "delay": "1.5 ms"}, emulated={"play": "2 um"}, delay=section))
    print(lab.cli("calibrate", "delay"))
    scan(lab)


def time_in_motion(lab, since):
    """For which any motor moved, by the emulators' trace."""
    total, moving, last = 0, {}, since
    for event in lab.virtual.events("state"):
        if event["time"] > since:
            total += (event["time"] - last) * any(moving.values())
            last = event["time"]
        moving[event["instrument"]] = any(value for key, value in event["detail"].items() if key.endswith("moving"))
    return total


def imager(lab):
    """The example's plans, with thin reliefs. It is calibrated at a hundredth of the time."""
    plans = [yaml.safe_load((IMAGER / f"{name}.yaml").read_text()) for name in ("wavelengths", "polarization")]
    bench = Imager(lab, {}, wavelengths=plans[0]["sweep"][1]["aotf.wavelength"]).start()
    bench.calibrate("dark", "colour", "registration")
    bench.virtual |= {"time_factor": 1, "trace": True}
    bench.start()
    lab.cli("set", "object=two", "device=in", "direction=forward")
    for plan in plans:
        forecast = json.loads(lab.cli("check", lab.write("plan.yaml", plan), "--json"))
        began, before = time.monotonic(), lab.virtual.state("camera")
        points = lab.run(plan)
        after = lab.virtual.state("camera")
        frames, rendering = (after[key] - before[key] for key in ("frames", "rendering"))
        taken = time.monotonic() - began - rendering
        # The laser's warm-up, and one frame a point with its readout.
        limit = time_in_motion(lab, began) + 0.2 + sum(point["values"]["camera.exposure"] + 0.02 for point in points)
        print(f"{plan['name']}: {taken:.1f} s, {taken / limit - 1:+.1%} on {limit:.1f} s")
        print(f"{frames:.0f} frames for {len(points)} points, and {rendering:.1f} s of rendering")
        run = points[0]["run"]
        print(
            f"{lab.record(run, 'ended') - lab.column(run, 'time', 'about')[-1]:.1f} s from the last exposure to the end"
        )
        print(f"check: {forecast['seconds']:.1f} s, {forecast['seconds'] / taken - 1:+.1%}; {forecast['pace']}")


def kills(lab):
    bench, dice, reported = flying_bench(lab), random.Random(1), {}
    lab.start_daemon(bench)
    command = lab.start("run", lab.write("plan.yaml", raster(40, 100, samples=2)), "--json")
    for _ in range(20):
        wait_until(lambda: lab.virtual.state("stage")["x_speed"] < 1e-3)
        time.sleep(dice.uniform(0, 1.5))
        wait_until(lambda: lab.virtual.state("stage")["x_speed"] < 1e-3)
        lab.daemon.kill()
        reported |= {point["point"]: point["values"] for point in map(json.loads, command.stdout)}
        wait_until(lambda: (stage := lab.virtual.state("stage"))["x_speed"] > 1e-3 and not stage["x_moving"])
        lab.start_daemon(bench)
        command = lab.start("resume", "1", "--json")
    command.communicate()
    positions, powers = lab.column(1, "stage.x"), lab.column(1, "meter.power")
    assert sorted(lab.column(1, "step", "about")) == list(range(4000))
    assert all(positions[number] == values["stage.x"] for number, values in reported.items())
    print(f"20 kills: each of 4000 steps is stored once, with the {len(reported)} that were reported before a kill")
    describe("stored less true", [(x - true_x(power)) * 1e6 for x, power in zip(positions, powers, strict=True)], "um")


with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(folder)) as made:
    {"turn": turn, "raster": plain_raster, "slack": slack, "imager": imager, "kills": kills}[sys.argv[1]](made)
