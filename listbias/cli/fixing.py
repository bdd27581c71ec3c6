"""`listbias fix`."""

import argparse
import json
import shlex
from dataclasses import asdict, replace
from textwrap import fill
from typing import TYPE_CHECKING, Any

import listbias
from listbias.cli.printing import Commands, dollars, table
from listbias.cli.question import add_question_flags, question_options
from listbias.formatting import points_text

if TYPE_CHECKING:
    import polars as pl

_CACHE_NOTE = (
    "Costs are without a prompt cache. A remedy that shuffles the list loses the provider's cache "
    "from the list onwards, and tools come first in a prompt. A fixed order keeps it."
)


def register(commands: Commands) -> None:
    parser = commands.add_parser("fix", help="find the remedy that the evidence supports")
    add_question_flags(parser)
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
    parser.add_argument(
        "--max-error",
        metavar="X",
        type=float,
        help="withhold unsure decisions, so that at most this share of the rest is wrong",
    )
    parser.set_defaults(handler=_fix)


def _fix(args: argparse.Namespace) -> int:
    from listbias.analysis.report import confidence_text

    result = listbias.fix(
        **question_options(args),
        remedies=args.remedies,
        margin=args.margin,
        max_error=args.max_error,
    )
    slices = {"tuning": result.tuning, "checking": result.checking}
    if args.json:
        frames = slices | {"lengths": result.lengths, "evenness": result.evenness}
        frames["case_groups"] = result.case_groups
        tables = {name: None if rows is None else rows.to_dicts() for name, rows in frames.items()}
        records: dict[str, Any] = {"traffic": result.traffic, "ties": result.ties}
        records |= {"confidence": result.confidence, "withholding": result.withholding}
        plain = {name: record and asdict(record) for name, record in records.items()}
        print(json.dumps(vars(result) | tables | plain, indent=2, default=str))
        return 1 if result.inconclusive else 0
    if result.inconclusive:
        print(fill(str(result), 100))
        return 1
    if result.traffic:
        from listbias.analysis.report.traffic_text import log_lines

        print(fill(f"Requests: {' '.join(log_lines(result.traffic))}", 100), end="\n\n")
    for name, rows in slices.items():
        if rows is not None:
            simulated = " (simulated)" if rows["simulated"].any() else ""
            print(f"The {name} slice, {rows['trials'][0]:,} reordered decisions a row{simulated}")
            print(_remedy_table(rows), end="\n\n")
    if result.lengths["length"].n_unique() > 1:
        print(f"Bias by length of list, on the tuning slice\n{_length_table(result.lengths)}\n")
    if result.case_groups is not None:
        from listbias.analysis.report.case_groups_text import remedy_tables

        for title, header, lines in remedy_tables(result.case_groups):
            print(f"{fill(title, 100)}\n{table(header, lines)}\n")
    print(fill(_legend(result), 100))
    if {"shuffle", "vote", "calibrate"} & set(result.tuning["remedy"]):
        print(fill(_CACHE_NOTE, 100))
    for reason in dict.fromkeys(result.skipped.values()):
        names = ", ".join(name for name, why in result.skipped.items() if why == reason)
        lead = (
            "Left out:" if reason.startswith(names) else f"Left out, as it could not run: {names}."
        )
        print(fill(f"{lead} {reason}", 100))
    if result.evenness is not None:
        print(f"\nHow even the picks are, on {result.evenness['trials'][0]:,} fresh trials a row")
        print(_evenness_table(result.evenness))
    # Orders must not be wrapped, and confidence gets paragraphs of its own.
    verdict = replace(result, order=None, orders=None, confidence=None, withholding=None)
    print(f"\n{fill(str(verdict), 100)}\n")
    if result.confidence:
        print(fill(confidence_text.calibration_text(result.confidence), 100), end="\n\n")
    if result.withholding:
        print(fill(confidence_text.withholding_text(result.withholding), 100), end="\n\n")
    for title, orders in _orders_to_show(result).items():
        print(f"{title}:", *(json.dumps(order, ensure_ascii=False) for order in orders), sep="\n")
        print()
    print(f"Looks at the checking slice: {len(result.looks)}")
    for number, look in enumerate(result.looks, 1):
        print(f"  {number}. {look['time']}  {look['method']}")
    print(f"Figure:         {result.figure}\nRecommendation: {result.recommendation}")
    if result.traffic and result.remedy:
        saved = shlex.quote(str(result.recommendation))
        print(f"To apply it:    listbias proxy UPSTREAM --remedy {saved}")
    return 0


def _orders_to_show(result: "listbias.Fix") -> dict[str, list[list[str]]]:
    """By their titles, which give an instruction only for what is recommended."""
    if not result.order:
        return {}
    several = result.orders if result.orders and len(result.orders) > 1 else None
    if result.remedy == "reorder" or (result.remedy == "even" and not several):
        return {"Offer the items in this order": [result.order]}
    if not several:
        return {"The evenest order found": [result.order]}
    title = "The evenest set of orders found"
    if result.remedy == "even":
        title = "For each decision, offer the items in one of these orders, drawn at random"
    return {title: several, "The evenest single order found": [result.order]}


def _evenness_table(rows: "pl.DataFrame") -> str:
    def with_interval(row: dict[str, Any], column: str) -> str:
        if row[column] is None:
            return "-"
        return f"{row[column]:.2f} [{row[column + '_low']:.2f}, {row[column + '_high']:.2f}]"

    lines = [
        [
            row["orders"],
            with_interval(row, "object_tv"),
            with_interval(row, "gain"),
            _format_or_dash(row["usable"], ".0%"),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return table(["list shown", "object TV (0 is even)", "fall", "usable"], lines)


def _legend(result: "listbias.Fix") -> str:
    if not (score := result.tuning["score"][0]):
        distance = result.tuning["distance"][0]
        legend = (
            f"{distance.capitalize()} are counted between two random orders, which may happen to "
            "be the same. Gain is their fall from the row 'none', in points."
        )
        if distance == "swaps":
            legend += " Swaps are the share of pairs of items that two rankings order differently."
        if "answers" in result.tuning["gain_in"]:
            legend += " Where marked, gain is the rise in usable answers in the order as given."
        if any(map(_is_not_judged, result.tuning.iter_rows(named=True))):
            legend += (
                " A remedy that asks the same thing in any order is not judged, since a fall in "
                "its flips would not mean better picks."
            )
        return legend
    name = "Accuracy" if score == "accuracy" else "nDCG@10, in percent,"
    return (
        f"{name} is shown in the order as given and in a random order, and gain is in points over "
        f"the order as given. A loss of more than {100 * result.margin:g} must be ruled out."
    )


def _remedy_table(rows: "pl.DataFrame") -> str:
    score = rows["score"][0]
    shares = {"as given": f"{score}_given", "random order": score} if score else {}
    orders = "" if score else "_random"  # with no score, the gain is the fall in these
    shares |= {"flips": f"flip_rate{orders}", "swaps": f"swap_rate{orders}", "usable": "usable"}
    shares = {title: name for title, name in shares.items() if rows[name].count()}
    numbers = {"group ratio": "group_gap"} if rows["group_gap"].count() else {}
    numbers["bias"] = "bias"
    lines = [
        [
            row["remedy"],
            *(_format_or_dash(row[name], ".0%") for name in shares.values()),
            *(_format_or_dash(row[name], ".2f") for name in numbers.values()),
            _format_gain(row),
            f"{row['calls']:.1f}",
            _format_or_dash(row["tokens"], ",.0f"),
            dollars(row["cost"] and 1000 * row["cost"]),
        ]
        for row in rows.iter_rows(named=True)
    ]
    return table(["remedy", *shares, *numbers, "gain", "calls", "tokens", "per 1,000"], lines)


def _length_table(rows: "pl.DataFrame") -> str:
    """A table of each remedy's bias, with a column for each of the commonest list lengths."""
    commonest = rows.filter(remedy="none").top_k(6, by="trials")
    trials_by_length = dict(sorted(commonest["length", "trials"].rows()))
    wide = rows.pivot("length", index="remedy", values="bias").select(
        "remedy", *map(str, trials_by_length)
    )
    lines = [
        [name, *(_format_or_dash(bias, ".2f") for bias in row)] for name, *row in wide.iter_rows()
    ]
    return table(
        ["remedy", *(f"n = {n} ({trials:,} trials)" for n, trials in trials_by_length.items())],
        lines,
    )


def _is_not_judged(row: dict[str, Any]) -> bool:
    return bool(row["frozen"] and row["gain_in"] == row["distance"])


def _format_gain(row: dict[str, Any]) -> str:
    if _is_not_judged(row):
        return "not judged"
    if row["remedy"] == "none" or row["gain"] is None:
        return "-"
    text = points_text(row["gain"], row["gain_low"], row["gain_high"], unit="")
    return f"{text} answers" if row["gain_in"] == "answers" else text


def _format_or_dash(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)
