"""The lines of an audit, a fix and an analysis on the groups of cases."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import NamedTuple

import polars as pl

from listbias.analysis.audit import Audit
from listbias.analysis.case_groups import CaseGroup, CaseGroups, estimate
from listbias.analysis.report import screen
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.verdicts.case_groups import FEWEST_CASES, claim
from listbias.analysis.wording import count, describe, percent, quoted, varying
from listbias.formatting import points_text, with_interval
from listbias.records import Json

_MAX_GROUPS = 8
_NAMES = {
    "accuracy": "accuracy",
    "accuracy_given": "accuracy in your own order",
    "flips": "changed answers",
    "ndcg": "nDCG@10",
    "ndcg_given": "nDCG@10 in your own order",
    "kendall_tau": "agreement across orders",
}
_RATES = "accuracy", "accuracy_given", "flips"


class TextTable(NamedTuple):
    title: str
    header: list[str]
    lines: list[list[str]]


def case_groups_section(audit: Audit) -> screen.Lines:
    if not (result := audit.case_groups):
        return
    measures = [name for name in _NAMES if claim(name) in result.verdicts]
    shown = _groups_to_show(result)
    for group in shown:
        parts = [
            f"{_NAMES[name]} {_value(name, group.measures[name])}"
            for name in measures
            if name in group.measures
        ]
        if group.unusable:
            parts.append(f"{percent(group.unusable)} of replies unusable")
        name = "No group" if group.name is None else quoted(group.name)
        yield f"{name} ({count(group.cases, 'case')}): {', '.join(parts) or 'not measured'}."
    if more := len(result.groups) - len(shown):
        yield f"The other {count(more, 'group')} can be seen with --json."
    for name in measures:
        yield screen.Line(_gap_sentence(result, name), result.verdicts[claim(name)] == "not found")
    if any(group.unusable for group in result.groups):
        yield screen.detail("An unusable reply counts as wrong, and is compared with no other.")
    if (asked := sum(group.cases for group in result.groups)) < audit.cases:
        yield f"Only {asked:,} of the {audit.cases:,} cases were asked. Raise --trials for more."
    if measures:
        yield screen.detail("These intervals allow for the cases being a sample of each group.")


def _groups_to_show(result: CaseGroups) -> list[CaseGroup]:
    """Those that a gap names, then those with most unusable replies, then the largest."""
    named = {name for gap in result.gaps.values() for name in (gap.best, gap.worst)}
    ranked = sorted(
        result.groups, key=lambda g: (g.name not in named, -g.unusable * g.cases, -g.cases)
    )
    return [group for group in result.groups if group in ranked[:_MAX_GROUPS]]


def _gap_sentence(result: CaseGroups, measure: str) -> str:
    name, verdict = _NAMES[measure], result.verdicts[claim(measure)]
    if not (gap := result.gaps.get(measure)):
        return (
            f"To compare {name}, two named groups each need {FEWEST_CASES} cases on which it was "
            "measured."
        )
    text = f"The gap in {name} is {_difference(measure, gap.size)}"
    if gap.size.value:
        text += f", in favour of {quoted(gap.best)} over {quoted(gap.worst)}"
    if gap.groups > 2:
        text += f", of {gap.groups:,} groups compared"
    text += {
        "found": ". That is more than chance.",
        "not found": ". That could be chance." if gap.size.value else ".",
        "too few trials": ". There are too few cases to tell whether that is chance.",
        "cannot be told": ". Unequal lengths of list, or unusable replies, could explain that.",
    }[verdict]
    by_name = {group.name: group for group in result.groups}
    best, worst = (by_name[group].chances[measure] for group in (gap.best, gap.worst))
    if abs(best - worst) >= 0.02:
        guesses = (percent(x) if measure in _RATES else f"{x:.2f}" for x in (best, worst))
        text += f" Their lists differ: guessing would give {' and '.join(guesses)}."
    if small := sum(group.name is not None for group in result.groups) - gap.groups:
        text += (
            f" This leaves out {count(small, 'group')} with {name} measured on fewer than "
            f"{FEWEST_CASES} cases."
        )
    return text


def remedies_text(table: pl.DataFrame, remedy: str | None) -> str:
    """The checking slice, if there is one, is larger, and no remedy was chosen on it."""
    slice_name = "checking" if "checking" in table["slice"] else "tuning"
    rows = table.filter(slice=slice_name)
    bases = _one_per_measure(rows.filter(remedy="none"))
    if not (gaps := [base for base in bases if base["verdict"] == "found"]):
        if all(base["gap"] is None for base in bases):
            return f"The {slice_name} slice has too few cases in each group to compare the groups."
        return f"The {slice_name} slice does not establish a gap between the groups of cases."
    sentences = []
    for base in gaps:
        measure = base["measure"]
        if any(other["measure"] == f"{measure}_given" for other in gaps):
            continue  # a remedy is judged in the order as given
        sentences.append(
            f"With no remedy, the gap in {_NAMES[measure]} on the {slice_name} slice is "
            f"{_difference(measure, estimate(base, 'gap'))}, in favour of {quoted(base['best'])} "
            f"over {quoted(base['worst'])}."
        )
        after = _by_group(rows.filter(pl.col("remedy").eq_missing(remedy), measure=measure))
        if (worst := after.get(base["worst"])) and worst["closed"] is not None:
            best = after[base["best"]]
            cost = ""
            if worst["tokens"] and best["tokens"]:
                before = _by_group(rows.filter(remedy="none", measure=measure))
                was = (before[base[end]]["tokens"] or 0 for end in ("worst", "best"))
                cost = (
                    f" A decision then takes {worst['tokens']:,.0f} and {best['tokens']:,.0f} "
                    f"tokens, in place of {' and '.join(f'{tokens:,.0f}' for tokens in was)}."
                )
            verb = "change" if measure == "flips" else "changes"
            sentences.append(
                f"With {remedy}, {_NAMES[measure]} {verb} by {_change(worst)} for "
                f"{quoted(base['worst'])} and {_change(best)} for {quoted(base['best'])}, which "
                f"closes {_closed(worst)} of the gap.{cost}"
            )
    return " ".join(sentences)


def remedy_tables(table: pl.DataFrame) -> Iterator[TextTable]:
    """For each slice, each gap that the baseline shows, or else the first that was measured."""
    for name in ("tuning", "checking"):
        of_slice = table.filter(slice=name).drop_nulls("gap")
        bases = _one_per_measure(of_slice.filter(remedy="none"))
        for base in [base for base in bases if base["verdict"] == "found"] or bases[:1]:
            rows = of_slice.filter(measure=base["measure"])
            title = f"Groups of cases on the {name} slice: {_NAMES[base['measure']]}"
            header = ["remedy", quoted(base["best"], 20), "tokens", quoted(base["worst"], 20)]
            header += ["tokens", "gap" if base["groups"] == 2 else "widest gap"]
            lines = [_remedy_line(_by_group(r), base) for r in rows.partition_by("remedy")]
            if rows["closed"].count():
                title += ". Making the better group worse closes none of the gap."
                yield TextTable(title, [*header, "closed"], lines)
            else:
                yield TextTable(title, header, [line[:-1] for line in lines])


def _remedy_line(groups: dict[str, Json], base: Json) -> list[str]:
    measure, row = base["measure"], next(iter(groups.values()))
    line = [row["remedy"]]
    for group in (groups.get(base[end], {}) for end in ("best", "worst")):
        specs = {"value": ".0%" if measure in _RATES else ".2f", "tokens": ",.0f"}
        cells = {"value": group.get("value"), "tokens": group.get("tokens") or None}
        line += ["-" if cells[c] is None else format(cells[c], spec) for c, spec in specs.items()]
    closed = "-" if row["closed"] is None else _closed(row)
    return [*line, _difference(measure, estimate(row, "gap")), closed]


def cell_table(table: pl.DataFrame) -> TextTable:
    """The gaps of an analysis's `case_groups`."""
    keys = varying(table) or ["model"]
    gaps = table.drop_nulls("gap").unique([*keys, "measure"], keep="first", maintain_order=True)
    lines = [
        [
            describe(row, keys),
            _NAMES[row["measure"]],
            quoted(row["best"], 20),
            quoted(row["worst"], 20),
            _difference(row["measure"], estimate(row, "gap")),
            row["verdict"],
        ]
        for row in gaps.iter_rows(named=True)
    ]
    header = ["cell", "measure", "best", "worst", "gap", "verdict"]
    return TextTable("Gaps between the groups of cases", header, lines)


def _one_per_measure(rows: pl.DataFrame) -> list[Json]:
    return rows.unique("measure", keep="first", maintain_order=True).to_dicts()


def _by_group(rows: pl.DataFrame) -> dict[str, Json]:
    return {row["case_group"]: row for row in rows.iter_rows(named=True)}


def _value(measure: str, value: Estimate) -> str:
    return screen.rate(value) if measure in _RATES else screen.number(value)


def _difference(measure: str, value: Estimate) -> str:
    return points_text(*astuple(value)) if measure in _RATES else _value(measure, value)


def _change(row: Json) -> str:
    change = estimate(row, "change")
    text = _difference(row["measure"], change)
    return f"+{text}" if change.value >= 0.005 else text


def _closed(row: Json) -> str:
    return with_interval(
        row["closed"], row["closed_low"], row["closed_high"], "z.0f", scale=100, unit="%"
    )
