"""`listbias audit`."""

import argparse

import listbias
from listbias.cli.printing import Commands
from listbias.cli.question import add_inputs, inputs

_GATES = {
    "--max-flips": "another order is shown to change at most X of the answers",
    "--min-accuracy": "accuracy is shown to be at least X",
    "--max-position-tv": "position is shown to move at most X of the picks",
}


def register(commands: Commands) -> None:
    audit = commands.add_parser("audit", help="measure how much the order of your list decides")
    add_inputs(audit)
    for flag, what in _GATES.items():
        audit.add_argument(flag, metavar="X", type=float, help=f"exit 1 unless {what}")
    audit.set_defaults(handler=_audit)


def _audit(args: argparse.Namespace) -> int:
    limits = {
        name: getattr(args, name) for name in ("max_flips", "min_accuracy", "max_position_tv")
    }
    found = listbias.audit(**inputs(args), **limits)
    print(found.to_json() if args.json else f"{found}\nRun: {found.run}")
    return int(found.verdict in ("fail", "inconclusive"))
