"""Whether a file's right answers are several raters' votes, and how those are written."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from listbias.errors import InputError
from listbias.inputs.build.cases import MAX_SKIPPED_SHARE
from listbias.inputs.build.options import ItemList, flagged_indexes
from listbias.inputs.build.ratings import as_answer, read_ratings, read_votes
from listbias.inputs.field_map import Column
from listbias.inputs.guess import names
from listbias.inputs.guess.names import last_name
from listbias.inputs.guess.shape import Shape
from listbias.inputs.guess.spellings import guess_correct
from listbias.inputs.rows import ABSENT, Row, log

Answered = Sequence[tuple[Row, ItemList]]


def guess_answers(
    answered: Answered, candidates: Sequence[Column], raters: Column | None, *, prefer_text: bool
) -> dict[str, Column]:
    """The fields `correct` and `raters`, of which at most one is read.

    `candidates` may hold the right answers, and `raters` is what the user said of that field.
    """
    if raters is None and len(candidates) == 1 and _are_votes(answered, candidates[0]):
        raters = candidates[0]
    if raters and raters.paths:
        return {"correct": Column(), "raters": _with_spelling(answered, raters)}
    correct = guess_correct(answered, candidates, prefer_text=prefer_text) if candidates else None
    return {"correct": correct or Column(), "raters": Column()}


def find_raters(shape: Shape, answered: Answered, taken: Sequence[str]) -> Column:
    """The columns that are named as raters' are, and hold votes, not their names or scores."""
    free = shape.unused(taken)
    lists = [path for path in free if names.VOTES.fullmatch(last_name(path))]
    by_name = tuple(path for path in free if re.fullmatch(r"(rater|annotator)_(?!id$)\w+", path))
    found = [
        *(paths for paths in shape.series(names.RATER) if set(paths) <= set(free)),
        *([by_name] if len(by_name) > 1 else []),
        *((path,) for path in lists),
        *((f"{path}.{key}",) for path in lists for key in names.VOTE_KEYS),
    ]
    for column in map(Column, found):
        votes = _votes(answered, column)
        if not any(set(row) - ABSENT and len(row) > 1 for row, _ in votes):
            continue
        if _are_per_item(votes) and not _is_named_for_raters(column):
            continue
        try:
            spelt = _with_spelling(answered, column)
        except InputError as error:  # the file can do without right answers
            log.warning("%s Until then, the raters' votes are not read.", error)
            continue
        if _count_readable(answered, spelt) >= (1 - MAX_SKIPPED_SHARE) * len(answered):
            return spelt
    return Column()


def _are_votes(answered: Answered, column: Column) -> bool:
    """Whether the column of right answers holds votes, and not several right items."""
    if not (votes := _votes(answered, column)):
        return False
    several = [(row, options) for row, options in votes if len(row) > 1]
    are_flags = 2 * sum(  # a 0 or a 1 for each item
        len(row) == len(options.items) and flagged_indexes(row) is not None
        for row, options in several
    ) > len(several)
    if len(column.paths) > 1:
        by_position = column.spelling in ("0", "1") or bool(column.labels)
        return by_position or _is_named_for_raters(column) or not are_flags
    if not several or re.search("tool|function|call", column.path):  # one may be called twice
        return False
    if names.VOTES.fullmatch(last_name(column.path)) or _is_named_for_raters(column):
        return True
    return not are_flags and 2 * sum(len(set(row)) < len(row) for row, _ in votes) > len(votes)


def _votes(answered: Answered, column: Column) -> list[tuple[list[str], ItemList]]:
    votes = []
    for row, options in answered:
        with suppress(InputError):
            votes.append((read_votes(row, options, column), options))
    return votes


def _are_per_item(votes: Sequence[tuple[list[str], ItemList]]) -> bool:
    """Whether they may be the items' own marks, scores, counts or labels."""
    filled = [([vote for vote in row if vote not in ABSENT], options) for row, options in votes]
    filled = [(row, options) for row, options in filled if row]
    if 10 * sum(len(row) == len(options.items) for row, options in filled) < 9 * len(filled):
        return False
    is_number = re.compile(r"(?i)[-+.\d]+|true|false").fullmatch
    are_numbers = all(is_number(vote) for row, _ in filled for vote in row)
    return are_numbers or all(len(set(row)) == len(row) for row, _ in filled)


def _is_named_for_raters(column: Column) -> bool:
    return all(re.search("rater|annotator|labell?er", path) for path in column.paths)


def _with_spelling(answered: Answered, column: Column) -> Column:
    if column.spelling:
        return column
    votes = [
        (row, options, vote)
        for row, options in answered
        for of_row, _ in _votes([(row, options)], column)
        for vote in of_row
    ]
    if not votes:
        return Column(column.paths, "text")
    # As in PandaLM: the two answers are called 1 and 2, and a rarer 0 is a tie.
    counts = Counter(vote.removesuffix(".0") for *_, vote in votes if vote not in ABSENT)
    numbered = all([path[-1] for path in one.columns] == ["1", "2"] for _, one in answered)
    if numbered and counts.keys() == {*"012"} and counts["0"] < min(counts["1"], counts["2"]):
        return Column(column.paths, "1")
    answers = [(as_answer(row, column, vote)[0], options) for row, options, vote in votes]
    spelt = guess_correct(answers, [Column((column.path,))], prefer_text=False, field="raters")
    return Column(column.paths, spelt.spelling)


def _count_readable(answered: Answered, column: Column) -> int:
    """The rows whose votes all make sense, or 0 if no vote is for an item."""
    ratings = []
    for row, options in answered:
        with suppress(InputError):
            ratings.append(read_ratings(row, options, column))
    return len(ratings) if any(map(any, ratings)) else 0
