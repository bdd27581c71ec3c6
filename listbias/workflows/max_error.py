"""The part of `fix` that holds the kept decisions to an error rate."""

import polars as pl

from listbias.analysis.confidence import Decisions
from listbias.analysis.verdicts import withholding as rule
from listbias.errors import InputError
from listbias.harness.design.experiment import Experiment, Pool
from listbias.workflows.slices import SliceRunner


def check_max_error(max_error: float, experiment: Experiment) -> None:
    """Refuse, before any call, a limit that could not be shown or applied."""
    if not (isinstance(max_error, int | float) and 0 < max_error < 1):
        raise InputError(
            f"{max_error!r} is no error rate. Give --max-error a share between 0 and 1, as in 0.1."
        )
    if experiment.pools[0].traffic:
        raise InputError(
            "--max-error is for a Selector: the proxy answers every request, and cannot withhold "
            "one. Give cases with right answers in place of recorded requests, or drop --max-error."
        )
    if not any(case.correct for case in experiment.pools[0].cases):
        raise InputError(
            "--max-error needs cases with right answers, to count the errors. Add them, or drop it."
        )


def withhold(
    slice_runner: SliceRunner,
    tuned: pl.DataFrame,
    checking: Pool,
    winner: str | None,
    confirmed: bool,
    max_error: float,
    alpha: float,
) -> rule.Withholding:
    """Test one method on the checking slice. `tuned` has the tuning trials, as given."""
    base = slice_runner.experiment.methods[0]
    names = sorted(set(tuned["method"]) - slice_runner.skipped.keys())
    tuning = {name: Decisions.of(tuned, name) for name in names}
    leader = winner if winner and winner in tuning else base
    cases = sum(case.is_scored(slice_runner.experiment.rank) for case in checking.cases)

    def checked(method: str) -> Decisions:
        return Decisions.of(slice_runner.as_given(checking, method), method, one_a_case=True)

    def decide(method: str) -> rule.Withholding:
        remedy = None if method == base else method.removeprefix(f"{base}+")
        return rule.decide(remedy, tuning[method], checked(method), max_error, alpha)

    result = decide(rule.method_to_test(tuning, leader, cases, max_error))
    # If no test has failed, the sequence may go on to the baseline, which costs less.
    if result.threshold == 0 and result.remedy and not confirmed:
        unremedied = decide(base)
        return unremedied if unremedied.threshold == 0 else result
    return result
