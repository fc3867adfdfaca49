"""Users keep data directories. This one is written out by hand: every release must read it, and write it alike."""

import json
import struct

import pytest
from xxhash import xxh3_128

from tests.cases.commands import contents, opgolden

CASE = {
    "format": 1,
    "name": "three four/five",
    "op": "hypot",
    "inputs": {
        "x1": {"dtype": "float16", "shape": [1, 2], "values": [3, 0]},
        "x2": {"dtype": "float16", "shape": [], "values": [-4]},
    },
    "attrs": {},
    "seed": 7,
    "outputs": {"y": {"dtype": "float16", "shape": [1, 2]}},
    "slots": {"inputs": ["x1", "x2"], "outputs": ["y"]},
}
DIRECTORY = "three_four_five-91e28e0be6b4"
FILES = {
    "input_0_float16.bin": struct.pack("<2e", 3, 0),
    "input_1_float16.bin": struct.pack("<e", -4),
    "golden_0_float32_shape_1x2.bin": struct.pack("<2f", 5, 4),
}
MANIFEST = {
    "kind": "opgolden data directory",
    "format": 1,
    "checksum": "xxh3_128",
    "file_format": "bin",
    "standard": {"name": "strict"},
    "cases": [
        {
            "directory": DIRECTORY,
            "case": CASE,
            "checksums": {name: xxh3_128(data).hexdigest() for name, data in FILES.items()},
        }
    ],
    "skipped": [],
}


def kept_directory(root, manifest):
    (root / DIRECTORY).mkdir()
    for name, data in (FILES | {"output_0_float16.bin": struct.pack("<2e", 5, 4)}).items():
        (root / DIRECTORY / name).write_bytes(data)
    (root / "manifest.json").write_text(json.dumps(manifest))
    return root


def test_gen_writes_format_1(tmp_path):
    (tmp_path / "case.json").write_text(json.dumps({key: CASE[key] for key in ("name", "op", "inputs", "seed")}))
    assert opgolden("gen", tmp_path / "case.json", "--out", tmp_path / "data").status == 0
    written = contents(tmp_path / "data")
    assert json.loads(written.pop("manifest.json")) == MANIFEST
    assert written == {f"{DIRECTORY}/{name}": data for name, data in FILES.items()}


def test_check_reads_format_1(tmp_path):
    skipped = [{"name": "row", "reason": "disabled", "code": "disabled"}]
    ran = opgolden("check", kept_directory(tmp_path, MANIFEST | {"skipped": skipped}), "--json")
    assert (ran.status, ran.json["skipped"]) == (0, skipped)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2, "new_key": 1}, "reads format 1; got 2"),
        ({"cases": [{"directory": "../elsewhere", "case": CASE}]}, "directory must be"),
        ({"cases": [{"directory": DIRECTORY, "case": CASE | {"outputs": {}}}]}, "every tensor"),
    ],
)
def test_other_manifests_are_refused(tmp_path, change, complaint):
    ran = opgolden("check", kept_directory(tmp_path, MANIFEST | change))
    assert ran.status == 2
    assert complaint in ran.err
