"""No result replaces a file that this package has read, or a file of a store. The programs keep the same rule."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import yaml

from .errors import BadInput, StorageError

#: What a data folder keeps for itself. docs/store.md lists them.
_STORE_NAMES = {
    *(f"lightbench.sqlite{ending}" for ending in ("", "-wal", "-shm", "-journal")),
    *("lightbench.sock", "frames", "arrays", "reserve", "lock", "virtual", "console", "access", "lights"),
}
_inputs: set[Path] = set()


def read_input(path: Path) -> bytes:
    content = path.read_bytes()
    _inputs.add(path.absolute())
    return content


def with_whole_files(names: Iterable[str]) -> set[str]:
    """Adds the file of each name that could be a part of one, as in "layers.mat:second"."""
    return {name[: colon.start()] for name in names for colon in re.finditer(r":(?=[^\s])|$", name)}


def values_in_yaml(content: bytes) -> set[str]:
    values: set[str] = set()
    with contextlib.suppress(yaml.YAMLError):
        values.update(event.value for event in yaml.parse(content) if isinstance(event, yaml.ScalarEvent))
    return with_whole_files(values)


def _with_named_files(documents: Iterable[Path]) -> set[Path]:
    found: set[Path] = set()
    waiting = list(documents)
    while waiting:
        path = waiting.pop()
        if not os.path.isfile(path) or path.resolve() in found:
            continue
        found.add(path.resolve())
        if path.suffix.lower() in (".yaml", ".yml") and os.access(path, os.R_OK):
            waiting += (path.parent / name.replace("\\", "/") for name in values_in_yaml(path.read_bytes()))
    return found


def _belongs_to_store(path: Path) -> bool:
    target = path.resolve()
    parts = [part for each in (Path(os.path.abspath(path)), target) for part in (each, *each.parents)]
    if any(part.name in _STORE_NAMES and os.path.exists(part.parent / "lightbench.sqlite") for part in parts):
        return True
    # A store's frames and its database may have been moved to another disk, with a link left in their place.
    if os.path.exists(target.parent / ".zarray"):
        return True
    if not target.is_file():
        return False
    with target.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


def write_result(path: Path, content: bytes, documents: Iterable[Path] = ()) -> None:
    """Replaces `path` in one step. `documents` are YAML files that a daemon read, with the files that they name."""
    try:
        if _belongs_to_store(path):
            raise BadInput(f"{path}: the result would replace a store's own file, or lie among them. Rename it.")
        if path.is_file() and any(map(path.samefile, _with_named_files([*_inputs, *documents]))):
            raise BadInput(f"{path}: the result would replace this input. Choose another name for it.")
        # Renaming would replace a device or a pipe, or the file that /dev/stdout is sent to, rather than write to it.
        if (path.exists() and not path.is_file()) or (path.is_relative_to("/dev") and path.is_symlink()):
            path.write_bytes(content)
            return
        draft = Path(f"{path.resolve()}.part{os.getpid()}")
        try:
            draft.write_bytes(content)
            draft.replace(path.resolve())
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}. Choose another place.") from None
