"""`Selector`: decisions in the user's own code, each with a remedy around it."""

import asyncio
import json
import math
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import anyio
from anyio import to_thread

from listbias.errors import InputError, NoAnswer
from listbias.harness import catalog, loading, priors
from listbias.harness.catalog import Recipe
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request, each
from listbias.harness.formats import confusable
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fault
from listbias.harness.providers.function import Function
from listbias.harness.running.caller import Caller, encoded
from listbias.harness.session import Session
from listbias.harness.settings import validated
from listbias.harness.stimuli import Trial
from listbias.workflows import question, recommendation
from listbias.workflows.recommendation import Recommendation
from listbias.workflows.selection import Items, Key, Selection, offered, selection

_OWN_METHOD = {"method", "format", "labels", "answer"}  # any of these has tools shown as a list


class Occasion(TypedDict, total=False):
    """The options that may change from one decision to the next."""

    prompt: str
    pinned: Sequence[str]  # names that keep their place
    seed: int  # by default each decision draws its own orders
    key: Key
    deadline: float  # seconds


class Options(Occasion, question.Wording, total=False):
    model: question.ModelSource  # a model's id, its table, or your own function
    remedy: str | Path | None  # a name, the file that `fix` saved, or None; by default "vote"
    method: str
    base_url: str
    temperature: float | str


class Selector:
    """Keeps its connections, its limiter and what it has learnt. Threads and tasks may share it."""

    def __init__(self, **options: Unpack[Options]) -> None:
        _check(options, Options)
        self._options, self._plan = options, _plan(options)
        self._remedies = self._plan.remedy.split("+") if self._plan.remedy else []
        self._priors = dict(self._plan.priors)
        self._pilots: dict[int, list[tuple[Trial, Answer]]] | None = defaultdict(list)
        model, given = self._plan.model, options.get("model")
        self._function = Function(model, given) if callable(given) else None
        self._usual = self._for_tools = catalog.find(self._plan.method, self._plan.prompts)
        if model.provider.tools and not (_saved(options) or options.keys() & _OWN_METHOD):
            tools = _plan(options | {"method": "tools"})
            self._for_tools = catalog.find(tools.method, tools.prompts)
        catalog.remedied(self._usual, self._remedies).check(model)
        self._session: Session | None = Session(progress=False)
        try:
            self._caller = None if self._function else self._session.caller(model)
        except BaseException:
            self.close()
            raise

    def select(self, items: Items, k: int = 1, **options: Unpack[Occasion]) -> Selection:
        """Pick `k` of `items`. Raises `NoAnswer` rather than fall back on any of them."""
        return self._open().portal.call(self._decide, items, k, options)

    async def aselect(self, items: Items, k: int = 1, **options: Unpack[Occasion]) -> Selection:
        session = self._open()
        if self._function:  # it may use clients that belong to the caller's loop
            return await self._decide(items, k, options)
        decided = session.portal.start_task_soon(self._decide, items, k, options)
        return await asyncio.wrap_future(decided)

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(self.close)

    def _open(self) -> Session:
        if not self._session:
            raise InputError("This Selector is closed. Make a new one.")
        return self._session

    async def _decide(self, items: Items, k: int, occasion: Occasion) -> Selection:
        _check(occasion, Occasion)
        options: Options = {**self._options, **occasion}
        given = offered(items, options.get("key"), options.get("pinned", self._plan.pinned))
        trial = _trial(given, k, options)
        base = self._for_tools if any(item.parameters for item in given) else self._usual
        trial = self._labelled(trial, base)
        # Each has a caller of its own, so that a fault which stops one does not stop the next.
        decision = _Decision(
            self._function.answer if self._function else base.run,
            self._caller and replace(self._caller, shielded=False),
            None if self._plan.temperature == "default" else float(self._plan.temperature),
            anyio.current_time() + options.get("deadline", math.inf),
        )
        recipe = catalog.remedied(Recipe(self._plan.method, decision.answer), self._remedies)
        try:
            if recipe.pilot:
                trial = await self._informed(trial, recipe.pilot, decision)
            answer = await recipe.run(trial, decision.ask)
        except Fault as fault:
            raise NoAnswer(f"{self._plan.model.label} gave no reply. {fault}") from None
        if (outcome := answer.outcome(trial)) == "ok":
            return selection(answer, decision.heard, trial, given, decision.calls)
        why = f"({outcome.replace('_', ' ')}): {answer.picks}"
        why = f"within the deadline of {options['deadline']:g} s" if decision.late else why
        raise NoAnswer(f"{self._plan.model.label} gave no usable answer {why}.")

    def _labelled(self, trial: Trial, base: Recipe) -> Trial:
        format, length = self._plan.list_format, len(trial.items)
        base.check_list(format, length, shuffled_labels=False)
        if unclear := confusable(trial.items, labels := base.labels(format, length)):
            raise InputError(f"The item {unclear[0]!r} looks like a label. Use another format.")
        return replace(trial, labels=labels, axes=trial.axes | {"format": format})

    async def _informed(self, trial: Trial, pilot: Method, decision: "_Decision") -> Trial:
        """The first decisions on lists of a length are also asked in rotation, as its pilot."""
        length = len(trial.items)
        if length not in self._plan.priors:
            if self._pilots is None:
                raise InputError(
                    f"{self._plan.remedy} needs a prior for lists of {length}. Use a Selector, "
                    "which learns one, or pass the recommendation.json of a `fix` as `remedy`."
                )
            if len(played := self._pilots[length]) < priors.pilot_size(length):
                turns = trial.rotations(priors.rotations(length), "pilot")
                answers = await each(pilot, turns, decision.ask)
                decision.heard.clear()
                if decision.late:  # part of a rotation would pass an item's pull for a place's
                    return trial
                played += zip(turns, answers, strict=True)
                self._priors[length] = priors.learn(played)
        return replace(trial, prior=self._priors[length])


@dataclass
class _Decision:
    method: Method
    caller: Caller | None
    temperature: float | None
    deadline: float
    heard: list[Answer] = field(default_factory=list)
    calls: int = 0
    late: bool = False

    async def answer(self, trial: Trial, ask: Ask) -> Answer:
        """The method's answer. One that misses the deadline abstains."""
        if not self.late:
            with anyio.CancelScope(deadline=self.deadline):
                self.calls += not self.caller
                self.heard.append(answer := await self.method(trial, ask))
                return answer
        self.late = True
        return Answer(None)

    async def ask(self, request: Request) -> Reply:
        assert self.caller, "a user's function asks no model"
        self.calls += 1
        body = encoded(self.caller.model, self.temperature, request)
        # Scores are asked for outside `answer`, and a remedy cannot do without any of them.
        with anyio.CancelScope(deadline=self.deadline if request.score else math.inf):
            reply, _ = await self.caller(Call(request.trial.id, self.calls, request, body))
            return reply
        raise Fault("The deadline passed before the items were scored.")


def select(items: Items, k: int = 1, **options: Unpack[Options]) -> Selection:
    """One decision, by a `Selector` made for it."""
    with _for_once(options) as selector:
        return selector.select(items, k)


async def aselect(items: Items, k: int = 1, **options: Unpack[Options]) -> Selection:
    """`select`, for code that is already async."""
    async with await to_thread.run_sync(partial(_for_once, options)) as selector:
        return await selector.aselect(items, k)


def _for_once(options: Options) -> Selector:
    selector = Selector(**options)
    selector._pilots = None  # it would pay for a pilot, and forget it
    return selector


def _check(options: Occasion, kind: type) -> None:
    question.check_names(options, kind)
    if not (isinstance(deadline := options.get("deadline", 1), int | float) and deadline > 0):
        raise InputError(f"{deadline!r} is no deadline. Give a number of seconds above 0.")


def _saved(options: Options) -> Path | None:
    remedy = options.get("remedy")
    return Path(str(remedy)) if isinstance(remedy, Path) or str(remedy).endswith(".json") else None


def _plan(options: Options) -> Recommendation:
    """The saved recommendation, if there is one, under whatever the caller gives."""
    given: dict[str, Any] = {"remedy": options.get("remedy", "vote"), "method": ""}
    if saved := _saved(options):
        given = recommendation.load(saved).model_dump()
    if "model" in options:
        given["model"] = question.model_table(options["model"])
    if "model" not in given:
        raise InputError("Give `model`: an id such as 'openai/NAME', or your own function.")
    if "base_url" in options:
        given["model"] |= {"base_url": options["base_url"]}
    given["temperature"] = options.get("temperature", given.get("temperature", "default"))
    given |= {"list_format": options["format"]} if "format" in options else {}
    plan = validated(Recommendation, given, "select")
    name = options.get("method") or plan.method or plan.model.provider.method
    own = question.own_prompt(options)
    if name in plan.prompts:
        prompts = {name: plan.prompts[name].model_dump() | loading.prompt(own, Path())}
    else:
        name, prompts = loading.method(name, own)
    return validated(Recommendation, given | {"method": name, "prompts": prompts}, "select")


def _trial(given: dict[Any, Any], k: int, options: Options) -> Trial:
    if not isinstance(k, int) or not 1 <= k <= len(given):
        raise InputError(f"Cannot select {k!r} of {len(given)} items. Lower `k`, or add items.")
    seed, prompt = options.get("seed"), options.get("prompt")
    asked = json.dumps([seed, sorted(item.name for item in given), prompt])
    key = secrets.token_hex(10) if seed is None else catalog.digest(asked)
    return Trial(key, tuple(given), k, key, prompt, side_by_side=True)
