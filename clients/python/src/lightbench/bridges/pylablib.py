"""A pylablib camera, or one axis of a pylablib stage, as a device."""

import contextlib
import inspect
import time
from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray
from pylablib.core.devio.comm_backend import DeviceBackendError

from .. import drivers
from ..drivers.units import Unit, read_si
from ..errors import BadInput
from ..values import Quantity, in_si
from .links import link_of

#: A controller may report rest for a moment after it has taken a command to move.
_TIME_TO_START = 0.25
_TIME_TO_READ_OUT = 5.0


class _Device(drivers.Device):
    def __init__(self, instrument: Any) -> None:
        self._instrument, self._link = instrument, link_of(instrument)
        self.model = type(instrument).__name__
        facts = instrument.get_device_info() if hasattr(instrument, "get_device_info") else None
        serials = (getattr(facts, name, None) for name in ("serial_number", "serial_no", "serial"))
        self.serial = str(next(filter(None, serials), ""))

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[Any]:
        with self._link.lock:
            # A reply that came too late would be taken for that of the next question.
            if self._link.may_hold_reply:
                self._link.may_hold_reply = False
                with contextlib.suppress(DeviceBackendError):
                    self._instrument.instr.flush_read()
            try:
                yield self._instrument
            except DeviceBackendError as error:
                self._link.may_hold_reply = hasattr(self._instrument, "instr")
                raise ConnectionError(str(error)) from error


class Axis(_Device, drivers.PolledAxis):
    """`travel` is a pair such as ("0 mm", "25 mm"). Further keywords, such as `channel=2`, go to each of its calls.

    Give the `unit` of the stage's positions, or the size of a `step` if they are whole steps. A Kinesis motor that
    knows its stage needs neither.
    """

    def __init__(self, stage: Any, travel: tuple[str, str], *, unit: str = "", step: str = "", **which: Any) -> None:
        super().__init__(stage)
        self._which, self._is_stepped = which, bool(step)
        own = stage.get_scale_units() if hasattr(stage, "get_scale_units") else ""
        if own in ("m", "deg"):
            if step or unit not in ("", own):
                raise BadInput(f"this {self.model} counts in {own}. Leave out unit and step.")
            unit = own
        if bool(unit) == bool(step) or (unit and own in ("step", "internal")):
            raise BadInput(f"what this {self.model} counts in is not known. Give step='50 nm' for steps, or else unit.")
        size, self.unit = in_si(Quantity(step)) if step else (Unit(unit).to_si(1), Unit(unit).si_symbol)
        self._size = float(size)
        low, high = (read_si(end, self.unit) for end in travel)
        self.travel = low, high
        self._unseen_until = 0.0
        self._way: tuple[float, float] | None = None

    def _call(self, method: str, **arguments: Any) -> Any:
        with self._exchange() as stage:
            return getattr(stage, method)(**arguments, **self._which)

    def _can(self, method: str, argument: str = "") -> bool:
        found = getattr(self._instrument, method, None)
        return found is not None and (not argument or argument in inspect.signature(found).parameters)

    def move(self, position: float) -> None:
        self._way = self.position(), position
        target = position / self._size
        self._call("move_to", position=round(target) if self._is_stepped else target)
        self._unseen_until = time.monotonic() + _TIME_TO_START

    def position(self) -> float:
        return float(self._call("get_position")) * self._size

    def is_moving(self) -> bool:
        if not self._can("is_moving"):
            return False
        if self._call("is_moving") or (self._can("is_homing") and self._call("is_homing")):
            self._unseen_until = 0.0
            return True
        if time.monotonic() >= self._unseen_until:
            return False
        if self._way is None:
            return True
        start, target = self._way
        return abs(self.position() - target) > abs(start - target) / 2

    def halt(self) -> None:
        if self._can("stop"):
            self._call("stop", **({"sync": False} if self._can("stop", "sync") else {}))
        else:
            # Its move_to holds the link until the move has ended.
            self.position()

    def needs_homing(self) -> bool:
        return self._can("is_homed") and not self._call("is_homed")

    def home(self) -> None:
        if not self._can("is_homing"):
            raise NotImplementedError(f"pylablib cannot tell when this {self.model} is homing. Home it in the script")
        self._call("home", sync=False, force=True)
        self._way, self._unseen_until = None, time.monotonic() + _TIME_TO_START


class Camera(_Device, drivers.Camera):
    """`pitch` is that of the sensor's pixels, before binning. Choose the region and the binning before this."""

    def __init__(
        self,
        camera: Any,
        pitch: str,
        bits: int,
        *,
        mosaic: str = "mono",
        exposure_limits: tuple[str, str] = drivers.Camera.exposure_limits,
    ) -> None:
        super().__init__(camera)
        self.bits, self.mosaic, self.exposure_limits = bits, mosaic, exposure_limits
        across, down = (camera.get_roi()[4:] if hasattr(camera, "get_roi") else ()) or (1, 1)
        if across != down:
            raise BadInput(f"the camera bins {across} x {down} pixels. Bin both ways alike, so that they are square.")
        self.pitch = f"{read_si(pitch, 'm') * across!r} m"
        # Frames of an acquisition that runs were exposed before they were asked for.
        camera.stop_acquisition()
        camera.set_image_indexing("rct")
        self.shape = tuple(camera.get_data_dimensions())
        self._asked: float | None = None

    def capture(self, seconds: float) -> tuple[NDArray[Any], float]:
        with self._exchange() as camera:
            if seconds != self._asked:
                self._asked = None
                camera.set_exposure(seconds)
                self._asked = seconds
            try:
                return camera.snap(timeout=seconds + _TIME_TO_READ_OUT), float(camera.get_exposure())
            except camera.TimeoutError as error:
                raise TimeoutError(f"no frame came ({error})") from error
