"""A methods paragraph, filled in from the runs."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

import polars as pl

from listbias.analysis.figures.view import View
from listbias.analysis.report.evidence import Evidence
from listbias.analysis.wording import (
    FAILURES,
    FIRST_PLACE_NOTE,
    column_title,
    count,
    keys_worth_naming,
    range_text,
)

_SIMULATED = "SIMULATED DATA: some or all trials come from simulated choosers, not language models."


def paragraph(cells: pl.DataFrame, view: View, runs: Sequence[Evidence], replicates: int) -> str:
    served = [pair for run in runs for pair in run.served]

    def model_text(label: str) -> str:
        ids = sorted({returned for name, returned in served if name == label} - {label})
        shown = view.name("model", label)
        return f"{shown} (served as {_join_with_and(ids)})" if ids else shown

    models = _join_with_and(map(model_text, view.order(cells, "model")))
    task = "picked items from lists"
    if cells["ranked"].any():
        task = "ranked lists" if cells["ranked"].all() else f"{task} or ranked them"
    sentences = [
        _SIMULATED if cells["simulated"].any() else "",
        f"We measured how {models} {task}, using listbias {version('listbias')}.",
        *_design_sentences(cells, view),
        *map(_provenance_sentence, runs),
        *_exclusion_sentences(cells),
        "Primacy, correspondence and correct count are shares of the answered trials; picks by"
        " position and object, and mutual information, are from the usable ones.",
        FIRST_PLACE_NOTE if cells["ranked"].any() else "",
        "Intervals are at 95%, and treat the trials of one case or block as one unit; resampling"
        f" used {replicates:,} replicates. p-values are Holm-adjusted.",
    ]
    return " ".join(filter(None, sentences))


def _design_sentences(cells: pl.DataFrame, view: View) -> Iterator[str]:
    keys = [key for key in keys_worth_naming(cells) if key != "model"]
    axes = []
    for key in keys:
        levels = _join_with_and(view.name(key, level) for level in view.order(cells, key))
        axes.append(f"{column_title(key).lower()} {levels}")
    each = f", {range_text(cells['trials'])} in each" if cells.height > 1 else ""
    yield (
        f"There were {count(int(cells['trials'].sum()), 'trial')} in {count(cells.height, 'cell')}"
        f"{each}, over these conditions: {'; '.join(axes)}."
    )
    if cells["temperature"].has_nulls():
        yield "The default temperature means that none was set."
    enforced = cells.filter(pl.col("enforced").list.len() > 0)
    if enforced.height:
        methods = _join_with_and(
            view.name("method", x) for x in enforced["method"].unique(maintain_order=True)
        )
        rates = _join_with_and(
            column_title(x).lower() for x in enforced["enforced"].explode().unique().sort()
        )
        yield f"Under {methods}, the decoder enforced {rates}."


def _provenance_sentence(run: Evidence) -> str:
    manifest, name = run.manifest, run.manifest["name"]
    if source := manifest.get("replayed_from"):
        return f"The run {name} replays the recording {source}, whose dates are its own."
    if manifest["kind"] == "import":
        return f"The trials of {name} were imported from a log, and their dates are not recorded."
    days = dict.fromkeys(day[:10] for day in (manifest.get("started"), manifest["ended"]) if day)
    when = f"between {_join_with_and(days)}" if len(days) > 1 else f"on {_join_with_and(days)}"
    if not manifest["ended"]:
        return f"The run {name} began {when} (UTC), and is unfinished."
    return f"The run {name} was collected {when} (UTC)."


def _exclusion_sentences(cells: pl.DataFrame) -> Iterator[str]:
    totals = {outcome: int(cells[f"n_{outcome}"].sum()) for outcome in FAILURES}
    if errors := totals.pop("error"):
        yield f"We left out {count(errors, 'trial')} that got no reply."
    answered = count(int(cells["answered"].sum()), "answered trial")
    reasons = "; ".join(f"in {n:,}, {FAILURES[outcome]}" for outcome, n in totals.items() if n)
    yield f"Of {answered}, {cells['usable'].sum():,} were usable" + (
        f"; {reasons}." if reasons else "."
    )


def _join_with_and(names: Iterable[str]) -> str:
    *others, last = list(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last
