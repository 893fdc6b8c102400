"""GDSII masks, read back by KLayout, which shares no code with gdstk."""

import re
import subprocess
import sys
from pathlib import Path

import klayout.db as db
import numpy as np
import pytest
import yaml
from lab import PROGRAMS, ROOT
from lightbench.masks.__main__ import main
from PIL import Image

IMAGER = ROOT / "examples/designs/imager"
LEVELS = np.random.default_rng(5).integers(0, 8, (2, 7, 9))
LEVELS[:, 0, :2] = 0, 7


def design(name="design.yaml", levels=LEVELS, pitch="0.715 um", **second):
    """Reliefs on the two sides of a wafer."""
    layers = []
    for number, values in enumerate(levels, 1):
        np.save(f"layer{number}.npy", np.asarray(values, np.float32))
        layers.append({"levels": f"layer{number}.npy", "pitch": pitch, "step": "100 nm", "material": "fused-silica"})
    stack = [{"gap": "50 um"}, {"layer": layers[0]}, {"gap": "99 um", "medium": "fused-silica"}]
    stack += [{"layer": {key: value for key, value in (layers[1] | second).items() if value}}, {"gap": "50 um"}]
    plane = {"pixels": [4, 4], "pitch": "2 um"}
    Path(name).write_text(yaml.safe_dump({"input": {**plane, "encodes": "intensity"}, "stack": stack, "output": plane}))
    return name


@pytest.fixture
def masks(monkeypatch, capsys):
    def run(path, *options, out="out.gds"):
        monkeypatch.setattr(sys, "argv", ["masks", str(path), out, *options])
        main()
        return Drawing(out, capsys.readouterr().out)

    return run


class Drawing:
    def __init__(self, path, printed):
        self.layout, self.printed = db.Layout(), printed
        self.layout.read(path)
        (self.top,) = self.layout.top_cells()
        self.layers = {(info.layer, info.datatype) for info in self.layout.layer_infos()}

    def region(self, layer, datatype=0):
        return db.Region(self.top.begin_shapes_rec(self.layout.layer(layer, datatype)))

    def note(self, layer):
        (text,) = db.Texts(self.top.begin_shapes_rec(self.layout.layer(layer, 1))).each()
        assert text.string in self.printed.splitlines()
        return text.string

    def order(self, layer):
        return float(re.search(r"etch ([\d.]+) nm", self.note(layer))[1])

    def depths(self, layer, shape, pitch, centre=(0, 0)):
        """What the notes' depths etch, in nm, as a viewer shows it. Each pixel must be etched whole or not at all."""
        size = round(pitch / self.layout.dbu)
        corner = db.Point(
            *(round((at - count * pitch / 2) / self.layout.dbu) for at, count in zip(centre, shape[::-1], strict=True))
        )
        total = np.zeros(shape)
        for number in (each for each, datatype in self.layers if each // 10 == layer and datatype == 0):
            areas = np.array(self.region(number).rasterize(corner, db.Vector(size, size), *shape[::-1]))[::-1]
            assert set(np.unique(areas)) <= {0, size**2}
            total += areas / size**2 * self.order(number)
        return total


def test_klayout_reads_the_imagers_levels_back_exactly():
    command = [sys.executable, "-m", "lightbench.masks", IMAGER / "imager.yaml", "out.gds", "--mirror", "2"]
    drawing = Drawing("out.gds", subprocess.run(command, check=True, capture_output=True, text=True).stdout)
    assert drawing.layers == {(10 * layer + mask, kind) for layer in (1, 2) for mask in (1, 2, 3, 4) for kind in (0, 1)}
    assert drawing.layout.dbu == pytest.approx(0.001)
    for layer, side in (1, 1), (2, -1):
        levels = np.asarray(Image.open(IMAGER / f"layer{layer}.png"))[:, ::side]
        found = drawing.depths(layer, levels.shape, 0.714) / 109.967
        np.testing.assert_allclose(15 - found, levels, rtol=0, atol=1e-9)
        assert drawing.region(10 * layer + 1).bbox().inside(db.Box(512 * 714))
    assert "not corrected" in drawing.printed
    assert "--mirror" not in drawing.printed


def test_copies_of_the_back_lie_behind_those_of_the_front(masks):
    drawing = masks(design(), "--copies", "2x3", "--spacing", "20um", "--mirror", "2")
    for centre in [(x, y) for x in (-20, 0, 20) for y in (-10, 10)]:
        np.testing.assert_array_equal(drawing.depths(1, (7, 9), 0.715, centre), 700 - 100 * LEVELS[0])
        np.testing.assert_array_equal(drawing.depths(2, (7, 9), 0.715, centre), 700 - 100 * LEVELS[1, :, ::-1])
    pixels = np.count_nonzero((7 - LEVELS[0]) & 1)
    assert drawing.region(11).area() * drawing.layout.dbu**2 == pytest.approx(6 * pixels * 0.715**2, rel=1e-12)
    assert "2 x 2 copies, 1000 um apart" in masks(design(), "--copies", "4").printed


def test_each_mask_has_a_fresh_target_to_be_aligned_to(masks):
    drawing = masks(design(), "--copies", "2x3", "--mirror", "2")
    marks = {layer: drawing.region(layer, 1).merged() for layer, datatype in drawing.layers if datatype == 1}
    everywhere = sum((drawing.region(layer) for layer in marks), db.Region()).bbox()
    for layer, own in marks.items():
        assert (own ^ own.transformed(db.Trans.M90)).is_empty()
        assert own.interacting(db.Region(everywhere)).is_empty()
        windows = own.with_holes(1, False)
        if layer == 11:
            assert windows.is_empty()
            continue
        reference = int(re.search(r"aligned to (\d+)", drawing.note(layer))[1])
        assert reference == (11 if layer == 21 else layer - layer % 10 + 1)
        assert [other for other in marks if other != layer and not (marks[other] & windows).is_empty()] == [reference]
        targets = marks[reference].interacting(windows)
        centres = [{str(polygon.bbox().center()) for polygon in each.each()} for each in (targets, windows.holes())]
        assert len(centres[0]) == 2
        assert centres[0] == centres[1]


def test_depths_are_those_to_order(masks):
    plain = masks(design())
    assert [plain.order(layer) for layer in (11, 12, 13, 21)] == [100, 200, 400, 100]
    assert "Layer 2 faces the output" in plain.printed

    fitted = design("fitted.yaml", step="96 nm", ordered_step="100 nm")
    drawing = masks(fitted)
    assert [drawing.order(layer) for layer in (11, 21, 23)] == [100, 100, 400]
    assert "error of -4 %, to come out at 384.000 nm" in drawing.note(23)
    assert "corrected" not in drawing.note(13)
    # Another foundry, which is taken to be exact.
    assert masks(fitted, "--etch-error", "0%").order(23) == 384
    drawing = masks(design(), "--etch-error", "-20%,25%")
    assert [drawing.order(layer) for layer in (11, 21)] == [125, 80]


def test_training_keeps_the_depth_that_was_ordered(masks):
    design(step="96 nm", ordered_step="100 nm")
    np.save("images.npy", np.random.default_rng(1).random((4, 4, 4)).astype(np.float32))
    spec = {
        "design": "design.yaml",
        "levels": 8,
        "data": {"images": "images.npy"},
        "steps": 2,
        "wavelengths": ["525 nm"],
    }
    Path("spec.yaml").write_text(yaml.safe_dump({**spec, "loss": {"kind": "imager", "weights": {"forward_pcc": 1}}}))
    subprocess.run([PROGRAMS / "lightbench-twin", "train", "spec.yaml", "--out", "new", "--relief", "thin"], check=True)
    assert masks("new/design.yaml").order(21) == 100


def test_a_layers_place_is_stated_or_drawn(masks):
    path = design(offset=["1.43 um", "2.86 um"])
    assert "[1.43 um, 2.86 um]" in masks(path).printed
    drawing = masks(path, "--placed", "--mirror", "2")
    np.testing.assert_array_equal(drawing.depths(2, (7, 9), 0.715, (-1.43, -2.86)), 700 - 100 * LEVELS[1, :, ::-1])
    # The design's y runs down the picture, and a positive turn takes x towards it.
    bar = np.ones((2, 1, 101))
    bar[:, :, -1] = 0
    for more, side in ([], 1), (["--mirror", "2"], -1):
        drawing = masks(design(levels=bar, pitch="1 um", rotation="30 deg"), "--placed", *more)
        end = drawing.region(21).bbox().center().to_dtype(drawing.layout.dbu)
        assert (end.x, end.y) == pytest.approx((side * 43.301, -25), abs=0.002)


def test_a_phase_layer_is_etched_for_a_wavelength(masks):
    np.save("phase.npy", LEVELS[1] * np.pi / 4)
    path = design(phase="phase.npy", **dict.fromkeys(["step", "material"]))
    text = yaml.safe_load(Path(path).read_text())
    del text["stack"][3]["layer"]["levels"]
    Path(path).write_text(yaml.safe_dump(text))
    drawing = masks(path, "--wavelength", "800nm", "--material", "1.5", "--levels", "8")
    np.testing.assert_array_equal(drawing.depths(2, (7, 9), 0.715), 1400 - 200 * LEVELS[1])


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({}, ["--copies", "2x2", "--spacing", "5um"], "would overlap"),
        ({}, ["--copies", "9000x2"], "too large"),
        ({}, ["--mirror", "3"], "layer"),
        ({}, ["--etch-error", "-100%"], "etch error"),
        ({}, ["--etch-error", "1%,2%,3%"], "3 etch errors"),
        ({"ordered_step": "-100 nm"}, [], "ordered_step"),
        ({"levels": LEVELS * 100}, [], "512 levels"),
        ({"levels": LEVELS * 0}, [], "nothing to etch"),
        ({"levels": LEVELS / 2}, [], "whole numbers"),
    ],
)
def test_what_cannot_be_made_is_refused(masks, changes, options, cause):
    with pytest.raises(SystemExit, match=cause):
        masks(design(**changes), *options)
    assert not Path("out.gds").exists()


def test_a_slab_is_refused(masks):
    with pytest.raises(SystemExit, match="is a slab"):
        masks(ROOT / "examples/designs/slab-letters/design.yaml")


def test_no_input_is_overwritten(masks):
    with pytest.raises(SystemExit, match="would replace this input"):
        masks(design(), out="layer1.npy")
