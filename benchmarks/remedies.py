"""Accuracy, flips and CPU time of the remedies and of AnyJev, on a file's checking slice.

Each decision is added to --log as numbers alone, so a second command goes on where the first
ended. The table is of all that the log holds.
"""

import argparse
import asyncio
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

import listbias
from listbias.analysis.intervals import Z
from listbias.harness.design import loading
from listbias.harness.design.experiment import Pool
from listbias.harness.design.stimuli import shuffled
from listbias.records import Case
from listbias.workflows.slices import split_cases

AT_ONCE = 10
TEMPLATES = {"question-last": Path(__file__).parents[1] / "results/study/fix/question-schema.txt"}
Shown = tuple[str, list[str]]  # a prompt and its items
Decide = Callable[[list[Shown]], list[tuple[str | None, float]]]  # each pick, and its CPU seconds


@contextmanager
def ours(args: argparse.Namespace, row: str) -> Iterator[Decide]:
    """A row is a remedy, perhaps with the study's template: "none/question-last"."""
    remedy, _, template = row.partition("/")
    options = {"remedy": None if remedy == "none" else remedy}
    options |= {"method": str(TEMPLATES[template])} if template else {}
    trained = {"trained": args.trained} if remedy == "trained" else {}
    model = {"id": f"hf/{args.model}", "params": {"dtype": args.dtype} | trained}

    async def one(prompt: str, items: list[str]) -> str | None:
        try:
            return (await selector.aselect(items, prompt=prompt, seed=hash_of(items))).picks[0]
        except listbias.NoAnswer:
            return None

    async def all_of(cases: list[Shown]) -> list[tuple[str | None, float]]:
        start = time.process_time()
        picks = await asyncio.gather(*(one(*case) for case in cases))
        return [(pick, (time.process_time() - start) / len(cases)) for pick in picks]

    with listbias.Selector(model=model, temperature=0, **options) as selector:
        yield lambda cases: asyncio.run(all_of(cases))


def hash_of(items: list[str]) -> int:
    """A seed for each order, so that no remedy escapes flips by drawing alike for both."""
    return int.from_bytes("".join(items).encode()) % 1_000_003


@contextmanager
def anyjev(args: argparse.Namespace, row: str) -> Iterator[Decide]:
    command = [args.anyjev, Path(__file__).with_name("rival_anyjev.py"), args.model, args.dtype]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def one(case: Shown) -> tuple[str, float]:
            print(json.dumps(case), file=peer.stdin, flush=True)
            return json.loads(peer.stdout.readline())

        yield lambda cases: list(map(one, cases))


def shown(case: Case, order: int) -> Shown:
    """A random order, and then its reverse."""
    items = shuffled([item.name for item in case.items], case.prompt)
    return case.prompt, items[::-1] if order else items


def measure(args: argparse.Namespace) -> None:
    _, pool = split_cases(Pool(**loading.pool(args.file, Path())))
    cases = shuffled(pool.cases, "benchmark")
    done = set(map(tuple, read(args.log).select(pl.nth(range(7))).rows()))
    for order, count in enumerate([args.cases, args.flips]):
        for row in args.rows:
            key = args.file.stem, args.model.split("/")[-1], args.dtype, pool.name, row, order
            left = [at for at in range(len(cases))[:count] if (*key, at) not in done]
            if not left:
                continue
            with (anyjev if row == "anyjev" else ours)(args, row) as decide:
                for part in (left[at : at + AT_ONCE] for at in range(0, len(left), AT_ONCE)):
                    answers = decide([shown(cases[at], order) for at in part])
                    with args.log.open("a") as log:
                        for at, (pick, seconds) in zip(part, answers, strict=True):
                            names = [item.name for item in cases[at].items]
                            places = [
                                names.index(name) if name else -1
                                for name in (pick, cases[at].correct[0])
                            ]
                            print(
                                *key, at, len(names), *places, f"{seconds:.3f}", sep=",", file=log
                            )


def read(log: Path) -> pl.DataFrame:
    if not log.exists():
        log.write_text("file,model,dtype,slice,row,order,case,length,pick,correct,seconds\n")
    return pl.read_csv(log)


def table(log: pl.DataFrame) -> pl.DataFrame:
    """`gain` is over no remedy on the same cases, with half the width of its 95% interval."""
    group = ["file", "model", "dtype", "slice"]
    log = log.with_columns(right=(pl.col("pick") == pl.col("correct")).cast(pl.Float64))
    first, second = (log.filter(order=order) for order in (0, 1))
    none = first.filter(row="none").select(*group, "case", none="right")
    again = second.select(*group, "row", "case", again="pick")
    gain = pl.col("right") - pl.col("none")
    return (
        first.join(none, [*group, "case"], "left")
        .join(again, [*group, "row", "case"], "left")
        .group_by(*group, "row")
        .agg(
            cases=pl.len(),
            random=100 * (1 / pl.col("length")).mean(),
            accuracy=100 * pl.col("right").mean(),
            gain=100 * gain.mean(),
            margin=100 * Z * gain.std() / gain.count().sqrt(),
            flips=(pl.col("pick") != pl.col("again")).sum(),
            of=pl.col("again").count(),
            seconds=pl.col("seconds").mean(),
        )
        .sort(*group, "row")
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", type=Path, nargs="?", help="cases with right answers; with none, only print")
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--dtype", default="bfloat16")
    add("--rows", nargs="+", default=["none", "vote", "separate", "separate+contrast"])
    add("--cases", type=int, help="by default, the whole slice")
    add("--flips", type=int, default=0, help="cases to show a second time, reversed")
    add("--anyjev", metavar="PYTHON", help="the interpreter of a venv with anyjev[hf]")
    add("--trained", metavar="FOLDER", help="what `train` wrote for this file and model")
    add("--log", type=Path, default=Path("results/study/remedies.csv"))
    args = parser.parse_args()
    if args.file:
        measure(args)
    print(table(read(args.log)).write_csv(float_precision=2))
