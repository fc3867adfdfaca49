import asyncio

import pytest

from opgolden.errors import TooLarge, Unavailable
from opgolden.service.budget import Budget, Lease


async def asking(budget, amount, lease=None):
    lease = lease or Lease()
    task = asyncio.create_task(budget.extend(lease, amount))
    await settled()
    return lease, task


async def settled():
    for _ in range(5):
        await asyncio.sleep(0)


def test_large_requests_take_turns_and_small_ones_pass_them():
    async def scenario():
        budget = Budget(800, patience=60)
        first, _ = await asking(budget, 600)
        (second, _), (third, _), (small, _) = [await asking(budget, amount) for amount in (700, 50, 20)]
        assert [each.amount for each in (second, third, small)] == [0, 0, 20]  # the third would fit, but came later
        budget.release(first)
        assert (second.amount, third.amount) == (700, 0)
        assert (await asking(budget, 20))[0].amount == 20
        budget.release(second)
        assert (third.amount, budget.held, budget.waiting) == (50, 90, 0)

    asyncio.run(scenario())


def test_waiting_is_bounded_and_what_cannot_fit_does_not_wait():
    async def scenario():
        budget = Budget(800, patience=0.01)
        with pytest.raises(TooLarge, match="OPGOLDEN_MEMORY_BUDGET"):
            await budget.extend(Lease(), 701)
        await budget.extend(Lease(), 700)
        with pytest.raises(Unavailable):
            await budget.extend(Lease(), 100)
        assert (budget.held, budget.waiting) == (700, 0)

    asyncio.run(scenario())


def test_holders_that_wait_for_each_other_do_not_wait_out_their_patience():
    async def scenario():
        budget = Budget(800, patience=600)
        (first, _), (second, _) = await asking(budget, 300), await asking(budget, 300)
        await asking(budget, 200, first)
        _, refused = await asking(budget, 200, second)
        assert isinstance(refused.exception(), Unavailable)
        budget.release(second)
        assert first.amount == 500

    asyncio.run(scenario())
