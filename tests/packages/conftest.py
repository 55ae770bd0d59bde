"""Installs outside the checkout what `.ci/run package` has built in the folder that TOOLGATE_DIST names."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def dist():
    return Path(os.environ["TOOLGATE_DIST"]).resolve()


@pytest.fixture(scope="session")
def npm_install(tmp_path_factory):
    """Installs tarballs in a new project, and returns its `toolgate` command."""

    def install(*tarballs):
        project = tmp_path_factory.mktemp("npm")
        options = ["--offline", "--no-audit", "--no-fund", "--prefix", project]
        subprocess.run(["npm", "install", *options, *tarballs], check=True)
        return project / "node_modules/.bin/toolgate"

    return install


@pytest.fixture(scope="session")
def from_npm(dist, npm_install):
    return npm_install(*dist.glob("*.tgz"))


@pytest.fixture(scope="session")
def from_wheel(dist, tmp_path_factory):
    venv = tmp_path_factory.mktemp("wheel")
    (wheel,) = dist.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--no-index", wheel], check=True)
    return venv / "bin/toolgate"


@pytest.fixture(params=["from_wheel", "from_npm"])
def toolgate(request):
    return request.getfixturevalue(request.param)
