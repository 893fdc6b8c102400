"""Errors in a plan or a design that was given as a dict, which has keys and no lines."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from .errors import LightbenchError


def _places(node: Any, keys: str = "") -> Iterator[tuple[int, str]]:
    """The line of each key and item, from 1, with the subscripts that lead to it. Inner ones come later."""
    if isinstance(node, yaml.MappingNode):
        inner = [(key, f"{keys}[{key.value!r}]", value) for key, value in node.value]
    else:
        items = node.value if isinstance(node, yaml.SequenceNode) else []
        inner = [(item, f"{keys}[{index}]", item) for index, item in enumerate(items)]
    for start, subscripts, value in inner:
        yield start.start_mark.line + 1, subscripts
        yield from _places(value, subscripts)


def cite_keys(error: LightbenchError, path: str, text: bytes) -> None:
    """Rewords the places in `text`, which the daemon knows as the file `path`."""
    places = dict(_places(yaml.compose(text)))

    def cited(place: re.Match[str]) -> str:
        keys = places.get(int(place[1] or 0))
        return f"the dict's {keys}" if keys else "the dict"

    error.args = (re.sub(re.escape(path) + r"(?::(\d+))?", cited, str(error)),)
