"""How a file's answers are written.

A single answer is often ambiguous: 2 may be the second item, the third, or the item "2". So each
spelling is tried on the whole file.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.build.answers import right_places
from listbias.inputs.build.cases import MAX_SKIPPED_SHARE
from listbias.inputs.build.options import ItemList
from listbias.inputs.field_map import SPELLINGS, Column
from listbias.inputs.rows import Row

# For each row, the places that it names: none for a tie, and None if it makes no sense.
Reading = list[tuple[int, ...] | None]


def count_resolved(reading: Reading) -> int:
    return sum(map(bool, reading))


def guess_correct(
    answered: Sequence[tuple[Row, ItemList]],
    candidates: Sequence[Column],
    *,
    prefer_text: bool,
    field: str = "correct",
) -> Column:
    """The column and spelling of the right answers. `prefer_text` takes text if half are such."""
    readings: dict[Column, Reading] = {}
    for column in candidates:
        spellings = [column.spelling] if column.spelling else list(SPELLINGS)
        signs = {str(row.get(column.path)) for row, options in answered if len(options.items) == 2}
        if not column.spelling and {"-1", "1"} <= signs:
            spellings += ["-1,1", "1,-1"]
        for spelling in spellings:
            spelt = Column(column.paths, spelling)
            readings[spelt] = reading = [_places(*pair, spelt) for pair in answered]
            if prefer_text and count_resolved(reading) >= reading.count(None):
                break
    path = answered[0][0].path
    best = best_reading(path, field, readings)
    rivals = [
        c for c in readings if c.paths == best.paths and _contradicts(readings[c], readings[best])
    ]
    if rivals:
        most_bad = MAX_SKIPPED_SHARE * len(answered)
        usable = [column for column in (best, *rivals) if readings[column].count(None) <= most_bad]
        raise _ambiguity(path, field, usable or [Column()], [best])
    return best


def _places(row: Row, options: ItemList, column: Column) -> tuple[int, ...] | None:
    with suppress(InputError):
        return right_places(row, options, column)
    return None


def _contradicts(rival: Reading, best: Reading) -> bool:
    """Whether the rival explains a row that the best does not, and would change other answers."""
    pairs = list(zip(rival, best, strict=True))
    changes_answers = any(one and other and one != other for one, other in pairs)
    return changes_answers and any(one and not other for one, other in pairs)


def best_reading(path: Path, field: str, readings: Mapping[Column, Reading]) -> Column:
    """The reading that resolves the most rows. Raises if two tie and give different items."""
    most = max(map(count_resolved, readings.values()))
    best = [column for column, reading in readings.items() if count_resolved(reading) == most]
    # A position is only inferred, so it yields to the file's labels and to another column's text.
    if any(column.spelling == "label" for column in best):
        best = [column for column in best if column.spelling not in ("letter", "0", "1")]
    explicit = {column.paths for column in best if column.spelling not in ("0", "1")}
    best = [c for c in best if c.spelling not in ("0", "1") or not explicit - {c.paths}]
    named = {column: [places or () for places in readings[column]] for column in best}
    if rivals := [column for column in best if named[column] != named[best[0]]]:
        raise _ambiguity(path, field, [best[0], *rivals], best)
    return min(best, key=lambda column: readings[column].count(None))


def _ambiguity(path: Path, field: str, choices: list[Column], read: list[Column]) -> InputError:
    columns = " and ".join(dict.fromkeys(f"`{column.path}`" for column in read))
    flags = " or ".join(f"{c.flag(field)} ({c.meaning if c.paths else 'none'})" for c in choices)
    return InputError(
        f"{path}: the answers in {columns} are ambiguous, as they fit more than one reading. "
        f"Say which is meant, with {flags}."
    )
