"""Methods by name, and what each asks for."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial

from listbias.errors import InputError, unknown
from listbias.harness.design.experiment import Prompt
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Method, Reply, Request, Score
from listbias.harness.exchange import run_sync as run_sync
from listbias.harness.methods import ablation, builtin, custom, recorded, remedies
from listbias.harness.methods.delivery import RecordedRemedy
from listbias.harness.methods.formats import FORMATS
from listbias.harness.providers.sim import Simulated
from listbias.records import DEFAULTS, Item

METHODS: dict[str, Method] = {
    "two-step": builtin.two_step,
    "direct": builtin.direct,
    "plain": builtin.plain,
    "json-schema": builtin.json_schema,
    "two-step-schema": partial(builtin.two_step, schema=True),
    "direct-schema": partial(builtin.direct, schema=True),
    "tool-call": builtin.tool_call,
    "tools": builtin.tools,
    recorded.NAME: recorded.recorded,
    "random": builtin.at_random,
    "json-line": ablation.json_line,
    "json-line-schema": partial(ablation.json_line, schema=True),
    "repeated": ablation.repeated,
    "repeated-schema": partial(ablation.repeated, schema=True),
    "rail-unlisted": ablation.rail_unlisted,
    "rail-unlisted-schema": partial(ablation.rail_unlisted, schema=True),
    "rail-shuffled": ablation.rail_shuffled,
    "rail-shuffled-schema": partial(ablation.rail_shuffled, schema=True),
}

_IN_PROCESS = "Use an open model in this process, as in hf/HuggingFaceTB/SmolLM2-360M-Instruct."
# Stored trial ids include a digest of this trial's prompts, so it must never change.
_FINGERPRINT_TRIAL = Trial("", (Item("Q", "q"), *map(Item, "BMAZ")), 3, "", "?")


@dataclass(frozen=True, eq=False)
class MethodSpec:
    """A method, and what it needs from a model, which a dry run of it finds out."""

    name: str
    run: Method
    pilot: Method | None = None  # what to run on a few trials first, if a remedy needs a prior
    prompt: Prompt = field(default_factory=Prompt)  # the user's own, if it is one

    @cached_property
    def requests(self) -> list[Request]:
        """What it asks of a model that can score."""
        return [request for request, _ in dry_run(self.run)]

    def requests_to(self, model: Model) -> list[Request]:
        if model.readout == "scores" or not self.scores:
            return self.requests
        trial = replace(_FINGERPRINT_TRIAL, readout=model.readout)
        return [request for request, _ in dry_run(self.run, trial)]

    @property
    def scores(self) -> list[Score]:
        """The texts that it has such a model score, if it scores and does not sample."""
        return [request.score for request in self.requests if request.score]

    @property
    def is_recorded(self) -> bool:
        """Whether it sends the user's own requests."""
        return recorded.NAME in (self.name.partition("+")[0], self.prompt.method)

    @property
    def fingerprint(self) -> str:
        """Changes with any text that the method sends, guardrails' own texts included."""
        sent: list[object] = [
            [r.messages, r.schema, list(map(asdict, r.tools))] for r in self.requests
        ]
        sent += [[score] for score in self.scores]
        return digest([sent, self.prompt.labels] if self.prompt.labels else sent)

    @cached_property
    def ranking_fingerprint(self) -> str:
        """The same for what it sends to get a ranking. Raises if it cannot ask for one."""
        remedies.check_for_rankings(self.name.split("+")[1:])
        asked = [
            request for request, _ in dry_run(self.run, replace(_FINGERPRINT_TRIAL, rank=True))
        ]
        if any(len(request.tools) > 1 for request in asked):
            raise InputError(f"{self.name!r} offers tools, which are not ranked. Use `plain`.")
        return digest([request.messages for request in asked])

    def labels(self, format: str, length: int) -> tuple[str, ...]:
        return FORMATS[format].labels(length, self.prompt.labels)

    def check(self, model: Model) -> None:
        requests = self.requests_to(model)
        model.check_method(self.name, requests)
        if model.is_function and "letters" in self.name.split("+"):
            raise InputError("A function is given the list itself, so `letters` cannot reword it.")
        scores = [request.score for request in requests if request.score]
        if any(request.tools for request in requests) and not model.provider.tools:
            raise InputError(f"{model.id} cannot call tools. For {self.name!r}, use a server.")
        is_trained = any("strength" in score for score in scores)
        if is_trained and not model.provider.soft_prompts:
            raise InputError(
                f"{model.id} cannot score under soft prompts, which {self.name!r} needs. "
                + _IN_PROCESS
            )
        if scores and model.readout != "scores":
            raise InputError(
                f"{model.id} cannot score given texts, which {self.name!r} needs. Use an open "
                "model through hf/, or through llamacpp/, vllm/ or sglang/ with no `api`."
            )
        if any(request.score and request.tools for request in requests):
            raise InputError(
                f"{self.name!r} would score a tool call, which no model can. Use blend."
            )
        if is_trained and not model.params.get("trained"):
            raise InputError(
                f"{self.name!r} needs soft prompts. Run `listbias train`, and name its folder in "
                "the model's `params.trained`."
            )

    def check_ranking(self) -> None:
        _ = self.ranking_fingerprint

    @cached_property
    def has_exact_form(self) -> bool:
        """Whether exact probabilities can be computed: it makes one call, for a fixed count."""
        if len(self.requests) != 1 or self.prompt.answer:
            return False
        array = (self.requests[0].schema or {}).get("properties", {}).get("choices", {})
        return "minItems" in array and array["minItems"] == array["maxItems"]

    def check_list(self, format: str, length: int, shuffled_labels: bool) -> None:
        custom.check(self.name, self.prompt, length, shuffled_labels)
        as_tools = any(len(request.tools) > 1 for request in self.requests)
        if as_tools and (format != DEFAULTS["format"] or self.prompt.labels):
            raise InputError(
                f"{self.name!r} offers tools, not a list. Give it no format or labels."
            )
        if self.requests and not as_tools and not custom.shows_list(self.prompt):
            raise InputError(
                f"The prompt {self.name!r} never shows the list. Put ${{items}} in it."
            )

    def enforced(self, model: Model) -> list[str]:
        """The rates that the decoder guarantees."""
        if not (requests := self.requests_to(model)):
            return []
        if (last := requests[-1]).score:
            return list(model.provider.enforces)
        schema = last.schema or next((tool.parameters for tool in last.tools if tool.strict), None)
        if not schema or "enum" not in schema["properties"]["choices"]["items"]:
            return []
        free = ["correct_count"] if last.trial.or_more else []
        return [rate for rate in model.provider.enforces if rate not in free]


def check_exact(model: Model) -> None:
    if not model.provider.exact:
        raise InputError(
            f"{model.id} cannot score every reply, which `exact = true` needs. {_IN_PROCESS}"
        )


def find(name: str, prompts: Mapping[str, Prompt]) -> MethodSpec:
    """A method by name, inside any remedies: "plain+notice+vote"."""
    base, *remedy_names = name.split("+")
    return with_remedies(_find_method(base, prompts), remedy_names)


def with_remedies(spec: MethodSpec, names: Sequence[str]) -> MethodSpec:
    for name in names:
        remedy, pilot = remedies.find(name), spec.pilot
        if spec.is_recorded and not remedy.only_reorders:
            raise InputError(
                f"{name} would change a recorded request in more than its order. Use one of "
                f"{', '.join(remedies.default_names(only_reordering=True))}."
            )
        for inner in spec.name.split("+")[1:]:
            remedies.check_nesting(name, inner)
        # Only the outermost remedy's answer goes back to the caller of a recorded request.
        method, inside = spec.run, spec.run
        if isinstance(spec.run, RecordedRemedy):
            method, inside = spec.run.method, spec.run.remedied
        if remedy.pilot:
            if pilot:
                raise InputError(f"{spec.name} learns a prior, and so does {name}. Use one.")
            pilot = partial(remedy.pilot, inside)
        run: Method = partial(remedy.run, inside)
        if spec.is_recorded:
            run = RecordedRemedy(method, run)
        spec = replace(spec, name=f"{spec.name}+{name}", run=run, pilot=pilot)
    return spec


def _find_method(name: str, prompts: Mapping[str, Prompt]) -> MethodSpec:
    if name in prompts:
        if name in METHODS:
            raise InputError(f"{name!r} is the name of a built-in method. Rename your prompt.")
        return MethodSpec(name, custom.method(name, prompts[name], METHODS), prompt=prompts[name])
    if name not in METHODS:
        raise unknown("method", name, [*METHODS, *prompts])
    return MethodSpec(name, METHODS[name])


def dry_run(method: Method, trial: Trial = _FINGERPRINT_TRIAL) -> list[tuple[Request, Reply]]:
    """What the method would ask of a chooser that takes the first items. Nothing is sent."""
    chooser, asked = Simulated(Model(id="sim/first")), []

    async def ask(request: Request) -> Reply:
        asked.append((request, chooser.reply(request, 0, "")))
        return asked[-1][1]

    run_sync(method(trial, ask))  # type: ignore[arg-type]
    return asked


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
