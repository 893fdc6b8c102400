"""Sends a plan or a design, with the files that it names."""

import contextlib
import csv
import io
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import yaml

from .citing import cite_keys
from .errors import BadInput, Denied, LightbenchError, NotFound
from .link import FileWanted
from .overwrite import read_input, values_in_yaml, with_whole_files
from .values import spelt_out
from .wire import PathLike, absolute

#: A YAML file, or its contents as a dict, whose paths are relative to the working folder.
Document: TypeAlias = PathLike | Mapping[str, Any]
T = TypeVar("T")
_TABLE_ENCODINGS = ("utf-8-sig", "utf-16", "cp1252")
_IMAGES = (".png", ".tif", ".tiff", ".pgm", ".npy", ".bmp", ".dng", ".npz", ".mat", ".h5", ".hdf5")


def _read(path: str) -> bytes:
    try:
        return read_input(Path(path))
    except OSError as error:
        raise NotFound(f"cannot read {path}: {error.strerror}. Check the path.") from None


def _names_in(content: bytes, is_yaml: bool) -> set[str]:
    """Every value that could be a file's name."""
    names = values_in_yaml(content) if is_yaml else set()
    # The daemon tells a table's encoding, so a name in any of these counts.
    for text in () if is_yaml else {content.decode(encoding, "replace") for encoding in _TABLE_ENCODINGS}:
        with contextlib.suppress(csv.Error):
            for delimiter in ",;\t|":
                rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
                names.update(with_whole_files(cell.strip() for row in rows for cell in row))
    # An empty cell, or a "/" that stands for one, does not name a folder.
    return {name.replace("\\", "/") for name in names if name.strip("/\\.")}


def _images_in(folder: str) -> Iterator[str]:
    """Those that a data set would take."""
    for name in os.listdir(folder):
        if name.startswith("."):
            continue
        if os.path.isdir(path := os.path.join(folder, name)):
            yield from _images_in(path)
        elif name.lower().endswith(_IMAGES):
            yield path


def _files_for(wanted: str, named: set[str]) -> dict[str, bytes]:
    if os.path.isdir(wanted):
        images = list(_images_in(wanted))
        # The listing tells the daemon that it has the whole folder.
        listing = "".join(f"{Path(image).relative_to(wanted).as_posix()}\n" for image in images).encode()
        return {os.path.join(wanted, ""): listing, **{image: _read(image) for image in images}} if images else {}
    # The daemon starts again with each answer, so a table's thousand images go together.
    ending = os.path.splitext(wanted)[1]
    alike = (each for each in named if ending and each.endswith(ending) and os.path.isfile(each))
    return {each: _read(each) for each in {wanted, *alike}}


def send(document: Document, call: Callable[[dict[str, Any]], T], name_of_dict: str = "script.yaml") -> T:
    """Hands `call` the fields of a Source. A daemon that asks for more gets only files that these name."""
    if isinstance(document, Mapping):
        path = str(Path.cwd() / name_of_dict)
        files = {path: yaml.safe_dump(spelt_out(document), sort_keys=False, allow_unicode=True).encode()}
    else:
        path = str(absolute(document))
        files = {path: _read(path)}
    named: set[str] = set()
    unsearched = [path]
    while True:
        try:
            return call({"path": path, "files": files})
        except FileWanted as failure:
            wanted = failure.path
        except LightbenchError as error:
            if isinstance(document, Mapping):
                cite_keys(error, path, files[path])
            raise
        while wanted not in named and unsearched:
            sent = unsearched.pop(0)
            named.update(os.path.join(os.path.dirname(sent), name) for name in _names_in(files[sent], sent == path))
        if wanted in files or wanted not in named:
            raise Denied(f"the daemon asked for {wanted}, which {path} does not name. It was not sent.")
        more = {name: content for name, content in _files_for(wanted, named).items() if name not in files}
        if not more:
            raise BadInput(f"{wanted} is a folder, and not a data set. Name a file, or a folder of images.")
        files.update(more)
        unsearched += (name for name in more if not name.lower().endswith(("/", *_IMAGES)))
