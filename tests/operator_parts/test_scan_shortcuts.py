"""What a scan's survey costs a server. tests/cluster checks its answers on real ones."""

import asyncio

import numpy as np
import pytest

from viru.demand.prometheus.client import Prometheus
from viru.demand.prometheus.cpu_queries import Regularities
from viru.demand.prometheus.pods import Pods
from viru.demand.prometheus.replies import TooMuchData
from viru.demand.reasons import DataReason
from viru.demand.source import HistoryRequest
from viru.spec.policy import TargetRef
from viru_operator.plugin.scan.shortcuts import Surveyed, _gaps

STEPS = 14 * 1440


def test_a_survey_that_the_server_refuses_rules_nothing_out(monkeypatch):
    async def refuse(*_):
        raise TooMuchData(DataReason.QueryTooLarge, "too much")

    async def survey():
        request = HistoryRequest(0, 60, STEPS)
        server = await Surveyed.of_workload(Prometheus(None, ""), pods, request)
        return server.pods, server.was_throttled, await server.regularities(None, request)

    pods = Pods("shop", TargetRef(kind="Deployment", name="web"))
    monkeypatch.setattr(Prometheus, "_call", refuse)
    assert asyncio.run(survey()) == (pods, True, Regularities(never_late=True))


@pytest.mark.parametrize(("every", "ranges"), [(1, 1), (100, 1), (240, 8), (7000, 3), (STEPS, 1)])
def test_gaps_are_filled_by_a_few_queries(every, ranges):
    gaps = _gaps(np.arange(STEPS) % every == 0)
    assert len(gaps) == ranges
    assert set(range(0, STEPS, every)) <= set().union(*gaps)
