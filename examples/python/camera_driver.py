"""A camera of your own. Usage: camera_driver.py SOCKET

The bench file has `camera: {driver: remote-camera, address: "unix:SOCKET"}`.
"""

import sys
import time

import numpy as np
from lightbench import drivers
from numpy.typing import NDArray


class MyCamera(drivers.Camera):
    shape = (480, 640)
    bits = 12
    pitch = "3.45 um"

    def capture(self, seconds: float) -> NDArray[np.int64]:
        time.sleep(seconds)  # Call your camera's library here.
        return np.random.default_rng().poisson(64 + 10_000 * seconds, self.shape).clip(0, 4095)


drivers.serve(MyCamera(), f"unix:{sys.argv[1]}")
