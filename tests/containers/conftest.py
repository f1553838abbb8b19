import shutil

import pytest

from tests.containers.cluster import install


@pytest.fixture(scope="session")
def cluster_tools():
    if not shutil.which("micromamba"):
        pytest.skip("there is no micromamba to install Kubernetes and Compose with")
    install("cluster")
