"""What `fix` shows: its verdict, the remedies that it compared, and the next step."""

import json

from listbias.analysis.fix import Fix
from listbias.analysis.report import case_groups_text, confidence_text, fix_tables, fix_text
from listbias.analysis.report.audit_verdict import step_for_unusable
from listbias.analysis.report.screen import Line, Lines, NextStep, Screen, as_lines, detail
from listbias.analysis.report.traffic_text import log_lines
from listbias.analysis.stats.gate import LEAST_USABLE
from listbias.analysis.verdicts.fix import has_few_cases
from listbias.analysis.wording import reused_text
from listbias.formatting import table

_OFTEN = 0.05  # a share of fallbacks that is worth a sentence
_SHUFFLING = {"shuffle", "vote", "calibrate"}
_MEASURES = {
    "accuracy": "accuracy",
    "ndcg": "the rankings' score (nDCG@10, where 1 is perfect)",
    "flips": "how often reordering changes the answer",
    "swaps": "how much reordering changes the ranking",
}


def screen(fix: Fix) -> Screen:
    writers = {
        "Evidence": _evidence_section,
        "Order": _order_section,
        "Groups": _groups_section,
        "Tested": _tested_section,
        "Compared": _compared_section,
        "Tables": _tables_section,
        "Notes": _notes_section,
    }
    if fix.inconclusive:
        writers = {"Tested": _tested_section}
    sections = {title: as_lines(write(fix)) for title, write in writers.items()}
    legend = "Brackets hold 95% confidence intervals." if "[" in fix.reason else ""
    return Screen(fix.headline, sections, legend, _next_step(fix))


def _evidence_section(fix: Fix) -> Lines:
    if evidence := fix.reason.removeprefix(fix.headline).strip():
        yield evidence
    if fix.ties:
        yield Line(fix_text.ties_text(fix.ties), detail=fix.remedy != "vote")
    if fix.confidence:
        yield detail(confidence_text.calibration_text(fix.confidence))


def _evens_the_picks(fix: Fix) -> bool:
    """A plain list whose remedy had no final check of its own was judged by evenness."""
    return fix.evenness is not None and bool(fix.remedy) and fix.remedy not in _checked(fix)


def _order_section(fix: Fix) -> Lines:
    """An order that is not recommended is a detail, as is a set of orders."""
    if not fix.order:
        return
    several = fix.orders if fix.orders and len(fix.orders) > 1 else None
    advised = several if several and fix.remedy == "even" else [fix.order]
    if fix.remedy in ("reorder", "even"):
        is_set = len(advised) > 1
        yield Line(f"The remedy uses {'these orders' if is_set else 'this order'}:", detail=is_set)
        for order in advised:
            yield Line(json.dumps(order, ensure_ascii=False), detail=is_set, wrap=False)
    elif several:
        yield detail("The evenest set of orders found:")
        yield from (_table(json.dumps(order, ensure_ascii=False)) for order in several)
    if fix.remedy not in ("reorder", "even") or advised[1:]:
        yield detail("The evenest single order found:")
        yield _table(json.dumps(fix.order, ensure_ascii=False))


def _groups_section(fix: Fix) -> Lines:
    if fix.case_groups is not None:
        has_gap = "found" in fix.case_groups["verdict"]
        yield Line(case_groups_text.remedies_text(fix.case_groups, fix.remedy), not has_gap)


def _tested_section(fix: Fix) -> Lines:
    simulated = " (simulated)" if fix.tuning["simulated"].any() else ""
    subject = f"{fix.model}{simulated}, on {fix.pool!r}."
    yield subject if fix.needs_questions else f"{subject} {_rounds_sentence(fix)}"
    if fix.traffic:
        yield from log_lines(fix.traffic)
    if fix.reused:
        yield reused_text(fix.reused, fix.reused_since)


def _rounds_sentence(fix: Fix) -> str:
    unit = "recorded requests" if fix.traffic else "cases"
    first, final = f"{fix.cases[0]:,} {unit}", f"{fix.cases[1]:,} others"
    if not sum(fix.cases):
        first, final = f"{fix.tuning['trials'][0]:,} trials each", "fresh trials"
    text = f"A first round compared remedies on {first}"
    if fix.checking is not None:
        text += f", and a final check tried the best on {final}"
    elif any(fix.cases):
        text += f", and none led clearly enough to be checked on the other {fix.cases[1]:,}"
    return f"{text}."


def _compared_section(fix: Fix) -> Lines:
    if _evens_the_picks(fix):
        return
    measure = _MEASURES[fix.tuning["score"][0] or fix.tuning["distance"][0]]
    title = f"The first round, by {measure}"
    if fix.checking is not None:
        title += " (the verdict above is from the final check)"
    is_detail = has_few_cases(fix.cases)
    yield Line(f"{title}:", detail=is_detail)
    yield Line(fix_tables.short_table(fix.tuning, fix.descriptions), detail=is_detail, wrap=False)


def _checked(fix: Fix) -> list[str]:
    return [] if fix.checking is None else fix.checking["remedy"].to_list()


def _table(text: str) -> Line:
    return Line(text, detail=True, wrap=False)


def _tables_section(fix: Fix) -> Lines:
    slices = {"first round (the tuning slice)": fix.tuning}
    if fix.checking is not None:
        slices["final check (the checking slice)"] = fix.checking
    for name, rows in slices.items():
        yield detail(f"The {name}, with {rows['trials'][0]:,} reordered decisions a row:")
        yield _table(f"{fix_tables.remedy_table(rows)}\n")
    yield detail(fix_tables.legend(fix))
    if fix.lengths["length"].n_unique() > 1:
        yield _table("\nPosition bias by length of list, in the first round:")
        yield _table(fix_tables.length_table(fix.lengths))
    if fix.case_groups is not None:
        for title, header, lines in case_groups_text.remedy_tables(fix.case_groups):
            yield from (_table(""), detail(title), _table(table(header, lines)))
    if fix.evenness is not None:
        yield _table("")
        yield detail(
            f"How even the picks are, on {fix.evenness['trials'][0]:,} fresh trials. Unevenness is "
            "the share of picks that would have to go to other items to make all equal."
        )
        yield _table(fix_tables.evenness_table(fix.evenness))


def _notes_section(fix: Fix) -> Lines:
    if fix.needs_questions:
        yield (
            "Ignore the file saved below, unless all your tools do the same job. It only varies "
            "the order, so that each tool is picked about equally often."
        )
    if often := [f"{name} {share:.0%}" for name, share in fix.fallbacks.items() if share >= _OFTEN]:
        yield (
            f"Some decisions fell back to the request as given ({', '.join(often)}), as they would "
            "in the proxy, and the figures include that. A remedy needs a usable reply whose "
            "labels can be rewritten, with no reasoning shown, to a request for one choice with no "
            "log-probabilities or stored state."
        )
    for reason in dict.fromkeys(fix.skipped.values()):
        names = ", ".join(name for name, why in fix.skipped.items() if why == reason)
        lead = "Left out:" if reason.startswith(names) else f"Could not run: {names}."
        yield f"{lead} {reason}"
    if _SHUFFLING & set(fix.tuning["remedy"]):
        yield Line(
            "Voting and shuffling lose your provider's discount for cached prompts. A fixed "
            "order keeps it.",
            detail=not (fix.traffic and fix.remedy in _SHUFFLING),
        )
    if fix.looks:
        looks = "; ".join(f"{look['method']} at {look['time']}" for look in fix.looks)
        yield Line(
            f"Looks at the held-back cases: {len(fix.looks)} ({looks}). Each further look makes "
            "the check stricter.",
            detail=len(fix.looks) == 1,
        )


def _next_step(fix: Fix) -> NextStep:
    saved = {"remedy": str(fix.recommendation)}
    if fix.withholding and fix.withholding.threshold is None:
        return NextStep("Add cases, raise --max-error or change the model, and try again:", "fix")
    if fix.remedy and fix.traffic:
        return NextStep(
            "Run this proxy in front of your model's API (such as https://api.openai.com/v1), and "
            "point your application at the address that it prints:",
            "proxy",
            saved,
        )
    if fix.needs_questions:
        advice = (
            "Write a hundred or more of your users' questions in a table, with the columns "
            "`prompt` and `correct` (the right tool's name), and run:"
        )
        return NextStep(advice, "fix", cases="QUESTIONS.csv")
    if fix.remedy or fix.withholding:
        advice = f"In Python, decide with this call, which asks {fix.model} with the remedy:"
        return NextStep(advice, "select", saved)
    if fix.inconclusive or fix.tuning["usable"][0] < LEAST_USABLE:
        return step_for_unusable(fix.model, fix.method, "fix")
    if fix.cases_needed:
        return NextStep(f"Add about {fix.cases_needed:,} cases to your file, and try again:", "fix")
    if has_few_cases(fix.cases):
        return NextStep("Add cases to your file, to a hundred or more, and try again:", "fix")
    if fix.trials_needed:
        advice = "If that gain is real, more trials will settle it. This keeps the replies so far:"
        return NextStep(advice, "fix", {"trials": fix.trials_needed, "reuse": True})
    if any(fix.cases) and not fix.tuning["score"][0] and fix.tuning["flip_rate"][0]:
        advice = "Give each case's right answer, so that remedies can be judged by accuracy:"
        return NextStep(advice, "fix", {"answers": "YOUR_ANSWERS.csv"})
    if any(fix.cases) and fix.tuning["bias_low"][0]:
        advice = "The bias remains. Add cases, or change the prompt or the model, and try again:"
        return NextStep(advice, "fix")
    return NextStep("Measure the bias again whenever you change the prompt or the model:", "audit")
