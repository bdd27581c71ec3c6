"""How often each system's answer wins before a judge."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class WinRate:
    group: str


def by_group(trials: pl.DataFrame) -> tuple[WinRate, ...]:
    return ()
