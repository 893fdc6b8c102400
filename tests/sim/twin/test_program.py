"""lightbench-twin, as its users call it."""

import csv
import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

ROOT = Path(__file__).resolve().parents[3]
PROGRAM = ROOT / "build/bin/lightbench-twin"
CASES = Path(__file__).parent / "cases"

LAYER = {"flat": [48, 48], "pitch": "1.5 um", "step": "110 nm", "material": "fused-silica"}
PLANE = {"pixels": [8, 8], "pitch": "8 um"}
SMALL = {
    "relief": "thin",
    "input": {**PLANE, "encodes": "intensity"},
    "stack": [{"gap": "200 um"}, {"layer": LAYER}, {"gap": "300 um"}, {"layer": LAYER}, {"gap": "200 um"}],
    "output": PLANE,
}
SPEC = {
    "design": "small.yaml",
    "levels": 16,
    "data": {"images": "objects.npy", "count": 40, "shift": 1, "flip": True},
    "test": {"images": "objects.npy", "first": 40, "every": 20},
    "wavelengths": [{"from": "520 nm", "to": "560 nm"}],
    "errors": {"layer_offset": "0.2 um", "etch": "1 %"},
    "loss": {"kind": "imager"},
    "steps": 60,
    "batch": 2,
    "learning_rate": 0.06,
    "coarse": {"until": "50 %", "sampling": "1.5 um"},
}
STUDY = ["--images", "objects.npy", "--count", "4", "--wavelengths", "520nm:560nm:20nm"]


def run(folder, *arguments, fails=False):
    done = subprocess.run([PROGRAM, *arguments], cwd=folder, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == fails, done.stderr
    return done.stderr if fails else done.stdout


def prepare(folder, **changes):
    (folder / "small.yaml").write_text(yaml.safe_dump(SMALL))
    (folder / "spec.yaml").write_text(yaml.safe_dump({**SPEC, **changes}))
    np.save(folder / "objects.npy", np.random.default_rng(1).random((50, 8, 8)) > 0.7)


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def layers(folder):
    return [path.read_bytes() for path in sorted(folder.glob("design-layer*"))]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    prepare(folder)
    run(folder, "train", "spec.yaml", "--out", "out")
    return folder


def test_simulate_keeps_a_stack_a_stack_and_scales_pictures(tmp_path):
    letter = np.load(CASES / "letter_f.npy")
    np.save(tmp_path / "stack.npy", [letter, letter / 2])
    Image.fromarray(np.uint8(255 * letter)).save(tmp_path / "letter.png")
    expected = np.load(CASES / "misaligned_550_backward.npy")
    options = [CASES / "misaligned.yaml", "--wavelength", "0.55 µm", "--backward", "--out", "out.npy"]
    options += ["--relief", "thin"]
    for name, wanted in ("stack.npy", np.array([expected, expected / 2])), ("letter.png", expected):
        run(tmp_path, "simulate", *options, "--input", name)
        out = np.load(tmp_path / "out.npy")
        assert out.shape == wanted.shape
        assert out.dtype == np.float32
        assert np.linalg.norm(out - wanted) < 0.005 * np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--input", "objects.npy", "--wavelength", "525"], "--wavelength"),
        (["--input", "missing.npy", "--wavelength", "525nm"], "missing.npy"),
        (["--input", CASES / "letter_f.npy", "--wavelength", "525nm"], "letter_f.npy: the input has 28 rows"),
        (["--input", "objects.npy", "--wavelength", "525nm", "--memory", "0.01MB"], "the limit is"),
        (["--input", "./out.npy", "--wavelength", "525nm"], "would replace this input"),
        (["--input", "objects.npy"], "--wavelength is required"),
    ],
)
def test_simulate_refuses_with_one_line_and_keeps_the_old_output(tmp_path, options, cause):
    prepare(tmp_path)
    (tmp_path / "out.npy").write_text("old")
    message = run(tmp_path, "simulate", "small.yaml", "--out", "out.npy", *options, fails=True)
    assert cause in message
    assert message.count("\n") == 1
    assert (tmp_path / "out.npy").read_text() == "old"


def test_training_makes_a_one_way_imager_in_whole_levels(trained):
    before = json.loads(run(trained, "evaluate", "small.yaml", *STUDY, "--json"))["wavelengths"][0]
    after = {name: float(value) for name, value in rows(trained / "out/test.csv")[-1].items()}
    assert before["forward_efficiency"] == pytest.approx(before["backward_efficiency"])
    assert after["forward_efficiency"] > 1.3 * after["backward_efficiency"]
    assert after["forward_pcc"] > 2 * after["backward_pcc"]
    assert len(rows(trained / "out/loss.csv")) == 60
    assert set(np.unique(Image.open(trained / "out/design-layer1.png"))) <= set(range(16))


def test_resumed_training_gives_the_same_design_and_another_seed_does_not(trained, tmp_path):
    prepare(tmp_path)
    run(tmp_path, "train", "spec.yaml", "--out", "out", "--stop-after", "33")
    assert layers(tmp_path / "out") != layers(trained / "out")
    run(tmp_path, "train", "spec.yaml", "--out", "out")
    assert layers(tmp_path / "out") == layers(trained / "out")

    checkpoint = tmp_path / "out/checkpoint"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9] + b"overwrote")
    assert "damaged" in run(tmp_path, "train", "spec.yaml", "--out", "out", fails=True)
    prepare(tmp_path, seed=2)
    assert "another spec" in run(tmp_path, "train", "spec.yaml", "--out", "out", fails=True)
    run(tmp_path, "train", "spec.yaml", "--out", "other")
    assert layers(tmp_path / "other") != layers(trained / "out")


def test_interrupted_training_keeps_its_steps(tmp_path):
    prepare(tmp_path, steps=100000)
    command = [PROGRAM, "train", "spec.yaml", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("test at step"))
        process.send_signal(signal.SIGINT)
        assert "same command" in process.stderr.read()
    done = len(rows(tmp_path / "out/loss.csv"))
    assert done >= 20
    assert f"after {done + 1} of" in run(tmp_path, *command[1:], "--stop-after", "1")


def test_paper_loss_descends_and_a_frozen_layer_stays(trained, tmp_path):
    design = str(trained / "out/design.yaml")
    prepare(tmp_path, design=design, frozen=[1], start="random", loss={"kind": "imager-paper"}, steps=40)
    run(tmp_path, "train", "spec.yaml", "--out", "out")
    assert layers(tmp_path / "out")[0] == layers(trained / "out")[0]
    losses = [float(row["loss"]) for row in rows(tmp_path / "out/loss.csv")]
    assert np.mean(losses[-10:]) < 0.9 * np.mean(losses[:5])


def test_goals_move_the_balance(trained, tmp_path):
    goals = {"forward_pcc": 0.1, "backward_pcc": 0.9, "forward_efficiency": "95 %", "backward_efficiency": "90 %"}
    prepare(tmp_path, loss={"kind": "imager", "goals": goals})
    run(tmp_path, "train", "spec.yaml", "--out", "out")
    with_goals, without = (rows(folder / "out/test.csv")[-1] for folder in (tmp_path, trained))
    assert float(with_goals["forward_efficiency"]) > float(without["forward_efficiency"])


def test_classifier_learns_from_a_folder_for_each_class(tmp_path):
    random = np.random.default_rng(1)
    for part, count in ("train", 12), ("test", 8):
        for label in "across", "down":
            (tmp_path / part / label).mkdir(parents=True)
            for index in range(count):
                picture = np.uint8(random.random((16, 16)) * 60)
                picture[random.integers(6, 8) + np.arange(3)] = 255
                Image.fromarray(picture if label == "across" else picture.T).save(
                    tmp_path / part / label / f"{index}.png"
                )
    loss = {"kind": "classifier"}
    prepare(tmp_path, data={"images": "train"}, test={"images": "test"}, loss=loss, steps=40, errors={})
    phases = {"layer": {"flat": [32, 32], "pitch": "2 um"}}
    regions = {"size": "12 um", "at": {"across": ["-20 um", "20 um"], "down": ["20 um", "20 um"]}}
    (tmp_path / "small.yaml").write_text(
        yaml.safe_dump({**SMALL, "regions": regions, "stack": [{"gap": "200 um"}, phases, {"gap": "400 um"}]})
    )
    run(tmp_path, "train", "spec.yaml", "--out", "out")
    assert float(rows(tmp_path / "out/test.csv")[-1]["accuracy"]) == 1
    assert len(np.unique(np.load(tmp_path / "out/design-layer1.npy"))) <= 16


def test_a_folder_is_read_whole_though_one_of_its_files_was_read_before(tmp_path):
    prepare(tmp_path, data={"images": "all/a.npy"}, test={"images": "all", "first": 9})
    (tmp_path / "all").mkdir()
    for name in "abc":
        np.save(tmp_path / "all" / name, np.eye(8))
    assert "holds 3 images" in run(tmp_path, "train", "spec.yaml", "--out", "out", fails=True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"frozen": [1, 2]}, "no layer to train"),
        ({"wavelengths": ["9 um"]}, "fused-silica"),
        ({"data": {"images": "objects.npy", "first": 45, "count": 9}}, "holds 50 images"),
        ({"loss": {"kind": "classifier"}}, "no regions"),
        ({"errors": {"layer_ofset": "1 um"}}, "layer_offset"),
    ],
)
def test_bad_spec_is_refused_before_anything_is_written(tmp_path, changes, cause):
    prepare(tmp_path, **changes)
    message = run(tmp_path, "train", "spec.yaml", "--out", "out", fails=True)
    assert cause in message
    assert "spec.yaml:" in message
    assert not (tmp_path / "out").exists()


def test_evaluate_agrees_with_the_oracles_images(tmp_path):
    design, letter = ROOT / "examples/designs/imager/imager.yaml", CASES / "letter_f.npy"
    options = ["--images", letter, "--wavelengths", "467.5nm,525nm", "--relief", "thin", "--json", "--out", "report"]
    figures = json.loads(run(tmp_path, "evaluate", design, *options))["wavelengths"][1]
    for direction in "forward", "backward":
        image, target = np.load(CASES / f"imager_525_{direction}.npy").ravel(), np.load(letter).ravel()
        assert figures[f"{direction}_pcc"] == pytest.approx(abs(np.corrcoef(image, target)[0, 1]), abs=1e-3)
        assert figures[f"{direction}_efficiency"] == pytest.approx(image.sum() / target.sum(), rel=1e-3)
    assert {path.name for path in (tmp_path / "report").iterdir()} == {"figures.csv", "pcc.svg", "efficiency.svg"}


def test_tolerance_finds_the_error_that_matters(trained):
    nominal = json.loads(run(trained, "evaluate", "out/design.yaml", *STUDY, "--json"))["worst"]
    options = ["--sensor-offset", "6um", "--inner-gap", "1nm", "--trials", "20", "--json"]
    limit = nominal["forward_pcc"] - 0.15
    study = json.loads(run(trained, "tolerance", "out/design.yaml", *STUDY, *options, "--min-forward-pcc", str(limit)))
    assert study["nominal"] == nominal
    changes = {row["error"]: row["forward_pcc"] for row in study["sensitivity"]}
    assert changes["sensor.x"] < -0.2
    assert abs(changes["gap2"]) < 1e-3
    assert study["yield"] == np.mean([trial["forward_pcc"] >= limit for trial in study["trials"]])
    assert 0 < study["yield_interval"][0] < study["yield"] < study["yield_interval"][1] < 1


@pytest.mark.parametrize("study", [["evaluate"], ["tolerance", "--etch", "5%", "--trials", "4"]])
def test_shares_combine_into_the_serial_result(trained, tmp_path, study):
    command = [*study, "out/design.yaml", *STUDY]
    for number in 1, 2:
        (tmp_path / f"{number}.json").write_text(run(trained, *command, "--share", f"{number}/2"))
    (tmp_path / "other.json").write_text(run(trained, *command, "--share", "2/2", "--first", "1"))
    assert run(tmp_path, "combine", "2.json", "1.json", "--json") == run(trained, *command, "--json")
    assert "Give every share" in run(tmp_path, "combine", "1.json", fails=True)
    assert "another study" in run(tmp_path, "combine", "1.json", "other.json", fails=True)


def test_exported_masks_etch_the_designs_heights(tmp_path):
    imager = ROOT / "examples/designs/imager"
    run(tmp_path, "export", imager / "imager.yaml", "--out", "masks", "--mirror", "2")
    for layer, step in ("1", 1), ("2", -1):
        masks = [row for row in rows(tmp_path / "masks/masks.csv") if row["layer"] == layer]
        depth = sum(
            np.asarray(Image.open(tmp_path / "masks" / m["mask"])) / 255 * float(m["etch depth (nm)"]) for m in masks
        )
        heights = np.asarray(Image.open(imager / f"layer{layer}.png"))[:, ::step] * 109.967
        assert len(masks) == 4
        np.testing.assert_allclose(depth.max() - depth, heights, atol=1e-6)
        np.testing.assert_allclose(np.load(tmp_path / f"masks/layer{layer}-height-nm.npy"), heights, rtol=1e-6)


def test_phase_layers_are_exported_for_a_wavelength(tmp_path):
    command = ["export", CASES / "metasurfaces.yaml", "--out", "masks"]
    assert "wavelength" in run(tmp_path, *command, fails=True)
    run(tmp_path, *command, "--wavelength", "800nm", "--material", "1.5", "--levels", "8")
    phases = 2 * np.pi * 0.5 * np.load(tmp_path / "masks/layer2-height-nm.npy") / 800
    assert np.abs(np.angle(np.exp(1j * (phases - np.load(CASES / "lens_phase.npy"))))).max() <= np.pi / 8 + 1e-4


def test_a_geometric_layer_is_exported_as_the_angles_of_its_fins(tmp_path):
    np.save(tmp_path / "phase.npy", np.radians([[40.0, 300.0]]))
    fins = {"layer": {"phase": "phase.npy", "pitch": "2 um", "geometric": {"conversion": "90 %"}}}
    design = {**SMALL, "input": {**SMALL["input"], "polarization": "left"}, "stack": [fins]}
    (tmp_path / "fins.yaml").write_text(yaml.safe_dump(design))
    for more, angles in ([], [[20, 150]]), (["--mirror", "1"], [[30, 160]]):
        run(tmp_path, "export", "fins.yaml", "--out", "out", *more)
        assert [path.name for path in (tmp_path / "out").iterdir()] == ["layer1-fin-angle-deg.npy"]
        assert np.allclose(np.load(tmp_path / "out/layer1-fin-angle-deg.npy"), angles, atol=1e-3)
