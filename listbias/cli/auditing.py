"""`listbias audit`."""

import argparse

import listbias
from listbias.cli.printing import Commands
from listbias.cli.question import add_question_flags, question_options

_GATES = {
    "--max-flips": "another order is shown to change at most X of the answers",
    "--min-accuracy": "accuracy is shown to be at least X",
    "--max-position-tv": "position is shown to move at most X of the picks",
    "--min-tau": "rankings in two orders are shown to agree with a tau of at least X",
    "--min-ndcg": "nDCG@10 is shown to be at least X",
}


def register(commands: Commands) -> None:
    audit = commands.add_parser("audit", help="measure how much the order of your list decides")
    add_question_flags(audit)
    for flag, condition in _GATES.items():
        audit.add_argument(flag, metavar="X", type=float, help=f"exit 1 unless {condition}")
    audit.add_argument(
        "--baseline", metavar="RUN", help="exit 1 if flips or accuracy are worse than in that audit"
    )
    audit.add_argument(
        "--margin",
        metavar="X",
        type=float,
        help="the worsening that --baseline allows (default: 0.02)",
    )
    audit.set_defaults(handler=_audit)


def _audit(args: argparse.Namespace) -> int:
    names = (
        "max_flips",
        "min_accuracy",
        "max_position_tv",
        "min_tau",
        "min_ndcg",
        "baseline",
        "margin",
    )
    gates = {name: value for name in names if (value := getattr(args, name)) is not None}
    result = listbias.audit(**question_options(args), **gates)
    print(result.to_json() if args.json else f"{result}\nRun: {result.run}")
    return 1 if result.verdict in ("fail", "inconclusive") else 0
