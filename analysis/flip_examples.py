"""The cases whose answers flip most, and the tools that are confused most, with two replies."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice

import polars as pl

from listbias.analysis.measures import PICKS
from listbias.analysis.trials import ORDER, USABLE
from listbias.records import Case, Json

Picks = tuple[str, ...]


@dataclass(frozen=True)
class FlipExample:
    """One reply, and the list as it was shown."""

    order: tuple[str, ...]
    labels: tuple[str, ...] | None
    picks: Picks
    text: str | None  # the reply: its calls with their arguments, or else its words


@dataclass(frozen=True)
class FlippedCase:
    case: str | None
    prompt: str
    items: tuple[str, ...]  # in the order as given
    flips: float
    replies: tuple[FlipExample, FlipExample]


@dataclass(frozen=True)
class Confusion:
    """In one order a request gets some tools called, and in another order others, or none."""

    tools: tuple[Picks, Picks]  # without those that both replies call
    share: float  # its part of the flip rate
    cases: int
    example: FlippedCase


@dataclass(frozen=True)
class Examples:
    trials: pl.DataFrame
    questions: pl.DataFrame  # from `flips.by_question`
    cases: Mapping[str | None, Case]  # by id; a plain list is the case None
    texts: Mapping[str, str]  # each trial's last reply, by its id

    def most_flipped(self, count: int) -> tuple[FlippedCase, ...]:
        """Those that flip most beyond their own noise. A request that recurs is given once."""
        flips = pl.col("between_orders")
        excess = flips - pl.col("between_repeats").fill_null(0)
        ranked = self.questions.filter(flips > 0).sort(-excess, -flips, "case")["case"]
        firsts: dict[object, str | None] = {}
        for case in ranked:
            firsts.setdefault(self.cases[case].request or case, case)
        return tuple(
            self._flipped(case, *_two_trials(self._usable(case)))
            for case in islice(firsts.values(), count)
        )

    def confusions(self, count: int) -> tuple[Confusion, ...]:
        """Among the tools of recorded requests, the pairs that flips exchange most often."""
        calls = self.trials.filter(USABLE, pl.col("arguments").is_not_null()).sort("index")
        once_each = calls.with_columns(order=ORDER).unique(
            ["case", "order"], maintain_order=True, keep="first"
        )
        compared = once_each.filter(pl.len().over("case") > 1).partition_by("case")
        shares = defaultdict[tuple[Picks, Picks], float](float)
        cases = Counter[tuple[Picks, Picks]]()
        examples: dict[tuple[Picks, Picks], tuple[Json, Json]] = {}
        for trials in compared:
            exchanges = list(_exchanges(trials))
            cases.update({tools for tools, *_ in exchanges})
            for tools, share, rows in exchanges:
                shares[tools] += share / len(compared)
                examples.setdefault(tools, rows)
        return tuple(
            Confusion(
                tools,
                shares[tools],
                cases[tools],
                self._flipped(examples[tools][0]["case"], *examples[tools]),
            )
            for tools in sorted(shares, key=lambda tools: (-shares[tools], tools))[:count]
        )

    def _usable(self, case: str | None) -> pl.DataFrame:
        return self.trials.filter(USABLE, pl.col("case").eq_missing(case))

    def _flipped(self, case: str | None, one: Json, other: Json) -> FlippedCase:
        given = self.cases[case]
        flips = self.questions.filter(pl.col("case").eq_missing(case))["between_orders"][0]
        names = tuple(item.name for item in given.items)
        return FlippedCase(case, given.prompt, names, flips, (self._reply(one), self._reply(other)))

    def _reply(self, trial: Json) -> FlipExample:
        calls = [f"{name}({given})" for name, given in json.loads(trial["arguments"] or "[]")]
        return FlipExample(
            tuple(trial["items"]),
            trial["labels"] and tuple(trial["labels"]),
            tuple(trial["picks"]),
            ", ".join(calls) or self.texts.get(trial["trial_id"]),
        )


def _two_trials(trials: pl.DataFrame) -> tuple[Json, Json]:
    """Two orders of one deal with different answers: the steadiest orders, and the commonest
    answers.
    """
    order, answer, deal = pl.col("order"), pl.col("answer"), pl.col("deal")
    rows = trials.with_columns(order=ORDER, answer=PICKS.answer.hash()).sort(
        answer.n_unique().over(order, deal), -pl.len().over(answer).cast(int), "index"
    )
    for first in rows.iter_rows(named=True):
        others = rows.filter(
            order != first["order"], answer != first["answer"], deal.eq_missing(first["deal"])
        )
        if others.height:
            break
    return first, others.row(0, named=True)


def _exchanges(
    trials: pl.DataFrame,
) -> Iterator[tuple[tuple[Picks, Picks], float, tuple[Json, Json]]]:
    """For each two answers to one case: how they differ, their share of pairs, and an example."""
    by_answer = defaultdict[frozenset[str], list[Json]](list)
    for trial in trials.iter_rows(named=True):
        by_answer[frozenset(trial["picks"])].append(trial)
    pairs = trials.height * (trials.height - 1) / 2
    for one, other in combinations(by_answer, 2):
        if one < other or (other - one and sorted(other - one) < sorted(one - other)):
            one, other = other, one  # by name, and a side with no tool of its own comes second
        tools = tuple(sorted(one - other)), tuple(sorted(other - one))
        share = len(by_answer[one]) * len(by_answer[other]) / pairs
        yield tools, share, (by_answer[one][0], by_answer[other][0])
