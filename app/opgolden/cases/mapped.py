"""A case's files as mapped tensors, read in bounded memory."""

import mmap
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

from opgolden.engine.threads import BLOCK
from opgolden.errors import InvalidInput
from opgolden.tensors.dtypes import Array, TensorSpec, spec_of
from opgolden.tensors.files import load_tensor

_RESIDENT_BYTES = 32 << 20


def mapped(path: Path, spec: TensorSpec) -> Array:
    """The file as this tensor, or an error: nothing is cast or broadcast to fit."""
    if path.suffix == ".bin":
        return load_tensor(path, path.name, spec.dtype, spec.shape)
    array = load_tensor(path, path.name, spec.dtype)
    if array.shape not in (spec.shape, spec.shape or (1,)):  # TTK stores rank 0 with the shape (1,)
        raise InvalidInput("shape_mismatch", path.name, f"must be {spec}; got {spec_of(array)}")
    return array.reshape(spec.shape)


class Pages:
    """Pages that were read count as the process's memory until it gives them back. They stay in the file cache."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        self._maps, bytes_per_element = [], 1
        for array in arrays:
            owner: Any = array
            while owner is not None and not isinstance(owner, mmap.mmap):
                owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
            if owner is not None:
                self._maps.append(owner)
                bytes_per_element += array.itemsize
        self._blocks_per_release = max(_RESIDENT_BYTES // (BLOCK * bytes_per_element), 1)
        self._blocks = count(1)

    def read(self, blocks: int = 1) -> None:
        """Note that this many of the engine's blocks were read, from any thread."""
        if [n for _ in range(blocks) if (n := next(self._blocks)) % self._blocks_per_release == 0]:
            for each in self._maps:
                each.madvise(mmap.MADV_DONTNEED)
