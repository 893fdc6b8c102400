"""The checksums of a store, as docs/store.md defines them."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

#: The bits of a sum that the column `row_checksum` keeps.
ROW_MASK = 2**32 - 1

_SECRET = np.uint64(0x1CAD21F72C81017C ^ 0xDB979083E96DD4DE)
_PRIME = np.uint64(0x9FB21C651E98DF25)
#: The arrays of a block fit the processor's cache.
_BLOCK = 16384


def _rotated(words: NDArray[np.uint64], bits: int) -> NDArray[np.uint64]:
    return words << np.uint64(bits) | words >> np.uint64(64 - bits)


def xxh3_of_numbers(numbers: NDArray[np.float64], seeds: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """XXH3's case for eight bytes, for a whole array. A call to the library for each would triple a read's time."""
    seeds = seeds ^ seeds.astype(np.uint32).byteswap().astype(np.uint64) << np.uint64(32)
    words = _rotated(numbers.view(np.uint64), 32) ^ (_SECRET - seeds)
    words ^= _rotated(words, 49) ^ _rotated(words, 24)
    words *= _PRIME
    words ^= (words >> np.uint64(35)) + np.uint64(8)
    words *= _PRIME
    words ^= words >> np.uint64(28)
    return words


def _of_value(value: Any, seed: int) -> int:
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    elif value is None or value != value:
        return 0
    elif not isinstance(value, bytes):
        value = struct.pack("<d", value)
    return int(xxhash.xxh3_64_intdigest(value, seed))


def of_row(values: Iterable[Any]) -> int:
    return sum(_of_value(value, index) for index, value in enumerate(values)) & ROW_MASK


def of_array(values: NDArray[np.float64]) -> int:
    """What `points` holds in an array's place."""
    return int(xxhash.xxh3_64_intdigest(values.data)) >> 11


def of_points(columns: Sequence[NDArray[Any]], count: int) -> NDArray[np.uint64]:
    """The sum for each of a run's points, from all its columns in their stored order."""
    sums = np.zeros(count, np.uint64)
    for first in range(0, count, _BLOCK):
        block = slice(first, min(count, first + _BLOCK))
        points = np.arange(block.start, block.stop, dtype=np.uint64) << np.uint64(16)
        for index, column in enumerate(columns):
            cells, seeds = column[block], points | np.uint64(index)
            if cells.dtype == object:
                sums[block] += np.array(list(map(_of_value, cells.tolist(), seeds.tolist())), np.uint64)
            else:
                sums[block] += xxh3_of_numbers(cells, seeds) * ~np.isnan(cells)
    return sums
