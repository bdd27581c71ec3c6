"""The right answers, grades and groups of recorded requests, which only the user may name.

A logged reply may be the very bias that is audited.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.build import grades
from listbias.inputs.build.attributes import describe_items, read_case_groups, with_types
from listbias.inputs.build.grades import Qrels
from listbias.inputs.build.options import ItemList
from listbias.inputs.build.passages import read_doc_ids
from listbias.inputs.build.ratings import read_answer
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.guess import layout
from listbias.inputs.guess.cases import ANSWER_FIELDS, given_raters, match_answers
from listbias.inputs.guess.qrels import find_qrels
from listbias.inputs.guess.ratings import guess_answers
from listbias.inputs.read.files import read_file
from listbias.inputs.rows import Row
from listbias.records import Case

FIELDS = ("correct", "id", "relevance", "doc_ids", "group", "groups", "raters")


class AnswerKey:
    """What `--answers` and `--column` say of each request."""

    def __init__(self, answers: Path | None, flags: Mapping[str, str]) -> None:
        self._flags = flags
        self._qrels = find_qrels(answers, flags) if answers else None
        self._file = None if self._qrels else answers
        in_log = ("relevance", "doc_ids", "group", "groups", *(() if self._file else ANSWER_FIELDS))
        self._fields = FieldMap({name: Column.parse(flags.get(name, ""), ()) for name in in_log})
        self._id_paths = [flags["id"]] if "id" in flags else ["custom_id", "id"]
        # What to keep of an entry, beside its request
        self.paths = [*self._id_paths, *(p for name in in_log for p in self._fields[name].paths)]

    def id_of(self, row: Row) -> str | None:
        return next(filter(None, map(row.text, self._id_paths)), None)

    def apply(self, cases: list[Case], rows: Sequence[Row]) -> list[Case]:
        """The cases with their answers and grades. Each has a row, with the values at `paths`."""
        for name, column in self._fields.columns.items():
            if column.paths and all(row.get(path) is None for row in rows for path in column.paths):
                raise rows[0].error(f"no request has `{column.path}`. Check --column {name}=PATH.")
        cases = self._with_right_answers(self._with_groups(cases, rows), rows)
        if self._qrels:
            return self._with_qrels(cases, rows, self._qrels)
        return [
            grades.with_grades(case, grades.read_grades(row, _options(case), self._fields))
            for case, row in zip(cases, rows, strict=True)
        ]

    def _with_groups(self, cases: list[Case], rows: Sequence[Row]) -> list[Case]:
        """With the group of each case, and those of its items."""
        pairs = zip(cases, rows, strict=True)
        lists = [describe_items(row, _options(case), self._fields).items for case, row in pairs]
        groups = read_case_groups(rows, self._fields["group"])
        described = zip(cases, with_types(lists, rows[0].path), groups, strict=True)
        return [replace(case, items=items, group=group) for case, items, group in described]

    def _with_right_answers(self, cases: list[Case], rows: Sequence[Row]) -> list[Case]:
        by_id = {case.id: row for case, row in zip(cases, rows, strict=True)}
        if self._file:
            answer_rows = layout.named_answers(read_file(self._file, layout.ANSWERS))
            by_id, columns = match_answers(answer_rows, list(by_id), self._flags)
        else:
            columns = [self._fields["correct"]] if self._fields["correct"].paths else []
        raters = given_raters(list(by_id.values()), self._flags)
        if not (columns or raters):
            return cases
        answered = {case.id: (by_id[case.id], _options(case)) for case in cases if case.id in by_id}
        fields = FieldMap(
            guess_answers(list(answered.values()), columns, raters, prefer_text=False)
        )
        read = {case_id: read_answer(*pair, fields) for case_id, pair in answered.items()}
        return [
            replace(case, correct=correct, ratings=ratings)
            for case in cases
            for correct, ratings in [read.get(case.id, ((), ()))]
        ]

    def _with_qrels(self, cases: list[Case], rows: Sequence[Row], qrels: Qrels) -> list[Case]:
        """A request's id is its query's. Its line number is none, as it may be off by one."""
        if not any(map(self.id_of, rows)):
            raise InputError(
                f"{rows[0].path} has no query ids to match with {qrels.path}. "
                "Name them with --column id=PATH."
            )
        graded, listed = [], dict[str, list[str]]()
        for case, row in zip(cases, rows, strict=True):
            query, doc_ids = self.id_of(row) or "", read_doc_ids(row, _options(case), self._fields)
            listed.setdefault(query, []).extend(doc_ids)
            judged = grades.apply_grades(case.items, doc_ids, qrels.by_query.get(query, {}))
            graded.append(grades.with_grades(case, judged))
        grades.check_matches(qrels, listed)
        return graded


def _options(case: Case) -> ItemList:
    return ItemList(case.items, case.request.labels if case.request else ())
