import os
from pathlib import Path

import pytest
from backends import BACKENDS
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data with published results."""
    if "MULTIMODE_TEST_DATA" not in os.environ:
        pytest.skip("MULTIMODE_TEST_DATA does not name the folder of public test data")
    return Path(os.environ["MULTIMODE_TEST_DATA"])


@pytest.fixture(scope="session", params=BACKENDS)
def backend(request):
    """The name of each backend in turn."""
    return request.param
