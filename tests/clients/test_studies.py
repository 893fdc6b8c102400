"""Studies over Dask give the serial result."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import lightbench
import numpy as np
import pytest
from distributed import Client, LocalCluster
from lightbench import studies
from virtual_bench import wait_until

LAYER = {"levels": "layer.npy", "pitch": "1.5 um", "step": "110 nm", "material": "fused-silica"}
PLANE = {"pixels": [8, 8], "pitch": "8 um"}
OPTIONS = {"images": "objects.npy", "wavelengths": "520nm:560nm:20nm"}


@pytest.fixture(autouse=True)
def design(lab):
    random = np.random.default_rng(1)
    np.save("objects.npy", random.random((3, 8, 8), np.float32))
    np.save("layer.npy", random.integers(0, 3, (48, 48)).astype(np.float32))
    stack = [{"gap": "200 um"}, {"layer": LAYER}, {"gap": "300 um"}]
    lab.write("design.yaml", {"input": {**PLANE, "encodes": "intensity"}, "stack": stack, "output": PLANE})


def serial(command, *more):
    words = ["lightbench-twin", command, "design.yaml", *(f"--{name}={value}" for name, value in OPTIONS.items())]
    return json.loads(subprocess.run([*words, *more, "--json"], check=True, stdout=subprocess.PIPE).stdout)


def test_on_a_local_cluster():
    assert studies.evaluate("design.yaml", **OPTIONS) == serial("evaluate")
    with pytest.raises(lightbench.BadInput, match="has no unit"):
        studies.evaluate("design.yaml", images="objects.npy", wavelengths=525)


def test_on_two_workers_of_which_one_is_killed(lab):
    scheduler = LocalCluster(n_workers=0, host="127.0.0.1", scheduler_port=0, dashboard_address="127.0.0.1:0")
    with scheduler, Client(scheduler) as client, ThreadPoolExecutor() as background:
        worker = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address, "--nthreads=1"]
        worker += ["--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        doomed, other = (lab.spawn([*worker, f"--name={name}"], stderr=subprocess.DEVNULL) for name in ("a", "b"))
        client.wait_for_workers(2, timeout=60)
        (address,) = (key for key, facts in client.scheduler_info()["workers"].items() if facts["name"] == "a")
        # Frozen first, so that it is sure to die with shares in hand.
        os.kill(doomed.pid, signal.SIGSTOP)
        options = {**OPTIONS, "etch": lightbench.Quantity(5, "percent"), "trials": 12}
        study = background.submit(studies.tolerance, "design.yaml", scheduler=scheduler.scheduler_address, **options)
        wait_until(lambda: client.processing()[address])
        doomed.kill()
        assert study.result(timeout=120) == serial("tolerance", "--etch=5%", "--trials=12")
        other.kill()
