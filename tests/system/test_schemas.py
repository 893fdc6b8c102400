"""The JSON Schemas that the build makes from the parsers."""

import copy
import json

import pytest
import yaml
from jsonschema import Draft7Validator
from lab import IMAGER, PROGRAMS

EXAMPLES = IMAGER.parent


def validator(kind):
    return Draft7Validator(json.loads((PROGRAMS.parent / f"share/lightbench/schemas/{kind}.json").read_text()))


def kind_of(path):
    """None for a virtual bench or a training, which have no schema."""
    keys = yaml.safe_load(path.read_text())
    if "instruments" in keys or "loss" in keys:
        return None
    return "bench" if "devices" in keys else "design" if "stack" in keys else "plan"


FILES = {str(path.relative_to(EXAMPLES)): kind for path in sorted(EXAMPLES.rglob("*.yaml")) if (kind := kind_of(path))}


def paths_of_keys(value, above=()):
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from paths_of_keys(item, (*above, index))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield (*above, key)
            yield from paths_of_keys(inner, (*above, key))


def is_a_users_name(path):
    """Of a device, a parameter, a selector or its choice, a zone, a class, a port, or a result."""
    named = {"devices", "set", "selectors", "keep_out", "triggers", "results", "at", "ports", "diffuser", "grid"}
    named |= {"limits", "tolerance", "offset", "leeway", "settle", "approach", "parameters", "fields"}
    above = (None, None, *path[:-1])
    return above[-1] in named or above[-2] in {"sweep", "selectors", "keep_out", "ports"} or "." in str(path[-1])


def misspelt(document, path):
    document = copy.deepcopy(document)
    parent = document
    for step in path[:-1]:
        parent = parent[step]
    parent[f"{path[-1]}x"] = parent.pop(path[-1])
    return document


@pytest.mark.parametrize("kind", ["bench", "plan", "design"])
def test_every_example_passes_and_each_of_its_keys_fails_if_misspelt(kind):
    schema = validator(kind)
    schema.check_schema(schema.schema)
    tried = set()
    for name in (name for name in FILES if FILES[name] == kind):
        document = yaml.safe_load((EXAMPLES / name).read_text())
        assert [error.message for error in schema.iter_errors(document)] == [], name
        for path in paths_of_keys(document):
            place = tuple(step for end, step in enumerate(path, 1) if not is_a_users_name(path[:end]))
            if is_a_users_name(path) or place in tried:
                continue
            tried.add(place)
            assert not schema.is_valid(misspelt(document, path)), (
                f"{name}: no sample in packaging/schemas reaches {path}"
            )
    assert len(tried) > 15


@pytest.mark.parametrize(
    ("kind", "text", "right", "wrong"),
    [
        ("bench", "devices: {a: {driver: %s}}", "ideal-axis", "ideal-axes"),
        ("bench", "devices: {a: {driver: thorlabs-kdc101, %s: x}}", "stage", "gpib"),
        ("bench", "devices: {a: {driver: thorlabs-k10cr1, limits: {angle: {%s: 9 deg}}}}", "max", "maximum"),
        ("bench", "devices: {a: {driver: thorlabs-bsc203, %s: {x: 1 mm}}}", "offset", "origin"),
        ("bench", "devices: {a: {driver: genicam, region: {%s: 8}}}", "top", "up"),
        ("bench", "devices: {a: {driver: scpi, meter: {volts: {%s: 'V?'}}}}", "read", "query"),
        ("bench", "devices: {a: {driver: ti-dlpc900, sequence: {%s: 1 ms}}}", "exposure", "time"),
        ("bench", "hooks: [{command: notify, %s: [failed]}]", "when", "on_event"),
        ("bench", "hooks: {%s: address.txt}", "url_file", "file"),
        ("bench", "%s: {room.temperature: 30 s}", "log", "logs"),
        ("plan", "%s: {sample: W12}", "fields", "field"),
        ("plan", "stable: {oven.temperature: {within: 1 K, for: 1 s, %s: 1 h}}", "deadline", "timeout"),
        ("plan", "sweep: [{x.position: {%s: true}}]", "fly", "flying"),
        ("plan", "results: {a: {sum: camera, region: {row: 1, column: 1, %s: 3}}}", "radius", "diameter"),
        ("plan", "results: {a: {peak: meter.power, %s: x.position}}", "against", "versus"),
        ("plan", "classify: {%s: false}", "twin", "model"),
        ("plan", "drift: {%s: 5}", "every", "each"),
        ("design", "stack: [{layer: {%s: 256}}]", "two_pi", "twopi"),
        ("design", "illumination: {%s: 1 mm}", "waist", "waste"),
    ],
)
def test_keys_that_no_example_has(kind, text, right, wrong):
    validator(kind).validate(yaml.safe_load(text % right))
    assert not validator(kind).is_valid(yaml.safe_load(text % wrong))
