"""Audit a user's own list or cases: sample in looks, until the answer is clear."""

import logging
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from listbias.analysis import audit as figures
from listbias.analysis.metrics import USABLE
from listbias.analysis.stats import gate
from listbias.errors import InputError
from listbias.harness import catalog, endpoints
from listbias.harness.audit_design import Sample
from listbias.harness.experiment import Experiment
from listbias.harness.grid import MOST_TRIALS
from listbias.harness.running import collect, console
from listbias.runs import folder
from listbias.workflows import question
from listbias.workflows.audit_result import Audit

log = logging.getLogger("listbias")


def audit(
    lists: question.Lists,
    model: question.Chooser,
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
) -> Audit:
    """Measure how much the order of a list decides what is picked from it.

    `lists` is a file, or a list of items or cases. `model` is a model's id or table, or a function,
    sync or async, from a list of names to its picks. `max_position_tv` makes the audit a gate.
    Without `trials`, it samples until the verdict is clear or the estimate is precise.
    """
    experiment, engines = question.experiment(
        lists,
        model,
        base_url=base_url,
        method=method,
        select=select,
        temperature=temperature,
        prompt=prompt,
        seed=seed,
    )
    looks = _looks(experiment, trials, max_position_tv)
    recording = None if replay is None else Path(replay)
    options = collect.Options(recording, budget, yes, progress=progress, engines=engines)
    with ExitStack() as stack:
        whole = Sample(experiment, looks[-1])
        temporary = callable(model) and out is None
        if temporary:  # the function may have changed, and saved replies would hide that
            out = stack.enter_context(tempfile.TemporaryDirectory())
        run = _usual_folder(whole, options) if out is None else Path(out)
        stack.enter_context(_warning_once())
        if progress and len(looks) > 1:
            console.say(f"Sampling until the answer is clear, up to {looks[-1]:,} trials.")
        _announce(whole, run, options)
        found = _sample(experiment, looks, run, replace(options, yes=True), max_position_tv)
        return replace(found, run=None) if temporary else found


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


def _usual_folder(sample: Sample, options: collect.Options) -> Path:
    """Any change of list, prompt, model or address gets a folder of its own."""
    asked = [sample.cells[0].digest, sample.experiment.models[0].base_url]
    name = f"audit-{sample.experiment.name[:100]}-{catalog.digest(asked)[:6]}"
    return Path("results", name + "-replay" * bool(options.replay))


def _announce(whole: Sample, run: Path, options: collect.Options) -> None:
    """Say what is being reused, and ask once about the most that the rest could cost."""
    saved: set[str] = set()
    if (run / "trials.parquet").is_file():
        with suppress(InputError):  # collecting rebuilds a damaged table
            answered = _trials(whole, run).filter(pl.col("outcome") != "error")
            saved = set(answered.select("trial_id").collect().to_series())
    if saved:
        log.warning(
            f"Reusing up to {len(saved):,} trials saved in {run}. "
            "If the model has changed, delete that folder or give another --out."
        )
    left = Counter(cell for cell, index in whole.trials() if cell.trial_id(index) not in saved)
    if not (options.replay or options.engines or saved):
        endpoints.check(whole.experiment.models[0])
    if not options.replay:
        collect.check_cost(whole, left, options)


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
    own = [(cell.trial_id(index), cell.lists.length, index) for cell, index in sample.trials()]
    turns = pl.LazyFrame(own, ["trial_id", "length", "index"], orient="row").sort("index")
    in_turn = turns.filter(figures.IN_TURN).collect()["trial_id"].implode()
    rows = folder.scan_trials(run).filter(pl.col("trial_id").is_in([row[0] for row in own]))
    return rows.with_columns(in_turn=pl.col("trial_id").is_in(in_turn))


def _sample(
    experiment: Experiment,
    looks: list[int],
    run: Path,
    options: collect.Options,
    limit: float | None,
) -> Audit:
    error = gate.ERROR / len(looks)
    for size in looks:
        sample = Sample(experiment, size)
        collect.collect(sample, run, options)
        trials = _trials(sample, run)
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
        if options.progress and picks and len(looks) > 1:
            console.say(f"So far, position TV is between {low[0]:.3f} and {high[0]:.3f}.")

    tv = needed = None
    if picks:
        value = gate.corrected(picks).clip(low, high)
        tv = figures.Figure(*(float(end[0]) for end in (value, low, high)))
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
