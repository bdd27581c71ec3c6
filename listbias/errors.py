"""The exceptions that listbias raises on purpose. Each message names a cause and a remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any


class ListbiasError(Exception):
    """The root of the tree."""


class InputError(ListbiasError, ValueError):
    """A file, name or argument is wrong. Nothing was sent."""


class Stopped(ListbiasError):
    """Work stopped before its end. What was saved is kept, and the same call resumes it."""

    run: Path | None = None  # the folder, if its tables can be read


class NoAnswer(ListbiasError):
    """`select` got no usable answer, or withheld one that was not sure enough."""

    selection: Any = None  # the `Selection` that was withheld


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt name, with the nearest known one."""
    names = list(known)
    close = get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
    return InputError(f"Unknown {kind} {name!r}. {hint}")
