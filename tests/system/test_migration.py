"""A data folder of each earlier format opens whole. test_thin_runs.py says what thin-reliefs.tar.xz holds."""

import tarfile

import pytest
import zarr
from damage import STORES, tamper, unpack

VIEWS = ("runs", "results", "point_values")


def released(lab):
    with tarfile.open(STORES / "thin-reliefs.tar.xz") as archive:
        archive.extractall(lab.folder)


def rows_of(lab, columns):
    return {table: sorted(lab.sql(f"SELECT {names} FROM {table}"), key=repr) for table, names in columns.items()}


def frames_of(lab):
    return {path: zarr.open_array(str(path), mode="r")[:].tobytes() for path in lab.data.glob("frames/*/*/")}


@pytest.mark.parametrize("make", [released, lambda lab: unpack(lab, "format-2")], ids=["0.1.0", "format-2"])
def test_the_migration_keeps_every_row_and_frame(lab, make):
    make(lab)
    tables = [*VIEWS, *(name for (name,) in lab.sql("SELECT name FROM sqlite_schema WHERE type = 'table'"))]
    own_columns = """SELECT group_concat('"' || name || '"') FROM pragma_table_info(?) WHERE name != 'row_checksum'"""
    columns = {table: lab.sql(own_columns, table)[0][0] for table in tables}
    rows, frames = rows_of(lab, columns), frames_of(lab)
    assert rows["results"] and frames

    verdict = lab.cli("verify")
    assert lab.sql("PRAGMA user_version") == [(3,)]
    assert f"{len(rows['runs'])} runs" in verdict
    assert f"{len(rows['frames'])} frames match" in verdict
    assert (rows_of(lab, columns), frames_of(lab)) == (rows, frames)
    assert len(lab.cli("calibrations").splitlines()) >= len(rows["calibrations"])


def test_the_migration_marks_what_was_computed(lab):
    released(lab)
    lab.cli("runs")
    derived = dict(lab.sql("SELECT role || ' ' || name, derived FROM columns WHERE run = 3"))
    computed = ["camera.mean", "camera.peak", "camera.clipped", "signal", "pcc_capture_twin", "shift_x"]
    assert [derived[f"result {name}"] for name in computed] == [1] * len(computed)
    given = ["result camera.exposure", "result object", "result slide.x", "asked object", "about scene", "about time"]
    assert [derived[name] for name in given] == [0] * len(given)


def test_the_migration_does_not_bless_a_damaged_column(lab):
    unpack(lab, "format-2")
    tamper(lab, "UPDATE columns SET unit = 's' WHERE run = 1 AND name = 'x.position'")
    assert "the name or unit of a column" in lab.refusal("verify")
    assert lab.sql("SELECT count(*) FROM columns WHERE derived IS NULL") == [(0,)]
