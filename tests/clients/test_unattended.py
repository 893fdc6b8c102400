"""Light and motion when a script, a person or a driver in Python does not keep pace."""

import os
import pty
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightbench
import pytest
from benches import LIT, emulated_laser, ideal, line
from lightbench import drivers
from test_guardian import SHUTTER, bench_with, crash, is_open, start_run
from virtual_bench import wait_until


@pytest.fixture
def serve():
    """Serves a device from a thread, and gives its entry for the bench file."""
    stop = threading.Event()
    threads = []

    def start(device, kind):
        threads.append(
            threading.Thread(target=drivers.serve, args=(device, f"unix:{kind}.sock"), kwargs={"stop": stop})
        )
        threads[-1].start()
        wait_until(Path(f"{kind}.sock").exists)
        return {"driver": f"remote-{kind}", "address": f"unix:{kind}.sock"}

    yield start
    stop.set()
    for thread in threads:
        thread.join()


class Shutter(drivers.Shutter):
    lit = False

    def set_lit(self, on):
        self.lit = on

    def is_lit(self):
        return self.lit


class SlowStage(drivers.Axis):
    """Reading its `gain` holds up every other call until `free` is set."""

    unit = "mm"
    travel = (0, 25)
    settings = (drivers.Setting("gain", writable=False),)

    def __init__(self, homed):
        self.homed = homed
        self.at = 0
        self.begun = []
        self.busy = threading.Event()
        self.free = threading.Event()
        self.free.set()

    @property
    def gain(self):
        self.busy.set()
        self.free.wait(20)
        return 1

    def move(self, position):
        self.begun.append("move")
        self.at = position

    def home(self):
        self.begun.append("home")
        self.homed = True

    def needs_homing(self):
        return not self.homed

    def position(self):
        return self.at

    def halt(self):
        pass


def test_a_remote_shutter_closes_when_daemon_and_guardian_vanish(lab, serve):
    shutter = Shutter()
    daemon = lab.start_daemon(lab.write("bench.yaml", {"devices": {"shutter": serve(shutter, "shutter")}}))
    lab.start("set", "shutter.open", "on")
    wait_until(lambda: shutter.lit)
    time.sleep(2.5)
    assert shutter.lit, "the daemon feeds the watchdog"
    daemon.send_signal(signal.SIGSTOP)
    os.kill(int(Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()[0]), signal.SIGKILL)
    daemon.kill()
    wait_until(lambda: not shutter.lit, patience=3)


@pytest.mark.parametrize("command", ["home", "home by name", "move"])
def test_nothing_starts_after_a_stop_that_came_after_it(lab, serve, command):
    stage = SlowStage(homed=command == "move")
    lab.start_daemon(lab.write("bench.yaml", {"devices": {"stage": {**serve(stage, "axis"), "timeout": "30 s"}}}))
    with lightbench.connect(lab.data) as bench, ThreadPoolExecutor() as threads:
        stage.free.clear()
        threads.submit(bench.get, "stage.gain")
        assert stage.busy.wait(20)
        actions = {
            "home": bench.home,
            "home by name": lambda: bench.home("stage"),
            "move": lambda: bench.set("stage.position", "1 mm"),
        }
        waiting = threads.submit(actions[command])
        time.sleep(0.5)
        lab.cli("stop")
        stage.free.set()
        outcome = waiting.exception(20)
        bench.get("stage.gain")
        time.sleep(0.1)
        assert stage.begun == []
        assert isinstance(outcome, lightbench.Cancelled)
        actions[command]()
        assert len(stage.begun) == 1


@pytest.mark.parametrize("ended", ["stop", "daemon killed"])
def test_a_move_that_misses_its_halt_is_halted_again(lab, serve, ended):
    class Sluggish(SlowStage):
        """Its motor starts late, and a halt before that is lost."""

        def move(self, position):
            self.busy.set()
            time.sleep(1)
            self.free.clear()
            self.begun.append("halted" if self.free.wait(5) else "arrived")

        def halt(self):
            self.free.set()

    stage = Sluggish(homed=True)
    lab.start_daemon(lab.write("bench.yaml", {"devices": {"stage": serve(stage, "axis")}}))
    lab.start("set", "stage.position", "1 mm")
    assert stage.busy.wait(20)
    lab.cli("stop") if ended == "stop" else lab.daemon.kill()
    assert wait_until(lambda: stage.begun) == ["halted"]


@pytest.mark.parametrize("settle", ["0 s", "100 s"])
def test_a_source_that_is_turned_over_its_ceiling_goes_off_and_fails_the_run(lab, serve, settle):
    class Lamp(Shutter, drivers.Source):
        unit = "mW"
        power_limits = (0, 10)
        level = 0

        def set_power(self, power):
            self.level = power

        def power(self):
            return self.level

    lamp = Lamp()
    devices = {
        "lamp": {**serve(lamp, "source"), "limits": {"power": {"max": "2 mW"}}},
        "x": {"driver": "ideal-axis"},
        "meter": {"driver": "ideal-meter"},
    }
    lab.start_daemon(lab.write("bench.yaml", {"devices": devices}))
    plan = line(100_000, set={"lamp.power": "2 mW", "lamp.emission": "on"}, settle=settle)
    command = lab.start("run", lab.write("plan.yaml", plan))
    wait_until(lambda: lamp.lit)
    time.sleep(0.4)
    assert lamp.lit, "the ceiling itself is allowed"
    lamp.level = 8
    wait_until(lambda: not lamp.lit, patience=1)
    assert "8 mW, over its ceiling of 2 mW" in command.communicate(timeout=20)[1]
    assert lab.record(1, "status") == "failed"
    assert max(lab.column(1, "lamp.power"), default=0) <= 2e-3


@pytest.fixture
def impatient(lab):
    """A bench whose light goes off after a second with no command."""
    path = emulated_laser(lab)
    lab.start_daemon(lab.write("bench.yaml", path.read_text() + "idle_timeout: 1 s\n"))
    with lightbench.connect(lab.data) as bench:
        yield bench


def is_lit(lab):
    return lab.virtual.state("laser")["lit"]


def test_the_light_of_an_idle_script_goes_off_and_the_script_hears_of_it(lab, impatient):
    impatient.set(LIT)
    for _ in range(15):
        impatient.get("meter.power")
        time.sleep(0.1)
    assert is_lit(lab), "a script that reads is not idle"
    with lightbench.connect(lab.data) as onlooker:
        wait_until(lambda: onlooker.get("laser.emission") == "off", patience=3)
    assert impatient.get("laser.emission") == "off"
    with pytest.raises(lightbench.Cancelled, match="1 s with no command"):
        impatient.get("meter.power")
    assert "idle timeout" in lab.cli("log")
    impatient.set(LIT)
    impatient.get("meter.power")
    assert is_lit(lab)


def test_an_adaptive_run_waits_in_the_dark_for_an_idle_script(lab, impatient):
    with impatient.adaptive({"set": LIT, "measure": ["meter"]}) as run:
        run.measure({"x.position": "1 um"})
        wait_until(lambda: not is_lit(lab), patience=3)
        run.measure({"x.position": "2 um"})
        assert len(lab.virtual.events("light_on")) == 2
    assert run.status == "completed"


def test_a_slow_point_of_a_plan_is_not_idleness(lab, impatient):
    impatient.run({"set": LIT, "settle": "1.5 s", "measure": ["meter"]}, progress=False)
    assert len(lab.virtual.events("light_on")) == 1


def test_the_idle_timeout_is_a_time_above_zero(lab):
    assert "idle_timeout" in lab.refusal("devices", "--bench", ideal(lab, idle_timeout="0 s"))


@pytest.mark.parametrize("keyboard", [pty.openpty, lambda: os.pipe()[::-1]], ids=["terminal", "pipe"])
def test_only_enter_after_the_prompt_confirms_a_step(lab, bench, keyboard):
    keys, stdin = keyboard()
    plan = {"sweep": [{"operator": ["Mount a", "Mount b"]}], "measure": ["meter"]}
    code = f"import lightbench; lightbench.connect({str(lab.data)!r}).run({plan!r}, progress=False)"
    script = lab.spawn([sys.executable, "-u", "-c", code], stdin=stdin)
    try:
        assert "Mount a\n" in iter(script.stdout.readline, "")
        os.write(keys, b"\n\n")
        assert "Mount b\n" in iter(script.stdout.readline, "")
        time.sleep(0.5)
        assert (lab.record(1, "status"), lab.record(1, "points")) == ("paused", 1)
        os.write(keys, b"\n")
        assert script.wait(timeout=20) == 0
    finally:
        os.close(keys)
        os.close(stdin)


def test_connecting_puts_out_light_that_a_daemon_and_its_guardian_left(lab):
    lab.start_daemon(bench_with(lab, shutter=SHUTTER))
    start_run(lab)
    crash(lab, with_guardian=True)
    assert is_open(lab)
    with pytest.raises(lightbench.LinkLost, match="no daemon serves"):
        lightbench.connect(lab.data)
    assert not is_open(lab)
