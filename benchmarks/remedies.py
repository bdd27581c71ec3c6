"""Accuracy, flips, confidence and CPU time of the remedies and of AnyJev, on a checking slice.

Each decision is added to --log as numbers alone, so a second command goes on where the first
ended. The tables are of all that the log holds. With --race, the rows take turns on a few cases
instead, one decision at a time, and only their CPU times are printed.
"""

import argparse
import asyncio
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

import listbias
from listbias.analysis.intervals import Z
from listbias.analysis.stats import confidence, withholding
from listbias.harness.design import loading
from listbias.harness.design.experiment import Pool
from listbias.harness.design.stimuli import shuffled
from listbias.records import Case
from listbias.workflows.slices import split_cases

AT_ONCE, MAX_ERROR = 10, 0.1
COLUMNS = "file,model,dtype,slice,row,order,case,length,pick,correct,seconds,sureness"
SETTING = ["file", "model", "dtype"]
TEMPLATES = {"question-last": Path(__file__).parents[1] / "results/study/fix/question-schema.txt"}
Shown = tuple[str, list[str]]  # a prompt and its items
Decided = tuple[str | None, float, float | None]  # the pick, its CPU seconds and its raw score
Decide = Callable[[list[Shown]], list[Decided]]


@contextmanager
def ours(args: argparse.Namespace, row: str) -> Iterator[Decide]:
    """A row is a remedy, perhaps with the study's template: "none/question-last"."""
    remedy, _, template = row.partition("/")
    options = {"remedy": None if remedy == "none" else remedy}
    options |= {"method": str(TEMPLATES[template])} if template else {}
    trained = {"trained": args.trained} if remedy == "trained" else {}
    model = {"id": f"hf/{args.model}", "params": {"dtype": args.dtype} | trained}

    async def one(prompt: str, items: list[str]) -> tuple[str | None, float | None]:
        try:
            chosen = await selector.aselect(items, prompt=prompt, seed=hash_of(items))
        except listbias.NoAnswer:
            return None, None
        return chosen.picks[0], chosen.scores[chosen.picks[0]]

    async def all_of(cases: list[Shown]) -> list[Decided]:
        start = time.process_time()
        picks = await asyncio.gather(*(one(*case) for case in cases))
        return [(pick, (time.process_time() - start) / len(cases), score) for pick, score in picks]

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

        def one(case: Shown) -> Decided:
            print(json.dumps(case), file=peer.stdin, flush=True)
            return *json.loads(peer.stdout.readline()), None

        yield lambda cases: list(map(one, cases))


def decider(args: argparse.Namespace, row: str):
    return (anyjev if row == "anyjev" else ours)(args, row)


def cases_of(args: argparse.Namespace) -> list[Case]:
    tuning, checking = split_cases(Pool(**loading.pool(args.file, Path())))
    return shuffled((tuning if args.slice == "tuning" else checking).cases, "benchmark")


def names_of(args: argparse.Namespace, case: Case) -> list[str]:
    if args.categories:
        names = json.loads(args.categories.read_bytes())
        return [name.replace("_", " ").lower() for name in names]
    return [item.name for item in case.items]


def shown(args: argparse.Namespace, case: Case, order: int = 0) -> Shown:
    """A random order, and then its reverse."""
    items = shuffled(names_of(args, case), case.prompt)
    return case.prompt, items[::-1] if order else items


def measure(args: argparse.Namespace) -> None:
    cases, file = cases_of(args), args.file.stem + ("-all" if args.categories else "")
    done = set(map(tuple, read(args.log).select(pl.nth(range(7))).rows()))
    for order, count in enumerate([args.cases, args.flips]):
        for row in args.rows:
            key = file, args.model.split("/")[-1], args.dtype, args.slice, row, order
            left = [at for at in range(len(cases))[:count] if (*key, at) not in done]
            if not left:
                continue
            with decider(args, row) as decide:
                for part in (left[at : at + AT_ONCE] for at in range(0, len(left), AT_ONCE)):
                    answers = decide([shown(args, cases[at], order) for at in part])
                    with args.log.open("a") as log:
                        for at, (pick, seconds, score) in zip(part, answers, strict=True):
                            names = names_of(args, cases[at])
                            right = names.index(cases[at].correct[0])
                            numbers = names.index(pick) if pick else -1, right, f"{seconds:.3f}"
                            sureness = "" if score is None else f"{score:.6g}"
                            print(*key, at, len(names), *numbers, sureness, sep=",", file=log)


def race(args: argparse.Namespace) -> None:
    """Each row first decides one more case, untimed, as it loads its model then."""
    first, *cases = cases_of(args)[: args.race + 1]
    seconds = dict.fromkeys(args.rows, 0.0)
    with ExitStack() as stack:
        rows = {row: stack.enter_context(decider(args, row)) for row in args.rows}
        for case in [first, *cases]:
            for row, decide in rows.items():
                [(_, taken, _)] = decide([shown(args, case)])
                seconds[row] += 0 if case is first else taken / len(cases)
    for row, mean in seconds.items():
        print(
            f"{row}: {mean:.2f} CPU s a decision, {mean / seconds[args.rows[0]]:.2f} of the first"
        )


def read(log: Path) -> pl.DataFrame:
    if not log.exists():
        log.write_text(COLUMNS + "\n")
    return pl.read_csv(log, schema_overrides={"sureness": pl.Float64, "seconds": pl.Float64})


def table(log: pl.DataFrame, against: str) -> pl.DataFrame:
    """`gain` is over the row `against` on the same cases, with half its 95% interval."""
    log = log.filter(slice="checking").with_columns(pl.col("right").cast(pl.Float64))
    first, second = (log.filter(order=order) for order in (0, 1))
    other = first.filter(row=against).select(*SETTING, "case", other="right")
    again = second.select(*SETTING, "row", "case", again="pick")
    gain = pl.col("right") - pl.col("other")
    return (
        first.join(other, [*SETTING, "case"], "left")
        .join(again, [*SETTING, "row", "case"], "left")
        .group_by(*SETTING, "row")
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
        .sort(*SETTING, "row")
    )


def confidence_rows(log: pl.DataFrame) -> Iterator[dict[str, object]]:
    """As `fix` does it: calibrate on the tuning slice, and set a threshold on the checking one."""
    decided = log.filter(order=0).drop_nulls("sureness").with_columns(rivals=pl.col("length") - 1)
    for key, rows in decided.sort(*SETTING, "row").group_by(*SETTING, "row", maintain_order=True):
        tuning, checking = (rows.filter(slice=name) for name in ("tuning", "checking"))
        if tuning.is_empty() or checking.is_empty():
            continue
        fitted = confidence.fit(
            *(tuning[name].to_numpy() for name in ("sureness", "rivals", "right"))
        )
        expected, sure = (
            fitted.confidence(part["sureness"].to_numpy(), part["rivals"].to_numpy())
            for part in (tuning, checking)
        )
        right = checking["right"].to_numpy()
        threshold = withholding.threshold(sure, right, MAX_ERROR, expected)
        least = 2 if threshold is None else threshold
        kept, kept_in_tuning = right[sure >= least], tuning["right"].to_numpy()[expected >= least]
        yield dict(zip([*SETTING, "row"], key, strict=True)) | {
            "tuning": tuning.height,
            "checking": checking.height,
            "raw_error": confidence.calibration_error(checking["sureness"].to_numpy(), right),
            "calibration_error": confidence.calibration_error(sure, right),
            "kept": len(kept) / len(right),
            "wrong_among_kept": 1 - kept.mean() if len(kept) else None,
            "wrong_in_tuning": 1 - kept_in_tuning.mean() if len(kept_in_tuning) else None,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("file", type=Path, nargs="?", help="cases with right answers; with none, only print")
    add("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    add("--dtype", default="bfloat16")
    add("--rows", nargs="+", default=["none", "letters", "separate+contrast", "blend"])
    add("--cases", type=int, help="by default, the whole slice")
    add("--slice", choices=["tuning", "checking"], default="checking")
    add("--categories", type=Path, metavar="JSON", help="one list for every case")
    add("--flips", type=int, default=0, help="cases to show a second time, reversed")
    add("--race", type=int, metavar="CASES", help="only compare CPU times, on so many cases")
    add("--against", default="none", help="the row that gains are over")
    add("--anyjev", metavar="PYTHON", help="the interpreter of a venv with anyjev[hf]")
    add("--trained", metavar="FOLDER", help="what `train` wrote for this file and model")
    add("--log", type=Path, default=Path("results/study/remedies.csv"))
    args = parser.parse_args()
    if args.race:
        race(args)
    else:
        if args.file:
            measure(args)
        log = read(args.log).with_columns(right=pl.col("pick") == pl.col("correct"))
        if args.cases:
            log = log.filter(pl.col("case") < args.cases)
        print(table(log, args.against).write_csv(float_precision=2))
        print(pl.DataFrame(confidence_rows(log)).write_csv(float_precision=3))
