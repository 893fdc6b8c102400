"""Calls the twin's C library. Arrays go by their addresses, so this needs neither NumPy nor PyTorch."""

import ctypes
import functools
import json
import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_void_p
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from .errors import NotFound, error_for
from .session import program
from .wire import PathLike

_INTERFACE = 1
_ADDRESSES, _NUMBERS = POINTER(c_void_p), POINTER(c_double)
#: The arguments of the functions that can fail.
_SIGNATURES: dict[str, list[Any]] = {
    "open": [c_char_p, c_char_p, c_char_p, _ADDRESSES],
    "read_layer": [c_void_p, c_int, c_void_p],
    "save": [c_void_p, _ADDRESSES, _NUMBERS, c_char_p],
    "forward": [c_void_p, _ADDRESSES, _NUMBERS, c_char_p, c_bool, c_int, c_void_p, c_void_p, _ADDRESSES],
    "backward": [c_void_p, c_void_p, _ADDRESSES, c_void_p, c_int, POINTER(c_char_p), _NUMBERS],
}


def _raise_failure(failure: Any, *_: Any) -> Any:
    if failure is not None:
        raise error_for(*failure.decode(errors="replace").split("\n", 1))


@functools.cache
def _library() -> ctypes.CDLL:
    path = Path(program("lightbench-twin")).resolve().parents[1] / "lib/lightbench/twin.so"
    library = ctypes.CDLL(str(path)) if path.exists() else None
    if library is None or library.lightbench_twin_interface() != _INTERFACE:
        raise NotFound(f"{path} is absent, or is of another version. Install the programs that go with this package.")
    for name, arguments in _SIGNATURES.items():
        function = getattr(library, "lightbench_twin_" + name)
        function.argtypes, function.restype, function.errcheck = arguments, c_char_p, _raise_failure
    library.lightbench_twin_describe.argtypes, library.lightbench_twin_describe.restype = [c_void_p], c_char_p
    for function in (library.lightbench_twin_close, library.lightbench_twin_release):
        function.argtypes, function.restype = [c_void_p], None
    return library


def _array(kind: Any, values: Sequence[Any]) -> Any:
    return (kind * len(values))(*values)


class Pass:
    """What the twin keeps of a batch, to carry gradients back through it."""

    def __init__(self, handle: c_void_p) -> None:
        self._handle = handle
        weakref.finalize(self, _library().lightbench_twin_release, handle)

    def backward(
        self, by_image: int, by_layer: Sequence[int] | None, by_input: int | None, geometry: Sequence[str]
    ) -> list[float]:
        """Fills the arrays that are given, and returns the gradient for each name in `geometry`."""
        slopes = _array(c_double, [0] * len(geometry))
        layers = None if by_layer is None else _array(c_void_p, by_layer)
        names = _array(c_char_p, [name.encode() for name in geometry])
        _library().lightbench_twin_backward(self._handle, by_image, layers, by_input, len(names), names, slopes)
        return list(slopes)


class Model:
    """A design and a twin. Each array must be dense and of the shape given here: complex64 inputs, or else float32."""

    def __init__(self, design: PathLike, relief: str | None = None, processor: str = "auto") -> None:
        self._arguments = (os.path.abspath(design), relief, processor)
        self._handle = c_void_p()
        words = (os.fsencode(design), relief and relief.encode(), processor.encode())
        _library().lightbench_twin_open(*words, ctypes.byref(self._handle))
        weakref.finalize(self, _library().lightbench_twin_close, self._handle)
        described = json.loads(_library().lightbench_twin_describe(self._handle))
        self.input_shape: tuple[int, ...] = tuple(described["input"])
        self.output_shape: tuple[int, ...] = tuple(described["output"])
        self.layer_shapes: list[tuple[int, ...]] = [tuple(shape) for shape in described["layers"]]
        self.geometry: dict[str, float] = described["geometry"]

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling reads the design's file again."""
        return Model, self._arguments

    def __deepcopy__(self, memo: Any) -> "Model":
        return self

    def read_layer(self, index: int, values: int) -> None:
        _library().lightbench_twin_read_layer(self._handle, index, values)

    def save(self, layers: Sequence[int], geometry: Mapping[str, float], path: PathLike) -> None:
        _library().lightbench_twin_save(self._handle, *self._state(layers, geometry), os.fsencode(path))

    def forward(
        self,
        layers: Sequence[int],
        geometry: Mapping[str, float],
        wavelength: str,
        backward: bool,
        count: int,
        inputs: int,
        images: int,
    ) -> Pass:
        handle = c_void_p()
        light = (wavelength.encode(), backward)
        state = self._state(layers, geometry)
        _library().lightbench_twin_forward(self._handle, *state, *light, count, inputs, images, ctypes.byref(handle))
        return Pass(handle)

    def _state(self, layers: Sequence[int], geometry: Mapping[str, float]) -> tuple[Any, Any]:
        for name in geometry.keys() - self.geometry.keys():
            nearest = get_close_matches(name, self.geometry) or self.geometry
            raise NotFound(f"the design has no '{name}'. It has {', '.join(nearest)}.")
        return _array(c_void_p, layers), _array(c_double, list({**self.geometry, **geometry}.values()))
