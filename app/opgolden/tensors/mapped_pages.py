"""Reading mapped files in bounded memory. Pages that were read count as the process's until it gives them back."""

import mmap
from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import numpy as np

from opgolden.tensors.dtypes import Array

_RESIDENT_BYTES = 32 << 20
_LARGEST_PAGE = 2 << 20  # what Linux may map to read one byte of a file


class Pages:
    """Gives back the pages behind some arrays as they are read, a block at a time. They stay in the file cache."""

    def __init__(self, arrays: Iterable[Array], block: int) -> None:
        mapped = [(file, array.itemsize) for array in arrays if (file := _large_mapping(array))]
        self._files = [file for file, _ in mapped]
        self._blocks_per_release = max(_RESIDENT_BYTES // (block * sum(size for _, size in mapped) or 1), 1)
        self._blocks = count(1)

    def block_read(self) -> None:
        """Any thread may call this."""
        if next(self._blocks) % self._blocks_per_release == 0:
            for file in self._files:
                file.madvise(mmap.MADV_DONTNEED)


def gathered(array: Array, take: Callable[[Array], Array], positions: Array) -> Array:
    """`take(positions)`, which reads `array`. A few hundred scattered positions would otherwise map all of it."""
    if array.nbytes <= _RESIDENT_BYTES or not positions.size or (file := _large_mapping(array)) is None:
        return take(positions)
    step, parts = _RESIDENT_BYTES // _LARGEST_PAGE, []
    for start in range(0, positions.size, step):
        parts.append(take(positions[start : start + step]))
        file.madvise(mmap.MADV_DONTNEED)
    return np.concatenate(parts, dtype=parts[0].dtype)


def _large_mapping(array: Array) -> mmap.mmap | None:
    """Only a read-only one: a private mapping would lose its changes with its pages."""
    owner: Any = array
    while owner is not None and not isinstance(owner, mmap.mmap):
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return owner if owner is not None and len(owner) > _LARGEST_PAGE and memoryview(owner).readonly else None
