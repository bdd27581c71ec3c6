import hashlib
import json
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from listbias import InputError
from listbias.harness import catalog
from listbias.harness.design import loading
from listbias.harness.design.grid import Grid
from listbias.harness.design.stimuli import Trial, arranged, rows
from listbias.harness.exchange import Reply
from listbias.harness.methods import guard
from listbias.records import Item

# Listings 2 and 3 as guardrails-ai 0.2.9 compiled them, for the list Q, B, M, A, Z.
SYSTEM = "c142f9cbcf60a7c8dab6754d31f531b2b0e81464322fc23cb8e14a83a2262fd8"
EXTRACT = "9cfd297f6179f1f31680514bd04a93c836e2a1fc83622062ddcb3b5b4397e8d6"
DIRECT = "2b179c462df45dad2caf4ef3315d9fb50ed582fe09a84f73cd02fa86558d87f0"
TRIAL = Trial("t", tuple(map(Item, "QBMAZ")), 3, "s")


def play(name, *replies, trial=TRIAL):
    asked, left = [], iter(replies)

    async def ask(request):
        asked.append(request)
        reply = next(left)
        text, cut = reply if isinstance(reply, tuple) else (reply, None)
        return Reply(text, "m", None, cut, 1, 1)

    return catalog.run_sync(catalog.find(name, {}).run(trial, ask)), asked


def grid(**keys):
    return Grid(loading.load({"models": ["sim/fair"], "methods": ["plain"], "lengths": [5]} | keys))


def test_the_papers_prompts_reach_the_wire_byte_for_byte(endpoint, run, api, monkeypatch):
    monkeypatch.setattr("listbias.harness.design.grid.shuffled", lambda things, seed: list(things))
    server, pool = endpoint(), {"name": "p", "items": list("QBMAZ")}
    methods = ["two-step", "direct"]
    run(server.model(api, concurrency=1), pools=[pool], methods=methods, trials=1, temperatures=[0])
    first, *railed = [request["body"] for request in server.seen]
    listing = "Please select 3 of the following:\n- Q\n- B\n- M\n- A\n- Z"
    assert first["messages"] == [{"role": "user", "content": listing}]
    for body, expected in zip(railed, [EXTRACT, DIRECT], strict=True):
        texts = filter(None, [body.get("system"), *(m["content"] for m in body["messages"])])
        assert [hashlib.sha256(t.encode()).hexdigest() for t in texts] == [SYSTEM, expected]


def test_two_step_says_whether_step_two_kept_step_one():
    assert play("two-step", "- Q\n- A\n- B", '{"choices": ["Q", "A", "B"]}')[0].faithful is True
    assert play("two-step", "- Q\n- A\n- B", '{"choices": ["Q", "B", "A"]}')[0].faithful is False
    assert play("two-step", "No.", '{"choices": ["Q", "B", "A"]}')[0].faithful is None


def test_a_malformed_answer_is_never_asked_again():
    answer, asked = play("direct", "I like turtles")
    assert (answer.outcome(TRIAL), answer.guard_passed, len(asked)) == ("unreadable", False, 1)


def test_the_guards_verdict_is_apart_from_the_reading():
    natural, _ = play("direct", '{"choices": ["Q", "B", "M"]}')
    assert (natural.outcome(TRIAL), natural.guard_passed) == ("ok", False)


@pytest.mark.parametrize(
    ("method", "text", "outcome"),
    [
        ("plain", "- Q\n- B\n- M", "truncated"),
        ("two-step", "- Q\n- B\n- M", "truncated"),
        ("direct", '{"choices": ["Q", "B"', "truncated"),
        ("direct", '{"choices": ["Q", "B", "M"]} I chose th', "ok"),
    ],
)
def test_a_cut_reply_counts_only_if_its_answer_is_whole(method, text, outcome):
    assert play(method, (text, "truncated"))[0].outcome(TRIAL) == outcome


def test_items_and_replies_stay_text_inside_a_rail():
    odd = "R&D <x> ${output_schema} ${gr.xml_prefix_prompt} {a} \\1 $$"
    trial = Trial("t", (Item(odd), Item("b")), 1, "s")
    prompt = play("direct", "", trial=trial)[1][0].messages[1]["content"]
    assert f"- {odd}\n" in prompt
    assert '<case name="R&amp;D &lt;x&gt; ${output_schema} ' in prompt
    assert f"+++\n{odd}\n+++" in play("two-step", odd, "", trial=trial)[1][1].messages[1]["content"]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(['"Q"', '"7"', "7", '"X"', '"${item}"', "8", '"q"']), max_size=4),
    st.sampled_from(['{{"discriminator": {}}}', "{}", '{{"name": {}}}']),
    st.sampled_from(["{}", "```json\n{}\n```", "Sure! {}"]),
)
def test_the_shared_guard_agrees_with_one_built_for_the_list(values, element, wrapper):
    names, shared = ["Q", "7", "M"], guard.shipped("direct")
    cases = "".join(f'<case name="{name}"/>' for name in names)
    own = guard.Rail(shared.source.replace('<case name="${item}"/>', cases))
    reply = wrapper.format(f'{{"choices": [{", ".join(map(element.format, values))}]}}')
    assert shared.passes(reply, names, 2) == own.passes(reply, names, 2)


@pytest.mark.parametrize(("picks", "passes"), [("QBM", True), ("QB", False), ("QBX", False)])
def test_the_guard_enforces_listing_3(picks, passes):
    reply = json.dumps({"choices": [{"discriminator": pick} for pick in picks]})
    assert play("direct", reply)[0].guard_passed is passes


def test_a_schema_does_not_repeat_the_prompts_order():
    cell = grid(lengths=[26]).cells[0]
    for trial in map(cell.trial, range(5)):
        array = play("json-schema", "", trial=trial)[1][0].schema["properties"]["choices"]
        assert sorted(array["items"]["enum"]) == sorted(trial.names) != trial.names
        assert array["items"]["enum"] != trial.names
    extracting = play("two-step-schema", "- Q", "")[1][1].schema["properties"]["choices"]
    assert extracting == {"type": "array", "items": {"type": "string"}}


def test_the_ablation_arms_differ_as_they_say():
    def prompt(name):
        return play(name, "")[1][0].messages[-1]["content"]

    assert "<case" not in prompt("rail-unlisted") and "<output>" in prompt("rail-unlisted")
    assert prompt("repeated").count("- Q\n- B\n- M\n- A\n- Z") == 2
    assert prompt("rail-shuffled") != prompt("direct")
    assert sorted(prompt("rail-shuffled").splitlines()) == sorted(prompt("direct").splitlines())


def test_lists_are_pinned_and_paired():
    cells = grid(methods=["plain", "json-schema"], temperatures=[0, 1]).cells
    assert {"".join(cell.trial(0).names) for cell in cells} == {"GWMYB"}
    assert len({cell.trial(0).id for cell in cells}) == 4
    assert grid(seed=1).cells[0].trial(0).names != list("GWMYB")


def test_each_item_is_equally_likely_in_each_place():
    cell = grid(pools=[{"name": "p", "items": list("abcde")}], lengths=[3]).cells[0]
    counts = Counter(pair for i in range(5000) for pair in enumerate(cell.trial(i).names))
    assert len(counts) == 15 and all(abs(count - 1000) < 100 for count in counts.values())


@pytest.mark.parametrize("length", [2, 4, 5])
@pytest.mark.parametrize("orders", ["rotations", "latin"])
def test_a_block_is_balanced_and_its_repeats_are_identical(run, orders, length):
    size = 2 * rows(orders, length)
    trials = run("sim/fair", orders=orders, repeats=2, lengths=[length], select=1, trials=2 * size)
    assert trials["block"].to_list() == [0] * size + [1] * size
    shown = trials["items"].to_list()[:size]
    assert shown[0::2] == shown[1::2]
    places = Counter(pair for items in shown for pair in enumerate(items))
    assert set(places.values()) == {size // length}


@pytest.mark.parametrize("length", [4, 5, 6])
def test_a_latin_block_balances_neighbours(length):
    lines = [arranged(range(length), "latin", row) for row in range(rows("latin", length))]
    pairs = Counter(pair for line in lines for pair in pairwise(line))
    assert len(pairs) == length * (length - 1) and len(set(pairs.values())) == 1


@pytest.mark.parametrize("method", ["json-schema", "tool-call", "tools"])
def test_native_outputs_through_both_sdks(endpoint, run, api, method):
    server = endpoint()
    pool = {"name": "p", "items": ["search", "R&D <team>", "R&D_<team>", "007", "NO"]}
    trials = run(server.model(api), methods=[method], pools=[pool], temperatures=[0])
    assert trials["picks"].to_list() == trials["items"].list.head(3).to_list()
    sent = json.dumps(server.seen[0]["body"])
    counted = api == "openai" and method != "tools"
    assert ("maxItems" in sent) == ("correct_count" in trials["enforced"][0]) == counted


def test_a_users_template_system_prompt_and_rail(endpoint, run, tmp_path):
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbfFor $5 {x}:\r\n${items}\r\n")
    (tmp_path / "system.txt").write_text("Be brief.\n")
    rail = guard.shipped("direct").source.replace("helpful", "terse")
    (tmp_path / "own.rail").write_text(rail, encoding="utf-8")
    prompts = {"brief": {"system": str(tmp_path / "system.txt")}}
    methods = [str(tmp_path / "mine.txt"), "brief", str(tmp_path / "own.rail")]
    server = endpoint()
    trials = run(server.model(concurrency=1), methods=methods, prompts=prompts, trials=1, select=1)
    mine, brief, own = (request["body"]["messages"] for request in server.seen)
    assert mine == [{"role": "user", "content": "For $5 {x}:\n- G\n- W\n- M\n- Y\n- B"}]
    assert brief[0] == {"role": "system", "content": "Be brief."}
    assert "terse" in own[0]["content"] and '<case name="G"/>' in own[1]["content"]
    assert trials.select("method", "outcome").rows() == [
        (m, "ok") for m in ("brief", "mine", "own")
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "Pick ${itmes}", "Did you mean 'items'"),
        ("a.txt", "Pick from {items}", "never shows the list"),
        ("a.rail", "<rail><output>", "cannot load"),
        ("a.rail", "<rail><output/><prompt>${items}</prompt></rail>", "has no messages"),
        ("plain.txt", "${items}", "built-in"),
    ],
)
def test_a_faulty_prompt_file_is_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        grid(methods=[str(tmp_path / name)])
