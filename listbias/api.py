"""The commands that collect and analyse, as functions."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from listbias import progress as folder_state
from listbias.errors import InputError
from listbias.harness import collect, loading, planning, store
from listbias.harness.grid import Grid
from listbias.harness.loading import Source
from listbias.harness.planning import Plan
from listbias.progress import Status

if TYPE_CHECKING:
    from listbias.analysis.tables import Tables
    from listbias.harness.mock.server import Server

Runs = str | Path | Status | Sequence[str | Path | Status]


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
    recording = None if replay is None else _recording(replay)
    options = collect.Options(recording, budget, yes, batch, rescore, progress)
    collect.collect(grid, Path(out), options)
    if report:
        _report(out)
    return status(out)


def status(run: str | Path) -> Status:
    """Progress, outcomes and spend of a live, stopped or finished run."""
    return folder_state.status(Path(run))


def serve(
    run: str | Path,
    port: int = 0,
    *,
    latency: float = 0,
    rpm: float | None = None,
    tpm: float | None = None,
    limit_headers: bool = True,
    faults: float = 0,
) -> "Server":
    """Start the mock endpoint on a recording, or on a simulated chooser such as "sim/primacy".

    The result has the `url`, and stops serving at `close()` or at the end of a `with` block.
    """
    from listbias.harness.mock import conditions, pretend, server
    from listbias.harness.replay import Recording

    weather = conditions.Conditions(latency, rpm, tpm, limit_headers, faults)
    if str(run).startswith("sim/") and not Path(run).exists():
        return server.Server(pretend.Pretend(str(run).removeprefix("sim/")), weather, port)
    return server.Server(Recording(_recording(run)), weather, port)


def analyze(
    runs: Runs, out: str | Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> "Tables":
    """Compute every table of one run or several, and write them to `RUN/analysis/`."""
    from listbias.analysis import tables

    with _opened(runs) as (first, folders):
        return tables.analyze(
            folders, Path(out or first / "analysis"), seed=seed, replicates=replicates
        )


def report(
    runs: Runs, out: str | Path | None = None, *, seed: int = 0, replicates: int = 3000
) -> Path:
    """Write the tables, `RUN/figures/` and `RUN/report.html`. Returns the page's path."""
    from listbias.analysis import report as page

    with _opened(runs) as (first, folders):
        return page.report(folders, Path(out or first), seed=seed, replicates=replicates)


_report = report


@contextmanager
def _opened(runs: Runs) -> Iterator[tuple[Path, list[Path]]]:
    several = [runs] if isinstance(runs, str | Path | Status) else runs
    paths = [run.path if isinstance(run, Status) else Path(run) for run in several]
    if not paths:
        raise InputError("No run was given. Name one run folder or more.")
    with ExitStack() as stack:
        yield paths[0], [stack.enter_context(store.snapshot(path)) for path in paths]


def _recording(name: str | Path) -> Path:
    preset = None if Path(name).exists() else loading.preset(name)
    return preset if preset and preset.is_dir() else Path(name)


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
