"""Randomly initialised models of a few architectures, with a real tokenizer."""

from functools import cache

import pytest

torch = pytest.importorskip("torch", reason="needs the `local` extra")
transformers = pytest.importorskip("transformers", reason="needs the `local` extra")

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_HEADS = {"num_attention_heads": 2, "intermediate_size": 16}
_GROUPED = _HEADS | {"num_key_value_heads": 1}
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
}


@cache
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(REAL)


def model(kind="llama", vocabulary=50):
    sizes = {"vocab_size": vocabulary, "hidden_size": 16, "num_hidden_layers": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes, **SHAPES[kind])
    torch.manual_seed(0)
    made = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for weight in made.parameters():  # as initialised, it finds all tokens about as likely
        if weight.dim() == 2:
            weight.normal_(0, 0.3)
    return made


def saved(folder, kind="llama"):
    """The id of a model that `hf/` can load."""
    model(kind, len(tokenizer())).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return f"hf/{folder}"
