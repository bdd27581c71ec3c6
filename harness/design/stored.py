"""A run folder's own grid: what it was last asked for, and all else that it holds."""

import logging
from contextlib import suppress
from pathlib import Path

import polars as pl

from listbias.errors import InputError
from listbias.harness.design import loading
from listbias.harness.design.audit_design import AuditSample
from listbias.harness.design.experiment import Experiment, Pool
from listbias.harness.design.grid import RESIZED, Grid, Job
from listbias.harness.design.settings import validated
from listbias.records import AXES, CELL, Json
from listbias.runs import folder, manifest, status

log = logging.getLogger("listbias")


def latest(run: Path, trials: int | None = None) -> Grid:
    """The trials that the folder's last command asked for, be they a shard or an audit's."""
    experiment, stored = loading.load(run, trials), folder.read_manifest(run)
    notes = stored if "shard" in stored else _infer_shard_or_sample(run, stored)
    if "sample" in notes:
        return AuditSample(experiment, trials or notes["sample"], notes.get("paired", False))
    return Grid(experiment, notes["shard"])


def _infer_shard_or_sample(run: Path, stored: Json) -> Json:
    """Format 1 did not say that it was a shard or an audit. Its size and its trials show it."""
    grid, planned = Grid(loading.load(run)), stored["planned"]
    if planned >= grid.size:
        return grid.notes
    experiment, saved = grid.experiment, set(status.calls_so_far(run, ["trial_id"])["trial_id"])
    indices = {index for cell, index in grid.trials() if cell.trial_id(index) in saved}
    if experiment.repeats == 2 and indices <= {
        i for _, i in AuditSample(experiment, planned).trials()
    }:
        return {"sample": planned}
    for count in range(2, experiment.trials + 1):
        shards = [(rest, count) for rest in {index % count for index in indices}]
        if len(shards) == 1 and Grid(experiment, shards[0]).size == planned:
            return {"shard": shards[0]}
    raise InputError(f"{run} holds part of a grid. Name it: --shard I/N --out {run}.")


def trials_of(grid: Grid, run: Path) -> pl.DataFrame:
    """The grid's own rows: the folder may hold more, from a longer audit or another cell."""
    ids = [cell.trial_id(index) for cell, index in grid.trials()]
    return folder.scan_trials(run).filter(pl.col("trial_id").is_in(ids)).collect()


def add_earlier_trials(grid: Grid, run: Path) -> None:
    """Add to `grid` the answered trials that earlier experiments left in the folder."""
    others = status.answered(run) - {cell.trial_id(index) for cell, index in grid.trials()}
    if not others:
        return
    rows = status.trials_so_far(run).filter(pl.col("trial_id").is_in(others)).sort("index")
    grid.extra |= set(rows.filter("extra")["trial_id"])
    grid.dependent |= set(rows.filter(independent=False)["trial_id"])
    stored, jobs = folder.read_manifest(run), list[Job]()
    known, digests = manifest.definitions(stored), stored["identity"]["pool"]
    grid.jobs, grid.notes["earlier"] = list(grid.trials()), known
    for key, cell_rows in rows.group_by(CELL, maintain_order=True):
        with suppress(InputError, KeyError):  # its pool or prompt is lost, which is told below
            place = dict(zip(CELL, key, strict=True))
            earlier = grid.experiment.model_copy(
                update={"exact": cell_rows["exact_primacy"].count() > 0}
            )
            resized = digests[place["pool"]].endswith(RESIZED)
            cell = grid.include(_experiment_for_cell(earlier, known, place, resized), place)
            jobs += [(cell, i) for i in cell_rows["index"] if cell.trial_id(i) in others]
    grid.jobs += jobs
    if lost := len(others) - len(jobs):
        log.warning(
            f"{lost:,} trials of {run} are left out, as it does not record their list or prompt. "
            "Give the experiment file that made them."
        )


def _experiment_for_cell(
    experiment: Experiment, known: Json, cell: Json, resized: bool
) -> Experiment:
    """The smallest experiment that has this cell."""
    given = known["pools"].get(cell["pool"]) or loading.pool(cell["pool"], Path())
    pool = validated(Pool, given, experiment.name)
    has_length = any(len(case.items) == cell["length"] for case in pool.cases)
    one_cell = {axis.key: [cell[axis.name]] for axis in AXES} | {
        "models": [known["models"][cell["model"]] | {"temperatures": None}],
        "pools": [pool],
        "own_lengths": has_length and not resized,
        "temperatures": ["default" if cell["temperature"] is None else cell["temperature"]],
        "prompts": known["prompts"],
    }
    return validated(
        Experiment, experiment.model_dump(exclude={"pools"}) | one_cell, experiment.name
    )
