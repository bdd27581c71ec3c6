"""Put a few calls to one model of a grid, to learn what its run would meet."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from listbias.harness import catalog
from listbias.harness.design.grid import Cell, Grid
from listbias.harness.design.models import Model, Price
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Method, Reply, Request
from listbias.harness.methods import builtin, priors, scoring
from listbias.harness.providers.faults import Fatal, Fault, RateLimited, TimedOut, Unreachable
from listbias.harness.running import money, planning
from listbias.harness.running.asker import AnsweredCall, Asker
from listbias.harness.running.caller import Caller
from listbias.harness.running.planning import Usage
from listbias.harness.running.session import Session
from listbias.records import DEFAULTS, Item

_COLOURS = Trial("check", tuple(map(Item, ["red", "green", "blue"])), 1, "check")
_SCORE_COLOURS = partial(scoring.separate, builtin.plain)
_ADVICE = {
    "truncated": "Raise `max_tokens` (--set max_tokens=4000), or switch its reasoning off.",
    "unreadable": "If most replies are like this, use a method with a schema, such as "
    "`json-schema`, or say where the answer is with --answer.",
}


@dataclass(frozen=True)
class PreflightFinding:
    model: str
    topic: str
    text: str
    problem: bool = False  # for the planned run; the text then ends with the remedy


class Preflight:
    """Checks the cells of one model at one reasoning effort, which changes what it accepts."""

    def __init__(self, grid: Grid, caller: Caller, effort: str) -> None:
        self._grid, self._caller, self._model = grid, caller, caller.model
        self._effort = effort
        self._cells = [c for c in grid.cells_of(caller.model) if c.axes["effort"] == effort]
        self._samples: dict[str, list[AnsweredCall]] = {}  # by method
        self._unsupported: set[str] = set()
        self._answered: list[AnsweredCall] = []
        self.findings: list[PreflightFinding] = []

    async def run(self) -> Usage | None:
        """What the planned run would use, if every method got a reply."""
        try:
            _, reply = await self._probe(builtin.plain)
        except Fault as fault:
            self._add_finding("connection", str(fault), problem=True)
            return None
        variable = self._model.key_env
        key = f", with the key in {variable}" if variable and os.environ.get(variable) else ""
        self._add_finding("connection", f"{reply.model or self._model.name} answers{key}.")
        if self._effort != DEFAULTS["effort"]:
            used = (
                "an unreported number of"
                if reply.reasoning_tokens is None
                else reply.reasoning_tokens
            )
            self._add_finding(
                "reasoning", f"The effort is accepted, and a short list took {used} tokens."
            )
        if self._model.wire.NAME == "decisions":  # it takes no temperature, schema or tools
            text = "Yes." if reply.probabilities else "No, so it can only pick one item."
            self._add_finding("probabilities", text)
        else:
            await self._check_temperature()
            await self._check_form("schemas", builtin.json_schema)
            await self._check_form("tools", builtin.tools)
            await self._check_logprobs()
            await self._check_scores()
        by_method = defaultdict(list)
        for cell in self._cells:
            by_method[cell.method.name.split("+")[0]].append(cell)
        for name, cells in by_method.items():
            await self._check_method(name, cells)
        if self._samples.keys() != by_method.keys():
            return None
        await self._check_longest_prompt()
        return self._estimate_usage(by_method)

    async def _play(
        self, method: Method, trial: Trial, temperature: float | None = None
    ) -> tuple[Answer, list[AnsweredCall]]:
        ask = Asker(self._model, temperature, trial.id, self._fresh_caller())
        try:
            return await method(trial, ask), ask.answered
        finally:
            self._answered += ask.answered

    async def _probe(
        self, method: Method, temperature: float | None = None
    ) -> tuple[Answer, Reply]:
        """Put a list of three colours to a method that makes one call."""
        trial = replace(_COLOURS, axes=DEFAULTS | {"effort": self._effort})
        answer, [answered] = await self._play(method, trial, temperature)
        return answer, answered.reply

    def _fresh_caller(self) -> Caller:
        """A caller for one probe, so that a fatal fault does not stop the later probes."""
        return replace(self._caller, shielded=False)

    def _add_finding(self, topic: str, text: str, problem: bool = False) -> None:
        if self._effort != DEFAULTS["effort"]:
            topic = f"{topic}, effort = {self._effort}"
        self.findings.append(PreflightFinding(self._model.label, topic, text, problem))

    async def _check_temperature(self) -> None:
        planned = [cell.temperature for cell in self._cells if cell.temperature is not None]
        tried = sorted({min(planned), max(planned)}) if planned else [0.5]
        try:
            for temperature in tried:
                await self._probe(builtin.plain, temperature)
        except Fault as fault:
            self._add_finding("temperature", f"No. {fault}", problem=bool(planned))
        else:
            self._add_finding("temperature", f"It accepts {' and '.join(f'{t:g}' for t in tried)}.")

    async def _check_form(self, form: str, method: Method) -> None:
        needed = any(_form_of(r) == form for cell in self._cells for r in cell.method.requests)
        try:
            if form == "tools" and not self._model.provider.tools:
                raise Fault("Use a server for that.")
            answer, reply = await self._probe(method)
            if reply.cut:
                self._add_finding(form, f"Accepted, but the reply was {reply.cut}.")
                return
            if not (reply.tool_calls if form == "tools" else answer.picks and "{" in reply.text):
                raise Fault("They are accepted, but the reply ignored them. Use another method.")
        except Fault as fault:
            self._unsupported.add(form)
            self._add_finding(form, f"No. {fault}", problem=needed)
        else:
            self._add_finding(form, "Yes.")

    async def _check_logprobs(self) -> None:
        most, why = 0, ""
        if self._model.provider.logprobs and self._model.logprobs:
            try:
                _, reply = await self._probe(partial(priors.with_chances, builtin.plain))
                most = max((len(t.get("top_logprobs") or ()) for t in reply.logprobs), default=0)
            except Fault as fault:
                why = f" {fault} Give this model `logprobs = false`."
        text = f"Yes, {most} a token." if most else f"No, so `calibrate` will use votes.{why}"
        self._add_finding(
            "log-probabilities", text, bool(why) and any(c.pilot for c in self._cells)
        )

    async def _check_scores(self) -> None:
        if self._model.readout != "scores":
            return
        methods = {cell.method for cell in self._cells}
        needed = any(r.score for method in methods for r in method.requests_to(self._model))
        try:
            await self._probe(_SCORE_COLOURS)
        except Fault as fault:
            self._add_finding("scores", f"No. {fault}", problem=needed)
        else:
            self._add_finding("scores", "Yes, so it can use the remedies that score the items.")

    async def _check_method(self, name: str, cells: list[Cell]) -> None:
        """The method's longest trial, without its remedies."""
        spec = catalog.find(name, self._grid.experiment.prompts)
        if self._unsupported.intersection(map(_form_of, spec.requests)):
            return
        one_each = {(cell.stimuli, cell.select, *cell.axes.values()): cell for cell in cells}
        trial = max((_longest_trial(cell) for cell in one_each.values()), key=_text_length)
        try:
            answer, self._samples[name] = await self._play(spec.run, trial)
        except Fault as fault:
            self._add_finding(
                f"method {name}", f"On a list of {len(trial.items)}: {fault}", problem=True
            )
            return
        said = ", then ".join(_quote_reply(one.reply) for one in self._samples[name]) or "No call"
        outcome, read = answer.outcome(trial), f", read as {answer.picks}" if answer.picks else ""
        text = f"{said}{read}: {outcome}. {_ADVICE.get(outcome, '')}"
        self._add_finding(f"method {name}", text.rstrip(), problem=outcome in _ADVICE)

    async def _check_longest_prompt(self) -> None:
        counted = [
            one
            for sample in self._samples.values()
            for one in sample
            if one.reply.input_tokens and not one.call.request.score
        ]
        if not counted:
            self._add_finding("longest prompt", "Unknown, as no reply counted its tokens.")
            return
        longest = max(counted, key=lambda one: planning.input_tokens(one.call.request))
        call, reply = longest.call, longest.reply
        try:
            await self._fresh_caller().confirm_whole(call, reply)
        except Fault as fault:
            self._add_finding("longest prompt", str(fault), problem=isinstance(fault, Fatal))
        else:
            self._add_finding(
                "longest prompt", f"It arrives whole, as {reply.input_tokens:,} tokens."
            )

    def _estimate_usage(self, by_method: dict[str, list[Cell]]) -> Usage | None:
        """The plan's rough counts, scaled to what the samples took."""
        trials = calls = 0
        sent = got = written = 0.0
        counts = self._grid.counts()
        for name, cells in by_method.items():
            trial_counts = {cell: counts.get(cell, 0) for cell in cells}
            rough = planning.usages(self._grid, trial_counts, False, Counter())[self._model.label]
            trials, calls = trials + rough.trials, calls + rough.calls
            if sample := self._samples[name]:
                replies = [one.reply for one in sample]
                if not all(reply.input_tokens for reply in replies):
                    return None
                scale = rough.input_tokens / sum(
                    planning.input_tokens(one.call.request) for one in sample
                )
                sent += scale * sum(reply.input_tokens or 0 for reply in replies)
                written += scale * sum(reply.cache_writes or 0 for reply in replies)
                got += rough.calls * fmean(reply.output_tokens or 0 for reply in replies)
        price = self._caller.price
        cost = money.cost(price, sent, got, written) * self._markup(price) if price else None
        return Usage(trials, calls, round(sent), round(got), cost)

    def _markup(self, price: Price) -> float:
        """What the calls cost, over their list price. A service tier or a router can change it."""
        paid = listed = 0.0
        for answered in self._answered:
            reply, cost = answered.reply, answered.cost
            sent, got = reply.input_tokens, reply.output_tokens
            if cost is not None and sent is not None and got is not None:
                paid += cost
                listed += money.cost(price, sent, got, reply.cache_writes or 0)
        return paid / listed if listed else 1


def why_no_scores(model: Model, session: Session) -> str | None:
    """Why a server cannot score, going by one small call. None if it can, or if it is not up."""
    if model.readout != "scores" or model.provider.in_process:
        return None
    model = model.model_copy(update={"attempts": min(model.attempts, 4)})
    ask = Asker(model, None, _COLOURS.id, replace(session.caller(model), shielded=False))
    try:
        session.portal.call(_SCORE_COLOURS, _COLOURS, ask)
    except Fault as fault:
        is_away = isinstance(fault, Unreachable | RateLimited | TimedOut) or fault.status == 503
        return None if is_away else str(fault)
    return None


def _form_of(request: Request) -> str | None:
    return "schemas" if request.schema else "tools" if request.tools else None


def _longest_trial(cell: Cell) -> Trial:
    step, blocks = cell.stimuli.block_size, len(cell.stimuli.cases) or 50
    return max(
        map(cell.trial, range(0, min(step * blocks, cell.stimuli.limit), step)), key=_text_length
    )


def _text_length(trial: Trial) -> int:
    texts = [
        text for item in trial.items for text in (item.name, item.description, item.parameters)
    ]
    return sum(len(text) for text in (trial.prompt, *texts) if text)


def _quote_reply(reply: Reply) -> str:
    text = reply.text or " ".join(f"{name}({given})" for name, given in reply.tool_calls)
    return repr(text if len(text) <= 160 else f"{text[:80]} ... {text[-75:]}")
