"""Reads a data folder, with no daemon. docs/store.md has the format."""

import contextlib
import dataclasses
import itertools
import json
import os
import re
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from . import checksums
from .errors import BadInput, NotFound, StorageError
from .search import Search
from .session import sensor_images
from .source import ArrayAxis, Axis, Camera, Column, Images, Layout, RunInfo

_NEWEST_FORMAT = 3
#: SQLite takes paths of 512 bytes, and needs 8 of them for the name of its journal.
_LONGEST_PATH = 504
#: The columns of each table that its `row_checksum` covers, in order.
_COVERED = {
    "run_records": "points, run, name, kind, planned_points, virtual, submitted, software, plan_path, bench_path, "
    "bench, axes, parent",
    "columns": "run, page, slot, name, role, unit",
    "cameras": 'run, camera, rows, columns, mosaic, bits, pitch, top, "left"',
    "frames": "run, point, camera, position, exposure",
    "images": "run, point, name, rows, columns, data",
    "events": "time, run, actor, action, detail",
}
#: What format 3 added to those.
_ADDED = {"columns": ["derived", "axis", "axis_unit", "axis_values"], "cameras": ["float_unit"]}
_NPY_HEADER = 128
#: A block's Python objects fit the processor's cache.
_BLOCK = 4096


def _damaged(subject: str, defect: str) -> StorageError:
    remedy = "Restore it from a backup, or save all that is sound with 'lightbench backup' or 'export'"
    return StorageError(f"{subject}: {defect}. {remedy}.")


def _printable(value: Any) -> Any:
    """Text is read byte for byte, as its checksum needs. This replaces what is not UTF-8."""
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="surrogateescape").decode(errors="replace")
    return value


def _with_printable_texts(cells: NDArray[Any]) -> NDArray[Any]:
    if cells.dtype != object or all(_printable(cell) == cell for cell in set(cells.tolist()) if isinstance(cell, str)):
        return cells
    return np.array(list(map(_printable, cells)), object)


def _packed(cells: list[Any]) -> NDArray[Any]:
    try:
        # Several times as fast as NumPy's conversion, which would also turn the text "12" into a number.
        return np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
    except struct.error:
        if set(map(type, cells)).isdisjoint((str, bytes)):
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
    # SQLite takes 0 and -0 for equal, and their checksums differ.
    fixed = {term: value for term, value in fixed.items() if value != 0 and value == _printable(value)}
    while fixed:
        changed = " OR ".join(f"{term} IS NOT ?" for term in fixed)
        other = database.execute(f"SELECT {', '.join(fixed)} {rows} AND ({changed})", [*fixed.values()]).fetchone()
        if other is None:
            break
        fixed = {term: value for (term, value), cell in zip(fixed.items(), other, strict=True) if cell == value}
    return fixed


def _row_checksum(database: sqlite3.Connection) -> str:
    """That column's name, or NULL in a store of format 1."""
    return "row_checksum" if database.execute("PRAGMA user_version").fetchone()[0] > 1 else "NULL"


def _added(database: sqlite3.Connection, table: str) -> str:
    """SQL that goes on with a list of columns. They are NULL in a store from before format 3."""
    has_them = database.execute("PRAGMA user_version").fetchone()[0] > 2
    return "".join(f", {name if has_them else 'NULL'}" for name in _ADDED.get(table, []))


def _require_sound(database: sqlite3.Connection, run: int, *tables: str, condition: str = "true") -> None:
    for table in tables:
        covered = _COVERED[table] + _added(database, table)
        query = f"SELECT {_row_checksum(database)}, {covered} FROM {table} WHERE run = ? AND {condition}"
        if any(stored not in (None, checksums.of_row(values)) for stored, *values in database.execute(query, [run])):
            raise _damaged(f"run {run}", f"a row of the table '{table}' does not match its checksum")


def _events(database: sqlite3.Connection, run: int, *actions: str) -> list[tuple[str, str]]:
    """The action and the detail of each, oldest first."""
    condition = f"action IN ({', '.join(map(repr, actions))})"
    _require_sound(database, run, "events", condition=condition)
    query = f"SELECT action, detail FROM events WHERE run = ? AND {condition} ORDER BY event"
    return [(action, _printable(detail)) for action, detail in database.execute(query, [run])]


def _fields(database: sqlite3.Connection, run: int) -> dict[str, str]:
    latest = dict(detail.split("=", 1) for _, detail in _events(database, run, "field"))
    return {name: value for name, value in sorted(latest.items()) if value}


def _rejected(database: sqlite3.Connection, run: int) -> dict[int, str]:
    parts = (detail.partition(": ") for _, detail in _events(database, run, "reject", "restore"))
    return {point: reason for point, reason in {int(point): reason for point, _, reason in parts}.items() if reason}


def _columns(database: sqlite3.Connection, run: int) -> list[Column]:
    """In their stored order. Axes are named as docs/store.md says."""
    _require_sound(database, run, "columns")
    query = f"SELECT name, role, unit{_added(database, 'columns')} FROM columns WHERE run = ? ORDER BY page, slot"
    rows = [tuple(map(_printable, row)) for row in database.execute(query, [run])]
    taken = {row[0] for row in rows}
    axes: dict[tuple[str, str, bytes], ArrayAxis] = {}
    for name, _, _, _, along, unit, places in rows:
        if along is not None and (along, unit, places) not in axes:
            usual = f"{name.partition('.')[0]}.{along}"
            axes[along, unit, places] = ArrayAxis(
                f"{name}.{along}" if usual in taken else usual, unit, len(places) // 8
            )
            taken.add(usual)
    return [Column(name, role, unit, bool(derived), axes.get(tuple(axis))) for name, role, unit, derived, *axis in rows]


def _read_page(database: sqlite3.Connection, run: int, page: int, terms: list[str], count: int) -> list[NDArray[Any]]:
    rows = f"FROM points WHERE run = {run:d} AND page = {page}"
    fixed = _fixed_values(database, terms, rows)
    varying = [term for term in terms if term not in fixed]
    cells = _select(database, [*varying, "point"] if page or not varying else varying, rows)
    found = len(next(iter(cells.values())))
    arrays = [_packed([fixed[term]]).repeat(found) if term in fixed else cells[term] for term in terms]
    if found == count:
        return arrays
    # Every point has a row in the first page, but only as many further pages as it needs.
    if page == 0 or not np.isin(cells["point"], np.arange(count)).all():
        raise _damaged(f"run {run}", "some of its points are missing")
    filled = [np.full(count, np.nan, array.dtype) for array in arrays]
    for target, array in zip(filled, arrays, strict=True):
        target[cells["point"].astype(np.int64)] = array
    return filled


def _check_points(database: sqlite3.Connection, run: int, sums: NDArray[np.uint64]) -> None:
    """The run's checksum is quicker to read than those of its points, which only say where the damage is."""
    (total,) = database.execute("SELECT checksum FROM run_records WHERE run = ?", [run]).fetchone()
    if int(sums.sum()) == total % 2**64:
        return
    (stored,) = _read_page(database, run, 0, [_row_checksum(database)], len(sums))
    wrong = np.flatnonzero(stored != sums & np.uint64(checksums.ROW_MASK))
    if len(wrong):
        # Points that were stored in format 1 may have no checksum of their own.
        where = "" if stored[wrong[0]] != stored[wrong[0]] else f", point {wrong[0]}"
        raise _damaged(f"run {run}{where}", "its values do not match their checksum")


class Folder:
    """Whatever it returns has matched its checksum."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = (path / "lightbench.sqlite").resolve()
        if not self._file.is_file():
            raise NotFound(f"{path} holds no store. Name the data folder, which has lightbench.sqlite.")
        if (length := len(os.fsencode(self._file))) > _LONGEST_PATH:
            raise BadInput(
                f"the path of the store's database is too long: it has {length} bytes, and SQLite takes "
                f"{_LONGEST_PATH}. Move the folder to a shorter path."
            )
        with self._database() as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > _NEWEST_FORMAT:
            raise StorageError(f"the store has format {found}, and this package reads {_NEWEST_FORMAT}. Upgrade it.")

    def _options(self) -> str:
        # SQLite reads a database in WAL mode through two files beside it, which it cannot make in a read-only folder.
        if os.access(self._file.parent, os.W_OK) and os.access(self._file, os.W_OK):
            return "mode=ro"
        if not Path(f"{self._file}-wal").exists():
            return "immutable=1"
        return "mode=ro" if Path(f"{self._file}-shm").exists() else "mode=ro&vfs=unix-none"

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        options = self._options()
        try:
            with contextlib.closing(
                sqlite3.connect(f"{self._file.as_uri()}?{options}", uri=True, timeout=10)
            ) as database:
                database.text_factory = lambda text: text.decode(errors="surrogateescape")
                if "unix-none" in options:
                    # With the database to itself, SQLite keeps the log's index in memory.
                    database.execute("PRAGMA locking_mode = EXCLUSIVE")
                database.execute("BEGIN")
                yield database
        except sqlite3.Error as error:
            raise StorageError(f"{self._file}: {error}. Run 'lightbench verify'.") from None

    def _info(self, database: sqlite3.Connection, run: int) -> RunInfo:
        derived = {"is_virtual": "virtual", "tags": "(SELECT json_group_array(tag) FROM tags WHERE run = r.run)"}
        names = [field.name for field in dataclasses.fields(RunInfo) if field.name != "fields"]
        terms = ", ".join(f"coalesce({derived.get(name, name)}, 0)" for name in names)
        row = database.execute(f"SELECT {terms} FROM run_records r WHERE run = ?", [run]).fetchone()
        if row is None:
            raise NotFound(f"there is no run {run} in {self.path}. runs() lists them.")
        _require_sound(database, run, "run_records")
        record = dict(zip(names, map(_printable, row), strict=True))
        record.update({name: json.loads(record[name]) for name in ("tags", "bench")})
        return RunInfo(**{**record, "is_virtual": bool(record["is_virtual"]), "fields": _fields(database, run)})

    def runs(self, search: Search) -> list[RunInfo]:
        def matches(info: RunInfo) -> bool:
            notes = [note for _, note in _events(database, info.run, "note")] if search.text else []
            return search.matches(info.name, info.status, info.submitted, info.tags, info.fields, notes)

        with self._database() as database:
            numbers = database.execute("SELECT run FROM run_records ORDER BY run DESC").fetchall()
            found = filter(matches, (self._info(database, run) for (run,) in numbers))
            return list(itertools.islice(found, search.newest if search.newest > 0 else None))[::-1]

    def info(self, run: int) -> RunInfo:
        with self._database() as database:
            return self._info(database, run)

    def layout(self, run: int) -> Layout:
        with self._database() as database:
            cameras = f"""SELECT camera, rows, columns, mosaic, bits, pitch, (SELECT max(n) FROM (
                SELECT count(*) n FROM frames WHERE run = ?1 AND camera = c.camera GROUP BY point))
                {_added(database, "cameras")} FROM cameras c WHERE run = ?1 AND frames > 0 ORDER BY camera"""
            images = """SELECT name, rows, columns FROM images
                WHERE rowid IN (SELECT min(rowid) FROM images WHERE run = ? GROUP BY name) ORDER BY rowid"""
            _require_sound(database, run, "run_records", "cameras")
            (axes,) = database.execute("SELECT axes FROM run_records WHERE run = ?", [run]).fetchone()
            return Layout(
                [Axis(**axis) for axis in json.loads(axes)],
                _columns(database, run),
                [Camera(*row) for row in database.execute(cameras, [run])],
                [(name, (rows, columns)) for name, rows, columns in database.execute(images, [run])],
                _rejected(database, run),
            )

    def read(self, run: int, columns: Sequence[Column], end: int) -> list[NDArray[Any]]:
        """A checksum covers all the values of a point, so every column is read."""
        with self._database() as database:
            count = self._info(database, run).points
            stored = _columns(database, run)
            pages: dict[int, list[str]] = {}
            for page, slot in database.execute("SELECT page, slot FROM columns WHERE run = ? ORDER BY 1, 2", [run]):
                pages.setdefault(page, []).append(f"v{slot}")
            arrays = [array for page, terms in pages.items() for array in _read_page(database, run, page, terms, count)]
            _check_points(database, run, checksums.of_points(arrays, count))
        found = {column[:2]: array[:end] for column, array in zip(stored, arrays, strict=True)}
        return [_with_printable_texts(found[column[:2]]) for column in columns]

    def axis(self, run: int, column: Column) -> NDArray[np.float64]:
        with self._database() as database:
            _require_sound(database, run, "columns")
            query = "SELECT axis_values FROM columns WHERE run = ? AND name = ? AND axis IS NOT NULL"
            return np.frombuffer(database.execute(query, [run, column.name]).fetchone()[0]).copy()

    def arrays(self, run: int, column: Column, first: int, cells: NDArray[Any]) -> NDArray[np.float64]:
        assert column.axis is not None
        name = re.sub(rb"[^\w.@-]", lambda letter: b"%%%02X" % ord(letter[0]), column.name.encode()).decode()
        path = self.path / "arrays" / str(run) / f"{name}.npy"
        rows = np.full((len(cells), column.axis.size), np.nan)
        # By the rows of the database, since a crash can leave the file's header behind them.
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(_NPY_HEADER + first * rows[0].nbytes)
            file.readinto(rows.data)
        rows[np.isnan(cells)] = np.nan
        for row in np.flatnonzero(~np.isnan(cells)):
            if checksums.of_array(rows[row]) != cells[row]:
                raise _damaged(str(path), f"the array of point {first + row} is missing or damaged")
        return rows

    def frame(self, run: int, point: int, camera: Camera, index: int) -> NDArray[Any]:
        from numcodecs import blosc

        query = "SELECT position, checksum FROM frames WHERE run = ? AND point = ? AND camera = ? ORDER BY position"
        with self._database() as database:
            _require_sound(database, run, "frames", condition=f"point = {point:d}")
            entries = database.execute(query, [run, point, camera.name]).fetchall()
        if not 0 <= index < len(entries):
            raise NotFound(f"point {point} of run {run} has no frame {index} from {camera.name}.")
        position, checksum = entries[index]
        path = self.path / "frames" / str(run) / camera.name / f"{position}.0.0"
        chunk = path.read_bytes() if path.exists() else b""
        if xxhash.xxh3_64_intdigest(chunk) != checksum % 2**64:
            raise _damaged(str(path), f"the frame of point {point} is missing or damaged")
        pixels = np.empty((camera.rows, camera.columns), camera.dtype)
        blosc.decompress(chunk, pixels)
        return pixels

    def images(self, run: int, points: Sequence[int], on_sensor: bool) -> list[Images]:
        if on_sensor:
            return sensor_images(self.path, run, points)

        def images_of(point: int) -> Images:
            _require_sound(database, run, "images", condition=f"point = {point:d}")
            rows = database.execute(
                "SELECT name, data, rows, columns FROM images WHERE run = ? AND point = ?", [run, point]
            )
            return {name: np.frombuffer(data, "<f4").reshape(shape) for name, data, *shape in rows}

        with self._database() as database:
            return list(map(images_of, points))
