"""Arranges a run's points as an xarray dataset."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from .images import image_variables
from .source import Axis, Camera, Column, RunInfo, Source

#: What the daemon keeps for itself.
_PRIVATE = ("scene", "reference", "sample", "absent_readings", "left_out")
_LARGEST_SPARSE_GRID = 2048 * 2048
_MOST_CELLS_A_POINT = 10
#: A column of arrays that has more bytes is read only when it is used.
_MOST_BYTES_AT_ONCE = 64 << 20
_BLOCK_BYTES = 4 << 20


class _Frames(xr.backends.BackendArray):  # type: ignore[misc]
    """Reads a frame only when it is indexed. One that was never taken is NaN, and never black."""

    def __init__(self, source: Source, run: int, camera: Camera, points: NDArray[np.int64]) -> None:
        self._source, self._run, self._camera = source, run, camera
        averaged = camera.most_frames_a_point
        # Each frame as point x averaged + index, which is negative where there is no point.
        self._frames = points if averaged == 1 else points[..., None] * averaged + np.arange(averaged)
        self.shape = (*self._frames.shape, camera.rows, camera.columns)
        self.dtype = camera.dtype if (points >= 0).all() else np.dtype(np.float32)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        frames = _outer_index(self._frames, key[:-2])
        rows, columns = key[-2:]
        shape = np.broadcast_to(0, self.shape[-2:])[rows][..., columns].shape
        result = np.empty(frames.shape + shape, self.dtype)
        for cell, frame in np.ndenumerate(frames):
            point, index = divmod(int(frame), self._camera.most_frames_a_point)
            if point < 0:
                result[cell] = np.nan
            else:
                result[cell] = self._source.frame(self._run, point, self._camera, index)[rows][..., columns]
        return result


class _Arrays(xr.backends.BackendArray):  # type: ignore[misc]
    """Reads the spectra of the points that are indexed."""

    def __init__(
        self, source: Source, run: int, column: Column, cells: NDArray[Any], points: NDArray[np.int64]
    ) -> None:
        assert column.axis is not None
        self._source, self._run, self._column, self._cells, self._points = source, run, column, cells, points
        self.shape = (*points.shape, column.axis.size)
        self.dtype = np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        points = _outer_index(self._points, key[:-1])
        flat = points.ravel()
        result = np.full((len(flat), *np.broadcast_to(0, self.shape[-1])[key[-1]].shape), np.nan)
        order = np.argsort(flat)[np.count_nonzero(flat < 0) :]
        # Points that lie near each other in the store are read together.
        blocks = flat[order] // max(1, _BLOCK_BYTES // self.dtype.itemsize // self.shape[-1])
        for cells in np.split(order, np.flatnonzero(np.diff(blocks)) + 1) if len(order) else ():
            first, last = flat[cells[[0, -1]]].tolist()
            rows = self._source.arrays(self._run, self._column, first, self._cells[first : last + 1])
            result[cells] = rows[:, key[-1]][flat[cells] - first]
        return result.reshape(points.shape + result.shape[1:])


def _outer_index(values: NDArray[np.int64], key: tuple[Any, ...]) -> NDArray[np.int64]:
    return np.asarray(xr.Variable(list(map(str, range(values.ndim))), values)[key].values)


def _facts(column: Column) -> dict[str, Any]:
    return ({"units": column.unit} if column.unit else {}) | ({"derived": 1} if column.derived else {})


def _variable(dimensions: list[str], column: Column, cells: NDArray[Any]) -> xr.Variable:
    if column[:2] == ("time", "about"):
        nanoseconds = np.where(np.isnan(cells), np.iinfo(np.int64).min, np.rint(cells * 1e6) * 1e3).astype(np.int64)
        return xr.Variable(dimensions, nanoseconds.view("datetime64[ns]"), {"time_zone": "UTC"})
    if cells.dtype != object:
        return xr.Variable(dimensions, cells, _facts(column))
    if set(map(type, cells.ravel().tolist())) == {str}:
        return xr.Variable(dimensions, cells)
    # As the daemon spells several lines, a number among texts is written out with its unit.
    texts = [
        cell if isinstance(cell, str) else "" if math.isnan(cell) else f"{cell:.15g} {column.unit}".strip()
        for cell in cells.flat
    ]
    return xr.Variable(dimensions, np.array(texts, object).reshape(cells.shape))


def _taken(cells: NDArray[Any], points: NDArray[np.int64]) -> NDArray[Any]:
    taken = np.asarray(cells[points])
    taken[points < 0] = np.nan
    return taken


def _ordinary_points(info: RunInfo, axes: list[Axis], kinds: NDArray[Any] | None) -> NDArray[np.int64]:
    if kinds is None or kinds.dtype != object or info.kind == "calibration":
        return np.arange(info.points)
    wanted = np.array([not isinstance(kind, str) for kind in kinds])
    # A plan that sweeps `device` takes its references as steps of its own.
    if any("device" in axis.names for axis in axes):
        wanted |= kinds == "reference"
    return np.flatnonzero(wanted)


def _grid(axes: list[Axis], points: NDArray[np.int64], steps: NDArray[Any]) -> NDArray[np.int64] | None:
    """The point in each cell, or -1. Values of an axis that the run has not reached are left out.

    None if the grid would be large and nearly empty, as when a shuffled sweep is stopped early.
    """
    sizes = [axis.size for axis in axes]
    flat = steps[points].astype(np.int64)
    if len(points) >= math.prod(sizes):
        grid = np.full(math.prod(sizes), -1)
        grid[flat] = points
        if (grid >= 0).all():
            return grid.reshape(sizes)
    reached = [np.unique(along, return_inverse=True) for along in np.unravel_index(flat, sizes)]
    shape = [len(values) for values, _ in reached]
    if math.prod(shape) > max(_LARGEST_SPARSE_GRID, _MOST_CELLS_A_POINT * len(points)):
        return None
    grid = np.full(shape, -1)
    grid[tuple(positions for _, positions in reached)] = points
    return grid


def _holds_all(points: xr.Variable, having: NDArray[np.bool_]) -> bool:
    """Whether every point that has a value is among `points`."""
    return bool(np.count_nonzero(having[points.values[points.values >= 0]]) == np.count_nonzero(having))


def _ends_of_passes(cells: dict[Column, NDArray[Any]], points: xr.Variable) -> dict[str, xr.Variable]:
    """By the name of each fit over a sweep, the last point of each pass, which is where it is stored."""
    names = {column.name for column in cells if column.derived}
    fits: dict[str, NDArray[np.bool_]] = {}
    for column, values in cells.items():
        if column.derived and f"{column.name}_error" in names and values.dtype != object:
            fit = column.name.partition(".")[0]
            fits[fit] = ~np.isnan(values) | fits.get(fit, False)
    lasts = [points.max(each) for each in points.dims[::-1] if points.sizes[each] > 1] if fits else []
    # In a shuffled sweep, a point can end a line along another dimension by chance. Then most of those lack a fit.
    lasts.sort(key=lambda last: last.size)
    ends = {fit: next((last for last in lasts if _holds_all(last, having)), None) for fit, having in fits.items()}
    return {fit: last for fit, last in ends.items() if last is not None}


def _points_of(column: Column, cells: NDArray[Any], ends: dict[str, xr.Variable]) -> xr.Variable | None:
    """A fit, and whatever is computed from one, lacks the dimension along which it was made."""
    if not ends or not column.derived or cells.dtype == object:
        return None
    if (own := ends.get(column.name.partition(".")[0])) is not None:
        return own
    return next((last for last in ends.values() if _holds_all(last, ~np.isnan(cells))), None)


def _name_references(coordinates: dict[str, xr.Variable]) -> None:
    """With the device out there is no direction. Saying so lets each direction select one step of its sweep entry."""
    device, direction = coordinates.get("device"), coordinates.get("direction")
    if device is None or direction is None or device.dims != direction.dims:
        return
    if len(set(direction.values)) < direction.size:
        coordinates["direction"] = direction.copy(data=np.where(device.values == "out", "reference", direction.values))


def _selectable(data: xr.Dataset, names: list[str]) -> xr.Dataset:
    """Lets these coordinates of text select along their dimension, where xarray is too old to do so by itself.

    A second index on a dimension gets in the way of `stack` and `reindex`, so none is added that is not needed.
    """
    for name in (name for name in names if data[name].dtype == object and data[name].size):
        try:
            data[name].sel({name: data[name].values[0]})
        except KeyError:
            data = data.set_xindex(name)
    return data


def _attributes(info: RunInfo) -> dict[str, Any]:
    """In types that netCDF can hold."""
    facts = {name: value for name, value in vars(info).items() if value not in ("", [], {})}
    for name in facts.keys() & {"tags", "bench", "fields"}:
        facts[name] = json.dumps(facts[name], ensure_ascii=False, sort_keys=True)
    return {**facts, "is_virtual": int(info.is_virtual)}


def to_dataset(source: Source, run: int, every_point: bool, frames: bool, sensor_images: bool = False) -> xr.Dataset:
    info = source.info(run)
    layout = source.layout(run)
    axes = [] if every_point or info.points == 0 else layout.axes
    asked = {column.name: column for column in layout.columns if column.role == "asked"}
    stored = [c for c in layout.columns if c.role == "result" or (c.role == "about" and c.name not in _PRIVATE)]
    wanted = [*stored, *asked.values()]
    cells = dict(zip(wanted, source.read(run, wanted, info.points), strict=True))
    about = {column.name: cells[column] for column in stored if column.role == "about"}
    points = np.arange(info.points) if every_point else _ordinary_points(info, axes, about.get("kind"))
    rejected = [point for point in layout.rejected if point < info.points]
    if rejected and every_point:
        stored.append(Column("rejected", "about", ""))
        cells[stored[-1]] = np.array([layout.rejected.get(point, "") for point in range(info.points)], object)

    coordinates: dict[str, xr.Variable] = {}
    grid = _grid(axes, points, about["step"]) if axes and len(points) else None
    if grid is not None:
        points = grid
        dimensions: list[str] = []
        for position, axis in enumerate(axes):
            name = axis.names[0] if axis.names else "repeat"
            dimensions.append(f"{name}_{position}" if name in dimensions else name)
            samples = points.max(axis=tuple(other for other in range(len(axes)) if other != position))
            for column in (asked[name] for name in axis.names if name in asked):
                coordinates[column.name] = _variable(dimensions[-1:], column, cells[column][samples])
        _name_references(coordinates)
        # After the coordinates are known, so that a rejected point leaves a gap in its place.
        points = np.where(np.isin(points, rejected), -1, points)
    else:
        dimensions = ["point"]
        points = points if every_point else points[~np.isin(points, rejected)]
        for column in asked.values():
            variable = _variable(dimensions, column, cells[column][points])
            if every_point:
                coordinates[f"{column.name}_asked"] = variable
            elif (variable.values != variable.values[:1]).any():
                coordinates[column.name] = variable
    coordinates["point"] = xr.Variable(dimensions, points)

    variables: dict[str, xr.Variable] = {}
    ends = {} if grid is None else _ends_of_passes(cells, xr.Variable(dimensions, grid))
    for column in stored:
        if column[:2] == ("step", "about") and not every_point:
            continue
        if (at := _points_of(column, cells[column], ends)) is None:
            at = coordinates["point"]
        if along := column.axis:
            places = Column(along.name, "asked", along.unit)
            coordinates[along.name] = _variable([along.name], places, source.axis(run, column))
            lazy = indexing.LazilyIndexedArray(_Arrays(source, run, column, cells[column], at.values))
            variable = xr.Variable([*at.dims, along.name], lazy, _facts(column))
            variables[column.name] = variable.load() if variable.nbytes <= _MOST_BYTES_AT_ONCE else variable
            continue
        variable = _variable(list(map(str, at.dims)), column, _taken(cells[column], at.values))
        if column[:2] == ("time", "about"):
            coordinates["time"] = variable
        elif column.name not in coordinates:
            variables[column.name] = variable
        elif column.role == "result" and "." in column.name:
            variables[f"{column.name}_readback"] = variable
    for camera in layout.cameras if frames else ():
        own = [f"{camera.name}.{part}" for part in ("frame", "row", "column")][camera.most_frames_a_point == 1 :]
        facts: dict[str, Any] = {"mosaic": camera.mosaic, "pitch_m": camera.pitch}
        if camera.float_unit is None:
            facts |= {"units": "count", "bits": camera.bits}
        elif camera.float_unit:
            facts["units"] = camera.float_unit
        lazy = indexing.LazilyIndexedArray(_Frames(source, run, camera, points))
        variables[camera.name] = xr.Variable(dimensions + own, lazy, facts)
    for on_sensor in [False] * frames + [True] * sensor_images:
        variables |= image_variables(source, run, layout, coordinates["point"], on_sensor)
    data = xr.Dataset(variables, coordinates, _attributes(info))
    return _selectable(data, [name for axis in axes for name in axis.names[1:] if name in coordinates])
