"""A run's processed images, as variables that are read when they are used."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.core import indexing

from .errors import NotFound
from .source import Images, Layout, Source

#: Points whose images are fetched together, and kept for the next variable that needs them.
_BATCH = 16


class _Reader:
    """Keeps the latest batch. It is no closure, so that a dataset can be pickled and sent to another process."""

    def __init__(self, source: Source, run: int, on_sensor: bool) -> None:
        self._source, self._run, self._on_sensor = source, run, on_sensor
        self._latest: tuple[Sequence[int], list[Images]] = (), []

    def __call__(self, points: Sequence[int]) -> list[Images]:
        latest = self._latest
        if latest[0] != points:
            latest = self._latest = points, self._source.images(self._run, points, self._on_sensor)
        return latest[1]


class _Stack(xr.backends.BackendArray):  # type: ignore[misc]
    """An image that a point lacks is NaN."""

    def __init__(self, read: _Reader, name: str, points: NDArray[np.int64], size: tuple[int, ...]) -> None:
        self._read_points, self._name, self._points = read, name, points
        self.shape = (*points.shape, *size)
        self.dtype = np.dtype(np.float32)

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        points = np.asarray(self._points[key[:-2]])
        result = np.full(points.shape + np.broadcast_to(0, self.shape[-2:])[key[-2:]].shape, np.nan, self.dtype)
        cells = [(cell, int(point)) for cell, point in np.ndenumerate(points) if point >= 0]
        for start in range(0, len(cells), _BATCH):
            batch = cells[start : start + _BATCH]
            for (cell, _), images in zip(batch, self._read_points(tuple(point for _, point in batch)), strict=True):
                if self._name in images:
                    result[cell] = images[self._name][key[-2:]]
        return result


def image_variables(
    source: Source, run: int, layout: Layout, points: xr.Variable, on_sensor: bool
) -> dict[str, xr.Variable]:
    """Named as "capture_image@525nm", or at the sensor's resolution as "capture_sensor@525nm"."""
    read = _Reader(source, run, on_sensor)
    if on_sensor and not layout.images:
        raise NotFound(f"run {run} has no processed images. Only a run that compared its captures has them.")
    parts = 1
    if on_sensor:
        # Only the daemon knows into how many parts it divides a pixel.
        first = next(
            (int(point) for point in points.values[points.values >= 0] if source.images(run, [int(point)], False)[0]),
            None,
        )
        if first is not None:
            parts = len(read((first,))[0]["object"]) // dict(layout.images)["object"][0]
    kind = "sensor" if on_sensor else "image"
    variables = {}
    sizes: list[tuple[int, ...]] = []
    for name, shape in sorted(layout.images, key=lambda image: image[0] == "object"):
        size = tuple(parts * side for side in shape)
        sizes += [] if size in sizes else [size]
        stem, mark, line = name.partition("@")
        # A design's input may have another grid than its output.
        grid = kind if size == sizes[0] else f"{stem}_{kind}"
        lazy = indexing.LazilyIndexedArray(_Stack(read, name, points.values, size))
        variables[f"{stem}_{kind}{mark}{line}"] = xr.Variable([*points.dims, f"{grid}_row", f"{grid}_column"], lazy)
    return variables
