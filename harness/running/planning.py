"""What an experiment would send, and what that would cost."""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

from listbias.errors import InputError
from listbias.harness import catalog
from listbias.harness.design.grid import Cell, Grid
from listbias.harness.exchange import Method, Request
from listbias.harness.providers import decisions_api, faults
from listbias.harness.providers.sim import tokens
from listbias.harness.running import money
from listbias.notebook import Shown
from listbias.runs import status

_FRAMING = 8  # tokens that a chat template adds to each message
_CHATTER = 15  # tokens that a model adds around a free-text answer


@dataclass(frozen=True)
class Usage:
    """One model's share of a plan. `cost` is in US dollars, and None if the price is unknown."""

    trials: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


@dataclass(frozen=True)
class Plan(Shown):
    cells: int
    trials: int
    calls: int
    cost: float | None  # None if any model's price is unknown
    interval_width: float  # of a 95% interval for a rate of one half, which is the widest
    models: dict[str, Usage]
    prompts: dict[str, str]  # a sample for each method
    done: int = 0  # trials that the run's folder holds already, and that the figures leave out
    detectable: float = 1  # the gap between two cells' rates that is found 80% of the time
    waiting: int = 0  # calls that wait in batches, which the figures also leave out


def plan(grid: Grid, batch: bool, run: Path) -> Plan:
    left = grid.counts(done := status.answered(run))
    check_limits(left)
    models = usages(grid, left, batch, paid_calls(grid, run, done))
    costs = [usage.cost for usage in models.values() if usage.cost is not None]
    samples = {cell.method.name: cell for cell in reversed(grid.cells)}
    return Plan(
        cells=len(grid.cells),
        trials=sum(left.values()),
        done=grid.size - sum(left.values()),
        waiting=sum(batch["count"] for batch in status.submitted_batches(run)),
        calls=sum(usage.calls for usage in models.values()),
        cost=sum(costs) if len(costs) == len(models) else None,
        interval_width=1.96
        / math.sqrt(min(cell.stimuli.limit for cell in grid.cells) + 1.96**2),  # Wilson's
        models=models,
        prompts={name: _sample_prompt(samples[name]) for name in grid.experiment.methods},
    )


def total_usage(parts: list[Usage]) -> Usage:
    costs = [part.cost for part in parts if part.cost is not None]
    return Usage(
        trials=sum(part.trials for part in parts),
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost=sum(costs) if len(costs) == len(parts) else None,
    )


def paid_calls(grid: Grid, run: Path, done: Collection[str]) -> Counter[Cell]:
    """The calls of each cell's pilot and unfinished trials that are saved, or wait in a batch."""
    calls = Counter(trial_id for trial_id, _ in status.paid_calls(run) if trial_id not in done)
    pilots = ((cell, index) for cell in grid.cells for index in cell.pilot_indices)
    paid = Counter[Cell]()
    for cell, index in chain(pilots, grid.trials()) if calls else ():
        paid[cell] += calls[cell.trial_id(index)]
    return paid


def usages(
    grid: Grid, trials: Mapping[Cell, int], batch: bool, paid: Counter[Cell]
) -> dict[str, Usage]:
    """By model, from a dry run of each cell's first trials and a rough count of tokens."""

    @cache
    def mean_per_trial(method: Method, cell: Cell) -> list[float]:
        stimuli = cell.stimuli
        sample = range(0, stimuli.block_size * min(len(stimuli.cases) or 1, 20), stimuli.block_size)
        asked = [pair for i in sample for pair in catalog.dry_run(method, cell.trial(i))]
        sent = sum(input_tokens(request) for request, _ in asked)
        got = sum(
            tokens(reply.text + str(reply.tool_calls)) + (0 if request.schema else _CHATTER)
            for request, reply in asked
            if cell.model.api != "decisions"  # which writes no text
        )
        return [total / len(sample) for total in (len(asked), sent, got)]

    def unpaid(cell: Cell) -> list[float]:
        like = alike.setdefault(_prompt_shape(cell), cell)
        work = [(cell.method.run, trials[cell])]
        if cell.pilot:
            work.append((cell.pilot, len(cell.pilot_indices)))
        totals = [sum(n * mean_per_trial(method, like)[i] for method, n in work) for i in range(3)]
        share = max(1 - paid[cell] / totals[0], 0) if totals[0] else 0
        return [total * share for total in totals]

    by_model, alike = {}, dict[object, Cell]()
    for model in grid.models:
        cells = {cell: trials[cell] for cell in grid.cells_of(model) if trials.get(cell)}
        parts = [unpaid(cell) for cell in cells]
        calls, sent, got = (round(sum(part[i] for part in parts)) for i in range(3))
        price = money.price_of(model, batch) if cells else None
        cost = money.cost(price, sent, got) if price else None if cells else 0.0
        by_model[model.label] = Usage(sum(cells.values()), calls, sent, got, cost)
    return by_model


def check_limits(cells: Iterable[Cell]) -> None:
    """Refuse now what a service is known to refuse, which may be only the hundredth case."""
    for cell in {(c.model.label, c.method, _prompt_shape(c)): c for c in cells}.values():
        model, pool, requests = cell.model, cell.stimuli.pool, cell.method.requests
        if model.api == "decisions":  # its limits hold at any address
            asked = catalog.dry_run(cell.method.run, cell.trial(0))
            model.check_method(cell.method.name, [request for request, _ in asked])
        if model.address and model.provider.shared:  # another server has other limits
            continue
        most, bans = model.provider.max_tools, set(model.provider.banned_enum_chars)
        as_tools = any(len(request.tools) > 1 for request in requests)
        if as_tools and most and cell.stimuli.length > most and model.api == "chat":
            raise InputError(
                f"{model.id} takes {most} tools at most, not {cell.stimuli.length}. "
                + faults.FEWER_TOOLS
            )
        if bans and cell.enforced and not cell.trial(0).labels:
            lists = [case.items for case in cell.stimuli.cases] or [pool.items]
            for name in (item.name for items in lists for item in items if bans & set(item.name)):
                raise InputError(
                    f"{model.id} cannot put {name[:60]!r} in the schema of {cell.method.name}. "
                    + faults.PLAINER_ITEMS
                )


def _prompt_shape(cell: Cell) -> object:
    """What decides the size of a method's prompts."""
    return cell.stimuli, cell.select, *cell.axes.values()


def input_tokens(request: Request) -> int:
    texts = [message["content"] for message in request.messages]
    questions = (request.body or {}).get("questions")  # of a recorded Decisions request
    texts += map(str, filter(None, [request.schema, *request.tools, questions]))
    return sum(map(tokens, texts)) + _FRAMING * len(request.messages)


def _sample_prompt(cell: Cell) -> str:
    parts = []
    for step, (request, _) in enumerate(catalog.dry_run(cell.method.run, cell.trial(0))[:2], 1):
        if cell.model.api == "decisions":
            body = request.body or decisions_api.encode(request)
            parts.append(f"[call {step}]\n{json.dumps(body, indent=1, ensure_ascii=False)}")
            continue
        parts += [f"[call {step}, {m['role']}]\n{m['content'].strip()}" for m in request.messages]
        if request.schema:
            parts.append(f"[call {step}, schema]\n{json.dumps(request.schema, ensure_ascii=False)}")
        if request.tools:
            parts.append(f"[call {step}, tools]\n{', '.join(tool.name for tool in request.tools)}")
    return "\n\n".join(parts)
