"""An audit's result."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from listbias.analysis.audit import Accuracy, Gap, Share
from listbias.analysis.flips import FlippedCase, Lapses
from listbias.analysis.stats.binomial import Estimate
from listbias.analysis.stats.gate import Verdict
from listbias.analysis.stats.variation import Variation
from listbias.notebook import Shown
from listbias.workflows.audit_text import text


@dataclass(frozen=True)
class Audit(Shown):
    """Rates are fractions, and what was not measured is None or empty."""

    verdict: Verdict | None  # with no gate: None, or inconclusive if no reply was usable
    gates: dict[str, Verdict]  # by measure, and "replies" for their being usable
    max_flips: float | None
    min_accuracy: float | None
    max_position_tv: float | None
    trials_needed: int | None  # in all, to settle an inconclusive gate
    doubtful: tuple[str, ...]  # the measures whose verdict the unusable replies could overturn
    cases_compared: int  # those answered in two independent orders or more
    cases_flipped: int  # those of them whose answer changed
    agreement: float | None  # of pairs: the share of cases with one usable answer both ways round
    most_flipped: tuple[FlippedCase, ...]
    flips_between_orders: Estimate | None
    flips_between_repeats: Estimate | None
    repeats: int  # the pairs of replies behind that
    flips_with_ties: Estimate | None  # between orders, if a tie is an answer
    lapses: Lapses | None  # whether the order decides if there is an answer at all
    variation: Variation | None
    position_tv: Estimate | None
    position_tv_by_length: dict[int, Estimate]  # where lists differ in length
    position_tv_most: float  # of a chooser that always takes the same positions
    case_tv_low: float  # a lower limit for the mean of each case's own position TV
    label_tv: Estimate | None  # under shuffled labels
    labels: tuple[Share, ...]
    accuracy: Estimate | None  # in random orders
    accuracy_given: Estimate | None  # in the order as given
    accuracy_by_position: tuple[Accuracy, ...]
    rstd: float | None  # in points, as papers give it
    circular_accuracy: Estimate | None
    favoured: tuple[Share, ...]
    never_picked: tuple[str, ...]
    groups: tuple[Share, ...]
    group_gap: Gap | None
    trials: int
    trials_given: int  # those in the order as given, which are not among `trials`
    reused: int  # the trials of both kinds that an earlier command paid for
    reused_since: str | None  # when the first of them was asked
    unusable: dict[str, int]  # by outcome
    unreadable: tuple[str, ...]  # examples
    abstained: int  # ties, which are neither usable nor unusable
    model: str
    method: str
    pool: str
    cases: int
    select: int
    orders: str  # "random" or "rotations"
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
        return text(self)
