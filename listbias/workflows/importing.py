"""Choices logged by another system, turned into a run folder."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from listbias.errors import InputError
from listbias.harness.reading import VERSION, read
from listbias.inputs.logs import read_log
from listbias.records import CELL, TRIALS, Json
from listbias.runs import folder


def import_choices(
    file: str | Path,
    out: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    delimiter: str | None = None,
    select: int | None = None,
    rank: bool = False,
    attributes: str | Sequence[str] = (),
) -> Path:
    """Write the choices logged in `file` to the new run folder `out`, and return that folder.

    `columns` gives the path of a field, as in `{"picks": "result.chosen"}`; "" leaves the field
    unread. `delimiter` separates the entries of lists written as text. `select` is the number
    of picks that was asked for. By default the last two are found from the file.

    With `rank`, the order of the picks is part of the answer, and `select` is by default each
    row's whole list. `attributes` are fields of the items, whose effect on the pick is measured.
    """
    path, run = Path(file), Path(out)
    if select is not None and select < 1:
        raise InputError(f"select is {select}. Ask for at least 1 pick.")
    if run.exists() and (not run.is_dir() or any(run.iterdir())):
        raise InputError(f"{run} already exists. Name a new or empty folder with --out.")
    manifest = folder.new_manifest(run.resolve().name, "import")
    reader = partial(read, rank=rank)
    wanted = [attributes] if isinstance(attributes, str) else attributes
    trials, names = read_log(path, columns or {}, delimiter, select, reader, VERSION, rank, wanted)
    source = hashlib.sha256(repr((path.name, names, delimiter, select)).encode())
    source.update(path.read_bytes())
    if rank:
        source.update(b"rank")
    frame = _frame(trials).with_columns(
        ranked=rank,
        trial_id=pl.format("{}-{}", pl.lit(source.hexdigest()[:16]), pl.int_range(pl.len())),
        index=pl.int_range(pl.len()).over(CELL),
    )
    manifest |= {"source": path.name, "planned": len(trials), "ended": folder.now()}
    _write(run, frame, manifest)
    return run


def _frame(trials: Sequence[Json]) -> pl.DataFrame:
    """Made by way of JSON, from which polars builds list columns several times faster."""
    batches = (json.dumps(trials[at : at + 5000]) for at in range(0, len(trials), 5000))
    kind = pl.List(pl.Struct(TRIALS))
    parts: list[pl.Series] = [pl.Series([text]).str.json_decode(kind)[0] for text in batches]
    frame = pl.concat(parts).struct.unnest()
    design = {"extra": False, "independent": True, "any_count": False, "fell_back": False}
    return frame.with_columns(enforced=pl.lit([], TRIALS["enforced"]), **design)


def _write(run: Path, trials: pl.DataFrame, manifest: dict[str, Any]) -> None:
    """`run.json` comes last, as it is what makes the folder a run."""
    try:
        run.mkdir(parents=True, exist_ok=True)
        try:
            with folder.replacing(run / "trials.parquet") as scratch, scratch.open("wb") as sink:
                trials.write_parquet(sink)
            folder.write_manifest(run, manifest)
        except BaseException:
            (run / "trials.parquet").unlink(missing_ok=True)
            raise
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{run} cannot be written ({error}). Choose another --out.") from None
