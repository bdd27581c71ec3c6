"""`init`, `plan` and `run`."""

import math
import re
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from listbias.analysis.power import detectable_difference
from listbias.errors import InputError
from listbias.harness import loading, planning, stored
from listbias.harness.grid import Grid, Stimuli
from listbias.harness.loading import Source
from listbias.harness.planning import Plan
from listbias.harness.running import collect, console
from listbias.harness.session import Session
from listbias.runs import folder
from listbias.runs.status import answered
from listbias.workflows import analyze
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
    return replace(planning.plan(grid, batch, answered(out)), detectable=detectable)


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
    progress: bool = True,
) -> Status:
    """Run or resume an experiment: a TOML file, a preset's name, a run folder or a dict.

    Raises `Stopped` if work is left; the same call then resumes it.
    """
    own = _folder(experiment)
    manifest = folder.read_manifest(own, fix=True) if own else {}
    command = None if shard or rescore else manifest.get("command")
    grid = None if command else _grid(experiment, trials, shard)
    name = grid.experiment.name if grid else manifest["name"]
    out = Path(out or _usual_folder(experiment, name, replay, shard))
    if replay is None and (preset := loading.preset(experiment)) and preset.is_dir():
        replay = preset
    recording = None if replay is None else loading.recording(replay)
    resumed = bool(own and out.resolve() == own.resolve())
    unfinished_replay = resumed and "replayed_from" in manifest and not manifest["ended"]
    if unfinished_replay and not (recording or rescore):
        raise InputError(f"{own} replays {manifest['replayed_from']}. Give --replay to go on.")
    if grid and own and not shard and not resumed:
        stored.widen(grid, own)
    if grid and rescore:
        stored.widen(grid, out)
        collect.rescore(grid, out)
    else:
        batch = batch or (resumed and (out / "batches.json").exists())
        with Session(budget, yes=yes, batch=batch, progress=progress) as session:
            if grid:
                collect.collect(grid, out, session, recording)
            elif command:
                conduct = resolve_name(f"listbias.workflows.{command['name']}:conduct")
                arguments = command["arguments"] | ({"trials": trials} if trials else {})
                found = conduct(loading.load(experiment), out, session, recording, **arguments)
                if progress:
                    console.say(str(found))
    out = out / "tuning" if folder.is_fix(out) else out
    if report:
        analyze.report(out)
    return status(out)


def _units(stimuli: Stimuli) -> int:
    """A cell's independent draws: its cases, or else its blocks of orders."""
    blocks = math.ceil(stimuli.limit / stimuli.block_size)
    return min(blocks, len(stimuli.cases)) if len(stimuli.cases) > 1 else blocks


def _folder(source: Source) -> Path | None:
    named = isinstance(source, str | Path) and not loading.preset(source)
    return Path(str(source)) if named and Path(str(source)).is_dir() else None


def _grid(source: Source, trials: int | None, shard: str | None) -> Grid:
    if (own := _folder(source)) and not shard:
        return stored.latest(own, trials)
    return Grid(loading.load(source, trials), _shard(shard or "0/1"))


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text.strip())
    if not match or int(match[1]) > int(match[2]):
        raise InputError(
            f"{text!r} is no shard. Write I/N, as in 2/8, with I from 1 to N or from 0."
        )
    return int(match[1]), int(match[2])


def _usual_folder(source: Source, name: str, replay: object, shard: str | None) -> Path:
    if (own := _folder(source)) and not (replay or shard):
        return own
    slice_ = "-shard-{}-of-{}".format(*_shard(shard)) if shard else ""
    return Path("results", name + "-replay" * bool(replay) + slice_)
