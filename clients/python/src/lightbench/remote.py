"""Reads runs through a daemon."""

import dataclasses
import itertools
import types
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .link import Link
from .search import Search
from .source import ArrayAxis, Axis, Camera, Column, Images, Layout, RunInfo
from .wire import Message, from_chunks

T = TypeVar("T")


def record_of(kind: type[T], message: Message) -> T:
    """A dataclass, from the message's fields of the same names. One that may be None is so where it is unset."""
    values = {}
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        value = getattr(message, field.name)
        container = getattr(field.type, "__origin__", None)
        is_unset = isinstance(field.type, types.UnionType) and not message.HasField(field.name)
        values[field.name] = None if is_unset else container(value) if container else value
    return kind(**values)


def column_of(message: Message) -> Column:
    axis = ArrayAxis(message.axis.name, message.axis.unit, message.axis.size) if message.HasField("axis") else None
    return Column(message.name, message.role, message.unit, message.derived, axis)


def _camera_of(message: Message) -> Camera:
    unit = message.float_unit if message.HasField("float_unit") else None
    return Camera(*(getattr(message, name) for name in Camera._fields))._replace(float_unit=unit)


def cells_of(column: Message, count: int) -> NDArray[Any]:
    if column.has_array:
        return np.where(column.has_array[:], 1.0, np.nan)
    cells = np.array(column.numbers[:], float) if column.numbers else np.full(count, np.nan)
    if not column.texts:
        return cells
    texts = np.array(column.texts[:], object)
    return np.where(texts != "", texts, cells)


class Remote:
    def __init__(self, link: Link) -> None:
        self._link = link

    def runs(self, search: Search) -> list[RunInfo]:
        return [record_of(RunInfo, run) for run in self._link.stream("Store.ListRuns", **vars(search))]

    def info(self, run: int) -> RunInfo:
        return record_of(RunInfo, self._link.call("Store.GetRun", run=run))

    def layout(self, run: int) -> Layout:
        layout = self._link.call("Exchange.GetLayout", run=run)
        return Layout(
            [Axis(list(axis.names), axis.size) for axis in layout.axes],
            list(map(column_of, layout.columns)),
            list(map(_camera_of, layout.cameras)),
            [(image.name, (image.rows, image.columns)) for image in layout.images],
            dict(layout.rejected),
        )

    def read(self, run: int, columns: Sequence[Column], end: int) -> list[NDArray[Any]]:
        blocks = {column[:2]: [np.empty(0)] for column in columns}
        for points in self._link.stream("Store.ReadPoints", run=run, count=end) if end and columns else ():
            for column in points.columns:
                if parts := blocks.get((column.name, column.role)):
                    parts.append(cells_of(column, points.count))
        return [np.concatenate(blocks[column[:2]]) for column in columns]

    def axis(self, run: int, column: Column) -> NDArray[np.float64]:
        (places,) = from_chunks(self._link.stream("Store.ReadAxis", run=run, name=column.name))
        return places.ravel()

    def arrays(self, run: int, column: Column, first: int, cells: NDArray[Any]) -> NDArray[np.float64]:
        chunks = self._link.stream("Store.ReadArrays", run=run, name=column.name, first=first, count=len(cells))
        (rows,) = from_chunks(chunks)
        return rows

    def frame(self, run: int, point: int, camera: Camera, index: int) -> NDArray[Any]:
        (pixels,) = from_chunks(
            self._link.stream("Store.ReadFrame", run=run, point=point, camera=camera.name, index=index)
        )
        return pixels

    def images(self, run: int, points: Sequence[int], on_sensor: bool) -> list[Images]:
        def images_of(point: int) -> Images:
            pieces = self._link.stream("Exchange.ReadImages", run=run, point=point, at_sensor_resolution=on_sensor)
            named = itertools.groupby(pieces, lambda piece: piece.name)
            return {name: next(from_chunks(piece.chunk for piece in own)) for name, own in named}

        return list(map(images_of, points))
