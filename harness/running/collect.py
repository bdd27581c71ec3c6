"""Run or resume an experiment in a folder."""

import logging
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from listbias.errors import InputError, Stopped
from listbias.harness import catalog, endpoints, planning
from listbias.harness.grid import Cell, Grid
from listbias.harness.running import console
from listbias.harness.running.ledger import Ledger, Unsent, offline
from listbias.harness.running.money import Budget
from listbias.harness.running.runner import Runner
from listbias.records import Json
from listbias.runs import folder, store

log = logging.getLogger("listbias")
ASK_ABOVE = 5.0  # US dollars


@dataclass(frozen=True)
class Options:
    replay: Path | None = None
    budget: float | None = None
    yes: bool = False
    batch: bool = False
    rescore: bool = False
    progress: bool = True
    # In-process models by label. Those that `collect` loads are added, for its next call to use.
    engines: dict[str, Any] = field(default_factory=dict)


def collect(grid: Grid, out: Path, options: Options) -> None:
    """Raises `Stopped` if work is left."""
    _check(grid, out, options)
    fresh = not (out / "run.json").exists()
    # A new folder is made only once nothing stands in the way of the first call.
    with ExitStack() as stack:
        accesses = _prepare(grid, grid.counts(), options, stack) if fresh else None
        _make(out)
        files = stack.enter_context(store.writing(out))
        manifest = _manifest(grid, out)
        if fresh:
            folder.write_manifest(out, manifest)
        files.fold()
        ledger = Ledger(grid, files, options.rescore)
        for cell, index in ledger.begun():
            with suppress(Unsent):
                catalog.at_once(ledger.play(cell, index, offline))
        left = Counter(cell for cell, _ in ledger.left())
        if accesses is None:
            accesses = _prepare(grid, left, options, stack)
        _note_sources(manifest, accesses, files, options)
        manifest["planned"] = len(ledger.done) + left.total()
        manifest["ended"] = None if left else manifest["ended"]
        folder.write_manifest(out, manifest)
        runner = _runner(ledger, accesses, options)
        if left:
            files.begin()
            console.attend(runner, left.total(), options.progress)
        manifest |= {"priors": ledger.learned()} if ledger.learned() else {}
        missing = manifest["planned"] - len(ledger.done)
        if not missing and not files.failure:
            folder.write_manifest(out, manifest | {"ended": manifest["ended"] or folder.now()})
            return
    for engine in options.engines.values():
        if error := getattr(engine, "error", None):  # a user's function: show its own traceback
            raise error
    raise _stopped(runner, missing)


def _check(grid: Grid, out: Path, options: Options) -> None:
    if options.budget is not None and not 0 <= options.budget < float("inf"):
        raise InputError(f"{options.budget} is no budget. Give US dollars, from 0 up.")
    if options.replay and options.replay.resolve() == out.resolve():
        raise InputError("A run cannot be replayed into its own folder. Give another --out.")
    for model in grid.experiment.models if options.batch else ():
        if model.kind not in ("openai", "anthropic"):
            raise InputError(f"{model.id} has no Batch API. Run it without --batch.")
    if not options.batch and (out / "batches.json").exists():
        raise InputError(
            f"{out} has batches waiting, already paid for. "
            "Run again with --batch, or delete its batches.json to give them up."
        )
    ours = "calls.parquet", "trials.parquet", "calls.jsonl", "trials.jsonl"
    if any((out / name).exists() for name in ours) and not (out / "run.json").exists():
        raise folder.damaged(out / "run.json", "there is no such file")
    bereft = (out / "trials.parquet").exists() and not (out / "calls.parquet").exists()
    if bereft and folder.read_manifest(out)["kind"] == "run":
        raise folder.damaged(out / "calls.parquet", "there is no such file")


def _make(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {out}: {error.strerror}. Give another --out.") from None


def _manifest(grid: Grid, out: Path) -> Json:
    manifest = folder.new_manifest(grid.experiment.name, "run")
    manifest |= {"identity": grid.identity, "models": {}, "planned": grid.size}
    if (out / "run.json").exists():
        stored = folder.read_manifest(out)
        if stored["kind"] != "run":
            raise InputError(f"{out} holds imported choices. Give another --out.")
        if not {"identity", "models"} <= stored.keys():
            raise folder.damaged(out / "run.json", "it lacks identity or models")
        # Settings that never got a reply bind no one: a wrong id or parameter can be mended.
        answered = set(folder.scan_calls(out).select("model").unique().collect().to_series())
        if not (out / "calls.jsonl").exists() and not (out / "batches.json").exists():
            models = stored["identity"]["model"]
            stored["identity"]["model"] = {k: v for k, v in models.items() if k in answered}
            stored["identity"] = stored["identity"] if answered else grid.identity
        manifest = stored | {"identity": store.merged(out, stored["identity"], grid.identity)}
    return manifest | {"experiment": grid.experiment.model_dump(mode="json", exclude_none=True)}


def _prepare(
    grid: Grid, left: dict[Cell, int], options: Options, stack: ExitStack
) -> list[endpoints.Access]:
    """Reach the models that have work left, once their keys and cost are in order."""
    models = [m for m in grid.experiment.models if any(cell.model is m for cell in left)]
    if options.replay and models:
        from listbias.harness.mock.replay import Recording
        from listbias.harness.mock.server import Server

        recording = Recording(options.replay)
        recording.check(cell.trial_id(index) for cell, index in grid.trials())
        url = stack.enter_context(Server(recording)).url
        return [endpoints.replayed(model, url) for model in models]
    for model in models:
        if model.label not in options.engines:
            endpoints.check(model)
    check_cost(grid, left, options)
    accesses = [endpoints.access(m, options.batch, options.engines.get(m.label)) for m in models]
    options.engines.update({way.model.label: way.engine for way in accesses if way.engine})
    return accesses


def check_cost(grid: Grid, left: dict[Cell, int], options: Options) -> None:
    """Ask before a large spend, and say where a price is unknown."""
    estimates = planning.estimates(grid, left, options.batch)
    for model in grid.experiment.models:
        if estimates[model.label].cost is None:
            advice = "Give it `price = { input = 1.0, output = 4.0 }`, in dollars a million tokens."
            if options.budget is not None:
                raise InputError(f"--budget needs the price of {model.label}. {advice}")
            if model.provider.key_env and not model.base_url:
                log.warning(f"The price of {model.label} is unknown. {advice}")
    total = sum(estimate.cost or 0 for estimate in estimates.values())
    if total > ASK_ABOVE and not options.yes and options.budget is None:
        console.confirm(f"This will cost about ${total:,.2f}.")


def _note_sources(
    manifest: Json, accesses: list[endpoints.Access], files: store.Store, options: Options
) -> None:
    """Record where replies come from, and keep a rehearsal's apart from a real model's."""
    if options.replay and accesses:
        manifest["replayed_from"] = options.replay.name
        manifest["models"] = folder.read_manifest(options.replay).get("models", {})
        return
    simulated = files.stored_trials().filter("simulated").select(pl.col("model").unique())
    rehearsed = set(simulated.collect().to_series())
    for way in accesses:
        label = way.model.label
        facts = getattr(way.engine, "facts", {"base_url": way.base_url} if way.base_url else {})
        if label in rehearsed and facts != manifest["models"].get(label, {}):
            raise InputError(
                f"{files.run} holds simulated replies for {label}, from a rehearsal at another "
                "address. Run into another folder with --out."
            )
        manifest["models"][label] = facts


def _runner(ledger: Ledger, accesses: list[endpoints.Access], options: Options) -> Runner:
    kind = Runner
    if options.batch:
        from listbias.harness.running.batch import BatchRunner

        kind = BatchRunner
    return kind(ledger, accesses, Budget(options.budget, ledger.spent), live=not options.replay)


def _stopped(runner: Runner, missing: int) -> Stopped:
    ledger = runner.ledger
    lines = [f"{label}: {problem}" for label, problem in runner.problems.items()]
    lines += [f"{label}: {why} ({n} trials)" for (label, why), n in ledger.errors.most_common(3)]
    if ledger.store.failure:
        lines = [ledger.store.failure]
    lines.append(f"Stopped with {missing:,} trials left. The same command resumes the run.")
    stopped = Stopped("\n".join(lines))
    stopped.run = ledger.store.run
    return stopped
