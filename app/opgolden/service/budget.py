"""One worker's memory, lent to requests. Only the event loop's thread uses it."""

import asyncio
from dataclasses import dataclass, field

from opgolden.errors import TooLarge, Unavailable


class Budget:
    """Large requests queue in order, and leave a reserve that lets small ones go past them."""

    def __init__(self, capacity: int, patience: float) -> None:
        reserve = min(capacity // 8, 256 << 20)
        self.capacity, self.largest, self._small = capacity, capacity - reserve, reserve // 4
        self._patience = patience
        self.held = self._held_by_large = 0
        self._queue: list[_Turn] = []

    @property
    def waiting(self) -> int:
        return len(self._queue)

    async def extend(self, lease: "Lease", more: int) -> None:
        wanted = lease.amount + more
        if wanted > self.largest:
            rule = f"needs {wanted} bytes of memory, and OPGOLDEN_MEMORY_BUDGET allows one request {self.largest}"
            raise TooLarge("over_memory_budget", "body", f"{rule}; split the work, or raise it")
        if (wanted <= self._small or not self._queue) and self._fits(lease, wanted):
            self._set(lease, wanted)
            return
        turn = _Turn(lease, wanted)
        self._queue.append(turn)
        self._queue.sort(key=lambda each: each.lease.amount <= self._small)  # those that hold much must finish first
        self._admit()
        try:
            await asyncio.wait([turn.granted], timeout=self._patience)
        finally:
            if turn in self._queue:
                self._queue.remove(turn)
                self._admit()
        if not (turn.granted.done() and turn.granted.result()):
            raise Unavailable("busy", None, "other requests hold the service's memory; try again shortly")

    def release(self, lease: "Lease") -> None:
        self._set(lease, 0)
        if self._queue:
            self._admit()

    def _admit(self) -> None:
        large_is_blocked = False
        for turn in list(self._queue):
            large = turn.wanted > self._small
            if not (large and large_is_blocked) and self._fits(turn.lease, turn.wanted):
                self._set(turn.lease, turn.wanted)
                self._answer(turn, True)
            elif large:
                large_is_blocked = True
        # If all the memory is held by requests that wait for more, one must give way.
        holders = [turn for turn in self._queue if turn.lease.amount]
        if holders and sum(turn.lease.amount for turn in holders) == self.held:
            self._answer(holders[-1], False)

    def _answer(self, turn: "_Turn", granted: bool) -> None:
        self._queue.remove(turn)
        turn.granted.set_result(granted)

    def _fits(self, lease: "Lease", wanted: int) -> bool:
        held_by_large = self._held_by_large + self._if_large(wanted) - self._if_large(lease.amount)
        return self.held + wanted - lease.amount <= self.capacity and held_by_large <= self.largest

    def _set(self, lease: "Lease", amount: int) -> None:
        self.held += amount - lease.amount
        self._held_by_large += self._if_large(amount) - self._if_large(lease.amount)
        lease.amount = amount

    def _if_large(self, amount: int) -> int:
        return amount if amount > self._small else 0


class Lease:
    """What one request holds."""

    amount = 0


@dataclass(eq=False)
class _Turn:
    lease: Lease
    wanted: int
    granted: asyncio.Future[bool] = field(default_factory=asyncio.Future)
