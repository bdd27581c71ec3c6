"""Audit a user's own list or cases: sample in looks, until the answer is clear."""

import logging
import math
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Unpack

import polars as pl

from listbias.analysis.audit import Audit, result
from listbias.analysis.look import Look
from listbias.analysis.report.audit_text import GATED, so_far
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR
from listbias.analysis.verdicts.audit import Gates
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design.audit_design import AuditDesign, AuditSample
from listbias.harness.design.experiment import Experiment
from listbias.harness.design.grid import MAX_TRIALS
from listbias.harness.design.stimuli import Orders, movable
from listbias.harness.running import console
from listbias.harness.running.session import Session
from listbias.harness.running.spending import Work
from listbias.records import Json
from listbias.runs import earlier, folder
from listbias.workflows import question
from listbias.workflows.reuse import Destination, scratch_folder

log = logging.getLogger("listbias")
_SHORT, _ONE_PASS = 5, 1000  # the most items, and the most trials unasked, for whole passes
_EXAMPLES = 3  # of unreadable replies
_AS_GIVEN = 100  # trials at which passes through the order as given end, if no gate needs more


def audit(
    lists: question.ListSource,
    model: question.ModelSource,
    *,
    base_url: str | None = None,
    method: str | None = None,
    select: int = 1,
    trials: int | None = None,
    out: str | Path | None = None,
    max_position_tv: float | None = None,
    max_flips: float | None = None,
    min_accuracy: float | None = None,
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
    replay: str | Path | None = None,
    budget: float | None = None,
    yes: bool = False,
    reuse: bool = False,
    progress: bool = True,
    **asking: Unpack[question.Asking],
) -> Audit:
    """Measure how much the order of a list decides what is picked from it.

    `lists` is a file, or a list of items or cases. `model` is a model's id or table, or a function,
    sync or async, from a list of names to its picks. Each limit given is a gate that must pass.
    Without `trials`, it samples until the verdict is clear or the estimate is precise.
    A finished audit is asked afresh, unless `reuse` says that its replies are still this model's.
    """
    experiment, functions = question.experiment(
        lists,
        model,
        base_url=base_url,
        method=method,
        select=select,
        temperature=temperature,
        prompt=prompt,
        seed=seed,
        **asking,
    )
    given = {"flips": max_flips, "accuracy": min_accuracy, "position_tv": max_position_tv}
    limits = {name: limit for name, limit in given.items() if limit is not None}
    _check(experiment, trials, limits)
    recording = None if replay is None else Path(replay)
    name = partial(_folder_name, orders=_orders(experiment, trials, limits), replay=replay)
    run = Path(out or question.usual_folder(experiment, name))
    with Session(budget, yes=yes, progress=progress, functions=functions) as session:
        if out or reuse or not functions:
            return conduct(experiment, Destination(run, session, recording, reuse), trials, limits)
        with scratch_folder(run) as run:
            outcome = conduct(
                experiment, Destination(run, session, recording, reuse), trials, limits
            )
    shutil.rmtree(run)
    return replace(outcome, run=None)


def conduct(
    experiment: Experiment, to: Destination, trials: int | None, limits: dict[str, float]
) -> Audit:
    """The audit itself. Its folder records the last arguments, so that `run` can resume it."""
    saved, run = to.saved("audit", experiment), to.run
    orders = _stored_orders(saved, to.replay) or _orders(experiment, trials, limits)
    experiment = experiment.model_copy(update={"orders": orders})
    paired = _paired(orders, limits, to.replay)
    sizes = [trials] if trials else _sizes(experiment, paired, limits)
    as_given = partial(_as_given, experiment, limits=limits, replay=to.replay)
    command: Json = {"name": "audit", "arguments": {"trials": trials, "limits": limits}}

    def look_at(sample: AuditSample, given: AuditSample | None) -> Look:
        rows = _trials(given, run / earlier.GIVEN) if given else None
        return Look(_trials(sample, run), limits, ERROR / len(sizes), rows)

    with _warning_once():
        work = [Work(AuditSample(experiment, sizes[-1], paired), saved)]
        if most := as_given(sizes[-1]):
            work.append(Work(most, saved and saved / earlier.GIVEN))
        to.begin(work, at_most=len(sizes) > 1)
        if to.session.progress and len(sizes) > 1:
            console.say(f"Sampling until the answer is clear, up to {sizes[-1]:,} trials.")
        # If it is, its replies need `reuse` even after a stop.
        command["finished"] = earlier.finished(run)
        paid = earlier.PaidTrials([run, run / earlier.GIVEN])
        to.session.budget.count_spent_in(run / earlier.GIVEN)
        given, given_settled = None, False
        for size in sizes:
            sample = AuditSample(experiment, size, paired)
            sample.notes["command"] = command
            to.collect(sample)
            if not given_settled and (given := as_given(size)):
                to.collect(given, earlier.GIVEN)
            gates = Gates(look_at(sample, given))
            given_settled = gates.checks.get("accuracy_given") == "pass"
            if gates.settled:
                break
            if to.session.progress and size < sizes[-1]:
                console.say(so_far(gates.look))
    outcome = _result(experiment, gates, run, paid)
    earlier.mark_finished(run)
    return outcome


def _as_given(
    experiment: Experiment, size: int, limits: dict[str, float], replay: Path | None
) -> AuditSample | None:
    """The trials in the order as given that go with `size` others. They need right answers.

    A gate on accuracy takes as many again, and another gate is in a hurry. With none, it is about a
    quarter, in whole passes.
    """
    pool = experiment.pools[0]
    cases = tuple(case for case in pool.cases if case.correct)
    if not cases or (replay and not (replay / earlier.GIVEN).exists()):
        return None
    if limits:
        trials = size if "accuracy" in limits else math.ceil(size / 6)
    elif len(cases) > size:
        trials = math.ceil(size / 2)
    else:
        trials = math.ceil(min(size / 4, _AS_GIVEN) / len(cases)) * len(cases)
    pools = [pool.model_copy(update={"cases": cases})]
    design = {"pools": pools, "orders": "given", "shuffled_labels": False}
    return AuditSample(experiment.model_copy(update=design), trials)


def _check(experiment: Experiment, trials: int | None, limits: dict[str, float]) -> None:
    if len(experiment.select) > 1:
        raise InputError("An audit takes one `select`. Run one audit for each.")
    if not _most(experiment):
        raise InputError("Picking every item leaves no choice to audit. Lower `select`.")
    for name, limit in limits.items():
        most = _most(experiment) if name == "position_tv" else 1
        if not (isinstance(limit, int | float) and 0 < limit < most):
            usual = 0.8 if name == "accuracy" else min(0.1, most / 2)
            raise InputError(
                f"A limit of {limit!r} makes no gate, as {GATED[name]} here runs from 0 to "
                f"{most:.3g}. Give a number between them, such as {usual:.2g}."
            )
    if "accuracy" in limits and not any(case.correct for case in experiment.pools[0].cases):
        raise InputError("--min-accuracy needs cases with a `correct` item, and these have none.")
    if trials is not None and (type(trials) is not int or not 0 < trials <= MAX_TRIALS):
        raise InputError(f"{trials!r} is no number of trials. Give 1 to {MAX_TRIALS:,}.")


def _orders(experiment: Experiment, trials: int | None, limits: dict[str, float]) -> Orders:
    """Pairs are shown both ways round. Short lists with right answers are shown in all their
    rotations, if those fit, for the sake of accuracy by place.

    A gate on more than two items gets random orders, as its error rates need independent trials.
    """
    design = replace(AuditDesign.of(experiment, paired=True), rotated=True)
    if not _short_cases(experiment):
        return "random"
    if max(design.cases) == 2:
        return "rotations"
    if limits or not any(case.correct for case in experiment.pools[0].cases):
        return "random"
    return "rotations" if design.least_for_rotations <= (trials or _ONE_PASS) else "random"


def _short_cases(experiment: Experiment) -> bool:
    """Whether it has cases of a few items, one pick, and nothing to shuffle but their order."""
    cases = experiment.pools[0].cases
    pinned = any(item.pinned for case in cases for item in case.items)
    plain = experiment.select[0] == 1 and not (pinned or experiment.shuffled_labels)
    return bool(cases) and plain and max(len(case.items) for case in cases) <= _SHORT


def _paired(orders: Orders, limits: dict[str, float], replay: Path | None) -> bool:
    """Whether each case gets a second, independent order. A recording may not have one."""
    if orders == "random":
        return "flips" in limits
    return not replay or bool(folder.read_manifest(replay).get("paired"))


def _stored_orders(*runs: Path | None) -> Orders | None:
    """Saved replies belong to the orders that they were asked in."""
    for run in runs:
        if run and (run / "run.json").is_file():
            stored = folder.read_manifest(run)["experiment"] or {}
            return "rotations" if stored.get("orders") == "rotations" else "random"
    return None


def _sizes(experiment: Experiment, paired: bool, limits: dict[str, float]) -> list[int]:
    """The trials at each look. With no gate to hurry for, every short case is seen as often
    as it has items.
    """
    design = AuditDesign.of(experiment, paired)
    sizes = gate.looks(sum(design.cases), experiment.select[0], limits)
    whole = _short_cases(experiment) and not limits and design.one_pass <= _ONE_PASS
    return sorted(set(map(design.whole, sizes))) if whole else sizes


def _most(experiment: Experiment) -> float:
    pool = experiment.pools[0]
    lists = [case.items for case in pool.cases] or [pool.items]
    return fmean(max(1 - experiment.select[0] / max(len(movable(own)), 1), 0) for own in lists)


def _folder_name(experiment: Experiment, orders: Orders, replay: object) -> str:
    """Any change of list, prompt, model or address gets a folder of its own.

    Random orders serve every audit, so a folder that has paid for some is used in any case.
    """
    asked = [AuditSample(experiment, 1).cells[0].digest, experiment.models[0].base_url]
    name = f"audit-{experiment.name[:100]}-{catalog.digest(asked)[:6]}" + "-replay" * bool(replay)
    return name if orders == "random" or Path("results", name).exists() else f"{name}-{orders}"


@contextmanager
def _warning_once() -> Iterator[None]:
    """Every look is a run of its own, and would repeat the last one's warnings."""
    said: Counter[str] = Counter()

    def fresh(record: logging.LogRecord) -> bool:
        said[record.getMessage()] += 1
        return said[record.getMessage()] == 1

    log.addFilter(fresh)
    try:
        yield
    finally:
        log.removeFilter(fresh)


def _trials(sample: AuditSample, run: Path) -> pl.DataFrame:
    """The sample's own rows: the folder may hold more, from a longer audit or another cell."""
    ids = [cell.trial_id(index) for cell, index in sample.trials()]
    return folder.scan_trials(run).filter(pl.col("trial_id").is_in(ids)).collect()


def _unreadable(trials: pl.DataFrame, run: Path) -> tuple[str, ...]:
    """The first few distinct replies that could not be read."""
    unread = trials.lazy().filter(outcome="unreadable").select("trial_id", "index")
    calls = folder.scan_calls(run).join(unread, on="trial_id").sort("index", "trial_id", "step")
    last = calls.unique("trial_id", keep="last", maintain_order=True).collect()["text"]
    return tuple(last.fill_null("").unique(maintain_order=True).head(_EXAMPLES))


def _result(experiment: Experiment, gates: Gates, run: Path, paid: earlier.PaidTrials) -> Audit:
    look, pool = gates.look, experiment.pools[0]
    used = [rows["trial_id"] for rows in (look.trials, look.given) if rows is not None]
    reused, reused_since = paid.among(pl.concat(used).to_list())
    return result(
        gates,
        {None: pool.items} | {case.id: case.items for case in pool.cases},
        model=experiment.models[0].label,
        method=experiment.methods[0],
        pool=pool.name,
        cases=len(pool.cases),
        select=experiment.select[0],
        orders=experiment.orders,
        position_tv_most=_most(experiment),
        unreadable=_unreadable(look.trials, run),
        reused=reused,
        reused_since=reused_since,
        run=run,
    )
