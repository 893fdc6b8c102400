"""Reads a data folder, with no daemon. docs/store.md has the format."""

import contextlib
import dataclasses
import itertools
import json
import os
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from .errors import NotFound, StorageError
from .source import Axis, Camera, Column, Layout, RunInfo

_FORMAT = 1
#: A block's Python objects fit the processor's cache.
_BLOCK = 4096


def _packed(cells: list[Any]) -> NDArray[Any]:
    try:
        # Several times as fast as NumPy's conversion, which would also turn the text "12" into a number.
        return np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
    except struct.error:
        if str not in set(map(type, cells)):
            return np.array(cells, float)
        return np.array([np.nan if cell is None else cell for cell in cells], object)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / "lightbench.sqlite").is_file():
            raise NotFound(f"{path} holds no store. Name the data folder, which has lightbench.sqlite.")
        with self._database() as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
        if found != _FORMAT:
            raise StorageError(f"the store has format {found}, and this package reads {_FORMAT}. Upgrade it.")

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        file = self.path / "lightbench.sqlite"
        # SQLite reads a database in WAL mode through files beside it, which an archive cannot take.
        archived = not os.access(self.path, os.W_OK) and not Path(f"{file}-wal").exists()
        address = f"{file.as_uri()}?{'immutable=1' if archived else 'mode=ro'}"
        try:
            with contextlib.closing(sqlite3.connect(address, uri=True, timeout=10)) as database:
                database.text_factory = lambda text: text.decode(errors="replace")
                database.execute("BEGIN")
                yield database
        except sqlite3.Error as error:
            raise StorageError(f"{file}: {error}. Run 'lightbench verify'.") from None

    def _infos(self, condition: str, *arguments: int) -> list[RunInfo]:
        derived = {"is_virtual": "virtual", "tags": "(SELECT json_group_array(tag) FROM tags WHERE run = r.run)"}
        names = [field.name for field in dataclasses.fields(RunInfo)]
        terms = ", ".join(f"coalesce({derived.get(name, name)}, 0)" for name in names)
        with self._database() as database:
            rows = database.execute(f"SELECT {terms} FROM run_records r WHERE {condition} ORDER BY run", arguments)
            records = [dict(zip(names, row, strict=True)) for row in rows]
        for record in records:
            record.update({name: json.loads(record[name]) for name in ("tags", "bench")})
            record["is_virtual"] = bool(record["is_virtual"])
        return [RunInfo(**record) for record in records]

    def runs(self) -> list[RunInfo]:
        return self._infos("true")

    def info(self, run: int) -> RunInfo:
        found = self._infos("run = ?", run)
        if not found:
            raise NotFound(f"there is no run {run} in {self.path}. runs() lists them.")
        return found[0]

    def layout(self, run: int) -> Layout:
        cameras = """SELECT camera, rows, columns, mosaic, bits, pitch, (SELECT max(n) FROM (
            SELECT count(*) n FROM frames WHERE run = ?1 AND camera = c.camera GROUP BY point))
            FROM cameras c WHERE run = ?1 AND frames > 0 ORDER BY camera"""
        with self._database() as database:
            (axes,) = database.execute("SELECT axes FROM run_records WHERE run = ?", [run]).fetchone()
            columns = database.execute("SELECT name, role, unit FROM columns WHERE run = ? ORDER BY page, slot", [run])
            return Layout(
                [Axis(**axis) for axis in json.loads(axes)],
                [Column(*row) for row in columns],
                [Camera(*row) for row in database.execute(cameras, [run])],
            )

    def _read(self, run: int, columns: Sequence[Column], count: int, which: str, argument: Any) -> list[NDArray[Any]]:
        found: dict[Column, NDArray[Any]] = {}
        with self._database() as database:
            pages: dict[int, dict[int, Column]] = {}
            listing = "SELECT page, slot, name, role, unit FROM columns WHERE run = ?"
            for page, slot, *column in database.execute(listing, [run]):
                if Column(*column) in columns:
                    pages.setdefault(page, {})[slot] = Column(*column)
            for page, slots in pages.items():
                # A point has a row in every page up to its last value, so only later pages can have gaps.
                terms = [f"v{slot}" for slot in slots] + (["point"] if page else [])
                query = f"SELECT {', '.join(terms)} FROM points WHERE run = ? AND page = ? AND {which} ORDER BY point"
                cells = itertools.chain.from_iterable(database.execute(query, [run, page, argument]))
                blocks: list[list[NDArray[Any]]] = [[np.empty(0)] for _ in terms]
                while block := list(itertools.islice(cells, _BLOCK * len(terms))):
                    for position, parts in enumerate(blocks):
                        parts.append(_packed(block[position :: len(terms)]))
                arrays = [np.concatenate(parts) for parts in blocks]
                if page:
                    points = arrays.pop().astype(np.int64)
                    rows = points if argument == count else np.searchsorted(json.loads(argument), points)
                    for position, array in enumerate(arrays):
                        arrays[position] = np.full(count, np.nan, array.dtype)
                        arrays[position][rows] = array
                elif len(arrays[0]) != count:
                    raise StorageError(f"points of run {run} are missing. Run 'lightbench verify'.")
                found.update(zip(slots.values(), arrays, strict=True))
        return [found[column] for column in columns]

    def read(self, run: int, columns: Sequence[Column], end: int) -> list[NDArray[Any]]:
        return self._read(run, columns, end, "point < ?", end)

    def read_at(self, run: int, columns: Sequence[Column], points: NDArray[np.int64]) -> list[NDArray[Any]]:
        # Looking a point up costs several times as much as passing over it.
        if len(points) > max(_BLOCK, points.max(initial=0) // 4):
            return [array[points] for array in self.read(run, columns, int(points.max()) + 1)]
        distinct, order = np.unique(points, return_inverse=True)
        which = "point IN (SELECT value FROM json_each(?))"
        arrays = self._read(run, columns, len(distinct), which, json.dumps(distinct.tolist()))
        return [array[order] for array in arrays]

    def frame(self, run: int, point: int, camera: Camera, index: int) -> NDArray[np.uint16]:
        from numcodecs import blosc

        query = "SELECT position, checksum FROM frames WHERE run = ? AND point = ? AND camera = ? ORDER BY position"
        with self._database() as database:
            entries = database.execute(query, [run, point, camera.name]).fetchall()
        if not 0 <= index < len(entries):
            raise NotFound(f"point {point} of run {run} has no frame {index} from {camera.name}.")
        position, checksum = entries[index]
        path = self.path / "frames" / str(run) / camera.name / f"{position}.0.0"
        chunk = path.read_bytes() if path.exists() else b""
        if xxhash.xxh3_64_intdigest(chunk) != checksum % 2**64:
            raise StorageError(f"{path}: the frame of point {point} is missing or damaged. Restore it from a backup.")
        pixels = np.empty((camera.rows, camera.columns), np.uint16)
        blosc.decompress(chunk, pixels)
        return pixels
