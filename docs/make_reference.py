"""Writes operators.md from the declarations: `python docs/make_reference.py`. A test fails if it is stale."""

import re
from itertools import groupby
from pathlib import Path

from opgolden.operators.description import describe
from opgolden.operators.registry import every_operator

PAGE = Path(__file__).with_name("operators.md")
INTRODUCTION = """# Operators

`python docs/make_reference.py` writes this page from the declarations; `opgolden ops NAME` prints one entry.
[goldens.md](goldens.md) has the rules that all share. `x?` is optional, and `x...` is a list, sent as `x.0`, `x.1`, ...
"""


def literal(text):
    return re.sub(r"([*<\[|\\]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def entry(operator):
    facts = "\n".join(f"- {label}: {literal(text)}" for label, text in operator.facts().items())
    formula = f"```text\n{operator.heading()}\n{operator.formula}\n```"
    return "\n\n".join([f"### {operator.name}", formula, *map(literal, operator.notes), facts])


def reference():
    operators = sorted((describe(each) for each in every_operator()), key=lambda each: each.family)
    families = {name: list(members) for name, members in groupby(operators, lambda each: each.family)}
    families = {"core": families["core"]} | {name: members for name, members in families.items() if name != "custom"}
    index, sections = ["| Family | Operators |", "|---|---|"], []
    for name, members in families.items():
        index.append(f"| {name} | {', '.join(f'[{each.name}](#{each.name})' for each in members)} |")
        sections += [f"## Family: {name}", *map(entry, members)]
    return "\n".join([INTRODUCTION, *index, "", "\n\n".join(sections), ""])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
