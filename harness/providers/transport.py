"""The httpx2 client that the SDKs send through: openai 2 and 3, and anthropic.

It carries requests on aiohttp, whose pool stays fast with hundreds of calls in flight. It
follows no redirect, and refuses a reply too large to be an answer.
"""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

from listbias.errors import InputError
from listbias.harness.design.models import is_loopback
from listbias.harness.providers.faults import Fault
from listbias.harness.providers.open_files import raise_open_file_limit

LARGEST_REPLY = 4 * 2**20  # bytes
CALL_HEADER = "x-listbias-call"  # lets a recording find this call's own reply
SCORE_HEADER = "x-listbias-score"  # on the requests of a score, whose replies may list a vocabulary
_SAFE_HEADERS = {"accept", "anthropic-version", "content-type", "user-agent", CALL_HEADER}
_DECODED = {b"content-encoding", b"content-length", b"transfer-encoding"}
_BATCH_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=3600)
_CALL_TIMEOUT = aiohttp.ClientTimeout(
    total=None, sock_connect=20
)  # a call has its caller's deadline


def new_session(address: str | None, keep_alive: bool = True) -> aiohttp.ClientSession:
    raise_open_file_limit()
    # The certificates take as long to load as thirty calls, and plain HTTP needs none.
    ssl = (address or "").startswith("http://") or httpx2.create_ssl_context()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=ssl, force_close=not keep_alive),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


class Client(httpx2.AsyncClient):
    """With `only`, it sends those credentials, and none that an SDK may find in the environment."""

    def __init__(self, session: aiohttp.ClientSession, only: dict[str, str] | None) -> None:
        super().__init__(transport=httpx2.AsyncBaseTransport(), trust_env=False)
        self._session, self._only = session, only
        self._proxies: dict[str, str | None] = {}  # by URL

    def build_request(self, method: str, url: Any, **given: Any) -> httpx2.Request:
        # The SDK has merged its defaults in already, and this client has none to add.
        parts = {key: given.get(key) for key in ("headers", "content", "data", "files", "json")}
        if isinstance(content := parts["content"], bytes):  # aiohttp works out host and length
            parts |= {"content": None, "stream": httpx2.ByteStream(content)}
        return httpx2.Request(method, url, params=given.get("params"), **parts)

    async def send(self, request: httpx2.Request, **_: object) -> httpx2.Response:
        """Raises httpx2's errors, as openai 3 knows no others for a failed connection."""
        try:
            return await self._exchange(request)
        except Fault:
            raise
        except (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError) as error:
            raise httpx2.ProxyError(_describe_error(error), request=request) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise httpx2.ConnectError(_describe_error(error), request=request) from None
        except Exception as error:  # aiohttp also lets through those of its parser and resolver
            raise httpx2.TransportError(_describe_error(error), request=request) from None

    async def _exchange(self, request: httpx2.Request) -> httpx2.Response:
        url = str(request.url)
        if url not in self._proxies:
            self._proxies[url] = proxy(url)
        sent = request.headers.multi_items()
        limits = {CALL_HEADER: LARGEST_REPLY, SCORE_HEADER: 32 * LARGEST_REPLY}
        largest = next((limits[name] for name, _ in sent if name in limits), None)
        if self._only is not None:
            sent = [*(pair for pair in sent if pair[0] in _SAFE_HEADERS), *self._only.items()]
        async with self._session.request(
            request.method,
            url,
            headers=sent,
            data=await request.aread() or None,
            allow_redirects=False,
            proxy=self._proxies[url],
            timeout=_CALL_TIMEOUT if largest else _BATCH_TIMEOUT,
        ) as response:
            body = bytearray()
            while chunk := await response.content.readany():
                body += chunk
                if largest and len(body) > largest:
                    raise Fault(
                        f"The reply is over {largest >> 20} MiB. "
                        "Check `base_url`, or lower `max_tokens`."
                    )
        headers = [pair for pair in response.raw_headers if pair[0].lower() not in _DECODED]
        return httpx2.Response(
            response.status, headers=headers, content=bytes(body), request=request
        )


def _describe_error(error: Exception) -> str:
    """Without the user and password of any URL."""
    return re.sub(r"//\S*@", "//", str(error)) or type(error).__name__


def proxy(url: str) -> str | None:
    parts, proxies = urlsplit(url), getproxies()
    name = parts.scheme if parts.scheme in proxies else "all"
    if name not in proxies or is_loopback(url) or proxy_bypass(parts.hostname or ""):
        return None
    proxy_url = proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}"
    try:
        usable = httpx2.URL(proxy_url).scheme in ("http", "https")
    except httpx2.InvalidURL:
        usable = False
    if not usable:
        raise InputError(
            f"{name.upper()}_PROXY is not an HTTP proxy. Give one as "
            "http://USER:PASSWORD@HOST:PORT, with both percent-encoded, "
            f"or list {parts.hostname} in NO_PROXY."
        )
    return proxy_url


def proxy_secrets() -> Iterator[str]:
    """Each proxy's password, in the forms that an error page may echo."""
    for url in getproxies().values():
        login = url.split("://")[-1].rpartition("@")[0]
        password = login.partition(":")[2]
        yield from (password, unquote(password), b64encode(unquote(login).encode()).decode())
