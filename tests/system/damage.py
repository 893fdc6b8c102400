"""Ways to damage a data folder that no daemon has open."""

import contextlib
import os
import sqlite3
import struct
import tarfile
from pathlib import Path

STORES = Path(__file__).parent / "stores"
#: Root writes to read-only files unless it gives up that right.
WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def unpack(lab, name):
    with tarfile.open(STORES / f"{name}.tar.gz") as archive:
        archive.extractall(lab.data)


def tamper(lab, statement, *arguments):
    with contextlib.closing(sqlite3.connect(lab.data / "lightbench.sqlite")) as database, database:
        return database.execute(statement, arguments).fetchall()


def flip_bit(lab, stored):
    """In the database file itself, wherever it has these bytes or this number."""
    found = stored if isinstance(stored, bytes) else struct.pack(">d", stored)
    tamper(lab, "PRAGMA wal_checkpoint(TRUNCATE)")
    path = lab.data / "lightbench.sqlite"
    assert found in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(found, found[:-1] + bytes([found[-1] ^ 1])))


def leaves_of(lab, table):
    """The numbers of its pages, in the order of its keys, each with its count of rows."""
    return tamper(lab, "SELECT pageno, ncell FROM dbstat WHERE name = ? AND pagetype = 'leaf' ORDER BY path", table)


def lose_page(lab, page):
    [(size,)] = tamper(lab, "PRAGMA page_size")
    with (lab.data / "lightbench.sqlite").open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
