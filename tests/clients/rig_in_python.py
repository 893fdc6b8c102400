"""Devices for the tests. Usage: rig_in_python.py KIND ADDRESS [ACCESS]. The light's true state is the file `lit`."""

import sys
import time
from pathlib import Path

import numpy as np
from lightbench import OutOfRange, drivers


class Stage(drivers.Axis):
    unit = "mm"
    travel = (0, 25)
    at = 0.0

    def move(self, position):
        if position == 13:
            raise OutOfRange("13 mm is unlucky")
        if position == 14:
            raise RuntimeError("the motor stalled")
        self.at = position

    def position(self):
        return self.at

    def halt(self):
        pass


class Runaway(Stage):
    """At 5 mm/s it goes 40 um past its target and returns, or on without end if the target is 1 mm."""

    def move(self, position):
        self.halted = False
        start, began = self.at, time.monotonic()
        while not self.halted and (position == 1 or self.at < position + 0.04):
            time.sleep(0.001)
            self.at = start + 5 * (time.monotonic() - began)
            if position != 1:
                self.at = min(self.at, position + 0.04)
        if not self.halted:
            self.at = position

    def halt(self):
        self.halted = True


class Curved(drivers.Camera):
    """It sees a steady lamp."""

    shape = (32, 32)
    bits = 12
    pitch = "2 um"
    settings = (drivers.Setting("gamma", limits=(0.1, 3)),)
    gamma = 1

    def capture(self, seconds):
        light = np.random.default_rng().poisson(2e5 * seconds, self.shape) + 50
        return (4095 * np.minimum(light / 4095, 1) ** self.gamma).astype(np.uint16)


class Meter(drivers.Meter):
    unit = "mW"

    def measure(self):
        time.sleep(0.01)
        return 2.5


class Screen(drivers.Projector, drivers.Camera):
    """It photographs its own pattern."""

    shape = (700, 1600)
    bits = 10
    pitch = "2 um"
    settings = (drivers.Setting("gain", limits=(1, 8)),)
    gain = 1
    pattern = np.zeros(shape, bool)

    def show(self, pattern):
        self.pattern = pattern

    def capture(self, seconds):
        return self.pattern * int(100 * self.gain)


class Lamp(drivers.Source):
    unit = "mW"
    power_limits = (0, 10)
    level = 0.0

    def set_lit(self, on):
        Path("lit").touch() if on else Path("lit").unlink(missing_ok=True)

    def is_lit(self):
        return Path("lit").exists()

    def set_power(self, power):
        self.level = power

    def power(self):
        return self.level


drivers.serve(globals()[sys.argv[1]](), sys.argv[2], access=sys.argv[3] if sys.argv[3:] else None)
