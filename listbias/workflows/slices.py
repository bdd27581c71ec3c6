"""The two slices of a fix's cases, and the trials that each one gets."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from listbias.analysis.remedies import at_given_place
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.experiment import Experiment, Pool
from listbias.harness.grid import Grid
from listbias.harness.running import collect
from listbias.harness.session import Session
from listbias.harness.settings import validated
from listbias.harness.stimuli import Prior
from listbias.records import Case, Json
from listbias.runs import folder, status

Results = tuple[pl.DataFrame, pl.DataFrame]  # the trials in other orders, and in the order as given
RUNS = "tuning", "tuning-given", "checking", "checking-given"  # within a fix's folder
TRIALS = 200  # for each remedy, unless one pass through the cases is more
_ROTATED = 12  # longer lists get random orders


def split(pool: Pool) -> tuple[Pool, Pool]:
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


@dataclass
class Study:
    """Runs methods on a slice twice: in balanced or random orders, and in the order as given."""

    asked: Experiment
    out: Path
    trials: int | None
    replay: Path | None
    session: Session
    skipped: dict[str, str] = field(default_factory=dict)  # why each method could not run

    @property
    def stand_in(self) -> bool:
        """Whether this replays a recording of format 1, which never showed the order as given."""
        return bool(self.replay and not (self.replay / "tuning-given").exists())

    def tune(self, pool: Pool, candidates: list[str]) -> Results:
        base = self.asked.methods[0]
        return self._run(pool, [base, f"{base}+rerun", "random"], candidates)

    def check(self, pool: Pool, winner: str) -> Results | None:
        """None if the winner cannot run."""
        base = self.asked.methods[0]
        if self.replay and not (self.replay / pool.name).exists():
            self.skipped[winner] = "The recording has no checking slice."
            return None
        # Where flips are the aim, a second run of the baseline tells its noise.
        again = [f"{base}+rerun"] * (not _labelled(pool) and not self.stand_in)
        found = self._run(pool, [base, *again], [winner], self.priors(winner))
        return None if winner in self.skipped else found

    def _run(
        self,
        pool: Pool,
        controls: list[str],
        remedies: list[str],
        priors: dict[int, Prior] | None = None,
    ) -> Results:
        """A remedy that cannot run is left out, and does not stop the others."""
        try:
            with self._confirmed(pool, controls + remedies, controls[:1] + remedies):
                trials = self._collect(pool, controls + remedies, priors)
                return trials, self._given(pool, trials, controls[:1] + remedies)
        except collect.SetAside as error:
            if not error.methods or not error.methods.keys() <= set(remedies):
                raise
            self.skipped |= error.methods
            return self._run(pool, controls, [r for r in remedies if r not in self.skipped], priors)

    def priors(self, method: str | None) -> dict[int, Prior]:
        """What the method's pilot learned on the tuning slice, by length."""
        learned = folder.read_manifest(self.out / "tuning").get("priors", [])
        return {
            p["length"]: Prior(tuple(p["positions"]), p["objects"], p["logprobs"])
            for p in learned
            if p["method"] == method
        }

    def _given(self, pool: Pool, trials: pl.DataFrame, methods: list[str]) -> pl.DataFrame:
        if self.stand_in:
            marked = [case for case in pool.cases if case.correct]
            places = {c.id: [item.name for item in c.items].index(str(c.correct)) for c in marked}
            return at_given_place(trials, places)
        # An experiment holds one method's prior, so each method is collected by itself.
        own = _scored(pool, methods)
        return pl.concat(self._collect(pool, [name], self.priors(name), True) for name in own)

    @contextmanager
    def _confirmed(self, pool: Pool, methods: list[str], given: list[str]) -> Iterator[None]:
        """Ask once about the cost of all that a slice needs."""
        yes, grid = self.session.yes, self._grid(pool, methods)
        if not self.replay:
            left = grid.counts(status.answered(self.out / pool.name))
            done = status.answered(self.out / f"{pool.name}-given")
            for name in _scored(pool, given):
                priors = self.priors(name) if folder.is_fix(self.out) else {}
                left = {**left, **self._grid(pool, [name], priors, True).counts(done)}
            collect.confirm_cost(grid, left, self.session)
        self.session.yes = True
        try:
            yield
        finally:
            self.session.yes = yes

    def _collect(
        self,
        pool: Pool,
        methods: list[str],
        priors: dict[int, Prior] | None = None,
        given: bool = False,
    ) -> pl.DataFrame:
        grid, name = self._grid(pool, methods, priors, given), pool.name + "-given" * given
        collect.collect(grid, self.out / name, self.session, self.replay and self.replay / name)
        ids = [cell.trial_id(index) for cell, index in grid.trials()]
        return folder.scan_trials(self.out / name).filter(pl.col("trial_id").is_in(ids)).collect()

    def _grid(
        self,
        pool: Pool,
        methods: list[str],
        priors: dict[int, Prior] | None = None,
        given: bool = False,
    ) -> Grid:
        trials = self.trials or TRIALS
        steady = self.asked.temperatures == [0]  # one order, asked again, would tell nothing new
        design = _as_given(pool, 1 if steady else trials) if given else _reordered(pool, trials)
        own = {"pools": [pool], "methods": methods, "priors": priors or {}}
        return Grid(validated(Experiment, self.asked.model_dump() | design | own, "fix"))


def _labelled(pool: Pool) -> bool:
    return any(case.correct for case in pool.cases)


def _scored(pool: Pool, methods: list[str]) -> list[str]:
    """With no right answers, a remedy has nothing to show in the order as given."""
    return methods if _labelled(pool) else methods[:1]


def _reordered(pool: Pool, trials: int) -> Json:
    """Whole passes through the cases, each under all its rotations if the lists are short."""
    lengths = Counter(len(case.items) for case in pool.cases) or Counter([len(pool.items)])
    rotated = max(lengths) <= _ROTATED
    one_pass = sum(length * n if rotated else n for length, n in lengths.items())
    passes = max(math.ceil(trials / one_pass), 1 if rotated and pool.cases else 2)
    orders = "rotations" if rotated else "random"
    return {"orders": orders, "passes": passes, "trials": passes * one_pass}


def _as_given(pool: Pool, trials: int) -> Json:
    """Half as many decisions. With no right answers, all that they show is the model's noise."""
    cases = len(pool.cases) or 1
    passes = math.ceil(trials / 2 / cases) if _labelled(pool) else max(trials // 10 // cases, 2)
    return {"orders": "given", "passes": passes, "trials": passes * cases}
