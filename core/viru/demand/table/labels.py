"""Several series in one column, told apart by a label such as the pod's name."""

import numpy as np
import pandas as pd

from viru.decide.arrays import Floats, Ints
from viru.demand.table import columns, grid
from viru.demand.table.cells import Table, Unreadable


def combined(table: Table, times: Floats, values: Floats, repeats: str | None) -> grid.Grid | None:
    """Return the sum or the highest of the series, or None if there is only one."""
    for place in sorted({int(at) for at in table.cells.columns} - set(columns.numeric(table))):
        labels = pd.factorize(table.cells[place])[0]
        if step := _own_step(labels, times):
            if repeats is None:
                raise Unreadable(
                    f"column {table.column(place).name!r:.80} holds {labels.max() + 1:,} series; "
                    "pass --repeats sum if they are parts of the demand, or --repeats max"
                )
            return _combine(table, labels, times, values, step, repeats)
    return None


def _own_step(labels: Ints, times: Floats) -> float | None:
    """Return the step of each label's series, if they run side by side and each keeps to one."""
    if not 0 < labels.max() < len(labels) / 2:
        return None
    order = np.lexsort((times, labels))
    gaps = np.diff(times[order])[np.diff(labels[order]) == 0]
    if not (gaps > 0).any():
        return None
    step, even = grid.usual_gap(gaps[gaps > 0])
    is_side_by_side = len(times) > 1.4 * (np.ptp(times) / step + 1)
    return step if even and is_side_by_side else None


def _combine(
    table: Table, labels: Ints, times: Floats, values: Floats, step: float, how: str
) -> grid.Grid:
    slots = grid.slots_of(table, times, step)
    rows = pd.DataFrame({"label": labels, "slot": slots, "value": values}).dropna()
    if rows.empty:
        raise Unreadable("every value is empty")
    each = rows.groupby(["label", "slot"], as_index=False).max()
    found, size = each.groupby("slot")["value"].agg([how, "count"]), slots.max() + 1
    result = found[how].reindex(range(size)).to_numpy(float, copy=True)
    if how == "sum":
        # Pods come and go, but one that is silent in mid-life leaves the sum unknown.
        lives = each.groupby("label")["slot"].agg(["min", "max"])
        born, gone = (
            np.bincount(edge, minlength=size + 1) for edge in (lives["min"], lives["max"] + 1)
        )
        result[found["count"].reindex(range(size)).to_numpy() < (born - gone).cumsum()[:-1]] = (
            np.nan
        )
    if np.isnan(result).all():
        raise Unreadable("every time has an empty value, so no sum is known")
    return grid.Grid(float(times.min()), step, result)
