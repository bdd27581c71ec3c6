"""`listbias analyze` and `report`."""

import argparse
from pathlib import Path

import listbias
from listbias.cli.printing import Commands, headline


def register(commands: Commands) -> None:
    for name, handler, summary, usual in (
        ("analyze", _analyze, "compute the tables of one run or several", "RUN/analysis"),
        ("report", _report, "write the tables, the figures and report.html", "RUN"),
    ):
        parser = commands.add_parser(name, help=summary)
        parser.add_argument("runs", metavar="RUN", nargs="+", type=Path)
        parser.add_argument("--out", metavar="DIR", type=Path, help=f"(default: the first {usual})")
        parser.add_argument("--seed", metavar="N", type=int, default=0, help="of the resampling")
        parser.add_argument(
            "--replicates", metavar="N", type=int, default=3000, help="(default: 3000)"
        )
        parser.set_defaults(handler=handler)


def announce(page: Path) -> None:
    if (figure := page.parent / "figures" / "rates.png").exists():
        print(f"Figure: {figure}")
    print(f"Report: {page}")


def _analyze(args: argparse.Namespace) -> int:
    tables = listbias.analyze(args.runs, args.out, seed=args.seed, replicates=args.replicates)
    print(headline(tables.summary), end="\n\n")
    print(f"Tables: {args.out or args.runs[0] / 'analysis'}")
    return 0


def _report(args: argparse.Namespace) -> int:
    announce(listbias.report(args.runs, args.out, seed=args.seed, replicates=args.replicates))
    return 0
