"""What the proxy passes on, what it refuses, and what it survives."""

import asyncio
import gzip
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection, IncompleteRead

import aiohttp
import pytest
from aiohttp import web
from proxy_upstream import KEY, TOOLS, FakeUpstream, ask, start_stream

import listbias
from listbias.harness.proxy import server

CHAT = "/v1/chat/completions"


@contextmanager
def sent(proxy, method="POST", target=CHAT, body=b"{}", headers=None):
    with closing(HTTPConnection(proxy.url.removeprefix("http://"), timeout=60)) as connection:
        connection.request(method, target, body, headers or {})
        with connection.getresponse() as response:
            yield response


def test_each_sdk_gets_what_it_would_get_directly(proxied, api, stream):
    upstream, proxy = proxied()
    direct = ask(upstream.url, api, tools=TOOLS, stream=stream)
    assert ask(proxy.url, api, tools=TOOLS, stream=stream) == direct
    assert direct.tool_calls[0][0] == "alpha"
    assert upstream.contents[0] == upstream.contents[1]
    first, second = (dict(r.headers) | {"Connection": ""} for r in upstream.requests)
    assert first == second and KEY in str(second)


@pytest.mark.parametrize(
    ("base", "api", "path"),
    [
        ("", "anthropic", "/v1/messages"),
        ("", "openai", "/v1/chat/completions"),
        ("/v1/", "anthropic", "/v1/messages"),
        ("/api/v1", "responses", "/api/v1/responses"),
        ("/v1beta/openai/", "openai", "/v1beta/openai/chat/completions"),
        ("/anthropic", "anthropic", "/anthropic/v1/messages"),
    ],
)
def test_the_upstream_is_a_base_url_as_its_sdk_means_it(proxied, base, api, path):
    upstream, proxy = proxied(path=base)
    assert ask(proxy.url, api).text == "Hello there"
    assert upstream.requests[0].path == path


@pytest.mark.parametrize(("method", "status"), [("GET", 200), ("POST", 429), ("DELETE", 307)])
def test_other_routes_errors_and_redirects_pass_byte_for_byte(proxied, monkeypatch, method, status):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-of-the-environment")
    packed = gzip.compress(b"\xff not JSON")
    headers = [("Content-Encoding", "gzip"), ("Location", "/v1/b"), ("X-A", "1"), ("X-A", "2")]

    async def handler(_):
        return web.Response(status=status, body=packed, headers=headers)

    upstream, proxy = proxied(handler=handler)
    target = "/v1/files/a%2Fb?x=%20&x=2"
    with sent(proxy, method, target, packed, {"Content-Encoding": "gzip"}) as response:
        assert (response.status, response.read()) == (status, packed)
        assert set(headers) <= set(response.getheaders())
    (request,) = upstream.requests
    assert (request.method, request.raw_path, upstream.contents) == (method, target, [packed])
    end_to_end = set(request.headers) - {"Connection"}
    assert end_to_end == {"Host", "Accept-Encoding", "Content-Encoding", "Content-Length"}


def test_nothing_leaves_the_upstream(proxied):
    upstream, proxy = proxied()
    own_host = {"Host": proxy.url.removeprefix("http://")}
    with FakeUpstream() as other:
        for target in (other.url + CHAT, "/v1/../admin", "/v1/%2e%2E/admin", "/v1/..%2fadmin"):
            with sent(proxy, target=target, headers=own_host) as response:
                assert response.status == 400
        with sent(proxy, headers={"Host": "127.0.0.1.example"}) as response:
            assert response.status == 403
        assert other.requests == upstream.requests == []


@pytest.mark.parametrize(
    "url", ["localhost:8080", "ftp://a", "http://me:hunter2@a", "http://a?k=1"]
)
def test_a_bad_upstream_is_refused_without_being_quoted(url):
    with pytest.raises(listbias.InputError, match="upstream") as error:
        listbias.proxy(url)
    assert url not in str(error.value)


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(proxied, monkeypatch, chunked):
    monkeypatch.setattr(server, "LARGEST_BODY", 2**20)
    upstream, proxy = proxied()
    body = b"x" * (2**20 + 1)
    with sent(proxy, body=iter([body]) if chunked else body) as response:
        assert response.status == 413 and b"over 1 MiB" in response.read()
    assert upstream.requests == []


def test_a_chunk_arrives_before_the_next_is_sent_and_a_drop_looks_broken(proxied):
    has_arrived = threading.Event()

    async def handler(request):
        response = await start_stream(request)
        await response.write(b"data: 1\n")
        await asyncio.to_thread(has_arrived.wait, 60)
        request.transport.close()
        return response

    _, proxy = proxied(handler=handler)
    with sent(proxy) as response:
        assert response.readline() == b"data: 1\n"
        has_arrived.set()
        with pytest.raises(IncompleteRead):
            response.read()


@pytest.mark.parametrize("mid_stream", [False, True])
def test_a_caller_that_leaves_a_hung_upstream_ends_its_call(proxied, mid_stream):
    is_hanging, is_cancelled = threading.Event(), threading.Event()

    async def hang(request):
        if mid_stream:
            await (await start_stream(request)).write(b"data: 1\n")
        is_hanging.set()
        try:
            await asyncio.Event().wait()
        finally:
            is_cancelled.set()

    upstream, proxy = proxied(handler=hang)
    with closing(HTTPConnection(proxy.url.removeprefix("http://"))) as connection:
        connection.request("POST", CHAT, b"{}")
        assert is_hanging.wait(60)
        upstream.handler = upstream.chat
        assert ask(proxy.url, "openai").text == "Hello there"
    assert is_cancelled.wait(60)


def test_an_upstream_that_hangs_up_is_a_502(proxied):
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    upstream, proxy = proxied(handler=hang_up)
    with sent(proxy) as response:
        assert response.status == 502 and b"No response from 127.0.0.1" in response.read()
    assert len(upstream.requests) == 1


def test_two_hundred_streams_are_open_at_once(proxied):
    all_open = asyncio.Barrier(200)

    async def handler(request):
        response = await start_stream(request)
        await all_open.wait()
        await response.write(await request.read())
        return response

    async def echo(session, number):
        async with session.post(proxy.url + CHAT, data=str(number)) as response:
            return int(await response.read())

    async def echo_all():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(echo(session, number) for number in range(200)))

    _, proxy = proxied(handler=handler)
    assert asyncio.run(echo_all()) == list(range(200))


def test_an_upstream_that_takes_one_request_a_connection_loses_none(proxied):
    used = []

    async def handler(request):
        if request.transport in used:
            request.transport.close()
        used.append(request.transport)
        return web.Response(text="{}")

    _, proxy = proxied(handler=handler)
    for _ in range(3):
        with sent(proxy) as response:
            assert response.status == 200
