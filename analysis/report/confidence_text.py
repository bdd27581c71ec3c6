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


def reason_for_limit(result: Withholding, remedy_without: str | None, reason_without: str) -> str:
    """Where the limit calls for another remedy than the gains do."""
    advice = f" {remedy_without}." if remedy_without else ":"
    return (
        f"With {result.remedy or 'no remedy'}, the error can be held to {_limit(result)}. "
        f"Without --max-error the advice would be{advice} {reason_without}"
    )


def withholding_text(result: Withholding) -> str:
    if result.threshold is None:
        return " ".join(_explain_no_threshold(result))
    action = f"withholds the decisions whose confidence is below {result.threshold:.3f}"
    return (
        f"Error limit: a Selector {action if result.threshold else 'need withhold no decision'}. "
        f"That keeps {result.kept_share:.0%} of the checking cases ({result.kept:,} of "
        f"{result.cases:,}), and {result.wrong:,} of those were wrong"
        + (f", against {result.error_of_all:.0%} with none withheld" if result.threshold else "")
        + f". On new cases like these, at most {_limit(result)} of the kept decisions are wrong, "
        "with 95% confidence."
    )


def _explain_no_threshold(result: Withholding) -> list[str]:
    sentences = [
        f"Error limit: no threshold was shown to hold the error to {_limit(result)}, so a Selector "
        "with this recommendation withholds every decision."
    ]
    name = result.remedy or "no remedy"
    if result.error_of_all is None:
        return [
            *sentences,
            f"With {name}, no checking case that has a right answer got a usable reply.",
        ]
    sentences.append(
        f"With {name}, {result.error_of_all:.0%} of the decisions on the {result.cases:,} checking "
        f"cases were wrong. To be 95% sure of the limit takes at least {result.least_kept:,} kept "
        "cases if none is wrong, and many more if the error is close to it."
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
