"""The rules on inputs, shapes, dtypes, attributes and products, each through an operator that has it."""

import numpy as np
import pytest

import opgolden
from opgolden.errors import InvalidInput, NotFound
from opgolden.operators.registry import find
from opgolden.tensors.dtypes import BF16, BOOL, F16, F32, F64, I8, I32, I64, U8, U16


def t(*shape, dtype=F32):
    return np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape).astype(dtype)


REFUSED = [  # operator, inputs, keywords, code, field, part of the detail
    ("add_n", [[]], {}, "missing_input", "inputs.x.0", "x.0, x.1, ..."),
    ("add_n", [], {"x.0": t(2), "x.2": t(2)}, "missing_input", "inputs.x.1", "is missing"),
    ("add_n", [], {"x.01": t(2)}, "unknown_input", "inputs.x.01", "is not an input"),
    ("add_n", [[t(2)] * 257], {}, "unknown_input", "inputs.x.256", "at most 256"),
    ("add_n", [[t(2), t(2)]], {"N": 3}, "invalid_value", "attrs.N", "2, or be left out; got 3"),
    ("add_n", [[t(2), t(1)]], {}, "shape_mismatch", "inputs.x.1", "shape of x.0, [2]; got [1]"),
    ("add_n", [[t(2), t(2, dtype=F16)]], {}, "dtype_mismatch", "inputs.x.1", "given x.0 is float32"),
    ("eltwise", [[t(2)] * 33], {}, "invalid_value", "attrs.N", "at most 32"),
    ("eltwise", [[t(2)] * 2], {"coeff": [1.0]}, "invalid_value", "attrs.coeff", "one entry per tensor"),
    ("eltwise", [[t(2)]], {"mode": 3}, "invalid_value", "attrs.mode", "got mode = 3"),
    ("mul_addn", [[t(1, 2, 1)] * 2, [t(1, 1, 3)]], {}, "missing_input", "inputs.x2.1", "is missing"),
    ("mul_addn", [[t(1, 2, 1)], [t(1, 1, 3)]], {}, "invalid_value", "attrs.N", "at least 2"),
    ("mul_addn", [[t(1, 2, 3)] * 2, [t(1, 1, 3)] * 2], {}, "shape_mismatch", "inputs.x1.0", "[B, M, 1]"),
    ("mul_addn", [[t(2, 2, 1)] * 2, [t(1, 1, 3)] * 2], {}, "shape_mismatch", "inputs.x2.0", "[2, 1, K]"),
    ("mul_addn", [[t(1, 2, 1)] * 2, [t(1, 1, 2041)] * 2], {}, "shape_mismatch", "inputs.x2.0", "K <= 2040"),
    ("mul_addn", [[t(1, 2, 1), t(1, 1, 1)], [t(1, 1, 3)] * 2], {}, "shape_mismatch", "inputs.x1.1", "x1.0"),
    ("abs", [t(2), t(2)], {}, "unknown_input", "inputs", "got 2 inputs"),
    ("abs", [t(2)], {"x": t(2)}, "given_twice", "inputs.x", "by position and by name"),
    ("add", [t(2, 3), t(2)], {}, "shape_mismatch", "inputs.x2", "must broadcast with [2, 3]"),
    ("add", [t(2, dtype=F16), t(2, dtype=BF16)], {}, "dtype_mismatch", "inputs.x2", "float16 or float32"),
    ("assign_add", [t(2, dtype=F16), t(2)], {}, "dtype_mismatch", "inputs.value", "must be float16"),
    ("pows", [t(2), t(2)], {}, "shape_mismatch", "inputs.x2", "exactly one element"),
    ("fused_mul_add_add", [t(3), t(2, 3), t(3), t(3)], {}, "shape_mismatch", "inputs.x2", "into the shape of x1"),
    ("select", [t(3, dtype=BOOL), t(2, 3), t(2, 3)], {}, "shape_mismatch", "inputs.condition", "from the left"),
    ("select", [t(2, dtype=BOOL), t(2, 3), t(1, 3)], {}, "shape_mismatch", "inputs.x2", "shape of x1"),
    ("select", [t(2), t(2), t(2)], {}, "dtype_mismatch", "inputs.condition", "must be bool"),
    ("bias_add", [t(2, 3), t(2)], {}, "shape_mismatch", "inputs.bias", "shape [3]"),
    ("bias_add", [t(3), t(3)], {"data_format": "NCHW"}, "shape_mismatch", "inputs.x", "an axis 1"),
    ("bias_add", [t(2, 3), t(3)], {"data_format": "ND"}, "invalid_value", "attrs.data_format", "NCHW"),
    ("scale", [t(2, 3), t(3), t(1)], {}, "shape_mismatch", "inputs.bias", "shape of scale"),
    ("scale", [t(2, 3), t(3)], {"num_axes": 2}, "shape_mismatch", "inputs.x", "2 axes from axis 1"),
    ("scale", [t(2, 3), t(3)], {"axis": -3}, "shape_mismatch", "inputs.x", "an axis -3"),
    ("scale", [t(2, 3), t(3)], {"num_axes": 0}, "shape_mismatch", "inputs.scale", "exactly one element"),
    ("prelu", [t(2, 3, 4), t(4)], {}, "shape_mismatch", "inputs.weight", "axis 1"),
    ("adds", [t(2)], {}, "missing_key", "attrs.value", "is required"),
    ("adds", [t(2)], {"value": True}, "invalid_value", "attrs.value", "must be a number"),
    ("adds", [t(2)], {"value": 1e39}, "invalid_value", "attrs.value", "fit in float32"),
    ("adds", [t(2)], {"attrs": {"value": 1, "scalar": 1}}, "unknown_key", "attrs.scalar", "use value"),
    ("round", [t(2)], {"decimals": 1.5}, "invalid_value", "attrs.decimals", "integer"),
    ("exp", [t(2)], {"base": 0}, "invalid_value", "attrs.base", "above 1e-6"),
    ("log", [t(2)], {"base": 1}, "invalid_value", "attrs.base", "not 1"),
    ("approximate_equal", [t(2), t(2)], {"tolerance": -1}, "invalid_value", "attrs.tolerance", "not negative"),
    ("ada_cast", [t(2, dtype=U16)], {"pixel": 0}, "invalid_value", "attrs.pixel", "positive"),
    ("cast", [t(2)], {"dst_type": 5}, "invalid_value", "attrs.dst_type", "27 (bfloat16)"),
    ("equal", [t(2), t(2)], {"output_dtype": "float64"}, "invalid_value", "output_dtype", "give bool"),
    ("sinc", [t(2)], {"product": "A2"}, "unsupported_on_product", "product", "use 950"),
    ("bitwise_or", [t(2, dtype=I64)] * 2, {"product": "910"}, "unsupported_on_product", "inputs.x1", "int64"),
    ("ada_cast", [t(dtype=U16)], {"product": "A2"}, "unsupported_on_product", "inputs.x", "rank 1 to 4"),
]


@pytest.mark.parametrize(("op", "inputs", "named", "code", "field", "detail"), REFUSED)
def test_a_broken_rule_is_named(op, inputs, named, code, field, detail):
    with pytest.raises(InvalidInput) as refusal:
        opgolden.run(op, *inputs, **named)
    assert (refusal.value.code, refusal.value.field) == (code, field)
    assert detail in refusal.value.detail


X = t(3, 3, 3)  # equal axes, so that only the values show which one was used
LINED_UP = [
    ("bias_add", [X, t(3)], {}, X + t(3)),
    ("bias_add", [X, t(3)], {"data_format": "NCDHW"}, X + t(3, 1)),
    ("scale", [X, t(3)], {}, X * t(3, 1)),
    ("scale", [X, t(3), -t(3)], {"axis": -3}, X * t(3, 1, 1) - t(3, 1, 1)),
    ("scale", [X, t(3, 3)], {"num_axes": -1}, X * t(3, 3)),
    ("scale", [X, t(3, 3)], {"axis": 0, "scale_from_blob": False}, X * t(3, 3, 1)),
    ("scale", [t(3), [2.0]], {"num_axes": 0}, t(3) * 2),
    ("select", [[True, False, True], X, -X], {}, X * np.float32([1, -1, 1]).reshape(3, 1, 1)),
    ("select_v2", [[True, False, True], X], {"else_": -X}, X * np.float32([1, -1, 1])),
    ("mul_addn", [[t(2, 3, 1)] * 2, [t(2, 1, 4)] * 2], {}, 2 * t(2, 3, 1) @ t(2, 1, 4)),
    ("pows", [t(3), t(1, 1, 1) * 2], {}, t(3) ** 2),
    ("add_n", [], {"x.1": t(2), "x.0": t(2), "N": 2}, 2 * t(2)),
]


@pytest.mark.parametrize(("op", "inputs", "named", "expected"), LINED_UP)
def test_inputs_are_lined_up_by_the_rule(op, inputs, named, expected):
    np.testing.assert_array_equal(opgolden.run(op, *inputs, **named), expected, strict=True)


@pytest.mark.parametrize(
    ("op", "dtypes", "named", "expected"),
    [
        ("add", [F16, F32], {}, F32),
        ("tanh_grad", [F16, BF16], {}, F32),
        ("lerp", [F16, F16, F32], {}, F16),
        ("masked_scale", [BF16, I8], {"value": 2}, BF16),
        ("truncate_div", [I32, F32], {}, F32),
        ("less", [I64, I64], {}, BOOL),
        ("angle_v2", [I8], {}, F32),
        ("population_count", [U16], {}, U8),
        ("real_div", [I32, I32], {}, I32),
        ("real_div", [I32, I32], {"output_dtype": "float32"}, F32),
        ("cast", [I8], {"dst_type": 27}, BF16),
        ("cast", [I8], {"dst_type": 27, "output_dtype": "float64"}, F64),
    ],
)
def test_the_output_dtype(op, dtypes, named, expected):
    assert opgolden.run(op, *(t(2, dtype=dtype) for dtype in dtypes), **named).dtype == expected


def test_a_bare_number_takes_the_dtype_that_the_rule_ties_it_to():
    assert opgolden.run("add", np.int64([2**62]), 2**53 + 1).tolist() == [2**62 + 2**53 + 1]
    assert opgolden.run("gcd", [12], [18]).dtype == I32


def test_checked_calls_tell_the_two_zeros_apart():
    signs = [np.signbit(opgolden.run("muls", [1.0], value=zero))[0] for zero in (0.0, -0.0)]
    assert signs == [False, True]


@pytest.mark.parametrize("spelling", ["zero_op", "ZerosLike", "zeros_like", "aclnnZerosLike", "ZEROOP"])
def test_an_operator_is_found_by_any_spelling(spelling):
    assert find(spelling).name == "zero_op"


def test_an_unknown_operator_comes_with_near_names():
    with pytest.raises(NotFound, match="did you mean floor_div"):
        find("floor_dvi")
