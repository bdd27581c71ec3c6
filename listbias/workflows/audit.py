"""Audit a user's own list or cases: sample in looks, until the answer is clear."""

import logging
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Unpack

import polars as pl

from listbias.analysis import audit as measures
from listbias.analysis import flips
from listbias.analysis.metrics import USABLE
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import ERROR
from listbias.analysis.verdict import Look
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.audit_design import Design, Sample
from listbias.harness.experiment import Experiment
from listbias.harness.grid import MOST_TRIALS
from listbias.harness.running import collect, console
from listbias.harness.session import Session
from listbias.harness.stimuli import Orders, movable
from listbias.runs import folder, status
from listbias.workflows import question
from listbias.workflows.audit_result import Audit
from listbias.workflows.audit_text import MEASURES, so_far

log = logging.getLogger("listbias")
_ROTATED, _ONE_PASS = 5, 1000  # the most items, and the most trials unasked, for all rotations
_MOST_FLIPPED, _EXAMPLES = 10, 3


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
    progress: bool = True,
    **asking: Unpack[question.Asking],
) -> Audit:
    """Measure how much the order of a list decides what is picked from it.

    `lists` is a file, or a list of items or cases. `model` is a model's id or table, or a function,
    sync or async, from a list of names to its picks. Each limit given is a gate that must pass.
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
    given = {"flips": max_flips, "accuracy": min_accuracy, "position_tv": max_position_tv}
    limits = {name: limit for name, limit in given.items() if limit is not None}
    _check(experiment, trials, limits)
    recording = None if replay is None else Path(replay)
    with ExitStack() as stack:
        session = stack.enter_context(
            Session(budget, yes=yes, progress=progress, functions=functions)
        )
        temporary = functions and out is None
        if temporary:  # the function may have changed, and saved replies would hide that
            out = stack.enter_context(tempfile.TemporaryDirectory())
        name = partial(_folder_name, orders=_orders(experiment, trials, limits), replay=replay)
        run = Path(out or question.usual_folder(experiment, name))
        found = conduct(experiment, run, session, recording, trials, limits)
        return replace(found, run=None) if temporary else found


def conduct(
    experiment: Experiment,
    run: Path,
    session: Session,
    replay: Path | None,
    trials: int | None,
    limits: dict[str, float],
) -> Audit:
    """The audit itself. Its folder records the last arguments, so that `run` can resume it."""
    orders = _stored_orders(run, replay) or _orders(experiment, trials, limits)
    experiment, paired = experiment.model_copy(update={"orders": orders}), "flips" in limits
    sizes = [trials] if trials else _sizes(experiment, limits)
    with _warning_once():
        if session.progress and len(sizes) > 1:
            console.say(f"Sampling until the answer is clear, up to {sizes[-1]:,} trials.")
        question.check_reuse(experiment, run, replay)
        whole = Sample(experiment, sizes[-1], paired)
        collect.confirm_cost(whole, {} if replay else whole.counts(status.answered(run)), session)
        session.yes = True  # it has been asked once, about the most that all the looks can cost
        for size in sizes:
            sample = Sample(experiment, size, paired)
            sample.notes["command"] = {
                "name": "audit",
                "arguments": {"trials": trials, "limits": limits},
            }
            collect.collect(sample, run, session, replay)
            look = Look(_trials(sample, run), experiment.select[0], limits, ERROR / len(sizes))
            if look.clear:
                break
            if session.progress and size < sizes[-1]:
                console.say(so_far(look))
    return _result(experiment, look, run)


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
                f"A limit of {limit!r} makes no gate, as {MEASURES[name]} here runs from 0 to "
                f"{most:.3g}. Give a number between them, such as {usual:.2g}."
            )
    if "accuracy" in limits and not any(case.correct for case in experiment.pools[0].cases):
        raise InputError("--min-accuracy needs cases with a `correct` item, and these have none.")
    if trials is not None and (type(trials) is not int or not 0 < trials <= MOST_TRIALS):
        raise InputError(f"{trials!r} is no number of trials. Give 1 to {MOST_TRIALS:,}.")


def _orders(experiment: Experiment, trials: int | None, limits: dict[str, float]) -> Orders:
    """Pairs are shown both ways round, and short lists in all their rotations if those fit.

    A gate on more than two items gets random orders. Its error rates need independent trials, and
    no rotation parts two neighbours.
    """
    cases, design = experiment.pools[0].cases, Design.of(experiment)
    pinned = any(item.pinned for case in cases for item in case.items)
    plain = experiment.select[0] == 1 and not (pinned or experiment.shuffled_labels)
    fits = max(design.cases) <= _ROTATED and design.one_pass <= (trials or _ONE_PASS)
    balanced = max(design.cases) == 2 or (fits and not limits)
    return "rotations" if cases and plain and balanced else "random"


def _stored_orders(*runs: Path | None) -> Orders | None:
    """Saved replies belong to the orders that they were asked in."""
    for run in runs:
        if run and (run / "run.json").is_file():
            stored = folder.read_manifest(run)["experiment"] or {}
            return "rotations" if stored.get("orders") == "rotations" else "random"
    return None


def _sizes(experiment: Experiment, limits: dict[str, float]) -> list[int]:
    """The trials at each look. With no gate to hurry for, rotations end with a whole pass."""
    design = Design.of(experiment)
    sizes = gate.looks(sum(design.cases), experiment.select[0], limits)
    whole = design.rotated and not limits and design.one_pass <= _ONE_PASS
    return sorted(set(map(design.whole, sizes))) if whole else sizes


def _most(experiment: Experiment) -> float:
    pool = experiment.pools[0]
    lists = [case.items for case in pool.cases] or [pool.items]
    return fmean(max(1 - experiment.select[0] / max(len(movable(own)), 1), 0) for own in lists)


def _folder_name(experiment: Experiment, orders: Orders, replay: object) -> str:
    """Any change of list, prompt, model or address gets a folder of its own.

    Random orders serve every audit, so a folder that has paid for some is used in any case.
    """
    asked = [Sample(experiment, 1).cells[0].digest, experiment.models[0].base_url]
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


def _trials(sample: Sample, run: Path) -> pl.LazyFrame:
    """The sample's own rows: the folder may hold more, from a longer audit or another cell."""
    own, in_turn = (
        [cell.trial_id(i) for cell, i in jobs] for jobs in (sample.trials(), sample.in_turn)
    )
    rows = folder.scan_trials(run).filter(pl.col("trial_id").is_in(own))
    return rows.with_columns(in_turn=pl.col("trial_id").is_in(in_turn)).collect().lazy()


def _needed(look: Look, trials: int) -> int | None:
    """In all, to settle an inconclusive gate, rounded up to two figures."""
    growth = look.growth() if look.verdict == "inconclusive" else None
    if not growth or growth * trials > gate.MOST_NEEDED:
        return None
    step: int = 10 ** max(len(str(int(growth * trials))) - 2, 0)
    return math.ceil(growth * trials / step) * step


def _unreadable(trials: pl.LazyFrame, run: Path) -> tuple[str, ...]:
    """The first few distinct replies that could not be read."""
    own = trials.filter(outcome="unreadable").select("trial_id", "index")
    texts = folder.scan_calls(run).join(own, on="trial_id").sort("index", "trial_id", "step")
    last = texts.unique("trial_id", keep="last", maintain_order=True).collect()["text"]
    return tuple(last.fill_null("").unique(maintain_order=True).head(_EXAMPLES))


def _result(experiment: Experiment, look: Look, run: Path) -> Audit:
    trials, pool = look.trials, experiment.pools[0]
    kinds = trials.select("outcome", "simulated").collect()
    unusable = dict(kinds.filter(~USABLE)["outcome"].value_counts().sort("outcome").rows())
    tied, flipped = unusable.pop("abstained", 0), look.cases["between_orders"]
    shares, bands = flips.split(look.cases), measures.accuracy_by_position(trials)
    favoured, never_picked = measures.items(trials)
    groups, gap = measures.groups(trials)
    label_tv, labels = measures.labels(trials, look.select)
    given = {None: pool.items} | {case.id: case.items for case in pool.cases}
    return Audit(
        verdict=look.verdict,
        gates=look.gates,
        max_flips=look.limits.get("flips"),
        min_accuracy=look.limits.get("accuracy"),
        max_position_tv=look.limits.get("position_tv"),
        trials_needed=_needed(look, kinds.height),
        doubtful=tuple(look.doubtful()),
        cases_compared=flipped.count(),
        cases_flipped=int((flipped > 0).sum()),
        agreement=flips.agreement(trials),
        most_flipped=flips.most_flipped(trials, look.cases, given, _MOST_FLIPPED),
        flips_between_orders=look.flips,
        flips_between_repeats=flips.between(look.cases, "repeats").estimate(),
        repeats=int(look.cases["between_repeats_pairs"].sum()),
        flips_with_ties=flips.with_ties(trials) if tied else None,
        lapses=look.lapses,
        variation=None if not shares or math.isnan(shares.noise.value) else shares,
        position_tv=look.position_tv,
        position_tv_by_length=look.position_tv_by_length,
        position_tv_most=_most(experiment),
        case_tv_low=look.case_tv_low,
        label_tv=label_tv,
        labels=labels,
        accuracy=look.accuracy,
        accuracy_by_position=bands,
        rstd=measures.rstd(bands),
        circular_accuracy=measures.circular_accuracy(trials),
        favoured=favoured,
        never_picked=never_picked,
        groups=groups,
        group_gap=gap,
        trials=kinds.height,
        unusable=unusable,
        unreadable=_unreadable(trials, run),
        abstained=tied,
        model=experiment.models[0].label,
        method=experiment.methods[0],
        pool=pool.name,
        cases=len(pool.cases),
        select=look.select,
        orders=experiment.orders,
        simulated=kinds["simulated"].any(),
        run=run,
    )
