"""Request bodies of each API, and a server whose answer is a function of the body."""

import json

from listbias.harness.exchange import Reply

TOOLS = ["get_order", "get_invoice", "search_order", "refund"]
SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}


def chat(text, after_result=False, system=True, tools=TOOLS):
    call = {"id": "c1", "type": "function", "function": {"name": tools[0], "arguments": "{}"}}
    messages = [{"role": "system", "content": "Be brief."}] if system else []
    messages.append({"role": "user", "content": text})
    if after_result:
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "c1", "content": "RESULT"})
    functions = [{"name": n, "description": n, "parameters": SCHEMA, "strict": True} for n in tools]
    return {
        "model": "old",
        "messages": messages,
        "tools": [{"type": "function", "function": function} for function in functions],
        "tool_choice": "auto",
        "temperature": 0.3,
        "stream": True,
        "stream_options": {"include_usage": True},
        "logit_bias": {"7": -1.5},
    }


def responses(text, after_result=False, system=True, tools=TOOLS):
    items = [{"role": "user", "content": [{"type": "input_text", "text": text}]}]
    if after_result:
        items.append(
            {"type": "function_call", "call_id": "c1", "name": tools[0], "arguments": "{}"}
        )
        items.append({"type": "function_call_output", "call_id": "c1", "output": "RESULT"})
    return {
        "model": "old",
        "input": items,
        "tools": [{"type": "function", "name": n, "parameters": SCHEMA} for n in tools],
        "reasoning": {"effort": "low"},
        "stream": True,
    } | ({"instructions": "Be brief."} if system else {})


def anthropic(text, after_result=False, system=True, tools=TOOLS):
    messages = [{"role": "user", "content": [{"type": "text", "text": text}]}]
    if after_result:
        use = {"type": "tool_use", "id": "c1", "name": tools[0], "input": {}}
        result = {"type": "tool_result", "tool_use_id": "c1", "content": "RESULT"}
        messages += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    return {
        "model": "old",
        "max_tokens": 300,
        "messages": messages,
        "tools": [{"name": n, "description": n, "input_schema": SCHEMA} for n in tools],
        "metadata": {"user_id": "u1"},
    } | ({"system": [{"type": "text", "text": "Be brief."}]} if system else {})


def text_request(text, **more):
    return {"model": "old", "messages": [{"role": "user", "content": text}]} | more


MAKERS = {"openai": chat, "responses": responses, "anthropic": anthropic}


def names(body):
    return [tool.get("function", tool)["name"] for tool in body["tools"]]


def write_log(path, entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries), encoding="utf-8")
    return path


class Planted:
    """`choose(body)` gives a text, or a list of calls, each a name or a name and its arguments."""

    def __init__(self, choose, cut=None):
        self.choose, self.cut = choose, cut

    def answer(self, api, body, key):
        chosen = self.choose(body)
        text, calls = (chosen, []) if isinstance(chosen, str) else ("", chosen)
        calls = [(call, "{}") if isinstance(call, str) else call for call in calls]
        return json.dumps(api.respond(Reply(text, "m", None, self.cut, 100, 5, calls)))
