"""The patterns of a sequence, as a projector's driver gets them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import wire
from ..wire import Message


class Patterns(Sequence[NDArray[np.bool_]]):
    """Each is placed on the whole mirror array only when it is asked for, since hundreds would fill the memory."""

    def __init__(self, chunks: Iterable[Message], shape: tuple[int, int]) -> None:
        self._shape = shape
        self._placed = [(part > 0, self._corner) for part in wire.from_chunks(self._unwrapped(chunks))]

    def _unwrapped(self, chunks: Iterable[Message]) -> Iterator[Message]:
        for chunk in chunks:
            self.output: str = chunk.output
            self.period: float = chunk.period
            self._corner: tuple[int, int] = chunk.top, chunk.left
            yield chunk.pattern

    def __len__(self) -> int:
        return len(self._placed)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        part, (top, left) = self._placed[index]
        pattern = np.zeros(self._shape, np.bool_)
        pattern[top : top + part.shape[0], left : left + part.shape[1]] = part
        return pattern
