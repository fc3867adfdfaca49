"""Runs cases side by side, within a budget of memory."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MEMORY_BUDGET = 256 << 20


class Stopped(Exception):
    """Ends the cases in hand once the run has failed or been interrupted."""


class Scheduler:
    def __init__(self, jobs: int) -> None:
        self._jobs, self._stopping = jobs, Event()

    def raise_if_stopping(self) -> None:
        if self._stopping.is_set():
            raise Stopped

    def run(self, items: Iterable[tuple[T, int]], work: Callable[[T], R], done: Callable[[T, R], None]) -> None:
        """Each item comes with the bytes it needs; one over the budget runs alone. `done` runs in this thread."""
        running: dict[Future[R], tuple[T, int]] = {}

        def finish_some() -> None:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                done(running.pop(future)[0], future.result())

        with ThreadPoolExecutor(self._jobs, thread_name_prefix="opgolden-case") as pool:
            try:
                for item, nbytes in items:
                    while running and (
                        len(running) >= self._jobs or sum(each for _, each in running.values()) + nbytes > MEMORY_BUDGET
                    ):
                        finish_some()
                    running[pool.submit(work, item)] = item, nbytes
                while running:
                    finish_some()
            finally:
                self._stopping.set()
