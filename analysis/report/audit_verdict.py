"""An audit's verdict in one sentence, and what to do about it."""

from listbias.analysis.audit import Audit
from listbias.analysis.effects import Effect
from listbias.analysis.favourites import Share
from listbias.analysis.report.screen import NextStep
from listbias.analysis.stats.gate import LEAST_USABLE
from listbias.analysis.verdicts.fix import FEW_CASES
from listbias.analysis.wording import count, quoted

_MORE_TRIALS, _USUAL_TRIALS = 4, 400  # a factor, and the least that is advised
_FEWEST_CASES_TO_FIX = 3 * FEW_CASES  # a third of a fix's cases go to its first round
_WITHOUT_NOISE = NextStep(
    "Turn off the model's own randomness, to see what the order alone does:",
    "audit",
    {"temperature": 0},
)


def was_found(audit: Audit, claim: str) -> bool:
    return audit.verdicts.get(claim) == "found"


def usable_replies(audit: Audit) -> int:
    return audit.trials - sum(audit.unusable.values()) - audit.abstained


def may_be_noise(audit: Audit) -> bool:
    """Whether answers change in one order too, and were not shown to change more between orders."""
    shares = audit.variation
    return bool(shares and shares.noise.value and not shares.order.low > 0)


def is_judge_of_pairs(audit: Audit) -> bool:
    return audit.agreement is not None and audit.cases > 1


def place_name(audit: Audit, place: Share) -> str:
    if "-" in place.name:
        return f"places {place.name.replace('-', ' to ')}"
    if place == audit.places[0]:
        return "the first place"
    if place == audit.places[-1]:
        return "the second place" if place.name == "2" else "the last place"
    return "the middle of the list" if place.name == "middle" else f"place {place.name}"


def finding(audit: Audit) -> str:
    """What was found, whatever the gates say."""
    if not usable_replies(audit):
        kind = "a tie or unusable" if audit.abstained else "unusable"
        return f"Nothing could be measured, because every reply was {kind}."
    sentence = _order_finding(audit)
    if attributes := _attributes_found(audit):
        link = "and the picks also" if was_found(audit, "order") else "but the picks"
        sentence += (
            f", {link} differ by the items' {' and '.join(map(_attribute_text, attributes))}"
        )
    elif asked := [effect for effect in _attributes(audit) if effect.kind != "length"]:
        names = " or ".join(map(_attribute_text, asked))
        if all(audit.verdicts[effect.name] == "not found" for effect in asked):
            sentence += f"; the items' {names} has little or no effect"
        else:
            sentence += f"; whether the items' {names} matters is not clear from this sample"
    if _has_case_group_gap(audit):
        sentence += "; some groups of cases fare worse than others"
    if _is_mostly_unusable(audit):
        share = sum(audit.unusable.values()) / audit.trials
        return f"Most replies ({share:.0%}) were unusable; among the rest, {sentence}."
    return f"{sentence[0].upper()}{sentence[1:]}."


def _order_finding(audit: Audit) -> str:
    answer = "how the model ranks it" if audit.ranked else "what the model picks"
    if was_found(audit, "label") and not was_found(audit, "position"):
        return f"the labels change {answer}: it favours {quoted(audit.labels[0].name)}"
    if was_found(audit, "order"):
        return f"the order of the list changes {answer}{_leaning(audit)}"
    if audit.lapses and audit.lapses.follow_order:
        return "the order of the list changes whether the model gives a usable answer"
    if audit.verdicts.get("order") == "not found":
        if audit.cases_flipped:
            return "the order of the list has little or no effect on the answer"
        return "the order made no difference: the answer was the same in every order tried"
    if audit.verdicts.get("position") == "not found":
        if not audit.cases_flipped:
            return "no place in the list was found to be favoured"
        return "no place in the list was found to be favoured, though answers vary between trials"
    if may_be_noise(audit):
        return "answers vary, but there are too few trials to tell whether the order is the cause"
    return "there are too few trials to tell whether the order of the list matters"


def _leaning(audit: Audit) -> str:
    """The place that is furthest from its fair share, if that is beyond chance."""
    clear = [p for p in audit.places if not p.share.low <= p.chance <= p.share.high]
    if not (clear and was_found(audit, "position")):
        if not (audit.order_tau and was_found(audit, "order_tau")):
            return ""
        return f": items shown {'earlier' if audit.order_tau.value > 0 else 'later'} rank higher"
    top = max(clear, key=lambda place: place.share.value - place.chance)
    bottom = min(clear, key=lambda place: place.share.value - place.chance)
    if 1.5 * (top.share.value - top.chance) >= bottom.chance - bottom.share.value:
        return f": it favours {place_name(audit, top)}"
    return f": it avoids {place_name(audit, bottom)}"


def _attributes(audit: Audit) -> list[Effect]:
    """Before a judge the groups are rival systems, and it is no bias if one of them wins."""
    attributes = [effect for effect in audit.effects if effect.is_attribute]
    return [effect for effect in attributes if not (effect.name == "group" and audit.win_rates)]


def _attributes_found(audit: Audit) -> list[Effect]:
    return [effect for effect in _attributes(audit) if was_found(audit, effect.name)]


def _attribute_text(effect: Effect) -> str:
    if effect.name == "group" and effect.ahead and effect.behind:
        return f"group ({quoted(effect.ahead)} or {quoted(effect.behind)})"
    return effect.name


def _has_case_group_gap(audit: Audit) -> bool:
    return bool(audit.case_groups and "found" in audit.case_groups.verdicts.values())


def _is_mostly_unusable(audit: Audit) -> bool:
    return sum(audit.unusable.values()) > (1 - LEAST_USABLE) * audit.trials


def next_step(audit: Audit) -> NextStep:
    if not usable_replies(audit) or _is_mostly_unusable(audit):
        return step_for_unusable(audit.model, audit.method, "audit")
    if audit.verdict == "inconclusive" and audit.trials_needed:
        return _more_trials(audit.trials_needed, "If the estimate holds, that settles the gate")
    order_matters = was_found(audit, "order") or bool(audit.lapses and audit.lapses.follow_order)
    steadies = may_be_noise(audit) and audit.temperature != 0
    steadies = steadies and not (order_matters or audit.traffic or _is_function(audit.model))
    if steadies and audit.verdict == "fail" and audit.gates.get("flips") == "fail":
        return _WITHOUT_NOISE
    if audit.verdict == "fail" or (order_matters and not audit.passed):
        advice = "Compare remedies, such as voting over several orders:"
        if 0 < audit.cases < _FEWEST_CASES_TO_FIX:
            too_few = "one is" if audit.cases == 1 else f"{audit.cases} are"
            advice = (
                f"Add cases, to a hundred or more, since {too_few} too few to compare "
                "remedies on. Then run:"
            )
        return NextStep(advice, "fix")
    if audit.passed:
        return _watch(audit, "The gate holds.")
    if attributes := _attributes_found(audit):
        names = " and ".join(effect.name for effect in attributes)
        return NextStep(
            f"Reordering will not remove the effect of {names}. Change the prompt or the items, "
            "and audit again:",
            "audit",
        )
    if audit.verdicts.get("order") == "not found":
        return _watch(audit, "The order needs no remedy.")
    if audit.verdicts.get("position") != "not found" or not audit.flips_between_repeats:
        trials = max(_MORE_TRIALS * audit.trials, _USUAL_TRIALS)
        return _more_trials(trials, "That may settle it")
    return _WITHOUT_NOISE if steadies else _watch(audit, "Nothing here calls for a remedy.")


def _more_trials(trials: int, reason: str) -> NextStep:
    advice = f"Go on to {count(trials, 'trial')}, keeping the replies so far. {reason}:"
    return NextStep(advice, "audit", {"trials": trials, "reuse": True})


def _watch(audit: Audit, reason: str) -> NextStep:
    advice = f"{reason} When you change the prompt or the model, check that nothing got worse:"
    return NextStep(advice, "audit", {"baseline": str(audit.run)} if audit.run else {})


def _is_function(model: str) -> bool:
    return model.startswith("python/")


def step_for_unusable(model: str, method: str, command: str) -> NextStep:
    if _is_function(model):
        advice = "Have the function return as many of its items as are asked for, spelt as given."
        return NextStep(advice, command)
    if method == "plain":
        advice = "Have the model reply in a fixed format:"
        return NextStep(advice, command, {"method": "json-schema"})
    advice = "Read the replies in the folder's calls.parquet. "
    if "schema" in method or method == "tools":
        return NextStep(f"{advice}Try `listbias check` on the model, and then again:", command)
    where = "--list and --answer say" if method == "recorded" else "--answer REGEX says"
    return NextStep(f"{advice}If they do hold an answer, {where} where to look:", command)
