"""Tiling faults: mismatches that lie in the tail, in one run, or at a regular period, and too neatly for chance."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opgolden.judge.findings.contents import is_zero, look_alikes, same_bits
from opgolden.judge.findings.evidence import Evidence, fault
from opgolden.judge.report import Finding
from opgolden.judge.tally import Whereabouts
from opgolden.tensors.dtypes import Array, Shape

_CHANCE = 0.01  # of scattered mismatches falling into the pattern
_DENSE = 0.25  # of a faulty stretch is wrong, at least: the rest may be right by luck, as zeros are under a ReLU
_MOST = 0.9  # of the tensor or of a period: a fault that covers more is not in one place
_MOST_CORES = 64
_DATA_BLOCK = 32  # bytes, the unit in which an Ascend core copies data


class _Period(NamedTuple):
    coverage: float
    length: int
    offset: int
    width: int


def tiling_fault(evidence: Evidence) -> Iterator[Finding]:
    found, count, size = evidence.tally.whereabouts, evidence.tally.mismatches, evidence.subject.size
    if found is None:
        return
    span, tail = found.last - found.first + 1, size - found.first
    if period := _period(found, count, evidence.subject.shape):
        where = f"offset {period.offset}"
        if period.width > 1:
            where = f"offsets {period.offset} to {(period.offset + period.width - 1) % period.length}"
        pattern = f"Mismatches recur every {period.length:,} elements, at {where} of each period."
        yield fault("periodic", pattern, _contents(evidence), "Check the tile length, strides and each tile's mask.")
    elif _is_tail(count, span, tail, size):
        pattern = f"Only the last {tail:,} elements, from flat position {found.first:,} on, hold mismatches."
        alignment = _alignment(found.first, evidence.output.dtype.itemsize)
        yield fault("tail", pattern, _contents(evidence), alignment, "Check the last, partial tile.")
    elif count >= max(4, _DENSE * span) and span <= _MOST * size and count * (span / size) ** (count - 1) <= _CHANCE:
        pattern = (
            f"All mismatches lie in one run of {span:,} elements, flat positions {found.first:,} to {found.last:,}."
        )
        yield fault("run", pattern, _contents(evidence), "Check one tile's or one core's offset and length.")


def _is_tail(count: int, span: int, tail: int, size: int) -> bool:
    luck = (span - count + 1) / (span + 1)  # of an element of the stretch being right all the same
    reaches_the_end = luck ** (tail - span) >= _CHANCE / 10
    return reaches_the_end and count >= _DENSE * tail and tail <= _MOST * size and (tail / size) ** count <= _CHANCE


def _period(found: Whereabouts, count: int, shape: Shape) -> _Period | None:
    size, starts, ends = math.prod(shape), found.edges[0::2], found.edges[1::2] - 1
    if count > _MOST * size or found.last - found.first < size / 2:
        return None
    positions = np.unique(np.concatenate([found.sample, starts, ends, [found.last]]))
    periods = []
    for length in _likely_lengths(starts, ends, shape):
        if not 2 <= length <= size // 2:
            continue
        offsets = np.unique(positions % length)
        gaps = np.append(offsets[1:], offsets[0] + length) - offsets
        widest = int(gaps.argmax())
        width, repeats = length - int(gaps[widest]) + 1, size / length
        # Two of the positions may have suggested the length, so they prove nothing.
        chance = len(positions) * (width / length) ** (len(positions) - 2)
        # The sample may be in step with a length by accident; the count of all mismatches is not.
        plausible = _DENSE * width * repeats <= count <= width * math.ceil(repeats)
        if plausible and width <= _MOST * length and chance <= _CHANCE / 100:
            periods.append(_Period(width / length, length, int(offsets[(widest + 1) % len(offsets)]), width))
    # A multiple of the period may seem to cover a little less, where the sample misses a few offsets.
    tightest = min((each.coverage for each in periods), default=0)
    return min(
        (each for each in periods if each.coverage <= 1.5 * tightest), key=lambda each: each.length, default=None
    )


def _likely_lengths(starts: Array, ends: Array, shape: Shape) -> set[int]:
    """Rows, long tiles, a core's share, and the usual distances between runs: all, and those after a long gap."""
    size = math.prod(shape)
    lengths = {math.prod(shape[axis:]) for axis in range(1, len(shape))}
    lengths |= {2**power for power in range(10, size.bit_length())}
    lengths |= {size // cores for cores in range(2, _MOST_CORES + 1) if size % cores == 0}
    if len(starts) > 1:
        gaps = starts[1:] - ends[:-1]
        for marks in (starts, np.append(starts[0], starts[1:][gaps > gaps.max() / 2])):
            distances = marks[1:] - marks[:-1]
            lengths |= {length for length, _ in Counter(distances.tolist()).most_common(2)}
            lengths.add(int(np.gcd.reduce(distances)))
    return lengths


def _contents(evidence: Evidence) -> str:
    """What the sampled mismatches hold, if that is telling."""
    positions = evidence.positions[evidence.wrong]
    held = evidence.output.actual[positions]
    if is_zero(held):
        return "They are zero, as if never written."
    for name, source in look_alikes(evidence.subject, evidence.output).items():
        if same_bits(held, source[positions]):
            return f"They equal the input {name}, as if never updated."
    return "They hold one value, as if never written." if len(held) > 2 and same_bits(held, held[:1]) else ""


def _alignment(first: int, itemsize: int) -> str:
    tile = first & -first
    return f"That position is a multiple of {tile:,} elements." if tile * itemsize >= _DATA_BLOCK else ""
