"""The one server that the proxy forwards to, and what of a request and a response is passed on."""

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from urllib.parse import unquote, urlsplit

import aiohttp
from aiohttp import web
from yarl import URL

from listbias.errors import InputError
from listbias.harness.providers import anthropic_api, transport

Headers = list[tuple[str, str]]

LARGEST_HEADER = 2**16  # bytes
# A call has its caller's deadline. The hour is for a caller that has none.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=3600)
_HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    "transfer-encoding upgrade".split()
)
_AIOHTTP_DEFAULTS = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")


class Upstream:
    def __init__(self, base_url: str) -> None:
        self._base = _checked_base(base_url)
        self._http_proxy = transport.proxy(self._base)
        self.host = urlsplit(self._base).netloc

    async def connect(self, _: web.Application) -> AsyncIterator[None]:
        """Keeps a pool of HTTPS connections for as long as the application runs.

        llama-server closes a connection after a stream, unannounced, and a call that reuses it is
        lost. The proxy never sends a call twice, so over plain HTTP each has its own connection.
        """
        keep_alive = self._base.startswith("https://")
        async with transport.new_session(self._base, keep_alive) as self._session:
            yield

    def send(
        self,
        request: web.Request,
        content: bytes,
        without: tuple[str, ...] = (),
        decompress: bool = False,
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """Send this content with the caller's method, path and headers, but for those named."""
        return self._session.request(
            request.method,
            URL(self._base + self._path_under_base(request), encoded=True),
            headers=end_to_end(request.headers, ("host", "content-length", "expect", *without)),
            data=content or None,
            skip_auto_headers=_AIOHTTP_DEFAULTS,
            allow_redirects=False,
            auto_decompress=decompress,
            proxy=self._http_proxy,
            timeout=_TIMEOUT,
            max_field_size=LARGEST_HEADER,
        )

    def _path_under_base(self, request: web.Request) -> str:
        """OpenAI's SDK counts /v1 as part of its base URL, and Anthropic's as part of the route."""
        base_path = urlsplit(self._base).path
        is_anthropic = "anthropic-version" in request.headers or request.path.startswith(
            anthropic_api.ROUTE
        )
        if base_path.endswith("/v1") or (base_path and not is_anthropic):
            return re.sub(r"^/v1(?=[/?]|$)", "", request.raw_path)
        return request.raw_path


def stays_under_base(target: str) -> bool:
    """Whether a request's target is a plain path, however a server may decode it."""
    path = unquote(unquote(target.partition("?")[0]))
    return target.startswith("/") and ".." not in re.split(r"[/\\;]", path)


def end_to_end(headers: Mapping[str, str], without: tuple[str, ...] = ()) -> Headers:
    """The headers that are not about one connection. Repeated ones stay repeated."""
    named = headers.get("Connection", "").lower().replace(",", " ").split()
    dropped = _HOP_BY_HOP.union(named, without)
    return [(name, value) for name, value in headers.items() if name.lower() not in dropped]


def _checked_base(given: str) -> str:
    try:
        url = URL(given)
        is_whole = url.scheme in ("http", "https") and url.host and url.port
    except ValueError:  # its message may quote a password
        is_whole = False
    if not is_whole:
        raise InputError("Give the upstream as a whole URL, as in https://api.openai.com/v1.")
    if url.user or url.password or url.query_string or url.fragment:
        raise InputError(
            "Take the credentials or the query out of the upstream's URL. The proxy holds no key, "
            "and passes on those of each request."
        )
    return str(url).rstrip("/")
