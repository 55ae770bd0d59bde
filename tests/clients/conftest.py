import sys
from contextlib import ExitStack

import pytest

from harness import catalog
from harness.gateway import serving
from harness.upstream import Upstream


@pytest.fixture
def upstream():
    """Fails the test if a request broke a rule, or if a scripted reply was never asked for."""
    server = Upstream()
    yield server
    server.stop()
    assert server.violations == []
    assert not server.replies


@pytest.fixture
def gateway(upstream):
    """Starts a gateway with the given config blocks, and returns its origin."""
    with ExitStack() as running:

        def start(level="medium", *, provider=upstream.url, **config):
            return running.enter_context(
                serving({"tool_compression": {"level": level}, **config}, provider, sys.stderr)
            )

        yield start


@pytest.fixture
def task():
    return catalog.generated()


@pytest.fixture(params=[catalog.generated, catalog.github])
def any_task(request):
    return request.param() or pytest.skip("needs the folder in TOOLGATE_TEST_SHARED")
