"""`fix`: compare the remedies on one slice of the cases, and confirm the winner on the other."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Unpack

import polars as pl

from listbias.analysis import case_groups, confidence, evenness
from listbias.analysis import remedies as comparison
from listbias.analysis.figures.remedies import gain_against_cost
from listbias.analysis.fix import Fix
from listbias.analysis.report import confidence_text, fix_text
from listbias.analysis.report.export import write_csv
from listbias.analysis.stats import gains
from listbias.analysis.stats.choice import MAX_PICKS
from listbias.analysis.trials import COUNTED
from listbias.analysis.verdicts import ALPHA
from listbias.analysis.verdicts import fix as rule
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design.experiment import WHOLE_LIST, Experiment, Pool
from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.methods.remedies import (
    EVEN,
    describe,
    in_fixed_order,
    is_order_invariant,
)
from listbias.harness.running import sources
from listbias.harness.running.session import Session
from listbias.records import Json, Readout
from listbias.runs import earlier, folder
from listbias.workflows import arguments, recorded_requests, slices
from listbias.workflows.candidates import (
    best_strengths,
    default_remedies,
    supported_methods,
    wants_even_order,
)
from listbias.workflows.max_error import check_max_error, withhold
from listbias.workflows.recommendation import TOOLS_OR_TEXT, Recommendation, SavedCalibration
from listbias.workflows.reuse import Destination, scratch_folder


def fix(
    lists: arguments.ListSource,
    model: arguments.ModelSource,
    *,
    base_url: str | None = None,
    method: str | None = None,
    select: int | None = None,
    rank: bool = False,
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
    remedies: Sequence[str] | None = None,
    trials: int | None = None,
    margin: float = gains.MARGIN,
    max_error: float | None = None,
    out: str | Path | None = None,
    replay: str | Path | None = None,
    budget: float | None = None,
    yes: bool = False,
    reuse: bool = False,
    progress: bool = True,
    **options: Unpack[arguments.PromptOptions],
) -> Fix:
    """Find the remedy, if any, that the evidence supports. `trials` is for each remedy.

    `margin` is the loss of accuracy, against the order as given, that the data must rule out.
    With `max_error`, the recommendation withholds enough decisions to keep the rest within it.
    A finished fix is asked afresh, unless `reuse` says that its replies are still this model's.
    """
    if trials is not None and trials < 1:
        raise InputError(f"{trials} trials are too few. Ask for 1 or more.")
    if not (isinstance(margin, int | float) and 0 <= margin <= 0.5):
        raise InputError(f"{margin!r} is no margin. Give a share from 0 to 0.5, such as 0.02.")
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
        default_sample=recorded_requests.SAMPLE_FOR_FIX,
        **options,
    )
    if max_error is not None:
        check_max_error(max_error, experiment)
    run = Path(out or arguments.usual_folder(experiment, _folder_name))
    replay = Path(replay) if replay else None
    names = (
        [remedies]
        if isinstance(remedies, str)
        else list(remedies or default_remedies(experiment, replay))
    )
    seeks_order = wants_even_order(experiment, names)
    with (
        Session(budget, yes=yes, progress=progress, functions=functions) as session,
        nullcontext(run) if out or reuse or not functions else scratch_folder(run) as run,
    ):
        destination = Destination(run, session, replay, reuse)
        return run_fix(experiment, destination, trials, names, margin, seeks_order, max_error)


def run_fix(
    experiment: Experiment,
    destination: Destination,
    trials: int | None,
    remedies: list[str],
    margin: float,
    seeks_order: bool = False,
    max_error: float | None = None,
) -> Fix:
    """The fix itself. Its folder records the last arguments, so that `run` can resume it."""
    base, pool, out = experiment.methods[0], experiment.pools[0], destination.run
    tuning_slice, checking_slice = slices.split_cases(pool)
    slice_runner = slices.SliceRunner(
        experiment, destination, trials, resumed=bool(destination.saved("fix", experiment))
    )
    candidates = supported_methods(slice_runner, remedies)
    work = slice_runner.plan(tuning_slice, checking_slice, candidates, withholds=bool(max_error))
    if seeks_order:
        work.append(slice_runner.plan_orders(checking_slice, candidates))
    destination.begin(work, at_most=True)
    paid = earlier.PaidTrials(out)
    for run in folder.runs_within(out):  # one budget covers them all
        destination.session.budget.count_spent_in(run)
    settings = {
        "trials": trials,
        "remedies": remedies,
        "margin": margin,
        "seeks_order": seeks_order,
        "max_error": max_error,
    }
    finished = earlier.finished(out)  # if so, its replies need `reuse` even after a stop
    try:
        tuned = slice_runner.tune(tuning_slice, candidates)
    finally:
        if folder.is_fix(out):
            command = {"name": "fix", "arguments": settings, "finished": finished}
            entries: Json = {"experiment": experiment.model_dump(mode="json"), "command": command}
            entries["budget"] = destination.session.budget.limit
            folder.write_manifest(out, folder.new_manifest(experiment.name, "fix") | entries)

    candidates, tuned = best_strengths(candidates, tuned, experiment.rank)
    frozen = [name for name in candidates if is_order_invariant(name.removeprefix(f"{base}+"))]

    def judged(trials: comparison.SliceTrials, names: list[str], alpha: float) -> pl.DataFrame:
        table = comparison.compare(trials, base, alpha)
        return _with_remedy_names(
            rule.with_gains(table, base, candidates, frozen, margin), base, names
        )

    tuning, checking, checked = judged(tuned, candidates, ALPHA), None, None
    unremedied = [tuned.of([base]).reordered]
    order_matters = rule.order_matters(comparison.order_effects(tuned, base))
    readouts = _blend_readouts(tuned.reordered)
    scoring = [
        name
        for name in candidates
        if catalog.find(name, experiment.prompts).scores and readouts.get(name) != "text"
    ]
    if best := rule.winner(tuning, order_matters, scoring):
        look = _count_look(out, experiment, {"method": best, "trials": trials})
        if checked := slice_runner.check(checking_slice, best):
            unremedied.append(checked.of([base]).reordered)
            checking = judged(checked, [best], ALPHA / look)
            checking = checking.filter(pl.col("method").is_in([base, best]))
    sizes = len(tuning_slice.cases), len(checking_slice.cases)
    decision = rule.FixDecision(tuning, best, checking, order_matters, margin, sizes)
    shown = [item for items in pool.lists for item in items]
    evening, order, orders = None, None, None
    if seeks_order and not decision.inconclusive:
        evening, order, orders = _even_out(
            slice_runner, checking_slice, tuned, candidates, decision, EVEN in remedies
        )
    remedy = (evening and evening.remedy) or decision.remedy
    reason, withholding = fix_text.reason(decision, evening, readouts.values()), None
    if max_error and not decision.inconclusive:
        alpha = ALPHA / max(len(_looks(out)), 1)
        withholding = withhold(
            slice_runner, tuned.given, checking_slice, best, bool(remedy), max_error, alpha
        )
        reason = confidence_text.reason_for_limit(withholding, reason)
        if withholding.threshold is not None:
            remedy = withholding.remedy
    method = f"{base}+{remedy}" if remedy else base
    priors = slice_runner.priors(method) if not (evening and evening.remedy) else {}
    calibration, confidence_check = _calibrate(slice_runner, tuned.given, checking_slice, method)
    recommendation = Recommendation(
        remedy=remedy,
        reason=" ".join(reason),
        method=base,
        model=experiment.models[0],
        temperature=experiment.temperatures[0],
        list_format=experiment.optional_axes()[0]["format"],
        rank=experiment.rank,
        select=experiment.select[0]
        if experiment.rank and experiment.select != [WHOLE_LIST]
        else None,
        picks=None if experiment.rank else experiment.select[0],
        calibration=calibration,
        max_error=max_error,
        threshold=withholding.threshold if withholding else None,
        pinned=sorted({item.name for item in shown if item.pinned}),
        prompts=experiment.prompts,
        priors=priors,
        order=_fixed_order(experiment, priors) if remedy == "reorder" else order,
        orders=orders,
        list=_where_lists_stand(pool),
    )
    recommendation.save(out / "recommendation.json")
    write_csv(tuning, out / "remedies.csv")
    earlier.mark_finished(out, "inconclusive" if decision.inconclusive else None)
    reused, reused_since = paid.among(slice_runner.used)
    gaps = case_groups.by_remedy(tuned, base, checked)
    return Fix(
        remedy=recommendation.remedy,
        reason=recommendation.reason,
        tuning=tuning,
        checking=checking,
        looks=_looks(out),
        recommendation=out / "recommendation.json",
        figure=gain_against_cost(tuning, tuned.reordered.drop("pool", "method"), out),
        lengths=_with_remedy_names(comparison.by_length(tuned.reordered), base, candidates),
        margin=margin,
        cases_needed=decision.cases_needed,
        inconclusive=decision.inconclusive,
        order=recommendation.order,
        orders=orders,
        evenness=evening.table if evening else None,
        ties=comparison.ties(pl.concat(unremedied)),
        traffic=pool.traffic,
        fallbacks=_fallbacks(tuned, base, candidates),
        case_groups=None if gaps is None else _with_remedy_names(gaps, base, candidates),
        confidence=confidence_check,
        withholding=withholding,
        skipped={name.removeprefix(f"{base}+"): why for name, why in slice_runner.skipped.items()},
        reused=reused,
        reused_since=reused_since,
        headline=reason[0],
        needs_questions=bool(evening and evening.needs_questions),
        trials_needed=decision.trials_needed,
        descriptions={name: describe(name) for name in _remedy_names(base, candidates).values()},
        model=experiment.models[0].label,
        method=base,
        pool=pool.name,
        cases=sizes,
    )


def _calibrate(
    slice_runner: slices.SliceRunner, tuned: pl.DataFrame, checking: Pool, method: str
) -> tuple[SavedCalibration | None, confidence.ConfidenceCheck | None]:
    """Of the recommended method, if it has scores and the cases have right answers."""
    tuning = confidence.Decisions.of(tuned, method)
    if slice_runner.experiment.pools[0].traffic or not (fitted := tuning.calibration()):
        return None, None
    checked = confidence.Decisions.of(slice_runner.as_given(checking, method), method)
    return SavedCalibration(**asdict(fitted)), confidence.check(tuning, checked)


def _even_out(
    slice_runner: slices.SliceRunner,
    checking: Pool,
    tuned: comparison.SliceTrials,
    candidates: list[str],
    decision: rule.FixDecision,
    may_win: bool,
) -> tuple[rule.OrderDecision | None, list[str] | None, list[list[str]] | None]:
    """Search the tuning trials, and check on fresh ones. Gives the order and the set to use too."""
    experiment = slice_runner.experiment
    base, given = experiment.methods[0], [item.name for item in checking.items]
    if not (proposal := evenness.propose(tuned.of([base, f"{base}+rerun"]).reordered, given)):
        slice_runner.skipped[EVEN] = (
            f"even needs at least 10 usable replies, each with up to {MAX_PICKS} picks, none of "
            "them pinned, and an item left over."
        )
        return None, None, None
    if (table := slice_runner.check_orders(checking, proposal, candidates)) is None:
        slice_runner.skipped[EVEN] = "The recording has no trials of its orders."
        return None, None, None
    write_csv(table, slice_runner.destination.run / "evenness.csv")
    has_question = bool(experiment.prompt) or any(
        prompt.template or prompt.system or prompt.rail for prompt in experiment.prompts.values()
    )
    adds_answers = bool(decision.remedy) and decision.last_table["gain_in"][1] == "answers"
    of_tools = any(item.parameters for item in checking.items)
    evening = rule.OrderDecision(
        table, has_question, decision.remedy, adds_answers, may_win, of_tools
    )
    orders = proposal.order_set if evening.fixed == evenness.ORDER_SET else [proposal.order]
    return evening, proposal.order, orders


def _blend_readouts(trials: pl.DataFrame) -> dict[str, Readout]:
    """What each method with `blend` in it mostly had to go by."""
    blended = trials.filter(pl.col("method").str.contains(r"\+blend\b")).drop_nulls("readout")
    commonest = blended.group_by("method").agg(pl.col("readout").mode().min())
    return dict(commonest.sort("method").rows())


def _fixed_order(experiment: Experiment, priors: dict[int, Prior]) -> list[str] | None:
    """What `reorder` makes of the commonest list. None if each case has a list of its own."""
    pool = experiment.pools[0]
    lists = [case.items for case in pool.cases] or [pool.items]
    by_names = {frozenset(item.name for item in items): items for items in lists}
    [(names, count)] = Counter(frozenset(i.name for i in items) for items in lists).most_common(1)
    if count == 1 < len(lists):
        return None
    [select] = experiment.selects_of(len(names))
    trial = Trial(
        "", by_names[names], select, "", prior=priors.get(len(names)), rank=experiment.rank
    )
    return in_fixed_order(trial).names


def _where_lists_stand(pool: Pool) -> str | None:
    """As `--list` gives it, for recorded requests."""
    if not pool.traffic:
        return None
    places = {"text" if case.request and case.request.spans else "tools" for case in pool.cases}
    return pool.traffic.where or (places.pop() if len(places) == 1 else TOOLS_OR_TEXT)


def _fallbacks(trials: comparison.SliceTrials, base: str, remedies: list[str]) -> dict[str, float]:
    rows = pl.concat(trials.of(remedies)).filter(COUNTED)
    shares = rows.group_by("method").agg(pl.col("fell_back").mean()).sort("method").rows()
    return {name.removeprefix(f"{base}+"): share for name, share in shares if share}


def _looks(out: Path) -> list[Json]:
    path = out / "looks.json"
    try:
        return list(json.loads(path.read_bytes())) if path.exists() else []
    except (ValueError, TypeError) as error:
        raise folder.damaged(path, str(error)) from None


def _count_look(out: Path, experiment: Experiment, look: Json) -> int:
    """Count a look before it is taken. The same look again sees nothing new."""
    look |= {"select": experiment.select[0], "temperature": experiment.temperatures[0]}
    look |= {"model": experiment.models[0].label}
    looks = _looks(out)
    if not any(look.items() <= taken.items() for taken in looks):
        looks.append(look | {"time": folder.now()})
        with folder.replacing(out / "looks.json") as scratch:
            scratch.write_text(json.dumps(looks, indent=2) + "\n")
    return len(looks)


def _folder_name(experiment: Experiment) -> str:
    """A second address gets a folder of its own."""
    usual, model = f"{experiment.name}-fix", experiment.models[0]
    by_address = f"{usual}-{catalog.digest(model.address)[:6]}"
    tuning = Path("results", usual, "tuning")
    taken = folder.is_fix(tuning.parent) and sources.address_change(
        model, folder.read_manifest(tuning)
    )
    return by_address if taken or Path("results", by_address).exists() else usual


def _remedy_names(base: str, candidates: list[str]) -> dict[str, str]:
    return {name: name.removeprefix(f"{base}+") for name in candidates}


def _with_remedy_names(table: pl.DataFrame, base: str, candidates: list[str]) -> pl.DataFrame:
    names = {base: "none", f"{base}+rerun": "none, again"}
    names |= _remedy_names(base, candidates) | {"random": "random"}
    place = pl.col("method").replace_strict(list(names), range(len(names)))
    return table.sort(place, maintain_order=True).select(
        pl.col("method").replace(names).alias("remedy"), pl.all()
    )
