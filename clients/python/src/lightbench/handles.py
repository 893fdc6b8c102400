"""Devices and parameters as attributes, so that a notebook completes their names."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .display import range_of, table
from .values import Value

if TYPE_CHECKING:
    from .bench import Bench, Parameter


def parameter_table(title: str, parameters: "list[Parameter]") -> str:
    def row(parameter: "Parameter") -> list[str]:
        limits = range_of(parameter.name, parameter.low, parameter.high, parameter.unit) if parameter.numeric else ""
        uses = [use for use, can in (("get", parameter.readable), ("set", parameter.settable)) if can]
        return [parameter.name, ", ".join(uses), ", ".join(filter(None, [limits, *parameter.choices]))]

    return table(title, ["Parameter", "Allows", "Takes"], map(row, parameters))


@dataclass(frozen=True)
class ParameterHandle:
    """Such as `bench.polarizer.angle`. Showing it asks nothing of the instrument."""

    name: str
    _bench: "Bench" = field(repr=False)

    def get(self) -> Any:
        return self._bench.get(self.name)

    def set(self, value: Value) -> Any:
        """Returns the read-back."""
        return self._bench.set(self.name, value)

    def _repr_html_(self) -> str:
        return parameter_table("", [self._bench.parameters[self.name]])


class DeviceHandle:
    """Such as `bench.polarizer`. Its attributes are its parameters."""

    _name: str
    _parameters: "list[Parameter]"

    def __init__(self, name: str, bench: "Bench") -> None:
        own = [each for each in bench.parameters.values() if each.name.startswith(f"{name}.")]
        handles = {each.name.partition(".")[2]: ParameterHandle(each.name, bench) for each in own}
        vars(self).update(handles, _name=name, _parameters=own)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"assigning sets nothing on the bench. Call {self._name}.{name}.set(value).")

    def __repr__(self) -> str:
        return f"<Device {self._name}: {', '.join(each.name.partition('.')[2] for each in self._parameters)}>"

    def _repr_html_(self) -> str:
        return parameter_table(self._name, self._parameters)
