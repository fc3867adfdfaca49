"""Every built-in operator, in every dtype, against a statement of its mathematics that shares no code with it."""

import inspect

import numpy as np
import pytest

from opgolden.operators.samples import attr_variations, base_attrs
from tests.oracles.calls import (
    built_in_operators,
    call_on_every_value,
    calls_for,
    is_unary_in_16_bits,
    plan_holding,
    points_for,
    row_name,
)
from tests.oracles.comparison import compared
from tests.oracles.harness import DTYPE_KEYWORDS, every_oracle

OPERATORS = built_in_operators()
ROWS = [pytest.param(each, row, id=f"{each.name}-{row_name(row)}") for each in OPERATORS for row in each.rows]
each_operator = pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)


def test_operators_and_oracles_pair_up():
    assert {operator.name for operator in OPERATORS} == set(every_oracle())


@each_operator
def test_signature_matches_the_oracle(operator):
    oracle = every_oracle()[operator.name]
    assert list(operator.ports) == oracle.inputs

    def as_stored(default):
        return np.float32(default) if isinstance(default, float) else default

    declared = operator.attributes.declared
    stated = {name: as_stored(default) for name, default in oracle.keywords.items() if name not in DTYPE_KEYWORDS}
    counts = {name: inspect.Parameter.empty for name, each in declared.items() if each.kind == "count"}
    assert {
        name: as_stored(each.default) for name, each in declared.items() if name not in DTYPE_KEYWORDS
    } | counts == stated | counts


@each_operator
def test_every_attribute_is_tried_off_its_default(operator):
    tried = [
        attrs
        for attrs in [base_attrs(operator), *attr_variations(operator)]
        if any(plan_holding(operator, row, 8, attrs, with_optional=o) for row in operator.rows for o in (True, False))
    ]
    untried = [
        name
        for name, each in operator.attributes.declared.items()
        if each.kind != "count" and len(each.choices) != 1
        if all(attrs.get(name, each.default) == each.default for attrs in tried)
    ]
    assert not untried, "add values to try_attrs"


@pytest.mark.parametrize(("operator", "row"), ROWS)
def test_agrees_with_its_oracle(operator, row):
    outcome = compared(calls_for(operator, row, points_for(operator)))
    assert outcome.elements, "no valid call was found"
    if outcome.faults:
        pytest.fail(outcome.summary(), pytrace=False)


@pytest.mark.slow
@pytest.mark.parametrize(("operator", "row"), [each for each in ROWS if is_unary_in_16_bits(*each.values)])
def test_every_16_bit_input(operator, row):
    outcome = compared([call_on_every_value(operator, row)])
    assert outcome.elements == 1 << 16
    if outcome.faults:
        pytest.fail(outcome.summary(), pytrace=False)
