"""The columns that describe a trial's items and case. They affect no reply, and so no trial id."""

from collections.abc import Sequence
from functools import cache

import polars as pl

from listbias.harness.design import distractors
from listbias.harness.design.experiment import Experiment, Pool
from listbias.harness.design.grid import Stimuli
from listbias.records import TRIALS, Item, Json, attribute_columns
from listbias.runs.store import Store

_COLUMNS = ["trial_id", "groups", "text_lengths", "attributes", "dealt", "case_group"]


def item_columns(pool: Pool, shown: Sequence[Item]) -> Json:
    dealt = list(pool.counterfactual.attributes) if pool.counterfactual else None
    return attribute_columns(shown) | {"dealt": dealt}


def update(experiment: Experiment, store: Store) -> None:
    """Give the stored trials of the experiment's pools the attributes that it names now."""
    for pool in experiment.pools:
        trials = store.stored_trials().filter(pool=pool.name)
        may_differ = pl.col("attributes").is_not_null() | pl.col("case_group").is_not_null()
        may_differ |= pl.col("text_lengths").is_null()  # stored before lengths were measured
        if not (_is_described(pool) or trials.select(may_differ.any()).collect().item()):
            continue
        rows = trials.select(*_COLUMNS, "case", "deal", "items").collect()
        columns = _described(experiment, pool, rows)
        if not columns.equals(rows.select(_COLUMNS)):
            store.update(columns)


def _is_described(pool: Pool) -> bool:
    """Whether it has anything that its trials' ids leave out."""
    has_attributes = any(item.attributes for items in pool.lists for item in items)
    return bool(has_attributes or pool.counterfactual or any(case.group for case in pool.cases))


def _described(experiment: Experiment, pool: Pool, rows: pl.DataFrame) -> pl.DataFrame:
    cases = {case.id: case for case in pool.cases}

    @cache
    def borrowed() -> dict[str, Item]:
        return {item.name: item for item in distractors.candidates(pool.lists)}

    described = []
    for trial_id, case_id, deal, names in rows["trial_id", "case", "deal", "items"].iter_rows():
        case = cases.get(case_id)
        own = {item.name: item for item in (case.items if case else pool.items)}
        items = tuple(own.get(name) or borrowed()[name] for name in names)
        shown = Stimuli(experiment, pool, len(items)).dealt(items, case_id, deal)
        described.append(
            item_columns(pool, shown) | {"trial_id": trial_id, "case_group": case and case.group}
        )
    return pl.DataFrame(described, {name: TRIALS[name] for name in _COLUMNS})
