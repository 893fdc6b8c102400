"""Stored runs."""

import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .errors import NotFound
from .folder import Folder
from .source import RunInfo, Source
from .wire import PathLike, absolute

if TYPE_CHECKING:
    import pandas
    import xarray


class Run:
    """Each call reads the points that are on disk at that moment, so it also serves while the run goes on."""

    def __init__(self, source: Source, number: int) -> None:
        self._source = source
        self.number = operator.index(number)

    @property
    def info(self) -> RunInfo:
        return self._source.info(self.number)

    @property
    def status(self) -> str:
        return self.info.status

    def to_xarray(self, *, every_point: bool = False) -> "xarray.Dataset":
        """A dimension for each entry of the sweep, with what was asked as coordinates, in SI units.

        A swept parameter's read-back is NAME_readback. A camera's raw frames are read only when they are used.
        With no sweep, the one dimension is `point`, and the parameters that were varied are its coordinates.
        With `every_point` it is `point` too, darks and references included, and what was asked is NAME_asked.
        """
        from .dataset import to_dataset

        return to_dataset(self._source, self.number, every_point, frames=True)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for every point, with what was asked as NAME_asked. `attrs["units"]` has their units."""
        from .dataset import to_dataset

        data = to_dataset(self._source, self.number, every_point=True, frames=False)
        names = [name for name in (*data, *data.coords) if name != "point"]
        table = data.to_dataframe()[names]
        units = {name: data[name].attrs["units"] for name in names if "units" in data[name].attrs}
        table.attrs.update(data.attrs, units=units)
        return table

    def frame(self, point: int, camera: str | None = None, index: int = 0) -> NDArray[np.uint16]:
        """A raw frame. `index` counts among those that the point averages."""
        cameras = self._source.layout(self.number).cameras
        fitting = [each for each in cameras if camera in (None, each.name)]
        if len(fitting) != 1:
            names = ", ".join(each.name for each in cameras) or "none"
            raise NotFound(f"name one of the cameras of run {self.number}. It has {names}.")
        return self._source.frame(self.number, operator.index(point), fitting[0], index)

    def plot(self, name: str | None = None, **options: Any) -> Any:
        """Draws a result against the sweep, and returns Matplotlib's axes. The options go to xarray's plot."""
        from .dataset import to_dataset
        from .plot import plot

        return plot(to_dataset(self._source, self.number, every_point=False, frames=False), name, **options)

    def __repr__(self) -> str:
        info = self.info
        return f"<Run {info.run} {info.name!r}: {info.status}, {info.points} points{', virtual' * info.is_virtual}>"


class Store:
    """A data folder, read only."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def runs(self) -> list[RunInfo]:
        """Oldest first."""
        return self._source.runs()

    def run(self, number: int) -> Run:
        return Run(self._source, self._source.info(operator.index(number)).run)


def open(data: PathLike) -> Store:
    """Reads a data folder, whether or not a daemon is writing to it."""
    return Store(Folder(absolute(data)))
