"""No reader passes damaged data on, and all that is sound can be saved."""

import json
import shutil
import struct

import h5py
import lightbench
import numpy as np
import pandas as pd
import pytest
import tifffile
import xxhash
import zarr
from benches import ideal, line, micrometres
from damage import flip_bit, leaves_of, lose_page, tamper, unpack
from imager import LIGHT, Imager
from lab import Lab
from virtual_bench import wait_until


def fill(lab, *plans):
    for plan in plans:
        lab.run(plan, "--bench", ideal(lab))


def damaged_backup(lab):
    """The copy, and its list of what is lost."""
    copy = Lab(lab.folder / "copy")
    assert "All that is sound is in" in lab.refusal("backup", copy.data)
    assert copy.sql("PRAGMA integrity_check") == [("ok",)]
    return copy, (copy.data / "damage.txt").read_text()


def test_no_reader_passes_on_a_flipped_bit(lab):
    fill(lab, line(5, "camera"), line(2))
    flip_bit(lab, lab.column(1, "time", "about")[3])
    for command in ("verify",), ("show", 1), ("show", 1, "--json"), ("report", 1), ("watch", 1, "--json"):
        assert "run 1, point 3: its values do not match" in lab.refusal(*command)
    stored = lightbench.open(lab.data)
    for read in stored.run(1).to_pandas, stored.run(1).to_xarray:
        with pytest.raises(lightbench.StorageError, match="run 1, point 3"):
            read()
    assert len(stored.run(2).to_pandas()) == 2
    lab.start_daemon()
    with lightbench.connect(lab.data) as bench, pytest.raises(lightbench.StorageError, match="run 1, point 3"):
        bench._link.call("Console.ReadColumns", run=1, end=5, columns=[{"name": "x.position", "role": "result"}])


def test_exports_and_backups_leave_out_a_flipped_point_and_keep_the_rest(lab):
    fill(lab, line(5, "camera"))
    flip_bit(lab, lab.column(1, "time", "about")[3])
    for name in "run.csv", "run.h5", "tiff":
        assert "run 1, point 3: its values do not match" in lab.refusal("export", 1, name)
    assert micrometres(pd.read_csv("run.csv")["x.position (m)"]) == [0, 1, 2, 4]
    assert "point 3" in json.loads((lab.folder / "run.provenance.json").read_text())["damage"][0]
    with h5py.File("run.h5") as file:
        assert list(file["entry/data/point"]) == micrometres(file["entry/data/x.position"]) == [0, 1, 2, 4]
    assert (len(pd.read_csv("tiff/captures.csv")), len(list(lab.folder.glob("tiff/frames/*")))) == (4, 5)
    copy, listing = damaged_backup(lab)
    assert "run 1, point 3" in listing
    assert micrometres(copy.column(1, "x.position")) == [0, 1, 2, 4]
    assert "it has 4 of its 5 points" in copy.refusal("verify")


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE columns SET unit = 's' WHERE name = 'x.position'",
        "UPDATE frames SET exposure = exposure + 0.001 WHERE point = 1",
        "UPDATE cameras SET bits = bits - 1",
        "UPDATE run_records SET points = 2",
        "UPDATE run_records SET virtual = 0",
        "DELETE FROM points WHERE point = 1",
    ],
)
def test_what_describes_the_values_is_checked_too(lab, damage):
    fill(lab, line(3, "camera"))
    tamper(lab, damage)
    assert "run 1" in lab.refusal("verify")
    assert "run 1" in lab.refusal("export", 1, "run.h5")
    with pytest.raises(lightbench.StorageError):
        lightbench.open(lab.data).run(1).to_xarray().load()
    damaged_backup(lab)
    lab.cli("delete", 1, "--yes")
    lab.cli("verify")


def test_a_lost_row_of_a_wide_point_is_noticed(lab):
    axes = [f"a{index}" for index in range(20)]
    bench = lab.write("bench.yaml", {"devices": {axis: {"driver": "ideal-axis"} for axis in axes}})
    lab.run({"sweep": [{f"{axis}.position": ["1 um", "2 um", "3 um"] for axis in axes}]}, "--bench", bench)
    assert len(lightbench.open(lab.data).run(1).to_pandas()) == 3
    tamper(lab, "DELETE FROM points WHERE page = 1 AND point = 1")
    assert "point 1" in lab.refusal("export", 1, "run.csv")
    with pytest.raises(lightbench.StorageError, match="point 1"):
        lightbench.open(lab.data).run(1).to_pandas()


def test_a_run_does_not_resume_on_a_changed_plan_and_a_new_run_mends_the_copy(lab):
    unpack(lab, "format-1")
    [(bench,)] = lab.sql("SELECT DISTINCT CAST(bytes AS TEXT) FROM contents WHERE CAST(bytes AS TEXT) LIKE '%driver%'")
    tamper(lab, "UPDATE contents SET bytes = bytes || '#' WHERE CAST(bytes AS TEXT) LIKE '%driver%'")
    lab.start_daemon(lab.write("bench.yaml", bench))
    assert "the kept copy of" in lab.refusal("resume", 2)
    lab.run(line(2, "camera"))
    lab.cli("verify")


def test_calibrations_and_images_have_checksums(lab):
    imager = Imager(lab, {}).start()
    imager.calibrate("dark", "colour", "registration")
    imager.scores()
    [(run,)] = lab.sql("SELECT max(run) FROM runs")

    # The migration from format 1 gives the checksums that a new store has.
    lab.daemon.terminate()
    lab.daemon.wait()
    tables = [name for (name,) in lab.sql("SELECT name FROM sqlite_schema WHERE sql LIKE '%row_checksum%'")]
    checksums = [lab.sql(f"SELECT row_checksum FROM {table}") for table in tables]
    for table in tables:
        tamper(lab, f"ALTER TABLE {table} DROP COLUMN row_checksum")
    for (view,) in lab.sql("SELECT name FROM sqlite_schema WHERE type = 'view'"):
        tamper(lab, f"DROP VIEW {view}")
    for column in ("derived", "axis_values", "axis_unit", "axis"):
        tamper(lab, f"ALTER TABLE columns DROP COLUMN {column}")
    tamper(lab, "ALTER TABLE cameras DROP COLUMN float_unit")
    tamper(lab, "PRAGMA user_version = 1")
    imager.start()
    assert [lab.sql(f"SELECT row_checksum FROM {table}") for table in tables] == checksums

    plan = lab.write("plan.yaml", {"set": {**LIGHT, "object": "two"}, "compare": True})

    tamper(lab, "UPDATE images SET data = zeroblob(length(data)) WHERE rowid = (SELECT max(rowid) FROM images)")
    for command in "verify", "report":
        assert "image" in lab.refusal(command, run)

    for damage in (
        "UPDATE calibration_arrays SET data = zeroblob(length(data)) "
        "WHERE calibration = (SELECT max(calibration) FROM calibrations WHERE kind = 'dark')",
        """UPDATE calibrations SET "values" = '{}'
        WHERE calibration = (SELECT max(calibration) FROM calibrations WHERE kind = 'dark')""",
    ):
        tamper(lab, damage)
        for command in ("verify",), ("check", plan), ("reprocess", run), ("export", run, lab.folder / "tiff"):
            assert "dark: it does not match its checksum" in lab.refusal(*command)
        shutil.rmtree(lab.folder / "tiff")
        imager.calibrate("dark")
        lab.cli("check", plan)


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-1])])
def test_a_lost_frame_costs_only_that_frame(lab, harm):
    fill(lab, line(4, "camera"), line(2, "camera"))
    frames = zarr.open_array(str(lab.data / "frames/1/camera"), mode="r")[:]
    harm(lab.data / "frames/1/camera/1.0.0")
    for name in "run.h5", "tiff":
        assert "the frame of point 1" in lab.refusal("export", 1, name)
    with h5py.File("run.h5") as file:
        assert list(file["entry/instrument/camera/point"]) == [0, 2, 3]
        assert np.array_equal(file["entry/instrument/camera/data"], frames[[0, 2, 3]])
    names = pd.read_csv("tiff/captures.csv")["file"]
    assert np.array_equal([tifffile.imread(f"tiff/{name}") for name in names], frames[[0, 2, 3]])

    copy, listing = damaged_backup(lab)
    assert listing.startswith("run 1, camera: the frame of point 1") and listing.count("\n") == 1
    copy.cli("verify", 2)
    saved = zarr.open_array(str(copy.data / "frames/1/camera"), mode="r")
    assert np.array_equal(saved[2:], frames[2:])
    with pytest.raises(RuntimeError):
        saved[1]
    lab.cli("delete", 1, "--yes")
    lab.cli("backup", "sound")


def test_a_lost_page_of_points_costs_only_those_points(lab):
    fill(lab, line(20, "camera"), line(1000), line(20, "camera"))
    leaves = leaves_of(lab, "points")
    page, rows = leaves[len(leaves) // 2]
    lose_page(lab, page)
    assert "run 2, points" in lab.refusal("export", 2, "run.csv")
    table = pd.read_csv("run.csv")
    # A seek to the row that parts two pages looks at both.
    assert 1000 - rows - 2 <= len(table) <= 1000 - rows
    assert micrometres(table["x.position (m)"]) == list(table["point"])

    copy, listing = damaged_backup(lab)
    assert "run 2, points" in listing and "run 1" not in listing and "run 3" not in listing
    assert len(copy.column(2, "x.position")) >= len(table)
    for run in 1, 3:
        copy.cli("verify", run)

    lab.cli("delete", 2, "--yes")
    assert lab.sql("SELECT run FROM runs") == [(1,), (3,)]
    lab.cli("backup", lab.folder / "sound/data")
    assert "2 runs, 40 points and 40 frames" in Lab(lab.folder / "sound").cli("verify")


def test_the_loss_of_any_page_spares_what_is_on_the_others(lab):
    fill(lab, line(3, "camera", tags=["kept"]))
    sound = shutil.copytree(lab.data, lab.folder / "sound")
    pages = tamper(lab, "SELECT name, rootpage FROM sqlite_schema WHERE rootpage > 1")
    pages += [(f"schema-{page}", page) for page, _ in leaves_of(lab, "sqlite_schema")]
    for name, page in pages:
        lose_page(lab, page)
        copy = Lab(lab.folder / name)
        outcome = lab.attempt("backup", copy.data)
        assert outcome.returncode == 0 or "All that is sound" in outcome.stderr, (name, outcome.stderr)
        assert copy.sql("SELECT count(*) FROM points") == [(0 if name == "points" else 3,)], name
        assert zarr.open_array(str(copy.data / "frames/1/camera"), mode="r")[:].shape == (3, 64, 48), name
        assert outcome.returncode == 1 or "1 runs, 3 points and 3 frames" in copy.cli("verify"), name
        shutil.copy(sound / "lightbench.sqlite", lab.data)


def test_a_database_that_is_cut_short_is_saved_up_to_the_cut(lab):
    fill(lab, line(3, "camera"), line(1000))
    path = lab.data / "lightbench.sqlite"
    path.write_bytes(cut := path.read_bytes()[:-4096])
    assert "damaged" in lab.refusal("tag", 1, "kept")
    lab.cli("export", 1, "run.h5")
    copy, listing = damaged_backup(lab)
    assert "run 2, points" in listing
    assert len(copy.column(2, "x.position")) > 900
    copy.cli("verify", 1)
    assert path.read_bytes() == cut


def test_a_backup_completes_though_a_run_is_deleted_meanwhile(lab):
    lab.start_daemon(ideal(lab, camera={"pixels": [8, 8]}))
    lab.run(line(3000, "camera"))
    lab.run(line(3, "camera"))
    copy = Lab(lab.folder / "copy")
    backup = lab.start("backup", copy.data)
    with lightbench.connect(lab.data) as bench:
        wait_until(lambda: (copy.data / "unfinished/frames").exists() or backup.poll() is not None)
        bench._link.call("Store.Delete", run=2)
    assert backup.wait(timeout=200) == 0, backup.stderr.read()
    assert "runs, 300" in copy.cli("verify")


def test_the_arrays_checksum_is_the_librarys():
    from lightbench.checksums import xxh3_of_numbers

    random = np.random.default_rng(5)
    numbers = np.concatenate([[0.0, -0.0, np.inf], random.normal(size=200)])
    seeds = random.integers(0, 2**64, len(numbers), np.uint64)
    pairs = zip(numbers.tolist(), seeds.tolist(), strict=True)
    assert xxh3_of_numbers(numbers, seeds).tolist() == [
        xxhash.xxh3_64_intdigest(struct.pack("<d", number), seed) for number, seed in pairs
    ]


def test_zeros_of_both_signs_are_no_damage(lab):
    values = ["2 um"] * 20 + ["0 um"] + ["2 um"] * 20
    fill(lab, {"sweep": [{"x.position": values}], "results": {"zero": "0 * (x.position - 1 um)"}})
    assert np.signbit(lightbench.open(lab.data).run(1).to_pandas()["zero"]).sum() == 1
