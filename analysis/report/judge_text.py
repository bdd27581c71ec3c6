"""The lines of an audit on a judge's win rates."""

from collections.abc import Iterator

from listbias.analysis.audit import Audit


def wins_section(audit: Audit) -> Iterator[str]:
    yield from ()
