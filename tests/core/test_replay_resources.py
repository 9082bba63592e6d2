import json

import numpy as np
import pytest

from support import columns
from testbed import REPOSITORY

POLICY = ("--policy", REPOSITORY / "deploy/examples/resources.yaml")


@pytest.fixture
def trace(tmp_path):
    rows = ["Memory;timestamp;CPU", "1 GiB;0;500m", ";60;500m", "1 GiB;120;0.5", "2 GiB;180;0.5"]
    (path := tmp_path / "t.csv").write_text("\n".join(rows))
    return path


def test_it_writes_a_column_for_each_algorithm_and_resource(viru, trace, tmp_path):
    status, out, _ = viru("replay", trace, *POLICY, "--json", "--allocations", tmp_path / "out")
    table, scores = columns(tmp_path / "out"), json.loads(out)["algorithms"]
    names = ("viru", "vpa", "static", "vpa-tuned")
    each = [f"{name}_{resource}" for name in names for resource in ("cpu", "memory")]
    assert list(table) == ["timestamp", "cpu", "memory", *each]
    np.testing.assert_equal(table["memory"] / 2**30, [1, np.nan, 1, 2])
    assert (status, table["vpa_cpu"][0], table["viru_memory"][-1] > 2.2 * 2**30) == (0, 0.587, True)
    assert scores["static"]["memory"]["waste"] == 0.5
    assert scores["viru"]["memory"]["shortfall"] == pytest.approx(1 / 3)
    sizes = np.column_stack([table["viru_cpu"], table["viru_memory"]])
    assert scores["viru"]["changes"] == np.diff(sizes, axis=0).any(axis=1).sum() > 0


def test_the_first_two_days_are_not_scored(viru, tmp_path):
    rows = (f"{hour * 3600},1,{2**30}" for hour in range(73))
    (path := tmp_path / "t.csv").write_text("\n".join(["timestamp,cpu,memory", *rows]))
    _, out, _ = viru("replay", path, *POLICY, "--interval", "1h", "--algorithm", "static")
    assert "the first 48 not scored" in out


def test_several_traces_get_a_verdict_each_and_one_for_all(viru, trace, tmp_path):
    (other := tmp_path / "u.csv").write_text(trace.read_text())
    _, out, _ = viru("replay", trace, other, *POLICY)
    phrases = ("Against the VPA,", "Against the VPA tuned in hindsight,", "All 2 traces")
    assert [out.count(phrase) for phrase in phrases] == [3, 3, 1]


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("timestamp,cpu\n0,1\n60,1\n", POLICY, "needs a column named memory"),
        ("timestamp,cpu,memory\n0,1,0.4\n60,1,0.5\n", POLICY, "must be in bytes"),
        ("", (*POLICY, "--max", 3), "--max is for replicas"),
        ("", (*POLICY, "--algorithm", "hpa"), "use viru, vpa, static, vpa-tuned"),
        ("", ("--algorithm", "vpa"), "needs a --policy with resources"),
        ("", ("--algorithm", "viru,vpa-tuned"), "vpa-tuned needs a --policy with resources"),
    ],
)
def test_what_does_not_fit_is_refused(viru, trace, content, flags, cause):
    trace.write_text(content)
    status, _, err = viru("replay", trace, *flags)
    assert status == 2
    assert cause in err
