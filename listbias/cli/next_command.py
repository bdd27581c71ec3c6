"""The command that follows an audit or a fix, made from the one that the user typed."""

import argparse
import os
import shlex
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from listbias.analysis.report.screen import NextStep

_SWITCHES = "--json", "--details", "--no-report", "--reuse", "--yes"
_OWN_FLAGS = (  # those that mean nothing, or something else, to the other command
    "--trials --margin --baseline --max-flips --min-accuracy --max-position-tv --min-tau "
    "--min-ndcg --remedies --max-error --sample"
)
_BASE_URLS = {"openai": "https://api.openai.com/v1", "anthropic": "https://api.anthropic.com"}


def next_command(args: argparse.Namespace, step: "NextStep") -> str:
    from listbias.credentials import redact  # it loads polars, which --help does without

    if step.command == "select":
        return step.in_python()
    words = [_upstream(args)] if step.command == "proxy" else _kept_arguments(args, step)
    if step.cases:
        at = words.index(str(args.lists))
        words[at:at] = step.cases, "--items"
    for name, value in step.options.items():
        if name != "reuse":
            words += [f"--{name}", str(value)]
        elif not args.replay:
            words.append("--reuse")
    return shlex.join(["listbias", step.command, *redact({"words": words})["words"]])


def _kept_arguments(args: argparse.Namespace, step: "NextStep") -> list[str]:
    """The file, the model and the prompt. Only a step that reuses replies keeps their folder."""
    command, *typed = args.typed
    dropped = {"--replay", *(f"--{name}" for name in step.options if name != "reuse")}
    if "reuse" not in step.options or args.replay:
        dropped.add("--out")
    if step.command != command:
        dropped.update(_OWN_FLAGS.split())
    sieve = argparse.ArgumentParser(add_help=False)
    for flag in dropped:
        sieve.add_argument(flag)
    for flag in _SWITCHES:
        sieve.add_argument(flag, action="store_true")
    return sieve.parse_known_args(typed)[1]


def _upstream(args: argparse.Namespace) -> str:
    provider = args.model.partition("/")[0]
    usual = os.environ.get(f"{provider.upper()}_BASE_URL") or _BASE_URLS.get(provider)
    return str(args.base_url or usual or "YOUR_BASE_URL")
