"""Runs on ideal devices, through `lightbench run --json` and through Bluesky's RunEngine, side by side.

python3 -m venv build/peers-bluesky && build/peers-bluesky/bin/pip install bluesky ophyd pyyaml
build/peers-bluesky/bin/python tests/benchmarks/against_bluesky.py [scalar|formula|spectra|small|large|overlap ...]

Lightbench's time is that of the whole command, with every point synced before it is printed. Bluesky's is that of the
scan alone; it writes JSON lines and uncompressed NPY files, and syncs nothing. Set TMPDIR to choose the disk.
"""

import json
import mmap
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from bluesky import RunEngine
from bluesky.plans import scan
from ophyd import Signal
from ophyd.positioner import SoftPositioner
from ophyd.sim import SynAxis, SynSignal

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/lightbench"


def lightbench(folder, points, detector, axis=None, results=None):
    devices = {"x": {"driver": "ideal-axis", **(axis or {})}, "detector": detector}
    plan = {"sweep": [{"x.position": {"from": "0 um", "to": "99 um", "points": points}}], "measure": ["detector"]}
    if results:
        plan["results"] = results
    (folder / "bench.yaml").write_text(yaml.safe_dump({"devices": devices}))
    (folder / "plan.yaml").write_text(yaml.safe_dump(plan))
    command = [PROGRAM, "--data", "data", "run", "plan.yaml", "--bench", "bench.yaml", "--json"]
    began = time.perf_counter()
    output = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    seconds = time.perf_counter() - began
    assert output.count(b"\n") == points
    return seconds


def bluesky(folder, points, detector, motor=None, analysis=0):
    motor = motor or SoftPositioner(name="x", init_pos=0)
    engine = RunEngine({})
    with (folder / "documents.jsonl").open("w") as documents:

        def keep(name, document):
            if name == "event":
                for key, value in document["data"].items():
                    if isinstance(value, np.ndarray):
                        np.save(folder / f"{document['seq_num']}.npy", value)
                        document = {**document, "data": {**document["data"], key: document["seq_num"]}}
                if analysis:
                    time.sleep(analysis)
            print(json.dumps([name, document], default=str), file=documents, flush=True)

        began = time.perf_counter()
        engine(scan([detector], motor, 0, 99, points), keep)
        return time.perf_counter() - began


def disk_rate(folder, size, files):
    """Bytes a second in files of this size, synced every 64 MB: the faster of cached and direct writes."""
    block = mmap.mmap(-1, size // 4096 * 4096, mmap.MAP_PRIVATE)
    block.madvise(mmap.MADV_HUGEPAGE)
    block.write(os.urandom(len(block)))
    seconds = []
    for flags in (0, os.O_DIRECT):
        os.sync()
        began = time.perf_counter()
        for index in range(files):
            file = os.open(folder / f"{flags}-{index}.probe", os.O_WRONLY | os.O_CREAT | flags)
            os.write(file, block)
            os.close(file)
            if (index + 1) % (64_000_000 // size + 1) == 0:
                os.sync()
        os.sync()
        seconds.append(time.perf_counter() - began)
    return len(block) * files / min(seconds)


def rates(title, ours, theirs):
    print(f"{title}: Lightbench {ours:,.0f} a second, Bluesky {theirs:,.0f}, ratio {ours / theirs:.1f}")


def scalar(folder):
    ours = 500_000 / lightbench(folder, 500_000, {"driver": "ideal-meter"})
    rates("Scalar points", ours, 1500 / bluesky(folder, 1500, Signal(name="meter", value=1e-3)))


def spectra(folder):
    count, size = 30_000, 2048
    ours = count / lightbench(folder, count, {"driver": "ideal-spectrometer", "pixels": size})
    assert np.load(folder / "data/arrays/1/detector.counts.npy", mmap_mode="r").shape == (count, size)
    disk = disk_rate(folder, 16_000_000, 20) / (8 * size)
    rates(f"Spectra of {size} values", ours, 1000 / bluesky(folder, 1000, Signal(name="spec", value=np.ones(size))))
    print(f"  the disk alone takes the bytes of {disk:,.0f} a second")


def formula(folder):
    seconds = lightbench(folder, 500_000, {"driver": "ideal-meter"}, results={"loss": "-dB(detector.power / 2 mW)"})
    print(f"Scalar points with a formula: Lightbench {500_000 / seconds:,.0f} a second")


def frames(folder, shape, count, peer_count):
    ours = count / lightbench(folder, count, {"driver": "ideal-camera", "pixels": list(shape)})
    stored = sum(chunk.stat().st_size for chunk in folder.glob("data/frames/1/detector/*.0.0")) / count
    disk = disk_rate(folder, int(stored), count // 3) / stored
    frame = np.random.default_rng(1).integers(0, 4096, shape, np.uint16)
    rates(
        f"{shape[0]} x {shape[1]} frames",
        ours,
        peer_count / bluesky(folder, peer_count, Signal(name="camera", value=frame)),
    )
    print(f"  compressed {frame.nbytes / stored:.2f} times; the disk alone takes {disk:,.0f} such files a second")


def small(folder):
    frames(folder, (512, 512), 4000, 700)


def large(folder):
    frames(folder, (3496, 4656), 300, 50)


def overlap(folder):
    meter = {"driver": "ideal-meter", "exposure": "20 ms", "analysis": "30 ms"}
    ours = lightbench(folder, 100, meter, {"move_time": "20 ms"})
    theirs = bluesky(
        folder, 100, SynSignal(lambda: 1e-3, name="meter", exposure_time=0.02), SynAxis(name="x", delay=0.02), 0.03
    )
    print(f"100 points of 20 + 20 + 30 ms: Lightbench {ours:.3f} s, Bluesky {theirs:.2f} s, the limit 4.03 s")


WORK = {work.__name__: work for work in (scalar, formula, spectra, small, large, overlap)}
for chosen in sys.argv[1:] or WORK:
    with tempfile.TemporaryDirectory() as scratch:
        WORK[chosen](Path(scratch))
    os.sync()
