"""Whether a file of answers holds relevance judgments, and in which columns."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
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
    """TREC's four fields, a table of query, document and grade, or a JSON object of queries."""
    if rows := read_trec(path):
        return build_qrels(rows, "1", "3", "4")
    expected = Expected(
        lambda cells: len(names.qrels_columns(cells)), lambda keys: bool(names.qrels_columns(keys))
    )
    rows = read_file(path, expected)
    if columns := names.qrels_columns(header_names(rows) or columns_of(rows)):
        rows = under_header(rows, columns, short_rows=False)
        if names.last_name(columns[2]) == "score":
            _refuse_scores(rows, columns[2])
        return build_qrels(rows, *columns) if rows else None
    # {query: {document: grade}}, as pytrec_eval takes them
    if columns_of(rows) == ["key", "value"] and all(isinstance(r.get("value"), dict) for r in rows):
        rows = [
            replace(row, values={"query": row.get("key"), "document": doc_id, "grade": grade})
            for row in rows
            for doc_id, grade in row.get("value").items()
        ]
        if not rows or any(to_number(row.get("grade")) is None for row in rows):
            return None
        _refuse_scores(rows, "grade")
        return build_qrels(rows, "query", "document", "grade")
    if 2 * sum(map(_is_trec_row, rows)) > len(rows):  # as a spreadsheet saves them
        return build_qrels(rows, "1", "3", "4")
    return None


def _refuse_scores(rows: Sequence[Row], column: str) -> None:
    """A retriever's run is saved in the same shapes as qrels, but its scores are not whole."""
    for row in rows:
        if not (to_number(row.get(column)) or 0.0).is_integer():
            raise row.error(
                f"{row.get(column)} looks like a retriever's score, which is no judgment. Give "
                "--answers the qrels. If it is a grade, put it in a column `relevance`."
            )


def _is_trec_row(row: Row) -> bool:
    is_graded = to_number(row.get("4")) is not None and not row.get("5")
    return is_graded and bool(ITERATION.fullmatch(str(row.get("2")).strip()))
