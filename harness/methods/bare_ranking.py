"""A reply that is a ranking and nothing more, so that another ranking can take its place."""

import re
from collections.abc import Sequence

from listbias.harness.design.stimuli import Trial

_HEADING = r"\W*(?:[^\W\d]{2,}\W+){0,2}"  # such as "Final ranking:", or a JSON key
_LINE_NUMBER = r"(?:(?<![^\n])\d+[.)] \W*)?"


def is_bare(text: str, shown: Trial, ranking: Sequence[str]) -> bool:
    return replace_ranking(text, shown, ranking, shown, ranking) is not None


def replace_ranking(
    text: str, shown: Trial, old: Sequence[str], given: Trial, new: Sequence[str]
) -> str | None:
    """The reply that ranks `shown` as `old`, rewritten to rank `given` as `new`.

    None if it says anything else, such as a reason or a score, which would no longer be true.
    """
    for before, after in ((shown.options, given.options), (shown.names, given.names)):
        spelt = [before[shown.names.index(name)] for name in old]
        if not all(option in text for option in spelt):
            continue
        ranking = r"\W+".join(f"{_LINE_NUMBER}({re.escape(option)})" for option in spelt)
        if match := re.fullmatch(rf"{_HEADING}{ranking}\W*", text):
            for group, name in reversed(list(enumerate(new, 1))):
                option = after[given.names.index(name)]
                text = text[: match.start(group)] + option + text[match.end(group) :]
            return text
    return None
