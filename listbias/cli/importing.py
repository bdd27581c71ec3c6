"""`listbias import`."""

import argparse
import shlex
from pathlib import Path

from listbias.cli.printing import Commands, parse_assignment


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
    from listbias.records import CELL
    from listbias.runs.folder import scan_trials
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
    trials = scan_trials(run).select(*CELL, "outcome", "simulated").collect()
    outcomes = trials["outcome"].value_counts().sort("count", "outcome", descending=True)
    simulated = trials["simulated"].sum()
    print(f"Imported into {run}")
    print(
        f"  trials       {trials.height:,}" + (f" ({simulated:,} simulated)" if simulated else "")
    )
    print(f"  outcomes     {', '.join(f'{count:,} {name}' for name, count in outcomes.rows())}")
    print(f"  cells        {trials.n_unique(CELL):,}")
    for column in CELL:
        values = [
            "default" if value is None else str(value) for value in trials[column].unique().sort()
        ]
        more = f" and {len(values) - 8:,} more" if len(values) > 8 else ""
        print(f"  {column:<12} {', '.join(values[:8])}{more}")
    print(f"Next: listbias report {shlex.quote(str(run))}")
    return 0
