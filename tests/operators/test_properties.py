"""What holds for every operator: the bits depend on the values alone, and inputs are never changed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from opgolden.engine import threads
from opgolden.engine.evaluator import evaluate
from opgolden.operators.call import Options, bind
from opgolden.operators.samples import sample_plan
from opgolden.tensors.dtypes import F64, bits_of, is_float
from tests.operators.bits import assert_same_bits, tensor
from tests.oracles.calls import (
    built_in_operators,
    is_unary_in_16_bits,
    mixed_tensors,
    plan_holding,
    row_name,
    seeded,
)

OPERATORS = built_in_operators()
each_operator = pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)


def run(plan, tensors, **options):
    return evaluate(bind(plan.operator, tensors, Options(attrs=dict(plan.attrs), **options)))


def assert_same_outputs(actual, expected):
    assert list(actual) == list(expected)
    for name in expected:
        assert_same_bits(actual[name], expected[name])


def samples(operator, count, most_rows=None):
    rng = seeded(operator.name, count)
    plans = [plan for row in operator.rows if (plan := plan_holding(operator, row, count))]
    assert plans
    if most_rows and operator.family != "core":
        plans = [plans[0], *rng.permutation(np.array(plans[1:], object))][:most_rows]
    return [(plan, mixed_tensors(plan, rng)) for plan in plans]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "column-major": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: np.stack([array, np.zeros_like(array)], axis=-1)[..., 0],
    "big-endian": lambda array: bits_of(array).byteswap().view(array.dtype.newbyteorder(">")),
    "unaligned": unaligned,
}


@each_operator
def test_layout_changes_no_bit(operator):
    for plan, tensors in samples(operator, 60, most_rows=3):
        expected = run(plan, tensors)
        for lay_out in LAYOUTS.values():
            assert_same_outputs(run(plan, {name: lay_out(array) for name, array in tensors.items()}), expected)


@each_operator
def test_block_size_and_thread_count_change_no_bit(operator, monkeypatch):
    # Small blocks lack the special values that send a large one down a slower path, so both paths are met.
    for count, blocks in [(40, (1, 7)), (9000, (1021, 4099))]:
        for plan, tensors in samples(operator, count, most_rows=2):
            for precision, block, thread_count in zip(("exact", "float32"), blocks, (1, 3), strict=True):
                expected = run(plan, tensors, precision=precision)
                with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
                    patch.setattr(threads, "BLOCK", block)
                    patch.setattr(threads, "thread_count", lambda count=thread_count: count)
                    patch.setattr(threads, "_pool", lambda pool=pool: pool)
                    assert_same_outputs(run(plan, tensors, precision=precision), expected)


@each_operator
def test_inputs_are_neither_changed_nor_returned(operator):
    for plan, tensors in samples(operator, 24):
        before = {name: array.copy() for name, array in tensors.items()}
        for precision in ("exact", "float32"):
            outputs = run(plan, tensors, precision=precision)
            assert_same_outputs(tensors, before)
            assert not any(np.shares_memory(out, array) for out in outputs.values() for array in tensors.values())
            for out in filter(lambda out: is_float(out.dtype), outputs.values()):
                nans = out[out != out]
                assert_same_bits(nans, tensor([np.nan] * nans.size, out.dtype))


@each_operator
def test_float64_output_rounds_to_the_golden(operator):
    for plan, tensors in samples(operator, 200, most_rows=3):
        if all(map(is_float, plan.outputs.values())):
            wide = run(plan, tensors, output_dtype="float64")
            assert {out.dtype for out in wide.values()} == {F64}
            assert_same_outputs({n: tensor(out, plan.outputs[n]) for n, out in wide.items()}, run(plan, tensors))


@pytest.mark.parametrize(
    "operator", [each for each in OPERATORS if each.shapes.free(list(each.ports))], ids=lambda each: each.name
)
def test_a_broadcast_equals_its_expansion(operator):
    plan, rng = plan_holding(operator, operator.rows[0], 60), seeded(operator.name)
    for name in operator.shapes.free(list(plan.aligned)):
        for shape in [(), plan.shape[-1:], (*plan.shape[:-1], 1)]:
            tensors = mixed_tensors(plan, rng, **{name: shape})
            expanded = np.broadcast_to(tensors[name], plan.shape).copy()
            assert_same_outputs(run(plan, tensors), run(plan, tensors | {name: expanded}))


@pytest.mark.parametrize(
    ("operator", "row"),
    [
        pytest.param(operator, row, id=f"{operator.name}-{row_name(row)}")
        for operator in OPERATORS
        for row in operator.rows
        if operator.name in ("exp", "is_nan", "cast", "gelu") and is_unary_in_16_bits(operator, row)
    ],
)
def test_a_large_16_bit_tensor_gives_the_bits_of_its_parts(operator, row):
    """Past a certain size, results are looked up in a table."""
    plan = sample_plan(operator, row, (8, 1 << 16))
    ((name, x),) = mixed_tensors(plan, seeded(operator.name)).items()
    whole = run(plan, {name: x})
    assert_same_outputs({output: y[5] for output, y in whole.items()}, run(plan, {name: x[5]}))
