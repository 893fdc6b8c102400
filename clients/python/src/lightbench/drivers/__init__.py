"""Drivers in Python: subclass a kind of device, and `serve` it to the daemon."""

from .kinds import (
    Axis,
    Camera,
    Device,
    Filter,
    Meter,
    Modulator,
    PolledAxis,
    Projector,
    Setting,
    Shutter,
    Source,
    Spectrometer,
    Stage,
    Trace,
    TriggeredFrame,
)
from .server import serve

__all__ = [
    "Axis",
    "Camera",
    "Device",
    "Filter",
    "Meter",
    "Modulator",
    "PolledAxis",
    "Projector",
    "Setting",
    "Shutter",
    "Source",
    "Spectrometer",
    "Stage",
    "Trace",
    "TriggeredFrame",
    "serve",
]
