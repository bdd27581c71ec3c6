"""A quick, seeded run of the calibration benchmark. Its bounds allow for its few cells."""

import random
from collections import Counter

import calibration
import error_rates
import numpy as np
import pytest
from scipy import stats
from simulation import LETTERS, Design, pick
from threadpoolctl import threadpool_limits

from listbias.harness.providers.choosers import CHOOSERS

REPEATED = {"rotate": True, "repeats": 2, "identical": True}


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1, "blas"):
        yield


@pytest.mark.parametrize("name", ["both", "interaction", "biased-judge"])
def test_the_vectorised_choosers_are_the_real_ones(name):
    rng, items = random.Random(0), LETTERS[:4]
    real = Counter("".join(CHOOSERS[name].pick(items, 2, rng, 2, ["C"])) for _ in range(3000))
    lists = np.tile(np.arange(4), (3000, 1))
    places = pick(np.random.default_rng(0), name, lists, 2, LETTERS, 2, lists[:, 2])
    fast = Counter(items[a] + items[b] for a, b in places)
    assert (
        stats.chi2_contingency([[count[key] for key in real] for count in (real, fast)])[1] > 0.01
    )


@pytest.mark.parametrize("how", [{}, REPEATED])
@pytest.mark.parametrize(
    ("chooser", "planted", "absent"),
    [("primacy", "position", "object"), ("objects", "object", "position")],
)
def test_each_test_finds_its_own_bias_alone(chooser, planted, absent, how):
    found = error_rates.alarms(Design(chooser, 200, 5, **how), 100)
    assert found[planted] > 0.9
    assert max(found[absent], found["mi"], found["randomised"]) < 0.12


def test_false_alarms_are_near_nominal():
    found = error_rates.alarms(Design("fair", 100, 5), 300)
    assert all(0.02 < found[test] < 0.09 for test in ("position", "object", "mi"))
    assert max(filter(None, found.values())) < 0.09


def test_pooled_claims_keep_their_level_on_shared_lists():
    found = error_rates.pooled_alarms(Design("fair", 40, 4, repeats=4, identical=True, label=0), 60)
    assert max(found.values()) < 0.14


def test_copying_is_found_with_one_pick_too():
    found = error_rates.recovery(Design("objects", 1000, 5, 1, copying=0.6), 20)
    assert min(found["copying"], found["position"]) > 0.8


def test_the_gap_that_a_design_promises_is_found():
    _, row = next(calibration.power_rows(100))
    assert row["gap"] == pytest.approx(0.354, abs=0.001)
    assert 0.7 < row["found"] < 0.92


def test_mutual_information_finds_an_interaction():
    assert error_rates.alarms(Design("interaction", 100, 10), 10)["mi"] > 0.8


@pytest.mark.parametrize("how", [{}, REPEATED])
def test_intervals_cover(how):
    design = Design("both", 300, 5, label=1, **how)
    found = error_rates.coverage(design, 60)
    assert all(0.92 < found[kind] < 0.985 for kind in ("positions", "objects", "joint"))
    assert found["primacy"] > 0.85
    found = error_rates.recovery(design, 30)
    assert min(found["position"], found["object"]) > 0.9
    assert float(found["largest bias"]) < 0.4
    assert found["pair alarms"] < 0.07
