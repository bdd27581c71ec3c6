"""`audit` and `fix` on the requests that a user really sends."""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from aiohttp import web
from made_requests import MAKERS, TOOLS, Planted, chat, names, text_request, write_log

import listbias
from listbias.cli import main

AGENT_REQUESTS = Path(__file__).parents[3] / "shared/cases/agent-requests.jsonl"
FRUIT = ["apple", "brick", "chair", "drum"]


@pytest.fixture
def audit(endpoint, tmp_path):
    """Audits some entries against a planted server. Gives the result and the bodies received."""

    def go(entries, choose, api="openai", cut=None, script=None, model=(), **options):
        server = endpoint(script, Planted(choose, cut))
        table = server.model("anthropic" if api == "anthropic" else "openai", **dict(model))
        log = entries if isinstance(entries, Path) else write_log(tmp_path / "log.jsonl", entries)
        result = listbias.audit(log, table, out=tmp_path / "run", progress=False, **options)
        return result, [request["body"] for request in server.seen]

    return go


def first(body):
    return names(body)[:1]


def steady(body):
    return ["refund"]


def without_order(body):
    kept = {k: v for k, v in body.items() if k not in ("model", "stream", "stream_options")}
    return json.dumps(kept | {"tools": sorted(map(json.dumps, body["tools"]))})


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize("api", MAKERS)
def test_each_body_sent_is_a_recorded_one_in_another_order(audit, api):
    recorded = [MAKERS[api](f"question {n} \u00e9", after_result=n % 2) for n in range(6)]
    result, sent = audit(recorded, first, api, trials=60)
    assert set(map(without_order, sent)) == set(map(without_order, recorded))
    assert {body["model"] for body in sent} == {"m"}
    assert not any(body.get("stream") or "stream_options" in body for body in sent)
    assert len({tuple(names(body)) for body in sent}) > 10
    assert (result.traffic.api, result.cases, result.accuracy) == (api, 6, None)


@pytest.mark.skipif(not AGENT_REQUESTS.exists(), reason="the shared cases are absent")
def test_the_requests_of_a_pydantic_ai_agent_go_out_whole(audit):
    recorded = [json.loads(line) for line in AGENT_REQUESTS.read_text().splitlines()]
    result, sent = audit(AGENT_REQUESTS, first, trials=80)
    assert set(map(without_order, sent)) == set(map(without_order, recorded))
    assert holds(result.flips_between_orders, 29 / 30)


def test_only_what_is_set_changes_and_no_preset_sampler_is_added(endpoint, tmp_path):
    server = endpoint(None, Planted(steady))
    body = chat("q") | {"max_completion_tokens": 9}
    model = server.model("llamacpp", max_tokens=77, params={"seed": 4})
    listbias.audit([body], model, trials=4, temperature=1, out=tmp_path, progress=False)
    changed = body | {"max_completion_tokens": 77, "temperature": 1.0, "seed": 4}
    assert {without_order(request["body"]) for request in server.seen} == {without_order(changed)}


@pytest.mark.parametrize("api", MAKERS)
def test_a_bias_only_after_a_tool_result_is_measured(audit, api):
    log = [MAKERS[api](f"q{n}", after_result=n % 3 == 0) for n in range(30)]
    result, _ = audit(
        log, lambda b: first(b) if "RESULT" in str(b) else steady(b), api, max_flips=0.1
    )
    assert holds(result.flips_between_orders, 18 / 23 / 3)
    assert result.verdict == "fail"
    assert all(int(flipped.case) % 3 == 1 for flipped in result.most_flipped)


@pytest.mark.parametrize("api", MAKERS)
def test_a_bias_only_without_the_system_role_is_not_invented(audit, api):
    def choose(body):
        has_system = body.get("system") or body.get("instructions") or "'system'" in str(body)
        return steady(body) if has_system else first(body)

    result, _ = audit([MAKERS[api](f"q{n}") for n in range(9)], choose, api, max_flips=0.1)
    assert (result.verdict, result.flips_between_orders.value) == ("pass", 0)


def test_changes_of_arguments_are_counted_apart(audit):
    def choose(body):
        keys = [("q", names(body)[0]), ("n", 1)]
        return [("refund", json.dumps(dict(keys[:: 1 if names(body)[1] > "h" else -1])))]

    result, _ = audit([chat(f"q{n}") for n in range(9)], choose, max_flips=0.1)
    assert (result.verdict, result.flips_between_orders.value) == ("pass", 0)
    assert holds(result.argument_changes.between_orders, 18 / 23)
    assert result.argument_changes.between_repeats.value == 0


@pytest.mark.parametrize("api", MAKERS)
def test_whether_a_tool_is_called_at_all_is_a_flip(audit, api):
    def choose(body):
        return ["refund"] if names(body).index("refund") < 2 else "I cannot help."

    result, _ = audit([MAKERS[api](f"q{n}") for n in range(9)], choose, api, max_flips=0.2)
    assert holds(result.flips_between_orders, 12 / 23)
    assert (result.verdict, result.unusable, result.abstained) == ("fail", {}, 0)
    [confusion] = result.confusions
    assert confusion.tools == (("refund",), ())
    assert [reply.text for reply in confusion.example.replies] == ["refund({})", "I cannot help."]


def test_parallel_calls_in_the_order_of_the_list_are_one_answer(audit):
    def choose(body):
        return [name for name in names(body) if name.startswith("get")] * 2

    result, _ = audit([chat(f"q{n}") for n in range(9)], choose, trials=300)
    assert (result.flips_between_orders.value, result.unusable) == (0, {})
    assert result.argument_changes.between_orders.value == 0
    assert result.verdicts["position"] != "found"
    summary = listbias.analyze(result.run).summary
    assert summary["consistency", "correct_count"].row(0) == (1, 1)


def test_the_confused_pair_is_named_and_repeated_requests_weigh_as_traffic(audit):
    def choose(body):
        rivals = [name for name in names(body) if name.endswith("order")]
        return rivals[:1] if "where" in str(body) else ["refund"]

    log = [chat("where is it")] * 80 + [chat(f"refund {n}") for n in range(20)]
    result, _ = audit(log, choose, trials=600)
    assert holds(result.flips_between_orders, 0.8 * 12 / 23)
    assert [confusion.tools for confusion in result.confusions] == [
        (("get_order",), ("search_order",))
    ]
    assert result.confusions[0].share == pytest.approx(result.flips_between_orders.value, abs=0.02)
    assert [flipped.prompt for flipped in result.most_flipped] == ["where is it"]


def logged(number):
    call = {"function": {"name": TOOLS[0], "arguments": "{}"}}
    response = {"choices": [{"message": {"tool_calls": [call]}}]}
    return {"request": chat(f"q{number}"), "response": response, "wanted": "refund"}


@pytest.mark.parametrize(
    ("column", "accuracy"),
    [(None, None), ("wanted", 1), ("response.choices.0.message.tool_calls", 0)],
)
def test_a_logged_reply_is_a_right_answer_only_if_named(audit, column, accuracy):
    columns = {"correct": column} if column else None
    result, _ = audit(map(logged, range(5)), steady, trials=20, columns=columns)
    assert (result.accuracy and result.accuracy.value) == accuracy


def test_no_call_is_not_a_right_answer(audit):
    log = map(logged, range(5))
    result, _ = audit(log, lambda body: "Hello.", trials=20, columns={"correct": "wanted"})
    assert (result.accuracy.value, result.accuracy_given.value, result.no_call) == (0, 0, 1)


def test_unsafe_requests_are_never_sent_and_credentials_reach_no_file(audit, tmp_path):
    make, key = MAKERS["responses"], "sk-proj-" + "a1B2" * 10
    mcp = {"type": "mcp", "server_url": "https://example.com", "authorization": "hunter2hunter2"}
    unsafe = [
        make("UNSAFE") | more
        for more in (
            {"tools": [*make("")["tools"], mcp]},
            {"tools": [*make("")["tools"], {"type": "a_tool_of_next_year"}]},
            {"conversation": "conv_1"},
            {"previous_response_id": "resp_1"},
            {"background": True},
        )
    ]
    safe = [make(f"My key is {key}"), make("q") | {"api_key": "hunter2hunter2"}]
    result, sent = audit([*unsafe, *safe], steady, "responses", trials=20)
    assert "UNSAFE" not in str(sent)
    assert (result.cases, sum(result.traffic.left_out.values())) == (2, 5)
    saved = (tmp_path / "run/run.json").read_text() + result.to_json()
    saved += "".join(pl.read_parquet(path).write_json() for path in tmp_path.rglob("*.parquet"))
    assert key not in saved
    assert "hunter2" not in saved


def test_a_few_requests_that_the_server_rejects_do_not_block_the_verdict(audit):
    async def reject(_, request):
        if b"BROKEN" in await request.read():
            return web.json_response({"error": {"message": "context length exceeded"}}, status=400)

    log = [chat("BROKEN" if n % 10 == 0 else f"q{n}") for n in range(60)]
    result, _ = audit(log, steady, script=reject, max_flips=0.1)
    assert result.verdict == "pass"
    assert set(result.unusable) == {"error"}
    with pytest.raises(listbias.Stopped, match="context length"):
        audit([chat("BROKEN")] * 3 + [chat("q")], steady, script=reject, trials=20)


def test_an_audit_replays_and_its_budget_counts_the_bodys_own_limit(audit, tmp_path):
    log = [chat(f"q{n}") | {"max_tokens": 100_000} for n in range(5)]
    result, _ = audit(log, first, trials=30)
    again = listbias.audit(
        tmp_path / "log.jsonl", "openai/m", trials=30, replay=result.run, out=tmp_path / "again"
    )
    assert again.flips_between_orders == result.flips_between_orders
    with pytest.raises(listbias.Stopped, match="budget"):
        audit(log, first, model={"price": {"input": 1, "output": 10}}, budget=0.5)


def lettered(number):
    options = "\n".join(f"{label}. {name}" for label, name in zip("ABCD", FRUIT, strict=True))
    return text_request(f"Which can be eaten ({number})?\n{options}\nAnswer:", max_tokens=1)


def label_of_apple(body):
    return re.search(r"(\w)\. apple", body["messages"][-1]["content"])[1]


@pytest.mark.parametrize(("choose", "flips"), [(label_of_apple, 0), (lambda body: "A", 18 / 23)])
def test_a_lettered_list_moves_under_its_labels(audit, choose, flips):
    result, sent = audit(map(lettered, range(8)), choose, cut="truncated", trials=120)
    assert holds(result.flips_between_orders, flips)
    assert result.unusable == {}
    for body in sent:
        _, *lines, tail = body["messages"][0]["content"].split("\n")
        assert ([line[0] for line in lines], tail) == (list("ABCD"), "Answer:")
        assert sorted(line[3:] for line in lines) == FRUIT


def rank_gpt(number):
    messages = [{"role": "user", "content": f"I will provide you with 4 passages. Query {number}"}]
    for label, name in enumerate(FRUIT, 1):
        messages.append({"role": "assistant", "content": "Okay."})
        messages.append({"role": "user", "content": f"[{label}] About the {name}."})
    messages.append({"role": "assistant", "content": "Received passage [4]."})
    messages.append({"role": "user", "content": "Rank them, as in [1] > [2]. Say nothing else."})
    return {"model": "old", "messages": messages}


def by_content(body):
    shown = re.findall(r"(\[\d\]) About the (\w+)", str(body))
    return " > ".join(label for label, _ in sorted(shown, key=lambda pair: pair[1]))


@pytest.mark.parametrize(
    ("choose", "verdict"), [(by_content, "pass"), (lambda body: "[1] > [2] > [3] > [4]", "fail")]
)
def test_a_ranking_is_compared_in_its_order(audit, choose, verdict):
    result, _ = audit(map(rank_gpt, range(8)), choose, max_flips=0.1)
    assert (result.verdict, result.unusable) == (verdict, {})


def test_a_function_is_given_the_reordered_request(tmp_path):
    result = listbias.audit([chat("q")], lambda items, request: names(request)[:1], trials=80)
    assert holds(result.flips_between_orders, 18 / 23)


@pytest.mark.parametrize("option", [{"system": "Hi"}, {"method": "plain"}, {"format": "lettered"}])
def test_a_stand_in_for_the_request_is_refused(option):
    with pytest.raises(listbias.InputError, match=f"--{next(iter(option))}"):
        listbias.audit([chat("q"), chat("r")], "sim/fair", **option)


def test_fix_votes_on_whole_answers_and_sends_only_recorded_bodies(endpoint, tmp_path):
    def choose(body):
        return ["refund"] if names(body)[0] == "refund" else "Nothing to do."

    server, log = endpoint(None, Planted(choose)), [chat(f"q{n}") for n in range(60)]
    result = listbias.fix(log, server.model(), out=tmp_path, progress=False)
    assert (result.remedy, result.order) == ("vote", None)
    assert result.checking["flip_rate"][1] == 0
    assert {without_order(r["body"]) for r in server.seen} == set(map(without_order, log))


def test_a_tool_that_is_often_right_is_no_favourite_to_be_put_last(tmp_path):
    def choose(items, request):
        """The right tool, unless it is among the last two."""
        wanted = request["messages"][-1]["content"].split()[0]
        return [wanted if wanted in items[:2] else items[0]]

    wanted = ["refund"] * 60 + ["search_order"] * 30
    log = [{"body": chat(f"{tool} {n}"), "answer": tool} for n, tool in enumerate(wanted)]
    result = listbias.fix(
        log, choose, columns={"correct": "answer"}, remedies="reorder", out=tmp_path, progress=False
    )
    assert result.order[:2] == ["refund", "search_order"]
    assert result.checking["accuracy_given"].to_list() == [0, 1]


def test_fix_prints_and_saves_a_winning_order(endpoint, tmp_path, capsys):
    def choose(body):
        """`search_order` is taken from the first half of the list, whatever was asked."""
        wanted = body["messages"][-1]["content"].split()[0]
        return ["search_order" if "search_order" in names(body)[:3] else wanted]

    server = endpoint(None, Planted(choose))
    wanted = [TOOLS[number % 4] for number in range(90)]
    log = [{"body": chat(f"{tool} {n}"), "answer": tool} for n, tool in enumerate(wanted)]
    flags = ["--base-url", f"{server.url}/v1", "--column", "correct=answer", "--out", str(tmp_path)]
    path = write_log(tmp_path.with_suffix(".jsonl"), log)
    assert main(["fix", str(path), "--model", "openai/m", *flags]) == 0
    saved = json.loads((tmp_path / "recommendation.json").read_text())
    assert (saved["remedy"], saved["order"][-1], saved["list"]) == (
        "reorder",
        "search_order",
        "tools",
    )
    assert json.dumps(saved["order"]) in map(str.strip, capsys.readouterr().out.splitlines())


def test_an_audit_of_requests_is_a_baseline_and_resumes_from_its_folder(audit, endpoint, tmp_path):
    log = [chat(f"q{n}") for n in range(40)]
    before, _ = audit(log, steady, trials=120)
    for name, choose, verdict in (("same", steady, "pass"), ("worse", first, "fail")):
        model = endpoint(None, Planted(choose)).model()
        after = listbias.audit(log[::-1], model, baseline=before.run, out=tmp_path / name)
        assert after.verdict == verdict
    flags = ["--replay", str(before.run), "--out", str(tmp_path / "again"), "--no-report"]
    assert main(["run", str(before.run), *flags]) == 0
