"""Serves the functions of a Python file to a daemon, for the results that a plan writes as `{python: NAME}`."""

import argparse
import contextlib
import inspect
import os
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .bench import connect
from .errors import BadInput, LightbenchError, LinkLost, NotFound
from .overwrite import read_input
from .serving import Function, takes_a_point


def functions_in(path: Path) -> dict[str, Function]:
    """Those that the file itself defines, that take a point, and whose names do not start with an underscore."""
    if not path.is_file():
        raise NotFound(f"there is no file {path}. Check the path.")
    sys.path.insert(0, str(path.absolute().parent))
    found: dict[str, Callable[..., Any]] = {
        name: value
        for name, value in runpy.run_path(str(path), run_name="lightbench_functions").items()
        if inspect.isfunction(value) and value.__module__ == "lightbench_functions"
        if not name.startswith("_") and takes_a_point(value)
    }
    if not found:
        raise BadInput(f"{path} defines no function of (point) or (point, frames).")
    return found


def serve(options: argparse.Namespace) -> None:
    functions = functions_in(options.file)
    token = options.token and read_input(options.token).decode()
    with connect(options.data, token=token, certificate=options.certificate, bench=options.bench) as bench:
        bench.serve(**functions)
        print(f"Serving {', '.join(functions)}. Ctrl-C ends it.", flush=True)
        while True:
            time.sleep(0.5)
            # A daemon that has been restarted is offered them again.
            with contextlib.suppress(LinkLost):
                bench.serve()


def main() -> None:
    parser = argparse.ArgumentParser("python -m lightbench.functions", description=__doc__)
    parser.add_argument("file", type=Path)
    default = os.environ.get("LIGHTBENCH_DATA", "lightbench-data")
    parser.add_argument("--data", default=default, help="the daemon's data folder, or its HOST:PORT")
    parser.add_argument("--bench", type=Path, help="starts a daemon on this bench file, if the folder has none")
    parser.add_argument("--token", type=Path, help="the file of a token that may command, for HOST:PORT")
    parser.add_argument("--certificate", type=Path, help="the daemon's certificate, for HOST:PORT")
    try:
        serve(parser.parse_args())
    except KeyboardInterrupt:
        pass
    except (LightbenchError, OSError) as error:
        sys.exit(f"lightbench.functions: {error}")


if __name__ == "__main__":
    main()
