"""Audit a user's own list or cases: sample in looks, until the answer is clear."""

import logging
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from listbias.analysis import audit as figures
from listbias.analysis.metrics import USABLE
from listbias.analysis.stats import gate
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.audit_design import Sample
from listbias.harness.experiment import Experiment
from listbias.harness.grid import MOST_TRIALS
from listbias.harness.running import collect, console
from listbias.harness.session import Session
from listbias.runs import folder, status
from listbias.workflows import question
from listbias.workflows.audit_result import Audit

log = logging.getLogger("listbias")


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
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
    replay: str | Path | None = None,
    budget: float | None = None,
    yes: bool = False,
    progress: bool = True,
    **asking: Unpack[question.Asking],
) -> Audit:
    """Measure how much the order of a list decides what is picked from it.

    `lists` is a file, or a list of items or cases. `model` is a model's id or table, or a function,
    sync or async, from a list of names to its picks. `max_position_tv` makes the audit a gate.
    Without `trials`, it samples until the verdict is clear or the estimate is precise.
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
    recording = None if replay is None else Path(replay)
    with ExitStack() as stack:
        session = stack.enter_context(
            Session(budget, yes=yes, progress=progress, functions=functions)
        )
        temporary = functions and out is None
        if temporary:  # the function may have changed, and saved replies would hide that
            out = stack.enter_context(tempfile.TemporaryDirectory())
        run = Path(out or question.usual_folder(experiment, partial(_folder_name, replay=replay)))
        found = conduct(experiment, run, session, recording, trials, max_position_tv)
        return replace(found, run=None) if temporary else found


def conduct(
    experiment: Experiment,
    run: Path,
    session: Session,
    replay: Path | None,
    trials: int | None,
    limit: float | None,
) -> Audit:
    """The audit itself. Its folder records the last arguments, so that `run` can resume it."""
    looks = _looks(experiment, trials, limit)
    command = {"name": "audit", "arguments": {"trials": trials, "limit": limit}}

    def look(size: int) -> pl.LazyFrame:
        sample = Sample(experiment, size)
        sample.notes["command"] = command
        collect.collect(sample, run, session, replay)
        return _trials(sample, run)

    with _warning_once():
        if session.progress and len(looks) > 1:
            console.say(f"Sampling until the answer is clear, up to {looks[-1]:,} trials.")
        question.check_reuse(experiment, run, replay)
        whole = Sample(experiment, looks[-1])
        collect.confirm_cost(whole, {} if replay else whole.counts(status.answered(run)), session)
        session.yes = True  # it has been asked once, about the most that all the looks can cost
        return _sample(experiment, looks, look, run, session.progress, limit)


def _looks(experiment: Experiment, trials: int | None, limit: float | None) -> list[int]:
    if len(experiment.select) > 1:
        raise InputError("An audit takes one `select`. Run one audit for each.")
    most = _most(experiment)
    if not most:
        raise InputError("Picking every item leaves no choice to audit. Lower `select`.")
    if limit is not None and not (isinstance(limit, int | float) and 0 < limit < most):
        raise InputError(
            f"A limit of {limit!r} makes no gate, as position TV here runs from 0 to {most:.3g}. "
            f"Give a number between them, such as {min(0.1, most / 2):.2g}."
        )
    if trials is None:
        positions = sum(experiment.lengths_of(experiment.pools[0]))
        return gate.looks(positions, experiment.select[0], limit)
    if type(trials) is not int or not 0 < trials <= MOST_TRIALS:
        raise InputError(f"{trials!r} is no number of trials. Give 1 to {MOST_TRIALS:,}.")
    return [trials]


def _most(experiment: Experiment) -> float:
    pool = experiment.pools[0]
    lengths = np.array([len(case.items) for case in pool.cases] or [len(pool.items)])
    return float(np.mean(1 - experiment.select[0] / lengths))


def _folder_name(experiment: Experiment, replay: object) -> str:
    """Any change of list, prompt, model or address gets a folder of its own."""
    asked = [Sample(experiment, 1).cells[0].digest, experiment.models[0].base_url]
    return f"audit-{experiment.name[:100]}-{catalog.digest(asked)[:6]}" + "-replay" * bool(replay)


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


def _trials(sample: Sample, run: Path) -> pl.LazyFrame:
    """The sample's own rows: the folder may hold more, from a longer audit or another cell."""
    own = [(cell.trial_id(index), cell.stimuli.length, index) for cell, index in sample.trials()]
    turns = pl.LazyFrame(own, ["trial_id", "length", "index"], orient="row").sort("index")
    in_turn = turns.filter(figures.IN_TURN).collect()["trial_id"].implode()
    rows = folder.scan_trials(run).filter(pl.col("trial_id").is_in([row[0] for row in own]))
    return rows.with_columns(in_turn=pl.col("trial_id").is_in(in_turn))


def _sample(
    experiment: Experiment,
    looks: list[int],
    look: Callable[[int], pl.LazyFrame],
    run: Path,
    progress: bool,
    limit: float | None,
) -> Audit:
    error = gate.ERROR / len(looks)
    for size in looks:
        trials = look(size)
        usable, answered = trials.filter("in_turn").select(USABLE.sum(), pl.len()).collect().row(0)
        picks = figures.picks(trials, experiment.select[0])
        low, high = gate.interval(picks, error) if picks else (np.zeros(1), np.ones(1))
        if limit is None:
            verdict = None
            clear = high[0] - low[0] <= gate.WIDTH or gate.mostly_unusable(usable, answered, error)
        else:
            verdict = str(gate.verdict(low, high, limit, usable, answered, error)[0])
            clear = verdict != "inconclusive"
        if clear:
            break
        if progress and picks and len(looks) > 1:
            console.say(f"So far, position TV is between {low[0]:.3f} and {high[0]:.3f}.")

    tv = needed = None
    if picks:
        value = gate.corrected(picks).clip(low, high)
        tv = figures.Estimate(*(float(end[0]) for end in (value, low, high)))
        if limit is not None and not clear:
            factor = gate.needed(picks, tv.value, limit, usable / answered)
            needed = _rounded_up(factor * size) if factor else None
    gated = {"verdict": verdict, "max_position_tv": limit, "trials_needed": needed}
    return _result(experiment, trials, run, position_tv=tv, **gated)


def _rounded_up(trials: float) -> int:
    """To two figures."""
    step: int = 10 ** max(len(str(int(trials))) - 2, 0)
    return math.ceil(trials / step) * step


def _result(experiment: Experiment, trials: pl.LazyFrame, run: Path, **judged: Any) -> Audit:
    kinds = trials.select("outcome", "simulated").collect()
    unusable = kinds.filter(~USABLE)["outcome"].value_counts().sort("outcome")
    between_orders, between_repeats = figures.flips(trials)
    accuracy, by_position = figures.accuracy(trials)
    favoured, never_picked = figures.items(trials)
    groups, gap = figures.groups(trials)
    return Audit(
        **judged,
        position_tv_most=_most(experiment),
        flips_between_orders=between_orders,
        flips_between_repeats=between_repeats,
        accuracy=accuracy,
        accuracy_by_position=by_position,
        favoured=favoured,
        never_picked=never_picked,
        groups=groups,
        group_gap=gap,
        trials=kinds.height,
        unusable=dict(unusable.rows()),
        model=experiment.models[0].label,
        method=experiment.methods[0],
        pool=experiment.pools[0].name,
        cases=len(experiment.pools[0].cases),
        select=experiment.select[0],
        simulated=kinds["simulated"].any(),
        run=run,
    )
