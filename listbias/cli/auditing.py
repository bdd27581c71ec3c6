"""`listbias audit`."""

import argparse

import listbias
from listbias.cli.printing import Commands
from listbias.cli.question import add_inputs, inputs


def register(commands: Commands) -> None:
    audit = commands.add_parser("audit", help="measure how much the order of your list decides")
    add_inputs(audit)
    audit.add_argument(
        "--max-position-tv", metavar="X", type=float, help="exit 1 unless it is shown to be under X"
    )
    audit.set_defaults(handler=_audit)


def _audit(args: argparse.Namespace) -> int:
    found = listbias.audit(**inputs(args), max_position_tv=args.max_position_tv)
    print(found.to_json() if args.json else f"{found}\nRun: {found.run}")
    return int(found.verdict in ("fail", "inconclusive"))
