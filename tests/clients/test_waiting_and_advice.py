"""A client says why nothing happens, and advises only what will work."""

import signal
import subprocess
import sys
import time

import lightbench
import numpy as np
import pytest
from benches import ideal, line
from imager import Imager
from PIL import Image
from virtual_bench import wait_until


def test_a_second_run_says_that_it_waits_and_then_that_it_is_held(lab):
    bench = ideal(lab, x={"move_time": "50 ms"})
    first = lab.start("run", lab.write("long.yaml", line(2000)), "--bench", bench, "--json")
    first.stdout.readline()
    second = lab.start("run", lab.write("short.yaml", line(2)), "--bench", bench)
    wait_until(lambda: lab.record(2, "status"))
    time.sleep(1.5)
    first.send_signal(signal.SIGINT)
    lab.wait_for(1, "paused")
    time.sleep(1.5)
    lab.cli("resume", 2)
    errors = second.communicate(timeout=30)[1]
    assert "waits for the runs ahead" in errors
    assert "it is held" in errors and "'lightbench resume 2' releases it" in errors
    assert second.returncode == 0


def test_a_script_hears_that_its_run_is_held(lab, bench, caplog):
    bench.submit(line(2, settle="100 s"))
    held = bench.submit(line(2))
    bench.stop()
    with pytest.raises(lightbench.Timeout):
        held.wait(progress=False, timeout=3)
    assert "Run 2 is queued: it is held" in caplog.text


def test_resume_is_not_advised_for_an_import(lab):
    Image.fromarray(np.ones((4, 4), np.uint16)).save(lab.folder / "a.tif")
    Image.fromarray(np.ones((6, 6), np.uint16)).save(lab.folder / "b.tif")
    lab.write("captures.csv", "file,exposure (ms)\na.tif,1\nb.tif,1\n")
    lab.write("optics.yaml", "sensor: {mosaic: mono, bits: 12, pitch: 1 um}")
    lab.refusal("import", lab.folder)
    message = lab.refusal("watch", 1)
    assert "run 1 is failed" in message and "lightbench resume" not in message


def test_threads_that_start_together_all_find_the_units():
    script = """
import time
from concurrent.futures import ThreadPoolExecutor
from lightbench import drivers
from lightbench.drivers.service import Service

class Stage(drivers.Axis):
    unit, travel = "mm", (0, 25)
    move = position = halt = lambda *_: 0

def start(number):
    time.sleep(0.01 * number)
    Service(Stage())

list(ThreadPoolExecutor(8).map(start, range(8)))
"""
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr


def test_a_huge_shuffled_sweep_that_was_aborted_reads_as_a_list(lab, bench):
    sweep = [{f"{axis}.position": {"from": "0 um", "to": "1 mm", "points": 10**6}} for axis in "xy"]
    with pytest.warns(UserWarning, match="the disk has"):
        run = bench.submit({"sweep": sweep, "shuffle": 1, "measure": ["meter"]})
    wait_until(lambda: run.info.points > 100_000, patience=100)
    run.abort()
    data = run.to_xarray()
    assert dict(data.sizes) == {"point": run.info.points}
    assert np.array_equal(data["x.position"], lab.column(1, "x.position", "asked"))


def test_status_names_the_held_runs_and_how_to_release_them(lab, bench):
    bench.submit(line(2, settle="100 s"))
    for _ in range(7):
        bench.submit(line(2))
    assert " held" not in lab.cli("status")
    bench.stop()
    assert "7 runs are held (2, 3, 4, 5, 6, ...). 'lightbench resume 2'" in lab.cli("status")
    lab.cli("resume", 2)
    lab.wait_for(8, "completed")
    assert " held" not in lab.cli("status")


@pytest.mark.parametrize("stopped", ["while the axis moves", "while it holds the light"])
def test_set_fails_if_its_lease_lapsed_while_it_was_suspended(lab, stopped):
    lab.start_daemon(ideal(lab, x={"move_time": "2 s"}))
    with lightbench.connect(lab.data) as bench:
        command = lab.start("set", "x.position", "1 um", "laser.power", "10 %", "laser.emission", "on")
        if stopped == "while the axis moves":
            wait_until(lambda: bench.status().controller)
        else:
            assert "until you press Ctrl-C" in command.stderr.readline()
        command.send_signal(signal.SIGSTOP)
        wait_until(lambda: not bench.status().controller)
    if stopped == "while it holds the light":
        command.send_signal(signal.SIGINT)
    command.send_signal(signal.SIGCONT)
    assert "its lease lapsed" in command.communicate(timeout=30)[1]
    assert command.returncode == 1


def test_resume_is_not_advised_when_the_daemon_dies_under_a_calibration(lab):
    Imager(lab, {}).start()
    command = lab.start("calibrate", "all")
    wait_until(lambda: lab.record(1, "points"))
    lab.daemon.kill()
    errors = command.communicate(timeout=30)[1]
    assert "the daemon has gone" in errors and "lightbench resume" not in errors
