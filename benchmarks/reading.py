"""Score the reader on replies whose right reading is known.

python benchmarks/reading.py tests/fixtures/*replies.jsonl [--show] [--speed]

A line has `reply`, `items`, `select`, `picks`, and perhaps `labels` and `method`. `picks` is null
where a careful person would name none. A `method` other than "plain" was asked for JSON.
"""

import argparse
import json
import time
import timeit
from collections import Counter
from functools import partial
from pathlib import Path

from listbias.harness.reading import read as read_reply
from listbias.harness.reading import read_plain
from listbias.records import Json, judge


def load(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def read(case: Json) -> list[str] | None:
    plain = case.get("method", case.get("reader", "plain")) == "plain"
    arguments = case["reply"], case["items"], case["select"], case.get("labels")
    return read_reply(*arguments, json_only=not plain).picks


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
        readings = [read(case) for case in cases]
        grades = Counter(map(grade, cases, readings))
        readable = sum(map(usable, cases))
        found = sum(usable(c) and p == c["picks"] for c, p in zip(cases, readings, strict=True))
        print(
            f"{path.name}: {grades['falsely ok']} of {len(cases)} falsely ok; {found} of {readable}"
            f" readable ones read, {grades['blamed']} blamed on the model"
        )
        for case, picks in zip(cases, readings, strict=True):
            if args.show and (verdict := grade(case, picks)) != "right":
                print(f"  {verdict}: {case['reply']!r}\n    read {picks}, not {case['picks']}")
    if args.speed:
        speed()


if __name__ == "__main__":
    main()
