"""The reason for a fix's decision, in words."""

from collections.abc import Collection

import polars as pl

from listbias.analysis.evenness import GIVEN, ONE_ORDER, ORDER_SET, SHUFFLE
from listbias.analysis.remedies import RATES, Ties
from listbias.analysis.report import screen
from listbias.analysis.stats.gate import LEAST_USABLE, WIDTH
from listbias.analysis.verdicts.fix import (
    CLEARLY_MORE_EVEN,
    LETTERS,
    FixDecision,
    OrderDecision,
    has_few_cases,
)
from listbias.analysis.wording import count, quoted
from listbias.formatting import points_text
from listbias.records import Json, Readout

_KEEP = "Keep what you have"
_CONTROLS = 3  # rows of the tuning table: the baseline twice, and picking at random
_GAINS = {
    "accuracy": "gain in accuracy over your own order",
    "ndcg": "gain in nDCG@10 over your own order",
    "flips": "cut in changed answers",
    "swaps": "cut in swapped pairs",
    "answers": "rise in usable answers",
}
_READOUTS = {
    "logprobs": "This model shows only its likeliest tokens, so the remedy blend used those alone.",
    "text": "This model shows no token probabilities, so the remedy blend voted instead.",
}
_SCORE_NAMES = {"accuracy": "accuracy", "ndcg": "nDCG@10"}


def _score_text(row: Json, in_orders: str = "") -> str:
    """The row's deciding score in random orders, or with "_given" in the order as given."""
    return format(row[row["score"] + in_orders], ".3f" if row["score"] == "ndcg" else ".0%")


def reason(
    decision: FixDecision, orders: OrderDecision | None, blend_readouts: Collection[Readout] = ()
) -> list[str]:
    """The verdict in one sentence, and then the sentences of its evidence."""
    if orders and orders.remedy:
        return _explain_evenness(orders)
    base = decision.last_table.row(0, named=True)
    few_cases = has_few_cases(decision.cases)
    if decision.inconclusive:
        sentences = ["Nothing could be measured, because every reply was unusable."]
    elif not decision.remedy:
        headline, *evidence = _explain_no_remedy(decision)
        sentences = [headline, *([] if few_cases else _describe_baselines(decision)), *evidence]
    elif (winner := decision.last_table.row(1, named=True))["score"]:
        sentences = _explain_gain(base, winner, decision.margin) + _compare_with_letters(decision)
    elif winner["gain_in"] in RATES:
        sentences = _explain_fewer_flips(base, winner)
    else:
        sentences = _explain_more_answers(base, winner)
    if decision.remedy and (dearer := decision.dearer_rival):
        sentences.append(f"{dearer} did about as well in the first round, with more calls.")
    if decision.remedy or not few_cases:
        sentences += [text for readout, text in _READOUTS.items() if readout in blend_readouts]
    return sentences + (_explain_not_evened(orders) if orders else [])


def _explain_evenness(orders: OrderDecision) -> list[str]:
    name = orders.evenest or orders.fixed
    action = {
        ONE_ORDER: "shows the items in another fixed order",
        ORDER_SET: "switches at random between a few fixed orders",
        SHUFFLE: "shows the items in a random order",
    }[name]
    given, row, shuffled = (orders.row(way) for way in (GIVEN, name, SHUFFLE))
    rates = (
        f"picked {quoted(given['top_item'])}, which is number {given['top_place']} in your list, "
        f"{given['top_rate']:.0%} of the time. An equal share is {given['fair_rate']:.0%}."
    )
    remedy = f"{orders.remedy!r}, which {action}"
    if orders.needs_questions:
        return [
            "The order of your tools affects which one the model picks; to find a remedy, listbias "
            "needs real questions from your users.",
            f"You gave no questions, so the model was asked to pick any tool. It {rates}",
            f"When the order was varied, no tool got more than {row['top_rate']:.0%}.",
        ]
    sentences = [
        "The model picks your items unevenly: if they are all equally good, use the remedy "
        f"{remedy}.",
        f"It {rates} With the remedy, no item got more than {row['top_rate']:.0%}.",
        f"Each figure comes from {row['trials']:,} trials, and the change is more than chance.",
    ]
    if name != SHUFFLE and shuffled["object_tv"] is not None:
        lead = shuffled["object_tv"] - row["object_tv"]
        how = "less well, and" if lead > CLEARLY_MORE_EVEN else "about as well, but"
        if lead >= -CLEARLY_MORE_EVEN:
            sentences.append(
                f"Shuffling every time does {how} loses your provider's discount for cached "
                "prompts."
            )
    if orders.rival:
        sentences.append(f"If you want steady picks and not even ones, use {orders.rival}.")
    return sentences


def _explain_not_evened(orders: OrderDecision) -> list[str]:
    given, row = orders.row(GIVEN), orders.row(orders.evenest or orders.fixed)
    if None in (row["object_tv"], given["object_tv"]):
        return ["Too few fresh replies were usable to tell how even the picks are."]
    if not orders.evenest:
        if (row["gain_low"] or 0) > 0:
            return ["Other orders made the picks more even, but too many replies were unusable."]
        if orders.row(ONE_ORDER)["is_given"]:
            return ["Your own order is the evenest single order found."]
        return ["No other order was shown to make the picks more even."]
    gain = (
        "Other orders, which --details lists, would even out the picks: the most picked item went "
        f"from {given['top_rate']:.0%} to {row['top_rate']:.0%}."
    )
    if orders.may_have_best:
        return [gain, "That is not advised, as the model's favourites may be the right answers."]
    return [gain, "Do that only if the items are interchangeable and you want even picks."]


def ties_text(ties: Ties) -> str:
    text = (
        f"The model's two orders disagreed on {screen.rate(ties.share)} of the pairs. Such a pair "
        "is a tie: with one call the order decides it, and vote tosses a coin and marks it as tied."
    )
    if ties.accuracy_decided is None:
        return f"{text} The figures for vote count that toss as an answer."
    return (
        f"{text} So the figures for vote count a tie as right half of the time. Where the two "
        f"orders agreed, the answer was right {ties.accuracy_decided:.0%} of the time."
    )


def _use(row: Json, benefit: str) -> str:
    calls = f"{row['calls']:.1f}".removesuffix(".0")
    cost = "one call" if calls == "1" else f"{calls} calls"
    return f"Use the remedy {row['remedy']!r}: it {benefit}, at {cost} a decision."


def _confirmed(row: Json, column: str) -> str:
    low, high = (100 * row[f"{column}_{end}"] for end in ("low", "high"))
    return (
        "The result comes from a final check on held-back data, and with 95% confidence the "
        f"improvement is {low:.{0 if low >= 0.5 else 1}f} to {high:.0f} points."
    )


def _explain_gain(base: Json, row: Json, margin: float) -> list[str]:
    given = f"from {_score_text(base, '_given')} to {_score_text(row, '_given')}"
    random = f"from {_score_text(base)} to {_score_text(row)}"
    score = _SCORE_NAMES[row["score"]]
    if row["gain_low"] > 0:
        return [
            _use(row, f"raised {score} {given}"),
            f"Those figures are for your lists in their own order. {_confirmed(row, 'gain')}",
            f"With the lists in a random order, {score} went {random}.",
        ]
    return [
        _use(row, f"raised {score} {random} on lists in a random order"),
        _confirmed(row, f"{row['score']}_change"),
        f"In your own order, {score} went {given}. That is no clear gain, but a loss of more than "
        f"{100 * margin:g} points is ruled out: the change is {_points(row, 'gain')}.",
    ]


def _compare_with_letters(decision: FixDecision) -> list[str]:
    rows = {row["remedy"]: row for row in decision.tuning.iter_rows(named=True)}
    if decision.remedy == LETTERS or LETTERS not in rows:
        return []
    simple, chosen = rows[LETTERS], rows[decision.remedy]
    if any(row[row["score"] + end] is None for row in (simple, chosen) for end in ("", "_given")):
        return []
    return [
        f"In the first round, its {_SCORE_NAMES[chosen['score']]} was "
        f"{_score_text(chosen, '_given')} in your order and {_score_text(chosen)} in a random one, "
        f"against {_score_text(simple, '_given')} and {_score_text(simple)} for letters, one plain "
        "prompt with lettered items."
    ]


def _explain_no_remedy(decision: FixDecision) -> list[str]:
    base = decision.tuning.row(0, named=True)
    leader, margin, labelled = decision.leader, decision.margin, bool(base["score"])
    if base["bias"] is None or (base["usable"] < LEAST_USABLE and not leader):
        return [f"{_KEEP}: most replies were unusable, so no remedy could be judged."]
    has_lead = decision.winner or (leader and decision.order_matters)
    if has_few_cases(decision.cases) and not has_lead:
        cases = count(sum(decision.cases), "case")
        return [
            f"{_KEEP} for now: no remedy could be shown to help with only {cases}.",
            "That does not mean that the model has no bias, which `listbias audit` measures.",
        ]
    if not (decision.order_matters or decision.winner):
        return _explain_no_order_effect(base, leader)
    headline = f"{_KEEP}: no remedy was shown to help."
    if decision.winner and decision.checking is None:
        name = decision.tuning.filter(method=decision.winner)["remedy"].item()
        return [headline, f"{name} led in the first round, but could not run in the final check."]
    if not leader:
        return [headline, _explain_none_eligible(decision, labelled)]
    if decision.growth:
        headline = f"{_KEEP} for now: {leader['remedy']!r} may help, but there is too little data."
    lead = f"The best was {leader['remedy']}, and its"
    if decision.checking is not None:
        lead = f"{leader['remedy']} led in the first round, but in the final check its"
    sentences = [headline, f"{lead} {_GAINS[leader['gain_in']]} was {_points(leader, 'gain')}."]
    if labelled and leader["gain_low"] <= -margin < 0 < leader["gain_high"]:
        sentences.append(f"That does not rule out a loss of {100 * margin:g} points.")
    if more := decision.cases_needed:
        sentences.append(f"If that gain is real, about {more:,} more cases would settle it.")
    return sentences + _explain_frozen(decision)


def _explain_frozen(decision: FixDecision) -> list[str]:
    why = (
        "asks the same thing whatever your order is, so its steady answers need not be "
        "better ones. Only right answers can show a gain for it."
    )
    distance = decision.tuning["distance"][0]
    rate = pl.col(f"{RATES[distance]}_random")
    frozen = decision.tuning.filter("frozen", rate < rate.first(), gain_in=distance)
    return [f"{name} {why}" for name in frozen["remedy"]]


def _explain_none_eligible(decision: FixDecision, labelled: bool) -> str:
    if decision.checking is not None:
        test = "clearly beat picking at random" if labelled else "give enough usable answers"
        name = decision.checking["remedy"][1]
        return f"{name} led in the first round, but in the final check it did not {test}."
    if decision.tuning.height <= _CONTROLS:
        return "No remedy could run." if labelled else "No remedy that steadies answers was run."
    if labelled:
        return (
            "No remedy was shown to beat picking at random. Try more cases, a stronger model "
            "or a clearer prompt."
        )
    if decision.tuning["flip_rate_random"][0] is None:
        return "No case has usable replies in two independent orders, so none were compared."
    return " ".join(_explain_frozen(decision)) or "No remedy gave enough usable answers."


def _points(row: Json, column: str) -> str:
    return points_text(row[column], row[f"{column}_low"], row[f"{column}_high"])


def _describe_baselines(decision: FixDecision) -> list[str]:
    base = decision.last_table.row(0, named=True)
    if (score := base["score"]) and base[f"{score}_given"] is not None:
        helps = base[f"{score}_given_low"] > base[f"{score}_high"]
        return [
            f"Your {_SCORE_NAMES[score]} is {_score_text(base, '_given')} in your own order, "
            f"and {_score_text(base)} in a random order"
            + (", so your order helps." if helps else ".")
        ]
    if (usable := base["usable_given"]) is not None and usable < min(base["usable"], LEAST_USABLE):
        return [
            f"But only {usable:.0%} of the replies in your own order had a usable pick, "
            f"against {base['usable']:.0%} in other orders."
        ]
    given, random = (base[RATES[base["distance"]] + orders] for orders in ("_given", "_random"))
    if None in (given, random) or not any(decision.cases):  # one list is seldom asked as given
        return []
    differ = f"Two answers differ {given:.0%} of the time"
    if base["distance"] == "swaps":
        differ = f"Two rankings differ on {given:.0%} of the pairs of items"
    return [f"{differ} in your own order, and {random:.0%} in random orders."]


def _explain_no_order_effect(base: Json, leader: Json | None) -> list[str]:
    where = " in the top rank" if base["distance"] == "swaps" else ""
    sentences = [
        f"{_KEEP}: the order of the list was not shown to matter.",
        f"Any position bias{where} is at most {base['bias_high']:.2f}, on a scale from 0 to 1.",
    ]
    if leader and leader["measured"]:
        sentences.append(
            f"Yet {leader['remedy']} gained {_points(leader, 'gain')} in the first round, which "
            "was not checked. "
            + (
                "Several calls average out a model's noise, and a lower temperature may do so too."
                if leader["calls"] > 1
                else "That may be luck, or its wording may suit the model."
            )
        )
    elif base["bias_high"] > WIDTH:
        sentences.append("More cases or --trials would narrow that.")
    return sentences


def _explain_fewer_flips(base: Json, row: Json) -> list[str]:
    what = "answers that change" if row["distance"] == "flips" else "pairs of items that swap"
    before, after = (rates[RATES[row["distance"]] + "_random"] for rates in (base, row))
    return [
        _use(row, f"cut the {what} on reordering from {before:.0%} to {after:.0%}"),
        _confirmed(row, "gain"),
        "You gave no right answers, so this shows steadier answers, and not better ones. If your "
        "order carries information, as a ranking does, add right answers before you rely on this.",
    ]


def _explain_more_answers(base: Json, row: Json) -> list[str]:
    change = f"from {base['usable_given']:.0%} to {row['usable_given']:.0%}"
    return [
        _use(row, f"raised the usable answers in your own order {change}"),
        _confirmed(row, "gain"),
        "You gave no right answers, so nothing here shows that those answers are good ones.",
    ]
