"""What `audit` prints about its baseline."""

from collections.abc import Iterator

from listbias.analysis.audit import Audit
from listbias.analysis.baseline import RISING, Comparison
from listbias.analysis.verdicts.audit import LEAST_UNITS, worsened
from listbias.formatting import points_text

_NAMES = {
    "flips": "the share of answers that change between orders",
    "swaps": "the share of pairs that two rankings order differently",
    "ndcg": "nDCG@10 in random orders",
    "ndcg_given": "nDCG@10 in your own order",
    "accuracy": "accuracy in random orders",
    "accuracy_given": "accuracy in your own order",
    "replies": "the share of usable replies",
}


def baseline_section(audit: Audit) -> Iterator[str]:
    if not (comparison := audit.baseline):
        return
    yield f"Compared with {comparison.run}."
    if 1 < audit.cases != comparison.cases:
        yield f"{comparison.cases:,} of the {audit.cases:,} cases were paired and asked in both."
    if comparison.changes:
        yield f"The changes are in points, with {100 * comparison.confidence:.3g}% intervals:"
    for measure, change in comparison.changes.items():
        gap = change.change
        points = points_text(gap.value, gap.low, gap.high, unit="")
        yield f"  {_NAMES[measure]}: {change.before:.1%} before, {change.after:.1%} now, {points}"
    scores = "accuracy", "accuracy_given", "ndcg", "ndcg_given"
    measured = ["flips", *(name for name in scores if getattr(audit, name))]
    if missing := [_NAMES[name] for name in measured if name not in comparison.changes]:
        yield f"Not compared, as no case has it in both audits: {', '.join(missing)}."


def baseline_verdict(audit: Audit) -> Iterator[str]:
    if not (comparison := audit.baseline):
        return
    verdict = audit.gates["baseline"]
    prefix = f"{verdict.upper()}:" if verdict == audit.verdict else "Besides,"
    margin = f"by more than {100 * comparison.margin:g} points"
    if verdict == "fail":
        measures = " and ".join(_NAMES[measure] for measure in worsened(comparison))
        yield f"{prefix} {measures} got worse than in the baseline, {margin}."
    elif verdict == "inconclusive":
        yield (
            f"{prefix} too little can be compared with the baseline. That takes usable replies in "
            f"{LEAST_UNITS} pairs of orders, in both audits. Raise --trials in the smaller one."
        )
    else:
        yield f"{prefix} nothing was shown to be worse than in the baseline {margin}."
        yield from _not_ruled_out(comparison)


def _not_ruled_out(comparison: Comparison) -> Iterator[str]:
    possible = [
        f"a {'rise' if measure in RISING else 'fall'} of {100 * most:.1f} points in {name}"
        for measure, name in _NAMES.items()
        if measure in comparison.changes
        and (most := comparison.worsening(measure).high) > comparison.margin
    ]
    if possible:
        yield f"The data cannot rule out {', or '.join(possible)}."
        yield "To narrow that, make the baseline with more --trials."
    else:
        yield "The data rule out any larger worsening."
