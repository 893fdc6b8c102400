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


def _select(database: sqlite3.Connection, terms: list[str], rows: str) -> dict[str, NDArray[Any]]:
    cells = itertools.chain.from_iterable(database.execute(f"SELECT {', '.join(terms)} {rows} ORDER BY point"))
    blocks: dict[str, list[NDArray[Any]]] = {term: [np.empty(0)] for term in terms}
    while block := list(itertools.islice(cells, _BLOCK * len(terms))):
        for position, parts in enumerate(blocks.values()):
            parts.append(_packed(block[position :: len(terms)]))
    return {term: np.concatenate(parts) for term, parts in blocks.items()}


def _fixed_values(database: sqlite3.Connection, terms: list[str], rows: str) -> dict[str, Any]:
    """Those columns that never change, which SQLite confirms far sooner than Python could fetch them."""
    ends = f"SELECT {', '.join(terms)} {rows} ORDER BY point"
    sample = [*database.execute(f"{ends} LIMIT 16"), *database.execute(f"{ends} DESC LIMIT 16")]
    fixed = {term: cells[0] for term, *cells in zip(terms, *sample, strict=True) if len(set(cells)) == 1}
    while fixed:
        changed = " OR ".join(f"{term} IS NOT ?" for term in fixed)
        other = database.execute(f"SELECT {', '.join(fixed)} {rows} AND ({changed})", [*fixed.values()]).fetchone()
        if other is None:
            break
        same = {term: value for (term, value), cell in zip(fixed.items(), other, strict=True) if cell == value}
        # Text that is not UTF-8 can differ for SQLite alone.
        fixed = same if len(same) < len(fixed) else {}
    return fixed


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

    def read(self, run: int, columns: Sequence[Column], end: int) -> list[NDArray[Any]]:
        return self._read(run, columns, np.arange(end), f"point < {end:d}")

    def read_at(self, run: int, columns: Sequence[Column], points: NDArray[np.int64]) -> list[NDArray[Any]]:
        # Looking a point up costs several times as much as passing over it.
        if len(points) > max(_BLOCK, points.max(initial=0) // 4):
            return [array[points] for array in self.read(run, columns, int(points.max()) + 1)]
        distinct, order = np.unique(points, return_inverse=True)
        which = f"point IN (SELECT value FROM json_each('{distinct.tolist()}'))"
        return [array[order] for array in self._read(run, columns, distinct, which)]

    def _read(self, run: int, columns: Sequence[Column], points: NDArray[np.int64], which: str) -> list[NDArray[Any]]:
        """`which` is the condition that selects `points`."""
        found: dict[Column, NDArray[Any]] = {}
        with self._database() as database:
            pages: dict[int, dict[str, Column]] = {}
            listing = "SELECT page, slot, name, role, unit FROM columns WHERE run = ?"
            for page, slot, *column in database.execute(listing, [run]):
                if Column(*column) in columns:
                    pages.setdefault(page, {})[f"v{slot}"] = Column(*column)
            for page, wanted in pages.items():
                rows = f"FROM points WHERE run = {run:d} AND page = {page} AND {which}"
                fixed = _fixed_values(database, list(wanted), rows)
                terms = [term for term in wanted if term not in fixed]
                # Every point has a row in the first page, but only as many further pages as it needs.
                cells = _select(database, [*terms, "point"] if page or not terms else terms, rows)
                count = len(next(iter(cells.values())))
                if count != len(points) and page == 0:
                    raise StorageError(f"points of run {run} are missing. Run 'lightbench verify'.")
                for term, column in wanted.items():
                    found[column] = array = _packed([fixed[term]]).repeat(count) if term in fixed else cells[term]
                    if count != len(points):
                        found[column] = np.full(len(points), np.nan, array.dtype)
                        found[column][np.searchsorted(points, cells["point"])] = array
        return [found[column] for column in columns]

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
