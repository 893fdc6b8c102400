"""Import and reprocess, from frames of the demo's bench."""

import shutil

import lightbench
import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from benches import thin_imager
from lab import IMAGER, Lab
from PIL import Image

PRIMARIES = ["627.5 nm", "525 nm", "467.5 nm"]


def scores(lab, run):
    query = """SELECT point, name, value FROM results WHERE run = ?
               AND (name GLOB 'pcc*' OR name GLOB 'efficiency*' OR name GLOB 'leak*' OR name = 'direction')"""
    return {(point, name): value for point, name, value in lab.sql(query, run)}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Runs 1 to 3 calibrate, and 4 compares. Its daemon and its files are gone."""
    lab = Lab(tmp_path_factory.mktemp("original"))
    examples = thin_imager(lab).parent
    try:
        lab.start_daemon(examples / "imager/bench.yaml")
        for name in ("dark", "colour", "registration"):
            lab.cli("calibrate", name, "--wavelength", *PRIMARIES)
        plan = yaml.safe_load((IMAGER / "objects.yaml").read_text())
        del plan["set"]["aotf.wavelength"]
        plan["sweep"][1] = {"object": ["two", "two"], "aotf.wavelength": [PRIMARIES, "525 nm"]}
        lab.run({**plan, "dark": {"every": 100}})
        lab.cli("export", "4", lab.folder / "captures")
        shutil.copytree(lab.data, lab.folder / "before", ignore=shutil.ignore_patterns("*.sock", "virtual"))
        lab.cli("calibrate", "registration", "--wavelength", "525 nm")
    finally:
        lab.close()
    shutil.rmtree(examples)
    assert len(scores(lab, 4)) > 50
    return lab


def test_an_import_into_another_store_reproduces_the_scores(original, lab):
    lab.cli("import", original.folder / "captures")
    assert scores(lab, 1) == scores(original, 4)
    lab.cli("reprocess", "1")
    assert scores(lab, 2) == scores(lab, 1)
    lab.cli("report", "1")
    assert "Simulated" in (lab.data / "report-1.html").read_text()
    assert lab.sql("SELECT DISTINCT depends_on FROM calibrations") == [('{"import":"run 1"}',)]
    lab.cli("verify")


def test_reprocessing_needs_no_bench_and_leaves_the_old_results(original, lab):
    shutil.copytree(original.folder / "before", lab.data)
    lab.cli("reprocess", "4")
    assert scores(lab, 5) == scores(lab, 4) == scores(original, 4)
    assert (lab.record(5, "kind"), lab.record(5, "parent")) == ("reprocess", 4)

    design = thin_imager(lab).parent / "designs/imager/imager.yaml"
    design.write_text(design.read_text().replace("109.967 nm", "80 nm"))
    lab.start_daemon()
    with lightbench.connect(lab.data) as bench:
        old, new = bench.attach(4).to_xarray(), bench.reprocess(4, design=design).to_xarray()
        design.unlink()
        assert scores(lab, bench.reprocess(6).number) == scores(lab, 6)
    assert list(new["direction"].values) == ["reference", "forward", "backward"]
    assert new["efficiency_twin"][1, 1] < 0.9 * old["efficiency_twin"][1, 1]
    np.testing.assert_array_equal(new["efficiency_capture"], old["efficiency_capture"])


def test_reprocessing_takes_the_newer_calibration_unless_told(original, lab):
    shutil.copytree(original.data, lab.data, ignore=shutil.ignore_patterns("*.sock", "virtual"))
    lab.cli("reprocess", "4", "--same-calibration")
    lab.cli("reprocess", "4")
    made_by = "SELECT DISTINCT c.run FROM run_calibrations u JOIN calibrations c USING (calibration) WHERE u.run = ?"
    assert (sorted(lab.sql(made_by, 6)), sorted(lab.sql(made_by, 7))) == ([(1,), (2,), (3,)], [(1,), (2,), (5,)])
    assert scores(lab, 6) == scores(lab, 4) != scores(lab, 7)
    assert scores(lab, 7) == pytest.approx(scores(lab, 4), abs=0.01)


def old_data(original, folder):
    """As someone with no Lightbench would have saved it: padded PNG files, a spreadsheet, and no calibrations."""
    store = lightbench.open(original.data)
    folder.mkdir()
    rows = ["My old captures", "File;Exposure (ms);Object;Wavelength (nm);Direction;Device;Operator"]
    for run in (store.run(3), store.run(4)):
        for point, row in run.to_pandas().iterrows():
            if row.get("kind") == "dark" or "," in str(row["aotf.wavelength"]):
                continue
            Image.fromarray(run.frame(point) << 4).save(folder / f"{run.number}-{point}.png")
            exposure = f"{row['camera.exposure'] * 1e3:.6f}".replace(".", ",")
            rows.append(
                f"{run.number}-{point}.png;{exposure};{row['object']};525;{row['direction_asked'].title()};{row['device']};me"
            )
    (folder / "captures.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    optics = {
        "sensor": {"mosaic": "RGGB", "bits": 12, "pitch": "1.12 um", "padded": True, "black": 63},
        "design": str(thin_imager(original).parent / "designs/imager/imager.yaml"),
        "bandwidth": "5 nm",
        "objects": {name: str(IMAGER / f"objects/{name}.png") for name in ("target", "two")},
        "calibration": {"object": "target"},
    }
    (folder / "optics.yaml").write_text(yaml.safe_dump(optics))
    return folder


def test_old_data_is_calibrated_from_its_own_captures(original, lab):
    lab.cli("import", old_data(original, lab.folder / "old"))
    for name in ("pcc_capture_twin", "pcc_capture_object", "efficiency_capture"):
        assert lab.column(1, name) == pytest.approx(original.column(4, name), abs=0.02)
    assert len(lab.column(1, "pcc_capture_twin")) == 2


def test_remarks_do_not_part_a_capture_from_its_reference(original, lab):
    table = old_data(original, lab.folder / "old") / "captures.csv"
    title, header, *rows = table.read_text().splitlines()
    remarked = [f"{row};1,00{index} counts" for index, row in enumerate(rows)]
    table.write_text("\n".join([title, header + ";(Remarks)", *remarked]))
    lab.cli("import", table.parent)
    assert lab.column(1, "efficiency_capture") == pytest.approx(original.column(4, "efficiency_capture"), abs=0.02)
    assert lab.column(1, "(Remarks)")[0] == "1,000 counts"


def test_a_reference_has_the_device_out_unless_it_says_otherwise(original, lab):
    folder = shutil.copytree(original.folder / "captures", lab.folder / "captures")
    table = pd.read_csv(folder / "captures.csv", dtype=str)
    assert set(table["kind"][table["device"] == "out"]) == {"reference"}
    table.drop(columns="device").to_csv(folder / "captures.csv", index=False)
    lab.cli("import", folder)
    assert scores(lab, 1) == scores(original, 4)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("captures.csv", "4-4.png", "4-44.png", "captures.csv:7: there is no file"),
        ("captures.csv", ";two;", ";tow;", "Did you mean 'two'"),
        ("captures.csv", "Direction", "Dir", "no column 'direction'"),
        ("captures.csv", "Exposure (ms)", "Exposure", "has no unit"),
        (
            "captures.csv",
            "target;525;Backward",
            "target;525;Forward",
            "needs a capture of 'target' at 525 nm, backward",
        ),
        ("captures.csv", "Operator\n", "Operator;Angle (deg)\n4-4.png;1;two;525;;;;90-\n", "'90-'"),
        ("optics.yaml", "padded: true", "padded: false", "12 bits cannot hold"),
        ("optics.yaml", "black: 63", "", "no dark capture"),
    ],
)
def test_a_bad_folder_is_refused_and_makes_no_run(original, lab, file, old, new, words):
    path = old_data(original, lab.folder / "old") / file
    path.write_text(path.read_text().replace(old, new))
    assert words in lab.refusal("import", path.parent)
    assert lab.sql("SELECT * FROM runs") == []


def test_a_capture_that_cannot_be_scored_is_kept_with_the_cause(original, lab):
    folder = shutil.copytree(original.folder / "captures", lab.folder / "captures")
    tifffile.imwrite(
        folder / pd.read_csv(folder / "captures.csv")["file"].iloc[-1], np.full((384, 384), 4095, np.uint16)
    )
    lab.cli("import", folder)
    assert ["clip" in fault for fault in lab.column(1, "fault", "about")] == [True]
    assert len(lab.column(1, "camera.mean")) == 7
