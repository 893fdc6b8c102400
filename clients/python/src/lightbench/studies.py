"""Spreads `lightbench-twin evaluate` and `tolerance` over Dask. The result is that of the serial command."""

import contextlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from .errors import BadInput, LightbenchError
from .session import run_twin
from .values import spelt_out
from .wire import PathLike

#: A share costs a process's start, and is what a lost worker loses.
_SHARES_A_THREAD = 4
_LOCAL_CLUSTER = {
    # Each task is a process already, and threads need no guard in the user's script.
    "processes": False,
    "threads_per_worker": 1,
    # Whoever reaches a scheduler can run code through it, so it takes only a key that is made for this study.
    "protocol": "tls://",
    "security": True,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


def _share(arguments: list[str], folder: str) -> str | LightbenchError:
    """A refusal is returned, since Dask would try it again."""
    try:
        return run_twin(arguments, folder)
    except BadInput as refusal:
        return refusal


def _arguments(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in spelt_out(options).items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words.append(f"{flag}={','.join(map(str, value)) if isinstance(value, list) else value}")
    return words


def _study(
    command: str,
    design: PathLike,
    *,
    scheduler: Any = None,
    workers: int = 2,
    shares: int | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    from distributed import Client, as_completed

    with contextlib.ExitStack() as stack:
        cluster: Any = Client
        if scheduler is None:
            client = stack.enter_context(cluster(n_workers=workers, set_as_default=False, **_LOCAL_CLUSTER))
        elif isinstance(scheduler, Client):
            client = scheduler
        else:
            client = stack.enter_context(cluster(scheduler, set_as_default=False))
        count = shares or _SHARES_A_THREAD * max(1, sum(client.nthreads().values()))
        arguments = [command, os.fspath(design), *_arguments(options)]
        tasks = [[*arguments, "--share", f"{number + 1}/{count}"] for number in range(count)]
        futures = client.map(_share, tasks, folder=os.getcwd(), pure=False, retries=2)
        stack.callback(client.cancel, futures)
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        finished: Any = as_completed
        for number, future in enumerate(finished(futures, loop=client.loop)):
            if isinstance(result := future.result(), LightbenchError):
                raise result
            (folder / f"{number}.json").write_text(result)
        combined = run_twin(["combine", *map(str, folder.iterdir()), "--json", *_arguments({"out": out})], os.getcwd())
    return dict(json.loads(combined))


def evaluate(design: PathLike, **options: Any) -> dict[str, Any]:
    """Figures against wavelength, as `lightbench-twin evaluate --json` prints them.

    The options are the command's, as in `images="digits.npy"`, and these:
    `scheduler`, a Dask address or Client, whose workers see the same files and have lightbench-twin on their PATH;
    `workers`, the size of the local cluster that is started otherwise; and `shares`, the number of tasks.
    """
    return _study("evaluate", design, **options)


def tolerance(design: PathLike, **options: Any) -> dict[str, Any]:
    """Yield and sensitivity, as `lightbench-twin tolerance --json` prints them. The options are as in `evaluate`."""
    return _study("tolerance", design, **options)
