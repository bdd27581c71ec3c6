"""The types of an experiment's values, and one clear message when a value is wrong."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from listbias.errors import InputError, unknown

M = TypeVar("M", bound=BaseModel)


def distinct(values: list[Any]) -> list[Any]:
    if twice := [value for value, count in Counter(values).items() if count > 1]:
        raise InputError(f"{twice[0]!r} is there twice. Keep one.")
    return values


def _parse_quoted_number(value: object) -> object:
    """A number in quotes is still that number."""
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
        return float(value) if "." in value else int(value)
    return value


def _parse_temperature(value: object) -> object:
    value = _parse_quoted_number(value)
    number = isinstance(value, int | float) and not isinstance(value, bool)
    if value == "default" or (number and 0 <= value < 1e9):  # type: ignore[operator]
        return value
    raise InputError(
        f'{value!r} is not a temperature. Give a number from 0 up, or "default" to send none '
        "(which is what -1 once meant to Anthropic)."
    )


SEVERAL = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
SET = (Field(min_length=1), SEVERAL, AfterValidator(distinct))
Integer = Annotated[int, Field(strict=True), BeforeValidator(_parse_quoted_number)]
Count = Annotated[int, Field(strict=True, gt=0), BeforeValidator(_parse_quoted_number)]
Amount = Annotated[
    float, Field(strict=True, gt=0, allow_inf_nan=False), BeforeValidator(_parse_quoted_number)
]
Counts = Annotated[list[Count], *SET]
Words = Annotated[list[Annotated[str, Field(min_length=1)]], SEVERAL]
Temperature = Annotated[float | Literal["default"], BeforeValidator(_parse_temperature)]
Temperatures = Annotated[list[Temperature], *SET]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
        return given


def validated(kind: type[M], given: Any, where: str) -> M:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        why = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] == "missing":
            why = 'Add one, as in [[models]] id = "sim/fair"' if key == ".models" else "Add it"
            why = f"It is missing. {why}"
        parts = where, key.lstrip("."), why if why.endswith("?") else f"{why}."
        raise InputError(": ".join(filter(None, parts))) from None
