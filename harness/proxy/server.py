"""The proxy's server. It checks a request, records it, and relays the upstream's response."""

import json
import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import aiohttp
from aiohttp import web
from anyio import to_thread

from listbias.harness.providers import APIS, Api
from listbias.harness.proxy.buffered import BufferedResponse
from listbias.harness.proxy.loopback import LoopbackServer
from listbias.harness.proxy.recorder import Recorder, caller_keys, redacted_json
from listbias.harness.proxy.remedy import Deployment
from listbias.harness.proxy.upstream import LARGEST_HEADER, Upstream, end_to_end, stays_under_base
from listbias.records import Json

LARGEST_BODY = 64 * 2**20  # bytes
_LARGEST_INLINE = 2**16  # bytes; a larger body is redacted on a thread, so that streams go on
# These headers are true of the caller's own bytes, and not of a reordered body.
_OF_THE_CONTENT = ("content-encoding", "content-digest", "content-md5", "idempotency-key")
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)

# aiohttp logs a request that it cannot parse with the offending line, which may hold a key.
_silent_log = logging.Logger("listbias.proxy", logging.CRITICAL)


class Proxy(LoopbackServer):
    """Serves at `url` until it is closed. `statuses` counts its responses."""

    def __init__(
        self, upstream: Upstream, recorder: Recorder | None, remedy: Deployment | None, port: int
    ) -> None:
        self._upstream, self._recorder, self._remedy = upstream, recorder, remedy
        self.statuses: Counter[int] = Counter()
        super().__init__(self._make_runner, port)

    def _make_runner(self) -> web.AppRunner:
        app = web.Application(client_max_size=LARGEST_BODY)
        app.cleanup_ctx.append(self._upstream.connect)
        app.router.add_route("*", "/{path:.*}", self._respond_and_count)
        return web.AppRunner(
            app,
            access_log=None,
            logger=_silent_log,
            shutdown_timeout=0.1,
            handler_cancellation=True,  # a caller that leaves ends its upstream call
            auto_decompress=False,
            max_field_size=LARGEST_HEADER,
        )

    async def _respond_and_count(self, request: web.Request) -> web.StreamResponse:
        response = await self._respond(request)
        self.statuses[response.status] += 1
        return response

    async def _respond(self, request: web.Request) -> web.StreamResponse:
        if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
            return _error(403, f"The Host header names another server. Use {self.url}.")
        if not stays_under_base(request.raw_path):
            return _error(400, "Only paths under the upstream are forwarded. Give a plain path.")
        content = await _read_content(request)
        if content is None:
            return _error(413, f"The body is over {LARGEST_BODY >> 20} MiB. Send it directly.")
        api = _chat_api(request)
        body = _parse_body(content) if api and (self._recorder or self._remedy) else None
        line = await self._prepare_line(request, body, len(content))

        def record(status: int | None) -> None:
            nonlocal line
            if self._recorder and api and line:
                self._recorder.append(api.NAME, status, line)
                line = None

        try:
            plan = self._remedy.plan(body) if self._remedy and body else None
            if isinstance(plan, dict):
                return await self._relay(request, _encode(plan), record, _OF_THE_CONTENT)
            if not (plan and api and self._remedy):
                return await self._relay(request, content, record)
            decided = await self._remedy.decide(plan, partial(self._fetch, request, api, content))
            record(decided.status)
            return decided.to_response()
        except (aiohttp.ClientError, TimeoutError) as why:
            return _error(
                504 if isinstance(why, TimeoutError) else 502,
                f"No response from {self._upstream.host} ({type(why).__name__}). "
                "Check that it is up, and try again.",
            )
        finally:
            record(None)  # unless the upstream gave a status

    async def _prepare_line(self, request: web.Request, body: Json | None, size: int) -> str | None:
        if body is None or not self._recorder:
            return None
        with suppress(RecursionError):
            if size <= _LARGEST_INLINE:
                return redacted_json(body, caller_keys(request))
            return await to_thread.run_sync(redacted_json, body, caller_keys(request))
        return None

    async def _relay(
        self,
        request: web.Request,
        content: bytes,
        record: Callable[[int], None],
        without: tuple[str, ...] = (),
    ) -> web.StreamResponse:
        """Pass on each chunk of the response as it arrives."""
        async with self._upstream.send(request, content, without) as upstream:
            record(upstream.status)
            response = web.StreamResponse(
                status=upstream.status, reason=upstream.reason, headers=end_to_end(upstream.headers)
            )
            try:
                await response.prepare(request)
                async for chunk in upstream.content.iter_any():
                    await response.write(chunk)
            except (aiohttp.ClientError, OSError):
                # Without its last chunk, the response is as broken for the caller as it was here.
                if request.transport:
                    request.transport.close()
            return response

    async def _fetch(
        self, request: web.Request, api: Api, content: bytes, body: Json | None
    ) -> BufferedResponse:
        """The whole response to one of a remedy's calls: with `body`, or else with `content`."""
        without = ("accept-encoding", *(_OF_THE_CONTENT if body else ()))
        content = _encode(body) if body else content
        async with self._upstream.send(request, content, without, decompress=True) as upstream:
            received = bytearray()
            async for chunk in upstream.content.iter_any():
                received += chunk
                if len(received) > LARGEST_BODY:
                    raise aiohttp.ClientPayloadError("The response is too large to hold.")
        headers = end_to_end(upstream.headers, ("content-encoding", "content-length"))
        return BufferedResponse(api, upstream.status, headers, bytes(received))


def _encode(body: Json) -> bytes:
    # The escape of a lone surrogate is the same in JSON as in Python.
    text = json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


async def _read_content(request: web.Request) -> bytes | None:
    """None if it is too large."""
    if (request.content_length or 0) <= LARGEST_BODY:
        with suppress(web.HTTPRequestEntityTooLarge):
            return await request.read()
    return None


def _chat_api(request: web.Request) -> Api | None:
    path = request.path.rstrip("/") if request.method == "POST" else ""
    return next((api for api in APIS.values() if path.endswith(api.ROUTE)), None)


def _parse_body(content: bytes) -> Json | None:
    """None unless it is a JSON object, plain or in gzip."""
    try:
        if content.startswith(b"\x1f\x8b"):
            content = zlib.decompressobj(wbits=31).decompress(content, LARGEST_BODY)
        body = json.loads(content)
    except (ValueError, RecursionError, zlib.error):
        return None
    return body if isinstance(body, dict) else None


def _error(status: int, message: str) -> web.Response:
    """In a shape that both SDKs read."""
    error = {"type": "proxy_error", "message": f"listbias proxy: {message}"}
    return web.json_response({"type": "error", "error": error}, status=status)
