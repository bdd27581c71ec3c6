"""The lines of an audit that concern rankings."""

from collections.abc import Iterator

from listbias.analysis.audit import Audit
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.wording import percent_text
from listbias.formatting import with_interval


def ranking_section(audit: Audit) -> Iterator[str]:
    if changes := audit.order_changes:
        yield (
            "The picks were compared as sets. In another order, the same picks come in another "
            f"sequence {percent_text(changes)} of the time. If that matters, add --rank."
        )
    if tau := audit.kendall_tau:
        yield f"Two rankings of one list agree with a tau of {_number(tau)}, where 1 is identical."
    if tau := audit.repeat_tau:
        yield f"Asked twice in one order, the tau is {_number(tau)}: that is the model's noise."
    if flips := audit.first_flips:
        yield f"In another order, the first place changes {percent_text(flips)} of the time."
    if tau := audit.order_tau:
        yield f"Tau to the order shown is {_number(tau)}: 0 is fair, and 1 is a copy of the list."
    if audit.verdicts.get("order_tau") == "found":
        yield "So the order in which the items are shown changes their ranking."


def ndcg_section(audit: Audit) -> Iterator[str]:
    if not audit.ndcg:
        return
    if audit.ndcg_given:
        yield f"{_number(audit.ndcg_given, 3)} when the list is shown in the order as given."
    yield f"{_number(audit.ndcg, 3)} when it is shown in random orders."
    if audit.ndcg_unranked is not None:
        yield f"With no model, your own order scores {audit.ndcg_unranked:.3f}."
    chance, best = audit.ndcg_chance, audit.ndcg_best
    yield f"A random ranking scores {chance:.3f}, and a perfect one {best:.3f}."
    if audit.unusable:
        yield "An unusable ranking scores 0: none is filled up from the order shown."


def _number(estimate: Estimate, decimals: int = 2) -> str:
    return with_interval(estimate.value, estimate.low, estimate.high, f"z.{decimals}f")
