"""Small benches and plans that several tests use."""

import shutil

import yaml
from lab import IMAGER

LIT = {"laser.power": "30 %", "laser.emission": "on"}


def ideal(lab, **changes):
    """`changes` are further keys of a device, or sections of the file."""
    devices = {
        "x": {"driver": "ideal-axis"},
        "y": {"driver": "ideal-axis"},
        "meter": {"driver": "ideal-meter"},
        "camera": {"driver": "ideal-camera", "pixels": [64, 48]},
        "laser": {"driver": "ideal-source"},
    }
    sections = {name: changes.pop(name) for name in list(changes) if name not in devices}
    for name, keys in changes.items():
        devices[name].update(keys)
    return lab.write("bench.yaml", {"devices": devices, **sections})


def with_spectrometer(lab, pixels=64, **changes):
    """The ideal bench, with one from 400 to 900 nm. It gives three spectra in turn."""
    bench = yaml.safe_load(ideal(lab, **changes).read_text())
    bench["devices"]["spec"] = {"driver": "ideal-spectrometer", "pixels": pixels}
    return lab.write("bench.yaml", bench)


def emulated_laser(lab, time_factor=0.01, laser=None, polarizer=None):
    """The real NKT and Thorlabs drivers, on emulators."""
    instruments = {
        "laser": {"emulate": "nkt-superk"},
        "polarizer": {"emulate": "thorlabs-k10cr1", "homed": True, **(polarizer or {})},
    }
    lab.write("virtual.yaml", {"time_factor": time_factor, "instruments": instruments})
    devices = {
        "laser": {"driver": "nkt-superk", "port": "virtual:laser", **(laser or {})},
        "aotf": {"driver": "nkt-select", "port": "virtual:laser"},
        "polarizer": {"driver": "thorlabs-k10cr1", "port": "virtual:polarizer"},
        "x": {"driver": "ideal-axis"},
        "meter": {"driver": "ideal-meter", "exposure": "10 ms"},
    }
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices})


def thin_imager(lab):
    """A copy of the example's folder that is quick to render: its reliefs are thin, and its parts only out of place."""
    for name in ("imager", "designs/imager"):
        shutil.copytree(IMAGER.parent / name, lab.folder / "examples" / name, dirs_exist_ok=True)
    design = "examples/designs/imager/imager.yaml"
    lab.write(design, "relief: thin\n" + (lab.folder / design).read_text())
    virtual = yaml.safe_load((IMAGER / "virtual.yaml").read_text())
    virtual["hidden"] = {key: value for key, value in virtual["hidden"].items() if "." not in key and key != "rounding"}
    return lab.write("examples/imager/virtual.yaml", virtual).parent


def emulated_camera(lab, **camera):
    """The imager's instruments, without its optics section."""
    devices = yaml.safe_load((IMAGER / "bench.yaml").read_text())["devices"]
    devices["camera"].update(camera)
    return lab.write("bench.yaml", {"virtual": str(thin_imager(lab) / "virtual.yaml"), "devices": devices})


def line(points, measure="meter", **more):
    """A plan whose point n has x at n micrometres."""
    sweep = [{"x.position": {"from": "0 um", "to": f"{points - 1} um", "points": points}}]
    return {"sweep": sweep, "measure": [measure], **more}


def micrometres(values):
    return [round(value * 1e6, 6) for value in values]
