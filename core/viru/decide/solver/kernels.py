"""The two halves of a policy-iteration round, compiled. `policy_iteration` states the problem.

A plan is `hold[a, s]`, whether allocation a is kept in demand state s, and `target[s]`, where a
change leads. A target is always held in its own state.

A stay at one allocation begins in some state. With one price for any change there is a stay for
each state, its target's. With a price for each pair of allocations there may be more, listed first.

Every operator compiles these as it starts, and a loop compiles many times faster than `np.where`.
"""

import numpy as np

from viru.decide.arrays import Bools, Floats, Ints
from viru.decide.jit import compiled


@compiled
def _factor(moves: Floats, leaks: Floats) -> None:
    """Factor I − moves in place, where row i of `moves` sums to 1 − leaks[i].

    Each pivot is a sum of probabilities and never a difference (Grassmann, Taksar and Heyman),
    so a state that is almost never left keeps all its digits.
    """
    size = len(leaks)
    for k in range(size):
        pivot, end = leaks[k], k + 1
        for j in range(k + 1, size):
            if moves[k, j] != 0.0:
                pivot += moves[k, j]
                end = j + 1
        moves[k, k] = pivot
        for i in range(k + 1, size):
            if moves[i, k] != 0.0:
                share = moves[i, k] = moves[i, k] / pivot
                leaks[i] += share * leaks[k]
                for column in range(np.uint64(k + 1), np.uint64(end)):
                    moves[i, column] += share * moves[k, column]


@compiled
def _substitute(factors: Floats, values: Floats) -> None:
    """Overwrite `values` with (I − moves)⁻¹ · values."""
    size = len(values)
    for i in range(size):
        total = values[i]
        for j in range(i):
            total += factors[i, j] * values[j]
        values[i] = total
    for i in range(size - 1, -1, -1):
        total = values[i]
        for j in range(i + 1, size):
            total += factors[i, j] * values[j]
        values[i] = total / factors[i, i]


@compiled
def _visits(factors: Floats, start: int) -> Floats:
    """Return row `start` of (I − moves)⁻¹: the steps expected in each state before leaving."""
    size = len(factors)
    visits = np.zeros(size)
    visits[start] = 1.0
    for i in range(start, size):
        here = visits[i] = visits[i] / factors[i, i]
        for j in range(i + 1, size):
            visits[j] += here * factors[i, j]
    for i in range(size - 1, 0, -1):
        here = visits[i]
        for j in range(i):
            visits[j] += here * factors[i, j]
    return visits


@compiled
def _add_rows(total: Floats, matrix: Floats, rows: Ints, weights: Floats) -> None:
    """Add the weighted rows to `total`, in order. Four at a time saves most loads and stores."""
    whole = len(rows) - len(rows) % 4
    for i in range(0, whole, 4):
        a, b = np.uint64(rows[i]), np.uint64(rows[i + 1])
        c, d = np.uint64(rows[i + 2]), np.uint64(rows[i + 3])
        of_a, of_b, of_c, of_d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(total)):
            half = total[j] + of_a * matrix[a, j] + of_b * matrix[b, j]
            total[j] = half + of_c * matrix[c, j] + of_d * matrix[d, j]
    for i in range(whole, len(rows)):
        a, of_a = np.uint64(rows[i]), weights[i]
        for j in range(len(total)):
            total[j] += of_a * matrix[a, j]


@compiled
def _add_expected(totals: Floats, transitions: Floats, amounts: Floats) -> None:
    """Add `transitions @ amounts` to `totals`, skipping the moves that cannot happen."""
    reached, chances = np.empty(len(transitions), np.int64), np.empty(len(transitions))
    for s in range(len(transitions)):
        count = 0
        for j in range(len(transitions)):
            reached[count], chances[count] = j, transitions[s, j]
            count += transitions[s, j] != 0.0
        _add_rows(totals[s], amounts, reached[:count], chances)


@compiled
def _transposed(matrix: Floats) -> Floats:
    result = np.empty((matrix.shape[1], matrix.shape[0]))
    for i in range(len(result)):
        for j in range(len(matrix)):
            result[i, j] = matrix[j, i]
    return result


@compiled
def _held_states(hold: Bools) -> tuple[Ints, Ints]:
    """Return the states that hold each allocation, at the start of its row, and their counts."""
    held, counts = np.empty(hold.shape, np.int64), np.empty(len(hold), np.int64)
    for a in range(len(hold)):
        count = 0
        for s in range(hold.shape[1]):
            held[a, count] = s
            count += hold[a, s]
        counts[a] = count
    return held, counts


@compiled
def _factor_held(transitions: Floats, ending: Floats, leaving: Floats, held: Ints) -> Floats:
    """Factor the demand chain, cut down to the states in which one allocation is held."""
    moves, leaks = np.empty((len(held), len(held))), np.empty(len(held))
    for i in range(len(held)):
        state = np.uint64(held[i])
        leaks[i] = leaving[state]
        for j in range(len(held)):
            other = np.uint64(held[j])
            moves[i, j] = transitions[state, other] * (1.0 - ending[other])
    _factor(moves, leaks)
    return moves


@compiled
def _solve_renewals(ends: Floats, steps: Floats, costs: Floats) -> tuple[float, Floats, float]:
    """Return J, f and the longest wait for the last state, from f = costs − J·steps + ends·f."""
    last = len(steps) - 1
    moves = ends[:last, :last].copy()
    _factor(moves, ends[:last, last].copy())
    steps_home, costs_home = steps[:last].copy(), costs[:last].copy()
    _substitute(moves, steps_home)
    _substitute(moves, costs_home)
    cycle_steps, cycle_cost = steps[last], costs[last]
    for s in range(last):
        cycle_steps += ends[last, s] * steps_home[s]
        cycle_cost += ends[last, s] * costs_home[s]
    average = cycle_cost / cycle_steps
    fresh, horizon = np.zeros(last + 1), cycle_steps
    for s in range(last):
        fresh[s] = costs_home[s] - average * steps_home[s]
        horizon = max(horizon, steps_home[s])
    return average, fresh, horizon


@compiled
def evaluate(
    transitions: Floats,
    costs: Floats,
    outrun: Floats,
    prices: Floats,
    escape: float,
    hold: Bools,
    stays: Ints,
    routes: Ints,
) -> tuple[float, Floats, float]:
    """Return a plan's average cost J, its relative values G[a, s], and the steps that G sums.

    Leaving allocation a in state s costs `prices[a, s]` and begins stay `routes[a, s]`. The
    columns of `stays` are their allocations and states.

    A stay is a small linear system over the states that hold its allocation. Stays meet only
    through their values f and through J, which one more system settles.
    """
    levels, states = costs.shape
    count = stays.shape[1]
    targets = count - states  # where the targets' stays begin, to which an escape leads
    held, sizes = _held_states(hold)
    # These are [s, a], so that the longest loops run along the allocations.
    paying, ending = np.empty((states, levels)), np.empty((states, levels))
    for s in range(states):
        for a in range(levels):
            paying[s, a] = (1.0 - escape) * (outrun[a, s] if hold[a, s] else 1.0)
            ending[s, a] = paying[s, a] + escape
    leaving = np.zeros((states, levels))
    _add_expected(leaving, transitions, ending)
    factors = [
        _factor_held(transitions, ending[:, a], leaving[:, a], held[a, : sizes[a]])
        for a in range(levels)
    ]

    ends = np.zeros((count, count))
    steps, stay_costs = np.zeros(count), np.zeros(count)
    for stay in range(count):
        a, start = stays[0, stay], 0
        for s in range(stays[1, stay]):
            start += hold[a, s]
        visits = _visits(factors[a], start)
        arrivals, own = np.zeros(states), held[a, : sizes[a]]
        _add_rows(arrivals, transitions, own, visits)
        stay_steps = cost = 0.0
        for i in range(len(own)):
            stay_steps += visits[i]
            cost += visits[i] * costs[a, own[i]]
        for j in range(states):
            cost += prices[a, j] * paying[j, a] * arrivals[j]
            ends[stay, targets + j] = arrivals[j] * ending[j, a]
            if routes[a, j] < targets:
                ends[stay, targets + j] = arrivals[j] * escape
                ends[stay, routes[a, j]] = arrivals[j] * paying[j, a]
        steps[stay], stay_costs[stay] = stay_steps, cost
    average, fresh, horizon = _solve_renewals(ends, steps, stay_costs)

    # First the value of one step and of a stay that ends there, then that of one that goes on.
    ended, onward = np.empty((states, levels)), np.empty((states, levels))
    for s in range(states):
        escaped = fresh[targets + s]
        for a in range(levels):
            detour = fresh[np.uint64(routes[a, s])] - escaped
            onward[s, a] = ending[s, a] * escaped + paying[s, a] * (prices[a, s] + detour)
            ended[s, a] = costs[a, s] - average
    _add_expected(ended, transitions, onward)
    values, arriving, room = _transposed(ended), _transposed(transitions), np.empty(states)
    for a in range(levels):
        own, kept = held[a, : sizes[a]], room[: sizes[a]]
        for i in range(len(own)):
            kept[i] = values[a, own[i]]
        _substitute(factors[a], kept)
        for i in range(len(own)):
            kept[i] *= 1.0 - ending[own[i], a]
        _add_rows(values[a], arriving, own, kept)
    return average, values, horizon


@compiled
def improve(
    values: Floats, covers: Bools, change_cost: float, tolerance: float, hold: Bools, target: Ints
) -> bool:
    """Switch every choice that gains more than `tolerance`, and tell whether any did."""
    levels, states = values.shape
    switched = False
    for s in range(states):
        for a in range(levels):
            if covers[a, s] and values[a, s] < values[target[s], s] - tolerance:
                target[s], switched = a, True
        changing = change_cost + values[target[s], s]
        for a in range(levels):
            is_clear = covers[a, s] and abs(values[a, s] - changing) > tolerance
            if is_clear and hold[a, s] != (values[a, s] < changing):
                hold[a, s], switched = not hold[a, s], True
        hold[target[s], s] = True
    return switched


@compiled
def improve_each(
    values: Floats, covers: Bools, prices: Floats, tolerance: float, target: Ints, action: Ints
) -> bool:
    """Likewise with a price for each pair, so that `action[a, s]` depends on a too.

    No detour may be cheaper than the direct change, so an action is held once it is reached.
    """
    levels, states = values.shape
    switched = False
    for s in range(states):
        for a in range(levels):
            if covers[a, s] and values[a, s] < values[target[s], s] - tolerance:
                target[s] = a
            for b in range(levels):
                now = prices[a, action[a, s]] + values[action[a, s], s]
                # Leaving needs the larger gain, or two near ties could undo each other for ever.
                least_gain = 2 * tolerance if action[a, s] == a else tolerance
                if covers[b, s] and prices[a, b] + values[b, s] < now - least_gain:
                    action[a, s], switched = b, True
        action[target[s], s] = target[s]
        for a in range(levels):
            action[action[a, s], s] = action[a, s]
    return switched
