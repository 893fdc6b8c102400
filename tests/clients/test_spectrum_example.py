"""examples/spectrum, against the closed form of its virtual sample."""

import lightbench
import numpy as np


def dip(nanometres, at, width, depth):
    return 1 - depth * (width / 2) ** 2 / ((nanometres - at) ** 2 + (width / 2) ** 2)


def test_the_transmission_is_the_samples(lab):
    lab.cli("init", "spectrum", lab.folder)
    lab.cli("--bench", "bench.yaml", "run", "plan.yaml")
    found = lightbench.open(lab.data).run(1).to_xarray()["T"]
    assert found.sizes == {"polarizer.angle": 19, "spec.wavelength": 2048}

    nanometres, along = found["spec.wavelength"] * 1e9, np.cos(found["polarizer.angle"] - np.radians(30)) ** 2
    miss = found - along * 0.92 * dip(nanometres, 720, 50, 0.9) - (1 - along) * 0.88 * dip(nanometres, 560, 30, 0.6)
    miss = miss.values
    # Four spectra of 16,000 to 45,000 counts each give T to about 0.4 %. Without the dark it would be 2 % off in a dip.
    assert np.sqrt(np.mean(miss**2)) < 0.005
    assert np.abs(miss.reshape(19, 16, 128).mean(axis=-1)).max() < 0.002

    lab.cli("report", "1", "--out", "report.html")
    assert "spec.wavelength" in (lab.folder / "report.html").read_text()
