"""The httpx clients that the SDKs send through.

They carry requests on aiohttp, whose pool stays fast with hundreds of calls in flight. They
follow no redirect, and refuse a reply too large to be an answer.
"""

from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx

from listbias.harness.providers.faults import Fault

LARGEST_REPLY = 4 * 2**20  # bytes
CALL_HEADER = "x-listbias-call"  # lets a recording find this call's own reply
_ANONYMOUS = {"accept", "anthropic-version", "content-type", "user-agent", CALL_HEADER}
_DECODED = {b"content-encoding", b"content-length", b"transfer-encoding"}


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=httpx.create_ssl_context()),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=20, sock_read=3600),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def new_client(library: Any, session: aiohttp.ClientSession, anonymous: bool) -> Any:
    """An AsyncClient of `library`, httpx or httpx2.

    An `anonymous` one passes on no credential that an SDK may find in the environment.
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
                proxies[url] = _proxy(url)
            async with session.request(
                request.method,
                url,
                headers=[
                    h for h in request.headers.multi_items() if not anonymous or h[0] in _ANONYMOUS
                ],
                data=await request.aread() or None,
                allow_redirects=False,
                proxy=proxies[url],
            ) as response:
                body = bytearray()
                while chunk := await response.content.readany():
                    body += chunk
                    if len(body) > LARGEST_REPLY and CALL_HEADER in request.headers:
                        raise Fault(
                            f"The reply is over {LARGEST_REPLY >> 20} MiB. "
                            "Check `base_url`, or lower `max_tokens`."
                        )
            headers = [pair for pair in response.raw_headers if pair[0].lower() not in _DECODED]
            return library.Response(
                response.status, headers=headers, content=bytes(body), request=request
            )

    return Client(transport=library.AsyncBaseTransport(), trust_env=False)


def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    if host in ("localhost", "::1") or host.startswith("127.") or proxy_bypass(host):
        return None
    return getproxies().get(parts.scheme)
