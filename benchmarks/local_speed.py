"""CPU time of an `hf/` model's decisions on one thread, with and without each saving.

The variants take turns on each case, so that other work on the machine slows them alike.
"""

import argparse
import asyncio
import json
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import torch

import listbias
from listbias.harness.providers.local import chat, onednn, prefix_cache, weights

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path, help="JSON lines, each with a prompt and its items")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
parser.add_argument("--dtype", default="bfloat16")
parser.add_argument("--remedy", default="blend")
parser.add_argument("--cases", type=int, default=8, help="after one that fills the caches")
parser.add_argument("--items", type=Path, help="a JSON list, to offer in every case")
parser.add_argument("--system-sentences", type=int, default=0, help="of a made-up system prompt")
args = parser.parse_args()

SWITCHES = {
    "the prefix cache": patch.object(prefix_cache.PrefixCache, "save", lambda *_: None),
    "tokenising once": patch.object(chat, "_TAIL", 10**9),
    "oneDNN": patch.object(onednn, "convert_linear_layers", lambda _: None),
}
VARIANTS = {
    "as it is": [],
    "all cases at once": [],
    "without the prefix cache": ["the prefix cache"],
    "without tokenising once": ["tokenising once"],
    "without oneDNN": ["oneDNN"],  # these last two share a second copy of the model
    "without all three": list(SWITCHES),
}


def switched_off(variant: str) -> ExitStack:
    stack = ExitStack()
    for name in VARIANTS[variant]:
        stack.enter_context(SWITCHES[name])
    return stack


def open_selector(variant: str) -> listbias.Selector:
    rules = " ".join(f"Rule {n}: read every option first." for n in range(args.system_sentences))
    model = {"id": f"hf/{args.model}", "params": {"dtype": args.dtype, "device": "cpu"}}
    if variant == "without oneDNN":
        weights._latest.clear()
    with switched_off(variant):
        return listbias.Selector(
            model=model, remedy=args.remedy, **({"system": rules} if rules else {})
        )


async def decide(variant: str, cases: list[dict]) -> float:
    """The CPU seconds of these decisions, sent together."""
    select, start = selectors[variant].aselect, time.process_time()
    with switched_off(variant):
        await asyncio.gather(*(select(items or c["items"], prompt=c["prompt"]) for c in cases))
    return time.process_time() - start


torch.set_num_threads(1)
items = args.items and [name.replace("_", " ") for name in json.loads(args.items.read_text())]
first, *cases = map(json.loads, args.file.read_text().splitlines()[: args.cases + 1])
with ExitStack() as opened:
    selectors = {variant: opened.enter_context(open_selector(variant)) for variant in VARIANTS}
    for variant in VARIANTS:
        asyncio.run(decide(variant, [first]))
    seconds = dict.fromkeys(VARIANTS, 0.0)
    for case in cases:
        for variant in VARIANTS:
            if variant != "all cases at once":
                seconds[variant] += asyncio.run(decide(variant, [case]))
    seconds["all cases at once"] = asyncio.run(decide("all cases at once", cases))
print(f"{'':26}CPU seconds a decision   decisions a CPU second   time over 'as it is'")
for variant, total in seconds.items():
    each, ratio = total / len(cases), total / seconds["as it is"]
    print(f"{variant:26}{each:22.3f}{1 / each:25.2f}{ratio:23.2f}")
