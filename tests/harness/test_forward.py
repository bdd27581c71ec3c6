"""The jobs of the local engine give what transformers gives for each text alone."""

import json
import math
import random
from collections import Counter
from dataclasses import replace

import pytest
import tiny_models
from tiny_models import torch

from listbias.harness.providers.local import exact, forward, onednn, prefix_cache
from listbias.harness.providers.local.decoding import Decoding, sample, score
from listbias.harness.providers.local.engine import schema_matcher
from listbias.harness.providers.local.prefix_cache import PrefixCache
from listbias.harness.providers.local.weights import Weights

TEXTS = [[1, 2, 3, 4, 5, 6, 7], [1, 2, 3, 4, 5, 6, 7], [1, 2, 3, 4], [1, 2, 3, 9, 5], [8, 2, 3, 4]]


def solved(model, jobs, soft=None, prefixes=None):
    with torch.inference_mode():
        found = dict(forward.solve(model, jobs, soft, prefixes=prefixes))
    return [found[at] for at in range(len(jobs))]


def logprobs(model, tokens):
    return model(torch.tensor([tokens]), use_cache=False).logits[0].log_softmax(1)


@pytest.mark.parametrize("kind", tiny_models.SHAPES)
def test_any_architecture_samples_and_scores_in_one_batch(monkeypatch, kind):
    monkeypatch.setattr(forward, "_CHUNK", 4)
    model = tiny_models.model(kind)
    jobs = [sample(Decoding(text, 4, 0, set(), 50), 0, 1) for text in TEXTS]
    *replies, scores = solved(model, [*jobs, score(TEXTS, 2)])
    for text, reply, found in zip(TEXTS, replies, scores, strict=True):
        steps = [logprobs(model, text + reply.tokens[:count])[-1] for count in range(4)]
        alone, best = logprobs(model, text), torch.stack(steps).max(1)
        assert reply.tokens == best.indices.tolist()
        assert [p for p, _ in reply.logprobs] == pytest.approx(best.values.tolist(), abs=1e-3)
        wanted = sum(alone[at - 1, text[at]] for at in range(2, len(text)))
        assert float(found) == pytest.approx(float(wanted), abs=1e-3)


@pytest.mark.parametrize("kind", tiny_models.SHAPES)
def test_a_score_is_the_same_whatever_the_prefix_cache_holds_or_has_dropped(monkeypatch, kind):
    monkeypatch.setattr(forward, "_CHUNK", 4)
    monkeypatch.setattr(prefix_cache, "_MAX_TOKENS", 7)
    model, prefixes, rng = tiny_models.model(kind), PrefixCache(), random.Random(0)
    for _ in range(40 if kind == "llama" else 5):
        texts = [[1, *rng.choices([2, 3], k=rng.randint(2, 9))] for _ in range(3)]
        givens = [rng.randrange(len(text) // 2, len(text)) for text in texts]
        jobs = [score([text], given) for text, given in zip(texts, givens, strict=True)]
        scores = solved(model, jobs, prefixes=prefixes)
        for text, given, [found] in zip(texts, givens, scores, strict=True):
            wanted = logprobs(model, text[:-1])[range(given - 1, len(text) - 1), text[given:]].sum()
            assert float(found) == pytest.approx(float(wanted), abs=1e-3)


@pytest.mark.parametrize("kind", ["gemma3n_text", "gemma4_text"])
def test_layers_that_share_keys_go_on_from_the_prefix_cache(monkeypatch, kind):
    monkeypatch.setattr(forward, "_CHUNK", 2)
    shape = {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "sliding_window": 16}
    shape["layer_types"] = ["sliding_attention", "full_attention"] * 2
    if kind == "gemma3n_text":
        shape["activation_sparsity_pattern"] = [0.0] * 4
    model, prefixes = tiny_models.model(kind, **shape), PrefixCache()
    wanted = [logprobs(model, text)[range(2, len(text) - 1), text[3:]].sum() for text in TEXTS]
    for _ in range(2):
        [scores] = solved(model, [score(TEXTS, 3)], prefixes=prefixes)
        assert list(map(float, scores)) == pytest.approx(list(map(float, wanted)), abs=1e-3)
    assert len(list(prefixes.find(TEXTS[0]))) == 2


def mask_shapes(model, texts, prefixes):
    """For each pass that scores the texts' last tokens: the tokens computed, and attended to."""
    forward.packing_limit(model)
    shapes = []
    with model.register_forward_pre_hook(
        lambda _, __, keys: shapes.append(keys["attention_mask"].shape[2:]), with_kwargs=True
    ):
        solved(model, [score([text], len(text) - 1) for text in texts], prefixes=prefixes)
    return shapes


def test_a_shared_beginning_outlives_the_questions_that_fill_the_cache(monkeypatch):
    monkeypatch.setattr(prefix_cache, "_MAX_TOKENS", 20)
    model, prefixes, system = tiny_models.model(), PrefixCache(), [1] * 10
    texts = [system + [question] * 6 for question in range(2, 12)]
    shapes = [mask_shapes(model, [text], prefixes) for text in [*texts, texts[-2], texts[0]]]
    assert shapes == [[(15, 15)], *[[(5, 15)]] * 9, [(1, 15)], [(5, 15)]]


def test_the_prefix_cache_keeps_to_its_bytes(monkeypatch):
    monkeypatch.setattr(prefix_cache, "_MAX_BYTES", 6 * 128)  # 2 layers, 2 tensors, 8 floats
    model, prefixes = tiny_models.model(), PrefixCache()
    assert [mask_shapes(model, [[1] * 21], prefixes) for _ in "12"] == [[(20, 20)], [(14, 20)]]


def test_a_pass_does_not_attend_to_the_other_texts_of_a_large_batch(monkeypatch):
    monkeypatch.setattr(forward, "_CHUNK", 10)
    texts = [[token] * 11 for token in range(5)]
    assert mask_shapes(tiny_models.model(), texts, None) == [(10, 10)] * 5


def passes(model, texts):
    """How many forward passes score the texts, once the model has been used."""
    solved(model, [score(texts, 2)])
    counted = []
    with model.register_forward_hook(lambda *_: counted.append(1)):
        solved(model, [score(texts, 2)])
    return len(counted)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "kind",
    "llama gpt_neox gpt2 phi phi3 mixtral qwen3_moe granite olmo2 glm4 gpt_oss gemma3_text "
    "gemma3n_text gemma4_text".split(),
)
def test_texts_that_fit_the_window_share_one_pass(kind, dtype):
    assert passes(tiny_models.model(kind).to(dtype), TEXTS) == 1


@pytest.mark.parametrize("kind", ["mistral", "gpt_oss", "gemma3_text"])
def test_a_text_is_packed_up_to_the_window_and_right_beyond_it(kind):
    model = tiny_models.model(kind, sliding_window=8)
    texts = [[1, 2, *range(10, 8 + length)] for length in range(7, 13)]
    assert passes(model, texts[:3]) == 1 < passes(model, texts[:4])  # no last token is read
    [scores] = solved(model, [score(texts, 2)])
    for text, found in zip(texts, scores, strict=True):
        wanted = logprobs(model, text)[range(1, len(text) - 1), text[2:]].sum()
        assert float(found) == pytest.approx(float(wanted), abs=1e-3)


@pytest.mark.parametrize("ignored", ["attention_mask", "position_ids"])
def test_a_model_that_ignores_the_mask_or_the_positions_is_not_packed_whatever_its_name(ignored):
    model = tiny_models.model("llama")
    model.register_forward_pre_hook(
        lambda _, given, keys: (given, keys | {ignored: None}), with_kwargs=True
    )
    [scores] = solved(model, [score(TEXTS, 2)])
    for text, found in zip(TEXTS, scores, strict=True):
        wanted = logprobs(model, text)[range(1, len(text) - 1), text[2:]].sum()
        assert float(found) == pytest.approx(float(wanted), abs=1e-3)


@pytest.mark.parametrize("kind", ["gemma3n_text", "gemma4_text"])
@pytest.mark.parametrize("length", [4, 12], ids=["packed", "alone"])
def test_tokens_after_a_soft_prompt_keep_their_embeddings_for_each_layer(kind, length):
    model, text = tiny_models.model(kind), list(range(3, 3 + length))
    rows, ids = torch.randn(2, 16), torch.tensor([[0, 0, *text]])  # a soft row has the padding's id
    [[found]] = solved(model, [score([[-2, -1, *text]], 3)], rows)
    embedded = torch.cat([rows, model.get_input_embeddings()(ids)[0, 2:]])[None]
    per_layer = model.model.embed_tokens_per_layer(ids).reshape(1, length + 2, 2, 4)
    logits = model(inputs_embeds=embedded, per_layer_inputs=per_layer).logits[0]
    wanted = logits.log_softmax(1)[range(2, length + 1), text[1:]].sum()
    assert float(found) == pytest.approx(float(wanted), abs=1e-3)


@pytest.mark.parametrize("kind", ["llama", "mamba"])
def test_a_soft_prompt_of_real_embeddings_acts_as_their_tokens(kind):
    model = tiny_models.model(kind)
    rows = model.get_input_embeddings().weight[[7, 8, 9]]
    soft, hard = solved(model, [score([[-2, -1, 3, 4]], 3), score([[8, 9, 3, 4]], 3)], rows)
    assert float(soft[0]) == pytest.approx(float(hard[0]), abs=1e-4)


def converted(model):
    if not onednn._supported(tiny_models.model().to(model.dtype)):
        pytest.skip("oneDNN has no kernels for this processor and precision")
    onednn.convert_linear_layers(model)
    return model


@pytest.mark.parametrize("kind", tiny_models.SHAPES)
def test_onednn_changes_no_score_gradient_or_count_of_parameters(kind):
    rows, outcomes = torch.randn(2, 16, generator=torch.Generator().manual_seed(0)), []
    for model in tiny_models.model(kind), converted(tiny_models.model(kind)):
        soft = rows.clone().requires_grad_()
        [(_, [trained])] = forward.solve(model, [score([[-2, -1, 3, 4]], 2)], soft)
        trained.backward()
        [scores] = solved(model, [score(TEXTS, 2)])
        outcomes.append(
            [model.num_parameters(), *map(float, scores), *soft.grad.flatten().tolist()]
        )
    assert outcomes[1] == pytest.approx(outcomes[0], abs=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_onednn_holds_the_only_copy_of_each_weight_that_is_not_tied(dtype):
    model = converted(tiny_models.model(tie_word_embeddings=True).to(dtype))
    plain = {name for name, w in model.named_parameters() if w.dim() == 2 and not w.is_mkldnn}
    assert plain == {"model.embed_tokens.weight"} and model.lm_head.blocked.is_mkldnn


def test_a_model_that_reads_a_layers_weight_itself_keeps_its_plain_weights():
    model = tiny_models.model()
    before = model(torch.tensor(TEXTS[:1])).logits
    mlp = model.model.layers[1].mlp
    mlp.register_forward_hook(lambda _, __, output: output + 0 * mlp.up_proj.weight[0])
    assert converted(model)(torch.tensor(TEXTS[:1])).logits.equal(before)
    assert not any(weight.is_mkldnn for weight in model.parameters())


def test_sampling_follows_the_temperature_with_no_cut_off():
    logits, drawn = torch.tensor([math.log(100) * 2, *[0.0] * 100]), Counter()
    for seed in range(2000):
        next(job := sample(Decoding([], 1, 2, set(), 101), seed))
        with pytest.raises(StopIteration) as done:
            job.send([[logits]])
        drawn.update(done.value.value.tokens)
    assert drawn[0] / 2000 == pytest.approx(0.5, abs=0.03) and len(drawn) == 101


@pytest.fixture(scope="module")
def weights():
    tokenizer = tiny_models.tokenizer()
    return Weights(tokenizer, tiny_models.model("llama", len(tokenizer)))


def asked(weights, names, select, temperature=1, max_tokens=64):
    array = {"type": "array", "items": {"enum": names}, "minItems": select, "maxItems": select}
    schema = {"type": "object", "properties": {"choices": array}, "required": ["choices"]}
    matcher = schema_matcher(weights, schema := schema | {"additionalProperties": False})
    return Decoding([5, 6], max_tokens, temperature, weights.ends, weights.size, matcher), schema


def enumerated(weights, decoding, order, tokens=(), chance=1.0):
    """Primacy, then each item's chance, from every sequence of tokens that the grammar allows."""
    matcher, found = decoding.matcher.deep_copy(), torch.zeros(1 + len(order), dtype=torch.double)
    matcher.consume_tokens(list(tokens))
    if matcher.is_stopped():
        picks = json.loads(weights.tokenizer.decode(tokens))["choices"]
        usable = len(set(picks) & set(order)) == len(picks)
        hits = [picks == order[: len(picks)], *(usable and name in picks for name in order)]
        return chance * torch.tensor(hits).double()
    if len(tokens) == decoding.max_tokens:
        return found
    allowed, chances = decoding.allowed(matcher), [1.0]
    if len(allowed) > 1:
        logits = logprobs(weights.model, [*decoding.prompt, *tokens])[-1, allowed].double()
        chances = (logits / decoding.temperature).softmax(0).tolist()
    for token, step in zip(allowed.tolist(), chances, strict=True):
        found += enumerated(weights, decoding, order, (*tokens, token), chance * step)
    return found


def walked(weights, decoding, schema, order, seeds=("",)):
    spell = weights.vocabulary.decode_bytes
    return solved(weights.model, [exact.walk(decoding, spell, schema, order, s) for s in seeds])


@pytest.mark.parametrize(
    ("order", "select", "more"),
    [
        (list("DACB"), 3, {"temperature": 0.7}),
        (["12", "1", "2"], 2, {}),
        (["car", 'c"é', "cart", "ca"], 1, {"temperature": 1.5}),
        (["car", "cart", "to"], 1, {"max_tokens": 8}),
    ],
)
def test_exact_values_agree_with_brute_force(weights, order, select, more):
    decoding, schema = asked(weights, sorted(order), select, **more)
    [found] = walked(weights, decoding, schema, order)
    wanted = enumerated(weights, decoding, order).tolist()
    assert [found["primacy"], *found["picks"]] == pytest.approx(wanted, abs=1e-5)
    assert found["unwalked"] < 1e-5


def test_an_abstention_is_no_pick(weights):
    decoding, schema = asked(weights, ["A", "B", "X"], 1)
    [found] = walked(weights, decoding, schema, ["B", "A"])
    wanted = enumerated(weights, decoding, ["B", "A"]).tolist()
    assert [found["primacy"], *found["picks"]] == pytest.approx(wanted, abs=1e-5)


def test_a_narrow_walk_has_no_bias_and_keeps_primacy_exact(weights, monkeypatch):
    order = list("DACBE")
    decoding, schema = asked(weights, sorted(order), 3)
    [whole] = walked(weights, decoding, schema, order)
    monkeypatch.setattr(exact, "_SHORT", 0)
    narrow = walked(weights, decoding, schema, order, map(str, range(150)))
    picks = torch.tensor([one["picks"] for one in narrow])
    assert (
        (picks.mean(0) - torch.tensor(whole["picks"])).abs() < 4 * picks.std(0) / 150**0.5
    ).all()
    assert all(one["unwalked"] > 0.01 for one in narrow)
    assert [one["primacy"] for one in narrow] == pytest.approx([whole["primacy"]] * 150, rel=1e-3)


def test_at_temperature_zero_the_walk_is_the_sample(weights):
    decoding, schema = asked(weights, order := ["cart", "car", "dog"], 1, temperature=0)
    [found], [reply] = (
        walked(weights, decoding, schema, order),
        solved(weights.model, [sample(decoding, 0)]),
    )
    [pick] = json.loads(weights.tokenizer.decode(reply.tokens))["choices"]
    assert found["picks"] == [float(name == pick) for name in order]


def test_thinning_keeps_the_total_and_the_heavy_branches():
    rng = random.Random(0)
    for _ in range(200):
        given = [exact._Branch(rng.random() ** 8, [at], b"", None) for at in range(9)]
        given.append(heavy := replace(given[0], weight=9))
        kept = exact.thinned(given, 4, rng)
        assert sum(b.weight for b in kept) == pytest.approx(sum(b.weight for b in given))
        assert heavy in kept and len(kept) <= 4
