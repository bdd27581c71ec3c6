"""Which paths in a data set's rows may hold a case's prompt, items, right answer and id."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from string import ascii_lowercase
from typing import Any

from listbias.errors import InputError
from listbias.inputs import labelled
from listbias.inputs.arrays import QUOTED_START, parse_nested
from listbias.inputs.build import chats
from listbias.inputs.field_map import Column
from listbias.inputs.guess import names
from listbias.inputs.guess.names import last_name
from listbias.inputs.rows import Row, column_key, columns_of

_TAG = re.compile(r"(?<![a-z])[a-z](?![a-z])|\d+|[a-z]$")
_SAMPLE_SIZE = 50


class Shape:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.file = rows[0].path
        self.sample = [row for row in rows[:: len(rows) // _SAMPLE_SIZE + 1] if not row.fault]
        self.columns = columns_of(rows)
        inner = (path for row in self.sample for path in nested_paths(dict(row.values), 3))
        self.paths = list(dict.fromkeys([*self.columns, *inner]))

    def items(self) -> tuple[Column, Column]:
        """The items, and the column of the right one where it stands apart from the wrong ones."""
        named = [(path,) for path in _matching(names.LIST, self.paths)]
        if choices := named or self.series(names.SERIES):
            if len(choices) > 1:
                flags = " or ".join(Column(paths).flag("items") for paths in choices)
                raise InputError(f"{self.file} has several lists of items. Choose with {flags}.")
            return Column(choices[0]), Column()
        positive = _matching(names.POSITIVE, self.paths)[:1]
        if positive and (negatives := _matching(names.NEGATIVE, self.paths)):
            return Column((*positive, *negatives)), Column()
        right = sorted(_matching(names.RIGHT, self.paths), key=lambda p: last_name(p) == "answer")
        if right and (wrong := _matching(names.WRONG, self.paths)):
            wrong = [path for path in wrong if "best" in path] or wrong
            return Column((right[0], *wrong)), Column((right[0],), "text")
        perhaps = _matching(names.RETRIEVED, self.paths) + _matching(names.PERHAPS_LIST, self.paths)
        lists = filter(self.holds_lists, perhaps)
        return Column(tuple(lists)[:1]), Column()

    def prompt(self, taken: Sequence[str]) -> Column:
        """The question, after any passage that it asks about."""
        texts = self.texts(taken)
        questions = [path for path in texts if last_name(path) in names.QUESTIONS]
        questions.sort(key=lambda path: (path.count("."), names.QUESTIONS.index(last_name(path))))
        question = questions[:1]
        if question == ["instruction"] and "input" in questions:
            question.append("input")
        context = [
            path
            for path in texts
            if names.CONTEXT.fullmatch(last_name(path))
            and not names.ASIDE.fullmatch(path.partition(".")[0])
            # A text that holds the question is the whole example written out, answer and all.
            and not (question and last_name(path) == "text" and self._contains(path, question[0]))
        ]
        return Column((*context, *question))

    def correct(self, taken: Sequence[str], *, classes: bool = False) -> list[Column]:
        """Each column that may hold the right answer. With `classes`, a category may."""
        free = self.unused(taken)
        if flags := self.series(names.WINNER):
            return [Column(flags[0])]
        paths = _matching(names.CORRECT, free) or (_matching(names.CLASS, free) if classes else [])
        # Alone, `labels` is no position: in some sets its 1 says that the first item won.
        paths = paths or [path for path in free if path == "labels" and self.holds_lists(path)]
        if not paths and "model" not in self.columns:  # a model's logged call is no right answer
            paths = list(filter(self._calls_tools, free))
        return [Column((path,)) for path in paths]

    def ids(self) -> list[str]:
        paths = [path for path in self.columns if last_name(path) in names.IDS and "." not in path]
        return sorted(paths, key=lambda path: names.IDS.index(last_name(path)))

    def texts(self, taken: Sequence[str]) -> list[str]:
        """The unused paths that hold no object, whose keys are paths of their own."""
        free = self.unused(taken)
        return [path for path in free if not any(isinstance(v, dict) for v in self.values(path))]

    def lists_options(self, prompt: Column) -> bool:
        """Whether most prompts end with a labelled list."""
        texts = [value for path in prompt.paths[-1:] for value in self.values(path)]
        lists = [labelled.find_list(chats.as_text(chats.turns(v)) or str(v)) for v in texts]
        return 2 * sum(map(bool, lists)) > len(texts)

    def holds_lists(self, path: str) -> bool:
        return any(isinstance(v, list) or QUOTED_START.match(str(v)) for v in self.values(path))

    def unused(self, taken: Sequence[str]) -> list[str]:
        """The paths that are neither in `taken` nor nested within one that is."""
        within = tuple(f"{path}." for path in taken)
        return [path for path in self.paths if not f"{path}.".startswith(within)]

    def series(self, stems: re.Pattern[str]) -> list[tuple[str, ...]]:
        """Columns that differ only in a letter or number, which counts up: sol1, sol2."""
        series: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for path in self.paths:
            parent, _, name = path.rpartition(".")
            for tag in _TAG.finditer(name):
                stem = last_name(name[: tag.start()] + name[tag.end() :])
                if stems.fullmatch(stem) and (stem or (tag[0].isalpha() and not parent)):
                    series[parent, stem][tag[0]] = path
        complete = []
        for tags in series.values():
            numbers = [str(number) for number in range(len(tags) + 1)]
            for order in (ascii_lowercase[: len(tags)], numbers[:-1], numbers[1:]):
                if len(tags) > 1 and set(order) == tags.keys():
                    complete.append(tuple(tags[tag] for tag in order))
        depth = min((paths[0].count(".") for paths in complete), default=0)
        return [paths for paths in complete if paths[0].count(".") == depth]

    def values(self, path: str) -> list[Any]:
        return [parse_nested(row.get(path)) for row in self.sample]

    def _contains(self, outer: str, inner: str) -> bool:
        return all(str(row.get(inner)) in str(row.get(outer)) for row in self.sample)

    def _calls_tools(self, path: str) -> bool:
        return any(turn.calls for value in self.values(path) for turn in chats.turns(value))


def _matching(pattern: re.Pattern[str], paths: Iterable[str]) -> list[str]:
    """The matching paths that are nested least deeply."""
    matches = [path for path in paths if pattern.fullmatch(last_name(path))]
    depth = min((path.count(".") for path in matches), default=0)
    return [path for path in matches if path.count(".") == depth]


def nested_paths(value: Any, depth: int) -> Iterable[str]:
    if depth and isinstance(value := parse_nested(value), dict):
        for key, inner in value.items():
            if (name := column_key(str(key))) and not re.search(r"[].[]", name):
                yield name
                yield from (f"{name}.{path}" for path in nested_paths(inner, depth - 1))
