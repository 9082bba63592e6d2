import json

import numpy as np
import pytest

from support import columns, write_trace
from testbed import REPOSITORY
from viru.replay.score import ready_after

EXACT = ("--capacity", 1, "--change-cost", "0s", "--startup", "0s")


def test_with_no_trace_it_says_that_the_demand_is_synthetic(viru):
    status, out, _ = viru("replay")
    assert status == 0
    assert "synthetic" in out
    assert "target was met" in out


def test_scores_match_a_calculation_by_hand(viru, tmp_path):
    trace = write_trace(tmp_path / "t.csv", [1.5, 3, np.nan, 2.5, 1], step=3600)
    _, out, err = viru("replay", trace, *EXACT, "--json", "--allocations", tmp_path / "out.csv")

    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "timestamp,demand,viru",
        *("0,1.5,2", "3600,3,3", "7200,,3", "10800,2.5,3", "14400,1,1"),
    ]
    assert json.loads(out)["algorithms"]["viru"] == pytest.approx(
        {
            "waste": 1 / 8,
            "utilization": 8 / 9,
            "changes": 2,
            "changes_per_day": 9.6,
            "shortfall": 0,
        }
    )
    assert "1 with no data" in err


@pytest.mark.parametrize(("startup", "short"), [("0s", 0), ("1s", 1), ("61s", 2), ("9w", 4)])
def test_startup_rounds_up_to_whole_intervals(viru, tmp_path, startup, short):
    trace = write_trace(tmp_path / "t.csv", [1, 40, 40, 40, 40])
    _, out, _ = viru("replay", trace, *EXACT, "--startup", startup, "--json")
    assert json.loads(out)["algorithms"]["viru"]["shortfall"] == short / 5


def test_the_verdict_owns_up_to_each_miss(viru, tmp_path):
    trace = write_trace(tmp_path / "t.csv", 1.5 ** np.arange(12))
    _, out, _ = viru("replay", trace, "--capacity", 1, "--max", 50)
    assert "change target was missed" in out
    assert "shortfall target was missed" in out
    assert "more than max in 2 of 12 steps" in out
    _, out, _ = viru("replay", trace, "--capacity", 1, "--startup", "0s")
    assert "Capacity comes first" in out


@pytest.mark.parametrize("startup", range(12))
def test_ready_capacity_is_the_least_of_the_last_rows(startup):
    requested = np.random.default_rng(startup).integers(1, 50, 40)
    expected = [requested[max(t - startup, 0) : t + 1].min() for t in range(40)]
    assert ready_after(requested, startup).tolist() == expected


def test_demand_that_is_always_zero_has_no_waste_figure(viru, tmp_path):
    _, out, _ = viru("replay", write_trace(tmp_path / "t.csv", [0, 0, 0]), "--json")
    assert json.loads(out)["algorithms"]["viru"]["waste"] is None


@pytest.mark.parametrize(("interval", "seen"), [("2m", [1, 3]), ("40s", [1, 1, 2, 3, 3, 4])])
def test_another_interval_sees_the_latest_sample(viru, tmp_path, interval, seen):
    trace = write_trace(tmp_path / "t.csv", [1, 2, 3, 4])
    viru("replay", trace, "--interval", interval, "--allocations", tmp_path / "out.csv")
    assert columns(tmp_path / "out.csv")["demand"].tolist() == seen


def test_flags_override_a_policy_file(viru, tmp_path):
    trace = write_trace(tmp_path / "t.csv", [100, 5000, 5000])
    policy = REPOSITORY / "deploy/examples/web.yaml"
    _, out, _ = viru("replay", trace, "--policy", policy, "--min", 7, "--change-cost", "1h")
    assert "7 to 40 replicas of capacity 50, change cost 1h" in out


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffTimestamp, Demand\r\n0,1\r\n60,2\r\n\r\n180,4\r\n",
        "demand,note,timestamp\n4,x,180\n1,y,0\n2,z,60\n0.5,again,60\n",
        "timestamp,demand\n2024-05-01 00:00:00,1\n2024-05-01T02:01+02:00,2\n2024-05-01T00:03Z,4\n",
        "timestamp,demand\n1714521600000,1\n1714521660200,2\n1714521719900,NaN\n1714521780100,4\n",
    ],
)
def test_ordinary_spellings_read_alike_and_a_missing_row_is_a_gap(viru, tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    viru("replay", tmp_path / "t.csv", "--allocations", tmp_path / "out.csv")
    np.testing.assert_equal(columns(tmp_path / "out.csv")["demand"], [1, 2, np.nan, 4])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "header must name one 'timestamp' column"),
        (b"timestamp,cpu\n0,1\n60,2\n", "header must name one 'demand' column"),
        (b"timestamp,demand\n0,1\n", "at least two timestamps"),
        (b"timestamp,demand\n0,\n60,\n", "one demand value"),
        (b"timestamp,demand\n0,1\n60,many\n", "row 3: demand 'many' is not a number"),
        (b"timestamp,demand\n0,1\n60,-2\n", "row 3: demand '-2' must be finite and not negative"),
        (b"timestamp,demand\n0,1\n60,inf\n", "row 3: demand 'inf' must be finite"),
        (b"timestamp,demand\n0,1\n60,1,5\n", "row 3: it has 3 fields"),
        (b"timestamp,demand\n01/02/2024,1\n", "row 2: '01/02/2024' is neither epoch"),
        (b"timestamp,demand\n20240131,1\n20240201,1\n", "look like dates"),
        (b"timestamp,demand\n0,1\nnan,1\n", "row 3: 'nan' is not a time"),
        (b"timestamp,demand\n0,1\n1,1\n2,1\n9000000000,1\n", "limit of 5,000,000 samples"),
        (b"\x1f\x8b\x08\x00\xff", "not a UTF-8 CSV file"),
    ],
)
def test_a_bad_file_gets_one_message_and_spares_the_output(viru, tmp_path, content, cause):
    (trace := tmp_path / "t.csv").write_bytes(content)
    (output := tmp_path / "out.csv").write_text("earlier results")
    status, out, err = viru("replay", trace, "--allocations", output)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert str(trace) in err
    assert cause in err
    assert output.read_text() == "earlier results"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--min", 9, "--max", 3], "min must not be above max"),
        (["--max", 20_000], "spec.replicas.max"),
        (["--capacity", 0], "--capacity: must be a positive number"),
        (["--changes", "24"], "such as 24/24h"),
        (["--changes", "24/0h"], "longer than 0s"),
        (["--changes", "1/1h", "--change-cost", "1h"], "not allowed with"),
        (["--shortfall", "0.01"], "such as 1%"),
        (["--interval", "60"], "such as 90s"),
        (["--policy", "missing.yaml"], "missing.yaml: No such file"),
        (["--policy", "t.csv"], "expected one viru.dev/v1alpha1 AllocationPolicy"),
        (["--policy", REPOSITORY / "deploy/examples/recommend.yaml"], "needs one entry"),
        (["--allocations", "nowhere/out.csv"], "folder that exists"),
        (["--allocations", "t.csv"], "also an input"),
    ],
)
def test_a_bad_flag_is_refused_with_its_cause(viru, tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    status, _, err = viru("replay", write_trace(tmp_path / "t.csv", [1, 2]), *flags)
    assert status == 2
    assert cause in err
