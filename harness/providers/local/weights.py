"""Load a model and its tokenizer."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import llguidance.hf
import torch
import transformers
from transformers.models.auto import modeling_auto

from listbias.errors import InputError
from listbias.harness.providers.local import fingerprints, onednn
from listbias.harness.providers.local.chat import Chat

_NAME_A_MODEL = "Name a causal language model on the Hugging Face hub, or a folder that holds one."


@dataclass(frozen=True, eq=False)
class Weights:
    tokenizer: Any
    model: Any

    @cached_property
    def chat(self) -> Chat:
        return Chat(self.tokenizer)

    @cached_property
    def size(self) -> int:
        return int(self.model.get_output_embeddings().weight.shape[0])

    @cached_property
    def context(self) -> int | None:
        """The most tokens that a text may have."""
        return getattr(self.model.config.get_text_config(), "max_position_embeddings", None)

    @cached_property
    def vocabulary(self) -> Any:
        return llguidance.hf.from_tokenizer(self.tokenizer, max(self.size, len(self.tokenizer)))

    @cached_property
    def ends(self) -> set[int]:
        ends = self.model.generation_config.eos_token_id
        return {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}


_latest: dict[str, Weights] = {}  # `select` is called again and again with one model


def load(name: str, dtype: str, revision: str | None, device: str | None) -> Weights:
    """The model as its files are now. The latest one stays in memory until they change."""
    options = name, dtype, revision, device
    identity = fingerprints.identity(name, revision)
    if weights := _latest.get(json.dumps([options, identity])):
        return weights
    _latest.clear()  # first, so that two models need not fit in memory
    weights = _read_model(*options)
    if not Path(name).is_dir():  # loading may have downloaded a later commit
        identity = fingerprints.identity(name, revision)
    _latest[json.dumps([options, identity])] = weights
    return weights


def _read_model(name: str, dtype: str, revision: str | None, device: str | None) -> Weights:
    transformers.logging.disable_progress_bar()
    if dtype != "auto" and not isinstance(getattr(torch, str(dtype), None), torch.dtype):
        raise InputError(f"{dtype!r} is not a `dtype`. Use float32, bfloat16 or float16.")
    device, config = _usable_device(device), {}
    try:
        config, _ = transformers.PreTrainedConfig.get_config_dict(name, revision=revision)
        tokenizer = _load_tokenizer(name, revision, config.get("model_type"))
        model, loading = _auto_class(config.get("model_type")).from_pretrained(
            name, dtype=dtype, revision=revision, device_map=device, output_loading_info=True
        )
    except Exception as error:  # each format's reader and each quantizer has errors of its own
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot load hf/{name}: {cause}. {_loading_advice(config, error)}"
        ) from None
    if model.config.is_encoder_decoder:
        raise InputError(f"hf/{name} is an encoder-decoder model. {_NAME_A_MODEL}")
    if missing := sorted(loading["missing_keys"]):  # transformers has filled them at random
        raise InputError(
            f"Cannot load hf/{name}: its files lack {len(missing)} of the model's tensors, such as "
            f"{missing[0]}. {_loading_advice(config, None)}"
        )
    if Path(name).is_dir():
        _copy_into_memory(model)
    onednn.convert_linear_layers(model.requires_grad_(False))
    return Weights(tokenizer, model)


def _usable_device(device: str | None) -> str:
    if device is None:
        cuda, mps = torch.cuda.is_available(), torch.backends.mps.is_available()
        return "cuda" if cuda else "mps" if mps else "cpu"
    try:
        if device != "auto":
            torch.zeros(1, device=device).item()
    except Exception as error:  # which kind depends on the build of torch
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"torch cannot use the `device` {device!r}: {cause}. "
            'Name one that this machine has, as in "cpu" or "cuda:0", or leave it out.'
        ) from None
    return device


def _auto_class(model_type: str | None) -> Any:
    """Some models that also see images, as Mistral Small 3.1 does, have no class for text alone."""
    if (
        model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
        and model_type not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    ):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _load_tokenizer(name: str, revision: str | None, model_type: str | None) -> Any:
    # Mistral Small 3.1 was published with another pattern than the one that split its texts.
    options = {"fix_mistral_regex": True} if model_type == "mistral3" else {}
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        name, revision=revision, mistral_format=False, **options
    )
    if not tokenizer.chat_template:  # a model that sees images may keep it with its processor
        with suppress(OSError):
            file = transformers.utils.cached_file(name, "chat_template.json", revision=revision)
            tokenizer.chat_template = json.loads(Path(file).read_bytes())["chat_template"]
    return tokenizer


def _loading_advice(config: dict[str, Any], error: Exception | None) -> str:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return "Use the `dtype` bfloat16, another `device`, or a smaller model."
    if quantization := config.get("quantization_config"):
        method = quantization.get("quant_method", "bitsandbytes")
        return (
            f"The checkpoint is quantised with {method}. Install what transformers needs to run "
            "that, or name the model's unquantised checkpoint."
        )
    return "Install that package." if isinstance(error, ImportError) else _NAME_A_MODEL


def _copy_into_memory(model: Any) -> None:
    """Tensors on the CPU are views of their files, and would change if those were overwritten."""
    for tensor in chain(model.parameters(), model.buffers()):
        if tensor.device.type == "cpu":
            tensor.data = tensor.data.clone()
