"""Simulated kernels under `strict` and `mixed`. `python -m tests.judge.study` prints the tables of docs/verify.md."""

from dataclasses import dataclass

import opgolden
from tests import simulated
from tests.judge import reference
from tests.judge.reading import faults

SCALES = [10.0**power for power in range(-3, 4)]
KERNELS = {name: simulated.Broken(kernel, ()) for name, kernel in simulated.RIGHT.items()} | simulated.BROKEN
WIDE = [(op, dtype) for op in ("hypot", "acosh_grad") for dtype in (simulated.F32, simulated.BF16)]


@dataclass(frozen=True)
class Run:
    label: str
    past_bound: dict  # by output, the count that tests/judge/reference.py gives
    strict: opgolden.Report
    mixed: opgolden.Report


def _run(label, op, inputs, kernel):
    actual = kernel(op, inputs)
    past = {name: int(reference.strict_mismatches(op, inputs, name, each).sum()) for name, each in actual.items()}
    reports = [opgolden.verify(op, **inputs, actual=actual, standard=standard) for standard in ("strict", "mixed")]
    return Run(label, past, *reports)


def runs_of(name):
    kernel, _, provoke = KERNELS[name]
    return [
        _run(f"{op} {dtype} {scale:g}", op, provoke(simulated.draw(op, dtype, scale)), kernel)
        for op, dtypes in simulated.DTYPES.items()
        for dtype in dtypes
        for scale in SCALES
    ]


def wide_run(op, dtype):
    return _run(f"{op} {dtype}", op, simulated.draw_wide(op, dtype), simulated.unscaled)


def _row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def row_of(name, runs):
    wanted = KERNELS[name].findings
    named = sum(bool(faults(run.strict) & set(wanted) if wanted else faults(run.strict)) for run in runs)
    return _row(
        name if wanted else f"right: {name}",
        sum(any(run.past_bound.values()) for run in runs),
        sum(not run.strict.passed for run in runs),
        sum(not run.mixed.passed for run in runs),
        f"`{wanted[0]}` in {named}" if wanted else f"a fault in {named}",
    )


def wide_row(run):
    verdicts = ["passes" if report.passed else "fails" for report in (run.strict, run.mixed)]
    return _row(run.label, *verdicts, ", ".join(f"`{code}`" for code in sorted(faults(run.strict))))


def main():
    print(_row("Simulated kernel", "Past the bound", "`strict` fails", "`mixed` fails", "Finding"))
    print("|---|--:|--:|--:|---|")
    for name in KERNELS:
        print(row_of(name, runs_of(name)))
    print("\n" + _row("Simulated kernel", "`strict`", "`mixed`", "Findings") + "\n|---|---|---|---|")
    for op, dtype in WIDE:
        print(wide_row(wide_run(op, dtype)))


if __name__ == "__main__":
    main()
