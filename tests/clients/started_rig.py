"""A driver for the daemon to start. What its instruments truly do is in files: `lit`, `moving` and `pids`."""

import os
import time
from pathlib import Path

from lightbench import drivers


class Shutter(drivers.Shutter):
    def set_lit(self, on):
        Path("lit").touch() if on else Path("lit").unlink(missing_ok=True)

    def is_lit(self):
        return Path("lit").exists()


class Meter(drivers.Meter):
    """Like most instruments, it forgets its gain when it is opened again."""

    settings = (drivers.Setting("gain"),)
    gain = 1

    def measure(self):
        time.sleep(0.01)
        return self.gain


class Slide(drivers.PolledAxis):
    """It never arrives, and on the way to the end of its travel it runs the wrong way."""

    unit = "mm"
    travel = (0, 10)
    at = step = 0

    def move(self, position):
        self.step = -0.1 if position == 10 else 0
        if position:
            Path("moving").touch()

    def position(self):
        self.at += self.step * self.is_moving()
        return self.at

    def is_moving(self):
        return Path("moving").exists()

    def halt(self):
        Path("moving").unlink(missing_ok=True)


class Lift(drivers.Axis):
    """It answers nothing until its move has ended, which takes a second for each millimetre."""

    unit = "mm"
    travel = (0, 10)
    reads_while_moving = False
    at = 0

    def move(self, position):
        time.sleep(abs(position - self.at))
        self.at = position

    def position(self):
        return self.at

    def halt(self):
        pass


class Focus(Lift):
    travel = None


with open("pids", "a") as pids:
    print(os.getpid(), os.getppid(), file=pids)
drivers.serve(
    {
        "shutter": Shutter(),
        "slide": Slide(),
        "lift": Lift(),
        "focus": Focus(),
        "limited": Focus(),
        **{name: Meter() for name in "abc"},
    }
)
