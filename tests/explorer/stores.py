"""Reads data folders with SQLite alone, and remembers all that they have ever held."""

import contextlib
import math
import shutil
import sqlite3
import struct
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

DATABASE = "lightbench.sqlite"


def on_monotonic_clock(wall_time):
    readings = [(time.monotonic(), time.time(), time.monotonic()) for _ in range(3)]
    before, wall, _ = min(readings, key=lambda reading: reading[2] - reading[0])
    return wall_time - wall + before


@dataclass
class Point:
    results: dict = field(default_factory=dict)
    about: dict = field(default_factory=dict)
    frames: list = field(default_factory=list)
    seen: float = field(default_factory=time.monotonic)

    @property
    def time(self):
        return on_monotonic_clock(self.about.get("time", 0))


@dataclass(frozen=True)
class Run:
    number: int
    kind: str
    status: str
    message: str
    points: int
    submitted: float
    is_derived: bool

    @property
    def may_act(self):
        return self.status in ("running", "queued") or (self.status == "paused" and "operator" in self.message)


class Store:
    def __init__(self, folder):
        self.folder = folder
        self.runs = {}
        self.actors = set()
        self.ledger = defaultdict(dict)  # By run and point, as each was first seen.
        self.readable = True
        # What the explorer itself has done to it.
        self.destroyed = math.inf
        self.frames_lost = -math.inf
        self.flipped = set()
        self._remains = None

    @property
    def exists(self):
        return self.destroyed == math.inf

    @property
    def is_sound(self):
        return self.exists and self.frames_lost == -math.inf and not self.flipped

    def _connect(self):
        # Any other way of opening a closed store would leave files beside it.
        how = "mode=ro" if (self.folder / f"{DATABASE}-wal").exists() else "immutable=1"
        return sqlite3.connect(f"file:{self.folder / DATABASE}?{how}", uri=True, isolation_level=None)

    @contextlib.contextmanager
    def _snapshot(self):
        database = self._remains or self._connect()
        try:
            database.execute("BEGIN")
            yield database
        finally:
            database.rollback() if self._remains else database.close()

    def read(self):
        """A store that is being made or recovered may be unreadable for a moment."""
        if not self.exists and not self._remains:
            return
        try:
            with self._snapshot() as database:
                fields = "run, kind, status, message, points, submitted, parent IS NOT NULL"
                runs = {row[0]: Run(*row) for row in database.execute(f"SELECT {fields} FROM run_records")}
                for run in runs.values():
                    if run.points > len(known := self.ledger[run.number]):
                        new = self._points(database, run.number, len(known))
                        known.update(item for item in new.items() if self.exists or item[1].time < self.destroyed)
                self.actors = {actor for (actor,) in database.execute("SELECT DISTINCT actor FROM events")}
            self.runs, self.readable = runs, True
        except sqlite3.Error:
            self.readable = False

    @staticmethod
    def _points(database, run, first):
        points = defaultdict(Point)
        among = "WHERE run = ? AND point >= ?"
        for point, name, role, value in database.execute(
            f"SELECT point, name, role, value FROM point_values {among} AND role != 'asked'", (run, first)
        ):
            (points[point].results if role == "result" else points[point].about)[name] = value
        for point, camera, at in database.execute(f"SELECT point, camera, position FROM frames {among}", (run, first)):
            points[point].frames.append(Path("frames", str(run), camera, f"{at}.0.0"))
        return dict(sorted(points.items()))

    def points(self, run):
        """As they are now, or None if they cannot be read."""
        with contextlib.suppress(sqlite3.Error), self._snapshot() as database:
            return self._points(database, run, 0)

    def kept_files(self, run):
        with contextlib.suppress(sqlite3.Error), self._snapshot() as database:
            rows = database.execute("SELECT path, bytes FROM files JOIN contents USING (key) WHERE run = ?", (run,))
            return {Path(path).name: content for path, content in rows}
        return {}

    def destroy(self):
        """The database stays open here, which shows what a daemon goes on writing to it."""
        with contextlib.suppress(sqlite3.Error):
            self._remains = self._connect()
            self.read()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.destroyed = time.monotonic()

    def lose_frames(self, only_one):
        if only_one:
            for path in sorted(self.folder.glob("frames/*/*/[0-9]*"))[:1]:
                path.unlink(missing_ok=True)
        else:
            shutil.rmtree(self.folder / "frames", ignore_errors=True)
        self.frames_lost = time.monotonic()

    def flip_bit(self, name):
        """In the first stored value of that name."""
        places = [(run, at) for run, points in self.ledger.items() for at in points if name in points[at].results]
        for run, point in places[:1]:
            (bits,) = struct.unpack("Q", struct.pack("d", self.ledger[run][point].results[name]))
            (wrong,) = struct.unpack("d", struct.pack("Q", bits ^ 1 << 50))
            self.flipped.add(run)
            with (
                contextlib.suppress(sqlite3.Error),
                contextlib.closing(sqlite3.connect(self.folder / DATABASE)) as file,
            ):
                query = "SELECT page, slot FROM columns WHERE run = ? AND name = ? AND role = 'result'"
                for page, slot in file.execute(query, (run, name)).fetchall():
                    change = f"UPDATE points SET v{slot} = ? WHERE run = ? AND page = ? AND point = ?"
                    file.execute(change, (wrong, run, page, point))
                file.commit()

    def close(self):
        if self._remains:
            self._remains.close()
