"""Multiply on an x86 CPU with oneDNN, from weights that are laid out for it once.

Left alone, torch lays out bfloat16 weights again in every pass, and gives float32 to MKL, which
is slow on AMD's processors. These are the operators that `torch.compile` uses.
"""

from collections import Counter
from contextlib import suppress
from typing import Any

import torch

from listbias.harness.providers.local.forward import packing_limit

_USUAL_TOKENS = 64  # in a pass. The layout serves any number.


def convert_linear_layers(model: Any) -> None:
    """In place. A model that then fails is put back as it was."""
    if not _supported(model):
        return
    modules = {*model.get_decoder().modules(), model.get_output_embeddings()}
    linears = [module for module in modules if _convertible(module)]
    uses = Counter(id(weight) for _, weight in model.named_parameters(remove_duplicate=False))
    tied = {linear for linear in linears if uses[id(linear.weight)] > 1}
    try:
        for linear in linears:
            linear.blocked = torch.ops.mkldnn._reorder_linear_weight(linear.weight, _USUAL_TOKENS)
            linear.__class__ = _Linear
            if linear not in tied:  # only a weight that has another use is held twice
                linear.weight = torch.nn.Parameter(linear.blocked, requires_grad=False)
        with torch.no_grad():
            for length in (1, 2):  # a model may read a single token in a way of its own
                model(input_ids=torch.zeros(1, length, dtype=torch.long))
    except Exception:  # the model reads a layer's weight itself, or torch lacks the operators
        for linear in linears:
            linear.__class__, linear.blocked = torch.nn.Linear, None
            if linear.weight.is_mkldnn:
                linear.weight = torch.nn.Parameter(linear.weight.to_dense(), requires_grad=False)


def _supported(model: Any) -> bool:
    with suppress(Exception):  # a model that cannot run is reported at its first call
        return bool(
            torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
            and all(weight.device.type == "cpu" for weight in model.parameters())
            and not getattr(model, "hf_quantizer", None)
            and (
                model.dtype == torch.float32
                or (model.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
            )
            and packing_limit(model)  # recurrent layers have more paths than a short text takes
        )
    return False


def _convertible(module: Any) -> bool:
    return type(module) is torch.nn.Linear and "forward" not in vars(module)  # as a hook sets it


class _Linear(torch.nn.Linear):  # type: ignore[misc]
    blocked: Any  # the weight, in oneDNN's layout

    def forward(self, input: Any) -> Any:
        if input.requires_grad:  # a copy, as the model may change the product in place
            return _Product.apply(input, self.blocked, self.bias).clone()
        return _Product.forward(input, self.blocked, self.bias)


class _Product(torch.autograd.Function):  # type: ignore[misc]
    """The operator has no gradient of its own, and soft prompts need that of its input."""

    @staticmethod
    def forward(input: Any, weight: Any, bias: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.weight = inputs[1]

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        return gradients[0] @ ctx.weight.to_dense(), None, None
