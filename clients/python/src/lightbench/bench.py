"""A bench, through its daemon."""

import contextlib
import functools
import itertools
import json
import os
import re
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import upload, wire
from .display import table
from .errors import BadInput, Busy, Cancelled, Denied, LightbenchError, LinkLost, NotFound
from .folder import Folder
from .handles import DeviceHandle, ParameterHandle, parameter_table
from .link import Link, client_name
from .live import AdaptiveRun, LiveRun
from .overwrite import read_input, write_result
from .remote import Remote, record_of
from .run import Run, Searchable
from .serving import Function, Serving
from .session import Session, join_as_guest, last_stop, put_out_light_left_in, start_daemon, turn_to_start
from .source import RunInfo, Source
from .upload import Document
from .values import Quantity, Value, as_fields, quantity_of, spelt_out, to_message, to_settings
from .wire import Message, PathLike, absolute

if TYPE_CHECKING:
    import xarray

R = TypeVar("R", bound=LiveRun)


@dataclass(frozen=True)
class Status:
    software: str
    bench_path: str
    is_virtual: bool
    light_may_be_on: bool
    alarm: str
    controller: str
    run: int
    queue: list[int]


@dataclass(frozen=True)
class Device:
    name: str
    driver: str
    model: str
    serial: str
    firmware: str
    connected: bool
    kinds: list[str]
    rows: int
    columns: int
    #: What a meter or an array detector measures, such as "lockin.x".
    channels: list[str]
    #: The SI unit of a camera's frames, where they are floats.
    float_unit: str | None


@dataclass(frozen=True)
class Parameter:
    """The limits are in `unit`, which is SI."""

    name: str
    readable: bool
    settable: bool
    numeric: bool
    unit: str
    low: float
    high: float
    choices: list[str]


@dataclass(frozen=True)
class Forecast:
    points: int
    seconds: float
    bytes: float
    needs_operator: bool
    warnings: list[str]
    pace: str


class Bench(Searchable):
    """Made by `connect`. Light that it turns on goes off when it is closed, or within 5 s of the script's death.

    Its devices and selectors are attributes too, as in `bench.polarizer.angle.set("15 deg")`.
    """

    def __init__(self, link: Link, source: Source, session: Session) -> None:
        self._link = link
        self._source = source
        self._session = session
        self._serving = Serving(link)
        self._stop_serving = weakref.finalize(self, self._serving.close)
        self._close = weakref.finalize(self, session.close)
        self._submitted: list[int] = []
        self._adaptive: list[int] = []

    def close(self) -> None:
        """Runs go on and can still be read, unless `connect` started the daemon."""
        self._stop_serving()
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            # The queue first, or its next run could start as this one pauses.
            for number in reversed(self._submitted) if isinstance(error, KeyboardInterrupt) else ():
                self._live(LiveRun, number, in_charge=True)._interrupt()
        finally:
            self.close()

    def __getitem__(self, name: str) -> Any:
        """A device or a parameter, also one whose name could not be an attribute."""
        if name in self.parameters:
            return ParameterHandle(name, self)
        if name in self._kinds:
            return DeviceHandle(name, self)
        raise NotFound(f"the bench has no device or parameter '{name}'. It has {', '.join(self._names())}.")

    # Type checkers should go on finding a misspelt method.
    if not TYPE_CHECKING:
        __iter__ = None

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") or hasattr(Bench, name) or name not in self._names():
                raise AttributeError(f"the bench has no method, device or selector '{name}'", name=name, obj=self)
            return self[name]

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and name in self._names():
            raise AttributeError(f"assigning sets nothing on the bench. Call {name}.set(value), or bench.set().")
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._names()]

    def _ipython_key_completions_(self) -> list[str]:
        return [*self._kinds, *self.parameters]

    def _repr_html_(self) -> str:
        status = self.status()
        facts = {
            "Light": status.alarm or ("may be on" if status.light_may_be_on else "off"),
            "Controlled by": status.controller,
            "Run": status.run,
            "Queue": ", ".join(map(str, status.queue)),
        }
        title = (status.bench_path or "No bench") + " (virtual)" * status.is_virtual
        page = table(title, [], [row for row in facts.items() if row[1]])
        if not status.bench_path:
            return page
        devices = [
            (each.name, each.driver, each.model, each.serial, "yes" if each.connected else "no")
            for each in self.devices.values()
        ]
        page += table("", ["Device", "Driver", "Model", "Serial", "Connected"], devices)
        return page + parameter_table("", list(self.parameters.values()))

    def status(self) -> Status:
        return record_of(Status, self._link.call("Bench.Status", timeout=10))

    @property
    def devices(self) -> dict[str, Device]:
        return {each.name: record_of(Device, each) for each in self._link.call("Bench.ListDevices").devices}

    @functools.cached_property
    def parameters(self) -> dict[str, Parameter]:
        return {each.name: record_of(Parameter, each) for each in self._link.call("Bench.ListDevices").parameters}

    def get(self, parameter: str) -> Any:
        """Asks the instrument. Gives a quantity, the text of a choice, or a plain parameter's number."""
        return self._value(parameter, self._link.call("Bench.Get", parameter=parameter))

    @overload
    def set(self, parameter: str, value: Value, /) -> Any: ...

    @overload
    def set(self, values: Mapping[str, Value], /) -> dict[str, Any]: ...

    def set(self, what: str | Mapping[str, Value], value: "Value | None" = None, /) -> Any:
        """Sets a parameter, or several together. Returns what is read back once the instruments have got there.

        During an adaptive run of this connection, it is that run's `set`.
        """

        def send(settings: Message) -> Message:
            try:
                return self._command("Bench.Set", values=settings.values)
            except Busy:
                if (run := self.status().run) not in self._adaptive:
                    raise
            return self._link.call("Runs.Adjust", run=run, settings=settings)

        return self._set_through(send, what, value)

    def home(self, *names: str, force: bool = False) -> None:
        """Devices or axes; with none, every axis that is not yet homed."""
        self._command("Bench.Home", names=names, force=force)

    def reset_interlock(self, source: str) -> None:
        self._command("Bench.ResetInterlock", device=source)

    def stop(self) -> None:
        """Turns all light off, halts motion and aborts the run."""
        self._link.call("Bench.Stop")

    def snap(self, camera: str | None = None) -> NDArray[Any]:
        """One raw frame, or one of floats in SI units, which is not stored. The name is optional with one camera."""
        (frame,) = wire.from_chunks(self._link.stream("Bench.Snap", device=camera or self._only("camera")))
        return frame

    def acquire(self, detector: str | None = None) -> "xarray.Dataset":
        """One spectrum or trace, in SI units, which is not stored. A value is infinite where it is saturated."""
        import xarray

        pieces = self._link.stream("Bench.Acquire", device=detector or self._only("array"))
        traces = {
            name: (np.concatenate([piece.values for piece in own]), {"units": unit})
            for (name, unit), own in itertools.groupby(pieces, lambda piece: (piece.name, piece.unit))
        }
        axis = next(iter(traces))
        return xarray.Dataset({name: (axis, *trace) for name, trace in traces.items()})

    def show(self, pattern: ArrayLike, projector: str | None = None) -> None:
        """Shows a black-and-white image of the projector's own size. White is True, 1, 255 or 65535.

        A modulator takes grey levels instead, as whole numbers.
        """
        levels = np.asarray(pattern)
        projector = projector or self._only("projector")
        if "modulator" in self._kinds.get(projector, ()):
            if not ((levels >= 0) & (levels <= 255) & (levels == np.floor(levels))).all():
                raise BadInput("the image has values that are not grey levels. Give whole numbers from 0 to 255.")
            self._command("Bench.Show", device=projector, image=wire.to_chunk(levels.astype(np.uint8)))
            return
        white = levels > 0
        brightest = levels.max(initial=0).item()
        if brightest not in (0, 1, 255, 65535) or not ((levels == 0) | (levels == brightest)).all():
            raise BadInput("the image has grey levels, which mirrors cannot show. Make it black and white.")
        image = wire.to_chunk(white.view(np.uint8))
        self._command("Bench.Show", device=projector, image=image)

    def serve(self, **functions: Function) -> None:
        """Serves these for the results that a plan writes as `{python: NAME}`, until the connection closes.

        A run that is resumed or reprocessed after its own script has gone takes the one with its result's name.
        """
        self._serving.renew()
        for name, function in functions.items():
            self._serving.add(name, function)

    def check(self, plan: Document) -> Forecast:
        """Checks every limit, unit and calibration of a plan. Nothing moves."""
        plan = self._serving.named_in(plan)
        return record_of(Forecast, upload.send(plan, lambda source: self._link.call("Runs.Check", **source)))

    def submit(self, plan: Document, *, fields: Mapping[str, object] | None = None) -> LiveRun:
        """Queues a plan, and returns at once. `fields`, such as the sample, are added to the plan's own."""
        return self._start(LiveRun, "Runs.Submit", plan, fields)

    def run(self, plan: Document, *, progress: bool = True, fields: Mapping[str, object] | None = None) -> LiveRun:
        """Runs a plan, from a file or a dict, and waits. Ctrl-C pauses it with the light off."""
        return self.submit(plan, fields=fields).wait(progress=progress)

    def adaptive(self, plan: Document, *, fields: Mapping[str, object] | None = None) -> AdaptiveRun:
        """Opens a run from a plan with no sweep. Use it in a `with` block."""
        self._session.keep_lease()
        return self._start(AdaptiveRun, "Runs.Open", plan, fields)

    def calibrate(self, name: str = "all", wavelengths: Iterable[Value] = (), *, progress: bool = True) -> None:
        """Runs one procedure, or whatever is missing or stale."""
        number = self._link.call("Runs.Calibrate", name=name, wavelengths=spelt_out(list(wavelengths))).run
        if number:
            self._live(LiveRun, number, in_charge=True).wait(progress=progress)

    def report(self, runs: Iterable[int | Run | RunInfo], path: PathLike) -> None:
        """Writes one self-contained HTML page, which also overlays the results that the runs share."""
        numbers = [run.number if isinstance(run, Run) else run.run if isinstance(run, RunInfo) else run for run in runs]
        page = b"".join(each.data for each in self._link.stream("Store.Report", runs=numbers))
        sources = [name for info in map(self._source.info, numbers) for name in (info.plan_path, info.bench_path)]
        write_result(absolute(path), page, map(Path, [*sources, self.status().bench_path]))

    def attach(self, run: int) -> Any:
        """Any run of the store, as a LiveRun or an AdaptiveRun. Ctrl-C leaves it alone until you `resume` it."""
        if self._source.info(run).kind != "adaptive":
            return self._live(LiveRun, run, in_charge=False)
        self._session.keep_lease()
        return self._live(AdaptiveRun, run, in_charge=False)

    def simulate(
        self,
        image: ArrayLike,
        wavelength: Value,
        *,
        design: Document | None = None,
        bandwidth: Value = "0 nm",
        backward: bool = False,
    ) -> NDArray[np.float32]:
        """What the twin predicts for one image or a stack, through the bench's design or another."""
        array = np.asarray(image)
        stack = array.astype(np.complex64 if np.iscomplexobj(array) else np.float32)
        request = {
            "inputs": [wire.to_chunk(each) for each in (stack if array.ndim == 3 else [stack])],
            "wavelength": to_message(wavelength),
            "bandwidth": to_message(bandwidth),
            "backward": backward,
        }

        def call(source: dict[str, Any] | None) -> list[NDArray[np.float32]]:
            return list(wire.from_chunks(self._link.stream("Twin.Simulate", design=source, **request)))

        outputs = call(None) if design is None else upload.send(design, call)
        return np.stack(outputs) if array.ndim == 3 else outputs[0]

    def reprocess(
        self,
        run: int,
        *,
        design: Document | None = None,
        results: Document | None = None,
        same_calibration: bool = False,
    ) -> LiveRun:
        """Computes a run's results again, and any further `results`, as a new run, under the newest calibrations."""
        compute = functools.partial(self._computed, "Exchange.Reprocess", run=run, same_calibration=same_calibration)

        def call(own: dict[str, Any] | None) -> LiveRun:
            if design is None:
                return compute(results=own)
            return upload.send(design, lambda source: compute(design=source, results=own))

        if results is None:
            return call(None)
        more = {"results": results} if isinstance(results, Mapping) else results
        return upload.send(self._serving.named_in(more), call, "script-results.yaml")

    def fit(self, run: int, *, free_input: bool = False) -> dict[str, Any]:
        """Fits the twin to a run's captures, and returns what `lightbench fit --json` prints."""
        news = list(self._link.stream("Exchange.Fit", run=run, free_input=free_input))
        return dict(json.loads(next(each.json for each in news if each.json)))

    def import_captures(self, path: PathLike, name: str = "") -> LiveRun:
        """As `lightbench import`, on the daemon's own machine."""
        return self._computed("Exchange.Import", path=str(absolute(path)), name=name)

    def _live(self, kind: type[R], number: int, in_charge: bool) -> R:
        if kind is AdaptiveRun:
            self._adaptive.append(number)
        return kind(self._link, self._source, number, in_charge, self)

    def _names(self) -> list[str]:
        """Of the devices and selectors. There are none where the daemon has no bench, or has gone."""
        try:
            return [*self._kinds, *(name for name in self.parameters if "." not in name)]
        except LightbenchError:
            return []

    def _set_through(
        self, send: Callable[[Message], Message], what: str | Mapping[str, Value], value: "Value | None"
    ) -> Any:
        if isinstance(what, str):
            if value is None:
                raise BadInput(f"{what} is given no value.")
            return self._set_through(send, {what: value}, None)[what]
        return {name: self._value(name, found) for name, found in send(to_settings(what)).values.items()}

    def _computed(self, method: str, /, **fields: Any) -> LiveRun:
        *_, last = self._link.stream(method, **fields)
        return self._live(LiveRun, last.run, in_charge=False)

    def _command(self, method: str, /, **fields: Any) -> Message:
        self._session.keep_lease()
        return self._link.call(method, **fields)

    def _start(self, kind: type[R], method: str, plan: Document, fields: Mapping[str, object] | None) -> R:
        call = functools.partial(self._link.call, method, fields=as_fields(fields))
        reply = upload.send(self._serving.named_in(plan), lambda source: call(**source))
        run = self._live(kind, reply.run, in_charge=True)
        self._submitted.append(run.number)
        for warning in reply.forecast.warnings:
            warnings.warn(warning, stacklevel=3)
        return run

    @functools.cached_property
    def _kinds(self) -> dict[str, list[str]]:
        return {name: device.kinds for name, device in self.devices.items()}

    def _only(self, kind: str) -> str:
        names = [name for name, kinds in self._kinds.items() if kind in kinds]
        if len(names) != 1:
            raise NotFound(f"the bench has {len(names)} of the kind {kind}. Name one.")
        return names[0]

    def _value(self, name: str, message: Message) -> Any:
        if message.HasField("number"):
            return quantity_of(message.number, message.unit)
        if ", " in message.text and self.parameters[name].numeric:
            return Quantity.from_list([Quantity(line).to_base_units() for line in message.text.split(", ")])
        return message.text or None


def _join_daemon(data: Path, bench: Path | None) -> Bench | None:
    """None if no daemon serves the folder, or if it is stopping."""
    if not (data / "lightbench.sock").exists():
        return None
    with join_as_guest(data) as guest, contextlib.ExitStack() as unless_joined:
        link = Link(data)
        unless_joined.callback(link.close)
        try:
            status = link.call("Bench.Status", timeout=10)
        except LinkLost:
            return None
        if status.stopping:
            return None
        if bench is not None and Path(status.bench_path).resolve() != bench.resolve():
            served = status.bench_path or "no bench"
            raise Busy(f"a daemon already serves {data}, with {served}. Leave out bench=, or stop it.")
        unless_joined.pop_all()
        return Bench(link, Folder(data), Session(link, None, guest.pop_all()))


def _start_or_join_daemon(data: Path, bench: Path) -> Bench:
    with turn_to_start(data):
        if joined := _join_daemon(data, bench):
            return joined
        name = client_name()
        daemon = start_daemon(data, bench, name)
    link = Link(data, name=name)
    return Bench(link, Folder(data), Session(link, daemon))


def _connect_to_folder(data: Path, bench: Path | None) -> Bench:
    needs = {data: os.R_OK | os.X_OK, data / "lightbench.sock": os.W_OK}
    if any(os.path.exists(path) and not os.access(path, mode) for path, mode in needs.items()):
        raise Denied(f"{data} belongs to another user. For the service, join the group 'lightbench' and log in again.")
    if joined := _join_daemon(data, bench):
        return joined
    if bench is None:
        put_out_light_left_in(data)
        raise LinkLost(
            f"no daemon serves {data}. Start lightbenchd, give bench=FILE to start one, or read with lightbench.open()."
        )
    stop_before = last_stop(data)
    connected = _start_or_join_daemon(data, bench)
    if last_stop(data) != stop_before:
        connected.close()
        raise Cancelled("the script was stopped while its daemon was starting.")
    return connected


def connect(
    target: PathLike, *, token: str | None = None, certificate: PathLike | None = None, bench: PathLike | None = None
) -> Bench:
    """Connects to the daemon of a data folder, or to "HOST:PORT" with a token and its certificate.

    If no daemon serves the folder, `bench` starts one on that bench file, for as long as the connection lasts.
    """
    if not (isinstance(target, str) and re.fullmatch(r"[^/\\]+:\d+", target)) or os.path.isdir(target):
        return _connect_to_folder(absolute(target), None if bench is None else absolute(bench))
    link = Link(target, token and token.strip(), None if certificate is None else read_input(absolute(certificate)))
    connected = Bench(link, Remote(link), Session(link, None))
    connected.status()
    return connected
