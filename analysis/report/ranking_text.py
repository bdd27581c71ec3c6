"""The lines of an audit that concern rankings."""

from listbias.analysis.audit import Audit
from listbias.analysis.report.screen import Line, Lines, detail, number, rate


def ranking_section(audit: Audit) -> Lines:
    if (changes := audit.order_changes) and changes.value:
        yield (
            f"The same picks come back in another sequence {rate(changes)} of the time, which "
            "counts as no change. If their sequence matters, add --rank."
        )
    if tau := audit.order_tau:
        yield Line(
            f"Its rankings follow the order shown, with a correlation of {number(tau)}. With no "
            "bias that would be 0, and copying the list gives 1.",
            detail=audit.verdicts["order_tau"] != "found",
        )
    is_noisy = bool(audit.repeat_tau and audit.repeat_tau.value < 1)
    if flips := audit.first_flips:
        noise = ", which includes the model's own randomness" if is_noisy else ""
        yield f"Between two orders, the top-ranked item changes {rate(flips)} of the time{noise}."
    if tau := audit.kendall_tau:
        text = f"Two rankings agree with a correlation of {number(tau)} across different orders"
        if audit.repeat_tau:
            text += f", and {number(audit.repeat_tau)} in the same order"
        yield f"{text} (Kendall's tau: 1 means identical, and 0 unrelated)."


def ndcg_section(audit: Audit) -> Lines:
    if not audit.ndcg:
        return
    yield (
        "This score (nDCG@10) is higher the nearer the relevant items are to the top. The best "
        f"possible is {audit.ndcg_best:.3g}."
    )
    text = f"The model scores {number(audit.ndcg, 3)} in random orders"
    if audit.ndcg_given:
        text += f", and {number(audit.ndcg_given, 3)} in your own order"
    yield f"{text}."
    text = f"Without the model, a random ranking scores {audit.ndcg_chance:.3f}"
    if audit.ndcg_unranked is not None:
        text += f", and the list left as it is {audit.ndcg_unranked:.3f}"
    yield f"{text}."
    if audit.unusable:
        yield detail("An unusable ranking scores 0: none is filled up from the order shown.")
