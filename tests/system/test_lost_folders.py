"""A data folder that is deleted, read-only, too deep, or of an earlier format."""

import json
import shutil
import subprocess
import sys

import pytest
from benches import LIT, emulated_laser, ideal, line, micrometres
from damage import WITHOUT_PRIVILEGE, flip_bit, tamper, unpack
from lab import PROGRAMS, ROOT, Lab
from virtual_bench import wait_until


def remove(path):
    """In one step, as the run would otherwise refill it."""
    shutil.rmtree(path.rename(path.with_name("doomed")))


def start_run(lab, plan, bench):
    command = lab.start("run", lab.write("plan.yaml", plan), "--bench", bench, "--json")
    assert json.loads(command.stdout.readline())["point"] == 0
    return command


def failure_of(command):
    errors = command.communicate(timeout=30)[1]
    assert command.returncode == 1
    assert "lightbench resume" not in errors
    return errors


@pytest.mark.parametrize(
    "loss",
    [
        lambda data: remove(data),
        lambda data: (data / "lightbench.sqlite").unlink(),
        lambda data: (data / "lightbench.sqlite-wal").unlink(),
        lambda data: shutil.copytree(data.rename(data.with_name("moved")), data, ignore=lambda *_: ["lightbench.sock"]),
    ],
    ids=["folder", "database", "log", "replaced"],
)
def test_a_run_fails_when_its_store_is_deleted(lab, loss):
    command = start_run(lab, line(100), ideal(lab, x={"move_time": "50 ms"}))
    loss(lab.data)
    assert "deleted" in failure_of(command)


@pytest.mark.parametrize("part", ["frames", "frames/1/camera/0.0.0", "frames/1/camera/1.0.0"])
def test_a_run_fails_when_its_frames_are_deleted(lab, part):
    bench = ideal(lab, x={"move_time": "50 ms"})
    command = start_run(lab, line(40, "camera"), bench)
    command.stdout.readline()
    remove(lab.data / part) if part == "frames" else (lab.data / part).unlink()
    assert "have been deleted" in failure_of(command)
    assert (lab.record(1, "status"), lab.record(1, "cause")) == ("failed", "storage")
    assert "have been deleted" in lab.refusal("resume", 1, "--bench", bench)


def test_frames_that_are_put_back_let_the_run_resume(lab):
    bench = ideal(lab, x={"move_time": "50 ms"})
    command = start_run(lab, line(40, "camera"), bench)
    away = (lab.data / "frames").rename(lab.folder / "away")
    failure_of(command)
    away.rename(lab.data / "frames")
    lab.cli("resume", 1, "--bench", bench)
    assert "40 points and 40 frames" in lab.cli("verify")


def test_the_light_goes_off_without_waiting_for_the_next_point(lab):
    lab.start_daemon(emulated_laser(lab))
    command = lab.start("run", lab.write("plan.yaml", line(2, set=LIT, settle="100 s")))
    wait_until(lambda: lab.virtual.state("laser")["lit"])
    (lab.data / "lightbench.sqlite").unlink()
    assert "deleted" in failure_of(command)
    assert not lab.virtual.state("laser")["lit"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unprivileged(lab, *command):
    return subprocess.run([*WITHOUT_PRIVILEGE, *map(str, command)], cwd=lab.folder, capture_output=True, text=True)


def crashed_without_its_index(lab):
    unpack(lab, "format-1-crashed")
    (lab.data / "lightbench.sqlite-shm").unlink()


def crashed_just_now(lab):
    lab.start_daemon(ideal(lab, x={"move_time": "20 ms"}))
    start_run(lab, line(1000, "camera"), lab.folder / "bench.yaml")
    lab.daemon.kill()
    lab.daemon.wait()


@pytest.mark.parametrize(
    ("make", "status"),
    [
        (lambda lab: lab.run(line(3, "camera"), "--bench", ideal(lab)), "completed"),
        (crashed_just_now, "interrupted"),
        (lambda lab: unpack(lab, "format-1"), "completed"),
        (lambda lab: unpack(lab, "format-1-crashed"), "interrupted"),
        (crashed_without_its_index, "interrupted"),
    ],
    ids=["closed", "crashed", "format-1", "format-1-crashed", "no-index"],
)
def test_a_read_only_folder_is_read_whole(lab, make, status):
    make(lab)
    before = contents(lab.data)
    subprocess.run(["chmod", "-R", "a-w", lab.data], check=True)

    def cli(*words):
        outcome = unprivileged(lab, PROGRAMS / "lightbench", "--data", lab.data, *words)
        assert outcome.returncode == 0, outcome.stderr
        return outcome.stdout

    try:
        assert status in cli("runs").splitlines()[1]
        points = len(cli("show", 1, "--json").splitlines())
        verdict = cli("verify")
        for words in ("export", 1, "run.h5"), ("export", 1, "tiff"), ("report", 1), ("backup", "copy/data"), ("log",):
            cli(*words)
        assert "read-only" in unprivileged(lab, PROGRAMS / "lightbench", "--data", lab.data, "tag", 1, "x").stderr
        script = f"import sys; sys.path += [{str(ROOT / 'clients/python/src')!r}]; import lightbench\n"
        script += "print(len(lightbench.open('data').run(1).to_xarray().load().point))"
        assert unprivileged(lab, sys.executable, "-c", script).stdout == f"{points}\n"
    finally:
        subprocess.run(["chmod", "-R", "u+w", lab.data], check=True)
    assert contents(lab.data) == before
    assert points == len(list(lab.folder.glob("tiff/frames/*"))) > 0
    assert (lab.folder / "report-1.html").exists()
    assert verdict == lab.cli("verify") == Lab(lab.folder / "copy").cli("verify")


def test_a_run_that_a_crash_left_in_format_1_resumes(lab):
    unpack(lab, "format-1-crashed")
    [(bench,)] = lab.sql("SELECT CAST(bytes AS TEXT) FROM contents WHERE CAST(bytes AS TEXT) LIKE '%driver%'")
    lab.cli("resume", 1, "--bench", lab.write("bench.yaml", bench))
    assert micrometres(lab.column(1, "x.position")) == list(range(40))
    assert "40 points and 40 frames" in lab.cli("verify")
    for table in "run_records", "columns", "points", "cameras", "frames", "events":
        assert lab.sql(f"SELECT count(*) FROM {table} WHERE row_checksum IS NULL") == [(0,)]


def test_the_migration_does_not_bless_damage(lab):
    unpack(lab, "format-1")
    flip_bit(lab, tamper(lab, "SELECT value FROM point_values WHERE run = 1 AND name = 'time'")[1][0])
    assert "its values do not match" in lab.refusal("export", 1, lab.folder / "run.csv")
    assert lab.sql("PRAGMA user_version") == [(3,)]
    assert "its values do not match" in lab.refusal("show", 1)
    lab.cli("verify", 2)
    copy = Lab(lab.folder / "copy")
    assert "run 1" in lab.refusal("backup", copy.data)
    # Nothing tells which value is wrong, so all are kept, and still refused.
    assert len(copy.column(1, "x.position")) == 3
    assert "its values do not match" in copy.refusal("show", 1)


def test_a_path_that_is_too_long_for_sqlite_is_named_as_the_cause(lab):
    bench = ideal(lab)
    lab.run(line(2), "--bench", bench)
    deep = lab.folder.joinpath(*["d" * 200] * 3)
    assert "shorter path" in lab.refusal("backup", deep)
    lab.data = deep / "data"
    assert "shorter path" in lab.refusal("run", lab.folder / "plan.yaml", "--bench", bench)
    lab.data = deep.parent.parent / ("?#%" + "e" * (486 - len(str(deep.parent.parent)) - 4))
    lab.run(line(2), "--bench", bench)
    lab.cli("verify")


@pytest.mark.parametrize("runs_done", [0, 1])
def test_a_migration_that_was_cut_short_goes_on(lab, runs_done):
    unpack(lab, "format-1")
    lab.cli("runs")
    tables = ["run_records", "points", "frames"]
    whole = [lab.sql(f"SELECT row_checksum FROM {table}") for table in tables]
    assert (None,) not in whole[0] + whole[1] + whole[2]
    for table in tables:
        tamper(lab, f"UPDATE {table} SET row_checksum = NULL WHERE run > ?", runs_done)
    lab.cli("runs")
    assert [lab.sql(f"SELECT row_checksum FROM {table}") for table in tables] == whole
