"""Whether a file of answers holds relevance judgments, and in which columns."""

from collections.abc import Mapping
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.build.grades import Qrels, build_qrels, to_number
from listbias.inputs.guess import names
from listbias.inputs.read.files import Expected, read_file
from listbias.inputs.read.tables import header_names, under_header
from listbias.inputs.read.trec import ITERATION, read_trec
from listbias.inputs.rows import Row, columns_of


def find_qrels(path: Path, flags: Mapping[str, str]) -> Qrels | None:
    """None if the file holds other answers. `flags` are the user's `--column`s."""
    qrels = _read_qrels(path)
    if qrels and flags.get("relevance"):
        raise InputError("Give the grades with --answers or --column relevance=PATH, not both.")
    return qrels


def _read_qrels(path: Path) -> Qrels | None:
    """TREC's four fields, or a table of query, document and grade."""
    if rows := read_trec(path):
        return build_qrels(rows, "1", "3", "4")
    expected = Expected(
        lambda cells: len(names.qrels_columns(cells)), lambda keys: bool(names.qrels_columns(keys))
    )
    rows = read_file(path, expected)
    if columns := names.qrels_columns(header_names(rows) or columns_of(rows)):
        rows = under_header(rows, columns, short_rows=False)
        return build_qrels(rows, *columns) if rows else None
    if 2 * sum(map(_is_trec_row, rows)) > len(rows):  # as a spreadsheet saves them
        return build_qrels(rows, "1", "3", "4")
    return None


def _is_trec_row(row: Row) -> bool:
    is_graded = to_number(row.get("4")) is not None and not row.get("5")
    return is_graded and bool(ITERATION.fullmatch(str(row.get("2")).strip()))
