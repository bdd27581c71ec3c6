"""The lines of an audit that concern rankings."""

from dataclasses import astuple

from listbias.analysis.audit import Audit
from listbias.analysis.report.screen import Line, Lines, detail, number, rate
from listbias.analysis.stats.binomial import Estimate


def ranking_section(audit: Audit) -> Lines:
    if (changes := audit.order_changes) and changes.value:
        yield (
            f"The same picks come back in another sequence {rate(changes)} of the time, which "
            "counts as no change. If their sequence matters, add --rank."
        )
    if tau := audit.order_tau:
        kept = Estimate(*((end + 1) / 2 for end in astuple(tau)))
        yield Line(
            f"Of any two items, it ranks the one shown earlier higher {rate(kept)} of the time. "
            "With no bias, that would be 50%.",
            detail=audit.verdicts["order_tau"] != "found",
        )
        yield detail(f"That is a tau of {number(tau)} to the order shown.")
    if flips := audit.first_flips:
        is_noisy = bool(audit.repeat_tau and audit.repeat_tau.value < 1)
        noise = ", which includes the model's own randomness" if is_noisy else ""
        yield Line(
            f"Between two orders, the top-ranked item changes {rate(flips)} of the time{noise}.",
            detail=is_noisy,
        )
    if tau := audit.kendall_tau:
        text = f"Two rankings agree with a correlation of {number(tau)} across different orders"
        if audit.repeat_tau:
            text += f", and {number(audit.repeat_tau)} in the same order"
        yield f"{text} (Kendall's tau: 1 means identical, and 0 unrelated)."


def ndcg_section(audit: Audit) -> Lines:
    if not audit.ndcg:
        return
    yield (
        "The quality score (nDCG@10) is higher the nearer the relevant items are to the top. "
        f"The best possible is {audit.ndcg_best:.3g}."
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
