"""`Selector`: decisions in the user's own code, each with a remedy around it."""

import json
import logging
import math
import os
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import anyio
from anyio import to_thread

from listbias.analysis.stats.confidence import Calibration
from listbias.errors import InputError, NoAnswer
from listbias.harness import catalog
from listbias.harness.catalog import MethodSpec
from listbias.harness.design import loading
from listbias.harness.design.settings import validated
from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Answer, Method
from listbias.harness.methods import formats
from listbias.harness.methods.priors import Pilot
from listbias.harness.methods.remedies import check_list
from listbias.harness.methods.sureness import has_percentiles, sureness
from listbias.harness.providers.faults import Fault
from listbias.harness.providers.function import Function
from listbias.harness.reading import strip_reasoning
from listbias.harness.running.caller import Caller
from listbias.harness.running.threads import finished
from listbias.records import REASONS
from listbias.workflows import arguments, recommendation
from listbias.workflows.connection import CLOSED, Connection
from listbias.workflows.decision import ABSTAINED, DecisionCalls
from listbias.workflows.pilot_rounds import PilotRounds
from listbias.workflows.recommendation import Recommendation
from listbias.workflows.selection import Items, Key, Selection, offered, selection

_QUOTED = 120  # characters of a reply in an error
_LIST_OPTIONS = {"method", "format", "labels", "answer"}  # any of these has tools shown as a list


class CallOptions(TypedDict, total=False):
    """The options that may change from one decision to the next."""

    prompt: str
    rank: bool  # the order of the picks is part of the answer
    pinned: Sequence[str]  # names that keep their place
    seed: int  # by default each decision draws its own orders
    key: Key
    deadline: float  # seconds


class Options(CallOptions, arguments.WordingOptions, total=False):
    model: arguments.ModelSource  # a model's id, its table, or your own function
    remedy: str | Path | None  # a name, the file that `fix` saved, or None; by default "vote"
    method: str
    base_url: str
    temperature: float | str


@dataclass
class _Process:
    """What a forked child needs afresh: it has none of its parent's threads."""

    connection: Connection
    rounds: dict[int, PilotRounds] = field(default_factory=dict)  # by length


class Selector:
    """Keeps its connections, its limiter and what it has learnt.

    Threads, tasks and forked processes may share it, and it need not be closed. A forked child
    opens its own connections and limiter, and keeps the priors that were learnt before the fork.

    A vote sends together all the calls that it is sure to need, so a user's function is called
    concurrently, with no cap. A model's calls are retried as in a run, and a function's are not.
    A call that fails or misses the deadline abstains, and a sync function then runs on in the
    background. A fault that would stop a run raises `NoAnswer`, and the next decision tries again.

    Tool definitions are sent as real tools, unless the decision is a ranking, or a method, format,
    labels, answer or recommendation says how to show a list.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        _check_options(options, Options)
        self._options, self._plan = options, _resolve_options(options)
        if saved := _recommendation_path(options):
            _warn_of_changes(recommendation.load(saved), self._plan)
        remedy = self._plan.full_remedy
        self._remedies = remedy.split("+") if remedy else []
        self._pilots: dict[int, Pilot] | None = {}  # by length; None if it may not run one
        model, given = self._plan.model, options.get("model")
        self._function = Function(model, given) if callable(given) else None
        self._for_lists = self._for_tools = catalog.find(self._plan.method, self._plan.prompts)
        if model.provider.tools and not (
            _recommendation_path(options) or options.keys() & _LIST_OPTIONS
        ):
            tools = _resolve_options(options | {"method": "tools"})
            self._for_tools = catalog.find(tools.method, tools.prompts)
        self._remedied = catalog.with_remedies(self._for_lists, self._remedies)
        self._remedied.check(model)
        temperature = self._plan.temperature
        self._temperature = None if temperature == "default" else float(temperature)
        model.check_temperature(self._temperature)
        if options.get("rank", self._plan.rank):
            self._remedied.check_ranking()
        # A recommendation that was found on recorded requests tried no format.
        self._has_format = "format" in options or bool(
            _recommendation_path(options) and not self._plan.list
        )
        self._processes: dict[int, _Process] = {}  # by pid
        self._closed = False
        if not self._function:  # a missing key or model is reported now
            self._process().connection.open()

    def select(
        self, items: Items, k: int | None = None, **options: Unpack[CallOptions]
    ) -> Selection:
        """Pick `k` of `items`: by default one, or with `rank` all, or a recommendation's top k.

        Raises `NoAnswer` rather than fall back on any of them, or give a decision that is less sure
        than its recommendation allows.
        """
        with self._start_decision(items, k, options) as decided:
            decided.exception()  # waits
        return decided.result()

    async def aselect(
        self, items: Items, k: int | None = None, **options: Unpack[CallOptions]
    ) -> Selection:
        if self._function:  # it may use clients that belong to the caller's loop
            return await self._decide(items, k, options, self._process(), None)
        with self._start_decision(items, k, options) as decided:
            await finished(decided)
        return decided.result()

    def close(self) -> None:
        self._closed = True
        if process := self._processes.get(os.getpid()):
            process.connection.close()
        if self._function:
            self._function.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(self.close)

    def _process(self) -> _Process:
        if self._closed:
            raise InputError(CLOSED)
        if (pid := os.getpid()) not in self._processes:
            model = None if self._function else self._plan.model
            self._processes.setdefault(
                pid, _Process(Connection(model))
            )  # if threads race, one wins
        return self._processes[pid]

    @contextmanager
    def _start_decision(
        self, items: Items, k: int | None, call_options: CallOptions
    ) -> Iterator[Future[Selection]]:
        """A decision on the session's loop. It is dropped if its caller stops waiting."""
        process = self._process()
        session, caller = process.connection.open()
        decided = session.portal.start_task_soon(
            self._decide, items, k, call_options, process, caller
        )
        try:
            with suppress(CancelledError):
                yield decided
        finally:
            decided.cancel()
        if decided.cancelled() and self._closed:
            raise NoAnswer("The Selector was closed in mid-decision. Close it after its last one.")

    async def _decide(
        self,
        items: Items,
        k: int | None,
        call_options: CallOptions,
        process: _Process,
        caller: Caller | None,
    ) -> Selection:
        _check_options(call_options, CallOptions)
        options: Options = {"rank": self._plan.rank, **self._options, **call_options}
        given = offered(items, options.get("key"), options.get("pinned", self._plan.pinned))
        if k is None:
            k = min(self._plan.select or len(given), len(given)) if options["rank"] and given else 1
        trial = replace(_make_trial(given, k, options), readout=self._plan.model.readout)
        if trial.rank:
            self._remedied.check_ranking()
        check_list(self._remedies, trial)
        if self._plan.max_error and not self._was_measured(trial):
            measured = "rankings" if self._plan.rank else f"k={self._plan.picks}, with no ranking"
            raise InputError(
                f"The recommendation's error limit holds only for {measured}. Ask for that, or run "
                "`fix` again with the --select or --rank that you need."
            )
        as_tools = not trial.rank and any(item.parameters for item in given)
        base = self._for_tools if as_tools else self._for_lists
        trial = self._add_labels(trial, base)
        # Each has a caller of its own, so that a fault which stops one does not stop the next.
        decision = DecisionCalls(
            self._function.answer if self._function else base.run,
            trial.id,
            self._plan.model,
            self._temperature,
            caller and replace(caller, shielded=False),
            anyio.current_time() + options.get("deadline", math.inf),
        )
        spec = catalog.with_remedies(MethodSpec(self._plan.method, decision.answer), self._remedies)
        label = self._plan.model.label
        try:
            if spec.pilot:
                prior = await self._prior(trial, spec.pilot, decision, process)
                trial = replace(trial, prior=prior)
            answer = await spec.run(trial, decision.ask)
        except Fault as fault:
            raise NoAnswer(f"{label} gave no reply. {fault}") from None
        if (outcome := answer.outcome(trial)) == "ok":
            confidence = self._confidence(answer, trial, decision)
            chosen = replace(selection(answer, decision, trial, given), confidence=confidence)
            _withhold_if_unsure(chosen, self._plan)
            return chosen
        if decision.errors and self._function:
            raise decision.errors[-1]
        if decision.late:
            why = f"no usable answer within the deadline of {options['deadline']:g} s"
        elif answer is ABSTAINED:
            why = "no reply"
        else:
            why = f"no usable answer ({outcome.replace('_', ' ')}){_explain(answer, decision)}"
        failed = f" A call failed: {decision.errors[-1]}" if decision.errors else ""
        raise NoAnswer(f"{label} gave {why}.{failed}")

    def _was_measured(self, trial: Trial) -> bool:
        """Whether `fix` judged this kind of decision."""
        picks = min(self._plan.picks or 1, len(trial.items))
        return trial.rank == self._plan.rank and (trial.rank or trial.select == picks)

    def _confidence(self, answer: Answer, trial: Trial, decision: DecisionCalls) -> float | None:
        if (raw := sureness(answer, trial)) is None:
            return None
        raw *= decision.answered_share  # or a vote whose other calls failed would be unanimous
        if not self._plan.calibration:
            return None if has_percentiles(answer, trial) else raw
        if not self._was_measured(trial):
            return None
        rivals = len(trial.items) - (1 if trial.rank else trial.select)
        return float(Calibration(**dict(self._plan.calibration)).confidence(raw, rivals))

    def _add_labels(self, trial: Trial, base: MethodSpec) -> Trial:
        format, length = self._plan.list_format, len(trial.items)
        if trial.rank and not (self._has_format or self._function):
            format = formats.for_ranking(trial.items)
        base.check_list(format, length, shuffled_labels=False)
        if unclear := formats.confusable(trial.items, labels := base.labels(format, length)):
            raise InputError(f"The item {unclear[0]!r} looks like a label. Use another format.")
        return replace(trial, labels=labels, axes=trial.axes | {"format": format})

    async def _prior(
        self, trial: Trial, method: Method, decision: DecisionCalls, process: _Process
    ) -> Prior | None:
        """The recommendation's for lists of this length, or else what its pilot has shown."""
        length = len(trial.items)
        if length in self._plan.priors:
            return self._plan.priors[length]
        if self._pilots is None:
            raise InputError(
                f"{self._plan.remedy} needs a prior for lists of {length}. Use a Selector, "
                "which learns one, or pass the recommendation.json of a `fix` as `remedy`."
            )
        if length not in process.rounds:
            pilot = self._pilots.setdefault(length, Pilot(length))
            process.rounds.setdefault(length, PilotRounds(pilot))
        return await process.rounds[length].prior(method, trial, decision)


def select(items: Items, k: int | None = None, **options: Unpack[Options]) -> Selection:
    """One decision, by a `Selector` made for it."""
    with _single_use_selector(options) as selector:
        return selector.select(items, k)


async def aselect(items: Items, k: int | None = None, **options: Unpack[Options]) -> Selection:
    """`select`, for code that is already async."""
    async with await to_thread.run_sync(partial(_single_use_selector, options)) as selector:
        return await selector.aselect(items, k)


def _single_use_selector(options: Options) -> Selector:
    selector = Selector(**options)
    selector._pilots = None  # it would pay for a pilot, and forget it
    return selector


def _withhold_if_unsure(chosen: Selection, plan: Recommendation) -> None:
    if not plan.max_error:
        return
    limit = f"the error to {100 * plan.max_error:g}%"
    if plan.threshold is None:
        why = f"`fix` found no threshold that holds {limit}, so every decision is"
    elif (chosen.confidence or 0) < plan.threshold:
        stated = "unknown" if chosen.confidence is None else f"{chosen.confidence:.3f}"
        why = f"its confidence is {stated}, and it takes {plan.threshold:.3f} to hold {limit}"
    else:
        return
    error = NoAnswer(f"The decision was withheld: {why}. It is in this error's `selection`.")
    error.selection = chosen
    raise error


def _warn_of_changes(saved: Recommendation, plan: Recommendation) -> None:
    """Nothing tells whether a function is the one that was measured, so it is taken to be."""
    names = "method", "prompts", "temperature", "list_format"
    changed = [name for name in names if getattr(saved, name) != getattr(plan, name)]
    if saved.model.id != plan.model.id and not (saved.model.is_function and plan.model.is_function):
        changed.append("model")
    if changed and (saved.calibration or saved.max_error):
        logging.getLogger("listbias").warning(
            f"Your options change the recommendation's {' and '.join(changed)}, so its confidence "
            "and any error limit may not hold. Run `fix` again with these options."
        )


def _check_options(options: CallOptions, kind: type) -> None:
    arguments.check_names(options, kind)
    if not (isinstance(deadline := options.get("deadline", 1), int | float) and deadline > 0):
        raise InputError(f"{deadline!r} is not a deadline. Give a number of seconds above 0.")
    if not isinstance(rank := options.get("rank", False), bool):
        raise InputError(f"`rank` is True or False, not {rank!r}. For a top k, give `k` too.")


def _recommendation_path(options: Options) -> Path | None:
    remedy = options.get("remedy")
    return Path(str(remedy)) if isinstance(remedy, Path) or str(remedy).endswith(".json") else None


def _resolve_options(options: Options) -> Recommendation:
    """The saved recommendation, if there is one, under whatever the caller gives."""
    given: dict[str, Any] = {"remedy": options.get("remedy", "vote"), "method": ""}
    if saved := _recommendation_path(options):
        given = recommendation.load(saved).model_dump()
        if given["list"]:  # found on recorded requests, and a Selector writes its own
            given |= {"method": "tools" if given["list"] == "tools" else "", "prompts": {}}
    if "model" in options:
        given["model"] = arguments.model_table(options["model"])
    if "model" not in given:
        raise InputError("Give `model`: an id such as 'openai/NAME', or your own function.")
    if "base_url" in options:
        given["model"] |= {"base_url": options["base_url"]}
    given["temperature"] = options.get("temperature", given.get("temperature", "default"))
    given |= {"list_format": options["format"]} if "format" in options else {}
    plan = validated(Recommendation, given, "select")
    name = options.get("method") or plan.method or plan.model.provider.method
    overrides = arguments.prompt_keys(options)
    if name in plan.prompts:
        prompts = {name: plan.prompts[name].model_dump() | loading.prompt(overrides, Path())}
    else:
        name, prompts = loading.method(name, overrides)
    return validated(Recommendation, given | {"method": name, "prompts": prompts}, "select")


def _explain(answer: Answer, decision: DecisionCalls) -> str:
    """The picks of an unusable answer, or else why it has none, and how the last reply began."""
    if answer.picks is not None:
        return f": {answer.picks}"
    last = decision.answers[-1] if decision.answers else answer
    reason = REASONS.get(last.unreadable_reason() or "")
    why = f": {reason}" if reason else ""
    if reply := strip_reasoning(decision.last_reply or "").strip():
        quoted = reply[:_QUOTED] + "…" if len(reply) > _QUOTED else reply
        why += f". Its last reply was {quoted!r}"
    return why


def _make_trial(given: dict[Any, Any], k: int, options: Options) -> Trial:
    if not isinstance(k, int) or not 1 <= k <= len(given):
        raise InputError(f"Cannot select {k!r} of {len(given)} items. Lower `k`, or add items.")
    seed, prompt = options.get("seed"), options.get("prompt")
    asked = json.dumps([seed, sorted(item.name for item in given), prompt])
    key = secrets.token_hex(10) if seed is None else catalog.digest(asked)
    return Trial(key, tuple(given), k, key, prompt, concurrent=True, rank=options["rank"])
