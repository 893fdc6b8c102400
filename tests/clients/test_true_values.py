"""What a run stores is what the bench did, or it is absent with its cause. The devices misbehave on cue."""

import math
import threading
from pathlib import Path

import lightbench
import numpy as np
import pytest
from benches import line, micrometres
from lab import points_in, values_of
from lightbench import drivers
from virtual_bench import wait_until


class Stage(drivers.Axis):
    unit = "mm"
    travel = (0, 25)
    at = 0.0
    obstacle = 25.0
    unhomed = False

    def move(self, position):
        self.at = min(position, self.obstacle)

    def position(self):
        return self.at

    def halt(self):
        pass

    def home(self):
        pass

    def needs_homing(self):
        return self.unhomed


class Lamp(drivers.Source):
    unit = "mW"
    power_limits = (0, 10)
    level = 0.0
    lit = False

    def set_lit(self, on):
        self.lit = on

    def is_lit(self):
        return self.lit

    def set_power(self, power):
        self.level = power

    def power(self):
        return self.level


class Screen(drivers.Projector):
    shape = (8, 8)
    pattern = None

    def show(self, pattern):
        self.pattern = pattern

    def is_showing(self):
        return self.pattern is not None


class Meter(drivers.Meter):
    """It reads `truth(n)` the nth time."""

    unit = "mW"
    settings = (drivers.Setting("room", unit="K", writable=False),)

    def __init__(self, truth=lambda _: 1, temperature=lambda _: 293):
        self.truth, self.temperature, self.count, self.asked = truth, temperature, 0, 0

    def measure(self):
        self.count += 1
        return self.truth(self.count)

    @property
    def room(self):
        self.asked += 1
        return self.temperature(self.asked)


class Camera(drivers.Camera):
    """A spot of `rate()` counts a second on average, over a dark current and an offset."""

    shape = (64, 64)
    bits = 12
    pitch = "2 um"
    DARK_CURRENT = 40

    def __init__(self, rate, width=14):
        y, x = np.indices(self.shape) - 31.5
        spot = np.exp(-(x**2 + y**2) / (2 * width**2))
        self.rate, self.spot, self.noise = rate, spot / spot.mean(), np.random.default_rng(1)

    def capture(self, seconds):
        counts = 100 + (self.DARK_CURRENT + self.rate() * self.spot) * seconds + self.noise.normal(0, 2, self.shape)
        return np.clip(np.rint(counts), 0, 4095).astype(np.uint16)


@pytest.fixture
def start(lab):
    """Serves the devices from threads, and starts a daemon on them. `keys` has further keys by device."""
    stop, threads = threading.Event(), []

    def start(keys=(), **devices):
        entries = {"x": {"driver": "ideal-axis"}}
        for name, device in devices.items():
            threads.append(threading.Thread(target=drivers.serve, args=(device, f"unix:{name}"), kwargs={"stop": stop}))
            threads[-1].start()
            wait_until(Path(name).exists)
            kind = type(device).__mro__[1].__name__.lower()
            entries[name] = {"driver": f"remote-{kind}", "address": f"unix:{name}", **dict(keys).get(name, {})}
        lab.start_daemon(lab.write("bench.yaml", {"devices": entries}))

    yield start
    lab.close()
    stop.set()
    for thread in threads:
        thread.join()


def save_pattern(name, image):
    np.save(name, image)
    return name


def test_an_axis_that_stops_short_or_stays_unhomed_is_an_error(lab, start):
    stage = Stage()
    start(stage=stage, meter=Meter())
    stage.obstacle = 4
    assert "stage.position reads 4 mm, but was set to 10 mm" in lab.refusal("set", "stage.position", "10 mm")
    plan = {"sweep": [{"stage.position": ["1 mm", "2 mm", "10 mm"]}], "measure": ["meter"]}
    assert "reads 4 mm" in lab.refusal("run", lab.write("plan.yaml", plan))
    assert lab.column(1, "stage.position") == pytest.approx([1e-3, 2e-3])
    stage.unhomed = True
    assert "stage.position is still not homed" in lab.refusal("home")


def test_a_coarse_axis_is_given_a_tolerance(lab, start):
    stage = Stage()
    start({"stage": {"tolerance": {"position": "0.1 mm"}}}, stage=stage)
    stage.obstacle = 4
    assert lab.cli("set", "stage.position", "4.05 mm") == "stage.position = 4 mm\n"
    assert "reads 4 mm" in lab.refusal("set", "stage.position", "4.2 mm")


def test_a_setting_that_the_instrument_ignores_is_an_error(lab, start):
    lamp = Lamp()
    lamp.set_power = lambda _: None
    start(lamp=lamp)
    assert "lamp.power reads 0 mW, but was set to 5 mW" in lab.refusal("set", "lamp.power", "5 mW")


@pytest.mark.parametrize("what", ["power", "position", "pattern"])
@pytest.mark.parametrize("when", [25, 59])
def test_points_since_a_setting_changed_by_itself_are_taken_again(lab, start, what, when):
    lamp, stage, screen = Lamp(), Stage(), Screen()
    meddled = {"power": (lamp, "level", 2), "position": (stage, "at", 1), "pattern": (screen, "pattern", None)}

    def truth(count):
        if count == when:
            setattr(*meddled[what])
        return lamp.level * stage.at * (screen.pattern is not None)

    start(lamp=lamp, stage=stage, screen=screen, meter=Meter(truth))
    fixed = {"lamp.power": "4 mW", "stage.position": "3 mm", "screen.pattern": save_pattern("on.npy", np.ones((8, 8)))}
    points = lab.run(line(60, set={**fixed, "lamp.emission": "on"}))
    assert micrometres(values_of(points, "x.position")) == list(range(60))
    assert values_of(points, "meter.power") == pytest.approx([12e-3] * 60)
    assert values_of(points, "lamp.power") == pytest.approx([4e-3] * 60)


def test_a_change_is_found_before_the_sweep_overwrites_it(lab, start):
    lamp = Lamp()

    def truth(count):
        if count == 9:
            lamp.level = 1
        return lamp.level

    start(lamp=lamp, meter=Meter(truth))
    plan = line(10, retries=0)
    plan["sweep"].insert(0, {"lamp.power": ["4 mW", "5 mW"]})
    assert "lamp.power reads 1 mW, but was set to 4 mW" in lab.refusal("run", lab.write("plan.yaml", plan))
    lab.cli("resume", 1)
    assert lab.column(1, "meter.power") == pytest.approx([4e-3] * 10 + [5e-3] * 10)


def test_a_reading_that_is_nan_is_absent_with_its_cause(lab, start):
    start(meter=Meter(lambda count: math.nan if count == 3 else 1, lambda count: math.inf if count == 5 else 293))
    points = lab.run({**line(6), "measure": ["meter", "meter.room"]})
    assert values_of(points, "meter.power") == [1e-3, 1e-3, None, 1e-3, 1e-3, 1e-3]
    assert values_of(points, "meter.room") == [293, 293, 293, 293, None, 293]
    faults = {point["point"]: point["fault"] for point in points if "fault" in point}
    assert faults == {2: "no meter.power: meter: the meter reads nan", 4: "no meter.room: meter: room reads inf"}
    lab.cli("verify")


def test_a_long_streak_of_nan_stops_the_run_and_it_resumes(lab, start):
    meter = Meter(lambda count: math.nan if count > 2 else 1)
    start(meter=meter)
    assert "meter.power has had no value for 10 points" in lab.refusal("run", lab.write("plan.yaml", line(50)))
    assert lab.record(1, "points") == 12
    meter.truth = lambda _: 2
    assert values_of(points_in(lab.cli("resume", 1, "--json")), "meter.power") == [2e-3] * 38


@pytest.mark.parametrize("darks", [{}, {"dark": {"every": 1}}, {"dark": {"every": 3}}])
def test_rates_hold_through_extinction(lab, start, darks):
    lamp = Lamp()
    rates = {8: 20_000, 1: 500, 0: 0}
    start(lamp=lamp, camera=Camera(lambda: lamp.lit * rates[lamp.level]))
    order = [8, 0, 8, 1, 0, 8]
    plan = {
        "set": {"lamp.emission": "on", "camera.exposure": "auto"},
        "sweep": [{"lamp.power": [f"{level} mW" for level in order]}],
        "measure": ["camera"],
    }
    points = [point for point in lab.run({**plan, **darks}) if "kind" not in point]
    assert max(values_of(points, "camera.exposure")) == 10
    assert values_of(points, "camera.rate") == pytest.approx([rates[level] for level in order], rel=0.002, abs=0.1)


def test_rates_hold_over_a_sweep_of_exposures(lab, start):
    lamp = Lamp()
    start(lamp=lamp, camera=Camera(lambda: lamp.lit * 100))
    plan = {"set": {"lamp.emission": "on"}, "sweep": [{"camera.exposure": ["5 s", "1 s", "3 s", "4 s"]}]}
    points = lab.run({**plan, "measure": ["camera"], "dark": {"every": 10}})
    assert values_of(points[1:], "camera.rate") == pytest.approx([100] * 4, rel=0.002)


@pytest.mark.parametrize(("width", "rate", "share"), [(14, 1e7, "100 %"), (14, 1e4, ""), (1.2, 1e3, "")])
def test_a_frame_that_clips_has_a_fault_in_place_of_a_rate(lab, start, width, rate, share):
    lamp = Lamp()
    start(lamp=lamp, camera=Camera(lambda: lamp.lit * rate, width))
    plan = {"set": {"lamp.emission": "on", "camera.exposure": "1 s"}, "measure": ["camera"], "dark": {"every": 1}}
    _, point = lab.run(plan)
    assert "camera.rate" not in point["values"]
    assert f"{share} of the pixels clip" in point["fault"]


def test_a_pattern_is_set_from_a_file_unless_it_is_grey(lab, start):
    screen = Screen()
    start(screen=screen)
    stripes = np.indices((8, 8))[1] % 2

    def pgm(image, white=255):
        Path("pattern.pgm").write_bytes(b"P5 8 8 %d\n" % white + image.astype(">u2" if white > 255 else "u1").tobytes())
        return "pattern.pgm"

    def plan(name):
        return lab.write("plan.yaml", {"set": {"screen.pattern": name}})

    for make in (
        lambda: pgm(np.full((8, 8), 50)),
        lambda: pgm(stripes * 50),
        lambda: pgm(stripes * 255, 65535),
        lambda: save_pattern("pattern.npy", np.full((8, 8), 0.2)),
    ):
        assert "grey" in lab.refusal("run", plan(make()))
        assert "grey" in lab.refusal("set", "screen.pattern", make())
    with lightbench.connect(lab.data) as bench, pytest.raises(lightbench.BadInput, match="grey"):
        bench.show(np.full((8, 8), 0.2))
    assert screen.pattern is None
    for make in (lambda: pgm(stripes), lambda: pgm(stripes * 255), lambda: save_pattern("pattern.npy", stripes * 255)):
        screen.pattern = None
        assert "x.position = 2 um" in lab.cli("set", "screen.pattern", make(), "x.position", "2 um")
        np.testing.assert_array_equal(screen.pattern, stripes)
