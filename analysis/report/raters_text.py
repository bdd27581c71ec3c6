"""The lines of an audit on the raters' agreement."""

from listbias.analysis.audit import Audit
from listbias.analysis.report.screen import Lines, detail


def raters_section(audit: Audit) -> Lines:
    if not (raters := audit.raters) or raters.agreement is None:
        return
    yield (
        f"A right answer is what most of a case's raters (up to {raters.raters:,}) chose. "
        f"Two raters of a case agree {raters.agreement:.0%} of the time."
    )
    if raters.alpha is not None:
        yield detail(f"Krippendorff's alpha is {raters.alpha:.2f}: 0 is chance, 1 full agreement.")
    counts = {"with no majority": raters.no_majority, "that most raters call a tie": raters.ties}
    if unscored := " and ".join(f"{n:,} {kind}" for kind, n in counts.items() if n):
        yield f"Of {raters.cases:,} rated cases, accuracy leaves out {unscored}."
