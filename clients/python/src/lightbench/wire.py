"""The API's messages, from the descriptors that the package was built with."""

import itertools
import os
import weakref
from collections.abc import Iterable, Iterator
from importlib import resources
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from numpy.typing import NDArray

from .errors import BadInput, LinkLost

Message: TypeAlias = Any
PathLike: TypeAlias = str | os.PathLike[str]

PIECE = 1 << 20

_pool = descriptor_pool.DescriptorPool()
_descriptors = resources.files("lightbench").joinpath("api.binpb").read_bytes()
_files = descriptor_pb2.FileDescriptorSet.FromString(_descriptors).file
for _file in _files:
    _pool.Add(_file)


def _messages(package: str) -> SimpleNamespace:
    names = [message.name for file in _files if file.package == package for message in file.message_type]
    found = {name: _pool.FindMessageTypeByName(f"{package}.{name}") for name in names}
    return SimpleNamespace(**{name: message_factory.GetMessageClass(kind) for name, kind in found.items()})


v1 = _messages("lightbench.v1")
device = _messages("lightbench.v1.device")
SERVICES = [service.name for file in _files if file.package == "lightbench.v1" for service in file.service]


def methods(service: str) -> Iterator[tuple[str, str, Message, Message]]:
    """For each: its name, its shape as gRPC names it ("unary_stream"), and the classes of its request and reply."""
    proto = descriptor_pb2.ServiceDescriptorProto()
    descriptor = _pool.FindServiceByName(service)
    descriptor.CopyToProto(proto)
    for method, facts in zip(descriptor.methods, proto.method, strict=True):
        shape = "_".join("stream" if each else "unary" for each in (facts.client_streaming, facts.server_streaming))
        request, reply = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
        yield method.name, shape, request, reply


def to_chunks(array: NDArray[Any], size: int = PIECE) -> Iterator[Message]:
    if array.ndim != 2 or array.size == 0:
        raise BadInput(f"an image has rows and columns, and this array has the shape {array.shape}.")
    data = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data.cast("B")
    rows, columns = array.shape
    for start in range(0, len(data), size):
        yield v1.ArrayChunk(rows=rows, columns=columns, dtype=array.dtype.name, data=bytes(data[start : start + size]))


def to_chunk(array: NDArray[Any]) -> Message:
    return next(to_chunks(array, array.nbytes))


def from_chunks(chunks: Iterable[Message]) -> Iterator[NDArray[Any]]:
    pieces = iter(chunks)
    for first in pieces:
        array = np.empty((first.rows, first.columns), np.dtype(first.dtype).newbyteorder("<"))
        room = array.data.cast("B")
        for piece in itertools.chain([first], pieces):
            data = piece.data
            room[: len(data)] = data
            if not (room := room[len(data) :]):
                break
        else:
            raise LinkLost("an image arrived incomplete. Try again.")
        yield array


def absolute(path: PathLike) -> Path:
    """The daemon has another working folder, and no shell has expanded "~"."""
    return Path(path).expanduser().absolute()


def socket_address(path: Path, owner: object) -> str:
    """A socket's path may have only 107 bytes, however deep its folder. The address holds while `owner` lives."""
    folder = os.open(path.parent, os.O_RDONLY)
    # At exit the owner may still have to say goodbye.
    weakref.finalize(owner, os.close, folder).atexit = False
    return f"unix:/proc/self/fd/{folder}/{path.name}"
