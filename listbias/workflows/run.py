"""`init`, `plan` and `run`."""

import math
import re
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from listbias.analysis.power import detectable_difference
from listbias.analysis.wording import reused_text
from listbias.errors import InputError
from listbias.harness.design import loading, stored
from listbias.harness.design.grid import Grid, Stimuli
from listbias.harness.design.loading import Source
from listbias.harness.running import collect, console, planning
from listbias.harness.running.planning import Plan
from listbias.harness.running.session import Session
from listbias.runs import earlier, folder
from listbias.runs.status import answered
from listbias.workflows import analyze
from listbias.workflows.reuse import Destination
from listbias.workflows.status import Status, status


def init(file: str | Path = "experiment.toml") -> Path:
    """Write a commented experiment file. An existing file is left alone."""
    path = Path(file)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as new:
            new.write((loading.PRESETS / "_template.toml").read_bytes())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    return path


def plan(
    experiment: Source,
    *,
    trials: int | None = None,
    batch: bool = False,
    out: str | Path | None = None,
    shard: str | None = None,
) -> Plan:
    """Count the calls, tokens and cost of what `run` has left to do. Nothing is sent."""
    grid = _grid(experiment, trials, shard)
    out = Path(out or _usual_folder(experiment, grid.experiment.name, None, shard))
    detectable = detectable_difference(min(_units(cell.stimuli) for cell in grid.cells))
    return replace(planning.plan(grid, batch, out), detectable=detectable)


def run(
    experiment: Source,
    out: str | Path | None = None,
    *,
    trials: int | None = None,
    replay: str | Path | None = None,
    report: bool = True,
    budget: float | None = None,
    yes: bool = False,
    batch: bool = False,
    shard: str | None = None,
    rescore: bool = False,
    reuse: bool = False,
    progress: bool = True,
) -> Status:
    """Run or resume an experiment: a TOML file, a preset's name, a run folder or a dict.

    Raises `Stopped` if work is left; the same call then resumes it. `reuse` lets it go on although
    a model's address or files have changed.
    """
    source_run = _folder(experiment)
    manifest = folder.read_manifest(source_run, fix=True) if source_run else {}
    command = None if shard or rescore else manifest.get("command")
    grid = None if command else _grid(experiment, trials, shard)
    name = grid.experiment.name if grid else manifest["name"]
    out = Path(out or _usual_folder(experiment, name, replay, shard))
    if replay is None and (preset := loading.preset(experiment)) and preset.is_dir():
        replay = preset
    recording = None if replay is None else loading.recording(replay)
    resumed = bool(source_run and out.resolve() == source_run.resolve())
    unfinished_replay = resumed and "replayed_from" in manifest and not manifest["ended"]
    if unfinished_replay and not (recording or rescore):
        raise InputError(
            f"{source_run} replays {manifest['replayed_from']}. Give --replay to go on."
        )
    if grid and source_run and not shard and not resumed:
        stored.add_earlier_trials(grid, source_run)
    # A finished folder, named as it is, has nothing to send, whatever its models are by now.
    finished = resumed and not (trials or recording or reuse) and earlier.finished(out)
    if budget is None and resumed and not earlier.finished(out):
        budget = manifest.get("budget")
    batch = batch or (resumed and (out / "batches.json").exists())
    reused: tuple[int, str | None] = 0, None
    if grid and rescore:
        _rescore(grid, out)
    elif grid:
        paid = earlier.PaidTrials(out)
        with Session(budget, yes=yes, batch=batch, progress=progress) as session:
            collect.collect(grid, out, session, recording, reuse=reuse or finished)
        reused = paid.among(answered(out))
    elif command and not finished:
        run_command = resolve_name("listbias.workflows.{name}:run_{name}".format(**command))
        arguments = command["arguments"] | ({"trials": trials} if trials else {})
        with Session(budget, yes=yes, batch=batch, progress=progress) as session:
            destination = Destination(out, session, recording, reuse)
            result = run_command(loading.load(experiment), destination, **arguments)
        reused = result.reused, result.reused_since
        if progress:
            console.say(str(result))
    verdict = folder.read_manifest(out, fix=True)["command"].get("verdict") if command else None
    out = out / "tuning" if folder.is_fix(out) else out
    if command and finished:
        reused = earlier.PaidTrials(out).among(answered(out))
    if progress and reused[0] and (grid or finished):
        console.say(reused_text(*reused))
    if report:
        analyze.report(out, progress=progress)
    return replace(status(out), reused=reused[0], reused_since=reused[1], verdict=verdict)


def _rescore(grid: Grid, run: Path) -> None:
    stored.add_earlier_trials(grid, run)
    collect.rescore(grid, run)
    if (as_given := run / folder.GIVEN).is_dir():
        _rescore(stored.latest(as_given), as_given)


def _units(stimuli: Stimuli) -> int:
    """A cell's independent draws: its cases, or else its blocks of orders."""
    blocks = math.ceil(stimuli.limit / stimuli.block_size)
    return min(blocks, len(stimuli.cases)) if len(stimuli.cases) > 1 else blocks


def _folder(source: Source) -> Path | None:
    named = isinstance(source, str | Path) and not loading.preset(source)
    return Path(str(source)) if named and Path(str(source)).is_dir() else None


def _grid(source: Source, trials: int | None, shard: str | None) -> Grid:
    if (source_run := _folder(source)) and not shard:
        return stored.latest(source_run, trials)
    return Grid(loading.load(source, trials), _shard(shard or "0/1"))


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text.strip())
    if not match or int(match[1]) > int(match[2]):
        raise InputError(
            f"{text!r} is no shard. Write I/N, as in 2/8, with I from 1 to N or from 0."
        )
    return int(match[1]), int(match[2])


def _usual_folder(source: Source, name: str, replay: object, shard: str | None) -> Path:
    if (source_run := _folder(source)) and not (replay or shard):
        return source_run
    suffix = "-shard-{}-of-{}".format(*_shard(shard)) if shard else ""
    return Path("results", name + ("-replay" if replay else "") + suffix)
