"""What `gen` and `check` say while they work."""

import multiprocessing
import sys
import time
from collections.abc import Sequence
from typing import Any

from opgolden.errors import printable

_MOST_LISTED = 20


class Progress:
    """One line on stderr, redrawn on a terminal, and repeated now and then in a log. Forked workers may advance it."""

    def __init__(self, cases: int, nbytes: int | None = None) -> None:
        self._cases, self._nbytes = cases, nbytes
        self._on_terminal = sys.stderr.isatty()
        self._pause = 0.1 if self._on_terminal else 5.0
        # The cases done, the bytes done, and when the next line is due.
        self._shared = multiprocessing.Array("d", [0, 0, time.monotonic() + self._pause])

    def advance(self, nbytes: int = 0, cases: int = 0) -> None:
        with self._shared.get_lock():
            state: Any = self._shared.get_obj()
            state[0] = cases_done = int(state[0]) + cases
            state[1] = bytes_done = int(state[1]) + nbytes
            if time.monotonic() >= state[2] or (cases and cases_done == self._cases):
                state[2] = time.monotonic() + self._pause
                line = f"{cases_done:,} of {counted(self._cases, 'case')}"
                if self._nbytes is not None:
                    line += f", {in_units(bytes_done)} of {in_units(self._nbytes)}"
                print(f"\r{line}\x1b[K" if self._on_terminal else f"{line}\n", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def in_units(nbytes: int) -> str:
    power = min(max(nbytes.bit_length() - 1, 0) // 10, 5)
    return f"{nbytes / 1024**power:,.1f} {'KMGTP'[power - 1]}iB" if power else f"{nbytes} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(label: str, rows: Sequence[tuple[str, str]], rest: str | None) -> list[str]:
    """The first few names with their reasons, if `rest` says where to find the others."""
    lines = [printable(f"{label} {name}: {reason}") for name, reason in rows]
    if rest and len(lines) > _MOST_LISTED:
        lines[_MOST_LISTED:] = [f"... and {len(lines) - _MOST_LISTED:,} more, {rest}"]
    return lines
