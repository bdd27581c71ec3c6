"""The experiment, resolved: it holds its lists and prompts, and needs no other file."""

import re
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    create_model,
    field_validator,
    model_serializer,
    model_validator,
)

from listbias.errors import InputError
from listbias.harness.design import distractors
from listbias.harness.design.models import Model
from listbias.harness.design.settings import (
    SET,
    SEVERAL,
    Count,
    Counts,
    Integer,
    Section,
    Temperatures,
    Words,
    distinct,
)
from listbias.harness.design.stimuli import Orders, Prior, movable
from listbias.harness.methods import formats
from listbias.inputs.counterfactual import Counterfactual
from listbias.records import AXES, DEFAULTS, Case, Item, Json, Traffic

_ITEMS, _CASE = TypeAdapter(tuple[Item, ...]), TypeAdapter(Case)
WHOLE_LIST = 1_000_000  # as `select`, it is more than any list has


class Pool(Section):
    """Items that lists are drawn from, or cases that each bring their own.

    A list that all the cases share is one tuple in memory, and is written once, as `shared_items`.
    """

    name: str
    items: tuple[Item, ...] = ()
    cases: tuple[Case, ...] = ()
    traffic: Traffic | None = None  # where the cases are recorded requests
    counterfactual: Counterfactual | None = None

    @field_validator("items", mode="before")
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        return [Item(item) if isinstance(item, str) else item for item in given]

    @model_validator(mode="before")
    @classmethod
    def _from_written_cases(cls, given: Any) -> Any:
        """A written case may leave out a shared list, and give its one right answer as text."""
        if not isinstance(given, dict) or not isinstance(given.get("cases"), list | tuple):
            return given
        given = dict(given)
        shared = _ITEMS.validate_python(given.pop("shared_items", ()))
        cases = []
        for case in given["cases"]:
            if isinstance(case, dict):
                correct = case.get("correct") or ()
                case = case | {"correct": [correct] if isinstance(correct, str) else correct}
                if shared:
                    case = replace(_CASE.validate_python(case | {"items": ()}), items=shared)
            cases.append(case)
        return given | {"cases": cases}

    @model_serializer(mode="wrap")
    def _write_shared_list_once(self, write: SerializerFunctionWrapHandler) -> Any:
        if len(self.cases) < 2 or len(self.lists) > 1:
            return write(self)
        bare_cases = tuple(replace(case, items=()) for case in self.cases)
        written = write(self.model_copy(update={"items": self.lists[0], "cases": bare_cases}))
        for case in written["cases"]:
            del case["items"]
        return written | {"items": [], "shared_items": written["items"]}

    @property
    def lists(self) -> list[tuple[Item, ...]]:
        """The pool's items, the one list that all its cases share, or else each case's list."""
        first = self.cases[0].items if self.cases else self.items
        if all(case.items == first for case in self.cases):
            return [first]
        return [case.items for case in self.cases]

    def is_scored(self, ranked: bool) -> bool:
        return any(case.is_scored(ranked) for case in self.cases)

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        if bool(self.items) == bool(self.cases):
            raise InputError(f"The pool {self.name!r} needs either items or cases.")
        distinct([case.id for case in self.cases])
        for items in self.lists:
            distinct([item.name for item in items])
        return self


class Prompt(Section):
    """A user's own method. Its template, system prompt and rail are texts."""

    template: str | None = None
    system: str | None = None
    rail: str | None = None
    method: str | None = None  # the built-in method that it rewords
    labels: Words = []  # by place
    answer: str | None = None  # a regular expression
    abstain: Words = []

    @field_validator("answer")
    @classmethod
    def _has_a_group(cls, given: str | None) -> str | None:
        try:
            if given is not None and not re.compile(given).groups:
                raise InputError(r"Put the answer in a group, as in 'Verdict: (\w+)'.")
        except re.error as error:
            raise InputError(
                f"It is not a regular expression ({error}). Escape its brackets."
            ) from None
        return given

    @model_validator(mode="after")
    def _check_labels_and_ties_differ(self) -> Self:
        distinct([*self.labels, *self.abstain])
        return self


if TYPE_CHECKING:
    _OptionalAxes = Section
else:
    _OptionalAxes = create_model(
        "OptionalAxes",
        __base__=Section,
        **{
            axis.key: (Annotated[list[type(axis.default)], *SET], [axis.default])
            for axis in AXES
            if axis.name in DEFAULTS
        },
    )


class Experiment(_OptionalAxes):
    name: str
    seed: Integer = 0
    trials: Count = 100
    select: Counts = [3]
    rank: bool = False  # ask for an order: of the top `select`, or by default of the whole list
    lengths: Counts | None = None  # None: each pool whole
    own_lengths: bool = False  # cases keep their lists, and `lengths` is for the other pools
    pools: Annotated[list[Pool], Field(min_length=1)]
    methods: Annotated[list[str], *SET] = ["two-step", "direct"]
    temperatures: Temperatures = ["default"]
    orders: Orders = "random"
    repeats: Count = 1
    shuffled_labels: bool = False
    exact: bool = False  # also compute each list's probabilities from the logits
    passes: Count | None = None  # the most blocks that one case gets
    priors: dict[int, Prior] = {}  # by length, in place of a pilot
    prompt: str | None = None
    prompts: dict[str, Prompt] = {}
    models: Annotated[list[Model], Field(min_length=1), SEVERAL]

    def lengths_of(self, pool: Pool) -> list[int]:
        if pool.cases and (self.own_lengths or not self.lengths):
            return sorted({len(case.items) for case in pool.cases})
        return self.lengths or [len(pool.items)]

    def resizes(self, pool: Pool) -> bool:
        """Whether `lengths` gives any of the pool's cases another list than its own."""
        if self.own_lengths or not self.lengths:
            return False
        return any(self.lengths != [len(case.items)] for case in pool.cases)

    def selects_of(self, length: int) -> list[int]:
        """A list that is shorter than `select` is ranked whole."""
        return list(dict.fromkeys(min(select, length) for select in self.select))

    def temperatures_of(self, model: Model) -> list[float | None]:
        given = model.temperatures or self.temperatures
        return [None if t == "default" else float(t) + 0.0 for t in given]

    def labels_of(self, length: int) -> set[str]:
        """Every label that a list of this length may be shown with."""
        prompts = [self.prompts.get(method.partition("+")[0], Prompt()) for method in self.methods]
        shown = [formats.find(axes["format"]) for axes in self.optional_axes()]
        return {label for f, p in product(shown, prompts) for label in f.labels(length, p.labels)}

    def optional_axes(self) -> list[Json]:
        """Each combination of their values."""
        levels = [getattr(self, axis.key) for axis in AXES if axis.name in DEFAULTS]
        return [dict(zip(DEFAULTS, values, strict=True)) for values in product(*levels)]

    @model_validator(mode="before")
    @classmethod
    def _rank_all_by_default(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("select") is None:
            given = {key: value for key, value in given.items() if key != "select"}
            return given | ({"select": WHOLE_LIST} if given.get("rank") else {})
        return given

    @field_validator("models", mode="before")
    @classmethod
    def _refuse_misplaced_keys(cls, given: Any) -> Any:
        for table in given if isinstance(given, list) else ():
            for key in table if isinstance(table, dict) else ():
                if key in cls.model_fields and key not in Model.model_fields:
                    raise InputError(f"{key!r} is not a key of a model. Move it above [[models]].")
        return given

    @field_validator("name")
    @classmethod
    def _check_folder_name(cls, given: str) -> str:
        if not given.strip(". ") or re.search(r"[/\\\x00]", given):
            raise InputError("It names the run's folder, so give a plain name with no slash.")
        return given

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        distinct([pool.name for pool in self.pools])
        if len({model.label for model in self.models}) < len(self.models):
            raise InputError("Two models have one label. Give each a `label` of its own.")
        for pool in self.pools:
            lengths = self.lengths_of(pool)
            if pool.items and max(lengths) > len(pool.items):
                raise InputError(
                    f"The length {max(lengths)} is above the {len(pool.items)} items of the pool "
                    f"{pool.name!r}. Lower `lengths`, or use a larger pool."
                )
            if self.resizes(pool):
                borrowed = distractors.candidates(pool.lists)
                distractors.check(pool.name, pool.cases, borrowed, lengths)
            for items in pool.lists:
                length = min(lengths) if pool.items else len(items)
                if (pinned := len(items) - len(movable(items))) and length - pinned < 1:
                    raise InputError(f"A list of {pool.name!r} has only pinned items. Pin fewer.")
            if max(self.select) > min(lengths) and not self.rank:
                raise InputError(
                    f"Cannot select {max(self.select)} from a list of {min(lengths)} in the pool "
                    f"{pool.name!r}. Lower `select`, or use longer lists."
                )
        for model in self.models:
            for axes in self.optional_axes():
                model.check_effort(axes["effort"])
            given = [t for t in self.temperatures_of(model) if t is not None]
            model.check_temperature(max(given, default=None))
        return self
