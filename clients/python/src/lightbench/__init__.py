"""Script a Lightbench bench with `connect`, and read a data folder with `open`."""

from .bench import Bench, Device, Forecast, Parameter, Status, connect
from .errors import (
    BadInput,
    Busy,
    CalibrationError,
    Cancelled,
    Denied,
    InstrumentError,
    LightbenchError,
    LinkLost,
    NotFound,
    OutOfRange,
    StorageError,
    Timeout,
    TooLarge,
)
from .live import AdaptiveRun, LiveRun, Point
from .run import Run, RunList, Store, open
from .serving import Frames
from .source import RunInfo
from .values import Quantity

__all__ = [
    "AdaptiveRun",
    "BadInput",
    "Bench",
    "Busy",
    "CalibrationError",
    "Cancelled",
    "Denied",
    "Device",
    "Forecast",
    "Frames",
    "InstrumentError",
    "LightbenchError",
    "LinkLost",
    "LiveRun",
    "NotFound",
    "OutOfRange",
    "Parameter",
    "Point",
    "Quantity",
    "Run",
    "RunInfo",
    "RunList",
    "Status",
    "StorageError",
    "Store",
    "Timeout",
    "TooLarge",
    "connect",
    "open",
]
