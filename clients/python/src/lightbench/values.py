"""Between Python's values and the API's."""

import functools
import numbers
import os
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

_SI_UNITS = ("m", "s", "rad", "W", "Hz", "V", "A", "K", "1")

# Pint loads its units at first use, and a second thread would meanwhile find only some of them.
Quantity(1, "m")


@functools.cache
def _unit(symbol: str) -> Any:
    return pint.get_application_registry().Unit("" if symbol == "1" else symbol)  # type: ignore[no-untyped-call]


@functools.cache
def _si_symbol(unit: str) -> str:
    # Base units keep an angle apart from a fraction, though pint gives neither a dimension.
    base = Quantity(1, unit).to_base_units().units
    for symbol in _SI_UNITS:
        if Quantity(1, _unit(symbol)).to_base_units().units == base:
            return symbol
    raise BadInput(f"no parameter is measured in {unit}. Check the quantity's unit.")


def in_si(quantity: Any) -> tuple[Any, str]:
    """The magnitude, and the unit as the API spells it."""
    symbol = _si_symbol(format(quantity.units, "D"))
    return quantity.m_as("" if symbol == "1" else symbol), symbol


def quantity_of(number: float, unit: str) -> Any:
    return Quantity(number, _unit(unit)) if unit else number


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
