"""Sort each failure by what to do about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

LONGEST_WAIT = 600.0  # seconds; a longer Retry-After stops the model
_BILLING = re.compile(
    "insufficient_quota|credit_balance_exhausted|billing_not_active|spend_limit|credit balance"
)


class Fault(Exception):
    """This call got no reply, and asking again will not help. Other calls may do better."""


class Transient(Fault):
    """Ask again, no sooner than `wait` seconds from now."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimited(Transient):
    """Ask again, and slow down."""


class Unreachable(Transient):
    """Nothing took the connection."""


class Fatal(Fault):
    """No call to this model can succeed until the user acts."""


def classify(status: int, headers: Mapping[str, str], body: str) -> Fault:
    said = f"HTTP {status}: {_message(body)}"
    wait = retry_after(headers)
    if "replay_miss" in body:
        return Fault(f"{said} Replay the experiment that made the recording, with no more trials.")
    if status == 402 or _BILLING.search(body):
        return Fatal(f"{said} Add credit or raise the spending limit of the account.")
    if status in (401, 403):
        return Fatal(f"{said} Check the API key, `api_key_env`, and its access to this model.")
    if status in (404, 405) or 300 <= status < 400 or "model_not_found" in body:
        return Fatal(f"{said} Check the model's `id` and `base_url`.")
    if status in (400, 422) and "temperature" in body.lower():
        return Fatal(f'{said} Give this model `temperatures = ["default"]`.')
    advice = headers.get("x-should-retry")
    passing = status in (200, 408, 409, 429) or status >= 500
    if advice == "false" or (advice != "true" and not passing):
        return Fault(said)
    if wait > LONGEST_WAIT:
        when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + wait))
        return Fatal(f"{said} The provider asks for a long wait. Come back after {when}.")
    return (RateLimited if status == 429 else Transient)(said, wait)


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks for, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return min(max(seconds, 0), 1e9)
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return 0


def _message(body: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        body = str(json.loads(body)["error"]["message"])
    line = " ".join(body.split())[:300]
    return "".join(filter(str.isprintable, line)).rstrip(".") + "."
