"""Apply a remedy to a request in passing, by the function that a run calls."""

import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import aiohttp

from listbias.errors import InputError
from listbias.harness.catalog import run_sync
from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Answer, Method, Reply, Request
from listbias.harness.methods.bare_ranking import replace_ranking
from listbias.harness.proxy import usage
from listbias.harness.proxy.buffered import BufferedResponse
from listbias.harness.proxy.relabel import relabel
from listbias.inputs.build.pins import pin_cases
from listbias.inputs.requests import lists
from listbias.inputs.requests.safety import side_effect
from listbias.records import Json

Fetch = Callable[[Json | None], Awaitable[BufferedResponse]]  # None sends the request as it came
_NO_REPLY = Reply("", None, None, "unreadable", None, None)


@dataclass(frozen=True)
class Deployment:
    """A remedy, with what `fix` found for it."""

    method: Method  # `recorded`, which reads a reply
    remedied: Method  # the same, inside the remedy
    where: str = "tools"  # where a request's list stands, as `--list` gives it
    priors: Mapping[int, Prior] = field(default_factory=dict)  # by the list's length
    pinned: Sequence[str] = ()
    rank: bool = False  # the requests ask for rankings
    select: int | None = None  # of the top so many; None for the whole list

    def plan(self, body: Json) -> Json | Trial | None:
        """A body to relay in its place, a trial to `decide`, or None to relay it as it is."""
        try:
            trial = self._to_trial(body)
            is_repeatable = not side_effect(body)
            calls = self._calls_at_most(trial)
        except (lists.LeftOut, InputError):
            return None  # it has no list, or one that cannot be reordered
        except (LookupError, TypeError, AttributeError, RecursionError):
            return None  # what is wrong with a malformed body is for the upstream to say
        if self.where == "tools" and len(calls) == 1:
            return calls[0].body
        if self.where != "tools" and _asks_for_more_than_a_text(body):
            return None
        return replace(trial, concurrent=True) if is_repeatable else None

    async def decide(self, trial: Trial, fetch: Fetch) -> BufferedResponse:
        """One real response with the remedy's answer, and the usage of all the calls."""
        calls: list[tuple[Trial, BufferedResponse]] = []
        errors: list[Exception] = []

        async def ask(request: Request) -> Reply:
            try:
                response = await fetch(request.body)
            except (aiohttp.ClientError, TimeoutError) as error:
                errors.append(error)
                return _NO_REPLY
            calls.append((request.trial, response))
            return response.reply() or _NO_REPLY

        answer = await self.remedied(trial, ask)
        if not calls:
            raise errors[-1]
        usages = [response.usage() for _, response in calls]
        shown, response = max(calls, key=lambda call: self._preference(call[0], call[1], answer))
        needs_relabelling = self.where != "tools" and response.status == 200
        if needs_relabelling and not self._restore_labels(response, shown, trial, answer):
            response = await fetch(None)
            usages.append(response.usage())
        if response.reply():
            response.set_usage(usage.total(usages))
        return response

    def _to_trial(self, body: Json) -> Trial:
        trial_id = uuid.uuid4().hex
        (case,) = pin_cases(Path(), [lists.to_case(trial_id, body, self.where)], self.pinned)
        assert case.request
        length = len(case.items)
        return Trial(
            trial_id,
            case.items,
            select=min(self.select or length, length) if self.rank else 1,
            seed=trial_id,
            prior=self.priors.get(length),
            labels=case.request.labels,
            request=case.request,
            rank=self.rank,
        )

    def _calls_at_most(self, trial: Trial) -> list[Request]:
        """What the remedy asks when no call succeeds. Nothing is sent."""
        asked = []

        async def ask(request: Request) -> Reply:
            asked.append(request)
            return _NO_REPLY

        run_sync(self.remedied(trial, ask))  # type: ignore[arg-type]
        return asked

    def _read(self, shown: Trial, reply: Reply) -> Answer:
        async def ask(_: Request) -> Reply:
            return reply

        return run_sync(self.method(shown, ask))  # type: ignore[arg-type]

    def _preference(
        self, shown: Trial, response: BufferedResponse, answer: Answer
    ) -> tuple[bool, bool]:
        """A response that gave the answer or can be made to, or else any reply, or an error."""
        if not (reply := response.reply()):
            return False, False
        read = self._read(shown, reply)
        return True, read == answer or read.bare

    def _restore_labels(
        self, response: BufferedResponse, shown: Trial, given: Trial, decided: Answer
    ) -> bool:
        """Make the response fit the list as it was given. False if that is in any doubt."""
        reply = response.reply()
        answer = self._read(shown, reply or _NO_REPLY)
        picks = decided.picks if answer.bare else answer.picks
        if shown.names == given.names and picks == answer.picks:
            return True
        if not reply or response.shows_reasoning():
            return False
        texts = [text for text in (reply.text, *(text for _, text in reply.tool_calls)) if text]
        if len(texts) != 1 or answer.outcome(shown) != "ok":
            return False
        if answer.bare:
            text = replace_ranking(texts[0], shown, answer.picks or [], given, picks or [])
        else:
            label_of = dict(zip(given.names, given.labels, strict=False))
            pairs = zip(shown.labels, shown.names, strict=False)
            text = relabel(texts[0], {label: label_of[name] for label, name in pairs}, given.names)
        try:
            if text is None or not response.replace_answer(texts[0], text):
                return False
        except ValueError:  # the arguments are no longer JSON
            return False
        return self._read(given, response.reply() or _NO_REPLY).picks == picks


def _asks_for_more_than_a_text(body: Json) -> bool:
    """Log-probabilities and further choices hold labels that are not rewritten."""
    return bool(body.get("logprobs") or body.get("top_logprobs") or body.get("n") not in (None, 1))
