"""Floats for a two-column paper, which need only booktabs. Users' and models' text stays text."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator

from listbias.analysis.report.sheets import Sheet

Escape = Callable[[str], str]

_ESCAPES = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # or the \\ before them takes them as its argument
    **dict.fromkeys([*map(chr, range(32)), "\x7f", "\xa0"], " "),
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "†": r"\dag{}",
    "²": r"\textsuperscript{2}",
    "\N{MINUS SIGN}": "$-$",
}
# What pdfLaTeX cannot set without more packages.
FOREIGN = (
    "[^\x00-\x7f\xbf-\u0125\u0128-\u0137\u0139-\u013e\u0141-\u0148\u014a-\u0165\u0168-\u017e"
    "\u2013\u2014\u2018\u2019\u201c\u201d\u2026]"
)
# Points: the narrowest column and page of the usual two-column styles, and the gap between cells.
_COLUMN, _PAGE, _GAP = 215, 450, 8
_MAX_LINES = 44  # in a float, which cannot break across pages


def escape(text: str) -> str:
    escaped = text.translate(str.maketrans(_ESCAPES))
    return re.sub(r"([-',])(?=\1)", r"\1{}", escaped)  # no ligatures: -- is not a dash


def prose(text: str, escape: Escape = escape) -> str:
    """Escape text, and let a long name break after its punctuation, or else anywhere."""

    def word(whole: str) -> str:
        if len(whole) <= 14:
            return escape(whole)
        return r"\allowbreak{}".join(map(escape, re.findall(r"[^/_+:-]{1,14}[/_+:-]?|.", whole)))

    return " ".join(map(word, text.split(" ")))


def caption(text: str, escape: Escape = escape) -> str:
    # Ragged, as a line of long names cannot be justified in a narrow column.
    return rf"\caption{{\protect\rightskip=0pt plus 8em\relax {prose(text, escape)}}}"


def figure(name: str, text: str, wide: bool, escape: Escape = escape) -> str:
    size = r"width=\linewidth,height=0.86\textheight,keepaspectratio"
    body = [rf"\includegraphics[{size}]{{figures/{name}.pdf}}", caption(text, escape)]
    return _float_environment(
        "figure", wide, [*body, rf"\label{{fig:{name.removeprefix('figure-')}}}"]
    )


def table(sheet: Sheet, escape: Escape = escape) -> str:
    """One float or, for a long table, several under one number."""
    rows = [row for group in sheet.groups.values() for row in group]
    heads = [
        textwrap.wrap(head, 12, break_long_words=len(head) > 20) or [""] for head in sheet.header
    ]
    widths = [
        max(map(_text_width, {*head, *cells})) for head, *cells in zip(heads, *rows, strict=True)
    ]
    wide = sum(widths) + _GAP * len(widths) > _COLUMN
    room = (_PAGE if wide else _COLUMN) - _GAP * len(widths) - sum(widths[sheet.words :])
    name_width = _max_name_width(widths[: sheet.words], room)
    table_width = min(sum(widths), sum(widths[sheet.words :]) + room) + _GAP * (len(widths) - 1)

    def box(text: str, points: float) -> str:
        return rf"\parbox[t]{{{points:.0f}pt}}{{\raggedright {prose(text, escape)}\strut}}"

    def lines() -> Iterator[tuple[str, str, int]]:
        """Each row, with its group's heading and the lines that it takes."""
        for heading, group in sheet.groups.items():
            for row in group:
                too_wide = [
                    index < sheet.words and _text_width(text) > name_width
                    for index, text in enumerate(row)
                ]
                cells = [
                    box(text, name_width) if long else escape(text)
                    for text, long in zip(row, too_wide, strict=True)
                ]
                wrapped = [text for text, long in zip(row, too_wide, strict=True) if long]
                line_count = max(
                    (math.ceil(1.2 * _text_width(text) / name_width) for text in wrapped), default=1
                )
                yield heading, " & ".join(cells) + r" \\", line_count

    parts: list[list[str]] = []
    lines_left = 0.0
    last_heading = ""
    heading_width = max(0.85 * table_width, 130)
    for heading, line, line_count in lines():
        heading_room = 3 if heading != last_heading else 0
        if lines_left < line_count + heading_room:
            parts.append([])
            lines_left, last_heading = _MAX_LINES, ""
        if heading != last_heading:
            boxed = box(heading, heading_width)
            cell = rf"\multicolumn{{{len(widths)}}}{{@{{}}l@{{}}}}{{\itshape{boxed}}}"
            parts[-1].append(rf"\addlinespace {cell} \\")
            lines_left -= 0.5 + math.ceil(1.2 * _text_width(heading) / heading_width)
        parts[-1].append(line)
        lines_left, last_heading = lines_left - line_count, heading

    columns = "l" * sheet.words + "r" * (len(widths) - sheet.words)
    header_row = " & ".join(
        rf"\shortstack[{side}]{{" + r"\\".join(rf"{escape(line)}\strut" for line in head) + "}"
        if head[1:]
        else escape(head[0])
        for head, side in zip(heads, columns, strict=True)
    )
    floats = []
    for index, part in enumerate(parts):
        caption_lines = [
            caption(f"{sheet.title}. {sheet.caption}".strip(), escape),
            rf"\label{{tab:{sheet.name}}}",
        ]
        body = [
            *([r"\tablename~\thetable, continued.\par"] if index else caption_lines),
            r"\smallskip\fontsize{8}{10}\selectfont\setlength{\tabcolsep}{4pt}",
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            *(r"\toprule", rf"{header_row} \\", r"\midrule", *part, r"\bottomrule"),
            r"\end{tabular}",
        ]
        floats.append(_float_environment("table", wide, body))
        if index % 12 == 11:  # LaTeX can hold back only so many floats
            floats.append("\\clearpage\n")
    return "".join(floats)


def _float_environment(kind: str, wide: bool, body: list[str]) -> str:
    name = f"{kind}*" if wide else kind
    return "\n".join([rf"\begin{{{name}}}[tp]", r"\centering", *body, rf"\end{{{name}}}", ""])


def _text_width(text: str) -> float:
    """A generous guess at the width of `text` in 8-point type."""
    return sum(map(_char_width, text))


def _char_width(char: str) -> float:
    if char in " .,[]:;il":
        return 2.7
    if unicodedata.east_asian_width(char) in "WF" or char in "MW@":
        return 8.6
    if char.isascii() and (char.isdigit() or char.islower()) and char not in "mw":
        return 4.4
    return 7


def _max_name_width(widths: list[float], room: float) -> float:
    """The limit on a column of names at which together they take no more than `room`."""
    for done, width in enumerate(sorted(widths)):
        if width > (share := room / (len(widths) - done)):
            return max(share, 30)
        room -= width
    return math.inf
