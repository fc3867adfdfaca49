"""The small suite against simulated kernels, dtype by dtype."""

from functools import cache

import pytest

import opgolden
from opgolden.cases.drawing import drawn_inputs
from opgolden.cases.suites import suite
from tests.simulated import BROKEN, DTYPES, RIGHT, right, unscaled

EVERY_KIND = [(op, dtype.name) for op, dtypes in DTYPES.items() for dtype in dtypes]


def fails(kernel, case):
    inputs = drawn_inputs(case)
    return not opgolden.verify(case.op, **inputs, attrs=case.attrs, actual=kernel(case.op, inputs, **case.attrs))


@cache
def cases_that_the_unbroken_kernel_passes(op, dtype):
    cases = [case for case in suite(op) if {each.dtype for each in case.inputs.values()} == {dtype}]
    return [case for case in cases if not fails(right, case)]


def harmless(fault, op, dtype):
    if fault == "rounds toward zero":  # abs_grad never rounds, and one float32 ULP is within what strict allows
        return op == "abs_grad" or dtype == "float32"
    if fault == "every step in float16":
        return (op, dtype) == ("abs_grad", "float16")
    return (fault, dtype) == ("result passes through float16", "float16")


@pytest.mark.parametrize(("op", "dtype"), EVERY_KIND)
def test_every_broken_kernel_is_caught(op, dtype):
    cases = cases_that_the_unbroken_kernel_passes(op, dtype)
    faults = {fault: broken.kernel for fault, broken in BROKEN.items() if not harmless(fault, op, dtype)}
    assert [fault for fault, kernel in faults.items() if not any(fails(kernel, case) for case in cases)] == []


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_naive_hypot_passes_the_ordinary_range_and_fails_the_others(dtype):
    cases = cases_that_the_unbroken_kernel_passes("hypot", dtype)
    failed = {case.name.rpartition("_")[2] for case in cases if fails(unscaled, case)}
    assert failed == {"tiny", "huge", "subnormal", "extremes", "specials"}


@pytest.mark.parametrize("op", DTYPES)
def test_right_kernels_pass(op):
    assert [case.name for case in suite(op) if fails(RIGHT["steps in another order"], case)] == []
    # Upstream's steps for acosh_grad square y, which overflows; the golden exists to show that.
    overflowing = {f"acosh_grad_{dtype}_{kind}" for dtype in ("float32", "bfloat16") for kind in ("huge", "extremes")}
    assert {case.name for case in suite(op) if fails(right, case)} == (overflowing if op == "acosh_grad" else set())
