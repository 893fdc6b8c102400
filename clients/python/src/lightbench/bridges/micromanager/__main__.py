"""Serves the cameras, stages, shutters and properties of a Micro-Manager configuration, and prints their entries."""

import argparse
import os
import socket
import sys
import threading
from pathlib import Path

from ...drivers import serve
from ...drivers.server import ADDRESS_VARIABLE
from ...drivers.signals import stopped_by_signals
from ...drivers.units import Unit, read_si
from ...errors import BadInput, LightbenchError

_MODULE = "lightbench.bridges.micromanager"
_MOSAICS = ("mono", "RGGB", "GRBG", "GBRG", "BGGR")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"python -m {_MODULE}", description=__doc__)
    parser.add_argument("configuration", type=Path, help="its .cfg file")
    for option, form, meaning in [
        ("--adapters", "FOLDER", "where Micro-Manager is (default: beside the file, or in Program Files)"),
        ("--pitch", "[LABEL=]LENGTH", "the size of a camera's pixels before binning, such as 6.5um"),
        ("--mosaic", "[LABEL=]RGGB", "the filters of a colour camera, from its top-left pixel"),
        ("--preset", "GROUP=NAME", "applies one of the configuration's presets at the start"),
        ("--allow", "LABEL.PROPERTY[=UNIT]", "lets the bench set this property"),
        ("--skip", "LABEL", "leaves this device out"),
    ]:
        parser.add_argument(option, metavar=form, action="append", default=[], help=meaning)
    parser.add_argument("--address", help="unix:PATH or HOST:PORT (default: unix:micro-manager.sock)")
    parser.add_argument("--access", type=Path, metavar="FOLDER", help="for TCP: what 'lightbench access' made")
    parser.add_argument("--entries", action="store_true", help="only prints the entries")
    options = parser.parse_args()
    options.configuration = options.configuration.expanduser().absolute()
    options.adapters = [Path(folder).expanduser().absolute() for folder in options.adapters]
    return options


def _by_label(given: list[str]) -> dict[str, str]:
    return {label: value for label, _, value in (text.rpartition("=") for text in given)}


def _check_values(options: argparse.Namespace, allowed: dict[str, str]) -> None:
    """Before the configuration is loaded, which can take a minute."""
    for pitch in _by_label(options.pitch).values():
        try:
            is_sound = 1e-8 <= read_si(pitch, "m") <= 1e-2
        except Exception:  # Pint's parser fails in many ways.
            is_sound = False
        if not is_sound:
            raise BadInput(f"{pitch!r} is not the size of a pixel. Write it as in --pitch 6.5um.")
    for mosaic in _by_label(options.mosaic).values():
        if mosaic not in _MOSAICS:
            raise BadInput(f"{mosaic!r} is not a mosaic. Choose from {', '.join(_MOSAICS)}.")
    for name, unit in allowed.items():
        try:
            Unit(unit)
        except Exception as failure:
            raise BadInput(f"{unit!r} is not a unit. Write it as in --allow {name}=mW.") from failure


def _link(address: str, options: argparse.Namespace) -> dict[str, str]:
    if address.startswith("unix:"):
        # A relative path means the bench file's folder to the daemon, which suits only a server that it starts.
        return {"address": address if options.entries else f"unix:{Path(address.removeprefix('unix:')).absolute()}"}
    host, _, port = address.rpartition(":")
    if not host or not port.isdigit():
        raise BadInput(f"{address!r} is not an address. Write unix:PATH or HOST:PORT.")
    if options.access is None:
        raise BadInput("a device on TCP needs a token. Give --access FOLDER, which 'lightbench access' makes.")
    host = socket.gethostname() if host in ("0.0.0.0", "[::]") else host
    return {"address": f"{host}:{port}", "token_file": f"{options.access.absolute().name}/token"}


def _command(options: argparse.Namespace) -> list[str]:
    names = ("adapters", "pitch", "mosaic", "preset", "allow", "skip")
    given = [f"--{name}={value}" for name in names for value in getattr(options, name)]
    return [sys.executable, "-m", _MODULE, str(options.configuration), *given]


def _run(options: argparse.Namespace) -> None:
    from .configuration import Choices, devices_of, loaded
    from .entries import bench_entries

    allowed = {name: unit for name, _, unit in (text.partition("=") for text in options.allow)}
    _check_values(options, allowed)
    from_daemon = os.environ.get(ADDRESS_VARIABLE)
    address = options.address or from_daemon or "unix:micro-manager.sock"
    link = _link(address, options)
    stop = threading.Event()
    # From the start, so that a SIGTERM during loading does not leave open a shutter that the configuration opened.
    with stopped_by_signals(stop), loaded(options.configuration, options.adapters, _by_label(options.preset)) as core:
        devices = devices_of(core, Choices(_by_label(options.pitch), _by_label(options.mosaic), allowed, options.skip))
        if options.entries or not from_daemon:
            print(bench_entries(devices, link, _command(options) if address.startswith("unix:") else ()), flush=True)
        if not options.entries:
            serve(devices, address, access=options.access, stop=stop)


def main() -> None:
    try:
        _run(_options())
    except ModuleNotFoundError as absent:
        sys.exit(f"{absent}. Install it with: pip install pymmcore")
    except (LightbenchError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
