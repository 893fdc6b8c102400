"""Copies of the example imager bench, with other hidden errors."""

import json
import shutil
from pathlib import Path

import yaml
from benches import thin_imager
from lab import IMAGER
from virtual_bench import wait_until

LIGHT = {"laser.power": "30 %", "laser.emission": "on", "polarizer.angle": "45 deg", "aotf.wavelength": "525 nm"}

# The fit has terms for the first six.
HARD = {
    "layer_offsets": [["0 um", "0 um"], {"within": "3 um"}],
    "gaps": [{"within": "20 um"}] * 3,
    "etch": {"within": "5 %"},
    "object_offset": {"within": "5 um"},
    "sensor_offset": {"within": "5 um"},
    "sensor_rotation": {"within": "1 deg"},
    "tuning": {"within": "1.5 nm"},
    "side_lobes": "1 %",
    "drift": "1 %",
    "illumination_slope": {"within": "5 %"},
    "stage_skew": {"within": "0.1 deg"},
    "pixel_gains": "2 %",
    "hot_pixels": 40,
    "frame_lag": 2,
}


class Imager:
    """Change `bench` and `virtual`, and then `start` it. Unless they are `thick`, its reliefs are thin and quick."""

    def __init__(self, lab, hidden, objects=("target", "two"), wavelengths=("525 nm",), thick=False):
        self.lab = lab
        self.folder = shutil.copytree(IMAGER.parent, lab.folder / "examples") / "imager" if thick else thin_imager(lab)
        self.bench, self.virtual = (
            yaml.safe_load((IMAGER / f"{name}.yaml").read_text()) for name in ("bench", "virtual")
        )
        self.virtual["hidden"] = dict(hidden)
        self.bench["selectors"]["object"] = {name: self.bench["selectors"]["object"][name] for name in objects}
        self.bench["optics"]["calibration"]["wavelengths"] = list(wavelengths)
        del self.bench["optics"]["primaries"]

    def write(self):
        for name in ("bench", "virtual"):
            self.lab.write(self.folder / f"{name}.yaml", json.loads(json.dumps(getattr(self, name))))

    def start(self):
        """Afresh, on the same store."""
        if self.lab.daemon:
            process = Path(f"/proc/{self.lab.virtual.pid()}/cmdline")
            self.lab.close()
            wait_until(lambda: not is_running(process))
        self.write()
        self.lab.start_daemon(self.folder / "bench.yaml")
        return self

    def calibrate(self, *names):
        for name in names:
            self.lab.cli("calibrate", name)

    def scores(self, **settings):
        return self.lab.run({"set": {**LIGHT, "object": "two", **settings}, "compare": True})[-1]["values"]


def is_running(command_line):
    try:
        return bool(command_line.read_bytes())
    except OSError:
        return False


def record(lab, kind, key="", which=-1):
    """The values of a calibration; by default, of the newest."""
    rows = lab.sql('SELECT "values" FROM calibrations WHERE kind = ? AND key = ? ORDER BY calibration', kind, key)
    return json.loads(rows[which][0])


def hard_bench(lab, seed):
    """With seeded errors, and with its sensor, source and stages calibrated."""
    imager = Imager(
        lab,
        {**HARD, "sensor_mirrored": seed % 2 == 1},
        ("target", "two", "four", "nine"),
        ("467.5 nm", "510 nm", "575 nm", "627.5 nm"),
        thick=True,
    )
    imager.virtual["seed"] = seed
    imager.virtual["instruments"]["slide"]["play"] = "1 um"
    imager.bench["optics"]["stages"]["approach"] = "5 um"
    imager.start().calibrate("lag", "dark", "flat", "colour", "tuning", "stage", "slide")
    return imager


def fit_errors(lab, which=-1):
    """For each term: how far the fit is from the truth, its 95 % interval, and how far it may be."""
    hidden = lab.virtual.command("hidden")
    fitted = record(lab, "twin", which=which)
    truth = {"gap2": hidden["gaps.1"], "layer1.etch": hidden["etch"], "layer2.etch": hidden["etch"]}
    truth |= {f"layer2.{axis}": hidden[f"layer_offsets.1.{axis}"] for axis in "xy"}
    for view in ("forward", "backward"):
        truth |= {f"{view}.object.gap": hidden["gaps.0"], f"{view}.sensor.gap": hidden["gaps.2"]}
        sensor = record(lab, "registration", view, which)
        for axis in "xy":
            origin = hidden.get(f"turned_offset.{axis}", 0) if view == "backward" else 0
            truth |= {
                f"{view}.{part}.{axis}": hidden[f"{part}_offset.{axis}"] - origin for part in ("object", "sensor")
            }
            fitted |= {f"{view}.sensor.{axis}{end}": sensor[f"offset_{axis}{end}"] for end in ("", "_error")}
    allowed = {name: 0.005 if "etch" in name else 2e-6 if "gap" in name else 0.2e-6 for name in truth}
    return {
        name: (fitted[name] - value, 1.96 * fitted[f"{name}_error"], allowed[name]) for name, value in truth.items()
    }
