"""The distribution works outside the checkout, with only the dependencies that it declares."""

import json
import shutil
import subprocess
import sys
import venv
from importlib.metadata import version

import pytest
import yaml

from support import unavailable
from testbed import REPOSITORY


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, with_pip=True)
    return folder / "bin"


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("viru-*.whl"))


def git_url(_):
    if not (shutil.which("git") and (REPOSITORY / ".git").exists()):
        unavailable("this needs git and a clone")
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_commands_work_once_installed(source, scripts, tmp_path):
    pins = REPOSITORY / "constraints.txt"
    run(scripts / "pip", "uninstall", "--yes", "viru")
    run(scripts / "pip", "install", "--no-compile", "--constraint", pins, source(tmp_path))

    scores = json.loads(run(scripts / "viru", "replay", "--json", cwd=tmp_path))
    assert scores["algorithms"]["viru"]["changes"] > 0
    assert "--prometheus-url" in run(scripts / "viru-operator", "--help", cwd=tmp_path)
    assert "--context" in run(scripts / "kubectl-viru", "replay", "--help", cwd=tmp_path)


def test_the_chart_and_the_distribution_have_one_version():
    chart = yaml.safe_load((REPOSITORY / "charts/viru/Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version("viru")
