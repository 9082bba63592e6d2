"""A real Google trace drives a real Deployment through Prometheus and the operator."""

import json
import re
import subprocess

import numpy as np

from support import columns


def test_a_deployment_follows_a_google_user_as_the_offline_replay_does(
    google_memory, cluster, viru, tmp_path
):
    live, offline = tmp_path / "live.csv", tmp_path / "offline.csv"
    command = cluster.replay(google_memory, "--interval=60s", "--json", f"--allocations={live}")
    done = subprocess.run(command, env=cluster.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    played, scores = columns(live), json.loads(done.stdout)["algorithms"]
    moves = np.diff(played["deployment"])
    assert len(played["deployment"]) == 150
    assert moves.min() < 0 < moves.max()
    assert scores["viru"]["changes"] <= scores["follow"]["changes"] / 2
    assert scores["viru"]["waste"] <= scores["static"]["waste"] / 2

    # The same policy in the trace's own time, over the whole file, with no cluster.
    policy = re.search(r"to (\d+) replicas of capacity (\S+), (\d+) changes per (\w+)", done.stderr)
    flags = (
        f"--max={policy[1]} --capacity={policy[2]} --changes={policy[3]}/{policy[4]} --shortfall=5%"
    )
    viru("replay", google_memory, "--interval=60s", *flags.split(), f"--allocations={offline}")
    expected = columns(offline)
    same_samples = np.isin(expected["timestamp"], played["timestamp"])
    assert played["viru"].tolist() == expected["viru"][same_samples].tolist()
    assert "viru-replay" not in cluster.run("kubectl", "get", "namespaces")
