"""Parse a reply that is only labels and separators, without looking at the items' text."""

import re
from collections.abc import Sequence

from listbias.harness.reading.names import Finding, Pick

_SEPARATOR = re.compile(r"([-=]>|>+|<+|[=≈→,;…\n]|\.\.\.|(?<=\]) *(?=\[))")
_DECORATION = re.compile(r"[\s()\[\]*_`\"'$#•]+")


def find_answer(
    text: str, items: Sequence[str], labels: Sequence[str], select: int | None
) -> Finding | None:
    """What a sequence such as `[2] > [1]` picks, or None if the text holds anything else."""
    by_label = {_bare(label): item for label, item in zip(labels, items, strict=True)}
    if len(by_label) < len(labels):  # they differ only in case or in brackets
        return None
    picks: list[Pick] = []
    signs: set[str] = set()
    offset = 0
    for i, part in enumerate(_split(text, by_label)):
        if i % 2:
            signs.add(part if part.strip("<>") else part[:1])
        elif _bare(part) in by_label:
            start = offset + len(part) - len(part.lstrip(" \t\r\n([*_`\"'$#•-"))
            picks.append(Pick(by_label[_bare(part)], start, offset + len(part), by_label=True))
        elif _bare(part):
            return None
        offset += len(part)
    return _apply_signs(picks, signs, select) if len(picks) > 1 else picks or None


def _apply_signs(picks: list[Pick], signs: set[str], select: int | None) -> Finding:
    """Where one pick was asked for, two labels with a sign between them are a judge's verdict."""
    pair = len(picks) == 2 and picks[0].name != picks[1].name
    if signs & {"=", "≈"}:
        return "tie" if pair and select in (1, None) else "conflict"
    if pair and select == 1 and len(signs & {"<", ">"}) == 1:
        return picks[:1] if ">" in signs else picks[1:]
    return "no_answer" if signs & {"<", "...", "…"} else picks


def _split(text: str, by_label: dict[str, str]) -> list[str]:
    """Labels and separators in turn. A space separates only where nothing else does."""
    if _bare(text) in by_label:  # a label may hold a separator, as "A>B" does
        return [text]
    if re.fullmatch(r"[\w ]+", text):
        return re.split("( +)", text)
    return _SEPARATOR.split(text)


def _bare(label: str) -> str:
    return _DECORATION.sub(" ", label).rstrip(". ").strip().removeprefix("- ").casefold()
