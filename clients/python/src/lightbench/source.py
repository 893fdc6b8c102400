"""What a run's data is read through: the data folder itself, or a daemon."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class RunInfo:
    """As `lightbench.v1.Run` in docs/api.md."""

    run: int
    name: str
    kind: str
    status: str
    cause: str
    message: str
    planned_points: int
    points: int
    is_virtual: bool
    submitted: float
    started: float
    ended: float
    software: str
    plan_path: str
    bench_path: str
    parent: int
    tags: list[str]
    bench: dict[str, str]


class Column(NamedTuple):
    name: str
    role: Literal["result", "asked", "about"]
    unit: str


class Axis(NamedTuple):
    #: The parameters that move together. A repeat has none.
    names: list[str]
    size: int


class Camera(NamedTuple):
    name: str
    rows: int
    columns: int
    mosaic: str
    bits: int
    pitch: float
    most_frames_a_point: int


class Layout(NamedTuple):
    axes: list[Axis]
    columns: list[Column]
    cameras: list[Camera]


class Source(Protocol):
    def runs(self) -> list[RunInfo]: ...

    def info(self, run: int) -> RunInfo: ...

    def layout(self, run: int) -> Layout: ...

    def read(self, run: int, columns: Sequence[Column], end: int) -> list[NDArray[Any]]:
        """The points before `end`: floats with NaN for gaps or, where a column has any text, objects."""

    def frame(self, run: int, point: int, camera: Camera, index: int) -> NDArray[np.uint16]: ...
