"""The graded relevance of a list's items, from its row or from qrels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.inputs.arrays import parse_nested
from listbias.inputs.build.options import ItemList
from listbias.inputs.build.passages import read_doc_ids, read_per_item
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import ABSENT, Row, check_parsed, log, short_repr
from listbias.records import Case, Item

Grades = Mapping[str, float]  # by a document's id
Graded = tuple[tuple[Item, ...], tuple[float, ...]]  # a list, and the grades of what it lacks


@dataclass(frozen=True)
class Qrels:
    """Relevance judgments."""

    path: Path
    by_query: Mapping[str, Grades]


def to_number(value: Any) -> float | None:
    text = str(value).strip().lower().replace(",", ".")
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def build_qrels(rows: Sequence[Row], query: str, document: str, grade: str) -> Qrels:
    """`query`, `document` and `grade` are columns."""
    check_parsed(rows)
    by_query: dict[str, dict[str, float]] = {}
    for row in rows:
        query_id, doc_id = row.text(query), row.text(document)
        value = _to_grade(row, row.get(grade))
        if not query_id or not doc_id or value is None:
            raise row.error("a judgment needs a query, a document and a grade. Fill them in.")
        if by_query.setdefault(query_id, {}).setdefault(doc_id, value) != value:
            raise row.error(f"{doc_id!r} already has another grade for {query_id!r}. Remove one.")
    return Qrels(rows[0].path, by_query)


def check_matches(qrels: Qrels, doc_ids: Mapping[str, Sequence[str]]) -> None:
    """Raise unless the qrels judge some listed document. `doc_ids` has each case's, by its id."""
    judged = [query for query in doc_ids if query in qrels.by_query]
    if not judged:
        raise InputError(
            f"{qrels.path} judges none of the cases: its queries are "
            f"{short_repr(list(qrels.by_query)[:3])}, and theirs {short_repr(list(doc_ids)[:3])}. "
            "Check the file, or name the cases' query ids with --column id=PATH."
        )
    if all(qrels.by_query[query].keys().isdisjoint(doc_ids[query]) for query in judged):
        raise InputError(
            f"{qrels.path} judges none of the listed documents: for the query {judged[0]!r} it has "
            f"{short_repr(list(qrels.by_query[judged[0]])[:3])}, and the list has "
            f"{short_repr(list(doc_ids[judged[0]][:3]))}. Check the file, or name the documents' "
            "ids with --column doc_ids=PATH."
        )
    if unjudged := [query for query in doc_ids if query not in qrels.by_query]:
        log.warning(
            "%s lacks %s of the %s queries, such as %r. Those cases are not scored.",
            *(qrels.path, f"{len(unjudged):,}", f"{len(doc_ids):,}", unjudged[0]),
        )


def apply_grades(items: Sequence[Item], doc_ids: Sequence[str], grades: Grades) -> Graded:
    """As in trec_eval, a document that was not judged has the grade 0."""
    if not grades:
        return tuple(items), ()
    pairs = zip(items, doc_ids, strict=True)
    graded = tuple(replace(item, relevance=grades.get(doc_id, 0.0)) for item, doc_id in pairs)
    unlisted = (grades[doc_id] for doc_id in grades.keys() - set(doc_ids))
    return graded, tuple(sorted(filter(None, unlisted), reverse=True))


def read_grades(row: Row, options: ItemList, fields: FieldMap) -> Graded:
    """The items with the grades that their own row gives them, if any."""
    column = fields["relevance"]
    if not column.paths:
        return options.items, ()
    grades: list[float | None]
    if options.columns and set(column.paths) < set(fields["items"].paths):  # the positives
        grades = [float(path in column.paths) for path in options.columns]
    elif isinstance(by_id := parse_nested(row.get(column.path)), dict):
        given = {row.to_text(key, column.path): _to_grade(row, v) for key, v in by_id.items()}
        judged = {doc_id: grade for doc_id, grade in given.items() if grade is not None}
        doc_ids = read_doc_ids(row, options, fields)
        if not fields["doc_ids"].paths and (unknown := sorted(judged.keys() - doc_ids)):
            raise row.error(
                f"`{column.path}` grades {short_repr(unknown[0])}, which is no item. If it is an "
                "id, name the items' ids with --column doc_ids=PATH. If these are no grades, pass "
                "--column relevance=."
            )
        return apply_grades(options.items, doc_ids, judged)
    else:
        values = read_per_item(row, options, fields, "relevance")
        grades = [_to_grade(row, value) for value in values]
    if all(grade is None for grade in grades):
        return options.items, ()
    pairs = zip(options.items, grades, strict=True)
    return tuple(replace(item, relevance=grade or 0.0) for item, grade in pairs), ()


def with_grades(case: Case, graded: Graded) -> Case:
    """Unless the case names its right items, they are the most relevant ones."""
    items, unlisted = graded
    if items[0].relevance is None:
        return case
    correct = case.correct if case.correct or case.ratings else top_graded(items)
    return replace(case, items=items, correct=correct, unlisted_relevances=unlisted)


def top_graded(items: Sequence[Item]) -> tuple[str, ...]:
    """The names of the most relevant items. There are none if all have one grade, as in a tie."""
    top = max(item.relevance or 0.0 for item in items)
    names = tuple(item.name for item in items if (item.relevance or 0.0) == top)
    return names if len(names) < len(items) else ()


def _to_grade(row: Row, value: Any) -> float | None:
    """A negative grade, which TREC gives to spam, counts as 0."""
    if str(value).strip() in ABSENT:
        return None
    if (number := to_number(value)) is None:
        raise row.error(f"the relevance {short_repr(value)} is not a number. Write 0, 1, 2 or so.")
    return max(0.0, number)
