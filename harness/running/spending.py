"""Show what a command will send before it sends anything, and ask before a large spend."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from listbias.errors import InputError
from listbias.harness.design.grid import Grid
from listbias.harness.design.models import Model
from listbias.harness.running import console, planning
from listbias.harness.running.planning import Usage
from listbias.harness.running.session import Session
from listbias.runs import status

log = logging.getLogger("listbias")
ASK_ABOVE = 5.0  # US dollars


@dataclass(frozen=True)
class Work:
    """A grid's calls, less those that a folder has paid for already."""

    grid: Grid
    run: Path | None = None

    def usages(self, batch: bool) -> dict[str, Usage]:
        done = status.answered(self.run) if self.run else set()
        paid = planning.paid_calls(self.grid, self.run, done) if self.run else Counter()
        return planning.usages(self.grid, self.grid.counts(done), batch, paid)


def confirm(work: Sequence[Work], session: Session, at_most: bool = False) -> None:
    """`at_most` is for a command that may stop early."""
    parts: dict[str, list[Usage]] = defaultdict(list)
    for one in work:
        for label, usage in one.usages(session.batch).items():
            parts[label].append(usage)
    models = {model.label: model for one in work for model in one.grid.models}
    capped, dollars = session.budget.limit is not None, 0.0
    for label, model in models.items():
        usage = planning.total_usage(parts[label])
        if usage.calls and session.progress:
            console.say(_describe_usage(model, usage, at_most))
        if usage.cost is None:
            advice = "Give it `price = { input = 1.0, output = 4.0 }`, in dollars a million tokens."
            if capped:
                raise InputError(f"--budget needs the price of {label}. {advice}")
            if model.hosted:
                log.warning(f"The price of {label} is unknown. {advice}")
        dollars += usage.cost or 0
    if dollars > ASK_ABOVE and not session.yes and not capped:
        console.confirm(f"This will cost about ${dollars:,.2f}{' at most' if at_most else ''}.")


def _describe_usage(model: Model, usage: Usage, at_most: bool) -> str:
    calls = f"{model.label}: {'up to' if at_most else 'about'} {usage.calls:,} calls"
    if model.is_function:  # it is given the list, and no prompt
        return f"{calls}."
    price = "at an unknown price" if usage.cost is None else f"for ${usage.cost:,.2f}"
    return (
        f"{calls}, with {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out, {price}."
    )
