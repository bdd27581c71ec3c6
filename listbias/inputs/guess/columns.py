"""The columns that the user named, and what may be said of the others."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from listbias.errors import InputError
from listbias.inputs.arrays import QUOTED_START, parse_array, parse_nested
from listbias.inputs.field_map import Column
from listbias.inputs.guess.names import similar_column
from listbias.inputs.rows import DELIMITERS, Row, column_key, columns_of, path_steps, short_repr


def given_columns(rows: Sequence[Row], flags: Mapping[str, str]) -> dict[str, Column]:
    """The column that the user gave for each field, which some row must have."""
    present = columns_of(rows)
    given = {field: Column.parse(text, present) for field, text in flags.items()}
    for field, column in given.items():
        for path in column.paths:
            if path not in present and all(row.get(path) is None for row in rows):
                raise missing_column(rows, field, path, present)
    return given


def missing_column(rows: Sequence[Row], field: str, path: str, free: Sequence[str]) -> InputError:
    hint = similar_column(path, free) or similar_column(field, free) or "PATH"
    return InputError(
        f"{rows[0].path} has no column {path!r}, only {short_repr(columns_of(rows))}. "
        f"Name the right one, as in --column {field}={hint}."
    )


def top_level_names(flags: Iterable[str]) -> set[str]:
    """The names at the top of a row that these texts of `--column FIELD=TEXT` may refer to."""
    names = set()
    for text in flags:
        paths = text.partition(":")[0].split(",")
        names |= {column_key(text), *(path_steps(path)[0] for path in paths)}
    return {name for name in names if not re.fullmatch(r"[\d,_ ]*(:.*)?", name)}


def warn_of_unread(rows: Sequence[Row], fields: Iterable[str], unread: Sequence[str]) -> None:
    """Warn of each unread column that may hold one of `fields`."""
    for field in fields:
        similar = similar_column(field, unread)
        if row := next((r for r in rows if similar in r.values and field not in r.values), None):
            row.warn(
                f"{similar!r} is not read. If it is the `{field}`, pass --column {field}={similar}."
            )


def guess_delimiter(rows: Sequence[Row], columns: Iterable[str], hint: str) -> str | None:
    """The delimiter of the entries of `columns`: the one that occurs in the most cells."""
    texts = [
        (row, text)
        for column in columns
        for row in rows
        if isinstance(value := parse_nested(row.get(column)), str)
        and not QUOTED_START.match(text := value.strip())
        and parse_array(text) is None
    ]
    counts = Counter(mark for _, text in texts for mark in DELIMITERS if mark in text)
    ranked = counts.most_common(2)
    if len(ranked) == 2 and ranked[0][1] == ranked[1][1]:
        (first, _), (second, _) = ranked
        row, text = next((row, text) for row, text in texts if first in text)
        raise row.error(f"{short_repr(text)} could be split at {first!r} or at {second!r}. {hint}")
    return ranked[0][0] if ranked else None
