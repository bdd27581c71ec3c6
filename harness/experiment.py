"""The experiment, resolved: it holds its lists and prompts, and needs no other file."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

from listbias.errors import InputError, unknown
from listbias.harness.providers import PROVIDERS, Provider
from listbias.harness.stimuli import Orders, Prior
from listbias.records import Case, Item, Json

_RESERVED = (
    "model messages system temperature max_tokens max_completion_tokens stream n "
    "response_format tools tool_choice"
).split()


def _distinct(values: list[Any]) -> list[Any]:
    if twice := [value for value, count in Counter(values).items() if count > 1]:
        raise InputError(f"{twice[0]!r} is there twice. Keep one.")
    return values


def _unquoted(value: object) -> object:
    """A number in quotes is still that number."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
        return float(value) if "." in value else int(value)
    return value


def _temperature(value: object) -> object:
    value = _unquoted(value)
    number = isinstance(value, int | float) and not isinstance(value, bool)
    if value == "default" or (number and 0 <= value < 1e9):  # type: ignore[operator]
        return value
    raise InputError(
        f'{value!r} is no temperature. Give a number from 0 up, or "default" to send none '
        "(which is what -1 once meant to Anthropic)."
    )


_SEVERAL = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
_SET = (Field(min_length=1), _SEVERAL, AfterValidator(_distinct))
Count = Annotated[int, Field(strict=True, gt=0), BeforeValidator(_unquoted)]
Amount = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False), BeforeValidator(_unquoted)]
Counts = Annotated[list[Count], *_SET]
Temperature = Annotated[float | Literal["default"], BeforeValidator(_temperature)]
Temperatures = Annotated[list[Temperature], *_SET]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                if cls is Model and key in Experiment.model_fields:
                    raise InputError(f"{key!r} is no key of a model. Move it above [[models]].")
                raise unknown("key", str(key), cls.model_fields)
        return given


class Price(Section):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)


class Model(Section):
    id: str
    label: str = ""
    base_url: str | None = None
    api_key_env: str | None = None
    temperatures: Temperatures | None = None
    max_tokens: Count | None = None
    concurrency: Annotated[Count, Field(le=4096)] | None = None
    rpm: Amount | None = None
    tpm: Amount | None = None
    timeout: Amount = 120.0
    attempts: Count = 12
    logprobs: bool = True
    price: Price | None = None
    params: dict[str, JsonValue] = {}

    @property
    def kind(self) -> str:
        return self.id.partition("/")[0]

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def provider(self) -> Provider:
        return PROVIDERS[self.kind]

    @property
    def settings(self) -> Json:
        """What each request carries, besides its prompt and temperature."""
        cap = {self.provider.max_tokens_key: self.longest_reply}
        return {"model": self.name} | cap | self.provider.params | self.params

    @property
    def longest_reply(self) -> int:
        return self.max_tokens or self.provider.max_tokens

    @model_validator(mode="before")
    @classmethod
    def _labelled(cls, given: Any) -> Any:
        given = {"id": given} if isinstance(given, str) else given
        if isinstance(given, dict) and not given.get("label"):
            return given | {"label": str(given.get("id"))}
        return given

    @field_validator("id")
    @classmethod
    def _has_provider(cls, given: str) -> str:
        kind, _, name = given.partition("/")
        if not name:
            raise InputError(f"Write {given!r} as PROVIDER/NAME, as in 'openai/{kind}'.")
        if kind not in PROVIDERS:
            raise unknown("provider", kind, PROVIDERS)
        return given

    @field_validator("base_url")
    @classmethod
    def _is_bare_url(cls, given: str | None) -> str | None:
        url = urlsplit(given or "http://none")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise InputError("Give a whole URL, as in http://127.0.0.1:8000/v1.")
        if url.username or url.password or url.query:
            raise InputError("It is saved with the run, so take out its credentials or query.")
        return given

    @field_validator("api_key_env")
    @classmethod
    def _is_variable(cls, given: str | None) -> str | None:
        if given is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{0,23}", given):
            raise InputError("Give the name of an environment variable, not the key itself.")
        return given

    @field_validator("params")
    @classmethod
    def _leaves_ours(cls, given: Json) -> Json:
        for key in given:
            if key in _RESERVED:
                raise InputError(f"listbias sets {key!r} itself. Take it out of `params`.")
            if key.lower().replace("-", "_") in ("api_key", "authorization", "x_api_key"):
                raise InputError("Keys do not belong in files. Use `api_key_env`.")
        return given


class Pool(Section):
    """Items that lists are drawn from, or cases that each bring their own."""

    name: str
    items: tuple[Item, ...] = ()
    cases: tuple[Case, ...] = ()

    @field_validator("items", mode="before")
    @classmethod
    def _from_names(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        return [Item(item) if isinstance(item, str) else item for item in given]

    @model_validator(mode="after")
    def _filled(self) -> Self:
        if bool(self.items) == bool(self.cases):
            raise InputError(f"The pool {self.name!r} needs either items or cases.")
        _distinct([case.id for case in self.cases])
        for items in (self.items, *(case.items for case in self.cases)):
            _distinct([item.name for item in items])
        return self


class Prompt(Section):
    """A user's own method: the text of a template or of a rail."""

    template: str | None = None
    system: str | None = None
    rail: str | None = None
    constrained: bool = False


class Experiment(Section):
    name: str
    seed: Annotated[int, Field(strict=True), BeforeValidator(_unquoted)] = 0
    trials: Count = 100
    select: Counts = [3]
    lengths: Counts | None = None  # None: each pool whole
    pools: Annotated[list[Pool], Field(min_length=1)]
    methods: Annotated[list[str], *_SET] = ["two-step", "direct"]
    temperatures: Temperatures = ["default"]
    orders: Orders = "random"
    repeats: Count = 1
    passes: Count | None = None  # the most blocks that one case gets
    priors: dict[int, Prior] = {}  # by length, in place of a pilot
    prompt: str | None = None
    prompts: dict[str, Prompt] = {}
    models: Annotated[list[Model], Field(min_length=1), _SEVERAL]

    def lengths_of(self, pool: Pool) -> list[int]:
        if pool.cases:
            return sorted({len(case.items) for case in pool.cases})
        return self.lengths or [len(pool.items)]

    def temperatures_of(self, model: Model) -> list[float | None]:
        given = model.temperatures or self.temperatures
        return [None if t == "default" else float(t) + 0.0 for t in given]

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, given: str) -> str:
        if not given.strip(". ") or re.search(r"[/\\\x00]", given):
            raise InputError("It names the run's folder, so give a plain name with no slash.")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _distinct([pool.name for pool in self.pools])
        if len({model.label for model in self.models}) < len(self.models):
            raise InputError("Two models have one label. Give each a `label` of its own.")
        for pool in self.pools:
            lengths = self.lengths_of(pool)
            if pool.items and max(lengths) > len(pool.items):
                raise InputError(
                    f"The length {max(lengths)} is above the {len(pool.items)} items of the pool "
                    f"{pool.name!r}. Lower `lengths`, or use a larger pool."
                )
            if max(self.select) > min(lengths):
                raise InputError(
                    f"Cannot select {max(self.select)} from a list of {min(lengths)} in the pool "
                    f"{pool.name!r}. Lower `select`, or use longer lists."
                )
        for model in self.models:
            hottest = max(t or 0 for t in self.temperatures_of(model))
            if hottest > model.provider.hottest:
                raise InputError(
                    f"{model.label} takes temperatures from 0 to {model.provider.hottest:g}, not "
                    f"{hottest:g}. Give that model its own `temperatures`."
                )
        return self
