"""`check`, against imitations of the services."""

import json

import pytest

import listbias
from listbias.cli import main
from listbias.harness.mock.simulated import SimulatedBackend
from listbias.workflows.check import check

ABOUT = "Looks up one record in the archive of the company, and returns all of its many fields"


def problems(found):
    return {finding.topic: finding.text for finding in found.problems}


def test_each_problem_has_its_remedy_and_the_remedies_work(endpoint):
    server = endpoint(like="openai")
    grid = {"methods": ["plain", "tools"], "temperatures": [0, 1], "lengths": [5]}
    found = problems(check(grid | {"models": [server.model(max_tokens=100)]}))
    assert found.keys() == {"temperature", "tools", "method plain"} and len(server.seen) < 12
    assert '["default"]' in found["temperature"] and 'api = "responses"' in found["tools"]
    assert "Raise `max_tokens`" in found["method plain"]
    mended = server.model(api="responses", temperatures=["default"], max_tokens=4000)
    assert not check(grid | {"models": [mended]}).problems


def test_the_cost_is_that_of_the_run_with_its_reasoning(endpoint, run):
    model = endpoint(like="gemini").model("gemini", price={"input": 1, "output": 4})
    grid = {"methods": ["plain", "json-schema+notice"], "lengths": [5, 20], "trials": 5}
    found, planned = (tool(grid | {"models": [model]}) for tool in (check, listbias.plan))
    paid = run(model, **grid)["cost"].sum()
    assert (
        found.models["gemini/m"].cost == pytest.approx(paid, rel=0.05) and planned.cost < paid / 3
    )


def test_the_cost_is_that_of_the_tier_that_serves_the_calls(endpoint, monkeypatch):
    class Tiered(SimulatedBackend):
        tier = "default"

        def answer(self, *asked):
            return json.dumps(json.loads(super().answer(*asked)) | {"service_tier": self.tier})

    server = endpoint(answers=(answers := Tiered("first")))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    standard = check("openai/gpt-5").models["openai/gpt-5"].cost
    answers.tier = "priority"
    assert check("openai/gpt-5").models["openai/gpt-5"].cost == pytest.approx(2 * standard)
    assert standard > 0


@pytest.mark.parametrize("like", ["ollama", "llamacpp"])
def test_the_one_case_that_is_too_long_is_found(endpoint, like):
    cases = [{"id": str(i), "prompt": f"Question {i}", "items": ["yes", "no"]} for i in range(30)]
    model = endpoint(like=like).model(like)
    assert "arrives whole" in check(model, lists=cases).findings[-1].text
    cases[17]["prompt"] = "\n".join([ABOUT] * 250)
    [text] = problems(check(model, lists=cases)).values()
    assert "longer context length" in text


def test_one_model_without_a_key_does_not_hide_the_others(endpoint):
    server = endpoint()
    keyless = server.model(label="keyless", api_key_env="NO_SUCH_KEY")
    found = check({"models": [keyless, server.model()], "methods": ["plain"]})
    [problem] = found.problems
    assert (problem.model, list(found.models)) == ("keyless", ["openai/m"])
    assert "NO_SUCH_KEY" in problem.text


def test_the_command(endpoint, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["check", "anthropic/m", "--base-url", endpoint(like="anthropic").url]
    assert main([*command, "--method", "tools"]) == 1
    assert "--set tool_choice=auto" in capsys.readouterr().out
    assert main([*command, "--method", "tools", "--set", "tool_choice=auto", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["models"]["anthropic/m"]["trials"] == 100
    assert not list(tmp_path.iterdir())
