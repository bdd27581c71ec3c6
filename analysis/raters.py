"""How well the raters of the cases agree."""

from collections.abc import Iterable
from dataclasses import dataclass

from listbias.records import Case


@dataclass(frozen=True)
class RaterAgreement:
    raters: int


def agreement(cases: Iterable[Case]) -> RaterAgreement | None:
    return None
