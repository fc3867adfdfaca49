"""The likely causes of mismatches."""

from collections.abc import Sequence

from opgolden.judge.report import Finding
from opgolden.judge.rules import Rule
from opgolden.judge.subject import Output, Subject
from opgolden.judge.tally import Tally


def findings_for(subject: Subject, judged: Sequence[tuple[Output, Rule, Tally]]) -> dict[str, list[Finding]]:
    return {output.name: [] for output, _, _ in judged}
