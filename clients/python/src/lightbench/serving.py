"""Serves the user's functions to a daemon, for the results that a plan writes as `{python: NAME}`."""

import contextlib
import inspect
import logging
import math
import queue
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import wire
from .errors import BadInput, Busy, LightbenchError, LinkLost, Timeout
from .link import Link
from .live import Point
from .upload import Document
from .values import Quantity, in_si
from .wire import Message, v1

#: Takes a point, or a point and its frames.
Function: TypeAlias = Callable[..., Any]

#: More than any spectrum has, and few enough for one message.
_MOST_NUMBERS = 1 << 22
_log = logging.getLogger("lightbench")


class Frames(Mapping[str, NDArray[np.float64]]):
    """By camera, the mean of a point's frames. They are floats, so that differences cannot wrap round."""

    def __init__(self, frames: dict[str, list[NDArray[Any]]], darks: dict[str, list[NDArray[Any]]]) -> None:
        self._frames = frames
        self._darks = darks

    def __getitem__(self, camera: str) -> NDArray[np.float64]:
        return _mean(self._frames[camera])

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def raw(self, camera: str) -> NDArray[Any]:
        """Each frame as the camera gave it, along a first axis."""
        return np.stack(self._frames[camera])

    def dark(self, camera: str) -> NDArray[np.float64]:
        """The mean frame of the run's latest dark point, which must have this point's exposure."""
        if camera not in self._darks:
            raise KeyError(f"{camera} has no dark frame with this point's exposure")
        return _mean(self._darks[camera])


def _mean(frames: list[NDArray[Any]]) -> NDArray[np.float64]:
    total = frames[0].astype(np.float64)
    for frame in frames[1:]:
        total += frame
    total /= len(frames)
    return total


def _argument_count(function: Function) -> int | None:
    """A second parameter that has a default, as in `lambda point, gain=gain`, is not for frames unless it says so."""
    signature = inspect.signature(function)
    for count in (2,) if list(signature.parameters)[1:2] == ["frames"] else (1, 2):
        with contextlib.suppress(TypeError):
            signature.bind(*[None] * count)
            return count
    return None


def takes_a_point(function: object) -> bool:
    return callable(function) and _argument_count(function) is not None


def _arguments(call: Message, arrays: list[NDArray[Any]]) -> tuple[Point, Frames]:
    def cells(values: Mapping[str, Message]) -> dict[str, tuple[Any, str]]:
        return {name: (getattr(each, each.WhichOneof("kind")), each.unit) for name, each in values.items()}

    results = cells(call.asked) | cells(call.results)
    images: dict[str, dict[str, list[NDArray[Any]]]] = {"frame": {}, "dark": {}}
    for entry, array in zip(call.arrays, arrays, strict=True):
        if entry.role == "values":
            results[entry.name] = array[0], entry.unit
        else:
            images[entry.role].setdefault(entry.name, []).append(array)
    return Point(call.point, results, cells(call.about)), Frames(images["frame"], images["dark"])


def _value_of(result: Any) -> Message:
    given, unit = in_si(result) if isinstance(result, Quantity) else (result, "")
    numbers = np.asanyarray(given)
    if numbers.dtype.kind not in "biuf":
        raise BadInput(f"its function returned {result!r:.60}, which is not a real number")
    if numbers.ndim > 1 or numbers.size > _MOST_NUMBERS:
        raise BadInput(f"its function returned an array of the shape {numbers.shape}")
    return v1.FunctionValue(numbers=np.ma.filled(numbers.astype(float), math.nan).ravel().tolist(), unit=unit)


def _as_text(text: str) -> str:
    return text[:500].encode(errors="replace").decode()


class _Stream:
    """One call of Functions.Serve. Each call of a function has its own thread, so one that hangs holds up no other."""

    def __init__(self, link: Link, functions: dict[str, tuple[Function, bool]]) -> None:
        self.ended = threading.Event()
        self._functions = functions
        self._failures: set[tuple[str, type]] = set()
        self._replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._verdicts: queue.SimpleQueue[LightbenchError | None] = queue.SimpleQueue()
        self._requests, self.cancel = link.converse("Functions.Serve", iter(self._replies.get, None))
        threading.Thread(target=self._listen, name="lightbench functions", daemon=True).start()

    def offer(self, name: str) -> None:
        self._replies.put(v1.FunctionReply(offer={"name": name, "takes_frames": self._functions[name][1]}))
        try:
            refusal = self._verdicts.get(timeout=30)
        except queue.Empty:
            self.cancel()
            raise Timeout(f"the daemon did not take the function {name}. Check that it runs.") from None
        if refusal is not None:
            raise refusal

    def _listen(self) -> None:
        failure: LightbenchError = LinkLost("the daemon no longer takes functions. Check that it runs.")
        arrays = wire.from_chunks(each.chunk for each in self._requests)
        try:
            for request in self._requests:
                if request.HasField("verdict"):
                    self._verdicts.put(Busy(request.verdict) if request.verdict else None)
                    continue
                call = request.call, [next(arrays) for _ in request.call.arrays]
                threading.Thread(target=self._answer, args=call, name=request.call.function, daemon=True).start()
        except LightbenchError as error:
            failure = error
        finally:
            self.cancel()
            self.ended.set()
            self._verdicts.put(failure)
            self._replies.put(None)

    def _answer(self, call: Message, arrays: list[NDArray[Any]]) -> None:
        answer = v1.FunctionAnswer(id=call.id)
        function, takes_frames = self._functions[call.function]
        returned = False
        try:
            point, frames = _arguments(call, arrays)
            result = function(point, frames) if takes_frames else function(point)
            returned = True
            for name, value in result.items() if isinstance(result, Mapping) else [("", result)]:
                answer.values[_as_text(str(name))].CopyFrom(_value_of(value))
        except BaseException as error:  # Even sys.exit() must be answered, or the daemon would wait.
            answer.error = _as_text(str(error) if returned else f"its function raised {type(error).__name__}: {error}")
            if (failure := (call.function, type(error))) not in self._failures:
                self._failures.add(failure)
                name = call.function.partition("#")[0]
                _log.warning("Point %d has no %s: %s", call.point, name, answer.error, exc_info=not returned)
        self._replies.put(v1.FunctionReply(answer=answer))


class Serving:
    """The functions of one connection. They are served until it closes."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._functions: dict[str, tuple[Function, bool]] = {}
        self._stream: _Stream | None = None
        self._lock = threading.RLock()

    def add(self, name: str, function: Function) -> None:
        if not takes_a_point(function):
            raise BadInput(f"{name.partition('#')[0]} is given no function of (point) or (point, frames).")
        with self._lock:
            stream = self._open_stream()
            self._functions[name] = function, _argument_count(function) == 2
            try:
                stream.offer(name)
            except LightbenchError:
                del self._functions[name]
                raise

    def renew(self) -> None:
        """Offers the functions again if the daemon has lost them, as by a restart."""
        with self._lock:
            if self._functions:
                self._open_stream()

    def close(self) -> None:
        if self._stream is not None:
            self._stream.cancel()

    def named_in(self, plan: Document) -> Document:
        """Serves the functions among a plan's `results`, and returns the plan with their names in their place."""
        self.renew()
        if not isinstance(plan, Mapping) or not isinstance(results := plan.get("results"), Mapping):
            return plan
        return {**plan, "results": {name: self._named(str(name), spec) for name, spec in results.items()}}

    def _named(self, name: str, spec: Any) -> Any:
        if callable(spec):
            spec = {"python": spec}
        if not isinstance(spec, Mapping) or not callable(function := spec.get("python")):
            return spec
        # The tag keeps it apart from any other function that a plan gives this name, here or in another script.
        same = (each for each, entry in self._functions.items() if entry[0] is function and each.startswith(f"{name}#"))
        if (tagged := next(same, None)) is None:
            self.add(tagged := f"{name}#{secrets.token_hex(4)}", function)
        return {**spec, "python": tagged}

    def _open_stream(self) -> _Stream:
        if self._stream is None or self._stream.ended.is_set():
            self._stream = stream = _Stream(self._link, self._functions)
            try:
                for name in self._functions:
                    stream.offer(name)
            except LightbenchError:
                stream.cancel()
                raise
        return self._stream
