"""A Micro-Manager device's properties as settings."""

import math
import re
from collections.abc import Container
from typing import Any

import pymmcore

from ...drivers import Setting
from ...errors import BadInput, OutOfRange

_SWITCHES = [("off", "on"), ("no", "yes"), ("false", "true"), ("disabled", "enabled")]


def plain_name(text: str, taken: Container[str] = ()) -> str:
    """ "White Light Shutter" becomes white_light_shutter, and "CCDTemperature" ccd_temperature."""
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", text)
    name = stem = "_".join(words).lower()[:48] or "unnamed"
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def _number_in(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


class Property:
    """A number, a switch, or the index of one of several texts, which are then its `choices`."""

    def __init__(self, core: Any, label: str, name: str) -> None:
        self._core, self._label, self.name = core, label, name
        self._type = core.getPropertyType(label, name)
        self._allowed: tuple[str, ...] = core.getAllowedPropertyValues(label, name)
        by_lower = {text.lower(): text for text in self._allowed}
        pair = next((pair for pair in _SWITCHES if set(pair) == by_lower.keys()), ())
        self.is_switch = bool(pair)
        self.is_text = self._type not in (pymmcore.Integer, pymmcore.Float) and not pair
        self.choices = tuple(by_lower[word] for word in pair)
        # Many adapters keep numbers as text.
        if self.is_text and any(math.isnan(_number_in(text)) for text in self._allowed):
            self.choices = self._allowed
        #: What each number stands for, where it has a name.
        self.labels = () if pair else self.choices
        if name == "State" and core.getDeviceType(label) == pymmcore.StateDevice:
            self.labels = core.getStateLabels(label)

    def __str__(self) -> str:
        return f"{self._label}.{self.name}"

    def setting(self, name: str, unit: str | None) -> Setting:
        """It can be set only if it has a `unit`, which is empty for a plain number."""
        core, where = self._core, (self._label, self.name)
        if unit is not None and (core.isPropertyReadOnly(*where) or core.isPropertyPreInit(*where)):
            raise BadInput(f"Micro-Manager cannot change {self} once it is loaded. Leave it out of --allow.")
        if unit and (self.choices or self.labels):
            raise BadInput(f"{self} is a choice, and has no unit. Leave out '={unit}'.")
        if self.is_text and not self.choices and math.isnan(self.read()):
            raise BadInput(f"{self} is free text. Set it in the configuration's Startup preset.")
        limits = None
        if self.labels:
            limits = 0, len(self.labels) - 1
        elif core.hasPropertyLimits(*where):
            limits = core.getPropertyLowerLimit(*where), core.getPropertyUpperLimit(*where)
        return Setting(name, unit or "", limits, writable=unit is not None, switch=self.is_switch)

    def read(self) -> float:
        text = self._core.getProperty(self._label, self.name)
        if self.choices:
            return self.choices.index(text) if text in self.choices else math.nan
        return _number_in(text)

    def write(self, value: float) -> None:
        if (self.choices or self._type == pymmcore.Integer) and value != int(value):
            raise OutOfRange(f"{self} takes whole numbers, not {value:g}")
        if self.choices:
            text = self.choices[int(value)]
        elif self._allowed:
            text = next((each for each in self._allowed if _number_in(each) == value), "")
            if not text:
                raise OutOfRange(f"{self} cannot be {value:g}. It takes {', '.join(self._allowed)}")
        else:
            text = f"{value:.14g}"
        self._core.setProperty(self._label, self.name, text)
        self._core.waitForDevice(self._label)
