"""A camera on the synch output of the ALP library's stand-in. It misses every seventh pulse."""

import time
from pathlib import Path

import numpy as np
from lightbench import drivers

PLAYED = Path("played")


class WiredCamera(drivers.Camera):
    shape, bits, pitch = (8, 8), 8, "10 um"
    readout_time = "1 ms"
    trigger_inputs = ("opto",)
    pulses = 0

    def capture(self, seconds):
        assert not Path("armed").exists()
        return np.fromfile("mirrors", np.uint8).reshape(800, 1280)[396:404, 636:644] * 200

    def arm(self, trigger_input, seconds):
        Path("armed").write_text(trigger_input)
        self.exposure, self.waiting = seconds, []

    def next_frame(self, timeout):
        if PLAYED.exists():
            lit_us, period_us = np.fromfile(PLAYED, np.int64, 2)
            assert lit_us > self.exposure * 1e6
            pictures = np.fromfile(PLAYED, np.uint8, offset=16).reshape(-1, 800, 1280)
            PLAYED.unlink()
            for index, picture in enumerate(pictures):
                self.pulses += 1
                if self.pulses % 7:
                    pixels = picture[396:404, 636:644] * 200
                    self.waiting.append(drivers.TriggeredFrame(pixels, 5 + index * period_us / 1e6, self.pulses))
        if self.waiting:
            return self.waiting.pop(0)
        time.sleep(timeout)
        return None

    def disarm(self):
        Path("armed").unlink()


drivers.serve(WiredCamera(), "unix:camera.sock")
