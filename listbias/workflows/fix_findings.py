"""What a fix's two tables mean: the remedy, if any, and the reason in words."""

import math
from dataclasses import dataclass

import polars as pl

from listbias.analysis.remedies import gain_of
from listbias.analysis.stats.gate import LEAST_USABLE, WIDTH
from listbias.records import Json

_CONTROLS = 3  # rows of the tuning table: the baseline twice, and picking at random
_GAINS = {
    "accuracy": "gain over the order as given",
    "flips": "fall in flips",
    "answers": "rise in usable answers",
}


@dataclass(frozen=True)
class Findings:
    """In each table the first row is the baseline. In `checking` the second is the winner."""

    tuning: pl.DataFrame
    winner: str | None  # the method that led in `tuning`
    checking: pl.DataFrame | None
    order_matters: bool
    margin: float
    cases: tuple[int, int]  # in each slice
    stand_in: bool
    unusable_advice: str

    @property
    def remedy(self) -> str | None:
        confirmed = self.checking is not None and self.checking["measured"][1]
        return str(self._table["remedy"][1]) if confirmed else None

    @property
    def _table(self) -> pl.DataFrame:
        return self.tuning if self.checking is None else self.checking

    def reason(self) -> str:
        table = self._table
        base, labelled = table.row(0, named=True), table["accuracy"][0] is not None
        if self.remedy:
            winner = table.row(1, named=True)
            words = {"accuracy": self._more_accurate, "flips": _steadier, "answers": _answers_more}
            said = words[winner["gain_in"]](base, winner)
        elif not table.filter(pl.col("remedy") != "random")["usable"].sum():
            said = ["Every reply was unusable, so nothing was measured.", self.unusable_advice]
        else:
            said = ["Keep what you have.", *_baselines(base), *self._why_not(labelled)]
        if self.stand_in and labelled:
            said.append(
                "The recording never shows the order as given, so the trials with the right item "
                "at its given place stand in for it."
            )
        return " ".join(said)

    def cases_needed(self) -> int | None:
        """How many more, to two figures. Two thirds of them will go to checking."""
        if not (growth := self._growth()) or not sum(self.cases):
            return None
        more = max(1.5 * growth * self.cases[self.checking is not None] - sum(self.cases), 10)
        return int(round(more, 1 - int(math.log10(more))))

    def _leader(self) -> Json | None:
        rows = self._table.filter("eligible").iter_rows(named=True)
        return max(rows, key=lambda row: gain_of(row).merit, default=None)

    def _growth(self) -> float | None:
        """Only a gain larger than the margin is worth more data."""
        leader = self._leader()
        if not leader or leader["measured"] or not (self.order_matters or self.winner):
            return None
        gain = gain_of(leader)
        worth = min(gain.over_given.value, gain.merit) > self.margin
        return gain.growth(self.margin) if worth else None

    def _more_accurate(self, base: Json, row: Json) -> list[str]:
        given = f"from {base['accuracy_given']:.0%} to {row['accuracy_given']:.0%}"
        random = f"from {base['accuracy']:.0%} to {row['accuracy']:.0%}"
        start = f"On the checking slice, at {row['calls']:.1f} calls a decision, {row['remedy']}"
        if row["gain_low"] > 0:
            return [
                f"{start} raised accuracy in the order as given {given},",
                f"by {_points(row, 'gain')}.",
                f"In a random order, accuracy went {random}.",
            ]
        return [
            f"{start} raised accuracy in a random order {random}, by "
            f"{_points(row, 'accuracy_change')}.",
            f"In the order as given it went {given}, by {_points(row, 'gain')}, which rules out a "
            f"loss of more than {100 * self.margin:g}.",
        ]

    def _why_not(self, labelled: bool) -> list[str]:
        base, leader = self.tuning.row(0, named=True), self._leader()
        if base["bias"] is None or (base["usable"] < LEAST_USABLE and not leader):
            return ["Most replies were unusable.", self.unusable_advice]
        if not (self.order_matters or self.winner):
            return _no_order_effect(base, leader)
        if self.winner and self.checking is None:
            name = self.tuning.filter(method=self.winner)["remedy"].item()
            return [f"{name} led on the tuning slice, but could not run on the checking slice."]
        if not leader:
            return [self._none_eligible(labelled)]
        name = leader["remedy"]
        gain = _GAINS[leader["gain_in"]]
        said = [
            f"No remedy showed a gain. The best was {name}, and its"
            if self.checking is None
            else f"{name} led on the tuning slice, but on the checking slice its",
            f"{gain} was {_points(leader, 'gain')}.",
        ]
        if labelled and leader["gain_low"] <= -self.margin < 0 < leader["gain_high"]:
            said.append(f"That does not rule out a loss of {100 * self.margin:g} points.")
        if more := self.cases_needed():
            said.append(f"If that gain is real, about {more:,} more cases would settle it.")
        elif growth := self._growth():
            trials = math.ceil(growth * leader["trials"] / 100) * 100
            said.append(f"If that gain is real, --trials {trials} would settle it.")
        return said + self._frozen() * (not labelled)

    def _frozen(self) -> list[str]:
        why = "ignores the order that it is given, and may only freeze the bias, so it cannot win."
        frozen = self.tuning.filter("frozen", gain_in="flips")
        return [f"{name} {why}" for name in frozen["remedy"]]

    def _none_eligible(self, labelled: bool) -> str:
        if self.checking is not None:
            test = "clearly beat picking at random" if labelled else "give enough usable answers"
            name = self.checking["remedy"][1]
            return f"{name} led on the tuning slice, but on the checking slice it did not {test}."
        if self.tuning.height <= _CONTROLS:
            return "No remedy could run."
        if labelled:
            return (
                "No remedy was shown to beat picking at random. Try more cases, a stronger model "
                "or a clearer prompt."
            )
        if self.tuning["flip_rate_random"][0] is None:
            return (
                "No case has usable replies in two independent orders, so flips were not measured."
            )
        return " ".join(self._frozen()) or "No remedy gave enough usable answers."


def _points(row: Json, column: str) -> str:
    value, low, high = (round(100 * row[column + end]) for end in ("", "_low", "_high"))
    return f"{value} points [{low}, {high}]"


def _baselines(base: Json) -> list[str]:
    if base["accuracy_given"] is not None:
        helps = base["accuracy_given_low"] > base["accuracy_high"]
        return [
            f"Accuracy is {base['accuracy_given']:.0%} in the order as given, and "
            f"{base['accuracy']:.0%} in a random order"
            + (", so your order helps." if helps else ".")
        ]
    if (usable := base["usable_given"]) is not None and usable < min(base["usable"], LEAST_USABLE):
        return [
            f"But only {usable:.0%} of the replies in the order as given had a usable pick, "
            f"against {base['usable']:.0%} in other orders."
        ]
    if None in (base["flip_rate_given"], base["flip_rate_random"]):
        return []
    return [
        f"Two answers differ {base['flip_rate_given']:.0%} of the time in the order as given, and "
        f"{base['flip_rate_random']:.0%} in random orders."
    ]


def _no_order_effect(base: Json, leader: Json | None) -> list[str]:
    said = [f"The order was not shown to matter: position TV is at most {base['bias_high']:.2f}."]
    if leader and leader["measured"]:
        said.append(
            f"Yet {leader['remedy']} gained {_points(leader, 'gain')} on the tuning slice, which "
            "was not checked. "
            + (
                "Several calls average out a model's noise, and a lower temperature may do so too."
                if leader["calls"] > 1
                else "That may be luck, or its wording may suit the model."
            )
        )
    elif base["bias_high"] > WIDTH:
        said.append("More cases or --trials would narrow that.")
    return said


def _steadier(base: Json, row: Json) -> list[str]:
    return [
        f"On the checking slice, at {row['calls']:.1f} calls a decision, {row['remedy']} cut the "
        f"flips between random orders from {base['flip_rate_random']:.0%} to "
        f"{row['flip_rate_random']:.0%}, by {_points(row, 'gain')}.",
        "With no right answers given, nothing here shows that a decision got better. If your "
        "order carries information, as a ranking does, add right answers before you rely on this.",
    ]


def _answers_more(base: Json, row: Json) -> list[str]:
    return [
        f"On the checking slice, at {row['calls']:.1f} calls a decision, {row['remedy']} raised "
        f"the usable answers in the order as given from {base['usable_given']:.0%} to "
        f"{row['usable_given']:.0%}, by {_points(row, 'gain')}.",
        "With no right answers given, nothing here shows that those answers are good ones.",
    ]
