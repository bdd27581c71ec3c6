"""The calls behind one decision of a `Selector`. One that fails or comes late abstains."""

import math
from dataclasses import dataclass, field

import anyio

from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fatal, Fault
from listbias.harness.running.caller import Caller, encoded

ABSTAINED = Answer(None)  # this very object stands for a call that failed or came late


@dataclass
class Decision:
    method: Method
    caller: Caller | None  # None: the method is the user's function
    temperature: float | None
    deadline: float
    heard: list[Answer] = field(default_factory=list)
    calls: int = 0
    errors: list[Exception] = field(default_factory=list)
    late: bool = False

    async def answer(self, trial: Trial, ask: Ask) -> Answer:
        """The method's answer, or `ABSTAINED`. A fault that stops the model is raised."""
        if self.late:
            return ABSTAINED
        if not self.caller:
            self.calls += 1
        failure = Fault if self.caller else Exception
        with anyio.CancelScope(deadline=self.deadline):
            try:
                answer = await self.method(trial, ask)
            except Fatal:
                raise
            except failure as error:
                self.errors.append(error)
                return ABSTAINED
            self.heard.append(answer)
            return answer
        self.late = True
        return ABSTAINED

    async def ask(self, request: Request) -> Reply:
        assert self.caller, "a user's function asks no model"
        self.calls += 1
        body = encoded(self.caller.model, self.temperature, request)
        # Scores are asked for outside `answer`, and a remedy cannot do without any of them.
        with anyio.CancelScope(deadline=self.deadline if request.score else math.inf):
            reply, _ = await self.caller(Call(request.trial.id, self.calls, request, body))
            return reply
        raise Fault("The deadline passed before the items were scored.")
