"""The gate's bounds, and a quick, seeded run of its benchmark."""

from collections import Counter

import flips
import gate as benchmark
import numpy as np
import pytest
import steadiness
from scipy import stats

from listbias.analysis.stats import gate
from listbias.harness.design.audit_design import AuditDesign


def one(counts, select=1):
    return gate.Picks.of({len(row): np.array([row]) for row in counts}, select)


@pytest.mark.parametrize("name", [name for name in benchmark.CLEAR if "1,000" not in name])
def test_clear_choosers_get_the_right_verdict_early(name):
    cases = benchmark.CLEAR[name]
    sizes = benchmark.looks(cases, 0.1)
    verdicts, calls, _ = benchmark.audits(cases, 0.1, sizes, 60)
    assert np.mean(verdicts == ("fail" if benchmark.true_tv(cases) > 0.1 else "pass")) >= 0.9
    assert calls.mean() < 0.8 * sizes[-1]


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("name", ["1 of 2", "3 of 6, side by side", "600 cases of 2, 3 and 6"])
def test_borderline_choosers_seldom_get_a_wrong_verdict(name, side):
    cases = benchmark.BORDERLINE[name]
    limit = benchmark.true_tv(cases) + side * benchmark.NEAR
    verdicts, _, _ = benchmark.audits(cases, limit, benchmark.looks(cases, limit), 300)
    assert benchmark.wrong(verdicts, cases, limit) <= 0.05


@pytest.mark.parametrize("size", [1, 7, 60])
def test_each_end_keeps_its_error_exactly_on_two_items(size):
    first = np.arange(size + 1)
    low, high = gate.interval(gate.Picks.of({2: np.c_[first, size - first]}, 1), 0.025)
    for chance in np.linspace(0.5, 1, 51):
        weights, truth = stats.binom.pmf(first, size, chance), chance - 0.5
        assert weights[low > truth + 1e-9].sum() <= 0.025
        assert weights[high < truth - 1e-9].sum() <= 0.025


def test_a_scattered_bias_is_found():
    assert gate.interval(one([[30, 0] * 50]), 0.025)[0][0] > 0.3


def test_lengths_weigh_by_their_trials():
    picks = one([[300, 0], [25, 25, 25, 25]])
    assert picks.plug_in == pytest.approx(0.75 * 0.5)
    assert picks.most == pytest.approx(0.75 * 0.5 + 0.25 * 0.75)


def test_the_correction_takes_off_only_what_sampling_adds():
    assert gate.corrected_tv(one([[50] + [0] * 7])) == pytest.approx(7 / 8)
    assert gate.corrected_tv(one([[1] * 30 + [0] * 970])) < 0.05
    assert gate.corrected_tv(one([[1, 0]])) == 0
    [picks] = benchmark.samples([benchmark.primacy(200)], [500], 20, np.random.default_rng(0))
    assert picks.plug_in.mean() > 0.3
    assert gate.corrected_tv(picks).mean() == pytest.approx(0.238, abs=0.025)


@pytest.mark.parametrize("cases", [{8: 1}, {4: 12}, {2: 900, 5: 100}])
def test_the_design_weighs_cases_alike_and_asks_a_few_again(cases):
    trials = AuditDesign(cases).first(600)
    assert len(set(trials)) == 600
    repeats = [(length, index) for length, index in trials if index % 2]
    assert len(repeats) in range(48, 53)
    assert all((length, index - 1) in trials for length, index in repeats)
    assert len({(n, index // 2 % cases[n]) for n, index in repeats}) >= min(sum(cases.values()), 48)
    assert_cases_weigh_alike(AuditDesign(cases), trials)
    assert len(AuditDesign(cases).counted(trials)) >= 495


def assert_cases_weigh_alike(design, trials):
    counted = Counter(length for length, _ in design.counted(trials))
    for length, count in design.cases.items():
        fair = counted.total() * count / sum(design.cases.values())
        assert counted[length] == pytest.approx(fair, abs=1.5)


@pytest.mark.parametrize("cases", [{8: 1}, {4: 12}, {6: 20, 9: 20}, {3: 30, 7: 4}])
def test_second_orders_for_every_case_keep_the_weights(cases):
    design = AuditDesign(cases, paired=True)
    for size in range(1, 250):
        assert_cases_weigh_alike(design, design.first(size))


@pytest.mark.parametrize(("length", "count"), [(2, 100), (2, 419), (4, 12), (5, 70)])
def test_a_sample_that_can_hold_every_rotation_does(length, count):
    design = AuditDesign({length: count}, rotated=True)
    every = [(length, 2 * turn) for turn in range(length * count)]
    for size in (len(every), len(every) + 3, design.whole(1)):
        trials = design.first(size)
        assert (len(set(trials)), design.counted(trials)) == (size, every)
    # Until then, a case counts once.
    counted = design.counted(design.first(len(every) - 1))
    assert sorted(set(counted) - set(design.dependent(counted)))[:2] == every[::length][:2]


@pytest.mark.parametrize(("measure", "limit"), flips.GATES)
def test_gates_on_rates_seldom_get_a_wrong_verdict(measure, limit):
    good, bad = ("fail", "pass") if measure == "accuracy" else ("pass", "fail")
    assert np.mean(flips.verdicts(measure, limit, limit + flips.NEAR, 1000)[0] == good) <= 0.04
    assert np.mean(flips.verdicts(measure, limit, limit - flips.NEAR, 1000)[0] == bad) <= 0.04


@pytest.mark.parametrize("name", list(flips.SETTINGS)[-3::2])
def test_the_intervals_hold_the_truth(name):
    found = flips.coverage(flips.SETTINGS[name], 8)
    assert min(share for share in found.values() if share is not None) >= 0.75


def test_a_liking_for_a_label_is_found_and_primacy_is_not_taken_for_one():
    liking, primacy = (
        flips.label_coverage(flips.Setting(50, 4, 150, position=3, label=label), 8)
        for label in (2, 0)
    )
    assert primacy["label found"] <= 0.125 and liking["label found"] == 1
    assert min(liking["label TV"], liking["its share"]) >= 0.75


def test_a_fall_in_flips_is_found_for_a_vote_and_not_for_a_shuffle():
    found = steadiness.error_rates(flips.Setting(100, 4, 200, rotated=True), 8)
    assert found["gains: vote"] >= 0.75 and found["holds: vote"] >= 0.75
    assert max(found["gains: shuffle"], found["order matters"]) <= 0.125
