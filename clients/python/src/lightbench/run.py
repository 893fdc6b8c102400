"""Stored runs."""

import operator
from typing import TYPE_CHECKING, Any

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
        A spectrum or trace has its own axis as the last dimension, such as spec.wavelength.
        With no sweep, the one dimension is `point`, and the parameters that were varied are its coordinates.
        With `every_point` it is `point` too, darks and references included, and what was asked is NAME_asked.
        """
        from .dataset import to_dataset

        return to_dataset(self._source, self.number, every_point, frames=True)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for every point, with what was asked as NAME_asked. `attrs["units"]` has their units.

        A spectrum is an array in one cell, and `attrs["axes"]` has its axis.
        """
        from .dataset import to_dataset

        data = to_dataset(self._source, self.number, every_point=True, frames=False)
        axes = {name: data[name].values.tolist() for name in data.dims if name != "point"}
        table = data.drop_dims(axes).to_dataframe()
        for name in (name for name in data if data[name].ndim > 1):
            table[name] = list(data[name].values)
        table = table[[name for name in (*data, *data.coords) if name not in data.dims]]
        units = {name: values.attrs["units"] for name, values in data.variables.items() if "units" in values.attrs}
        table.attrs.update(data.attrs, units=units, **({"axes": axes} if axes else {}))
        return table

    def frame(self, point: int, camera: str | None = None, index: int = 0) -> NDArray[Any]:
        """A raw frame, of counts or of floats. `index` counts among those that the point averages."""
        cameras = self._source.layout(self.number).cameras
        fitting = [each for each in cameras if camera in (None, each.name)]
        if len(fitting) != 1:
            names = ", ".join(each.name for each in cameras) or "none"
            raise NotFound(f"name one of the cameras of run {self.number}. It has {names}.")
        return self._source.frame(self.number, operator.index(point), fitting[0], index)

    def axis(self, name: str) -> Any:
        """What the values of a spectrum or trace lie along: `axis("spec.counts")` has the wavelengths."""
        from .values import quantity_of

        for column in self._source.layout(self.number).columns:
            if column.axis is not None and name in (column.name, column.axis.name):
                return quantity_of(self._source.axis(self.number, column), column.axis.unit)
        raise NotFound(f"run {self.number} has no spectrum or trace '{name}'.")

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
