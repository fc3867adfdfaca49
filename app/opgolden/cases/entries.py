"""What the readers of case files hand to `read_case_file`."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

from opgolden.cases.model import Case


class Entry(NamedTuple):
    name: str
    place: str  # "line 7" or "item 7"
    build: Callable[[], Case]  # raises an OpgoldenError with the reason to skip the entry


def seed_for(name: str) -> int:
    """Rows get different data, and keep it wherever they move in the file. 32 bits survive any JSON reader."""
    return int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=4).digest(), "big")
