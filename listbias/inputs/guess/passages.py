"""Where a reranking set keeps its passages' text, titles, ids and grades, and its queries' ids."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from listbias.errors import InputError
from listbias.inputs.arrays import parse_array, parse_nested
from listbias.inputs.build.cases import case_ids
from listbias.inputs.build.grades import Qrels, to_number
from listbias.inputs.build.items import TEXT_KEYS
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.guess import names
from listbias.inputs.guess.names import last_name
from listbias.inputs.guess.shape import Shape
from listbias.inputs.rows import Row, column_key

FIELDS = ("relevance", "doc_ids", "titles")


def guess_passages(
    shape: Shape, fields: FieldMap, given: Mapping[str, Column], *, judged: bool = False
) -> FieldMap:
    """The map, with the `FIELDS` that the rows have. `judged` is true if qrels grade them."""
    lists = fields["items"].paths
    is_named = any(names.PASSAGES.fullmatch(last_name(path)) for path in lists)
    relevance = Column() if judged else _guess_relevance(shape, fields, is_named)
    relevance = given.get("relevance", relevance)
    doc_ids = _inner_key(shape, lists, [names.DOC_ID]) or _beside(shape, lists, names.DOC_IDS)
    if not (judged or is_named or relevance.paths or doc_ids or given.keys() & FIELDS):
        return fields
    if not doc_ids and (judged or relevance.paths):
        doc_ids = _inner_key(shape, lists, [re.compile("id")])
    titles = () if fields.native else _inner_key(shape, lists, [re.compile("title")])
    columns = {
        **fields.columns,
        "items": Column(_text_paths(shape, lists)),
        "titles": given.get("titles", Column(titles)),
        "doc_ids": given.get("doc_ids", Column(doc_ids)),
        "relevance": relevance,
    }
    return replace(fields, columns=columns, passages=True, lettered=False)


def guess_query_id(rows: Sequence[Row], shape: Shape, lists: Sequence[str], qrels: Qrels) -> Column:
    """The ids that the qrels know best. A row's number is none, as it may be off by one."""
    paths = [*shape.ids(), *nested_query_ids(shape, lists)]
    if not paths:
        raise InputError(
            f"{shape.file} has no query ids to match with {qrels.path}. "
            "Name them with --column id=PATH."
        )
    known = qrels.by_query.keys()
    return Column((max(paths, key=lambda path: len(known & case_ids(rows, [path]))),))


def nested_query_ids(shape: Shape, lists: Sequence[str]) -> list[str]:
    """Those within the query, or repeated in every passage."""
    within = [
        path
        for path in shape.paths
        if last_name(path) in names.IDS and last_name(path.rpartition(".")[0]) in names.QUESTIONS
    ]
    repeated = _inner_key(shape, lists[:1], [names.QUERY_ID])
    return within + [f"{lists[0]}[0]{path.removeprefix(lists[0])}" for path in repeated]


def _guess_relevance(shape: Shape, fields: FieldMap, is_named: bool) -> Column:
    lists = fields["items"].paths
    if len(lists) > 1 and names.POSITIVE.fullmatch(last_name(lists[0])):
        return Column(lists[:1])
    if paths := _inner_key(shape, lists, [re.compile("relevance")]):
        return Column(paths)
    if "relevance" in shape.columns and fields.native:
        return Column(("relevance",))
    # A `label` may also be a letter or a number to show, so it is a grade only among passages.
    for pattern in (names.RELEVANCE, re.compile("labels?"))[: 2 if is_named else 1]:
        paths = _inner_key(shape, lists, [pattern]) or _beside(shape, lists, pattern)
        if paths and _are_grades([v for path in paths for v in shape.values(path) if v]):
            return Column(paths)
    return Column()


def _are_grades(cells: Sequence[Any]) -> bool:
    """Whether they are lists of numbers that do more than count the places."""
    values = [list(cell.values()) if isinstance(cell, dict) else cell for cell in cells]
    lists = [
        [to_number(value) for value in cell if value is not None]
        for cell in (_as_list(value) for value in values)
    ]
    counts_places = all(cell == list(range(1, len(cell) + 1)) for cell in lists)
    return not counts_places and all(None not in cell for cell in lists)


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str) and (entries := parse_array(value.strip())) is not None:
        return entries
    return value if isinstance(value, list) else []


def _beside(shape: Shape, lists: Sequence[str], pattern: re.Pattern[str]) -> tuple[str, ...]:
    """The column of that name with a value for each item: a list as long, or an object."""
    for path in shape.unused(lists):
        if not pattern.fullmatch(last_name(path)):
            continue
        cells = shape.values(path)
        if any(isinstance(cell, dict) for cell in cells):
            return (path,)
        lengths = [[len(_as_list(cell)) for cell in shape.values(p)] for p in (path, *lists[:1])]
        alike = sum(len(set(pair)) == 1 and pair[0] > 1 for pair in zip(*lengths, strict=True))
        if 2 * alike > sum(map(bool, lengths[0])):
            return (path,)
    return ()


def _inner_key(
    shape: Shape, lists: Sequence[str], patterns: Iterable[re.Pattern[str]]
) -> tuple[str, ...]:
    """For each list, the path of its entries' key that matches the earliest pattern."""
    keys = _entry_keys(shape, lists)
    matches = (key for pattern in patterns for key in keys if pattern.fullmatch(last_name(key)))
    key = next(matches, None)
    return tuple(f"{path}.{key}" for path in lists) if key else ()


def _entry_keys(shape: Shape, lists: Sequence[str]) -> list[str]:
    """The keys of the lists' entries that hold no object, the outer ones first."""
    keys: dict[str, None] = {}
    for cell in (cell for path in lists for cell in shape.values(path)):
        for entry in map(parse_nested, cell if isinstance(cell, list) else ()):
            for key, value in entry.items() if isinstance(entry, dict) else ():
                # The keys of a tool's schema are its arguments, whatever they are called.
                if isinstance(value, dict) and names.DOCUMENT.fullmatch(last_name(column_key(key))):
                    keys |= {f"{column_key(key)}.{column_key(inner)}": None for inner in value}
                elif not isinstance(value, dict):
                    keys[column_key(key)] = None
    return sorted(keys, key=lambda key: key.count("."))


def _text_paths(shape: Shape, lists: tuple[str, ...]) -> tuple[str, ...]:
    """The lists themselves, unless their entries keep the text where no item's name is sought."""
    if len(lists) > 1 or not {"item", "name", *TEXT_KEYS}.isdisjoint(_entry_keys(shape, lists)):
        return lists
    return _inner_key(shape, lists, map(re.compile, names.PASSAGE_TEXTS)) or lists
