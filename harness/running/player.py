"""Which trials of a run are done, and how to run one from its saved replies onwards."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from listbias.harness import reading
from listbias.harness.design.grid import Cell, Grid, Job
from listbias.harness.design.models import Model
from listbias.harness.design.stimuli import Trial
from listbias.harness.exchange import Answer, Reply
from listbias.harness.methods import scoring
from listbias.harness.methods.priors import Pilot
from listbias.harness.methods.sureness import sureness
from listbias.harness.providers import Call
from listbias.harness.providers.faults import Fatal, Fault, is_rejection
from listbias.harness.running import sources
from listbias.harness.running.asker import AnsweredCall, Asker, Send
from listbias.harness.running.caller import decode_response
from listbias.harness.running.descriptions import item_columns
from listbias.inputs.requests.bodies import request_key
from listbias.records import Json, correct_columns, relevance_columns, storable
from listbias.runs import folder
from listbias.runs.store import Store


class NeedsCalls(Exception):
    """A trial must wait: for these calls, which have no saved reply, or else for its pilot."""

    def __init__(self, *calls: Call) -> None:
        self.calls = calls


class IncompatibleRuns(Fatal):
    """Replies of another model were about to join those that a folder holds."""


async def offline(call: Call) -> tuple[Reply, float | None]:
    raise NeedsCalls(call)


class TrialPlayer:
    def __init__(
        self,
        grid: Grid,
        store: Store,
        rescore: bool = False,
        reuse: bool = False,
        related: Sequence[Path] = (),  # other runs whose replies go into the same result
    ) -> None:
        self.grid, self.store, self._reuse = grid, store, reuse
        # A trial that was stored before `exact` was set has that left to do.
        jobs = grid.trials() if any(cell.exact for cell in grid.cells) else ()
        exact = [cell.trial_id(index) for cell, index in jobs if cell.exact]
        lacking = pl.col("trial_id").is_in(exact) & pl.col("exact_primacy").is_null()
        answered = (
            store.stored_trials().filter(pl.col("outcome") != "error", ~lacking).select("trial_id")
        )
        self.done: set[str] = set(answered.collect().to_series())
        self.errors: Counter[tuple[str, str]] = Counter()  # of this command, by model and cause
        self.rejected: set[str] = set()  # the trials of recorded requests that a server refused
        calls = folder.scan_calls(store.run)
        # For each label, the names under which its server has answered.
        self.answered_as = sources.served_names([store.run, *related])
        if not rescore:
            calls = calls.join(answered, on="trial_id", how="anti")
        self._pilots = {cell: Pilot(cell.stimuli.length) for cell in grid.cells if cell.pilot}
        self._saved: dict[str, dict[int, tuple[int, str, float | None]]] = {}
        columns = calls.select("trial_id", "step", "request", "response", "cost")
        for chunk in columns.collect_batches(chunk_size=2000):
            for row in chunk.iter_rows(named=True):
                self.remember(row)

    def save_call(self, row: Json) -> None:
        label, name = row["model"], row["returned_model"]
        if name and (known := self.answered_as.get(label)) and name not in known:
            self._check_new_model_name(label, name, known)
        self.store.save(self.store.calls, row)

    def save_charge(self, row: Json) -> None:
        self.store.save(self.store.charges, row)

    def _check_new_model_name(self, label: str, name: str, known: list[str]) -> None:
        """Stop if the server answers as a new model, unless it is a router that had several."""
        simulated = any(one.startswith("sim/") for one in known)
        if simulated != name.startswith("sim/"):
            held, new = ("simulated", "real") if simulated else ("real", "simulated")
            raise IncompatibleRuns(
                f"{self.store.run} holds {held} replies for {label}, and {new} ones must not join "
                "them. Run into another folder with --out."
            )
        if len(known) == 1 and not self._reuse:
            raise IncompatibleRuns(
                f"The replies of {label} in {self.store.run} came from {known[0]!r}, and its "
                f"server now answers as {name!r}. {sources.ADVICE}"
            )

    def remember(self, row: Json) -> None:
        saved = request_key(row["request"]), row["response"], row["cost"]
        self._saved.setdefault(row["trial_id"], {})[row["step"]] = saved

    def holds(self, trial_id: str, step: int, body: str) -> bool:
        saved = self._saved.get(trial_id, {}).get(step)
        return trial_id in self.done or (saved is not None and saved[0] == request_key(body))

    def begun(self) -> Iterator[Job]:
        """The trials that have saved replies to be scored."""
        jobs = chain(self.pilots(), self.grid.trials()) if self._saved else ()
        return ((cell, index) for cell, index in jobs if cell.trial_id(index) in self._saved)

    def pilots(self, model: Model | None = None) -> Iterator[Job]:
        """The pilot trials still to be played. They come first, and are kept only as calls."""
        for cell in self.grid.cells_of(model):
            for index in cell.pilot_indices:
                if index not in self._pilots[cell].answers:
                    yield cell, index

    def left(self, model: Model | None = None) -> Iterator[Job]:
        return (job for job in self.grid.trials(model) if job[0].trial_id(job[1]) not in self.done)

    def learned(self) -> list[Json]:
        return [
            cell.key | asdict(pilot.prior)
            for cell, pilot in self._pilots.items()
            if pilot.complete and pilot.prior
        ]

    async def play(self, cell: Cell, index: int, send: Send) -> str:
        """Run one trial, from its saved replies as far as they go. Saves and gives its outcome."""
        trial = cell.trial(index)
        ask = Asker(cell.model, cell.temperature, trial.id, partial(self._send_once, cell, send))
        try:
            if index < 0 and cell.pilot:
                answer = await cell.pilot(trial, ask)
                self._pilots[cell].add(index, *_with_own_names(trial, answer))
                return answer.outcome(trial)
            run = (
                partial(scoring.with_exact_probabilities, cell.method.run)
                if cell.exact
                else cell.method.run
            )
            answer = await run(self._with_prior(cell, trial), ask)
        except Fatal:
            raise
        except Fault as fault:
            self.errors[cell.model.label, str(fault)] += 1
            if trial.request and is_rejection(fault):
                self.rejected.add(trial.id)
                if index < 0:
                    self._pilots[cell].add(index, trial, Answer(None))
            row = _trial_row(cell, index, trial, Answer(None), ask.answered)
            row |= {"outcome": "error", "error": storable(fault), "unreadable_reason": None}
        else:
            row = _trial_row(cell, index, trial, answer, ask.answered)
            self.done.add(trial.id)
            self._saved.pop(trial.id, None)
        if index >= 0:
            self.store.save(self.store.trials, row | self.grid.design(cell, index))
        return str(row["outcome"])

    async def _send_once(self, cell: Cell, send: Send, call: Call) -> tuple[Reply, float | None]:
        """Send the call, unless the folder has its reply already."""
        if saved := self._saved.get(call.trial_id, {}).get(call.step):
            key, response, cost = saved
            if key == request_key(call.body):
                return decode_response(cell.model.wire, response), cost
        return await send(call)

    def _with_prior(self, cell: Cell, trial: Trial) -> Trial:
        """Raises `NeedsCalls` if the trial has to wait for its cell's pilot."""
        if (pilot := self._pilots.get(cell)) and not pilot.complete:
            raise NeedsCalls
        prior = pilot.prior if pilot else self.grid.experiment.priors.get(cell.stimuli.length)
        return replace(trial, prior=trial.shown_prior(prior)) if prior else trial


def _with_own_names(trial: Trial, answer: Answer) -> tuple[Trial, Answer]:
    """With the names of the user's list, by which an item is the same in every deal."""
    if not trial.own_names:
        return trial, answer

    def own(name: str) -> str:
        return trial.own_names.get(name, name)

    def by_own(values: dict[str, float] | None) -> dict[str, float] | None:
        return values and {own(name): value for name, value in values.items()}

    items = tuple(replace(item, name=own(item.name)) for item in trial.items)
    return replace(trial, items=items, correct=tuple(map(own, trial.correct))), replace(
        answer,
        picks=answer.picks and list(map(own, answer.picks)),
        chances=by_own(answer.chances),
        judge_scores=by_own(answer.judge_scores),
    )


def _trial_row(
    cell: Cell, index: int, trial: Trial, answer: Answer, calls: list[AnsweredCall]
) -> Json:
    outcome, described = answer.outcome(trial), item_columns(cell.stimuli.pool, trial.items)
    raw_sureness = sureness(answer, trial)
    trial, answer = _with_own_names(trial, answer)
    size, scores = cell.stimuli.block_size, answer.judge_scores
    replies, exact = [call.reply for call in calls], answer.exact or {}
    return cell.key | {
        "trial_id": trial.id,
        "index": index,
        "items": trial.names,
        "picks": answer.picks and [storable(pick) for pick in answer.picks],
        "outcome": outcome,
        "unreadable_reason": answer.unreadable_reason(),
        "guard_passed": answer.guard_passed,
        "faithful": answer.faithful,
        "case": trial.case,
        **correct_columns(trial.correct),
        "input_tokens": _sum_if_all_known([reply.input_tokens for reply in replies]),
        "output_tokens": _sum_if_all_known([reply.output_tokens for reply in replies]),
        "reasoning_tokens": _sum_if_all_known([reply.reasoning_tokens for reply in replies]),
        "simulated": cell.model.provider.simulated
        or any((reply.model or "").startswith("sim/") for reply in replies),
        "block": index // size if size > 1 else None,
        **described,
        "deal": cell.stimuli.deal(index),
        "case_group": trial.case_group,
        "scores": [scores.get(name) for name in trial.names] if scores else None,
        "strong": answer.strong,
        "readout": answer.readout,
        "sureness": raw_sureness,
        # A reply that breaks the schema shows that the server did not enforce it.
        "enforced": [] if outcome in ("unreadable", "invented", "abstained") else cell.enforced,
        "calls": len(calls),
        "cost": _sum_if_all_known([call.cost for call in calls]),
        "error": None,
        "labels": list(trial.labels) or None,
        "pinned": [item.name for item in trial.items if item.pinned] or None,
        "reader": reading.VERSION,
        "any_count": trial.any_count,
        "ranked": trial.rank or answer.ranked,
        **relevance_columns(trial.items, trial.unlisted_relevances),
        "arguments": answer.calls,
        "fell_back": answer.fell_back,
        "exact_primacy": exact.get("primacy"),
        "exact_picks": exact.get("picks"),
        "exact_unwalked": exact.get("unwalked"),
    }


def _sum_if_all_known(parts: list[int | None] | list[float | None]) -> float | None:
    known = [part for part in parts if part is not None]
    return sum(known) if len(known) == len(parts) else None
