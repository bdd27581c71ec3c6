"""What decides the pick, in words: the lines of an audit, and the findings of a report."""

from collections.abc import Iterator
from dataclasses import fields

import polars as pl

from listbias.analysis.audit import Audit
from listbias.analysis.effects import INFORMATIVE, NEGLIGIBLE, Effect
from listbias.analysis.report.audit_verdict import is_judge_of_pairs
from listbias.analysis.report.case_groups_text import TextTable
from listbias.analysis.report.finding import MAX_EXAMPLES, ReportFinding, cell_suffix
from listbias.analysis.report.screen import Line, Lines, detail
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import Verdict
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.wording import Record, comparison_text, describe, quoted, varying
from listbias.records import CELL

_HUGE = 50  # the size of a larger ratio is a guess, so only its lower limit is given
_TERMS = {"position": "place", "correct": "the right answer"}
_OBSTACLES = {
    "constant": "it never varies within a list",
    "confounded": "it always goes with something else, such as another attribute",
    "items": "too few different items are picked to tell it from a liking for those items",
    "cases": "it varies in too few cases",
    "trials": "there are too few trials",
}


def ratio_text(effect: Effect) -> str:
    """As in "1.8 times as often [1.3, 2.5]"."""
    ratio, low, high = effect.ratio, effect.low, effect.high
    assert ratio is not None
    if low > 1 and (high is None or ratio > _HUGE):
        return f"at least {_number(min(low, _HUGE))} times as often"
    if high is not None and high < 1 and ratio < 1 / _HUGE:
        return f"at most {_number(max(high, 1 / _HUGE))} times as often"
    upper = "no limit" if high is None else _number(high)
    return f"{_number(min(ratio, 1000))} times as often [{_number(low)}, {upper}]"


def _number(ratio: float) -> str:
    if ratio >= 10:
        return f"{ratio:,.0f}"
    return f"{ratio:.1f}" if ratio >= 2 else f"{ratio:.2f}" if ratio >= 0.01 else f"{ratio:.3f}"


def size_sentence(effect: Effect, ranked: bool) -> str:
    size = f"is {'ranked first' if ranked else 'picked'} {ratio_text(effect)}"
    ahead, behind = (quoted(level or "") for level in (effect.ahead, effect.behind))
    match effect.kind:
        case "length":
            return f"An item that is twice as long {size}."
        case "correct":
            return f"The right item {size} as a wrong one."
        case "number":
            return f"An item whose {effect.name} is higher by {effect.step:,.10g} {size}."
        case "position":
            return f"An item at place {effect.ahead} {size} as one at place {effect.behind}."
    return f"An item with {effect.name} {ahead} {size} as one with {behind}."


def sentences(effect: Effect, verdict: Verdict | None, ranked: bool) -> str:
    """An attribute's size, how sure that is, and whether it is a cause."""
    if effect.obstacle:
        return f"The effect of {effect.name} cannot be told: {_OBSTACLES[effect.obstacle]}."
    if effect.says_nothing:
        return f"No effect of {effect.name} was shown, but this sample cannot bound its size."
    size = size_sentence(effect, ranked)
    if verdict == "not found":
        dealt = f" Each item was given its {effect.name} at random." if effect.dealt else ""
        return f"{size} Under {NEGLIGIBLE:g} times, either way, counts as small.{dealt}"
    if verdict == "too few trials":
        if effect.limited_by == "items" or not effect.needed:
            return (
                f"{size} That could be chance, and it would take more {effect.limited_by} to tell."
            )
        needed = f"{_rounded(effect.needed)} {effect.limited_by}"
        return f"{size} That could be chance; about {needed} would settle it."
    if effect.dealt:
        return f"{size} The texts were assigned at random, so they cause this."
    held = [_TERMS.get(name, name) for name in effect.adjusted_for]
    listed = " and ".join(filter(None, [", ".join(held[:-1]), held[-1]]))
    return f"{size} This is adjusted for {listed}, but some other difference may explain it."


def _rounded(count: int) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


def effects_section(audit: Audit) -> Lines:
    """The length is a detail, unless it was found or this is a judge of pairs, where it is a known
    bias. The effects of place and of the right answer give the scale.
    """
    is_judge = is_judge_of_pairs(audit)
    attributes = [effect for effect in audit.effects if effect.is_attribute]
    for effect in attributes:
        if effect.kind == "length" and effect.says_nothing:
            if is_judge and effect.obstacle != "constant":
                yield "These cases are too few, or too alike, to show if it favours longer answers."
            continue
        verdict = audit.verdicts[effect.name]
        is_detail = effect.kind == "length" and verdict != "found" and not is_judge
        is_detail |= effect.name == "group" and bool(audit.win_rates)  # which say it better
        yield Line(sentences(effect, verdict, audit.ranked), is_detail)
    if any(e.p is not None and not (e.kind == "length" and e.says_nothing) for e in attributes):
        for effect in audit.effects:
            if not (effect.is_attribute or effect.says_nothing):
                yield detail(size_sentence(effect, audit.ranked))


def findings(tables: Tables) -> Iterator[ReportFinding]:
    """One for each attribute, with its clearest cells."""
    ranked = bool(tables.summary["ranked"].all())
    attributes = tables.effects.drop_nulls("verdict")
    for (name,), cells in attributes.group_by("name", maintain_order=True):
        verdict = verdicts.overall(tables.verdicts, name)
        if not verdict or (name == "length" and cells.filter(INFORMATIVE).is_empty()):
            continue
        deciding = cells.filter(verdict=verdict).sort("p", nulls_last=True, maintain_order=True)
        lines = [f"It was found in {deciding.height} of {cells.height} settings."]
        lines = lines if verdict == "found" and cells.height > 1 else []
        for row in deciding.head(MAX_EXAMPLES if verdict == "found" else 1).iter_rows(named=True):
            text = sentences(as_effect(row), verdict, ranked)
            lines.append(text.replace(". ", f"{cell_suffix(row, tables.summary)}. ", 1))
        yield ReportFinding(f"Effect of {name}", verdict, lines)


def cell_table(tables: Tables) -> TextTable:
    """The effects of the cells that measure an attribute."""
    measured = tables.effects.drop_nulls("verdict").filter(INFORMATIVE)
    rows = with_words(
        tables.effects.join(measured, CELL, "semi", nulls_equal=True, maintain_order="left")
    )
    keys = varying(tables.summary) or ["model"]
    lines = [
        [describe(row, keys), row["comparison"], ratio_text(as_effect(row)), row["verdict"] or ""]
        for row in rows.iter_rows(named=True)
    ]
    return TextTable("What decides the pick", ["cell", "an item", "is picked", "verdict"], lines)


def as_effect(row: Record) -> Effect:
    return Effect(**{field.name: row[field.name] for field in fields(Effect)})


def with_words(effects: pl.DataFrame) -> pl.DataFrame:
    """The rows that have a size, with the comparison that it is of."""
    rows = effects.filter(INFORMATIVE)
    words = [
        comparison_text(*row) for row in rows["kind", "name", "ahead", "behind", "step"].rows()
    ]
    return rows.with_columns(comparison=pl.Series(words, dtype=pl.String))
