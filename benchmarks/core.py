"""The five core operators in process, against torch and whole-array numpy."""

import numpy as np
import torch

from benchmarks.measure import MI, best_seconds, count, mean_times, ms, table, times
from benchmarks.workloads import CORE, in_torch, inputs_for, label, ours, plans_of
from opgolden.operators.registry import find

NUMPY = {
    "abs_grad": lambda y, dy: [dy * np.sign(y)],
    "acosh_grad": lambda y, dy: [dy / np.sqrt(y * y - 1)],
    "apply_adagrad": lambda var, accum, lr, grad: [var - lr * grad / np.sqrt(new := accum + grad * grad), new],
    "add_abs": lambda a, b: [a + np.abs(b)],
    "hypot": lambda x1, x2: [np.hypot(x1, x2)],
}
SIZES = [2000, 16_000, 4 * MI, 8_000_000, 16 * MI, 32 * MI]
DETAILED = 16 * MI


def in_numpy(plan, inputs):
    def script():
        with np.errstate(all="ignore"):
            results = NUMPY[plan.operator.name](*(each.astype(np.float64) for each in inputs.values()))
            return [result.astype(dtype) for result, dtype in zip(results, plan.outputs.values(), strict=True)]

    return script


def timings(elements):
    for plan in (plan for name in CORE for plan in plans_of(find(name), elements)):
        inputs = inputs_for(plan)
        peers = in_torch(plan, inputs), in_numpy(plan, inputs), in_torch(plan, inputs, torch.float32)
        yield label(plan), best_seconds(ours(plan, inputs), *peers, rounds=3 if elements > MI else 7)


def report():
    summary, details = [], []
    for elements in SIZES:
        rows = dict(timings(elements))
        exact = [min(torch64, numpy64) / own for own, torch64, numpy64, _ in rows.values()]
        torch64, torch32 = ([row[at] / row[0] for row in rows.values()] for at in (1, 3))
        summary.append(
            [count(elements), mean_times(exact), times(min(exact)), mean_times(torch64), mean_times(torch32)]
        )
        if elements == DETAILED:
            details = [
                [name, *map(ms, row), times(ratio)] for (name, row), ratio in zip(rows.items(), exact, strict=True)
            ]
    peers = ["torch float64", "numpy float64", "torch float32"]
    return "\n\n".join(
        [
            table(["elements", "the faster float64 peer", "its least", "torch float64", "torch float32"], summary),
            table([f"ms for {count(DETAILED)} elements", "opgolden", *peers, "speed-up"], details),
        ]
    )
