"""The five core operators: values in both precisions, and their dtype, shape and product rules."""

from itertools import product
from math import inf, nan

import numpy as np
import pytest
from gmpy2 import mpfr

import opgolden
from opgolden.errors import InvalidInput
from opgolden.operators.call import bind
from opgolden.operators.registry import find
from opgolden.tensors.dtypes import BF16, F16, F32, F64, FLOATS, I32
from tests.operators.bits import assert_same_bits, tensor
from tests.oracles import core, device_steps
from tests.oracles.comparison import as_python, compared
from tests.oracles.harness import high_precision, nearest
from tests.oracles.points import edges, random_bits

INPUTS = {
    "abs_grad": ("y", "dy"),
    "acosh_grad": ("y", "dy"),
    "apply_adagrad": ("var", "accum", "lr", "grad"),
    "add_abs": ("a", "b"),
    "hypot": ("x1", "x2"),
}
PAIRS = [(op, dtype) for op in INPUTS for dtype in ((F32,) if op == "add_abs" else FLOATS)]
each_pair = pytest.mark.parametrize(("op", "dtype"), PAIRS, ids=str)
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)
each_precision = pytest.mark.parametrize("precision", ["exact", "float32"])


def outputs_of(op, *inputs, **named):
    outputs = opgolden.run(op, *inputs, **named)
    return outputs if isinstance(outputs, tuple) else (outputs,)


def by_mpfr(function, inputs, dtype, **attrs):
    """`function` on each element, rounded once."""
    spread = np.broadcast_arrays(*inputs)
    with high_precision():
        results = [function(*map(mpfr, each), **attrs) for each in zip(*map(as_python, spread), strict=True)]
        rows = [[float(nearest(v, dtype)) for v in (each if type(each) is tuple else (each,))] for each in results]
    columns = np.where(np.isnan(rows), nan, rows).T
    return tuple(tensor(column, dtype).reshape(spread[0].shape) for column in columns)


def drawn(op, dtype, kind, shape=(40, 50)):
    rng, size = np.random.default_rng(2), shape[0] * shape[1]
    ranges = {"accum": (0, 1), "lr": (0.001, 1)} | ({"y": (1, 1.01)} if op == "acosh_grad" else {})
    draw = {
        "bit patterns": lambda name: random_bits(rng, dtype, size),
        "edges": lambda name: rng.choice(edges(dtype), size),
        "unit range": lambda name: tensor(rng.uniform(*ranges.get(name, (-1, 1)), size), dtype),
        "wide range": lambda name: tensor(rng.uniform(0 if name == "accum" else -300, 300, size), dtype),
    }[kind]
    return {name: draw(name)[:1] if name == "lr" else draw(name).reshape(shape) for name in INPUTS[op]}


each_kind = pytest.mark.parametrize("kind", ["bit patterns", "edges", "unit range", "wide range"])


@each_pair
@each_kind
def test_exact_precision_is_within_the_bound(op, dtype, kind):
    outcome = compared([bind(find(op), drawn(op, dtype, kind))])
    assert outcome.elements == 2000
    assert not outcome.faults, outcome.summary()


@each_pair
@each_kind
def test_float32_precision_follows_the_device_steps(op, dtype, kind):
    inputs = list(drawn(op, dtype, kind, (20, 50)).values())
    for attrs in [{}, {"update_slots": False}] if op == "apply_adagrad" else [{}]:
        expected = by_mpfr(getattr(device_steps, op), inputs, dtype, **attrs)
        for actual, wanted in zip(outputs_of(op, *inputs, precision="float32", **attrs), expected, strict=True):
            assert_same_bits(actual, wanted)


# fmt: off
SPECIAL_VALUES = {
    "abs_grad": [
        (0.0, 2, 0.0), (-0.0, 2, 0.0), (0.0, -2, -0.0), (-0.0, -2, -0.0), (0.0, inf, nan), (nan, 1, nan),
        (nan, 0, nan), (inf, 3, 3), (-inf, 3, -3), (-2, 0.0, -0.0), (-2, inf, -inf), (2, nan, nan),
    ],
    "acosh_grad": [
        (1.25, 3, 4), (-1.25, 3, 4), (1, 1, inf), (1, -1, -inf), (-1, 1, inf), (1, 0, nan), (0.5, 1, nan),
        (0, 1, nan), (-0.5, 1, nan), (inf, 1, 0.0), (inf, -1, -0.0), (-inf, 1, 0.0), (inf, inf, nan), (nan, 1, nan),
    ],
    "hypot": [
        (3, 4, 5), (-3, -4, 5), (inf, nan, inf), (nan, -inf, inf), (-inf, -inf, inf), (-inf, 1, inf), (nan, 1, nan),
        (0, nan, nan), (nan, nan, nan), (0.0, 0.0, 0.0), (-0.0, -0.0, 0.0), (0.0, -0.0, 0.0), (-2, 0, 2),
    ],
}
# fmt: on


@pytest.mark.parametrize("op", SPECIAL_VALUES)
@each_float
@each_precision
def test_special_values(op, dtype, precision):
    *inputs, expected = (tensor(column, dtype) for column in zip(*SPECIAL_VALUES[op], strict=True))
    assert_same_bits(opgolden.run(op, *inputs, precision=precision), expected)


@each_float
@each_precision
@pytest.mark.parametrize(
    ("given", "attrs", "expected"),
    [
        ((1, 9, 2.5, 4), {}, (-1, 25)),
        ((1, 9, 2.5, 4), {"use_locking": True}, (-1, 25)),
        ((1, 16, 0.5, 4), {"update_slots": False}, (0.5, 16)),
        ((1, 0, 0.5, 0), {}, (nan, 0)),
        ((1, 0, 0.5, 4), {"update_slots": False}, (-inf, 0)),
        ((1, -25, 0.5, 4), {}, (nan, -9)),
    ],
)
def test_apply_adagrad_by_hand(dtype, precision, given, attrs, expected):
    outputs = opgolden.run("apply_adagrad", *(tensor([v], dtype) for v in given), precision=precision, **attrs)
    for actual, wanted in zip(outputs, expected, strict=True):
        assert_same_bits(actual, tensor([wanted], dtype))


@each_precision
@pytest.mark.parametrize(
    ("a", "b", "y"),
    [
        ([[1, -2], [3, -4]], [[-2, 3], [-4, 5]], [[3, 1], [7, 1]]),
        ([[0] * 4] * 3, [[0] * 4] * 3, [[0] * 4] * 3),
        ([[1] * 4] * 3, [[-3] * 4] * 3, [[4] * 4] * 3),
        ([[100, -200]], [[-50, 150]], [[150, -50]]),
    ],
)
def test_add_abs_published_cases(precision, a, b, y):
    assert_same_bits(opgolden.run("add_abs", tensor(a, F32), tensor(b, F32), precision=precision), tensor(y, F32))


@pytest.mark.parametrize("n", [3, 7, 15])
def test_add_abs_published_shapes(n):
    inputs = list(drawn("add_abs", F32, "unit range", (n, 4)).values())
    assert_same_bits(opgolden.run("add_abs", *inputs), *by_mpfr(core.add_abs, inputs, F32))


BROADCASTS = {
    "scalar": lambda a, b, c: ((a, b, c), ()),
    "none": lambda a, b, c: ((a, b, c), (a, b, c)),
    "row": lambda a, b, c: ((a * b, c), (1, c)),
    "column": lambda a, b, c: ((a * b, c), (a * b, 1)),
    "generic": lambda a, b, c: ((a, 1, c), (2, 1, b, 1)),
}


@pytest.mark.parametrize(("first", "second"), list(product(FLOATS, FLOATS)), ids=str)
@pytest.mark.parametrize("pattern", BROADCASTS)
@pytest.mark.parametrize("seed", range(12))  # 540 cases in all
def test_hypot_in_every_dtype_pair_and_broadcast(first, second, pattern, seed):
    rng = np.random.default_rng(seed)
    shapes = BROADCASTS[pattern](*rng.integers(2, 6, 3).tolist())[:: 1 if seed % 2 else -1]
    draw = [
        lambda dtype, size: random_bits(rng, dtype, size),
        lambda dtype, size: tensor(rng.normal(0, 10, size), dtype),
        lambda dtype, size: rng.choice(edges(dtype), size),
    ][seed % 3]
    inputs = [draw(d, int(np.prod(shape))).reshape(shape) for d, shape in zip((first, second), shapes, strict=True)]
    dtype = first if first == second else F32
    assert_same_bits(opgolden.run("hypot", *inputs), *by_mpfr(core.hypot, inputs, dtype))
    assert_same_bits(opgolden.run("hypot", *inputs, precision="float32"), *by_mpfr(device_steps.hypot, inputs, dtype))


def refusal(op, *inputs, **named):
    with pytest.raises(InvalidInput) as raised:
        opgolden.run(op, *inputs, **named)
    return raised.value.code, raised.value.field


def ones(op, dtype=F32, shape=(2, 3), **changed):
    return {name: np.ones(1 if name == "lr" else shape, dtype) for name in INPUTS[op]} | changed


@pytest.mark.parametrize(
    ("op", "name", "shape"),
    [
        ("abs_grad", "dy", (2, 2)),
        ("hypot", "x2", (2,)),
        ("acosh_grad", "dy", (3,)),
        ("acosh_grad", "dy", (1, 2, 3)),
        ("apply_adagrad", "accum", (1, 3)),
        ("apply_adagrad", "grad", ()),
        ("apply_adagrad", "lr", (2,)),
        ("apply_adagrad", "lr", (0,)),
        ("add_abs", "b", (1, 3)),
        ("add_abs", "a", (6,)),
        ("add_abs", "a", (1, 2, 3)),
        ("add_abs", "a", (0, 3)),
    ],
)
def test_wrong_shapes_are_refused(op, name, shape):
    assert refusal(op, **ones(op, **{name: np.ones(shape, F32)})) == ("shape_mismatch", f"inputs.{name}")


@pytest.mark.parametrize("shape", [(), (1,), (1, 1, 1, 1)])
def test_lr_may_have_any_shape_of_one_element(shape):
    var, accum = opgolden.run("apply_adagrad", **ones("apply_adagrad", lr=np.ones(shape, F32)))
    assert var.shape == accum.shape == (2, 3)


def test_abs_grad_broadcasts_both_ways():
    z = opgolden.run("abs_grad", tensor([[-1], [2]], F16), tensor([1, 2, 3], F16))
    assert_same_bits(z, tensor([[-1, -2, -3], [1, 2, 3]], F16))


@pytest.mark.parametrize("op", [op for op in INPUTS if op != "add_abs"])
@each_float
@pytest.mark.parametrize("shape", [(), (0, 3), (1, 2, 1, 2, 1, 2, 1, 2)])
def test_ranks_0_to_8_and_empty_tensors_keep_their_shape(op, dtype, shape):
    assert {(each.dtype, each.shape) for each in outputs_of(op, **ones(op, dtype, shape))} == {(dtype, shape)}


def test_rank_9_is_refused():
    assert refusal("hypot", **ones("hypot", shape=(1,) * 9)) == ("invalid_shape", "inputs.x1")


@pytest.mark.parametrize(("op", "dtype"), [*product(INPUTS, (F64, I32)), ("add_abs", F16), ("add_abs", BF16)], ids=str)
def test_other_dtypes_are_refused(op, dtype):
    assert refusal(op, **ones(op, dtype)) == ("dtype_mismatch", f"inputs.{INPUTS[op][0]}")


@pytest.mark.parametrize(("op", "name"), [("abs_grad", "dy"), ("acosh_grad", "dy"), ("apply_adagrad", "lr")])
def test_only_hypot_mixes_dtypes(op, name):
    inputs = ones(op, F16)
    assert refusal(op, **inputs | {name: inputs[name].astype(F32)}) == ("dtype_mismatch", f"inputs.{name}")


PRODUCTS = {  # in the order of INPUTS
    "950": ("yes", "yes", "yes", "yes", "no"),
    "A3": ("yes", "yes", "yes", "yes", "yes"),
    "A2": ("yes", "yes", "yes", "yes", "yes"),
    "310B": ("no", "no", "yes", "yes", "no"),
    "310P": ("not bf16", "yes", "yes", "yes", "no"),
    "910": ("not bf16", "yes", "yes", "yes", "no"),
}


@each_pair
@pytest.mark.parametrize("chip", PRODUCTS)
def test_a_product_refuses_what_its_chip_does(op, dtype, chip):
    support, inputs = dict(zip(INPUTS, PRODUCTS[chip], strict=True))[op], ones(op, dtype)
    if support == "no" or (support == "not bf16" and dtype == BF16):
        assert refusal(op, **inputs, product=chip)[0] == "unsupported_on_product"
    else:
        assert_same_bits(outputs_of(op, **inputs, product=chip)[0], outputs_of(op, **inputs)[0])
