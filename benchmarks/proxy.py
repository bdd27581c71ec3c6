"""What `listbias proxy --record` adds to a request, and whether it holds 200 streams at once.

The upstream, the proxy and this client each have a process. Direct and proxied requests take
turns, so both meet the same load.
"""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import aiohttp
from aiohttp import web

ROUTE = "/chat/completions"
STREAMS, CHUNKS, CHUNK_INTERVAL = 200, 100, 0.05  # the last in seconds
CHUNK = b'data: {"choices": [{"index": 0, "delta": {"content": "word "}}]}\n\n'


def agent_request(turns: int, stream: bool = False) -> bytes:
    """Thirty-two tools, after some turns that each hold a tool's result."""
    schema = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
    schema["additionalProperties"] = False
    functions = [
        {"name": f"search_{n}", "description": f"Search shelf {n}.", "parameters": schema}
        for n in range(32)
    ]
    result = {"role": "tool", "content": "Order 17: shipped on 2025-03-04, by air. " * 50}
    messages = [{"role": "user", "content": "Where is my order?"}, *[result] * turns]
    tools = [{"type": "function", "function": f | {"strict": True}} for f in functions]
    body = {"model": "m", "stream": stream, "messages": messages, "tools": tools}
    return json.dumps(body).encode()


async def chat(request: web.Request) -> web.StreamResponse:
    if b'"stream": true' not in await request.read():
        return web.json_response({"choices": [{"message": {"content": "Shipped."}}]})
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(CHUNKS):
        await response.write(CHUNK)
        await asyncio.sleep(CHUNK_INTERVAL)
    return response


def serve_upstream() -> None:
    app = web.Application()
    app.router.add_post(f"/v1{ROUTE}", chat)
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(app, sock=listener, backlog=4096, access_log=None, print=None)


@contextmanager
def started(*arguments: str) -> Iterator[str]:
    """The base URL that a server's process prints."""
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().split()[-1].decode()
        finally:
            server.terminate()
            server.communicate()


async def timed(session: aiohttp.ClientSession, url: str, body: bytes) -> tuple[float, bytes]:
    start = time.perf_counter()
    async with session.post(url + ROUTE, data=body, raise_for_status=True) as response:
        content = await response.read()
    return time.perf_counter() - start, content


async def compare(direct: str, proxied: str) -> None:
    connector, key = aiohttp.TCPConnector(limit=0), {"Authorization": "Bearer a-key-to-pass-on"}
    async with aiohttp.ClientSession(connector=connector, headers=key) as session:
        print("| body, kB | direct, ms | proxied, ms | added to the median | to the 95th centile |")
        print("|---|---|---|---|---|")
        for body in (agent_request(0), agent_request(44)):
            times: dict[str, list[float]] = {direct: [], proxied: []}
            for url in [direct, proxied] * 1000:
                times[url].append(1000 * (await timed(session, url, body))[0])
            before, after = map(median, times.values())
            tail_before, tail_after = (quantiles(each, n=20)[-1] for each in times.values())
            figures = before, after, after - before, tail_after - tail_before
            print(f"| {len(body) / 1000:.0f} | {' | '.join(f'{ms:.1f}' for ms in figures)} |")
        body = agent_request(0, stream=True)
        for name, url in (("direct", direct), ("proxied", proxied)):
            streams = await asyncio.gather(*(timed(session, url, body) for _ in range(STREAMS)))
            whole = sum(content == CHUNK * CHUNKS for _, content in streams)
            slowest = max(seconds for seconds, _ in streams)
            print(f"{STREAMS} streams, {name}: {whole} whole, the slowest in {slowest:.2f} s")


def main() -> None:
    with TemporaryDirectory() as folder, started(__file__, "upstream") as direct:
        record = str(Path(folder) / "requests.jsonl")
        with started("-m", "listbias", "proxy", direct, "--record", record, "--port=0") as proxied:
            asyncio.run(compare(direct, proxied))


if __name__ == "__main__":
    if sys.argv[1:] == ["upstream"]:
        serve_upstream()
    else:
        main()
