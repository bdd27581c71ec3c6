"""Run or resume a grid in a folder."""

import logging
from collections import Counter
from contextlib import suppress
from pathlib import Path

import polars as pl

from listbias.errors import InputError, Stopped
from listbias.harness import catalog, planning, reading
from listbias.harness.experiment import Prompt
from listbias.harness.grid import Cell, Grid
from listbias.harness.providers.function import Raised
from listbias.harness.running import console
from listbias.harness.running.caller import Caller
from listbias.harness.running.ledger import Ledger, Unlike, Unsent, offline
from listbias.harness.running.runner import Runner
from listbias.harness.running.symptoms import warn_of_mixed_sources
from listbias.harness.session import Session
from listbias.records import Json
from listbias.runs import folder, manifest, status, store

log = logging.getLogger("listbias")
ASK_ABOVE = 5.0  # US dollars


class SetAside(Stopped):
    """All is done but some methods, whose prompts the endpoint will not take."""

    methods: dict[str, str]  # why, by name


def collect(grid: Grid, out: Path, session: Session, replay: Path | None = None) -> None:
    """Raises `Stopped` if work is left."""
    _check(grid, out, session, replay)
    # A new folder is made only once nothing stands in the way of the first call.
    callers = None if manifest.stored(out) else _prepare(grid, grid.counts(), session, replay)
    with store.writing(out) as files:
        before = manifest.stored(out)
        record = manifest.extended(out, before, _described(grid))
        if not before:
            folder.write_manifest(out, record | {"planned": grid.size})
        files.fold()
        if before:
            _drop_misread(before, record, files)
        ledger = _scored(grid, files)
        left = +Counter(grid.counts(ledger.done))
        session.budget.cover(out)
        if callers is None:
            callers = _prepare(grid, left, session, replay)
        record |= _sources(record, ledger, callers, replay)
        record["planned"] = len(ledger.done) + (count := left.total())
        record["ended"] = None if left else record["ended"]
        folder.write_manifest(out, record)
        runner = _runner(session)(ledger, callers, session.budget, live=not replay)
        if left:
            files.begin()
            console.attend(session.portal, runner, count, session.progress)
        for problem in runner.problems.values():
            if isinstance(problem, Unlike) and before:
                folder.write_manifest(out, before | {"identity": record["identity"]})
                raise InputError(str(problem))
        record |= {"priors": ledger.learned()} if ledger.learned() else {}
        missing = record["planned"] - len(ledger.done)
        if done := not missing and not files.failure:
            folder.write_manifest(out, record | {"ended": record["ended"] or folder.now()})
    if left and not files.failure:
        warn_of_mixed_sources(out)
    if not done or runner.problems:
        raise _failure(runner, missing)


def rescore(grid: Grid, run: Path) -> None:
    """Read the saved replies afresh. Nothing is sent."""
    if not (before := manifest.stored(run)):
        raise InputError(f"{run} holds no replies to rescore. Run it without --rescore.")
    with store.writing(run) as files:
        record = manifest.extended(run, before, _described(grid))  # refuses an unlike experiment
        files.fold()
        _scored(grid, files, afresh=True)
        before["experiment"]["prompts"] = manifest.definitions(record)["prompts"]
        folder.write_manifest(run, before)


def _prepare(
    grid: Grid, left: dict[Cell, int], session: Session, replay: Path | None
) -> list[Caller]:
    """Reach the models that have work left, and ask before a large spend."""
    labels = {cell.model.label for cell in left}
    models = [model for model in grid.models if model.label in labels]
    models.sort(key=lambda model: model.provider.in_process)  # a missing key is quicker to find
    if not replay:
        planning.check_limits(left)
    callers = [session.caller(model, replay) for model in models]
    if not replay:
        confirm_cost(grid, left, session)
    elif callers:
        recorded = set(status.calls_so_far(replay, ["trial_id"])["trial_id"])
        if recorded.isdisjoint(cell.trial_id(index) for cell, index in grid.trials()):
            raise InputError(
                f"{replay} holds none of this experiment's trials. To replay the experiment that "
                f"made it: listbias run {replay} --replay {replay}"
            )
    return callers


def _check(grid: Grid, out: Path, session: Session, replay: Path | None) -> None:
    if replay and replay.resolve() == out.resolve():
        raise InputError("A run cannot be replayed into its own folder. Give another --out.")
    for model in grid.models if session.batch else ():
        if not model.provider.batches:
            raise InputError(f"{model.id} has no Batch API. Run it without --batch.")
    if not session.batch and (out / "batches.json").exists():
        raise InputError(
            f"{out} has batches waiting, already paid for. "
            "Run again with --batch, or delete its batches.json to give them up."
        )


def confirm_cost(grid: Grid, left: dict[Cell, int], session: Session) -> None:
    usages, capped = planning.usages(grid, left, session.batch), session.budget.limit is not None
    for model in grid.models:
        if usages[model.label].cost is None:
            advice = "Give it `price = { input = 1.0, output = 4.0 }`, in dollars a million tokens."
            if capped:
                raise InputError(f"--budget needs the price of {model.label}. {advice}")
            if model.hosted:
                log.warning(f"The price of {model.label} is unknown. {advice}")
    total = sum(usage.cost or 0 for usage in usages.values())
    if total > ASK_ABOVE and not session.yes and not capped:
        console.confirm(f"This will cost about ${total:,.2f}.")


def _described(grid: Grid) -> Json:
    experiment = grid.experiment.model_dump(mode="json", exclude_none=True)
    return grid.notes | {"experiment": experiment, "identity": grid.identity}


def _drop_misread(before: Json, now: Json, files: store.Store) -> None:
    """A new answer pattern changes no call, so the trials that it reads are only scored again."""
    old, new = (manifest.definitions(record)["prompts"] for record in (before, now))
    if changed := [name for name in old if Prompt(**old[name]) != Prompt(**new[name])]:
        files.drop(pl.col("method").str.split("+").list.first().is_in(changed))
    stale = files.stored_trials().filter(pl.col("reader") != reading.VERSION)
    if count := stale.select(pl.len()).collect().item():
        log.warning(
            f"An earlier version read the replies of {count:,} saved trials. "
            f"To read them afresh, at no cost: listbias run {files.run} --rescore"
        )


def _scored(grid: Grid, files: store.Store, afresh: bool = False) -> Ledger:
    """The ledger, once each trial has been played as far as its saved replies go."""
    ledger = Ledger(grid, files, afresh)
    for cell, index in ledger.begun():
        with suppress(Unsent):
            catalog.at_once(ledger.play(cell, index, offline))
    return ledger


def _sources(record: Json, ledger: Ledger, callers: list[Caller], replay: Path | None) -> Json:
    """Where the replies come from. A rehearsal's are kept apart from a real model's."""
    if replay:
        models = folder.read_manifest(replay).get("models", {})
        return {"replayed_from": replay.name, "models": models} if callers else {}
    facts, run = {caller.model.label: caller.engine.facts for caller in callers}, ledger.store.run
    for model in ledger.grid.models:
        known = record["models"].get(model.label, {})
        if model.label not in ledger.simulated:  # it has no reply yet
            continue
        for fact in ("revision", "soft prompts"):
            if len({known.get(fact), facts.get(model.label, {}).get(fact)} - {None}) > 1:
                log.warning(
                    f"The {fact} of {model.label} changed after the replies in {run} were saved, "
                    "and they are kept. If it is now another model, give another --out."
                )
        if model.moved(known):
            was = known.get("base_url")
            if ledger.simulated[model.label] and model.label in facts:
                raise InputError(str(Unlike(run, model.label, rehearsed=True)))
            log.warning(
                f"The replies of {model.label} in {run} came from {was or 'its usual address'}, "
                "and are kept. If another model answers at its new address, give another --out."
            )
    return {"models": record["models"] | facts}


def _runner(session: Session) -> type[Runner]:
    if not session.batch:
        return Runner
    from listbias.harness.running.batch import BatchRunner

    return BatchRunner


def _failure(runner: Runner, missing: int) -> Exception:
    for problem in runner.problems.values():
        if isinstance(problem, Raised):
            return problem.error
    ledger = runner.ledger
    lines = [f"{label}: {problem}" for label, problem in runner.problems.items()]
    lines += [f"{label}: {why} ({n} trials)" for (label, why), n in ledger.errors.most_common(3)]
    if ledger.store.failure:
        lines = [ledger.store.failure]
    if missing:
        lines.append(f"Stopped with {missing:,} trials left. The same command resumes the run.")
    stopped = Stopped("\n".join(lines))
    methods = {cell.method.name: str(fault) for cell, fault in runner.set_aside.items()}
    others = runner.problems or ledger.store.failure
    if not others and all(cell.method.name in methods for cell, _ in ledger.left()):
        stopped = SetAside(*stopped.args)
        stopped.methods = methods
    stopped.run = ledger.store.run
    return stopped
