"""Signs, across a model's replies, that a run is wasting money or measuring the wrong thing."""

import logging
from collections import Counter

from listbias.harness.exchange import Reply, Request
from listbias.harness.models import Model
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fatal
from listbias.harness.reading import spoken

log = logging.getLogger("listbias")
_ERRORS_IN_A_ROW = 20
_FIRST_TRIALS = 40
_REPEATS = 30
_IGNORED = 5


class Symptoms:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._errors = self._trials = self._truncated = self._repeats = 0
        self._honoured, self._ignored = set[str](), Counter[str]()
        self._texts: dict[int, int] | None = {}  # None once the matter is settled

    def outcome(self, outcome: str) -> None:
        self._errors = self._errors + 1 if outcome == "error" else 0
        if self._errors == _ERRORS_IN_A_ROW:
            raise Fatal(f"{_ERRORS_IN_A_ROW} trials in a row got no reply.")
        self._trials += 1
        self._truncated += outcome == "truncated"
        if self._trials == _FIRST_TRIALS and self._truncated >= 0.9 * _FIRST_TRIALS:
            raise Fatal(
                f"{self._truncated} of the first {_FIRST_TRIALS} trials were cut off at "
                f"{self._model.longest_reply} tokens. Raise its `max_tokens` or switch its "
                "reasoning off, and run into a new folder."
            )

    def reply(self, call: Call, temperature: float | None, reply: Reply) -> None:
        if call.request.score:
            return
        self._check_form(call.request, reply)
        self._check_variety(call, temperature, reply)

    def _check_form(self, request: Request, reply: Reply) -> None:
        """A server may accept a schema or tools and drop them, as llama-server can."""
        form = "JSON schema" if request.schema else "tools" if request.tools else None
        if not form or form in self._honoured or reply.cut:
            return
        if reply.tool_calls if request.tools else spoken(reply.text).lstrip().startswith("{"):
            self._honoured.add(form)
            return
        self._ignored[form] += 1
        if self._ignored[form] == _IGNORED:
            raise Fatal(
                f"Its first {_IGNORED} replies ignored the {form} that they were sent with. Use "
                "another method, or a server, API and model that support this one."
            )

    def _check_variety(self, call: Call, temperature: float | None, reply: Reply) -> None:
        """Lists are paired, so one prompt recurs across temperatures."""
        if self._texts is None or not temperature or call.step > 1 or len(self._texts) > 10_000:
            return
        request = call.request
        prompt = hash(str((request.messages, request.schema, request.tools)))
        text = hash((reply.text, *reply.tool_calls))
        self._repeats += prompt in self._texts
        if self._texts.setdefault(prompt, text) != text:
            self._texts = None
        elif self._repeats == _REPEATS:
            self._texts = None
            log.warning(
                f"{self._model.label} gave the same reply to all {_REPEATS} repeated prompts, at "
                "temperatures above 0. Its server may ignore temperature, or cache replies."
            )
