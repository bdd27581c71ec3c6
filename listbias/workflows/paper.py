"""`load`, `figure`, `table` and `export`: from runs to the figures and tables of a paper."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from listbias.analysis import loading, tables
from listbias.analysis.figures.view import View, choices
from listbias.analysis.report import evidence
from listbias.analysis.trials import ANSWERED, USABLE
from listbias.errors import InputError
from listbias.records import CELL, TRIALS
from listbias.workflows.analyze import Runs, run_folders, trials_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from listbias.analysis.report.sheets import Sheet

Where = Mapping[str, Any] | None
Rename = Mapping[Any, Any] | None

_MOST_CELLS = 400  # in a figure; more are refused before they are computed
_KEPT = 8  # selections whose tables are kept for the next call
_OF_CALLS = "prompts", "prompt_lengths", "system_lengths"  # what `load` adds for Figure 1
_computed: dict[tuple[Any, ...], tuple[set[str], tables.Tables]] = {}


class Table(str):
    """A table's LaTeX. A notebook shows it as a table, and `data` has its numbers."""

    sheet: "Sheet"

    @property
    def data(self) -> pl.DataFrame:
        return self.sheet.data

    def _repr_html_(self) -> str:
        from listbias.analysis.report.templates import fragment

        return fragment([self.sheet])


def load(runs: Runs) -> pl.DataFrame:
    """A row for each trial, with the `prompt` and `reply` of its first call, and the `prompts`
    and `replies` of all. `prompt_lengths` counts the characters of each call's messages, and
    `system_lengths` those of its system prompt. `analyze`, `figure`, `table` and `export` take the
    frame in place of runs."""
    with _select(runs, None, None) as selected:
        return evidence.with_calls(selected.view.sort(selected.trials), selected.sources).drop(
            "source"
        )


def figure(
    runs: Runs | pl.DataFrame,
    kind: str,
    *,
    where: Where = None,
    rename: Rename = None,
    width: str | float | None = None,
    ax: "Axes | None" = None,
    x: str | None = None,
    color: str | None = None,
    panels: str | Sequence[str] = (),
    out: str | Path | None = None,
    seed: int = 0,
    replicates: int = 3000,
) -> "Figure":
    """A matplotlib Figure at its size in print, with its `caption` and its `data`.

    `where` maps an axis to a value or an ordered list, and `rename` maps names to new ones.
    `width` is "column", "page" or inches. `x`, `color` and `panels` each take an axis. A figure
    of one panel can be drawn in `ax`. `out` is a file to save it in.
    """
    from listbias.analysis.figures import canvas, diagram, drawing, subplots
    from listbias.analysis.figures.kinds import KINDS

    if ax is not None and not hasattr(ax, "transAxes"):
        raise InputError(f"`ax` must be one matplotlib Axes, not a {type(ax).__name__}.")
    spec = KINDS.get(_check_kind("figure", kind, [*KINDS, "methods"]))
    inches, panels = canvas.inches(width), [panels] if isinstance(panels, str) else list(panels)
    with _select(runs, where, rename, spec.terms if spec else ()) as selected:
        if selected.trials.n_unique(CELL) > _MOST_CELLS:
            raise InputError(
                f"Over {_MOST_CELLS} cells are too much for one figure. Narrow it with `where`"
                f" (--where), choosing among {choices(selected.trials, CELL)}."
            )
        needed = drawing.tables_needed(kind, selected.view) if spec else ["rates"]
        computed = selected.tables(needed, seed, replicates)
        if not spec:
            if ax or not (prompts := selected.prompts()).height:
                raise InputError("A figure of methods needs recorded calls, and takes no `ax`.")
            print_figure: Figure = diagram.figure(prompts, computed.summary, selected.view, inches)
        else:
            plot = drawing.plot(kind, computed, selected.view, x, color, panels, single=bool(ax))
            print_figure = (
                subplots.into(plot, ax) if ax else drawing.figure(plot, computed.summary, inches)
            )
    if out:
        with _writing(Path(out)):
            Path(out).parent.mkdir(parents=True, exist_ok=True)
            canvas.save(print_figure, Path(out))
    return print_figure


def table(
    runs: Runs | pl.DataFrame,
    kind: str,
    *,
    where: Where = None,
    rename: Rename = None,
    out: str | Path | None = None,
    seed: int = 0,
    replicates: int = 3000,
) -> Table:
    """A booktabs float, as text. `out` is a file to save it in: LaTeX, or its numbers as .csv."""
    from listbias.analysis.report import latex, table_kinds
    from listbias.analysis.report.export import write_csv, write_text

    content = table_kinds.CONTENTS[_check_kind("table", kind, list(table_kinds.CONTENTS))]
    with _select(runs, where, rename, content.terms) as selected:
        sheet = table_kinds.make_sheet(
            kind, selected.tables(content.tables, seed, replicates), selected.view
        )
    if not sheet:
        raise InputError(f"These cells have nothing for a table of {kind}.")
    text = Table(latex.table(sheet))
    text.sheet = sheet
    if out:
        with _writing(path := Path(out)):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_csv(text.data, path) if path.suffix == ".csv" else write_text(text, path)
    return text


def export(
    runs: Runs | pl.DataFrame,
    out: str | Path,
    *,
    where: Where = None,
    rename: Rename = None,
    seed: int = 0,
    replicates: int = 3000,
) -> Path:
    """Write the paper's figures and tables under its numbers. Returns the path of `main.tex`."""
    from listbias.analysis.report import manuscript

    with _select(runs, where, rename) as selected:
        computed = selected.tables(manuscript.NEEDED, seed, replicates)
        quoted = [evidence.gather(source) for source in selected.sources]
        with _writing(Path(out)):
            return manuscript.export(
                computed, selected.view, selected.prompts(), quoted, replicates, Path(out)
            )


@dataclass(frozen=True)
class _Selected:
    trials: pl.DataFrame
    view: View
    sources: list[loading.Source]  # none if the trials were given as a frame

    def tables(self, names: Collection[str], seed: int, replicates: int) -> tables.Tables:
        """Only these tables of these cells, unless an earlier call has computed them."""
        trials = self.trials.select(TRIALS.names())
        key = trials.hash_rows().sum(), trials.height, seed, replicates
        names_computed, computed = _computed.pop(key, (set(), None))
        if computed is None or not names_computed.issuperset(names):
            names_computed = {"rates", *names_computed, *names}
            computed = tables.compute(
                trials, seed=seed, replicates=replicates, only=sorted(names_computed)
            )
        _computed[key] = names_computed, computed
        for old in list(_computed)[:-_KEPT]:
            del _computed[old]
        return computed

    def prompts(self) -> pl.DataFrame:
        """One trial of each method, with its prompts."""
        answered = self.view.sort(self.trials.filter(ANSWERED)).sort(~USABLE, maintain_order=True)
        some = answered.unique("method", keep="first", maintain_order=True)
        if self.sources:
            some = evidence.with_calls(some, self.sources)
        elif not set(_OF_CALLS) <= set(some.columns):
            return some.clear().with_columns(prompts=pl.lit([], pl.List(pl.String)))
        return some.filter(pl.col("prompts").list.len() > 0)


@contextmanager
def _select(
    runs: Runs | pl.DataFrame, where: Where, rename: Rename, terms: Sequence[str] = ()
) -> Iterator[_Selected]:
    def choose(trials: pl.DataFrame, sources: list[loading.Source]) -> _Selected:
        view = View.of(trials, [source.manifest for source in sources]).with_options(where, rename)
        for key in view.where.keys() - {*CELL, *terms}:
            raise InputError(
                f"`where` cannot choose by {key!r}. It can by {', '.join([*CELL, *terms])}."
            )
        if trials.is_empty():
            raise InputError("There are no trials yet, so there is nothing to show.")
        return _Selected(view.select(trials), view, sources)

    if isinstance(runs, pl.DataFrame):
        calls = runs.select(name for name in _OF_CALLS if name in runs.columns)
        yield choose(trials_in(runs).with_columns(calls), [])
    else:
        with loading.combined(run_folders(runs)) as together:
            yield choose(together.trials, together.sources)


def _check_kind(what: str, kind: str, kinds: Sequence[str]) -> str:
    if kind not in kinds:
        raise InputError(
            f"There is no {what} of the kind {kind!r}. Choose among {', '.join(kinds)}."
        )
    return kind


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {out} ({error}). Name another place with --out.") from None
