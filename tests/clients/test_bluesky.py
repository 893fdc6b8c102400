"""Bluesky's own plans, on the virtual bench."""

import lightbench
import numpy as np
import pytest
from benches import LIT, emulated_camera
from bluesky import RunEngine
from bluesky.callbacks import LiveTable
from bluesky.plans import grid_scan, rel_scan, scan
from bluesky.utils import FailedStatus
from event_model import DocumentNames, schema_validators
from lightbench.bluesky import device


def events_of(engine, plan):
    documents = []
    engine(plan, [lambda name, document: documents.append((name, document)), LiveTable(["polarizer_angle"])])
    for name, document in documents:
        schema_validators[DocumentNames[name]].validate(document)
    return [document["data"] for name, document in documents if name == "event"]


def test_scan_and_grid_scan(lab):
    lab.start_daemon(emulated_camera(lab))
    engine = RunEngine()
    with lightbench.connect(lab.data) as bench:
        bench.set({"slide.x": "2 mm", "slide.y": "1 mm", "slide.z": "2 mm", "carriage.position": "10 mm"})
        bench.set({**LIT, "focus.position": "12 mm", "aotf.wavelength": "525 nm", "camera.exposure": "5 ms"})
        camera, polarizer = device(bench, "camera"), device(bench, "polarizer", "deg")

        events = events_of(engine, scan([camera], polarizer, 45, 135, 3))
        assert [event["polarizer_angle"] for event in events] == pytest.approx([45, 90, 135], abs=0.01)
        bright, half, crossed = (event["camera_mean"] for event in events)
        assert (half - crossed) / (bright - crossed) == pytest.approx(0.5, abs=0.05)  # Malus's law
        assert np.shape(events[0]["camera"]) == (384, 384)

        line = device(bench, "aotf.wavelength", "nm")
        events = events_of(engine, grid_scan([device(bench, "laser")], line, 500, 600, 2, polarizer, 0, 10, 2))
        visited = [(event["aotf_wavelength"], event["polarizer_angle"]) for event in events]
        np.testing.assert_allclose(visited, [(500, 0), (500, 10), (600, 0), (600, 10)], atol=0.01)

        events = events_of(engine, rel_scan([], polarizer, -1, 1, 2))
        assert [event["polarizer_angle"] for event in events] == pytest.approx([9, 11], abs=0.01)

        with pytest.raises(FailedStatus, match="past its limits"):
            engine(scan([], line, 5000, 6000, 2))
        with pytest.raises(lightbench.BadInput, match="has no unit"):
            engine(scan([], device(bench, "carriage"), 0, 1, 2))
