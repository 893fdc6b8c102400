"""A reported point is on disk, and a run survives a crash."""

import contextlib
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time

import numpy as np
import pytest
import zarr
from benches import LIT, emulated_laser, ideal, line, micrometres
from lab import PROGRAMS, points_in
from virtual_bench import wait_until

KILLS = int(os.environ.get("LIGHTBENCH_KILLS", "8"))


def frames_of(lab, run):
    return zarr.open_array(str(lab.data / "frames" / str(run) / "camera"), mode="r")


def assert_each_point_once(lab, run, count):
    assert micrometres(lab.column(run, "x.position")) == list(range(count))
    assert lab.record(run, "status") == "completed"


def test_kill_9_at_random_moments(lab):
    chance = random.Random(1)
    bench = ideal(lab, x={"move_time": "1 ms"})
    plan = lab.write("plan.yaml", line(500, "camera"))
    run, kills, reported = 0, 0, {}
    while kills < KILLS or lab.record(run, "status") != "completed":
        daemon = lab.start_daemon(bench)
        if lab.record(run, "status") in (None, "completed"):
            run = int(lab.cli("run", plan, "--detach"))
            command = lab.start("watch", run, "--json")
        else:
            command = lab.start("resume", run, "--json")
        if kills < KILLS:
            with contextlib.suppress(subprocess.TimeoutExpired):
                command.communicate(timeout=chance.uniform(0.02, 0.25))
            daemon.kill()
            kills += lab.record(run, "status") != "completed"
        for point in points_in(command.communicate()[0]):
            assert reported.setdefault((run, point["point"]), point) is point, "a point was reported twice"
        daemon.terminate()
        daemon.communicate()
        # Before any recovery, stock readers find every reported point and no frame beyond the committed ones.
        stored = lab.record(run, "points")
        newest = max((number for of, number in reported if of == run), default=-1)
        assert newest < (frames_of(lab, run).shape[0] if stored else 0) <= stored

    lab.cli("verify")
    for each in range(1, run + 1):
        assert_each_point_once(lab, each, 500)
        assert frames_of(lab, each)[:].mean(axis=(1, 2)) == pytest.approx(lab.column(each, "camera.mean"))
    results = set(lab.sql("SELECT * FROM results"))
    assert all((*key, *value) in results for key, point in reported.items() for value in point["values"].items())
    print(f"{kills} kills in {run} runs; {len(reported)} reported points")


def traced_calls(text):
    """Each system call, with the lines at which it began and ended."""
    pending = {}
    for number, entry in enumerate(text.splitlines()):
        thread, call = entry.split(maxsplit=1)
        if call.endswith("<unfinished ...>"):
            pending[thread] = (call, number)
        elif call.startswith("<..."):
            yield *pending.pop(thread), number
        else:
            yield call, number, number


def test_frames_are_synced_before_rows_and_rows_before_reports(lab):
    """What a power cut could lose is whatever was not synced, so the order of the calls decides it."""
    positions = [1.234567 + point for point in range(40)]
    plan = lab.write("plan.yaml", {"sweep": [{"x.position": [f"{x} m" for x in positions]}], "measure": ["camera"]})
    trace = lab.folder / "trace"
    strace = [
        "strace",
        "-f",
        "-qq",
        "-y",
        "-x",
        "-s",
        9000,
        "-o",
        trace,
        "-e",
        "trace=write,pwrite64,fsync,fdatasync,syncfs",
    ]
    command = lab.spawn(
        [*strace, PROGRAMS / "lightbench", "--data", lab.data, "run", plan, "--json", "--bench", ideal(lab)]
    )
    assert len(points_in(command.communicate()[0])) == 40
    calls = sorted(traced_calls(trace.read_text()), key=lambda call: call[1])

    def first(pattern, after=-1):
        return next((began, ended) for call, began, ended in calls if began > after and re.match(pattern, call))

    for point, x in enumerate(positions):
        chunk = rf"\(\d+<[^>]*/camera/{point}\.0\.0>"
        _, written = first("write" + chunk)
        _, synced = first(rf"syncfs|fdatasync{chunk}", written)
        _, listed = first(r"syncfs|fsync\(\d+<[^>]*/camera>", written)
        value = "".join(rf"\\x{byte:02x}" for byte in struct.pack(">d", x))
        row_began, row_written = first(rf"pwrite64\(\d+<[^>]*-wal>.*{value}")
        _, row_synced = first(r"f(data)?sync\(\d+<[^>]*-wal>", row_written)
        reported, _ = first(rf'write\(1<.*point\\": {point},')
        assert max(synced, listed) < row_began
        assert row_synced < reported


@pytest.fixture
def small_disk(lab):
    lab.data.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=12m", "none", lab.data], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield
    subprocess.run(["umount", "--lazy", lab.data], check=True)


@pytest.mark.parametrize(("measure", "count"), [("camera", 600), ("meter", 60_000)])
def test_a_full_disk_fails_the_run_and_it_resumes(lab, small_disk, measure, count):
    bench = ideal(lab)
    (lab.data / "ballast").write_bytes(bytes(10 << 20))
    outcome = lab.attempt("run", lab.write("plan.yaml", line(count, measure)), "--json", "--bench", bench)
    assert outcome.returncode == 1
    assert "the disk is full" in outcome.stderr
    reported = points_in(outcome.stdout)
    (lab.data / "ballast").unlink()
    assert lab.sql("SELECT status, cause, points FROM run_records") == [("failed", "storage", len(reported))]
    lab.cli("verify")
    reported += points_in(lab.cli("resume", 1, "--json", "--bench", bench))
    assert [point["point"] for point in reported] == list(range(count))
    assert_each_point_once(lab, 1, count)
    lab.cli("verify")


def test_a_pause_in_any_phase_keeps_each_point_and_its_settling(lab):
    lab.start_daemon(ideal(lab, x={"move_time": "60 ms"}, meter={"exposure": "60 ms", "analysis": "30 ms"}))
    plan = lab.write("plan.yaml", line(3, settle="60 ms"))
    for run, delay in enumerate(np.arange(0, 0.54, 0.06), 1):
        lab.cli("run", plan, "--detach")
        time.sleep(delay)
        lab.attempt("pause", run)
        had, resumed = lab.record(run, "points"), time.time()
        lab.cli("resume", run)
        assert_each_point_once(lab, run, 3)
        assert all(moment - resumed >= 0.12 for moment in lab.column(run, "time", "about")[had:])


def test_a_hundred_aborts_with_a_reader_attached(lab):
    lab.start_daemon(ideal(lab, x={"move_time": "1 ms"}))
    plan = lab.write("plan.yaml", line(100_000, "camera"))
    chance = random.Random(2)
    reader = lab.spawn(["sqlite3", lab.data / "lightbench.sqlite"], stdin=subprocess.PIPE)
    print("BEGIN; SELECT count(*) FROM runs;", file=reader.stdin, flush=True)
    assert reader.stdout.readline() == "0\n"
    for run in range(1, 101):
        lab.cli("run", plan, "--detach")
        time.sleep(chance.uniform(0, 0.01))
        assert "aborted" in lab.cli("abort", run)
    assert len(lab.run(line(3, "camera"))) == 3
    lab.cli("verify")


def test_the_queue_survives_a_crash_and_waits_for_a_resume(lab):
    bench = ideal(lab, meter={"exposure": "5 ms"})
    daemon = lab.start_daemon(bench)
    plan = lab.write("plan.yaml", line(150))
    for _ in range(2):
        lab.cli("run", plan, "--detach")
    daemon.kill()
    plan.unlink()
    lab.start_daemon(bench)
    time.sleep(0.3)
    assert lab.sql("SELECT status FROM runs") == [("interrupted",), ("queued",)]
    lab.cli("resume", 1)
    lab.cli("watch", 2)
    assert_each_point_once(lab, 1, 150)
    assert_each_point_once(lab, 2, 150)


def test_resume_needs_the_same_bench_and_restores_every_setting(lab):
    daemon = lab.start_daemon(emulated_laser(lab))
    lab.cli("set", "polarizer.angle", "30 deg", "laser.power", "25 %")
    lab.cli(
        "run",
        lab.write("plan.yaml", line(100_000, set={"laser.emission": "on", "aotf.wavelength": "525 nm"})),
        "--detach",
    )
    wait_until(lambda: lab.record(1, "points"))
    daemon.terminate()
    daemon.wait()
    assert "polarizer.serial was" in lab.refusal(
        "resume", 1, "--bench", emulated_laser(lab, polarizer={"serial": 55000999})
    )

    # These emulators are new, as after a power cut.
    lab.start_daemon(emulated_laser(lab))
    had = lab.record(1, "points")
    lab.cli("resume", 1, "--detach")
    wait_until(lambda: lab.record(1, "points") > had)
    assert lab.cli("get", "polarizer.angle", "laser.power", "aotf.wavelength", "aotf.output").splitlines() == [
        "polarizer.angle = 30 deg",
        "laser.power = 25 %",
        "aotf.wavelength = 525 nm",
        "aotf.output = on",
    ]


def test_a_lost_link_is_reconnected_and_the_point_retried_on_the_record(lab):
    lab.start_daemon(emulated_laser(lab))
    plan = {
        "set": LIT,
        "sweep": [{"polarizer.angle": {"from": "0 deg", "to": "59 deg", "points": 60}}],
        "measure": ["meter"],
    }
    command = lab.start("run", lab.write("plan.yaml", {**plan, "retries": 5}), "--json")
    command.stdout.readline()
    lab.virtual.command("unplug polarizer")
    wait_until(lambda: lab.sql("SELECT * FROM events WHERE action = 'retry'"))
    assert not lab.virtual.state("laser")["lit"]
    lab.virtual.command("replug polarizer")
    assert command.wait() == 0
    assert np.degrees(lab.column(1, "polarizer.angle")) == pytest.approx(range(60), abs=1e-4)
    assert len(lab.column(1, "retries", "about")) == 1


def test_a_watcher_that_stops_reading_holds_nothing_up(lab):
    lab.start_daemon(ideal(lab))
    command = lab.start("run", lab.write("plan.yaml", line(200_000)), "--json")
    command.stdout.readline()
    command.send_signal(signal.SIGSTOP)
    wait_until(lambda: lab.record(1, "status") == "completed", patience=100)
    command.send_signal(signal.SIGCONT)
    assert len(command.stdout.readlines()) == 199_999


def test_a_camera_faster_than_its_pipeline_is_held_back(lab):
    daemon = lab.start_daemon(ideal(lab, camera={"analysis": "20 ms"}))
    assert len(lab.run(line(120, "camera"))) == 120
    taken = lab.column(1, "time", "about")
    workers = os.cpu_count() + 2
    assert taken[-1] - taken[0] > (120 - 20) // workers * 0.02
    assert frames_of(lab, 1).shape == (120, 64, 48)
    assert daemon.poll() is None


def test_a_deep_folder_and_a_second_daemon(lab):
    lab.data = lab.folder / ("deep" * 40) / "data"
    bench = ideal(lab)
    lab.start_daemon(bench)
    assert (lab.data / "lightbench.sock").stat().st_mode & 0o077 == 0
    second = lab.spawn([PROGRAMS / "lightbenchd", "--data", lab.data])
    assert "another daemon is using" in second.communicate()[1]
    other = shutil.copy(bench, lab.folder / "other.yaml")
    assert "a daemon already serves" in lab.refusal("devices", "--bench", other)
    assert "ideal-axis" in lab.cli("devices", "--bench", bench)
