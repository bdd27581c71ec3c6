"""Stored prompts that say `constrained`, which is now `method = "json-schema"`."""

import json
from importlib.resources import files

import pytest

import listbias

RAIL = files("listbias.rails").joinpath("direct.rail").read_text("utf-8")
STORED = {"constrained": True, "method": None}


@pytest.mark.parametrize("text", [{"template": "Pick ${select}:\n${items}"}, {"rail": RAIL}])
def test_a_stored_constrained_prompt_resumes_with_its_ids(run, tmp_path, text):
    before = run("sim/fair", methods=["mine"], prompts={"mine": text | {"method": "json-schema"}})
    path = tmp_path / "run/run.json"
    manifest = json.loads(path.read_text())
    manifest["experiment"]["prompts"]["mine"] |= STORED
    path.write_text(json.dumps(manifest))
    listbias.run(tmp_path / "run", trials=8, report=False, progress=False)
    after = listbias.load(tmp_path / "run")
    assert after.height == 8 and set(before["trial_id"]) < set(after["trial_id"])
    assert after["enforced"].list.len().min() == 2


def test_a_stored_constrained_recommendation_still_sends_its_schema(endpoint, tmp_path):
    server, path = endpoint(), tmp_path / "recommendation.json"
    stored = {"format": 2, "remedy": None, "method": "mine", "model": server.model()}
    path.write_text(json.dumps(stored | {"prompts": {"mine": STORED}}))
    listbias.select(["a", "b"], remedy=path)
    assert [request["body"]["response_format"]["type"] for request in server.seen] == [
        "json_schema"
    ]
