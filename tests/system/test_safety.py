"""Light is on only while something live needs it. Times are as the emulator sees them."""

import os
import signal
import time

import pytest
import yaml
from benches import LIT, emulated_camera, emulated_laser, ideal, line
from console import Tab, open_console
from virtual_bench import wait_until

# The promises are 0.2 s and 3 s. On a quiet machine they hold with no slack.
SLACK = float(os.environ.get("LIGHTBENCH_DEADLINE_SLACK", "0.1"))
PROMPTLY = 0.2 + SLACK
EVENTUALLY = 3 + SLACK


def lit(lab):
    return lab.virtual.state("laser")["lit"]


def dark_after(lab, moment, limit):
    wait_until(lambda: not lit(lab))
    delay = lab.virtual.events("light_off")[-1]["time"] - moment
    print(f"light off after {delay:.3f} s")
    assert delay < limit


def dark_promptly_on(lab, command, client):
    """The client has connected already, so that the time which a program takes to start is left out."""
    moment = time.monotonic()
    client.call("Bench/Stop") if command == "stop" else client.call(f"Runs/{command.title()}", run=1)
    assert not lit(lab)
    dark_after(lab, moment, PROMPTLY)


def start_lit_run(lab, **more):
    command = lab.start("run", lab.write("plan.yaml", line(100_000, set=LIT, **more)))
    wait_until(lambda: lab.record(1, "points"))
    assert lit(lab)
    return command


def guardian_of(daemon):
    with open(f"/proc/{daemon.pid}/task/{daemon.pid}/children") as children:
        return int(children.read().split()[0])


def test_a_completed_run_ends_dark(lab):
    lab.run(line(3, set={**LIT, "aotf.wavelength": "525 nm"}), "--bench", emulated_laser(lab))
    assert len(lab.virtual.events("light_on")) == 1
    assert not lit(lab)
    assert lab.virtual.events("breach") == []


@pytest.mark.parametrize(("command", "status"), [("abort", "aborted"), ("stop", "aborted"), ("pause", "paused")])
def test_a_command_from_anyone_ends_the_light(lab, command, status):
    lab.start_daemon(emulated_laser(lab))
    start_lit_run(lab)
    dark_promptly_on(lab, command, Tab(open_console(lab)))
    assert lab.record(1, "status") == status


@pytest.mark.parametrize(
    ("how", "limit"), [(signal.SIGTERM, PROMPTLY), (signal.SIGKILL, EVENTUALLY), (signal.SIGSTOP, EVENTUALLY)]
)
def test_the_light_goes_with_the_daemon(lab, how, limit):
    bench = emulated_laser(lab)
    daemon = lab.start_daemon(bench)
    command = start_lit_run(lab)
    moment = time.monotonic()
    daemon.send_signal(how)
    dark_after(lab, moment, limit)
    daemon.wait(timeout=20)
    assert command.wait() == 1

    lab.start_daemon(bench)
    assert lab.record(1, "status") == "interrupted"
    time.sleep(0.3)
    assert len(lab.virtual.events("light_on")) == 1


def test_the_lasers_watchdog_serves_when_the_guardian_dies_too(lab):
    daemon = lab.start_daemon(emulated_laser(lab))
    start_lit_run(lab)
    daemon.send_signal(signal.SIGSTOP)
    moment = time.monotonic()
    os.kill(guardian_of(daemon), signal.SIGKILL)
    daemon.kill()
    dark_after(lab, moment, EVENTUALLY)
    assert lab.virtual.events("light_off")[-1]["detail"] == "watchdog"


def test_the_watchdog_is_fed_through_a_long_wait(lab):
    lab.run({"set": LIT, "settle": "2.6 s", "measure": ["meter"]}, "--bench", emulated_laser(lab))
    assert [event["detail"] for event in lab.virtual.events("light_off")] == ["command"]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, "interrupted"), (signal.SIGINT, "paused")])
def test_a_daemon_that_a_command_started_goes_with_it(lab, how, status):
    command = lab.start("run", lab.write("plan.yaml", line(100_000, set=LIT)), "--bench", emulated_laser(lab), "--json")
    command.stdout.readline()
    moment = time.monotonic()
    command.send_signal(how)
    dark_after(lab, moment, PROMPTLY)
    command.communicate(timeout=20)
    assert command.returncode != 0
    assert lab.record(1, "status") == status


def test_a_detector_that_stops_answering_times_out_by_name(lab):
    lab.start_daemon(emulated_camera(lab, timeout="1 s"))
    plan = {"set": LIT, "sweep": [{"repeat": 100_000}], "measure": ["camera"], "retries": 0}
    command = lab.start("run", lab.write("plan.yaml", plan))
    wait_until(lambda: lab.record(1, "points"))
    lab.virtual.command("hang camera")
    moment = time.monotonic()
    assert "ON" in lab.cli("status")
    dark_after(lab, moment + 1.02, PROMPTLY)
    assert command.wait() == 1
    assert (lab.record(1, "status"), lab.record(1, "cause")) == ("failed", "timeout")
    assert lab.record(1, "message").startswith("camera")


def test_a_driver_that_blocks_leaves_status_and_abort_answering(lab):
    lab.start_daemon(emulated_camera(lab, timeout="1000 s"))
    lab.virtual.command("hang camera")
    lab.cli("run", lab.write("plan.yaml", {"set": LIT, "measure": ["camera"]}), "--detach")
    wait_until(lambda: lit(lab))
    assert "ON" in lab.cli("status")
    dark_promptly_on(lab, "abort", Tab(open_console(lab)))
    assert lab.record(1, "status") == "aborted"


def test_a_failure_ends_the_light(lab):
    lab.start_daemon(emulated_laser(lab))
    plan = {"set": LIT, "sweep": [{"repeat": 100_000}, {"polarizer.angle": ["0 deg", "1 deg"]}], "retries": 0}
    command = lab.start("run", lab.write("plan.yaml", plan))
    wait_until(lambda: lab.record(1, "points"))
    moment = time.monotonic()
    lab.virtual.command("unplug polarizer")
    dark_after(lab, moment, PROMPTLY)
    assert command.wait() == 1
    assert "polarizer" in lab.record(1, "message")


def test_abort_during_warm_up_never_lights(lab):
    lab.start_daemon(emulated_laser(lab, time_factor=1))
    lab.cli("run", lab.write("plan.yaml", {"set": {**LIT, "polarizer.angle": "90 deg"}}), "--detach")
    wait_until(lambda: lab.cli("get", "polarizer.angle") != "0 deg\n")
    lab.cli("abort")
    time.sleep(0.5)
    resting = lab.cli("get", "polarizer.angle")
    time.sleep(0.3)
    assert lab.cli("get", "polarizer.angle") == resting != "90 deg\n"
    assert lab.virtual.events("light_on") == []


def test_light_by_hand_is_held_by_a_lease(lab):
    lab.start_daemon(emulated_laser(lab))
    holder = lab.start("set", "laser.power=30%", "laser.emission", "on")
    assert "until you press Ctrl-C" in holder.stderr.readline()
    assert "has control of the bench" in lab.refusal("set", "x.position", "1 um")
    assert "has control of the bench" in lab.refusal("run", lab.write("plan.yaml", line(2)))
    assert lab.cli("get", "laser.emission") == "on\n"
    time.sleep(5.3)
    assert lit(lab)
    moment = time.monotonic()
    holder.send_signal(signal.SIGINT)
    dark_after(lab, moment, PROMPTLY)
    assert holder.wait() == 0

    holder = lab.start("set", "laser.emission", "on")
    holder.stderr.readline()
    moment = time.monotonic()
    holder.kill()
    dark_after(lab, moment + 5, PROMPTLY)
    lab.cli("set", "x.position", "1 um")
    assert "lease lapsed" in lab.cli("log")


def test_stop_takes_the_light_from_its_holder(lab):
    lab.start_daemon(emulated_laser(lab))
    holder = lab.start("set", "laser.emission", "on")
    holder.stderr.readline()
    lab.cli("stop")
    assert not lit(lab)
    assert holder.wait() == 1


def test_a_run_has_sole_control(lab):
    lab.start_daemon(ideal(lab, meter={"exposure": "10 ms"}))
    lab.cli("run", lab.write("plan.yaml", line(100_000)), "--detach")
    assert "run 1 has control" in lab.refusal("set", "y.position", "1 um")
    assert lab.cli("get", "y.position") == "0 um\n"


def test_off_repeats_until_it_is_confirmed_and_is_loud_meanwhile(lab):
    lab.start_daemon(emulated_laser(lab))
    command = start_lit_run(lab)
    lab.virtual.command("unplug laser")
    assert "LIGHT MAY STILL BE ON" in lab.refusal("stop")
    assert "LIGHT MAY STILL BE ON" in lab.refusal("status")
    assert "LIGHT MAY STILL BE ON" in command.communicate()[1]
    assert "LIGHT MAY STILL BE ON" in lab.log()
    lab.virtual.command("replug laser")
    wait_until(lambda: lab.attempt("status").returncode == 0)
    assert not lit(lab)


def test_a_command_ends_while_its_guardian_goes_on_trying(lab):
    plan = lab.write("plan.yaml", line(100_000, set=LIT, retries=0))
    command = lab.start("run", plan, "--bench", emulated_laser(lab), "--json")
    command.stdout.readline()
    lab.virtual.command("unplug laser")
    assert "LIGHT MAY STILL BE ON" in command.communicate(timeout=60)[1]
    lab.virtual.command("replug laser")
    wait_until(lambda: not lit(lab))


def test_off_overtakes_a_request_whose_reply_is_lost(lab):
    lab.start_daemon(emulated_laser(lab, laser={"timeout": "5 s"}))
    start_lit_run(lab)
    client = Tab(open_console(lab))
    lab.virtual.command("drop laser")
    wait_until(lambda: lab.virtual.state("laser")["faults"] == 1)
    # A reply has been lost, and its request would wait 5 s for it.
    assert lit(lab)
    dark_promptly_on(lab, "abort", client)
    assert lab.virtual.events("light_off")[-1]["detail"] == "command"


def test_an_interlock_fails_the_run_and_is_reset_only_on_request(lab):
    lab.start_daemon(emulated_laser(lab))
    command = start_lit_run(lab)
    lab.virtual.command("set laser interlock open")
    assert "interlock" in command.communicate()[1]
    lab.virtual.command("set laser interlock closed")
    assert "reset-interlock laser" in lab.refusal("resume", 1)
    lab.cli("reset-interlock", "laser")
    assert not lit(lab)
    lab.cli("resume", 1, "--detach")
    wait_until(lambda: lit(lab))


def test_a_source_left_over_its_ceiling_is_not_lit(lab):
    lab.cli("set", "laser.power", "80 %", "--bench", emulated_laser(lab))
    lab.start_daemon(emulated_laser(lab, laser={"limits": {"power": {"max": "40 %"}}}))
    assert "over its ceiling of 40 %" in lab.refusal("set", "laser.emission", "on")
    assert lab.virtual.events("light_on") == []


def submit_with_a_slow_check(lab, *options):
    """Returns the command, once the check waits for the polarizer."""
    bench = yaml.safe_load(emulated_laser(lab).read_text())
    bench["devices"]["polarizer"]["timeout"] = "10 s"
    lab.start_daemon(lab.write("bench.yaml", bench))
    lab.virtual.command("delay polarizer time=4s")
    faults = lab.virtual.state("polarizer")["faults"]
    submission = lab.start("run", lab.write("plan.yaml", {"set": LIT, "measure": ["meter"]}), *options)
    wait_until(lambda: lab.virtual.state("polarizer")["faults"] > faults)
    return submission


def test_stop_catches_a_plan_that_is_still_being_checked(lab):
    submission = submit_with_a_slow_check(lab, "--detach")
    lab.cli("stop")
    assert submission.communicate()[0] == "1\n"
    assert lab.record(1, "status") == "aborted"
    assert lab.virtual.events("light_on") == []


def test_a_plan_whose_caller_gave_up_during_the_check_never_starts(lab):
    submit_with_a_slow_check(lab).kill()
    lab.run({"name": "next", "settle": "1 s", "set": {"polarizer.angle": "1 deg"}})
    assert lab.sql("SELECT name FROM runs") == [("next",)]
    assert lab.virtual.events("light_on") == []
