"""The httpx clients that the SDKs send through.

They carry requests on aiohttp, whose pool stays fast with hundreds of calls in flight. They
follow no redirect, and refuse a reply too large to be an answer.
"""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx

from listbias.errors import InputError
from listbias.harness.models import is_loopback
from listbias.harness.providers.faults import Fault

LARGEST_REPLY = 4 * 2**20  # bytes
CALL_HEADER = "x-listbias-call"  # lets a recording find this call's own reply
_PLAIN = {"accept", "anthropic-version", "content-type", "user-agent", CALL_HEADER}
_DECODED = {b"content-encoding", b"content-length", b"transfer-encoding"}
_PATIENT = aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=3600)
_UNTIMED = aiohttp.ClientTimeout(total=None, sock_connect=20)  # a call has its caller's deadline


def new_session(address: str | None) -> aiohttp.ClientSession:
    # The certificates take as long to load as thirty calls, and plain HTTP needs none.
    ssl = (address or "").startswith("http://") or httpx.create_ssl_context()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=ssl),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def new_client(library: Any, session: aiohttp.ClientSession, only: dict[str, str] | None) -> Any:
    """An AsyncClient of `library`, httpx or httpx2.

    With `only`, it sends those credentials, and none that an SDK may find in the environment.
    """
    proxies: dict[str, str | None] = {}

    class Client(library.AsyncClient):  # type: ignore[misc]
        def build_request(self, method: str, url: Any, **given: Any) -> Any:
            # The SDK has merged its defaults in already, and this client has none to add.
            parts = {key: given.get(key) for key in ("headers", "content", "data", "files", "json")}
            if isinstance(parts["content"], bytes):  # aiohttp works out the host and the length
                parts["stream"] = library.ByteStream(parts.pop("content"))
            return library.Request(method, url, params=given.get("params"), **parts)

        async def send(self, request: httpx.Request, **_: object) -> Any:
            url = str(request.url)
            if url not in proxies:
                proxies[url] = proxy(url)
            sent = request.headers.multi_items()
            call = CALL_HEADER in dict(sent)
            if only is not None:
                sent = [*(pair for pair in sent if pair[0] in _PLAIN), *only.items()]
            async with session.request(
                request.method,
                url,
                headers=sent,
                data=await request.aread() or None,
                allow_redirects=False,
                proxy=proxies[url],
                timeout=_UNTIMED if call else _PATIENT,
            ) as response:
                body = bytearray()
                while chunk := await response.content.readany():
                    body += chunk
                    if len(body) > LARGEST_REPLY and call:
                        raise Fault(
                            f"The reply is over {LARGEST_REPLY >> 20} MiB. "
                            "Check `base_url`, or lower `max_tokens`."
                        )
            headers = [pair for pair in response.raw_headers if pair[0].lower() not in _DECODED]
            return library.Response(
                response.status, headers=headers, content=bytes(body), request=request
            )

    return Client(transport=library.AsyncBaseTransport(), trust_env=False)


def proxy(url: str) -> str | None:
    parts, proxies = urlsplit(url), getproxies()
    name = parts.scheme if parts.scheme in proxies else "all"
    if name not in proxies or is_loopback(url) or proxy_bypass(parts.hostname or ""):
        return None
    found = proxies[name] if "://" in proxies[name] else f"http://{proxies[name]}"
    try:
        usable = httpx.URL(found).scheme in ("http", "https")
    except httpx.InvalidURL:
        usable = False
    if not usable:
        raise InputError(
            f"{name.upper()}_PROXY is no HTTP proxy. Give one as http://USER:PASSWORD@HOST:PORT, "
            f"with both percent-encoded, or list {parts.hostname} in NO_PROXY."
        )
    return found


def proxy_secrets() -> Iterator[str]:
    """Each proxy's password, in the forms that an error page may echo."""
    for url in getproxies().values():
        login = url.split("://")[-1].rpartition("@")[0]
        password = login.partition(":")[2]
        yield from (password, unquote(password), b64encode(unquote(login).encode()).decode())
