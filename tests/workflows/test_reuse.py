"""Saved replies never pass for new ones, and none is lost."""

import json
import shutil
from functools import partial
from pathlib import Path

import polars as pl
import pytest

import listbias
from listbias import InputError, Stopped
from listbias.cli import main
from listbias.harness.exchange import Reply
from listbias.harness.mock import conditions

ITEMS = ["search", "mail", "clock", "shell"]
CASES = [{"prompt": f"Case {n}", "items": ITEMS, "correct": "clock"} for n in range(12)]
audit = partial(listbias.audit, progress=False)
fix = partial(listbias.fix, remedies=["shuffle"], trials=16, progress=False)
BOTH = pytest.mark.parametrize("command", [partial(audit, trials=16), fix], ids=["audit", "fix"])


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("listbias.workflows.fix.gain_against_cost", lambda *_: None)


class Chooser:
    """Always takes one item, until it is told to take the first."""

    def __init__(self):
        self.takes_first, self.name = False, "m"

    def answer(self, api, body, _):
        first = min(ITEMS, key=body["messages"][-1]["content"].index)
        text = first if self.takes_first else "clock"
        return json.dumps(api.respond(Reply(text, self.name, None, None, 0, 0)))


def calls_within(folder):
    return sum(pl.read_parquet(file).height for file in Path(folder).rglob("calls.parquet"))


def test_a_gate_fails_once_the_model_at_its_address_has_gone_bad(endpoint):
    server = endpoint(answers=(chooser := Chooser()))
    before = audit(ITEMS, server.model(), max_flips=0.1)
    chooser.takes_first = True
    after = audit(ITEMS, server.model(), max_flips=0.1)
    assert (before.verdict, after.verdict, after.reused) == ("pass", "fail", 0)
    assert len(server.seen) == before.trials + after.trials == calls_within(after.run)
    kept = listbias.load(after.run / "earlier" / "1")
    assert kept["picks"].to_list() == [["clock"]] * before.trials


@BOTH
def test_reuse_sends_nothing_and_says_when_the_replies_were_asked(endpoint, command):
    server = endpoint()
    first = command(CASES, server.model(), out="run")
    sent, again = len(server.seen), command(CASES, server.model(), out="run", reuse=True)
    assert (first.reused, first.reused_since, len(server.seen)) == (0, None, sent)
    assert again.reused == sent and again.reused_since[:10] in str(again)
    command(CASES, server.model(), out="run")
    assert len(server.seen) == 2 * sent == calls_within("run")


@BOTH
def test_an_interrupted_command_resumes(endpoint, command):
    async def refuses_once(count, request):
        return conditions.error(401, "invalid_api_key", "No") if count == 20 else None

    server = endpoint(refuses_once)
    with pytest.raises(Stopped):
        command(CASES, server.model(concurrency=1))
    assert command(CASES, server.model(concurrency=1)).reused == 19
    assert len(server.seen) - 1 == calls_within("results")


@BOTH
def test_a_refused_reuse_does_not_make_old_replies_look_unfinished(endpoint, command):
    server = endpoint()
    command(CASES, server.model(), out="run")
    with pytest.raises(InputError, match="other settings"):
        command(CASES, server.model(max_tokens=99), out="run", reuse=True)
    assert command(CASES, server.model(), out="run").reused == 0


def test_a_changed_function_is_asked_afresh_in_its_folder():
    options = {"out": "run", "max_flips": 0.1}
    assert audit(ITEMS, lambda items: min(items), **options).verdict == "pass"
    assert audit(ITEMS, lambda items: items[0], **options).verdict == "fail"
    assert fix(CASES, lambda items: "clock", out="fix").tuning["accuracy"][0] == 1
    assert fix(CASES, lambda items: items[0], out="fix").tuning["accuracy"][0] == 0.25


@pytest.mark.parametrize("out", [None, "run"])
@BOTH
def test_a_function_that_raises_loses_no_answer(command, out):
    asked = []

    async def choose(items):
        asked.append(items)
        if len(asked) == 15:
            raise KeyError("tool")
        return "clock"

    with pytest.raises(KeyError) as caught:
        command(CASES, choose, out=out)
    saved = calls_within(".")
    assert saved == len(asked) - 1 >= 14
    assert out or "reuse=True" in caught.value.__notes__[0]
    shutil.copytree(out or "results", "copy")
    assert command(CASES, choose, out=out, reuse=True).reused == saved
    assert calls_within(out or "results") == len(asked) - 1
    if out:
        assert command(CASES, choose, out="copy").reused == 0


def test_fix_takes_more_cases_in_its_usual_folder():
    more = [CASES[0] | {"prompt": f"Case {n}"} for n in range(30)]
    few, many = (fix(cases, "sim/judge") for cases in (CASES, more))
    assert few.recommendation == many.recommendation
    assert many.tuning["trials"][0] > few.tuning["trials"][0]


@BOTH
def test_other_files_and_other_commands_runs_are_left_alone(command, run, tmp_path):
    Path("own").mkdir()
    Path("own/notes.txt").write_text("mine")
    for _ in range(2):
        command(CASES, "sim/fair", out="own")
    assert Path("own/notes.txt").read_text() == "mine"
    run("sim/fair", repeats=2)
    manifest = Path("run/run.json").read_text()
    with pytest.raises(InputError, match="listbias run"):
        command(CASES, min, out="run")
    assert Path("run/run.json").read_text() == manifest


def test_run_stops_before_any_call_at_a_new_address(endpoint, run, tmp_path):
    old, new = endpoint(), endpoint()
    run(old.model())
    for trials in (6, 9):
        with pytest.raises(InputError, match="another address"):
            run(new.model(), trials=trials)
    assert not new.seen
    run(new.model(), trials=9, options={"reuse": True})
    sources = pl.read_parquet("run/calls.parquet").sort("time")["source"].to_list()
    assert sources == [f"{old.url}/v1"] * 6 + [f"{new.url}/v1"] * 3
    assert old.url in Path("run/run.json").read_text()


def test_run_stops_when_its_server_answers_as_another_model(endpoint, run):
    server = endpoint(answers=(chooser := Chooser()))
    keys = {"pools": [{"name": "tools", "items": ITEMS}], "lengths": [4], "select": 1}
    run(server.model(), **keys)
    chooser.name = "m2"
    with pytest.raises(InputError, match="now answers as 'm2'"):
        run(server.model(), trials=9, **keys)
    assert pl.read_parquet("run/calls.parquet")["returned_model"].to_list() == ["m"] * 6


def test_run_counts_the_trials_of_earlier_commands(capsys):
    grid = {"models": ["sim/fair"], "methods": ["plain"], "lengths": [5]}
    counts = [listbias.run(grid, "run", trials=n, report=False).reused for n in (4, 6, 6)]
    assert counts == [0, 4, 6]
    assert main(["run", "run", "--no-report", "--reuse"]) == 0
    assert pl.read_parquet("run/calls.parquet")["time"].min()[:10] in capsys.readouterr().err


def test_the_order_as_given_is_asked_of_the_same_model(endpoint):
    async def refuses_once(count, request):
        return conditions.error(401, "invalid_api_key", "No") if count == 17 else None

    server = endpoint(refuses_once, answers=(chooser := Chooser()))
    gated = partial(audit, CASES, server.model(concurrency=1), trials=16, min_accuracy=0.5)
    with pytest.raises(Stopped):
        gated()
    chooser.name = "m2"
    with pytest.raises(InputError, match="now answers as 'm2'"):
        gated()


def test_run_keeps_an_audits_budget_and_gives_its_verdict(endpoint):
    server = endpoint(answers=(chooser := Chooser()))
    chooser.takes_first = True
    model = server.model(price={"input": 0, "output": 100}, max_tokens=1000, concurrency=1)
    with pytest.raises(Stopped, match="budget"):
        audit(CASES, model, trials=40, min_accuracy=0.9, out="run", budget=0.05)
    assert (main(["run", "run", "--no-report"]), server.seen) == (3, [])
    for _ in range(2):
        assert main(["run", "run", "--no-report", "--budget", "1"]) == 1
    assert listbias.status("run").calls == len(server.seen) == 80
