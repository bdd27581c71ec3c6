"""Tables as CSV and LaTeX, in which users' and models' text stays text."""

import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

import polars as pl

from listbias.analysis.report import sheets
from listbias.analysis.tables import Tables
from listbias.runs.folder import replacing

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"
_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # or the \\ before them takes them as its argument
    **dict.fromkeys([*map(chr, range(32)), "\x7f"], " "),
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\textquotedbl{}",
    "†": r"\dag{}",
    "²": r"\textsuperscript{2}",
}
_LONG = 24  # characters; a column of longer names wraps


def export(tables: Tables, folder: Path) -> Iterator[Path]:
    """Write every table whole as CSV, and as LaTeX in the form that a paper would print."""
    frames = {field.name: getattr(tables, field.name) for field in fields(tables)}
    for name, table in (frames | {"chance": sheets.chance(tables.summary)}).items():
        with replacing(path := folder / f"{name}.csv") as scratch:
            write_csv(table, scratch)
        yield path
    short = [sheets.overview(tables), sheets.outcomes(tables.summary), *sheets.summaries(tables)]
    for sheet in *short, *sheets.details(tables):
        with replacing(path := folder / f"{sheet.name}.tex") as scratch:
            scratch.write_text(latex(sheet), encoding="utf-8")
        yield path


def write_csv(table: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.with_columns(pl.col(pl.List(pl.String)).list.join(";"))
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    table = table.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    # Excel reads UTF-8 only after a byte-order mark, which some other readers trip on.
    foreign = table.select(text.str.contains(r"[^\x00-\x7f]").any())
    table.write_csv(path, include_bom=any(column.any() for column in foreign))


def escape(text: str) -> str:
    escaped = text.translate(str.maketrans(_ESCAPES))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # no ligatures: -- is not a dash


def latex(sheet: sheets.Sheet) -> str:
    rows = [row for group in sheet.groups.values() for row in group]
    long = [any(len(row[at]) > _LONG for row in rows) for at in range(len(sheet.header))]
    wrapped = r">{\raggedright\arraybackslash}p{9em}"
    columns = [
        (wrapped if long[at] else "l") if at < sheet.words else "r" for at in range(len(long))
    ]

    def line(cells: list[str]) -> str:
        texts = map(escape, cells)
        return " & ".join(map(_breakable, texts, long)) + r" \\"

    head = " & ".join(map(_stacked, sheet.header)) + r" \\"
    lines = [
        r"% Needs \usepackage[T1]{fontenc} and \usepackage{array,booktabs,longtable}.",
        r"{\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\begin{{longtable}}{{{''.join(columns)}}}",
        rf"\caption{{{escape(f'{sheet.title}. {sheet.caption}'.strip())}}} \\",
        rf"\toprule {head} \midrule \endfirsthead",
        rf"\toprule {head} \midrule \endhead",
        r"\bottomrule \endfoot",
    ]
    for heading, group in sheet.groups.items():
        if heading:
            text = rf"\raggedright\itshape {escape(heading)}\strut"
            box = rf"\rlap{{\parbox[t]{{0.7\linewidth}}{{{text}}}}}"
            lines.append(rf"\addlinespace \multicolumn{{{len(columns)}}}{{l}}{{{box}}} \\*")
        lines += map(line, group)
    return "\n".join([*lines, r"\end{longtable}}", ""])


def _breakable(escaped: str, long: bool) -> str:
    return re.sub(r"(/|\\_)", r"\1\\allowbreak{}", escaped) if long else escaped


def _stacked(header: str) -> str:
    """A long header on two lines."""
    text = escape(header)
    return r"\shortstack{" + r"\\".join(text.rsplit(" ", 1)) + "}" if len(header) > 10 else text
