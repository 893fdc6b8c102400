"""Between Python's values and the API's."""

import functools
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pint

from .errors import BadInput
from .wire import Message, v1

#: Of pint's application registry, so that it mixes with other libraries' quantities.
Quantity: Any = pint.Quantity
#: Text such as "5 um" or "on", a pint quantity, a bool for a switch, several lines, or a plain parameter's number.
Value: TypeAlias = "str | bool | float | pint.Quantity[Any] | Sequence[str | pint.Quantity[Any]]"

#: A quantity that is in none of these is sent in base units, which the daemon reads too.
_SI_UNITS = ["m", "s", "rad", "W", "Hz", "V", "A", "K", "1", "B", "counts", "counts/s", "/m", "/m2", "J", "Pa", "ohm"]
_SI_UNITS += ["V/W", "A/W", "W/m", "W/m2", "N", "T", "m/s", "rad/s"]
_BASE_UNITS = {"kilogram": "kg", "meter": "m", "second": "s", "ampere": "A", "kelvin": "K", "mole": "mol"}
_BASE_UNITS |= {"candela": "cd", "radian": "rad", "count": "counts", "bit": "B"}
#: Where pint spells a unit otherwise, or lacks it.
_IN_PINT = {
    r"^(1|a\.u\.|arb\.u\.|OD)$": "",
    r"^/": "1/",
    r"%RH|%": "percent",
    r"^ppb$": "nanometer/meter",
    r"[°º]C|℃": "degC",
    r"[°º]F": "degF",
    r"[°º]": "deg",
    r"Ohm|\u2126": "ohm",
    r"Torr": "torr",
    r"(?:sqrt|√)\(?(\w+)\)?": r"\1**0.5",
    r"(?<=[A-Za-z])(-?\d)": r"**\1",
}

# Pint loads its units at first use, and a second thread would meanwhile find only some of them.
Quantity(1, "m")


@functools.cache
def unit_named(symbol: str) -> Any:
    """Pint's unit for one that is spelt as in a bench file, such as "/m2" or "V/sqrt(Hz)"."""
    for spelling, replacement in _IN_PINT.items():
        symbol = re.sub(spelling, replacement, symbol)
    return pint.get_application_registry().Unit(symbol)  # type: ignore[no-untyped-call]


def _base_powers(unit: Any) -> dict[str, float]:
    # Base units keep an angle, a count and a fraction apart, though pint gives none of them a dimension.
    return dict(Quantity(1, unit).to_base_units().to_tuple()[1])


@functools.cache
def _si_symbol(unit: str) -> str:
    if unit == "decibel":
        return "dB"
    powers = _base_powers(unit)
    for symbol in _SI_UNITS:
        if _base_powers(unit_named(symbol)) == powers:
            return symbol
    if not powers.keys() <= _BASE_UNITS.keys():
        raise BadInput(f"no parameter is measured in {unit}. Check the quantity's unit.")
    return "*".join(_BASE_UNITS[name] + (f"^{power:g}" if power != 1 else "") for name, power in powers.items())


def in_si(quantity: Any) -> tuple[Any, str]:
    """The magnitude, and a unit that the API reads. Decibels stay decibels, while dBm become watts."""
    symbol = _si_symbol(format(quantity.units, "D"))
    return quantity.m_as(unit_named(symbol)), symbol


def quantity_of(number: Any, unit: str) -> Any:
    """A plain number where there is no unit, or where pint cannot compute with it, as with dB/m."""
    return Quantity(number, unit_named(unit)) if unit and ("dB" not in unit or unit == "dB") else number


def spelt_out(value: Any) -> Any:
    """As a plan file would have it: lists, maps, and text with units."""
    if isinstance(value, pint.Quantity):
        magnitude, unit = in_si(value)
        if unit == "1":
            magnitude, unit = value.m_as("percent"), "%"
        texts = [f"{float(number):.15g} {unit}" for number in np.ravel(magnitude)]
        return texts if np.ndim(magnitude) else texts[0]
    if isinstance(value, np.ndarray | np.generic):
        return spelt_out(value.tolist())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: spelt_out(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [spelt_out(each) for each in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise BadInput(f"{value!r} cannot be sent. Give text such as '5 um', or a pint quantity.")


def as_fields(fields: Mapping[str, object] | None) -> dict[str, str]:
    """A run's fields are text. A quantity keeps the unit that it was given in, and None is no value."""

    def text(value: object) -> str:
        return "" if value is None else f"{value:~}" if isinstance(value, pint.Quantity) else str(value)

    return {name: text(value) for name, value in (fields or {}).items()}


def to_message(value: Value) -> Message:
    if isinstance(value, bool | np.bool_):
        return v1.Value(text="on" if value else "off")
    if isinstance(value, numbers.Real):
        return v1.Value(number=float(value))
    if isinstance(value, pint.Quantity) and np.ndim(value.magnitude) == 0:
        number, unit = in_si(value)
        return v1.Value(number=float(number), unit=unit)
    text = spelt_out(value)
    return v1.Value(text=", ".join(map(str, text)) if isinstance(text, list) else str(text))


def to_settings(values: Mapping[str, Value]) -> Message:
    return v1.Settings(values={name: to_message(value) for name, value in values.items()})
