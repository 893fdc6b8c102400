"""What version 0.1.0 stored was computed with thin reliefs, and stays so, though its design files now mean thick ones.

stores/thin-reliefs.tar.xz has a small virtual bench and the data folder that 0.1.0 made on it: the calibrations `dark`
and `twin`; run 3, which compared two objects; run 4, which was paused after one point of three; and run 3's export.
"""

import shutil
import tarfile
from pathlib import Path

import pytest
import tifffile
import yaml
from lab import points_in

SCORES = ("pcc_capture_twin", "pcc_capture_twin_sensor", "pcc_twin_object", "efficiency_twin")
PLAN = {
    "set": {"laser.power": "30 %", "laser.emission": "on", "aotf.wavelength": "525 nm", "device": "in", "object": "J"},
    "compare": True,
}


@pytest.fixture
def old(lab):
    """The virtual device is as it was then."""
    with tarfile.open(Path(__file__).parent / "stores/thin-reliefs.tar.xz") as archive:
        archive.extractall(lab.folder)
    lab.write("thin.yaml", "relief: thin\n" + (lab.folder / "design.yaml").read_text())
    virtual = yaml.safe_load((lab.folder / "virtual.yaml").read_text())
    virtual["light_path"]["design"] = "thin.yaml"
    lab.write("virtual.yaml", virtual)
    return lab


def scores(lab, run):
    return [value for name in SCORES for value in lab.column(run, name)]


def is_thick(lab, run):
    return "with thick reliefs" in lab.record(run, "bench")


def test_a_run_reprocesses_as_thin_until_it_is_given_its_design_again(old):
    old.cli("reprocess", 3)
    old.cli("reprocess", 5)
    assert len(scores(old, 3)) == 8
    assert scores(old, 5) == scores(old, 6) == pytest.approx(scores(old, 3), rel=1e-4)

    old.cli("reprocess", 3, "--design", old.folder / "design.yaml")
    old.cli("reprocess", 7)
    assert [is_thick(old, run) for run in (3, 5, 6, 7, 8)] == [False, False, False, True, True]
    assert scores(old, 8) == scores(old, 7)
    # Each of the two surfaces reflects 3.5 %.
    assert old.column(7, "efficiency_twin")[0] < 0.96 * old.column(3, "efficiency_twin")[0]


def test_a_paused_run_resumes_as_thin(old):
    old.start_daemon(old.folder / "bench.yaml")
    assert [point["point"] for point in points_in(old.cli("resume", 4, "--json"))] == [1, 2]
    before, _, after = old.column(4, "efficiency_twin")
    assert after == pytest.approx(before, rel=1e-4)
    assert min(old.column(4, "pcc_capture_twin_sensor")) > 0.99


def test_a_thin_fit_is_stale_for_thick_reliefs_and_holds_for_thin_ones(old):
    plan = old.write("plan.yaml", PLAN)
    message = old.refusal("run", plan, "--bench", old.folder / "bench.yaml")
    assert "registration (forward) is stale" in message
    assert "with thick reliefs" in message

    shutil.copy(old.folder / "thin.yaml", old.folder / "design.yaml")
    [point] = old.run(PLAN, "--bench", old.folder / "bench.yaml")
    assert point["values"]["efficiency_twin"] == pytest.approx(old.column(3, "efficiency_twin")[1], rel=1e-4)


def test_exports_of_a_thin_run_import_as_thin(old):
    old.cli("export", 3, old.folder / "again")
    for run, folder in ((5, "exported"), (6, "again")):
        old.cli("import", old.folder / folder)
        assert not is_thick(old, run)
        assert scores(old, run) == pytest.approx(scores(old, 3), rel=1e-4)


def test_an_export_that_names_no_sensor_is_refused_once_shifted_to_16_bits(old):
    folder = old.folder / "exported"
    for path in (folder / "frames").iterdir():
        tifffile.imwrite(path, tifffile.imread(path) << 4)
    old.write(folder / "optics.yaml", (folder / "optics.yaml").read_text().replace("bits: 12", "bits: 16"))
    assert "steps of 16" in old.refusal("import", folder)


def test_a_run_of_a_bench_is_fitted_without_touching_the_benchs_calibrations(old):
    old.cli("fit", 3)
    assert min(old.column(5, "pcc")) > 0.99
    assert old.column(5, "capture") == ["point 0", "point 1"]
    used = "SELECT DISTINCT c.run FROM run_calibrations u JOIN calibrations c USING (calibration) WHERE u.run = ?"
    old.cli("reprocess", 3)
    assert (5,) in old.sql(used, 6)

    shutil.copy(old.folder / "thin.yaml", old.folder / "design.yaml")
    old.run(PLAN, "--bench", old.folder / "bench.yaml")
    assert sorted(old.sql(used, 7)) == [(1,), (2,)]
