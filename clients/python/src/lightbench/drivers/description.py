"""What a Python device tells the daemon about itself."""

from typing import Any

from .. import wire
from ..wire import Message
from .channels import Channels
from .kinds import (
    Axis,
    Camera,
    Device,
    Filter,
    Meter,
    Modulator,
    Projector,
    Shutter,
    Source,
    Spectrometer,
    Stage,
    Trace,
)
from .units import Unit, read_si

messages = wire.device
NANOMETRES = Unit("nm")


def _range(limits: tuple[float, float] | None, unit: Unit) -> Message:
    if limits is None:
        return None
    low, high = unit.to_si(limits)
    return messages.Range(low=low, high=high)


def _axis(axis: Axis, name: str = "") -> Message:
    """One of a stage's, which has a name, may have to wait for another. So its speed tells nothing of a deadline."""
    unit = Unit(axis.unit)
    return messages.Axis(
        name=name or {"rad": "angle", "V": "voltage"}.get(unit.si_symbol, "position"),
        unit=unit.si_symbol,
        travel=_range(axis.travel, unit),
        speed=0 if name else unit.to_si(axis.speed),
    )


def _exposures(device: Camera | Spectrometer) -> Message:
    low, high = (read_si(limit, "s") for limit in device.exposure_limits)
    return messages.Range(low=low, high=high)


def _camera(device: Camera, unit: Unit) -> Message:
    rows, columns = device.shape
    return messages.Camera(
        rows=rows,
        columns=columns,
        bits=device.bits,
        float_unit=unit.si_symbol if device.bits is None else None,
        mosaic=device.mosaic,
        pitch=read_si(device.pitch, "m"),
        exposure=_exposures(device),
        readout_time=read_si(device.readout_time, "s"),
        trigger_inputs=device.trigger_inputs,
    )


def _projector(device: Projector) -> Message:
    rows, columns = device.shape
    return messages.Projector(
        rows=rows,
        columns=columns,
        reports_state=True,
        trigger_outputs=device.trigger_outputs,
        most_patterns=device.most_patterns,
        pattern_time=read_si(device.pattern_time, "s"),
    )


def axis_of(device: Spectrometer | Trace) -> tuple[str, Any, str]:
    return ("wavelength", device.wavelengths, "nm") if isinstance(device, Spectrometer) else device.axis


def _array(device: Spectrometer | Trace) -> Message:
    name, places, unit = axis_of(device)
    return messages.ArrayDetector(
        channels=Channels(device).described(),
        axis=messages.Channel(name=name, unit=Unit(unit).si_symbol),
        places=Unit(unit).to_si(places).tolist(),
        exposure=_exposures(device) if isinstance(device, Spectrometer) else None,
        readout_time=read_si(device.readout_time, "s"),
    )


def _filter(device: Filter) -> Message:
    return messages.Filter(
        wavelength=_range(device.wavelength_limits, NANOMETRES),
        most_lines=device.most_lines,
        cannot_dim=type(device).set_lines is Filter.set_lines,
        cannot_block=not can_block(device),
    )


def can_block(device: Device) -> bool:
    return isinstance(device, Filter) and type(device).set_passing is not Filter.set_passing


def describe(device: Device, name: str) -> Message:
    unit = Unit(getattr(device, "unit", ""))
    parts: dict[str, Any] = {}
    if isinstance(device, Axis):
        parts["axes"] = [_axis(device)]
    elif isinstance(device, Stage):
        parts["axes"] = [_axis(axis, axis_name) for axis_name, axis in device.axes.items()]
    if isinstance(device, Camera):
        parts["camera"] = _camera(device, unit)
    if isinstance(device, Meter):
        time = read_si(device.readout_time, "s")
        parts["meter"] = messages.Meter(channels=Channels(device).described(), readout_time=time)
    if isinstance(device, Spectrometer | Trace):
        parts["array"] = _array(device)
    if isinstance(device, Filter):
        parts["filter"] = _filter(device)
    if isinstance(device, Projector):
        parts["projector"] = _projector(device)
    elif isinstance(device, Modulator):
        rows, columns = device.shape
        parts["projector"] = messages.Projector(rows=rows, columns=columns, reports_state=True, levels=device.levels)
    if isinstance(device, Source):
        facts = {"power": _range(device.power_limits, unit), "needs_shutter": device.needs_shutter}
        parts["source"] = messages.Source(power_unit=unit.si_symbol, has_watchdog=True, **facts)
    elif isinstance(device, Shutter):
        parts["shutter"] = messages.Shutter()
    description = messages.Description(
        name=name, model=device.model or type(device).__name__, serial=device.serial, firmware=device.firmware, **parts
    )
    for setting in device.settings:
        own = Unit(setting.unit)
        limits = _range(setting.limits, own)
        description.settings.add(
            name=setting.name, unit=own.si_symbol, range=limits, writable=setting.writable, is_switch=setting.switch
        )
    return description
