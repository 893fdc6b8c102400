"""Calibrates a flawed 1920 x 1080 SLM whose captures NumPy renders, and has slmsuite calibrate the same bench.

It needs the packages of tests/requirements.txt. Lightbench reaches the SLM through its bridge.

python tests/benchmarks/slm.py --seeds 1 2 3 [--rms] [--peer]
"""

# ruff: noqa: E402
import argparse
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("tests/system", "clients/python", "clients/python/src")]

import numpy as np
import psutil
from hatch_build import compile_api

compile_api()

import slm_bench
from lab import Lab
from lightbench.bridges.slmsuite import Modulator
from slmsuite.hardware.cameras.camera import Camera
from slmsuite.hardware.cameraslms import FourierSLM
from slmsuite.hardware.slms.slm import SLM

SHAPE = (1080, 1920)


class BenchSlm(SLM):
    _gamma_sign = 1  # Its delay rises with the level.

    def __init__(self, optics):
        super().__init__(SHAPE[::-1], wav_um=slm_bench.WAVELENGTH * 1e6, settle_time_s=0)
        self.optics, self.shown = optics, 0

    def _set_phase_hw(self, display):
        self.shown += 1
        self.optics.show(display)

    def close(self):
        pass


class BenchCamera(Camera):
    def __init__(self, optics):
        self.optics, self.seconds = optics, 0.01
        super().__init__(optics.sensor[::-1], bitdepth=12, pitch_um=slm_bench.CAMERA_PITCH * 1e6)

    def _get_exposure_hw(self):
        return self.seconds

    def _set_exposure_hw(self, exposure_s):
        self.seconds = exposure_s

    def _get_image_hw(self, timeout_s):
        return self.optics.capture(self.seconds)

    def close(self):
        pass


def ours(optics):
    slm = BenchSlm(optics)
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(folder)
        with slm_bench.served(lab, optics, Modulator(slm)) as devices:
            start = time.perf_counter()
            lab.cli("calibrate", "slm")
            seconds = time.perf_counter() - start
            daemon = psutil.Process(lab.daemon.pid).cpu_times()
            found = slm_bench.findings(lab, SHAPE)
    crosstalk = np.array([found["crosstalk.x"], found["crosstalk.y"]]) / slm_bench.PITCH
    print(
        f"  Lightbench: lambda/{1 / optics.error_of(found['wavefront']):.0f} from {slm.shown} patterns and "
        f"{devices['camera'].frames} frames, in {seconds:.0f} s, of which rendering took {optics.seconds:.0f} s; "
        f"the daemon used {daemon.user + daemon.system:.0f} s of CPU\n"
        f"    response to lambda/{2 * np.pi / np.std(found['response'][0] - optics.response):.0f}, "
        f"crosstalk {crosstalk.round(3)} for {optics.crosstalk.round(3)} pixels, "
        f"{found['unmodulated']:.2%} unmodulated for {optics.unmodulated:.2%}, PCC {found['pcc']:.4f}",
        flush=True,
    )


def theirs(optics, superpixel):
    """It is given the true response and the camera's true pose, which Lightbench has to find."""
    slm, camera = BenchSlm(optics), BenchCamera(optics)
    slm.set_gamma(optics.response / (2 * np.pi))
    both = FourierSLM(camera, slm)
    both.fourier_calibrate_analytic(optics.axes.T * slm.pitch[0] / optics.per_pixel, optics.centre)
    # Two superpixels in the beam's middle, in phase, fill 70 % of the camera's range.
    peak = (2 * superpixel**2 * optics.per_pixel) ** 2 / (optics.amplitude**2).sum()
    camera.set_exposure(0.7 * 8000 / (slm_bench.ELECTRONS * peak))
    start = time.perf_counter()
    middle = np.array(optics.sensor[::-1]) // 2
    both.wavefront_calibrate_superpixel(middle, superpixel, field_point=(0.25, 0), field_point_units="freq", plot=-1)
    results = {
        smooth: both.wavefront_calibration_superpixel_process(smooth=smooth, r2_threshold=0.5, apply=False)["phase"]
        for smooth in (0, 2, 16)
    }
    seconds = time.perf_counter() - start
    print(f"  slmsuite: {slm.shown} patterns in {seconds:.0f} s, of which rendering took {optics.seconds:.0f} s")
    for smooth, correction in results.items():
        # It gives the correction, wrapped. What that leaves is unwrapped about its own best tilt.
        left = np.exp(1j * (correction + optics.wavefront)) * optics.lit
        for axis in (0, 1):
            for lag in (8, 200):
                slope = np.angle(np.vdot(np.roll(left, lag, axis), left)) / lag
                left = left * np.exp(-1j * slope * np.indices(SHAPE, sparse=True)[axis])
        error = optics.without_plane(np.angle(left / left.sum())).std() / (2 * np.pi)
        print(f"    lambda/{1 / error:.0f} with smooth={smooth}", flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, nargs="+", default=[1])
parser.add_argument("--rms", action="store_true", help="The 2 waves are rms, and not from peak to valley")
parser.add_argument("--peer", action="store_true", help="Run slmsuite's calibration in place of Lightbench's")
parser.add_argument("--superpixel", type=int, default=120)
arguments = parser.parse_args()
for seed in arguments.seeds:
    print(f"Seed {seed}")
    flaws = {"seed": seed, "measure": np.std if arguments.rms else np.ptp}
    if arguments.peer:
        # Its fringes lie beside the unmodulated spot, so it gets another region of the camera.
        theirs(slm_bench.Optics(SHAPE, (256, 256), aside=(220, 220), **flaws), arguments.superpixel)
    else:
        ours(slm_bench.Optics(SHAPE, (400, 400), **flaws))
