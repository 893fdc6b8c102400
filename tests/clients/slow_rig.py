"""An oven that follows its setpoint slowly, and a thermometer that does what the file `room` says."""

import math
import time
from pathlib import Path

from lightbench import drivers


class Oven(drivers.Meter):
    """It stands still for a moment after a change, and then closes in with a time constant of 0.1 s."""

    channels = {"temperature": "K"}  # noqa: RUF012
    settings = (drivers.Setting("setpoint", "K", (280, 400)),)
    _start = _target = 300
    _changed = 0

    @property
    def setpoint(self):
        return self._target

    @setpoint.setter
    def setpoint(self, kelvin):
        self._start, self._target, self._changed = self.measure()["temperature"], kelvin, time.monotonic() + 0.3

    def measure(self):
        left = math.exp(-max(0, time.monotonic() - self._changed) / 0.1)
        return {"temperature": min(350, self._target + (self._start - self._target) * left)}


class Room(drivers.Meter):
    channels = {"temperature": "K"}  # noqa: RUF012

    def measure(self):
        while (text := Path("room").read_text()) == "hang":
            time.sleep(0.02)
        return {"temperature": float(text)}


drivers.serve({"oven": Oven(), "room": Room()}, "unix:slow.sock")
