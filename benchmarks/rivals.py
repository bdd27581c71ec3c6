"""Other ways to make the same calls. Usage: rivals.py NAME URL CALLS. Prints the loop's seconds."""

import asyncio
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable

IN_FLIGHT = 256
PROMPT = "Please select 3 of the following:" + "".join(f"\n- {item}" for item in "QBMAZKDWTE")
BODY = {"model": "m", "messages": [{"role": "user", "content": PROMPT}], "temperature": 1}


async def loop(call: Callable[[], Awaitable[str]], calls: int) -> float:
    turns = iter(range(calls))

    async def work() -> None:
        for _ in turns:
            assert await call() == "- Q\n- B\n- M"

    start = time.perf_counter()
    await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))
    return time.perf_counter() - start


async def bare(url: str, calls: int) -> float:
    import aiohttp

    async def call() -> str:
        async with session.post(f"{url}/chat/completions", json=BODY) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        return await loop(call, calls)


async def sdk(verb: str, transport: str, url: str, calls: int) -> float:
    import httpx2
    import openai

    async def call() -> str:
        if verb == "create":
            return (await client.chat.completions.create(**BODY)).choices[0].message.content
        reply = await client.post("/chat/completions", body=BODY, cast_to=object)
        return reply["choices"][0]["message"]["content"]

    http = {
        "httpx": openai.DefaultAsyncHttpxClient,
        "httpx2": lambda: httpx2.AsyncClient(limits=httpx2.Limits(max_connections=IN_FLIGHT)),
        "aiohttp": openai.DefaultAioHttpClient,
    }[transport]()
    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=http) as client:
        return await loop(call, calls)


def inspect(in_flight: int, url: str, calls: int) -> float:
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import get_model

    model = get_model("openai-api/local/m", base_url=url, api_key="none")
    task = inspect_ai.Task(dataset=[Sample(input=PROMPT) for _ in range(calls)])
    with tempfile.TemporaryDirectory() as logs:
        start = time.perf_counter()
        [log] = inspect_ai.eval(
            task, model=model, max_connections=in_flight, log_dir=logs, display="none"
        )
        assert log.status == "success"
        return time.perf_counter() - start


if __name__ == "__main__":
    (kind, *how), url, calls = sys.argv[1].split(), sys.argv[2], int(sys.argv[3])
    if kind == "inspect":
        print(inspect(int(how[0]), url, calls))
    else:
        print(asyncio.run(bare(url, calls) if kind == "bare" else sdk(how[0], how[1], url, calls)))
