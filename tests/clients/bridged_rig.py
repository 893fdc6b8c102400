"""PyMeasure's and pylablib's drivers on the emulators whose ports are in the folder that is named."""

# ruff: noqa: E402
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import serial

# pylablib imports the large numba, for some cameras alone. A pseudo-terminal has no RTS line.
sys.modules["numba"] = mock.MagicMock()
serial.Serial.setRTS = lambda *_: None

from lightbench import drivers
from lightbench.bridges import pylablib, pymeasure
from pylablib.devices import Thorlabs
from pylablib.devices.interface import camera
from pymeasure.adapters import SerialAdapter
from pymeasure.instruments import Instrument
from pymeasure.instruments.thorlabs import ThorlabsPM100USB
from pymeasure.instruments.validators import strict_range


class Diode(Instrument):
    emission = Instrument.control("OUTP?", "OUTP %d", "Emission.", values={True: 1, False: 0}, map_values=True)
    level = Instrument.control("SOUR:POW?", "SOUR:POW %g", "Power in mW.", validator=strict_range, values=[0, 8])


class Sensor(camera.IBinROICamera, camera.IExposureCamera):
    """pylablib's own acquisition code, over a stand-in for a vendor's library. A pixel is its column plus the
    exposure in milliseconds, of which it takes only whole ones."""

    exposure, running = 0.01, False

    def get_roi(self):
        return 0, 12, 0, 8, 2, 2

    def _get_data_dimensions_rc(self):
        return 4, 6

    def get_frame_timings(self):
        return camera.TAcqTimings(self.exposure, self.exposure)

    def set_exposure(self, exposure):
        self.exposure = round(exposure, 3)

    def setup_acquisition(self, mode="sequence", nframes=100):
        super().setup_acquisition(mode=mode, nframes=nframes)

    def start_acquisition(self, *args, **kwargs):
        super().start_acquisition(*args, **kwargs)
        self._frame_counter.reset(self._acq_params["nframes"])
        self.running = True

    def stop_acquisition(self):
        self.running = False

    def acquisition_in_progress(self):
        return self.running

    def _get_acquired_frames(self):
        return int(self.running)

    def _read_frames(self, rng, return_info=False):
        frame = np.tile(np.arange(6, dtype="<u2") + round(1000 * self.exposure), (4, 1))
        return [self._convert_indexing(frame, "rct")] * (rng[1] - rng[0]), None


def adapter(name):
    return SerialAdapter(str(Path(sys.argv[1], name)), timeout=10, write_termination="\n", read_termination="\n")


sensor = Sensor()
sensor.set_image_indexing("xyb")
motor = Thorlabs.KinesisMotor(("serial", str(Path(sys.argv[1], "polarizer"))), scale="stage")
motor.setup_velocity(max_velocity=10, acceleration=10)
motor.setup_homing(velocity=10)
drivers.serve(
    {
        "polarizer": pylablib.Axis(motor, travel=("0 deg", "360 deg")),
        "camera": pylablib.Camera(sensor, pitch="3.45 um", bits=12),
        "meter": pymeasure.Meter(ThorlabsPM100USB(adapter("meter")), {"power": "W"}, settings={"wavelength": "nm"}),
        "laser": pymeasure.Source(
            Diode(adapter("laser"), "diode", includeSCPI=False), "emission", "level", "mW", (0, 10)
        ),
    }
)
