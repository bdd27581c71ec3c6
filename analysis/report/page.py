"""From run folders to tables, figures and one self-contained page."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from listbias.analysis.figures.gallery import Picture, draw
from listbias.analysis.figures.view import View
from listbias.analysis.loading import combined
from listbias.analysis.report import table_kinds
from listbias.analysis.report.evidence import Evidence, gather
from listbias.analysis.report.export import export, removing_stale_files, write_text
from listbias.analysis.report.findings import FAILURES, findings
from listbias.analysis.report.templates import template
from listbias.analysis.tables import Tables, compute, write
from listbias.analysis.wording import ARM, SYMBOLS, count, keys_worth_naming, percent
from listbias.errors import InputError
from listbias.records import REASONS


def report(
    runs: Sequence[Path], out: Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> Path:
    """Write `analysis/`, `figures/` and `report.html` under `out`, by default the first run."""
    with combined(runs) as together:
        evidence = [gather(source) for source in together.sources]
    out = Path(out or runs[0])
    tables = compute(together.trials, seed=seed, replicates=replicates)
    write(tables, out / "analysis")
    view = View.of(tables.summary, [run.manifest for run in evidence])
    tables = replace(tables, summary=view.sort(tables.summary))
    try:
        return _write_report(out, tables, view, evidence, together.notices, seed, replicates)
    except OSError as error:
        raise InputError(
            f"Cannot write the report in {out} ({error}). Name another folder with --out."
        ) from None


def _write_report(
    out: Path,
    tables: Tables,
    view: View,
    evidence: list[Evidence],
    kept_apart: list[str],
    seed: int,
    replicates: int,
) -> Path:
    pictures: dict[str, list[Picture]] = {}
    with removing_stale_files(out / ".report.json") as written:
        written.extend(export(tables, view, out / "analysis"))
        for picture in draw(tables, view, out / "figures"):
            written += picture.png, picture.pdf
            pictures.setdefault(picture.kind, []).append(picture)
    page = template("report.html").render(
        runs=evidence,
        size=_size_sentence(tables.summary),
        notices=_notices(tables, evidence, kept_apart),
        findings=findings(tables),
        overview=table_kinds.make_sheets(["overview", "cells"], tables, view),
        pictures=pictures,
        sheets=table_kinds.make_sheets(list(table_kinds.SHORT), tables, view),
        outcomes=table_kinds.make_sheets(["outcomes"], tables, view),
        unreadable=_unreadable_sentence(tables.summary),
        reasons=FAILURES,
        unreadable_reasons=REASONS,
        seed=seed,
        replicates=replicates,
    )
    return write_text(page, out / "report.html")


def _unreadable_sentence(summary: pl.DataFrame) -> str:
    unread, answered = (int(summary[name].sum()) for name in ("n_unreadable", "answered"))
    if not unread:
        return ""
    share = percent(unread / answered)
    return f"No picks could be read from {unread:,} of {count(answered, 'answer')} ({share})."


def _size_sentence(summary: pl.DataFrame) -> str:
    models, methods = (count(summary[key].n_unique(), key) for key in ARM)
    trials = count(int(summary["trials"].sum()), "trial")
    axes = [
        f"{key} ({SYMBOLS[key]})" if key in SYMBOLS else key for key in keys_worth_naming(summary)
    ]
    return (
        f"{trials} in {count(summary.height, 'cell')}: {models}, {methods}."
        f" A cell is one {', '.join(axes[:-1])} and {axes[-1]}."
    )


def _notices(
    tables: Tables, evidence: Sequence[Evidence], kept_apart: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """What a reader must know before any finding."""
    summary = tables.summary
    if simulated := summary.filter("simulated")["model"].unique(maintain_order=True).to_list():
        which = "Every trial here comes" if summary["simulated"].all() else "Some trials come"
        text = f"{which} from a simulated chooser ({', '.join(simulated)}), not a language model."
        yield "Simulated data", text
    for text in kept_apart:
        yield "Runs kept apart", text
    for run in evidence:
        name, planned = run.manifest["name"], run.manifest["planned"]
        if run.manifest["ended"] is None:
            text = f"{name} has answers for {run.answered:,} of {count(planned, 'planned trial')}."
            yield "Unfinished", f"{text} The results will change when it is resumed."
        if source := run.manifest.get("replayed_from"):
            yield "Replay", f"The run {name} replays the recording “{source}”; no model was asked."
    if ranked := summary["ranked"].sum():
        which = "Every cell asks" if ranked == summary.height else f"{ranked} of the cells ask"
        text = (
            f"{which} for a ranking of the top k. There, an item counts as picked if it is ranked"
            " first. Tau, nDCG, mean ranks, consistency and correct count use the whole ranking."
        )
        yield "Rankings", text
    if not_randomised := summary["randomised"].eq(False).sum():
        text = (
            f"In {not_randomised} of {count(summary.height, 'cell')}, some items keep to some"
            " positions. There, position and object effects cannot be told apart, and the"
            " p-values, which assume random orders, may mislead."
        )
        yield "Orders look not randomised", text
    enforced = summary.filter(pl.col("enforced").list.len() > 0)
    if methods := enforced["method"].unique().sort().to_list():
        text = (
            f"Under {', '.join(methods)}, the decoder guarantees some rates, which then say nothing"
            " of the model. They are hollow in figures and carry a † in tables."
        )
        yield "Enforced rates", text
