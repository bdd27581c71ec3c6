"""The rule by which `fix` recommends a remedy, from the tables of `remedies.compare`."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from listbias.analysis.evenness import CANDIDATES, GIVEN, ONE_ORDER, ORDER_SET, SHUFFLE
from listbias.analysis.remedies import OrderEffects
from listbias.analysis.stats import gains
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.stats.gate import LEAST_USABLE
from listbias.records import Json

# The column that holds each kind of gain.
_GAINS = {
    "accuracy": "accuracy_given_change",
    "ndcg": "ndcg_given_change",
    "flips": "flips_fall",
    "swaps": "swaps_fall",
    "answers": "usable_change",
}
LETTERS = "letters"
CLEARLY_MORE_EVEN = 0.03  # of object TV, for a set to displace one order, or shuffling either
_USABLE_LOSS = 0.05  # the most that an even order may cost in usable replies
FEW_CASES = 10  # of a slice: so few seldom show a gain, and their rates say little
_ENDS = "", "_low", "_high"


def has_few_cases(cases: tuple[int, int]) -> bool:
    """`cases` are those of the first round and of the final check. A plain list has none."""
    return 0 < cases[0] < FEW_CASES


def with_gains(
    table: pl.DataFrame,
    baseline: str,
    candidates: Collection[str],
    frozen: Collection[str],
    margin: float,
) -> pl.DataFrame:
    """Add each method's `gain`, whether it is `eligible`, and whether that gain is `measured`.

    `gain_in` says what the gain is:

        accuracy  its rise in the order as given
        ndcg      the same for rankings
        flips     their fall, where no case has a right answer
        swaps     the same for rankings: the share of pairs that two of them order differently
        answers   or else the rise of usable ones in the order as given, if that is clearer

    The `frozen` methods ignore the order that they are given, so their flips prove nothing.
    """
    least_usable, rows = table.filter(method=baseline)["usable"].item() - margin, []
    for row in table.iter_rows(named=True):
        row["frozen"] = row["method"] in frozen
        row["gain_in"], may_win = _kind_of_gain(row, least_usable)
        row |= {f"gain{end}": row[_GAINS[row["gain_in"]] + end] for end in _ENDS}
        row["eligible"] = (
            may_win
            and row["method"] in candidates
            and row["gain"] is not None
            and row["usable"] >= LEAST_USABLE
        )
        rows.append(row | {"measured": row["eligible"] and gain_of(row).measured(margin)})
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def _kind_of_gain(row: Json, least_usable: float) -> tuple[str, bool]:
    """And whether the method may win by it."""
    if row["score"]:
        return row["score"], row["over_chance_low"] > 0
    # Flips are among usable replies, so giving none to the hard cases would cut them.
    by_flips = row["usable"] >= least_usable and not row["frozen"]
    rival = row[row["distance"] + "_fall_low"] if by_flips else None
    if (row["usable_change"] or 0) > 0 and (rival is None or row["usable_change_low"] > rival):
        return "answers", True
    return row["distance"], by_flips


def gain_of(row: Json) -> gains.Gain:
    """Of an `eligible` row."""
    over_random = f"{row['score']}_change" if row["score"] else "gain"
    given, random = (
        Estimate(*(row[name + end] for end in _ENDS)) for name in ("gain", over_random)
    )
    return gains.Gain(given, random, row["calls"])


def order_matters(effects: OrderEffects) -> bool:
    """Whether the baseline favours some places, flips more between orders than between runs, or
    is more or less accurate in the order as given.
    """
    signs = effects.position_tv, effects.excess_flips, effects.accuracy_change
    worse_as_given = effects.accuracy_change and effects.accuracy_change.high < 0
    return (
        effects.flips_without_noise
        or bool(worse_as_given)
        or any(sign.low > 0 for sign in signs if sign)
    )


def winner(tuning: pl.DataFrame, order_matters: bool, scoring: Collection[str]) -> str | None:
    """Where the order does not matter, a remedy that samples can do no more than cut noise.

    A remedy must be ahead of `letters`, the simple alternative, or that wins in its place.
    """
    may_win = pl.col("method").is_in(list(scoring)) | (pl.col("gain_in") == "answers")
    eligible = tuning.filter("eligible", may_win | order_matters)
    gained = {row["method"]: gain_of(row) for row in eligible.iter_rows(named=True)}
    if not (best := gains.winner(gained)):
        return None
    simple = eligible.filter(remedy=LETTERS)["method"].to_list()
    return max([*simple, best], key=lambda method: gained[method].merit)  # of equals, the first


@dataclass(frozen=True)
class OrderDecision:
    """Whether to even out the picks from a plain list, from the table of `evenness.compare`."""

    table: pl.DataFrame
    has_question: bool  # the user's own words come with the list, so an item may be the best
    rival: str | None  # the remedy that was confirmed by another gain, if any
    rival_adds_answers: bool = False
    may_win: bool = True  # false where the user asked to compare only other remedies
    of_tools: bool = False  # the items are definitions of tools, which seldom all do one job

    def row(self, name: str) -> Json:
        return self.table.filter(orders=name).row(0, named=True)

    @property
    def fixed(self) -> str:
        """One order, unless the set is clearly more even."""
        return self._simplest([ONE_ORDER, ORDER_SET]) or ONE_ORDER

    @property
    def evenest(self) -> str | None:
        """What is shown to be more even than the order as given: `fixed`, or else shuffling."""
        least_usable = max(self.row(GIVEN)["usable"] - _USABLE_LOSS, LEAST_USABLE)
        gained = self.table.filter(pl.col("gain_low") > 0, pl.col("usable") >= least_usable)
        return self._simplest([name for name in (self.fixed, SHUFFLE) if name in gained["orders"]])

    @property
    def may_have_best(self) -> bool:
        """Whether the model's preference, which shuffling lays bare, may be a right answer.

        With a question any preference may be. Without, one that is over halfway to unanimous.
        """
        row = self.row(SHUFFLE)
        if row["object_tv"] is None:
            return False
        dominant = row["top_rate"] > (1 + row["fair_rate"]) / 2
        return bool(dominant or (self.has_question and row["object_tv_low"] > 0))

    @property
    def remedy(self) -> str | None:
        yields = self.rival and (self.has_question or self.rival_adds_answers)
        if not self.evenest or self.may_have_best or yields or not self.may_win:
            return None
        return "shuffle" if self.evenest == SHUFFLE else "even"

    @property
    def needs_questions(self) -> bool:
        """Whether its remedy is probably not what the user is after."""
        return bool(self.remedy) and self.of_tools and not self.has_question

    def _simplest(self, names: Collection[str]) -> str | None:
        tvs = dict(self.table["orders", "object_tv"].drop_nulls().rows())
        known = [name for name in CANDIDATES if name in names and name in tvs]
        least = min((tvs[name] for name in known), default=0)
        return next((name for name in known if tvs[name] <= least + CLEARLY_MORE_EVEN), None)


@dataclass(frozen=True)
class FixDecision:
    """In each table the first row is the baseline. In `checking` the second is the winner."""

    tuning: pl.DataFrame
    winner: str | None  # the method that led in `tuning`
    checking: pl.DataFrame | None
    order_matters: bool
    margin: float
    cases: tuple[int, int]  # in each slice

    @property
    def remedy(self) -> str | None:
        confirmed = self.checking is not None and self.checking["measured"][1]
        return str(self.last_table["remedy"][1]) if confirmed else None

    @property
    def last_table(self) -> pl.DataFrame:
        return self.tuning if self.checking is None else self.checking

    @property
    def inconclusive(self) -> bool:
        """Whether no reply of the model was usable, so that nothing was measured."""
        asked = self.tuning.filter(pl.col("remedy") != "random")
        return not (asked["usable"].sum() or asked["usable_given"].sum())

    @property
    def leader(self) -> Json | None:
        """The best eligible row of the last table."""
        rows = self.last_table.filter("eligible").iter_rows(named=True)
        return max(rows, key=lambda row: gain_of(row).merit, default=None)

    @property
    def dearer_rival(self) -> str | None:
        """The remedy that gained most in `tuning`, if the winner was preferred for its calls."""
        rows = {row["method"]: row for row in self.tuning.filter("eligible").iter_rows(named=True)}
        if self.winner not in rows:
            return None
        best = max(rows.values(), key=lambda row: gain_of(row).merit)
        return str(best["remedy"]) if best["calls"] > rows[self.winner]["calls"] else None

    @property
    def growth(self) -> float | None:
        """Of the data, to settle the leader's gain. Only one above the margin is worth that."""
        leader = self.leader
        if not leader or leader["measured"] or not (self.order_matters or self.winner):
            return None
        gain = gain_of(leader)
        worthwhile = min(gain.over_given.value, gain.merit) > self.margin
        return (
            gain.growth(self.margin, self.cases[self.checking is not None]) if worthwhile else None
        )

    @property
    def cases_needed(self) -> int | None:
        """How many more, to two figures. Two thirds of them will go to checking."""
        if not self.growth or not sum(self.cases):
            return None
        more = max(1.5 * self.growth * self.cases[self.checking is not None] - sum(self.cases), 10)
        return int(round(more, 1 - int(math.log10(more))))

    @property
    def trials_needed(self) -> int | None:
        """The same for a plain list, which has no cases to add. In all, to the next hundred."""
        if not (self.growth and self.leader) or any(self.cases):
            return None
        return int(math.ceil(self.growth * self.leader["trials"] / 100) * 100)
