from pathlib import Path

import pytest

from tests import simulated
from tests.judge import study
from tests.judge.reading import faults

MANUAL = Path(__file__).parents[2] / "docs" / "verify.md"
# A float16 step can also overflow or underflow, and a square that underflows gives the same zeros as a flush.
ALSO_TRUE = {"float16_intermediates": {"overflow", "underflow"}, "subnormals_flushed": {"underflow"}}


@pytest.mark.parametrize("name", simulated.RIGHT)
def test_right_kernels_pass_strict_with_no_fault(name):
    runs = study.runs_of(name)
    assert [run.label for run in runs if not run.strict.passed or faults(run.strict) or faults(run.mixed)] == []
    assert study.row_of(name, runs) in MANUAL.read_text()


@pytest.mark.parametrize("name", simulated.BROKEN)
def test_broken_kernels_fail_just_where_they_are_past_the_bound_and_get_their_finding(name):
    runs, (code,) = study.runs_of(name), simulated.BROKEN[name].findings
    assert sum(not run.strict.passed for run in runs) > len(runs) / 3
    for run in runs:
        assert {key: output.mismatches for key, output in run.strict.outputs.items()} == run.past_bound, run.label
        assert run.strict.passed == (not any(run.past_bound.values())), run.label
        assert run.strict.passed or code in faults(run.strict), run.label
        assert faults(run.strict) <= {code, *ALSO_TRUE.get(code, ())}, run.label
        if run.strict.operator != "add_abs":
            assert run.strict.upstream_passed == run.mixed.passed, run.label
    assert study.row_of(name, runs) in MANUAL.read_text()


@pytest.mark.parametrize(("op", "dtype"), study.WIDE, ids=str)
def test_unscaled_steps_fail_on_one_tensor_from_1e_minus_30_to_1e30(op, dtype):
    run = study.wide_run(op, dtype)
    assert not run.strict.passed
    assert faults(run.strict) == ({"overflow", "underflow"} if op == "hypot" else {"overflow"})
    assert study.wide_row(run) in MANUAL.read_text()
