"""The bench file has `spec: {driver: remote-spectrometer, address: "unix:spec.sock"}`."""

import numpy as np
from lightbench import drivers


class Mine(drivers.Spectrometer):
    wavelengths = np.linspace(400, 900, 2048)  # nm
    saturation = 65535

    def capture(self, seconds: float) -> np.typing.ArrayLike:  # Call your spectrometer's library here.
        return np.random.default_rng().poisson(900 + 1e6 * seconds * np.exp(-(((self.wavelengths - 633) / 5) ** 2)))


drivers.serve(Mine(), "unix:spec.sock")
