"""Rows that do not sit on one plain grid: shifted phases, several series, long units."""

import numpy as np
import pytest

from viru.demand.table import Hints, read_table
from viru.errors import InputError


@pytest.fixture
def read(tmp_path):
    def run(header, rows, **hints):
        lines = [header, *(",".join(map(str, row)) for row in rows)]
        (tmp_path / "t.csv").write_text("\n".join(lines))
        return read_table(tmp_path / "t.csv", Hints(**hints))

    return run


@pytest.mark.parametrize("shift", [10, 29, 30, 31, 50])
def test_a_scraper_that_restarts_at_another_phase_loses_no_run_of_samples(read, shift):
    jitter = np.random.default_rng(shift).uniform(-1, 1, 200)
    times = 1_714_521_600 + 60 * np.arange(200) + shift * (np.arange(200) >= 100) + jitter
    values = read("timestamp,demand", zip(times, range(200), strict=True)).values
    assert np.isnan(values).sum() <= 1
    assert len(set(values[~np.isnan(values)])) >= 199


@pytest.mark.parametrize("apart", [0, 20])
def test_a_row_for_each_pod_is_asked_about_and_then_summed(read, apart):
    rows = [
        (1_714_521_600 + 60 * minute + apart * pod, f"web-{pod}", 100)
        for minute in range(8)
        for pod in range(3)
        if (pod, minute) not in ((1, 3), (2, 6), (2, 7))
    ]
    with pytest.raises(InputError, match=r"'pod' holds 3 series; pass --repeats sum"):
        read("timestamp,pod,value", rows)
    total = read("timestamp,pod,value", rows, repeats="sum").values
    np.testing.assert_equal(total, [300, 300, 300, np.nan, 300, 300, 200, 200])


def test_a_column_of_remarks_is_no_label(read):
    remarks = np.random.default_rng(0).choice(["ok", "slow"], 100)
    for notes in (remarks, ["day", "night"] * 50):
        rows = zip(range(0, 6000, 60), notes, range(100), strict=True)
        if isinstance(notes, list):  # two labels in strict turns cannot be told from two series
            with pytest.raises(InputError, match="--repeats"):
                read("timestamp,note,demand", rows)
        else:
            assert read("timestamp,note,demand", rows).values.tolist() == list(range(100))


@pytest.mark.parametrize(("name", "step"), [("time (min)", 60), ("time [h]", 3600), ("time", 1)])
def test_a_unit_in_the_name_of_the_time_is_honoured(read, name, step):
    assert read(f"{name},demand", [(0, 1), (1, 2), (2, 3)]).step == step
