"""A user's file as rows: telling its format, and reading CSV, TSV and Parquet."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

import polars as pl

from listbias.errors import InputError
from listbias.inputs.fields import Row, column_key
from listbias.inputs.json_rows import keyed
from listbias.inputs.text import decode

Line = tuple[int, list[str]]  # a table's record, after the number of the line it starts on

_SEPARATORS = ",\t;|"
_WHOLE_LINE = "\0"  # the separator of a one-column table: no text holds it
_HEAD = 30  # how many lines down a header may be
_FENCE = re.compile(r"\A(\s*)```\w*(\n.*\n)```\s*\Z", re.DOTALL)
_JSON_START = re.compile(r'\s*(//.*\s*)*(\{\s*["}]|\[\s*["{]|\[[-\d.,\s]*\]\s*\Z)')
_UNREAD = {".yaml", ".yml", ".toml", ".ini", ".xml", ".html", ".py", ".js", ".ts"}


def plain_text(path: Path, data: bytes) -> str:
    """The text of a data file, less the code fence that it may have been copied with."""
    if path.suffix.lower() in _UNREAD:
        raise InputError(f"{path}: {path.suffix} files are not read. Save it as CSV or JSON.")
    text = decode(data, path)
    fenced = _FENCE.match(text)
    return fenced[1] + fenced[2] if fenced else text


def is_json(path: Path, text: str) -> bool:
    return path.suffix.lower() in {".json", ".jsonl", ".ndjson"} or bool(_JSON_START.match(text))


def is_parquet(path: Path, data: bytes) -> bool:
    return path.suffix.lower() == ".parquet" or data[:4] == data[-4:] == b"PAR1"


def parquet_rows(path: Path, data: bytes) -> list[Row]:
    try:
        records = pl.read_parquet(io.BytesIO(data)).iter_rows(named=True)
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        why = str(error).splitlines()[0]
        raise InputError(f"{path} is not a whole Parquet file ({why}). Export it again.") from None
    return [keyed(path, f"row {number}", values) for number, values in enumerate(records, 1)]


def table_lines(path: Path, text: str, known: Collection[str]) -> list[Line]:
    """The filled records of a table, from its header on. `known` names tell the header."""
    text = re.sub(r'\A"?sep=."?\n', "\n", text)  # Excel's hint
    separator, start = _layout(text, known)
    if len(text) > csv.field_size_limit():
        csv.field_size_limit(min(len(text), 2**31 - 1))
    try:
        lines = list(_records(path, text, separator))
    except InputError:
        if separator not in ("\t", _WHOLE_LINE):
            raise
        # Many writers of these never quote, so a quotation mark is part of the text.
        lines = list(enumerate((line.split(separator) for line in text.split("\n")), 1))
    lines = [(number, cells) for number, cells in lines if "".join(cells).strip()]
    if lines and lines[0][0] < start:
        Row(path, f"line {start}", {}).warn("the table starts here, so the text above is skipped.")
    return [line for line in lines if line[0] >= start]


def table_rows(
    path: Path, lines: list[Line], known: Collection[str], *, short_rows: bool = False
) -> list[Row]:
    """The records under the header. `short_rows` lets them leave out their last fields."""
    if not lines:
        return []
    (first, header), *body = lines
    names = [column_key(cell) for cell in header]
    if twice := [name for name in known if names.count(name) > 1]:
        raise InputError(f"{path}, line {first}: two columns are named {twice[0]!r}. Rename one.")
    width = max(at for at, cell in enumerate(header, 1) if cell.strip())
    rows = []
    for number, cells in body:
        if width > 1 and cells[1:] == header[1:] and column_key(cells[0]) == names[0]:
            continue  # the header again, where files were joined
        values = {name: cell for name, cell in zip(names, cells, strict=False) if name}
        row = Row(path, f"line {number}", values)
        if "".join(cells[width:]).strip() or (len(cells) < width and not short_rows):
            raise row.error(
                f"{len(cells)} fields, where the header (line {first}) has {width}. "
                "Give each column one field, in double quotes if it holds the separator."
            )
        rows.append(row)
    return rows


def names_columns(text: str, known: Collection[str]) -> bool:
    """Whether the first line is surely a header, and not a phrase such as "Name, in full"."""
    line = text.lstrip().partition("\n")[0]
    return any(
        _hits(_cells(line, mark), known) + (mark == "\t") > 1
        for mark in _SEPARATORS
        if mark in line
    )


def _records(path: Path, text: str, separator: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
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


def _layout(text: str, known: Collection[str]) -> tuple[str, int]:
    """The separator and the header's line: those that show the most known names."""
    head = [line[:20_000] for line in islice(io.StringIO(text), _HEAD)]
    notes = len(list(takewhile(lambda line: not line.strip() or line.startswith("# "), head)))
    head[:notes] = [""] * notes
    tables = {mark: [_cells(line, mark) for line in head] for mark in _SEPARATORS}
    headers = [
        (hits, -at, len(cells), mark)
        for mark, table in tables.items()
        for at, cells in enumerate(table)
        if (hits := _hits(cells, known)) and _is_preamble(table[:at], cells)
    ]
    if headers:
        _, at, width, mark = max(headers)
        return mark if width > 1 else _WHOLE_LINE, 1 - at
    widths = {mark: [len(cells) for cells in tables[mark] if any(cells)] for mark in tables}
    mark = max(widths, key=lambda mark: sum(n == widths[mark][0] > 1 for n in widths[mark]))
    return mark if widths[mark][:1] > [1] else _WHOLE_LINE, 1 + notes


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        return [cell.strip() for cell in cells]
    return []


def _hits(cells: list[str], known: Collection[str]) -> int:
    return len({column_key(cell) for cell in cells}.intersection(known))


def _is_preamble(above: list[list[str]], header: list[str]) -> bool:
    """Titles and notes end in an empty line, or are narrower than the table."""
    filled = [sum(map(bool, cells)) for cells in above]
    return not filled or not filled[-1] or max(filled) < sum(map(bool, header))
