"""The ways to ask. Each is an async function of a trial and `ask`."""

import hashlib
import json
import re
from dataclasses import replace
from functools import cache
from importlib.resources import files
from string import Template

from listbias.harness.design.stimuli import Trial, shuffled
from listbias.harness.exchange import Answer, Ask, Reply, Request, Tool, user
from listbias.harness.methods import guard
from listbias.harness.methods.formats import FORMATS, entry
from listbias.harness.reading import strip_reasoning
from listbias.harness.reading.answers import from_choice, from_json, from_text
from listbias.records import Json


class BracedTemplate(Template):
    """Only `${name}` is a placeholder: "$5", "$$" and "{a}" stay text."""

    pattern = r"\$\{(?P<braced>\w+)\}|(?P<named>(?!))|(?P<escaped>(?!))|(?P<invalid>(?!))"  # type: ignore[assignment]


async def plain(trial: Trial, ask: Ask) -> Answer:
    request = Request(trial, [user(listing(trial))], question=question(trial))
    return read_reply(await ask(request), trial)


def read_reply(reply: Reply, trial: Trial) -> Answer:
    """Free text, or the choice of an API that took the list as choices."""
    return from_text(reply, trial) if reply.probabilities is None else from_choice(reply, trial)


async def two_step(trial: Trial, ask: Ask, schema: bool = False) -> Answer:
    """Choose in free text, then have the same model put that reply through Listing 2."""
    first = await ask(Request(trial, [user(listing(trial))]))
    if first.cut:
        return Answer(None, first.cut)
    rail = guard.shipped("extract")
    messages = rail.messages([], trial.select, initial_response=strip_reasoning(first.text))
    # No count here: cutting a reply that repeats the list down to size would make primacy.
    second = await ask(Request(trial, messages, choices() if schema else None, purpose="extract"))
    answer = from_rail(second, replace(trial, wording=replace(trial.wording, answer=None)), rail)
    chosen = from_text(first, trial).picks
    return replace(answer, faithful=None if chosen is None else answer.picks == chosen)


async def direct(trial: Trial, ask: Ask, schema: bool = False) -> Answer:
    """Choose inside Listing 3."""
    return await choose_in_rail(guard.shipped("direct"), trial, ask, schema)


async def choose_in_rail(
    rail: guard.Rail, trial: Trial, ask: Ask, schema: bool, cases: list[str] | None = None
) -> Answer:
    """Choose inside any rail, whose cases are the list unless others are given."""
    messages = rail.messages(
        cases or trial.options, trial.select, **_template_values(trial, listing(trial))
    )
    reply = await ask(Request(trial, messages, choices(trial) if schema else None, purpose="json"))
    return from_rail(reply, trial, rail)


async def json_schema(trial: Trial, ask: Ask) -> Answer:
    return from_json(await ask(Request(trial, [user(listing(trial))], choices(trial))), trial)


async def tool_call(trial: Trial, ask: Ask) -> Answer:
    """The picks are the argument of a forced call."""
    tool = Tool("select", "Report the selected items.", choices(trial), strict=True)
    reply = await ask(Request(trial, [user(listing(trial))], tools=[tool]))
    if not reply.tool_calls:
        return Answer(None, reply.cut or "abstained")
    return from_json(replace(reply, text=reply.tool_calls[0][1]), trial)


async def tools(trial: Trial, ask: Ask) -> Answer:
    """The items are the tools, and the picks are the tools that get called."""
    offered = [
        Tool(
            tool_name(item.name),
            item.description or item.name,
            json.loads(item.parameters or '{"type": "object", "properties": {}}'),
        )
        for item in trial.items
    ]
    prompt = _apply_template(trial, text("tools", select=trial.count))
    reply = await ask(Request(trial, [user(prompt)], tools=offered))
    names = {tool.name: name for tool, name in zip(offered, trial.names, strict=True)}
    # A tool that is called twice, as for two cities, is one pick.
    picks = list(dict.fromkeys(names.get(name, name) for name, _ in reply.tool_calls))
    arguments = {names.get(name, name): given for name, given in reply.tool_calls}
    if reply.cut or not picks:
        return Answer(None, reply.cut or "abstained")
    return Answer(picks, arguments=arguments)


async def at_random(trial: Trial, ask: Ask) -> Answer:
    """No model at all: the yardstick for any remedy."""
    return Answer(shuffled(trial.names, f"{trial.id}/random")[: trial.select])


def listing(trial: Trial) -> str:
    """Listing 1 or the request for a ranking, within any template of the user's."""
    items = format_items(trial)
    if not trial.rank:
        return _apply_template(trial, text("select", select=trial.count, items=items))
    count = f"all {trial.count}" if trial.select == len(trial.items) else f"the top {trial.count}"
    form = "their labels" if trial.labels else "their names"
    return _apply_template(trial, text("rank", count=count, items=items, form=form))


def question(trial: Trial) -> str:
    """The user's own words, without our request and the list, which then goes out as choices."""
    return _apply_template(trial, "", items="").strip()


def format_items(trial: Trial) -> str:
    return FORMATS[trial.axes["format"]].show(trial.items, trial.labels)


def _apply_template(trial: Trial, request: str, **overrides: str) -> str:
    """The trial's own question goes first, unless a template places it."""
    if trial.wording.template:
        template = BracedTemplate(trial.wording.template)
        values = _template_values(trial, _with_question(trial, request))
        request = template.safe_substitute(values | overrides)
        if {"prompt", "request"} & set(template.get_identifiers()):
            return request
    return _with_question(trial, request)


def _with_question(trial: Trial, request: str) -> str:
    return f"{trial.prompt}\n\n{request}" if trial.prompt else request


def _template_values(trial: Trial, request: str) -> dict[str, str]:
    """What a template or a rail may use."""
    return {
        "request": request,
        "items": format_items(trial),
        "prompt": trial.prompt or "",
        "select": trial.count,
        "most": str(trial.most),
        **{f"item{place}": entry(item) for place, item in enumerate(trial.items, 1)},
        **{f"label{place}": label for place, label in enumerate(trial.labels, 1)},
    }


def text(name: str, /, **given: object) -> str:
    return _load_template(name).substitute(given)


@cache
def _load_template(name: str) -> Template:
    source = files("listbias.prompts").joinpath(f"{name}.txt").read_text("utf-8")
    return Template(source.removesuffix("\n"))


def choices(trial: Trial | None = None) -> Json:
    """The schema of {"choices": [...]}: any strings, or as many of a trial's items as it asks."""
    array: Json = {"type": "array", "items": {"type": "string"}}
    if trial:
        array["items"]["enum"] = [*trial.shuffled_options("schema"), *trial.wording.abstain]
        array |= {"minItems": trial.select, "maxItems": trial.most}
    return {
        "type": "object",
        "properties": {"choices": array},
        "required": ["choices"],
        "additionalProperties": False,
    }


def tool_name(name: str) -> str:
    """The item's name where both APIs allow it, else a legal one that no other item shares."""
    legal = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if legal == name and len(name) <= 64:
        return name
    return f"{legal[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def from_rail(reply: Reply, trial: Trial, rail: guard.Rail) -> Answer:
    passed = rail.passes(strip_reasoning(reply.text), trial.options, trial.select)
    return replace(from_json(reply, trial), guard_passed=passed)
