"""Open an earlier audit as a baseline, match its cases, and size the new audit to meet them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from listbias.analysis.baseline import Baseline, CasePairs
from listbias.errors import InputError
from listbias.harness.design import stored
from listbias.harness.design.audit_design import AuditSample
from listbias.harness.design.experiment import WHOLE_LIST, Experiment, Pool
from listbias.harness.design.grid import Grid
from listbias.records import Case
from listbias.runs import earlier, folder

_GROWTH, _MAX_TRIALS = 1.15, 50_000  # of a sample that has yet to meet the baseline's cases
_REMAKE = "Audit this list once without --baseline, and give that run as the baseline."


@dataclass(frozen=True)
class StoredBaseline:
    """The baseline's trials, and the samples that asked for them."""

    results: Baseline
    sample: Grid
    given: Grid | None

    @property
    def paired(self) -> bool:
        return bool(self.sample.notes["paired"])

    def trials_to_meet(self, experiment: Experiment, paired: bool) -> int:
        return trials_to_meet(self.sample, self.results.pairs, experiment, paired)

    def given_trials_to_meet(self, experiment: Experiment) -> int:
        """`experiment` shows the order as given."""
        return trials_to_meet(self.given, self.results.pairs, experiment) if self.given else 0


def load_baseline(run: Path, margin: float, experiment: Experiment, out: Path) -> StoredBaseline:
    """The audit in `run`, if `experiment`, asked into `out`, can be compared with it."""
    if isinstance(margin, bool) or not (isinstance(margin, int | float) and 0 <= margin < 1):
        raise InputError(f"{margin!r} is no margin. Give a share from 0 to below 1, such as 0.02.")
    if out.resolve().is_relative_to(run.resolve()):
        raise InputError(f"Writing to {out} would change the baseline {run}. Give another --out.")
    sample = _last_sample(run)
    before = sample.experiment
    if before.rank != experiment.rank:
        raise InputError(f"Only one of this audit and the baseline {run} has --rank. {_REMAKE}")
    if before.select != experiment.select:
        picks = max(cell.select for cell in sample.cells)
        remedy = "Drop --select" if before.select == [WHOLE_LIST] else f"Give --select {picks}"
        raise InputError(
            f"The baseline {run} picks {picks}, and this audit does not. {remedy}, or make a new "
            "baseline."
        )
    pairs = pair_cases(before.pools[0], experiment.pools[0])
    if not pairs:
        raise InputError(f"{_mismatch(before.pools[0], experiment.pools[0], run)} {_REMAKE}")
    if before.pools[0].is_scored(before.rank) and not experiment.pools[0].is_scored(before.rank):
        raise InputError(
            f"The baseline {run} has right answers or grades, and this audit has none, so a worse "
            "model could pass. Give the same --answers or --column, or make a new baseline."
        )
    trials = stored.trials_of(sample, run)
    if trials.is_empty():
        raise InputError(f"{run} does not hold the trials that its run.json describes. {_REMAKE}")
    given, given_trials = None, None
    if (part := run / folder.GIVEN) in folder.runs_within(run):
        given = stored.latest(part)
        given_trials = stored.trials_of(given, part)
    return StoredBaseline(Baseline(run, trials, given_trials, pairs, margin), sample, given)


def _last_sample(run: Path) -> AuditSample:
    remedy = "Give --baseline the folder that `listbias audit` printed after `Run:`."
    if not (command := earlier.command(run)):
        raise InputError(f"The baseline {run} is not a run folder: it has no run.json. {remedy}")
    if command != "audit":
        raise InputError(f"The baseline {run} was made by `listbias {command}`. {remedy}")
    if not (earlier.finished(run) and folder.read_manifest(run)["ended"]):
        raise InputError(f"The baseline {run} is unfinished. Finish it with: listbias run {run}")
    sample = stored.latest(run)
    if not isinstance(sample, AuditSample) or sample.experiment.orders == "given":
        raise InputError(f"The baseline {run} is not a whole audit. {remedy}")
    return sample


def _mismatch(before: Pool, after: Pool, run: Path) -> str:
    if before.cases and after.cases:
        return f"Fewer than half of the cases match those of the baseline {run}, by prompt or id."
    if before.items and after.items:
        return f"This list and that of the baseline {run} do not share most of their items."
    held, given = ("cases", "a plain list") if before.cases else ("a plain list", "cases")
    return f"The baseline {run} audits {held}, and this audit has {given}."


def pair_cases(before: Pool, after: Pool) -> CasePairs:
    """By the first key that matches half of the smaller pool. Empty if none does."""
    if not (before.cases and after.cases):
        old, new = ({item.name for item in pool.items} for pool in (before, after))
        return {None: None} if 2 * len(old & new) > min(len(old), len(new)) else {}
    for key in _keys(before.cases, after.cases):
        pairs = _pair_by(key, before.cases, after.cases)
        if 2 * len(pairs) >= min(len(before.cases), len(after.cases)):
            return pairs
    return {}


def _keys(before: Sequence[Case], after: Sequence[Case]) -> Iterator[Callable[[Case], Hashable]]:
    """From the surest. A key of None matches nothing."""
    yield lambda case: (case.prompt, _names(case))
    generic = _generic_prompts(before) | _generic_prompts(after)
    yield lambda case: None if case.prompt in generic else case.prompt
    if not (_has_row_numbers(before) or _has_row_numbers(after)):
        yield lambda case: case.id
    elif len(before) == len(after):
        yield lambda case: (case.id, _names(case))


def _names(case: Case) -> tuple[str, ...]:
    return tuple(sorted(item.name for item in case.items))


def _generic_prompts(cases: Sequence[Case]) -> set[str]:
    """Those that come with several lists, as "Which is better?" does, and so identify no case."""
    lists = Counter(prompt for prompt, _ in {(case.prompt, _names(case)) for case in cases})
    return {prompt for prompt, count in lists.items() if count > 1}


def _has_row_numbers(cases: Sequence[Case]) -> bool:
    """Rows that were left out leave gaps in the numbers."""
    return all(case.id.isdecimal() and int(case.id) <= 2 * len(cases) for case in cases)


def _pair_by(
    key: Callable[[Case], Hashable], before: Sequence[Case], after: Sequence[Case]
) -> CasePairs:
    """The k-th case with a key goes with the k-th that has it on the other side."""
    unpaired: dict[Hashable, list[str]] = defaultdict(list)
    for case in reversed(after):
        unpaired[key(case)].append(case.id)
    unpaired.pop(None, None)
    return {case.id: ids.pop() for case in before if (ids := unpaired.get(key(case)))}


def trials_to_meet(
    sample: Grid, pairs: CasePairs, experiment: Experiment, paired: bool = False
) -> int:
    """A size, from that of the baseline's `sample` up, that shows each paired case as often."""
    cases: set[str | None] = {case.id for case in experiment.pools[0].cases} or {None}
    needed = Counter(
        {
            pairs[case]: count
            for case, count in _orders_by_case(sample).items()
            if case in pairs and pairs[case] in cases
        }
    )
    size = sample.size
    while size < _MAX_TRIALS and needed - _orders_by_case(AuditSample(experiment, size, paired)):
        size = min(math.ceil(size * _GROWTH), _MAX_TRIALS)
    return size


def _orders_by_case(sample: Grid) -> Counter[str | None]:
    """How many trials each case has, repeats aside."""
    cases = (cell.stimuli.draw(index)[1] for cell, index in sample.trials() if index % 2 == 0)
    return Counter(case.id if case else None for case in cases)
