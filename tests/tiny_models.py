"""Randomly initialised models of a few architectures, with a real tokenizer."""

from copy import deepcopy
from functools import cache

import pytest

torch = pytest.importorskip("torch", reason="needs the `local` extra")
transformers = pytest.importorskip("transformers", reason="needs the `local` extra")

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_HEADS = {"num_attention_heads": 2, "intermediate_size": 16}
_GROUPED = _HEADS | {"num_key_value_heads": 1}
_SMALL = _GROUPED | {"head_dim": 8, "pad_token_id": 0}
_EXPERTS = {"num_experts_per_tok": 2}
_WINDOWED = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
_PER_LAYER = {"hidden_size_per_layer_input": 4, "num_kv_shared_layers": 0}
_DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 4,
    "linear_value_head_dim": 4,
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 2,
}
_LONG_ROPE = {
    "original_max_position_embeddings": 8,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1] * 4, "long_factor": [4] * 4},
}
SHAPES = {
    "llama": _GROUPED,
    "gpt_neox": _HEADS,
    "gpt2": {"num_attention_heads": 2},
    "bloom": {"num_attention_heads": 2},
    "mistral": _GROUPED | {"sliding_window": 4},
    "mamba": {"state_size": 4},
    "rwkv": {"attention_hidden_size": 16, "intermediate_size": 16},
    "lfm2": _GROUPED | {"layer_types": ["conv", "full_attention"]},
    "recurrent_gemma": _GROUPED | {"lru_width": 16, "block_types": ["recurrent", "attention"]},
    "gpt_neo": _HEADS | {"attention_types": [[["global", "local"], 1]], "window_size": 8},
    "qwen3_5_text": _SMALL | _DELTA_NET,
    "phi": _GROUPED,
    "phi3": _SMALL | _LONG_ROPE,
    "mixtral": _GROUPED | {"num_local_experts": 4},
    "qwen3_moe": _GROUPED | _EXPERTS | {"num_experts": 4, "moe_intermediate_size": 8},
    "granite": _GROUPED,
    "olmo2": _GROUPED,
    "glm4": _SMALL,
    "gpt_oss": _SMALL | _EXPERTS | _WINDOWED | {"num_local_experts": 4},
    "gemma3_text": _SMALL | _WINDOWED,
    "gemma3n_text": _SMALL | _WINDOWED | _PER_LAYER | {"activation_sparsity_pattern": [0.0, 0.0]},
    "gemma4_text": _SMALL | _WINDOWED | _PER_LAYER | {"global_head_dim": 8},
}


@cache
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(REAL)


def config(kind, vocabulary, **settings):
    sizes = {"vocab_size": vocabulary, "hidden_size": 16, "num_hidden_layers": 2}
    if "hidden_size_per_layer_input" in SHAPES[kind]:
        sizes["vocab_size_per_layer_input"] = vocabulary
    return transformers.AutoConfig.for_model(kind, **sizes | deepcopy(SHAPES[kind]) | settings)


def model(kind="llama", vocabulary=50, seed=0, **settings):
    torch.manual_seed(seed)
    made = transformers.AutoModelForCausalLM.from_config(config(kind, vocabulary, **settings))
    made.eval().requires_grad_(False)
    for weight in made.parameters():  # as initialised, it finds all tokens about as likely
        if weight.dim() == 2 or not weight.any():  # a scale of 0 would hide what it scales
            weight.normal_(0, 0.3)
    return made


def saved(folder, kind="llama", **settings):
    """The id of a model that `hf/` can load."""
    model(kind, len(tokenizer()), **settings).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return f"hf/{folder}"


def overflowing(folder, kind="llama"):
    """The same for a model whose activations fit in float32 and bfloat16, but not in float16."""
    made = model(kind, len(tokenizer()))
    for weight in made.get_decoder().layers[0].parameters():
        weight *= 300
    made.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return f"hf/{folder}"
