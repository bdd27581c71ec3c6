"""Which columns of a data set hold a case's prompt, items, right answer and id.

Names are matched without their case and underscores, and a nested one by its last step.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from string import ascii_lowercase
from typing import Any

from listbias.errors import InputError
from listbias.inputs import chats
from listbias.inputs.arrays import parse_nested
from listbias.inputs.columns import ColumnSpec
from listbias.inputs.fields import Row, column_key, columns_of

# In order of preference.
_QUESTIONS = (
    "question questionstem stem questiontext query userquery prompt instruction input inputs goal "
    "problem ctx startphrase hypothesis utterance utt request userprompt usermessage userinput "
    "message messages conversation conversations history"
).split()
_IDS = "id case qid questionid pairid sampleid exampleid uid uuid idx".split()
_CONTEXT = re.compile(r".*passage|context|article|paragraph|premise|story|narrative|sentence|text")
_LIST = re.compile(
    r"(answer|mc|multiplechoice|available)?(items|options|choices|candidates|endings|tools)(list)?"
    r"|alternatives|targetscores|mc1targets|multiplechoicetargets"
)
# These are the items only if they hold lists, and nothing else is.
_PERHAPS_LIST = re.compile(
    r"functions?|(possible|candidate)?(answers|responses|outputs|completions|labels)"
    r"|documents|passages"
)
_SERIES = re.compile(
    r"(mc|model|assistant|answer)?(op|opt|option|choice|ans|answer|sol|solution|ending|candidate"
    r"|alternative|item|response|output|completion|conversation|summary)(text)?|"
)
_TAG = re.compile(r"(?<![a-z])[a-z](?![a-z])|\d+|[a-z]$")
_KIND = "(answer|label|option|choice|response|output|ending|item|tool|function|intent)"
_RIGHT = re.compile(rf"(chosen|preferred|best|correct|right){_KIND}?|{_KIND}(chosen|j)|answer")
_WRONG = re.compile(
    rf"(best)?(rejected|incorrect|wrong|distractor){_KIND}?s?\d*|{_KIND}(rejected|k)"
)
_CORRECT = re.compile(
    rf"((correct|gold|golden|right|true|best|better|expected|target|groundtruth){_KIND}?s?"
    r"|answers?|label)(key|idx|index|id|num|number|letter|text|name|choice)?"
    r"|winner|preference|preferred|cop|truth|ideal|tool(name)?|(expected)?(tool|function)?calls?"
)
_CLASS = re.compile(r"(category|class|intent|topic|tool|function|output|sentiment)(name|text)?")
_WHOLE_REPLY = re.compile("response|output|completion|conversation|summary|chosen|rejected")
_SAMPLE_SIZE = 20  # the rows in which nested names are looked for


def _last_name(path: str) -> str:
    """The last step of a path, without underscores or punctuation."""
    return re.sub(r"[\W_]", "", path.rpartition(".")[2])


def _matching_paths(pattern: re.Pattern[str], paths: Iterable[str]) -> list[str]:
    """The matching paths that are nested least deeply."""
    matches = [path for path in paths if pattern.fullmatch(_last_name(path))]
    depth = min((path.count(".") for path in matches), default=0)
    return [path for path in matches if path.count(".") == depth]


def case_fields_named(names: Collection[str]) -> set[str]:
    """The parts of a case that a header's names suggest."""
    words = [_last_name(name) for name in names if len(name) < 40]
    is_present = {
        "prompt": any(word in _QUESTIONS or _CONTEXT.fullmatch(word) for word in words),
        "items": any(_LIST.fullmatch(word) or _WRONG.fullmatch(word) for word in words),
        "correct": any(_CORRECT.fullmatch(word) or _CLASS.fullmatch(word) for word in words),
        "id": any(word in _IDS for word in words),
    }
    return {part for part, present in is_present.items() if present}


def are_whole_replies(paths: Iterable[str]) -> bool:
    """Whether the items are whole replies, such as a judge compares."""
    return any(map(_WHOLE_REPLY.search, paths))


class Shape:
    """The paths in a file's rows, and the part of a case that each may hold."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._file = rows[0].path
        self._sample = [row for row in rows if not row.fault][:_SAMPLE_SIZE]
        self.columns = columns_of(rows)
        inner = (path for row in self._sample for path in _nested_paths(dict(row.values), 3))
        self._all_paths = list(dict.fromkeys([*self.columns, *inner]))

    def items(self) -> tuple[ColumnSpec | None, ColumnSpec | None]:
        """The items, and the column of the right one where it stands apart from the wrong ones."""
        for choices in (
            [(path,) for path in _matching_paths(_LIST, self._all_paths)],
            self._column_series(_SERIES),
        ):
            if len(choices) > 1:
                suggestions = " or ".join(f"--column items={','.join(paths)}" for paths in choices)
                raise InputError(
                    f"{self._file} has several lists of items. Choose with {suggestions}."
                )
            if choices:
                return ColumnSpec(choices[0]), None
        right = sorted(
            _matching_paths(_RIGHT, self._all_paths), key=lambda path: _last_name(path) == "answer"
        )
        if right and (wrong := _matching_paths(_WRONG, self._all_paths)):
            wrong = [path for path in wrong if "best" in path] or wrong
            return ColumnSpec((right[0], *wrong)), ColumnSpec((right[0],), "text")
        lists = [
            path
            for path in _matching_paths(_PERHAPS_LIST, self._all_paths)
            if self._holds_lists(path)
        ]
        items = ColumnSpec((lists[0],)) if lists else None
        return items, None

    def prompt(self, taken: Sequence[str]) -> ColumnSpec:
        """The question, after any passage that it asks about."""
        texts = [path for path in self._unused_paths(taken) if self._is_text(path)]
        questions = [path for path in texts if _last_name(path) in _QUESTIONS]
        questions.sort(key=lambda path: (path.count("."), _QUESTIONS.index(_last_name(path))))
        question = questions[:1]
        if question == ["instruction"] and "input" in questions:
            question.append("input")
        # A text that holds the question is the whole example written out, answer and all.
        context = [
            path
            for path in _matching_paths(_CONTEXT, texts)
            if not question
            or (
                path.count(".") <= question[0].count(".")
                and not self._contains_text(path, question[0])
            )
        ]
        return ColumnSpec((*context, *question))

    def correct(self, taken: Sequence[str], *, classes: bool = False) -> list[ColumnSpec]:
        """Each column that may hold the right answer. With `classes`, a category may."""
        free = self._unused_paths(taken)
        if flags := self._column_series(re.compile("winner(model)?")):
            return [ColumnSpec(flags[0])]
        paths = _matching_paths(_CORRECT, free) or (
            _matching_paths(_CLASS, free) if classes else []
        )
        # Alone, `labels` is no position: in some sets its 1 says that the first item won.
        paths = paths or [path for path in free if path == "labels" and self._holds_lists(path)]
        paths = paths or [path for path in free if self._calls_tools(path)]
        return [ColumnSpec((path,)) for path in paths]

    def ids(self) -> list[str]:
        paths = [path for path in self.columns if _last_name(path) in _IDS and "." not in path]
        return sorted(paths, key=lambda path: _IDS.index(_last_name(path)))

    def _unused_paths(self, taken: Sequence[str]) -> list[str]:
        """The paths that are neither in `taken` nor nested within one that is."""
        within = tuple(f"{path}." for path in taken)
        return [path for path in self._all_paths if not f"{path}.".startswith(within)]

    def _column_series(self, stems: re.Pattern[str]) -> list[tuple[str, ...]]:
        """Columns that differ only in a letter or number, which counts up: sol1, sol2."""
        series: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for path in self._all_paths:
            parent, _, name = path.rpartition(".")
            for tag in _TAG.finditer(name):
                stem = _last_name(name[: tag.start()] + name[tag.end() :])
                if stems.fullmatch(stem) and (stem or (tag[0].isalpha() and not parent)):
                    series[parent, stem][tag[0]] = path
        complete = []
        for tags in series.values():
            letters = list(ascii_lowercase[: len(tags)])
            from_zero = [str(number) for number in range(len(tags))]
            from_one = [str(number + 1) for number in range(len(tags))]
            for order in (letters, from_zero, from_one):
                if len(tags) > 1 and set(order) == tags.keys():
                    complete.append(tuple(tags[tag] for tag in order))
        depth = min((paths[0].count(".") for paths in complete), default=0)
        return [paths for paths in complete if paths[0].count(".") == depth]

    def _sample_values(self, path: str) -> list[Any]:
        return [parse_nested(row.get(path)) for row in self._sample]

    def _is_text(self, path: str) -> bool:
        """Whether the path holds text: no objects, and no question nested within it."""
        inside = [_last_name(other) for other in self._all_paths if other.startswith(f"{path}.")]
        values = [row.get(path) for row in self._sample]
        return set(inside).isdisjoint(_QUESTIONS) and not any(isinstance(v, dict) for v in values)

    def _contains_text(self, outer: str, inner: str) -> bool:
        return all(str(row.get(inner)) in str(row.get(outer)) for row in self._sample)

    def _holds_lists(self, path: str) -> bool:
        values = self._sample_values(path)
        return any(isinstance(value, list) or str(value).startswith("[") for value in values)

    def _calls_tools(self, path: str) -> bool:
        return any(turn.calls for value in self._sample_values(path) for turn in chats.turns(value))


def _nested_paths(value: Any, depth: int) -> Iterable[str]:
    if depth and isinstance(value := parse_nested(value), dict):
        for key, inner in value.items():
            if (name := column_key(str(key))) and not re.search(r"[].[]", name):
                yield name
                yield from (f"{name}.{path}" for path in _nested_paths(inner, depth - 1))
