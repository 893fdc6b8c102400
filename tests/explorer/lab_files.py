"""The small benches, plans and design of a walk, and the edits that a person makes to them."""

import copy
import math
import time
from dataclasses import dataclass

import yaml


@dataclass(frozen=True)
class Gate:
    """What lets light out, as keys of an emulator's state."""

    instrument: str
    lit: str = "lit"
    switch: str = "lit"  # What a command changes. A shutter's blade follows it a moment later.
    has_watchdog: bool = False


@dataclass(frozen=True)
class Kind:
    """What one bench has beside a stage, a meter and a camera."""

    emulators: dict
    devices: dict
    gates: tuple
    light: dict  # The settings that turn it on.
    level: str  # The parameter that has a ceiling.
    light_devices: tuple

    def amount(self, share):
        """That parameter's value at a share of the most."""
        return f"{share * 10:g} mW" if self.devices.get("laser") is DIODE else f"{share * 100:g} %"


DIODE = {
    "driver": "scpi-source",
    "emission": {"read": "OUTP?", "write": "OUTP {}"},
    "power": {"read": "SOUR:POW?", "write": "SOUR:POW {}", "unit": "mW", "range": ["0 mW", "10 mW"]},
}
KINDS = {
    "superk": Kind(
        {
            "laser": {"emulate": "nkt-superk"},
            "shutter": {"emulate": "thorlabs-sc10"},
            "rotator": {"emulate": "thorlabs-k10cr1", "homed": True},
        },
        {
            "laser": {"driver": "nkt-superk"},
            "aotf": {"driver": "nkt-select", "port": "laser"},
            "shutter": {"driver": "thorlabs-sc10", "follows": "laser"},
            "rotator": {"driver": "thorlabs-k10cr1"},
        },
        (Gate("laser", has_watchdog=True), Gate("shutter", switch="enabled")),
        {"laser.power": "30 %", "aotf.wavelength": "525 nm", "laser.emission": "on"},
        "laser.power",
        ("laser", "aotf", "shutter"),
    ),
    "diode": Kind(
        {
            "laser": {"emulate": "scpi-source", "tcp": True},
            "rotator": {"emulate": "thorlabs-ell14"},
            "dmd": {"emulate": "ti-dlpc900"},
        },
        {
            "laser": DIODE,
            "rotator": {"driver": "thorlabs-ell14"},
            "dmd": {"driver": "ti-dlpc900", "field": {"pixels": [8, 8], "mirrors": 2}},
        },
        (Gate("laser"),),
        {"laser.power": "3 mW", "laser.emission": "on"},
        "laser.power",
        ("laser",),
    ),
    # The bench file does not know of this laser, which is always on.
    "aotf": Kind(
        {
            "laser": {"emulate": "scpi-source"},
            "aotf": {"emulate": "crystal-technology-aotf"},
            "rotator": {"emulate": "thorlabs-ell14"},
        },
        {
            "aotf": {"driver": "crystal-technology-aotf", "band": ["400 nm", "700 nm"], "full_amplitude": 5000},
            "rotator": {"driver": "thorlabs-ell14"},
        },
        (Gate("aotf", "rf", "rf"),),
        {"aotf.amplitude": "30 %", "aotf.wavelength": "525 nm"},
        "aotf.amplitude",
        ("aotf",),
    ),
}
TRIGGERS = {"dmd.out2": "camera.in"}
#: Each with the number of mirrors that it turns on, by which the emulator knows it.
PATTERNS = {f"lit-{pixels}.pgm": 4 * pixels for pixels in range(4, 64, 5)}
FLOWN_ROW = 15
OBJECTS = {"near": {"x": 0.5e-3, "z": 0.5e-3}, "far": {"x": 2.5e-3, "z": 1.5e-3}}


@dataclass(frozen=True)
class Rules:
    """What one version of the bench file allows, in SI units."""

    ceiling: float = 0.4
    x_limit: float = 3e-3
    zone_x: tuple = (1e-3, 2e-3)
    zone_below_z: float = 1e-3
    has_light: bool = True


BENCH_EDITS = {
    "as-it-was": Rules(),
    "typo": Rules(),
    "lower-ceiling": Rules(ceiling=0.1),
    "lower-limit": Rules(x_limit=0.6e-3),
    "higher-zone": Rules(zone_below_z=2e-3),
    "no-light": Rules(has_light=False),
}
PLAN_EDITS = ("as-it-was", "typo", "brighter", "further")
DESIGN_EDITS = ("as-it-was", "typo", "longer-gap")
TYPO = "  : [\n"


def millimetres(metres):
    return f"{metres * 1e3:g} mm"


def virtual_bench(kind):
    instruments = {
        "stage": {"emulate": "thorlabs-bsc203", "stage": "NanoMax-300", "homed": True},
        "meter": {"emulate": "thorlabs-pm100"},
        **kind.emulators,
    }
    light_path = {"source": "laser", "design": "design.yaml", "objects": {"near": {"image": "near.pgm"}}}
    light_path |= {part: name for part, name in (("filter", "aotf"), ("shutter", "shutter")) if name in instruments}
    camera = {"pixels": [16, 16], "pitch": "10 um", "mosaic": "mono"}
    whole = {"time_factor": 0.04, "trace": True, "instruments": instruments, "camera": camera, "light_path": light_path}
    if "dmd" not in instruments:
        return whole
    del light_path["objects"]
    light_path |= {"projector": "dmd", "mirror_pitch": "10 um"}
    return {**whole, "triggers": TRIGGERS}


def design(edit):
    grid = {"pixels": [8, 8], "pitch": "20 um"}
    stack = [{"gap": "200 um" if edit == "longer-gap" else "100 um"}]
    return {"kind": "free-space", "input": {**grid, "encodes": "intensity"}, "stack": stack, "output": dict(grid)}


def bench(kind, ports, rules):
    limits = {"x": {"max": millimetres(rules.x_limit)}}
    devices = {
        **copy.deepcopy(kind.devices),
        "stage": {"driver": "thorlabs-bsc203", "stage": "NanoMax-300", "limits": limits},
        "meter": {"driver": "thorlabs-pm100"},
    }
    for name, device in devices.items():
        device["port"] = ports[device.get("port", name)]
    devices["camera"] = {"driver": "remote-camera", "address": ports["camera"], "timeout": "2 s"}
    source, level = kind.level.split(".")
    devices[source]["limits"] = {level: {"max": kind.amount(rules.ceiling)}}
    zone = {"stage.x": [millimetres(x) for x in rules.zone_x], "stage.z": {"below": millimetres(rules.zone_below_z)}}
    objects = {
        name: {"set": {f"stage.{axis}": millimetres(at) for axis, at in place.items()}, "image": f"{name}.pgm"}
        for name, place in OBJECTS.items()
    }
    whole = {"devices": devices, "keep_out": {"post": zone}, "selectors": {"object": objects}}
    if "dmd" in devices:
        whole["triggers"] = TRIGGERS
    if not rules.has_light:
        return {**whole, "devices": {name: devices[name] for name in devices if name not in kind.light_devices}}
    line = {"filter": "aotf", "bandwidth": "5 nm"} if "aotf" in devices else {"wavelength": "800 nm"}
    calibration = {"object": "near", "wavelengths": ["525 nm" if "aotf" in devices else "800 nm"], "set": kind.light}
    return {**whole, "optics": {"design": "design.yaml", "camera": "camera", **line, "calibration": calibration}}


def plans(kind, edit="as-it-was"):
    light = {**kind.light, kind.level: kind.amount(0.6)} if edit == "brighter" else kind.light
    x = "3.5 mm" if edit == "further" else "0.8 mm"
    still = {**light, "stage.x": x, "rotator.angle": "30 deg", "meter.wavelength": "600 nm"}
    slowly = {"sweep": [{"stage.y": {"from": "0.1 mm", "to": "0.49 mm", "points": 40}}], "settle": "150 ms"}
    both = ["meter", "camera"]
    short = [{"stage.x": ["0.2 mm", x]}, {"rotator.angle": ["10 deg", "40 deg"]}]
    crossing = [{"repeat": 10}, {"object": list(OBJECTS)}]
    found = {
        "short": {"set": dict(light), "sweep": short, "measure": both},
        "long": {"set": still, **slowly, "measure": both},
        "crossing": {"set": dict(light), "sweep": crossing, "settle": "100 ms", "measure": ["meter"]},
        "operator": {"set": dict(light), "sweep": [{"operator": ["Put in A", "Put in B"]}, *short], "measure": both},
        "darks": {"set": {**light, "camera.exposure": "auto"}, **slowly, "dark": {"every": 3}, "measure": ["camera"]},
    }
    # Its run-out would reach into the zone.
    row = {"stage.x": {"from": "0.5 mm", "to": "0.99 mm", "points": FLOWN_ROW, "fly": True}}
    flown = {"set": {**light, "stage.z": "0.5 mm"}, "sweep": [*slowly["sweep"], row], "snake": True}
    found["flown"] = {**flown, "dark": {"every": 50}, "measure": both}
    found["flown"]["set"]["camera.exposure"] = "1 ms"
    if "dmd" in kind.devices:
        found["pattern"] = {"set": {**light, "dmd.pattern": "near.pgm"}, **slowly, "measure": ["meter"]}
        found["darks"]["set"]["dmd.pattern"] = "near.pgm"
        found["bursts"] = {
            "set": {**light, "camera.exposure": "1 ms"},
            "sweep": [{"stage.y": {"from": "0.1 mm", "to": "0.49 mm", "points": 25}}, {"dmd.pattern": list(PATTERNS)}],
            "settle": {"stage.y": "100 ms"},
            "dark": {"every": 60},
            "measure": ["camera"],
        }
        found["short-bursts"] = {**found["bursts"], "sweep": found["bursts"]["sweep"][1:], "settle": {}}
    return found


def write_objects(folder):
    for shift, name in enumerate(OBJECTS):
        pixels = bytes(255 * ((index + shift) % 3 == 0) for index in range(64))
        (folder / f"{name}.pgm").write_bytes(b"P5 8 8 255\n" + pixels)
    for name, mirrors in PATTERNS.items():
        (folder / name).write_bytes(b"P5 8 8 255\n" + (b"\xff" * (mirrors // 4)).ljust(64, b"\0"))


def as_text(content, edit=None):
    return yaml.dump(content, Dumper=yaml.CSafeDumper, sort_keys=False) + (TYPO if edit == "typo" else "")


class LabFiles:
    """Writes them, and remembers every version."""

    def __init__(self, folder, kind, ports):
        self.folder, self.kind, self.ports = folder, kind, ports
        self._versions = {}
        write_objects(folder)
        for what in ("bench", "plans", "design"):
            self.edit(what, "as-it-was")
        self.originals = {name: versions[0]["text"] for name, versions in self._versions.items()}

    def edit(self, what, edit):
        if what == "bench":
            contents = {"bench": bench(self.kind, self.ports, BENCH_EDITS[edit])}
        else:
            contents = plans(self.kind, edit) if what == "plans" else {"design": design(edit)}
        for name, content in contents.items():
            version = {"from": time.monotonic(), "until": math.inf, "edit": edit, "text": as_text(content, edit)}
            # An editor replaces a file in one step.
            (self.folder / "edited").write_text(version["text"])
            (self.folder / "edited").replace(self.folder / f"{name}.yaml")
            versions = self._versions.setdefault(f"{name}.yaml", [])
            if versions:
                versions[-1]["until"] = time.monotonic()
            versions.append(version)

    def _between(self, name, start, end):
        return [version for version in self._versions[name] if version["until"] >= start and version["from"] <= end]

    def texts(self, name, start, end):
        return [version["text"] for version in self._between(name, start, end)]

    def is_unedited_since(self, start):
        return all(len(self._between(name, start, math.inf)) == 1 for name in ("bench.yaml", "design.yaml"))

    def rules(self, start, end=math.inf):
        """Those of each version of the bench file that was on disk between two moments."""
        return [BENCH_EDITS[version["edit"]] for version in self._between("bench.yaml", start, end)]
