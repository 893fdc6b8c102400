"""Focal stacks through import, fit and report: one from the angular spectrum, and two that were measured."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
import yaml
from scipy import ndimage

DATA = Path(os.environ.get("LIGHTBENCH_TEST_DATA", "/nonexistent"))
measured = pytest.mark.skipif(not (DATA / "beads").exists(), reason="LIGHTBENCH_TEST_DATA has no measured stacks")


def write_stack(folder, field, planes, *, pitch, scored, nm, black=0):
    """`planes` has each row's file, page, distance in um, and whether it is held out."""
    folder.mkdir(exist_ok=True)
    np.save(folder / "field.npy", field.astype(np.complex64))
    design = {
        "input": {"pixels": list(field.shape), "pitch": pitch, "encodes": "field"},
        "stack": [{"gap": "1 mm"}],
        "output": {"pixels": [scored, scored], "pitch": pitch},
    }
    (folder / "design.yaml").write_text(yaml.safe_dump(design))
    sensor = {"mosaic": "mono", "bits": 16, "pitch": pitch, "black": black}
    optics = {"sensor": sensor, "design": "design.yaml", "objects": {"field": "field.npy"}}
    (folder / "optics.yaml").write_text(yaml.safe_dump(optics))
    rows = [f"{file},{page},1 ms,{nm} nm,{um:.4f},{'yes' if held else 'no'}" for file, page, um, held in planes]
    (folder / "captures.csv").write_text("\n".join(["file,page,exposure,wavelength,distance (um),held_out", *rows]))
    return folder


def fit(lab, folder, *options):
    """The distances in um, the scores and what is held out, as the store has them. The report must show them too."""
    lab.cli("import", folder)
    printed = json.loads(lab.cli("fit", 1, "--json", *options))["captures"]
    distances, scores = np.array(lab.column(2, "distance")), np.array(lab.column(2, "pcc"))
    assert [(each["distance"], each["pcc"]) for each in printed] == list(zip(distances, scores, strict=True))
    lab.cli("report")
    page = (lab.data / "report-2.html").read_text()
    assert all(f"<td>{score:.3f}</td>" in page for score in scores)
    assert "Distance found" in page
    assert 'alt="residual"' in page
    assert "Simulated" not in page
    return distances * 1e6, scores, np.array(lab.column(2, "held_out")) == "yes"


DISTANCES = np.array([900.0, 1300, 1700, 2100, 2500, 2900])


def drawn_stack(folder, errors, *, known_field=True, held_out=(), mirrored=False):
    """Beads in a wide beam, as pages of one TIFF file. Each plane lies up to a pixel off sideways."""
    random, f = np.random.default_rng(1), np.fft.fftfreq(256, 4)
    field = np.exp((25j - 5) * ndimage.gaussian_filter(1.0 * (random.random((256, 256)) < 0.005), 1.7, mode="wrap"))
    along = np.sqrt(0.532**-2 - f**2 - f[:, None] ** 2)
    pages = []
    for distance, (x, y) in zip(DISTANCES, random.uniform(-4, 4, (len(DISTANCES), 2)), strict=True):
        light = abs(np.fft.ifft2(np.fft.fft2(field) * np.exp(2j * np.pi * (distance * along + x * f + y * f[:, None]))))
        pages.append(random.poisson(3000 * light[96:160, 96:160] ** 2)[:, :: -1 if mirrored else 1] + 100)
    planes = [("stack.tif", page + 1, um, page in held_out) for page, um in enumerate(DISTANCES + errors)]
    given = field[88:168, 88:168] if known_field else np.ones((80, 80))
    write_stack(folder, given, planes, pitch="4 um", scored=48, nm=532, black=100)
    tifffile.imwrite(folder / "stack.tif", np.array(pages, np.uint16), photometric="minisblack")
    return folder


@pytest.mark.parametrize("mirrored", [False, True])
def test_each_page_gets_its_distance_and_reprocessing_uses_it(lab, mirrored):
    folder = drawn_stack(lab.folder / "stack", np.array([80, -80, -80, 80, -80, 80]), mirrored=mirrored)
    distances, _, _ = fit(lab, folder)
    assert distances == pytest.approx(DISTANCES, abs=10)
    assert lab.column(2, "capture")[1] == "stack.tif, page 2"
    lab.cli("reprocess", 1)
    assert min(lab.column(1, "pcc_capture_twin_sensor")) < 0.9 < 0.97 < min(lab.column(3, "pcc_capture_twin_sensor"))

    lab.cli("export", 3, lab.folder / "export")
    lab.cli("import", lab.folder / "export")
    assert lab.column(4, "pcc_capture_twin") == pytest.approx(lab.column(3, "pcc_capture_twin"), abs=1e-5)


def test_a_field_that_is_not_known_is_retrieved_and_then_used(lab):
    folder = drawn_stack(lab.folder / "stack", 0, known_field=False, held_out=[3])
    _, scores, held_out = fit(lab, folder, "--free", "input", "--out", lab.folder / "fitted.yaml")
    assert list(held_out) == [False, False, False, True, False, False]
    assert scores[3] > 0.95
    assert np.load(lab.folder / "fitted-input.npy").dtype == np.complex64
    lab.cli("reprocess", 1)
    assert lab.column(3, "pcc_capture_twin_sensor")[3] > 0.9


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("stack.tif,1,", "stack.tif,0,", "Pages count from 1"),
        ("file,page,", "file,plane,", "listed at two distances"),
        (",no", ",maybe", "Write yes or no"),
        ("distance (um)", "distance", "no unit"),
    ],
)
def test_a_bad_table_is_refused(lab, old, new, words):
    table = drawn_stack(lab.folder / "stack", 0) / "captures.csv"
    table.write_text(table.read_text().replace(old, new))
    assert words in lab.refusal("import", table)
    assert lab.sql("SELECT * FROM runs") == []


BEADS = 1000.0 * np.arange(7, 18)


def beads(lab, errors, held_out=()):
    given = enumerate(BEADS + errors)
    planes = [(DATA / f"beads/z{index + 7:02}mm.png", "", um, index in held_out) for index, um in given]
    field = np.load(DATA / "beads/field.npy")
    return write_stack(lab.folder / "beads", field, planes, pitch="6.5 um", scored=160, nm=532)


@measured
def test_the_distances_of_measured_holograms_come_back(lab):
    distances, _, _ = fit(lab, beads(lab, 200 * (-1) ** np.arange(11)))
    error = np.sqrt(np.mean((distances - BEADS) ** 2))
    print(f"distances within {error:.1f} um rms")
    assert error < 30


@measured
def test_measured_holograms_are_predicted_from_the_odd_planes(lab):
    _, scores, held_out = fit(lab, beads(lab, 200, held_out=[1, 3, 5, 7, 9]), "--free", "input")
    print(f"held out: mean {scores[held_out].mean():.3f}, least {scores[held_out].min():.3f}")
    assert held_out.sum() == 5
    assert scores[held_out].min() >= 0.96


@measured
def test_a_measured_focus_is_predicted_from_five_planes(lab):
    f = np.fft.fftfreq(128, 0.13)
    ideal = np.fft.fftshift(np.fft.ifft2(np.hypot(f, f[:, None]) < 0.85 / 0.52))
    planes = [(DATA / "psf/stack.tif", index + 1, 0.3 * (index - 12), index % 5 != 2) for index in range(25)]
    folder = write_stack(lab.folder / "psf", ideal / abs(ideal).max(), planes, pitch="130 nm", scored=96, nm=520)
    _, scores, held_out = fit(lab, folder, "--free", "input")
    print(f"held out: mean {scores[held_out].mean():.3f}, least {scores[held_out].min():.3f}")
    assert held_out.sum() == 20
    assert scores[held_out].mean() >= 0.96
