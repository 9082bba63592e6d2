import asyncio
import threading
import time

from support import spec_with
from viru_operator.kube import format_time
from viru_operator.policy import Policy, PolicyGone
from viru_operator.scheduler import Scheduler, catch_up


def policy(name, generation=1):
    created = format_time(time.time())
    metadata = {"namespace": "n", "name": name, "uid": name, "creationTimestamp": created}
    return Policy.of(
        {"metadata": metadata | {"generation": generation}, "spec": spec_with(interval="1h")}
    )


class Passes:
    """Stands in for a reconciler, and records the passes that it is given."""

    def __init__(self):
        self.seen, self.closed, self.release = [], 0, threading.Event()

    def run(self, policy, _):
        if policy.name == "stuck":
            self.release.wait(30)
        self.seen.append((policy.name, policy.generation))
        if policy.name == "deleted":
            raise PolicyGone

    def close(self):
        self.closed += 1


async def until(check):
    async with asyncio.timeout(20):
        while not check():
            await asyncio.sleep(0.01)


def test_an_edit_runs_at_once_and_a_stuck_policy_holds_up_no_other():
    async def scenario(passes):
        scheduler = Scheduler(lambda _: passes)
        scheduler.update(policy("stuck"))
        scheduler.update(policy("web"))
        await until(lambda: passes.seen)
        scheduler.update(policy("web", generation=2))
        await until(lambda: len(passes.seen) == 2)
        passes.release.set()
        await scheduler.stop()

    asyncio.run(scenario(passes := Passes()))
    assert (passes.seen, passes.closed) == ([("web", 1), ("web", 2), ("stuck", 1)], 2)


def test_a_policy_whose_deletion_the_watch_missed_is_dropped():
    async def scenario(passes):
        Scheduler(lambda _: passes).update(policy("deleted"))
        await until(lambda: passes.closed)

    asyncio.run(scenario(passes := Passes()))
    assert passes.seen == [("deleted", 1)]


def test_a_slightly_late_pass_keeps_its_time_and_a_very_late_one_skips_ahead():
    assert (catch_up(100, 104.5), catch_up(100, 400.5)) == (100, 400)
