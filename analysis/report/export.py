"""Writes tables as CSV and LaTeX, and removes the files that an earlier export left behind."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path

import polars as pl

from listbias.analysis.figures.view import View
from listbias.analysis.report import latex, table_kinds
from listbias.analysis.tables import Tables
from listbias.runs.folder import replacing

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?$"


def export(tables: Tables, view: View, folder: Path) -> Iterator[Path]:
    """Write every table whole as CSV, and as LaTeX in the form that a paper would print."""
    frames = {field.name: getattr(tables, field.name) for field in fields(tables)}
    for name, table in (frames | {"chance": table_kinds.chance_table(tables.summary)}).items():
        yield write_csv(table, folder / f"{name}.csv")
    for sheet in table_kinds.make_sheets(list(table_kinds.CONTENTS), tables, view):
        yield write_text(latex.table(sheet), folder / f"{sheet.name}.tex")


def write_text(text: str, path: Path) -> Path:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace")
    return path


def write_csv(table: pl.DataFrame, path: Path) -> Path:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    lists = [name for name, dtype in table.schema.items() if dtype == pl.List]
    table = table.with_columns(pl.col(lists).cast(pl.List(pl.String)).list.join(";"))
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    table = table.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())
    # Excel reads UTF-8 only after a byte-order mark, which some other readers trip on.
    non_ascii = table.select(text.str.contains(r"[^\x00-\x7f]").any())
    with replacing(path) as scratch:
        table.write_csv(scratch, include_bom=any(column.any() for column in non_ascii))
    return path


def unedited_files(ledger: Path) -> set[Path]:
    """The files that `ledger` lists, and that still have the digests that it gives."""
    try:
        digests = dict(json.loads(ledger.read_bytes()))
    except (OSError, ValueError, TypeError):
        return set()
    out = ledger.parent
    listed = [
        path
        for path in [*out.glob("*"), *out.glob("*/*")]
        if path.relative_to(out).as_posix() in digests
    ]
    return {
        path
        for path in listed
        if path.is_file() and digests[path.relative_to(out).as_posix()] == _digest(path)
    }


@contextmanager
def removing_stale_files(ledger: Path) -> Iterator[list[Path]]:
    """Collect the files written, then remove those that were written only on an earlier call.

    A file goes only if `ledger` has its digest, so whatever a user added or edited stays.
    """
    earlier = unedited_files(ledger)
    written: list[Path] = []
    try:
        yield written
        for path in earlier.difference(written):
            path.unlink()
        earlier = set()
    finally:  # an interruption leaves both lists for the next call to sweep
        files = sorted(earlier.union(written))
        digests = {path.relative_to(ledger.parent).as_posix(): _digest(path) for path in files}
        write_text(json.dumps(digests, indent=0), ledger)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
