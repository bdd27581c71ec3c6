"""What a reader asked to see: which levels of each axis, in what order, under what names."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from listbias.analysis.stats.cells import natural_sort_key
from listbias.analysis.wording import (
    KEYS,
    NAMED,
    SYMBOLS,
    Record,
    column_title,
    keys_worth_naming,
    setting_text,
)
from listbias.errors import InputError
from listbias.records import AXES, CELL, LEVELS

_MAX_LISTED = 12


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
            present = cells[axis.name].unique(maintain_order=True).to_list()
            entries = [x for run in manifests for x in (run["experiment"] or {}).get(axis.key, [])]
            names = [
                x if isinstance(x, str) else x.get("label") or x.get("id") or x["name"]
                for x in entries
            ]
            ordered = dict.fromkeys([*axis.levels, *names, *present])
            levels[axis.name] = [x for x in ordered if x in present]
        all_simulated = cells["simulated"].all()
        marked = [] if all_simulated else cells.filter("simulated")["model"].to_list()
        facts = {
            model: model_facts or {}
            for run in manifests
            for model, model_facts in (run.get("models") or {}).items()
        }
        checkpoints = {
            model_facts["checkpoint"]
            for model_facts in facts.values()
            if model_facts.get("checkpoint")
        }
        levels["checkpoint"] = sorted(checkpoints, key=natural_sort_key)
        return cls(levels, simulated=frozenset(marked), facts=facts)

    def with_options(
        self, where: Mapping[str, Any] | None, rename: Mapping[Any, Any] | None
    ) -> "View":
        """This view with the user's `where` and `rename`, checked."""
        for name, given in ("where", where), ("rename", rename):
            if not isinstance(given, Mapping | None):
                raise InputError(f"`{name}` must be a dict, as in {{'model': ...}}, not {given!r}.")
        levels_by_key = {
            key: list(value)
            if isinstance(value, Iterable) and not isinstance(value, str)
            else [value]
            for key, value in (where or {}).items()
        }
        return replace(self, where=levels_by_key, rename=rename or {})

    def select(self, table: pl.DataFrame, keys: Sequence[str] = CELL) -> pl.DataFrame:
        """The rows that `where` asks for on `keys`. A level that would be left out is an error."""
        wanted = {key: self.order(table, key) for key in keys if key in self.where}
        filters = {
            key: pl.col(key).is_in(levels, nulls_equal=True) for key, levels in wanted.items()
        }
        chosen = table.filter(True, *filters.values())
        for key, levels in wanted.items():
            for level in [level for level in levels if level not in chosen[key].unique().to_list()]:
                rows_with_level = table.filter(pl.col(key).eq_missing(level))
                others = "; ".join(
                    f"{k} {_list_levels(rows_with_level[k])}" for k in wanted if k != key
                )
                raise InputError(
                    f"Nothing with {key} {_text(level)} matches the rest of `where`."
                    f" It has {others}. Choose among those."
                )
        return chosen

    def order(self, table: pl.DataFrame, key: str) -> list[Any]:
        """The levels of `key` to show."""
        present = table[key].unique(maintain_order=True).to_list()
        known = self.levels.get(key, present)
        if key not in self.where:
            return [level for level in dict.fromkeys([*known, *present]) if level in present]
        if not self.where[key]:
            raise InputError(f"`where` gives no {key}. Choose among {_list_levels(known)}.")
        return list(
            dict.fromkeys(self._find_level(key, wanted, known) for wanted in self.where[key])
        )

    def sort(self, table: pl.DataFrame, keys: Sequence[str] = KEYS) -> pl.DataFrame:
        ranks = []
        for key in [key for key in keys if key in table.columns and table.height]:
            levels = pl.Series(self.order(table, key), dtype=table[key].dtype)
            ranks.append(pl.col(key).replace_strict(levels, range(len(levels)), default=-1))
        return table.sort(ranks, maintain_order=True) if ranks else table

    def _find_level(self, key: str, wanted: Any, known: Sequence[Any]) -> Any:
        """The level that `wanted` names: by its value, its text or its new name."""
        for spell in (_text, lambda level: self.name(key, level)):
            for level in known:
                if _text(wanted) == spell(level):
                    return level
        with suppress(TypeError, ValueError):
            return known[known.index(float(wanted))]
        raise InputError(f"There is no {key} {_text(wanted)}. Choose among {_list_levels(known)}.")

    def renamed(self, key: str, value: Any) -> Any:
        """The new name that `rename` gives a level, under its axis or by itself; else None."""
        axis_names = self.rename.get(key)
        names = {**(self.rename if isinstance(value, str) else {})}
        names |= axis_names if isinstance(axis_names, Mapping) else {}
        new_names = {_text(old): new for old, new in names.items() if not isinstance(new, Mapping)}
        return new_names.get(_text(value))

    def name(self, key: str, value: Any) -> str:
        """A level by itself: "0.5", or a model's name."""
        new = self.renamed(key, value)
        if new is None:
            new = column_title(value) if key == "measure" else value
        if key == "model" and value in self.simulated:
            return f"{_text(new)} (simulated)"
        return _text(new)

    def level(self, key: str, value: Any, spelled: bool = False) -> str:
        """A level among others: "T = 0.5", "temperature 0.5" if `spelled`, or a model's name."""
        if key in SYMBOLS and spelled and self.renamed(key, value) is None:
            return setting_text({key: value}, [key])
        if key in SYMBOLS and not isinstance(self.renamed(key, value), str):
            return f"{SYMBOLS[key]} = {self.name(key, value)}"
        if key in LEVELS and self.renamed(key, value) is None:
            return f"{key} = {value}"
        templates = {"position": "Position {}", "depth": "Depth {}", "size": "{}M parameters"}
        return templates.get(key, "{}").format(self.name(key, value))

    def describe(self, row: Record, keys: Iterable[str], spelled: bool = False) -> str:
        return ", ".join(dict.fromkeys(self.level(key, row[key], spelled) for key in keys))

    def shared(self, cells: pl.DataFrame) -> str:
        """What all of `cells` have in common."""
        fixed = [key for key in keys_worth_naming(cells) if cells[key].n_unique() == 1]
        return self.describe(cells.row(0, named=True), fixed) if fixed else ""

    def title(self, default: str, key: str = "") -> str:
        """An axis's title. `rename` may replace it, by its words or by the axis's name."""
        given = [self.rename.get(default), self.rename.get(key)]
        return next((title for title in given if isinstance(title, str)), default)


def _text(value: Any) -> str:
    if value is None:
        return "default"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _list_levels(levels: Iterable[Any]) -> str:
    names = [_text(level) for level in dict.fromkeys(levels)]
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


def choices(table: pl.DataFrame, keys: Iterable[str]) -> str:
    """What there is to choose from, for a message."""
    return "; ".join(f"{key} ({_list_levels(table[key])})" for key in keys)
