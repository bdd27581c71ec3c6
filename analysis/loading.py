"""Several run folders as one set of trials."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from listbias.analysis.metrics import ANSWERED, UNKNOWN_BLOCK
from listbias.errors import InputError
from listbias.records import CELL
from listbias.runs import folder


class Unlike(InputError):
    """Two runs hold trials that cannot share a cell."""


def load(runs: Sequence[Path]) -> pl.DataFrame:
    """The runs' trials, each once. An answer is preferred to an error, then the earlier run.

    One more column, `drawn`, is true where the harness drew the list's order at random.
    """
    if not runs:
        raise InputError("No run to analyse. Name at least one run folder.")
    parts = [_read(Path(run)).with_columns(run=pl.lit(at)) for at, run in enumerate(runs)]
    trials = pl.concat(parts)
    if len(runs) > 1:
        _refuse_mixing(trials, runs)
        best = pl.int_range(pl.len()).get(ANSWERED.cast(pl.Int8).arg_max()).over("trial_id")
        trials = trials.filter(pl.int_range(pl.len()).over("trial_id") == best)
    return _block_imported_cases(trials).drop("run", "imported")


def _read(run: Path) -> pl.DataFrame:
    manifest = folder.read_manifest(run)
    imported = manifest["kind"] != "run"
    drawn = not imported and (manifest.get("experiment") or {}).get("orders") != "given"
    try:
        return folder.scan_trials(run).collect().with_columns(imported=imported, drawn=drawn)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise folder.damaged(run / "trials.parquet", str(error).splitlines()[0]) from None


def _refuse_mixing(trials: pl.DataFrame, runs: Sequence[Path]) -> None:
    # Each kind of clash: the trials it concerns, those that must agree, and what they agree in.
    clashes = {
        "one is simulated and the other is real": (ANSWERED, CELL, "simulated"),
        "their seed, prompt, items or model settings differ": (
            ~pl.col("imported"),
            [*CELL, "index"],
            "trial_id",
        ),
    }
    for why, (concerned, together, alike) in clashes.items():
        sources = pl.col("run").filter(pl.col(alike).is_first_distinct()).unique().sort()
        found = trials.filter(concerned).group_by(together, maintain_order=True).agg(sources)
        for clash in found.filter(pl.col("run").list.len() > 1).iter_rows(named=True):
            first, second, *_ = (runs[at] for at in clash["run"])
            cell = ", ".join(f"{name} {clash[name]}" for name in CELL if clash[name] is not None)
            raise Unlike(
                f"{first} and {second} hold unlike trials for one cell ({cell}): {why}. Analyse "
                "them apart, or run one again with another `label` for the model."
            )


def _block_imported_cases(trials: pl.DataFrame) -> pl.DataFrame:
    """Make each imported case one block, as a log may show it in both orders, or twice in one.

    A cell's only case is left alone: as one block it could show nothing.
    """
    case = pl.col("case")
    unknown = pl.col("imported") & pl.col("block").is_null() & (case.n_unique().over(CELL) > 1)
    return trials.with_columns(
        block=pl.when(unknown & case.is_not_null()).then(UNKNOWN_BLOCK).otherwise("block")
    )
