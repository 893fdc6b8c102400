"""Loads a configuration with its light off, and makes its devices."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pymmcore

from ...errors import BadInput, InstrumentError, NotFound
from .devices import Camera, Device, Focus, Shutter, Wheel, XYStage
from .properties import plain_name

_KINDS: Mapping[int, type[Device]] = {
    pymmcore.ShutterDevice: Shutter,
    pymmcore.StageDevice: Focus,
    pymmcore.StateDevice: Wheel,
    pymmcore.XYStageDevice: XYStage,
}
#: In megabytes, beside room for two frames. Micro-Manager would take 250.
_SMALLEST_BUFFER = 2


@dataclass(frozen=True)
class Choices:
    """What a configuration does not say. Labels are Micro-Manager's, and an empty one stands for every camera."""

    pitches: Mapping[str, str] = field(default_factory=dict)
    mosaics: Mapping[str, str] = field(default_factory=dict)
    #: The unit of each "LABEL.PROPERTY" that may be set.
    allowed: Mapping[str, str] = field(default_factory=dict)
    skipped: Sequence[str] = ()


def _adapter_folders(configuration: Path) -> list[Path]:
    programs = os.environ.get("PROGRAMFILES")
    installed = sorted(Path(programs).glob("Micro-Manager*"), reverse=True) if programs else []
    return [configuration.parent, *installed]


def _close_shutters(core: Any) -> None:
    failures = []
    for label in core.getLoadedDevicesOfType(pymmcore.ShutterDevice):
        try:
            core.setShutterOpen(label, False)
            core.waitForDevice(label)
        except Exception as failure:
            failures.append(f"{label}: {failure}")
    if failures:
        raise InstrumentError(f"LIGHT MAY STILL BE ON: turn it off by hand. {'; '.join(failures)}")


@contextlib.contextmanager
def loaded(
    configuration: Path, adapters: Sequence[Path] = (), presets: Mapping[str, str] | None = None
) -> Iterator[Any]:
    """Yields the core. Every shutter is closed before and after, since a configuration may well open one."""
    if not configuration.is_file():
        raise NotFound(f"there is no file {configuration}.")
    folders = [str(folder) for folder in adapters or _adapter_folders(configuration)]
    # On Windows an adapter finds its vendor's libraries through the PATH.
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), *folders])
    core = pymmcore.CMMCore()
    core.setDeviceAdapterSearchPaths(folders)
    try:
        try:
            core.loadSystemConfiguration(str(configuration))
        except Exception as failure:
            raise InstrumentError(
                f"Micro-Manager cannot load {configuration}: {' '.join(str(failure).split())} "
                f"Adapters are looked for in {', '.join(folders)}, and must have the {core.getAPIVersionInfo()}. "
                f"Name their folder with --adapters."
            ) from failure
        _close_shutters(core)
        for group, preset in (presets or {}).items():
            if not core.isConfigDefined(group, preset):
                raise BadInput(f"the configuration has no preset {preset!r} in a group {group!r}.")
            core.setConfig(group, preset)
            core.waitForConfig(group, preset)
            _close_shutters(core)
        # Otherwise each frame would open a shutter that the daemon holds closed.
        core.setAutoShutter(False)
        yield core
    finally:
        _close_shutters(core)
        core.unloadAllDevices()


def _require_known(names: Sequence[str], known: Sequence[str], what: str) -> None:
    for name in names:
        if name not in known:
            alike = [each for each in known if each.split(".")[0] == name.split(".")[0]] or known
            raise BadInput(f"the configuration has no {what} {name!r}. It has {', '.join(alike) or 'none'}.")


def devices_of(core: Any, choices: Choices) -> dict[str, Device]:
    """By their names on the bench. One that has nothing to offer, such as a hub, is left out."""
    _require_known(choices.skipped, core.getLoadedDevices(), "device")
    left_out = {*choices.skipped, "Core", *core.getLoadedDevicesOfType(pymmcore.SerialDevice)}
    labels = [label for label in core.getLoadedDevices() if label not in left_out]
    cameras = [label for label in labels if core.getDeviceType(label) == pymmcore.CameraDevice]
    _require_known([label for label in (*choices.pitches, *choices.mosaics) if label], cameras, "camera")
    properties = {f"{label}.{name}": (label, name) for label in labels for name in core.getDevicePropertyNames(label)}
    _require_known(list(choices.allowed), list(properties), "property")

    devices: dict[str, Device] = {}
    for label in labels:
        allowed = {properties[key][1]: unit for key, unit in choices.allowed.items() if properties[key][0] == label}
        if label in cameras:
            if not (pitch := choices.pitches.get(label, choices.pitches.get(""))):
                raise BadInput(
                    f"Micro-Manager does not know the size of the pixels of {label}. "
                    f"Give it from the data sheet, as in --pitch 6.5um."
                )
            mosaic = choices.mosaics.get(label, choices.mosaics.get("", "mono"))
            device: Device = Camera(core, label, allowed, pitch, mosaic)
        else:
            device = _KINDS.get(core.getDeviceType(label), Device)(core, label, allowed)
        if device.settings or device.driver != Device.driver:
            devices[plain_name(label, devices)] = device
    if not devices:
        raise BadInput("the configuration has no device to serve.")
    if pixels := [device.shape[0] * device.shape[1] for device in devices.values() if isinstance(device, Camera)]:
        core.setCircularBufferMemoryFootprint(_SMALLEST_BUFFER + 4 * max(pixels) // 2**20)
    return devices
