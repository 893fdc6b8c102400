"""Stored runs."""

import operator
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .display import moment, range_of, table
from .errors import NotFound
from .folder import Folder
from .search import Moment, Search, seconds_of
from .source import RunInfo, Source
from .values import as_fields, quantity_of
from .wire import PathLike, absolute

if TYPE_CHECKING:
    import pandas
    import xarray

_MOST_ROWS = 100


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

    def to_xarray(self, *, every_point: bool = False, sensor_images: bool = False) -> "xarray.Dataset":
        """A dimension for each entry of the sweep, with what was asked as coordinates, in SI units.

        A swept parameter's read-back is NAME_readback. A camera's raw frames are read only when they are used.
        A spectrum or trace has its own axis as the last dimension, such as spec.wavelength.
        With no sweep, the one dimension is `point`, and the parameters that were varied are its coordinates.
        With `every_point` it is `point` too, darks and references included, and what was asked is NAME_asked.
        A compared run has capture_image, twin_image and object_image, on the object's grid. `sensor_images` adds
        capture_sensor, twin_sensor and object_sensor, which are computed at the sensor's resolution as they are used.
        """
        from .dataset import to_dataset

        return to_dataset(self._source, self.number, every_point, frames=True, sensor_images=sensor_images)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for every point, with what was asked as NAME_asked. `attrs["units"]` has their units.

        A spectrum is an array in one cell, and `attrs["axes"]` has its axis.
        """
        from .dataset import to_dataset

        data = to_dataset(self._source, self.number, every_point=True, frames=False)
        axes = {name: data[name].values.tolist() for name in data.dims if name != "point"}
        rows = data.drop_dims(axes).to_dataframe()
        for name in (name for name in data if data[name].ndim > 1):
            rows[name] = list(data[name].values)
        rows = rows[[name for name in (*data, *data.coords) if name not in data.dims]]
        units = {name: values.attrs["units"] for name, values in data.variables.items() if "units" in values.attrs}
        rows.attrs.update(data.attrs, units=units, **({"axes": axes} if axes else {}))
        return rows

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
        for column in self._source.layout(self.number).columns:
            if column.axis is not None and name in (column.name, column.axis.name):
                return quantity_of(self._source.axis(self.number, column), column.axis.unit)
        raise NotFound(f"run {self.number} has no spectrum or trace '{name}'.")

    def plot(self, name: str | None = None, **options: Any) -> Any:
        """Draws a result against the sweep, and returns Matplotlib's axes. The options go to xarray's plot.

        A result along three axes gets a panel for each value of the shortest, or of `col`, and gives an array of axes.
        """
        return self._plot(name, None, options)

    def _plot(self, name: str | None, figure: Any, options: dict[str, Any]) -> Any:
        from .dataset import to_dataset
        from .plot import plot

        return plot(to_dataset(self._source, self.number, every_point=False, frames=False), name, figure, options)

    def __repr__(self) -> str:
        info = self.info
        return f"<Run {info.run} {info.name!r}: {info.status}, {info.points} points{', virtual' * info.is_virtual}>"

    def _repr_html_(self) -> str:
        from .dataset import to_dataset

        data = to_dataset(self._source, self.number, every_point=False, frames=False)
        info = self.info
        facts = {
            "Status": ": ".join(filter(None, [info.status, info.message])),
            "Points": f"{info.points} of {info.planned_points}"
            if info.points < info.planned_points
            else str(info.points),
            "Started": moment(info.started),
            "Tags": ", ".join(info.tags),
            "Fields": _fields_text(info),
        }
        title = f"Run {info.run}: {info.name}" + " (virtual: its figures are simulated)" * info.is_virtual
        names = [str(name) for name in (*data.coords, *data) if name not in ("point", "time")]
        rows = [(name, " by ".join(map(str, data[name].dims)), _summary(data, name)) for name in names]
        rows = [row for row in rows if row[0] != "kind" or row[2]]
        return table(title, [], [row for row in facts.items() if row[1]]) + table("", ["Value", "Along", "Range"], rows)


def _summary(data: "xarray.Dataset", name: str) -> str:
    values = data[name]
    if name not in data.coords and not set(values.dims) <= set(data["point"].dims):
        return "arrays"
    if values.dtype == object:
        texts = [text for text in dict.fromkeys(values.values.flat) if text]
        return ", ".join(texts[:12]) + ", …" * (len(texts) > 12)
    numbers = values.values[np.isfinite(values.values)]
    return range_of(name, numbers.min(), numbers.max(), values.attrs.get("units", "")) if numbers.size else ""


def _fields_text(info: RunInfo) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(info.fields.items()))


class RunList(list[RunInfo]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        def row(run: RunInfo) -> list[object]:
            bench = "virtual" if run.is_virtual else "real"
            return [
                run.run,
                moment(run.submitted),
                run.status,
                run.points,
                bench,
                run.name,
                ", ".join(run.tags),
                _fields_text(run),
            ]

        title = f"The newest {_MOST_ROWS} of {len(self)} runs" if len(self) > _MOST_ROWS else ""
        return table(
            title,
            ["Run", "Submitted", "Status", "Points", "Bench", "Name", "Tags", "Fields"],
            map(row, self[-_MOST_ROWS:]),
        )


class Searchable:
    _source: Source

    def runs(
        self,
        text: str = "",
        *,
        name: str = "",
        fields: Mapping[str, object] | None = None,
        tag: str = "",
        status: str = "",
        since: Moment | None = None,
        until: Moment | None = None,
        newest: int = 0,
    ) -> RunList:
        """Those that match all that is given, oldest first, as `lightbench runs` finds them.

        `text` may stand anywhere in the name, a tag, a note or a field's value. In it, in `name` and in the values of
        `fields`, * stands for any text and ? for one character. `until` includes its day.
        """
        span = seconds_of(since, end=False), seconds_of(until, end=True)
        return RunList(self._source.runs(Search(text, name, tag, status, as_fields(fields), *span, newest)))


class Store(Searchable):
    """A data folder, read only."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def _repr_html_(self) -> str:
        return self.runs()._repr_html_()

    def run(self, number: int) -> Run:
        return Run(self._source, self._source.info(operator.index(number)).run)


def open(data: PathLike) -> Store:
    """Reads a data folder, whether or not a daemon is writing to it."""
    return Store(Folder(absolute(data)))
