"""What a `Selector` is given to choose from, and what it gives back."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from listbias.errors import InputError
from listbias.harness.design.settings import distinct
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer
from listbias.harness.methods.aggregation import agreement
from listbias.inputs.build.items import item_of
from listbias.records import Item, Json, Readout
from listbias.workflows.decision import DecisionCalls

Items = Iterable[Any] | Mapping[str, str]
Key = Callable[[Any], str | tuple[str, str]]  # an object's name, or its name and description


@dataclass(frozen=True)
class Selection:
    picks: list[str]  # names, in the model's ranking
    stability: float | None  # how far the model's answers agree, up to 1; None if it gave one
    calls: int
    items: list[Any] = field(default_factory=list)  # the objects given, in the order of `picks`
    scores: dict[str, float] = field(default_factory=dict)  # by name, from the highest down
    tied: list[str] = field(default_factory=list)  # the names between which a random draw decided
    tool_calls: dict[str, Json] = field(default_factory=dict)  # the chosen tools' arguments
    errors: list[str] = field(default_factory=list)  # of the calls that failed, and so abstained
    readout: Readout | None = None  # what `blend` had to go by
    # That every pick is right, or a ranking's first place. Only a recommendation calibrates it.
    confidence: float | None = None

    @property
    def arguments(self) -> Json | None:
        """What the model called the first pick with. None if it made no readable call."""
        return self.tool_calls.get(self.picks[0])


def offered(items: Items, key: Key | None, pinned: Sequence[str]) -> dict[Item, Any]:
    """Each item as the model will see it, with the object that it stands for."""
    if isinstance(items, str):
        raise InputError("Give the items as a list, not as one string.")
    if isinstance(items, Mapping) and key is None:
        pairs = [(_to_item((name, description)), name) for name, description in items.items()]
    else:
        pairs = [(_to_item(key(given) if key else given), given) for given in items]
    distinct([item.name for item, _ in pairs])
    kept = [pinned] if isinstance(pinned, str) else pinned
    return {replace(item, pinned=True) if item.name in kept else item: o for item, o in pairs}


def _to_item(given: Any) -> Item:
    match given:
        case str(name) if name:
            return Item(name)
        case (str(name), str() | None as description) if name:
            return Item(name, description)
        case BaseModel():  # as the MCP SDK gives its tools
            return _to_item(given.model_dump(by_alias=True))
        case Mapping():
            return item_of(given)
    raise InputError(
        f"{given!r:.80} is not an item. "
        "Give names, tool definitions, or `key=` to name each object."
    )


def selection(
    answer: Answer, decision: DecisionCalls, trial: Trial, given: dict[Item, Any]
) -> Selection:
    """`answer` is the remedy's, and `decision` holds the model's own answers behind it."""
    picks, answers = answer.picks or [], decision.answers
    scores = answer.scores or {name: float(name in picks) for name in trial.names}
    if trial.rank:  # equal scores are listed as they were ranked
        scores = {name: scores[name] for name in [*picks, *scores]}
    objects = {item.name: thing for item, thing in given.items()}
    return Selection(
        picks=picks,
        stability=_stability(picks, answers, trial),
        calls=decision.calls,
        items=[objects[pick] for pick in picks],
        scores=dict(sorted(scores.items(), key=lambda pair: (-pair[1], pair[0] not in picks))),
        tied=_tied(picks, scores, trial) if answer.scores else [],
        tool_calls={
            pick: arguments
            for pick in picks
            if (arguments := _commonest_arguments(pick, answers)) is not None
        },
        errors=[f"{type(error).__name__}: {error}" for error in decision.errors],
        readout=answer.readout,
    )


def _stability(picks: list[str], answers: Sequence[Answer], trial: Trial) -> float | None:
    """The share of answers with these picks, or of the pairs in rankings that are in this order."""
    if trial.rank:
        rankings = [one.picks or [] for one in answers if one.outcome(trial) == "ok"]
        agreements = [agreement(ranking, picks, trial.names) for ranking in rankings]
    else:
        agreements = [float(set(one.picks or ()) == set(picks)) for one in answers]
    return fmean(agreements) if len(agreements) > 1 else None


def _tied(picks: list[str], scores: dict[str, float], trial: Trial) -> list[str]:
    """A draw may decide which items are picked, and in a ranking their order too."""
    if trial.rank:
        counts, picked_scores = Counter(scores.values()), {scores[pick] for pick in picks}
        return [
            name for name, score in scores.items() if score in picked_scores and counts[score] > 1
        ]
    lowest = min(scores[pick] for pick in picks)
    lowest_scoring = [name for name in scores if scores[name] == lowest]
    return [] if set(lowest_scoring) <= set(picks) else lowest_scoring


def _commonest_arguments(tool: str, answers: Sequence[Answer]) -> Json | None:
    """The commonest of those that the model gave it."""
    spellings = Counter[str]()
    for answer in answers:
        with suppress(KeyError, ValueError):
            if isinstance(arguments := json.loads(answer.arguments[tool] or "{}"), dict):
                spellings[json.dumps(arguments, sort_keys=True)] += 1
    return json.loads(spellings.most_common(1)[0][0]) if spellings else None
