"""`listbias fix`."""

import argparse
import json
from textwrap import fill
from typing import TYPE_CHECKING, Any

import listbias
from listbias.cli.printing import Commands, dollars, table
from listbias.cli.question import add_inputs, inputs

if TYPE_CHECKING:
    import polars as pl

_SHARES = {
    "as given": "accuracy_given",
    "random order": "accuracy",
    "flips": "flip_rate",
    "usable": "usable",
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
    parser.add_argument(
        "--margin",
        metavar="X",
        type=float,
        default=0.02,
        help="the loss of accuracy that must be ruled out (default: 0.02)",
    )
    parser.set_defaults(handler=_fix)


def _fix(args: argparse.Namespace) -> int:
    found = listbias.fix(**inputs(args), remedies=args.remedies, margin=args.margin)
    slices = {"tuning": found.tuning, "checking": found.checking}
    if args.json:
        frames = slices | {"lengths": found.lengths}
        tables = {name: None if rows is None else rows.to_dicts() for name, rows in frames.items()}
        print(json.dumps(vars(found) | tables, indent=2, default=str))
        return int(found.inconclusive)
    if found.inconclusive:
        print(fill(str(found), 100))
        return 1
    for name, rows in slices.items():
        if rows is not None:
            simulated = " (simulated)" * rows["simulated"].any()
            print(f"The {name} slice, {rows['trials'][0]:,} reordered decisions a row{simulated}")
            print(_table(rows), end="\n\n")
    if found.lengths["length"].n_unique() > 1:
        print(f"Bias by length of list, on the tuning slice\n{_lengths(found.lengths)}\n")
    print(fill(_legend(found), 100))
    for name, why in found.skipped.items():
        print(fill(f"Left out, as it could not run: {name}. {why}", 100))
    print(f"\n{fill(str(found), 100)}\n")
    print(f"Looks at the checking slice: {len(found.looks)}")
    for number, look in enumerate(found.looks, 1):
        print(f"  {number}. {look['time']}  {look['method']}")
    print(f"Figure:         {found.figure}\nRecommendation: {found.recommendation}")
    return 0


def _legend(found: "listbias.Fix") -> str:
    if found.tuning["accuracy"][0] is None:
        base = found.tuning["flip_rate_random"][0]
        legend = "Gain is the fall in flips, in points" + (
            "." if base is None else f", from the {base:.0%} that independent random orders give."
        )
        if "answers" in found.tuning["gain_in"]:
            legend += " Where marked, it is the rise in usable answers in the order as given."
        return legend
    return (
        "Accuracy is shown in the order as given and in a random order, and gain is in points over "
        f"the order as given. A loss of more than {100 * found.margin:g} must be ruled out."
    )


def _table(rows: "pl.DataFrame") -> str:
    shares = {title: name for title, name in _SHARES.items() if rows[name].is_not_null().any()}
    lines = [
        [
            row["remedy"],
            *(_or_dash(row[name], ".0%") for name in shares.values()),
            _or_dash(row["bias"], ".2f"),
            _gain(row),
            f"{row['calls']:.1f}",
            _or_dash(row["tokens"], ",.0f"),
            dollars(row["cost"] and 1000 * row["cost"]),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return table(["remedy", *shares, "bias", "gain", "calls", "tokens", "per 1,000"], lines)


def _lengths(rows: "pl.DataFrame") -> str:
    """A column for each of the commonest lengths."""
    shown = dict(
        sorted(rows.filter(remedy="none").top_k(6, by="trials")["length", "trials"].rows())
    )
    wide = rows.pivot("length", index="remedy", values="bias").select("remedy", *map(str, shown))
    lines = [[name, *(_or_dash(bias, ".2f") for bias in row)] for name, *row in wide.iter_rows()]
    return table(
        ["remedy", *(f"n = {n} ({trials:,} trials)" for n, trials in shown.items())], lines
    )


def _gain(row: dict[str, Any]) -> str:
    if row["frozen"] and row["gain_in"] == "flips":
        return "frozen"
    if row["remedy"] == "none" or row["gain"] is None:
        return "-"
    value, low, high = (round(100 * row[f"gain{end}"]) for end in ("", "_low", "_high"))
    return f"{value:+} [{low}, {high}]" + (" answers" if row["gain_in"] == "answers" else "")


def _or_dash(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)
