import signal
import subprocess

import pytest

from support import write_trace
from testbed.cluster import OPERATOR_NAMESPACE
from testbed.processes import wait_for

pytestmark = pytest.mark.turn(2)
OPERATOR = ("kubectl", f"--namespace={OPERATOR_NAMESPACE}")


@pytest.fixture
def operator_stopped(cluster):
    cluster.run(*OPERATOR, "scale", "deployment/viru", "--replicas=0")
    wait_for(lambda: not cluster.run(*OPERATOR, "get", "pods", "--output=name"))
    yield
    cluster.run(*OPERATOR, "scale", "deployment/viru", "--replicas=1")
    cluster.run(*OPERATOR, "rollout", "status", "deployment/viru", "--timeout=2m")


def test_ctrl_c_removes_the_namespace(cluster):
    with subprocess.Popen(
        cluster.replay(),
        env=cluster.env,
        stdout=subprocess.PIPE,
        # A test run in the background ignores SIGINT, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as replay:
        wait_for(lambda: "trace" in cluster.run("kubectl", "get", "pods", "--all-namespaces"))
        replay.send_signal(signal.SIGINT)
        assert replay.wait(90) == 130
    assert "viru-replay" not in cluster.run("kubectl", "get", "namespaces")


@pytest.mark.usefixtures("operator_stopped")
def test_with_the_operator_down_even_a_flat_trace_fails_and_is_cleaned_up(cluster, tmp_path):
    command = cluster.replay(write_trace(tmp_path / "flat.csv", [1, 1, 1]), "--max=1")
    done = subprocess.run(command, env=cluster.env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the operator did not follow" in done.stderr
    assert "viru-replay" not in cluster.run("kubectl", "get", "namespaces")
