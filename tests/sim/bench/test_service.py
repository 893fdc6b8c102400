"""lightbench-virtual as the daemon and users run it."""

import fcntl
import os
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from virtual_bench import PROGRAM, VirtualBench, emulated, wait_until

LASER = "instruments:\n  laser: {emulate: nkt-superk}\n"
EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
EMISSION_ON = bytes.fromhex("0D 0F A2 05 30 03 BC E1 0A")
ITS_ACK = bytes.fromhex("0D A2 0F 03 30 48 2F 0A")


@pytest.fixture
def folder(tmp_path):
    deep = tmp_path / ("deep " * 30) / "virtual"
    yield deep
    shutil.rmtree(deep, ignore_errors=True)


def start(file, folder, *options, **keywords):
    command = [PROGRAM, file, "--folder", folder, "--detach", *options]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **keywords)


def written(tmp_path, text):
    (tmp_path / "virtual.yaml").write_text(text)
    return tmp_path / "virtual.yaml"


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def turn_on(port):
    line = os.open(port, os.O_RDWR | os.O_NOCTTY)
    os.write(line, EMISSION_ON)
    assert select.select([line], [], [], 10)[0]
    assert os.read(line, 100) == ITS_ACK
    os.close(line)


def test_the_same_file_is_reattached_and_another_replaces_it(tmp_path, folder):
    bench = VirtualBench(folder)
    assert start(written(tmp_path, LASER), folder).returncode == 0
    first, asked = bench.pid(), time.monotonic()
    turn_on(folder / "laser")
    (event,) = wait_until(lambda: bench.events("light_on"))
    assert asked < event["time"] < time.monotonic()

    assert start(written(tmp_path, LASER), folder).returncode == 0
    assert (bench.pid(), bench.state("laser")["lit"]) == (first, 1)

    assert start(written(tmp_path, LASER + "seed: 2\n"), folder).returncode == 0
    wait_until(lambda: has_ended(first))
    assert bench.state("laser")["lit"] == 0


def test_starts_at_once_make_one_bench_also_after_a_kill(tmp_path, folder):
    command = [PROGRAM, written(tmp_path, LASER), "--folder", folder, "--detach"]
    for _ in range(2):
        assert [each.wait() for each in [subprocess.Popen(command) for _ in range(4)]] == [0] * 4
        turn_on(folder / "laser")
        os.kill(VirtualBench(folder).pid(), signal.SIGKILL)


def test_it_has_a_session_of_its_own_and_inherits_nothing(tmp_path, folder):
    reading, writing = os.pipe()
    assert start(written(tmp_path, LASER), folder, pass_fds=[writing]).returncode == 0
    os.close(writing)
    assert os.read(reading, 1) == b""
    pid = VirtualBench(folder).pid()
    assert os.getsid(pid) == pid
    shutil.rmtree(folder)
    wait_until(lambda: has_ended(pid))


def test_it_stays_while_a_client_holds_the_lock(tmp_path, folder):
    folder.mkdir(parents=True)
    with (folder / "clients").open("w") as clients:
        fcntl.flock(clients, fcntl.LOCK_SH)
        assert start(written(tmp_path, LASER), folder, "--idle", "200 ms").returncode == 0
        pid = VirtualBench(folder).pid()
        time.sleep(0.8)
        assert not has_ended(pid)
    wait_until(lambda: has_ended(pid))
    assert not (folder / "laser").is_symlink()


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("emulate: nkt-superk", "emulate: nkt-supperk", "Did you mean 'nkt-superk'"),
        ("pitch: 1.12 um", "pitch: 1.12", "has no unit"),
        ("slide: slide", "slide: polarizer", "needs 3 axes"),
        ("objects/two.png", "objects/too.png", "too.png"),
        ("objects/two.png", "../designs/imager/layer1.png", "28 x 28"),
        ("  laser: {", "  control: {", "cannot name a port"),
    ],
)
def test_a_bad_file_gets_one_message_and_leaves_the_running_bench(tmp_path, folder, right, wrong, message):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    file = tmp_path / "examples/imager/virtual.yaml"
    assert start(file, folder).returncode == 0
    text = file.read_text()
    file.write_text(text.replace(right, wrong))
    result = start(file, folder)
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"{file}:{text[: text.index(right)].count(chr(10)) + 1}: ")
    assert message in line
    assert VirtualBench(folder).state("camera")["frames"] == 0


def test_hidden_errors_are_drawn_by_the_seed(tmp_path, folder):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    file = tmp_path / "examples/imager/virtual.yaml"
    bench = file.read_text().partition("hidden:")[0]

    def drawn(seed, more=""):
        file.write_text(
            bench.replace("seed: 1", f"seed: {seed}") + f"hidden: {{{more} sensor_offset: {{within: 5 um}}}}"
        )
        assert start(file, folder).returncode == 0
        hidden = VirtualBench(folder).command("hidden")
        return hidden["sensor_offset.x"], hidden["sensor_offset.y"]

    assert drawn(1) == drawn(1, "etch: {within: 5 %},") != drawn(2)
    assert 0 < abs(drawn(3)[0] - drawn(3)[1]) < 10e-6


def test_a_lone_emulator_outlives_its_clients(tmp_path):
    with emulated("nkt-superk", tmp_path) as it:
        for _ in range(2):
            turn_on(it.port)
        wait_until(lambda: it.state()["lit"])
        with pytest.raises(AssertionError, match="Did you mean 'drop'"):
            it.command("dorp instrument")
