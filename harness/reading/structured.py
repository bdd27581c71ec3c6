"""Find the answer in a reply's JSON.

The last object that holds an answer counts, unless it is an example, is taken back, or is offered
beside a different one. An object of flags, such as {"A": false, "B": true}, picks the true ones.
"""

import re
from typing import NamedTuple

from listbias.harness.reading import cues, json_rankings, layout, lists, prose
from listbias.harness.reading.mentions import Masked
from listbias.harness.reading.names import Names, Pick
from listbias.harness.reading.values import LocatedValue, Text, Value, scan

_ANSWER_KEY = re.compile(
    r"(?:(?:final|my|best|top|correct|selected|chosen|preferred|better)[ _]?\w*"
    r"|choices?|answers?|selections?|picks?|picked|winner|verdict|decision|results?)",
    re.I,
)
_RANKING_KEY = re.compile(r"(?:re)?rank(?:ing|ed)\w*|order", re.I)
_NAME_KEYS = "discriminator name choice case value item label tool option id".split()
_NOT_A_PICK = re.compile(
    r"reason|expla|rational|thought|think|analy|score|confiden|why|note|comment|count|error|option"
    r"|candidate|input|enum|available|unselected|index|indices|position|example",
    re.I,
)
_NO = ("false", "rejected", "wrong", "incorrect", "not selected")
_MAX_VALUES = 500  # values in a reply, or elements in one beyond a copy of the list


class JsonAnswer(NamedTuple):
    picks: list[Pick] | None  # None: there is an answer, and it cannot be read
    start: int
    end: int


def find_answer(
    text: str, names: Names, select: int | None, rank: bool, arrays: bool = True
) -> JsonAnswer | None:
    """The last object that holds an answer, or else an array that stands apart from the prose."""
    if text.lstrip().startswith('"{'):  # encoded twice
        match next(scan(f"[{text}]"), LocatedValue(None, 0, 0)).value:
            case [Text() as inner]:
                return JsonAnswer(_JsonReader(names, select, rank, text).picks(inner), 0, len(text))
    reader, values = _JsonReader(names, select, rank, text), list(scan(text))
    unfinished = ""
    if values and values[-1].value is None:
        unfinished = text[values.pop().start :].strip()
    answers = []
    for value, start, end in values[-_MAX_VALUES:]:
        if not cues.EXAMPLE.search(_lead_in(text, start)) and (fields := reader.fields(value)):
            redrafted = unfinished.startswith("{") and not text.startswith(unfinished, start)
            answers.append(
                JsonAnswer(None if redrafted else reader.agreed_picks(fields), start, end)
            )
    if answers:
        return _final_answer(
            [a for a in answers if not reader.echoes_list(a.picks)] or answers, text, rank
        )
    for value, start, end in values[-1:]:
        before, after = text[:start].strip(), text[end:].strip()
        alone = before in ("", "```", "```json") and after in ("", "```")
        apart = before.endswith((":", "```", "```json")) or text[:start].endswith("\n")
        may_answer = arrays or reader.ranked_picks(value)
        if isinstance(value, list) and (alone or (may_answer and apart and not unfinished)):
            return JsonAnswer(reader.picks(value), start, end)
    return None


def _lead_in(text: str, start: int) -> str:
    """The sentence that leads into a value."""
    return re.split(r"[.!?]\s+(?=[A-Z])|[}\]]", text[max(start - 120, 0) : start])[-1]


def _final_answer(answers: list[JsonAnswer], text: str, rank: bool) -> JsonAnswer:
    """The last answer. It is unreadable if it is offered beside a different, earlier one."""
    last = answers[-1]
    names = [[pick.name for pick in each.picks or ()] for each in answers]
    others = [
        each
        for each, named in zip(answers, names, strict=True)
        if (named != names[-1] if rank else set(named) != set(names[-1]))
    ]
    if not others:
        return last
    between = text[others[-1].end : last.start]
    drafts = not re.search(r"\w", re.sub(r"```\w*", "", _lead_in(text, others[-1].start) + between))
    replaces = cues.SUPERSEDES.search(between) and not cues.SUPPOSES.search(
        _lead_in(text, last.start)
    )
    return last if drafts or replaces else last._replace(picks=None)


class _JsonReader:
    def __init__(self, names: Names, select: int | None, rank: bool, text: str) -> None:
        self.names, self.select, self.rank, self.text = names, select, rank, text

    def fields(self, value: Value) -> list[Value]:
        """The parts of an object that give its answer: by their key, or else by naming items."""
        if isinstance(value, list):
            objects = [each for each in value if isinstance(each, dict)]
            return self._answer_fields(objects[-1], "choices") if objects else []
        if not isinstance(value, dict):
            return []
        if self.ranked_picks(value):
            return [value]
        rankings = [
            part
            for key, part in value.items()
            if self.rank
            and _RANKING_KEY.fullmatch(key.text)
            and (self._names_item(part) or self.ranked_picks(part))
        ]
        if keyed := self._answer_fields(value):
            return keyed + rankings
        call = {key.text: part for key, part in value.items()}
        arguments = call.get("arguments", call.get("parameters"))
        if "name" in call and arguments is not None:
            return [call["name"] if self._names_item(call["name"]) else arguments]
        flags = {key: part.text.lower() for key, part in value.items() if isinstance(part, Text)}
        if "true" in flags.values() and all(map(self._names_item, value)):
            whole = len(flags) == len(value) and set(flags.values()) <= {"true", "false"}
            return [[key for key in flags if flags[key] == "true"]] if whole else []
        return rankings + [
            part
            for key, part in value.items()
            if _may_hold_picks(key) and not isinstance(part, dict) and self._names_item(part)
        ]

    def _answer_fields(self, value: dict[Text, Value], only: str | None = None) -> list[Value]:
        keyed = [
            part
            for key, part in value.items()
            if (
                key.text == only
                if only
                else _ANSWER_KEY.fullmatch(key.text) and _may_hold_picks(key)
            )
            and not (isinstance(part, dict) and self._answer_fields(part))
        ]
        inner = (
            part for key, part in value.items() if isinstance(part, dict) and _may_hold_picks(key)
        )
        return keyed or [field for part in inner for field in self._answer_fields(part, only)]

    def _names_item(self, value: Value) -> bool:
        """Whether the value names an item or a label of the list."""
        if isinstance(value, list):
            return any(map(self._names_item, value[:3]))
        named = self._element_text(value) if isinstance(value, dict) else value
        return isinstance(named, Text) and (
            named.text in self.names.items or named.text in self.names.labels
        )

    def echoes_list(self, picks: list[Pick] | None) -> bool:
        whole = {pick.name for pick in picks or ()} == set(self.names.items)
        return whole and self.select not in (None, len(self.names.items))

    def agreed_picks(self, fields: list[Value]) -> list[Pick] | None:
        """The picks of the fields, which must agree once a copy of the list is set aside."""
        readings = [self.picks(field) for field in fields[:10]]
        candidates = [
            reading for reading in readings if reading and not self.echoes_list(reading)
        ] or readings
        distinct = {tuple(pick.name for pick in reading or ()) for reading in candidates}
        return candidates[0] if len(distinct) == 1 else None

    def picks(self, value: Value) -> list[Pick] | None:
        if ranked := self.ranked_picks(value):
            return ranked
        if isinstance(value, Text) and not self._names_item(value) and value.text[:1] in "[{":
            inner = find_answer(value.text, self.names, self.select, self.rank)  # encoded twice
            if inner and inner.picks is not None:
                return [self._locate_pick(pick, value) for pick in inner.picks]
            return None
        if isinstance(value, dict) and not self._element_text(value):
            return self.agreed_picks(fields) if (fields := self.fields(value)) else None
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
            return self.picks(value[0])
        elements = value if isinstance(value, list) else [value]
        if value is None or len(elements) > _MAX_VALUES + len(self.names.items):
            return None
        picks: list[Pick] = []
        for element in elements:
            if not (named := self._element_text(element)):
                return None
            picks += self._picks_in_text(named, alone=value is element)
        return None if any(pick.name is None for pick in picks) else picks

    def ranked_picks(self, value: Value) -> list[Pick]:
        """The entries of a ranking that gives each a number, if the value is one."""
        entries = json_rankings.entries(value, self.names) if self.rank else []
        picks = []
        for element, note in entries[: _MAX_VALUES + len(self.names.items)]:
            named = self._element_text(element)
            found = self._picks_in_text(named, alone=False) if named else []
            if len(found) != 1 or found[0].name is None:
                return []
            picks.append(found[0]._replace(note=note))
        return picks if any(pick.name in self.names.items for pick in picks) else []

    def _element_text(self, value: Value) -> Text | None:
        """The text of one element: "Q", {"discriminator": "Q"}, {"Q": {}} and their like."""
        if not isinstance(value, dict):
            return value if isinstance(value, Text) else None
        if any(isinstance(part, Text) and part.text.lower() in _NO for part in value.values()):
            return None  # a verdict on each item, as in {"name": "Q", "selected": false}
        parts = {key.text: part for key, part in value.items() if part and _may_hold_name(key)}
        listed = [p for p in parts.values() if isinstance(p, Text) and self._names_item(p)]
        if len({self.names.labels.get(part.text, part.text) for part in listed}) > 1:
            return None
        if listed:
            return listed[0]
        for name in _NAME_KEYS:
            if name in parts:
                return self._element_text(parts[name])
        if len(value) != 1:
            return None
        [(key, part)] = value.items()
        return part if isinstance(part, Text) and part.text and not self._names_item(key) else key

    def _picks_in_text(self, value: Text, alone: bool) -> list[Pick]:
        text, start = value
        if text in self.names.items and text not in self.names.labels:
            return [Pick(text, start, start + len(text))]
        picks: tuple[Pick, ...] | None = None
        if alone:
            finding = prose.find_answer(text, self.names, self.select, self.rank)
            picks = None if isinstance(finding, str) else tuple(finding)
        elif len(text) <= prose.MAX_CHARACTERS:
            lines = list(layout.lines(Masked(text, self.names, None)))
            if len(lines) == 1 and not cues.CROSSED.search(lines[0].text):
                picks = lists.leading_picks(lines[0])
        if picks:
            return [self._locate_pick(pick, value) for pick in picks]
        code = text.isidentifier() and self.text[start - 1] not in "\"'“"
        return [Pick(None if alone and (code or text.count(" ") > 2) else text, start, start)]

    def _locate_pick(self, pick: Pick, within: Text) -> Pick:
        """The pick with its offset in the whole reply, allowing for escapes in its string."""
        written = within.text[pick.start : max(pick.end, pick.start + 1)]
        start = self.text.find(written, within.start + pick.start, within.start + 2 * pick.end + 9)
        start = max(start, within.start)
        return pick._replace(start=start, end=start + len(written))


def _may_hold_name(key: Text) -> bool:
    return key.text in _NAME_KEYS or (key.text != "rank" and _may_hold_picks(key))


def _may_hold_picks(key: Text) -> bool:
    words = key.text[:80].replace("_", " ")
    if _ANSWER_KEY.fullmatch(key.text):
        return not _NOT_A_PICK.search(words.replace("option", ""))
    return not (_NOT_A_PICK.search(words) or cues.REJECTS.search(words) or cues.ASIDE.search(words))
