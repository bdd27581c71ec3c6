"""`serve --like`: each service's refusals and quirks, as its strictest current model has them.

They come from the SDKs, the servers' source and public reports, and from no call to a service.
"""

import json
from dataclasses import replace
from typing import Any

from listbias.harness.exchange import Reply
from listbias.harness.mock.conditions import error_body
from listbias.harness.mock.imitation import Objection, ReceivedRequest, Service
from listbias.harness.mock.simulated import size
from listbias.harness.providers.sim import tokens
from listbias.inputs.requests import bodies
from listbias.records import Json

CONTEXT = 4096  # tokens, of the local servers
REASONING = 200  # tokens of a reply that are never shown, at the default effort
_REASONING_AT = {"none": 0, "minimal": 25, "low": 100, "high": 400, "xhigh": 800, "max": 1600}


def _add_reasoning(asked: ReceivedRequest, reply: Reply) -> Reply:
    reasoning = _REASONING_AT.get(bodies.effort(asked.body) or "", REASONING)
    used = (reply.output_tokens or 0) + reasoning
    reply = replace(reply, reasoning_tokens=min(reasoning, asked.max_tokens))
    if used > asked.max_tokens:
        return replace(
            reply, text="", tool_calls=(), cut="truncated", output_tokens=asked.max_tokens
        )
    return replace(reply, output_tokens=used)


def _add_cache_writes(asked: ReceivedRequest, reply: Reply) -> Reply:
    return replace(reply, cache_writes=reply.input_tokens if size(asked.body) >= 1024 else None)


def _sometimes_void(asked: ReceivedRequest, reply: Reply) -> Reply:
    if asked.strict and asked.one_in(50):
        return replace(reply, cut="unreadable", finish_reason="schema_enforcement_failed")
    return reply


def _sometimes_no_call(asked: ReceivedRequest, reply: Reply) -> Reply:
    if reply.tool_calls and asked.one_in(20):
        return replace(reply, text="None of these tools is needed.", tool_calls=())
    return reply


def _add_host(asked: ReceivedRequest, reply: Reply) -> Reply:
    hosts = asked.routing.get("only") or ["First Host", "Second Host"]
    return replace(reply, host=hosts[asked.number % len(hosts)])


def _drop_schema(asked: ReceivedRequest) -> Json:
    kept = asked.routing.get("require_parameters")
    return {key: value for key, value in asked.body.items() if kept or key != "response_format"}


def _cut_long_prompt(asked: ReceivedRequest) -> Json:
    """A prompt that overflows keeps only as much of its end as fills half the context."""
    if size(asked.body) <= CONTEXT:
        return asked.body
    last, room = bodies.messages(asked.body)[-1][1], CONTEXT // 2
    lines = _last_that_fit(last.splitlines(), room)
    tools = _last_that_fit(asked.body.get("tools", []), room - tokens("\n".join(lines)))
    return asked.body | {
        "messages": [{"role": "user", "content": "\n".join(lines)}],
        "tools": tools,
    }


def _last_that_fit(parts: list[Any], room: int) -> list[Any]:
    return [part for part in reversed(parts) if (room := room - tokens(str(part)) - 1) > 0][::-1]


def _count_half_context(asked: ReceivedRequest, reply: Reply) -> Reply:
    return replace(reply, input_tokens=CONTEXT // 2 + 2) if size(asked.body) > CONTEXT else reply


def _routed_error(objection: Objection) -> Json:
    if objection.status == 400:  # the host's, which the router only wraps
        raw = json.dumps(error_body("invalid_request_error", objection.message))
        wrapped = {"message": "Provider returned error", "metadata": {"raw": raw}}
        return {"error": {"code": 400} | wrapped}
    return {"error": {"code": objection.status, "message": objection.message}}


_OPENAI = Service(
    [
        Objection(
            lambda a: "max_tokens" in a.body,
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        Objection(
            lambda a: a.reasons and a.body.get("temperature", 1) != 1,
            "Unsupported value: 'temperature' supports only the default (1) with this model.",
        ),
        Objection(
            lambda a: a.reasons and "top_logprobs" in a.body,
            "You are not allowed to request logprobs from this model",
            403,
        ),
        Objection(
            lambda a: a.body.get("top_logprobs", 0) > 5,
            "Invalid value for 'top_logprobs': must be less than or equal to 5.",
        ),
        Objection(
            lambda a: a.reasons and a.tools and "messages" in a.body,
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        ),
        Objection(
            lambda a: len(a.tools) > 128,
            "Invalid 'tools': array too long. Expected an array with maximum length 128.",
        ),
        Objection(
            lambda a: '\\"' in a.strict or "\\n" in a.strict,
            'Invalid schema: " is not allowed in string literals for structured outputs.',
        ),
    ],
    quirks=[_add_reasoning, _add_cache_writes],
    reserves=True,
)
_FILTER = Objection(
    lambda a: a.one_in(50),
    "The response was filtered due to the prompt triggering the content management policy.",
    code="content_filter",
)

SERVICES = {
    "openai": _OPENAI,
    "azure": replace(_OPENAI, objections=[*_OPENAI.objections, _FILTER]),
    "anthropic": Service(
        [
            Objection(lambda a: "temperature" in a.body, "`temperature` is not supported."),
            Objection(
                lambda a: a.tools and "auto" not in str(a.body.get("tool_choice", "auto")),
                'tool_choice: type "tool" and "any" are not supported for this model.',
            ),
            Objection(lambda a: '"maxItems":' in a.strict, "'maxItems' is not supported."),
            Objection(lambda a: not a.compiles(), "Grammar compilation rate limit exceeded."),
        ],
        quirks=[_sometimes_no_call, _sometimes_void, _add_reasoning],
    ),
    "gemini": Service(
        [Objection(lambda a: "logprobs" in a.body, 'Unknown name "logprobs": Cannot find field.')],
        quirks=[_add_reasoning],
        error=lambda objection: [{"error": {"code": 400, "message": objection.message}}],
        hides_reasoning=True,
    ),
    "openrouter": Service(
        [
            Objection(
                lambda a: (
                    a.routing.get("require_parameters")
                    and a.body.keys() & {"min_p", "parallel_tool_calls"}
                ),
                "No endpoints found that can handle the requested parameters.",
                404,
            ),
            Objection(
                lambda a: a.number % 200 == 20,
                "This request would exceed your available credits given your in-flight requests.",
                402,
                headers={"retry-after": "1"},
            ),
            Objection(lambda a: a.one_in(50), "Your input was flagged for moderation.", 403),
            Objection(lambda a: a.body.get("temperature", 0) > 1, "temperature: range is 0..1"),
        ],
        rewrite_request=_drop_schema,
        quirks=[_add_host],
        error=_routed_error,
    ),
    "ollama": Service(
        rewrite_request=_cut_long_prompt, quirks=[_sometimes_no_call, _count_half_context]
    ),
    "llamacpp": Service(
        [
            Objection(
                lambda a: size(a.body) > CONTEXT,
                f"request exceeds the available context size ({CONTEXT} tokens), try increasing it",
                code="exceed_context_size_error",
            )
        ]
    ),
}
