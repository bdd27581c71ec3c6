"""Read the picks out of a reply: those that a careful person would name, or none.

`reasoning` removes the model's thinking. `labels` parses a reply that is only labels. `values`
finds JSON, and `structured` reads its answer. In free text, `names` and `mentions` find the items,
`layout` and `lists` parse the Markdown, `stances` tells picks from mentions by the words in `cues`,
`prose` selects the answer, and `doubts` rejects it if the rest of the reply makes it uncertain.
For a ranking, `sequences` tells it from a review, and `ranks` orders it by its entries' numbers.
`pairs` reads a judge's verdict in degrees, or its score for each of two answers.

`select` is the number asked for. It helps to tell an answer from an echo of the list, and nothing
is trimmed or padded to reach it. `labels` holds the label shown with each item. `rank` says that
the order of the picks is part of the answer. Without it, they stay in their order of mention.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from listbias.harness.reading import labels as label_sequences
from listbias.harness.reading import pairs, ranks, reasoning
from listbias.harness.reading.names import Finding, Names
from listbias.records import Reading

VERSION = 4  # stored with each trial; raise it with any change to what is read

Labels = Sequence[str] | None
_NEXT_QUESTION = re.compile(
    r"\n[*# ]{0,6}(?:Next |New )?(?P<word>Question|Problem|Q) ?\d*\**[:.]\W"
)


def strip_reasoning(reply: str) -> str:
    """The reply without its reasoning, whether the block is whole, unopened or unclosed."""
    start, end = reasoning.answer_span(reply)
    return reply[start:end]


def read(
    reply: str,
    items: Sequence[str],
    select: int | None = None,
    labels: Labels = None,
    json_only: bool = False,
    rank: bool = False,
    abstentions: int = 0,
) -> Reading:
    """The picks in the reply's order, or why there are none. An invented name stays as written.

    The last `abstentions` of the items are only words for a tie.
    """
    if exact := _read_exact(reply.strip(), items, labels, json_only):
        return Reading(exact)
    if len(items) - abstentions == 2 and select in (1, None) and not rank:
        text = reasoning.answer_text(reply)[1]
        may_judge = not (json_only and "{" not in text) and not answers_again(
            text, items, 1, labels
        )
        if may_judge and (verdict := pairs.find_verdict(text, items, labels, _read_outright)):
            return verdict
    return _as_reading(_find_picks(reply, items, select, labels, json_only, rank))


def _read_outright(text: str, items: Sequence[str], labels: Labels) -> Reading:
    """The one pick that the text states. One that it only implies does not count."""
    from listbias.harness.reading import prose

    names = _cached_names(tuple(items), tuple(labels or ()))
    finding = _find_picks(text, items, 1, labels, json_only=False, rank=False)
    if isinstance(finding, str) or "{" in text or prose.states_answer(text, names, 1):
        return _as_reading(finding)
    return Reading(None, "no_answer")


def _as_reading(finding: Finding) -> Reading:
    if isinstance(finding, str):
        return Reading(None, finding)
    return Reading([pick.name or "" for pick in finding])


def read_plain(
    reply: str, items: Sequence[str], select: int | None = None, labels: Labels = None
) -> list[str] | None:
    """The picks in free text or JSON."""
    return read(reply, items, select, labels).picks


def answer_start(
    reply: str,
    items: Sequence[str],
    select: int | None = None,
    labels: Labels = None,
    rank: bool = False,
) -> int | None:
    """The offset in the reply at which the answer names its first pick, if that is an item."""
    finding = _find_picks(reply, items, select, labels, json_only=False, rank=rank)
    if finding and not isinstance(finding, str) and finding[0].name in items:
        return finding[0].start
    return None


def pick_spans(
    reply: str, items: Sequence[str], select: int | None, labels: Labels, rank: bool
) -> list[tuple[int, int]]:
    """The start and end of each pick in the reply. Within JSON, the end may be the start."""
    finding = _find_picks(reply, items, select, labels, json_only=False, rank=rank)
    return [] if isinstance(finding, str) else [(p.start, p.end) for p in finding]


def answers_again(text: str, items: Sequence[str], select: int | None, labels: Labels) -> bool:
    """Whether the text answers, then makes up a question and answers that, as base models do."""
    heading = _NEXT_QUESTION.search(text)
    if not heading or heading["word"] in (labels or items):
        return False
    from listbias.harness.reading import prose

    names = _cached_names(tuple(items), tuple(labels or ()))
    parts = text[: heading.start()], text[heading.end() :]
    return all(prose.states_answer(part, names, select) for part in parts)


def _read_exact(
    text: str, items: Sequence[str], labels: Labels, json_only: bool
) -> list[str] | None:
    """The picks of a reply in exactly the form asked for. Most are, so this is a fast path."""
    picks, lines = [] if json_only else [text], text.split("\n")
    if not json_only and text not in items and all(line.startswith("- ") for line in lines):
        picks = [line[2:] for line in lines]
    elif text.startswith("{"):
        with suppress(ValueError, RecursionError):
            match json.loads(text):
                case {"choices": list(choices), **others} if not others:
                    picks = choices
    return picks if all(pick in items and pick not in (labels or ()) for pick in picks) else None


def _find_picks(
    reply: str,
    items: Sequence[str],
    select: int | None,
    labels: Labels,
    json_only: bool,
    rank: bool,
) -> Finding:
    offset, text = reasoning.answer_text(reply)
    rank = rank and select != 1  # one pick has no order
    if not text.strip():
        return "empty"
    if answers_again(text, items, select, labels):
        return "conflict"
    finding = None
    # A lone word that is both a label and an item could mean either.
    if labels and not json_only and text.strip() not in items:
        finding = label_sequences.find_answer(text, items, labels, select)
    if finding is None:
        names = _cached_names(tuple(items), tuple(labels or ()))
        scored = ranks.scored_lines(text, names) if rank and not json_only else None
        finding = scored or _find_in_json_or_prose(text, names, select, json_only, rank)
    if rank and not isinstance(finding, str) and len(finding) > 1:
        finding = ranks.put_in_order(text, finding)
    if isinstance(finding, str):
        return finding
    return [pick._replace(start=pick.start + offset) for pick in finding]


def _find_in_json_or_prose(
    text: str, names: Names, select: int | None, json_only: bool, rank: bool
) -> Finding:
    # Their patterns take 0.2 s to compile, and a run of tidy replies never needs them.
    from listbias.harness.reading import prose, structured

    answer = structured.find_answer(text, names, select, rank, arrays=json_only)
    if not answer:
        return "no_json" if json_only else prose.find_answer(text, names, select, rank)
    after = text[answer.end :]
    if prose.overrules(after, answer.picks or [], names, select, rank):
        blanked = after.rjust(len(text))
        return "conflict" if json_only else prose.find_answer(blanked, names, select, rank)
    if not json_only and not any(pick.name in names.items for pick in answer.picks or ()):
        # JSON that names no item may be only a quotation.
        finding = prose.find_answer(
            text[: answer.start].ljust(answer.end) + after, names, select, rank
        )
        if not isinstance(finding, str):
            return finding
    return "no_answer" if answer.picks is None else answer.picks


_cached_names = lru_cache(maxsize=8)(Names)
