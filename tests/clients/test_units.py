"""Between pint and the units that the daemon reads and gives."""

import pytest
from lightbench import Quantity
from lightbench.values import in_si, quantity_of, spelt_out, unit_named


@pytest.mark.parametrize(
    ("unit", "si", "symbol"),
    [
        ("°C", 275.15, "K"),
        ("dBm", 10**0.2 / 1000, "W"),
        ("dB", 2, "dB"),
        ("kcps", 2e3, "counts/s"),
        ("cm-1", 200, "/m"),
        ("/mm2", 2e6, "/m2"),
        ("mW/cm2", 20, "W/m2"),
        ("uW/nm", 2e3, "W/m"),
        ("kOhm", 2e3, "ohm"),
        ("mbar", 200, "Pa"),
        ("%", 0.02, "1"),
    ],
)
def test_a_quantity_is_sent_in_si_units_and_comes_back_the_same(unit, si, symbol):
    quantity = Quantity(2, unit_named(unit))
    assert in_si(quantity) == (pytest.approx(si), symbol)
    assert quantity_of(si, symbol).m_as(quantity.units) == pytest.approx(2)


def test_any_other_unit_is_sent_in_base_units():
    assert spelt_out(Quantity(3, "pm/K")) == "3e-12 m*K^-1"
    assert quantity_of(1e-9, "V/Hz^0.5") == Quantity(1e-9, unit_named("V/sqrt(Hz)"))
