"""The two slices of a fix's cases, and the trials that each one gets."""

import math
from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from listbias.analysis import evenness
from listbias.analysis.remedies import SliceTrials
from listbias.analysis.trials import USABLE
from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design import stored
from listbias.harness.design.experiment import Experiment, Pool
from listbias.harness.design.grid import Grid
from listbias.harness.design.settings import validated
from listbias.harness.design.stimuli import Orders, Prior
from listbias.harness.methods.remedies import even_name
from listbias.harness.running import collect
from listbias.harness.running.spending import Work
from listbias.records import Case, Json
from listbias.runs import folder, status
from listbias.workflows.reuse import Destination

TRIALS = 200  # for each remedy, unless one pass through the cases is more
_ORDER_RUN = "checking-given"  # where the orders proposed for a plain list are checked
_SHORT = 12  # longer lists are never rotated
_ORDERS_A_CASE = 4  # the fewest random ones, for a short list


def split_cases(pool: Pool) -> tuple[Pool, Pool]:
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
            f"The cases split into {len(tuning)} for tuning and {len(checking)} for "
            "checking, and each slice needs two. Add cases: 60 or more show a moderate gain."
        )
    slices = {"tuning": tuning, "checking": checking}
    first, second = (
        pool.model_copy(update={"name": name, "cases": cases, "traffic": None})
        for name, cases in slices.items()
    )
    return first, second


@dataclass
class SliceRunner:
    """Runs methods on a slice twice: in balanced or random orders, and in the order as given."""

    experiment: Experiment
    destination: Destination
    trials: int | None
    resumed: bool  # whether it goes on from the replies in its folder
    skipped: dict[str, str] = field(default_factory=dict)  # why each method could not run
    used: set[str] = field(default_factory=set)  # the ids of the trials so far

    def __post_init__(self) -> None:
        if self.destination.replay and not (self.destination.replay / "tuning-given").exists():
            raise InputError(
                f"{self.destination.replay} is no recording of a fix in the order as given, which "
                "a remedy is judged against. Run the fix without --replay."
            )

    def plan(
        self, tuning: Pool, checking: Pool, candidates: list[str], withholds: bool = False
    ) -> list[Work]:
        """The most that both slices can need, which is if the dearest remedy wins.

        If it `withholds` decisions, a second remedy may be tested in the order as given.
        """

        def calls(method: str) -> int:
            [usage] = Work(self._reordered(tuning, [method])).usages(batch=False).values()
            return usage.calls

        work, by_cost = [], sorted(candidates, key=calls)
        dearest = by_cost[-1:], by_cost[-2 if withholds else -1 :]
        for pool, remedies, as_given in ((tuning, candidates, candidates), (checking, *dearest)):
            grids = {
                pool.name: self._reordered(pool, self._controls(pool) + remedies),
                f"{pool.name}-given": self._as_given(pool, [self.experiment.methods[0], *as_given]),
            }
            work += [
                Work(grid, self.destination.run / name if self.resumed else None)
                for name, grid in grids.items()
            ]
        return work

    def plan_orders(self, checking: Pool, candidates: list[str]) -> Work:
        """The most that `check_orders` can need."""
        names = [item.name for item in checking.items]
        proposal = evenness.Proposal(names, [names, names], names)
        grid = self._order_grid(checking, self._order_methods(proposal, candidates), {})
        return Work(grid, self.destination.run / _ORDER_RUN if self.resumed else None)

    def check_orders(
        self, checking: Pool, proposal: evenness.Proposal, candidates: list[str]
    ) -> pl.DataFrame | None:
        """How even the picks are on fresh trials. None if a recording lacks them."""
        methods = self._order_methods(proposal, candidates)
        if replay := self.destination.replay:
            if not (replay / _ORDER_RUN).exists():
                return None
            recorded = folder.read_manifest(replay / _ORDER_RUN)["identity"]["method"]
            if not set(methods.values()) <= set(recorded):
                return None
        grid = self._order_grid(checking, methods, self.priors(methods.get("reorder")))
        return evenness.compare(self._collect(grid, _ORDER_RUN), methods, proposal)

    def _order_methods(self, proposal: evenness.Proposal, candidates: list[str]) -> dict[str, str]:
        base = self.experiment.methods[0]
        methods = {evenness.GIVEN: base}
        methods[evenness.ONE_ORDER] = f"{base}+{even_name([proposal.order])}"
        if proposal.order_set:
            methods[evenness.ORDER_SET] = f"{base}+{even_name(proposal.order_set)}"
        if f"{base}+reorder" in candidates and f"{base}+reorder" not in self.skipped:
            methods["reorder"] = f"{base}+reorder"
        return methods | {evenness.SHUFFLE: f"{base}+shuffle"}

    def _order_grid(self, pool: Pool, methods: dict[str, str], priors: dict[int, Prior]) -> Grid:
        """Twice as many decisions, since each item has a share to be measured."""
        trials = 2 * (self.trials or TRIALS)
        return self._grid(pool, list(methods.values()), priors, "given", trials, 1)

    def tune(self, pool: Pool, candidates: list[str]) -> SliceTrials:
        return self._run(pool, candidates)

    def check(self, pool: Pool, winner: str) -> SliceTrials | None:
        """None if the winner cannot run."""
        if self.destination.replay and not (self.destination.replay / pool.name).exists():
            self.skipped[winner] = "The recording has no checking slice."
            return None
        results = self._run(pool, [winner], self.priors(winner))
        return None if winner in self.skipped else results

    def as_given(self, pool: Pool, method: str) -> pl.DataFrame:
        """An experiment holds one method's prior, so each method is collected by itself."""
        grid = self._as_given(pool, [method], self.priors(method))
        return self._collect(grid, f"{pool.name}-given")

    def priors(self, method: str | None) -> dict[int, Prior]:
        """What the method's pilot learned on the tuning slice, by length."""
        learned = folder.read_manifest(self.destination.run / "tuning").get("priors", [])
        return {
            p["length"]: Prior(tuple(p["positions"]), p["objects"], p["logprobs"])
            for p in learned
            if p["method"] == method
        }

    def _controls(self, pool: Pool) -> list[str]:
        base = self.experiment.methods[0]
        if pool.name == "tuning":
            return [base, f"{base}+rerun", "random"]
        # Where flips are the aim, a second run of the baseline tells its noise.
        return [base] if pool.is_scored(self.experiment.rank) else [base, f"{base}+rerun"]

    def _run(
        self, pool: Pool, remedies: list[str], priors: dict[int, Prior] | None = None
    ) -> SliceTrials:
        """A remedy that cannot run is left out, and does not stop the others."""
        try:
            grid = self._reordered(pool, self._controls(pool) + remedies, priors)
            return SliceTrials(self._collect(grid, pool.name), self._given(pool, remedies))
        except collect.MethodsRejected as error:
            if not error.methods or not error.methods.keys() <= set(remedies):
                raise
            self.skipped |= error.methods
            return self._run(pool, [name for name in remedies if name not in self.skipped], priors)

    def _given(self, pool: Pool, remedies: list[str]) -> pl.DataFrame:
        base, run = self.experiment.methods[0], f"{pool.name}-given"
        if not pool.is_scored(self.experiment.rank):
            # A remedy has something to show in this order only if the baseline misses answers.
            sample = self._collect(self._as_given(pool, [base], few=True), run)
            if self.destination.replay:
                recorded = folder.read_manifest(self.destination.replay / run)["identity"]["method"]
                remedies = [name for name in remedies if name in recorded]
            if not remedies or sample.select(USABLE.all()).item():
                return sample
        return pl.concat(self.as_given(pool, name) for name in [base, *remedies])

    def _collect(self, grid: Grid, run: str) -> pl.DataFrame:
        self.destination.collect(grid, run)
        self.used.update(cell.trial_id(index) for cell, index in grid.trials())
        return stored.trials_of(grid, self.destination.run / run)

    def _reordered(
        self, pool: Pool, methods: list[str], priors: dict[int, Prior] | None = None
    ) -> Grid:
        """Whole passes through the cases."""
        lengths = Counter(len(case.items) for case in pool.cases) or Counter([len(pool.items)])
        orders = self._orders(pool, max(lengths))
        if orders == "rotations":
            one_pass = sum(length * cases for length, cases in lengths.items())
            least = 1 if pool.cases else 2
        else:
            one_pass, least = lengths.total(), _ORDERS_A_CASE if max(lengths) <= _SHORT else 2
        passes = max(math.ceil((self.trials or TRIALS) / one_pass), least)
        grid = self._grid(pool, methods, priors, orders, passes, one_pass)
        if passes == 1:
            self._add_second_orders(grid, pool)
        return grid

    def _orders(self, pool: Pool, longest: int) -> Orders:
        """Rotations serve accuracy by place, and pairs. Saved replies keep their orders."""
        for saved in (self.destination.run if self.resumed else None, self.destination.replay):
            if saved and (saved / pool.name / "run.json").is_file():
                orders: Orders = folder.read_manifest(saved / pool.name)["experiment"]["orders"]
                return orders
        by_place = longest <= _SHORT and pool.is_scored(self.experiment.rank)
        return "rotations" if longest == 2 or by_place else "random"

    def _add_second_orders(self, grid: Grid, pool: Pool) -> None:
        """One pass of rotations has no independent orders, so take some from the next pass.

        With right answers flips are only reported, and one order a case will do.
        """
        labelled = pool.is_scored(self.experiment.rank)
        extra = [
            (cell, cell.stimuli.limit + index)
            for cell in grid.cells
            for index in range(cell.stimuli.limit)
            if not labelled or (cell.stimuli.length > 2 and index % cell.stimuli.length == 0)
        ]
        if self.destination.replay:
            recorded = status.answered(self.destination.replay / pool.name)
            extra = [(cell, index) for cell, index in extra if cell.trial_id(index) in recorded]
        if labelled:  # otherwise they make up whole blocks, and are as good as any
            grid.extra = {cell.trial_id(index) for cell, index in extra}
        grid.jobs = [*grid.trials(), *extra]

    def _as_given(
        self,
        pool: Pool,
        methods: list[str],
        priors: dict[int, Prior] | None = None,
        few: bool = False,  # only enough to show the model's noise
    ) -> Grid:
        """Half as many decisions. At temperature 0, a case asked again would tell nothing new."""
        cases, trials = len(pool.cases) or 1, self.trials or TRIALS
        if self.experiment.temperatures == [0] and (few or pool.cases):
            trials = 1
        passes = max(trials // 10 // cases, 2) if few else math.ceil(trials / 2 / cases)
        least = 1 if pool.is_scored(self.experiment.rank) else 2
        return self._grid(pool, methods, priors, "given", max(passes, least), cases)

    def _grid(
        self,
        pool: Pool,
        methods: list[str],
        priors: dict[int, Prior] | None,
        orders: Orders,
        passes: int,
        one_pass: int,
    ) -> Grid:
        design: Json = {"orders": orders, "passes": passes, "trials": passes * one_pass}
        arms = {"pools": [pool], "methods": methods, "priors": priors or {}}
        return Grid(validated(Experiment, self.experiment.model_dump() | design | arms, "fix"))
