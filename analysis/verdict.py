"""One look at an audit's trials: the measures that can be gated, and each gate's verdict."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from listbias.analysis import audit, flips
from listbias.analysis.flips import Lapses
from listbias.analysis.metrics import ACCURATE, USABLE
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR, Estimate

TIED = pl.col("outcome") == "abstained"
_NOTABLE = 0.02  # a share of unusable replies that is worth a warning, with no gate to judge by


@dataclass(frozen=True)
class Look:
    """`limits` are by measure, and `error` is this look's part of each end's error."""

    trials: pl.LazyFrame
    select: int
    limits: dict[str, float]
    error: float
    given: pl.LazyFrame | None = None  # the trials in the order as given, if there are any

    @cached_property
    def picks(self) -> gate.Picks | None:
        return audit.picks(self.trials, self.select)

    @cached_property
    def cases(self) -> pl.DataFrame:
        return flips.by_case(self.trials)

    @cached_property
    def position_tv(self) -> Estimate | None:
        """No case's TV exceeds its flips, which bound it far sooner on a long list."""
        if not self.picks:
            return None
        found = gate.estimate(self.picks, self.error)
        if not (flipped := self._seen("flips")):
            return found
        counted = self.picks.size / self.trials.select(pl.sum("in_turn")).collect().item()
        bound = gate.rate(*flipped, self.error / 2)
        value, high = (
            max(min(own, (most + 2 * (1 - counted)) / counted), found.low)
            for own, most in ((found.value, bound.value), (found.high, bound.high))
        )
        return Estimate(value, found.low, high)

    @cached_property
    def position_tv_by_length(self) -> dict[int, Estimate]:
        """Where lists differ in length. The intervals hold all at once."""
        parts = self.trials.sort("length").collect().partition_by("length", as_dict=True)
        if len(parts) < 2:
            return {}
        found = {n: audit.picks(own.lazy(), self.select) for (n,), own in parts.items()}
        return {n: gate.estimate(picks, ERROR / len(found)) for n, picks in found.items() if picks}

    @cached_property
    def case_tv_low(self) -> float:
        return audit.case_tv_low(self.trials, self.error if self.limits else ERROR)

    @cached_property
    def flips(self) -> Estimate | None:
        return self._rate("flips")

    @cached_property
    def lapses(self) -> Lapses | None:
        return flips.lapses(self.trials, self.error if "flips" in self.limits else ERROR)

    @property
    def gated_lapses(self) -> Lapses | None:
        """A chooser must not pass by falling silent in the orders that would show it up."""
        counted = "flips" in self.limits and self.lapses and self.lapses.may_follow_order
        return self.lapses if counted else None

    @cached_property
    def accuracy(self) -> Estimate | None:
        return self._rate("accuracy")

    @cached_property
    def accuracy_given(self) -> Estimate | None:
        return self._rate("accuracy_given")

    @cached_property
    def replies(self) -> tuple[int, int]:
        """How many in turn were usable, and how many in all. A tie is neither good nor bad."""
        rows = self.trials.filter("in_turn", ~TIED).select(USABLE.sum(), pl.len()).collect()
        return rows.item(0, 0), rows.item(0, 1)

    @cached_property
    def gates(self) -> dict[str, gate.Verdict]:
        """The gate on accuracy must hold in the order as given too."""
        found = dict(self.checks)
        if as_given := found.pop("accuracy_given", None):
            found["accuracy"] = gate.overall([found["accuracy"], as_given])
        return found

    @cached_property
    def checks(self) -> dict[str, gate.Verdict]:
        """The verdict on each measure that has a limit."""
        found = {name: gate.side(name, getattr(self, name), x) for name, x in self._limits.items()}
        if "position_tv" in found and self.case_tv_low > self.limits["position_tv"]:
            found["position_tv"] = "fail"
        if lapses := self.gated_lapses:
            own = gate.side("flips", lapses.flips, self.limits["flips"])
            own = "inconclusive" if own == "fail" and not lapses.follow_order else own
            found["flips"] = gate.overall([found["flips"], own])
        return found | {"replies": gate.usable(*self.replies, self.error)} if found else {}

    @cached_property
    def _limits(self) -> dict[str, float]:
        accuracy = self.limits.get("accuracy")
        return self.limits | ({"accuracy_given": accuracy} if accuracy else {})

    @property
    def verdict(self) -> gate.Verdict | None:
        """With no gate there is none, unless nothing could be measured."""
        if self.limits:
            return gate.overall(self.gates.values())
        return None if self.trials.select(USABLE.any()).collect().item() else "inconclusive"

    @property
    def clear(self) -> bool:
        """Whether more trials would add nothing."""
        if self.limits:
            unmeasured = "accuracy_given" if self.given is None else None
            verdicts = (verdict for name, verdict in self.checks.items() if name != unmeasured)
            return gate.overall(verdicts) != "inconclusive"
        tv, hopeless = self.position_tv, gate.usable(*self.replies, self.error) == "fail"
        return hopeless or bool(tv and tv.high - tv.low <= gate.WIDTH)

    def growth(self) -> float | None:
        """By what factor the sample must grow to settle the verdict, if the estimates are right."""
        factors, failing = [], []
        if self.gated_lapses:
            return None  # that hangs on the repeats, whose number is fixed
        for name, verdict in self.checks.items():
            if verdict == "inconclusive" and (seen := self._seen(name)):
                limit = self._limits.get(name, gate.LEAST_USABLE)
                if name == "position_tv" and self.picks:
                    factors.append(gate.needed(self.picks, seen[0], limit))
                else:
                    factors.append(gate.needed_for_rate(*seen, limit))
                failing += factors[-1:] * gate.beyond(name, seen[0], limit)
        return min(failing) if failing else max(factors, default=None)  # one failure settles it

    def doubtful(self) -> list[str]:
        """The measures whose verdict the unusable replies could overturn, had they been usable."""
        usable, answered = self.replies
        lost, found = 1 - usable / max(answered, 1), []
        if not self.limits:
            hides = self.position_tv and lost > max(self.position_tv.value * (1 - lost), _NOTABLE)
            return ["position_tv"] if hides else []
        for name, limit in self.limits.items():
            if (seen := getattr(self, name)) and not (name == "flips" and self.gated_lapses):
                low, high = _bounds(name, seen.value, lost)
                found += [name] * (low <= limit < high)
        return found

    def _seen(self, name: str) -> tuple[float, float] | None:
        """A measure's value, and the number of independent draws behind it."""
        if name == "replies":
            usable, answered = self.replies
            return (usable / answered, answered) if answered else None
        if name == "position_tv":
            return (self.position_tv.value, self.replies[0]) if self.position_tv else None
        if name == "flips":
            pairs = flips.between(self.cases, "orders")
            return (pairs.mean(), pairs.size) if pairs.size else None
        trials = self.given if name == "accuracy_given" else self.trials
        if trials is None:
            return None
        scores = trials.filter("in_turn").select(ACCURATE.mean(), n=ACCURATE.count()).collect()
        return scores.row(0) if scores["n"].item() else None

    def _rate(self, name: str) -> Estimate | None:
        seen = self._seen(name)
        return seen and gate.rate(*seen, self.error if name in self._limits else ERROR)


def _bounds(name: str, value: float, lost: float) -> tuple[float, float]:
    """The least and the most that a measure would be, whatever the `lost` replies had said."""
    if name == "accuracy":  # they have been counted wrong
        return value, value + lost
    if name == "flips":
        pairs = 1 - (1 - lost) ** 2
        return value * (1 - pairs), value * (1 - pairs) + pairs
    return value * (1 - lost) - lost, value * (1 - lost) + lost
