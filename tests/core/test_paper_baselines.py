import numpy as np
import pytest

from support import changes_in, settings, wandering
from viru.baselines.offline import offline
from viru.baselines.q_learning import q_learning
from viru.baselines.target_tracking import target_tracking
from viru.baselines.threshold import threshold

ONLINE = [threshold, target_tracking, q_learning]


@pytest.mark.parametrize("baseline", [*ONLINE, offline])
@pytest.mark.parametrize(
    ("fewest", "most", "typical"), [(0, 20, 12), (8, 8, 12), (3, 10_000, 4000)]
)
def test_demand_is_covered_within_the_bounds_and_gaps_hold(baseline, fewest, most, typical):
    demand = wandering(1, 600, typical)
    demand[:3] = demand[100:130] = np.nan
    demand[300:320], demand[400] = 0, 1e300
    known, policy = ~np.isnan(demand), settings(min_replicas=fewest, max_replicas=most)
    sizes = baseline(demand, policy)
    assert sizes.dtype == np.int64
    assert fewest <= sizes.min() <= sizes.max() <= most
    assert (sizes[known] >= demand[known].clip(max=most)).all()
    assert changes_in(sizes[:3]) == changes_in(sizes[99:130]) == 0
    assert (sizes == baseline(demand, policy)).all()


@pytest.mark.parametrize("baseline", [*ONLINE, offline])
def test_unknown_demand_is_not_zero(baseline):
    assert baseline(np.full(3, np.nan), settings(min_replicas=0)).tolist() == [1, 1, 1]


@pytest.mark.parametrize("baseline", ONLINE)
def test_the_future_is_not_seen(baseline):
    demand = wandering(2, 3000)
    assert (baseline(demand[:1500], settings()) == baseline(demand, settings())[:1500]).all()


def test_target_tracking_keeps_half_in_use():
    assert target_tracking(np.array([3, 3.1, 0.2, 40]), settings()).tolist() == [6, 7, 1, 60]


def test_threshold_moves_only_outside_its_band():
    demand = np.array([10, 10, 7.5, 11, 6, 0])
    assert threshold(demand, settings(min_replicas=0)).tolist() == [17, 17, 17, 19, 14, 0]


def test_threshold_does_not_flap_where_no_size_is_in_the_band():
    assert threshold(np.full(9, 0.7), settings()).tolist() == [2] * 9


def test_q_learning_follows_demand_but_for_exploration():
    demand = np.repeat([0.0, 14.0, 7.0, 4.0] * 20, 100)
    sizes = q_learning(demand, settings(min_replicas=0, max_replicas=20))
    assert demand.sum() / sizes.sum() > 0.95
    assert changes_in(demand) < changes_in(sizes) < 4 * changes_in(demand)
