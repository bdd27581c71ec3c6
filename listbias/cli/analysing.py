"""`listbias analyze`, `report`, `figure`, `table` and `export`."""

import argparse
import csv
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import listbias
from listbias.cli.printing import Commands, first_screen, headline
from listbias.formatting import table

if TYPE_CHECKING:
    from listbias.analysis.report.page import Report

_FIGURES = (
    "rates, positions, objects, groups, labels, joint, bias, information, trend, order, accuracy, "
    "accuracy-by-position, depth, variation, rankings, ranks, forest, choice-positions, "
    "choice-objects, contrasts-models, contrasts-methods, size, checkpoint, methods, ..."
)
_TABLES = (
    "overview, cells, outcomes, summary, summary-primacy, summary-bias, summary-accuracy, "
    "positions, objects, depth, ranks, effects, win_rates, case_groups, contrasts, chance, ..."
)


def register(commands: Commands) -> None:
    parsers = {}
    for handler, summary in (
        (_analyze, "compute the tables of one run or several"),
        (_report, "say what one run or several found, and write report.html"),
        (_figure, "draw one figure, at its size in print"),
        (_table, "print one table as LaTeX"),
        (_export, "write the paper's figures and tables, and a main.tex"),
    ):
        parser = parsers[handler] = commands.add_parser(handler.__name__[1:], help=summary)
        parser.add_argument("runs", metavar="RUN", nargs="+", type=Path)
        parser.add_argument("--seed", metavar="N", type=int, default=0, help="of the resampling")
        parser.add_argument(
            "--replicates", metavar="N", type=int, default=3000, help="(default: 3000)"
        )
        parser.set_defaults(handler=handler)
    for handler, default_folder in (_analyze, "RUN/analysis"), (_report, "RUN"):
        parsers[handler].add_argument(
            "--out", metavar="DIR", type=Path, help=f"(default: the first {default_folder})"
        )

    figure, table, export = parsers[_figure], parsers[_table], parsers[_export]
    figure.add_argument("kind", metavar="KIND", help=_FIGURES)
    figure.add_argument(
        "--out", metavar="FILE", type=Path, help="a .pdf, .png, .svg or .eps (default: KIND.pdf)"
    )
    figure.add_argument("--width", help="column (3.3 inches), page (7) or inches")
    figure.add_argument("--x", metavar="AXIS", help="the axis to put along x")
    figure.add_argument("--color", "--colour", metavar="AXIS", help="the axis to show by colour")
    figure.add_argument("--panels", metavar="AXIS,...", help="the axes to give panels")
    table.add_argument("kind", metavar="KIND", help=_TABLES)
    table.add_argument("--out", metavar="FILE", type=Path, help="a .tex, or a .csv for its numbers")
    export.add_argument("--out", metavar="DIR", type=Path, required=True)
    for parser in figure, table, export:
        repeated: dict[str, Any] = {"action": "append", "default": [], "type": _parse_pair}
        parser.add_argument(
            "--where",
            metavar="AXIS=A,B",
            help="show only these, in this order (repeatable)",
            **repeated,
        )
        parser.add_argument(
            "--rename",
            metavar="OLD=NEW",
            help="a name to show in place of another (repeatable)",
            **repeated,
        )


def print_report(report: "Report", run: Path | None = None) -> None:
    if report.first_screen:
        print(first_screen(report.first_screen), end="\n\n")
    for title, path in ("Run:", run), ("Figure:", report.figure), ("Report:", report.page):
        if path:
            print(f"{title:7} {path}")


def _parse_pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} needs a name, then =, then a value")
    return name.strip(), value.strip()


def _number_or_text(text: str) -> str | float:
    """The text as a number if it is one, so that a level renamed to it goes on a numeric axis."""
    with suppress(ValueError):
        if math.isfinite(float(text)) and f"{float(text):g}" == text:
            return float(text)
    return text


def _display_options(args: argparse.Namespace) -> dict[str, Any]:
    where: dict[str, list[str]] = {}
    for axis, values in args.where:
        where.setdefault(axis, []).extend(x.strip() for x in next(csv.reader([values]), []))
    rename = {old: _number_or_text(new) for old, new in args.rename}
    return {"where": where, "rename": rename, "seed": args.seed, "replicates": args.replicates}


def _analyze(args: argparse.Namespace) -> int:
    from listbias.analysis.report import case_groups_text, effect_text

    tables = listbias.analyze(args.runs, args.out, seed=args.seed, replicates=args.replicates)
    print(headline(tables.summary), end="\n\n")
    for printed in effect_text.cell_table(tables), case_groups_text.cell_table(tables.case_groups):
        if printed.lines:
            print(printed.title, table(printed.header, printed.lines), sep="\n", end="\n\n")
    print(f"Tables: {args.out or args.runs[0] / 'analysis'}")
    return 0


def _report(args: argparse.Namespace) -> int:
    from listbias.workflows.analyze import make_report

    options = {"seed": args.seed, "replicates": args.replicates}
    print_report(make_report(args.runs, args.out, progress=True, **options))
    return 0


def _figure(args: argparse.Namespace) -> int:
    out = args.out or Path(f"{args.kind}.pdf")
    layout = {
        "x": args.x,
        "color": args.color,
        "panels": args.panels.split(",") if args.panels else [],
    }
    drawn = listbias.figure(
        args.runs, args.kind, width=args.width, out=out, **layout, **_display_options(args)
    )
    print(f"{vars(drawn)['caption']}\n\nFigure: {out}")
    return 0


def _table(args: argparse.Namespace) -> int:
    text = listbias.table(args.runs, args.kind, out=args.out, **_display_options(args))
    print(f"Table: {args.out}" if args.out else text.rstrip())
    return 0


def _export(args: argparse.Namespace) -> int:
    print(f"Paper: {listbias.export(args.runs, args.out, **_display_options(args))}")
    return 0
