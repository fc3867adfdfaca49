import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
DECLARED = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
PINS = [Requirement(line) for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]


def test_every_pin_is_one_exact_version():
    assert {tuple(clause.operator for clause in pin.specifier) for pin in PINS} == {("==",)}
    assert len({canonicalize_name(pin.name) for pin in PINS}) == len(PINS)


@pytest.mark.parametrize("needed", [Requirement(line) for line in DECLARED], ids=lambda needed: needed.name)
def test_the_image_has_a_version_that_the_project_allows(needed):
    pinned = {canonicalize_name(pin.name): next(iter(pin.specifier)).version for pin in PINS}
    assert canonicalize_name(needed.name) in pinned, f"add {needed.name} and its dependencies to requirements.txt"
    assert pinned[canonicalize_name(needed.name)] in needed.specifier
