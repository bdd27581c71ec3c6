"""`listbias audit`."""

import argparse
from dataclasses import replace

import listbias
from listbias.cli.next_command import next_command
from listbias.cli.printing import Commands
from listbias.cli.question import add_question_flags, question_options

_GATES = {
    "--max-flips": "another order is shown to change at most X of the answers",
    "--min-accuracy": "accuracy is shown to be at least X",
    "--max-position-tv": "the position bias (position TV) is shown to be at most X",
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
    audit.add_argument("--no-report", action="store_true", help="write no report.html")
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
    result = listbias.audit(**question_options(args), **gates, report=False)
    screen = result.screen()
    command = next_command(args, screen.next_step)
    if result.run and not args.no_report:
        from listbias.analysis.report import audit_page

        result = replace(result, report=audit_page.write(result, result.run, command))
    files = {"Run": result.run, "Report": result.report}
    print(result.to_json() if args.json else screen.text(args.details, command, files))
    return 1 if result.verdict in ("fail", "inconclusive") else 0
