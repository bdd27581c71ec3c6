"""Sort each failure by what to do about it."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from listbias.records import Json

LONGEST_WAIT = 600.0  # seconds; a longer Retry-After stops the model
LONGER_CONTEXT = (
    "Use shorter lists, or give your server a longer context length (Ollama: "
    "OLLAMA_CONTEXT_LENGTH; llama-server: --ctx-size; vLLM: --max-model-len; SGLang: "
    "--context-length)."
)
PLAINER_ITEMS = (
    "Use a format with labels, such as `numbered`, or a method with no schema, or take the quotes "
    "and line breaks out of the items' names."
)
FEWER_TOOLS = "Offer fewer tools, or show them as a list with `plain` or `json-schema`."
WITHOUT_SCORES = (
    "To do without scores, use a remedy that needs none, or write the id as openai/NAME with this "
    "`base_url`."
)


class Fault(Exception):
    """This call got no reply, and asking again will not help. Other calls may do better."""

    status = 0  # of the HTTP response, if there was one
    said = ""  # the server's own words


class Transient(Fault):
    """Ask again, no sooner than `wait` seconds from now."""

    def __init__(self, message: str, wait: float = 0) -> None:
        super().__init__(message)
        self.wait = wait


class RateLimited(Transient):
    """Ask again, and slow down."""


class Unreachable(Transient):
    """Nothing took the connection."""


class TimedOut(Transient):
    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"No reply came within {seconds:g} s. "
            "Raise the model's `timeout`, or lower its `concurrency`."
        )


class CannotScore(Fault):
    """The server gives no usable scores, though it may answer other calls."""


class Filtered(Fault):
    """The service will never answer this prompt, which is a refusal and not an error."""


class Fatal(Fault):
    """No call to this model can succeed until the user acts."""


class Unauthorised(Fatal):
    """The key is wrong, or missing."""


Rule = tuple[str, type[Fault], str]  # words of an error, what they make it, and the remedy
_ADD_CREDIT = "Add credit or raise the spending limit of the account."
_CHECK_ID = "Check the model's `id` and `base_url`."
# Services differ in their statuses more than in their words. The first match counts.
_SERVER_FLAGS: list[Rule] = [  # llama-server may give these a status of 500
    (
        "--tool-call-parser|--enable-auto-tool-choice",
        Fatal,
        "Restart vLLM with --enable-auto-tool-choice --tool-call-parser NAME, where NAME is the "
        "parser for this model, or use a method with no tools, such as `plain`.",
    ),
    (
        "requires --jinja",
        Fatal,
        "Restart llama-server with --jinja, or use a method with no tools, such as `plain`.",
    ),
]
_LIMITS: list[Rule] = [
    ("compilation rate limit|in.flight (requests|budget)", RateLimited, ""),
    ("insufficient_quota|credit.balance|billing_not_active|spend_limit", Fatal, _ADD_CREDIT),
    ("request too large", Fault, "Lower `max_tokens`, use shorter lists, or raise the limit."),
]
_OBJECTIONS: list[Rule] = [
    ("replay_miss", Fault, "Replay the experiment that made the recording, with no more trials."),
    ("content_filter|content_policy|flagged_input|(input|prompt) was flagged", Filtered, ""),
    ("api.key.(not.valid|invalid|expired)|valid api key", Unauthorised, ""),
    ("context.(length|size|window)|maximum model length|prompt is too long", Fault, LONGER_CONTEXT),
    ("model_not_found", Fatal, _CHECK_ID),
    (
        r"(use|supported in) (the |/?v1/)responses",
        Fatal,
        'Give this model `api = "responses"` (--set api=responses).',
    ),
    (
        "tool.choice",
        Fatal,
        'Give this model `tool_choice = "auto"` (--set tool_choice=auto). If it has that already, '
        "use a method with no tools, such as `plain`.",
    ),
    ("tools.{0,20}too long", Fatal, FEWER_TOOLS),
    ("not allowed in string literals", Fatal, PLAINER_ITEMS),
    ("support (tool|function)|tools param", Fatal, "Use a method with no tools, such as `plain`."),
    (
        "requested parameters",
        Fatal,
        "No host of this model takes all that was sent. `listbias check` shows what they lack.",
    ),
    (
        "temperature",
        Fatal,
        'Give this model other temperatures, or `temperatures = ["default"]` to send none. '
        'OpenAI\'s reasoning models take one at the reasoning effort "none".',
    ),
    ("effort", Fatal, "Give this model only the `efforts` that it supports, or none."),
    (
        "(unsupported|unknown|unrecognized) (parameter|value|name|request arg)|extra inputs",
        Fatal,
        "Check the model's `params`, and that it supports this method.",
    ),
]
_STATUSES: dict[int, tuple[type[Fault], str]] = {
    401: (Unauthorised, ""),
    402: (Fatal, _ADD_CREDIT),
    403: (Unauthorised, ""),
    407: (Fatal, "Check the user and password in the proxy's variable."),
    429: (RateLimited, ""),
    **dict.fromkeys([200, 408, 409, *range(500, 600)], (Transient, "")),
    **dict.fromkeys([*range(300, 400), 404, 405], (Fatal, _CHECK_ID)),
}


def is_rejection(fault: Fault) -> bool:
    """Whether the server will not take this one request, whatever it does with others."""
    return type(fault) is Fault and fault.status in (400, 413, 422)


def classify(status: int, headers: Mapping[str, str], body: str) -> Fault:
    error = _parse_error(body)
    said, wait, advice = (
        _error_message(error or body),
        retry_after(headers),
        headers.get("x-should-retry"),
    )
    if status == 200 and error.get("code") in range(400, 600):  # a router passes on its host's
        status = error["code"]
    kind, remedy = _STATUSES.get(status, (Fault, ""))
    words = (json.dumps(error) if error or status == 200 else body)[:20_000].lower()
    kind, remedy = next(
        (r[1:] for r in _rules_for(status) if re.search(r[0], words)), (kind, remedy)
    )
    if status == 402 and wait:
        kind, remedy = RateLimited, ""
    elif kind is Fault and advice == "true":
        kind = Transient
    elif issubclass(kind, Transient) and advice == "false":
        kind = Fault
    if issubclass(kind, Transient) and wait > LONGEST_WAIT:
        when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + wait))
        kind, remedy = Fatal, f"The provider asks for a long wait. Come back after {when}."
    message = f"HTTP {status}: {said} {remedy}".rstrip()
    fault = kind(message, wait) if issubclass(kind, Transient) else kind(message)
    fault.status, fault.said = status, said
    return fault


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks for, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return min(max(seconds, 0), 1e9)
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return 0


def _rules_for(status: int) -> list[Rule]:
    if status == 401:
        return []
    if status == 429:
        return _LIMITS
    if status >= 500:
        return _SERVER_FLAGS
    return _SERVER_FLAGS + _LIMITS + _OBJECTIONS


def _parse_error(body: str) -> Json:
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        whole = json.loads(body)
        if error := (whole[0] if isinstance(whole, list) else whole)["error"]:  # Gemini's is a list
            return error if isinstance(error, dict) else {"message": error}
    return {}


def _error_message(error: Json | str) -> str:
    text = error if isinstance(error, str) else str(error.get("message") or error)
    with suppress(LookupError, TypeError):  # OpenRouter's own message says little
        cause = str(error["metadata"]["raw"])  # type: ignore[index]
        text = f"{text.rstrip('.')}: {_error_message(_parse_error(cause) or cause)}"
    line = " ".join(text.split())[:400]
    return "".join(filter(str.isprintable, line)).rstrip(".") + "."
