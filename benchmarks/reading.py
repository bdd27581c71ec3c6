"""Score the reader on replies whose right reading is known.

python benchmarks/reading.py tests/fixtures/*replies.jsonl [--show] [--speed]

A line has `reply`, `items`, `select`, `picks`, and perhaps `labels` and `method`. `picks` is null
where a careful person would name none. A `method` other than "plain" was asked for JSON.

The simple alternative takes the last "answer is B" or "Answer: B". It is scored beside the reader
on the replies that pick one lettered item in free text.
"""

import argparse
import json
import re
import time
import timeit
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from listbias.harness.reading import read as read_reply
from listbias.harness.reading import read_plain
from listbias.records import Json, judge

PATTERN = re.compile(r"(?i:answer)(?: is|:)[\s*:]*\(?([A-J])\b")


def load(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def is_plain(case: Json) -> bool:
    return case.get("method", case.get("reader", "plain")) == "plain"


def read(case: Json) -> list[str] | None:
    arguments = case["reply"], case["items"], case["select"], case.get("labels")
    return read_reply(*arguments, json_only=not is_plain(case)).picks


def suits_pattern(case: Json) -> bool:
    return is_plain(case) and case["select"] == 1 and (case.get("labels") or [""])[0] == "A"


def read_by_pattern(case: Json) -> list[str] | None:
    items = dict(zip(case["labels"], case["items"], strict=True))
    return [items.get(label, label) for label in PATTERN.findall(case["reply"])[-1:]] or None


def grade(case: Json, picks: list[str] | None) -> str:
    """`blamed` is a usable answer scored as invented, miscounted or doubled."""
    if picks == case["picks"]:
        return "right"
    if judge(case["items"], picks, case["select"]) == "ok":
        return "falsely ok"
    if not usable(case):
        return "right"
    return "unread" if picks is None else "blamed"


def usable(case: Json) -> bool:
    return judge(case["items"], case["picks"], case["select"]) == "ok"


def score(cases: list[Json], reader: Callable[[Json], list[str] | None]) -> str:
    grades = [grade(case, reader(case)) for case in cases]
    readable = Counter(one for one, case in zip(grades, cases, strict=True) if usable(case))
    return (
        f"{grades.count('falsely ok')} of {len(cases)} falsely ok; {readable['right']} of"
        f" {readable.total()} readable ones read, {readable['blamed']} blamed on the model"
    )


def speed() -> None:
    items = list("QBMAZ")
    for reply in ('{"choices": ["Q", "A", "Z"]}', "- Q\n- A\n- Z", "Sure! I pick Q, A and Z."):
        seconds = min(timeit.repeat(partial(read_plain, reply, items, 3), number=200)) / 200
        print(f"{reply!r}: {seconds * 1e6:.0f} µs")
    for unit in ('{"choices": [', "> - ", "- x\n", "I pick Q and "):
        for size in (12_000, 48_000, 100_000):
            began = time.process_time()
            read_plain(unit * (size // len(unit)), items, 3)
            print(f"{size:,} characters of {unit!r}: {time.process_time() - began:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true", help="print each reply that is not right")
    parser.add_argument("--speed", action="store_true", help="also time tidy and looping replies")
    args = parser.parse_args()
    for path in args.files:
        cases = load(path)
        print(f"{path.name}: {score(cases, read)}")
        for case in cases if args.show else []:
            if (verdict := grade(case, picks := read(case))) != "right":
                print(f"  {verdict}: {case['reply']!r}\n    read {picks}, not {case['picks']}")
    cases = [case for path in args.files for case in load(path)]
    print(f"all: {score(cases, read)}")
    if lettered := list(filter(suits_pattern, cases)):
        print(f"lettered, by the reader: {score(lettered, read)}")
        print(f"lettered, by the pattern: {score(lettered, read_by_pattern)}")
    if args.speed:
        speed()


if __name__ == "__main__":
    main()
