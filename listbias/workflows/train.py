"""`train`: soft prompts that teach a frozen open model the task, and take away its bias."""

import math
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Unpack

import polars as pl

from listbias.analysis.figures.strengths import accuracy_against_strength
from listbias.analysis.report.export import write_csv
from listbias.analysis.strengths import sweep
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design.experiment import Experiment, Pool
from listbias.harness.design.grid import Grid
from listbias.harness.design.settings import validated
from listbias.harness.design.stimuli import shuffled
from listbias.harness.exchange import Request
from listbias.harness.methods import remedies
from listbias.harness.methods.scoring import first_request
from listbias.harness.running import collect
from listbias.harness.running.session import Session
from listbias.records import Case
from listbias.runs import folder
from listbias.workflows import arguments, slices
from listbias.workflows.recommendation import Recommendation

_MIN_CASES = 8  # cases in the tuning slice
_UNTRAINED_REMEDY = "separate+contrast"


@dataclass(frozen=True)
class Training:
    strength: float  # chosen on tuning cases that the prompts were not trained on
    tuning: pl.DataFrame  # a row for each strength, on those cases
    checking: pl.DataFrame  # the same on the checking slice, with no remedy and a simpler one
    recommendation: Path  # give this to `select`
    figure: Path

    def __str__(self) -> str:
        accuracy = dict(self.checking.select("remedy", "accuracy").rows())
        return (
            f"On {self.checking['cases'][0]:,} cases of the checking slice, the accuracy was "
            f"{accuracy[f'trained:{self.strength:g}']:.0%} with the trained prompts at the chosen "
            f"strength of {self.strength:g}, {accuracy['none']:.0%} with no remedy, and "
            f"{accuracy[_UNTRAINED_REMEDY]:.0%} with {_UNTRAINED_REMEDY}, which needs no training."
        )


def train(
    lists: arguments.ListSource,
    model: arguments.ModelSource,
    out: str | Path,
    *,
    method: str | None = None,
    prompt: str | None = None,
    steps: int = 160,
    trials: int = 150,
    seed: int = 0,
    progress: bool = True,
    **options: Unpack[arguments.PromptOptions],
) -> Training:
    """Train on the tuning slice, or resume. The sweep uses up to `trials` cases of each slice.

    Three quarters of the tuning slice train the task's prompt for `steps` steps, and the bias's for
    half as many. The last quarter chooses the strength. The checking slice then compares every
    strength with no remedy and with `separate+contrast`. `out` records a digest of the weights, and
    the prompts are refused on any others.
    """
    if not all(isinstance(count, int) and count > 0 for count in (steps, trials)):
        raise InputError("Give `steps` and `trials` as whole numbers above 0.")
    if options.get("counterfactual"):
        raise InputError("`train` learns from the cases as they are. Leave out --counterfactual.")
    asked, _ = arguments.to_experiment(
        lists, model, method=method, temperature=0, prompt=prompt, seed=seed, **options
    )
    base, frozen, out = asked.methods[0], asked.models[0], Path(out)
    params = frozen.params | {"trained": str(out.resolve())}
    adapted = frozen.model_copy(update={"params": params})
    catalog.find(f"{base}+trained", asked.prompts).check(adapted)
    if missing := [name for name in (*frozen.provider.needs, "peft") if not find_spec(name)]:
        raise InputError(f"`train` needs {missing[0]}. Install listbias with its `local` extra.")
    taught, held_out, unseen = _split_cases(asked.pools[0])
    from listbias.harness.providers.local import training  # this loads torch

    folder.make(out)
    training.fit(frozen, _training_examples(asked, taught, steps), out, progress)
    asked = asked.model_copy(update={"models": [adapted]})
    names = remedies.with_strengths("trained")
    with Session(progress=progress) as session:

        def run_sweep(name: str, cases: list[Case], compared: list[str]) -> pl.DataFrame:
            methods = {
                base if remedy == "none" else f"{base}+{remedy}": remedy for remedy in compared
            }
            grid = _make_grid(asked, Pool(name=name, cases=tuple(cases)), list(methods), 1)
            # The pool stays whole, so that a later command may ask for more of it.
            wanted = {case.id for case in cases[:trials]}
            grid.jobs = [(cell, i) for cell, i in grid.trials() if cell.trial(i).case in wanted]
            collect.collect(grid, out / f"sweep-{name}", session)
            ids = [cell.trial_id(index) for cell, index in grid.trials()]
            rows = folder.scan_trials(out / f"sweep-{name}").filter(pl.col("trial_id").is_in(ids))
            return sweep(rows, methods)

        tuning = run_sweep("tuning", held_out, names)
        best = tuning.sort(-pl.col("accuracy"), "strength").row(0, named=True)
        checking = run_sweep("checking", unseen, ["none", *names, _UNTRAINED_REMEDY])
    # Last, as a sweep resumes only under the soft prompts and the strength that it began with.
    training.save_strength(out, best["strength"])
    write_csv(checking, out / "sweep.csv")
    figure = accuracy_against_strength(checking, best["remedy"], frozen.label, out)
    result = Training(best["strength"], tuning, checking, out / "recommendation.json", figure)
    Recommendation(
        remedy=best["remedy"],
        reason=str(result),
        method=base,
        model=adapted,
        prompts=asked.prompts,
        list_format=asked.optional_axes()[0]["format"],
        pinned=sorted({item.name for case in taught for item in case.items if item.pinned}),
    ).save(result.recommendation)
    return result


def _split_cases(pool: Pool) -> tuple[list[Case], list[Case], list[Case]]:
    """Three quarters of the tuning slice, its last quarter, and the checking slice."""
    tuning, checking = (
        shuffled([case for case in part.cases if case.correct], "train")
        for part in slices.split_cases(pool)
    )
    if len(tuning) < _MIN_CASES or not checking:
        raise InputError(
            f"`train` needs {_MIN_CASES} cases with right answers in the tuning slice, which is "
            f"about a third of the file, and it has {len(tuning)}. Give a few hundred such cases."
        )
    return tuning[len(tuning) // 4 :], tuning[: len(tuning) // 4], checking


def _training_examples(asked: Experiment, cases: list[Case], steps: int) -> list[Request]:
    """What the method would send for each case in turn, in a new order each time."""
    pool = Pool(name="training", cases=tuple(cases[:steps]))
    grid = _make_grid(asked, pool, asked.methods, math.ceil(steps / len(pool.cases)))
    return [
        catalog.run_sync(first_request(cell.method.run, cell.trial(index)))
        for cell, index in shuffled(list(grid.trials()), f"{asked.seed}/lessons")[:steps]
    ]


def _make_grid(asked: Experiment, pool: Pool, methods: list[str], passes: int) -> Grid:
    changes = {"pools": [pool], "methods": methods, "passes": passes}
    given = asked.model_dump() | changes | {"trials": passes * len(pool.cases)}
    return Grid(validated(Experiment, given, "train"))
