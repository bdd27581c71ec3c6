"""`listbias serve`."""

import argparse
import time
from contextlib import suppress

import listbias
from listbias.cli.printing import Commands


def register(commands: Commands) -> None:
    serve = commands.add_parser("serve", help="serve a recording on loopback, through each API")
    serve.add_argument("run", metavar="RUN", help="a run folder, demo, or a chooser: sim/primacy")
    serve.add_argument("--port", metavar="P", type=int, default=8765, help="0 takes any free one")
    serve.add_argument("--latency", metavar="SECONDS", type=float, default=0, help="of each reply")
    serve.add_argument("--rpm", metavar="N", type=float, help="allow N requests a minute")
    serve.add_argument("--tpm", metavar="N", type=float, help="allow N tokens a minute")
    serve.add_argument("--no-limit-headers", action="store_true", help="keep the limits secret")
    serve.add_argument(
        "--faults", metavar="SHARE", type=float, default=0, help="fail this share of requests"
    )
    serve.add_argument(
        "--like",
        metavar="SERVICE",
        help="imitate openai, azure, anthropic, gemini, openrouter, ollama or llamacpp",
    )
    serve.set_defaults(handler=_serve)


def _serve(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("latency", "rpm", "tpm", "faults", "like")}
    headers = not args.no_limit_headers
    with listbias.serve(args.run, args.port, limit_headers=headers, **options) as server:
        print(f"OpenAI base_url:    {server.url}/v1\nAnthropic base_url: {server.url}", flush=True)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)
    counts = ", ".join(f"{n:,} x {status}" for status, n in sorted(server.statuses.items()))
    print(f"Responses: {counts or 'none'}")
    return 0
