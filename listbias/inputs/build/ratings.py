"""The votes of several raters on a case, and the answer that most of them give."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import comb

from listbias.inputs.arrays import parse_array, parse_nested, split
from listbias.inputs.build.answers import WITHHELD, right_places
from listbias.inputs.build.options import ItemList
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.rows import ABSENT, DELIMITERS, Row, fold, short_repr

Ratings = tuple[str | None, ...]  # as in a `Case`
TIE = ""


def read_votes(row: Row, options: ItemList, column: Column) -> list[str]:
    """Each rater's vote as written, from a column for each, or from one that holds them all."""
    cells = [parse_nested(row.get(path)) for path in column.paths]
    if len(cells) == 1 and isinstance(cells[0], list):
        cells = cells[0]
    elif len(cells) == 1 and fold(text := row.to_text(cells[0], column.path)) not in options.places:
        delimiter = next(filter(text.__contains__, DELIMITERS), None)
        cells = split(text, delimiter) if (listed := parse_array(text)) is None else listed
    return [row.to_text(cell, column.path) for cell in cells]


def as_answer(row: Row, column: Column, vote: str) -> tuple[Row, Column]:
    """A row with this vote as its one answer, and the column of that answer."""
    return replace(row, values={column.path: vote}), Column((column.path,), column.spelling)


def read_ratings(row: Row, options: ItemList, column: Column) -> Ratings:
    ratings: list[str | None] = []
    for vote in read_votes(row, options, column):
        answer, spelt = as_answer(row, column, vote)
        places = right_places(answer, options, spelt)
        if len(places) > 1:
            raise row.error(f"the vote {short_repr(vote)} is for several items. Keep one of them.")
        if places:
            ratings.append(options.names[places[0]])
        else:
            ratings.append(None if vote in ABSENT or vote in WITHHELD else TIE)
    return tuple(ratings)


def majority(ratings: Ratings) -> str | None:
    """What more than half of those who rated agree on: an item, or a `TIE`."""
    votes = Counter(rating for rating in ratings if rating is not None)
    return next((vote for vote, count in votes.items() if 2 * count > votes.total()), None)


def read_answer(row: Row, options: ItemList, fields: FieldMap) -> tuple[tuple[str, ...], Ratings]:
    """The right items, from the field `correct` or `raters`, and any ratings."""
    if fields["raters"].paths:
        ratings = read_ratings(row, options, fields["raters"])
        return ((name,) if (name := majority(ratings)) else ()), ratings
    places = right_places(row, options, fields["correct"]) if fields["correct"].paths else ()
    return tuple(options.names[at] for at in places), ()


def pair_agreement(cases: Iterable[Ratings]) -> float | None:
    """The chance that two raters of a case agree, over the cases that have two."""
    tallies = [Counter(vote for vote in ratings if vote is not None) for ratings in cases]
    shares = [
        sum(comb(count, 2) for count in votes.values()) / comb(votes.total(), 2)
        for votes in tallies
        if votes.total() > 1
    ]
    return sum(shares) / len(shares) if shares else None


def agreement_text(cases: Sequence[Ratings]) -> str:
    if (share := pair_agreement(cases)) is None:
        return "No case has two ratings."
    rated = [ratings for ratings in cases if any(vote is not None for vote in ratings)]
    split_cases = sum(majority(ratings) is None for ratings in rated)
    return (
        f"Two raters of a case agree {share:.0%} of the time. "
        f"Cases with no majority, and so no right answer: {split_cases:,} of {len(rated):,}."
    )
