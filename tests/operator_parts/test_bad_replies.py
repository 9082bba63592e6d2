"""Replies that a real Prometheus cannot be made to give. The rest are in tests/cluster."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from testbed.processes import free_ports
from viru.demand import prometheus
from viru.demand.access import Access
from viru.demand.prometheus import DemandError, Prometheus
from viru.spec.policy import DemandQuery
from viru_operator.demand import read_demand


def success(result, **more):
    data = {"resultType": "vector", "result": result}
    return json.dumps({"status": "success", "data": data, **more})


@pytest.fixture
def replying():
    finished, servers = threading.Event(), []

    def serve(status, body):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if status is None:
                    finished.wait(10)
                    return
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(body.encode())

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return Prometheus(Access(f"http://127.0.0.1:{server.server_port}"))

    yield serve
    finished.set()
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (200, "<html>secret</html>", "InvalidReply"),
        (200, '["secret"]', "InvalidReply"),
        (200, '{"status": "success"}', "InvalidReply"),
        (200, success(None), "InvalidReply"),
        (200, success([{"value": [0, "secret"]}]), "InvalidReply"),
        (401, "secret", "Unauthorized"),
        (503, "secret", "PrometheusError"),
        (302, "", "PrometheusError"),
        (None, "", "PrometheusTimeout"),
    ],
)
def test_a_bad_reply_is_unknown_demand_even_when_empty_means_zero(
    replying, monkeypatch, status, body, reason
):
    monkeypatch.setattr(prometheus, "_INSTANT_TIMEOUT", 0.2 if status is None else 10)
    with pytest.raises(DemandError) as failure:
        replying(status, body).sample("up", 0, if_empty=0)
    assert failure.value.reason == reason
    assert "secret" not in str(failure.value)


def test_a_closed_port_is_reported_without_the_password_in_its_address():
    with pytest.raises(DemandError) as failure:
        Prometheus(Access(f"http://me:secret@127.0.0.1:{free_ports(1)[0]}")).sample("up", 0)
    assert failure.value.reason == "PrometheusUnreachable"
    assert "secret" not in str(failure.value)


def test_warnings_make_the_demand_a_lower_bound(replying):
    server = replying(200, success([{"value": [0, "8"]}], warnings=["a store is down"]))
    reading = read_demand(server, [DemandQuery(query="up", capacity_per_replica=2)], 0)
    assert (reading.replicas, reading.partial, reading.problem.reason) == (4, True, "PartialData")
