"""Input that is valid as far as it goes, but repeated, hostile or extreme."""

import csv
import gzip
import json

import pytest
import yaml

from support import spec_with, write_trace
from testbed import REPOSITORY
from viru.cli.main import parser as viru_parser
from viru.spec.yaml_limits import check_limits
from viru_operator.flags import operator_parser
from viru_operator.plugin import main as plugin

POLICY = "apiVersion: viru.dev/v1alpha1\nkind: AllocationPolicy\n"


def aliases(layer, levels=12, first="{x: y}"):
    lines = (f"a{n + 1}: &a{n + 1} {layer.replace('@', f'*a{n}')}\n" for n in range(levels))
    return f"a0: &a0 {first}\n{''.join(lines)}"


TOO_MUCH = {
    "lists": (aliases("[@, @, @, @, @, @, @, @]"), "aliases repeat more than"),
    "merges": (aliases("{<<: [@, @, @, @, @, @, @, @]}"), "aliases repeat more than"),
    "long text": (aliases("[@, @, @, @]", 4, "x" * 5000), "aliases repeat more than"),
    "a chain": (aliases("[@]", 200), "nests more than"),
    "a cycle": ("a: &a [*a]", "nests more than"),
    "brackets": ("a: " + "[" * 200, "nests more than"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_yaml_that_unfolds_without_bound_is_refused_wherever_it_is_read(
    viru, tmp_path, capsys, name
):
    text, cause = TOO_MUCH[name]
    (path := tmp_path / "file.yaml").write_text(POLICY + text)
    for flag in ("--policy", "--hpa"):
        status, _, err = viru("replay", flag, path)
        assert (status, cause in err) == (2, True)
    (empty := tmp_path / "empty").write_text("")
    for arguments in (
        ("explain", "web", f"--kubeconfig={path}"),
        ("from-hpa", "web", f"--kubeconfig={tmp_path / 'absent'}:{path}"),
        ("replay", "--context=mine", f"--kubeconfig={path}"),
        ("replay", "--context=mine", f"--kubeconfig={empty}", f"--policy={path}"),
    ):
        assert (plugin.main(arguments), cause in capsys.readouterr().err) == (2, True)


def test_ordinary_aliases_and_a_long_manifest_are_read(viru, tmp_path):
    changes = "  changes: {target: &rate {count: 7, per: 1h}, limit: {<<: *rate, count: 9}}\n"
    (path := tmp_path / "p.yaml").write_text(POLICY + yaml.dump({"spec": spec_with()}) + changes)
    assert "7 changes per 1h" in viru("replay", "--policy", path, "--algorithm=static")[1]
    check_limits(b"a: " + b"x" * 1_100_000)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((name, f"'{name}") for name in ("=cmd().csv", "+1.csv", "-1.csv", "@a.csv", " =1")),
        ("a;=1.csv", "a;'=1.csv"),
        ("\t=1.csv", "\t'=1.csv"),
        ("a-b=c.csv", "a-b=c.csv"),
    ],
)
def test_a_file_name_is_no_formula_in_a_spreadsheet(viru, tmp_path, monkeypatch, name, cell):
    monkeypatch.chdir(tmp_path)
    names = [write_trace(tmp_path / one, [1, 2]).name for one in (name, "b.csv")]
    viru("replay", "--algorithm=static", "--allocations=out", "--", *names)
    with (tmp_path / "out").open() as lines:
        assert [row["trace"] for row in csv.DictReader(lines)] == [cell, cell, "b.csv", "b.csv"]


def test_a_glitch_far_above_max_hides_no_waste(viru, tmp_path):
    flags = ("--algorithm=static", "--json")
    trace = write_trace(tmp_path / "t.csv", [2, 2, 2**32, 2])
    scores = json.loads(viru("replay", trace, "--capacity=1", "--max=10", *flags)[1])
    static = scores["algorithms"]["static"]
    assert (static["waste"], static["shortfall"]) == (24 / 16, 1 / 4)

    trace.write_text(f"timestamp,cpu,memory\n0,1,{2**30}\n60,{2**32},{2**62}\n")
    policy = REPOSITORY / "deploy/examples/resources.yaml"
    static = json.loads(viru("replay", trace, "--policy", policy, *flags)[1])["algorithms"][
        "static"
    ]
    assert (static["cpu"]["waste"], static["memory"]["waste"]) == (3 / 5, 7 / 9)


@pytest.mark.parametrize(
    ("parser", "arguments"),
    [
        (viru_parser, "replay --policy a.yaml --policy b.yaml"),
        (viru_parser, "replay --changes 1/1h --changes=2/1h"),
        (viru_parser, "replay --warmup 0s t.csv --warm 2d"),
        (viru_parser, "trace google-2011 parts --user a --user b"),
        (viru_parser, "trace download google-2011 --output a --parts 1 --parts 2"),
        (viru_parser, "paper h2q --seeds 2 --seeds 3"),
        (plugin.parser, "explain web -n a --namespace b"),
        (operator_parser, "--prometheus-url=http://a --shard a --shard b"),
    ],
)
def test_a_second_value_for_a_flag_gets_a_warning(capsys, parser, arguments):
    parser().parse_args(arguments.split())
    assert "only its last value counts" in capsys.readouterr().err


def test_a_later_flag_overrides_a_default_that_a_script_put_first():
    assert viru_parser().parse_args(["replay", "--max=3", "--max=5"]).max == 5


def test_a_flag_may_repeat_where_nothing_is_lost(capsys):
    args = viru_parser().parse_args(
        ["replay", "--max=3", "--max=3", "--algorithm=hpa", "--algorithm=viru", "--json", "--json"]
    )
    assert (args.max, args.algorithm, capsys.readouterr().err) == (3, ["hpa", "viru"], "")


@pytest.mark.parametrize(
    ("flag", "needs"), [("--prometheus-username=me", "--prometheus"), ("--rows=events", "a TRACE")]
)
def test_a_flag_for_a_source_that_is_not_used_is_refused(viru, flag, needs):
    status, _, err = viru("replay", flag)
    assert (status, f"needs {needs}" in err) == (2, True)


HUGE, TINY, AGES = 1.7e308, 5e-324, "999999999w" * 6
strict = pytest.mark.filterwarnings("error::RuntimeWarning")


@strict
@pytest.mark.parametrize(
    ("demand", "flags", "figure", "expected"),
    [
        ([HUGE] * 3, ("--capacity=0.5", "--max=9"), "shortfall", 1),
        ([1, 2, 3], ("--capacity=1e-320", "--max=9", "--saturate"), "shortfall", 1),
        ([TINY] * 3, (), "shortfall", 0),
        ([1e-320] * 3, ("--capacity=1",), "waste", None),
        ([1, 2, 3], (f"--interval={AGES}",), "changes", 0),
    ],
)
def test_extreme_numbers_get_finite_scores(scores_of, tmp_path, demand, flags, figure, expected):
    trace = write_trace(tmp_path / "t.csv", demand)
    scores = scores_of(trace, "--algorithm=viru,hpa,hpa-tuned,threshold,offline", *flags)
    assert {one[figure] for one in scores.values()} == {expected}


@strict
def test_extreme_use_and_prices_size_a_pod_to_its_bounds(scores_of, tmp_path):
    (trace := tmp_path / "t.csv").write_text(f"timestamp,cpu\n0,{HUGE}\n60,{HUGE}\n")
    resources = {"memoryPerCore": TINY, "containers": [{"name": "a", "cpu": {"min": 1, "max": 3}}]}
    spec = spec_with(replicas=None, resources=resources)
    (policy := tmp_path / "p.yaml").write_text(POLICY + yaml.dump({"spec": spec}))
    scores = scores_of(trace, "--policy", policy)
    assert {(one["shortfall"], one["waste"]) for one in scores.values()} == {(1, 0)}


@pytest.mark.parametrize("flag", [f"--change-cost={AGES}", f"--changes=1/{AGES}"])
def test_a_report_varies_even_the_longest_duration(scores_of, tmp_path, flag):
    trace, page = write_trace(tmp_path / "t.csv", [1, 1]), tmp_path / "page.html"
    assert scores_of(trace, flag, "--algorithm=viru", "--report", page)["viru"]["changes"] == 0


@pytest.mark.parametrize(
    ("target", "most", "expected"),
    [
        ({"averageUtilization": 10**400}, 9, 2),
        ({"averageUtilization": 50}, 10**400, 2),
        ({"averageValue": TINY}, 2**31 - 1, 0),
    ],
    ids=["target", "max", "tiny"],
)
def test_an_extreme_hpa_is_replayed_if_kubernetes_takes_it(viru, tmp_path, target, most, expected):
    metric = {"type": "Resource", "resource": {"name": "cpu", "target": target}}
    spec = {"scaleTargetRef": spec_with()["targetRef"], "maxReplicas": most, "metrics": [metric]}
    hpa = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "spec": spec}
    (path := tmp_path / "hpa.json").write_text(json.dumps(hpa))
    status, _, err = viru("replay", "--hpa", path, "--capacity=99", "--max=9", "--algorithm=hpa")
    assert (status, "2147483647" in err) == (expected, bool(expected))


def test_extreme_numbers_in_the_commands_for_googles_trace(viru, tmp_path):
    part = tmp_path / "part-00000-of-00500.csv.gz"
    part.write_bytes(gzip.compress(f"600000000,,1,0,1,0,u,0,0,{HUGE},0.5,0,0\n".encode()))
    status, out, _ = viru("trace", "google-2011", part, f"--interval={AGES}")
    assert (status, out) == (0, "timestamp,demand\n600,0.5\n")
    status, _, err = viru("paper", "h2q", part)
    assert (status, "a CPU request must be at most" in err) == (2, True)
