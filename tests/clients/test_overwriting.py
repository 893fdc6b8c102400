"""No program replaces a file that it read, or a file of a store."""

import shutil
import subprocess

import lightbench
import numpy as np
import pytest
from benches import emulated_laser, ideal, line
from lab import IMAGER, PROGRAMS
from PIL import Image

PLANE = {"pixels": [8, 8], "pitch": "8 um"}
RELIEF = {"pitch": "1.5 um", "step": "110 nm", "material": "fused-silica"}
SIMULATE = ["simulate", "design.yaml", "--input", "object.npy", "--wavelength", "525nm", "--out"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def twin(lab, *arguments):
    command = [PROGRAMS / "lightbench-twin", *map(str, arguments)]
    return subprocess.run(command, cwd=lab.folder, capture_output=True, text=True)


def assert_twin_refuses(lab, *arguments):
    before = contents(lab.folder)
    outcome = twin(lab, *arguments)
    assert outcome.returncode == 1 and "would replace" in outcome.stderr, outcome
    assert contents(lab.folder) == before


def small_design(lab, layer="layer.png"):
    random = np.random.default_rng(1)
    Image.fromarray(random.integers(0, 16, (48, 48), np.uint8)).save(lab.folder / layer)
    np.save(lab.folder / "object.npy", random.random((8, 8)))
    stack = [{"gap": "200 um"}, {"layer": {"levels": layer, **RELIEF}}, {"gap": "200 um"}]
    return lab.write("design.yaml", {"input": {**PLANE, "encodes": "intensity"}, "stack": stack, "output": PLANE})


def test_a_designs_layer_is_kept_under_any_name(lab):
    small_design(lab)
    (lab.folder / "soft.npy").symlink_to("layer.png")
    (lab.folder / "hard.npy").hardlink_to(lab.folder / "layer.png")
    (lab.folder / "here").symlink_to(".")
    for name in "layer.png", "soft.npy", "hard.npy", "here/layer.png":
        assert_twin_refuses(lab, *SIMULATE, name)


def test_a_file_that_was_not_read_is_replaced_also_through_a_link(lab):
    small_design(lab)
    lab.write("old.npy", "an earlier result")
    (lab.folder / "latest.npy").symlink_to("old.npy")
    assert twin(lab, *SIMULATE, "latest.npy").returncode == 0
    assert (lab.folder / "latest.npy").is_symlink()
    assert np.load(lab.folder / "old.npy").shape == (8, 8)


def test_a_result_can_go_to_standard_output(lab):
    small_design(lab)
    with (lab.folder / "sent.npy").open("w+b") as sent:
        subprocess.run([PROGRAMS / "lightbench-twin", *SIMULATE, "/dev/stdout"], stdout=sent, check=True)
        sent.seek(0)
        assert np.load(sent).shape == (8, 8)


def test_a_fit_keeps_its_captures(lab):
    small_design(lab)
    assert twin(lab, *SIMULATE, "capture.npy").returncode == 0
    lab.write(
        "captures.csv", "capture,input,wavelength,bandwidth,direction\ncapture.npy,object.npy,525 nm,0 nm,forward\n"
    )
    for name in "capture.npy", "object.npy", "layer.png":
        assert_twin_refuses(lab, "fit", "design.yaml", "captures.csv", "--out", name)
    small_design(lab, "fitted-layer1.png")
    assert_twin_refuses(lab, "fit", "design.yaml", "captures.csv", "--out", "fitted.yaml")


def test_side_outputs_keep_the_inputs_and_none_is_written(lab):
    small_design(lab)
    assert twin(lab, "export", "design.yaml", "--out", "masks").returncode == 0
    small_design(lab, max(lab.folder.glob("masks/*.png")).name)
    assert_twin_refuses(lab, "export", "design.yaml", "--out", ".")


def test_training_keeps_the_layers_that_it_starts_from(lab):
    small_design(lab, "design-layer1.png").rename(lab.folder / "start.yaml")
    spec = {"design": "start.yaml", "levels": 16, "data": {"images": "object.npy"}, "wavelengths": ["525 nm"]}
    lab.write("spec.yaml", {**spec, "loss": {"kind": "imager"}, "steps": 1, "batch": 1})
    assert_twin_refuses(lab, "train", "spec.yaml", "--out", ".")


def test_no_program_writes_among_a_stores_files(lab):
    small_design(lab)
    lab.run(line(2, "camera"), "--bench", ideal(lab))
    (lab.folder / "soft.html").symlink_to("data/lightbench.sqlite")
    (lab.folder / "dangling.html").symlink_to("data/frames/1/camera/2.0.0")
    (lab.folder / "hard.html").hardlink_to(lab.data / "lightbench.sqlite")
    frames = contents(lab.data / "frames")
    own = ["data/lightbench.sqlite", "data/lightbench.sqlite-wal", "data/frames/1/camera/0.0.0", "data/frames/2"]
    for name in *own, "soft.html", "dangling.html", "hard.html":
        assert "a store's own file" in lab.refusal("report", "--out", name)
        assert_twin_refuses(lab, *SIMULATE, name)
    assert "a store's own file" in lab.refusal("export", 1, "data/frames/2")
    assert "a store's own file" in lab.refusal("backup", "data/frames/2")
    assert contents(lab.data / "frames") == frames
    lab.cli("verify")
    for _ in range(2):
        assert lab.cli("report").strip() == str(lab.data / "report-1.html")


def test_frames_that_were_moved_to_another_disk_are_still_the_stores(lab):
    lab.run(line(2, "camera"), "--bench", ideal(lab))
    (lab.data / "frames").symlink_to((lab.data / "frames").rename(lab.folder / "disk"))
    assert "a store's own file" in lab.refusal("report", "--out", "disk/1/camera/0.0.0")


def test_files_that_the_daemon_read_for_the_command_are_kept(lab):
    bench = emulated_laser(lab)
    lab.run(line(2), "--bench", bench)
    kept = {name: (lab.folder / name).read_text() for name in ("plan.yaml", "bench.yaml", "virtual.yaml")}
    for name in kept:
        assert "would replace this input" in lab.refusal("report", "--out", name)
    assert "would replace this input" in lab.refusal("doctor", "--bench", bench, "--exercise", "--out", "virtual.yaml")
    assert {name: (lab.folder / name).read_text() for name in kept} == kept


def test_a_calibration_refuses_to_replace_the_benchs_files_before_it_starts(lab):
    shutil.copytree(IMAGER.parent / "designs", lab.folder / "designs")
    bench = shutil.copytree(IMAGER, lab.folder / "imager") / "bench.yaml"
    for name in "imager/bench.yaml", "imager/objects/target.png":
        assert "would replace this input" in lab.refusal("calibrate", "twin", "--bench", bench, "--out", name)
    assert lab.sql("SELECT * FROM runs") == []


def test_a_wire_log_is_not_added_to_the_store_or_the_bench_file(lab):
    for name in "data/lightbench.sqlite", "bench.yaml":
        assert "would replace" in lab.refusal("devices", "--bench", emulated_laser(lab, laser={"record": name}))


def test_the_python_package_keeps_the_same_rule(lab, bench):
    lab.write("points.csv", "x.position\n1 um\n2 um\n")
    run = bench.run(lab.write("plan.yaml", {"sweep": [{"points": "points.csv"}], "measure": ["camera"]}))
    (lab.folder / "soft.html").symlink_to("data/lightbench.sqlite-wal")
    (lab.folder / "hard.html").hardlink_to(lab.folder / "plan.yaml")
    stores = ["data/lightbench.sqlite", "data/frames/1/camera/0.0.0", "soft.html"]
    for name in *stores, "plan.yaml", "points.csv", "bench.yaml", "hard.html":
        with pytest.raises(lightbench.BadInput, match="would replace"):
            run.report(name)
    lab.cli("verify")
    run.report(lab.write("old.html", "an earlier report"))
    assert "<html" in (lab.folder / "old.html").read_text()
