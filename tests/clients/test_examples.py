"""Every example runs."""

import re
import subprocess
import sys

import lightbench
import pytest
from benches import thin_imager
from lab import ROOT

EXAMPLES = ROOT / "examples" / "python"


def example(lab, name, *more):
    process = lab.spawn([sys.executable, EXAMPLES / f"{name}.py", lab.data, *more])
    output, errors = process.communicate(timeout=800)
    assert process.returncode == 0, errors
    return output


def test_each_has_a_test():
    elsewhere = {"imager_figure"}  # In test_processed_images.py, which has its data.
    assert {path.stem for path in EXAMPLES.glob("*.py") if f"test_{path.stem}" not in globals()} == elsewhere


def test_wavelength_sweep(lab):
    example(lab, "wavelength_sweep", thin_imager(lab) / "bench.yaml")
    agreement = lightbench.open(lab.data).run(4).to_xarray()["pcc_capture_twin"]
    assert agreement.sizes == {"aotf.wavelength": 3}
    assert (agreement > 0.9).all()
    assert (lab.folder / "wavelength_sweep.png").exists()


def test_polarization_sweep(lab):
    rates = [float(rate) for rate in re.findall(r"deg  (\d+) counts/s", example(lab, "polarization_sweep"))]
    assert len(rates) == 4
    assert max(rates) == rates[2]


def test_adaptive_run(lab):
    assert float(re.search(r"is (\d+) deg", example(lab, "adaptive_run"))[1]) == pytest.approx(45, abs=8)
    assert lab.record(1, "status") == "completed"


def test_camera_driver(lab):
    assert lab.spawn([sys.executable, EXAMPLES / "camera_driver.py", "camera.sock"]).stdout.readline() == "ready\n"
    devices = {"camera": {"driver": "remote-camera", "address": "unix:camera.sock"}}
    with lightbench.connect(lab.data, bench=lab.write("bench.yaml", {"devices": devices})) as bench:
        bench.set("camera.exposure", "20 ms")
        assert bench.snap().mean() == pytest.approx(264, abs=1)


def test_spectrometer_driver(lab):
    driver = EXAMPLES / "spectrometer_driver.py"
    assert len(driver.read_text().splitlines()) <= 15
    assert lab.spawn([sys.executable, driver]).stdout.readline() == "ready\n"
    devices = {"spec": {"driver": "remote-spectrometer", "address": "unix:spec.sock"}}
    with lightbench.connect(lab.data, bench=lab.write("bench.yaml", {"devices": devices})) as bench:
        counts = bench.run({"set": {"spec.exposure": "20 ms"}, "measure": ["spec"]}).to_xarray()["spec.counts"]
    assert counts.idxmax("spec.wavelength").item() == pytest.approx(633e-9, abs=1e-9)
    assert counts.max().item() == pytest.approx(20_900, rel=0.05)


def test_the_cpp_client(bench):
    bench.set("x.position", "5 um")
    command = [ROOT / "build/examples/cpp/read_parameter", "data/lightbench.sock", "x.position"]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout == "5e-06 m\n"


def test_the_api_reference_is_current():
    generated = subprocess.run([sys.executable, ROOT / "scripts/api_reference.py"], check=True, capture_output=True)
    assert generated.stdout == (ROOT / "docs/api.md").read_bytes(), "Run: python scripts/api_reference.py > docs/api.md"
