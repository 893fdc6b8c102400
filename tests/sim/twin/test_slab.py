"""The slab twin against a direct sum of the Hankel kernel, and its training and fitting."""

import csv
import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from lab import PROGRAMS, ROOT
from scipy.optimize import brentq
from scipy.special import hankel1

DESIGNS = ROOT / "examples/designs"
LETTERS = np.concatenate([np.load(DESIGNS / f"letters/test/{name}/flipped.npy") for name in "XYZ"])
SELLMEIER = {
    "silicon": [(10.6684293, 0.301516485), (0.0030434748, 1.13475115), (1.54133408, 1104)],
    "fused-silica": [(0.6961663, 0.0684043), (0.4079426, 0.1162414), (0.8974794, 9.896161)],
}


def run(folder, *arguments, fails=False):
    done = subprocess.run(
        [PROGRAMS / "lightbench-twin", *arguments], cwd=folder, capture_output=True, text=True, check=False
    )
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails else done.stdout


def um(text):
    number, unit = text.split()
    return float(number) * {"um": 1, "nm": 1e-3}[unit]


def wavenumber(slab, wavelength):
    core, cladding = (
        np.sqrt(1 + sum(strength / (1 - (line / wavelength) ** 2) for strength, line in SELLMEIER[slab[part]]))
        for part in ("core", "cladding")
    )

    def mismatch(index):
        inside, outside = np.sqrt(core**2 - index**2), np.sqrt(index**2 - cladding**2)
        return np.pi * inside * um(slab["thickness"]) / wavelength - np.arctan2(outside, inside)

    return 2 * np.pi * brentq(mismatch, cladding, core) / wavelength


def direct_sum(path, wavelength):
    """The matrix from couplers to ports, by Gauss's rule in each cell. Each ray is weighted by its own angle."""
    design = yaml.safe_load(path.read_text())
    slab, k = design["slab"], wavenumber(design["slab"], wavelength)

    def line(centres, width, count):
        nodes, weights = np.polynomial.legendre.leggauss(count)
        return centres, nodes * width / 2, weights * width / 2

    def centres(count, plane):
        return (np.arange(count) - (count - 1) / 2) * um(plane["pitch"]) + um(plane.get("offset", ["0 um"])[0])

    def modes(plane):
        waist = um(plane["waist"])
        middles, nodes, weights = line(centres(np.prod(plane["pixels"]), plane), 7 * waist, 30 + int(5 * k * waist))
        return (middles, nodes, weights), (2 / np.pi / waist**2) ** 0.25 * np.exp(-((nodes / waist) ** 2))

    def carry(field, start, end, gap, half_sine):
        lags, which = np.unique(np.round(np.subtract.outer(end[0], start[0]), 9), return_inverse=True)
        x = lags[:, None, None] + np.subtract.outer(end[1], start[1])
        r = np.hypot(x, gap)
        kernel = 1j * k * gap / (2 * r) * hankel1(1, k * r) * 2 ** -((x / r / half_sine) ** 2) * start[2]
        return np.array([np.tensordot(kernel[row], field, ([0, 2], [0, 1])) for row in which.reshape(len(end[0]), -1)])

    here, shape = modes(design["input"])
    field = np.eye(len(here[0]))[:, None, :] * shape[:, None]
    half_sine = np.sin(np.radians(float(slab["half_amplitude_at"].split()[0])))
    for gap, entry in zip(design["stack"][::2], design["stack"][1::2], strict=False):
        layer = entry["layer"]
        phases = np.load(path.parent / layer["phase"])[0] * um(slab["phases_at"]) / wavelength
        row = line(centres(len(phases), layer), um(layer["pitch"]), 8)
        field = carry(field, here, row, um(gap["gap"]), half_sine) * np.exp(1j * phases)[:, None, None]
        here = row
    ports, shape = modes(design["output"])
    return np.einsum("n,pnc->pc", shape * ports[2], carry(field, here, ports, um(design["stack"][-1]["gap"]), np.inf))


def simulate(folder, design, images, wavelength, *more):
    np.save(folder / "in.npy", images)
    run(folder, "simulate", design, "--input", "in.npy", "--wavelength", f"{wavelength}nm", "--out", "out.npy", *more)
    return np.load(folder / "out.npy")[:, 0]


def changed_copy(name, folder, change):
    """A trained design, after `change(design, phases)`."""
    shutil.copytree(DESIGNS / name, folder)
    design = yaml.safe_load((folder / "design.yaml").read_text())
    phases = {path: np.load(path) for path in sorted(folder.glob("design-layer*.npy"))}
    change(design, phases.values())
    for path, values in phases.items():
        np.save(path, values)
    (folder / "design.yaml").write_text(yaml.safe_dump(design))
    return folder / "design.yaml"


def scramble(design, phases):
    for values in phases:
        values[:] = np.random.default_rng(values.size).uniform(0, 2 * np.pi, values.shape)
    design["stack"][3]["layer"] |= {"offset": ["3.25 um", "0 um"]}
    design["output"] |= {"offset": ["-7.3 um", "0 um"]}


@pytest.mark.parametrize(
    ("name", "wavelength", "change"),
    [("slab-letters", 1550, None), ("slab-demultiplexer", 1490, None), ("slab-letters-2", 1610, scramble)],
)
def test_the_twin_agrees_with_a_direct_sum(tmp_path, name, wavelength, change):
    design = changed_copy(name, tmp_path / "design", change) if change else DESIGNS / name / "design.yaml"
    expected = np.abs(LETTERS.reshape(-1, 15) @ direct_sum(design, wavelength / 1000).T) ** 2
    error = np.linalg.norm(simulate(tmp_path, design, LETTERS, wavelength) - expected) / np.linalg.norm(expected)
    print(f"{name}: {100 * error:.3f} %")
    assert error < 0.005


def test_the_letters_are_told_apart_under_wide_pulses(tmp_path):
    powers = simulate(tmp_path, DESIGNS / "slab-letters/design.yaml", LETTERS, 1551.6, "--bandwidth", "30nm")
    assert powers.argmax(axis=1).tolist() == np.repeat(range(3), 15).tolist()


def test_evaluate_scores_each_wavelengths_ports(tmp_path):
    design = DESIGNS / "slab-letters-2/design.yaml"
    command = ["evaluate", design, "--images", DESIGNS / "letters/test", "--wavelengths", "1530nm,1570nm", "--json"]
    grouped = json.loads(run(tmp_path, *command, "--by-wavelength", "--out", "report"))["wavelengths"]
    for figures, line, first_port in zip(grouped, (1530, 1570), (0, 3), strict=True):
        shares = simulate(tmp_path, design, LETTERS, line) / LETTERS.sum(axis=(1, 2))[:, None]
        right = np.eye(6, dtype=bool)[first_port + np.repeat(range(3), 15)]
        wanted, stray = shares[right].mean(), np.where(right, 0, shares).max(axis=1).mean()
        assert figures["accuracy"] == 1
        assert [figures["loss_db"], figures["isolation_db"]] == pytest.approx(
            10 * np.log10([1 / wanted, wanted / stray]), abs=1e-3
        )
    assert np.loadtxt(tmp_path / "report/figures.csv", delimiter=",", skiprows=1)[:, 0].tolist() == [1530, 1570]
    assert [figures["accuracy"] for figures in json.loads(run(tmp_path, *command))["wavelengths"]] == [1, 0]
    command[3] = DESIGNS / "slab-demultiplexer/all-lit.npy"
    assert "no labels" in run(tmp_path, *command, fails=True)
    command[5] = "1530nm:1560nm:10nm"
    assert "cannot share 6 ports" in run(tmp_path, *command, "--by-wavelength", fails=True)


def test_tolerance_judges_a_slab_by_its_own_figures(tmp_path):
    design = DESIGNS / "slab-letters-2/design.yaml"
    study = ["--images", DESIGNS / "letters/test", "--wavelengths", "1530nm,1570nm", "--by-wavelength"]
    command = ["tolerance", design, *study, "--thickness", "9nm", "--cell-phase", "60deg", "--trials", "20"]
    found = json.loads(run(tmp_path, *command, "--json"))

    def worst_at(thickness):
        chip = changed_copy("slab-letters-2", tmp_path / thickness, lambda d, _: d["slab"].update(thickness=thickness))
        return json.loads(run(tmp_path, "evaluate", chip, *study, "--json"))["worst"]

    assert found["nominal"] == worst_at("250 nm")
    change = next(row for row in found["sensitivity"] if row["error"] == "thickness")
    thinner, thicker = worst_at("241 nm"), worst_at("259 nm")
    for name, worse in ("accuracy", min), ("loss_db", max), ("isolation_db", min):
        assert found["nominal"][name] + change[name] == pytest.approx(worse(thinner[name], thicker[name]), abs=1e-3)
    assert found["limits"] == {"accuracy": 0.9}
    assert found["yield"] == np.mean([trial["accuracy"] >= 0.9 for trial in found["trials"]])

    command += ["--max-loss", f"{found['median']['loss_db']}dB", "--json"]
    whole = run(tmp_path, *command, "--out", "report")
    assert json.loads(whole)["yield"] == 0.5
    assert (tmp_path / "report/trials.csv").read_text().startswith("trial,passes,accuracy,loss_db,isolation_db\n")
    for number in 1, 2:
        (tmp_path / f"{number}.json").write_text(run(tmp_path, *command, "--share", f"{number}/2"))
    assert run(tmp_path, "combine", "1.json", "2.json", "--json") == whole
    assert "has no forward_pcc" in run(tmp_path, *command, "--min-forward-pcc", "0.8", fails=True)
    assert "--cell-phase" in run(tmp_path, "tolerance", design, *study, "--etch", "5%", fails=True)


def test_export_places_the_cells_and_their_slots_give_the_designs_powers(tmp_path):
    def delay(length):
        return 1 - 2 * length - 0.2 * length**2

    def table(name, lengths, wrapped=False):
        phases = np.degrees(delay(lengths))
        rows = np.column_stack([1000 * lengths, phases % 360 if wrapped else phases])
        np.savetxt(tmp_path / name, rows, "%.4f", ",", header="length (nm),phase (deg)", comments="")
        return ["--slots", name]

    def columns(name):
        with (tmp_path / "chip" / name).open() as file:
            rows = list(csv.DictReader(file))
        return {key: np.array([float(row[key]) for row in rows]) for key in rows[0] if key != "kind"}

    design = changed_copy("slab-letters-2", tmp_path / "design", scramble)
    command = ["export", design, "--out", "chip"]
    run(tmp_path, *command, *table("slots.csv", np.linspace(0.2, 3, 57)))
    cells, guides = columns("cells.csv"), columns("waveguides.csv")
    assert cells["x (um)"][[0, 599, 600, 1199]].tolist() == [-299.5, 299.5, -296.25, 302.75]
    assert cells["z (um)"].tolist() == [500] * 600 + [600] * 600
    assert cells["phase (rad)"][600:] == pytest.approx(np.load(design.with_name("design-layer2.npy"))[0])
    assert guides["x (um)"][[0, 14, 15, 20]].tolist() == [-70, 70, -82.3, 67.7]
    assert guides["z (um)"].tolist() == [0] * 15 + [1100] * 6

    drawn = simulate(tmp_path, design, LETTERS, 1530)
    for layer in 1, 2:
        lengths = cells["slot length (um)"][cells["layer"] == layer]
        np.save(design.with_name(f"design-layer{layer}.npy"), delay(lengths)[None])
    assert np.linalg.norm(simulate(tmp_path, design, LETTERS, 1530) - drawn) < 0.002 * np.linalg.norm(drawn)

    assert "layer 1: its phases span" in run(tmp_path, *command, *table("a.csv", np.linspace(0.2, 2, 9)), fails=True)
    assert "unwrap" in run(tmp_path, *command, *table("b.csv", np.linspace(0.2, 3, 9), wrapped=True), fails=True)
    assert "no back side" in run(tmp_path, *command, "--mirror", "1", fails=True)
    run(tmp_path, *command)
    assert "slot length (um)" not in columns("cells.csv")


def test_a_demultiplexer_is_trained_and_a_resumed_training_is_the_same(tmp_path):
    shutil.copytree(DESIGNS / "slab-demultiplexer", tmp_path, dirs_exist_ok=True)
    spec = yaml.safe_load((tmp_path / "spec.yaml").read_text())
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump({**spec, "steps": 150}))
    run(tmp_path, "train", "spec.yaml", "--out", "whole")
    run(tmp_path, "train", "spec.yaml", "--out", "parts", "--stop-after", "70")
    run(tmp_path, "train", "spec.yaml", "--out", "parts")
    assert (tmp_path / "whole/design-layer3.npy").read_bytes() == (tmp_path / "parts/design-layer3.npy").read_bytes()
    lit = np.load(tmp_path / "all-lit.npy")[None]
    powers = np.array([simulate(tmp_path, "whole/design.yaml", lit, line)[0] for line in (1490, 1530, 1570)])
    assert powers.argmax(axis=1).tolist() == [0, 1, 2]
    tested = np.genfromtxt(tmp_path / "whole/test.csv", delimiter=",", names=True)
    assert tested["loss_db"] == pytest.approx(-10 * np.log10(powers.diagonal().min() / 15), abs=0.01)
    assert powers.diagonal().min() / 15 > 0.03

    (tmp_path / "spec.yaml").write_text(yaml.safe_dump({**spec, "wavelengths": ["1530 nm", "1570 nm"]}))
    assert "cannot share 3 ports" in run(tmp_path, "train", "spec.yaml", "--out", "other", fails=True)


def test_the_fit_finds_the_thickness_of_a_chip_with_phase_noise(tmp_path):
    random = np.random.default_rng(5)

    def as_made(design, phases):
        design["slab"]["thickness"] = "257 nm"
        for values in phases:
            values += random.uniform(-0.4, 0.4, values.shape)

    chip = changed_copy("slab-demultiplexer", tmp_path / "chip", as_made)
    table = ["input,capture,wavelength,bandwidth,direction"]
    for line in range(1480, 1581, 5):
        powers = simulate(tmp_path, chip, np.load(chip.with_name("all-lit.npy"))[None], line)
        np.save(tmp_path / f"{line}.npy", powers * random.normal(1, 0.02, 3))
        table.append(f"chip/all-lit.npy,{line}.npy,{line} nm,0 nm,forward")
    (tmp_path / "captures.csv").write_text("\n".join(table))
    command = ["captures.csv", "--out", "fitted.yaml"]
    found = json.loads(run(tmp_path, "fit", DESIGNS / "slab-demultiplexer/design.yaml", *command, "--json"))
    thickness = found["errors"]["thickness"]
    assert abs(thickness["value"] - 7e-9) < thickness["margin"] < 3e-9
    fitted = yaml.safe_load((tmp_path / "fitted.yaml").read_text())["slab"]["thickness"]
    assert um(fitted) == pytest.approx(0.25 + 1e6 * thickness["value"])
    assert "does not explain" in run(tmp_path, "fit", DESIGNS / "slab-letters/design.yaml", *command, fails=True)


@pytest.mark.skipif("LIGHTBENCH_TEST_DATA" not in os.environ, reason="LIGHTBENCH_TEST_DATA names no folder with MNIST")
def test_unseen_digits_are_classified_in_the_slab(tmp_path):
    mnist = Path(os.environ["LIGHTBENCH_TEST_DATA"]) / "mnist"
    images = ["--input", mnist / "t10k-images-idx3-ubyte.gz"]
    run(tmp_path, "simulate", DESIGNS / "slab-digits/design.yaml", *images, "--wavelength", "1550nm", "--out", "o.npy")
    labels = np.frombuffer(gzip.decompress((mnist / "t10k-labels-idx1-ubyte.gz").read_bytes())[-1000:], np.uint8)
    assert np.mean(np.load(tmp_path / "o.npy")[9000:, 0].argmax(axis=1) == labels) > 0.925
