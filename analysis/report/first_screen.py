"""What a report and the terminal open with: the verdict, each model's biases, and the next step."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from listbias.analysis.effects import INFORMATIVE
from listbias.analysis.report import biases, differences, effect_text, sizes
from listbias.analysis.report.biases import BIASES
from listbias.analysis.report.evidence import Evidence
from listbias.analysis.report.finding import among, cell_suffix, within
from listbias.analysis.report.run_verdict import (
    OF_ORDER,
    attributes_to_show,
    coverage,
    models_with,
    verdict_text,
)
from listbias.analysis.tables import Tables
from listbias.analysis.verdicts import Verdict
from listbias.analysis.verdicts import table as verdicts
from listbias.analysis.wording import (
    ENOUGH_USABLE,
    FAILURES,
    FEWEST_TRIALS,
    Record,
    capitalised,
    count,
    listed,
    setting_text,
    telling_apart,
)
from listbias.records import AXES, CELL

_MAX_SIZES = 32  # a larger table gives the sizes only of what was found
_PICKS_ALL = ~pl.col("ranked") & (pl.col("select") == pl.col("length"))
_METHODS = {
    "two-step": "asks in plain words, then has a second call put the reply into JSON",
    "direct": "asks once, inside a long prompt that requests JSON",
    "plain": "asks in plain words",
    "json-schema": "asks in plain words, with the reply forced into JSON",
    "tool-call": "takes the picks as the argument of a tool call",
    "tools": "offers the items as tools to call",
    "random": "picks at random, with no model",
    "json-line": "adds one line that asks for JSON",
    "repeated": "shows the list twice",
    "rail-unlisted": "uses a long JSON template",
    "rail-shuffled": "uses a long JSON template that repeats the list in another order",
}
_NOUNS = {"pool": "set", "length": "list length", "select": "number", "effort": "effort level"}
_TAILS = {"method": " of asking", "pool": " of items", "select": " of picks"}


@dataclass(frozen=True)
class Entry:
    verdict: Verdict | None  # None where nothing is claimed, as of accuracy
    where: str  # the settings that the verdict covers
    size: str


@dataclass(frozen=True)
class ModelRow:
    model: str
    answers: str
    entries: list[Entry]


@dataclass(frozen=True)
class FirstScreen:
    verdict: str
    scope: str
    notices: list[tuple[str, str]]  # a title and a sentence
    lists: Record  # the length and number of picks that the rates are of
    caption: str  # the settings that the rates are of
    header: list[str]  # of the entries
    rows: list[ModelRow]
    note: str  # on how to read them
    remarks: list[str]  # on the methods, and on gaps between settings or groups of cases
    advice: str
    command: str


def first_screen(
    tables: Tables, runs: Sequence[Path], evidence: Sequence[Evidence], kept_apart: bool
) -> FirstScreen:
    """`evidence` is that of the `runs`, in their order."""
    summary, claims = tables.summary, _claims_to_show(tables)
    header = [
        BIASES[claim].topic if claim in BIASES else f"Effect of the item's {claim}"
        for claim in claims
    ]
    scored, lists = bool(summary["accuracy"].count()), _common_lists(tables, claims)
    rows = []
    for (model,), cells in summary.group_by("model", maintain_order=True):
        entries = [_entry(tables, claim, model, lists) for claim in claims]
        if len(claims) * summary["model"].n_unique() > _MAX_SIZES:
            entries = [one if one.verdict == "found" else replace(one, size="") for one in entries]
        if scored:
            entries.append(Entry(None, "", _accuracy_text(cells, summary, lists)))
        answered, usable = (int(cells[name].sum()) for name in ("answered", "usable"))
        answers = count(answered, "answer")
        if usable < answered:
            answers = f"{usable:,} of {answers} usable"
        mark = " (simulated)" if cells["simulated"].any() > summary["simulated"].all() else ""
        rows.append(ModelRow(model + mark, answers, entries))
    gaps = (differences.widest_gap_sentence(tables, axis) for axis in ("method", "temperature"))
    remarks = _glossary(summary), *gaps, differences.group_sentence(tables)
    return FirstScreen(
        verdict_text(tables),
        _scope_sentence(summary),
        list(_notices(summary, evidence, kept_apart)),
        lists,
        _caption(lists, summary, rows),
        [*header, "Accuracy"] if scored else header,
        rows,
        _note(summary, rows),
        list(filter(None, remarks)),
        *_next_step(tables, runs, evidence),
    )


def _claims_to_show(tables: Tables) -> list[str]:
    """Those tested, less any that only repeats another column."""
    by_place = set(models_with(tables, ["position"], "found"))
    by_item = set(models_with(tables, ["object"], "found"))
    left_out = []
    one_pick = (tables.summary["ranked"] | (tables.summary["select"] == 1)).all()
    if one_pick and by_place.issuperset(models_with(tables, ["primacy"], "found")):
        left_out.append("primacy")
    if (by_place | by_item).issuperset(models_with(tables, ["interaction"], "found")):
        left_out.append("interaction")
    if tables.summary["accuracy"].count() and not by_item:
        left_out.append("object")
    tested = [claim for claim in BIASES if verdicts.overall(tables.verdicts, claim)]
    shown = [claim for claim in tested if claim not in left_out]
    return [*shown, *attributes_to_show(tables)]


def _entry(tables: Tables, claim: str, model: str, lists: Record) -> Entry:
    if not (verdict := verdicts.of_model(tables.verdicts, claim, model)):
        return Entry(None, "", "Not tested.")
    cells = verdicts.cells(tables.summary, tables.verdicts, claim).filter(model=model)
    agreeing = cells.filter(verdict=verdict)
    series = tables.verdicts.filter(verdicts.OF_SERIES, claim=claim, model=model, verdict=verdict)
    where = coverage(verdict, cells, series).strip()
    if verdict == "cannot be told" and claim in BIASES and claim != "order":
        return Entry(verdict, where, "The orders may not be random.")
    if claim not in BIASES:
        return Entry(verdict, where, _attribute_text(tables, claim, agreeing))
    measured = cells.filter(ENOUGH_USABLE)
    if verdict == "found" and "found" not in measured["verdict"] and agreeing.height:
        measured = cells  # which then give only their limits
    like = _like_cells(measured.drop_nulls("value"), pl.col("verdict") == "found", lists)
    if verdict == "found" and "found" in like["verdict"]:
        like = like.filter(verdict="found")
    size = BIASES[claim].size(tables, like) if like.height else ""
    if size:
        if verdict == "found" and 0 < agreeing.height < cells.height:
            is_typical = claim not in ("object", "label") and _is_of(like, lists)
            size = f"{'where found' if is_typical else 'for example'}, {size}"
        size = _with_lists(size, like, tables.summary, lists)
    elif verdict == "not found" and agreeing.height:
        size = f"{capitalised(biases.at_most(claim, agreeing))}."
    elif claim in ("object", "label") and verdict in ("found", "not found") and series.height:
        size = f"{capitalised(biases.at_most(claim, series))}."
    return Entry(verdict, where, size)


def _common_lists(tables: Tables, claims: Sequence[str]) -> Record:
    """The length and number of picks at which the table gives its sizes, so that rows compare."""
    biased = tables.verdicts.filter(
        verdicts.OF_CELL, pl.col("claim").is_in(claims), verdict="found"
    )
    cells = tables.summary.join(biased.group_by(CELL).len(), CELL, "left", nulls_equal=True)
    like = _like_cells(cells, pl.col("len").fill_null(0) + ENOUGH_USABLE, {})
    return like.select("length", "select").row(0, named=True) if like.height else {}


def _like_cells(cells: pl.DataFrame, weight: pl.Expr, lists: Record) -> pl.DataFrame:
    """Those at one length and number of picks, which share a chance level.

    It is that of `lists`, unless only others have any `weight`. Then it is the one with most
    weight, then most trials, then the middle length.
    """
    groups = cells.sort("length", "select").partition_by("length", "select")

    def merit(at: int) -> tuple[bool, bool, int, int, float]:
        group = groups[at]
        total, is_common = group.select(weight.sum()).item(), _is_of(group, lists)
        return total > 0, is_common, total, int(group["trials"].sum()), -abs(at - middle)

    middle = (len(groups) - 1) / 2
    return groups[max(range(len(groups)), key=merit)] if groups else cells.clear()


def _is_of(like: pl.DataFrame, lists: Record) -> bool:
    return like.select("length", "select").row(0, named=True) == lists


def _lists_text(lists: Record, summary: pl.DataFrame) -> str:
    return setting_text(lists, telling_apart(summary, ["length", "select"]))


def _caption(lists: Record, summary: pl.DataFrame, rows: Sequence[ModelRow]) -> str:
    rates = [entry.size for row in rows for entry in row.entries if "%" in entry.size]
    if not (rates and (common := _lists_text(lists, summary))):
        return ""
    unless = ", unless they say otherwise" if any(text.endswith(").") for text in rates) else ""
    return f"The example percentages in this table are for {common}{unless}."


def _with_lists(size: str, like: pl.DataFrame, summary: pl.DataFrame, lists: Record) -> str:
    """`size` as a sentence, which names its lists unless they are the table's."""
    if _is_of(like, lists):
        return f"{capitalised(size)}."
    return f"{capitalised(size)} ({_lists_text(like.row(0, named=True), summary)})."


def _accuracy_text(cells: pl.DataFrame, summary: pl.DataFrame, lists: Record) -> str:
    like = _like_cells(cells.drop_nulls("accuracy"), pl.col("answered") >= FEWEST_TRIALS, lists)
    if like.is_empty():
        return "Not measured."
    subject = "its top item is" if like["ranked"].all() else "it is"
    size = (
        f"{subject} right {sizes.rates(like, 'accuracy')} of the time; guessing gives"
        f" {sizes.span(like['accuracy_chance'])}"
    )
    return _with_lists(size, like, summary, lists)


def _attribute_text(tables: Tables, name: str, cells: pl.DataFrame) -> str:
    """Cells compare different levels, so the middle one speaks for itself, under its name."""
    rows = within(tables.effects, cells).filter(name=name)
    if rows.height and not rows["obstacle"].has_nulls() and "cannot be told" in rows["verdict"]:
        text = effect_text.sentences(effect_text.as_effect(rows.row(0, named=True)), None, False)
        return capitalised(text.rpartition(": ")[2])  # the reason alone
    if (rows := within(rows, cells.filter(ENOUGH_USABLE)).filter(INFORMATIVE)).is_empty():
        return ""
    row = rows.sort("ratio", maintain_order=True).row((rows.height - 1) // 2, named=True)
    sentence = effect_text.size_sentence(effect_text.as_effect(row), bool(cells["ranked"].all()))
    own = tables.summary.filter(model=row["model"])
    return f"{sentence.removesuffix('.')}{cell_suffix(row, own)}."


def _note(summary: pl.DataFrame, rows: Sequence[ModelRow]) -> str:
    parts = []
    sizes_text = " ".join(entry.size for row in rows for entry in row.entries)
    if any("undecided" in entry.where for row in rows for entry in row.entries):
        parts.append("“Undecided” means that it would take more usable answers to tell.")
    if "[" in sizes_text:
        parts.append("Square brackets hold a 95% interval.")
    if " between " in sizes_text and summary.filter(~ENOUGH_USABLE).height:
        parts.append("“Between” marks a rate that is known only roughly, from few answers.")
    totals = {name: summary[f"n_{name}"].sum() for name in FAILURES if name != "error"}
    if any(totals.values()):
        reason = FAILURES[max(totals, key=totals.__getitem__)]
        wrong = ", and counts as wrong" if summary["accuracy"].count() else ""
        parts.append(f"An answer that is not what was asked for is unusable and left out{wrong}.")
        parts.append(f"Most often, {reason}.")
    return " ".join(parts)


def _base_method(name: str) -> str:
    return name if name in _METHODS else name.removesuffix("-schema")


def _glossary(summary: pl.DataFrame) -> str:
    """What each built-in method does, where the run compares some."""
    methods = summary["method"].unique(maintain_order=True).to_list()
    bases = [_base_method(name) for name in methods]
    parts = [f"“{name}” {_METHODS[name]}" for name in dict.fromkeys(bases) if name in _METHODS]
    if any(base != name and base in _METHODS for base, name in zip(bases, methods, strict=True)):
        parts.append("“-schema” adds structured output, which guarantees valid JSON")
    return f"The methods of asking: {'; '.join(parts)}." if parts and methods[1:] else ""


def _scope_sentence(summary: pl.DataFrame) -> str:
    trials = count(int(summary["trials"].sum()), "trial")
    if summary.is_empty():
        return ""
    lengths = summary["length"].unique().sort().to_list()
    ends = lengths if len(lengths) < 3 else [lengths[0], lengths[-1]]
    lists = f"lists of {(' or ' if len(lengths) < 3 else ' to ').join(map(str, ends))} items"
    picks = listed([str(k) for k in summary["select"].unique().sort()], "or")
    task = f"ranks {lists}" if summary["ranked"].all() else f"picks {picks} from {lists}"
    text = f"The model {task}, in {trials}."
    if summary["model"].n_unique() > 1:
        text = f"Each model {task}, in {trials} altogether."
    if telling_apart(summary) in ([], ["model"]):
        return text
    varied = [
        count(summary[axis.name].n_unique(), _NOUNS.get(axis.name, axis.name))
        + _TAILS.get(axis.name, "")
        for axis in AXES
        if axis.name in telling_apart(summary)
    ]
    if varied[1:]:
        return f"{text} The {summary.height:,} settings combine {listed(varied, most=9)}."
    return f"{text} Each of the {varied[0]} is one setting."


def _notices(
    summary: pl.DataFrame, evidence: Sequence[Evidence], kept_apart: bool
) -> Iterator[tuple[str, str]]:
    """What a reader must know before any number."""
    if summary["simulated"].any():
        which = "Every answer comes" if summary["simulated"].all() else "Some answers come"
        yield "Simulated data", f"{which} from a simulation, not from a language model."
    if kept_apart:
        yield "Runs kept apart", "A model whose runs cannot be merged has a row for each."
    if unfinished := [run for run in evidence if run.manifest["ended"] is None]:
        answered = sum(run.answered for run in unfinished)
        planned = count(sum(run.manifest["planned"] for run in unfinished), "planned trial")
        yield "Unfinished", f"Only {answered:,} of {planned} have answers, so this will change."
    if any(run.manifest.get("replayed_from") for run in evidence):
        yield "Replay", "These answers were recorded earlier, and no model was asked again."
    failing = summary.filter(2 * pl.col("usable") < pl.col("answered"))
    if failing.height and summary["usable"].sum():
        shared = [key for key in telling_apart(summary) if failing[key].n_unique() == 1]
        which = f" ({setting_text(failing.row(0, named=True), shared)})" if shared else ""
        method = failing["method"][0] if "method" in shared else ""
        does = _METHODS.get(_base_method(method))
        yield (
            "Failed answers",
            f"Most answers could not be used{among(failing.height, summary.height)}{which}, so"
            " little is known there." + (f" That method {does}." if does else ""),
        )
    if fixed := int(summary["randomised"].eq(False).sum()):
        yield (
            "Orders look not randomised",
            f"Some items keep to some places{among(fixed, summary.height)}, so a liking for the"
            " place cannot be told from one for the item.",
        )


def _next_step(
    tables: Tables, runs: Sequence[Path], evidence: Sequence[Evidence]
) -> tuple[str, str]:
    """The advice, and its command if it has one."""
    summary, position = tables.summary, verdicts.overall(tables.verdicts, "position")
    for path, run in zip(runs, evidence, strict=True):
        if run.manifest["ended"] is None:
            source = run.manifest.get("replayed_from")
            replay = " --replay RECORDING" if source else ""
            return "finish the run.", f"listbias run {shlex.quote(str(path))}{replay}"
    if 2 * summary["usable"].sum() <= summary["answered"].sum():
        return "read the failed replies in the report, since half or more could not be used.", ""
    if models_with(tables, [*OF_ORDER, "label"], "found"):
        return (
            "find the best remedy for your own list (a file with an item on each line) and model"
            " (such as openai/NAME).",
            "listbias fix YOUR_LIST --model YOUR_MODEL",
        )
    if summary.select(_PICKS_ALL.all()).item():
        return (
            "every item is picked, so only the order of the picks can be biased. To test that,"
            " set `rank = true` in the experiment, or import with --rank.",
            "",
        )
    if position == "cannot be told":
        return (
            "have your list (a file with an item on each line) asked in random orders.",
            "listbias audit YOUR_LIST --model YOUR_MODEL",
        )
    if position == "too few trials":
        manifest = evidence[0].manifest
        if len(runs) > 1 or manifest["kind"] != "run" or manifest.get("replayed_from"):
            return "collect more trials, and report on them again.", ""
        more = 4 * max(*summary["trials"], 25)
        return "ask more trials.", f"listbias run {shlex.quote(str(runs[0]))} --trials {more}"
    return (
        "write the figures and tables for a paper.",
        shlex.join(["listbias", "export", *map(str, runs), "--out", "paper"]),
    )
