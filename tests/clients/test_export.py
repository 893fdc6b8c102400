"""Exports, read with stock libraries."""

import csv
import json

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from benches import LIT, ideal, line


@pytest.fixture
def stored(lab):
    lab.start_daemon(ideal(lab, selectors={"sample": {"-a1": {"set": {"y.position": "-1 um"}}}}))
    plan = line(3, name="=1+1", set={**LIT, "sample": "-a1"}, average=2, dark={"every": 10})
    lab.run({**plan, "measure": ["meter", "camera"]})
    return lab


def test_csv_has_units_provenance_and_no_formulas(stored):
    stored.cli("export", "1", "run.csv")
    table = pd.read_csv("run.csv")
    assert list(table["meter.power (W)"]) == pytest.approx(stored.column(1, "meter.power"), rel=1e-15)
    assert list(table["y.position (m)"]) == [-1e-6] * 4
    assert list(table["kind"].fillna("")) == ["dark", "", "", ""]
    with open("run.csv") as file:
        row = next(csv.DictReader(file))
    assert (row["run_name"], row["sample"], row["virtual"]) == ("'=1+1", "'-a1", "true")
    provenance = json.loads((stored.folder / "run.provenance.json").read_text())
    assert (provenance["name"], provenance["bench"]["x.driver"]) == ("=1+1", "ideal-axis")
    assert provenance["plan_file"]["text"] == (stored.folder / "plan.yaml").read_text()


def test_hdf5_follows_nexus(stored):
    stored.cli("export", "1", "--out", "run.nxs")
    with h5py.File("run.nxs") as file:
        entry = file[file.attrs["default"]]
        data = entry[entry.attrs["default"]]
        assert (entry.attrs["NX_class"], data.attrs["NX_class"], entry["title"].asstr()[()]) == (
            "NXentry",
            "NXdata",
            "=1+1",
        )
        assert data[data.attrs["signal"]].shape == data[data.attrs["axes"]].shape == (4,)
        assert (list(data["meter.power"]), data["meter.power"].attrs["units"]) == (stored.column(1, "meter.power"), "W")
        assert list(data["laser.emission"].asstr()) == ["off", "on", "on", "on"]
        camera = entry["instrument/camera"]
        np.testing.assert_array_equal(camera["data"], zarr.open(stored.data / "frames/1/camera", mode="r"))
        assert list(camera["point"]) == [0, 0, 1, 1, 2, 2, 3, 3]
        assert json.loads(entry["provenance/data"][()])["virtual"]


def test_tiff_frames_are_raw_and_come_back(stored):
    stored.cli("export", "1", "captures")
    frames = zarr.open(stored.data / "frames/1/camera", mode="r")[:]
    files = pd.read_csv("captures/captures.csv")["file"]
    np.testing.assert_array_equal(np.concatenate([tifffile.imread(f"captures/{name}") for name in files]), frames)
    stored.cli("import", "captures")
    np.testing.assert_array_equal(zarr.open(stored.data / "frames/2/camera", mode="r"), frames)
    for name in ("camera.rate", "x.position", "laser.power", "sample"):
        assert stored.column(2, name) == stored.column(1, name)
    assert stored.record(2, "virtual")
    assert "compared no captures" in stored.refusal("reprocess", "2")


def test_an_export_replaces_nothing_and_leaves_no_part(stored):
    kept = stored.write("kept.h5", "mine")
    assert "exists" in stored.refusal("export", "1", kept)
    assert kept.read_text() == "mine"
    assert "no run 9" in stored.refusal("export", "9", "a.csv")
    assert "does not tell the format" in stored.refusal("export", "1", "a.xlsx")
    assert "no folder" in stored.refusal("export", "1", "nowhere/a.csv")
    (stored.folder / "empty").mkdir()
    assert "exists" in stored.refusal("export", "1", "empty", "--format", "csv")
    assert list(stored.folder.glob("empty.*")) == []
    stored.cli("export", "1", "empty")
    assert list(stored.folder.glob("a*")) + list(stored.folder.glob("*.part*")) == []
