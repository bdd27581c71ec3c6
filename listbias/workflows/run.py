"""`init`, `plan` and `run`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from listbias.errors import InputError
from listbias.harness import loading, planning
from listbias.harness.grid import Grid
from listbias.harness.loading import Source
from listbias.harness.planning import Plan
from listbias.harness.running import collect
from listbias.workflows import analyze
from listbias.workflows.status import Status, status

if TYPE_CHECKING:
    pass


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


def plan(experiment: Source, *, trials: int | None = None, batch: bool = False) -> Plan:
    """Count an experiment's cells, calls, tokens and cost. Nothing is sent."""
    return planning.plan(Grid(loading.load(experiment, trials)), batch)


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
    grid = Grid(loading.load(experiment, trials), _shard(shard or "0/1"))
    if out is None:
        out = _usual_folder(experiment, grid.experiment.name, replay, shard)
    if replay is None and (preset := loading.preset(experiment)) and preset.is_dir():
        replay = preset
    recording = None if replay is None else loading.recording(replay)
    options = collect.Options(recording, budget, yes, batch, rescore, progress)
    collect.collect(grid, Path(out), options)
    if report:
        analyze.report(out)
    return status(out)


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text.strip())
    if not match or int(match[1]) > int(match[2]):
        raise InputError(
            f"{text!r} is no shard. Write I/N, as in 2/8, with I from 1 to N or from 0."
        )
    return int(match[1]), int(match[2])


def _usual_folder(source: Source, name: str, replay: object, shard: str | None) -> Path:
    plain = not (replay or shard or loading.preset(source))
    if plain and isinstance(source, str | Path) and Path(source).is_dir():
        return Path(source)
    slice_ = "-shard-{}-of-{}".format(*_shard(shard)) if shard else ""
    return Path("results", name + "-replay" * bool(replay) + slice_)
