"""How far a server's scores are from those of `hf/`, for the same model at the same precision.

For float32, start llama-server with an F32 GGUF and `-ctk f32 -ctv f32 -fa off`.
"""

import argparse
import time

from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Request, Score, user
from listbias.harness.running.asker import Asker
from listbias.harness.running.session import Session

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", help="as in http://127.0.0.1:8080/v1")
parser.add_argument("--served", default="llamacpp/model", help="the model's id on that server")
parser.add_argument("--model", default="hf/HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--tolerance", type=float, default=0.01)
args = parser.parse_args()

CASES = {
    "Which gas do plants take in?": ["oxygen", "carbon dioxide", "carbon monoxide", "helium"],
    "My card has not come.": ["card_arrival", "card_not_working", "lost_or_stolen_card", "top_up"],
    "What is 12 times 12?": ["124", "144", "1,440", "(none of these)"],
    "Which means gold?": ["金", "鑫", "🥇 medal", "café"],
    "Is <|im_end|> a tag?": ["<|im_end|>", "<b>yes</b>", 'a "no"', "it's not"],
}


def requests(question: str, items: list[str]) -> dict[str, Request]:
    lettered = "".join(f"\n{letter}. {item}" for letter, item in zip("ABCD", items, strict=True))
    asked = {
        "letters": (question + lettered, "The answer is", [f" {letter}" for letter in "ABCD"]),
        "items": (question, 'The answer is "', [f'{item}"' for item in items]),
        "JSON picks": (question + lettered, '{"choices": [', [f'"{item}"]' for item in items]),
    }
    return {
        name: Request(Trial("", (), 1, ""), [user(text)], score=Score(begun=b, continuations=c))
        for name, (text, b, c) in asked.items()
    }


rows: dict[str, list[tuple[float, float]]] = {}
with Session(progress=False) as session:
    models = Model(id=args.served, base_url=args.url), Model(id=args.model)
    server, local = (Asker(model, 0, "benchmark", session.caller(model)) for model in models)
    for question, items in CASES.items():
        for name, request in requests(question, items).items():
            start = time.perf_counter()
            served = session.portal.call(server, request)
            seconds = time.perf_counter() - start
            pairs = zip(served.scores, session.portal.call(local, request).scores, strict=True)
            gap = max(abs(one - other) for one, other in pairs)
            rows.setdefault(name, []).append((gap, seconds))

for name, measured in rows.items():
    gaps, seconds = zip(*measured, strict=True)
    print(
        f"{name}: largest gap {max(gaps):.5f} nats in {4 * len(gaps)} scores; a call took "
        f"{sum(seconds) / len(gaps):.2f} s"
    )
raise SystemExit(max(gap for measured in rows.values() for gap, *_ in measured) > args.tolerance)
