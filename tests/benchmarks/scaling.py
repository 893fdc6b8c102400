"""Commands and clients, on a job and on one ten times as large. With the Python package:

python tests/benchmarks/scaling.py [runs|points|frames|tables|reprocess|twin|fit ...]

A command's processor time and memory include those of the daemon that it starts.
"""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import lightbench
import numpy as np
import xarray  # noqa: F401 (its import is not what is timed)
import yaml

BUILD = Path(__file__).resolve().parents[2] / "build"
os.environ["PATH"] = f"{BUILD / 'bin'}:{os.environ['PATH']}"
DEVICES = {
    "x": {"driver": "ideal-axis"},
    "y": {"driver": "ideal-axis"},
    "meter": {"driver": "ideal-meter"},
    "camera": {"driver": "ideal-camera", "pixels": [300, 420]},
}
# A child's peak memory starts from its parent's, so the commands are started by a small process, and not by this one.
MEASURE = """import os, sys
_, status, used = os.wait4(os.posix_spawnp("sh", ["sh", "-c", sys.argv[1] + " >/dev/null"], os.environ), 0)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
sys.exit(status != 0)"""
costs = defaultdict(list)
keep = tempfile.TemporaryDirectory()


def command(line, label=None):
    start = time.perf_counter()
    processor, megabytes = map(float, subprocess.check_output([sys.executable, "-ISc", MEASURE, line]).split())
    costs[label or line].append((time.perf_counter() - start, processor, megabytes))


def python(label, action):
    start, used = time.perf_counter(), time.process_time()
    result = action()
    costs[f"Python: {label}"].append((time.perf_counter() - start, time.process_time() - used, np.nan))
    return result


def write(name, content):
    Path(name).write_text(yaml.safe_dump(content))


def raster(rows, columns, detector):
    sweep = [{f"{a}.position": {"from": "0 um", "to": "1 mm", "points": n}} for a, n in (("y", rows), ("x", columns))]
    return {"sweep": sweep, "measure": [detector]}


def runs(scale):
    with lightbench.connect("lightbench-data", bench="bench.yaml") as bench:
        plans = [{**raster(2, 3, "meter"), "name": f"scan {n}"} for n in range(1000 * scale)]
        python("run each", lambda: [bench.run(plan, progress=False) for plan in plans])
        python("runs()", bench.runs)
        command("lightbench status", "lightbench status, with a daemon")
        client = BUILD / "examples/cpp/read_parameter"
        command(f"{client} lightbench-data/lightbench.sock x.position", "C++: read a parameter")
    python("open().runs()", lightbench.open("lightbench-data").runs)
    write("plan.yaml", raster(2, 3, "meter"))
    for line in ("runs", "runs 'scan 77'", "show 500", "report 500", "log", "verify", "backup copy", "delete 9 --yes"):
        command(f"lightbench {line}")
    command("lightbench run plan.yaml --bench bench.yaml")


def points(scale):
    write("plan.yaml", raster(100 * scale, 1000, "meter"))
    for line in ("check plan.yaml", "run plan.yaml"):
        command(f"lightbench {line} --bench bench.yaml")
    python("open().to_xarray()", lightbench.open("lightbench-data").run(1).to_xarray)
    with lightbench.connect("lightbench-data", bench="bench.yaml") as bench:
        python("to_xarray()", bench.attach(1).to_xarray)
        python("to_pandas()", bench.attach(1).to_pandas)
    for line in ("show 1", "show 1 --json", "report", "export 1 a.csv", "export 1 a.h5", "verify", "delete 1 --yes"):
        command(f"lightbench {line}")


def frames(scale):
    write("plan.yaml", raster(10 * scale, 30, "camera"))
    command("lightbench run plan.yaml --bench bench.yaml")
    python("mean of every frame", lambda: lightbench.open("lightbench-data").run(1).to_xarray()["camera"].mean())
    for line in ("report", "verify", "backup copy", "export 1 a.h5", "export 1 tiff", "import tiff"):
        command(f"lightbench {line}")


def tables(scale):
    rows = (f"{n % 1000},{n // 1000}\n" for n in range(30_000 * scale))
    Path("points.csv").write_text("x.position (um),y.position (um)\n" + "".join(rows))
    write("plan.yaml", {"sweep": [{"points": "points.csv"}], "measure": ["meter"]})
    for line in ("check plan.yaml --bench bench.yaml", "run plan.yaml --bench bench.yaml", "report"):
        command(f"lightbench {line}")
    python("open().to_xarray()", lightbench.open("lightbench-data").run(1).to_xarray)


def reprocess(scale):
    """The imager's captures are repeated in a table, which takes less time than rendering each."""
    shutil.copytree(compared_captures(), "captures")
    heading, *rows = Path("captures/captures.csv").read_text().splitlines()
    Path("captures/captures.csv").write_text("\n".join([heading, *rows[:-1], *rows[-1:] * 100 * scale]))
    for line in ("import captures", "reprocess 1", "report"):
        command(f"lightbench {line}")


@functools.cache
def compared_captures():
    folder = Path(keep.name, "captures")
    light = {"laser.power": "30 %", "laser.emission": "on", "aotf.wavelength": "525 nm", "polarizer.angle": "45 deg"}
    with lightbench.connect(Path(keep.name, "data"), bench=BUILD.parent / "examples/imager/bench.yaml") as bench:
        for name in ("dark", "colour", "registration"):
            bench.calibrate(name, ["525 nm"], progress=False)
        bench.run({"set": {**light, "object": "two"}, "compare": True}, progress=False).export(folder)
    return folder


def twin(scale):
    """The layers' area grows, and their distance with their width."""
    side = round(200 * scale**0.5)
    np.save("layer.npy", np.random.default_rng(1).uniform(0, 6.28, (side, side)).astype(np.float32))
    np.save("input.npy", np.random.default_rng(2).random((5, 40, 40), np.float32))
    plane = {"pixels": [40, 40], "pitch": f"{side * 8 / 40} um"}
    gap, layer = {"gap": f"{side / 10} mm"}, {"layer": {"phase": "layer.npy", "pitch": "8 um"}}
    stack = [gap, layer] * 5 + [gap]
    design = {"kind": "free-space", "input": {**plane, "encodes": "amplitude"}, "stack": stack, "output": plane}
    write("design.yaml", design)
    command("lightbench-twin simulate design.yaml --input input.npy --wavelength 633nm --out out.npy", "simulate")


def fit(scale):
    """Noisy captures that the twin makes of a misaligned reference imager."""
    shutil.copytree(BUILD.parent / "examples/designs/imager", ".", dirs_exist_ok=True)
    design = yaml.safe_load(Path("imager.yaml").read_text())
    design["output"] = {"pixels": [340, 340], "pitch": "1.12 um"}
    write("drawn.yaml", design)
    design["stack"][3]["layer"]["offset"] = ["2 um", "-1 um"]
    write("true.yaml", design)
    objects = sorted((BUILD.parent / "examples/imager/objects").glob("*.png"))
    random, rows = np.random.default_rng(1), ["input,capture,wavelength,bandwidth,direction"]
    for index, nm in enumerate(np.linspace(470, 630, 4 * scale).round()):
        shown, capture = objects[index % len(objects)], f"{index}.npy"
        simulate = ["simulate", "true.yaml", "--input", shown, "--wavelength", f"{nm}nm", "--out", capture]
        subprocess.run(["lightbench-twin", *simulate], check=True, stdout=subprocess.DEVNULL)
        light = np.load(capture).clip(0)
        np.save(capture, random.poisson(light / light.max() * 4000))
        rows.append(f"{shown},{capture},{nm} nm,0 nm,forward")
    Path("captures.csv").write_text("\n".join(rows))
    command("lightbench-twin fit drawn.yaml captures.csv --out fitted.yaml", "fit")


for job in [globals()[name] for name in sys.argv[1:]] or (runs, points, frames, tables, reprocess, twin, fit):
    costs.clear()
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            write("bench.yaml", {"devices": DEVICES})
            job(scale)
    print(f"\n{job.__name__:48}{'seconds':>18}{'of processor':>18}{'MB':>18}")
    for label, (small, large) in costs.items():
        print(f"{label:48}", *(f"{a:8.2f} {b:8.2f}" for a, b in zip(small, large, strict=True)), flush=True)
