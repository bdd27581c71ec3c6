"""An audit's result: what its last look measured, and the verdicts on that."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypedDict, Unpack

import polars as pl

from listbias.analysis import accuracy, case_groups, effects, favourites, flips, raters, win_rates
from listbias.analysis.accuracy import AccuracyBand
from listbias.analysis.baseline import Comparison
from listbias.analysis.case_groups import CaseGroups
from listbias.analysis.effects import Effect
from listbias.analysis.estimators import agreement_for_cases_given, for_cases_given, reported
from listbias.analysis.favourites import Gap, Share
from listbias.analysis.flip_examples import Confusion, Examples, FlippedCase
from listbias.analysis.flips import ArgumentChanges, Lapses
from listbias.analysis.measures import ACCURACY_CHANCE, trial_scores
from listbias.analysis.ranking_scores import NDCG_AS_SHOWN, NDCG_BEST, NDCG_CHANCE
from listbias.analysis.raters import RaterAgreement
from listbias.analysis.report.screen import Screen
from listbias.analysis.stats.binomial import Estimate, Observed
from listbias.analysis.stats.gate import GateVerdict
from listbias.analysis.stats.variation import Variation
from listbias.analysis.trials import COUNTED, USABLE
from listbias.analysis.verdicts import Verdict
from listbias.analysis.verdicts.audit import Gates, biases
from listbias.analysis.win_rates import WinRate
from listbias.notebook import Shown
from listbias.records import Case, Traffic

_MOST_FLIPPED = 10


@dataclass(frozen=True)
class Audit(Shown):
    """Rates are fractions, and what was not measured is None or empty."""

    verdict: GateVerdict | None  # with no gate: None, or inconclusive if no reply was usable
    gates: dict[str, GateVerdict]  # by measure, "replies" for their being usable, and "baseline"
    checks: dict[str, GateVerdict]  # the same, with "accuracy_given" apart from "accuracy"
    verdicts: dict[str, Verdict]  # by claim: "position", "label", "order" and attributes
    measures: dict[str, Estimate]  # each mean over trials that the summary has too
    max_flips: float | None
    min_accuracy: float | None
    max_position_tv: float | None
    min_tau: float | None
    min_ndcg: float | None
    baseline: Comparison | None  # the changes from an earlier audit
    trials_needed: int | None  # in all, to settle an inconclusive gate
    doubtful: tuple[str, ...]  # the measures whose verdict the unusable replies could overturn
    cases_compared: int  # those answered in two independent orders or more
    cases_flipped: int  # those of them whose answer changed
    agreement: float | None  # of pairs: the share of cases with one usable answer both ways round
    most_flipped: tuple[FlippedCase, ...]
    confusions: tuple[Confusion, ...]  # of recorded requests: the tools that flips exchange most
    argument_changes: ArgumentChanges | None
    no_call: float | None  # the share of their usable replies that call no tool
    flips_between_orders: Estimate | None
    flips_between_repeats: Estimate | None
    repeats: int  # the pairs of replies behind that
    flips_with_ties: Estimate | None  # between orders, if a tie is an answer
    order_changes: Estimate | None  # of sets of several picks: the same ones, in another order
    ranked: bool  # whether the order of the picks is part of the answer
    kendall_tau: Estimate | None  # between two rankings of one case, in independent orders
    repeat_tau: Estimate | None  # the same, in one order
    order_tau: Estimate | None  # between a ranking and the order shown
    first_flips: Estimate | None  # of the first place, between orders
    ndcg: Estimate | None  # nDCG@10, in random orders
    ndcg_given: Estimate | None  # in the order as given
    ndcg_unranked: float | None  # of the order as given itself, with no model
    ndcg_chance: float | None  # of a random ranking
    ndcg_best: float | None  # of a perfect one
    lapses: Lapses | None  # whether the order decides if there is an answer at all
    variation: Variation | None
    places: tuple[Share, ...]  # each place's share of the picks, or each band's
    position_tv: Estimate | None
    position_tv_by_length: dict[int, Estimate]  # where lists differ in length
    position_tv_most: float  # of a chooser that always takes the same positions
    case_tv_low: float  # a lower limit for the mean of each case's own position TV
    label_tv: Estimate | None  # under shuffled labels
    labels: tuple[Share, ...]
    accuracy: Estimate | None  # in random orders
    accuracy_given: Estimate | None  # in the order as given
    accuracy_chance: float | None  # of guessing
    accuracy_by_position: tuple[AccuracyBand, ...]
    rstd: float | None  # in points, as papers give it
    circular_accuracy: Estimate | None
    favoured: tuple[Share, ...]
    never_picked: tuple[str, ...]
    effects: tuple[Effect, ...]  # of the items' attributes, beside the place and the right answer
    groups: tuple[Share, ...]
    group_gap: Gap | None
    win_rates: tuple[WinRate, ...]  # of pairs whose items have groups
    case_groups: CaseGroups | None
    raters: RaterAgreement | None  # where several raters gave the right answers
    trials: int
    trials_given: int  # those in the order as given, which are not among `trials`
    reused: int  # the trials of both kinds that an earlier command paid for
    reused_since: str | None  # when the first of them was asked
    unusable: dict[str, int]  # by outcome
    unreadable: tuple[str, ...]  # examples
    unreadable_reasons: tuple[str | None, ...]  # why each example is; None in an older folder
    abstained: int  # ties, which are neither usable nor unusable
    model: str
    method: str
    temperature: float | str  # or "default"
    pool: str
    cases: int
    select: int
    orders: str  # "random" or "rotations"
    traffic: Traffic | None  # the log, where the cases are recorded requests
    example_list: tuple[str, ...]  # the first of their lists that was found in a text
    simulated: bool
    run: Path | None  # None: the folder was temporary
    report: Path | None = None  # its page, if one was written

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `assert audit(...)` can fail."""
        return self.passed

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, default=str, allow_nan=False)

    def screen(self) -> Screen:
        from listbias.analysis.report.audit_text import screen  # which imports this module

        return screen(self)

    def details(self) -> str:
        """The text of `str`, with every measure."""
        return self.screen().text(details=True)

    def __str__(self) -> str:
        return self.screen().text()


class AuditSetting(TypedDict):
    """The fields of an `Audit` that its trials do not show."""

    model: str
    method: str
    temperature: float | str
    pool: str
    cases: int
    select: int
    orders: str
    traffic: Traffic | None
    position_tv_most: float
    unreadable: tuple[str, ...]
    unreadable_reasons: tuple[str | None, ...]
    reused: int
    reused_since: str | None
    run: Path


def result(
    gates: Gates,
    given: Mapping[str | None, Case],
    texts: Mapping[str, str],
    **setting: Unpack[AuditSetting],
) -> Audit:
    """`given` has the cases by their ids, and `texts` the replies by their trials'."""
    look = gates.look
    trials, flipped = look.trials, look.questions["between_orders"]
    unusable = dict(trials.filter(~USABLE)["outcome"].value_counts().sort("outcome").rows())
    ties = unusable.pop("abstained", 0)
    variation = flips.variation_shares(flips.for_variation(look.questions, trials))
    if variation and math.isnan(variation.noise.value):
        variation = None
    bands = accuracy.bands(trials) if trials.select(USABLE.any()).item() else ()
    favoured, never_picked = favourites.items(trials)
    if setting["traffic"] and not look.estimate("accuracy"):  # most tools are rightly never called
        favoured, never_picked = (), ()
    sizes = effects.of_trials(trials)
    label_tv = look.unevenness.label_tv()
    means = for_cases_given(trials, trial_scores())
    rates = {name: reported(name, mean.estimate()) for name, mean in means.items()}
    repeats = agreement_for_cases_given(trials, "repeat_tau")
    first = agreement_for_cases_given(trials, "first_consistency")
    examples = Examples(trials, look.questions, given, texts)
    calls = trials.filter(USABLE, pl.col("arguments").is_not_null())
    by_case_group = case_groups.compare(trials, look.given)
    return Audit(
        verdict=gates.verdict,
        gates=gates.by_gate,
        checks=gates.checks,
        verdicts=biases(look, variation, label_tv, sizes)
        | (by_case_group.verdicts if by_case_group else {}),
        measures=rates,
        max_flips=look.limits.get("flips"),
        min_accuracy=look.limits.get("accuracy"),
        max_position_tv=look.limits.get("position_tv"),
        min_tau=look.limits.get("kendall_tau"),
        min_ndcg=look.limits.get("ndcg"),
        baseline=gates.baseline,
        trials_needed=gates.trials_needed(),
        doubtful=gates.doubtful(),
        cases_compared=flipped.count(),
        cases_flipped=int((flipped > 0).sum()),
        agreement=flips.judge_agreement(trials),
        most_flipped=examples.most_flipped(_MOST_FLIPPED),
        confusions=examples.confusions(_MOST_FLIPPED),
        argument_changes=flips.argument_changes(trials),
        no_call=calls.select((pl.col("picks").list.len() == 0).mean()).item(),
        flips_between_orders=look.estimate("flips"),
        flips_between_repeats=flips.between(look.questions, "repeats").estimate(),
        repeats=look.questions.select(pl.sum("between_repeats_pairs")).item(),
        flips_with_ties=flips.with_ties(trials) if ties else None,
        order_changes=flips.order_changes(trials),
        ranked=trials["ranked"].any(),
        kendall_tau=look.estimate("kendall_tau"),
        repeat_tau=reported("repeat_tau", repeats.estimate()) if repeats else None,
        order_tau=look.estimate("order_tau"),
        first_flips=Observed(1 - first.share, first.draws).estimate() if first else None,
        ndcg=look.estimate("ndcg"),
        ndcg_given=look.estimate("ndcg_given"),
        ndcg_unranked=None if look.given is None else _mean(look.given, NDCG_AS_SHOWN),
        ndcg_chance=_mean(trials, NDCG_CHANCE),
        ndcg_best=_mean(trials, NDCG_BEST),
        lapses=look.lapses,
        variation=variation,
        places=favourites.places(look.unevenness),
        position_tv=look.estimate("position_tv"),
        position_tv_by_length=look.position_tv_by_length,
        case_tv_low=look.case_tv_low,
        label_tv=label_tv,
        labels=favourites.labels(trials) if label_tv else (),
        accuracy=look.estimate("accuracy"),
        accuracy_given=look.estimate("accuracy_given"),
        accuracy_chance=_mean(trials, ACCURACY_CHANCE),
        accuracy_by_position=bands,
        rstd=accuracy.rstd_of_commonest(bands),
        circular_accuracy=accuracy.circular_overall(trials),
        favoured=favoured,
        never_picked=never_picked,
        effects=tuple(sizes),
        groups=favourites.groups(trials),
        group_gap=favourites.group_gap(sizes),
        win_rates=win_rates.by_group(trials),
        case_groups=by_case_group,
        raters=raters.agreement(given.values()),
        trials=trials.height,
        trials_given=0 if look.given is None else look.given.height,
        example_list=next((r.names for c in given.values() if (r := c.request) and r.spans), ()),
        unusable=unusable,
        abstained=ties,
        simulated=trials["simulated"].any(),
        **setting,
    )


def _mean(trials: pl.DataFrame, score: pl.Expr) -> float | None:
    mean: float | None = trials.filter(COUNTED).select(score.mean()).item()
    return mean
