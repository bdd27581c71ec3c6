"""A folder knows what it is: no command on it pays twice, or mixes unlike replies."""

import json
import shutil
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias import InputError, Stopped
from listbias.harness.mock import conditions
from listbias.harness.providers import openai_api
from listbias.runs import folder

QUIET = {"report": False, "progress": False}
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
JUDGE = {"id": "sim/biased-judge", "params": {"position": 4}}
ITEMS = list("abcd")


def picks(run):
    """The winners of a vote are compared as a set: older folders hold them in a random order."""
    voted = pl.col("method").str.contains("vote")
    chosen = pl.when(voted).then(pl.col("picks").list.sort()).otherwise("picks")
    return sorted(folder.scan_trials(run).select("trial_id", chosen).collect().rows())


def files(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


async def real(count, request):
    message = {"content": "- A\n- B\n- C"}
    return web.json_response(
        {"model": "m", "choices": [{"message": message, "finish_reason": "stop"}]}
    )


def failing(numbers):
    async def script(count, request):
        return conditions.error(401, "invalid_api_key", "No") if count in numbers else None

    return script


def test_a_shard_resumes_as_that_shard(endpoint, run, tmp_path):
    server = endpoint()
    run(server.model(), trials=8, options={"shard": "2/4"})
    assert listbias.run(tmp_path / "run", **QUIET).answered == len(server.seen) == 2
    assert listbias.plan(tmp_path / "run", trials=16).calls == 2
    assert listbias.run(tmp_path / "run", trials=16, **QUIET).answered == len(server.seen) == 4


def test_rescoring_an_unfinished_run_sends_nothing(endpoint, run, tmp_path):
    server = endpoint(failing({4}))
    with pytest.raises(Stopped):
        run(server.model(concurrency=1))
    status = listbias.run(tmp_path / "run", rescore=True, **QUIET)
    assert (status.state, status.answered, len(server.seen)) == ("stopped", 3, 4)
    with pytest.raises(InputError, match="no replies to rescore"):
        run(server.model(), out="new", options={"rescore": True})


@pytest.mark.parametrize(
    "later",
    [
        {"models": ["sim/recency"]},
        {"methods": ["json-schema"], "temperatures": [0]},
        {"pools": ["numbers"], "lengths": [6], "select": 2},
        {"trials": 2},
    ],
)
def test_a_replay_holds_all_that_the_folder_does(run, tmp_path, later):
    (prompt := tmp_path / "mine.txt").write_text("Pick ${select}:\n${items}")
    first = {"methods": [str(prompt)], "pools": [{"name": "p", "items": list("vwxyz")}]}
    run("sim/primacy", **first)
    run("sim/primacy", **first | later)
    prompt.unlink()
    for source, copy in (("run", "again"), ("again", "once-more")):
        listbias.run(tmp_path / source, tmp_path / copy, replay=tmp_path / source, **QUIET)
        assert picks(tmp_path / copy) == picks(tmp_path / "run")


def test_a_rehearsal_does_not_join_real_trials(endpoint, run, tmp_path):
    server = endpoint(real)
    before = run(server.model())
    with pytest.raises(InputError, match="holds real replies"):
        run(endpoint().model(), trials=9, options={"reuse": True})
    assert folder.scan_trials(tmp_path / "run").collect().equals(before)
    assert listbias.run(tmp_path / "run", trials=7, **QUIET).answered == len(server.seen) == 7


@pytest.mark.parametrize(
    ("command", "options"), [(listbias.fix, {"remedies": ["shuffle"]}), (listbias.audit, {})]
)
def test_a_verdict_rests_on_no_other_server_and_no_label_pays_twice(
    endpoint, tmp_path, monkeypatch, command, options
):
    monkeypatch.chdir(tmp_path)
    options = options | {"trials": 8, "progress": False}
    first, second = endpoint(failing({5})), endpoint()
    with pytest.raises(Stopped):
        command(ITEMS, first.model(concurrency=1), **options)
    [used], sent = Path("results").iterdir(), len(first.seen)
    with pytest.raises(InputError, match="another address"):
        command(ITEMS, second.model(), out=used, **options)
    assert not second.seen
    command(ITEMS, second.model(), **options)
    with pytest.raises(InputError, match="new label"):
        command(ITEMS, first.model(label="renamed"), **options)
    assert len(first.seen) == sent and second.seen


def test_a_second_label_for_one_model_is_warned_of(run, caplog):
    run("sim/fair")
    run("sim/fair", {"id": "sim/fair", "label": "twin"})
    assert "'twin'" in caplog.text


def test_a_plan_leaves_out_what_is_done(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = {"id": "sim/fair", "price": {"input": 1, "output": 1}}
    experiment = {"models": [model], "methods": ["plain"], "trials": 10}
    whole = listbias.plan(experiment)
    listbias.run(experiment, trials=6, **QUIET)
    left = listbias.plan(experiment)
    assert (left.done, left.calls) == (6, 4) and left.cost == pytest.approx(0.4 * whole.cost)


@pytest.mark.parametrize(
    ("command", "options"), [(listbias.fix, {"remedies": ["shuffle"]}), (listbias.audit, {})]
)
def test_run_resumes_an_audit_or_a_fix(endpoint, tmp_path, command, options):
    whole, broken = endpoint(), endpoint(failing({5}))
    options = options | {"trials": 12, "progress": False}
    command(ITEMS, whole.model(concurrency=1), out=tmp_path / "whole", **options)
    with pytest.raises(Stopped):
        command(ITEMS, broken.model(concurrency=1), out=tmp_path / "run", **options)
    assert listbias.run(tmp_path / "run", **QUIET).state == "finished"
    assert sorted(broken.keys[:4] + broken.keys[5:]) == sorted(whole.keys)


def test_an_unfinished_replay_does_not_go_live(endpoint, run, tmp_path):
    server = endpoint()
    run(server.model(), trials=2)
    with pytest.raises(Stopped):
        run(server.model(), out="again", options={"replay": tmp_path / "run"})
    with pytest.raises(InputError, match="--replay"):
        listbias.run(tmp_path / "again", **QUIET)


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "old")


@pytest.mark.parametrize("name", ["grid", "killed", "audit", "import", "fix/tuning"])
def test_format_1_is_analysed_without_a_write_to_it(old, tmp_path, name):
    before = files(old)
    summary = listbias.analyze(old / name, tmp_path / "tables", replicates=100).summary
    assert summary["answered"].sum() == listbias.status(old / name).answered > 0
    assert files(old) == before


@pytest.mark.parametrize(
    "name",
    [f"format-1/{name}" for name in "grid shard two-models audit fix/tuning fix/checking".split()]
    + [
        "format-2/grid",
        "format-2/exact",
        "format-2/fix/tuning",
        "format-3/audit",
        "format-3/audit/given",
    ],
)
def test_a_stored_folder_resumes_rescores_and_replays_to_the_same_picks(tmp_path, name):
    run = shutil.copytree(FORMAT_1.parent / name, tmp_path / "run")
    before, calls = picks(run), listbias.status(run).calls
    for options in ({"out": tmp_path / "new", "replay": run}, {"rescore": True}, {}, {}):
        status = listbias.run(run, **options, **QUIET)
        assert (picks(status.path), status.calls, status.state) == (before, calls, "finished")


@pytest.mark.parametrize("name", ["killed", "batch"])
def test_format_1_goes_on_from_where_it_was_killed(old, endpoint, name):
    run, server = old / name, endpoint()
    manifest = (run / "run.json").read_text().replace("http://127.0.0.1:8765", server.url)
    (run / "run.json").write_text(manifest)
    saved = listbias.status(run).calls
    for waiting in json.loads((run / "batches.json").read_text()) if name == "batch" else ():
        lines = map(json.loads, (run / waiting["file"]).read_text().splitlines())
        asked = [(line["custom_id"], line["body"]) for line in lines]
        made = server._batches._create(openai_api, asked, {})
        made.id = waiting["ids"][0]
        server._batches.all = {made.id: made}
    status = listbias.run(run, **QUIET)
    batched = sum(len(batch.results) for batch in server._batches.all.values())
    assert status.outcomes == {"ok": status.planned}
    assert folder.scan_trials(run).collect()["reader"].n_unique() == 1
    assert saved + len(server.seen) + batched == status.calls == 1.5 * status.planned


def test_format_1_serves_its_own_audit_fix_and_recommendation(old):
    before = {name: picks(old / name) for name in ("audit", "fix/tuning", "fix/checking")}
    tools = ["search", "mail", "calendar", "weather"]
    chosen = listbias.select(ITEMS, remedy=old / "fix/recommendation.json")
    listbias.audit(tools, "sim/primacy", out=old / "audit", trials=40, reuse=True, progress=False)
    options = {"remedies": ["calibrate"], "trials": 60, "progress": False, "reuse": True}
    listbias.fix(old / "cases.json", "sim/biased-judge", out=old / "fix", **options)
    assert picks(old / "audit") == before["audit"] and chosen.calls <= 3
    for name, stored in before.items():
        assert all(row in picks(old / name) for row in stored[::20])
        assert (
            not pl.read_parquet(old / name / "calls.parquet")["trial_id", "step"]
            .is_duplicated()
            .any()
        )


@pytest.fixture
def second(tmp_path):
    return shutil.copytree(FORMAT_2, tmp_path / "second")


@pytest.mark.parametrize("name", ["audit", "fix", "fix-flips", "exact"])
def test_a_finished_folder_of_format_2_opens_and_has_nothing_left(second, tmp_path, name):
    tables = sorted((second / name).rglob("trials.parquet"))
    before = [picks(table.parent) for table in tables]
    status = listbias.run(second / name, **QUIET)
    assert (status.state, status.reused) == (
        "finished",
        len(picks(status.path)) - free(status.path),
    )
    for table, stored in zip(tables, before, strict=True):
        summary = listbias.analyze(table.parent, tmp_path / "tables", replicates=100).summary
        assert picks(table.parent) == stored and summary["answered"].sum() == len(stored)
    assert name != "exact" or summary["primacy_exact"].null_count() == 0


def free(run):
    return folder.scan_trials(run).filter(method="random").collect().height


@pytest.mark.parametrize("name", ["killed", "killed-audit"])
def test_format_2_goes_on_from_where_it_was_killed(second, endpoint, name):
    run, server = second / name, endpoint()
    manifest = (run / "run.json").read_text().replace("http://127.0.0.1:8765", server.url)
    (run / "run.json").write_text(manifest)
    saved = listbias.status(run).calls
    status = listbias.run(run, **QUIET)
    assert (status.state, status.answered) == ("finished", status.planned)
    assert saved + len(server.seen) == status.calls and saved > 0


def test_format_2_serves_its_own_audit_fix_and_recommendation(second, tmp_path):
    cases, quiet = FORMAT_1 / "cases.json", {"trials": 60, "progress": False}
    assert listbias.select(ITEMS, remedy=second / "fix/recommendation.json").calls <= 3
    fix = partial(listbias.fix, cases, JUDGE, temperature=0, remedies=["calibrate"], **quiet)
    assert fix(replay=second / "fix", out=tmp_path / "replayed").remedy == "calibrate"
    before = picks(second / "fix/tuning")
    result = fix(out=second / "fix", reuse=True)
    assert (result.remedy, result.reused > 0) == ("calibrate", True)
    assert set(map(str, before)) <= set(map(str, picks(second / "fix/tuning")))

    before = picks(second / "audit")
    assert listbias.audit(cases, "sim/biased-judge", out=second / "audit", **quiet).reused == 0
    assert picks(second / "audit/earlier/1") == before
