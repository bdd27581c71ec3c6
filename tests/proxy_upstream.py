"""A loopback upstream for the proxy's tests. It speaks the three APIs, and streams."""

import json

import anthropic
import openai
from aiohttp import web

from listbias.harness.exchange import Reply
from listbias.harness.providers import APIS
from listbias.harness.proxy.loopback import LoopbackServer

KEY = "the-callers-own-key"
TOOLS = ["alpha", "bravo", "charlie", "delta", "echo"]


def tool_names(body):
    return [tool.get("function", tool).get("name") for tool in body.get("tools", ())]


def says(text="", call=None):
    calls = [(call, '{"q": "x"}')] if call else []
    return Reply(text, "m", None, None, 100, 10, calls, reasoning_tokens=3)


def first_tool(body):
    return says(call=tool_names(body)[0]) if body.get("tools") else says("Hello there")


class FakeUpstream(LoopbackServer):
    """`answer` takes a chat body and gives a `Reply` or a response. `handler` takes any request."""

    def __init__(self, answer=first_tool, handler=None):
        self.answer, self.handler = answer, handler or self.chat
        self.requests, self.contents = [], []
        super().__init__(self._make_runner, 0)

    @property
    def bodies(self):
        return list(map(json.loads, self.contents))

    def _make_runner(self):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._keep_and_handle)
        options = {"handler_cancellation": True, "auto_decompress": False}
        return web.AppRunner(app, access_log=None, shutdown_timeout=0.1, **options)

    async def _keep_and_handle(self, request):
        self.contents.append(await request.read())
        self.requests.append(request)
        return await self.handler(request)

    async def chat(self, request):
        body = await request.json()
        reply = self.answer(body)
        if not isinstance(reply, Reply):
            return reply
        api = next(api for api in APIS.values() if request.path.endswith(api.ROUTE))
        whole = api.respond(reply)
        if not body.get("stream"):
            return web.json_response(whole)
        response = await start_stream(request)
        for event in _EVENTS[api.NAME](whole):
            name = f"event: {event['type']}\n" if "type" in event else ""
            await response.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if api.NAME == "openai":
            await response.write(b"data: [DONE]\n\n")
        return response


async def start_stream(request):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    return response


def _pieces(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def _chat_events(whole):
    (choice,) = whole["choices"]
    deltas = [
        {"role": "assistant"},
        *({"content": p} for p in _pieces(choice["message"]["content"])),
    ]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for piece in _pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunk = whole | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield chunk | {"choices": [last]}
    yield chunk | {"choices": [], "usage": whole["usage"]}


def _responses_events(whole):
    (item,) = whole["output"]
    item.setdefault("id", "fc_1")
    at = {"output_index": 0, "item_id": item["id"]}
    opening = whole | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    if item["type"] == "message":
        (part,) = item["content"]
        at["content_index"] = 0
        yield at | {"type": "response.output_item.added", "item": item | {"content": []}}
        yield at | {"type": "response.content_part.added", "part": part | {"text": ""}}
        for piece in _pieces(part["text"]):
            yield at | {"type": "response.output_text.delta", "delta": piece, "logprobs": []}
        yield at | {"type": "response.output_text.done", "text": part["text"], "logprobs": []}
        yield at | {"type": "response.content_part.done", "part": part}
    else:
        yield at | {"type": "response.output_item.added", "item": item | {"arguments": ""}}
        yield at | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
    yield at | {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": whole}


def _messages_events(whole):
    (block,), usage = whole["content"], whole["usage"]
    opening = whole | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    if block["type"] == "text":
        empty, kind, key, text = {"text": ""}, "text_delta", "text", block["text"]
    else:
        empty, kind, key = {"input": {}}, "input_json_delta", "partial_json"
        text = json.dumps(block["input"])
    yield {"type": "content_block_start", "index": 0, "content_block": block | empty}
    for piece in _pieces(text):
        yield {"type": "content_block_delta", "index": 0, "delta": {"type": kind, key: piece}}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    output = {key: usage[key] for key in ("output_tokens", "output_tokens_details")}
    yield {"type": "message_delta", "delta": stop, "usage": output}
    yield {"type": "message_stop"}


_EVENTS = {"openai": _chat_events, "responses": _responses_events, "anthropic": _messages_events}


def ask(url, api, text="Hi", tools=(), stream=False, **fields):
    """The `Reply` that an application gets from `url` through the API's own SDK."""
    schema, turns = {"type": "object"}, [{"role": "user", "content": text}]
    sdk = anthropic.Anthropic if api == "anthropic" else openai.OpenAI
    base_url = url if api == "anthropic" else f"{url}/v1"
    with sdk(base_url=base_url, api_key=KEY, max_retries=0, timeout=60) as client:
        if api == "anthropic":
            route, fields = client.messages, fields | {"messages": turns, "max_tokens": 9}
            offered = [{"name": name, "input_schema": schema} for name in tools]
        elif api == "responses":
            route, fields = client.responses, fields | {"input": turns}
            offered = [{"type": "function", "name": name, "parameters": schema} for name in tools]
        else:
            route, fields = client.chat.completions, fields | {"messages": turns}
            offered = [{"type": "function", "function": {"name": name}} for name in tools]
        fields |= {"model": "m"} | ({"tools": offered} if tools else {})
        if not stream:
            return APIS[api].decode(route.create(**fields).model_dump(warnings=False))
        with route.stream(**fields) as events:
            final = {"openai": "completion", "responses": "response", "anthropic": "message"}[api]
            whole = getattr(events, f"get_final_{final}")()
        return APIS[api].decode(whole.model_dump(warnings=False))
