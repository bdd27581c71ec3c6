"""`listbias import`."""

import argparse
import shlex
from pathlib import Path

from listbias.cli.printing import Commands, parse_assignment, wrapped
from listbias.formatting import table

_MAX_MODELS = 12


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "import",
        help="turn choices logged elsewhere into a run",
        description="Turn choices logged elsewhere into a run. Each row needs `items`, in the "
        "order shown, and `picks` or a whole `reply`. It may have model, method, temperature, "
        "pool, select, case, group, correct, labels, groups, lengths, relevance, block and "
        "simulated.",
    )
    parser.add_argument(
        "file", metavar="FILE", type=Path, help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx"
    )
    parser.add_argument("--out", metavar="RUN", type=Path, required=True, help="a new folder")
    parser.add_argument(
        "--column",
        metavar="FIELD=PATH",
        type=parse_assignment,
        action="append",
        default=[],
        help="read FIELD from PATH, as in picks=result.chosen; add :0 or :1 for positions, or "
        "labels as in :left,right; with no PATH, leave it unread",
    )
    parser.add_argument(
        "--delimiter",
        metavar="TEXT",
        help="what separates the items within a field (default: found among | ; , tab, newline)",
    )
    parser.add_argument(
        "--select",
        metavar="K",
        type=int,
        help="how many picks were asked for (default: the column `select`, else the commonest)",
    )
    parser.add_argument(
        "--rank",
        action="store_true",
        help="the picks are a ranking, best first: of the whole list, or of its top --select",
    )
    parser.add_argument(
        "--attribute",
        metavar="NAME",
        dest="attributes",
        action="append",
        default=[],
        help="a field of the items, whose effect on the pick is measured; repeat it",
    )
    parser.set_defaults(handler=_import)


def _import(args: argparse.Namespace) -> int:
    from listbias.workflows.importing import import_choices

    delimiter = {r"\t": "\t", r"\n": "\n"}.get(args.delimiter, args.delimiter)
    columns = {field.lower(): path for field, path in args.column}
    run = import_choices(
        args.file,
        args.out,
        columns=columns,
        delimiter=delimiter,
        select=args.select,
        rank=args.rank,
        attributes=args.attributes,
    )
    print(_summary(run))
    return 0


def _summary(run: Path) -> str:
    """What was read, so that a misread file is plain at once. The report tests for bias."""
    import polars as pl

    from listbias.analysis.wording import FAILURES, count, listed, range_text
    from listbias.records import CELL
    from listbias.runs.folder import scan_trials

    trials = scan_trials(run).select(*CELL, "outcome", "simulated").collect()
    failed = trials.filter(pl.col("outcome") != "ok")["outcome"].value_counts()
    usable = trials.height - failed["count"].sum()
    able = "all" if usable == trials.height else f"{usable:,}" if usable else "none"
    sentences = [f"Imported {count(trials.height, 'choice')}, and {able} of them can be used."]
    if simulated := trials["simulated"].sum():
        sentences.append(
            f"{'All' if simulated == trials.height else f'{simulated:,}'} are simulated."
        )
    for outcome, number in failed.sort("count", "outcome", descending=True).rows():
        sentences.append(f"In {number:,}, {FAILURES[outcome]}.")
    models = trials.partition_by("model")
    rows = [
        [
            own["model"][0],
            f"{own.height:,}",
            f"{(own['outcome'] == 'ok').sum():,}",
            range_text(own["length"]),
            range_text(own["select"]),
        ]
        for own in models[:_MAX_MODELS]
    ]
    lines = [table(["model", "choices", "usable", "list length", "picks"], rows)]
    if models[_MAX_MODELS:]:
        lines.append(f"There are {count(len(models), 'model')} in all.")
    for axis in [axis for axis in CELL if axis not in ("model", "length", "select")]:
        levels = ["default" if x is None else str(x) for x in trials[axis].unique().sort()]
        if levels[1:]:
            lines.append(wrapped(f"Each {axis} is tested apart: {listed(levels, most=8)}."))
    command = f"Next: test them for bias.\n  listbias report {shlex.quote(str(run))}"
    return "\n\n".join([wrapped(" ".join(sentences)), "\n".join(lines), command, f"Run:    {run}"])
