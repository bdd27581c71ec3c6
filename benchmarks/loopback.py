"""A lean chat endpoint for the speed benchmarks, and the timing of whole processes against it.

It answers both APIs with the first three items of the list, in the form that the prompt asks for.
"""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web

ITEM = re.compile(r"\\n- (\w+)(?=\\n|\")")


@contextmanager
def endpoint(latency: float, steady: bool = False) -> Iterator[str]:
    """The URL of the endpoint, which has a process of its own. A `steady` one ignores order."""
    command = [sys.executable, __file__, str(latency), *["steady"] * steady]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def listbias_run(experiment: Path, out: Path) -> list[str]:
    flags = ["--out", str(out), "--no-report", "--yes"]
    return [sys.executable, "-m", "listbias", "run", str(experiment), *flags]


def measured(command: list[str]) -> tuple[float, float]:
    """A command's wall seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


async def chat(request: web.Request) -> web.Response:
    asked = await request.text()
    picks = ITEM.findall(asked)[:3] if len(sys.argv) == 2 else [min(ITEM.findall(asked))]
    if "<case" in asked:
        text = json.dumps({"choices": [{"discriminator": pick} for pick in picks]})
    else:
        text = json.dumps({"choices": picks}) if "+++" in asked else "- " + "\n- ".join(picks)
    await asyncio.sleep(float(sys.argv[1]))
    if request.path.endswith("messages"):
        body = {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
        usage = {"input_tokens": 40, "output_tokens": 9}
    else:
        message = {"role": "assistant", "content": text}
        body = {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        usage = {"prompt_tokens": 40, "completion_tokens": 9, "total_tokens": 49}
    about = {"id": "x", "object": "chat.completion", "created": 0, "model": "sim/first"}
    return web.json_response(about | body | {"usage": usage})


if __name__ == "__main__":
    app = web.Application()
    app.add_routes(web.post(route, chat) for route in ("/v1/chat/completions", "/v1/messages"))
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, backlog=4096, access_log=None, print=None)
