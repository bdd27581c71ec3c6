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

NumberedRecord = tuple[int, list[str]]  # a record, after the number of the line that it starts on
CountKnown = Callable[[set[str]], int]  # how many of a record's cells are names of columns

_HEADER_SEARCH_DEPTH = 30  # how many records down a header may be
_WHOLE_LINE = "\0"  # the separator of a table of one column


@dataclass(frozen=True)
class FileTable:
    path: Path
    lines: list[NumberedRecord]

    @property
    def names(self) -> list[str]:
        return [column_key(cell) for cell in self.lines[0][1]] if self.lines else []

    def rows(self, known: Collection[str], *, short_rows: bool = False) -> list[Row]:
        """The records under the header. `short_rows` lets them leave out their last fields."""
        if not self.lines:
            return []
        (first, header), *body = self.lines
        names = self.names
        if repeated := [name for name in known if names.count(name) > 1]:
            header_row = Row(self.path, f"line {first}", {})
            raise header_row.error(f"two columns are named {repeated[0]!r}. Rename one.")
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

    def numbered(self) -> "FileTable":
        """The table as one without a header, whose columns are named 1, 2, 3 and so on."""
        first, cells = self.lines[0]
        width = max(at for at, cell in enumerate(cells, 1) if cell.strip())
        return FileTable(self.path, [(first, [str(at + 1) for at in range(width)]), *self.lines])


def read_csv(path: Path, text: str, count_known: CountKnown) -> FileTable:
    """Read delimited text, by the separator that gives the most known names or the evenest rows."""
    text = re.sub(r'\A"?sep=."?\n', "\n", text)  # Excel's hint
    csv.field_size_limit(2**31 - 1)
    heads = {
        separator: list(
            islice(_read_records(path, text[:200_000], separator), _HEADER_SEARCH_DEPTH)
        )
        for separator in ",\t;|"
    }
    separator = max(heads, key=lambda separator: _find_header(heads[separator], count_known))
    *_, width, start = _find_header(heads[separator], count_known)
    separator = separator if width > 1 else _WHOLE_LINE
    try:
        lines = list(_read_records(path, text, separator, strict=True))
    except InputError:
        if separator not in ("\t", _WHOLE_LINE):
            raise
        # Many writers of these never quote, so a quotation mark is part of the text.
        lines = list(enumerate((line.split(separator) for line in text.split("\n")), 1))
    return _table_from(path, lines, start)


def read_workbook(path: Path, count_known: CountKnown) -> FileTable:
    """Read the sheet whose header has the most known names."""
    book = fastexcel.read_excel(read_bytes(path))
    sheets = {}
    for name in book.sheet_names:
        frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if frame.height:
            sheets[name] = list(enumerate(map(list, frame.fill_null("").rows()), 1))
    if not sheets:
        return FileTable(path, [])
    name = max(
        sheets, key=lambda name: _find_header(sheets[name][:_HEADER_SEARCH_DEPTH], count_known)[0]
    )
    if len(sheets) > 1:
        log.warning("%s has several sheets, and only %r is read.", path, name)
    return _table_from(
        path, sheets[name], _find_header(sheets[name][:_HEADER_SEARCH_DEPTH], count_known)[-1]
    )


def _read_records(
    path: Path, text: str, separator: str, *, strict: bool = False
) -> Iterator[NumberedRecord]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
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


def _find_header(head: list[NumberedRecord], count_known: CountKnown) -> tuple[int, int, int, int]:
    """The likeliest header, as (known names, tie-breaker, width, line number). Higher is better."""
    head = list(
        dropwhile(lambda line: not _count_filled(line) or line[1][0].startswith("# "), head)
    )
    if not head:
        return 0, 0, 0, 1
    filled = [_count_filled(line) for line in head]
    headers = [
        (hits, -number, len(cells), number)
        for at, (number, cells) in enumerate(head)
        if (hits := count_known({column_key(cell) for cell in cells}))
        # Titles and notes end in an empty line, or are narrower than the table.
        and (at == 0 or not filled[at - 1] or max(filled[:at]) < filled[at])
    ]
    number, cells = head[0]
    even = sum(len(line[1]) == len(cells) > 1 for line in head if _count_filled(line))
    return max(headers, default=(0, even, len(cells), number))


def _count_filled(line: NumberedRecord) -> int:
    return sum(bool(cell.strip()) for cell in line[1])


def _table_from(path: Path, lines: list[NumberedRecord], start: int) -> FileTable:
    lines = [line for line in lines if "".join(line[1]).strip()]
    if lines and lines[0][0] < start:
        Row(path, f"line {start}", {}).warn("the table starts here, so the text above is skipped.")
    return FileTable(path, [line for line in lines if line[0] >= start])
