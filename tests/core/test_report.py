"""The report, opened in a real browser."""

import shutil

import numpy as np
import pytest
import yaml
from playwright.sync_api import sync_playwright

from support import spec_with, unavailable, wandering, write_trace
from testbed import REPOSITORY
from viru.replay.report import charts
from viru.spec.policy import PolicySpec

HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}"
QUERY = 'sum(rate(x{a="</pre></script><script>alert(1)</script>"}[2m]))\n# a: b'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("no chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture
def report(browser, viru, tmp_path):
    """Write and open a report. Any error, dialog or further request fails the test."""
    page, path, trouble = browser.new_page(offline=True), tmp_path / "report.html", []
    page.on("pageerror", trouble.append)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda asked: asked.url != path.as_uri() and trouble.append(asked.url))

    def open_report(*arguments):
        assert viru("replay", *arguments, "--report", path)[0] == 0
        page.goto(path.as_uri())
        page.wait_for_selector(".timeline .scatterlayer .trace", state="attached")
        return page

    yield open_report
    page.close()
    assert trouble == []


def lines_of(page, chart):
    return {line["name"]: line for line in page.locator(chart).first.evaluate("node => node.data")}


def test_it_shows_the_run_zooms_and_keeps_the_users_text_as_text(report, tmp_path):
    demand = wandering(3, 600)
    demand[200:210], demand[400] = np.nan, 45
    trace = write_trace(tmp_path / f"{HOSTILE}.csv", demand, step=300)
    spec = spec_with(replicas__demand__0__query=QUERY, replicas__max=50, interval="5m")
    policy = {"apiVersion": "viru.dev/v1alpha1", "kind": "AllocationPolicy", "spec": spec}
    (tmp_path / "p.yaml").write_text(yaml.safe_dump(policy))
    page = report(trace, "--policy", tmp_path / "p.yaml", "--changes", "6/12h")

    assert HOSTILE in page.title()
    assert HOSTILE in page.locator("dd").first.inner_text()
    assert yaml.safe_load(page.inner_text("pre"))["spec"] == spec | {
        "changes": {"target": {"count": 6, "per": "12h"}},
        "shortfall": "0.1%",
        "mode": "Recommend",
    }

    lines = lines_of(page, ".timeline")
    assert lines["demand"]["y"][200:210] == [None] * 10
    assert 45 in lines["viru short"]["y"]
    assert len(lines["λ"]["y"]) == 600
    curve = lines_of(page, ".curve")["viru"]
    assert len(curve["x"]) == 5
    assert curve["y"][0] > curve["y"][-1]

    chart = page.locator(".timeline")
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 200)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 200, steps=5)
    page.mouse.up()
    page.wait_for_function("document.querySelector('.timeline').layout.xaxis.range[0] > 5")
    assert chart.evaluate("node => node.layout.xaxis.range[1]") < 30


def test_a_policy_with_resources_gets_a_chart_for_each(report, tmp_path):
    (trace := tmp_path / "t.csv").write_text(f"timestamp,cpu,memory\n0,1,{2**30}\n60,2,{2**31}\n")
    page = report(trace, "--policy", REPOSITORY / "deploy/examples/resources.yaml")
    drawn = page.locator(".timeline").evaluate_all("nodes => nodes.map(node => node.data)")
    assert [[line["y"] for line in lines if line["name"] == "demand"] for lines in drawn] == [
        [[1, 2]]
    ] * 2
    assert "vpa" in lines_of(page, ".timeline")
    assert "Against the VPA" in page.inner_text(".verdict")
    PolicySpec.model_validate(yaml.safe_load(page.inner_text("pre"))["spec"])


def test_several_traces_share_a_page_and_thinning_keeps_the_peaks(report, tmp_path, monkeypatch):
    monkeypatch.setattr(charts, "_MAX_POINTS", 10)
    first = write_trace(tmp_path / "a.csv", [*[1] * 48, 9, 1])
    second = write_trace(tmp_path / "b.csv", [0, 0, 0])
    page = report(first, second, "--capacity", 1, "--change-cost", "1h")
    assert "of 2 traces" in page.inner_text(".verdict")
    assert lines_of(page, ".timeline")["demand"]["y"] == [1] * 9 + [9]
    page.get_by_text("b.csv").first.click()
    page.wait_for_selector("details:nth-of-type(2) .timeline svg")
