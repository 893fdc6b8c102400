"""Whether a value that a program gave was ever true."""

import itertools
import math

from lab_files import OBJECTS, PATTERNS
from safety import counted
from truth import is_moving

READINGS = ("meter.power", "camera.mean")
LONGEST_BURST = 2
TURN = 2 * math.pi


def switch(value):
    return "on" if value else "off"


def object_in(state):
    def is_at(place):
        return all(abs(counted(state, axis) - at) < 150e-6 for axis, at in place.items())

    return next((name for name, place in OBJECTS.items() if is_at(place)), "none")


class Values:
    def __init__(self, world):
        self.truth = world.truth
        filter_name = "aotf" if "aotf" in world.kind.emulators else "laser"
        # By parameter: its instrument, its true value in a state, and how far a right reading may be from that.
        self._meanings = {
            **{f"stage.{axis}": ("stage", lambda state, axis=axis: counted(state, axis), 1e-6) for axis in "xyz"},
            "object": ("stage", object_in, None),
            "rotator.angle": ("rotator", lambda state: state["angle"] + state.get("lost", 0), 2e-4),
            "laser.power": ("laser", lambda state: state["power"], 1e-6),
            "laser.emission": ("laser", lambda state: switch(state["lit"]), None),
            "shutter.open": ("shutter", lambda state: switch(state["lit"]), None),
            "aotf.output": (filter_name, lambda state: switch(state["rf"]), None),
            "aotf.wavelength": (filter_name, lambda state: state["wavelength0"], 1e-10),
            "meter.power": ("meter", lambda state: state["incident"], 1e-9),
            "meter.wavelength": ("meter", lambda state: state["wavelength"], 1e-10),
            "camera.mean": ("camera", lambda state: state["mean"], 1e-3),
            "dmd.pattern": ("dmd", lambda state: bool(state["running"] and not state["parked"]), None),
        }

    def mispairing(self, pattern, mean, start, stored):
        """No value if a frame with that mean was exposed to that pattern alone, or to what a hand had made of it."""
        frames = self.truth.between("camera", start - LONGEST_BURST, stored)
        seen = {state["mirrors"] for state in frames if abs(state["mean"] - mean) < 1e-3}
        touched = any(self.truth.changed(name, "touches", start - LONGEST_BURST, stored) for name in ("laser", "dmd"))
        if PATTERNS[pattern] in seen or (touched and seen & {0, -1}):
            return None
        return f"{pattern} turns {PATTERNS[pattern]} mirrors on, and its frame saw {sorted(seen)}"

    def contradiction(self, name, value, start, end, slack=0.0, stored=-math.inf):
        """No value if it held at some moment between the two, or if the emulators do not know it.

        Nor can a program see a setting that a hand changed, and changed back before the point was `stored`.
        """
        if name not in self._meanings:
            return None
        instrument, meaning, tolerance = self._meanings[name]
        states = self.truth.between(instrument, start, end)
        if name not in READINGS and stored > end:
            states += self.truth.left_by_hand(instrument, end, stored)
        true = [meaning(state) for state in states]
        if name == "meter.power" and self.truth.changed(instrument, "faults", start, end):
            # Its link has no checksum, and a reading has no request to be compared with.
            return None
        if tolerance is None or isinstance(value, str):
            held = (True if name == "dmd.pattern" else value) in true or (
                name == "object" and any(map(is_moving, states))
            )
        else:
            spans = [(each, each) for each in true]
            spans += [
                sorted(pair) for state, pair in zip(states, itertools.pairwise(true), strict=False) if is_moving(state)
            ]
            readings = [value + turns * TURN for turns in range(-3, 4)] if name == "rotator.angle" else [value]
            margin = tolerance + slack
            held = any(low - margin <= reading <= high + margin for low, high in spans for reading in readings)
        return (
            None if held else f"{name} is given as {value}, and was {' and then '.join(map(str, dict.fromkeys(true)))}"
        )
