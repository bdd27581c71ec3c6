"""Rows appended to a file as they arrive, and folded into Parquet later."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl
from pydantic_core import from_json

from listbias.records import Json
from listbias.runs import folder, migration

_CHUNK = 2000  # rows in memory at once


class Journal:
    """`NAME.jsonl`, beside the `NAME.parquet` that it adds to."""

    def __init__(self, run: Path, name: str, schema: pl.Schema) -> None:
        self.path, self.table, self.schema = run / f"{name}.jsonl", run / f"{name}.parquet", schema
        self._file: int | None = None
        self._torn = False

    def append(self, row: Json) -> None:
        """Unbuffered, so that the row outlives a kill -9 once this returns."""
        if self._file is None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._file, self._torn = os.open(self.path, flags, 0o666), True
        line = json.dumps(row).encode() + b"\n"
        if self._torn:  # the file may end in half a line
            line = b"\n" + line
        self._torn = True
        while line:
            line = line[os.write(self._file, line) :]
        self._torn = False

    def sync(self) -> None:
        if self._file is not None:
            os.fsync(self._file)

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def chunks(self) -> Iterator[pl.DataFrame]:
        """The journal's rows. A torn line is passed over."""
        with suppress(FileNotFoundError), self.path.open("rb") as lines:
            while chunk := list(islice(lines, _CHUNK)):
                yield pl.DataFrame(
                    list(filter(None, map(self._parse_row, chunk))), schema=self.schema
                )

    def rows(self, stored: pl.LazyFrame, columns: list[str]) -> pl.DataFrame:
        """The table's rows, and then the journal's."""
        # The journal is read first: if it is folded meanwhile, its rows turn up in the table.
        recent = [chunk.select(columns) for chunk in self.chunks()]
        with folder.reading(self.table):
            return pl.concat([stored.select(columns).collect(), *recent])

    def fold(
        self, stored: pl.LazyFrame, key: list[str], order: list[pl.Expr] | None = None
    ) -> None:
        """Rewrite the table with the journal's rows, which replace stored rows of the same key."""
        self.close()
        with tempfile.TemporaryDirectory(dir=self.path.parent, prefix=".fold") as scratch:
            parts = []
            for i, chunk in enumerate(self.chunks()):
                chunk.write_parquet(part := Path(scratch, f"{i}.parquet"), compression="lz4")
                parts.append(part)
            rows = pl.concat([stored, pl.scan_parquet(parts, glob=False)]) if parts else stored
            last = rows.select(pl.struct(key).is_last_distinct()).collect().to_series()
            if not last.all():
                kept = last.arg_true().implode()
                rows = rows.with_row_index("_").filter(pl.col("_").is_in(kept)).drop("_")
            with folder.replacing(self.table) as path:
                (rows.sort(order) if order else rows).sink_parquet(path, row_group_size=5000)
        self.path.unlink(missing_ok=True)

    def _parse_row(self, line: bytes) -> Json | None:
        with suppress(ValueError):
            row = from_json(line)
            row = migration.row(row, self.schema) if isinstance(row, dict) else {}
            if row.keys() == self.schema.keys():
                return row
        return None
