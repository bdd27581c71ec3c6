"""The text that `audit` prints."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple
from textwrap import fill

from listbias.analysis import accuracy
from listbias.analysis.audit import Audit
from listbias.analysis.flip_examples import FlipExample, FlippedCase
from listbias.analysis.report import (
    case_groups_text,
    effect_text,
    judge_text,
    ranking_text,
    raters_text,
    traffic_text,
)
from listbias.analysis.report.baseline_text import baseline_section
from listbias.analysis.report.gate_text import GATED, gate_section
from listbias.analysis.wording import percent_text, quoted, reused_text
from listbias.formatting import with_interval
from listbias.records import REASONS

_NAMES = GATED | {"order_tau": "tau to the order shown"}
_MAX_NAMES, _MAX_LENGTHS, _MAX_CASES = 8, 3, 3  # the most of each that the text spells out
_MAX_QUOTED = 4  # picks of an example; more are given by their numbers in the user's list
_MAX_WIDTH, _MAX_NUMBERED = 80, 12  # the most characters, and items, of an example's order


def text(audit: Audit) -> str:
    task = "picking"
    if audit.ranked:
        task = "ranking up to" if audit.cases > 1 else "ranking"
    title = f"{audit.model} ({audit.method}), {task} {audit.select} from {audit.pool!r}"
    if audit.traffic:
        title = f"{audit.model}, on {audit.cases:,} recorded requests from {audit.pool!r}"
    elif audit.cases > 1:
        title += f" ({audit.cases:,} cases)"
    if audit.simulated:
        title += " (simulated)"
    sections = {
        "Requests": traffic_text.requests_section,
        "Order": _order_section,
        "Arguments": traffic_text.arguments_section,
        "Why": _why_section,
        "Ranking": ranking_text.ranking_section,
        "Examples": _examples_section,
        "Position": _position_section,
        "Labels": _labels_section,
        "nDCG@10": ranking_text.ndcg_section,
        "Accuracy": _accuracy_section,
        "Raters": raters_text.raters_section,
        "Cases": case_groups_text.case_groups_section,
        "Wins": judge_text.wins_section,
        "Items": _items_section,
        "Effects": effect_text.effects_section,
        "Groups": _groups_section,
        "Replies": _replies_section,
        "Baseline": baseline_section,
        "Gate": gate_section,
    }
    if audit.trials == sum(audit.unusable.values()) + audit.abstained:
        sections = {"Replies": _replies_section, "Gate" if audit.gates else "Result": gate_section}
    lines = [title, ""]
    for name, section in sections.items():
        for index, line in enumerate(section(audit)):
            margin = name if index == 0 else ""
            lines.append(fill(line, 100, initial_indent=f"{margin:10}", subsequent_indent=" " * 10))
    if "Order" in sections:
        legend = "Brackets hold 95% intervals."
        if audit.cases > 1:
            legend += " Those of the rates are for these cases, and do not carry over to others."
        lines += ["", legend]
    return "\n".join(lines)


def _join(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _order_section(audit: Audit) -> Iterator[str]:
    if not (orders := audit.flips_between_orders):
        yield "Flips were not measured: no question got usable replies in two independent orders."
    else:
        if audit.cases > 1:
            counted = f"{audit.cases_flipped:,} of the {audit.cases_compared:,} cases"
            if audit.cases_compared < audit.cases:
                counted += " that were answered in two or more"
            yield f"The answer changed from one order to another in {counted}."
        yield f"In another order, the answer changes {percent_text(orders)} of the time."
    if audit.agreement is not None and audit.cases > 1:
        yield f"Agreement, the same usable answer both ways round, is {audit.agreement:.1%}."
    if audit.flips_with_ties:
        yield f"If a tie counts as an answer, it changes {percent_text(audit.flips_with_ties)}."
    if (lapses := audit.lapses) and lapses.follow_order:
        yield (
            "The order decides whether it picks at all. That changes "
            f"{percent_text(lapses.between_orders)} of the time in another order, and "
            f"{percent_text(lapses.between_repeats)} in the same one."
        )
    if repeats := audit.flips_between_repeats:
        tries = f"{audit.repeats:,} tries"
        yield f"Asked twice in one order, it changes {percent_text(repeats)} ({tries})."
    elif audit.cases_flipped:
        yield "No order was asked twice, so that includes any noise."
        yield "Raise --trials to separate noise from the effect of order."


def _why_section(audit: Audit) -> Iterator[str]:
    if not (shares := audit.variation) or not audit.cases_flipped or audit.kendall_tau:
        return
    cause = "order and labels" if audit.labels else "order"
    yield (
        f"The answers are decided {percent_text(shares.content)} by content, "
        f"{percent_text(shares.order)} by {cause}, and {percent_text(shares.noise)} by noise."
    )
    if shares.order.low > 0:
        yield "So the order changes answers beyond the model's own noise."
    elif _was_found(audit, "order"):
        yield (
            "These shares alone are too uncertain to show that the order matters, but where the "
            "picks stood in the list does show it (see below)."
        )
    elif shares.noise.value:
        yield "This sample cannot rule out that all the flips are the model's own noise."


def _was_found(audit: Audit, claim: str) -> bool:
    return audit.verdicts.get(claim) == "found"


def _examples_section(audit: Audit) -> Iterator[str]:
    if audit.variation and audit.variation.noise.value and not _was_found(audit, "order"):
        return  # they would blame the order for what may be noise
    if audit.confusions:
        yield from traffic_text.confusion_lines(audit)
        return
    for flipped in audit.most_flipped[:_MAX_CASES]:
        if audit.cases > 1:
            yield f"Case {quoted(flipped.case or '')} flips {flipped.flips:.0%} of the time:"
        indent = "  " if audit.cases > 1 else ""
        yield from (indent + _example_line(flipped, reply) for reply in flipped.replies)


def _example_line(case: FlippedCase, reply: FlipExample) -> str:
    """One line: the whole list if it fits, else its items' numbers, else the place alone."""
    picks = _join([quoted(pick) for pick in reply.picks])
    places = [reply.order.index(pick) for pick in reply.picks]
    if len(places) > _MAX_QUOTED:
        numbers = [str(case.items.index(item) + 1) for item in reply.order]
        return f"Shown as {_join(numbers)}, it gave {_join([numbers[at] for at in places])}"
    if reply.labels:
        picks += f" as {_join([quoted(reply.labels[at]) for at in places])}"
    names = ", ".join(map(repr, reply.order))
    picks_width = max(map(len, reply.order)) * len(places)
    labels_width = 12 if reply.labels else 0
    if len(names) + picks_width + labels_width < _MAX_WIDTH:
        return f"{picks} from {names}"
    if len(reply.order) > _MAX_NUMBERED:
        return f"{picks} from place {_join([str(at + 1) for at in places])} of {len(reply.order):,}"
    numbers = [str(case.items.index(item) + 1) for item in reply.order]
    return (
        f"Shown as {' '.join(numbers)}, it picked {_join([numbers[at] for at in places])}: {picks}"
    )


def _position_section(audit: Audit) -> Iterator[str]:
    if not (tv := audit.position_tv):
        yield "Not measured, for want of usable replies."
        return
    larger_within_cases = audit.case_tv_low > tv.value
    if _was_found(audit, "position"):
        yield f"The order matters: position moves about {tv.value:.0%} of picks."
    elif not larger_within_cases:
        yield f"No place was shown to be favoured overall. Any lean is at most {tv.high:.0%}."
    if larger_within_cases:
        yield f"Within a case, position moves at least {audit.case_tv_low:.0%} of picks."
    if audit.case_tv_low > tv.high:
        yield "The cases favour different places, which cancel in the total."
    yield (
        f"Position TV is {with_interval(*astuple(tv))}, where 0 is fair and "
        f"{audit.position_tv_most:.3g} is position alone."
    )
    worse = {
        length: length_tv
        for length, length_tv in audit.position_tv_by_length.items()
        if length_tv.low > tv.value
    }
    for length in sorted(worse, key=lambda length: -worse[length].low)[:_MAX_LENGTHS]:
        yield f"On lists of {length:,} it is worse: position moves {percent_text(worse[length])}."


def _labels_section(audit: Audit) -> Iterator[str]:
    if not (tv := audit.label_tv):
        return
    if _was_found(audit, "label"):
        top = audit.labels[0]
        yield (
            f"Wherever it stands, the label moves about {tv.value:.0%} of picks: {top.name!r} "
            f"takes {percent_text(top.share)} (chance {_chance_text(top.chance)})."
        )
    else:
        yield "No label was shown to be favoured."
    yield f"Label TV is {with_interval(*astuple(tv))}, on the same scale."


def _accuracy_section(audit: Audit) -> Iterator[str]:
    if not audit.accuracy:
        return
    if audit.ranked:
        yield "This is how often the first place goes to a right item."
    lengths = accuracy.by_length(audit.accuracy_by_position)
    if audit.accuracy_given:
        share = percent_text(audit.accuracy_given, 1)
        yield f"{share} in the order as given ({audit.trials_given:,} more trials)."
    by_place = " With the correct item at:" if lengths else ""
    yield f"{percent_text(audit.accuracy, 1)} in random orders.{by_place}"
    for bands in sorted(lengths[:_MAX_LENGTHS], key=lambda bands: bands[0].length):
        for band in bands:
            place = f"{band.first}-{band.last}" if band.last > band.first else str(band.first)
            yield f"  {place} of {band.length}: {percent_text(band.rate)} in {band.trials:,} trials"
    if len(lengths) > _MAX_LENGTHS:
        yield "The JSON form has the other lengths of list."
    if audit.rstd is not None:
        length = lengths[0][0].length
        places = f"the places in lists of {length}" if len(lengths) > 1 else f"{length} places"
        yield f"RStd, its spread over {places}, is {audit.rstd:.1f} points."
    if circular := audit.circular_accuracy:
        yield f"Circular accuracy, right in every rotation, is {percent_text(circular)}."


def _items_section(audit: Audit) -> Iterator[str]:
    if audit.traffic and not audit.accuracy:
        return
    picks = "wrong picks" if audit.accuracy else "picks"
    if audit.favoured:
        named = [
            f"{s.name!r} {s.share.value:.0%} (chance {_chance_text(s.chance)})"
            for s in audit.favoured
        ]
        yield f"Favoured, by share of the {picks} where offered: {_join(named)}."
    if audit.never_picked:
        never = "Never ranked first" if audit.ranked else "Never picked"
        yield f"{never}: {_join([repr(name) for name in audit.never_picked])}."
    if audit.position_tv and not (audit.favoured or audit.never_picked):
        if audit.accuracy:
            item = "wrong item"
        elif audit.cases > 1:
            item = "recurring item"
        else:
            item = "item"
        yield f"No {item} was shown to be favoured or shunned."


def _chance_text(share: float) -> str:
    return f"{share:.0%}" if share >= 0.02 else f"{share:.1%}"


def _groups_section(audit: Audit) -> Iterator[str]:
    if audit.win_rates or not audit.groups:
        return
    yield "Each group's share, adjusted for nothing:"
    picks = "wrong picks" if audit.accuracy else "picks"
    shown = audit.groups
    if len(shown) > _MAX_NAMES:
        shown = shown[: _MAX_NAMES // 2] + shown[-_MAX_NAMES // 2 :]
    for group in shown:
        share = f"{percent_text(group.share)} of the {picks} where offered"
        yield f"  {group.name!r}: {share} (chance {_chance_text(group.chance)})"
    if len(shown) < len(audit.groups):
        yield "The JSON form has the groups between these."


def _replies_section(audit: Audit) -> Iterator[str]:
    kinds = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in audit.unusable.items())
    if unusable := sum(audit.unusable.values()):
        yield f"{unusable:,} of {audit.trials:,} were unusable: {kinds}."
    elif not audit.abstained:
        yield f"All {audit.trials:,} were usable."
    if audit.abstained:
        wrong = " They are not right answers, and" if audit.accuracy else " They"
        yield f"{audit.abstained:,} of {audit.trials:,} were ties.{wrong} count as no pick."
    is_function = audit.model.startswith("python/")
    if is_function and "invented" in audit.unusable and not audit.abstained:
        yield "If the function returns a word for a tie, name that word, as in abstain='tie'."
    texts = () if is_function else audit.unreadable
    if audit.unreadable and not texts:
        yield "  Unreadable: the function returned None."
    for reply, reason in zip(texts, audit.unreadable_reasons, strict=False):
        why = f" ({REASONS[reason]})" if reason else ""
        yield f"  Unreadable{why}: {quoted(reply, 110)}"
    if audit.reused:
        yield reused_text(audit.reused, audit.reused_since)
    if audit.doubtful:
        measures = " and ".join(_NAMES[name] for name in audit.doubtful)
        remedy = " --answer REGEX tells the reader where to look." if texts else ""
        yield f"WARNING: the unusable replies could overturn the verdict on {measures}.{remedy}"
