"""A user's own template, system prompt or rail, as a method."""

from functools import partial
from string import Template

from listbias.errors import InputError, unknown
from listbias.harness.exchange import Answer, Ask, Method, Request, user
from listbias.harness.experiment import Prompt
from listbias.harness.guard import Rail
from listbias.harness.methods import asking, choices, from_json, from_text, through, values
from listbias.harness.stimuli import Trial

_NAMES = ["request", "items", "prompt", "select", "most"]


class _Braced(Template):
    """Only `${name}` is a placeholder: "$5", "$$" and "{a}" stay text."""

    pattern = r"\$\{(?P<braced>\w+)\}|(?P<named>(?!))|(?P<escaped>(?!))|(?P<invalid>(?!))"  # type: ignore[assignment]


def method(name: str, prompt: Prompt) -> Method:
    if prompt.rail:
        if prompt.template or prompt.system:
            raise InputError(f"The prompt {name!r} has a rail, so put all its text in the rail.")
        rail = Rail(prompt.rail)
        _check(name, prompt.rail, ["item", "output_schema", "xml_output_schema"])
        return partial(through, rail, schema=prompt.constrained)
    template = _Braced(prompt.template or "${request}")
    _check(name, template.template, [])
    places_question = {"prompt", "request"} & set(template.get_identifiers())
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []

    async def templated(trial: Trial, ask: Ask) -> Answer:
        content = template.substitute(values(trial))
        messages = [*system, user(content if places_question else asking(trial, content))]
        reply = await ask(Request(trial, messages, choices(trial) if prompt.constrained else None))
        return from_json(reply, trial) if prompt.constrained else from_text(reply, trial)

    return templated


def _check(name: str, source: str, also: list[str]) -> None:
    used = _Braced(source).get_identifiers()
    for placeholder in used:
        if placeholder not in _NAMES + also:
            raise unknown(f"placeholder in {name!r}:", placeholder, _NAMES + also)
    if not {"request", "items", "item"} & set(used):
        raise InputError(f"The prompt {name!r} never shows the list. Put ${{items}} in it.")
