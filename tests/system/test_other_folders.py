"""One user's benches in several data folders, and a folder that goes away."""

import os
import shutil

import pytest
from benches import line
from lab import Lab
from virtual_bench import emulated, wait_until


@pytest.fixture
def shutter(lab):
    """It is on TCP, and outside any data folder."""
    with emulated("thorlabs-sc10", lab.folder, "--tcp", "--time-factor", "0.01") as instrument:
        yield instrument


@pytest.fixture
def other(lab):
    (lab.folder / "other").mkdir()
    made = Lab(lab.folder / "other", same_user_as=lab)
    yield made
    made.close()


def bench_on(lab, port, **keys):
    devices = {
        "shutter": {"driver": "thorlabs-sc10", "port": port, **keys},
        "x": {"driver": "ideal-axis"},
        "meter": {"driver": "ideal-meter"},
    }
    return lab.write("bench.yaml", {"devices": devices})


def start_long_wait(lab, shutter, *more):
    """A run that has its light on, and so far nothing to store."""
    command = lab.start("run", lab.write("plan.yaml", line(2, set={"shutter.open": "on"}, settle="100 s")), *more)
    wait_until(lambda: shutter.state()["lit"])
    return command


@pytest.mark.parametrize("there", ["nothing", "a store", "a daemon with no bench"])
def test_a_stop_that_finds_no_daemon_stops_the_users_other_benches(lab, other, shutter, there):
    if there != "nothing":
        other.start_daemon()
    if there == "a store":
        other.daemon.terminate()
        other.daemon.wait()
    start_long_wait(lab, shutter, "--bench", bench_on(lab, shutter.port))
    said = other.cli("stop")
    assert not shutter.state()["lit"]
    assert str(lab.data) in said and str(lab.folder / "bench.yaml") in said
    assert lab.record(1, "status") == "aborted"
    assert other.data.exists() == (there != "nothing")


def test_a_stop_leaves_the_benches_that_it_does_not_mean(lab, other, shutter):
    start_long_wait(lab, shutter, "--bench", bench_on(lab, shutter.port))
    other.start_daemon(other.write("bench.yaml", {"devices": {"x": {"driver": "ideal-axis"}}}))
    other.cli("stop")
    stranger = Lab(lab.folder / "stranger")
    assert "no other bench" in stranger.refusal("stop")
    assert shutter.state()["lit"]


@pytest.mark.parametrize("typed_in", ["its folder", "another folder"])
def test_a_stop_catches_a_command_whose_daemon_is_still_connecting(lab, other, shutter, typed_in):
    bench = bench_on(lab, shutter.port, timeout="10 s")
    shutter.command("delay instrument time=3s")
    command = lab.start("run", lab.write("plan.yaml", line(2, set={"shutter.open": "on"})), "--bench", bench)
    wait_until(lambda: shutter.state()["faults"])
    (lab if typed_in == "its folder" else other).cli("stop")
    assert "stopped" in command.communicate(timeout=30)[1]
    assert lab.sql("SELECT run FROM runs") == []
    lab.run(line(2), "--bench", bench)


@pytest.mark.parametrize("loss", ["deleted", "moved", "socket deleted"])
def test_a_run_whose_folder_goes_fails_dark(lab, shutter, loss):
    daemon = lab.start_daemon(bench_on(lab, shutter.port))
    command = start_long_wait(lab, shutter)
    if loss == "deleted":
        shutil.rmtree(lab.data)
    elif loss == "moved":
        lab.data.rename(lab.folder / "elsewhere")
    else:
        (lab.data / "lightbench.sock").unlink()
    wait_until(lambda: not shutter.state()["lit"], patience=3)
    errors = command.communicate(timeout=20)[1]
    assert command.returncode == 1 and "is failed" in errors and str(lab.data) in errors
    assert daemon.wait(timeout=20) == 1
    assert lab.data.exists() == (loss == "socket deleted")


def test_a_second_folder_is_refused_an_instrument_on_tcp(lab, other, shutter):
    lab.start_daemon(bench_on(lab, shutter.port))
    start_long_wait(lab, shutter)
    second = bench_on(other, shutter.port.replace("127.0.0.1", "localhost"))
    assert str(lab.data) in other.refusal("get", "x.position", "--bench", second)
    assert str(lab.data) in other.refusal("doctor", second, "--exercise", "--out", other.folder / "log")
    assert shutter.state()["lit"]

    lab.daemon.terminate()
    lab.daemon.wait()
    other.cli("get", "x.position", "--bench", second)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")
def test_a_shutter_that_another_user_is_connected_to_is_refused(lab, shutter):
    address = shutter.port.removeprefix("tcp://").replace(":", "/")
    connection = lab.spawn(["bash", "-c", f"exec 3<>/dev/tcp/{address}; echo; exec sleep 100"], user="nobody", cwd="/")
    assert connection.stdout.readline() == "\n"
    bench = bench_on(lab, shutter.port)
    assert "a program of the user nobody" in lab.refusal("get", "x.position", "--bench", bench)
    connection.kill()
    connection.wait()
    lab.cli("get", "x.position", "--bench", bench)
