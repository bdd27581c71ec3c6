"""The conditions at the mock endpoint: latency, rate limits and faults."""

import math
import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import anyio
from aiohttp import web

from listbias.errors import InputError
from listbias.records import Json

FAULTS = "408 409 429 500 502 503 529 html drop hang error-body null-choices half-json".split()
_HANG = 10  # seconds


@dataclass(frozen=True)
class Conditions:
    latency: float = 0  # seconds
    rpm: float | None = None
    tpm: float | None = None
    limit_headers: bool = True
    faults: float = 0  # the share of requests that fail, each in one of the ways of FAULTS

    def __post_init__(self) -> None:
        if not 0 <= self.faults <= 1:
            raise InputError(f"faults is a share of requests: give 0 to 1, not {self.faults}.")
        if not 0 <= self.latency <= 3600:
            raise InputError(f"latency is in seconds: give 0 to 3600, not {self.latency}.")
        if not all(limit is None or 0 < limit < math.inf for limit in (self.rpm, self.tpm)):
            raise InputError("rpm and tpm are limits for a minute: give numbers above 0.")


class Allowance:
    """A limit for a minute, enforced second by second, as providers warn that it may be."""

    def __init__(self, resource: str, limit: float) -> None:
        self.resource, self.limit, self._rate = resource, limit, limit / 60
        self._clear = 0.0  # when all that was used will have come back

    def wait(self) -> float:
        return max(self._reset() - 1, 0)

    def use(self, units: float) -> None:
        self._clear = time.monotonic() + self._reset() + units / self._rate

    def headers(self, sdk: str) -> dict[str, str]:
        reset = self._reset()
        remaining = max(math.floor(self.limit - reset * self._rate), 0)
        if sdk == "openai":
            form, when = f"x-ratelimit-{{}}-{self.resource}", f"{math.ceil(reset * 1000)}ms"
        else:
            form = f"anthropic-ratelimit-{self.resource}-{{}}"
            moment = datetime.fromtimestamp(math.ceil(time.time() + reset), UTC)
            when = moment.strftime("%Y-%m-%dT%H:%M:%SZ")
        values = {"limit": f"{self.limit:.0f}", "remaining": str(remaining), "reset": when}
        return {form.format(name): value for name, value in values.items()}

    def _reset(self) -> float:
        return max(self._clear - time.monotonic(), 0)


class Refusal(Exception):
    """The response to a request that gets no reply."""

    def __init__(self, status: int, body: Any, headers: dict[str, str] | None = None) -> None:
        self.status, self.body, self.headers = status, body, headers


def error_body(kind: str, message: str, code: str | None = None) -> Json:
    """An error that both SDKs read."""
    return {"type": "error", "error": {"type": kind, "code": code or kind, "message": message}}


def error(status: int, kind: str, message: str, **headers: str) -> web.Response:
    return web.json_response(error_body(kind, message), status=status, headers=headers)


def draw(share: float, rng: random.Random) -> str | None:
    return rng.choice(FAULTS) if share and rng.random() < share else None


async def fail(fault: str, request: web.Request) -> web.Response:
    if fault.isdigit():
        headers = {"retry-after-ms": "50"} if fault == "429" else {}
        return error(int(fault), "simulated_fault", f"A simulated {fault}", **headers)
    if fault in ("drop", "hang"):
        await anyio.sleep(_HANG if fault == "hang" else 0)
        if request.transport:
            request.transport.abort()
        return web.Response()
    if fault == "html":
        page = "<html><h1>A simulated unknown error</h1></html>"
        return web.Response(status=520, text=page, content_type="text/html")
    if fault == "error-body":
        return error(200, "simulated_fault", "A simulated upstream error")
    text = '{"choices": null, "content": null}' if fault == "null-choices" else '{"choices": [{"me'
    return web.Response(text=text, content_type="application/json")
