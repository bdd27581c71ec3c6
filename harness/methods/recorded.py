"""The method that sends a user's own request, with nothing changed but the order of its list."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Ask, Reply, Request, Tool
from listbias.harness.methods.bare_ranking import is_bare
from listbias.harness.methods.builtin import read_reply
from listbias.harness.reading.answers import from_text
from listbias.inputs.requests import bodies, lists

NAME = "recorded"
_SHORT_ANSWER = 12  # characters for each item; a longer text that was cut off may be unfinished


async def recorded(trial: Trial, ask: Ask) -> Answer:
    if not trial.request:  # as in the dry run that finds what a method needs
        return Answer(None)
    body = lists.in_order(trial.request, trial.names)
    messages = [{"role": role, "content": text} for role, text in bodies.messages(body)]
    if trial.request.spans:
        return read_text_answer(await ask(Request(trial, messages, body=body)), trial)
    if bodies.choice_questions(body):
        return read_reply(await ask(Request(trial, messages, body=body)), trial)
    tools = [
        Tool(name, "", definition)
        for name, definition in zip(trial.names, bodies.tools(body), strict=True)
    ]
    reply = await ask(Request(trial, messages, tools=tools, body=body))
    if reply.cut:
        return Answer(None, reply.cut)
    # A tool that is called twice is one pick, and a reply that calls none is an answer too.
    picks = list(dict.fromkeys(name for name, _ in reply.tool_calls))
    return Answer(picks, arguments=dict(reply.tool_calls), calls=_canonical(reply.tool_calls))


def read_text_answer(reply: Reply, trial: Trial) -> Answer:
    """The item, or the ranking. It may come as the arguments of a tool."""
    text = reply.tool_calls[0][1] if reply.tool_calls else reply.text
    answer = from_text(replace(reply, text=text, cut=None), trial)
    # With `max_tokens=1`, every answer is cut off, and is whole.
    whole = answer.picks and len(text) <= _SHORT_ANSWER * len(answer.picks)
    if reply.cut and not (reply.cut == "truncated" and whole):
        return Answer(None, reply.cut)
    if trial.rank and answer.picks and answer.outcome(trial) == "ok":
        answer = replace(
            answer, bare=sole_text(reply) == text and is_bare(text, trial, answer.picks)
        )
    return replace(answer, ranked=len(answer.picks or ()) == len(trial.items))


def sole_text(reply: Reply) -> str | None:
    """Its text or its one call's arguments, unless other parts may speak of the list too."""
    texts = [text for text in (reply.text, *(text for _, text in reply.tool_calls)) if text]
    return texts[0] if len(texts) == 1 and not reply.shows_reasoning else None


def _canonical(calls: Sequence[tuple[str, str]]) -> str:
    """The same text whatever the order of the calls, and of the keys in their arguments."""
    spelt = []
    for name, arguments in calls:
        with suppress(ValueError, RecursionError):
            arguments = json.dumps(json.loads(arguments or "{}"), sort_keys=True)
        spelt.append([name, arguments])
    return json.dumps(sorted(spelt))
