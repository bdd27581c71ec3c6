"""`fix`: compare the remedies on one slice of the cases, and confirm the winner on the other."""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl

from listbias.analysis import remedies as evidence
from listbias.analysis.figures.remedies import gain_against_cost
from listbias.analysis.report.export import write_csv
from listbias.errors import InputError
from listbias.harness import catalog, stimuli
from listbias.harness.experiment import Experiment, Pool
from listbias.harness.grid import Grid
from listbias.harness.remedies import REMEDIES
from listbias.harness.running import collect
from listbias.harness.session import Session
from listbias.harness.settings import validated
from listbias.records import Case, Json
from listbias.runs import folder
from listbias.workflows import question
from listbias.workflows.recommendation import Recommendation

_TRIALS = 200  # for each remedy, unless one pass through the cases is more
_ROTATED = 12  # longer lists get random orders


@dataclass(frozen=True)
class Fix:
    remedy: str | None  # None: no remedy earned its place
    reason: str
    tuning: pl.DataFrame  # a row for each remedy
    checking: pl.DataFrame | None  # the baseline and the winner, if there was one
    looks: list[Json]  # every look at the checking slice so far
    recommendation: Path  # give this to `select`
    figure: Path

    def __str__(self) -> str:
        return f"Recommended: {self.remedy or 'no remedy'}. {self.reason}"


def fix(
    lists: question.ListSource,
    model: question.ModelSource,
    *,
    base_url: str | None = None,
    method: str | None = None,
    select: int = 1,
    temperature: float | str = "default",
    prompt: str | None = None,
    seed: int = 0,
    remedies: Sequence[str] | None = None,
    trials: int | None = None,
    out: str | Path | None = None,
    replay: str | Path | None = None,
    budget: float | None = None,
    yes: bool = False,
    progress: bool = True,
    **asking: Unpack[question.Asking],
) -> Fix:
    """Find the remedy, if any, that the evidence supports. `trials` is for each remedy."""
    asked, functions = question.experiment(
        lists,
        model,
        base_url=base_url,
        method=method,
        select=select,
        temperature=temperature,
        prompt=prompt,
        seed=seed,
        **asking,
    )
    if functions:  # it may have changed since its replies were saved
        out = out or tempfile.mkdtemp(prefix="listbias-")
    out = Path(out or question.usual_folder(asked, _folder_name))
    names = [remedies] if isinstance(remedies, str) else list(remedies or REMEDIES)
    with Session(budget, yes=yes, progress=progress, functions=functions) as session:
        return conduct(asked, out, session, Path(replay) if replay else None, trials, names)


def conduct(
    asked: Experiment,
    out: Path,
    session: Session,
    replay: Path | None,
    trials: int | None,
    remedies: list[str],
) -> Fix:
    """The fix itself. Its folder records the last arguments, so that `run` can resume it."""
    base, slices, seed = asked.methods[0], _split(asked.pools[0]), asked.seed
    candidates = [f"{base}+{name}" for name in remedies if name != "rerun"]
    question.check_reuse(asked, out / "tuning", replay)
    session.budget.cover(out / "checking")  # one budget covers both slices
    command = {"name": "fix", "arguments": {"trials": trials, "remedies": remedies}}
    study = _Study(asked, out, trials, replay, session, command)

    tuned = study.run(slices[0], [base, f"{base}+rerun", *candidates, "random"])
    tuning = _labelled(evidence.compare(tuned, base, seed=seed), base, candidates)
    is_biased = evidence.biased(tuned, base, seed)
    best = evidence.winner(tuning, candidates) if is_biased else None
    checking, priors = None, study.priors(best)
    if best:
        look = study.look({"method": best, "trials": trials})
        checked = study.run(slices[1], [base, best], priors)
        checking = _labelled(evidence.compare(checked, base, 0.05 / look, seed), base, [best])
    confirmed = checking is not None and checking.filter(evidence.sound()).height > 0
    chosen = Recommendation(
        remedy=best.removeprefix(f"{base}+") if best and confirmed else None,
        reason=_reason(is_biased, tuning, checking, confirmed),
        method=base,
        model=asked.models[0],
        temperature=asked.temperatures[0],
        prompts=asked.prompts,
        priors=priors if confirmed else {},
    )
    chosen.save(recommendation := study.out / "recommendation.json")
    write_csv(tuning, study.out / "remedies.csv")
    figure = gain_against_cost(tuning, tuned.drop("pool", "method"), study.out)
    looks = study.looks()
    return Fix(chosen.remedy, chosen.reason, tuning, checking, looks, recommendation, figure)


@dataclass
class _Study:
    asked: Experiment
    out: Path
    trials: int | None
    replay: Path | None
    session: Session
    command: Json

    def run(
        self, pool: Pool, methods: list[str], priors: dict[int, stimuli.Prior] | None = None
    ) -> pl.DataFrame:
        given = self.asked.model_dump() | _design(pool, self.trials)
        given |= {"pools": [pool], "methods": methods, "priors": priors or {}}
        grid = Grid(validated(Experiment, given, "fix"))
        try:
            collect.collect(
                grid, self.out / pool.name, self.session, self.replay and self.replay / pool.name
            )
        finally:
            if folder.is_fix(self.out):
                own = {"experiment": self.asked.model_dump(mode="json"), "command": self.command}
                folder.write_manifest(self.out, folder.new_manifest(self.asked.name, "fix") | own)
        ids = [cell.trial_id(index) for cell, index in grid.trials()]
        rows = folder.scan_trials(self.out / pool.name).filter(pl.col("trial_id").is_in(ids))
        return rows.collect()

    def priors(self, method: str | None) -> dict[int, stimuli.Prior]:
        """What the method's pilot learned on the tuning slice, by length."""
        learned = folder.read_manifest(self.out / "tuning").get("priors", [])
        return {
            p["length"]: stimuli.Prior(tuple(p["positions"]), p["objects"], p["logprobs"])
            for p in learned
            if p["method"] == method
        }

    def looks(self) -> list[Json]:
        path = self.out / "looks.json"
        try:
            return list(json.loads(path.read_bytes())) if path.exists() else []
        except (ValueError, TypeError) as error:
            raise folder.damaged(path, str(error)) from None

    def look(self, what: Json) -> int:
        """Count a look before it is taken. The same look again sees nothing new."""
        what |= {"select": self.asked.select[0], "temperature": self.asked.temperatures[0]}
        what |= {"model": self.asked.models[0].label}
        looks = self.looks()
        if not any(what.items() <= look.items() for look in looks):
            looks.append(what | {"time": folder.now()})
            with folder.replacing(self.out / "looks.json") as scratch:
                scratch.write_text(json.dumps(looks, indent=2) + "\n")
        return len(looks)


def _folder_name(asked: Experiment) -> str:
    """A second address gets a folder of its own."""
    usual, model = f"{asked.name}-fix", asked.models[0]
    own = f"{usual}-{catalog.digest(model.address)[:6]}"
    taken = question.elsewhere(model, Path("results", usual, "tuning"))
    return own if taken or Path("results", own).exists() else usual


def _split(pool: Pool) -> tuple[Pool, Pool]:
    """A case's own content decides its slice, so no seed, folder or new case can move it.

    A third go to tuning, where each case costs many more calls. A plain list has no cases to
    split, and its slices are two separate draws of orders.
    """

    def tunes(case: Case) -> bool:
        content = [case.prompt, sorted(item.name for item in case.items)]
        return int(catalog.digest(content), 16) % 3 == 0

    tuning = tuple(filter(tunes, pool.cases))
    checking = tuple(case for case in pool.cases if not tunes(case))
    if pool.cases and min(len(tuning), len(checking)) < 2:
        raise InputError(
            f"{len(pool.cases)} cases split into {len(tuning)} for tuning and {len(checking)} for "
            "checking, and each slice needs two. Add cases: 60 or more show a moderate gain."
        )
    slices = {"tuning": tuning, "checking": checking}
    first, second = (Pool(name=name, items=pool.items, cases=c) for name, c in slices.items())
    return first, second


def _design(pool: Pool, trials: int | None) -> Json:
    """Whole passes through the cases, each under all its rotations if the lists are short."""
    if trials is not None and trials < 1:
        raise InputError(f"{trials} trials are too few. Ask for 1 or more.")
    lengths = Counter(len(case.items) for case in pool.cases) or Counter([len(pool.items)])
    rotated = max(lengths) <= _ROTATED
    one_pass = sum(length * n if rotated else n for length, n in lengths.items())
    passes = max(math.ceil((trials or _TRIALS) / one_pass), 1 if rotated and pool.cases else 2)
    orders = "rotations" if rotated else "random"
    return {"orders": orders, "passes": passes, "trials": passes * one_pass}


def _labelled(table: pl.DataFrame, base: str, candidates: list[str]) -> pl.DataFrame:
    names = {base: "none", f"{base}+rerun": "none, again"}
    names |= {name: name.removeprefix(f"{base}+") for name in candidates} | {"random": "random"}
    place = pl.col("method").replace_strict(list(names), range(len(names)))
    return table.sort(place).select(pl.col("method").replace(names).alias("remedy"), pl.all())


def _reason(biased: bool, tuning: pl.DataFrame, checking: pl.DataFrame | None, ok: bool) -> str:
    if not biased:
        return "No position bias was measured on the tuning slice, so there is nothing to remedy."
    if checking is None:
        if tuning.filter("measured", pl.col("remedy") != "random").height:
            return (
                "Some remedies evened out the places, but none both kept the accuracy and beat "
                "picking at random. Try a stronger model or a clearer prompt."
            )
        return "No remedy's gain stood out from the noise. More cases would show a smaller gain."
    before, after = checking.row(0, named=True), checking.row(1, named=True)
    if not ok:
        return (
            f"{after['remedy']} led on the tuning slice, but the checking slice did not confirm it."
        )
    if after["accuracy"] is None:
        return (
            f"On fresh orders, {after['remedy']} cut the position bias from {before['bias']:.2f} "
            f"to {after['bias']:.2f}. Picking at random would too: with no right answers given, "
            "nothing here shows that a decision got better."
        )
    overall = (
        f"Overall accuracy rose from {before['accuracy']:.0%} to {after['accuracy']:.0%}."
        if after["accuracy_change_low"] > 0
        else "Overall accuracy did not measurably rise: the errors are spread more evenly."
    )
    return (
        f"On the checking slice, {after['remedy']} raised the accuracy at the worst place from "
        f"{before['worst']:.0%} to {after['worst']:.0%}, at {after['calls']:.1f} calls a decision. "
        + overall
    )
