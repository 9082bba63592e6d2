"""The kind back end: real nodes, running the real image."""

import secrets
import shutil

from testbed import REPOSITORY, Unavailable
from testbed.cluster import IMAGE, PROMETHEUS_MANIFEST, Cluster


class KindCluster(Cluster):
    prometheus_url = "http://prometheus.monitoring:9090"

    def start(self) -> None:
        if missing := [name for name in ("docker", "kind") if not shutil.which(name)]:
            raise Unavailable(f"the kind back end needs {' and '.join(missing)} on PATH")
        name = f"viru-{secrets.token_hex(3)}"
        self.context = f"kind-{name}"
        own = (f"--name={name}", f"--kubeconfig={self.kubeconfig}")
        config = REPOSITORY / "deploy/kind/cluster.yaml"

        self.run("docker", "build", f"--tag={IMAGE}", REPOSITORY)
        self.cleanup.callback(self.run, "kind", "delete", "cluster", *own)
        self.run("kind", "create", "cluster", *own, f"--config={config}", "--wait=3m")
        self.run("kind", "load", "docker-image", IMAGE, f"--name={name}")
        self.run("kubectl", "apply", f"--filename={PROMETHEUS_MANIFEST}")
        self.run(
            *("kubectl", "rollout", "status", "deployment/prometheus"),
            *("--namespace=monitoring", "--timeout=3m"),
        )
