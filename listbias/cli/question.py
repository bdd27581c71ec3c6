"""The flags that `audit` and `fix` share."""

import argparse
from typing import Any

from listbias.cli.collecting import add_spending

_PASSED = "lists base_url method select temperature prompt seed trials out replay budget yes"


def add_inputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("lists", metavar="FILE", help="a list of items or tools, or a set of cases")
    add("--model", metavar="ID", required=True, help="as in openai/NAME, hf/REPO or sim/primacy")
    add("--base-url", metavar="URL", help="a compatible server, which is sent no key by default")
    add("--api-key-env", metavar="NAME", help="the environment variable that holds the key")
    add("--method", metavar="M", help="a method or prompt file (default: plain; hf/: json-schema)")
    add("--select", metavar="K", type=int, default=1, help="items to pick (default: 1)")
    add("--temperature", metavar="T", type=_temperature, default="default", help="default: none")
    add("--prompt", metavar="TEXT", help="the question that comes before a plain list")
    add("--seed", metavar="S", type=int, default=0, help="of the orders (default: 0)")
    add("--trials", metavar="N", type=int, help="a fixed number of trials")
    add("--out", metavar="RUN", help="the run folder (default: under results/)")
    add("--replay", metavar="RUN", help="take every reply from this recording")
    add("--json", action="store_true", help="print the result as JSON")
    add_spending(parser)


def inputs(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that `audit` and `fix` share."""
    keyed = {"id": args.model, "api_key_env": args.api_key_env}
    model = keyed if args.api_key_env else args.model
    return {"model": model} | {name: getattr(args, name) for name in _PASSED.split()}


def _temperature(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text  # "default", or a mistake that the experiment's own check explains
