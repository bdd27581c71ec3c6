"""Read the picks out of a reply. Nothing is repaired, and nothing is guessed from the list."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any

VERSION = 1  # stored with each trial; raise it with any change to what is read
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_OBJECT = re.compile(r"""\{\s*["']""")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'((?:[^'\\]|\\.)*)'""")
_FENCE = re.compile(r"^```\w*|```$")
_MARKER = re.compile(r"(?:[-*•+]|(\d{1,4})[.)])\s+")
_NUMBER = re.compile(r"(?<!\S)(\d{1,4})[.)] ")
_WRAPPING = " \t\"'`*_“”‘’[]"  # noqa: RUF001
_REMARK = re.compile(r"[:.)]\s|\s[-–—(]")  # noqa: RUF001
_JOINT = re.compile(r"""["'`*]*(?:\s*[,;/&]\s*(?:and\s+)?|\s+and\s+| +)["'`*]*""")
_SEPARATOR = re.compile(r"[,;] ?(?:and )?| and ")
_IN_A_SENTENCE = re.compile(r"['’]\w| (?!(?:and|or|is|as|because)\b)[a-z]")  # noqa: RUF001
_LABELS = ("discriminator", "name", "choice", "case", "value", "item")


def spoken(reply: str) -> str:
    """The reply without its thinking, whether the block is whole, unopened or unclosed."""
    return reply.rpartition("</think>")[2].partition("<think>")[0]


def read_json(reply: str, items: Sequence[str]) -> list[str] | None:
    """The last `choices` list in the reply, or the reply itself if it is a bare array."""
    text = spoken(reply).strip()
    found = [value["choices"] for value in _objects(text) if "choices" in value]
    choices = found[-1] if found else _array(_FENCE.sub("", text).strip())
    if found and isinstance(choices, str):
        choices = [choices]
    if not isinstance(choices, list):
        return None
    labels = [_label(choice, items) for choice in choices if choice is not None]
    if None in labels:
        return None
    return [_named(label, items) or label for label in labels if label is not None]


def read_plain(reply: str, items: Sequence[str]) -> list[str] | None:
    """The picks in free text: JSON if there is any, else a list, else the items named in prose."""
    text = spoken(reply).strip()
    if text in items:
        return [text]
    if ("{" in text or "[" in text) and (picks := read_json(text, items)) is not None:
        return picks
    lines = [part.strip() for line in text.splitlines() for part in _unrolled(line) if part.strip()]
    return _listed(lines, items) or _separated(lines, items) or _mentioned(text, items) or None


def _objects(text: str) -> Iterator[dict[str, Any]]:
    end = 0
    for match in islice(_OBJECT.finditer(text), 2000):
        if match.start() < end:
            continue
        rest = text[match.start() :]
        for requote in (False, True):
            with suppress(ValueError, RecursionError):
                value, size = _DECODER.raw_decode(_double_quoted(rest) if requote else rest)
                if "choices" in value and not requote:
                    end = match.start() + size
                yield value
                break


def _array(text: str) -> Any:
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return _DECODER.decode(_double_quoted(text))
    return None


def _double_quoted(text: str) -> str:
    """The rail's own examples are in single quotes, so models write them."""
    return _QUOTED.sub(
        lambda m: m[0] if m[1] is None else json.dumps(m[1].replace("\\'", "'")), text[:20_000]
    )


def _label(choice: Any, items: Sequence[str], depth: int = 0) -> str | None:
    """The text of one element: "Q", {"discriminator": "Q"}, {"Q": {}} and their like."""
    if isinstance(choice, bool):
        return json.dumps(choice)
    if isinstance(choice, str):
        return choice
    if not isinstance(choice, dict) or depth > 3:
        return None
    for key in _LABELS:
        if choice.get(key):
            return _label(choice[key], items, depth + 1)
    if len(choice) != 1:
        return None
    [(key, value)] = choice.items()
    in_value = key not in items and isinstance(value, str) and value
    return _label(value if in_value else key, items)


def _named(text: str, items: Sequence[str]) -> str | None:
    """The item that `text` names, bullets, quotes, letter case and a trailing remark aside."""
    if text in items:
        return text
    bare = text.strip()
    if marker := _MARKER.match(bare):
        bare = bare[marker.end() :]
    heads = [bare[: remark.start()] for remark in islice(_REMARK.finditer(bare), 8)]
    for head in (text.strip(), bare, *reversed(heads)):
        for form in (head, head.rstrip(".,;"), head.strip(_WRAPPING + ".,;:")):
            if form in items:
                return form
            alike = [item for item in items if item.casefold() == form.casefold()]
            if len(alike) == 1:
                return alike[0]
    return None


def _unrolled(line: str) -> list[str]:
    """A numbered list written on one line, "Here: 1) 7 2) 19", as the lines it stands for."""
    cuts: list[int] = []
    for marker in _NUMBER.finditer(line):
        if int(marker[1]) == len(cuts) + 1:
            cuts.append(marker.start())
    if len(cuts) < 2:
        return [line]
    return [line[start:end] for start, end in pairwise([0, *cuts, len(line)])]


def _listed(lines: list[str], items: Sequence[str]) -> list[str]:
    """Bulleted or numbered lines. A number is a marker only while the numbers count up from 1."""
    entries, count = [], 0
    for line in lines:
        if not (marker := _MARKER.match(line)):
            continue
        if marker[1] and int(marker[1]) in (1, count + 1):
            count = int(marker[1])
        elif line in items or marker[1] in items:
            entries.append(line if line in items else marker[1])
            continue
        entries.append(line[marker.end() :])
    return [pick for entry in entries for pick in _entry(entry, items) or [entry]]


def _separated(lines: list[str], items: Sequence[str]) -> list[str]:
    """Lines that hold picks and nothing else."""
    entries = [_entry(line, items) for line in lines]
    held = [i for i, entry in enumerate(entries) if entry]
    picks = []
    for line, entry in zip(lines, entries, strict=True):
        # A lone word among the picks is an invented pick; a sentence is a remark.
        lone = held and re.fullmatch(r"\w+", line)
        picks += entry or ([line] if lone else [])
    return picks


def _entry(text: str, items: Sequence[str]) -> list[str]:
    if name := _named(text, items):
        return [name]
    parts = [part.strip(_WRAPPING + ".") for part in _SEPARATOR.split(text) if part.strip()]
    names = [_named(part, items) for part in parts]
    strangers = [part for part, name in zip(parts, names, strict=True) if not name]
    if 2 * len(strangers) >= len(parts) or any(" " in part or not part for part in strangers):
        return []
    return [name or part for part, name in zip(parts, names, strict=True)]


def _mentioned(text: str, items: Sequence[str]) -> list[str]:
    """Items named in sentences. A series ("A, B and C") outranks names that stand alone."""
    runs: list[list[re.Match[str]]] = []
    for mention in _pattern(items).finditer(text):
        word = mention[0] in ("I", "A", "a") or mention[0].isdigit()
        joint = _JOINT.fullmatch(text, runs[-1][-1].end(), mention.start()) if runs else None
        # "I choose", "A little", "3 numbers": a word of the sentence, unless "and" leads to it.
        if word and _IN_A_SENTENCE.match(text, mention.end()) and not (joint and "and" in joint[0]):
            continue
        if joint:
            runs[-1].append(mention)
        else:
            runs.append([mention])
    named = [tuple(_named(m[0], items) or m[0] for m in run) for run in runs]
    series = [run for run in named if len(run) > 1]
    # A reply may quote the whole list before it chooses.
    kept = [run for run in series if run != tuple(items)] or [r for r in named if len(r) == 1]
    return [pick for run in dict.fromkeys(kept or series) for pick in run]


def _pattern(items: Sequence[str]) -> re.Pattern[str]:
    if all(len(item) == 1 and "A" <= item <= "Z" for item in items):
        names = "[A-Z]"  # any letter, so that an invented one is seen
    elif all(item.isdigit() for item in items):
        names = r"\d+"
    else:
        longest_first = sorted(items, key=lambda item: (-len(item), item))
        names = "|".join(
            f"(?i:{re.escape(item)})" if len(item) > 3 else re.escape(item)
            for item in longest_first
        )
    return re.compile(rf"(?<![\w'’])(?<!\w[-.])(?:{names})(?!\w|[-.]\w)")  # noqa: RUF001
