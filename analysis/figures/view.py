"""What a reader asked to see: which levels of each axis, in what order, under what names."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from listbias.analysis.naming import KEYS, NAMED, SYMBOLS, Record, column_title, keys_worth_naming
from listbias.analysis.stats.cells import natural_sort_key
from listbias.errors import InputError
from listbias.records import AXES, CELL

_MOST_LISTED = 12


@dataclass(frozen=True)
class View:
    levels: Mapping[str, list[Any]]  # all that the runs have on each axis, chosen or not
    where: Mapping[str, list[Any]] = field(default_factory=dict)
    rename: Mapping[Any, Any] = field(default_factory=dict)
    simulated: frozenset[str] = frozenset()  # the simulated models, if others are real
    facts: Mapping[str, Record] = field(default_factory=dict)  # what the runs know of each model
    placed: Sequence[str] = ()  # the axes that a figure was told where to put

    @classmethod
    def of(cls, cells: pl.DataFrame, manifests: Sequence[Record] = ()) -> "View":
        """All of `cells`. Numbers ascend; names come as the runs' experiments list them."""
        levels = {key: cells[key].unique().sort(nulls_last=True).to_list() for key in SYMBOLS}
        for axis in [axis for axis in AXES if axis.name in NAMED]:
            found = cells[axis.name].unique(maintain_order=True).to_list()
            entries = [x for run in manifests for x in (run["experiment"] or {}).get(axis.key, [])]
            names = [
                x if isinstance(x, str) else x.get("label") or x.get("id") or x["name"]
                for x in entries
            ]
            levels[axis.name] = [x for x in dict.fromkeys([*names, *found]) if x in found]
        marked = cells["model"].filter(cells["simulated"] & (not cells["simulated"].all()))
        facts = {
            model: of or {} for run in manifests for model, of in (run.get("models") or {}).items()
        }
        checkpoints = {of["checkpoint"] for of in facts.values() if of.get("checkpoint")}
        levels["checkpoint"] = sorted(checkpoints, key=natural_sort_key)
        return cls(levels, simulated=frozenset(marked), facts=facts)

    def asking(self, where: Mapping[str, Any] | None, rename: Mapping[Any, Any] | None) -> "View":
        for name, given in ("where", where), ("rename", rename):
            if not isinstance(given, Mapping | None):
                raise InputError(f"`{name}` must be a dict, as in {{'model': ...}}, not {given!r}.")
        several = {
            key: list(value)
            if isinstance(value, Iterable) and not isinstance(value, str)
            else [value]
            for key, value in (where or {}).items()
        }
        return replace(self, where=several, rename=rename or {})

    def select(self, table: pl.DataFrame, keys: Sequence[str] = CELL) -> pl.DataFrame:
        """The rows that `where` asks for on `keys`. A level that would be left out is an error."""
        wanted = {key: self.order(table, key) for key in keys if key in self.where}
        tests = {key: pl.col(key).is_in(some, nulls_equal=True) for key, some in wanted.items()}
        chosen = table.filter(True, *tests.values())
        for key, some in wanted.items():
            for level in [level for level in some if level not in chosen[key].unique().to_list()]:
                has = table.filter(pl.col(key).eq_missing(level))
                others = "; ".join(f"{k} {_listed(has[k])}" for k in wanted if k != key)
                raise InputError(
                    f"Nothing with {key} {_text(level)} matches the rest of `where`."
                    f" It has {others}. Choose among those."
                )
        return chosen

    def order(self, table: pl.DataFrame, key: str) -> list[Any]:
        """The levels of `key` to show."""
        found = table[key].unique(maintain_order=True).to_list()
        known = self.levels.get(key, found)
        if key not in self.where:
            return [level for level in dict.fromkeys([*known, *found]) if level in found]
        if not self.where[key]:
            raise InputError(f"`where` gives no {key}. Choose among {_listed(known)}.")
        return list(dict.fromkeys(self._find(key, one, known) for one in self.where[key]))

    def sort(self, table: pl.DataFrame, keys: Sequence[str] = KEYS) -> pl.DataFrame:
        ranks = []
        for key in [key for key in keys if key in table.columns and table.height]:
            levels = pl.Series(self.order(table, key), dtype=table[key].dtype)
            ranks.append(pl.col(key).replace_strict(levels, range(len(levels)), default=-1))
        return table.sort(ranks, maintain_order=True) if ranks else table

    def _find(self, key: str, wanted: Any, known: Sequence[Any]) -> Any:
        """A level may be given as it is, as a command line spells it, or by its new name."""
        for spell in (_text, lambda level: self.name(key, level)):
            for level in known:
                if _text(wanted) == spell(level):
                    return level
        with suppress(TypeError, ValueError):
            return known[known.index(float(wanted))]
        raise InputError(f"There is no {key} {_text(wanted)}. Choose among {_listed(known)}.")

    def renamed(self, key: str, value: Any) -> Any:
        """The new name that `rename` gives a level, under its axis or by itself; else None."""
        own = self.rename.get(key)
        names = {**(self.rename if isinstance(value, str) else {})}
        names |= own if isinstance(own, Mapping) else {}
        found = {_text(old): new for old, new in names.items() if not isinstance(new, Mapping)}
        return found.get(_text(value))

    def name(self, key: str, value: Any) -> str:
        """A level by itself: "0.5", or a model's name."""
        new = self.renamed(key, value)
        if new is None:
            new = column_title(value) if key == "measure" else value
        return _text(new) + " (simulated)" * (key == "model" and value in self.simulated)

    def level(self, key: str, value: Any) -> str:
        """A level among others: "T = 0.5", or a model's name."""
        if key in SYMBOLS and not isinstance(self.renamed(key, value), str):
            return f"{SYMBOLS[key]} = {self.name(key, value)}"
        return {"position": "Position {}", "size": "{}M parameters"}.get(key, "{}").format(
            self.name(key, value)
        )

    def describe(self, row: Record, keys: Iterable[str]) -> str:
        return ", ".join(dict.fromkeys(self.level(key, row[key]) for key in keys))

    def shared(self, cells: pl.DataFrame) -> str:
        """What all of `cells` have in common."""
        fixed = [key for key in keys_worth_naming(cells) if cells[key].n_unique() == 1]
        return self.describe(cells.row(0, named=True), fixed) if fixed else ""

    def title(self, usual: str, key: str = "") -> str:
        """An axis's title. `rename` may replace it, by its words or by the axis's name."""
        given = [self.rename.get(usual), self.rename.get(key)]
        return next((title for title in given if isinstance(title, str)), usual)


def _text(value: Any) -> str:
    return "default" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _listed(levels: Iterable[Any]) -> str:
    names = [_text(level) for level in dict.fromkeys(levels)]
    more = f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
    return ", ".join(names[:_MOST_LISTED]) + more


def choices(table: pl.DataFrame, keys: Iterable[str]) -> str:
    """What there is to choose from, for a message."""
    return "; ".join(f"{key} ({_listed(table[key])})" for key in keys)
