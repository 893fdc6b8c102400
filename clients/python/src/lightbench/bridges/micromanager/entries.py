"""The part of a bench file that names a configuration's devices."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from .devices import Device, Focus, XYStage
from .properties import plain_name


def _line(key: str, value: Any, indent: int) -> str:
    text: str = yaml.safe_dump({key: value}, default_flow_style=True, sort_keys=False, width=math.inf)
    return " " * indent + text.strip()[1:-1]


def bench_entries(devices: Mapping[str, Device], link: Mapping[str, str], command: Sequence[str] = ()) -> str:
    """`link` has the keys that lead to the server. A setting whose numbers have names also gets a selector."""
    lines = ["devices:"]
    selectors: dict[str, list[str]] = {}
    for number, (name, device) in enumerate(devices.items()):
        if isinstance(device, Focus | XYStage):
            axis = "position" if isinstance(device, Focus) else "x"
            lines.append(f"  # Its travel is not known. Add it, as in limits: {{{axis}: [0 um, 200 um]}}")
        entry: dict[str, Any] = {"driver": device.driver, **link, "device": name}
        if command and number == 0:
            entry["command"] = list(command)
        lines.append(_line(name, entry, 2))
        for setting in device.settings:
            if setting.writable and (labels := device.properties[setting.name].labels):
                selectors[plain_name(f"{name} {setting.name}", selectors)] = [
                    _line(label, {"set": {f"{name}.{setting.name}": index}}, 4)
                    for index, label in enumerate(labels)
                    if label
                ]
    if selectors:
        lines.append("selectors:")
    for name, choices in selectors.items():
        lines += [f"  {name}:", *choices]
    return "\n".join(lines)
