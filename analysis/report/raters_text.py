"""The lines of an audit on the raters' agreement."""

from collections.abc import Iterator

from listbias.analysis.audit import Audit


def raters_section(audit: Audit) -> Iterator[str]:
    yield from ()
