"""`listbias check`."""

import argparse
import json
from dataclasses import asdict
from itertools import groupby

import listbias
from listbias.cli.printing import Commands
from listbias.cli.question import add_model_flags, model_settings
from listbias.errors import InputError
from listbias.formatting import dollars, table


def register(commands: Commands) -> None:
    check = commands.add_parser("check", help="try each model with a few cheap calls, before a run")
    add = check.add_argument
    add("model", metavar="EXPERIMENT", help="an experiment, or a model's id such as openai/NAME")
    add_model_flags(check)
    add("--lists", metavar="FILE", help="with a model's id: your list or cases (default: letters)")
    add("--method", metavar="M", help="with a model's id: a method or prompt file")
    add("--trials", metavar="N", type=int, help="trials in each cell")
    add("--json", action="store_true", help="print the result as JSON")
    check.set_defaults(handler=_check)


def _check(args: argparse.Namespace) -> int:
    has_model_flags = args.base_url or args.api_key_env or args.set
    if has_model_flags and ("/" not in args.model or args.model.endswith(".toml")):
        raise InputError("--base-url, --api-key-env and --set go with a model's id: openai/NAME.")
    result = listbias.check(
        model_settings(args) if has_model_flags else args.model,
        lists=args.lists,
        method=args.method,
        trials=args.trials,
    )
    print(json.dumps(asdict(result), indent=2) if args.json else _format_result(result))
    return 1 if result.problems else 0


def _format_result(result: "listbias.Check") -> str:
    lines = []
    for label, findings in groupby(result.findings, lambda finding: finding.model):
        rows = [
            (finding.topic, f"PROBLEM: {finding.text}" if finding.problem else finding.text)
            for finding in findings
        ]
        if usage := result.models.get(label):
            if usage.cost is None:
                cost = "Give it a `price` to see the cost."
            elif usage.cost:
                cost = f"That costs about {dollars(usage.cost)}."
            else:
                cost = "That is free."
            text = (
                f"{usage.trials:,} trials take {usage.calls:,} calls, and about "
                f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out, going by the "
                f"replies above. {cost}"
            )
            rows.append(("planned run", text))
        lines += [table(["model", label], rows), ""]
    count = len(result.problems)
    noun = "problem" if count == 1 else "problems"
    verdict = f"{count or 'No'} {noun} found."
    if result.spent:
        verdict += f" The check cost {dollars(result.spent)}."
    return "\n".join([*lines, verdict])
