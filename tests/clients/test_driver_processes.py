"""A driver that the bench file names, and the daemon starts."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lightbench
import pytest
from benches import line
from lab import PROGRAMS, children_of
from lightbench.link import Link
from virtual_bench import wait_until

RIG = Path(__file__).with_name("started_rig.py")
LIT, MOVING = Path("lit"), Path("moving")


def bench_file(lab, command=(sys.executable, str(RIG)), **more):
    kinds = {"a": "meter", "b": "meter", "c": "meter", "shutter": "shutter", "slide": "axis"}
    devices = {
        name: {"driver": f"remote-{kind}", "address": "unix:rig.sock", "device": name} for name, kind in kinds.items()
    }
    devices["a"] |= {"command": command if isinstance(command, str) else list(command), **more}
    devices["shutter"]["timeout"] = "2 s"
    return lab.write("bench.yaml", {"devices": {**devices, "x": {"driver": "ideal-axis"}}})


def starts():
    """The driver and its keeper, for each start."""
    return [tuple(map(int, row.split())) for row in Path("pids").read_text().splitlines()]


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except OSError:
        return True


def all_have_ended():
    return all(has_ended(process) for start in starts() for process in start)


def guardian_of(daemon):
    return next(child for child in children_of(daemon.pid) if b"--guard" in Path(f"/proc/{child}/cmdline").read_bytes())


def kill(*processes):
    """All at once, so that none sees another go."""
    for order in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            os.kill(process, order)


def notes_left(lab):
    return [note for note in (lab.data / "lights").iterdir() if note.exists() and note.stat().st_size]


def test_a_driver_that_is_killed_or_hangs_is_replaced_and_ends_with_its_daemon(lab):
    lab.start_daemon(bench_file(lab))
    with lightbench.connect(lab.data) as bench:
        # One retry must do for all the devices of the process, and the gain is not in the plan.
        bench.set({"a.gain": 2, "b.gain": 3, "c.gain": 4})
        run = bench.submit({**line(30, set={"shutter.open": "on"}, retries=1), "measure": ["a", "b", "c"]})
        for point in run:
            if point.number == 2:
                os.kill(starts()[0][0], signal.SIGKILL)
        data = run.to_xarray()
        assert [set(data[f"{name}.power"].values) for name in "abc"] == [{2}, {3}, {4}]
        assert len(starts()) == 2

        bench.set("shutter.open", "on")
        os.kill(starts()[-1][0], signal.SIGSTOP)
        wait_until(lambda: not LIT.exists() and len(starts()) == 3, 60)
    lab.daemon.terminate()
    wait_until(all_have_ended)


def test_a_run_learns_of_a_restart_that_fell_between_its_calls(lab):
    lab.start_daemon(bench_file(lab))
    with lightbench.connect(lab.data) as bench:
        bench.set("b.gain", 3)
        with bench.adaptive({"measure": ["b"]}) as run:
            assert run.measure({"x.position": "1 um"})["b.power"].m_as("W") == 3
            os.kill(starts()[0][0], signal.SIGKILL)
            # The watch on the shutter starts it again.
            wait_until(lambda: len(starts()) == 2 and Path("rig.sock.log").read_text().count("ready") == 2, 60)
            assert run.measure({"x.position": "2 um"})["b.power"].m_as("W") == 3


def test_a_polled_axis_that_strays_is_halted(lab):
    assert "strayed" in lab.refusal("--bench", bench_file(lab), "set", "slide.position", "10 mm")
    assert not MOVING.exists()


def test_a_move_that_blocks_for_several_timeouts_is_no_hang(lab):
    lift = {"driver": "remote-axis", "address": "unix:rig.sock", "device": "lift", "timeout": "1 s"}
    lab.start_daemon(lab.write("bench.yaml", {"devices": {"lift": lift | {"command": [sys.executable, str(RIG)]}}}))
    lab.cli("set", "lift.position", "4 mm")
    assert lab.cli("get", "lift.position") == "4 mm\n"
    assert len(starts()) == 1


def test_the_doctor_moves_no_axis_whose_travel_is_unknown(lab):
    focus = {"driver": "remote-axis", "address": "unix:rig.sock", "device": "focus"}
    devices = {"focus": focus | {"command": [sys.executable, str(RIG)]}}
    devices["limited"] = focus | {"device": "limited", "limits": {"position": ["-1 mm", "0 mm"]}}
    lab.start_daemon(lab.write("bench.yaml", {"devices": devices}))
    report = lab.cli("doctor", "--move", "--out", lab.folder / "doctor.log")
    rows = {tuple(row.split()[:2]): row for row in report.splitlines()}
    assert "not moved" in rows["focus", "moving"]
    assert "'limits'" in report
    assert "-50 um and back" in rows["limited", "moving"]


@pytest.mark.parametrize("victims", ["daemon", "daemon driver", "daemon guardian keeper"])
def test_light_and_motion_end_whoever_is_killed(lab, victims):
    lab.start_daemon(bench_file(lab))
    ((driver, keeper),) = starts()
    processes = {"daemon": lab.daemon.pid, "guardian": guardian_of(lab.daemon), "driver": driver, "keeper": keeper}
    with lightbench.connect(lab.data) as bench, ThreadPoolExecutor() as pool:
        bench.set("shutter.open", "on")
        pool.submit(bench.set, "slide.position", "5 mm")
        wait_until(MOVING.exists)
        assert LIT.exists()
        kill(*(processes[name] for name in victims.split()))
    wait_until(lambda: not LIT.exists(), 60)
    if "driver" not in victims:
        wait_until(lambda: not MOVING.exists())
    if "guardian" not in victims:
        wait_until(lambda: not notes_left(lab))
    wait_until(all_have_ended)
    assert len(starts()) == (2 if "driver" in victims else 1)


def test_only_a_bench_file_that_the_user_names_has_its_command_run(lab):
    lab.cli("access")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    path = bench_file(lab)
    lab.start_daemon(None, "--listen", address)
    access = lab.data / "access"
    link = Link(address, (access / "token").read_text().strip(), (access / "certificate.pem").read_bytes())
    with pytest.raises(lightbench.Denied):
        link.call("Checkup.Diagnose", path=str(path))
    link.close()
    lab.daemon.terminate()
    lab.daemon.wait()
    assert not Path("pids").exists()

    # A data folder with a note in it may have come from anyone.
    lab.start_daemon(path)
    kill(guardian_of(lab.daemon), lab.daemon.pid)
    wait_until(all_have_ended)
    LIT.touch()
    assert "LIGHT MAY STILL BE ON" in lab.refusal("status")
    assert len(starts()) == 1
    assert lab.spawn([PROGRAMS / "lightbenchd", "--lights-off", "--bench", path, "--data", lab.data]).wait(60) == 0
    assert not LIT.exists()
    assert not notes_left(lab)
    wait_until(all_have_ended)


@pytest.mark.parametrize(
    ("command", "more", "cause"),
    [
        (["no-such-program"], {}, "cannot start no-such-program"),
        (
            ["sh", "-c", "echo the stage is switched off; exit 1"],
            {},
            "ended before it served: the stage is switched off",
        ),
        (["sh", "-c", "echo $$ $PPID >pids; exec sleep 100"], {"start_timeout": "1 s"}, "within its start_timeout"),
        ("python3 stage.py", {}, "no shell reads it"),
        (["true"], {"address": "127.0.0.1:7421"}, "needs a socket"),
    ],
)
def test_a_driver_that_does_not_start_is_explained(lab, command, more, cause):
    assert cause in lab.refusal("--bench", bench_file(lab, command, **more), "get", "a.gain")
    if "start_timeout" in more:
        wait_until(all_have_ended)
