"""The evenest order of a plain list, and the ties of a pair."""

import json
import random
import re
import shlex
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import listbias
from listbias import InputError
from listbias.analysis.stats import even_orders
from listbias.analysis.verdicts.fix import OrderDecision
from listbias.cli import main
from listbias.harness.methods.remedies import even_name

FRUITS = ["apple", "banana", "cherry", "date", "elder", "fig"]
BOTH = {"remedies": ["reorder", "even"], "progress": False}
QUICK = {"remedies": ["even"], "trials": 40, "progress": False}


def first(items, prompt):
    return items[0]


@pytest.fixture(scope="module")
def evened(tmp_path_factory):
    out = tmp_path_factory.mktemp("even")
    return listbias.fix(FRUITS, "sim/both", out=out, **BOTH)


def test_the_orders_found_beat_the_given_order_and_reorder(evened):
    tv = dict(evened.evenness["orders", "object_tv"].rows())
    assert tv["set of orders"] < tv["one order"] < tv["reorder"] < tv["as given"]
    assert evened.remedy == "even" and tv["set of orders"] < tv["shuffle"]
    assert all(sorted(order) == FRUITS for order in [evened.order, *evened.orders])


def test_a_selector_shows_the_saved_orders_and_refuses_another_list(evened):
    shown = set()

    def agent(items, prompt):
        shown.add(tuple(items))
        return items[0]

    with listbias.Selector(model=agent, remedy=evened.recommendation) as selector:
        for seed in range(40):
            selector.select(FRUITS[::-1], seed=seed)
        with pytest.raises(InputError, match="'grape'"):
            selector.select([*FRUITS, "grape"])
    assert shown == set(map(tuple, evened.orders))


def test_the_search_replays(evened, tmp_path):
    options = {"out": tmp_path, **BOTH}
    again = listbias.fix(FRUITS, "sim/both", replay=evened.figure.parent, **options)
    assert again.orders == evened.orders and again.evenness.equals(evened.evenness)


def test_a_deterministic_chooser_gets_an_order_for_each_free_item(tmp_path):
    items = ["a+b", "c,d/e", "50%:é", "none"]
    found = listbias.fix(items, first, pinned=["none"], out=tmp_path, **QUICK)
    assert sorted(order[0] for order in found.orders) == sorted(items[:3])
    assert {order[-1] for order in found.orders} == {"none"} and found.remedy in ("even", "shuffle")


def test_a_fair_chooser_sees_an_order_but_is_told_to_change_nothing(tmp_path, capsys):
    (file := tmp_path / "list.txt").write_text("\n".join(FRUITS))
    command = ["fix", str(file), "--model", "sim/fair", "--out", str(tmp_path / "out"), "--json"]
    assert main([*command, "--remedies", "even", "--trials", "40", "--select", "2"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["remedy"] is None and sorted(found["order"]) == FRUITS
    assert all(row["is_given"] or row["gain_low"] < 0 for row in found["evenness"])


@pytest.mark.parametrize(
    ("tvs", "top_rate", "has_question", "rival", "expected"),
    [
        ((0.1, 0.09, 0.2), 0.3, False, None, ("one order", "even")),
        ((0.2, 0.05, 0.2), 0.3, False, "vote", ("set of orders", "even")),
        ((0.3, 0.2, 0.02), 0.2, False, None, ("set of orders", "shuffle")),
        ((0.1, 0.1, 0.2), 0.3, True, None, ("one order", None)),
        ((0.1, 0.1, 0.5), 0.7, False, None, ("one order", None)),
        ((0.2, 0.02, 0.02), 0.2, True, None, ("set of orders", "even")),
        ((0.2, 0.02, 0.02), 0.2, True, "vote", ("set of orders", None)),
    ],
)
def test_when_even_picks_are_recommended(tvs, top_rate, has_question, rival, expected):
    names, tv = ["as given", "one order", "set of orders", "shuffle"], pl.col("object_tv")
    table = pl.DataFrame({"orders": names, "object_tv": [0.8, *tvs]}).with_columns(
        object_tv_low=tv - 0.1, gain_low=0.7 - tv, usable=1, top_rate=top_rate, fair_rate=1 / 6
    )
    decision = OrderDecision(table, has_question, rival)
    assert (decision.fixed, decision.remedy) == expected


@pytest.mark.parametrize(("select", "copying"), [(1, 0), (2, 0.3)])
def test_the_search_comes_near_the_best_of_all_orders(select, copying):
    positions, objects = np.random.default_rng(select).normal(size=(2, 6))
    chooser = even_orders.Chooser(positions, objects, copying, 1.0 * (np.arange(6) < 2), select)
    shares = chooser.shares(np.array(list(permutations(range(6)))))
    tvs = [tv for _, tv in even_orders.search(chooser)]
    assert shares.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert tvs[0] <= abs(shares - 1 / 6).sum(axis=1).min() / 2 + 0.02 and min(tvs) < tvs[0]


def test_a_run_takes_the_orders_from_the_name(tmp_path):
    experiment = {"name": "even", "models": ["sim/first"], "select": [1], "trials": 40}
    experiment |= {"pools": [{"name": "fruit", "items": FRUITS}]}
    methods = [f"plain+{even_name([FRUITS, FRUITS[::-1]])}"]
    listbias.run(experiment | {"methods": methods}, out=tmp_path, report=False, progress=False)
    assert Counter(listbias.load(tmp_path)["picks"].explode()).keys() == {"apple", "fig"}
    with pytest.raises(InputError, match="even needs orders"):
        listbias.select(FRUITS, model=first, remedy="even")


def test_a_pair_whose_orders_disagree_is_a_tie(tmp_path):
    def judge(items, prompt):
        return "good" if int(prompt) % 4 else items[0]

    cases = [{"prompt": str(i), "items": ["bad", "good"], "correct": "good"} for i in range(80)]
    found = listbias.fix(cases, judge, remedies=["vote"], trials=20, out=tmp_path, progress=False)
    assert found.ties.share.low < 0.25 < found.ties.share.high < 0.5
    assert found.ties.accuracy_decided == 1
    tied = [listbias.select(["bad", "good"], model=judge, prompt=p).tied for p in "01"]
    assert list(map(sorted, tied)) == [["bad", "good"], []]


def test_an_order_is_not_compared_with_itself(tmp_path):
    rng = random.Random(0)

    async def chooser(items):
        """Each fruit is liked as much as its place in FRUITS holds it back."""
        return max(items, key=lambda x: FRUITS.index(x) - items.index(x) + rng.gauss(0, 1))

    found = listbias.fix(FRUITS[:3], chooser, out=tmp_path, **QUICK | {"trials": 100})
    given, own = found.evenness.head(2).to_dicts()
    assert found.order == FRUITS[:3] and own["orders"] == "one order" and own["is_given"]
    assert own["object_tv"] == given["object_tv"] and own["gain"] is None
    assert found.remedy is None and "Your own order is the evenest" in found.reason


def test_the_printed_gain_is_the_fall_in_the_printed_flips(tmp_path, capsys):
    (file := tmp_path / "list.txt").write_text("\n".join(FRUITS[:3]))
    command = ["fix", str(file), "--model", "sim/both", "--out", str(tmp_path / "out")]
    assert main([*command, "--remedies", "shuffle,notice", "--trials", "40", "--details"]) == 0
    tables = capsys.readouterr().out.partition("Tables")[2]
    tuning = [line.strip() for line in tables.split("\n\n")[0].splitlines()[2:]]
    rows = {cells[0]: cells for cells in (re.split(r"  +", line) for line in tuning)}
    flips = {name: int(cells[1].rstrip("%")) for name, cells in rows.items()}
    for name in ("shuffle", "notice", "random"):
        assert abs(flips["none"] - flips[name] - int(rows[name][4].split()[0])) <= 1


def test_tools_with_no_question_end_with_a_command_that_takes_questions(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    schema = {"type": "object", "properties": {"query": {"type": "string"}}}
    names = ["search", "mail", "read", "sql"]
    Path("tools.json").write_text(json.dumps([{"name": n, "input_schema": schema} for n in names]))
    assert main(["fix", "tools.json", "--model", "sim/primacy", "--remedies", "even"]) == 0
    command = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert command[2:5] == ["QUESTIONS.csv", "--items", "tools.json"]
    rows = "".join(f"Job {n},{names[n % 4]}\n" for n in range(12))
    Path("QUESTIONS.csv").write_text(f"prompt,correct\n{rows}")
    assert main([*command[1:7], "--remedies", "vote", "--trials", "8"]) == 0
