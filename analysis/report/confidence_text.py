"""How well a remedy's confidence holds, and what `--max-error` keeps, in words."""

from listbias.analysis.confidence import ConfidenceCheck
from listbias.analysis.verdicts.withholding import Withholding


def calibration_text(check: ConfidenceCheck) -> str:
    return (
        f"Confidence, the chance that a decision is right, was fitted on the tuning slice. On the "
        f"{check.cases:,} checking cases it was off by {check.calibration_error:.2f} on average "
        f"(the calibration error), against {check.calibration_error_raw:.2f} for the raw score and "
        f"{check.calibration_error_constant:.2f} for giving every decision the same confidence. "
        f"Its Brier score, which also rewards telling right from wrong, was {check.brier:.3f}, "
        f"against {check.brier_raw:.3f} and {check.brier_constant:.3f}."
    )


def reason_for_limit(result: Withholding, without_limit: list[str]) -> list[str]:
    """The sentences of `fix_text.reason`, under a limit on the error."""
    if result.threshold is None:
        sentences = _explain_no_threshold(result)
    else:
        use = f"Use {result.remedy}" if result.remedy else "Keep what you have"
        if result.threshold:
            use += ", and withhold its unsure decisions"
        sentences = [
            f"{use}: with 95% confidence, at most {_limit(result)} of the "
            f"{'rest' if result.threshold else 'decisions'} are wrong.",
            _explain_threshold(result),
        ]
    return [*sentences, "With no limit on the error, the advice would be this.", *without_limit]


def _explain_threshold(result: Withholding) -> str:
    if not result.threshold:
        return f"Of {result.kept:,} decisions on the held-back cases, {result.wrong:,} were wrong."
    return (
        f"A decision is withheld if its confidence is below {result.threshold:.3f}. That keeps "
        f"{result.kept_share:.0%} of the held-back cases ({result.kept:,} of {result.cases:,}), "
        f"and {result.wrong:,} of those were wrong, against {result.error_of_all:.0%} with none "
        "withheld."
    )


def _explain_no_threshold(result: Withholding) -> list[str]:
    sentences = [
        f"The error could not be held to {_limit(result)}, so this recommendation withholds every "
        "decision."
    ]
    name = result.remedy or "no remedy"
    if result.error_of_all is None:
        return [
            *sentences,
            f"With {name}, no held-back case that has a right answer got a usable reply.",
        ]
    sentences.append(
        f"With {name}, {result.error_of_all:.0%} of the decisions on the {result.cases:,} "
        f"held-back cases were wrong. To be 95% sure of the limit takes at least "
        f"{result.least_kept:,} kept cases if none is wrong, and many more if the error is close "
        "to it."
    )
    if not result.has_confidence:
        sentences.append(
            "No scores were saved with these decisions, so the unsure ones cannot be picked out. "
            "A fresh fix saves them for vote, calibrate, blend and the scoring remedies."
        )
    if result.cases_needed:
        sentences.append(f"About {result.cases_needed:,} cases in all would probably show one.")
    else:
        sentences.append("More cases are unlikely to help. Raise --max-error, or change the model.")
    return sentences


def _limit(result: Withholding) -> str:
    return f"{100 * result.max_error:g}%"
