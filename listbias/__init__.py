"""Measure, explain and remove the bias of an LLM that picks from a list."""

from importlib import import_module
from typing import TYPE_CHECKING

from listbias.errors import InputError, ListbiasError, NoAnswer, Stopped

if TYPE_CHECKING:
    from listbias.api import analyze, init, plan, report, run, serve, status
    from listbias.auditing import audit
    from listbias.fixing import fix
    from listbias.importing import import_choices
    from listbias.selecting import aselect, select

__all__ = [
    "InputError",
    "ListbiasError",
    "NoAnswer",
    "Stopped",
    "analyze",
    "aselect",
    "audit",
    "fix",
    "import_choices",
    "init",
    "plan",
    "report",
    "run",
    "select",
    "serve",
    "status",
]

_HOMES = {
    "aselect": "selecting",
    "audit": "auditing",
    "fix": "fixing",
    "import_choices": "importing",
    "select": "selecting",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load a function when it is first used, so that importing the package is instant."""
        if name not in __all__:
            raise AttributeError(f"module 'listbias' has no attribute {name!r}")
        return getattr(import_module(f"listbias.{_HOMES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return __all__
