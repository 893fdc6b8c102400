import contextlib
import json
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
import zarr
from benches import emulated_laser, ideal, line, micrometres
from damage import tamper, unpack
from lab import Lab, points_in
from virtual_bench import wait_until


def test_a_store_of_format_1_opens_whole_and_resumes(lab):
    unpack(lab, "format-1")
    assert "2 runs, 5 points and 5 frames match" in lab.cli("verify")
    assert lab.sql("SELECT * FROM runs") == [(1, "first", "completed"), (2, "second", "paused")]
    assert "kept" in lab.cli("runs", "a note")
    points = points_in(lab.cli("show", 1, "--json"))
    assert micrometres(point["values"]["x.position"] for point in points) == [0, 1, 2]
    frames = zarr.open_group(str(lab.data / "frames" / "1"), mode="r")["camera"][:]
    assert frames.mean(axis=(1, 2)) == pytest.approx([point["values"]["camera.mean"] for point in points])

    [(bench,)] = lab.sql(
        "SELECT DISTINCT CAST(bytes AS TEXT) FROM files JOIN contents USING (key) WHERE path LIKE '%bench.yaml'"
    )
    lab.start_daemon(lab.write("bench.yaml", bench))
    assert [point["point"] for point in points_in(lab.cli("resume", 2, "--json"))][:1] == [2]


def test_a_newer_format_is_refused_untouched(lab):
    lab.run(line(2), "--bench", ideal(lab))
    tamper(lab, "PRAGMA user_version = 99")
    assert "the store has format 99" in lab.refusal("runs")
    assert lab.sql("PRAGMA user_version") == [(99,)]


def test_verify_finds_each_kind_of_damage(lab):
    lab.run(line(3, "camera"), "--bench", ideal(lab))
    sound = shutil.copytree(lab.data, lab.folder / "sound")
    chunk = lab.data / "frames" / "1" / "camera" / "1.0.0"
    damages = {
        "the frame of point 1 is missing": chunk.unlink,
        "the frame of point 1 does not match": lambda: chunk.write_bytes(chunk.read_bytes()[:-1] + b"?"),
        "its values do not match": lambda: tamper(lab, "UPDATE points SET v3 = v3 + 1e-12 WHERE point = 2"),
        "it has 2 of its 3 points": lambda: tamper(lab, "DELETE FROM points WHERE point = 0"),
        "the kept copy of": lambda: tamper(lab, "UPDATE contents SET bytes = 'x'"),
    }
    for message, damage in damages.items():
        damage()
        assert message in lab.refusal("verify")
        shutil.rmtree(lab.data)
        shutil.copytree(sound, lab.data)
    lab.cli("verify")


def test_a_backup_during_a_run_is_whole_and_resumes(lab):
    bench = ideal(lab, x={"move_time": "2 ms"})
    lab.start_daemon(bench)
    lab.cli("run", lab.write("plan.yaml", line(100_000, "camera")), "--detach")
    had = wait_until(lambda: lab.record(1, "points"))
    copy = Lab(lab.folder / "copy")
    lab.cli("backup", copy.data)
    assert "is not empty" in lab.refusal("backup", copy.data)
    assert lab.record(1, "status") == "running"
    with contextlib.closing(copy):
        copy.cli("verify")
        assert copy.record(1, "status") == "interrupted"
        assert json.loads(copy.start("resume", 1, "--json", "--bench", bench).stdout.readline())["point"] >= had


def test_tags_notes_search_and_delete(lab):
    lab.start_daemon(ideal(lab))
    hostile = "50% '); DROP TABLE points; -- \u00b5"
    lab.run(line(2, "camera", name=hostile, tags=["night"]))
    lab.run(line(2, "camera", name="other", note="Realigned first"))
    lab.cli("tag", 2, "good", "night")
    lab.cli("tag", 2, "night", "--remove")
    lab.cli("note", 1, "dust on the slide")

    def found(*search):
        return [int(row.split()[0]) for row in lab.cli("runs", *search).splitlines()[1:]]

    assert (found("--tag", "night"), found("DUST"), found("realigned"), found("%"), found()) == (
        [1],
        [1],
        [2],
        [1],
        [1, 2],
    )
    assert hostile in lab.cli("show", 1)
    assert "--yes" in lab.refusal("delete", 2)
    lab.cli("delete", 2, "--yes")
    assert found() == [1]
    assert not (lab.data / "frames" / "2").exists()
    assert lab.run(line(2))[0]["run"] == 3
    lab.cli("verify")


def test_provenance_and_the_audit_trail(lab):
    lab.start_daemon(emulated_laser(lab, polarizer={"serial": 55000123}))
    lab.cli("set", "polarizer.angle", "15 deg")
    lab.run(line(2))
    assert json.loads(lab.record(1, "bench"))["polarizer.serial"] == "55000123"
    assert lab.record(1, "virtual") == 1
    assert lab.record(1, "software").startswith("lightbench ")
    assert lab.record(1, "started") <= lab.column(1, "time", "about")[0] <= lab.record(1, "ended")
    assert {Path(path).name for (path,) in lab.sql("SELECT path FROM files")} == {"bench.yaml", "plan.yaml"}
    events = lab.sql("SELECT action, detail FROM events ORDER BY event")
    assert [action for action, _ in events] == ["set", "submit", "running", "found", "completed"]
    assert events[0][1] == "polarizer.angle = 15 deg"


def test_a_run_with_more_columns_than_a_row_holds(lab):
    axes = [f"a{index}" for index in range(20)]
    bench = lab.write("bench.yaml", {"devices": {axis: {"driver": "ideal-axis"} for axis in axes}})
    plan = {"sweep": [{f"{axis}.position": [f"{index} um", "1 mm"] for index, axis in enumerate(axes)}]}
    first, second = lab.run(plan, "--bench", bench)
    assert micrometres(first["values"].values()) == list(range(20))
    assert list(second["values"].values()) == [1e-3] * 20
    assert lab.sql("SELECT count(*) FROM results") == [(40,)]
    lab.cli("verify")


def test_a_run_waits_for_another_programs_lock_and_names_one_that_is_kept(lab):
    lab.start_daemon(ideal(lab, meter={"exposure": "10 ms"}))
    with contextlib.closing(sqlite3.connect(lab.data / "lightbench.sqlite", timeout=30)) as database:
        command = lab.start("run", lab.write("plan.yaml", line(200)))
        wait_until(lambda: lab.record(1, "points"))
        database.execute("BEGIN IMMEDIATE")
        time.sleep(1)
        database.rollback()
        assert command.wait(timeout=100) == 0
        assert micrometres(lab.column(1, "x.position")) == list(range(200))

        database.execute("BEGIN IMMEDIATE")
        assert "another program has kept the database locked" in lab.refusal("run", lab.folder / "plan.yaml")


def test_a_long_read_holds_up_no_run(lab):
    lab.start_daemon(ideal(lab))
    lab.run(line(3))
    with contextlib.closing(sqlite3.connect(lab.data / "lightbench.sqlite")) as database:
        reading = database.execute("SELECT point FROM results")
        reading.fetchone()
        assert len(lab.run(line(50_000))) == 50_000
        assert len(reading.fetchall()) == 5


def test_a_damaged_database_is_named_and_left_untouched(lab):
    lab.run(line(2), "--bench", ideal(lab))
    path = lab.data / "lightbench.sqlite"
    damaged = b"x" * 16 + path.read_bytes()[16:]
    path.write_bytes(damaged)
    assert "it is damaged" in lab.refusal("runs")
    assert path.read_bytes() == damaged
