"""A real pydantic-ai agent is recorded, audited and remedied, and only its base URL changes.

`make test-agent` makes the agent's environment, and names its Python in AGENT_PYTHON.
"""

import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from statistics import mean

import pytest
from proxy_upstream import KEY, FakeUpstream, says, tool_names

import listbias

AGENT = Path(__file__).parents[2] / "examples" / "agent.py"
TOPICS = ["order", "invoice", "refund", "shipment"] * 15
QUESTIONS = [f"Where is my {topic} {number}?" for number, topic in enumerate(TOPICS)]

pytestmark = pytest.mark.skipif("AGENT_PYTHON" not in os.environ, reason="see make test-agent")


def biased(body):
    """It calls the right tool, unless `search_help` comes first."""
    last = body["messages"][-1]
    if last["role"] == "tool":
        return says(last["content"])
    topic, number = re.search(r"my (\w+) (\d+)", last["content"]).groups()
    call = f"get_{topic}", json.dumps({"number": int(number)})
    if tool_names(body)[0] == "search_help":
        call = "search_help", json.dumps({"query": topic})
    return replace(says(), tool_calls=[call])


def share_right(url):
    environment = os.environ | {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}
    environment.pop("PYTHONPATH", None)
    command = [os.environ["AGENT_PYTHON"], AGENT]
    said = subprocess.check_output(command, input="\n".join(QUESTIONS), env=environment, text=True)
    tools = [line.partition(":")[0] for line in said.splitlines()]
    return mean(tool == f"get_{topic}" for tool, topic in zip(tools, TOPICS, strict=True))


def test_record_audit_fix_and_deploy(tmp_path):
    log = tmp_path / "requests.jsonl"
    options = {"model": "openai/gpt-4o-mini", "progress": False}
    with FakeUpstream(biased) as upstream:
        direct = f"{upstream.url}/v1"
        with listbias.proxy(direct, record=log) as proxy:
            assert share_right(proxy.url) == 0
        assert [body["stream"] for body in upstream.bodies] == [True] * 120
        assert upstream.requests[0].headers["X-Stainless-Package-Version"].startswith("3.")

        before = listbias.audit(log, base_url=direct, out=tmp_path / "before", **options)
        # Half of the requests call a tool, and one order in five has `search_help` first.
        flips = before.flips_between_orders
        assert flips.low < 0.5 * 2 * 0.2 * 0.8 < flips.high

        listbias.fix(log, base_url=direct, out=tmp_path / "fix", **options)
        with listbias.proxy(direct, remedy=tmp_path / "fix" / "recommendation.json") as proxy:
            assert share_right(proxy.url) == 1
            after = listbias.audit(
                log, base_url=f"{proxy.url}/v1", out=tmp_path / "after", **options
            )
        assert (after.cases_compared, after.cases_flipped) == (120, 0)
