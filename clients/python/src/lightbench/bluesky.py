"""Lightbench's devices in a stock Bluesky RunEngine. They follow its protocols, and import nothing of it."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np

from .bench import Bench
from .errors import BadInput, NotFound
from .values import Quantity, Value

Readings = dict[str, dict[str, Any]]


class Status:
    """An action that goes on in a thread of its own."""

    def __init__(self, action: Callable[[], object]) -> None:
        self._outcome: Future[object] = Future()

        def work() -> None:
            try:
                self._outcome.set_result(action())
            except Exception as error:
                self._outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()

    @property
    def done(self) -> bool:
        return self._outcome.done()

    @property
    def success(self) -> bool:
        return self.done and self._outcome.exception() is None

    def add_callback(self, callback: Callable[["Status"], None]) -> None:
        self._outcome.add_done_callback(lambda _: callback(self))

    def exception(self, timeout: float | None = 0.0) -> BaseException | None:
        return self._outcome.exception(timeout)

    def wait(self, timeout: float | None = None) -> None:
        self._outcome.result(timeout)

    def __repr__(self) -> str:
        return f"<Status: {(self.exception() or 'done') if self.done else 'under way'}>"


class _Readable:
    parent = None

    def __init__(self, bench: Bench, source: str) -> None:
        self._bench = bench
        self._source = source
        #: Bluesky allows no dots in a name.
        self.name = source.replace(".", "_").replace("-", "_")
        self.hints = {"fields": [self.name]}

    def read_configuration(self) -> Readings:
        return {}

    def describe_configuration(self) -> Readings:
        return {}

    def _reading(self, value: Any) -> Readings:
        return {self.name: {"value": value, "timestamp": time.time()}}

    def _description(self, dtype: str, shape: list[int], **more: Any) -> Readings:
        return {self.name: {"source": f"lightbench:{self._source}", "dtype": dtype, "shape": shape, **more}}


class Parameter(_Readable):
    """Any parameter, movable and readable. Bluesky's plain numbers are in `unit`, which one that is set must state."""

    def __init__(self, bench: Bench, name: str, unit: str | None = None) -> None:
        super().__init__(bench, name)
        if name not in bench.parameters:
            raise NotFound(f"there is no parameter '{name}'. The choices are {', '.join(bench.parameters)}.")
        self._facts = bench.parameters[name]
        self._unit = unit
        self._moving: Status | None = None
        self._last_set: Any = ""

    def set(self, value: Value) -> Status:
        asked = self._with_unit(value)

        def move() -> None:
            self._last_set = self._bench.set(self._source, asked)

        self._moving = Status(move)
        return self._moving

    def check_value(self, value: Value) -> None:
        """Checks the limits, and moves nothing."""
        self._bench.check({"set": {self._source: self._with_unit(value)}})

    def stop(self, success: bool = True) -> None:
        """A move that is under way is halted, with the whole bench, and the light goes off."""
        if self._moving is not None and not self._moving.done:
            self._bench.stop()

    @property
    def position(self) -> Any:
        value = self._bench.get(self._source) if self._facts.readable else self._last_set
        if isinstance(value, Quantity):
            return value.m_as(self._unit) if self._unit else value.magnitude
        return value if value is not None else np.nan if self._facts.numeric else ""

    def read(self) -> Readings:
        return self._reading(self.position)

    def describe(self) -> Readings:
        value = self.position
        if isinstance(value, str):
            return self._description("string", [])
        dtype = "array" if np.ndim(value) else "number"
        return self._description(dtype, list(np.shape(value)), units=self._unit or self._facts.unit, precision=6)

    def _with_unit(self, value: Any) -> Any:
        if isinstance(value, str | Quantity) or not self._facts.unit:
            return value
        if self._unit is None:
            raise BadInput(f"{value} has no unit. Give {self._source} one, as in Parameter(bench, name, unit='um').")
        return Quantity(value, self._unit)


class Camera(_Readable):
    """Each trigger takes a raw frame. A reading has it, and its mean as NAME_mean."""

    def __init__(self, bench: Bench, name: str) -> None:
        super().__init__(bench, name)
        self.hints = {"fields": [f"{self.name}_mean"]}
        self._latest: Readings = {}

    def trigger(self) -> Status:
        return Status(self._snap)

    def _snap(self) -> None:
        frame = self._bench.snap(self._source)
        mean = self._reading(float(frame.mean()))[self.name]
        self._latest = {**self._reading(frame), f"{self.name}_mean": mean}

    def read(self) -> Readings:
        if not self._latest:
            self._snap()
        return self._latest

    def describe(self) -> Readings:
        facts = self._bench.devices[self._source]
        unit, dtype = ("count", "<u2") if facts.float_unit is None else (facts.float_unit, "<f4")
        mean = self._description("number", [], units=unit)[self.name]
        frame = self._description("array", [facts.rows, facts.columns], dtype_numpy=dtype)
        return {**frame, f"{self.name}_mean": mean}


def device(bench: Bench, name: str, unit: str | None = None) -> Parameter | Camera:
    """A camera, a parameter, or a device's main parameter, such as a stage's one axis or a meter's reading."""
    if name in bench.parameters or name not in bench.devices:
        return Parameter(bench, name, unit)
    if "camera" in bench.devices[name].kinds:
        return Camera(bench, name)
    own = [each for each in bench.parameters if each.startswith(f"{name}.")]
    main = [each for each in own if each.rpartition(".")[2] in ("position", "angle", "power")]
    main = main or [each for each in own if each in bench.devices[name].channels] or own
    if len(main) != 1:
        raise BadInput(f"{name} has the parameters {', '.join(own)}. Name one.")
    return Parameter(bench, main[0], unit)
