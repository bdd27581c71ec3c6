"""`listbias serve` and `listbias proxy`."""

import argparse
import time
from collections import Counter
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

    proxy = commands.add_parser("proxy", help="record an app's requests, or remedy them in passing")
    proxy.add_argument("upstream", metavar="UPSTREAM", help="the base URL that the app uses now")
    proxy.add_argument("--record", metavar="FILE", help="append each chat request's body")
    proxy.add_argument(
        "--remedy", metavar="NAME_OR_FILE", help="reorder, shuffle, vote or a recommendation.json"
    )
    proxy.add_argument("--port", metavar="N", type=int, default=8766, help="0 takes any free one")
    proxy.set_defaults(handler=_proxy)


def _serve(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("latency", "rpm", "tpm", "faults", "like")}
    headers = not args.no_limit_headers
    with listbias.serve(args.run, args.port, limit_headers=headers, **options) as server:
        _serve_until_interrupted(server.url)
    _print_statuses(server.statuses)
    return 0


def _proxy(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("record", "remedy", "port")}
    with listbias.proxy(args.upstream, **options) as server:
        _serve_until_interrupted(server.url)
    _print_statuses(server.statuses)
    return 0


def _serve_until_interrupted(url: str) -> None:
    with suppress(KeyboardInterrupt):
        print(f"OpenAI base_url:    {url}/v1\nAnthropic base_url: {url}", flush=True)
        while True:
            time.sleep(1)


def _print_statuses(statuses: Counter[int]) -> None:
    counts = ", ".join(f"{n:,} x {status}" for status, n in sorted(statuses.items()))
    print(f"Responses: {counts or 'none'}")
