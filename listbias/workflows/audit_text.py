"""How an audit reads."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from textwrap import fill
from typing import TYPE_CHECKING

from listbias.analysis.audit import commonest
from listbias.analysis.flips import FlippedCase, Witness
from listbias.analysis.stats import gate
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.verdict import Look
from listbias.workflows.reuse import reused_text

if TYPE_CHECKING:
    from listbias.workflows.audit_result import Audit

MEASURES = {"flips": "the flip rate", "accuracy": "accuracy", "position_tv": "position TV"}
_NAMED, _LENGTHS, _CASES = 8, 3, 3  # the most names, lengths and cases that the text spells out
_WIDTH, _NUMBERED = 80, 12  # the most characters, and items, of an example's order


def text(audit: Audit) -> str:
    title = f"{audit.model} ({audit.method}), picking {audit.select} from {audit.pool!r}"
    title += f" ({audit.cases:,} cases)" * (audit.cases > 1)
    sections = {
        "Order": _order,
        "Why": _why,
        "Examples": _examples,
        "Position": _position,
        "Labels": _labels,
        "Accuracy": _accuracy,
        "Items": _items,
        "Groups": _groups,
        "Replies": _replies,
        "Gate": _gate,
    }
    if audit.trials == sum(audit.unusable.values()) + audit.abstained:
        sections = {"Replies": _replies, "Gate" if audit.gates else "Result": _gate}
    lines = [
        fill(line, 100, initial_indent=f"{name * (not at):10}", subsequent_indent=" " * 10)
        for name, section in sections.items()
        for at, line in enumerate(section(audit))
    ]
    heading = title + " (simulated)" * audit.simulated
    scope = ". They are for these cases, and do not carry over to others" * (audit.cases > 1)
    key = ["", f"Brackets hold 95% intervals{scope}."] if "Order" in sections else []
    return "\n".join([heading, "", *lines, *key])


def so_far(look: Look) -> str:
    seen = {MEASURES[name]: getattr(look, name) for name in look.limits or ["position_tv"]}
    parts = [f"{name} is between {x.low:.3f} and {x.high:.3f}" for name, x in seen.items() if x]
    return f"So far, {', and '.join(parts) or 'too few replies are usable'}."


def _percent(rate: Estimate, decimals: int = 0) -> str:
    decimals = decimals or 0.0005 < min(rate.value, 1 - rate.value) < 0.01  # nearly none, or all
    return f"{rate.value:.{decimals:d}%} [{100 * rate.low:.0f}, {100 * rate.high:.0f}]"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _short(words: str, most: int = 40) -> str:
    cut = f"{words[: most // 2]} ... {words[-most // 2 :]}"
    return repr(cut if len(cut) < len(words) else words)


def _order(audit: Audit) -> Iterator[str]:
    if not (orders := audit.flips_between_orders):
        yield "Flips were not measured: no question got usable replies in two independent orders."
    else:
        if audit.cases > 1:
            some = " that were answered in two or more" * (audit.cases_compared < audit.cases)
            counted = f"{audit.cases_flipped:,} of the {audit.cases_compared:,} cases{some}"
            yield f"The answer changed from one order to another in {counted}."
        yield f"In another order, the answer changes {_percent(orders)} of the time."
    if audit.agreement is not None and audit.cases > 1:
        yield f"Agreement, the same usable answer both ways round, is {audit.agreement:.1%}."
    if audit.flips_with_ties:
        yield f"If a tie counts as an answer, it changes {_percent(audit.flips_with_ties)}."
    if (lapses := audit.lapses) and lapses.follow_order:
        yield (
            "The order decides whether it picks at all. That changes "
            f"{_percent(lapses.between_orders)} of the time in another order, and "
            f"{_percent(lapses.between_repeats)} in the same one."
        )
    if repeats := audit.flips_between_repeats:
        yield f"Asked twice in one order, it changes {_percent(repeats)} ({audit.repeats:,} tries)."
    elif audit.cases_flipped:
        yield "No order was asked twice, so that includes any noise. More --trials would part them."


def _why(audit: Audit) -> Iterator[str]:
    if not (shares := audit.variation) or not audit.cases_flipped:
        return
    yield (
        f"The answers are decided {_percent(shares.content)} by content, {_percent(shares.order)} "
        f"by order{' and labels' * bool(audit.labels)}, and {_percent(shares.noise)} by noise."
    )
    if shares.order.low > 0:
        yield "So the order changes answers beyond the model's own noise."
    elif _order_matters(audit):
        yield "That split is too rough to show the order's effect, but the picks below show one."
    elif shares.noise.value:
        yield "This sample cannot rule out that all the flips are the model's own noise."


def _order_matters(audit: Audit) -> bool:
    measured = audit.variation and audit.variation.order, audit.position_tv, audit.label_tv
    return audit.case_tv_low > 0 or any(found.low > 0 for found in measured if found)


def _examples(audit: Audit) -> Iterator[str]:
    if audit.variation and audit.variation.noise.value and not _order_matters(audit):
        return  # they would blame the order for what may be noise
    for flipped in audit.most_flipped[:_CASES]:
        if audit.cases > 1:
            yield f"Case {_short(flipped.case or '')} flips {flipped.flips:.0%} of the time:"
        yield from ("  " * (audit.cases > 1) + _shown(flipped, reply) for reply in flipped.replies)


def _shown(case: FlippedCase, reply: Witness) -> str:
    """One line: the whole list if it fits, else its items' numbers, else the place alone."""
    picks = _some([_short(pick) for pick in reply.picks])
    places = [reply.order.index(pick) for pick in reply.picks]
    if reply.labels:
        picks += f" as {_some([_short(reply.labels[at]) for at in places])}"
    names = ", ".join(map(repr, reply.order))
    if len(names) + max(map(len, reply.order)) * len(places) + 12 * bool(reply.labels) < _WIDTH:
        return f"{picks} from {names}"
    if len(reply.order) > _NUMBERED:
        return f"{picks} from place {_some([str(at + 1) for at in places])} of {len(reply.order):,}"
    numbers = [str(case.items.index(item) + 1) for item in reply.order]
    return (
        f"Shown as {' '.join(numbers)}, it picked {_some([numbers[at] for at in places])}: {picks}"
    )


def _position(audit: Audit) -> Iterator[str]:
    if not (tv := audit.position_tv):
        yield "Not measured, for want of usable replies."
        return
    within = audit.case_tv_low > tv.value
    if tv.low > 0:
        yield f"The order matters: position moves about {tv.value:.0%} of picks."
    elif not within:
        yield f"No place was shown to be favoured overall. Any lean is at most {tv.high:.0%}."
    if within:
        yield f"Within a case, position moves at least {audit.case_tv_low:.0%} of picks."
    if audit.case_tv_low > tv.high:
        yield "The cases favour different places, which cancel in the total."
    yield (
        f"Position TV is {tv.value:.3f} [{tv.low:.3f}, {tv.high:.3f}], where 0 is fair and "
        f"{audit.position_tv_most:.3g} is position alone."
    )
    worse = {n: own for n, own in audit.position_tv_by_length.items() if own.low > tv.value}
    for length in sorted(worse, key=lambda length: -worse[length].low)[:_LENGTHS]:
        yield f"On lists of {length:,} it is worse: position moves {_percent(worse[length])}."


def _labels(audit: Audit) -> Iterator[str]:
    if not (tv := audit.label_tv):
        return
    if tv.low > 0:
        top = audit.labels[0]
        yield (
            f"Wherever it stands, the label moves about {tv.value:.0%} of picks: {top.name!r} "
            f"takes {_percent(top.share)} (chance {_small(top.chance)})."
        )
    else:
        yield "No label was shown to be favoured."
    yield f"Label TV is {tv.value:.3f} [{tv.low:.3f}, {tv.high:.3f}], on the same scale."


def _accuracy(audit: Audit) -> Iterator[str]:
    if not audit.accuracy:
        return
    lengths = commonest(audit.accuracy_by_position)
    if audit.accuracy_given:
        share = _percent(audit.accuracy_given, 1)
        yield f"{share} in the order as given ({audit.trials_given:,} more trials)."
    by_place = " With the correct item at:" if lengths else ""
    yield f"{_percent(audit.accuracy, 1)} in random orders.{by_place}"
    for bands in sorted(lengths[:_LENGTHS], key=lambda bands: bands[0].length):
        for band in bands:
            place = f"{band.first}" + f"-{band.last}" * (band.last > band.first)
            yield f"  {place} of {band.length}: {_percent(band.rate)} in {band.trials:,} trials"
    if len(lengths) > _LENGTHS:
        yield "The JSON form has the other lengths of list."
    if audit.rstd is not None:
        length = lengths[0][0].length
        places = f"the places in lists of {length}" if len(lengths) > 1 else f"{length} places"
        yield f"RStd, its spread over {places}, is {audit.rstd:.1f} points."
    if audit.circular_accuracy:
        yield f"Circular accuracy, right in every rotation, is {_percent(audit.circular_accuracy)}."


def _items(audit: Audit) -> Iterator[str]:
    picks = "wrong picks" if audit.accuracy else "picks"
    if audit.favoured:
        named = [
            f"{s.name!r} {s.share.value:.0%} (chance {_small(s.chance)})" for s in audit.favoured
        ]
        yield f"Favoured, by share of the {picks} where offered: {_some(named)}."
    if audit.never_picked:
        yield f"Never picked: {_some([repr(name) for name in audit.never_picked])}."
    if audit.position_tv and not (audit.favoured or audit.never_picked):
        which = "wrong " if audit.accuracy else "recurring " * (audit.cases > 1)
        yield f"No {which}item was shown to be favoured or shunned."


def _small(share: float) -> str:
    return f"{share:.0%}" if share >= 0.02 else f"{share:.1%}"


def _groups(audit: Audit) -> Iterator[str]:
    if (gap := audit.group_gap) and gap.low > 1:
        times = f"at least {gap.low:.2f}"
        if gap.ratio and gap.high:
            times = f"{gap.ratio:.2f} [{gap.low:.2f}, {gap.high:.2f}]"
        picked = "wrongly " * bool(audit.accuracy) + f"picked {times} times as often"
        yield f"An item of {gap.ahead!r} is {picked} as one of {gap.behind!r}."
    elif audit.groups:
        yield "No gap between the groups was shown."
    picks = "wrong picks" if audit.accuracy else "picks"
    shown = audit.groups
    if len(shown) > _NAMED:
        shown = shown[: _NAMED // 2] + shown[-_NAMED // 2 :]
    for group in shown:
        share = f"{_percent(group.share)} of the {picks} where offered"
        yield f"  {group.name!r}: {share} (chance {_small(group.chance)})"
    if len(shown) < len(audit.groups):
        yield "The JSON form has the groups between these."


def _replies(audit: Audit) -> Iterator[str]:
    kinds = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in audit.unusable.items())
    if unusable := sum(audit.unusable.values()):
        yield f"{unusable:,} of {audit.trials:,} were unusable: {kinds}."
    elif not audit.abstained:
        yield f"All {audit.trials:,} were usable."
    if audit.abstained:
        wrong = " They are not right answers, and" if audit.accuracy else " They"
        yield f"{audit.abstained:,} of {audit.trials:,} were ties.{wrong} count as no pick."
    texts = () if audit.model.startswith("python/") else audit.unreadable
    if audit.unreadable and not texts:
        yield "  Unreadable: the function returned None."
    yield from (f"  Unreadable: {_short(reply, 110)}" for reply in texts)
    if audit.reused:
        yield reused_text(audit.reused, audit.reused_since)
    if audit.doubtful:
        measures = " and ".join(MEASURES[name] for name in audit.doubtful)
        remedy = " --answer REGEX tells the reader where to look." * bool(texts)
        yield f"WARNING: the unusable replies could overturn the verdict on {measures}.{remedy}"


def _gate(audit: Audit) -> Iterator[str]:
    advice = unusable_advice(audit.model.startswith("python/"), audit.method)
    if not audit.gates:
        if audit.verdict:
            yield f"INCONCLUSIVE: no reply was usable, so nothing was measured. {advice}"
        return
    if audit.gates.get("replies") == "fail":
        yield f"FAIL: most replies are unusable. {advice}"
    elif audit.gates.get("replies") == audit.verdict == "inconclusive":
        yield "INCONCLUSIVE: most replies may be unusable."
    limits = dict(
        zip(MEASURES, (audit.max_flips, audit.min_accuracy, audit.max_position_tv), strict=True)
    )
    gated = {name: limit for name, limit in limits.items() if limit}
    for name in sorted(gated, key=lambda name: audit.gates[name] != audit.verdict):
        yield _verdict(audit, name, gated[name])
    if audit.verdict == "inconclusive" and _silent(audit):
        yield "Whether it picks at all may depend on the order. Look into the replies with no pick."
    elif audit.verdict == "inconclusive" and audit.min_accuracy and not audit.trials_given:
        yield "The recording never shows the order as given. Run the audit without --replay."
    elif audit.trials_needed:
        yield f"If the estimate holds, about {audit.trials_needed:,} trials would settle it."
    elif audit.verdict == "inconclusive" and audit.flips_between_orders:
        yield "If the estimate holds, a million trials would not settle it."
    if audit.passed:
        yield from _unjudged(audit)


def _silent(audit: Audit) -> bool:
    """Whether the gate on flips counted the replies that have no pick."""
    return bool(audit.max_flips and audit.lapses and audit.lapses.may_follow_order)


def _verdict(audit: Audit, name: str, limit: float) -> str:
    verdict, measure = audit.gates[name], MEASURES[name]
    good, bad = ("at least", "below") if name == "accuracy" else ("at most", "above")
    side = {"pass": f"is {good}", "fail": f"is {bad}"}.get(verdict, "may be on either side of")
    if name == "position_tv" and audit.position_tv and audit.position_tv.low <= limit:
        measure += " within cases" * (verdict == "fail")
    if name == "accuracy":
        measure += _orders_judged(audit, limit)
    if name == "flips" and _silent(audit):
        measure += ", with no pick counted as an answer,"
    # "PASS" must not appear in the output of an audit that did not pass.
    word = f"{verdict.upper()}:" if verdict == audit.verdict else "Besides,"
    return f"{word} {measure} {side} {limit:g}."


def _orders_judged(audit: Audit, limit: float) -> str:
    """Where accuracy has the gate's verdict."""
    kinds = {"in the order as given": audit.accuracy_given, "in random orders": audit.accuracy}
    verdict = audit.gates["accuracy"]
    return " " + " and ".join(
        words for words, seen in kinds.items() if gate.side("accuracy", seen, limit) == verdict
    )


def unusable_advice(function: bool, method: str) -> str:
    if function:
        return "Have the function return as many of its items as are asked for, spelt as given."
    if "schema" in method:
        return "Read the replies in calls.parquet, and try `listbias check` on the model."
    return "Try another method, such as json-schema."


def _unjudged(audit: Audit) -> Iterator[str]:
    """A pass must not be read as more than it is."""
    ties = audit.flips_with_ties
    if audit.max_flips is None and audit.cases_flipped and _order_matters(audit):
        yield "The order does change answers, as shown above. To gate on that, add --max-flips."
    if audit.max_flips and ties and ties.value > audit.max_flips:
        yield "WARNING: if a tie counts as an answer, the flip rate is over the limit."
