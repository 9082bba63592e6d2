import gzip
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from viru.demand import download

BODY = gzip.compress(random.Random(0).randbytes(400_000))
PART = "part-00000-of-00500.csv.gz"


class Mirror(BaseHTTPRequestHandler):
    """Serves BODY under the numbers 0 and 1. Each request takes the next of the server's faults."""

    def do_GET(self):
        fault = self.server.faults.pop(0) if self.server.faults else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.asked.append((self.path, start))
        if not any(number in self.path for number in ("0000-of", "0001-of", "0.json", "1.json")):
            return self.send_error(404)
        if isinstance(fault, int) or start >= len(BODY):
            return self.send_error(fault or 416)
        start = 0 if fault == "ignore range" else start
        body = b"<html>Please sign in</html>" if fault == "web page" else BODY[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return self.wfile.write(body[:70_000] if fault == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.faults, server.asked = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(viru, mirror, tmp_path):
    def run(*arguments, faults=()):
        mirror.faults[:] = faults
        place = ("--output", tmp_path, "--base-url", f"http://127.0.0.1:{mirror.server_port}")
        return viru("trace", "download", *(arguments or ("google-2011", "--parts", 0)), *place)

    return run


def test_parts_are_fetched_once_under_their_published_names(fetch, mirror, tmp_path):
    for _ in range(2):
        status, out, err = fetch("google-2011", "--parts", "0-1")
        assert (status, out) == (0, "")
        assert "\r" not in err  # no bar, since this is not a terminal
    assert [path for path, _ in mirror.asked] == [
        f"/clusterdata-2011-2/task_events/part-0000{part}-of-00500.csv.gz" for part in (0, 1)
    ]
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [BODY, BODY]


def test_all_of_a_2019_cell_ends_where_the_server_has_no_more(fetch, mirror, tmp_path):
    assert fetch("google-2019", "--cell", "b", "--parts", "all")[0] == 0
    assert mirror.asked[0][0] == "/clusterdata_2019_b/collection_events-000000000000.json.gz"
    assert sorted(file.name for file in (tmp_path / "cell-b").iterdir()) == [
        f"{table}_events-{shard:012}.json.gz"
        for table in ("collection", "instance")
        for shard in (0, 1)
    ]


def test_a_broken_connection_is_resumed_for_as_long_as_it_gains(fetch, mirror, tmp_path):
    assert fetch(faults=["cut"] * 4)[0] == 0
    starts = [start for _, start in mirror.asked]
    assert len(starts) == 5
    assert starts == sorted(set(starts))
    assert (tmp_path / PART).read_bytes() == BODY


@pytest.mark.parametrize("then", [[], ["ignore range"]])
def test_a_second_run_carries_on_from_the_first(fetch, mirror, tmp_path, then):
    status, _, err = fetch(faults=["cut", 503, 503])
    assert status == 2
    assert "503 Service Unavailable; run this again to resume" in err
    assert not (tmp_path / PART).exists()

    mirror.asked.clear()
    assert fetch(faults=then)[0] == 0
    assert [start > 0 for _, start in mirror.asked] == [True]
    assert (tmp_path / PART).read_bytes() == BODY


@pytest.mark.parametrize("left", [BODY, BODY + b"more", bytes(999)], ids=["all", "long", "wrong"])
def test_whatever_an_earlier_run_left_ends_as_the_right_file(fetch, tmp_path, left):
    (tmp_path / f".{PART}.partial").write_bytes(left)
    assert fetch()[0] == 0
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [BODY]


@pytest.mark.parametrize(
    ("parts", "faults", "cause"),
    [
        ("0", ["web page"], "not a whole gzip file"),
        ("0", [403], "403 Forbidden"),
        ("7", [], "404 Not Found"),
        ("0-500", [], "the last part of the 2011 trace is 499"),
        ("3-1", [], "a rising range"),
    ],
)
def test_failures_are_named_and_leave_no_file(fetch, tmp_path, parts, faults, cause):
    status, _, err = fetch("google-2011", "--parts", parts, faults=faults)
    assert status == 2
    assert cause in err
    assert not list(tmp_path.iterdir())
