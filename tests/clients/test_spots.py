"""Spots in measured frames, beside laserbeamsize."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

CAUSTIC = Path(os.environ.get("LIGHTBENCH_TEST_DATA", "/nonexistent")) / "caustic"
PITCH = 3.75


@pytest.mark.skipif(not CAUSTIC.exists(), reason="LIGHTBENCH_TEST_DATA has no caustic")
def test_a_measured_caustic_agrees_with_laserbeamsize_and_its_clipped_frames_are_marked(lab, bench):
    import laserbeamsize

    folder = lab.folder / "caustic"
    folder.mkdir()
    files = [Path(shutil.copy(path, folder)) for path in sorted(CAUSTIC.glob("*.png"))]
    lab.write("caustic/captures.csv", "file,exposure\n" + "".join(f"{path.name},1 ms\n" for path in files))
    lab.write("caustic/optics.yaml", {"sensor": {"mosaic": "mono", "bits": 8, "pitch": f"{PITCH} um"}})
    points = list(bench.reprocess(bench.import_captures(folder).number, results={"beam": {"spot": "camera"}}))
    assert [point["beam.clipped"] > 0 for point in points] == [True] * 4 + [False]
    assert ["clips" in (point.fault or "") for point in points] == [True] * 4 + [False]
    for point, path in zip(points, files, strict=True):
        frame = np.array(Image.open(path))
        x, y, major, minor, angle = laserbeamsize.beam_size(frame)
        centre = (np.array([x, y]) - (np.array(frame.shape[::-1]) - 1) / 2) * PITCH
        ours = [point[f"beam.{part}"].m_as("um") for part in ("x", "y", "width_major", "width_minor")]
        assert ours == pytest.approx([*centre, major * PITCH, minor * PITCH], rel=0.02)
        # Its angles turn towards lower rows.
        assert point["beam.angle"].m_as("rad") == pytest.approx(-angle, abs=0.05)
