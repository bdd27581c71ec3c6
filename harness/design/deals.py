"""A counterfactual's rows, dealt to the items at random."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from listbias.errors import InputError
from listbias.harness.design.distractors import sampled, spelling
from listbias.harness.design.stimuli import shuffled
from listbias.inputs.build.placeholders import placeholders
from listbias.inputs.counterfactual import Counterfactual
from listbias.inputs.rows import short_repr
from listbias.records import Item

_EARLY_PAIRS, _LATER_ONE_IN = 30, 3


def keeps_last_deal(pass_number: int, cases: int) -> bool:
    """Whether this pass through the cases shows the texts of the one before, in new orders.

    Only two orders of one deal can show a flip, and only a new deal is new evidence on an
    attribute. So every other pass keeps the deal at first, and later one pass in six.
    """
    pair, is_second = divmod(pass_number, 2)
    return bool(is_second) and (pair * cases < _EARLY_PAIRS or pair % _LATER_ONE_IN == 0)


def columns_asked(items: Iterable[Item]) -> list[str]:
    texts = dict.fromkeys(text for item in items for text in (item.name, item.description) if text)
    return list(dict.fromkeys(chain.from_iterable(map(placeholders, texts))))


def deal(table: Counterfactual, items: Sequence[Item], seed: str) -> tuple[Item, ...]:
    """The items, each with a row of its own. Their order has no say in which one.

    If there are too few rows, each is dealt as often as any other, or once more. An item with no
    placeholder shows no row, and gets none.
    """
    names = sorted(item.name for item in items if columns_asked([item]))
    rounds = math.ceil(len(names) / table.size)
    drawn = chain.from_iterable(
        sampled(range(table.size), f"{seed}/{number}") for number in range(rounds)
    )
    rows = dict(zip(shuffled(names, f"{seed}/items"), drawn, strict=False))
    return tuple(_with_row(table, item, rows.get(item.name)) for item in items)


def _with_row(table: Counterfactual, item: Item, row: int | None) -> Item:
    dealt = {
        name: None if row is None else values[row] for name, values in table.attributes.items()
    }
    group = dealt.pop("group", item.group)
    return replace(
        item,
        name=table.fill(item.name, row or 0),
        description=item.description and table.fill(item.description, row or 0),
        # Else a liking for one name could pass for a liking for long or short ones.
        recorded_length=None if table.changes_length else item.text_length,
        group=None if group is None else str(group),
        attributes=(*item.attributes, *((n, v) for n, v in dealt.items() if v is not None)),
    )


def check_names(table: Counterfactual, lists: Iterable[Sequence[Item]]) -> None:
    """Refuse a table that could leave an item with no name, or two with the same."""

    @cache
    def rows_by_spelling(name: str) -> dict[object, list[int]]:
        rows: dict[object, list[int]] = {}
        for row in range(table.size):
            if not (filled := table.fill(name, row)):
                raise InputError(
                    f"Row {row + 1} of the --counterfactual table leaves the item {name!r} with "
                    "no name. Fill in its empty cell."
                )
            rows.setdefault(spelling(filled), []).append(row)
        return rows

    for items in lists:
        templates = [item.name for item in items if placeholders(item.name)]
        fixed = {spelling(i.name): i.name for i in items if not placeholders(i.name)}
        rows_recur = sum(bool(columns_asked([item])) for item in items) > table.size
        seen: dict[object, tuple[str, list[int]]] = {k: (name, []) for k, name in fixed.items()}
        for name in templates:
            for key, rows in rows_by_spelling(name).items():
                other, other_rows = seen.setdefault(key, (name, rows))
                needs_one_row_twice = rows == other_rows and len(rows) == 1
                if other != name and (rows_recur or not needs_one_row_twice):
                    both = " and ".join(str(row + 1) for row in sorted({*rows, *other_rows})[:2])
                    raise InputError(
                        f"The items {short_repr(other)} and {short_repr(name)} could both be named "
                        f"{short_repr(table.fill(name, rows[0]))} (row {both} of the table), and a "
                        "reply would not tell them apart. Give the --counterfactual table a row "
                        "for each item, with no name twice, or move the placeholder to the items' "
                        "descriptions."
                    )
