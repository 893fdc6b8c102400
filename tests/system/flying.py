"""A bench for fly scans. Its meter's reading tells where the axis truly was at the middle of the measurement."""

import math

from benches import LIT

INCIDENT = 1e-3
# The meter lies on one flank of a wide spot, unless a test asks for a narrow one.
FLANK = {"stage": "stage", "at": ["900 um"], "radius": "150 um"}
PEAK = {"stage": "stage", "at": ["1020 um"], "radius": "7 um"}


def flying_bench(lab, time_factor=1, stage=(), meter=(), emulated=(), **sections):
    """`stage` has further keys for its device; `meter` and `emulated` for the meter's emulator and the stage's."""
    instruments = {
        "laser": {"emulate": "nkt-superk"},
        "stage": {"emulate": "thorlabs-bsc203", "homed": True, **dict(emulated)},
        "polarizer": {"emulate": "thorlabs-k10cr1", "homed": True},
        "meter": {"emulate": "thorlabs-pm100", "incident": f"{INCIDENT} W", **(dict(meter) or {"spot": FLANK})},
    }
    lab.write("virtual.yaml", {"time_factor": time_factor, "instruments": instruments})
    devices = {name: {"driver": entry["emulate"], "port": f"virtual:{name}"} for name, entry in instruments.items()}
    devices["stage"] |= {"stage": "NanoMax-300", **dict(stage)}
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices, **sections})


def row(points, fly=True):
    return {"stage.x": {"from": "1000 um", "to": f"{999 + points} um", "points": points, "fly": fly}}


def raster(rows, points, fly=True, samples=4, **more):
    """Steps of 1 um from x = 1 mm. With more samples than one, a busy machine seldom misses a point."""
    sweep = [{"stage.y": [f"{index} um" for index in range(rows)]}, row(points, fly)]
    return {"set": {**LIT, "meter.samples": samples}, "sweep": sweep, "snake": True, "measure": ["meter"], **more}


def true_x(power):
    """In metres, on the flank."""
    return 900e-6 + 150e-6 * math.sqrt(-math.log(power / INCIDENT))


def true_angle(power, near):
    """In radians, for a meter behind the polarizer: of the angles that pass this much, the nearest to `near`."""
    turn = math.acos(math.sqrt(min(power / INCIDENT, 1)))
    return min((near + math.remainder(side * turn - near, math.pi) for side in (-1, 1)), key=lambda it: abs(it - near))
