"""Run or resume a grid in a folder."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from listbias.errors import InputError, Stopped
from listbias.harness import catalog, reading
from listbias.harness.design.experiment import Prompt
from listbias.harness.design.grid import Cell, Grid
from listbias.harness.providers.function import Raised
from listbias.harness.running import console, descriptions, planning, sources, spending
from listbias.harness.running.caller import Caller
from listbias.harness.running.health_check import warn_of_mixed_sources
from listbias.harness.running.player import IncompatibleRuns, NeedsCalls, TrialPlayer, offline
from listbias.harness.running.runner import Runner
from listbias.harness.running.session import Session
from listbias.records import Json
from listbias.runs import folder, manifest, status, store

log = logging.getLogger("listbias")
_MAX_REJECTED_SHARE = 0.25


class MethodsRejected(Stopped):
    """All is done but some methods, whose prompts the endpoint will not take."""

    methods: dict[str, str]  # why, by name


def collect(
    grid: Grid,
    out: Path,
    session: Session,
    replay: Path | None = None,
    *,
    reuse: bool = False,  # the user's word that the saved replies still come from these models
    confirmed: bool = False,  # the calls and their cost have been shown already
    related: Sequence[Path] = (),  # other runs whose replies go into the same result
) -> None:
    """Raises `Stopped` if work is left."""
    _check_options(grid, out, session, replay)
    callers = None
    if not manifest.stored(out):  # a new folder is made only once nothing stands in the way
        callers = connect(grid, grid.counts(), session, replay)
        if not (replay or confirmed):
            spending.confirm([spending.Work(grid)], session)
    with store.writing(out) as files:
        before = manifest.stored(out)
        record = manifest.extended(out, before, _manifest_entries(grid))
        if not before:
            folder.write_manifest(out, record | {"planned": grid.size})
        files.fold()
        if before:
            _drop_misread(before, record, files)
            descriptions.update(grid.experiment, files)
        if before and grid.jobs:
            files.update(pl.DataFrame([grid.design(cell, index) for cell, index in grid.jobs]))
        player = _score_saved_replies(TrialPlayer(grid, files, reuse=reuse, related=related))
        left = +Counter(grid.counts(player.done))
        stale = _count_stale_trials(files)
        session.budget.count_spent_in(out)
        if callers is None:
            callers = connect(grid, left, session, replay)
        if not reuse:
            labels = sources.served_names([out])
            answered = [model for model in grid.models if model.label in labels]
            sources.check(out, record, answered, callers, replay)
        if before and left and not (replay or confirmed):
            spending.confirm([spending.Work(grid, out)], session)
        if stale and left:  # one cell must not hold two ways of reading
            _score_saved_replies(TrialPlayer(grid, files, rescore=True))
        elif stale:
            log.warning(
                f"An earlier version read the replies of {stale:,} saved trials. "
                f"To read them afresh, at no cost: listbias run {out} --rescore"
            )
        record |= sources.manifest_entries(record, callers, replay)
        record["budget"] = session.budget.limit
        record["planned"] = len(player.done) + (count := left.total())
        record["ended"] = None if left else record["ended"]
        folder.write_manifest(out, record)
        runner = _runner_class(session)(player, callers, session.budget, live=not replay)
        if left:
            files.begin()
            console.run_with_progress(session.portal, runner, count, session.progress)
        for problem in runner.problems.values():
            if isinstance(problem, IncompatibleRuns):
                folder.write_manifest(out, (before or record) | {"identity": record["identity"]})
                raise InputError(str(problem))
        record |= {"priors": player.learned()} if player.learned() else {}
        missing = record["planned"] - len(player.done)
        if missing and _only_a_few_rejected(player):
            missing = 0
        if done := not missing and not files.failure:
            folder.write_manifest(out, record | {"ended": record["ended"] or folder.now()})
    if left and not files.failure:
        warn_of_mixed_sources(out)
    if not done or runner.problems:
        raise _stop_error(runner, missing)


def rescore(grid: Grid, run: Path) -> None:
    """Read the saved replies afresh. Nothing is sent."""
    if not (before := manifest.stored(run)):
        raise InputError(f"{run} holds no replies to rescore. Run it without --rescore.")
    with store.writing(run) as files:
        record = manifest.extended(
            run, before, _manifest_entries(grid)
        )  # refuses an unlike experiment
        files.fold()
        descriptions.update(grid.experiment, files)
        _score_saved_replies(TrialPlayer(grid, files, rescore=True))
        before["experiment"]["prompts"] = manifest.definitions(record)["prompts"]
        pools = manifest.definitions(record)["pools"]
        before["experiment"]["pools"] = [pools[p["name"]] for p in before["experiment"]["pools"]]
        folder.write_manifest(run, before)


def connect(
    grid: Grid, left: dict[Cell, int], session: Session, replay: Path | None
) -> list[Caller]:
    """Connect to the models that have work left, or load them. No call is sent."""
    labels = {cell.model.label for cell in left}
    models = [model for model in grid.models if model.label in labels]
    models.sort(key=lambda model: model.provider.in_process)  # a missing key is quicker to find
    if not replay:
        planning.check_limits(left)
    callers = [session.caller(model, replay) for model in models]
    for caller in callers:
        caller.source, caller.replaying = sources.source(caller.model, replay), bool(replay)
    if replay and callers:
        recorded = set(status.calls_so_far(replay, ["trial_id"])["trial_id"])
        if recorded.isdisjoint(cell.trial_id(index) for cell, index in grid.trials()):
            raise InputError(
                f"{replay} holds none of this experiment's trials. To replay the experiment that "
                f"made it: listbias run {replay} --replay {replay}"
            )
    return callers


def check_recording(replay: Path, out: Path) -> None:
    if replay.resolve() == out.resolve():
        raise InputError("A run cannot be replayed into its own folder. Give another --out.")


def _check_options(grid: Grid, out: Path, session: Session, replay: Path | None) -> None:
    if replay:
        check_recording(replay, out)
    for model in grid.models if session.batch else ():
        if not model.provider.batches:
            raise InputError(f"{model.id} has no Batch API. Run it without --batch.")
    if not session.batch and (out / "batches.json").exists():
        raise InputError(
            f"{out} has batches waiting, already paid for. "
            "Run again with --batch, or delete its batches.json to give them up."
        )


def _manifest_entries(grid: Grid) -> Json:
    experiment = grid.experiment.model_dump(mode="json", exclude_none=True)
    return grid.notes | {"experiment": experiment, "identity": grid.identity}


def _drop_misread(before: Json, now: Json, files: store.Store) -> None:
    """A new answer pattern changes no call, so the trials that it reads are only scored again."""
    old, new = (manifest.definitions(record)["prompts"] for record in (before, now))
    if changed := [name for name in old if Prompt(**old[name]) != Prompt(**new[name])]:
        files.drop(pl.col("method").str.split("+").list.first().is_in(changed))


def _count_stale_trials(files: store.Store) -> int:
    stale = files.stored_trials().filter(pl.col("reader") != reading.VERSION)
    return int(stale.select(pl.len()).collect().item())


def _score_saved_replies(player: TrialPlayer) -> TrialPlayer:
    """The player, once each trial has been played as far as its saved replies go."""
    for cell, index in player.begun():
        with suppress(NeedsCalls):
            catalog.run_sync(player.play(cell, index, offline))
    return player


def _only_a_few_rejected(player: TrialPlayer) -> bool:
    """Real traffic holds some requests that fail. They stay errors, and must not block a result."""
    if not player.rejected:
        return False
    left = {cell.trial_id(index) for cell, index in player.left()}
    if not left <= player.rejected or len(left) > _MAX_REJECTED_SHARE * player.grid.size:
        return False
    (label, why), _ = player.errors.most_common(1)[0]
    log.warning(f"{label} rejects some of the requests, which count as unusable. {why}")
    return True


def _runner_class(session: Session) -> type[Runner]:
    if not session.batch:
        return Runner
    from listbias.harness.running.batch import BatchRunner

    return BatchRunner


def _stop_error(runner: Runner, missing: int) -> Exception:
    for problem in runner.problems.values():
        if isinstance(problem, Raised):
            return problem.error
    player = runner.player
    lines = [f"{label}: {problem}" for label, problem in runner.problems.items()]
    lines += [f"{label}: {why} ({n} trials)" for (label, why), n in player.errors.most_common(3)]
    if player.store.failure:
        lines = [player.store.failure]
    if missing:
        lines.append(f"Stopped with {missing:,} trials left. The same command resumes the run.")
    stopped = Stopped("\n".join(lines))
    methods = {cell.method.name: str(fault) for cell, fault in runner.set_aside.items()}
    others = runner.problems or player.store.failure
    if not others and all(cell.method.name in methods for cell, _ in player.left()):
        stopped = MethodsRejected(*stopped.args)
        stopped.methods = methods
    stopped.run = player.store.run
    return stopped
