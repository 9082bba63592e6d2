import asyncio

import pytest

from support import policy_body
from viru.spec.status import PolicyStatus
from viru_operator.policy import Policy
from viru_operator.reporter import Reporter


class CrowdedApi:
    is_crowded = True
    writes = 0

    async def write(self, *_):
        self.writes += 1
        return "2"


def first_write(interval, crowded_until):
    api, policy = CrowdedApi(), Policy.of(policy_body("web", interval=f"{interval}s"))
    reporter = Reporter(api, {"metadata": {"resourceVersion": "1"}}, 0)
    for time in range(0, 1000, interval):
        api.is_crowded = time < crowded_until
        asyncio.run(reporter.report(policy, time, PolicyStatus(current_replicas=3)))
        if api.writes:
            return time
    return None


@pytest.mark.parametrize(
    ("interval", "crowded_until", "written"),
    [(15, 0, 0), (15, 20, 30), (15, 1000, 60), (60, 1000, 60), (300, 1000, 0)],
)
def test_a_status_gives_way_to_a_crowd_of_calls_for_a_minute_at_most(
    interval, crowded_until, written
):
    assert first_write(interval, crowded_until) == written
