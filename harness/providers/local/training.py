"""Train two soft prompts on a frozen model: one for the task, then one for its position bias."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import torch
from tqdm.auto import tqdm

from listbias.errors import InputError
from listbias.harness.catalog import digest
from listbias.harness.design.models import Model
from listbias.harness.exchange import Request
from listbias.harness.methods.scoring import as_reply
from listbias.harness.providers.local import fingerprints
from listbias.harness.providers.local.decoding import score
from listbias.harness.providers.local.engine import Local
from listbias.harness.providers.local.fingerprints import ADAPTERS, SUMMARY
from listbias.harness.providers.local.forward import Overflow, solve
from listbias.harness.providers.local.soft import SoftPrompts
from listbias.records import Json
from listbias.runs import folder

_TOKENS, _RATE = 8, 0.02
_FIRST_WORDS = {
    "task": "Choose the right answer, wherever it stands.",
    "bias": "Ignore the question, and choose by place.",
}


def fit(model: Model, examples: Sequence[Request], out: Path, progress: bool) -> None:
    """A step for each lesson on the task, then half as many on the bias. Resumes from `out`.

    The bias prompt learns to give each place its share of the task prompt's picks, whatever
    stands there. The prompts are saved with no strength.
    """
    try:
        _fit(model, examples, out, progress)
    except Overflow as error:
        raise InputError(f"{model.id}: {error}") from None


def _fit(model: Model, examples: Sequence[Request], out: Path, progress: bool) -> None:
    engine = Local(model)
    weights = engine.weights
    summary = {
        "model": model.id,
        "revision": engine.identity.get("revision"),
        "weights": fingerprints.weights_digest(model.name, engine.revision),
        "strength": None,
    }
    steps = [("task", one) for one in examples] + [("bias", one) for one in examples[::2]]
    settings = digest([model.settings, [[one.messages, *one.trial.correct] for one in examples]])
    adapted = _add_soft_prompts(weights.model, model)
    prompts = torch.nn.ParameterList(adapted.prompt_encoder[a].embedding.weight for a in ADAPTERS)
    optimizer = torch.optim.Adam(prompts.requires_grad_().parameters())
    state: dict[str, Any] = {"settings": settings, "step": 0, "pulls": {}}
    if (checkpoint := out / "checkpoint.pt").exists():
        state = _load_checkpoint(checkpoint, settings, engine.identity)
        prompts.load_state_dict(state["prompts"])
        optimizer.load_state_dict(state["optimizer"])
    elif (out / SUMMARY).exists():
        raise InputError(
            f"{out} holds prompts and their sweeps, but no checkpoint to go on from. "
            "Give another --out."
        )
    state["identity"] = engine.identity
    done, position_priors = state["step"], state["pulls"]
    bar = tqdm(steps[done:], initial=done, total=len(steps), unit="step", disable=not progress)
    for step, (adapter, example) in enumerate(bar, done):
        trial, soft = example.trial, SoftPrompts(torch.cat(list(prompts)))
        asked = as_reply(trial)
        texts, given = weights.chat.continued(
            example.messages, asked["begun"], asked["continuations"]
        )
        if weights.context and _TOKENS + max(map(len, texts)) > weights.context:
            raise InputError(
                f"The case {trial.case} passes the model's {weights.context} tokens. Shorten it."
            )
        job = score([soft.tokens(adapter) + text for text in texts], _TOKENS + given)
        [(_, scores)] = solve(weights.model, [job], soft.rows)
        logprobs, length = torch.stack(scores).log_softmax(0), len(texts)
        if adapter == "task":
            # The chance of picking any right item
            loss = -logprobs[[trial.names.index(name) for name in trial.correct]].logsumexp(0)
            # Later steps count for more, as they are nearer to the finished prompt.
            position_priors[length] = (
                position_priors.get(length, 0) + (step + 1) * logprobs.detach().exp()
            )
            left = 1 - step / len(examples)
        else:
            loss = -(position_priors[length] / position_priors[length].sum() * logprobs).sum()
            left = (len(steps) - step) / (len(steps) - len(examples))
        optimizer.zero_grad()
        loss.backward()
        prompts[1 - ADAPTERS.index(adapter)].grad = None  # or Adam's momentum would move it
        if not torch.nn.utils.clip_grad_norm_(prompts.parameters(), 1).isfinite():
            raise Overflow(weights.model, "gradients")
        optimizer.param_groups[0]["lr"] = _RATE * left
        optimizer.step()
        bar.set_description(f"{adapter} prompt, loss {loss.item():.2f}", refresh=False)
        state |= {"step": step + 1, "prompts": prompts.state_dict()}
        with folder.replacing(checkpoint) as scratch:
            torch.save(state | {"optimizer": optimizer.state_dict()}, scratch)
    adapted.save_pretrained(str(out), save_embedding_layers=False)
    _save_summary(out, summary)


def save_strength(out: Path, strength: float) -> None:
    _save_summary(out, json.loads((out / SUMMARY).read_bytes()) | {"strength": strength})


def _save_summary(out: Path, summary: Json) -> None:
    with folder.replacing(out / SUMMARY) as scratch:
        scratch.write_text(json.dumps(summary) + "\n")


def _add_soft_prompts(base: Any, model: Model) -> Any:
    task, bias = (
        peft.PromptTuningConfig(
            task_type="CAUSAL_LM",
            num_virtual_tokens=_TOKENS,
            prompt_tuning_init="TEXT",
            prompt_tuning_init_text=_FIRST_WORDS[adapter],
            tokenizer_name_or_path=model.name,
            tokenizer_kwargs={"revision": model.params.get("revision")},
            num_attention_heads=1,  # unused by soft prompts, and recurrent models have none
        )
        for adapter in ADAPTERS
    )
    adapted = peft.get_peft_model(base, task, adapter_name="task")
    adapted.add_adapter("bias", bias)
    return adapted


def _load_checkpoint(checkpoint: Path, settings: str, identity: Json) -> dict[str, Any]:
    try:
        state: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises many kinds
        raise folder.damaged(checkpoint, type(error).__name__) from None
    if state["settings"] != settings:
        raise InputError(
            f"{checkpoint.parent} holds a training on other cases, steps or model. "
            "Give another --out."
        )
    if "identity" not in state:
        raise InputError(
            f"{checkpoint.parent} holds a training that does not identify the weights it was made "
            "on. Give another --out."
        )
    if state["identity"] != identity:
        raise InputError(
            f"{checkpoint.parent} holds a training on other weights, or another tokenizer or "
            "template, than the model has now. Give another --out."
        )
    return state
