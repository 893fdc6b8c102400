"""A PCC that is undefined is left out, with the cause."""

import json
import subprocess

import numpy as np
import pytest
import yaml
from lab import ROOT

PLANE = {"pixels": [8, 8], "pitch": "8 um"}
AIR = {"input": {**PLANE, "encodes": "intensity"}, "stack": [{"gap": "200 um"}], "output": PLANE}
STUDY = ["design.yaml", "--wavelengths", "525nm", "--images", "objects.npy"]
PCCS = {"forward_pcc", "backward_pcc"}


def twin(folder, *arguments):
    return subprocess.run([ROOT / "build/bin/lightbench-twin", *arguments], cwd=folder, capture_output=True, text=True)


def evaluate(folder, images, design=AIR):
    (folder / "design.yaml").write_text(yaml.safe_dump(design))
    np.save(folder / "objects.npy", images)
    return json.loads(twin(folder, "evaluate", *STUDY, "--json", "--out", "out").stdout)


@pytest.mark.parametrize("side", [8, 11])
def test_a_uniform_object_has_an_efficiency_but_no_pcc(tmp_path, side):
    result = evaluate(tmp_path, np.full((side, side), 0.7))
    assert not PCCS & {*result["worst"], *result["wavelengths"][0]}
    assert result["worst"]["forward_efficiency"] > 0.8
    assert "every object is uniform" in result["note"]
    assert (tmp_path / "out/figures.csv").read_text().splitlines()[1].startswith("525,,,0.")
    (tmp_path / "share.json").write_text(twin(tmp_path, "evaluate", *STUDY, "--share", "1/1").stdout)
    assert json.loads(twin(tmp_path, "combine", "share.json", "--json").stdout) == result
    assert twin(tmp_path, "combine", "share.json").stdout.splitlines()[1].split()[2:4] == ["-", "-"]
    assert "every object is uniform" in twin(tmp_path, "tolerance", *STUDY, "--outer-gap", "1um").stderr


def test_a_uniform_object_does_not_lower_the_others_pcc(tmp_path):
    alone, both = evaluate(tmp_path, [np.tri(8)]), evaluate(tmp_path, [np.tri(8), np.ones((8, 8))])
    assert both["worst"]["forward_pcc"] == pytest.approx(alone["worst"]["forward_pcc"])
    assert "1 of 2" in both["note"]
    assert "note" not in alone


def test_a_black_image_has_no_pcc(tmp_path):
    result = evaluate(tmp_path, np.tri(8), {**AIR, "stack": [], "output": {**PLANE, "offset": ["1 mm", "0 mm"]}})
    assert not PCCS & {*result["worst"]}
    assert "no light" in result["note"]
