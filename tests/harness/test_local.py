"""A real model answers: SmolLM2-135M-Instruct, from the hub."""

import math
from collections import Counter

import pytest

import listbias

torch = pytest.importorskip("torch", reason="needs the `local` extra")
pytest.importorskip("llguidance", reason="needs the `local` extra")

from listbias.harness.providers.local import decoding  # noqa: E402
from listbias.harness.providers.local import engine as hf  # noqa: E402

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def test_a_live_run_replays_trial_for_trial(run, tmp_path):
    keys = {"methods": ["json-schema", "direct-schema"], "temperatures": [0, 1], "trials": 2}
    live = run(f"hf/{NAME}", **keys)
    assert set(live["outcome"]) <= {"ok", "duplicate"} and not live["simulated"].any()
    assert run(f"hf/{NAME}", out="again", options={"replay": tmp_path / "run"}, **keys).equals(live)


@pytest.mark.parametrize("packed", [True, False])
def test_a_batch_gives_what_transformers_gives_for_each_prompt_alone(monkeypatch, packed):
    local, tree = hf.Local(NAME, {}), decoding.Tree()
    assert decoding.packs(local.model)
    monkeypatch.setattr(decoding, "packs", lambda model: packed)
    monkeypatch.setattr(decoding, "_CHUNK", 8)
    texts = ["One, two, three,", "One, two, three,", "One, two", "One, ten, a hundred,", "Dear"]
    for text in texts:
        tree.add(decoding.Job(local.tokenizer.encode(text), 4, 0, 0, top_logprobs=1))
    assert len(tree.nodes) < sum(len(job.prompt) for job in tree.paths)
    for job in list(decoding.generate(local.model, tree, set(), lambda: None)):
        with torch.inference_mode():
            logits = local.model(torch.tensor([job.prompt + job.tokens[:-1]])).logits[0, -4:]
        best = logits.log_softmax(1).max(1)
        assert job.tokens == best.indices.tolist()
        assert [p for p, _ in job.logprobs] == pytest.approx(best.values.tolist(), abs=1e-3)


def test_sampling_follows_the_temperature_with_no_cut_off():
    logits = torch.tensor([math.log(100) * 2, *[0.0] * 100])
    job, generator = decoding.Job([], 1, 2, 0), torch.Generator().manual_seed(0)
    drawn = Counter(decoding._sample(job, logits, generator) for _ in range(3000))
    assert drawn[0] / 3000 == pytest.approx(0.5, abs=0.03) and len(drawn) == 101


def test_select_on_a_real_model():
    items = ["apple", "hammer"]
    chosen = listbias.select(items, model=f"hf/{NAME}", prompt="Which is a fruit?", seed=0)
    assert chosen.picks[0] in items and chosen.calls == 2


def test_a_folder_without_weights_is_explained(run, tmp_path):
    with pytest.raises(listbias.InputError, match="Cannot load"):
        run(f"hf/{tmp_path}")
