"""What the demo and the tests need from a cluster, whichever back end provides it."""

import os
import subprocess
import sys
from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from testbed import REPOSITORY, tools

CHART = REPOSITORY / "charts/viru"
PROMETHEUS_MANIFEST = REPOSITORY / "deploy/kind/prometheus.yaml"
IMAGE_NAME, IMAGE_TAG = "viru", "dev"
IMAGE = f"{IMAGE_NAME}:{IMAGE_TAG}"
OPERATOR_NAMESPACE = "viru-system"
SCRIPTS = Path(sys.executable).parent


class Cluster(ABC):
    """Entering starts a cluster with Prometheus and the chart. It has a kubeconfig of its own."""

    context: str
    prometheus_url: str
    """As the operator reaches it."""

    def __init__(self) -> None:
        self.cleanup = ExitStack()
        self.folder = Path(self.cleanup.enter_context(TemporaryDirectory(prefix="viru-")))
        self.kubeconfig = self.folder / "kubeconfig"

    @abstractmethod
    def start(self) -> None:
        """Bring up Kubernetes and Prometheus, make IMAGE runnable, and register their clean-up."""

    def __enter__(self) -> Self:
        try:
            self.start()
            self.install_chart()
        except BaseException:
            self.cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    @property
    def env(self) -> dict[str, str]:
        """The environment in which kubectl, helm and `kubectl viru` act on this cluster only."""
        path = [str(SCRIPTS), str(tools.client("kubectl").parent), os.environ["PATH"]]
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("HELM_")
        }
        return inherited | {
            "PATH": os.pathsep.join(path),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "cache"),
        }

    def run(self, *command: object, stdin: str = "") -> str:
        words = [str(word) for word in command]
        done = subprocess.run(words, input=stdin, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(words[:2])} failed: {done.stderr}")
        return done.stdout

    def install_chart(self, *options: str) -> None:
        self.run(
            *("helm", "upgrade", "--install", "viru", CHART, "--wait", "--timeout=4m"),
            *(f"--namespace={OPERATOR_NAMESPACE}", "--create-namespace"),
            f"--set=image.repository={IMAGE_NAME},image.tag={IMAGE_TAG}",
            f"--set=prometheus.url={self.prometheus_url},replicas=1",
            *options,
        )

    def replay(self, *arguments: object) -> list[str]:
        """Return the `kubectl viru replay` command, to be run with `env`."""
        return ["kubectl", "viru", "replay", f"--context={self.context}", *map(str, arguments)]
