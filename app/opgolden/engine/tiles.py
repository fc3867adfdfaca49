"""Boxes that are compact both in row-major order and in a transposed input's own order."""

import math
from collections.abc import Sequence

from opgolden.tensors.dtypes import Array, Shape


class Tiling:
    """A row-major block takes a few bytes from each of a transposed input's cache lines. A tile uses them whole."""

    def __init__(self, shape: Shape, order: Sequence[int], size: int) -> None:
        self.order = order
        self._extents = [1] * len(shape)
        # First a run along the input's nearest axes, then the rest of a block along the output's.
        for axes, room in ((reversed(order), math.isqrt(size)), (reversed(range(len(shape))), size)):
            for axis in axes:
                others = math.prod(self._extents) // self._extents[axis]
                self._extents[axis] = min(shape[axis], max(room // others, self._extents[axis]))
        self._counts = [-(-length // extent) for length, extent in zip(shape, self._extents, strict=True)]
        self.count = math.prod(self._counts)

    def part(self, array: Array, tile: int) -> Array:
        """A view of one tile, with its axes in the input's order."""
        box: list[slice] = []
        for count, extent in zip(self._counts[::-1], self._extents[::-1], strict=True):
            tile, at = divmod(tile, count)
            box.insert(0, slice(at * extent, (at + 1) * extent))
        return array[tuple(box)].transpose(self.order)


def tiling_for(shape: Shape, inputs: Sequence[Array], size: int) -> Tiling | None:
    """None unless most of the inputs that are not broadcast are transposed."""
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    whole = [array for array in inputs if array.shape == shape and all(array.strides[axis] for axis in axes)]
    transposed = [array for array in whole if min(axes, key=lambda axis: abs(array.strides[axis])) != axes[-1]]
    if 2 * len(transposed) <= len(whole):
        return None
    return Tiling(shape, sorted(range(len(shape)), key=lambda axis: -abs(transposed[0].strides[axis])), size)
