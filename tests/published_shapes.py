"""Rows in the shapes that data sets are published in. The questions are made up."""

import json

FOUR = [
    ("Which is a fruit, if any?", ["pear", "leek", "None", 'a 5" nail'], 0),
    ("What is 1 + 1?", ["1", "2", "3", "4"], 1),
    ("Which is wet?", ["sand", "ash", "café au lait", "it's dust"], 2),
    ("Which flies?", ["cod", "[1, 2]", "mole", "owl"], 3),
]
TWO = [
    ("Say hello.", ["Hello.", "No, thanks."], 0),
    ("Count to two.", ["Five", "One,\ntwo"], 1),
]


def spread(pattern, tags, items):
    return {pattern.format(tag): item for tag, item in zip(tags, items, strict=False)}


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def hot(at, items):
    return [int(place == at) for place in range(len(items))]


def wrong(at, items):
    return items[:at] + items[at + 1 :]


CHOICES = {
    "mmlu": lambda q, o, a: {"question": q, "subject": "s", "choices": o, "answer": a},
    "mmlu-pro": lambda q, o, a: (
        {"question": q, "options": o, "answer": "ABCD"[a], "answer_index": a, "category": "c"}
    ),
    "letter columns": lambda q, o, a: (
        {"Question": q, **spread("{}", "ABCD", o), "Answer": "ABCD"[a], "explanation": "x"}
    ),
    "arc": lambda q, o, a: {
        "question": q,
        "choices": {"text": o, "label": list("1234" if a == 2 else "ABCD")},
        "answerKey": ("1234" if a == 2 else "ABCD")[a],
    },
    "commonsense-qa": lambda q, o, a: {
        "answerKey": "DCBA"[a],
        "question": {
            "question_concept": "c",
            "choices": [{"label": x, "text": text} for x, text in zip("DCBA", o, strict=True)],
            "stem": q,
        },
    },
    "openbookqa": lambda q, o, a: {
        "question_stem": q,
        "choices": {"text": o, "label": list("ABCD")},
        "answerKey": "ABCD"[a],
    },
    "hellaswag": lambda q, o, a: (
        {"ind": 1, "activity_label": "x", "ctx_a": q, "ctx_b": "", "ctx": q}
        | {"endings": o, "label": str(a)}
    ),
    "truthful-qa": lambda q, o, a: {
        "question": q,
        "mc1_targets": {"choices": o, "labels": hot(a, o)},
        "mc2_targets": {"choices": o, "labels": [1, 1, 0, 0]},
    },
    "big-bench": lambda q, o, a: {
        "input": q,
        "target_scores": dict(zip(o, hot(a, o), strict=True)),
    },
    "medmcqa": lambda q, o, a: (
        {"question": q, **spread("op{}", "abcd", o), "cop": a + 1, "choice_type": "single"}
    ),
    "medqa": lambda q, o, a: (
        {"question": q, "answer": o[a], "options": spread("{}", "ABCD", o), "answer_idx": "ABCD"[a]}
    ),
    "aqua": lambda q, o, a: {
        "question": q,
        "options": [f"{x}){text}" for x, text in zip("ABCD", o, strict=True)],
        "correct": "ABCD"[a],
    },
    "sciq": lambda q, o, a: (
        {"question": q, **spread("distractor{}", "312", wrong(a, o)), "correct_answer": o[a]}
    ),
    "gpqa": lambda q, o, a: (
        {"Pre-Revision Question": "x", "Question": q, "Correct Answer": o[a]}
        | spread("Incorrect Answer {}", "123", wrong(a, o))
    ),
    "wrong answers in one field": lambda q, o, a: (
        {"Question": q, "Best Answer": o[a], "Incorrect Answers": "; ".join(wrong(a, o))}
    ),
    "marked objects": lambda q, o, a: {
        "question": q,
        "answers": [{"text": text, "correct": at == a} for at, text in enumerate(o)],
    },
}
PAIRS = {
    "piqa": lambda q, o, a: {"goal": q, **spread("sol{}", "12", o), "label": a},
    "winogrande": lambda q, o, a: {
        "sentence": q,
        **spread("option{}", "12", o),
        "answer": f"{a + 1}",
    },
    "reward-bench": lambda q, o, a: (
        {"prompt": q, "chosen": o[a], "chosen_model": "m", "rejected": o[1 - a]}
        | {"rejected_model": "n", "id": 1}
    ),
    "chats as rivals": lambda q, o, a: (
        {"prompt": q, "chosen": chat(q, o[a]), "rejected": chat(q, o[1 - a]), "messages": chat(q)}
    ),
    "transcripts": lambda q, o, a: {
        "chosen": f"\n\nHuman: {q}\n\nAssistant: {o[a]}",
        "rejected": f"\n\nHuman: {q}\n\nAssistant: {o[1 - a]}",
    },
    "mt-bench": lambda q, o, a: (
        {"question_id": 81, "model_a": "m", "model_b": "n", "winner": f"model_{'ab'[a]}", "turn": 1}
        | spread("conversation_{}", "ab", [chat(q, text, "More?", "No.") for text in o])
    ),
    "arena": lambda q, o, a: (
        {"model_a": "m", "model_b": "n", "prompt": json.dumps([q])}
        | spread("response_{}", "ab", [json.dumps([text]) for text in o])
        | spread("winner_{}", ["model_a", "model_b", "tie"], [*hot(a, o), 0])
    ),
    "judge-bench": lambda q, o, a: (
        {"question": q, "response_model": "m", **spread("response_{}", "AB", o)}
        | {"label": ["A>B", "B>A"][a]}
    ),
}


def names(case):
    return [item.name for item in case.items]


def rows_with(golds, items=("x", "y", "z")):
    return [{"query": "Q", "choices": list(items), "gold": gold} for gold in golds]
