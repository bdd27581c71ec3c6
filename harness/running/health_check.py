"""Signs, across a model's replies, that a run is wasting money or measuring the wrong thing."""

import logging
import math
from collections import Counter
from pathlib import Path

import polars as pl

from listbias.harness.design.models import Model
from listbias.harness.exchange import Reply, Request
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fatal
from listbias.harness.reading import strip_reasoning
from listbias.runs import folder

log = logging.getLogger("listbias")
_ERRORS_IN_A_ROW = 20
_CUT_OF_FIRST = {10: 10, 40: 36}  # so many trials, and the number cut off that stops a model
_REPEATS = 30
_IGNORED = 5
_DECLINED = 20  # the same, where the model is free to call no tool


class HealthCheck:
    def __init__(self, model: Model, honoured: set[str]) -> None:
        self._model = model
        self._errors = self._trials = self._truncated = self._unknown_stops = self._repeats = 0
        self._cap = f"{model.max_reply_tokens} tokens"
        self._honoured, self._ignored = honoured, Counter[str]()
        self._reply_by_prompt: (
            dict[int, int] | None
        ) = {}  # None once replies have varied, or after the warning

    def outcome(self, outcome: str) -> None:
        self._errors = self._errors + 1 if outcome == "error" else 0
        if self._errors == _ERRORS_IN_A_ROW:
            raise Fatal(f"{_ERRORS_IN_A_ROW} trials in a row got no reply.")
        self._trials += 1
        self._truncated += outcome == "truncated"
        if self._truncated >= _CUT_OF_FIRST.get(self._trials, math.inf):
            raise self._truncation_error()

    def check_all_cut(self) -> None:
        if 0 < self._truncated == self._trials:
            raise self._truncation_error()

    def _truncation_error(self) -> Fatal:
        return Fatal(
            f"{self._truncated} of the first {self._trials} trials were cut off at "
            f"{self._cap}, or at the end of the context. Raise its "
            "`max_tokens` or switch its reasoning off, and run into a new folder."
        )

    def reply(self, call: Call, temperature: float | None, reply: Reply) -> None:
        if call.request.score:
            return
        if call.request.body is not None:
            self._cap = "the request's limit"
        self._unknown_stops = self._unknown_stops + 1 if reply.cut == "unreadable" else 0
        if self._unknown_stops == _IGNORED:
            raise Fatal(
                f"{_IGNORED} replies in a row stopped with {reply.finish_reason!r}, so none is "
                "known to be whole. Use another method or server."
            )
        self._check_form(call.request, reply)
        self._check_variety(call, temperature, reply)

    def _check_form(self, request: Request, reply: Reply) -> None:
        """A server may accept a schema or tools and drop them, as llama-server can."""
        form = "JSON schema" if request.schema else "tools" if request.tools else None
        if not form or form in self._honoured or reply.cut or request.body is not None:
            return
        if (
            reply.tool_calls
            if request.tools
            else strip_reasoning(reply.text).lstrip().startswith("{")
        ):
            self._honoured.add(form)
            return
        self._ignored[form] += 1
        may_decline = request.tools and self._model.tool_choice == "auto"
        if may_decline and self._ignored[form] == _DECLINED:
            raise Fatal(
                f"Its first {_DECLINED} replies called no tool. Check that the server supports "
                "tools. If the model only declined them, the same command goes on."
            )
        if not may_decline and self._ignored[form] == _IGNORED:
            raise Fatal(
                f"Its first {_IGNORED} replies ignored the {form} that they were sent with. Use "
                "another method, or a server, API and model that support this one."
            )

    def _check_variety(self, call: Call, temperature: float | None, reply: Reply) -> None:
        """Warn if a repeated prompt always gets the same reply, at temperatures above 0."""
        if (
            self._reply_by_prompt is None
            or not temperature
            or call.step > 1
            or len(self._reply_by_prompt) > 10_000
        ):
            return
        request = call.request
        prompt = hash(str((request.messages, request.schema, request.tools)))
        text = hash((reply.text, *reply.tool_calls))
        self._repeats += prompt in self._reply_by_prompt
        if self._reply_by_prompt.setdefault(prompt, text) != text:
            self._reply_by_prompt = None
        elif self._repeats == _REPEATS:
            self._reply_by_prompt = None
            log.warning(
                f"{self._model.label} gave the same reply to all {_REPEATS} repeated prompts, at "
                "temperatures above 0. Its server may ignore temperature, or cache replies."
            )


def warn_of_mixed_sources(run: Path) -> None:
    """Warn of each model that was served by several hosts, or in several versions.

    Even if each cell has only one of them, a contrast between two cells would compare them too.
    """
    source = pl.concat_str("returned_model", "host", separator=" at ", ignore_nulls=True)
    calls = folder.scan_calls(run).select("model", source=source).filter(pl.col("source") != "")
    by_model = calls.group_by("model").agg(pl.col("source").unique().sort())
    mixed = by_model.filter(pl.col("source").list.len() > 1).sort("model")
    for label, sources in mixed.collect().rows():
        log.warning(
            f"Cells of {label} mix replies from {', '.join(sources)}, whose biases may differ. "
            "Name a dated version of the model, and on OpenRouter one host: "
            '`params = { provider = { only = ["HOST"] } }`.'
        )
