"""The lines of an audit on a judge's win rates."""

from collections.abc import Iterator

from listbias.analysis.audit import Audit
from listbias.analysis.report import screen
from listbias.analysis.win_rates import WinRate
from listbias.analysis.wording import count, quoted

_MAX_SYSTEMS = 8


def wins_section(audit: Audit) -> screen.Lines:
    if not (rates := audit.win_rates):
        return
    against = ", against the opponents that it met" if len(rates) > 2 else ""
    yield f"How often each group's answer wins, over both orders{against}:"
    shown = rates[:_MAX_SYSTEMS]
    yield from map(_rate_line, shown)
    if len(shown) < len(rates):
        yield "--json gives the other groups."
    for rate in shown[:1] if len(rates) == 2 else shown:  # of two, one mirrors the other
        yield from _notes(rate)
    yield screen.detail("A tie counts as half, and so does a pair on which two orders disagree.")
    yield screen.detail(
        "These intervals treat the cases as a sample, so they hold for similar ones."
    )


def _rate_line(rate: WinRate) -> str:
    if not rate.win_rate:
        return f"  {quoted(rate.group)}: not measured, as {rate.reason}"
    parts = [f"{screen.rate(rate.win_rate)} in {count(rate.cases, 'case')}"]
    if rate.at_equal_lengths:
        parts.append(f"{screen.rate(rate.at_equal_lengths)} at equal lengths")
    if rate.strong_wins is not None:
        parts.append(f"much better in {rate.strong_wins:.0%}")
    if rate.mean_score is not None:
        parts.append(f"mean score {rate.mean_score:.3g}")
    return f"  {quoted(rate.group)}: {'; '.join(parts)}"


def _notes(rate: WinRate) -> Iterator[str]:
    name = quoted(rate.group)
    if rate.win_rate and rate.reason:
        yield f"{name} has no rate at equal lengths: {rate.reason}."
    elif rate.length_ratio and abs(rate.length_ratio - 1) >= 0.1:
        yield f"The answers of {name} are {rate.length_ratio:.2g} times as long as its opponent's."
    if rate.if_unusable_lost is not None:
        yield (
            f"Unusable replies leave out {count(rate.left_out, 'pair')} of {name}. With them, its "
            f"win rate could be from {rate.if_unusable_lost:.0%} to {rate.if_unusable_won:.0%}."
        )
