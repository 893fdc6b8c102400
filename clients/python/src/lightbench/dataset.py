"""Arranges a run's points as an xarray dataset."""

import json
import math
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from .source import Axis, Camera, Column, RunInfo, Source

#: What the daemon keeps for itself.
_PRIVATE = ("scene", "reference", "sample")
_LARGEST_SPARSE_GRID = 2048 * 2048
_MOST_CELLS_A_POINT = 10


class _Frames(xr.backends.BackendArray):  # type: ignore[misc]
    """Reads a frame only when it is indexed. One that was never taken is NaN, and never black."""

    def __init__(self, source: Source, run: int, camera: Camera, points: NDArray[np.int64]) -> None:
        self._source, self._run, self._camera = source, run, camera
        averaged = camera.most_frames_a_point
        # Each frame as point x averaged + index, which is negative where there is no point.
        self._frames = points if averaged == 1 else points[..., None] * averaged + np.arange(averaged)
        self.shape = (*self._frames.shape, camera.rows, camera.columns)
        self.dtype = np.dtype(np.uint16 if (points >= 0).all() else np.float32)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        frames = xr.Variable(list(map(str, range(self._frames.ndim))), self._frames)[key[:-2]].values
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


def _variable(dimensions: list[str], column: Column, cells: NDArray[Any]) -> xr.Variable:
    if column[:2] == ("time", "about"):
        nanoseconds = np.where(np.isnan(cells), np.iinfo(np.int64).min, np.rint(cells * 1e6) * 1e3).astype(np.int64)
        return xr.Variable(dimensions, nanoseconds.view("datetime64[ns]"), {"time_zone": "UTC"})
    if cells.dtype != object:
        return xr.Variable(dimensions, cells, {"units": column.unit} if column.unit else {})
    if set(map(type, cells.ravel().tolist())) == {str}:
        return xr.Variable(dimensions, cells)
    # As the daemon spells several lines, a number among texts is written out with its unit.
    texts = [
        cell if isinstance(cell, str) else "" if math.isnan(cell) else f"{cell:.15g} {column.unit}".strip()
        for cell in cells.flat
    ]
    return xr.Variable(dimensions, np.array(texts, object).reshape(cells.shape))


def _taken(cells: NDArray[Any], points: NDArray[np.int64]) -> NDArray[Any]:
    taken = cells[points]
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


def _attributes(info: RunInfo) -> dict[str, Any]:
    """In types that netCDF can hold."""
    facts = {name: value for name, value in vars(info).items() if value not in ("", [], {})}
    for name in facts.keys() & {"tags", "bench"}:
        facts[name] = json.dumps(facts[name], ensure_ascii=False, sort_keys=True)
    return {**facts, "is_virtual": int(info.is_virtual)}


def to_dataset(source: Source, run: int, every_point: bool, frames: bool) -> xr.Dataset:
    info = source.info(run)
    layout = source.layout(run)
    axes = [] if every_point or info.points == 0 else layout.axes
    asked = {column.name: column for column in layout.columns if column.role == "asked"}
    stored = [c for c in layout.columns if c.role == "result" or (c.role == "about" and c.name not in _PRIVATE)]
    wanted = [*stored, *asked.values()]
    cells = dict(zip(wanted, source.read(run, wanted, info.points), strict=True))
    about = {column.name: cells[column] for column in stored if column.role == "about"}
    points = np.arange(info.points) if every_point else _ordinary_points(info, axes, about.get("kind"))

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
    else:
        dimensions = ["point"]
        for column in asked.values():
            variable = _variable(dimensions, column, cells[column][points])
            if every_point:
                coordinates[f"{column.name}_asked"] = variable
            elif (variable.values != variable.values[:1]).any():
                coordinates[column.name] = variable
    coordinates["point"] = xr.Variable(dimensions, points)

    variables: dict[str, xr.Variable] = {}
    for column in stored:
        if column[:2] == ("step", "about") and not every_point:
            continue
        variable = _variable(dimensions, column, _taken(cells[column], points))
        if column[:2] == ("time", "about"):
            coordinates["time"] = variable
        elif column.name not in coordinates:
            variables[column.name] = variable
        elif column.role == "result" and "." in column.name:
            variables[f"{column.name}_readback"] = variable
    for camera in layout.cameras if frames else ():
        own = [f"{camera.name}.{part}" for part in ("frame", "row", "column")][camera.most_frames_a_point == 1 :]
        facts = {"units": "count", "mosaic": camera.mosaic, "bits": camera.bits, "pitch_m": camera.pitch}
        lazy = indexing.LazilyIndexedArray(_Frames(source, run, camera, points))
        variables[camera.name] = xr.Variable(dimensions + own, lazy, facts)
    return xr.Dataset(variables, coordinates, _attributes(info))
