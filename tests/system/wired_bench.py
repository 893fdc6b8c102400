"""An emulated DMD that triggers the virtual camera, which sees its patterns plainly."""

import numpy as np
import zarr

SIDE = 8
LIT = {"laser.power": "3 mW", "laser.emission": "on", "camera.exposure": "1 ms"}
DIODE = {
    "driver": "scpi-source",
    "port": "virtual:laser",
    "emission": {"read": "OUTP?", "write": "OUTP {}"},
    "power": {"read": "SOUR:POW?", "write": "SOUR:POW {}", "unit": "mW", "range": ["0 mW", "10 mW"]},
}


def wired_bench(lab, time_factor=0.02, output="out2", **virtual):
    plane = {"pixels": [SIDE, SIDE], "pitch": "40 um"}
    design = {"input": {**plane, "encodes": "intensity"}, "stack": [{"gap": "10 um"}], "output": {**plane}}
    lab.write("design.yaml", design)
    triggers = {f"dmd.{output}": "camera.in"}
    lab.write(
        "virtual.yaml",
        {
            "time_factor": time_factor,
            "instruments": {"laser": {"emulate": "scpi-source"}, "dmd": {"emulate": "ti-dlpc900"}},
            "camera": {**plane, "mosaic": "mono", "readout": "2 ms"},
            "triggers": triggers,
            "light_path": {
                "source": "laser",
                "bandwidth": "0 nm",
                "projector": "dmd",
                "mirror_pitch": "20 um",
                "design": "design.yaml",
                "sampling": "10 um",
            },
            **virtual,
        },
    )
    devices = {
        "laser": DIODE,
        "dmd": {"driver": "ti-dlpc900", "port": "virtual:dmd", "field": {"pixels": [SIDE, SIDE], "mirrors": 2}},
        "camera": {"driver": "remote-camera", "address": "virtual:camera"},
    }
    return lab.write("bench.yaml", {"virtual": "virtual.yaml", "devices": devices, "triggers": triggers})


def pattern_plan(lab, count, **more):
    """Returns the plan, and its random patterns."""
    patterns = np.random.default_rng(count).random((count, SIDE, SIDE)) < 0.5
    np.save(lab.folder / "patterns.npy", np.uint8(patterns))
    plan = {"set": dict(LIT), "sweep": [{"dmd.pattern": {"images": "patterns.npy"}}], "measure": ["camera"]}
    return {**plan, **more}, patterns


def frames_of(lab, run):
    return zarr.open_array(lab.data / f"frames/{run}/camera", mode="r")[:]


def patterns_seen(frames):
    """A pixel that is neither dark nor fully lit, as in a double image, gives NaN."""
    low, high = frames.min(axis=(1, 2), keepdims=True), frames.max(axis=(1, 2), keepdims=True)
    level = (frames - low) / np.maximum(high - low, 1)
    return np.where(level > 0.65, 1, np.where(level < 0.25, 0, np.nan))
