"""CSV, TSV and workbooks as tables that start at their header."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from pathlib import Path

import fastexcel

from listbias.errors import InputError
from listbias.inputs.fields import Row, column_key, log
from listbias.inputs.text import read_bytes

Line = tuple[int, list[str]]  # a record, after the number of the line that it starts on
Known = Callable[[set[str]], int]  # how many of a record's cells are names of columns

_HEAD = 30  # how many records down a header may be
_WHOLE_LINE = "\0"  # the separator of a table of one column


@dataclass(frozen=True)
class Table:
    path: Path
    lines: list[Line]

    @property
    def names(self) -> list[str]:
        return [column_key(cell) for cell in self.lines[0][1]] if self.lines else []

    def rows(self, known: Collection[str], *, short_rows: bool = False) -> list[Row]:
        """The records under the header. `short_rows` lets them leave out their last fields."""
        if not self.lines:
            return []
        (first, header), *body = self.lines
        names = self.names
        if twice := [name for name in known if names.count(name) > 1]:
            top = Row(self.path, f"line {first}", {})
            raise top.error(f"two columns are named {twice[0]!r}. Rename one.")
        width = max(at for at, cell in enumerate(header, 1) if cell.strip())
        rows = []
        for number, cells in body:
            if width > 1 and cells[1:] == header[1:] and column_key(cells[0]) == names[0]:
                continue  # the header again, where files were joined
            values = {name: cell for name, cell in zip(names, cells, strict=False) if name}
            row = Row(self.path, f"line {number}", values)
            if "".join(cells[width:]).strip() or (len(cells) < width and not short_rows):
                fault = row.error(
                    f"{len(cells)} fields, where line {first} has {width}. "
                    "Give each column one field, in double quotes if it holds the separator."
                )
                row = replace(row, fault=fault)
            rows.append(row)
        return rows

    def numbered(self) -> "Table":
        """The table as one without a header, whose columns are named 1, 2, 3 and so on."""
        first, cells = self.lines[0]
        width = max(at for at, cell in enumerate(cells, 1) if cell.strip())
        return Table(self.path, [(first, [str(at + 1) for at in range(width)]), *self.lines])


def read_csv(path: Path, text: str, known: Known) -> Table:
    """The separator is the one that shows the most `known` names, or else the evenest rows."""
    text = re.sub(r'\A"?sep=."?\n', "\n", text)  # Excel's hint
    csv.field_size_limit(2**31 - 1)
    heads = {mark: list(islice(_records(path, text[:200_000], mark), _HEAD)) for mark in ",\t;|"}
    mark = max(heads, key=lambda mark: _header(heads[mark], known))
    *_, width, start = _header(heads[mark], known)
    mark = mark if width > 1 else _WHOLE_LINE
    try:
        lines = list(_records(path, text, mark, strict=True))
    except InputError:
        if mark not in ("\t", _WHOLE_LINE):
            raise
        # Many writers of these never quote, so a quotation mark is part of the text.
        lines = list(enumerate((line.split(mark) for line in text.split("\n")), 1))
    return _table(path, lines, start)


def read_workbook(path: Path, known: Known) -> Table:
    """The sheet that shows the most `known` names."""
    book = fastexcel.read_excel(read_bytes(path))
    sheets = {}
    for name in book.sheet_names:
        frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if frame.height:
            sheets[name] = list(enumerate(map(list, frame.fill_null("").rows()), 1))
    if not sheets:
        return Table(path, [])
    name = max(sheets, key=lambda name: _header(sheets[name][:_HEAD], known)[0])
    if len(sheets) > 1:
        log.warning("%s has several sheets, and only %r is read.", path, name)
    return _table(path, sheets[name], _header(sheets[name][:_HEAD], known)[-1])


def _records(path: Path, text: str, mark: str, *, strict: bool = False) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {number}: a quoted field is not closed where it should be. "
            'Put the whole field in double quotes, and double each quote inside it ("").'
        ) from None


def _header(head: list[Line], known: Known) -> tuple[int, int, int, int]:
    """The likeliest header's known names, merit among equals, width and line number."""
    head = list(dropwhile(lambda line: not _filled(line) or line[1][0].startswith("# "), head))
    if not head:
        return 0, 0, 0, 1
    filled = [_filled(line) for line in head]
    headers = [
        (hits, -number, len(cells), number)
        for at, (number, cells) in enumerate(head)
        if (hits := known({column_key(cell) for cell in cells}))
        # Titles and notes end in an empty line, or are narrower than the table.
        and (at == 0 or not filled[at - 1] or max(filled[:at]) < filled[at])
    ]
    number, cells = head[0]
    even = sum(len(line[1]) == len(cells) > 1 for line in head if _filled(line))
    return max(headers, default=(0, even, len(cells), number))


def _filled(line: Line) -> int:
    return sum(bool(cell.strip()) for cell in line[1])


def _table(path: Path, lines: list[Line], start: int) -> Table:
    lines = [line for line in lines if "".join(line[1]).strip()]
    if lines and lines[0][0] < start:
        Row(path, f"line {start}", {}).warn("the table starts here, so the text above is skipped.")
    return Table(path, [line for line in lines if line[0] >= start])
