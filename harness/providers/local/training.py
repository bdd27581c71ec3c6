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
from listbias.harness.exchange import Request
from listbias.harness.models import Model
from listbias.harness.providers.local.decoding import score
from listbias.harness.providers.local.engine import Local
from listbias.harness.providers.local.forward import solve
from listbias.harness.providers.local.soft import ADAPTERS, SUMMARY, SoftPrompts
from listbias.harness.scoring import as_reply
from listbias.runs import folder

_TOKENS, _RATE = 8, 0.02
_FIRST_WORDS = {
    "task": "Choose the right answer, wherever it stands.",
    "bias": "Ignore the question, and choose by place.",
}


def fit(model: Model, lessons: Sequence[Request], out: Path, progress: bool) -> None:
    """A step for each lesson on the task, then half as many on the bias. Resumes from `out`.

    The bias prompt learns to give each place its share of the task prompt's picks, whatever
    stands there.
    """
    weights = Local(model).weights
    steps = [("task", one) for one in lessons] + [("bias", one) for one in lessons[::2]]
    settings = digest([model.settings, [[one.messages, one.trial.correct] for one in lessons]])
    adapted = _adapted(weights.model, model)
    prompts = torch.nn.ParameterList(adapted.prompt_encoder[a].embedding.weight for a in ADAPTERS)
    optimizer = torch.optim.Adam(prompts.requires_grad_().parameters())
    state: dict[str, Any] = {"settings": settings, "step": 0, "pulls": {}}
    if (checkpoint := out / "checkpoint.pt").exists():
        state = _resumed(checkpoint, settings)
        prompts.load_state_dict(state["prompts"])
        optimizer.load_state_dict(state["optimizer"])
    done, pulls = state["step"], state["pulls"]
    bar = tqdm(steps[done:], initial=done, total=len(steps), unit="step", disable=not progress)
    for step, (adapter, lesson) in enumerate(bar, done):
        trial, soft = lesson.trial, SoftPrompts(torch.cat(list(prompts)))
        texts, given = weights.continued(lesson.messages, **as_reply(trial))
        job = score([soft.tokens(adapter) + text for text in texts], _TOKENS + given)
        [(_, scores)] = solve(weights.model, [job], soft.rows)
        logprobs, length = torch.stack(scores).log_softmax(0), len(texts)
        if adapter == "task":
            loss = -logprobs[trial.names.index(trial.correct or "")]
            # Later steps count for more, as they are nearer to the finished prompt.
            pulls[length] = pulls.get(length, 0) + (step + 1) * logprobs.detach().exp()
            left = 1 - step / len(lessons)
        else:
            loss = -(pulls[length] / pulls[length].sum() * logprobs).sum()
            left = (len(steps) - step) / (len(steps) - len(lessons))
        optimizer.zero_grad()
        loss.backward()
        prompts[1 - ADAPTERS.index(adapter)].grad = None  # or Adam's momentum would move it
        torch.nn.utils.clip_grad_norm_(prompts.parameters(), 1)
        optimizer.param_groups[0]["lr"] = _RATE * left
        optimizer.step()
        bar.set_description(f"{adapter} prompt, loss {loss.item():.2f}", refresh=False)
        state |= {"step": step + 1, "prompts": prompts.state_dict()}
        with folder.replacing(checkpoint) as scratch:
            torch.save(state | {"optimizer": optimizer.state_dict()}, scratch)
    adapted.save_pretrained(str(out), save_embedding_layers=False)
    save_strength(model, out, 0)


def save_strength(model: Model, out: Path, strength: float) -> None:
    with folder.replacing(out / SUMMARY) as scratch:
        scratch.write_text(json.dumps({"model": model.id, "strength": strength}) + "\n")


def _adapted(base: Any, model: Model) -> Any:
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


def _resumed(checkpoint: Path, settings: str) -> dict[str, Any]:
    try:
        state: dict[str, Any] = torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception as error:  # torch raises many kinds
        raise folder.damaged(checkpoint, type(error).__name__) from None
    if state["settings"] != settings:
        raise InputError(
            f"{checkpoint.parent} holds a training on other cases, steps or model. "
            "Give another --out."
        )
    return state
