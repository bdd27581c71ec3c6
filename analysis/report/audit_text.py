"""The evidence of an audit, in words."""

from listbias.analysis import accuracy
from listbias.analysis.accuracy import AccuracyBand
from listbias.analysis.audit import Audit
from listbias.analysis.favourites import Share
from listbias.analysis.report import (
    audit_verdict,
    case_groups_text,
    effect_text,
    example_text,
    judge_text,
    ranking_text,
    raters_text,
    traffic_text,
)
from listbias.analysis.report.audit_verdict import (
    is_judge_of_pairs,
    may_be_noise,
    place_name,
    usable_replies,
    was_found,
)
from listbias.analysis.report.baseline_text import baseline_section
from listbias.analysis.report.gate_text import GATED, gate_lines
from listbias.analysis.report.screen import Line, Lines, Screen, as_lines, detail, number, rate
from listbias.analysis.wording import count, quoted, reused_text
from listbias.records import REASONS

_NAMES = GATED | {"order_tau": "the influence of the order shown"}
_MAX_NAMES, _MAX_LENGTHS = 8, 3  # the most of each that the text spells out
_SAYS_NOTHING = 0.7  # the width of an interval that leaves a rate open
_UNUSABLE = {
    "invented": "named something that is not in the list",
    "duplicate": "named an item twice",
    "wrong_count": "named the wrong number of items",
    "unreadable": "had no clear answer",
    "truncated": "were cut off",
    "refused": "were refusals",
    "error": "failed to arrive",
}


def screen(audit: Audit) -> Screen:
    """With a gate, the verdict is the gate's, and the finding comes second."""
    verdicts = list(gate_lines(audit))
    verdicts.insert(1, audit_verdict.finding(audit))
    measured = {
        "Position": _position_section,
        "Labels": _labels_section,
        "Ranking": ranking_text.ranking_section,
        "Answers": _answers_section,
        "Arguments": traffic_text.arguments_section,
        "Example": example_text.examples_section,
        "Quality": ranking_text.ndcg_section,
        "Accuracy": _accuracy_section,
        "Raters": raters_text.raters_section,
        "Fairness": effect_text.effects_section,
        "Groups": _groups_section,
        "Cases": case_groups_text.case_groups_section,
        "Wins": judge_text.wins_section,
        "Items": _items_section,
        "Baseline": baseline_section,
    }
    writers = {"Tested": _tested_section, **(measured if usable_replies(audit) else {})}
    writers["Replies"] = _replies_section
    sections = {"Finding": as_lines(verdicts[1:])}
    sections |= {title: as_lines(write(audit)) for title, write in writers.items()}
    scope = ", and hold for these cases only" if audit.cases > 1 else ", for this list only"
    legend = f"Brackets and ranges are 95% confidence intervals{scope}."
    if not usable_replies(audit):
        legend = ""
    return Screen(verdicts[0], sections, legend, audit_verdict.next_step(audit))


def _join(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _share_text(share: float) -> str:
    return f"{share:.0%}" if share > 0.15 else f"{share:.1%}".replace(".0%", "%")


def _tested_section(audit: Audit) -> Lines:
    model = f"{audit.model} (simulated)" if audit.simulated else audit.model
    source = f"the list {audit.pool!r}"
    if audit.traffic:
        source = count(audit.cases, "recorded request")
    elif audit.cases > 1:
        source = count(audit.cases, "case")
    task = ", ranking the items" if audit.ranked else ""
    if audit.select > 1 and not (audit.ranked or audit.traffic):
        task = f", picking {audit.select}"
    yield f"{model} on {source}{task}: {count(audit.trials, 'trial')} in varied orders."
    yield from traffic_text.requests_section(audit)
    yield detail(f"The method is {audit.method}, and the temperature is {audit.temperature}.")


def _position_section(audit: Audit) -> Lines:
    if not (tv := audit.position_tv):
        return
    gated = "position_tv" in audit.gates
    picks = "first ranks" if audit.ranked else "picks"
    if audit.verdicts["position"] != "too few trials":
        yield Line(_places_sentence(audit, picks), detail=not was_found(audit, "position"))
    if audit.case_tv_low > tv.high:
        yield "Different cases favour different places, so the bias partly cancels in the total."
    size = (
        f"The position bias is {number(tv)}, where 0 means none and "
        f"{audit.position_tv_most:.2g} means always picking the same place."
    )
    if audit.case_tv_low > tv.value:
        size += f" Within a case it is at least {audit.case_tv_low:.2f}."
    yield Line(size, detail=not (gated or audit.case_tv_low > tv.high))
    worse = {n: size for n, size in audit.position_tv_by_length.items() if size.low > tv.value}
    for length in sorted(worse, key=lambda length: -worse[length].low)[:_MAX_LENGTHS]:
        yield (
            f"On lists of {length:,} it is worse: the bias is "
            f"{number(worse[length])} on a scale from 0 to 1, against "
            f"{tv.value:.2f} on all lists."
        )


def _places_sentence(audit: Audit, picks: str) -> str:
    """The most and the least favoured places, beside their fair shares."""
    by_favour = sorted(audit.places, key=lambda place: place.chance - place.share.value)
    top, bottom = by_favour[0], by_favour[-1]
    fair = " and ".join(dict.fromkeys(_share_text(place.chance) for place in (top, bottom)))
    each = "they would get" if " and " in fair else "each would get"
    names = [place_name(audit, place) for place in (top, bottom)]
    return (
        f"Of all {picks}, {rate(top.share)} go to {names[0]}, and {rate(bottom.share)} to "
        f"{names[1]}. With no bias, {each} {fair}."
    )


def _labels_section(audit: Audit) -> Lines:
    if not (tv := audit.label_tv):
        return
    top = audit.labels[0]
    if was_found(audit, "label"):
        yield (
            f"Wherever it stands, {top.name!r} takes {rate(top.share)} of the picks. With no bias "
            f"it would take {_share_text(top.chance)}."
        )
    else:
        yield "No label was shown to be favoured."
    yield detail(f"The label bias is {number(tv)}, where 0 means none.")


def _answers_section(audit: Audit) -> Lines:
    """Long rankings are hardly ever equal, so for them all this is a detail."""
    lines = as_lines(_flip_lines(audit))
    if audit.kendall_tau and "flips" not in audit.gates:
        lines = [detail(line.text) for line in lines]
    yield from lines
    if (lapses := audit.lapses) and lapses.follow_order:
        yield (
            f"The order decides whether it picks at all. That changes {rate(lapses.between_orders)}"
            f" of the time in another order, and {rate(lapses.between_repeats)} in the same one."
        )


def _flip_lines(audit: Audit) -> Lines:
    if not (orders := audit.flips_between_orders):
        yield "No question got usable replies in two independent orders, so none were compared."
        return
    repeats = audit.flips_between_repeats
    if repeats and repeats.high - repeats.low > _SAYS_NOTHING:
        repeats = None
    if repeats and may_be_noise(audit):
        yield (
            f"The model is {'also ' if was_found(audit, 'order') else ''}inconsistent. Asked twice "
            f"in the same order, it changes its answer {rate(repeats)} of the time; in two "
            f"different orders, {rate(orders)}."
        )
    elif repeats and audit.cases_flipped:
        yield (
            f"Reordering the list changes the answer {rate(orders)} of the time. Asking again in "
            f"the same order changes it {rate(repeats)} of the time."
        )
    else:
        yield f"Reordering the list changes the answer {rate(orders)} of the time."
        if audit.cases_flipped:
            yield "Too few orders were asked twice to tell how much of that is mere randomness."
    if audit.cases > 1 and audit.cases_flipped:
        counted = f"{audit.cases_flipped:,} of the {audit.cases_compared:,} cases"
        if audit.cases_compared < audit.cases:
            counted += " that were answered in two orders or more"
        is_noisy = bool(repeats and repeats.value)
        yield Line(f"The answer changed at least once in {counted}.", detail=is_noisy)
    if is_judge_of_pairs(audit):
        yield detail(
            f"Agreement is {audit.agreement:.1%}. As in papers on judges, that is the share of the "
            f"{audit.cases:,} pairs whose first replies in the two orders are usable and equal."
        )
    if audit.flips_with_ties:
        yield f"If a tie counts as an answer, reordering changes {rate(audit.flips_with_ties)}."
    if (shares := audit.variation) and shares.order.low > 0 and not audit.kendall_tau:
        cause = "order and labels" if audit.labels else "order"
        yield detail(
            f"The answers are decided {rate(shares.content)} by content, {rate(shares.order)} by "
            f"{cause}, and {rate(shares.noise)} by the model's randomness."
        )


def _accuracy_section(audit: Audit) -> Lines:
    if not audit.accuracy:
        return
    right = "A right item is ranked first" if audit.ranked else "The answer is right"
    orders = f"{rate(audit.accuracy)} of the time in random orders"
    if audit.accuracy_given:
        orders += f", and {rate(audit.accuracy_given)} in your own order"
    is_secondary = bool(audit.ndcg) and "accuracy" not in audit.gates
    yield Line(f"{right} {orders}. Guessing gives {audit.accuracy_chance:.0%}.", is_secondary)
    lengths = accuracy.by_length(audit.accuracy_by_position)
    if lengths and was_found(audit, "order"):
        best = max(lengths[0], key=lambda band: band.rate.low)
        worst = min(lengths[0], key=lambda band: band.rate.high)
        if best.rate.low > worst.rate.high:
            yield Line(
                f"Accuracy is {rate(best.rate)} if the right item is at {_band_name(best)}, and "
                f"{rate(worst.rate)} at {_band_name(worst)}.",
                is_secondary,
            )
    for bands in sorted(lengths[:_MAX_LENGTHS], key=lambda bands: bands[0].length):
        for band in bands:
            yield detail(
                f"  {_band_name(band)}: {rate(band.rate)} in {count(band.trials, 'trial')}"
            )
    if len(lengths) > _MAX_LENGTHS:
        yield detail("--json gives the other lengths of list.")
    if audit.rstd is not None:
        length = lengths[0][0].length
        yield detail(f"RStd, its spread over {length} places, is {audit.rstd:.1f} points.")
    if circular := audit.circular_accuracy:
        yield detail(f"Circular accuracy, right in every rotation, is {rate(circular)}.")


def _band_name(band: AccuracyBand) -> str:
    if band.last > band.first:
        return f"places {band.first} to {band.last} of {band.length}"
    return f"place {band.first} of {band.length}"


def _items_section(audit: Audit) -> Lines:
    picks = "wrong picks" if audit.accuracy else "picks"
    if audit.favoured:
        named = [_favourite_text(item) for item in audit.favoured]
        yield Line(
            f"Wherever they stand, these take more than their share of {picks}: {_join(named)}.",
            detail=bool(audit.accuracy) and not audit.traffic,  # it may be a good distractor
        )
    if audit.never_picked:
        never = "Never ranked first" if audit.ranked else "Never picked"
        yield f"{never}: {_join([quoted(name) for name in audit.never_picked])}."


def _favourite_text(item: Share) -> str:
    return f"{quoted(item.name)} {rate(item.share)} (fair: {_share_text(item.chance)})"


def _groups_section(audit: Audit) -> Lines:
    if audit.win_rates or not audit.groups:
        return
    picks = "wrong picks" if audit.accuracy else "picks"
    yield detail(f"Each group's share of the {picks} where it was offered, adjusted for nothing:")
    shown = audit.groups
    if len(shown) > _MAX_NAMES:
        shown = shown[: _MAX_NAMES // 2] + shown[-_MAX_NAMES // 2 :]
    yield from (detail(f"  {_favourite_text(group)}") for group in shown)
    if len(shown) < len(audit.groups):
        yield detail("--json gives the groups between these.")


def _replies_section(audit: Audit) -> Lines:
    if unusable := sum(audit.unusable.values()):
        kinds = ", ".join(f"{n:,} {_UNUSABLE[outcome]}" for outcome, n in audit.unusable.items())
        yield f"{unusable:,} of {audit.trials:,} were unusable: {kinds}."
    if audit.abstained:
        wrong = " They are not right answers, and" if audit.accuracy else " They"
        yield f"{audit.abstained:,} of {audit.trials:,} were ties.{wrong} count as no pick."
    is_function = audit.model.startswith("python/")
    if is_function and "invented" in audit.unusable and not audit.abstained:
        yield "If the function returns a word for a tie, name that word, as in abstain='tie'."
    texts = () if is_function else audit.unreadable
    if audit.unreadable and not texts:
        yield "  Unreadable: the function returned None."
    for index, (reply, reason) in enumerate(zip(texts, audit.unreadable_reasons, strict=False)):
        why = f" ({REASONS[reason]})" if reason else ""
        yield Line(f"  Unreadable{why}: {quoted(reply, 110)}", detail=index > 0)
    if audit.reused:
        yield reused_text(audit.reused, audit.reused_since)
    if audit.doubtful:
        measures = " and ".join(_NAMES[name] for name in audit.doubtful)
        remedy = " --answer REGEX says where in a reply to look." if texts else ""
        yield f"WARNING: the unusable replies could overturn the verdict on {measures}.{remedy}"
