"""The paper's figures and tables under its numbers, with the LaTeX that includes them."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from listbias.analysis.figures import canvas, diagram, drawing
from listbias.analysis.figures.kinds import KINDS
from listbias.analysis.figures.plot import TooCrowded
from listbias.analysis.figures.view import View
from listbias.analysis.report import latex, table_kinds
from listbias.analysis.report.evidence import Evidence
from listbias.analysis.report.export import (
    removing_stale_files,
    unedited_files,
    write_csv,
    write_text,
)
from listbias.analysis.report.methods_paragraph import paragraph
from listbias.analysis.tables import Tables
from listbias.analysis.wording import OUTER, varying
from listbias.errors import InputError
from listbias.records import CELL

FIRST, REST, ALL = slice(1), slice(1, None), slice(None)


@dataclass(frozen=True)
class PaperFigure:
    """A figure of the paper. Each axis says which of its levels it shows, in the run's order.

    Those that show `ALL` share a figure. Any other level has a figure of its own: 5a, 5b, ...
    """

    kind: str
    model: slice
    method: slice
    pool: slice


PAPER = {
    "2": PaperFigure("rates", FIRST, ALL, slice(-1, None)),
    "3": PaperFigure("rates", ALL, FIRST, FIRST),
    "4": PaperFigure("positions", FIRST, FIRST, FIRST),
    "5": PaperFigure("positions", REST, FIRST, FIRST),
    "6": PaperFigure("objects", FIRST, FIRST, FIRST),
    "7": PaperFigure("objects", REST, FIRST, FIRST),
    "8": PaperFigure("information", ALL, FIRST, FIRST),
    "9": PaperFigure("trend", ALL, FIRST, ALL),
    "10": PaperFigure("rates", FIRST, FIRST, ALL),
    "11": PaperFigure("rates", REST, FIRST, ALL),
    "12": PaperFigure("rates", FIRST, REST, ALL),
    "13": PaperFigure("rates", REST, REST, ALL),
    "14": PaperFigure("positions", REST, FIRST, REST),
    "15": PaperFigure("positions", FIRST, FIRST, REST),
    "16": PaperFigure("objects", FIRST, FIRST, REST),
    "17": PaperFigure("objects", REST, FIRST, REST),
    "18": PaperFigure("information", ALL, FIRST, REST),
    "19": PaperFigure("information", ALL, REST, FIRST),
    "20": PaperFigure("information", ALL, REST, REST),
    "21": PaperFigure("trend", ALL, REST, ALL),
    "22": PaperFigure("joint", REST, FIRST, FIRST),
    "23": PaperFigure("joint", FIRST, FIRST, FIRST),
    # Beyond the paper
    "S1": PaperFigure("contrasts-methods", ALL, ALL, ALL),
    "S2": PaperFigure("contrasts-models", ALL, ALL, ALL),
    "S3": PaperFigure("accuracy-by-position", ALL, ALL, ALL),
    "S4": PaperFigure("labels", ALL, ALL, ALL),
    "S5": PaperFigure("variation", ALL, ALL, ALL),
    "S6": PaperFigure("depth", ALL, ALL, ALL),
    "S7": PaperFigure("ranks", ALL, ALL, ALL),
}
TABLES = {"1": "chance", "S1": "outcomes", "S2": "summary", "S3": "contrasts-overall"}
NEEDED = sorted({name for spec in PAPER.values() for name in KINDS[spec.kind].tables})

_MAIN = r"""\documentclass[twocolumn]{article}
\usepackage[textwidth=7in,textheight=9.5in,columnsep=0.4in]{geometry}
\usepackage{iftex,graphicx,booktabs}
\ifPDFTeX\usepackage[T1]{fontenc}\usepackage{lmodern}\fi
\begin{document}
\section*{Methods}
\input{methods}
"""
# Define it first, as #2, to set these names in a font of your own under XeLaTeX or LuaLaTeX.
_DRAWN = r"\providecommand{\drawn}[2]{\raisebox{-0.32em}{\includegraphics[height=1.28em]{#1}}}"


def export(
    tables: Tables,
    view: View,
    prompts: pl.DataFrame,
    runs: Sequence[Evidence],
    replicates: int,
    out: Path,
) -> Path:
    """Write `main.tex`, `methods.tex`, `figures/` and `tables/` under `out`."""
    ledger = out / ".export.json"
    ours = [
        out / "main.tex",
        out / "methods.tex",
        *out.glob("figures/figure-*.tex"),
        *out.glob("tables/table-*.tex"),
    ]
    if edited := sorted({path for path in ours if path.exists()} - unedited_files(ledger)):
        raise InputError(
            f"{edited[0]} is not as `export` left it, and would be replaced."
            " Move it, or name another folder with --out."
        )
    for name in "figures", "tables":
        (out / name).mkdir(parents=True, exist_ok=True)
    with removing_stale_files(ledger) as written:
        escape = _escape_with_drawings(out, written)

        def write(text: str, stem: str) -> str:
            if r"\drawn" in text:
                text = f"{_DRAWN}\n{text}"
            written.append(write_text(text, out / f"{stem}.tex"))
            return rf"\input{{{stem}}}"

        methods_text = paragraph(tables.summary, view, runs, replicates)
        write(
            rf"\begin{{flushleft}}{latex.prose(methods_text, escape)}\end{{flushleft}}" + "\n",
            "methods",
        )
        lines = []
        for number, figure in _paper_figures(tables, view, prompts):
            if not figure:
                lines.append(f"% Figure {number} has no counterpart in these cells.")
                continue
            name = f"figure-{number}"
            canvas.save_small(figure, png := out / "figures" / f"{name}.png", dpi=300)
            canvas.save(figure, pdf := png.with_suffix(".pdf"))
            written += pdf, png, write_csv(figure.data, pdf.with_suffix(".csv"))
            text = latex.figure(name, figure.caption, figure.get_figwidth() > canvas.COLUMN, escape)
            lines.append(
                rf"\renewcommand{{\thefigure}}{{{number}}}" + write(text, f"figures/{name}")
            )
        for number, kind in TABLES.items():
            if sheet := table_kinds.make_sheet(kind, tables, view):
                written.append(write_csv(sheet.data, out / "tables" / f"table-{number}.csv"))
                included = write(latex.table(sheet, escape), f"tables/table-{number}")
                lines.append(rf"\renewcommand{{\thetable}}{{{number}}}{included}")
        write(_main_tex(lines), "main")
    return out / "main.tex"


def _main_tex(lines: Sequence[str]) -> str:
    """The text of `main.tex`. LaTeX can hold back only so many floats, hence the page breaks."""
    pages = ["\n".join(lines[start : start + 12]) for start in range(0, len(lines), 12)]
    return _MAIN + "\n\\clearpage\n".join(pages) + "\n\\end{document}\n"


def _paper_figures(
    tables: Tables, view: View, prompts: pl.DataFrame
) -> Iterator[tuple[str, canvas.PrintFigure | None]]:
    summary = view.sort(tables.summary)
    yield "1", diagram.figure(prompts, summary, view, None) if prompts.height else None
    for number, spec in PAPER.items():
        cells, together = summary, []
        for key in "model", "method", "pool":
            levels = getattr(spec, key)
            shown = view.order(cells, key)[levels] if cells.height else []
            cells = cells.filter(pl.col(key).is_in(shown))
            if levels == ALL:
                together.append(key)
        if cells.is_empty():
            yield number, None
            continue
        apart = [] if number.startswith("S") else [key for key in OUTER if key not in together]
        parts = cells.partition_by(apart) if apart else [cells]
        drawn = [figure for part in parts for figure in _split(spec.kind, tables, view, part)]
        if not drawn:
            yield number, None
        for index, figure in enumerate(drawn):
            suffix = _letter_suffix(index) if len(drawn) > 1 else ""
            yield number + suffix, figure


def _split(
    kind: str, tables: Tables, view: View, cells: pl.DataFrame
) -> Iterator[canvas.PrintFigure]:
    """One figure of `cells`, or of each half of them until each figure is legible."""

    def within(table: pl.DataFrame) -> pl.DataFrame:
        on = [key for key in CELL if key in table.columns]
        return table.join(cells, on, how="semi", nulls_equal=True, maintain_order="left")

    names = {"summary", *KINDS[kind].tables} - {"rates", "contrasts"}  # contrasts span cells
    restricted = replace(tables, **{name: within(getattr(tables, name)) for name in names})
    try:
        yield drawing.figure(drawing.plot(kind, restricted, view), cells)
    except drawing.NothingToDraw:
        return
    except TooCrowded:
        if varying(cells) and "contrasts" not in KINDS[kind].tables:
            parts = cells.partition_by(varying(cells)[0])
            for half in parts[: len(parts) // 2], parts[len(parts) // 2 :]:
                yield from _split(kind, tables, view, pl.concat(half))


def _letter_suffix(index: int) -> str:
    """ "a" for 0, "z" for 25, "aa" for 26, and so on."""
    return (_letter_suffix(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)


def _escape_with_drawings(out: Path, written: list[Path]) -> latex.Escape:
    """An escape that sets other scripts as small drawings, which need no font and no one engine."""

    def draw_name(match: re.Match[str]) -> str:
        stem = f"figures/name-{hashlib.sha256(match[0].encode()).hexdigest()[:10]}"
        if (path := out / f"{stem}.pdf") not in written:
            canvas.save(diagram.text_figure(match[0]), path)
            written.append(path)
        return rf"\protect\drawn{{{stem}}}{{{match[0]}}}"

    return lambda text: re.sub(
        f"{latex.FOREIGN}+", draw_name, latex.escape(unicodedata.normalize("NFC", text))
    )
