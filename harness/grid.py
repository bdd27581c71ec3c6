"""An experiment's cells, and the trials of each."""

import hashlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from itertools import product

from listbias.errors import InputError
from listbias.harness import catalog, priors
from listbias.harness.exchange import Method
from listbias.harness.experiment import Experiment, Model, Pool
from listbias.harness.stimuli import Trial, arranged, rows, shuffled
from listbias.records import DEFAULTS, Case, Item, Json

MOST_TRIALS = 2_000_000  # in one folder
MOST_CELLS = 20_000


@dataclass(frozen=True, eq=False)
class Lists:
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
        cases = [case for case in self.pool.cases if len(case.items) == self.length]
        return shuffled(cases, f"{self._seed}/cases")

    @property
    def _seed(self) -> str:
        return f"{self.experiment.seed}/{self.pool.name}/{self.length}"

    @lru_cache(64)  # noqa: B019 (neighbouring trials show the same list)
    def draw(self, index: int) -> tuple[tuple[Item, ...], Case | None, str]:
        """The items, case and seed of a trial. Negative indices are the pilot's."""
        if index < 0:
            block, row = divmod(~index, count := priors.rotations(self.length))
            items, case = self._base(block, f"{self._seed}/pilot")
            turned = arranged(items, "rotations", row * self.length // count)
            return tuple(turned), case, f"{self._seed}/{index}"
        orders, seed = self.experiment.orders, self._seed
        turn, count = index // self.experiment.repeats, rows(orders, self.length)
        block, row = divmod(turn, count)
        items, case = self._base(block, seed)
        if count > 1:  # rows come in a random order too, so an unfinished block favours none
            items = arranged(items, orders, shuffled(range(count), f"{seed}/{block}/rows")[row])
        return tuple(items), case, f"{seed}/{turn}"

    def _base(self, block: int, seed: str) -> tuple[list[Item], Case | None]:
        case = self.cases[block % len(self.cases)] if self.cases else None
        items = shuffled(case.items if case else self.pool.items, f"{seed}/{block}")
        return items[: self.length], case


@dataclass(frozen=True, eq=False)
class Cell:
    model: Model
    method_name: str
    method: Method
    temperature: float | None
    lists: Lists
    select: int
    digest: str  # of all that affects an answer, and of no transport setting

    def trial_id(self, index: int) -> str:
        return hashlib.sha256(f"{self.digest}/{index}".encode()).hexdigest()[:20]

    def trial(self, index: int) -> Trial:
        items, case, seed = self.lists.draw(index)
        about = (case.prompt, case.id, case.correct) if case else (self.lists.experiment.prompt,)
        return Trial(self.trial_id(index), items, self.select, seed, *about)

    @cached_property
    def pilot(self) -> Method | None:
        """What to run on a few trials first, if the method needs a prior and was given none."""
        experiment = self.lists.experiment
        given = self.lists.length in experiment.priors
        return None if given else catalog.pilot(self.method_name, experiment.prompts)

    @property
    def pilot_indices(self) -> range:
        return range(-priors.pilot_size(self.lists.length), 0) if self.pilot else range(0)

    @cached_property
    def key(self) -> Json:
        return {
            "model": self.model.label,
            "method": self.method_name,
            "temperature": self.temperature,
            "pool": self.lists.pool.name,
            "length": self.lists.length,
            "select": self.select,
        } | DEFAULTS

    @cached_property
    def enforced(self) -> list[str]:
        """The rates that the decoder guarantees."""
        if not (asked := catalog.rehearse(self.method)):
            return []
        request, _ = asked[-1]
        schema = request.schema or next((t.parameters for t in request.tools if t.strict), None)
        if not schema or "enum" not in schema["properties"]["choices"]["items"]:
            return []
        counts = self.model.kind != "anthropic" and not request.trial.or_more
        return ["correspondence", "correct_count"] if counts else ["correspondence"]


class Grid:
    def __init__(self, experiment: Experiment, shard: tuple[int, int] = (0, 1)) -> None:
        self.experiment = experiment
        lists = [
            Lists(experiment, p, n) for p in experiment.pools for n in experiment.lengths_of(p)
        ]
        arms = [(m, t) for m in experiment.models for t in experiment.temperatures_of(m)]
        self.indices = range(shard[0] % shard[1], max(one.limit for one in lists), shard[1])
        each = len(arms) * len(experiment.select) * len(experiment.methods)
        count, self.size = each * len(lists), each * sum(map(self.count, lists))
        if count > MOST_CELLS or self.size > MOST_TRIALS:
            raise InputError(
                f"The grid has {count:,} cells and {self.size:,} trials, and one run holds at most "
                f"{MOST_CELLS:,} and {MOST_TRIALS:,}. Make it smaller, or slice it with --shard."
            )
        methods = {name: catalog.find(name, experiment.prompts) for name in experiment.methods}
        for (name, method), model in product(methods.items(), experiment.models):
            if model.kind == "hf" and any(request.tools for request, _ in catalog.rehearse(method)):
                raise InputError(f"hf/ models cannot call tools. For {name!r}, use a server.")
        self.identity: Json = {
            "design": {k: getattr(experiment, k) for k in ("seed", "orders", "repeats", "prompt")},
            "model": {m.label: {"id": m.id} | m.settings for m in experiment.models},
            "method": {name: self._fingerprint(name, method) for name, method in methods.items()},
            "pool": {pool.name: _digest(pool) for pool in experiment.pools},
        }
        # Temperature runs fastest, so that a local model meets the same prompt in one batch.
        self.cells = [
            self._cell(model, name, methods[name], temperature, shared, select)
            for shared, select, name, (model, temperature) in product(
                lists, experiment.select, methods, arms
            )
        ]

    def trials(self, model: Model | None = None) -> Iterator[tuple[Cell, int]]:
        """Cells interleaved, so that a partial run is balanced."""
        cells = self.cells_of(model)
        return ((cell, i) for i in self.indices for cell in cells if i < cell.lists.limit)

    def cells_of(self, model: Model | None) -> list[Cell]:
        return [cell for cell in self.cells if not model or cell.model.label == model.label]

    def count(self, lists: Lists) -> int:
        """The trials of one cell, in this shard."""
        return len(range(self.indices.start, lists.limit, self.indices.step))

    def counts(self) -> dict[Cell, int]:
        return {cell: self.count(cell.lists) for cell in self.cells}

    def _fingerprint(self, name: str, method: Method) -> str:
        fingerprint, given = catalog.fingerprint(method), self.experiment.priors
        if given and catalog.pilot(name, self.experiment.prompts):
            return catalog.digest([fingerprint, [astuple(given[n]) for n in sorted(given)]])
        return fingerprint

    def _cell(
        self, model: Model, name: str, method: Method, heat: float | None, lists: Lists, select: int
    ) -> Cell:
        parts = {"model": model.label, "method": name, "pool": lists.pool.name}
        named = [[part, self.identity[kind][part]] for kind, part in parts.items()]
        digest = catalog.digest([self.identity["design"], named, heat, lists.length, select])
        return Cell(model, name, method, heat, lists, select, digest)


def _digest(pool: Pool) -> str:
    return catalog.digest([_content(entry) for entry in pool.items or pool.cases])


def _content(entry: Item | Case) -> list[object]:
    """What stored ids rest on. A later field joins it only where it is set."""
    if isinstance(entry, Case):
        return [entry.id, entry.prompt, list(map(_content, entry.items)), entry.correct]
    return [entry.name, entry.description, entry.group, entry.parameters, *[True] * entry.pinned]
