"""What a run's data is read through: the data folder itself, or a daemon."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .search import Search

#: A point's processed images, by name.
Images: TypeAlias = dict[str, NDArray[np.float32]]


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
    fields: dict[str, str]


class ArrayAxis(NamedTuple):
    #: Such as "spec.wavelength". Columns that share an axis give it the same name.
    name: str
    unit: str
    size: int


class Column(NamedTuple):
    name: str
    role: Literal["result", "asked", "about"]
    unit: str
    #: It was computed from the readings.
    derived: bool = False
    #: Set where its values are spectra or traces.
    axis: ArrayAxis | None = None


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
    #: Set where its frames are floats.
    float_unit: str | None = None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint16 if self.float_unit is None else np.float32)


class Layout(NamedTuple):
    axes: list[Axis]
    columns: list[Column]
    cameras: list[Camera]
    #: The name and shape of each processed image that any point has.
    images: list[tuple[str, tuple[int, int]]]
    #: The reason, by point.
    rejected: dict[int, str]


class Source(Protocol):
    def runs(self, search: Search) -> list[RunInfo]: ...

    def info(self, run: int) -> RunInfo: ...

    def layout(self, run: int) -> Layout: ...

    def read(self, run: int, columns: Sequence[Column], end: int) -> list[NDArray[Any]]:
        """The points before `end`: floats with NaN for gaps or, where a column has any text, objects.

        A column of arrays gives only what `arrays` needs, and NaN where a point has none.
        """

    def axis(self, run: int, column: Column) -> NDArray[np.float64]:
        """The places of the values in a column of arrays."""

    def arrays(self, run: int, column: Column, first: int, cells: NDArray[Any]) -> NDArray[np.float64]:
        """A row for each point from `first` on. `cells` is what `read` gave for those."""

    def frame(self, run: int, point: int, camera: Camera, index: int) -> NDArray[Any]: ...

    def images(self, run: int, points: Sequence[int], on_sensor: bool) -> list[Images]:
        """On the object's grid, or computed at the sensor's resolution."""
