"""`listbias fix`."""

import argparse
import json
from dataclasses import asdict
from typing import Any

import listbias
from listbias.cli.next_command import next_command
from listbias.cli.printing import Commands
from listbias.cli.question import add_question_flags, question_options


def register(commands: Commands) -> None:
    parser = commands.add_parser("fix", help="find the remedy that the evidence supports")
    add_question_flags(parser)
    parser.add_argument(
        "--remedies",
        metavar="A,B",
        type=lambda names: [name.strip() for name in names.split(",")],
        help="compare only these (default: all)",
    )
    parser.add_argument(
        "--margin",
        metavar="X",
        type=float,
        default=0.02,
        help="the loss of accuracy that must be ruled out (default: 0.02)",
    )
    parser.add_argument(
        "--max-error",
        metavar="X",
        type=float,
        help="withhold unsure decisions, so that at most this share of the rest is wrong",
    )
    parser.set_defaults(handler=_fix)


def _fix(args: argparse.Namespace) -> int:
    result = listbias.fix(
        **question_options(args),
        remedies=args.remedies,
        margin=args.margin,
        max_error=args.max_error,
    )
    if args.json:
        print(_as_json(result))
    else:
        screen = result.screen()
        files = {"Figure": result.figure, "Saved": result.recommendation}
        command = next_command(args, screen.next_step)
        print(screen.text(args.details, command, {} if result.inconclusive else files))
    return 1 if result.inconclusive else 0


def _as_json(result: "listbias.Fix") -> str:
    frames = {"tuning": result.tuning, "checking": result.checking, "lengths": result.lengths}
    frames |= {"evenness": result.evenness, "case_groups": result.case_groups}
    tables = {name: None if rows is None else rows.to_dicts() for name, rows in frames.items()}
    records: dict[str, Any] = {"traffic": result.traffic, "ties": result.ties}
    records |= {"confidence": result.confidence, "withholding": result.withholding}
    plain = {name: record and asdict(record) for name, record in records.items()}
    return json.dumps(vars(result) | tables | plain, indent=2, default=str)
