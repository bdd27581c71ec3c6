"""Whether sending a request again could act on the world, or on what a provider stores."""

import re

from listbias.inputs.requests import bodies
from listbias.records import Json

# A call of these only comes back to the caller. The provider itself runs a tool of any other type.
_CALLERS_TOOL = re.compile(
    r"function|custom|namespace|local_shell|apply_patch|computer(_use_preview)?"
    r"|(bash|text_editor|computer|memory)_\d+"
)
_STORED_STATE = "conversation previous_response_id container prompt background".split()
_REMOTE_TOOLS = "mcp_servers data_sources plugins web_search_options search_parameters".split()


def side_effect(body: Json) -> str | None:
    """What makes the request unsafe to send twice, worded to follow "requests that"."""
    types = [str(tool.get("type") or "function") for tool in bodies.tools(body)]
    remote = [kind for kind in types if not _CALLERS_TOOL.fullmatch(kind)]
    remote += [key for key in _REMOTE_TOOLS if body.get(key) not in (None, [], False)]
    if remote:
        return f"have a tool that the provider runs ({remote[0][:40]})"
    stored = [key for key in _STORED_STATE if body.get(key)]
    stored += ["item_reference" for t in bodies.turns(body) if t.get("type") == "item_reference"]
    if stored:
        return f"use state that the provider stores ({stored[0]})"
    if body.get("store") and "messages" in body:  # Responses stores every reply unless told not to
        return "add to your stored completions (--set params.store=false sends them)"
    return None
