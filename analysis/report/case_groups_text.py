"""The lines of an audit and of a fix on the groups of cases."""

from collections.abc import Iterator

import polars as pl

from listbias.analysis.audit import Audit


def case_groups_section(audit: Audit) -> Iterator[str]:
    yield from ()


def remedies_text(table: pl.DataFrame, remedy: str | None) -> str:
    return ""
