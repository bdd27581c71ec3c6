"""Listing 3 taken apart. It shows the list twice in one order, so repetition and the rail's
load are confounded in the paper. These arms lie between `plain` and `direct`.
"""

from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Ask, Request, user
from listbias.harness.methods import guard
from listbias.harness.methods.builtin import choices, choose_in_rail, format_items, listing, text
from listbias.harness.reading.answers import from_json, from_text


async def json_line(trial: Trial, ask: Ask, schema: bool = False) -> Answer:
    """Listing 1 and a one-line request for JSON."""
    messages = [user(text("json-line", request=listing(trial)))]
    reply = await ask(Request(trial, messages, choices(trial) if schema else None, purpose="json"))
    return from_json(reply, trial)


async def repeated(trial: Trial, ask: Ask, schema: bool = False) -> Answer:
    """The list twice, with no rail."""
    messages = [user(text("repeated", request=listing(trial), items=format_items(trial)))]
    reply = await ask(Request(trial, messages, choices(trial) if schema else None))
    return from_json(reply, trial) if schema else from_text(reply, trial)


async def rail_unlisted(trial: Trial, ask: Ask, schema: bool = False) -> Answer:
    """The rail, without its copy of the list."""
    return await choose_in_rail(guard.shipped("unlisted"), trial, ask, schema)


async def rail_shuffled(trial: Trial, ask: Ask, schema: bool = False) -> Answer:
    """The rail, with its copy of the list in an order of its own."""
    return await choose_in_rail(
        guard.shipped("direct"), trial, ask, schema, trial.shuffled_options("rail")
    )
