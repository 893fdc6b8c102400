"""Runs that a daemon has in hand."""

import contextlib
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self, TypeAlias

from .display import table, text_of
from .errors import CalibrationError, Cancelled, Denied, LightbenchError, error_for
from .keyboard import discard_pending_input
from .link import Link
from .remote import Remote, cells_of, column_of
from .run import Run
from .session import export_as_this_user
from .source import Source
from .values import Value, as_fields, quantity_of, to_settings
from .wire import Message, PathLike, absolute

#: Is shown a step that a person must take, and returns whether that is done.
Operator: TypeAlias = Callable[[str], bool]


class Point(Mapping[str, Any]):
    """A point that is on disk: its read-backs, readings and scores, as quantities, plain numbers or text.

    A spectrum or trace is an array. Its run's `axis` gives what the values lie along.
    """

    def __init__(self, number: int, results: dict[str, tuple[Any, str]], about: dict[str, tuple[Any, str]]) -> None:
        self.number = number
        self._results = results
        #: "measure", "dark", "reference" or "calibration".
        self.kind: str = about.get("kind", ["measure"])[0]
        #: Why it has no scores, if it should have.
        self.fault: str | None = about.get("fault", [None])[0]
        self._step = about.get("step", [number])[0]

    def __getitem__(self, name: str) -> Any:
        if name not in self._results and self.fault:
            raise KeyError(f"point {self.number} has no {name}: {self.fault}")
        value, unit = self._results[name]
        return value if isinstance(value, str) else quantity_of(value, unit)

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return f"<Point {self.number}: {', '.join(f'{name}={value}' for name, value in self.items())}>"

    def _repr_html_(self) -> str:
        rows = [(name, text_of(name, *result)) for name, result in self._results.items()]
        title = f"Point {self.number}" + f" ({self.kind})" * (self.kind != "measure")
        return table(title, [], rows + [("fault", self.fault)] * bool(self.fault))

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)


def _number_of(point: Point | int) -> int:
    return point.number if isinstance(point, Point) else point


def _points_in(message: Message, link: Link, run: int) -> Iterator[Point]:
    def values_of(column: Message) -> list[Any]:
        cells = cells_of(column, message.count)
        if not any(column.has_array):
            return list(cells.tolist())
        rows = Remote(link).arrays(run, column_of(column), message.first, cells)
        return [row if is_there else math.nan for row, is_there in zip(rows, column.has_array, strict=True)]

    columns = [(each.role, each.name, each.unit, values_of(each)) for each in message.columns]
    for row in range(message.count):
        by_role: dict[str, dict[str, tuple[Any, str]]] = {"result": {}, "asked": {}, "about": {}}
        for role, name, unit, cells in columns:
            if not isinstance(cells[row], float) or not math.isnan(cells[row]):
                by_role[role][name] = cells[row], unit
        yield Point(message.first + row, by_role["result"], by_role["about"])


def _ask_operator(instruction: str) -> bool:
    # A key that was pressed earlier must not turn the light back on.
    discard_pending_input()
    try:
        input(f"\n{instruction}\nPress Enter when that is done. ")
    except EOFError:
        return False
    return True


class LiveRun(Run):
    """A run that can be watched and steered."""

    def __init__(self, link: Link, source: Source, number: int, in_charge: bool, bench: Any) -> None:
        super().__init__(source, number)
        # A bench that nothing refers to closes, and would take the lease and its own daemon with it.
        self._bench = bench
        self._link = link
        self._in_charge = in_charge

    def wait(self, *, progress: bool = True, timeout: float | None = None, operator: Operator = _ask_operator) -> Self:
        """Returns once the run is completed, and raises the cause if it stops short. Ctrl-C pauses it.

        `operator` is shown each step that a person must take, and returns whether that is done.
        After `timeout` seconds it raises Timeout, and the run goes on.
        """
        with self._pausing_on_interrupt():
            from tqdm.auto import tqdm

            with tqdm(desc=f"run {self.number}", unit=" points", disable=not progress) as bar:
                for update in self._watch(operator, timeout, without_points=True):
                    state = update.run
                    bar.total = state.planned_points or None
                    bar.update(state.points - bar.n)
                    bar.set_postfix_str(state.status, refresh=state.status != "running")
        return self

    def points(self, first: int = 0, *, operator: Operator = _ask_operator) -> Iterator[Point]:
        """Each point as it reaches the disk, until the run ends. Otherwise it is like `wait`."""
        with self._pausing_on_interrupt():
            for update in self._watch(operator, None, first_point=first):
                yield from _points_in(update.points, self._link, self.number)

    def __iter__(self) -> Iterator[Point]:
        return self.points()

    def pause(self) -> None:
        """Returns with the light off."""
        self._link.call("Runs.Pause", run=self.number)

    def resume(self) -> Self:
        """Goes on with a run that is paused, interrupted, failed or aborted. It does not wait."""
        self._bench.serve()
        self._link.call("Runs.Resume", run=self.number)
        self._in_charge = True
        return self

    def abort(self) -> None:
        self._link.call("Runs.Abort", run=self.number)

    def confirm(self) -> None:
        """Tells the run that the operator has done what it asked."""
        self._link.call("Runs.Confirm", run=self.number)

    def annotate(self, note: str = "", tags: Iterable[str] = (), fields: Mapping[str, object] | None = None) -> None:
        """A field whose value is None is removed."""
        tags = [tags] if isinstance(tags, str) else tags
        self._link.call("Store.Annotate", run=self.number, note=note, add_tags=tags, fields=as_fields(fields))

    def reject(self, point: Point | int, reason: str = "") -> None:
        """Leaves a point out of plots, reports, `to_xarray` and `fit`. Its data is kept."""
        self._link.call("Store.Annotate", run=self.number, reject={_number_of(point): reason})

    def restore(self, point: Point | int) -> None:
        """Undoes `reject`."""
        self._link.call("Store.Annotate", run=self.number, restore=[_number_of(point)])

    def plot(self, name: str | None = None, *, live: bool = False, **options: Any) -> Any:
        """With `live`, the plot grows until the run ends, and the call is otherwise like `wait`."""
        if not live:
            return super().plot(name, **options)
        from .growing import GrowingPlot

        growing = GrowingPlot(lambda figure: self._plot(name, figure, options))
        with self._pausing_on_interrupt():
            for update in self._watch(_ask_operator, None, without_points=True):
                if update.run.points:
                    growing.update()
        return growing.finish()

    def report(self, path: PathLike) -> None:
        """Writes one self-contained HTML page."""
        self._bench.report([self.number], path)

    def export(self, path: PathLike, format: str = "", *, sensor_images: bool = False) -> None:
        """As `lightbench export`, on the daemon's own machine."""
        try:
            self._link.call(
                "Exchange.Export",
                run=self.number,
                destination=str(absolute(path)),
                format=format,
                sensor_images=sensor_images,
            )
        except Denied:
            if not isinstance(self._link.target, Path):
                raise
            export_as_this_user(self._link.target, self.number, absolute(path), format, sensor_images)

    def _watch(self, operator: Operator, timeout: float | None, **request: Any) -> Iterator[Message]:
        for update in self._link.stream("Runs.Watch", timeout, run=self.number, **request):
            yield update
            if not update.HasField("run"):
                continue
            state = update.run
            if state.status == "queued" and state.message:
                logging.getLogger("lightbench").warning("Run %d is queued: %s.", self.number, state.message)
            # Nobody asked for this pause, so nobody is about to end it.
            if state.status == "paused" and state.cause == CalibrationError.cause and not state.prompt:
                break
            if state.prompt and self._in_charge:
                self._see_to_step(state, operator)
        self._require_completed(state)

    def _see_to_step(self, state: Message, operator: Operator) -> None:
        """Someone else may confirm it meanwhile, and then the answer must not confirm the next step, unread."""

        def still_waits() -> bool:
            now = self._link.call("Store.GetRun", run=self.number)
            return bool(now.prompt == state.prompt and now.points == state.points)

        if still_waits() and operator(state.prompt) and still_waits():
            self.confirm()

    def _interrupt(self) -> None:
        info = self.info
        if self._in_charge and info.status in ("queued", "running", "paused"):
            # A run that has ended meanwhile is dark already.
            with contextlib.suppress(LightbenchError):
                self.abort() if info.kind == "calibration" else self.pause()

    @contextlib.contextmanager
    def _pausing_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt as interrupt:
            self._interrupt()
            interrupt.add_note(f"Run {self.number} is {self.status}. bench.attach({self.number}) gets it back.")
            raise

    def _require_completed(self, state: Message) -> None:
        if state.status != "completed":
            message = f"run {self.number} is {state.status}: {state.message}"
            raise error_for(state.cause or Cancelled.cause, message, self.number)


class AdaptiveRun(LiveRun):
    """A run whose points the script chooses. Leaving its `with` block completes it, and turns the light off."""

    def measure(self, settings: Mapping[str, Value] | None = None) -> Point:
        """Takes one point. A parameter that is left out keeps its value."""
        return self.measure_batch([settings or {}])[0]

    def measure_batch(self, points: Iterable[Mapping[str, Value]]) -> list[Point]:
        """Checks them all before anything moves. Dark and reference points are stored, and not returned."""
        requests = [to_settings(settings) for settings in points]
        with self._pausing_on_interrupt():
            replies = self._link.stream("Runs.Measure", run=self.number, points=requests)
            taken = (point for reply in replies for point in _points_in(reply, self._link, self.number))
            # Each step ends with the point that was asked for.
            return list({point._step: point for point in taken}.values())

    def set(self, what: str | Mapping[str, Value], value: "Value | None" = None, /) -> Any:
        """As `Bench.set`. The bench is put as a point would have it, light included, and no point is taken."""

        def adjust(settings: Message) -> Message:
            with self._pausing_on_interrupt():
                return self._link.call("Runs.Adjust", run=self.number, settings=settings)

        return self._bench._set_through(adjust, what, value)

    def finish(self) -> None:
        self._require_completed(self._link.call("Runs.Finish", run=self.number))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._interrupt()
        elif error is not None:
            with contextlib.suppress(LightbenchError):
                if self.status in ("queued", "running"):
                    self.abort()
        elif self.status != "completed":
            self.finish()
