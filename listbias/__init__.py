"""Measure, explain and remove the bias of an LLM that picks from a list."""

from importlib import import_module
from typing import TYPE_CHECKING

from listbias.errors import InputError, ListbiasError, NoAnswer, Stopped

if TYPE_CHECKING:
    from listbias.analysis.audit import Audit
    from listbias.analysis.fix import Fix
    from listbias.harness.running.planning import Plan
    from listbias.workflows.analyze import analyze, report
    from listbias.workflows.audit import audit
    from listbias.workflows.check import Check, check
    from listbias.workflows.fix import fix
    from listbias.workflows.importing import import_choices
    from listbias.workflows.paper import export, figure, load, table
    from listbias.workflows.proxy import proxy
    from listbias.workflows.run import init, plan, run
    from listbias.workflows.selection import Selection
    from listbias.workflows.selector import Selector, aselect, select
    from listbias.workflows.serve import serve
    from listbias.workflows.status import Status, status
    from listbias.workflows.train import Training, train

__all__ = [
    "Audit",
    "Check",
    "Fix",
    "InputError",
    "ListbiasError",
    "NoAnswer",
    "Plan",
    "Selection",
    "Selector",
    "Status",
    "Stopped",
    "Training",
    "analyze",
    "aselect",
    "audit",
    "check",
    "export",
    "figure",
    "fix",
    "import_choices",
    "init",
    "load",
    "plan",
    "proxy",
    "report",
    "run",
    "select",
    "serve",
    "status",
    "table",
    "train",
]

_HOMES = {
    "analyze": "analyze report",
    "audit": "Audit audit",
    "check": "Check check",
    "fix": "Fix fix",
    "importing": "import_choices",
    "paper": "export figure load table",
    "proxy": "proxy",
    "run": "Plan init plan run",
    "selector": "Selection Selector aselect select",
    "serve": "serve",
    "status": "Status status",
    "train": "Training train",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Load a name when it is first used, so that importing the package is instant."""
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"listbias.workflows.{home}"), name)
        raise AttributeError(f"module 'listbias' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
