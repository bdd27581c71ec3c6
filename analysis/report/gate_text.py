"""The lines of an audit that give its gates' verdicts."""

from collections.abc import Iterator

from listbias.analysis.audit import Audit
from listbias.analysis.look import SCORES, Look
from listbias.analysis.report.baseline_text import baseline_verdict
from listbias.analysis.stats.gate import UPPER_LIMITS

GATED = {
    "flips": "the share of answers that change between orders",
    "accuracy": "accuracy",
    "position_tv": "the position bias",
    "kendall_tau": "the agreement of rankings across orders",
    "ndcg": "the rankings' score (nDCG@10)",
}
_RATES = "flips", "accuracy"


def so_far(look: Look) -> str:
    """A progress line with the current limits of each gated measure."""
    estimates = {GATED[name]: look.estimate(name) for name in look.limits or [look.aim]}
    parts = [
        f"{name} is between {x.low:.2f} and {x.high:.2f}" for name, x in estimates.items() if x
    ]
    return f"So far, {', and '.join(parts) or 'too few replies are usable'}."


def gate_lines(audit: Audit) -> Iterator[str]:
    """The line that decides the verdict comes first."""
    if not audit.gates:
        return
    baseline_decides = audit.gates.get("baseline") == audit.verdict != "pass"
    if baseline_decides:
        yield from baseline_verdict(audit)
    yield from _limit_verdicts(audit)
    if not baseline_decides:
        yield from baseline_verdict(audit)
    if audit.passed:
        yield from _pass_caveats(audit)


def _limit_verdicts(audit: Audit) -> Iterator[str]:
    if audit.gates.get("replies") == "fail":
        yield "FAIL: most replies are unusable."
    elif audit.gates.get("replies") == audit.verdict == "inconclusive":
        yield "INCONCLUSIVE: most replies may be unusable."
    limits = (
        audit.max_flips,
        audit.min_accuracy,
        audit.max_position_tv,
        audit.min_tau,
        audit.min_ndcg,
    )
    gated = {name: limit for name, limit in zip(GATED, limits, strict=True) if limit}
    for name in sorted(gated, key=lambda name: audit.gates[name] != audit.verdict):
        yield _verdict_line(audit, name, gated[name])
    limit_verdicts = [verdict for name, verdict in audit.gates.items() if name != "baseline"]
    if audit.verdict != "inconclusive" or "inconclusive" not in limit_verdicts:
        return
    if _gate_counts_no_pick(audit):
        yield "Whether it picks at all may depend on the order. Look into the replies with no pick."
    elif (audit.min_accuracy or audit.min_ndcg) and not audit.trials_given:
        yield "The recording never shows the order as given. Run the audit without --replay."
    elif audit.flips_between_orders and not audit.trials_needed:
        yield "If the estimate holds, a million trials would not settle it."


def _gate_counts_no_pick(audit: Audit) -> bool:
    """Whether the gates on flips and tau counted the replies that have no pick."""
    gated = audit.max_flips or audit.min_tau
    return bool(gated and audit.lapses and audit.lapses.may_follow_order)


def _verdict_line(audit: Audit, name: str, limit: float) -> str:
    verdict, measure = audit.gates[name], GATED[name]
    good, bad = ("within", "above") if name in UPPER_LIMITS else ("at or above", "below")
    comparison = {"pass": f"is {good}", "fail": f"is {bad}"}.get(
        verdict, "may be on either side of"
    )
    overall_tv_may_pass = audit.position_tv and audit.position_tv.low <= limit
    if name == "position_tv" and verdict == "fail" and overall_tv_may_pass:
        measure += " within cases"
    if name in SCORES:
        measure += _orders_judged(audit, name)
    if name == "flips" and _gate_counts_no_pick(audit):
        measure += ", with no pick counted as an answer,"
    if name == "kendall_tau" and _gate_counts_no_pick(audit):
        measure += ", with an unusable ranking counted as an unrelated one,"
    # "PASS" must not appear in the output of an audit that did not pass.
    prefix = f"{verdict.upper()}:" if verdict == audit.verdict else "Besides,"
    limit_text = f"{100 * limit:g}%" if name in _RATES else f"{limit:g}"
    return f"{prefix} {measure} {comparison} your limit of {limit_text}."


def _orders_judged(audit: Audit, score: str) -> str:
    """The orders, given or random, in which the score got the gate's verdict."""
    orders = {f"{score}_given": " in your own order", score: " in random orders"}
    deciding = (name for name in orders if audit.checks[name] == audit.gates[score])
    return " and".join(orders[name] for name in deciding)


def _pass_caveats(audit: Audit) -> Iterator[str]:
    """Warnings of what a passed gate did not judge."""
    ties = audit.flips_with_ties
    if (
        not (audit.max_flips or audit.min_tau)
        and audit.cases_flipped
        and audit.verdicts.get("order") == "found"
    ):
        yield "No gate judges how often the order changes an answer. For that, add --max-flips."
    changes = audit.argument_changes
    if audit.max_flips and changes and changes.between_orders.value > audit.max_flips:
        yield "The gate judges which tools are called. Their arguments change more often."
    if audit.max_flips and ties and ties.value > audit.max_flips:
        yield "WARNING: if a tie counts as an answer, more answers change than the limit allows."
