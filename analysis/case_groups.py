"""Accuracy and flips for each group of cases, and the gaps between the groups.

The cases are taken for a sample. Each measure is computed from 0 to 1, with 1 the best, and is put
on its own scale last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from listbias.analysis import flips, intervals
from listbias.analysis.measures import ACCURACY, ACCURACY_CHANCE, MEASURES, NDCG, PICKS, RANKINGS
from listbias.analysis.ranking_scores import NDCG_CHANCE
from listbias.analysis.remedies import SliceTrials
from listbias.analysis.stats import gains, group_gaps
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.trials import COUNTED, RECURS, TIED, USABLE
from listbias.analysis.verdicts import Verdict
from listbias.analysis.verdicts import case_groups as rule
from listbias.records import CELL, Json, sort_keys

_GROUP = "case_group"
_GRADED = {"ndcg", "ndcg_given", "kendall_tau"}
_COMPARED = pl.col(_GROUP).is_not_null() & (pl.col("cases") >= rule.FEWEST_CASES)


@dataclass(frozen=True)
class CaseGroup:
    name: str | None  # None: the cases that have no group
    cases: int  # those that were asked
    unusable: float  # the share of its replies
    measures: dict[str, Estimate]  # "accuracy" and "flips", or "ndcg" and "kendall_tau"
    chances: dict[str, float]  # what guesses would score on each


@dataclass(frozen=True)
class CaseGroupGap:
    """The widest gap that is beyond chance, or else the widest of all.

    Its interval allows for choosing the two groups afterwards, and reaches up to any other pair's.
    """

    best: str
    worst: str
    size: Estimate
    groups: int  # how many had enough cases to be compared


@dataclass(frozen=True)
class CaseGroups:
    groups: tuple[CaseGroup, ...]
    gaps: dict[str, CaseGroupGap]  # by measure
    verdicts: dict[str, Verdict]  # by claim, such as "case_group_accuracy"


def compare(trials: pl.DataFrame, given: pl.DataFrame | None) -> CaseGroups | None:
    """For an audit. A score in the order as given has a gap too, but no verdict of its own."""
    if trials[_GROUP].n_unique() < 2:
        return None
    rows = list(_rows(trials, given))
    groups = []
    for name, cases, unusable in _totals(trials).select(_GROUP, "asked", "unusable").iter_rows():
        of_group = {row["measure"]: row for row in rows if row[_GROUP] == name}
        measures = {m: Estimate(r["value"], r["low"], r["high"]) for m, r in of_group.items()}
        chances = {measure: row["chance"] for measure, row in of_group.items()}
        groups.append(CaseGroup(name, cases, unusable, measures, chances))
    by_measure = {row["measure"]: row for row in rows}
    gaps = {
        measure: CaseGroupGap(row["best"], row["worst"], estimate(row, "gap"), row["groups"])
        for measure, row in by_measure.items()
        if row["gap"] is not None
    }
    verdicts = {
        rule.claim(measure): row["verdict"]
        for measure, row in by_measure.items()
        if not measure.endswith("_given")
    }
    return CaseGroups(tuple(groups), gaps, verdicts)


def by_cell(trials: pl.DataFrame) -> pl.DataFrame:
    """A row per cell, measure and group. Each repeats its measure's gap and verdict."""
    cells = trials.filter(pl.col(_GROUP).n_unique().over(CELL) > 1)
    cells = cells.sort(sort_keys(CELL), nulls_last=True, maintain_order=True)
    return _table(
        [
            dict(zip(CELL, cell, strict=True)) | row | {"simulated": of_cell["simulated"].any()}
            for cell, of_cell in cells.group_by(CELL, maintain_order=True)
            for row in _rows(of_cell)
        ]
    )


def by_remedy(
    tuning: SliceTrials, baseline: str, checking: SliceTrials | None = None
) -> pl.DataFrame | None:
    """As `by_cell`, for each slice and method, with the group's paired `change` from the baseline.

    `closed` is the share of the baseline's gap that the method closes, if that gap was found.
    """
    if tuning.reordered[_GROUP].n_unique() < 2:
        return None
    slices = {"tuning": tuning, "checking": checking}
    rows = [
        {"slice": name} | row
        for name, trials in slices.items()
        if trials is not None
        for row in _remedy_rows(trials, baseline)
    ]
    return _table(rows) if rows else None


def estimate(row: Json, name: str) -> Estimate:
    return Estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])


def _table(rows: Sequence[Json]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def _rows(trials: pl.DataFrame, given: pl.DataFrame | None = None) -> Iterator[Json]:
    """The measures that get a verdict share the error."""
    scores, totals = _case_scores(trials, given, "orders"), _totals(trials)
    claims = len({name.removesuffix("_given") for name in scores})
    for name, cases in scores.items():
        yield from _GroupComparison(name, cases, totals, claims).rows()


def _remedy_rows(trials: SliceTrials, baseline: str) -> Iterator[Json]:
    """Flips are between independent draws, and cases weigh alike, as in the rest of a fix."""

    def comparisons(method: str) -> dict[str, _GroupComparison]:
        reordered, given = trials.of([method])
        scores, totals = _case_scores(reordered, given, "draws"), _totals(reordered)
        return {
            name: _GroupComparison(name, cases.with_columns(weight=1.0), totals, len(scores))
            for name, cases in scores.items()
        }

    before = comparisons(baseline)
    for method in sorted(trials.reordered["method"].unique()):
        for measure, after in (before if method == baseline else comparisons(method)).items():
            base = None if method == baseline else before.get(measure)
            changes = base.changes(after) if base else {}
            closed = _columns("closed", base.share_closed(after) if base else None)
            for row in after.rows():
                change = _columns("change", changes.get(row[_GROUP]))
                yield {"method": method} | row | change | closed


def _totals(trials: pl.DataFrame) -> pl.DataFrame:
    return (
        trials.with_columns(unit=_case())
        .group_by(_GROUP)
        .agg(
            asked=pl.col("unit").n_unique(),
            unusable=(~USABLE & ~TIED).mean(),
            left_out=(~USABLE).mean(),
            tokens=(pl.col("input_tokens") + pl.col("output_tokens")).filter(COUNTED).mean(),
        )
        .sort(_GROUP, nulls_last=True)
    )


def _case() -> pl.Expr:
    """A log may name no cases, and then each block or trial is one."""
    return pl.coalesce("c" + pl.col("case"), intervals.unit())


def _case_scores(
    trials: pl.DataFrame, given: pl.DataFrame | None, pairs: str
) -> dict[str, pl.DataFrame]:
    """For each measure that the trials show: the cases' `score`, `chance`, `weight` and `draws`."""
    ranked = trials["ranked"].any() and not trials["any_count"].any()
    name, score, chance = (
        ("ndcg", NDCG, NDCG_CHANCE) if ranked else ("accuracy", ACCURACY, ACCURACY_CHANCE)
    )
    tables = {
        measure: rows.filter(COUNTED)
        .select(_GROUP, unit=_case(), score=score, chance=chance)
        .drop_nulls("score")
        .group_by(_GROUP, "unit", maintain_order=True)
        .agg(pl.mean("score", "chance"), weight=pl.len().cast(pl.Float64), draws=pl.len())
        for measure, rows in {name: trials, f"{name}_given": given}.items()
        if rows is not None and rows.height
    }
    if (answers := trials.filter(RECURS, USABLE)).height:
        tables["kendall_tau" if ranked else "flips"] = _agreements(answers, ranked, pairs)
    return {measure: cases for measure, cases in tables.items() if cases.height}


def _agreements(trials: pl.DataFrame, ranked: bool, pairs: str) -> pl.DataFrame:
    by = [_GROUP, *flips.BY_LENGTH]
    if ranked:
        questions = flips.by_question(trials, by, RANKINGS).with_columns(chance=0.5)
    else:
        questions = flips.with_chances(flips.by_question(trials, by, PICKS), trials, by)
    return pl.concat(
        group.select(
            _GROUP,
            unit="question",
            score=1 - pl.col(f"between_{pairs}"),
            chance=1 - pl.col("chance"),
            weight=pl.Series(flips.between(group, "orders").weights),
            draws=pl.col("between_orders_pairs"),
        )
        for group in questions.partition_by(_GROUP)
    ).drop_nulls("score")


class _GroupComparison:
    """The groups on one measure, from its table of `_case_scores` and from `_totals`."""

    def __init__(
        self, measure: str, cases: pl.DataFrame, totals: pl.DataFrame, claims: int
    ) -> None:
        self.measure, self.cases = measure, cases
        score, weight = {"score": pl.col("score")}, pl.col("weight")
        graded = score if measure in _GRADED else ()
        means = intervals.estimate(
            cases.lazy(), [_GROUP], score, weight, graded=graded, draws=pl.col("draws")
        )
        sizes = cases.group_by(_GROUP).agg(
            cases=pl.col("unit").n_unique(), chance=(pl.col("chance") * weight).sum() / weight.sum()
        )
        self.groups = (
            means.join(sizes, _GROUP, nulls_equal=True)
            .join(totals, _GROUP, nulls_equal=True)
            .sort(_GROUP, nulls_last=True)
        )
        self.verdict: Verdict = "too few trials"
        self.gap: CaseGroupGap | None = None  # from 0 to 1
        if (compared := self.groups.filter(_COMPARED)).height > 1:
            self._find_gap(compared, claims)

    def _find_gap(self, groups: pl.DataFrame, claims: int) -> None:
        rates, low, high, chances, left_out = (
            groups[name].to_numpy()
            for name in ("score", "score_low", "score_high", "chance", "left_out")
        )
        if self.measure not in ("flips", "kendall_tau"):  # a score counts unusable replies too
            left_out = np.zeros_like(left_out)
        lows, highs = group_gaps.pairwise(rates, low, high, claims)
        self.verdict, best, worst = rule.gap(rates, lows, highs, chances, left_out)
        size = group_gaps.gap_between(rates, lows, highs, best, worst)
        self.gap = CaseGroupGap(groups[_GROUP][best], groups[_GROUP][worst], size, groups.height)

    def rows(self) -> Iterator[Json]:
        shared = dict.fromkeys(["best", "worst", "groups"]) | _columns("gap", None)
        if gap := self.gap:
            size = Estimate(*(abs(self._reported_change(x)) for x in astuple(gap.size)))
            shared = {"best": gap.best, "worst": gap.worst, "groups": gap.groups}
            shared |= _columns("gap", size)
        for group in self.groups.iter_rows(named=True):
            value, *limits = map(self._reported, astuple(estimate(group, "score")))
            yield {
                "measure": self.measure,
                **{name: group[name] for name in (_GROUP, "cases", "unusable", "tokens")},
                "value": value,
                "low": min(limits),
                "high": max(limits),
                "chance": self._reported(group["chance"]),
                **shared,
                "verdict": self.verdict,
            }

    def changes(self, after: "_GroupComparison") -> dict[str | None, Estimate]:
        """Each group's, on the measure's own scale."""
        changes = {}
        for (name,), cases in self._paired(after).group_by(_GROUP):
            if change := gains.mean(cases["change"].to_numpy()):
                value, *limits = map(self._reported_change, astuple(change))
                changes[name] = Estimate(value, min(limits), max(limits))
        return changes

    def share_closed(self, after: "_GroupComparison") -> Estimate | None:
        """Of the gap between this baseline's best group and its worst."""
        if not (gap := self.gap) or self.verdict != "found":
            return None
        paired, alpha = self._paired(after), 2 * group_gaps.pair_error(gap.groups)
        best, worst = (
            gains.mean(paired.filter(case_group=name)["change"].to_numpy(), alpha)
            for name in (gap.best, gap.worst)
        )
        return group_gaps.share_closed(gap.size, worst, best) if best and worst else None

    def _paired(self, after: "_GroupComparison") -> pl.DataFrame:
        both = self.cases.join(
            after.cases, [_GROUP, "unit"], nulls_equal=True, maintain_order="left"
        )
        return both.select(_GROUP, change=pl.col("score_right") - pl.col("score"))

    def _reported_change(self, change: float) -> float:
        return self._reported(change) - self._reported(0)

    def _reported(self, share: float) -> float:
        if self.measure == "flips":
            return float(1 - share)
        return float(MEASURES[self.measure.removesuffix("_given")].reported(share))


def _columns(name: str, value: Estimate | None) -> Json:
    ends = astuple(value) if value else [None] * 3
    return dict(zip([name, f"{name}_low", f"{name}_high"], ends, strict=True))
