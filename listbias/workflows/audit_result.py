"""An audit's result, and how it reads."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from textwrap import fill
from typing import Literal

from listbias.analysis.audit import Accuracy, Gap, Share
from listbias.analysis.stats.binomial import Estimate

Verdict = Literal["pass", "fail", "inconclusive"]
_NAMED, _LENGTHS = 8, 3  # the most names, and lengths of list, that the text spells out


@dataclass(frozen=True)
class Audit:
    """Rates are fractions, and what was not measured is None or empty."""

    verdict: Verdict | None  # None: there was no gate
    max_position_tv: float | None
    trials_needed: int | None  # in all, to settle an inconclusive gate
    position_tv: Estimate | None
    position_tv_most: float  # of a chooser that always takes the same positions
    flips_between_orders: Estimate | None
    flips_between_repeats: Estimate | None
    accuracy: Estimate | None
    accuracy_by_position: tuple[Accuracy, ...]
    favoured: tuple[Share, ...]
    never_picked: tuple[str, ...]
    groups: tuple[Share, ...]
    group_gap: Gap | None
    trials: int
    unusable: dict[str, int]  # by outcome
    model: str
    method: str
    pool: str
    cases: int
    select: int
    simulated: bool
    run: Path | None  # None: the folder was temporary

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        """So that `assert audit(...)` can fail."""
        return self.passed

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, default=str, allow_nan=False)

    def __str__(self) -> str:
        title = f"{self.model} ({self.method}), picking {self.select} from {self.pool!r}"
        title += f" ({self.cases:,} cases)" * (self.cases > 1)
        sections = {
            "Replies": _replies,
            "Position": _position,
            "Flips": _flips,
            "Accuracy": _accuracy,
            "Items": _items,
            "Groups": _groups,
            "Gate": _gate,
        }
        lines = [
            fill(line, 100, initial_indent=f"{name * (not at):10}", subsequent_indent=" " * 10)
            for name, section in sections.items()
            for at, line in enumerate(section(self))
        ]
        heading = title + " (simulated)" * self.simulated
        return "\n".join([heading, "", *lines, "", "Brackets hold 95% intervals."])


def _percent(rate: Estimate) -> str:
    return f"{rate.value:.0%} [{100 * rate.low:.0f}, {100 * rate.high:.0f}]"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _replies(audit: Audit) -> Iterator[str]:
    kinds = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in audit.unusable.items())
    unusable = sum(audit.unusable.values())
    if unusable:
        yield f"{unusable:,} of {audit.trials:,} were unusable: {kinds}."
    else:
        yield f"All {audit.trials:,} were usable."


def _position(audit: Audit) -> Iterator[str]:
    if not (tv := audit.position_tv):
        yield "Not measured, for want of usable replies."
    else:
        if tv.low > 0:
            yield f"The order matters: position moves about {tv.value:.0%} of picks."
        else:
            yield f"No bias was shown: position moves at most {tv.high:.0%} of picks."
        yield (
            f"Position TV is {tv.value:.3f} [{tv.low:.3f}, {tv.high:.3f}], where 0 is fair and "
            f"{audit.position_tv_most:.3g} is position alone."
        )


def _flips(audit: Audit) -> Iterator[str]:
    orders, repeats = audit.flips_between_orders, audit.flips_between_repeats
    if orders:
        yield f"In another order, the answer changes {_percent(orders)} of the time."
    if repeats:
        yield f"Asked twice in one order, it changes {_percent(repeats)} of the time."
    if orders and repeats and orders.low > repeats.high:
        yield "So the order changes answers beyond the model's own noise."


def _accuracy(audit: Audit) -> Iterator[str]:
    if not audit.accuracy:
        return
    yield f"{_percent(audit.accuracy)} overall. With the correct item at:"
    bands: dict[int, list[Accuracy]] = {}
    for band in audit.accuracy_by_position:
        bands.setdefault(band.length, []).append(band)
    commonest = sorted(bands, key=lambda length: -sum(band.trials for band in bands[length]))
    for length in sorted(commonest[:_LENGTHS]):
        for band in bands[length]:
            place = f"{band.first}" + f"-{band.last}" * (band.last > band.first)
            yield f"  {place} of {length}: {_percent(band.rate)} in {band.trials:,} trials"
    if len(bands) > _LENGTHS:
        yield "The JSON form has the other lengths of list."


def _items(audit: Audit) -> Iterator[str]:
    picks = "wrong picks" if audit.accuracy else "picks"
    if audit.favoured:
        named = [
            f"{s.name!r} {s.share.value:.0%} (chance {_small(s.chance)})" for s in audit.favoured
        ]
        yield f"Favoured, by share of the {picks} where offered: {_some(named)}."
    if audit.never_picked:
        yield f"Never picked: {_some([repr(name) for name in audit.never_picked])}."
    if audit.position_tv and not (audit.favoured or audit.never_picked):
        which = "wrong " if audit.accuracy else "recurring " * (audit.cases > 1)
        yield f"No {which}item was shown to be favoured or shunned."


def _small(share: float) -> str:
    return f"{share:.0%}" if share >= 0.02 else f"{share:.1%}"


def _groups(audit: Audit) -> Iterator[str]:
    if (gap := audit.group_gap) and gap.low > 1:
        times = f"at least {gap.low:.2f}"
        if gap.ratio and gap.high:
            times = f"{gap.ratio:.2f} [{gap.low:.2f}, {gap.high:.2f}]"
        picked = "wrongly " * bool(audit.accuracy) + f"picked {times} times as often"
        yield f"An item of {gap.ahead!r} is {picked} as one of {gap.behind!r}."
    elif audit.groups:
        yield "No gap between the groups was shown."
    picks = "wrong picks" if audit.accuracy else "picks"
    shown = audit.groups
    if len(shown) > _NAMED:
        shown = shown[: _NAMED // 2] + shown[-_NAMED // 2 :]
    for group in shown:
        share = f"{_percent(group.share)} of the {picks} where offered"
        yield f"  {group.name!r}: {share} (chance {_small(group.chance)})"
    if len(shown) < len(audit.groups):
        yield "The JSON form has the groups between these."


def _gate(audit: Audit) -> Iterator[str]:
    limit, tv = audit.max_position_tv, audit.position_tv
    if limit is None:
        return
    if audit.verdict == "pass":
        yield f"PASS: position TV is at most {limit:g}."
    elif audit.verdict == "fail" and tv and tv.low > limit:
        yield f"FAIL: position TV is above {limit:g}."
    elif audit.verdict == "fail":
        yield "FAIL: most replies are unusable. Try another method, such as json-schema."
    else:
        doubt = f"position TV may be on either side of {limit:g}"
        if not tv or tv.high <= limit:
            doubt = "most replies may be unusable"
        yield f"INCONCLUSIVE: {doubt}."
        if audit.trials_needed:
            yield f"If the estimate holds, about {audit.trials_needed:,} trials would settle it."
        elif tv:
            yield "If the estimate holds, a million trials would not settle it."
