"""The Python package beside bare gRPC, a bare socket and pandas, in one run. With the package installed:

python tests/benchmarks/python_client.py
"""

import os
import socket
import sqlite3
import statistics
import tempfile
import threading
import time
from pathlib import Path

import grpc
import lightbench
import pandas as pd
import xarray  # noqa: F401 (its import is not what is timed)

os.environ["PATH"] = f"{Path(__file__).resolve().parents[2] / 'build/bin'}:{os.environ['PATH']}"
BENCH = """devices:
  x: {driver: ideal-axis}
  y: {driver: ideal-axis}
  meter: {driver: ideal-meter}
  laser: {driver: ideal-source}
  small: {driver: ideal-camera, pixels: [1024, 1280]}
  large: {driver: ideal-camera, pixels: [3496, 4656]}
"""


def timed(action, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times), min(times)


def through_a_socket(size):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        threading.Thread(target=theirs.sendall, args=[bytes(size)]).start()
        ours.recv_into(bytearray(size), size, socket.MSG_WAITALL)


def report(what, ours, peer, theirs):
    for kind, own, other in zip(("median", "best"), ours, theirs, strict=True):
        print(f"{what}, {kind}: {own * 1e3:.3f} ms; {peer}: {other * 1e3:.3f} ms; ratio {own / other:.2f}")


with tempfile.TemporaryDirectory() as folder:
    data = Path(folder, "data")
    Path(folder, "bench.yaml").write_text(BENCH)
    with lightbench.connect(data, bench=Path(folder, "bench.yaml")) as bench:
        with grpc.insecure_channel(f"unix:{data}/lightbench.sock") as channel:
            bare = channel.unary_unary("/lightbench.v1.Bench/Get")
            theirs = timed(lambda: bare(b"\n\nx.position"), 5000)
        report("get", timed(lambda: bench.get("x.position"), 5000), "gRPC alone", theirs)

        for camera in ("small", "large"):
            size = bench.snap(camera).nbytes
            ours = timed(lambda camera=camera: bench.snap(camera), 20)
            theirs = timed(lambda size=size: through_a_socket(size), 20)
            report(f"snap of {size / 1e6:.1f} MB", ours, "a bare socket", theirs)

        sweep = [{f"{axis}.position": {"from": "0 um", "to": "999 um", "points": 1000}} for axis in "yx"]
        light = {"laser.power": "30 %", "laser.emission": "on"}
        run = bench.run({"set": light, "sweep": sweep, "measure": ["meter"]}, progress=False)
        database = sqlite3.connect(data / "lightbench.sqlite")
        slots = ", ".join(f"v{slot}" for (slot,) in database.execute("SELECT slot FROM columns WHERE role != 'asked'"))
        theirs = timed(lambda: pd.read_sql(f"SELECT {slots} FROM points", database), 1)
        report("a million points to xarray", timed(run.to_xarray, 3), "pandas.read_sql", theirs)
