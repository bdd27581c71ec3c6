"""From run folders to tables, figures and one self-contained page."""

import csv
import io
import itertools
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from listbias.analysis.figures import gallery
from listbias.analysis.figures.gallery import Picture
from listbias.analysis.figures.view import View
from listbias.analysis.loading import combined
from listbias.analysis.report import table_kinds
from listbias.analysis.report.evidence import Evidence, QuotedTrial, gather
from listbias.analysis.report.export import export, removing_stale_files, write_text
from listbias.analysis.report.findings import findings
from listbias.analysis.report.first_screen import FirstScreen, first_screen
from listbias.analysis.report.templates import template
from listbias.analysis.tables import Tables, compute, write
from listbias.analysis.wording import (
    ENOUGH_USABLE,
    FAILURES,
    Record,
    count,
    range_text,
    setting_text,
    telling_apart,
)
from listbias.errors import InputError
from listbias.records import CELL, REASONS

# The page's tables, and the most rows that it shows of each.
_SHEETS = {"win_rates": 12, "case_groups": 12, "effects": 12, "cells": 100, "outcomes": 16}
_MAX_PROMPTS, _MAX_FAILURES, _MAX_CALLS = 6, 6, 2
_QUOTED_WORDS = 1000  # of all the prompts and replies on the page


@dataclass(frozen=True)
class Report:
    page: Path
    figure: Path | None = None  # the main one
    first_screen: FirstScreen | None = None


def report(
    runs: Sequence[Path],
    out: Path | None = None,
    *,
    seed: int = 0,
    replicates: int = 3000,
    progress: Callable[[str], None] = lambda text: None,
) -> Report:
    """Write `analysis/`, `figures/` and `report.html` under `out`, by default the first run."""
    runs = list({Path(run).resolve(): Path(run) for run in runs}.values())
    progress("reading the trials")
    with combined(runs) as together:
        evidence = [gather(source) for source in together.sources]
    out = Path(out or runs[0])
    done, cells = itertools.count(1), together.trials.n_unique(CELL)
    tables = compute(
        together.trials,
        seed=seed,
        replicates=replicates,
        on_cell=lambda: progress(f"{next(done):,} of {count(cells, 'setting')} tested"),
    )
    write(tables, out / "analysis")
    view = View.of(tables.summary, [run.manifest for run in evidence])
    tables = replace(tables, summary=view.sort(tables.summary))
    opening = first_screen(tables, runs, evidence, bool(together.notices))
    flags = [f"--seed={seed}"] if seed else []
    flags += [f"--replicates={replicates}"] if replicates != 3000 else []

    def command(name: str, *arguments: str, where: dict[str, list[Any]] | None = None) -> str:
        levels = (_levels_text(key, levels, view) for key, levels in (where or {}).items())
        chosen = [word for text in levels for word in ("--where", text)]
        return shlex.join(["listbias", name, *map(str, runs), *arguments, *chosen, *flags])

    try:
        pictures = _write_files(out, tables, view, opening.lists, progress)
        page = template("report.html").render(
            runs=evidence,
            opening=opening,
            pictures=pictures,
            main_caption=_main_caption(pictures[0], tables) if pictures else "",
            findings=findings(tables),
            sheets=list(table_kinds.make_sheets(list(_SHEETS), tables, view)),
            most_rows=_SHEETS,
            command=command,
            kept_apart=together.notices,
            reasons=FAILURES,
            unreadable_reasons=REASONS,
            seed=seed,
            replicates=replicates,
            **_quotations(evidence),
        )
        path = write_text(page, out / "report.html")
    except OSError as error:
        raise InputError(
            f"Cannot write the report in {out} ({error}). Name another folder with --out."
        ) from None
    return Report(path, pictures[0].png if pictures else None, opening)


def _write_files(
    out: Path, tables: Tables, view: View, lists: Record, progress: Callable[[str], None]
) -> list[Picture]:
    pictures = []
    with removing_stale_files(out / ".report.json") as written:
        progress("writing the tables")
        written.extend(export(tables, view, out / "analysis"))
        progress("drawing the figures")
        for picture in gallery.draw(tables, view, out / "figures", lists):
            written += picture.png, picture.pdf
            pictures.append(picture)
            progress(f"{count(len(pictures), 'figure')} drawn")
    return pictures


def _levels_text(key: str, levels: Iterable[Any], view: View) -> str:
    """As `--where` takes them."""
    names = [level if isinstance(level, str) else view.name(key, level) for level in levels]
    csv.writer(text := io.StringIO(), lineterminator="").writerow(names)
    return f"{key}={text.getvalue()}"


def _main_caption(picture: Picture, tables: Tables) -> str:
    """Shorter and plainer than the caption for a paper."""
    cells, summary = picture.cells, tables.summary
    parts = []
    if cells.height < summary.height:
        held = [key for key in telling_apart(summary) if cells[key].n_unique() == 1]
        shared = f": {setting_text(cells.row(0, named=True), held)}" if held else ""
        parts.append(f"It shows {cells.height} of the {count(summary.height, 'setting')}{shared}.")
    is_few = ~ENOUGH_USABLE
    if picture.spec.only_measured and summary.filter(is_few).height > cells.filter(is_few).height:
        parts.append("Those with too few usable answers are left out.")
    each = {(): "The run", ("model",): "Each model"}.get(
        tuple(telling_apart(summary)), "Each setting"
    )
    usable = "" if cells["usable"].equals(cells["answered"]) else " usable"
    parts.append(f"{each} has {range_text(cells['usable'])}{usable} answers.")
    if picture.spec.kind == "positions" and (~cells["ranked"] & (cells["select"] > 1)).all():
        parts.append("An answer has several picks, so these shares are below the table's rates.")
    return " ".join([*parts, "Whiskers are 95% intervals."])


def _quotations(evidence: Sequence[Evidence]) -> dict[str, Any]:
    """A prompt for each method, a few failed replies, and the most words to quote of any text."""

    def some(examples: Iterable[QuotedTrial], most: int, *keys: str) -> list[QuotedTrial]:
        distinct: dict[tuple[Any, ...], QuotedTrial] = {}
        for example in examples:
            distinct.setdefault(tuple(example.trial[key] for key in keys), example)
        return [replace(x, calls=x.calls[:_MAX_CALLS]) for x in distinct.values()][:most]

    prompts = some((x for run in evidence for x in run.prompts), _MAX_PROMPTS, "method")
    unread = (x for run in evidence for x in run.unreadable)
    failures = some(unread, _MAX_FAILURES // 2, "model", "trial_id")
    others = (x for run in evidence for x in run.failures)
    failures += some(others, _MAX_FAILURES - len(failures), "outcome")
    texts = [text for x in prompts for call in x.calls for _, text in call.messages]
    texts += [call.settings for x in prompts for call in x.calls]
    texts += [call.reply or "" for x in prompts + failures for call in x.calls]
    texts += [str(x.trial[key]) for x in failures for key in ("items", "picks", "error")]
    lengths = [len(text.split()) for text in texts]
    most_words = next(
        (n for n in range(400, 10, -10) if sum(min(n, x) for x in lengths) <= _QUOTED_WORDS), 10
    )
    return {"prompts": prompts, "failures": failures, "most_words": most_words}
