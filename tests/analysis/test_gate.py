"""The gate's bounds, and a quick, seeded run of its benchmark."""

from collections import Counter
from itertools import islice

import gate as benchmark
import numpy as np
import polars as pl
import pytest
from scipy import stats

from listbias.analysis.audit import IN_TURN
from listbias.analysis.stats import gate
from listbias.harness.audit_design import sequence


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
    assert gate.corrected(one([[50] + [0] * 7])) == pytest.approx(7 / 8)
    assert gate.corrected(one([[1] * 30 + [0] * 970])) < 0.05
    assert gate.corrected(one([[1, 0]])) == 0
    [picks] = benchmark.samples([benchmark.primacy(200)], [500], 20, np.random.default_rng(0))
    assert picks.plug_in.mean() > 0.3
    assert gate.corrected(picks).mean() == pytest.approx(0.238, abs=0.025)


@pytest.mark.parametrize("cases", [{8: 1}, {4: 12}, {2: 900, 5: 100}])
def test_the_design_weighs_cases_alike_and_asks_a_few_again(cases):
    trials = list(islice(sequence(cases, 0), 600))
    assert len(set(trials)) == 600
    repeats = [(length, index) for length, index in trials if index % 2]
    assert len(repeats) in range(48, 53)
    assert all((length, index - 1) in trials for length, index in repeats)
    assert len({(n, index // 2 % cases[n]) for n, index in repeats}) >= min(sum(cases.values()), 48)
    rows = pl.DataFrame(trials, ["length", "index"], orient="row").sort("index").filter(IN_TURN)
    counted = Counter(rows["length"])
    assert rows.height >= 495
    for length, count in cases.items():
        assert counted[length] == pytest.approx(rows.height * count / sum(cases.values()), abs=1)
