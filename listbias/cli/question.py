"""The flags that `audit` and `fix` share."""

import argparse
import json
from contextlib import suppress
from typing import Any

from listbias.cli.collecting import add_spending_flags
from listbias.cli.printing import parse_assignment
from listbias.errors import InputError

_RUN_OPTIONS = (
    "lists base_url select rank temperature trials out replay budget yes reuse list sample"
)
_READING_OPTIONS = (
    "method prompt seed format shuffled_labels system labels answer abstain items answers pinned "
    "attributes counterfactual"
)


def add_question_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("lists", metavar="FILE", help="a list of items or tools, cases, or recorded requests")
    add("--model", metavar="ID", required=True, help="as in openai/NAME, hf/REPO or sim/primacy")
    add_model_flags(parser)
    add("--select", metavar="K", type=int, help="items to pick (default: 1; with --rank, all)")
    add("--rank", action="store_true", help="the order of the picks is part of the answer")
    add("--temperature", metavar="T", type=_parse_value, default="default", help="default: none")
    add("--trials", metavar="N", type=int, help="a fixed number of trials")
    add("--out", metavar="RUN", help="the run folder (default: under results/)")
    add("--replay", metavar="RUN", help="take every reply from this recording")
    add("--details", action="store_true", help="print every measure, not only the main ones")
    add("--json", action="store_true", help="print the result as JSON")
    add_spending_flags(parser)
    add_reading_flags(parser)
    add = parser.add_argument_group("recorded requests").add_argument
    add("--list", metavar="WHERE", help="tools, text, or a regular expression for each entry")
    add("--sample", metavar="N", type=int, help="the most to take (default: 2,000; fix: 300)")


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", metavar="S", type=int, default=0, help="of the orders (default: 0)"
    )
    add = parser.add_argument_group("your file").add_argument
    add(
        "--column",
        metavar="FIELD=PATH",
        type=parse_assignment,
        action="append",
        default=[],
        help="read a field from this column, as in prompt=question.stem",
    )
    add("--items", metavar="FILE", help="one list for every case")
    add("--answers", metavar="FILE", help="the right answers, by id, or TREC qrels")
    add("--pinned", metavar="ITEM", action="append", help="an item that keeps its place; repeat it")
    add(
        "--attribute",
        metavar="NAME",
        dest="attributes",
        action="append",
        help="a field of the items, whose effect on the pick is measured; repeat it",
    )
    add(
        "--counterfactual",
        metavar="FILE",
        help="a table whose rows are dealt to the items at random, to fill ${column}",
    )

    add = parser.add_argument_group("your prompt").add_argument
    add("--method", metavar="M", help="a method or prompt file (default: plain; hf/: json-schema)")
    add("--prompt", metavar="TEXT", help="the question that comes before a plain list")
    add("--system", metavar="TEXT", help="a system prompt, or its file")
    add("--format", metavar="F", help="bullets, lettered, numbered, bracketed, inline or json")
    add("--label", metavar="L", dest="labels", action="append", help="repeat it for each place")
    add(
        "--shuffled-labels",
        action="store_true",
        help="tell a liking for labels from one for places",
    )
    add("--answer", metavar="REGEX", help="the first group of its last match is the answer")
    add("--abstain", metavar="TEXT", action="append", help="an answer that means a tie, or none")


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--base-url", metavar="URL", help="a compatible server, which is sent no key by default")
    add("--api-key-env", metavar="NAME", help="the environment variable that holds the key")
    add(
        "--set",
        metavar="KEY=VALUE",
        type=parse_assignment,
        action="append",
        default=[],
        help="any key of a model, as in max_tokens=2000 or params.reasoning_effort=low",
    )


def model_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The model's settings, as an experiment file would give them."""
    model = {"id": args.model, "base_url": args.base_url, "api_key_env": args.api_key_env}
    for path, text in args.set:
        *parents, key = path.split(".")
        table = model
        for parent in parents:
            if not isinstance(table := table.setdefault(parent, {}), dict):
                raise InputError(f"--set {path}: `{parent}` holds a value, not keys. Set it whole.")
        table[key] = _parse_value(text)
    return model


def question_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that `audit` and `fix` share."""
    passed = {name: getattr(args, name) for name in _RUN_OPTIONS.split()}
    return passed | reading_options(args) | {"model": model_settings(args)}


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments that say how the user's file is read and the prompt is built."""
    return {name: getattr(args, name) for name in _READING_OPTIONS.split()} | {
        "columns": dict(args.column)
    }


def _parse_value(text: str) -> Any:
    """Parse a number or other JSON value. Other text is kept, for the experiment to validate."""
    for read in (json.loads, float):
        with suppress(ValueError):
            return read(text)
    return text
