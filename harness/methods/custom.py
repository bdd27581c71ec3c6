"""A user's own prompt, as a method: a built-in one reworded, or a rail."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from listbias.errors import InputError, unknown
from listbias.harness.design.experiment import Prompt
from listbias.harness.design.stimuli import Trial, Wording
from listbias.harness.exchange import Answer, Ask, Method, Reply, Request
from listbias.harness.methods.builtin import BracedTemplate, choose_in_rail
from listbias.harness.methods.guard import Rail

_PLACEHOLDERS = ["request", "items", "prompt", "select", "most"]
_NUMBERED = re.compile(r"(item|label)([1-9]\d*)")


def method(name: str, prompt: Prompt, built_in: Mapping[str, Method]) -> Method:
    base = _base_method(name, prompt, built_in)
    wording = Wording(prompt.template, prompt.answer, tuple(prompt.abstain))

    async def reworded(trial: Trial, ask: Ask) -> Answer:
        async def with_system(request: Request) -> Reply:
            return await ask(_with_system_prompt(prompt.system, request))

        return await base(replace(trial, wording=wording), with_system)

    return reworded


def check(name: str, prompt: Prompt, length: int, shuffled_labels: bool) -> None:
    """Refuse lists that the prompt cannot show whole."""
    if 0 < len(prompt.labels) < length:
        raise InputError(f"{name!r} has {len(prompt.labels)} labels for {length} items. Add more.")
    items, labels = (_numbered_placeholders(prompt, kind) for kind in ("item", "label"))
    if items and items != set(range(1, length + 1)):
        raise InputError(
            f"{name!r} must place each of {length} items, as ${{item1}} to ${{item{length}}}, and "
            "no more. For lists of several lengths, use ${items}."
        )
    if items and shuffled_labels and labels != items:
        raise InputError(f"To shuffle the labels of {name!r}, write them as ${{label1}} and so on.")


def shows_list(prompt: Prompt) -> bool:
    used = BracedTemplate(prompt.template or prompt.rail or "${request}").get_identifiers()
    return not {"request", "items", "item", "item1"}.isdisjoint(used)


def _base_method(name: str, prompt: Prompt, built_in: Mapping[str, Method]) -> Method:
    if prompt.rail:
        if prompt.template:
            raise InputError(f"The prompt {name!r} has a rail, so put all its text in the rail.")
        if prompt.method not in (None, "json-schema"):
            raise InputError(
                f'The prompt {name!r} has a rail, so its `method` can only be "json-schema", '
                "which decodes the reply under the schema."
            )
        rail = Rail(prompt.rail)
        _check_placeholders(name, prompt.rail, ["item", "output_schema", "xml_output_schema"])
        return partial(choose_in_rail, rail, schema=prompt.method == "json-schema")
    base = prompt.method or "plain"
    if base not in built_in:
        raise unknown("method", base, built_in)
    _check_placeholders(name, prompt.template or "${request}", [])
    return built_in[base]


def _with_system_prompt(system: str | None, request: Request) -> Request:
    """Many chat templates take one system message, so a rail's own follows in the same one."""
    if not system or request.purpose == "extract":
        return request
    first, *rest = request.messages
    if first["role"] == "system":
        system = f"{system}\n\n{first['content']}"
    else:
        rest = [first, *rest]
    return replace(request, messages=[{"role": "system", "content": system}, *rest])


def _numbered_placeholders(prompt: Prompt, kind: str) -> set[int]:
    used = BracedTemplate(prompt.template or prompt.rail or "").get_identifiers()
    return {int(slot[2]) for slot in map(_NUMBERED.fullmatch, used) if slot and slot[1] == kind}


def _check_placeholders(name: str, source: str, also: list[str]) -> None:
    for placeholder in BracedTemplate(source).get_identifiers():
        if placeholder not in _PLACEHOLDERS + also and not _NUMBERED.fullmatch(placeholder):
            raise unknown(
                f"placeholder in {name!r}:", placeholder, [*_PLACEHOLDERS, *also, "item1"]
            )
