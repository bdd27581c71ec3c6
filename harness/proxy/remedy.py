"""Apply a remedy to a request in passing, by the function that a run calls."""

import logging
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import aiohttp

from listbias.errors import InputError
from listbias.harness.design.stimuli import Prior, Trial
from listbias.harness.exchange import Reply, Request
from listbias.harness.methods.delivery import NO_REPLY, RecordedRemedy, lists_in_text
from listbias.harness.proxy import usage
from listbias.harness.proxy.buffered import BufferedResponse
from listbias.inputs.build.pins import pin_cases
from listbias.inputs.requests import lists
from listbias.records import Json

log = logging.getLogger("listbias")

Fetch = Callable[[Json | None], Awaitable[BufferedResponse]]  # None sends the request as it came
TIE_HEADER = "x-listbias-tie"
_NO_VERDICT = f"the reply is one of the two and no verdict, and has the header {TIE_HEADER}"
_UNTOUCHED = "it asks for log-probabilities or several choices, or is unsafe to send twice"
_IN_DOUBT = "its reply showed reasoning, or could not safely be rewritten in the caller's labels"


@dataclass
class Deployment:
    """A remedy, with what `fix` found for it."""

    remedy: RecordedRemedy
    where: str | None = "tools"  # where a request's list stands, as `--list` gives it
    priors: Mapping[int, Prior] = field(default_factory=dict)  # by the list's length
    pinned: Sequence[str] = ()
    rank: bool = False  # the requests ask for rankings
    select: int | None = None  # of the top so many; None for the whole list
    _warned: set[str] = field(default_factory=set, init=False)

    def plan(self, body: Json) -> Json | Trial | None:
        """A body to relay in its place, a trial to `decide`, or None to relay it as it is."""
        try:
            trial = self._to_trial(body)
            if request := self.remedy.sole_request(trial):
                return request.body
            if self.remedy.applies_to(trial, body):
                return replace(trial, concurrent=True)
        except (lists.LeftOut, InputError):
            return None  # it has no list, or one that cannot be reordered
        except (LookupError, TypeError, AttributeError, RecursionError):
            return None  # what is wrong with a malformed body is for the upstream to say
        self._warn_of_fallback(_UNTOUCHED)
        return None

    async def decide(self, trial: Trial, fetch: Fetch) -> BufferedResponse:
        """One real response with the remedy's answer, and the usage of all the calls."""
        calls: list[tuple[Reply, BufferedResponse]] = []
        answered: list[tuple[Trial, Reply]] = []
        errors: list[Exception] = []

        async def ask(request: Request) -> Reply:
            try:
                response = await fetch(request.body)
            except (aiohttp.ClientError, TimeoutError) as error:
                errors.append(error)
                return NO_REPLY
            calls.append((reply := response.reply() or NO_REPLY, response))
            if reply is not NO_REPLY:
                answered.append((request.trial, reply))
            return reply

        delivery = await self.remedy.deliver(trial, ask)
        if not calls:
            raise errors[-1]
        responses = [response for _, response in calls]
        chosen = next((r for reply, r in calls if delivery and reply is delivery.reply), None)
        if chosen and delivery and (delivery.text is None or chosen.rewrite(delivery.text)):
            if delivery.answer.fell_back:
                self._warn_of_fallback(_IN_DOUBT)
        elif lists_in_text(trial) and any(response.status == 200 for response in responses):
            self._warn_of_fallback(_IN_DOUBT)
            responses.append(chosen := await fetch(None))
        else:
            return responses[0]  # every call failed
        if chosen.reply():
            chosen.set_usage(usage.total([response.usage() for response in responses]))
        if self.remedy.is_tie(trial, answered):
            chosen.add_header(TIE_HEADER, "true")
            self._warn_once("The two orders of a pair disagreed, which is a tie", _NO_VERDICT)
        return chosen

    def _warn_of_fallback(self, reason: str) -> None:
        self._warn_once("A request was answered in its own order, without the remedy", reason)

    def _warn_once(self, event: str, detail: str) -> None:
        if event not in self._warned:
            self._warned.add(event)
            log.warning(
                f"{event}: {detail}. "
                "This is said only once. `listbias fix` on a recording tells how often it happens."
            )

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
