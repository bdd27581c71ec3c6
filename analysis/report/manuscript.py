"""The paper's figures and tables under its numbers, with the LaTeX that includes them."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from listbias.analysis.figures import canvas, diagram, drawing
from listbias.analysis.figures.kinds import KINDS
from listbias.analysis.figures.view import View
from listbias.analysis.naming import OUTER
from listbias.analysis.report import contents, latex
from listbias.analysis.report.evidence import Evidence
from listbias.analysis.report.export import sweeping, untouched, write_csv, write_text
from listbias.analysis.report.methods import paragraph
from listbias.analysis.tables import Tables
from listbias.errors import InputError

FIRST, REST, ALL = slice(1), slice(1, None), slice(None)


@dataclass(frozen=True)
class Numbered:
    """A figure of the paper. Each axis says which of its levels it shows, in the run's order.

    Those that show `ALL` share a figure. Any other level has a figure of its own: 5a, 5b, ...
    """

    kind: str
    model: slice
    method: slice
    pool: slice


PAPER = {
    "2": Numbered("rates", FIRST, ALL, slice(-1, None)),
    "3": Numbered("rates", ALL, FIRST, FIRST),
    "4": Numbered("positions", FIRST, FIRST, FIRST),
    "5": Numbered("positions", REST, FIRST, FIRST),
    "6": Numbered("objects", FIRST, FIRST, FIRST),
    "7": Numbered("objects", REST, FIRST, FIRST),
    "8": Numbered("information", ALL, FIRST, FIRST),
    "9": Numbered("trend", ALL, FIRST, ALL),
    "10": Numbered("rates", FIRST, FIRST, ALL),
    "11": Numbered("rates", REST, FIRST, ALL),
    "12": Numbered("rates", FIRST, REST, ALL),
    "13": Numbered("rates", REST, REST, ALL),
    "14": Numbered("positions", REST, FIRST, REST),
    "15": Numbered("positions", FIRST, FIRST, REST),
    "16": Numbered("objects", FIRST, FIRST, REST),
    "17": Numbered("objects", REST, FIRST, REST),
    "18": Numbered("information", ALL, FIRST, REST),
    "19": Numbered("information", ALL, REST, FIRST),
    "20": Numbered("information", ALL, REST, REST),
    "21": Numbered("trend", ALL, REST, ALL),
    "22": Numbered("joint", REST, FIRST, FIRST),
    "23": Numbered("joint", FIRST, FIRST, FIRST),
    # Beyond the paper
    "S1": Numbered("contrasts-methods", ALL, ALL, ALL),
    "S2": Numbered("contrasts-models", ALL, ALL, ALL),
    "S3": Numbered("accuracy-by-position", ALL, ALL, ALL),
    "S4": Numbered("labels", ALL, ALL, ALL),
    "S5": Numbered("variation", ALL, ALL, ALL),
}
TABLES = {"1": "chance", "S1": "outcomes", "S2": "summary", "S3": "contrasts-overall"}
NEEDED = sorted({name for one in PAPER.values() for name in KINDS[one.kind].tables})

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
    if edited := sorted({path for path in ours if path.exists()} - untouched(ledger)):
        raise InputError(
            f"{edited[0]} is not as `export` left it, and would be replaced."
            " Move it, or name another folder with --out."
        )
    for name in "figures", "tables":
        (out / name).mkdir(parents=True, exist_ok=True)
    with sweeping(ledger) as written:
        escape = _drawing_names(out, written)

        def write(text: str, stem: str) -> str:
            written.append(
                write_text(f"{_DRAWN}\n" * (r"\drawn" in text) + text, out / f"{stem}.tex")
            )
            return rf"\input{{{stem}}}"

        told = paragraph(tables.summary, view, runs, replicates)
        write(rf"\begin{{flushleft}}{latex.prose(told, escape)}\end{{flushleft}}" + "\n", "methods")
        lines = []
        for number, figure in _figures(tables, view, prompts):
            if not figure:
                lines.append(f"% Figure {number} has no counterpart in these cells.")
                continue
            name = f"figure-{number}"
            canvas.save(figure, pdf := out / "figures" / f"{name}.pdf")
            canvas.save_small(figure, png := pdf.with_suffix(".png"), dpi=300)
            written += pdf, png, write_csv(figure.data, pdf.with_suffix(".csv"))
            text = latex.figure(name, figure.caption, figure.get_figwidth() > canvas.COLUMN, escape)
            lines.append(
                rf"\renewcommand{{\thefigure}}{{{number}}}" + write(text, f"figures/{name}")
            )
        for number, kind in TABLES.items():
            if sheet := contents.make(kind, tables, view):
                written.append(write_csv(sheet.data, out / "tables" / f"table-{number}.csv"))
                included = write(latex.table(sheet, escape), f"tables/table-{number}")
                lines.append(rf"\renewcommand{{\thetable}}{{{number}}}{included}")
        write(_main(lines), "main")
    return out / "main.tex"


def _main(lines: Sequence[str]) -> str:
    """LaTeX can hold back only so many floats, so those waiting are set now and then."""
    pages = ["\n".join(lines[start : start + 12]) for start in range(0, len(lines), 12)]
    return _MAIN + "\n\\clearpage\n".join(pages) + "\n\\end{document}\n"


def _figures(
    tables: Tables, view: View, prompts: pl.DataFrame
) -> Iterator[tuple[str, canvas.PrintFigure | None]]:
    summary = view.sort(tables.summary)
    yield "1", diagram.figure(prompts, summary, view, None) if prompts.height else None
    for number, one in PAPER.items():
        cells, together = summary, []
        for key in "model", "method", "pool":
            levels = getattr(one, key)
            cells = cells.filter(
                pl.col(key).is_in(view.order(cells, key)[levels] if cells.height else [])
            )
            together += [key] * (levels == ALL)
        apart = [] if number.startswith("S") else [key for key in OUTER if key not in together]
        parts = (
            cells.partition_by(apart) if apart and cells.height else [cells] * bool(cells.height)
        )
        drawn = [
            figure for part in parts for _, figure in drawing.several(one.kind, tables, view, part)
        ]
        if not drawn:
            yield number, None
        for at, figure in enumerate(drawn):
            yield number + _letters(at) * (len(drawn) > 1), figure


def _letters(at: int) -> str:
    return (_letters(at // 26 - 1) if at >= 26 else "") + chr(ord("a") + at % 26)


def _drawing_names(out: Path, written: list[Path]) -> latex.Escape:
    """An escape that sets other scripts as small drawings, which need no font and no one engine."""

    def drawn(found: re.Match[str]) -> str:
        stem = f"figures/name-{hashlib.sha256(found[0].encode()).hexdigest()[:10]}"
        if (path := out / f"{stem}.pdf") not in written:
            canvas.save(diagram.specimen(found[0]), path)
            written.append(path)
        return rf"\protect\drawn{{{stem}}}{{{found[0]}}}"

    return lambda text: re.sub(
        f"{latex.FOREIGN}+", drawn, latex.escape(unicodedata.normalize("NFC", text))
    )
