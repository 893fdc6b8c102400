"""A compared run's images, in xarray, the exports, the report and the example figure."""

import base64
import io
import pickle
import re
import runpy
import sys
from pathlib import Path

import h5py
import lightbench
import numpy as np
import pytest
import tifffile
import yaml
from benches import thin_imager
from lab import IMAGER, ROOT, Lab
from lightbench.remote import Remote
from PIL import Image

LINES = ["627.5 nm", "525 nm", "467.5 nm"]


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Run 4 is the demo's first sweep, with two of its objects."""
    lab = Lab(tmp_path_factory.mktemp("compared"))
    try:
        folder = thin_imager(lab)
        # With only the sensor out of place, capture and twin must agree in their finest detail once registered.
        virtual = yaml.safe_load((folder / "virtual.yaml").read_text())
        virtual["hidden"] = {key: virtual["hidden"][key] for key in ("sensor_offset", "sensor_rotation", "colours")}
        lab.write(folder / "virtual.yaml", virtual)
        lab.start_daemon(folder / "bench.yaml")
        for name in ("dark", "colour", "registration"):
            lab.cli("calibrate", name, "--wavelength", *LINES)
        plan = yaml.safe_load((IMAGER / "objects.yaml").read_text())
        plan["sweep"][1] = {"object": ["two", "four"]}
        lab.run(plan)
        yield lab
    finally:
        lab.close()


def test_a_manuscript_s_figures(compared, monkeypatch):
    """One test, so that the run is made once however the tests are spread over processes."""
    with lightbench.connect(compared.data) as bench:
        run = bench.attach(4)
        data = run.to_xarray(sensor_images=True)
        check_images(data)
        remote = lightbench.Run(Remote(bench._link), 4).to_xarray(sensor_images=True)
        for name in ("capture_image@525nm", "twin_sensor@525nm"):
            np.testing.assert_allclose(remote[name][2, 1], data[name][2, 1], rtol=1e-5)
        copy = pickle.loads(pickle.dumps(lightbench.open(compared.data).run(4).to_xarray()))
        np.testing.assert_array_equal(copy["twin_image@525nm"], data["twin_image@525nm"])
        check_exports(run, data)
        check_report(run)
        labels = run.plot("pcc_capture_object@525nm").get_legend().get_texts()
        assert [label.get_text() for label in labels] == ["in, forward", "in, backward"]

    example = ROOT / "examples" / "python" / "imager_figure.py"
    assert len(example.read_text().splitlines()) <= 20
    monkeypatch.setattr(sys, "argv", [str(example), str(compared.data)])
    check_figure(example)


def check_figure(example):
    for graph in runpy.run_path(str(example))["panels"][2]:
        forward, backward = (curve.lines[0].get_ydata() for curve in graph.containers)
        bottom, top = graph.get_ylim()
        assert bottom < min(backward) <= max(backward) < 0.5 < min(forward) <= max(forward) < top
    assert Path("imager_figure.svg").read_text().count("<image") == 4


def check_images(data):
    assert data["capture_image@525nm"].sel(direction="reference").isnull().all()
    assert data.sel(direction="forward")["point"].values.tolist() == [2, 3]
    assert data["pcc_twin_object@525nm"].stack(both=["device", "object"]).size == 6
    for direction in ("forward", "backward"):
        point = data.sel(direction=direction, object="four")
        for source in ("capture", "twin"):
            image = point[f"{source}_image@525nm"].values
            pcc = np.corrcoef(image.ravel(), point["object_image"].values.ravel())[0, 1]
            assert pcc == pytest.approx(point[f"pcc_{source}_object@525nm"].item(), abs=1e-5)
            # A pixel of the object is 11.475 of the sensor's.
            binned = point[f"{source}_sensor@525nm"].values.reshape(28, 12, 28, 12).mean(axis=(1, 3))
            np.testing.assert_allclose(binned, image, atol=1e-4 * image.max())
        assert (point["object_sensor"][::12, ::12].values == point["object_image"].values).all()
        detail = [point[f"{source}_sensor@525nm"].values for source in ("capture", "twin")]
        steps = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
        likeness = [np.corrcoef(np.roll(detail[0], step, (0, 1)).ravel(), detail[1].ravel())[0, 1] for step in steps]
        assert np.argmax(likeness) == 0
        assert likeness[0] > 0.95


def check_exports(run, data):
    run.export("run.h5", sensor_images=True)
    run.export("folder")
    with h5py.File("run.h5") as file:
        for group, kind in [("images", "image"), ("sensor_images", "sensor")]:
            assert file[f"entry/{group}/point"][:].tolist() == [2, 3, 4, 5]
            np.testing.assert_allclose(
                file[f"entry/{group}/twin_525nm"][3], data[f"twin_{kind}@525nm"][2, 1], rtol=1e-5
            )
    assert (tifffile.imread("folder/images/000005-capture@525nm.tif") == data["capture_image@525nm"][2, 1]).all()


def check_report(run):
    run.report("report.html")
    grids = re.findall("<figure class=grid>(<svg.*?</svg>)", Path("report.html").read_text(), re.DOTALL)
    forward, backward = (
        np.array(
            [Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB") for png in re.findall('base64,([^"]*)', grid)]
        )
        for grid in grids
    )
    assert len(forward) == len(backward) == 2 * (1 + 2 * 3)
    # After the object come the capture and the twin of each line, from blue to red.
    assert [tile.sum(axis=(0, 1)).argmax() for tile in forward[1:7]] == [2, 2, 1, 1, 0, 0]
    assert 'download="run-4-captures-and-twins-simulated.svg"' in Path("report.html").read_text()
    assert backward[1:7].sum() < forward[1:7].sum() / 2
