"""Small case files, built for the tests."""

import csv
import io
import json

from opgolden.cases.importing import read_case_file

HYPOT = {
    "testcase_name": "plain",
    "op_name": "hypot",
    "input_shapes": "((40, 5), (5,))",
    "input_dtypes": "('float16', 'float16')",
    "output_shapes": "((40, 5),)",
    "output_dtypes": "('float16',)",
    "attributes": "{}",
    "input_data_ranges": "((1, 3), (-8, -4))",
}
ADAGRAD = {
    "op_name": "apply_adagrad",
    "input_shapes": "((2, 3, 2), (2, 3, 2), (), (2, 3, 2))",
    "input_dtypes": "('float32',)",
    "output_shapes": "((2, 3, 2),)",
    "output_dtypes": "('float32',)",
    "input_data_ranges": "",
}


def table(*rows, **dialect):
    """Each row is `HYPOT` with some cells changed."""
    rows = [HYPOT | row for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in rows for key in row), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def atk_item(range_values=(-5, 5), *, name="", type="tensor", dtype="fp32", shape=(300,), **others):
    shape = shape if type.startswith("tensor") else None
    return {"name": name, "type": type, "required": True, "dtype": dtype, "shape": shape} | {
        "range_values": range_values,
        **others,
    }


def atk_case(api, *inputs, **others):
    return {"id": 0, "name": f"torch.{api.lower()}", "aclnn_name": api, "inputs": inputs, **others}


def read(content):
    return read_case_file((content if isinstance(content, str) else json.dumps(content)).encode())


def only_case(content):
    imported = read(content)
    assert imported.skipped == []
    (case,) = imported.cases
    return case


def only_reason(content):
    imported = read(content)
    assert imported.cases == []
    (skipped,) = imported.skipped
    return skipped.reason
