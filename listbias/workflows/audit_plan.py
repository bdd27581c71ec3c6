"""Which orders an audit shows, and how many trials each of its looks has."""

import math
from dataclasses import replace
from pathlib import Path

from listbias.analysis.stats import gate
from listbias.harness.design.audit_design import AuditDesign, AuditSample
from listbias.harness.design.experiment import Experiment
from listbias.harness.design.stimuli import Orders
from listbias.runs import folder
from listbias.workflows.baseline import StoredBaseline

_SHORT, _ONE_PASS = 5, 1000  # the most items, and the most trials unasked, for whole passes
_LEAST_TRAFFIC = 200  # trials of recorded requests with no gate, to find the confused tools
_AS_GIVEN = 100  # trials at which passes through the order as given end, if no gate needs more


def choose_orders(
    experiment: Experiment,
    trials: int | None,
    limits: dict[str, float],
    baseline: StoredBaseline | None = None,
) -> Orders:
    """Pairs are shown both ways round. Short lists with right answers are shown in all their
    rotations, if those fit, for the sake of accuracy by place.

    A gate on more than two items gets random orders, as its error rates need independent trials.
    So does a counterfactual, whose rotations would all spend one deal.
    An audit with a baseline shows the same kind of orders as that did.
    """
    design = replace(AuditDesign.of(experiment, paired=True), rotated=True)
    if not _short_cases(experiment):
        return "random"
    if baseline:
        return baseline.sample.experiment.orders
    if max(design.cases) == 2:
        return "rotations"
    pool = experiment.pools[0]
    if limits or pool.counterfactual or not any(case.correct for case in pool.cases):
        return "random"
    return "rotations" if design.least_for_rotations <= (trials or _ONE_PASS) else "random"


def placed_picks(experiment: Experiment) -> int:
    """How many picks of an answer count towards position bias: of a ranking, only the first."""
    return 1 if experiment.rank else experiment.select[0]


def _short_cases(experiment: Experiment) -> bool:
    """Whether it has cases of a few items, one pick, and nothing to shuffle but their order."""
    cases = experiment.pools[0].cases
    pinned = any(item.pinned for items in experiment.pools[0].lists for item in items)
    plain = experiment.select[0] == 1 and not (pinned or experiment.shuffled_labels)
    return bool(cases) and plain and max(len(case.items) for case in cases) <= _SHORT


def needs_second_orders(
    experiment: Experiment,
    limits: dict[str, float],
    replay: Path | None,
    baseline: StoredBaseline | None = None,
) -> bool:
    """Whether each case gets a second, independent order. A recording may not have one."""
    if experiment.pools[0].traffic or experiment.rank:
        return True
    if baseline and not replay:
        return baseline.paired or "flips" in limits
    if experiment.orders == "random":
        recorded = baseline and replay and folder.read_manifest(replay).get("paired")
        return "flips" in limits or bool(recorded)
    return not replay or bool(folder.read_manifest(replay).get("paired"))


def stored_orders(*runs: Path | None) -> Orders | None:
    """Saved replies belong to the orders that they were asked in."""
    for run in runs:
        if run and (run / "run.json").is_file():
            stored = folder.read_manifest(run)["experiment"] or {}
            return "rotations" if stored.get("orders") == "rotations" else "random"
    return None


def look_sizes(
    experiment: Experiment,
    paired: bool,
    limits: dict[str, float],
    baseline: StoredBaseline | None = None,
) -> list[int]:
    """The trials at each look. With no gate to hurry for, every short case is seen as often
    as it has items. With a baseline, the first look meets its cases, and only a limit adds more.
    """
    design = AuditDesign.of(experiment, paired)
    sizes = gate.looks(sum(design.cases), placed_picks(experiment), limits)
    if traffic := experiment.pools[0].traffic:
        # One pass through a sample is a sample of the log, and a second pass would not be.
        most = 2 * len(experiment.pools[0].cases) if traffic.sampled else math.inf
        least = 0 if limits else _LEAST_TRAFFIC
        sizes = sorted({int(min(max(size, least), most)) for size in sizes})
    if baseline:
        least = baseline.trials_to_meet(experiment, paired)
        return [least, *(size for size in sizes if limits and size > least)]
    if experiment.pools[0].counterfactual and not limits:
        sizes = sizes[-1:]  # what is dealt is the question, and it settles later than the order
    whole = _short_cases(experiment) and not limits and design.one_pass <= _ONE_PASS
    return sorted(set(map(design.whole, sizes))) if whole else sizes


def sample_as_given(
    experiment: Experiment,
    size: int,
    limits: dict[str, float],
    replay: Path | None,
    baseline: StoredBaseline | None = None,
) -> AuditSample | None:
    """The trials in the order as given that go with `size` others. They need right answers.

    A gate on accuracy takes as many again, and another gate is in a hurry. With none, it is about a
    quarter, in whole passes. A baseline's own trials in that order are all met.
    """
    pool = experiment.pools[0]
    cases = tuple(case for case in pool.cases if case.is_scored(experiment.rank))
    if not cases or (replay and not (replay / folder.GIVEN).exists()):
        return None
    if limits:
        trials = size if limits.keys() & {"accuracy", "ndcg"} else math.ceil(size / 6)
    elif len(cases) > size:
        trials = math.ceil(size / 2)
    else:
        trials = math.ceil(min(size / 4, _AS_GIVEN) / len(cases)) * len(cases)
    if experiment.rank and len(cases) <= max(trials, _AS_GIVEN):  # as a benchmark reports it
        trials = math.ceil(trials / len(cases)) * len(cases)
    pools = [pool.model_copy(update={"cases": cases})]
    design = {"pools": pools, "orders": "given", "shuffled_labels": False}
    as_given = experiment.model_copy(update=design)
    if baseline and baseline.given:
        least = baseline.given_trials_to_meet(as_given)
        trials = max(trials, least) if limits else least
    return AuditSample(as_given, trials)
