"""An upstream response that is held whole, streamed or not, so that it can be read and amended."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiohttp import web

from listbias.harness.exchange import Reply
from listbias.harness.methods.recorded import sole_text
from listbias.harness.providers import Api
from listbias.harness.providers.shown_reasoning import objects, shows_reasoning
from listbias.harness.proxy import streams
from listbias.harness.proxy.upstream import Headers
from listbias.records import Json

_ANSWER_KEYS = ("content", "text", "arguments", "partial_json", "delta")


class BufferedResponse:
    def __init__(self, api: Api, status: int, headers: Headers, content: bytes) -> None:
        self.status, self._api, self._headers, self._content = status, api, headers, content
        self._events: list[streams.Event] = []
        self._body: Json = {}
        if content.lstrip().startswith(b"{"):
            with suppress(ValueError, RecursionError):
                self._body = json.loads(content)
        else:
            self._events = streams.parse(content)

    def reply(self) -> Reply | None:
        """None if the call failed."""
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            if self.status == 200:
                reply = self._api.decode(self._whole()).sanitized()
                return replace(reply, shows_reasoning=shows_reasoning(self._documents()))
        return None

    def usage(self) -> Json:
        usage = self._whole().get("usage") if self.reply() else None
        return usage if isinstance(usage, dict) else {}

    def set_usage(self, usage: Json) -> None:
        """Wherever the response reports it. One that reports none stays so."""
        holders = [d.get("response") or d.get("message") or d for d in self._documents()]
        holders = [holder for holder in holders if holder.get("usage")]
        if not holders:
            return
        first, last = holders[0], holders[-1]
        if self._api.NAME == "anthropic" and first is not last:
            # The stream opens with the input's counts, and closes with those that have grown.
            first["usage"] = usage | {"output_tokens": first["usage"].get("output_tokens", 0)}
            usage = {key: usage[key] for key in last["usage"] if key in usage}
        last["usage"] = usage

    def add_header(self, name: str, value: str) -> None:
        self._headers = [*self._headers, (name, value)]

    def rewrite(self, text: str) -> bool:
        """Replace the reply's text, or its one call's arguments. False if that did not take."""
        if not (old := self._sole_text()) or not self._replace(old, text):
            return False
        return _is_same(text, self._sole_text() or "")

    def to_response(self) -> web.Response:
        if self._events:
            content = b"".join(event.render() for event in self._events)
        elif self._body and self._body != json.loads(self._content):
            content = json.dumps(self._body).encode()
        else:
            content = self._content
        return web.Response(status=self.status, headers=self._headers, body=content)

    def _sole_text(self) -> str | None:
        reply = self.reply()
        return sole_text(reply) if reply else None

    def _replace(self, old: str, new: str) -> bool:
        pieces = [
            (part, key)
            for document in self._documents()
            for part in objects(_deltas(document))
            for key in _ANSWER_KEYS
            if isinstance(part.get(key), str) and part[key]
        ]
        if pieces and not _is_same("".join(part[key] for part, key in pieces), old):
            return False
        for part in objects(self._documents()):
            part.update({key: new for key in _ANSWER_KEYS if part.get(key) == old})
            if part.get("type") == "tool_use" and json.dumps(part.get("input")) == old:
                part["input"] = json.loads(new)
        for number, (part, key) in enumerate(pieces):
            part[key] = "" if number else new
        return True

    def _documents(self) -> list[Json]:
        return [event.data for event in self._events if event.data] or [self._body]

    def _whole(self) -> Json:
        return streams.assemble(self._api.NAME, self._documents()) if self._events else self._body


def _deltas(event: Json) -> list[Any]:
    """The parts of an event that hold a piece of the reply."""
    if "delta" in event:
        return [event]
    return [choice.get("delta") for choice in event.get("choices") or ()]


def _is_same(streamed: str, decoded: str) -> bool:
    """Anthropic's arguments are decoded into a spelling of their own."""
    with suppress(ValueError):
        return streamed == decoded or json.dumps(json.loads(streamed)) == decoded
    return False
