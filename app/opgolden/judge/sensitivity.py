"""How far a golden moves when its inputs move by a tiny part of themselves: the measure of cancellation."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from opgolden.judge.formats import as_float64
from opgolden.judge.subject import Batch
from opgolden.tensors.dtypes import Array

_LONG_LIST = 8


def moves(batch: Batch, name: str, nudge: float) -> Iterator[Array]:
    """For each input, the lesser of the moves up and down: a jump or a pole lies on one side only."""
    for group in _nudged_together(batch):
        move = np.fmin(*(_move(batch, _nudged(batch, group, step), name) for step in (nudge, -nudge)))
        yield np.where(move < np.inf, move, 0)


def most_moved(batch: Batch, name: str, nudge: float) -> Array:
    """At least the sum of `moves`, or NaN, at half the cost: the inputs go one way only."""
    if not batch.spreads:
        for group in _nudged_together(batch):
            nudged = _nudged(batch, group, nudge)
            for output in batch.goldens:
                move = _move(batch, nudged, output)
                batch.spreads[output] = (
                    np.add(move, batch.spreads[output], out=move) if output in batch.spreads else move
                )
    return batch.spreads.get(name, np.zeros(1))


def _nudged_together(batch: Batch) -> Iterator[Mapping[str, Any]]:
    """Each input alone. A long list goes in two groups, by sign: the same for a sum, and not quadratic."""
    members = {name: values for name, values in batch.floats.items() if "." in name}
    if len(members) <= _LONG_LIST:
        members = {}
    yield from ({name: True} for name in batch.floats if name not in members)
    if members:
        yield {name: values > 0 for name, values in members.items()}
        yield {name: values < 0 for name, values in members.items()}


def _nudged(batch: Batch, group: Mapping[str, Any], nudge: float) -> Batch:
    return batch.changed({name: batch.inputs[name] * (1 + nudge * chosen) for name, chosen in group.items()})


def _move(batch: Batch, nudged: Batch, name: str) -> Array:
    move: Array = as_float64(nudged.goldens[name]) - as_float64(batch.goldens[name])
    np.abs(move, out=move)
    return move
