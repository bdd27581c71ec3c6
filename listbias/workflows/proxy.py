"""`proxy`: record an application's requests, or remedy them, by changing its base URL."""

from pathlib import Path

from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.methods import recorded
from listbias.harness.proxy.recorder import Recorder
from listbias.harness.proxy.remedy import Deployment
from listbias.harness.proxy.server import Proxy
from listbias.harness.proxy.upstream import Upstream
from listbias.inputs.requests import lists
from listbias.workflows import recommendation


def proxy(
    upstream: str,
    *,
    record: str | Path | None = None,
    remedy: str | Path | None = None,
    port: int = 0,
) -> Proxy:
    """Start a proxy on loopback that forwards to `upstream`, a base URL as its SDK means it.

    `record` is a file to which each chat request's body is appended. `remedy` is "reorder",
    "shuffle", "vote", or the recommendation that `fix` saved.
    The result has the `url`, and stops serving at `close()` or at the end of a `with` block.
    """
    target, deployment = Upstream(upstream), _deployment(remedy) if remedy else None
    return Proxy(target, Recorder(Path(record)) if record else None, deployment, port)


def _deployment(remedy: str | Path) -> Deployment | None:
    """None where `fix` recommended no remedy."""
    if isinstance(remedy, str) and not (remedy.endswith(".json") or Path(remedy).is_file()):
        return Deployment(recorded.recorded, catalog.find(f"{recorded.NAME}+{remedy}", {}).run)
    saved = recommendation.load(Path(remedy))
    if not saved.remedy:
        return None
    if saved.rank and not saved.list:
        raise InputError(
            f"{remedy} was found on rankings of cases, and does not say where a request's list "
            "stands. Give it to a Selector, or run `fix --rank` on recorded requests."
        )
    lists.check_where(saved.list)
    name = saved.method if saved.list else recorded.NAME
    return Deployment(
        catalog.find(name.partition("+")[0], saved.prompts).run,
        catalog.find(f"{name}+{saved.remedy}", saved.prompts).run,
        saved.list or "tools",
        saved.priors,
        saved.pinned,
        saved.rank,
        saved.select,
    )
