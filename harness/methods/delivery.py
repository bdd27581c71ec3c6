"""A remedy on a recorded request, whose answer must come back as a reply that fits that request.

Where it cannot, the request is asked as given. A run and the proxy share this rule, so `fix`
measures what the proxy delivers.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request, run_sync
from listbias.harness.methods.bare_ranking import replace_ranking
from listbias.harness.methods.recorded import sole_text
from listbias.harness.methods.relabel import relabel
from listbias.harness.reading import pick_spans
from listbias.inputs.requests.safety import side_effect
from listbias.records import Json

NO_REPLY = Reply("", None, None, "unreadable", None, None)


@dataclass(frozen=True)
class Delivery:
    answer: Answer
    reply: Reply  # the very one that `ask` returned
    text: str | None = None  # to take the place of its text, or of its one call's arguments


@dataclass(frozen=True)
class RecordedRemedy:
    """As a method, it gives the answer that the caller of a proxy would get."""

    method: Method  # `recorded`, which reads a reply
    remedied: Method  # the same, inside the remedy

    async def __call__(self, trial: Trial, ask: Ask) -> Answer:
        if not trial.request:  # as in the dry run that finds what a method needs
            return await self.remedied(trial, ask)
        may_reorder = self.applies_to(trial, json.loads(trial.request.body))
        if may_reorder and (delivery := await self.deliver(trial, ask)):
            return delivery.answer
        return replace(await self.method(trial, ask), fell_back=True)

    def applies_to(self, trial: Trial, body: Json) -> bool:
        """False for a request that must be sent once, as it came."""
        if lists_in_text(trial):
            return not (side_effect(body) or _asks_for_more_than_a_text(body))
        return not side_effect(body) or self.sole_request(trial) is not None

    def sole_request(self, trial: Trial) -> Request | None:
        """All that is asked, if it is one call whose reply needs no reading. Nothing is sent."""
        if lists_in_text(trial):
            return None
        asked = []

        async def ask(request: Request) -> Reply:
            asked.append(request)
            return NO_REPLY

        run_sync(self.remedied(replace(trial, concurrent=False), ask))  # type: ignore[arg-type]
        return asked[0] if len(asked) == 1 else None

    async def deliver(self, trial: Trial, ask: Ask) -> Delivery | None:
        """Run the remedy. None if the request has yet to be asked as given."""
        calls: list[tuple[Trial, Reply]] = []

        async def ask_and_keep(request: Request) -> Reply:
            reply = await ask(request)
            if reply is not NO_REPLY:
                calls.append((request.trial, reply))
            return reply

        decided = await self.remedied(trial, ask_and_keep)
        for shown, reply in calls:
            if delivery := self._hand_back(reply, shown, trial, decided):
                return delivery
        for shown, reply in calls:
            if not lists_in_text(trial):  # the decided answer was that of a failed call
                return Delivery(self._read(shown, reply), reply)
            if shown.names == trial.names:
                return Delivery(replace(self._read(shown, reply), fell_back=True), reply)
        return None

    def is_tie(self, trial: Trial, calls: Sequence[tuple[Trial, Reply]]) -> bool:
        """Whether the two orders of a pair disagree, so that no answer is the model's verdict."""
        if len(trial.items) != 2:
            return False
        verdicts = set()
        for shown, reply in calls:
            answer = self._read(shown, reply)
            if answer.picks is not None and answer.outcome(shown) == "ok":
                is_ranked = shown.rank or answer.ranked
                verdicts.add(tuple(answer.picks if is_ranked else sorted(answer.picks)))
        return len(verdicts) > 1

    def _hand_back(
        self, reply: Reply, shown: Trial, given: Trial, decided: Answer
    ) -> Delivery | None:
        """The reply, made to give the decided answer to the list as given. None if in doubt."""
        answer = self._read(shown, reply)
        agrees = (answer.picks, answer.cut) == (decided.picks, decided.cut)
        if not lists_in_text(given):
            return Delivery(decided, reply) if answer == decided else None
        if agrees and shown.names == given.names:
            return Delivery(decided, reply)
        old = sole_text(reply)
        if not (old and answer.picks and decided.picks and answer.outcome(shown) == "ok"):
            return None
        new = None
        if answer.bare:
            new = replace_ranking(old, shown, answer.picks, given, decided.picks)
        elif agrees:
            label_of = dict(zip(given.names, given.labels, strict=False))
            labels = {a: label_of[b] for a, b in zip(shown.labels, shown.names, strict=False)}
            spans = pick_spans(old, shown.names, shown.select, shown.labels, shown.rank)
            new = relabel(old, labels, given.names, spans)
        if new is None or (_is_json(old) and not _is_json(new)):
            return None
        is_read_back = self._read(given, _with_text(reply, new)).picks == decided.picks
        return Delivery(decided, reply, new) if is_read_back else None

    def _read(self, shown: Trial, reply: Reply) -> Answer:
        async def ask(_: Request) -> Reply:
            return reply

        return run_sync(self.method(shown, ask))  # type: ignore[arg-type]


def lists_in_text(trial: Trial) -> bool:
    return bool(trial.request and trial.request.spans)


def _asks_for_more_than_a_text(body: Json) -> bool:
    """Log-probabilities and further choices hold labels that are not rewritten."""
    has_logprobs = body.get("logprobs") or body.get("top_logprobs")
    is_included = "message.output_text.logprobs" in str(body.get("include"))
    return bool(has_logprobs or is_included or body.get("n") not in (None, 1))


def _with_text(reply: Reply, text: str) -> Reply:
    if reply.tool_calls:
        return replace(reply, tool_calls=[(reply.tool_calls[0][0], text)])
    return replace(reply, text=text)


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return True
    return False
