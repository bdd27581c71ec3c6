"""`listbias check`."""

import argparse
import json
from dataclasses import asdict
from itertools import groupby

import listbias
from listbias.cli.printing import Commands, dollars, table
from listbias.cli.question import add_model, model_of
from listbias.errors import InputError


def register(commands: Commands) -> None:
    check = commands.add_parser("check", help="try each model with a few cheap calls, before a run")
    add = check.add_argument
    add("model", metavar="EXPERIMENT", help="an experiment, or a model's id such as openai/NAME")
    add_model(check)
    add("--lists", metavar="FILE", help="with a model's id: your list or cases (default: letters)")
    add("--method", metavar="M", help="with a model's id: a method or prompt file")
    add("--trials", metavar="N", type=int, help="trials in each cell")
    add("--json", action="store_true", help="print the result as JSON")
    check.set_defaults(handler=_check)


def _check(args: argparse.Namespace) -> int:
    keyed = args.base_url or args.api_key_env or args.set
    if keyed and ("/" not in args.model or args.model.endswith(".toml")):
        raise InputError("--base-url, --api-key-env and --set go with a model's id: openai/NAME.")
    found = listbias.check(
        model_of(args) if keyed else args.model,
        lists=args.lists,
        method=args.method,
        trials=args.trials,
    )
    print(json.dumps(asdict(found), indent=2) if args.json else _described(found))
    return 1 if found.problems else 0


def _described(found: "listbias.Check") -> str:
    lines = []
    for label, findings in groupby(found.findings, lambda finding: finding.model):
        rows = [(f.topic, "PROBLEM: " * f.problem + f.text) for f in findings]
        if usage := found.models.get(label):
            cost = f"That costs about {dollars(usage.cost)}." if usage.cost else "That is free."
            cost = "Give it a `price` to see the cost." if usage.cost is None else cost
            text = (
                f"{usage.trials:,} trials take {usage.calls:,} calls, and about "
                f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out, going by the "
                f"replies above. {cost}"
            )
            rows.append(("planned run", text))
        lines += [table(["model", label], rows), ""]
    count = len(found.problems)
    verdict = f"{count or 'No'} problem{'s' * (count != 1)} found."
    return "\n".join(
        [*lines, verdict + f" The check cost {dollars(found.spent)}." * bool(found.spent)]
    )
