"""Drivers in Python: subclass a kind of device, and `serve` it to the daemon."""

from .kinds import Axis, Camera, Device, Meter, Projector, Setting, Shutter, Source
from .server import serve

__all__ = ["Axis", "Camera", "Device", "Meter", "Projector", "Setting", "Shutter", "Source", "serve"]
