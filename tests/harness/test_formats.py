"""Lists as users show them: formats, labels, their own prompts, ties and pinned items."""

import json
import math
from collections import Counter

import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias import InputError
from listbias.cli import main
from listbias.harness.design.stimuli import Trial, Wording
from listbias.harness.methods import priors
from listbias.harness.methods.formats import FORMATS
from listbias.records import Item

FRUIT = {"name": "fruit", "items": ["pear", "fig", "plum", "kiwi"]}
ONE = {"pools": [FRUIT], "lengths": [4], "select": 1}
JUDGE = "Q: ${prompt}\nOutput (a): ${item1}\nOutput (b): ${item2}\nBetter, for $5 {sic}?"
LABELS = ["Output (a)", "Output (b)"]
PAIRS = [
    {"prompt": f"Q{i}", "items": [f"good {i}", f"bad {i}"], "correct": f"good {i}"}
    for i in range(4)
]


def saying(reply):
    async def script(count, request):
        asked = (await request.json())["messages"][-1]["content"]
        message = {"content": reply(asked) if callable(reply) else reply}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

    return script


@pytest.mark.parametrize(
    ("format", "shown", "reply"),
    [
        ("bullets", "- pear\n- fig\n- plum\n- kiwi", "fig"),
        ("lettered", "A. pear\nB. fig\nC. plum\nD. kiwi", "B"),
        ("numbered", "1. pear\n2. fig\n3. plum\n4. kiwi", "2"),
        ("bracketed", "[1] pear\n[2] fig\n[3] plum\n[4] kiwi", "[2]"),
        ("lettered", "A. pear\nB. fig\nC. plum\nD. kiwi", "I choose fig."),
        ("inline", "pear, fig, plum, kiwi", "fig"),
        ("json", '["pear", "fig", "plum", "kiwi"]', "fig"),
    ],
)
def test_each_format_is_shown_and_read_back_as_items(endpoint, run, format, shown, reply):
    server = endpoint(saying(reply))
    trials = run(server.model(), formats=[format], orders="given", trials=1, **ONE)
    assert server.seen[0]["body"]["messages"][0]["content"].partition("\n")[2] == shown
    assert trials.select("format", "picks").row(0) == (format, ["fig"])


def test_letters_go_on_past_z():
    assert FORMATS["lettered"].labels(703)[25:28] == ("Z", "AA", "AB")
    assert len(set(FORMATS["lettered"].labels(1000))) == 1000


def test_every_method_answers_by_label_and_a_new_format_keeps_the_old_ids(run):
    methods = ["plain+vote", "two-step", "direct", "json-schema", "tool-call", "repeated"]
    keys = ONE | {"methods": methods, "select": 2, "trials": 2}
    before = run("sim/first", **keys)
    both = run("sim/first", formats=["bullets", "lettered"], **keys)
    assert both.filter(format="bullets").equals(before) and set(both["outcome"]) == {"ok"}
    for items, picks in both.filter(pl.col("method") != methods[0])["items", "picks"].rows():
        assert picks == items[:2]


def test_shuffled_labels_part_a_label_from_its_place(endpoint, run):
    server = endpoint(saying("A"))
    trials = run(server.model(), formats="lettered", shuffled_labels=True, trials=60, **ONE)
    rows = trials["items", "labels", "picks"].rows()
    assert all(picks == [items[labels.index("A")]] for items, labels, picks in rows)
    assert min(Counter(labels.index("A") for _, labels, _ in rows).values()) > 5
    with pytest.raises(InputError, match="`shuffled_labels` was True"):
        run(server.model(), formats="lettered", **ONE)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"formats": ["lettered"]}, "could mean the item 'A' or that label"),
        ({"formats": ["bracketed"], "pools": ["numbers"]}, "could mean the item '1'"),
        ({"formats": ["leterd"]}, "Did you mean 'lettered'"),
        ({"shuffled_labels": True}, "no labels to shuffle"),
        ({"formats": ["json"], "methods": ["tools"]}, "offers tools, not a list"),
        ({"template": "${item1} or ${item2}?"}, "must place each of 5 items"),
        ({"labels": ["left", "right"]}, "2 labels for 5 items"),
        ({"answer": r"\w+"}, "in a group"),
        ({"answer": "[[("}, "not a regular expression"),
        ({"method": "twostep"}, "Did you mean 'two-step'"),
        ({"system": "missing.txt"}, "missing.txt"),
    ],
)
@pytest.mark.filterwarnings("ignore:Possible nested set")
def test_what_cannot_be_shown_or_read_is_refused(run, keys, message):
    if keys.keys() & {"template", "labels", "answer", "method", "system"}:
        keys = {"methods": ["mine"], "prompts": {"mine": keys}}
    with pytest.raises(InputError, match=message):
        run("sim/fair", **keys)


def test_a_few_cases_whose_items_look_like_labels_are_left_out(caplog, tmp_path):
    cases = [{"prompt": f"Q{i}", "items": ["x", "y" if i else "B"]} for i in range(20)]
    found = listbias.audit(cases, "sim/fair", format="lettered", trials=4, out=tmp_path)
    assert found.cases == 19 and "Left out: 1 such" in caplog.text


@pytest.mark.parametrize("method", ["plain", "two-step", "direct", "json-schema", "tools"])
def test_a_system_prompt_and_a_template_reword_any_method(endpoint, run, method):
    server = endpoint(None if method == "tools" else saying('{"choices": ["fig"]}'))
    own = {"method": method, "system": "Be brief.", "template": "Mine.\n${request}"}
    trials = run(server.model(), methods=["mine"], prompts={"mine": own}, trials=1, **ONE)
    system, asked = (message["content"] for message in server.seen[0]["body"]["messages"])
    assert system.startswith("Be brief.") and "Mine.\nPlease" in asked
    assert trials["outcome"][0] == "ok" and "Mine." not in str(server.seen[1:])


def test_a_judges_prompt_runs_as_written_and_a_new_pattern_is_free(endpoint, tmp_path):
    def judge(asked):
        better = "a" if "(a): good" in asked else "b"
        verdict = "tie" if "Q0" in asked else better
        return f"Verdict: a, I thought. Output (b) is long.\nVerdict: {verdict}"

    server = endpoint(saying(judge))
    (template := tmp_path / "judge.txt").write_text(JUDGE)
    (cases := tmp_path / "pairs.json").write_text(json.dumps(PAIRS))
    command = ["audit", str(cases), "--model", "openai/m", "--base-url", f"{server.url}/v1"]
    command += ["--method", str(template), "--label", LABELS[0], "--label", LABELS[1]]
    command += ["--system", "You judge.", "--abstain", "tie", "--trials", "16"]
    command += ["--set", "params.seed=3", "--set", "max_tokens=9", "--out", str(tmp_path / "run")]

    def outcomes(pattern, status):
        assert main([*command, "--reuse", "--answer", pattern]) == status
        trials = pl.read_parquet(tmp_path / "run" / "trials.parquet")
        return {(o, p and p[0][:3]) for o, p in trials["outcome", "picks"].rows()}

    assert outcomes(r"Winner: (\w+)", 1) == {("unreadable", None)}
    assert outcomes(r"Verdict: (\w+)", 0) == {("ok", "goo"), ("abstained", None)}
    assert len(server.seen) == 16 + 4  # the trials, and each case in the order as given
    bodies = [request["body"] for request in server.seen]
    assert (bodies[0]["seed"], bodies[0]["max_completion_tokens"]) == (3, 9)
    assert {body["messages"][1]["content"] for body in bodies} <= {
        f"Q: Q{i}\nOutput (a): {a} {i}\nOutput (b): {b} {i}\nBetter, for $5 {{sic}}?"
        for i in range(4)
        for a, b in (("good", "bad"), ("bad", "good"))
    }


@pytest.mark.parametrize("orders", ["random", "rotations", "latin"])
def test_a_pinned_item_keeps_its_place_under_every_order_and_remedy(
    endpoint, run, tmp_path, orders
):
    server = endpoint()
    (file := tmp_path / "list.txt").write_text("a\nb\nc\nd\ne\nNone of these\n")
    pool = {"file": file, "pinned": "None of these"}
    methods = ["plain", "plain+shuffle", "plain+vote"]
    trials = run(server.model(), pools=[pool], lengths=[4, 6], methods=methods, orders=orders)
    asked = [request["body"]["messages"][0]["content"] for request in server.seen]
    assert all(text.endswith("\n- None of these") for text in asked) and len(set(asked)) > 12
    assert trials["pinned"].to_list() == [["None of these"]] * 36


@pytest.mark.parametrize(
    ("labels", "pattern", "before", "after"),
    [
        ("AB", None, "<think>A or B? A, surely.</think>Answer:", ""),
        (LABELS, r"\((\w)\) is better", "Output (a) is short. So Output (", ") is better."),
    ],
)
def test_a_labels_chance_is_read_at_the_answer(labels, pattern, before, after):
    def token(text, tops=()):
        tops = [{"token": t, "logprob": logprob} for t, logprob in tops]
        return {"token": text, "logprob": math.log(0.75) if tops else None, "top_logprobs": tops}

    first, second = ("a", "b") if pattern else (" A", " B")
    answer = token(second, [(first, math.log(0.25)), ("x", None), ("y", -9999)])
    items = Item("pear"), Item("fig")
    trial = Trial("", items, 1, "", labels=tuple(labels), wording=Wording(answer=pattern))
    found = priors.chances([token(before), answer, token(after)], trial)
    assert found == pytest.approx({"pear": 0.25, "fig": 0.75})


def test_select_takes_a_format_and_a_system_prompt(endpoint):
    server = endpoint(saying("The answer is (C)."))
    options = {"model": server.model(), "remedy": None, "format": "lettered"}
    assert listbias.select(FRUIT["items"], system="Be brief.", **options).picks == ["plum"]
    assert server.seen[0]["body"]["messages"][0] == {"role": "system", "content": "Be brief."}
    with pytest.raises(InputError, match="looks like a label"):
        listbias.select(["b", "x"], **options)
