"""Detectors for the tests, all in one process. Usage: detectors_in_python.py [FIRST_WAVELENGTH]"""

import itertools
import sys
import threading
from pathlib import Path

import numpy as np
from lightbench import drivers


def meter(unit, reading, **more):
    return type("Meter", (drivers.Meter,), {"unit": unit, "measure": lambda _: reading, **more})()


class LockIn(drivers.Meter):
    """Its readings count its measurements, and its phase is unknown in every third."""

    channels = {"x": "mV", "y": "uV", "phase": "deg"}  # noqa: RUF012
    taken = 0

    def measure(self):
        self.taken += 1
        return {"y": -self.taken, "x": self.taken, "phase": 90 if self.taken % 3 else np.nan}


class Oven(drivers.Device):
    """It goes no higher than 40 °C."""

    settings = (drivers.Setting("setpoint", "°C", (0, 80)), drivers.Setting("drive", "dBm"))
    drive = -10
    _setpoint = 20

    @property
    def setpoint(self):
        return self._setpoint

    @setpoint.setter
    def setpoint(self, celsius):
        Path("setpoint").write_text(repr(celsius))
        self._setpoint = min(celsius, 40)


class Spectrometer(drivers.Spectrometer):
    """A ramp of up to 1000 counts a millisecond, which is 10 counts too high and too low in turn."""

    settings = (drivers.Setting("flaw"),)
    wavelengths = np.linspace(float(sys.argv[1]) if sys.argv[1:] else 400, 900, 101)
    flaw = 0
    offsets = itertools.cycle((10, -10))

    def capture(self, seconds):
        counts = np.minimum(np.linspace(0, 1e6, 101) * seconds + 100 + next(self.offsets), 65535)
        if self.flaw == 1:
            counts[7] = np.nan
        if self.flaw == 3:
            self.wavelengths = self.wavelengths + 1
        return counts[:-1] if self.flaw == 2 else counts


class Scope(drivers.Trace):
    axis = ("time", np.arange(300_000), "ns")
    channels = {"first": "mV", "second": "mV"}  # noqa: RUF012
    saturation = (-900, 900)
    shots = 0

    def capture(self):
        self.shots += 1
        return np.full(300_000, self.shots), np.r_[-900, np.full(299_999, -self.shots)]


class Thermal(drivers.Camera):
    shape = (4, 6)
    pitch = "17 um"
    unit = "°C"

    def capture(self, seconds):
        frame = np.arange(24.0).reshape(self.shape) - 1.5
        frame[3, 5] = np.nan
        return frame


class Amplified(drivers.Camera):
    """Its level in the dark is 100 times its gain, and the shutter `left` lets in 10 counts more."""

    shape = (8, 8)
    bits = 12
    pitch = "5 um"
    settings = (drivers.Setting("gain"),)
    gain = 1

    def capture(self, seconds):
        return np.full(self.shape, 100 * self.gain + 10 * Path("left").exists(), np.uint16)


class Monochromator(drivers.Filter):
    wavelength_limits = (400, 800)
    at = 500

    def set_wavelength(self, wavelength):
        self.at = wavelength

    def wavelength(self):
        return self.at


class Aotf(drivers.Filter):
    wavelength_limits = (400, 800)
    most_lines = 2
    tuned = ()

    def set_lines(self, lines):
        while Path("aotf.jammed").exists():
            Path("aotf.waiting").touch()
            threading.Event().wait(0.01)
        self.tuned = lines

    def lines(self):
        return self.tuned

    def set_passing(self, on):
        Path("passing").touch() if on else Path("passing").unlink(missing_ok=True)

    def is_passing(self):
        return Path("passing").exists()


class Shutter(drivers.Shutter):
    """It is open while its file exists, and hangs as it closes while there is one called NAME.jammed."""

    def __init__(self, name):
        self.file = Path(name)

    def set_lit(self, on):
        while not on and self.file.with_suffix(".jammed").exists():
            threading.Event().wait(0.01)
        self.file.touch() if on else self.file.unlink(missing_ok=True)

    def is_lit(self):
        return self.file.exists()


tunable = {"settings": (drivers.Setting("wavelength", "nm"),), "wavelength": 1000}
devices = {
    "left": Shutter("left"),
    "right": Shutter("right"),
    "diode": meter("mV", 250, **tunable),
    "fibre": meter("dBm", -30, **tunable),
    "room": meter("°C", 21.5),
    "counter": meter("counts/s", 1200),
    "lockin": LockIn(),
    "oven": Oven(),
    "spec": Spectrometer(),
    "scope": Scope(),
    "thermal": Thermal(),
    "amplified": Amplified(),
    "mono": Monochromator(),
    "aotf": Aotf(),
}
drivers.serve(devices, "unix:lab.sock")
