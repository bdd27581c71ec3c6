"""`serve`: the mock endpoint, on a recording or a simulated chooser."""

from pathlib import Path

from listbias.errors import unknown
from listbias.harness.design import loading
from listbias.harness.mock.conditions import Conditions
from listbias.harness.mock.replay import Recording
from listbias.harness.mock.server import Server
from listbias.harness.mock.services import SERVICES
from listbias.harness.mock.simulated import SimulatedBackend


def serve(
    run: str | Path,
    port: int = 0,
    *,
    latency: float = 0,
    rpm: float | None = None,
    tpm: float | None = None,
    limit_headers: bool = True,
    faults: float = 0,
    like: str | None = None,
) -> Server:
    """Start the mock endpoint on a recording, or on a simulated chooser such as "sim/primacy".

    `like` names a service whose refusals and quirks it imitates.
    The result has the `url`, and stops serving at `close()` or at the end of a `with` block.
    """
    if like and like not in SERVICES:
        raise unknown("service", like, SERVICES)
    service = SERVICES[like] if like else None
    conditions = Conditions(latency, rpm, tpm, limit_headers, faults)
    if str(run).startswith("sim/") and not Path(run).exists():
        return Server(SimulatedBackend(str(run).removeprefix("sim/")), conditions, port, service)
    return Server(Recording(loading.recording(run)), conditions, port, service)
