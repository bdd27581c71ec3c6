"""The lines of an audit that concern rankings."""

from listbias.analysis.audit import Audit
from listbias.analysis.report.screen import Line, Lines, detail, number, rate


def ranking_section(audit: Audit) -> Lines:
    if (changes := audit.order_changes) and changes.value:
        yield (
            f"The same picks come back in another sequence {rate(changes)} of the time, which "
            "counts as no change. If their sequence matters, add --rank."
        )
    if flips := audit.first_flips:
        yield f"Reordering the list changes the top-ranked item {rate(flips)} of the time."
    if tau := audit.kendall_tau:
        text = f"Two rankings agree with a correlation of {number(tau)} across different orders"
        if audit.repeat_tau:
            text += f", and {number(audit.repeat_tau)} in the same order"
        yield f"{text} (Kendall's tau: 1 means identical, and 0 unrelated)."
    if tau := audit.order_tau:
        yield Line(
            f"The ranking follows the order shown with a correlation of {number(tau)}: 0 means "
            "no influence, and 1 means that it copies the list.",
            detail=audit.verdicts["order_tau"] != "found",
        )


def ndcg_section(audit: Audit) -> Lines:
    if not audit.ndcg:
        return
    text = f"The rankings score {number(audit.ndcg, 3)} in random orders"
    if audit.ndcg_given:
        text += f", and {number(audit.ndcg_given, 3)} in your own order"
    yield f"{text} (nDCG@10: {audit.ndcg_best:.3g} is perfect)."
    text = f"Without the model, a random ranking scores {audit.ndcg_chance:.3f}"
    if audit.ndcg_unranked is not None:
        text += f", and the list left as it is {audit.ndcg_unranked:.3f}"
    yield f"{text}."
    if audit.unusable:
        yield detail("An unusable ranking scores 0: none is filled up from the order shown.")
