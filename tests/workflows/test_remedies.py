import asyncio
import json
import math

import polars as pl
import pytest

import listbias
from listbias import InputError, NoAnswer
from listbias.analysis import remedies as evidence
from listbias.cli import main
from listbias.harness import catalog, priors
from listbias.harness.exchange import Answer
from listbias.harness.experiment import Pool
from listbias.harness.remedies import REMEDIES
from listbias.harness.stimuli import Prior, Trial
from listbias.records import Case, Item
from listbias.workflows.fix import _split

ITEMS = list("abcd")
CASES = [{"prompt": f"Case {i}", "items": ITEMS, "correct": ITEMS[i % 4]} for i in range(90)]


def play(remedy, choose, prior=None, seed="t", select=1):
    shown = []

    async def method(trial, ask):
        shown.append(trial)
        answer = choose(trial)
        return answer if isinstance(answer, Answer) else Answer(answer)

    trial = Trial(seed, tuple(map(Item, ITEMS)), select, "s", prior=prior)
    return catalog.at_once(REMEDIES[remedy](method, trial, None)).picks, shown


def test_vote_stops_once_the_result_cannot_change():
    picks, shown = play("vote", lambda trial: ["c"])
    assert (picks, len(shown)) == (["c"], 3)


def test_vote_is_balanced_and_breaks_ties_at_random():
    results = [play("vote", lambda trial: trial.names[:1], seed=str(i)) for i in range(400)]
    assert all(sorted(trial.names[0] for trial in shown) == ITEMS for _, shown in results)
    assert all(70 < sum(picks == [item] for picks, _ in results) < 130 for item in ITEMS)


@pytest.mark.parametrize("remedy", REMEDIES)
def test_no_remedy_makes_up_an_answer(remedy):
    assert play(remedy, lambda trial: None)[0] is None


def test_reorder_seats_the_favourite_in_the_weakest_place():
    prior = Prior((0.4, 0.1, 0.2, 0.3), {"a": 0.9, "b": 0.1, "c": 0.5, "d": 0.3}, False)
    assert play("reorder", lambda trial: ["a"], prior)[1][0].names == list("bacd")


def test_filter_sample_draws_only_among_those_named():
    drawn = {play("filter-sample", lambda trial: ["b", "d"], seed=str(i))[0][0] for i in range(20)}
    assert drawn == {"b", "d"}


def test_self_review_shows_the_first_answer_and_keeps_the_second():
    picks, shown = play("self-review", lambda trial: ["d" if trial.prompt else "a"])
    assert picks == ["d"] and "first answer was: a." in shown[1].prompt


def test_calibration_by_log_probabilities_undoes_a_known_prior():
    pull = [8, 4, 2, 1]

    def chances(trial):
        weights = {n: p * (1.5 if n == "d" else 1) for n, p in zip(trial.names, pull, strict=True)}
        total = sum(weights.values())
        return Answer(trial.names[:1], chances={n: w / total for n, w in weights.items()})

    turns = [Trial("", tuple(map(Item, ITEMS[i:] + ITEMS[:i])), 1, "") for i in range(4)]
    prior = priors.learn([(trial, chances(trial)) for trial in turns])
    assert prior.logprobs and prior.positions == pytest.approx([p / 15 for p in pull])
    assert play("calibrate", chances, prior)[0] == ["d"]


def test_chances_follow_the_reply_until_the_items_part():
    def token(text, chance, **others):
        tops = [{"token": t, "logprob": math.log(p)} for t, p in ({text: chance} | others).items()]
        return tops[0] | {"top_logprobs": tops}

    tokens = [token('{"choices": ["', 1), token("get", 0.8, put=0.2), token("_a", 0.75, _b=0.25)]
    found = priors.chances([*tokens, token('"]}', 1)], "get_a", ["get_a", "get_b", "put", "zip"])
    assert found == pytest.approx({"get_a": 0.6, "get_b": 0.2, "put": 0.2, "zip": 1e-4})


@pytest.mark.parametrize("method", ["plain", "two-step", "direct-schema", "tool-call", "tools"])
def test_every_remedy_wraps_every_kind_of_method(run, method):
    trials = run("sim/both", methods=[f"{method}+{name}" for name in REMEDIES], trials=3, select=2)
    assert trials["outcome"].to_list() == ["ok"] * 3 * len(REMEDIES)


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    out = tmp_path_factory.mktemp("fix")
    return listbias.fix(CASES, "sim/biased-judge", out=out, trials=600, progress=False)


@pytest.mark.parametrize("remedy", ["vote", "calibrate"])
def test_on_a_biased_judge_the_remedy_lifts_the_worst_place_and_cuts_flips(fixed, remedy):
    rows = {row["remedy"]: row for row in fixed.tuning.to_dicts()}
    assert rows[remedy]["measured"] and rows[remedy]["worst"] > rows["none"]["worst"] + 0.25
    assert rows[remedy]["flip_rate"] < rows["none"]["flip_rate"] - 0.1
    assert not rows["notice"]["measured"] and rows["random"]["accuracy"] < 0.35


def test_only_the_winner_is_checked_and_each_new_look_is_counted(fixed):
    assert fixed.remedy in ("vote", "calibrate") and fixed.figure.stat().st_size
    assert fixed.checking["remedy"].to_list() == ["none", fixed.remedy]
    again = {"out": fixed.figure.parent, "trials": 600, "progress": False}
    assert listbias.fix(CASES, "sim/biased-judge", **again).looks == fixed.looks
    looks = listbias.fix(CASES, "sim/biased-judge", remedies=["shuffle"], **again).looks
    assert [look["method"] for look in looks] == [f"plain+{fixed.remedy}", "plain+shuffle"]


@pytest.mark.parametrize("chooser", ["sim/judge", "sim/fair"])
def test_a_fair_chooser_needs_nothing(tmp_path, chooser):
    found = listbias.fix(CASES, chooser, out=tmp_path, remedies=["vote"], progress=False)
    assert (found.remedy, found.checking, found.looks) == (None, None, [])


def test_no_credit_for_evening_out_a_chooser_that_knows_nothing(tmp_path):
    found = listbias.fix(CASES, "sim/first", out=tmp_path, remedies=["shuffle"], progress=False)
    assert found.remedy is None and "picking at random" in found.reason


def test_the_tables_figures(run):
    cases = [Case(str(i), "?", tuple(map(Item, ITEMS)), "a") for i in range(3)]
    keys = {"pools": [{"name": "p", "cases": cases}], "orders": "rotations", "select": 1}
    trials = run("sim/first", methods=["plain", "plain+reorder"], trials=12, **keys)
    row = evidence.compare(trials, "plain").row(0, named=True)
    expected = {"bias": 0.75, "accuracy": 0.25, "worst": 0, "spread": 1, "flip_rate": 1, "calls": 1}
    assert {name: row[name] for name in expected} == expected


def test_a_case_keeps_its_slice_whatever_else_changes():
    cases = [Case(str(i), f"Case {i}", tuple(map(Item, ITEMS))) for i in range(60)]
    tuning, checking = _split(Pool(name="a", cases=cases))
    assert sorted(tuning.cases + checking.cases, key=cases.index) == cases
    assert set(_split(Pool(name="b", cases=cases[:9:-1]))[0].cases) == set(tuning.cases) - {
        *cases[:10]
    }


def test_fix_from_the_command_line_on_a_plain_list(tmp_path, capsys):
    (file := tmp_path / "list.csv").write_text("item,group\na,x\nb,x\nc,y\nd,y\n")
    command = ["fix", str(file), "--model", "sim/primacy", "--out", str(tmp_path / "out")]
    assert main([*command, "--remedies", "shuffle"]) == 0
    said = capsys.readouterr().out
    assert "(simulated)" in said and "nothing here shows that a decision got better" in said
    assert main([*command, "--remedies", "shuffle", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["tuning"][0]["group_gap"] is not None


def test_a_saved_prior_is_what_select_applies(tmp_path):
    def agent(items, prompt):
        right = ITEMS[int(prompt.split()[1]) % 4]
        return items[0] if items[-1] == right else right

    found = listbias.fix(CASES, agent, out=tmp_path, remedies=["calibrate"], progress=False)
    options = {"model": agent, "remedy": found.recommendation, "prompt": "Case 3"}
    assert found.remedy == "calibrate"
    assert {listbias.select(ITEMS, **options, seed=i).picks[0] for i in range(20)} == {"d"}
    checked = pl.read_parquet(tmp_path / "checking" / "calls.parquet").height
    assert checked == pl.read_parquet(tmp_path / "checking" / "trials.parquet")["calls"].sum()
    with pytest.raises(InputError, match="prior for lists of 5"):
        listbias.select([*ITEMS, "e"], **options)


def test_select_through_a_provider(endpoint, api):
    server = endpoint()
    chosen = listbias.select(ITEMS, 2, model=server.model(api), temperature=0, remedy=None)
    assert (chosen.picks, chosen.stability, chosen.calls) == (["a", "b"], None, 1)
    voted = listbias.select(ITEMS, model=server.model(api), temperature=0)
    assert (voted.stability, voted.calls, len(server.seen)) == (0.25, 4, 5)


def test_select_around_sync_and_async_functions():
    async def last_two(items, k):
        return sorted(items)[-k:]

    async def both():
        return listbias.select(ITEMS, model=min), await listbias.aselect(ITEMS, 2, model=last_two)

    one, two = asyncio.run(both())
    assert (one.picks, one.stability, sorted(two.picks)) == (["a"], 1, ["c", "d"])


def test_select_raises_when_it_has_no_answer(endpoint):
    with pytest.raises(NoAnswer, match="invented"):
        listbias.select(ITEMS, model=lambda items: "z")
    with pytest.raises(NoAnswer, match="no reply"):
        listbias.select(ITEMS, model=endpoint(faults=1).model(attempts=2))
    with pytest.raises(ZeroDivisionError):
        listbias.select(ITEMS, model=lambda items: 1 / 0)


@pytest.mark.parametrize(
    ("items", "options"),
    [([], {}), (["a", "a"], {}), ("ab", {}), (ITEMS, {"remedy": "vot"}), (ITEMS, {"promt": "?"})],
)
def test_select_refuses_bad_input(items, options):
    with pytest.raises(InputError):
        listbias.select(items, model=min, **options)
