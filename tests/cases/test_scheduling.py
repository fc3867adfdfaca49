import threading

import pytest

from opgolden.cases.scheduling import MEMORY_BUDGET, Scheduler, Stopped


def test_small_cases_run_side_by_side():
    together, results = threading.Barrier(4, timeout=30), {}
    Scheduler(4).run([(n, 1) for n in range(8)], lambda n: (together.wait(), n * n)[1], results.__setitem__)
    assert results == {n: n * n for n in range(8)}


def test_cases_in_hand_stay_within_the_budget_and_a_larger_one_runs_alone():
    sizes = dict(enumerate(MEMORY_BUDGET * tenths // 10 for tenths in (4, 4, 4, 30, 1, 9, 2)))
    finished, seen = set(), []
    started = set()

    def work(n):
        started.add(n)
        seen.append(set(started) - finished)

    Scheduler(8).run(sizes.items(), work, lambda n, _: finished.add(n))
    assert finished == set(sizes)
    assert all(len(held) == 1 or sum(sizes[n] for n in held) <= MEMORY_BUDGET for held in seen)


def test_a_failure_stops_the_others():
    scheduler, started, stopped = Scheduler(2), [], []

    def work(n):
        started.append(n)
        if n == 1:
            raise OSError("disk full")
        with pytest.raises(Stopped):
            for _ in range(30_000):
                threading.Event().wait(0.001)
                scheduler.raise_if_stopping()
        stopped.append(n)

    with pytest.raises(OSError, match="disk full"):
        scheduler.run([(n, 1) for n in range(5)], work, lambda *_: None)
    assert (sorted(started), stopped) == ([0, 1], [0])
