"""The V4L2 and GenICam drivers behind the daemon, on the fakes of tests/drivers/fake_camera.hpp."""

import subprocess

import pytest
import yaml
import zarr
from lab import IMAGER, PROGRAMS

FAKES = PROGRAMS.parent / "tests" / "bin"
GIGE = {"driver": "genicam", "address": "127.0.0.1", "pitch": "1.12 um"}
V4L2 = {"driver": "v4l2", "port": "/dev/video0", "sensor": "/dev/v4l-subdev0", "pitch": "1.12 um"}
MILLISECONDS = [3, 20, 7, 7, 41]
PLAN = {"sweep": [{"camera.exposure": [f"{time} ms" for time in MILLISECONDS]}], "measure": ["camera"], "average": 2}


@pytest.fixture
def gige(lab):
    camera = lab.spawn([FAKES / "fake-gige"], stdin=subprocess.PIPE)
    with camera.stdin:
        assert camera.stdout.readline() == "ready\n"
        yield camera


def check_frames(lab, run, bits):
    """A fake's pixel at row 1, column 0 tells the exposure that it really had."""
    frames = zarr.open_array(lab.data / f"frames/{run}/camera", mode="r")[:]
    truth = [time for time in MILLISECONDS for _ in range(2)]
    assert (frames.shape, frames[:, 1, 0].tolist()) == ((10, 24, 32), truth)
    stored = lab.sql("SELECT 1000 * exposure FROM frames WHERE run = ? ORDER BY position", run)
    assert [time for (time,) in stored] == pytest.approx(truth, abs=0.01)
    assert lab.sql("SELECT mosaic, bits FROM cameras WHERE run = ?", run) == [("RGGB", bits)]
    lab.cli("verify")


def test_a_sweep_through_v4l2(lab):
    bench = lab.write("bench.yaml", {"devices": {"camera": {**V4L2, "gain": 7}}})
    daemon = lab.spawn([FAKES / "lightbenchd-fake-v4l2", "--data", lab.data, "--bench", bench])
    assert daemon.stdout.readline() == "ready\n"
    lab.run(PLAN)
    check_frames(lab, 1, bits=10)
    assert lab.cli("get", "camera.gain") == "7\n"


def test_a_sweep_through_genicam_before_and_after_a_power_cut(lab, gige):
    lab.start_daemon(lab.write("bench.yaml", {"devices": {"camera": GIGE}}))
    lab.run(PLAN)
    check_frames(lab, 1, bits=12)
    print(file=gige.stdin, flush=True)
    assert gige.stdout.readline() == "ready\n"
    lab.run(PLAN)
    check_frames(lab, 2, bits=12)


@pytest.mark.usefixtures("gige")
def test_a_feature_makes_calibrations_stale_unless_it_is_of_the_link(lab):
    optics = yaml.safe_load((IMAGER / "bench.yaml").read_text())["optics"]

    dim_rows = {"top": 0, "left": 0, "pixels": [8, 32]}

    def bench(**features):
        content = {
            "devices": {
                "camera": {**GIGE, "features": features, "region": dim_rows},
                "laser": {"driver": "ideal-source"},
            },
            "selectors": {"object": {"target": {"image": str(IMAGER / "objects/target.png")}}},
            "optics": {
                "design": str(IMAGER / optics["design"]),
                "camera": "camera",
                "wavelength": "525 nm",
                "calibration": {"object": "target"},
            },
        }
        return "--bench", lab.write("bench.yaml", content)

    lab.cli("calibrate", "dark", *bench(TestRegister=5))
    assert "in force" in lab.cli("calibrations", *bench(TestRegister=5, GevSCPSPacketSize=1400))
    assert "camera.features was 'unprocessed; TestRegister 5'" in lab.cli("calibrations", *bench(TestRegister=6))
