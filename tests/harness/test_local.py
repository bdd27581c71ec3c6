"""`hf/` models in runs and in a Selector: a real one from the hub, and tiny random ones."""

import json
import threading
from itertools import permutations

import polars as pl
import pytest
import tiny_models

import listbias
from listbias.harness.providers.local import engine, forward

EXACT = ["exact_primacy", "exact_picks", "exact_unwalked"]
SCORED = [
    "separate",
    "separate+contrast",
    "average",
    "contrast:1",
    "average+contrast",
    "blend",
    "letters",
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return tiny_models.saved(tmp_path_factory.mktemp("llama"))


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each forward pass."""
    sizes, usual = [], forward._ForwardPasses.forward

    def counted(self, tokens, **options):
        sizes.append(len(tokens))
        return usual(self, tokens, **options)

    monkeypatch.setattr(forward._ForwardPasses, "forward", counted)
    return sizes


def test_a_real_model_tells_a_fruit_from_a_tool():
    options = {"model": f"hf/{tiny_models.REAL}", "prompt": "Name a fruit.", "seed": 0}
    chosen = listbias.select(["hammer", "apple"], remedy="separate+contrast", **options)
    assert (chosen.picks, chosen.calls, chosen.tied) == (["apple"], 2, [])
    assert chosen.scores["apple"] > 0.9 and sum(chosen.scores.values()) == pytest.approx(1)


def test_samples_scores_and_exact_values_replay_trial_for_trial(run, tiny, tmp_path):
    methods = ["json-schema", "json-line-schema", *(f"json-schema+{name}" for name in SCORED)]
    keys = {"methods": methods, "temperatures": [0, 1], "trials": 2, "exact": True}
    live = run(tiny, **keys)
    assert set(live["outcome"]) <= {"ok", "duplicate"} and not live["simulated"].any()
    assert set(live.drop_nulls(EXACT)["method"]) == set(methods[:2])
    assert run(tiny, out="again", options={"replay": tmp_path / "run"}, **keys).equals(live)


def test_exact_can_be_set_later_and_changes_no_id_or_sample(run, tiny, tmp_path):
    keys = {"methods": ["json-schema"], "temperatures": [1], "trials": 3}
    sampled, later = run(tiny, **keys), run(tiny, exact=True, **keys)
    at_once = run(tiny, out="at-once", exact=True, **keys)
    assert sampled["exact_primacy"].is_null().all()
    for trials in (later, at_once):
        assert trials.select("trial_id", "picks").equals(sampled.select("trial_id", "picks"))
    assert list(later["exact_primacy"]) == pytest.approx(list(at_once["exact_primacy"]), rel=1e-3)
    replayed = run(tiny, out="again", exact=True, options={"replay": tmp_path / "run"}, **keys)
    assert replayed.equals(later)


def test_a_models_temporary_path_decides_no_sample(run, tmp_path_factory):
    """As `conftest.py` arranges, so that the tests here draw the same samples every time."""
    models = [tiny_models.saved(tmp_path_factory.mktemp("twin")) for _ in range(2)]
    keys = {"methods": ["json-schema"], "temperatures": [1], "trials": 3}
    one, other = (run(model, out=f"run-{n}", **keys) for n, model in enumerate(models))
    assert one.select("trial_id", "picks").equals(other.select("trial_id", "picks"))


def test_exact_values_are_what_sampling_finds_under_labels_and_a_shuffle(run, tiny):
    keys = {"methods": ["json-schema+shuffle"], "formats": ["lettered"], "pools": ["numbers"]}
    trials = run(tiny, **keys, lengths=[3], select=1, temperatures=[0, 0.5], trials=60, exact=True)
    place = [row["items"].index(row["picks"][0]) for row in trials.iter_rows(named=True)]
    trials = trials.with_columns(
        drawn=pl.col("exact_picks").list.get(pl.Series(place)),
        due=pl.col("exact_picks").list.eval(pl.element() ** 2).list.sum(),
    )
    assert trials.filter(temperature=0)["drawn"].min() == 1
    warm = trials.filter(temperature=0.5)
    assert warm["drawn"].mean() == pytest.approx(warm["due"].mean(), abs=0.08)


def test_a_folder_replays_its_earlier_cells_with_or_without_exact(run, tiny, tmp_path):
    run(tiny, methods=["json-schema+vote"], trials=1)
    whole = run(tiny, methods=["json-schema"], trials=1, exact=True)
    listbias.run(tmp_path / "run", tmp_path / "again", replay=tmp_path / "run", report=False)
    assert pl.read_parquet(tmp_path / "again" / "trials.parquet").equals(whole)


def test_fix_tunes_the_strength_on_the_tuning_slice_and_saves_it(tiny, tmp_path):
    """The right answers are those that one strength gives, so that strength must win."""
    options = {"model": tiny, "temperature": 0}
    cases = [{"prompt": f"Case {i}", "items": [f"{i}", "red", f"a {i + 1}"]} for i in range(45)]
    with listbias.Selector(remedy="separate+contrast:1", **options) as selector:
        for case in cases:
            [case["correct"]] = selector.select(case["items"], prompt=case["prompt"]).picks
    remedies = ["separate+contrast"]
    found = listbias.fix(cases, remedies=remedies, trials=1, out=tmp_path, **options)
    assert found.remedy == "separate+contrast:1" and found.tuning.height == 4
    tried = [pl.read_parquet(tmp_path / name / "trials.parquet") for name in ("tuning", "checking")]
    assert [sum(":" in name for name in set(trials["method"])) for trials in tried] == [4, 1]
    assert found.checking["flip_rate"][1] == 0
    chosen = listbias.select(cases[0]["items"], prompt="Case 0", remedy=found.recommendation)
    assert chosen.picks == [cases[0]["correct"]]


def test_temperatures_share_the_passes(run, tiny, passes):
    keys = {"methods": ["json-schema"], "lengths": [4], "select": 2, "trials": 2, "exact": True}
    run(tiny, temperatures=[1], **keys)
    alone = sum(passes)
    run(tiny, out="more", temperatures=[0.5, 1, 1.5, 2], **keys)
    assert sum(passes) - alone < 1.2 * alone


@pytest.mark.parametrize(
    "remedy", ["separate", "separate+contrast", "average+contrast:0.3", "blend"]
)
def test_every_order_gets_the_same_scores(tiny, remedy):
    items = {"car": "It drives.", "cart": None, "dog": "It barks."}
    found = []
    for order in permutations(items):  # a Selector of its own remembers no score
        chosen = listbias.select(
            {n: items[n] for n in order}, 2, model=tiny, remedy=remedy, prompt="?"
        )
        found.append((chosen.picks, chosen.scores))
    assert all(one == (found[0][0], pytest.approx(found[0][1], rel=1e-3)) for one in found)


def test_later_decisions_compute_neither_the_system_prompt_nor_the_blank_scores(
    tiny, passes, monkeypatch
):
    monkeypatch.setattr(engine, "_MAX_CACHED_SCORES", 12)  # full after three decisions
    options = {"model": tiny, "remedy": "separate+contrast", "system": "Be fair. " * 50}
    items, tokens = ["red car", "old dog", "wet hat"], []
    with listbias.Selector(**options) as selector:
        for letter in "abcdefgh":
            passes.clear()
            chosen = selector.select(items, prompt=letter)
            tokens.append(sum(passes))
    asked = 'h<|im_end|>\n<|im_start|>assistant\nThe answer is "'
    assert tokens[0] > 150
    assert tokens[1:] == [len(tiny_models.tokenizer().encode(asked)) + 2 * len(items)] * 7
    alone = listbias.select(items, prompt="h", **options)
    assert chosen.scores == pytest.approx(alone.scores, rel=1e-3)


def test_calls_that_arrive_together_share_a_pass(run, tiny, passes):
    with listbias.Selector(model=tiny, remedy="separate+contrast") as selector:
        selector.select(["car", "hat"], prompt="?")
        passes.clear()
        selector.select(["cat", "sun"], prompt="!")
        assert len(passes) == 1  # for the question and the blank
    passes.clear()
    run(tiny, methods=["plain+separate"], temperatures=[0], lengths=[3], trials=8)
    assert len(passes) == 1


def test_a_tie_is_not_broken_by_place(tiny):
    with listbias.Selector(model=tiny, remedy="separate+contrast:1") as selector:
        chosen = [selector.select(order) for order in permutations("abc")]  # with no question
    assert len({one.picks[0] for one in chosen}) == 1 and sorted(chosen[0].tied) == list("abc")


def test_separate_keeps_the_system_prompt_and_shows_no_list(run, tiny, tmp_path):
    prompts = {"mine": {"system": "Be fair."}}
    run(tiny, methods=["mine+separate"], prompts=prompts, prompt="Which?", trials=1)
    [body] = map(json.loads, pl.read_parquet(tmp_path / "run" / "calls.parquet")["request"])
    assert [message["content"] for message in body["messages"]] == ["Be fair.", "Which?"]


def test_scoring_keeps_a_deadline(tiny, monkeypatch):
    missed, usual = threading.Event(), forward._ForwardPasses.forward

    def held(*given, **options):
        missed.wait(60)
        return usual(*given, **options)

    monkeypatch.setattr(forward._ForwardPasses, "forward", held)
    with listbias.Selector(model=tiny, remedy="separate", deadline=1e-3) as selector:
        with pytest.raises(listbias.NoAnswer, match="deadline"):
            selector.select(["a", "b"])
        missed.set()


@pytest.mark.parametrize(
    ("model", "keys", "why"),
    [
        ("openai/m", {"methods": ["plain+separate"]}, "cannot score"),
        ("sim/fair", {"methods": ["json-schema"], "exact": True}, "cannot score"),
        ("hf/m", {"methods": ["plain", "json-schema+vote"], "exact": True}, "No cell has exact"),
        ("hf/m", {"methods": ["plain+trained"]}, "listbias train"),
        ("hf/m", {"methods": ["plain+vote+contrast"]}, "take the place of vote"),
        ("hf/m", {"methods": ["plain+contrast+separate"]}, "Put separate first"),
        ("hf/m", {"methods": ["plain+contrast:much"]}, "take a strength"),
        ("hf/m", {"methods": ["plain+vote:1"]}, "take a strength"),
        ("hf/m", {"methods": ["random+average"]}, "nothing to score"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_call(run, tmp_path, model, keys, why):
    with pytest.raises(listbias.InputError, match=why):
        run(model, **keys)
    assert not (tmp_path / "run").exists()


def test_a_recurrent_model_runs_a_grid(run, tmp_path):
    model = tiny_models.saved(tmp_path / "mamba", "mamba")
    keys = {"methods": ["json-schema", "plain+separate"], "lengths": [3], "select": 1}
    trials = run(model, **keys, trials=2, exact=True)
    assert set(trials["outcome"]) == {"ok"}
    assert list(trials["exact_picks"].drop_nulls().list.sum()) == pytest.approx([1, 1], abs=1e-4)
    facts = json.loads((tmp_path / "run" / "run.json").read_text())["models"][model]
    assert facts["parameters"] > 16 * len(tiny_models.tokenizer())


def test_a_folder_without_weights_is_explained(run, tmp_path):
    with pytest.raises(listbias.InputError, match="Cannot load"):
        run(f"hf/{tmp_path}")


def test_a_run_stops_when_its_folder_holds_other_weights(run, tmp_path):
    model, keys = tiny_models.saved(tmp_path / "model"), {"methods": ["json-schema"]}
    run(model, trials=2, **keys)
    tiny_models.saved(tmp_path / "model", seed=1)
    for trials in (2, 4):
        with pytest.raises(listbias.InputError, match="other files: weights"):
            run(model, trials=trials, **keys)
    run(model, trials=4, options={"reuse": True}, **keys)
    sources = pl.read_parquet(tmp_path / "run/calls.parquet")["source"]
    assert sources.value_counts()["count"].to_list() == [2, 2]
