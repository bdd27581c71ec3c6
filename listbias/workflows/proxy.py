"""`proxy`: record an application's requests, or remedy them, by changing its base URL."""

from collections.abc import Mapping
from pathlib import Path

from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design.experiment import Prompt
from listbias.harness.methods import recorded
from listbias.harness.methods.delivery import RecordedRemedy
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

    It forwards only to `upstream`, and follows no redirect. It waits up to an hour for a response,
    and cancels the call if the caller leaves. If every call of a vote fails, the caller gets the
    upstream's error. A file that cannot be written stops the recording, and not the traffic.
    """
    target, deployment = Upstream(upstream), _deployment(remedy) if remedy else None
    return Proxy(target, Recorder(Path(record)) if record else None, deployment, port)


def _deployment(remedy: str | Path) -> Deployment | None:
    """None where `fix` recommended no remedy."""
    if isinstance(remedy, str) and not (remedy.endswith(".json") or Path(remedy).is_file()):
        return Deployment(_find_remedy(f"{recorded.NAME}+{remedy}", {}))
    saved = recommendation.load(Path(remedy))
    if saved.max_error:
        raise InputError(
            f"{remedy} withholds decisions to keep to --max-error, and the proxy answers every "
            "request. Give it to a Selector, or run `fix` without --max-error."
        )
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
        _find_remedy(f"{name}+{saved.full_remedy}", saved.prompts),
        None if saved.list == recommendation.TOOLS_OR_TEXT else saved.list or "tools",
        saved.priors,
        saved.pinned,
        saved.rank,
        saved.select,
    )


def _find_remedy(name: str, prompts: Mapping[str, Prompt]) -> RecordedRemedy:
    remedy = catalog.find(name, prompts).run
    if not isinstance(remedy, RecordedRemedy):
        raise InputError(f"{name} is no remedy for recorded requests. Run `fix` on a recording.")
    return remedy
