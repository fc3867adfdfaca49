"""All that is kept of an output while its blocks go by. Its size has a bound, whatever the tensor's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opgolden.judge.block import Block, count_of
from opgolden.judge.formats import FORMATS
from opgolden.judge.rules import Figures, Rule
from opgolden.tensors.dtypes import Array

HISTOGRAM_EDGES = (0, 1, 2, 4, 8, 16, 64, 256, 4096, 65536)
MAP_CELLS = 512
WORST = 5
SAMPLE = 256
_RUNS = 1024
_GOLDEN_RATIO = (5**0.5 - 1) / 2
# Multiples of the golden ratio cover [0, 1) evenly however few are taken, and fall in step with no tiling.
_SPREAD = np.arange(1, SAMPLE + 1) * _GOLDEN_RATIO % 1
_RANKS = np.arange(SAMPLE)


def spread_over(size: int, count: int = SAMPLE) -> Array:
    """Up to `count` positions all over `range(size)`."""
    return np.arange(size) if size <= count else (_SPREAD[:count] * size).astype(np.intp)


def cell_size(size: int) -> int:
    return -(-size // MAP_CELLS)


@dataclass(frozen=True)
class Whereabouts:
    """Where the mismatches lie, by flat position."""

    first: int
    last: int
    cells: Array  # a count for each cell of the error map
    runs: Array  # the first and last position of each of the earliest unbroken runs
    sample: Array  # mismatches from all over the tensor...
    priority: Array  # ...and which to drop first, so that each block keeps a share in proportion to its count

    @classmethod
    def of(cls, positions: Array, size: int) -> "Whereabouts":
        first, last, cell = int(positions[0]), int(positions[-1]), cell_size(size)
        cells = np.zeros(-(-size // cell), np.int64)
        bounds = positions.searchsorted(np.arange(first // cell, last // cell + 2) * cell)
        cells[first // cell : last // cell + 1] = bounds[1:] - bounds[:-1]
        runs = np.array([[first, last]])
        if last - first >= len(positions):
            breaks = np.flatnonzero(positions[1:] - positions[:-1] != 1)[:_RUNS]
            runs = np.column_stack([np.append(first, positions[breaks + 1]), np.append(positions[breaks], last)])
        sample = positions[spread_over(len(positions))]
        priority = (_RANKS[: len(sample)] + first * _GOLDEN_RATIO % 1) / len(positions)
        return cls(first, last, cells, runs[:_RUNS], sample, priority)

    @classmethod
    def joined(cls, parts: Sequence["Whereabouts"]) -> "Whereabouts":
        if len(parts) == 1:
            return parts[0]
        priority = np.concatenate([part.priority for part in parts])
        kept = priority.argpartition(min(SAMPLE, len(priority)) - 1)[:SAMPLE]
        return cls(
            parts[0].first,
            parts[-1].last,
            np.sum([part.cells for part in parts], axis=0),
            np.concatenate([part.runs for part in parts])[:_RUNS],
            np.concatenate([part.sample for part in parts])[kept],
            priority[kept],
        )


class Tally:
    def __init__(self) -> None:
        self.figures = Figures()  # the rule's
        self.upstream = Figures()  # those of the rule that runs beside it
        self.errors = Figures()  # the report's own
        self.non_finite: Counter[str] = Counter()
        self.worst: list[tuple[float, int]] = []  # (-ulps, position), so that they sort worst first
        self.whereabouts: Whereabouts | None = None

    @property
    def mismatches(self) -> int:
        return int(self.figures.sum("mismatches"))

    @property
    def judged(self) -> int:
        return int(self.figures.sum("elements"))

    def count(self, block: Block, rule: Rule, start: int, defined: Array | None, size: int) -> None:
        """Take in one block, which begins at `start` in a tensor of `size` elements."""

        def position(at: int) -> int:
            return start + (at if defined is None else int(defined[at]))

        self._count_errors(block, rule.unrounded, position(block.max_ulp_at))
        if block.clashes is not None:
            self._count_non_finite(block, block.clashes)
        if (marked := rule.measure(block, self.figures)) is not None:
            (at,) = marked.nonzero()
            positions = at if defined is None else defined[at]
            self.whereabouts = Whereabouts.of(positions + start, size)
            self.worst = [(-ulps, position(each)) for ulps, each in _worst(block, marked, at)]

    def _count_errors(self, block: Block, unrounded: bool, max_ulp_position: int) -> None:
        errors = self.errors
        errors.add("finite", block.size if block.finite is None else count_of(block.finite))
        errors.reach("ulps", block.max_ulp, note=max_ulp_position)
        if block.dtype not in FORMATS:
            errors.reach("absolute", block.max_ulp)
        elif unrounded or block.max_ulp:
            errors.reach("absolute", block.errors(unrounded).largest)
        if not block.max_ulp:
            return
        over = {edge: count_of(block.ulps > edge) for edge in HISTOGRAM_EDGES if edge < block.max_ulp}
        for edge, count in over.items():
            errors.add(f"over {edge}", count)
        errors.add("ulps", sum(over.values()) if block.max_ulp <= 3 else float(block.ulps.sum(dtype=float)))

    def _count_non_finite(self, block: Block, clashes: Array) -> None:
        (actual, expected), infinity = block.magnitudes, FORMATS[block.dtype].infinity_bits
        clashes_with_numbers = clashes & (expected <= infinity)
        self.non_finite.update(
            unexpected_nan=count_of(clashes & (actual > infinity)),
            missing_nan=count_of(clashes & (expected > infinity)),
            unexpected_inf=count_of(clashes_with_numbers & (actual == infinity)),
            missing_inf=count_of(clashes_with_numbers & (actual < infinity)),
        )

    def absorb(self, later: Sequence["Tally"]) -> None:
        for each in later:
            self.figures.absorb(each.figures)
            self.upstream.absorb(each.upstream)
            self.errors.absorb(each.errors)
            if each.non_finite:
                self.non_finite.update(each.non_finite)
            self.worst += each.worst
        self.worst = sorted(self.worst)[:WORST]
        if parts := [each.whereabouts for each in (self, *later) if each.whereabouts is not None]:
            self.whereabouts = Whereabouts.joined(parts)


def _worst(block: Block, marked: Array, at: Array) -> list[tuple[float, int]]:
    """The marked elements furthest off, NaN and inf disagreements first. The earliest wins a tie."""
    worst: list[tuple[float, int]] = []
    if block.clashes is not None:
        worst = [(np.inf, each) for each in (marked & block.clashes).nonzero()[0][:WORST].tolist()]
    ulps = block.ulps * marked
    while len(worst) < WORST and ulps[furthest := int(ulps.argmax())]:
        worst.append((int(ulps[furthest]), furthest))
        ulps[furthest] = 0
    # An element can be a mismatch at no distance at all: the wrong zero, or a rounding that a rule finds too coarse.
    taken = {each for _, each in worst}
    return [*worst, *((0, each) for each in at[: 2 * WORST].tolist() if each not in taken)][:WORST]
