"""An experiment's cells, and the trials of each."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from itertools import groupby, product

from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design import deals, distractors
from listbias.harness.design.experiment import Experiment, Pool
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import (
    Orders,
    Trial,
    around_pinned,
    arranged,
    movable,
    rows,
    shuffled,
)
from listbias.harness.exchange import Method
from listbias.harness.methods import priors
from listbias.records import DEFAULTS, Case, Item, Json

MAX_TRIALS = 2_000_000  # in one folder
MAX_CELLS = 20_000
RESIZED = "-resized"  # ends the digest of cases of several lengths, if `lengths` applies to them


@dataclass(frozen=True, eq=False)
class Stimuli:
    """The lists of one pool and length, which all models, methods and temperatures share."""

    experiment: Experiment
    pool: Pool
    length: int

    @property
    def block_size(self) -> int:
        return rows(self.experiment.orders, self.length) * self.experiment.repeats

    @cached_property
    def limit(self) -> int:
        """How many trials a cell of these lists has."""
        passes, trials = self.experiment.passes, self.experiment.trials
        return (
            min(trials, passes * len(self.cases) * self.block_size)
            if passes and self.cases
            else trials
        )

    @cached_property
    def cases(self) -> list[Case]:
        """In a random order, so that a run that stops early has a fair sample of them."""
        if self._borrowed:  # the same order at each length, so that lengths compare the same cases
            return shuffled(self.pool.cases, f"{self._pool_seed}/cases")
        cases = [case for case in self.pool.cases if len(case.items) == self.length]
        return shuffled(cases, f"{self._seed}/cases")

    @cached_property
    def _borrowed(self) -> list[Item]:
        """What the cases' lists are filled from. Empty if they are shown as they are."""
        as_written = all(len(case.items) == self.length for case in self.pool.cases)
        if as_written or not self.experiment.resizes(self.pool):
            return []
        return distractors.candidates(self.pool.lists)

    @property
    def _pool_seed(self) -> str:
        return f"{self.experiment.seed}/{self.pool.name}"

    @property
    def _seed(self) -> str:
        return f"{self._pool_seed}/{self.length}"

    @lru_cache(64)  # noqa: B019 (neighbouring trials show the same list)
    def draw(self, index: int) -> tuple[tuple[Item, ...], Case | None, str]:
        """The items, case and seed of a trial. Negative indices are the pilot's."""
        orders, seed = self.experiment.orders, self._seed
        if index < 0:
            block, row = divmod(~index, count := priors.rotations(self.length))
            row = row * self.length // count
            return *self._draw_row("rotations", f"{seed}/pilot", block, row), f"{seed}/{index}"
        turn, count = index // self.experiment.repeats, rows(orders, self.length)
        block, row = divmod(turn, count)
        if count > 1:  # rows come in a random order too, so an unfinished block favours none
            row = shuffled(range(count), f"{seed}/{block}/rows")[row]
        return *self._draw_row(orders, seed, block, row), f"{seed}/{turn}"

    def deal(self, index: int) -> int | None:
        """The number of a trial's deal, which is that of the first pass to show it."""
        if not self.pool.counterfactual:
            return None
        cases = len(self.cases) or 1
        if index < 0:
            return ~(~index // priors.rotations(self.length) // cases)
        number = index // self.block_size // cases
        if self.experiment.passes:  # as in a fix, which is about flips
            return number - number % 2
        return number - (self._needs_second_orders and deals.keeps_last_deal(number, cases))

    def shares_earlier_deal(self, index: int) -> bool:
        if (deal := self.deal(index)) is None:
            return False
        block, place = divmod(index, self.block_size)
        return place > 0 or deal != block // (len(self.cases) or 1)

    @property
    def _needs_second_orders(self) -> bool:
        """Whether flips are counted between two blocks. One block shows a pair both ways round."""
        if self.length == 2 and rows(self.experiment.orders, 2) == 2:
            return False
        return bool(self.cases) or (self.block_size > 1 and self.length == len(self.pool.items))

    def dealt(
        self, items: tuple[Item, ...], case: str | None, deal: int | None
    ) -> tuple[Item, ...]:
        """The items as a trial with this deal shows them."""
        table = self.pool.counterfactual
        return deals.deal(table, items, f"{self._seed}/{case}/deal/{deal}") if table else items

    def _draw_row(
        self, orders: Orders, seed: str, block: int, row: int
    ) -> tuple[tuple[Item, ...], Case | None]:
        case = self.cases[block % len(self.cases)] if self.cases else None
        if case and self._borrowed:
            case = distractors.resized(case, self.length, self._borrowed, self._pool_seed)
        given = case.items if case else self.pool.items
        free = movable(given)
        room = self.length - (len(given) - len(free))
        base = (free if orders == "given" else shuffled(free, f"{seed}/{block}"))[:room]
        return around_pinned(arranged(base, orders, row % rows(orders, room)), given), case


@dataclass(frozen=True, eq=False)
class Cell:
    model: Model
    method: catalog.MethodSpec
    temperature: float | None
    stimuli: Stimuli
    select: int
    axes: Json  # its values on the optional axes
    digest: str  # of all that affects an answer; transport settings are left out

    def trial_id(self, index: int) -> str:
        return hashlib.sha256(f"{self.digest}/{index}".encode()).hexdigest()[:20]

    def trial(self, index: int) -> Trial:
        items, case, seed = self.stimuli.draw(index)
        labels = self.labels or (case.request.labels if case and case.request else ())
        if self.stimuli.experiment.shuffled_labels:
            labels = tuple(shuffled(labels, f"{seed}/labels"))
        experiment = self.stimuli.experiment
        case = case or Case("", experiment.prompt or "", items)
        shown = self.stimuli.dealt(items, case.id or None, self.stimuli.deal(index))
        renamed = {own.name: new.name for own, new in zip(items, shown, strict=True)}
        return Trial(
            self.trial_id(index),
            shown,
            self.select,
            seed,
            prompt=case.prompt or None,
            case=case.id or None,
            correct=tuple(renamed.get(name, name) for name in case.correct),
            axes=self.axes,
            labels=labels,
            request=case.request,
            rank=experiment.rank,
            unlisted_relevances=case.unlisted_relevances,
            case_group=case.group,
            readout=self.model.readout,
            own_names={} if shown is items else {new: own for own, new in renamed.items()},
        )

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return self.method.labels(self.axes["format"], self.stimuli.length)

    @cached_property
    def exact(self) -> bool:
        if not (self.stimuli.experiment.exact and self.method.has_exact_form):
            return False
        lists = [self.stimuli.pool.items, *(case.items for case in self.stimuli.cases)]
        return not any(item.pinned for items in lists for item in items)

    @property
    def pilot(self) -> Method | None:
        """What to run on a few trials first, if the method needs a prior and was given none."""
        return None if self.stimuli.length in self.stimuli.experiment.priors else self.method.pilot

    @property
    def pilot_indices(self) -> range:
        return range(-priors.pilot_size(self.stimuli.length), 0) if self.pilot else range(0)

    @cached_property
    def key(self) -> Json:
        return {
            "model": self.model.label,
            "method": self.method.name,
            "temperature": self.temperature,
            "pool": self.stimuli.pool.name,
            "length": self.stimuli.length,
            "select": self.select,
        } | self.axes

    @cached_property
    def enforced(self) -> list[str]:
        return self.method.enforced(self.model)


Job = tuple[Cell, int]  # a cell, and an index within it


class Grid:
    def __init__(self, experiment: Experiment, shard: Sequence[int] = (0, 1)) -> None:
        self.experiment = experiment
        stimuli = [
            Stimuli(experiment, p, n) for p in experiment.pools for n in experiment.lengths_of(p)
        ]
        arms = [(m, t) for m in experiment.models for t in experiment.temperatures_of(m)]
        optional = experiment.optional_axes()
        self._indices = range(shard[0] % shard[1], max(one.limit for one in stimuli), shard[1])
        cells_per_list = (
            len(arms) * len(experiment.select) * len(experiment.methods) * len(optional)
        )
        count, size = (
            cells_per_list * len(stimuli),
            cells_per_list * sum(map(self._count_trials, stimuli)),
        )
        if count > MAX_CELLS or size > MAX_TRIALS:
            raise InputError(
                f"The grid has {count:,} cells and {size:,} trials, and one run holds at most "
                f"{MAX_CELLS:,} and {MAX_TRIALS:,}. Make it smaller, or slice it with --shard."
            )
        methods = [catalog.find(name, experiment.prompts) for name in experiment.methods]
        for method, model in product(methods, experiment.models):
            method.check(model)
            if experiment.exact:
                catalog.check_exact(model)
        self._design = {k: getattr(experiment, k) for k in ("seed", "orders", "repeats", "prompt")}
        self.identity: Json = {
            "design": self._design
            | {"shuffled_labels": experiment.shuffled_labels, "rank": experiment.rank},
            "model": {m.label: {"id": m.id} | m.settings for m in experiment.models},
            "method": {method.name: self._fingerprint(method) for method in methods},
            "pool": {pool.name: _identify_pool(experiment, pool) for pool in experiment.pools},
        }
        # Temperature runs fastest, so that a local model meets the same prompt in one batch.
        self.cells = [
            self._make_cell(model, method, temperature, shared, select, axes)
            for shared in stimuli
            for select, axes, method, (model, temperature) in product(
                experiment.selects_of(shared.length), optional, methods, arms
            )
        ]
        if experiment.exact and experiment.rank:
            raise InputError("Rankings have no exact probabilities. Drop `exact`, or `rank`.")
        if experiment.exact and not any(cell.exact for cell in self.cells):
            raise InputError(
                "No cell has exact probabilities. They need one call under a schema, as in "
                "json-schema or direct-schema, and no pinned item. Add one, or drop `exact`."
            )
        self.jobs: list[Job] | None = None  # these trials, in place of each cell's first ones
        self.extra: set[str] = set()  # the ids of the jobs that count only towards flips
        self.dependent: set[str] = set()  # and of any others, repeats aside, that are no new draw
        self.notes: Json = {"shard": list(shard)}  # what `run.json` needs to make this grid again

    @property
    def size(self) -> int:
        return sum(self.counts().values())

    @property
    def models(self) -> list[Model]:
        return list({cell.model.label: cell.model for cell in self.cells}.values())

    def trials(self, model: Model | None = None) -> Iterator[Job]:
        """Cells interleaved, so that a partial run is balanced."""
        cells = dict.fromkeys(self.cells_of(model))
        if self.jobs is not None:
            return (job for job in self.jobs if job[0] in cells)
        return ((cell, i) for i in self._indices for cell in cells if i < cell.stimuli.limit)

    def design(self, cell: Cell, index: int) -> Json:
        """The columns of a trial's row that say how it was designed."""
        trial_id, repeat = cell.trial_id(index), index % self.experiment.repeats > 0
        extra = trial_id in self.extra
        dependent = trial_id in self.dependent or cell.stimuli.shares_earlier_deal(index)
        return {
            "trial_id": trial_id,
            "random_order": self.experiment.orders != "given",
            "extra": extra,
            "independent": not (extra or repeat or dependent),
        }

    def include(self, experiment: Experiment, key: Json) -> Cell:
        """The cell with this key, taken from another experiment if this grid lacks it."""
        if key not in [cell.key for cell in self.cells]:
            other = Grid(experiment)
            self.cells += [cell for cell in other.cells if cell.key == key]
            self.identity = {
                kind: other.identity[kind] | entries for kind, entries in self.identity.items()
            }
        return next(cell for cell in self.cells if cell.key == key)

    def cells_of(self, model: Model | None) -> list[Cell]:
        return [cell for cell in self.cells if not model or cell.model.label == model.label]

    def counts(self, done: Collection[str] = ()) -> dict[Cell, int]:
        """Each cell's trials, less those whose ids are `done`."""
        if done or self.jobs is not None:
            return Counter(cell for cell, i in self.trials() if cell.trial_id(i) not in done)
        return {cell: self._count_trials(cell.stimuli) for cell in self.cells}

    def _count_trials(self, stimuli: Stimuli) -> int:
        return len(range(self._indices.start, stimuli.limit, self._indices.step))

    def _fingerprint(self, method: catalog.MethodSpec) -> str:
        if (given := self.experiment.priors) and method.pilot:
            return catalog.digest([method.fingerprint, [astuple(given[n]) for n in sorted(given)]])
        return method.fingerprint

    def _make_cell(
        self,
        model: Model,
        method: catalog.MethodSpec,
        temperature: float | None,
        stimuli: Stimuli,
        select: int,
        axes: Json,
    ) -> Cell:
        parts = {"model": model.label, "method": method.name, "pool": stimuli.pool.name}
        named = [[part, self.identity[kind][part]] for kind, part in parts.items()]
        non_default = sorted(axes.items() - DEFAULTS.items())
        shuffling = self.experiment.shuffled_labels
        method.check_list(axes["format"], stimuli.length, shuffling)
        if method.is_recorded and not (stimuli.cases and stimuli.cases[0].request):
            raise InputError(
                f"{stimuli.pool.name!r} holds no recorded requests. Give `audit` or `fix` a file "
                "of them, or use another method."
            )
        if shuffling and method.labels(axes["format"], stimuli.length):
            non_default.append(("shuffled_labels", True))
        if self.experiment.rank:
            non_default.append(("rank", method.ranking_fingerprint))
        asked = [self._design, named, temperature, stimuli.length, select, *non_default]
        return Cell(model, method, temperature, stimuli, select, axes, catalog.digest(asked))


def _identify_pool(experiment: Experiment, pool: Pool) -> str:
    """Where cases differ in length, a cell holds either those of its length or all, resized."""
    several_lengths = len({len(case.items) for case in pool.cases}) > 1
    digest = _digest_pool(pool)
    if pool.counterfactual:
        table = sorted(pool.counterfactual.columns.items())
        digest = catalog.digest([digest, table, bool(experiment.passes)])
    return digest + (RESIZED if several_lengths and experiment.resizes(pool) else "")


def _digest_pool(pool: Pool) -> str:
    if not pool.cases:
        return catalog.digest([_identifying_fields(item) for item in pool.items])
    # The `catalog.digest` of [[id, prompt, items, correct], ...]. It is fed case by case, as that
    # text repeats a shared list and can take gigabytes.
    digest, opening = hashlib.sha256(), "["
    for items, cases in groupby(pool.cases, lambda case: case.items):
        listed = json.dumps([_identifying_fields(item) for item in items]).encode()
        for case in cases:
            correct = case.correct[0] if len(case.correct) == 1 else case.correct or None
            digest.update(f"{opening}[{json.dumps(case.id)}, {json.dumps(case.prompt)}, ".encode())
            digest.update(listed)
            digest.update(f", {json.dumps(correct)}]".encode())
            if case.unlisted_relevances:
                digest.update(json.dumps(case.unlisted_relevances).encode())
            if case.request:
                digest.update(repr(astuple(case.request)).encode(errors="replace"))
            opening = ", "
    digest.update(b"]")
    return digest.hexdigest()[:20]


def _identifying_fields(entry: Item) -> list[object]:
    """The fields that trial ids depend on. Later ones count only if set, to keep stored ids."""
    fields: list[object] = [entry.name, entry.description, entry.group, entry.parameters]
    if entry.pinned:
        fields.append(True)
    if entry.relevance is not None:
        fields.append({"relevance": entry.relevance})
    return fields
