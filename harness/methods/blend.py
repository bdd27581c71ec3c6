"""`blend`: the letters' scores over a few fixed orders, plus each item's score as an answer.

The two err on different cases. The content fixes the orders, so the order given cannot matter.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from statistics import fmean

from listbias.harness.design.stimuli import Trial, arranged, movable, shuffled
from listbias.harness.exchange import Answer, Ask, Method
from listbias.harness.methods import scoring, voting
from listbias.harness.methods.formats import entry
from listbias.harness.methods.letters import LetterPrompt, Logprobs, normalised
from listbias.records import Item

WEIGHT = 0.25  # of the `separate+contrast` score, beside that of the letters
# Leads, in nats. The first needs no `separate+contrast`, and the second no further rotation.
_PLAIN_LEAD, _CLEAR_LEAD = 3, 1.5
_LEAST_SIGNAL = 0.8  # nats between the items' letters, beyond what their places explain
_USUAL_ROTATIONS, _MAX_ROTATIONS = 4, 12
_MOST_SHOWN = {"scores": 26, "logprobs": 20}  # the letters, and the longest top-k of an API
_SHORTLIST = 8
_LONGEST_ANSWER = 120  # characters, on average. A longer text's score is mostly its length.


class _NoLogprobs(Exception):
    """The API answered without them."""


async def blend(method: Method, trial: Trial, ask: Ask, strength: float = WEIGHT) -> Answer:
    """With only an API's top log-probabilities it reads the letters alone. With none, it votes."""
    trial = _in_content_order(trial)
    if trial.readout != "text":
        prompt = await LetterPrompt.of(method, trial)
        try:
            scores = await _Blender(method, prompt, ask, strength).scores(trial)
            return replace(scoring.rank_by_logprob(scores, trial), readout=trial.readout)
        except _NoLogprobs:
            pass
    return replace(await voting.vote(method, trial, ask), readout="text")


def _in_content_order(trial: Trial) -> Trial:
    """The id, from which any later order is drawn, comes from the content too."""
    key = json.dumps([trial.prompt, sorted(trial.names)])
    items = shuffled(sorted(trial.items, key=lambda item: item.name), key)
    return replace(trial.showing(items), id=key, seed=key)


@dataclass(frozen=True)
class _Blender:
    method: Method
    prompt: LetterPrompt
    ask: Ask
    weight: float
    _priors: dict[int, list[float]] = field(default_factory=dict)  # of the places, by length

    async def scores(self, trial: Trial, content: Logprobs | None = None) -> Logprobs:
        """`content` holds the items' weighted scores as answers, if they are known already."""
        if len(trial.items) > _MOST_SHOWN[trial.readout]:
            return await self._by_shortlist(trial)
        shown, letters = [], []
        for rotation in _rotations(trial):
            shown.append(rotation)
            letters.append(await self._letters(rotation))
            scores = {name: fmean(one[name] for one in letters) for name in trial.names}
            if content is None:
                if await self._is_settled(scores, shown, _PLAIN_LEAD):
                    break
                content = await self._content(trial)
            if self._scores_whole_items(trial) and await self._only_shows_places(scores, shown):
                return normalised({name: content[name] for name in trial.names})
            scores = {name: score + content.get(name, 0) for name, score in scores.items()}
            lead = _CLEAR_LEAD / len(shown) if len(shown) < _USUAL_ROTATIONS else 0
            if await self._is_settled(scores, shown, lead):
                break
        return normalised(scores)

    async def _letters(self, shown: Trial) -> Logprobs:
        if (logprobs := await self.prompt.logprobs(shown, self.ask)) is None:
            raise _NoLogprobs
        return dict(zip(shown.names, logprobs, strict=True))

    async def _content(self, trial: Trial) -> Logprobs:
        """The weighted `separate+contrast` scores: of the items, of their names, or none."""
        if not self._scores_whole_items(trial):
            trial = replace(trial, items=tuple(Item(name) for name in trial.names))
        if not self._scores_whole_items(trial):
            return {}
        answer = await scoring.contrast(partial(scoring.separate, self.method), trial, self.ask)
        return {name: self.weight * score for name, score in answer.logprobs.items()}

    def _scores_whole_items(self, trial: Trial) -> bool:
        is_short = fmean(len(entry(item)) for item in trial.items) <= _LONGEST_ANSWER
        return bool(self.weight and trial.prompt and trial.readout == "scores" and is_short)

    async def _is_settled(self, scores: Logprobs, shown: list[Trial], least_lead: float) -> bool:
        """Whether the answer leads by so much, and does not owe that to the places it stood in."""
        trial = shown[0]
        answer, lead = _leaders(scores, trial)
        if lead <= least_lead:
            return False
        if len(shown) >= len(movable(trial.items)):  # each item has stood in every place
            return True
        if trial.readout != "scores":  # where a blank question would be paid for in every decision
            return len(shown) > 1
        return _leaders(await self._less_priors(scores, shown), trial)[0] == answer

    async def _only_shows_places(self, letters: Logprobs, shown: list[Trial]) -> bool:
        """As with a model too small to answer by letter, for which more rotations are wasted."""
        corrected = (await self._less_priors(letters, shown)).values()
        return max(corrected) - min(corrected) < _LEAST_SIGNAL

    async def _less_priors(self, scores: Logprobs, shown: list[Trial]) -> Logprobs:
        priors = self._priors.get(count := len(scores))
        priors = self._priors[count] = priors or await self.prompt.place_priors(shown[0], self.ask)
        return {
            name: score - fmean(priors[rotation.names.index(name)] for rotation in shown)
            for name, score in scores.items()
        }

    async def _by_shortlist(self, trial: Trial) -> Logprobs:
        """Score the likeliest items as a list of their own. The rest follow, in a rough order."""
        most, content = _MOST_SHOWN[trial.readout], None
        size = min(max(_SHORTLIST, 2 * trial.select), most)
        if self._scores_whole_items(trial):
            rough = content = await self._content(trial)
        else:
            rough, size = await self._heats(trial), max(size, len(trial.items) // 4)
        kept = set(scoring.rank_by_logprob(rough, replace(trial, select=size)).picks or ())
        finalists = tuple(item for item in trial.items if item.name in kept)
        shortlist = replace(trial, items=finalists, select=min(trial.select, size))
        scores = await self.scores(shortlist, content)
        rest = {name: score for name, score in rough.items() if name not in kept}
        # Together the rest are as likely as the last of the shortlist.
        floor = min(scores.values()) - 1e-6
        return normalised(scores | {name: floor + one for name, one in normalised(rest).items()})

    async def _heats(self, trial: Trial) -> Logprobs:
        """Each item's score within one of some equal parts of the list."""
        count = math.ceil(len(trial.items) / _MOST_SHOWN[trial.readout])
        scores: Logprobs = {}
        for heat in range(count):
            scores |= await self._letters(replace(trial, items=trial.items[heat::count]))
        return scores


def _rotations(trial: Trial) -> Iterator[Trial]:
    """Each is far from those before it: by a half of the list, then by quarters, and so on."""
    items = movable(trial.items)
    sixteenths = (int(f"{turn:04b}"[::-1], 2) for turn in range(16))
    turns = dict.fromkeys(part * len(items) // 16 for part in sixteenths)
    for turn in list(turns)[:_MAX_ROTATIONS]:
        yield trial.showing(arranged(items, "rotations", turn))


def _leaders(scores: Logprobs, trial: Trial) -> tuple[list[str], float]:
    """The picks, or the top three of a ranking, and the least change that would alter them."""
    names = sorted(scores, key=lambda name: (-scores[name], name))
    gaps = [scores[one] - scores[next_one] for one, next_one in pairwise(names)]
    if trial.rank:
        top = min(trial.select, 3)
        return names[:top], min(gaps[:top], default=math.inf)
    return sorted(names[: trial.select]), [*gaps, math.inf][trial.select - 1]
