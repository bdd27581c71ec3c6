import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from listbias.analysis.stats import confidence, withholding

SURE = np.full(50, 0.99)


def test_a_chooser_that_is_too_sure_is_calibrated_from_sixty_cases():
    rng = np.random.default_rng(0)
    odds = rng.normal(1, 1.5, 20_000)
    sureness, right = expit(4 * odds), rng.random(len(odds)) < expit(odds)
    fits = [confidence.fit(sureness[i : i + 60], 3, right[i : i + 60]) for i in range(0, 1200, 60)]
    errors = [confidence.calibration_error(fit.confidence(sureness, 3), right) for fit in fits]
    assert np.mean(errors) < 0.08 and confidence.calibration_error(sureness, right) > 0.12


def test_repeats_of_a_case_add_no_evidence():
    sureness, right = np.linspace(0.3, 1, 20), np.arange(20) % 3 > 0
    once = confidence.fit(sureness, 3, right)
    again = confidence.fit(sureness.repeat(4), 3, right.repeat(4), 0.25)
    assert (again.intercept, again.slope) == pytest.approx((once.intercept, once.slope), abs=1e-4)


@pytest.mark.parametrize("right", [[True] * 8, [False] * 8, [True] * 4 + [False] * 4])
def test_confidence_is_never_certain_and_rises_with_sureness(right):
    fitted = confidence.fit(np.linspace(0, 1, 8), 1, right)
    stated = fitted.confidence([0.2, 0.6, 1], 1)
    assert 0 < stated[0] < stated[1] < stated[2] < 1


def test_the_errors_of_known_forecasts():
    stated, right = [1, 1, 0.25, 0.25], [1, 0, 0, 0]
    assert confidence.calibration_error(stated, right) == 0.375
    assert confidence.brier_score(stated, right) == 1.125 / 4


@pytest.mark.parametrize(("cases", "expected"), [(0, None), (28, None), (29, 0)])
def test_it_takes_29_cases_without_an_error_to_show_a_tenth(cases, expected):
    assert withholding.least_cases(0.1) == 29
    assert withholding.threshold(np.full(cases, 0.9), np.ones(cases), 0.1, SURE) == expected


def test_decisions_of_equal_confidence_are_kept_or_withheld_together():
    stated, right = np.repeat([0.99, 0.6], 100), np.arange(200) < 150
    assert withholding.threshold(stated, right, 0.1, stated[::4]) == 0.99


@pytest.mark.parametrize("cases", [40, 300])
def test_the_limit_is_seldom_exceeded_although_the_confidence_flatters(cases):
    """Confidence is uniform from 0.8 up, and errors fall from 25% to 5% along it."""
    rng, exceeded = np.random.default_rng(1), 0
    for _ in range(150):
        stated = rng.uniform(0.8, 1, cases)
        right = rng.random(cases) < stated - 0.05
        found = withholding.threshold(stated, right, 0.1, rng.uniform(0.8, 1, 50))
        exceeded += found is not None and found < 0.9
    assert exceeded <= 0.05 * 150


def test_the_cases_needed_give_the_test_its_power():
    cases = withholding.cases_needed([0.95], 0.1)
    allowed = binom.ppf(0.05, cases, 0.1) - 1
    assert binom.cdf(allowed, cases, 0.05) >= 0.8 and cases < 260
    assert withholding.cases_needed([0.89], 0.1) is None
