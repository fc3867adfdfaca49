"""Broadcasts, layouts and awkward values, against our own time on contiguous, ordinary inputs."""

import math
from functools import partial

import numpy as np

import opgolden
from benchmarks.measure import best_seconds, table, times
from opgolden.tensors.dtypes import BF16, F16, F32

SQUARE, RANK_8 = (2900, 2900), (7, 8, 7, 8, 7, 8, 7, 8)
CALLS = [("hypot", F32), ("hypot", F16), ("hypot", BF16), ("abs_grad", F32)]  # the last is little more than a copy


def drawn(shape, dtype, change=lambda values: values):
    values = np.random.default_rng(math.prod(shape)).random(shape, np.float32) * 4 - 2
    return change(values).astype(dtype)


def variants(dtype):
    def shaped(*shapes):
        return lambda: [drawn(shape, dtype) for shape in shapes]

    def changed(change):
        return lambda: [drawn(SQUARE, dtype, change), drawn(SQUARE, dtype, lambda values: change(values.T.copy()))]

    def laid_out(layout, shape=SQUARE):
        return lambda: [layout(drawn(shape, dtype)), layout(drawn(shape, dtype))]

    tiny = 2.0**-15 if dtype == F16 else 2.0**-127
    return {
        "one element": shaped(SQUARE, ()),
        "a row": shaped(SQUARE, SQUARE[1:]),
        "a column by a row": shaped((2900, 1), (1, 2900)),
        "(n, 3) by (3,)": shaped((2_800_000, 3), (3,)),
        "(n, 3) by (n, 1)": shaped((2_800_000, 3), (2_800_000, 1)),
        "(n, 5, 3) by (n, 1, 3)": shaped((560_000, 5, 3), (560_000, 1, 3)),
        "rank 8, alternate axes broadcast": shaped((7, 1) * 4, (1, 8) * 4),
        "every other element": laid_out(lambda array: array[:, ::2], (2900, 5800)),
        "big-endian": laid_out(lambda array: array.byteswap().view(array.dtype.newbyteorder())),
        "Fortran order": laid_out(np.asfortranarray),
        "Fortran order, 4096 by 2048": laid_out(np.asfortranarray, (4096, 2048)),
        "Fortran order, rank 8": laid_out(np.asfortranarray, RANK_8),
        "half NaN": changed(lambda values: np.where(values > 0, np.nan, values)),
        "subnormals": changed(lambda values: values * np.float32(tiny)),
        "whole numbers, many ties": changed(lambda values: np.round(values * 900)),
    }


def slow_down(op, inputs):
    plain = [drawn(np.broadcast_shapes(*(each.shape for each in inputs)), inputs[0].dtype.type) for _ in inputs]
    awkward, contiguous = best_seconds(partial(opgolden.run, op, *inputs), partial(opgolden.run, op, *plain))
    return awkward / contiguous


def report():
    rows = [[name, *(times(slow_down(op, variants(dtype)[name]())) for op, dtype in CALLS)] for name in variants(F32)]
    return table(["time beside contiguous inputs", *(f"{op} {dtype}" for op, dtype in CALLS)], rows)
