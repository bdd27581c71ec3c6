from contextlib import ExitStack

import pytest
from proxy_upstream import FakeUpstream

import listbias


@pytest.fixture(params=["openai", "responses", "anthropic"])
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def proxied():
    """Starts an upstream and a proxy in front of it, and gives both."""
    with ExitStack() as stack:

        def start(*answer, handler=None, path="/v1", **options):
            upstream = stack.enter_context(FakeUpstream(*answer, handler=handler))
            return upstream, stack.enter_context(listbias.proxy(upstream.url + path, **options))

        yield start
