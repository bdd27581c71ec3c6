"""Right answers that are published apart from their cases."""

from collections.abc import Sequence
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs import fields
from listbias.inputs.fields import Row, column_key
from listbias.inputs.rows import read_file
from listbias.inputs.shapes import Shape, parts_named
from listbias.inputs.tables import Table, read_csv


def read_answer_rows(path: Path, ids: Sequence[str]) -> list[Row | None]:
    """The row of `path` that answers each of the cases `ids`, or None where there is none."""
    keys = [column_key(case) for case in ids]
    known = set(keys)
    rows = _rows(path, known)
    fields.check_parsed(rows)
    if len(rows) == 1 and not known.isdisjoint(rows[0].values):  # {id: answer, ...}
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
        if (first := by_id.setdefault(row.text(columns[0]) or "", row)) is not row:
            raise row.error(f"the id {row.text(columns[0])!r} repeats {first.place}. Keep one.")
    return [by_id.get(case) for case in ids]


def _rows(path: Path, ids: set[str]) -> list[Row]:
    def known(names: set[str]) -> int:
        return len(parts_named(names))

    found = read_file(path, known, lambda keys: "id" in keys or not ids.isdisjoint(keys))
    found = read_csv(path, found, known) if isinstance(found, str) else found
    if not isinstance(found, Table):
        return found
    if found.lines and not known(set(found.names)):
        first, cells = found.lines[0]
        found = Table(path, [(first, ["id", "answer"][-len(cells) :]), *found.lines])
    return found.rows(())
