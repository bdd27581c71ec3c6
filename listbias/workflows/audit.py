"""Audit a user's own list or cases: sample in looks, until the answer is clear."""

import logging
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Unpack

import polars as pl

from listbias.analysis.audit import Audit, result
from listbias.analysis.baseline import MARGIN
from listbias.analysis.look import Look
from listbias.analysis.report import audit_page
from listbias.analysis.report.gate_text import GATED, so_far
from listbias.analysis.stats.binomial import ERROR
from listbias.analysis.stats.gate import UPPER_LIMITS
from listbias.analysis.verdicts.audit import Gates
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design import stored
from listbias.harness.design.audit_design import AuditSample
from listbias.harness.design.experiment import Experiment
from listbias.harness.design.grid import MAX_TRIALS
from listbias.harness.design.stimuli import Orders, movable
from listbias.harness.running import console
from listbias.harness.running.session import Session
from listbias.harness.running.spending import Work
from listbias.records import Case, Json
from listbias.runs import earlier, folder
from listbias.workflows import arguments, audit_plan
from listbias.workflows.baseline import load_baseline
from listbias.workflows.reuse import Destination, scratch_folder

log = logging.getLogger("listbias")
_EXAMPLES = 3  # of unreadable replies


def audit(
    lists: arguments.ListSource,
    model: arguments.ModelSource,
    *,
    base_url: str | None = None,
    method: str | None = None,
    select: int | None = None,
    rank: bool = False,
    trials: int | None = None,
    out: str | Path | None = None,
    max_position_tv: float | None = None,
    max_flips: float | None = None,
    min_accuracy: float | None = None,
    min_tau: float | None = None,
    min_ndcg: float | None = None,
    baseline: str | Path | None = None,
    margin: float = MARGIN,
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
    replay: str | Path | None = None,
    budget: float | None = None,
    yes: bool = False,
    reuse: bool = False,
    report: bool = True,
    progress: bool = True,
    **options: Unpack[arguments.PromptOptions],
) -> Audit:
    """Measure how much the order of a list decides what is picked from it.

    `lists` is a file, or a list of items or cases. `model` is a model's id or table, or a function,
    sync or async, from a list of names to its picks. Each limit given is a gate that must pass.
    So is `baseline`, an earlier audit's folder: it fails if flips, accuracy or usable replies are
    shown to be worse than there by more than `margin`.
    Without `trials`, it samples until the verdict is clear or the estimate is precise.
    A finished audit is asked afresh, unless `reuse` says that its replies are still this model's.
    `report` writes report.html into the audit's folder, if it keeps one.
    """
    experiment, functions = arguments.to_experiment(
        lists,
        model,
        base_url=base_url,
        method=method,
        select=select,
        rank=rank,
        temperature=temperature,
        prompt=prompt,
        seed=seed,
        **options,
    )
    given = {"flips": max_flips, "accuracy": min_accuracy, "position_tv": max_position_tv}
    given |= {"kendall_tau": min_tau, "ndcg": min_ndcg}
    limits = {name: limit for name, limit in given.items() if limit is not None}
    _check(experiment, trials, limits)
    if baseline is None and margin != MARGIN:
        raise InputError("--margin is for comparing with an earlier audit. Add --baseline RUN.")
    if baseline is not None and not (isinstance(baseline, str | Path) and baseline):
        raise InputError(
            "--baseline takes the folder of an earlier audit, such as a result's `run`."
        )
    recording = None if replay is None else Path(replay)
    name = partial(
        _folder_name,
        orders=audit_plan.choose_orders(experiment, trials, limits),
        replay=replay,
        baseline=baseline,
    )
    run = Path(out or arguments.usual_folder(experiment, name))
    ask = partial(
        run_audit, experiment, trials=trials, limits=limits, baseline=baseline, margin=margin
    )
    with Session(budget, yes=yes, progress=progress, functions=functions) as session:
        is_kept = bool(out or reuse or not functions)
        with nullcontext(run) if is_kept else scratch_folder(run) as run:
            outcome = ask(Destination(run, session, recording, reuse))
    if not is_kept:
        shutil.rmtree(run)
        return replace(outcome, run=None)
    return replace(outcome, report=audit_page.write(outcome, run)) if report else outcome


def run_audit(
    experiment: Experiment,
    destination: Destination,
    trials: int | None,
    limits: dict[str, float],
    baseline: str | Path | None = None,
    margin: float = MARGIN,
) -> Audit:
    """The audit itself. Its folder records the last arguments, so that `run` can resume it."""
    run = destination.run
    before = load_baseline(Path(baseline), margin, experiment, run) if baseline else None
    saved = destination.saved("audit", experiment)
    orders = audit_plan.stored_orders(saved, destination.replay) or audit_plan.choose_orders(
        experiment, trials, limits, before
    )
    experiment = experiment.model_copy(update={"orders": orders})
    paired = audit_plan.needs_second_orders(experiment, limits, destination.replay, before)
    sizes = [trials] if trials else audit_plan.look_sizes(experiment, paired, limits, before)
    as_given = partial(
        audit_plan.sample_as_given,
        experiment,
        limits=limits,
        replay=destination.replay,
        baseline=before,
    )
    command: Json = {"name": "audit", "arguments": {"trials": trials, "limits": limits}}
    if baseline:
        command["arguments"] |= {"baseline": str(Path(baseline).resolve()), "margin": margin}

    def look_at(sample: AuditSample, given: AuditSample | None) -> Look:
        rows = stored.trials_of(given, run / folder.GIVEN) if given else None
        return Look(stored.trials_of(sample, run), limits, ERROR / len(sizes), rows)

    with _warning_once():
        work = [Work(AuditSample(experiment, sizes[-1], paired), saved)]
        if most := as_given(sizes[-1]):
            work.append(Work(most, saved and saved / folder.GIVEN))
        destination.begin(work, at_most=len(sizes) > 1)
        # If it is, its replies need `reuse` even after a stop.
        command["finished"] = earlier.finished(run)
        paid = earlier.PaidTrials(run)
        destination.session.budget.count_spent_in(run / folder.GIVEN)
        given, given_settled = None, False
        for size in sizes:
            start = time.monotonic()
            sample = AuditSample(experiment, size, paired)
            sample.notes["command"] = command
            destination.collect(sample)
            if not given_settled and (given := as_given(size)):
                destination.collect(given, folder.GIVEN)
            gates = Gates(look_at(sample, given))
            given_settled = gates.given_settled
            if gates.settled:
                break
            is_slow = time.monotonic() - start > console.BRIEF
            if destination.session.progress and is_slow and size < sizes[-1]:
                console.say(so_far(gates.look))
    if before:
        gates = Gates(gates.look, before.results.compare(gates.look.trials, gates.look.given))
    outcome = _result(experiment, gates, run, paid)
    earlier.mark_finished(run, outcome.verdict)
    return outcome


def _check(experiment: Experiment, trials: int | None, limits: dict[str, float]) -> None:
    if len(experiment.select) > 1:
        raise InputError("An audit takes one `select`. Run one audit for each.")
    if not _most_position_tv(experiment):
        raise InputError(
            "Picking every item leaves no choice to audit. Lower `select`, or add --rank."
        )
    for name, limit in limits.items():
        most = _most_position_tv(experiment) if name == "position_tv" else 1
        if not (isinstance(limit, int | float) and 0 < limit < most):
            usual = min(0.1, most / 2) if name in UPPER_LIMITS else 0.8
            raise InputError(
                f"A limit of {limit!r} makes no gate, as {GATED[name]} here runs from 0 to "
                f"{most:.3g}. Give a number between them, such as {usual:.2g}."
            )
    pool = experiment.pools[0]
    if limits.keys() & {"kendall_tau", "ndcg"} and not experiment.rank:
        raise InputError("--min-tau and --min-ndcg judge rankings. Add --rank.")
    if "accuracy" in limits and not pool.is_scored(ranked=False):
        raise InputError("--min-accuracy needs cases with a `correct` item, and these have none.")
    if "ndcg" in limits and not pool.is_scored(ranked=True):
        raise InputError("--min-ndcg needs each item's `relevance`, or --answers with TREC qrels.")
    if trials is not None and (type(trials) is not int or not 0 < trials <= MAX_TRIALS):
        raise InputError(f"{trials!r} is no number of trials. Give 1 to {MAX_TRIALS:,}.")


def _most_position_tv(experiment: Experiment) -> float:
    lists, placed = experiment.pools[0].lists, audit_plan.placed_picks(experiment)
    return fmean(max(1 - placed / max(len(movable(items)), 1), 0) for items in lists)


def _folder_name(
    experiment: Experiment, orders: Orders, replay: object, baseline: str | Path | None
) -> str:
    """Any change of list, prompt, model, address or baseline gets a folder of its own.

    Random orders serve every audit, so a folder that has paid for some is used in any case.
    """
    identity = [AuditSample(experiment, 1).cells[0].digest, experiment.models[0].base_url]
    name = f"audit-{experiment.name[:100]}-{catalog.digest(identity)[:6]}" + (
        "-replay" if replay else ""
    )
    if baseline:
        return f"{name}-against-{catalog.digest(str(Path(baseline).resolve()))[:6]}"
    return name if orders == "random" or Path("results", name).exists() else f"{name}-{orders}"


@contextmanager
def _warning_once() -> Iterator[None]:
    """Every look is a run of its own, and would repeat the last one's warnings."""
    counts: Counter[str] = Counter()

    def is_new(record: logging.LogRecord) -> bool:
        counts[record.getMessage()] += 1
        return counts[record.getMessage()] == 1

    log.addFilter(is_new)
    try:
        yield
    finally:
        log.removeFilter(is_new)


def _unreadable(trials: pl.DataFrame, run: Path) -> pl.DataFrame:
    """The `text` and `unreadable_reason` of the first few distinct replies that were not read."""
    unread = (
        trials.lazy().filter(outcome="unreadable").select("trial_id", "index", "unreadable_reason")
    )
    calls = folder.scan_calls(run).join(unread, on="trial_id").sort("index", "trial_id", "step")
    last = calls.unique("trial_id", keep="last", maintain_order=True).collect()
    last = last.with_columns(pl.col("text").fill_null(""))
    return last.unique("text", keep="first", maintain_order=True).head(_EXAMPLES)


def _result(experiment: Experiment, gates: Gates, run: Path, paid: earlier.PaidTrials) -> Audit:
    look, pool = gates.look, experiment.pools[0]
    used = [rows["trial_id"] for rows in (look.trials, look.given) if rows is not None]
    reused, reused_since = paid.among(pl.concat(used).to_list())
    examples = _unreadable(look.trials, run)
    plain_list = Case("", experiment.prompt or "", pool.items)
    replies = folder.scan_calls(run).select("trial_id", "step", "text")
    return result(
        gates,
        {None: plain_list} | {case.id: case for case in pool.cases},
        dict(replies.sort("step").select("trial_id", "text").collect().iter_rows()),
        model=experiment.models[0].label,
        method=experiment.methods[0],
        temperature=experiment.temperatures[0],
        pool=pool.name,
        cases=len(pool.cases),
        select=min(experiment.select[0], max(map(len, pool.lists))),
        orders=experiment.orders,
        traffic=pool.traffic,
        position_tv_most=_most_position_tv(experiment),
        unreadable=tuple(examples["text"]),
        unreadable_reasons=tuple(examples["unreadable_reason"]),
        reused=reused,
        reused_since=reused_since,
        run=run,
    )
