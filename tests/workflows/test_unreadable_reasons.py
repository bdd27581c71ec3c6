"""Why a reply was unreadable, in runs, imports, audits and reports."""

import json

import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias.records import REASONS
from listbias.workflows.importing import import_choices

ITEMS = ["ice", "rain", "fog", "dew"]
ONE = {"pools": [{"name": "weather", "items": ITEMS}], "lengths": [4], "select": 1}


def saying(text, finish_reason="stop"):
    async def script(count, request):
        choice = {"message": {"content": text}, "finish_reason": finish_reason}
        return web.json_response({"choices": [choice]})

    return script


@pytest.mark.parametrize(
    ("reply", "method", "reason"),
    [
        (["fog"], "plain", None),
        (["fog", "length"], "plain", None),
        (["Answer: ice\nAnswer: fog"], "plain", "conflict"),
        (["Answer: ice\nAnswer: fog"], "plain+vote", "conflict"),
        (["fog"], "json-schema", "no_json"),
        (["fog"], "mine", "no_match"),
        (["fog", "insufficient_system_resource"], "plain", "voided"),
    ],
)
def test_a_run_keeps_the_reason(endpoint, run, reply, method, reason):
    model, prompts = endpoint(saying(*reply)).model(), {"mine": {"answer": r"Verdict: (\w+)"}}
    trials = run(model, methods=[method], prompts=prompts, trials=1, **ONE)
    assert set(trials["unreadable_reason"]) == {reason}


def test_an_audit_and_a_report_give_the_reason(endpoint, tmp_path):
    model = endpoint(saying("Answer: ice\nAnswer: fog")).model()
    result = listbias.audit(ITEMS, model, trials=4)
    assert result.unreadable_reasons == ("conflict",)
    assert REASONS["conflict"] in " ".join(str(result).split())
    experiment = {"models": [model], "methods": ["plain"], "trials": 2} | ONE
    listbias.run(experiment, out=tmp_path / "run", progress=False)
    assert REASONS["conflict"] in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_an_import_keeps_the_reason(tmp_path):
    replies = ["I pick B.", "Answer: A\nAnswer: B", "Who knows.", "", "[[A=B]]", "It is A."]
    rows = [{"items": ITEMS[:2], "select": 1, "reply": reply} for reply in replies]
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    trials = pl.read_parquet(import_choices(log, tmp_path / "run") / "trials.parquet")
    assert trials["outcome", "unreadable_reason"].rows() == [
        ("ok", None),
        ("unreadable", "conflict"),
        ("unreadable", "no_answer"),
        ("unreadable", "empty"),
        ("abstained", None),
        ("ok", None),
    ]
