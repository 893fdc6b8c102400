"""Sends a plan or a design, with the files that it names."""

import contextlib
import csv
import io
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import yaml

from .errors import Denied, NotFound
from .link import FileWanted
from .values import spelt_out
from .wire import PathLike

#: A YAML file, or its contents as a dict, whose paths are relative to the working folder.
Document: TypeAlias = PathLike | Mapping[str, Any]
T = TypeVar("T")


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise NotFound(f"cannot read {path}: {error.strerror}. Check the path.") from None


def _names_in(content: bytes, is_yaml: bool) -> set[str]:
    """Every value that could be a file's name."""
    names: set[str] = set()
    with contextlib.suppress(yaml.YAMLError, csv.Error):
        if is_yaml:
            names.update(event.value for event in yaml.parse(content) if isinstance(event, yaml.ScalarEvent))
        else:
            text = content.decode("utf-8-sig", "replace")
            for delimiter in ",;\t|":
                rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
                names.update(cell.strip() for row in rows for cell in row)
    return {name.replace("\\", "/") for name in names}


def send(document: Document, call: Callable[[dict[str, Any]], T]) -> T:
    """Hands `call` the fields of a Source. A daemon that asks for more gets only files that these name."""
    if isinstance(document, Mapping):
        path = str(Path.cwd() / "script.yaml")
        files = {path: yaml.safe_dump(spelt_out(document), sort_keys=False, allow_unicode=True).encode()}
    else:
        path = str(Path(document).expanduser().absolute())
        files = {path: _read(path)}
    named: set[str] = set()
    latest = path
    while True:
        try:
            return call({"path": path, "files": files})
        except FileWanted as wanted:
            folder = os.path.dirname(latest)
            named.update(os.path.join(folder, name) for name in _names_in(files[latest], latest == path))
            latest = wanted.path
        if latest in files or latest not in named:
            raise Denied(f"the daemon asked for {latest}, which {path} does not name. It was not sent.")
        files[latest] = _read(latest)
