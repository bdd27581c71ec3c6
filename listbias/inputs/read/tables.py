"""CSV, TSV and workbooks as rows, without any title above the table."""

import csv
import io
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median_high

from listbias.errors import InputError
from listbias.inputs.read.sheets import read_sheets
from listbias.inputs.rows import Row, column_key, log, repeated, to_row

Record = tuple[int, list[str]]  # the number of the line that it starts on, and its cells
CountKnown = Callable[[set[str]], int]  # how many of a record's cells are names of columns

_HEAD = 30  # how many records down a table may start
_WHOLE_LINE = "\0"  # the separator of a table of one column


def read_csv(path: Path, text: str, count_known: CountKnown, may_be_lines: bool) -> list[Row]:
    """Read delimited text, by the separator that gives the most known names or the evenest rows."""
    csv.field_size_limit(2**31 - 1)
    starts = {
        separator: _find_start(
            list(islice(_records(path, text[:200_000], separator), _HEAD)), count_known
        )
        for separator in ",\t;|"
    }
    separator = max(starts, key=starts.__getitem__)
    known, _, width, start = starts[separator]
    lines = list(enumerate(text.split("\n"), 1))
    # One known name beside a comma may be a phrase, such as "Name, in full".
    if may_be_lines and (width == 1 or known < (1 if separator == "\t" else 2)):
        return [to_row(path, f"line {number}", line) for number, line in lines if line.strip()]
    separator = separator if width > 1 else _WHOLE_LINE
    try:
        records = list(_records(path, text, separator, strict=True))
    except InputError:
        if separator not in ("\t", _WHOLE_LINE):
            raise
        # Many writers of these never quote, so a quotation mark is part of the text.
        records = [(number, line.split(separator)) for number, line in lines]
    return _rows_from(path, records, start)


def read_workbook(path: Path, count_known: CountKnown) -> list[Row]:
    """Read the sheet whose header has the most known names."""
    sheets = {name: list(enumerate(cells, 1)) for name, cells in read_sheets(path).items()}
    starts = {name: _find_start(sheet[:_HEAD], count_known) for name, sheet in sheets.items()}
    if not sheets:
        return []
    name = max(sheets, key=lambda name: starts[name][0])
    if len(sheets) > 1:
        log.warning("%s has several sheets, and only %r is read.", path, name)
    return _rows_from(path, sheets[name], starts[name][-1])


def header_names(rows: Sequence[Row]) -> list[str]:
    """The first row of a table, as names of columns. Rows that name their own fields have none."""
    first = rows[0].values if rows else {}
    is_table = all(key.isdecimal() and isinstance(cell, str) for key, cell in first.items())
    return [column_key(cell) for cell in first.values()] if is_table else []


def under_header(rows: Sequence[Row], known: Collection[str], *, short_rows: bool) -> list[Row]:
    """A table's rows, named by the first. `short_rows` lets them leave out their last fields."""
    if not (names := header_names(rows)):
        return list(rows)
    if len(used := [name for name in names if name in known]) > len(set(used)):
        raise rows[0].error(f"two columns are named {repeated(used)!r}. Rename one.")
    width = max((at for at, name in enumerate(names, 1) if name), default=0)
    named = []
    for row in rows[1:]:
        cells, fault = list(row.values.values()), None
        if width > 1 and column_key(str(cells[0])) == names[0] and header_names([row]) == names:
            continue  # the header again, where files were joined
        if any(str(cell).strip() for cell in cells[width:]) or (
            len(cells) < width and not short_rows
        ):
            fault = row.error(
                f"{len(cells)} fields, where {rows[0].place} has {width}. "
                "Give each column one field, in double quotes if it holds the separator."
            )
        values = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        named.append(Row(row.path, row.place, values, fault))
    return named


def _records(path: Path, text: str, separator: str, *, strict: bool = False) -> Iterator[Record]:
    lines = io.StringIO(text)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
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


def _find_start(head: list[Record], count_known: CountKnown) -> tuple[int, int, int, int]:
    """Where the table starts, as (known names, tie-breaker, width, line). Higher is likelier."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    headers = [
        (known, -number, len(cells), number)
        for at, (number, cells) in enumerate(head)
        if (known := count_known({column_key(cell) for cell in cells}))
        # Titles and notes end in an empty line, or are narrower than the table.
        and (at == 0 or not filled[at - 1] or max(filled[:at]) < filled[at])
    ]
    if headers or not any(filled):
        return max(headers, default=(0, 0, 1, 1))
    usual = median_high(filter(None, filled))
    number, cells = next(
        record for record, count in zip(head, filled, strict=True) if 2 * count > usual
    )
    return 0, sum(len(other) == len(cells) > 1 for _, other in head), len(cells), number


def _rows_from(path: Path, records: list[Record], start: int) -> list[Row]:
    records = [(number, cells) for number, cells in records if "".join(cells).strip()]
    if records and records[0][0] < start:
        log.warning(
            "%s, line %s: the table starts here, so the text above is skipped.", path, start
        )
    return [to_row(path, f"line {number}", cells) for number, cells in records if number >= start]
