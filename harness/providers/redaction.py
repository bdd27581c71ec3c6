"""Take secrets out of what a server sends back, before it is shown or saved."""

import json
import os
import re
from collections.abc import Iterator

from listbias.harness.providers import transport

# What the guides of local servers tell a user to give as a key. Shorter ones need no entry.
_PLACEHOLDERS = frozenset(
    "anything dummy-key lm-studio lmstudio no-key-required not-needed not-required placeholder "
    "sk-no-key-required".split()
)
_SHORTEST_KEY = 8  # characters; a shorter one is a placeholder, such as EMPTY
_SHORTEST_PASSWORD = 4


class Redactor:
    """Knows one model's key, the proxies' passwords, and the headers that the SDKs add."""

    def __init__(self, key: str) -> None:
        keys = [key] if len(key) >= _SHORTEST_KEY and _normalize(key) not in _PLACEHOLDERS else []
        others = [*transport.proxy_secrets(), *_sdk_header_values()]
        others = [secret for secret in others if len(secret) >= _SHORTEST_PASSWORD]
        self._in_errors = _with_json_escapes(keys + others)
        # A short or plain word in a reply is the model's own.
        unusual = [s for s in others if len(s) >= _SHORTEST_KEY and not s.isalpha()]
        self._in_replies = _with_json_escapes(keys + unusual)

    def error(self, text: str) -> str:
        for secret in self._in_errors:
            text = text.replace(secret, "[redacted]")
        return text

    def reply(self, text: str, request: str) -> str:
        """Text that the request holds is left alone: it may be an item, and it is saved anyway."""
        for secret in self._in_replies:
            if secret in text and _normalize(secret) not in _normalize(request):
                text = text.replace(secret, "[redacted]")
        return text


def _normalize(text: str) -> str:
    """A model may answer `my-server` for the item `My Server`."""
    return text.lower().replace("_", "-").replace(" ", "-")


def _with_json_escapes(secrets: list[str]) -> list[str]:
    """Each secret as it is and as JSON may escape it. Longest first, as one may hold another."""
    escaped = [json.dumps(secret)[1:-1] for secret in secrets]
    spellings = {*secrets, *escaped, *(secret.replace("/", r"\/") for secret in escaped)}
    return sorted(spellings, key=len, reverse=True)


def _sdk_header_values() -> Iterator[str]:
    """A gateway may echo the headers that it was sent."""
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        yield from re.findall(r"([^:\s]+)\s*$", os.environ.get(name, ""), re.MULTILINE)
    yield from (os.environ.get(name, "") for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"))
