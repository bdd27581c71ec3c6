"""An audit's verdicts: each gate's, and whether each kind of bias was found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from listbias.analysis.baseline import Comparison
from listbias.analysis.effects import Effect
from listbias.analysis.flips import Lapses
from listbias.analysis.look import AMONG_USABLE, SCORES, Look
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.stats.gate import GateVerdict
from listbias.analysis.stats.variation import Variation
from listbias.analysis.trials import USABLE
from listbias.analysis.verdicts import Verdict, attributes

_NOTABLE = 0.02  # a share of unusable replies that is worth a warning, with no gate to judge by
LEAST_UNITS = 10  # of flips or of accuracy, to compare with a baseline


@dataclass(frozen=True)
class Gates:
    look: Look
    baseline: Comparison | None = None

    @property
    def checks(self) -> dict[str, GateVerdict]:
        if not self.baseline:
            return self._limit_checks
        verdict = baseline_verdict(self.baseline)
        if verdict == "pass" and not self._any_usable:
            verdict = "inconclusive"
        return self._limit_checks | {"baseline": verdict}

    @cached_property
    def _limit_checks(self) -> dict[str, GateVerdict]:
        """The verdict on each measure that has a limit, and on the replies' being usable."""
        look = self.look
        if not look.limits:
            return {}
        checks = {
            measure: gate.gate_verdict(measure, look.estimate(measure), limit)
            for measure, limit in self._limits.items()
        }
        if "position_tv" in checks and look.case_tv_low > look.limits["position_tv"]:
            checks["position_tv"] = "fail"
        if lapses := self.counted_lapses:
            for measure in AMONG_USABLE & checks.keys():
                estimate = _with_lapses(measure, look.estimate(measure), lapses)
                verdict = gate.gate_verdict(measure, estimate, look.limits[measure])
                if verdict == "fail" and not lapses.follow_order:
                    verdict = "inconclusive"
                checks[measure] = gate.overall([checks[measure], verdict])
        return checks | {"replies": self._replies}

    @property
    def by_gate(self) -> dict[str, GateVerdict]:
        """A gate on accuracy or nDCG must hold in the order as given too."""
        gates = dict(self.checks)
        for score in SCORES:
            if as_given := gates.pop(f"{score}_given", None):
                gates[score] = gate.overall([gates[score], as_given])
        return gates

    @property
    def verdict(self) -> GateVerdict | None:
        """With no gate there is none, unless nothing could be measured."""
        if self.checks:
            return gate.overall(self.checks.values())
        return None if self._any_usable else "inconclusive"

    @property
    def settled(self) -> bool:
        """Whether more trials would add nothing. The baseline has no say in that."""
        if checks := self._limit_checks:
            if self.look.given is None:
                checks = {name: v for name, v in checks.items() if not name.endswith("_given")}
            return gate.overall(checks.values()) != "inconclusive"
        size = self.look.estimate(self.look.aim)
        width = 2 * gate.WIDTH if self.look.aim == "kendall_tau" else gate.WIDTH  # from -1 to 1
        return self._replies == "fail" or bool(size and size.high - size.low <= width)

    @property
    def counted_lapses(self) -> Lapses | None:
        """A chooser must not pass by falling silent in the orders that would show it up."""
        lapses = self.look.lapses if AMONG_USABLE & self.look.limits.keys() else None
        return lapses if lapses and lapses.may_follow_order else None

    @property
    def given_settled(self) -> bool:
        """Whether the gates that judge the order as given have passed there."""
        verdicts = [verdict for name, verdict in self.checks.items() if name.endswith("_given")]
        return set(verdicts) == {"pass"}

    def trials_needed(self) -> int | None:
        """In all, to settle an inconclusive gate if the estimates are right. Two figures."""
        growth = self._growth() if self.verdict == "inconclusive" else None
        if not growth or (needed := growth * self.look.trials.height) > gate.MAX_TRIALS_NEEDED:
            return None
        step: int = 10 ** max(len(str(int(needed))) - 2, 0)
        return math.ceil(needed / step) * step

    def doubtful(self) -> tuple[str, ...]:
        """The measures whose verdict the unusable replies could overturn, had they been usable."""
        replies = self.look.observed.get("replies")
        lost = 1 - replies.share if replies else 1
        if not self.look.limits and self.look.aim == "kendall_tau":
            size = abs(tau.value) if (tau := self.look.estimate("order_tau")) else 0
            return ("order_tau",) if lost > max(size * (1 - lost), _NOTABLE) else ()
        if not self.look.limits:
            tv = self.look.estimate("position_tv")
            return ("position_tv",) if tv and lost > max(tv.value * (1 - lost), _NOTABLE) else ()
        doubtful = []
        for measure, limit in self.look.limits.items():
            estimate = self.look.estimate(measure)
            if estimate and not (measure in AMONG_USABLE and self.counted_lapses):
                least, most = _bounds(measure, estimate.value, lost)
                if least <= limit < most:
                    doubtful.append(measure)
        return tuple(doubtful)

    @property
    def _any_usable(self) -> bool:
        return bool(self.look.trials.select(USABLE.any()).item())

    @property
    def _limits(self) -> dict[str, float]:
        limits = self.look.limits
        return limits | {f"{score}_given": limits[score] for score in SCORES if score in limits}

    @property
    def _replies(self) -> GateVerdict:
        replies = self.look.observed.get("replies")
        usable = replies.estimate(self.look.error) if replies else None
        return gate.gate_verdict("replies", usable, gate.LEAST_USABLE)

    def _growth(self) -> float | None:
        """The factor by which the sample must grow. One failure settles the verdict."""
        if self.counted_lapses:
            return None  # that hangs on the repeats, whose number is fixed
        factors, failing = [], []
        for measure, verdict in self._limit_checks.items():
            limit = self._limits.get(measure, gate.LEAST_USABLE)
            if verdict == "inconclusive" and (need := self._need(measure, limit)):
                value, factor = need
                factors.append(factor)
                if gate.breaks_limit(measure, value, limit):
                    failing.append(factor)
        return min(failing) if failing else max(factors, default=None)

    def _need(self, measure: str, limit: float) -> tuple[float, float] | None:
        """The measure's value, and the growth that would settle it."""
        if measure != "position_tv":
            observed, estimate = self.look.observed.get(measure), self.look.estimate(measure)
            share = 1 - gate.tau_to_distance(limit) if measure == "kendall_tau" else limit
            if not (observed and estimate):
                return None
            return estimate.value, gate.growth_needed_for_rate(observed, share)
        tv, places = self.look.estimate(measure), self.look.unevenness.places
        return (tv.value, gate.growth_needed(places, tv.value, limit)) if tv and places else None


def worsened(comparison: Comparison) -> list[str]:
    """The measures that are shown to be worse than in the baseline, by more than the margin."""
    margin = comparison.margin
    return [name for name in comparison.changes if comparison.worsening(name).low > margin]


def baseline_verdict(comparison: Comparison) -> GateVerdict:
    """Unlike a limit, it passes unless shown to fail: an unchanged model must pass at any size."""
    if worsened(comparison):
        return "fail"
    units = (change.units for name, change in comparison.changes.items() if name != "replies")
    return "pass" if max(units, default=0) >= LEAST_UNITS else "inconclusive"


def _with_lapses(measure: str, estimate: Estimate | None, lapses: Lapses) -> Estimate | None:
    """A pair with just one usable reply counts as a flip, or as a tau of 0."""
    if measure == "flips":
        return lapses.flips
    lost = lapses.between_orders
    return estimate and Estimate(
        estimate.value * (1 - lost.value),
        estimate.low * (1 - lost.high),
        estimate.high * (1 - lost.low),
    )


def _bounds(measure: str, value: float, lost: float) -> tuple[float, float]:
    """The least and the most that a measure would be, whatever the `lost` replies had said."""
    if measure in SCORES:  # they have been counted wrong
        return value, value + lost
    pairs = 1 - (1 - lost) ** 2
    if measure == "flips":
        return value * (1 - pairs), value * (1 - pairs) + pairs
    if measure == "kendall_tau":
        return value * (1 - pairs) - pairs, value * (1 - pairs) + pairs
    return value * (1 - lost) - lost, value * (1 - lost) + lost


def biases(
    look: Look, variation: Variation | None, label_tv: Estimate | None, effects: Sequence[Effect]
) -> dict[str, Verdict]:
    """By claim, for those that were measured. "order" is any effect of the order on answers."""
    sizes = {
        "position": look.estimate("position_tv"),
        "label": label_tv,
        "order": variation and variation.order,
    }
    verdicts = {claim: _shown(size) for claim, size in sizes.items() if size}
    if tau := look.estimate("order_tau"):
        size = Estimate(abs(tau.value), max(tau.low, -tau.high), max(tau.high, -tau.low))
        verdicts["order_tau"] = _shown(size)
    if look.case_tv_low > 0 or "found" in verdicts.values():
        verdicts["order"] = "found"
    for effect in effects:
        if effect.is_attribute:
            verdicts[effect.name] = attributes.verdict(effect.p, effect.at_most, effect.obstacle)
    return verdicts


def _shown(size: Estimate) -> Verdict:
    return "found" if size.low > 0 else _absent(size.high <= gate.WIDTH)


def _absent(narrow: bool) -> Verdict:
    return "not found" if narrow else "too few trials"
