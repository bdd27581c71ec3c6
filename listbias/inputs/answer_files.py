"""Read right answers from a file other than that of the cases."""

from collections.abc import Sequence
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs import fields
from listbias.inputs.fields import Row, column_key
from listbias.inputs.rows import read_file
from listbias.inputs.shapes import Shape, case_fields_named
from listbias.inputs.tables import FileTable, read_csv


def read_answer_rows(path: Path, ids: Sequence[str]) -> list[Row | None]:
    """The row of `path` that answers each of the cases `ids`, or None where there is none."""
    keys = [column_key(case) for case in ids]
    case_keys = set(keys)
    rows = _read_rows(path, case_keys)
    fields.check_parsed(rows)
    if len(rows) == 1 and not case_keys.isdisjoint(rows[0].values):  # {id: answer, ...}
        answers = rows[0].values
        return [
            Row(path, f"id {key}", {"answer": answers[key]}) if key in answers else None
            for key in keys
        ]
    columns = Shape(rows).ids() if rows else []
    if not columns:
        if len(rows) != len(ids):
            raise InputError(
                f"{path} has {len(rows):,} answers for {len(ids):,} cases, and no ids to match "
                "them by. Give both files a column `id`."
            )
        return list(rows)
    by_id: dict[str, Row] = {}
    for row in rows:
        first = by_id.setdefault(row.text(columns[0]) or "", row)
        if first is not row:
            raise row.error(f"the id {row.text(columns[0])!r} repeats {first.place}. Keep one.")
    return [by_id.get(case) for case in ids]


def _read_rows(path: Path, ids: set[str]) -> list[Row]:
    def count_known(names: set[str]) -> int:
        return len(case_fields_named(names))

    content = read_file(path, count_known, lambda keys: "id" in keys or not ids.isdisjoint(keys))
    content = read_csv(path, content, count_known) if isinstance(content, str) else content
    if not isinstance(content, FileTable):
        return content
    if content.lines and not count_known(set(content.names)):
        first, cells = content.lines[0]
        header = ["answer"] if len(cells) == 1 else ["id", "answer"]
        content = FileTable(path, [(first, header), *content.lines])
    return content.rows(())
