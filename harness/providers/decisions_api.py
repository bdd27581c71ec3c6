"""OpenAI's Decisions format: the list goes out as choices, and each gets a probability."""

from listbias.errors import InputError
from listbias.harness.exchange import Reply, Request, tier_in, user
from listbias.harness.providers import openai_api, responses_api
from listbias.inputs.requests.bodies import choice_name
from listbias.records import DEFAULTS, Json

NAME = "decisions"
SDK = "openai"
ROUTE = "/decisions"
MIN_CHOICES, MAX_CHOICES = 2, 255
INSTRUCTIONS = "Please select 1 of the choices."
_FORMATS = DEFAULTS["format"], "lettered", "numbered"  # the others differ only in their layout


def check(request: Request, method: str = "this method") -> None:
    """Refuse a request that could only be sent as some other request."""
    trial = request.trial
    if request.question is None or request.schema or request.tools or request.score:
        raise InputError(
            "The Decisions API only picks among choices. It writes no text, calls no tools and "
            f"takes no schema or guard rail, so it cannot run {method}. Use the method `plain`."
        )
    if trial.or_more:
        raise InputError(
            f"The Decisions API cannot name any number of items, which {method} needs. "
            "Use another remedy."
        )
    if trial.wording.answer:
        raise InputError("The Decisions API writes no text to search. Leave out `answer`.")
    if trial.axes["format"] not in _FORMATS:
        raise InputError(
            "The Decisions API lays out the list itself, so it has no format "
            f"{trial.axes['format']!r}. Leave out the format, or use lettered or numbered."
        )
    if not MIN_CHOICES <= (count := len(_choices(request))) <= MAX_CHOICES:
        raise InputError(
            f"The Decisions API takes {MIN_CHOICES} to {MAX_CHOICES} choices, and a list has "
            f"{count}. Use lists of those lengths, or take out `api`."
        )


def encode(request: Request) -> Json:
    check(request)
    return {
        "input": [*request.messages[:-1], user(request.question or INSTRUCTIONS)],
        "questions": [
            {"type": "choice", "instructions": INSTRUCTIONS, "choices": _choices(request)}
        ],
    }


def _choices(request: Request) -> list[Json]:
    """In the order shown, and then any words for abstaining. A label is described by its item."""
    trial = request.trial
    descriptions = [
        ": ".join(filter(None, [item.name if trial.labels else None, item.description]))
        for item in trial.items
    ]
    listed = [
        {"value": value, "description": description} if description else {"value": value}
        for value, description in zip(trial.options, descriptions, strict=True)
    ]
    return listed + [{"value": word} for word in trial.wording.abstain if word not in trial.options]


def decode(body: Json) -> Reply:
    """Raises LookupError, TypeError or AttributeError if the body holds no answer.

    A recorded request may ask questions of other types too, but only one has choices.
    """
    by_type = {answer["type"]: answer for answer in body["answers"]}
    answer, usage = by_type.get("choice") or by_type["refusal"], body.get("usage") or {}
    refused = answer["type"] == "refusal"
    return Reply(
        text="" if refused else choice_name(answer["choice"]),
        model=body.get("model"),
        finish_reason=answer["type"],
        cut="refused" if refused else None,
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("reasoning_tokens"),
        cache_writes=(usage.get("input_tokens_details") or {}).get("cache_write_tokens"),
        host=body.get("provider"),
        tier=tier_in(body),
        charged=openai_api.charged(usage),
        probabilities=_probabilities(answer),
    )


def _probabilities(answer: Json) -> dict[str, float]:
    """Empty if they are malformed, since the choice is an answer even so."""
    try:
        given = {choice_name(p["value"]): float(p["probability"]) for p in answer["probabilities"]}
    except (LookupError, TypeError, ValueError, OverflowError):
        return {}
    return given if all(0 <= probability < 1.001 for probability in given.values()) else {}


def respond(reply: Reply) -> Json:
    """The body that `decode` reads as this reply."""
    probabilities = reply.probabilities or {}
    choice = {
        "type": "choice",
        "name": None,
        "choice": reply.text,
        "confidence": probabilities.get(reply.text, 0.0),
        "probabilities": [{"value": v, "probability": p} for v, p in probabilities.items()],
    }
    return {
        "model": reply.model,
        "answers": [{"type": "refusal", "name": None} if reply.cut else choice],
        "usage": responses_api.usage_of(reply),
    }
