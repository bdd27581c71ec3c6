"""`listbias fix`."""

import argparse
import json
from typing import TYPE_CHECKING, Any

import listbias
from listbias.cli.printing import Commands, dollars, table
from listbias.cli.question import add_inputs, inputs

if TYPE_CHECKING:
    import polars as pl

_SHARES = {
    "usable": "usable",
    "flips": "flip_rate",
    "accuracy": "accuracy",
    "worst": "worst",
    "spread": "spread",
    "group gap": "group_gap",
}


def register(commands: Commands) -> None:
    parser = commands.add_parser("fix", help="find the remedy that the evidence supports")
    add_inputs(parser)
    parser.add_argument(
        "--remedies",
        metavar="A,B",
        type=lambda names: [name.strip() for name in names.split(",")],
        help="compare only these (default: all)",
    )
    parser.set_defaults(handler=_fix)


def _fix(args: argparse.Namespace) -> int:
    found = listbias.fix(**inputs(args), remedies=args.remedies)
    slices = {"tuning": found.tuning, "checking": found.checking}
    if args.json:
        tables = {name: None if rows is None else rows.to_dicts() for name, rows in slices.items()}
        print(json.dumps(vars(found) | tables, indent=2, default=str))
        return 0
    for name, rows in slices.items():
        if rows is not None:
            simulated = " (simulated)" * rows["simulated"].any()
            print(f"The {name} slice, {rows['trials'][0]:,} decisions a row{simulated}")
            print(_table(rows), end="\n\n")
    print(f"Looks at the checking slice: {len(found.looks)}")
    for number, look in enumerate(found.looks, 1):
        print(f"  {number}. {look['time']}  {look['method']}")
    print(f"\n{found}\n")
    print(f"Figure:         {found.figure}\nRecommendation: {found.recommendation}")
    return 0


def _table(rows: "pl.DataFrame") -> str:
    shares = {title: name for title, name in _SHARES.items() if rows[name].is_not_null().any()}
    lines = [
        [
            row["remedy"],
            "-" if row["bias"] is None else f"{row['bias']:.2f}",
            *("-" if row[name] is None else f"{row[name]:.0%}" for name in shares.values()),
            _gain(row),
            f"{row['calls']:.1f}",
            "-" if row["tokens"] is None else f"{row['tokens']:,.0f}",
            dollars(row["cost"] and 1000 * row["cost"]),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return table(["remedy", "bias", *shares, "gain", "calls", "tokens", "per 1,000"], lines)


def _gain(row: dict[str, Any]) -> str:
    if row["remedy"] == "none":
        return "-"
    if not row["measured"] and not (row["gain_high"] or 0) < 0:  # a clear loss is shown too
        return "not measured"
    return "{:+.0f} [{:.0f}, {:.0f}]".format(
        *(100 * row[f"gain{e}"] for e in ("", "_low", "_high"))
    )
