"""A lamp, a polarizer and a sample that can be moved out, before a photodiode and a spectrometer."""

import time

import numpy as np
from lightbench import drivers

WAVELENGTHS = np.linspace(500, 700, 101)
random = np.random.default_rng(1)


def transmission(degrees, nanometres):
    line = 1 - 0.5 / (1 + ((nanometres - 620) / 6) ** 2)
    return line * (0.1 + 0.7 * np.cos(np.radians(degrees - 35)) ** 2)


class Lamp(drivers.Shutter):
    lit = False

    def set_lit(self, lit):
        self.lit = lit

    def is_lit(self):
        return self.lit


class Stage(drivers.Axis):
    travel = (0, 360)
    at = 0.0

    def __init__(self, unit):
        self.unit = unit

    def move(self, position):
        self.at = position

    def position(self):
        return self.at

    def halt(self):
        pass


lamp, turn, sample = Lamp(), Stage("deg"), Stage("mm")


def light(nanometres):
    return lamp.lit * (transmission(turn.at, nanometres) if sample.at == 0 else np.ones_like(nanometres))


class Diode(drivers.Meter):
    unit = "mV"

    def measure(self):
        time.sleep(0.005)
        return float(40 + 2000 * light(500.0) + random.normal())


class Spectrometer(drivers.Spectrometer):
    wavelengths = WAVELENGTHS

    def capture(self, seconds):
        return 900 + 100 * WAVELENGTHS * light(WAVELENGTHS) + random.normal(0, 5, WAVELENGTHS.size)


if __name__ == "__main__":
    drivers.serve({"lamp": lamp, "turn": turn, "sample": sample, "diode": Diode(), "spec": Spectrometer()}, "unix:rig")
