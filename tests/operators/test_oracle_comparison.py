"""The comparison with oracles must itself catch what it claims to."""

from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest

from opgolden.operators.registry import find
from opgolden.tensors.dtypes import F16, F32
from tests.oracles import accuracy
from tests.oracles.calls import calls_for
from tests.oracles.comparison import compared, ulp_errors


@pytest.mark.parametrize(
    ("got", "exact", "error"),
    [
        (1, 1 + 2**-11, 0.5),
        (1, 1 - 2**-11, 1),
        (0.0, 2**-26, 0.25),
        (-0.0, 2**-26, inf),
        (0.0, -0.0, inf),
        (inf, 65520, 0.5),
        (65504, inf, 1),
        (inf, 1e30, 0),
        (nan, nan, 0),
        (nan, 1, inf),
        (inf, nan, inf),
    ],
)
def test_ulp_errors_in_float16(got, exact, error):
    assert ulp_errors(np.float64(got), np.float64(exact), F16) == error


def rounded_twice(y, dy):
    return dy / np.sqrt(y * y - 1).astype(F32)


def with_an_epsilon(var, accum, lr, grad, *, update_slots, use_locking):
    accum = accum + grad * grad if update_slots else accum
    return var - lr * grad / np.sqrt(accum + 1e-30), accum


def ignoring_an_attribute(var, accum, lr, grad, *, update_slots, use_locking):
    return var - lr * grad / np.sqrt(accum + grad * grad), accum + grad * grad


@pytest.mark.parametrize(
    ("op", "changes"),
    [
        ("acosh_grad", {"formula": rounded_twice}),
        ("apply_adagrad", {"formula": with_an_epsilon}),
        ("apply_adagrad", {"formula": ignoring_an_attribute}),
        ("hypot", {"formula": lambda x1, x2: np.sqrt(x1 * x1 + x2 * x2)}),  # NaN beats inf
        ("abs_grad", {"formula": lambda y, dy: dy * np.sign(y) + 0.0}),  # loses -0
        ("hypot", {"undefined": lambda x2: x2 == 0}),
    ],
)
def test_a_faulty_kernel_is_caught(op, changes):
    faulty = replace(find(op), **changes)
    assert compared(calls_for(faulty, faulty.rows[0], 1400)).faults


def test_the_accuracy_table(capsys):
    assert accuracy.main(["acosh_grad"]) == 0
    _, _, operators, _, worst, *_ = capsys.readouterr().out.splitlines()[2].split("|")
    assert int(operators) == 1
    assert 0.4 < float(worst) <= 0.501
