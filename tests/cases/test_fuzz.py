"""Damaged files and cases, seeded. Only an OpgoldenError may come out, and whatever is accepted must run.

OPGOLDEN_FUZZ_ROUNDS sets the rounds for each test.
"""

import json
import math
import os
import re
from contextlib import suppress
from random import Random

import pytest

from opgolden.cases.drawing import Drawer, drawn_call, plan_of
from opgolden.cases.export import as_ttk_csv
from opgolden.cases.importing import read_case_file
from opgolden.cases.model import parse_case
from opgolden.engine.evaluator import evaluate
from opgolden.errors import OpgoldenError
from tests.cases.files import ADAGRAD, HYPOT, atk_case, atk_item, only_case, read, table

pytestmark = pytest.mark.filterwarnings("error")
ROUNDS = int(os.environ.get("OPGOLDEN_FUZZ_ROUNDS", "400"))
NUMBERS = [0, 1, -1, 3, 0.5, -0.0, 255, 7e4, 2**31, 2**63, 2**64 - 1, -(2**64) + 1, 10**400, 1.7e308, -1.7e308, 5e-324]
ODD_VALUES = [
    *NUMBERS, math.nan, math.inf, -math.inf, None, True, "", "nan", "-inf", "null", "\ud800", "\0", "x.0", "tensors",
    "bool", "uint8", "int64", "uint64", "bf16", "fp64", [], [[]], [1, [2]], [None], [0, 0], ["inf", "inf"], {},
    {"a": 1}, {"name": "nd", "mean": [0, 1], "std": 1},
]  # fmt: skip
ODD_TOKENS = [*map(repr, ODD_VALUES), *"()[]{},:;'\"\n\r\t\\-_.e\0\u00b2\u0663", "", "float(", "(1,)", "9" * 5000]
TTK_ROWS = [
    {"precision_tolerances": "((0.1, 0.1),)", "absolute_precision": "1e-8", "input_formats": "('ND',)"},
    ADAGRAD | {"attributes": "{'grad': [[1], [2], [3]], 'use_locking': True}", "output_inplace_indexes": "(0,)"},
    {"op_name": "add", "input_dtypes": "'int64'", "output_dtypes": "", "input_data_ranges": "(-5, 5, 3)"},
    {"op_name": "add", "input_dtypes": "'bool'", "output_dtypes": "", "attributes": "{'x2': 1}"},
    {
        "op_name": "add_n",
        "input_shapes": "(((40, 5), (40, 5)),)",
        "input_dtypes": "fp16",
        "input_data_ranges": "(0, 1)",
    },
]
ATK_CASES = [
    atk_case("Hypot", atk_item(), atk_item({"name": "nd", "mean": [-9, 9], "std": [1, 2]}, dtype="fp16")),
    atk_case("Addcmul", *[atk_item(dtype="int32")] * 3, atk_item([1, 2], name="value", type="scalar")),
    atk_case("Round", atk_item(["nan"]), atk_item([0, 3], name="decimals", type="attr", dtype="int")),
    atk_case("Eltwise", [atk_item(type="tensors")] * 2, [atk_item(2, name="coeff", type="attrs")] * 2),
]
WAYS = [
    {"uniform": [0, 9]},
    {"magnitudes": [1, 9], "sign": "negative"},
    {"normal": [0, 1]},
    {"values": [1], "repeat": 2},
]


def damaged_text(text, random):
    tokens = re.findall(r"\w+|.", text, re.DOTALL)
    for _ in range(random.choice([1, 1, 2, 4])):
        at = random.randrange(len(tokens))
        if tokens[at].isdigit() and random.random() < 0.7:
            tokens[at] = repr(random.choice([*NUMBERS, math.nan, math.inf, -math.inf]))
        else:
            tokens[at] = random.choice(["", tokens[at]]) + random.choice(random.choice([ODD_TOKENS, tokens]))
    return "".join(tokens)


def damaged_value(value, random):
    """A copy with one part replaced, dropped or repeated."""
    if not value or not isinstance(value, dict | list | tuple) or random.random() < 0.08:
        return random.choice(ODD_VALUES)
    copy = dict(value) if isinstance(value, dict) else list(value)
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if random.random() < 0.9:
        copy[key] = damaged_value(copy[key], random)
    elif isinstance(copy, list) and random.random() < 0.5:
        copy.append(copy[key])
    else:
        del copy[key]
    return copy


def must_run(case):
    plan = plan_of(case)
    assert parse_case(json.loads(case.model_dump_json())) == case
    again = only_case(as_ttk_csv([case]))
    for name, spec in plan.inputs.items():
        ends = max(spec.size - 50, 0), spec.size
        assert Drawer(again, name).read(*ends).tobytes() == Drawer(case, name).read(*ends).tobytes()
    if max(plan.size, *(spec.size for spec in plan.inputs.values())) < 5000:
        evaluate(drawn_call(case))


def cases_in(text):
    """Also checks that the reply can be sent."""
    try:
        imported = read_case_file(text.encode(errors="surrogatepass"))
    except OpgoldenError:
        return []
    assert all(each["reason"].isprintable() for each in json.loads(imported.model_dump_json())["skipped"])
    return imported.cases


def damaged_table(random):
    row = HYPOT | random.choice(TTK_ROWS)
    if random.random() < 0.6:
        column = random.choice(list(row))
        return cases_in(table(row | {column: damaged_text(row[column] or "()", random)}))
    text = table(row)
    return cases_in(damaged_text(as_ttk_csv(read(text).cases) if random.random() < 0.5 else text, random))


def damaged_atk_file(random):
    case = random.choice(ATK_CASES)
    if random.random() < 0.3:
        return cases_in(damaged_text(json.dumps([case]), random))
    return cases_in(json.dumps([case | {"inputs": damaged_value(case["inputs"], random)}]))


def damaged_case(random):
    case = only_case(table(random.choice(TTK_ROWS))).model_dump()
    for name, each in case["inputs"].items():
        case["inputs"][name] = {"dtype": each["dtype"], "shape": each["shape"], "forced": [1], **random.choice(WAYS)}
    part = random.choice([None, "inputs"])
    damaged = case | {part: damaged_value(case[part], random)} if part else damaged_value(case, random)
    with suppress(OpgoldenError):
        plan_of(parsed := parse_case(damaged))
        return [parsed]
    return []


@pytest.mark.parametrize("damaged", [damaged_table, damaged_atk_file, damaged_case])
def test_damage_gives_an_error_or_a_case_that_runs(damaged):
    accepted = 0
    for seed in range(ROUNDS):
        try:
            for case in damaged(Random(seed)):
                must_run(case)
                accepted += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert ROUNDS < 100 or 0 < accepted < ROUNDS
