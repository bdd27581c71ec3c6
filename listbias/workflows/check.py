"""`check`: learn from a few cheap calls what a run would meet, and what it would cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from listbias.errors import InputError
from listbias.harness.design import loading
from listbias.harness.design.experiment import Experiment
from listbias.harness.design.grid import Grid
from listbias.harness.providers import PROVIDERS
from listbias.harness.running import planning
from listbias.harness.running.planning import Usage
from listbias.harness.running.preflight import Preflight, PreflightFinding
from listbias.harness.running.session import Session
from listbias.records import LEVELS
from listbias.workflows import arguments

_ATTEMPTS = 4  # of a call, at most: someone is waiting


@dataclass(frozen=True)
class Check:
    findings: list[PreflightFinding]
    models: dict[str, Usage]  # the planned run, for each model whose every method got a reply
    spent: float  # by the check, in US dollars, where the price is known

    @property
    def problems(self) -> list[PreflightFinding]:
        return [finding for finding in self.findings if finding.problem]


def check(
    experiment: str | Path | Mapping[str, Any],
    *,
    lists: arguments.ListSource | None = None,
    method: str | None = None,
    trials: int | None = None,
) -> Check:
    """Check each model of an experiment, or one model, given by its id or table.

    One model is checked on `lists` with `method`, as `audit` would put them to it.
    """
    grid = Grid(loading.load(_experiment(experiment, lists, method), trials))
    findings, usages = list[PreflightFinding](), dict[str, Usage]()
    with Session(progress=False) as session:
        for model in grid.models:
            try:
                planning.check_limits(grid.cells_of(model))
                brief = model.model_copy(update={"attempts": min(model.attempts, _ATTEMPTS)})
                caller = session.caller(brief)
            except InputError as error:
                findings.append(PreflightFinding(model.label, "settings", str(error), problem=True))
                continue
            efforts = {cell.axes["effort"] for cell in grid.cells}
            preflights = [Preflight(grid, caller, e) for e in LEVELS["effort"] if e in efforts]
            parts = [usage for one in preflights if (usage := _run_preflight(one, session))]
            if len(parts) == len(preflights):
                usages[model.label] = planning.total_usage(parts)
            findings += [finding for one in preflights for finding in one.findings]
        return Check(findings, usages, session.budget.spent)


def _run_preflight(preflight: Preflight, session: Session) -> Usage | None:
    job = session.portal.start_task_soon(preflight.run)
    try:
        return job.result()
    finally:
        job.cancel()  # on Ctrl-C


def _names_model(given: object) -> bool:
    if isinstance(given, Mapping):
        return "id" in given
    prefix, slash, _ = str(given).partition("/")
    is_file = Path(str(given)).exists() or str(given).endswith(".toml")
    return bool(slash) and (prefix in PROVIDERS or not Path(prefix or "/").exists()) and not is_file


def _experiment(
    given: str | Path | Mapping[str, Any], lists: arguments.ListSource | None, method: str | None
) -> loading.Source | Experiment:
    if _names_model(given):
        model = given if isinstance(given, Mapping) else str(given)
        return arguments.to_experiment(lists or "letters", model, method=method)[0]
    if lists or method:
        raise InputError(
            "An experiment names its own lists and methods. Give a model's id instead."
        )
    return given
