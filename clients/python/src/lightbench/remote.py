"""Reads runs through a daemon."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .link import Link
from .source import Axis, Camera, Column, Layout, RunInfo
from .wire import Message, from_chunks

T = TypeVar("T")


def record_of(kind: type[T], message: Message) -> T:
    """A dataclass, from the message's fields of the same names."""
    values = {}
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        value = getattr(message, field.name)
        container = getattr(field.type, "__origin__", None)
        values[field.name] = container(value) if container else value
    return kind(**values)


def cells_of(column: Message, count: int) -> NDArray[Any]:
    cells = np.array(column.numbers[:], float) if column.numbers else np.full(count, np.nan)
    if not column.texts:
        return cells
    texts = np.array(column.texts[:], object)
    return np.where(texts != "", texts, cells)


class Remote:
    def __init__(self, link: Link) -> None:
        self._link = link

    def runs(self) -> list[RunInfo]:
        return [record_of(RunInfo, run) for run in self._link.stream("Store.ListRuns")]

    def info(self, run: int) -> RunInfo:
        return record_of(RunInfo, self._link.call("Store.GetRun", run=run))

    def layout(self, run: int) -> Layout:
        layout = self._link.call("Exchange.GetLayout", run=run)
        return Layout(
            [Axis(list(axis.names), axis.size) for axis in layout.axes],
            [Column(column.name, column.role, column.unit) for column in layout.columns],
            [Camera(*(getattr(camera, name) for name in Camera._fields)) for camera in layout.cameras],
        )

    def read(self, run: int, columns: Sequence[Column], end: int) -> list[NDArray[Any]]:
        blocks = {column: [np.empty(0)] for column in columns}
        for points in self._link.stream("Store.ReadPoints", run=run, count=end) if end and columns else ():
            for column in points.columns:
                if parts := blocks.get(Column(column.name, column.role, column.unit)):
                    parts.append(cells_of(column, points.count))
        return [np.concatenate(blocks[column]) for column in columns]

    def frame(self, run: int, point: int, camera: Camera, index: int) -> NDArray[np.uint16]:
        (pixels,) = from_chunks(
            self._link.stream("Store.ReadFrame", run=run, point=point, camera=camera.name, index=index)
        )
        return pixels
