"""`proxy`: record an application's requests, or remedy them, by changing its base URL."""

from pathlib import Path

from listbias.harness.proxy.recorder import Recorder
from listbias.harness.proxy.server import Proxy
from listbias.harness.proxy.upstream import Upstream


def proxy(upstream: str, *, record: str | Path | None = None, port: int = 0) -> Proxy:
    """Start a proxy on loopback that forwards to `upstream`, a base URL as its SDK means it.

    `record` is a file to which each chat request's body is appended.
    The result has the `url`, and stops serving at `close()` or at the end of a `with` block.
    """
    return Proxy(Upstream(upstream), Recorder(Path(record)) if record else None, port)
