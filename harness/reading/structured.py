"""Find the answer in a reply's JSON."""

import re
from typing import NamedTuple

from listbias.harness.reading import cues, layout, lists, prose
from listbias.harness.reading.mentions import Masked
from listbias.harness.reading.names import Names, Pick
from listbias.harness.reading.values import Found, Text, Value, scan

_ANSWER = re.compile(
    r"(?:(?:final|my|best|top|correct|selected|chosen|preferred|better)[ _]?\w*"
    r"|choices?|answers?|selections?|picks?|picked|winner|verdict|decision|results?)",
    re.I,
)
_RANK = re.compile(r"(?:choice|pick|selection)?[ _]?\d+|first|second|third", re.I)
_NAME = "discriminator name choice case value item label tool option id".split()
_FLAG = re.compile(r"(?:is_?)?(?:selected|chosen|picked|correct|included?|status|verdict)", re.I)
_NOT_A_PICK = re.compile(
    r"reason|expla|rational|thought|think|analy|score|confiden|why|note|comment|count|error|option"
    r"|candidate|input|enum|available|unselected|index|indices|position|example",
    re.I,
)
_NO = ("false", "rejected", "wrong", "incorrect", "not selected")
_LIMIT = 500  # values in a reply, or elements in one beyond a copy of the list


class Answer(NamedTuple):
    picks: list[Pick] | None  # None: there is an answer, and it cannot be read
    start: int
    end: int


def answer(text: str, names: Names, select: int | None, arrays: bool = True) -> Answer | None:
    """The last object that holds an answer, or else an array that stands apart from the prose."""
    if text.lstrip().startswith('"{'):  # encoded twice
        match next(scan(f"[{text}]"), Found(None, 0, 0)).value:
            case [Text() as inner]:
                return Answer(_Reader(names, select, text).picks(inner), 0, len(text))
    reader, values = _Reader(names, select, text), list(scan(text))
    unfinished = text[values.pop().start :].strip() if values and values[-1].value is None else ""
    answers = []
    for value, start, end in values[-_LIMIT:]:
        if not cues.EXAMPLE.search(_lead(text, start)) and (fields := reader.fields(value)):
            redrafted = unfinished.startswith("{") and not text.startswith(unfinished, start)
            answers.append(Answer(None if redrafted else reader.agreed(fields), start, end))
    if answers:
        return _standing([a for a in answers if not reader.echoes(a.picks)] or answers, text)
    for value, start, end in values[-1:]:
        before, after = text[:start].strip(), text[end:].strip()
        alone = before in ("", "```", "```json") and after in ("", "```")
        apart = before.endswith((":", "```", "```json")) or text[:start].endswith("\n")
        if isinstance(value, list) and (alone or (arrays and apart and not unfinished)):
            return Answer(reader.picks(value), start, end)
    return None


def _lead(text: str, start: int) -> str:
    """The sentence that leads into a value."""
    return re.split(r"[.!?]\s+(?=[A-Z])|[}\]]", text[max(start - 120, 0) : start])[-1]


def _standing(answers: list[Answer], text: str) -> Answer:
    """The last answer, unless the text offers it beside another instead of in its place."""
    last = answers[-1]
    names = {pick.name for pick in last.picks or ()}
    others = [each for each in answers if {pick.name for pick in each.picks or ()} != names]
    if not others:
        return last
    between = text[others[-1].end : last.start]
    drafts = not re.search(r"\w", re.sub(r"```\w*", "", _lead(text, others[-1].start) + between))
    replaces = cues.SUPERSEDES.search(between) and not cues.SUPPOSES.search(_lead(text, last.start))
    return last if drafts or replaces else last._replace(picks=None)


class _Reader:
    def __init__(self, names: Names, select: int | None, text: str) -> None:
        self.names, self.select, self.text = names, select, text

    def fields(self, value: Value) -> list[Value]:
        """The parts of an object that give its answer: by their key, or else by naming items."""
        if isinstance(value, list):
            objects = [each for each in value if isinstance(each, dict)]
            return self._keyed(objects[-1], "choices") if objects else []
        if not isinstance(value, dict):
            return []
        if len(value) > 1 and all(_RANK.fullmatch(key.text) for key in value):
            return [list(value.values())] if all(map(self._listed, value.values())) else []
        if keyed := self._keyed(value):
            return keyed
        call = {key.text: part for key, part in value.items()}
        arguments = call.get("arguments", call.get("parameters"))
        if "name" in call and arguments is not None:
            return [call["name"] if self._listed(call["name"]) else arguments]
        if value and all(self._listed(key) and _flag(v) is not None for key, v in value.items()):
            return [[key for key, flag in value.items() if _flag(flag)]]
        return [
            part
            for key, part in value.items()
            if _may_pick(key) and not isinstance(part, dict) and self._listed(part)
        ]

    def _keyed(self, value: dict[Text, Value], only: str | None = None) -> list[Value]:
        keyed = [
            part
            for key, part in value.items()
            if (key.text == only if only else _ANSWER.fullmatch(key.text) and _may_pick(key))
            and not (isinstance(part, dict) and self._keyed(part))
            and not (_FLAG.fullmatch(key.text) and _flag(part) is not None)
        ]
        inner = (part for key, part in value.items() if isinstance(part, dict) and _may_pick(key))
        return keyed or [field for part in inner for field in self._keyed(part, only)]

    def _listed(self, value: Value) -> bool:
        if isinstance(value, list):
            return any(map(self._listed, value[:3]))
        named = self._element(value) if isinstance(value, dict) else value
        return isinstance(named, Text) and (
            named.text in self.names.items or named.text in self.names.labels
        )

    def echoes(self, picks: list[Pick] | None) -> bool:
        whole = {pick.name for pick in picks or ()} == set(self.names.items)
        return whole and self.select not in (None, len(self.names.items))

    def agreed(self, fields: list[Value]) -> list[Pick] | None:
        """The picks of the fields, which must agree once a copy of the list is set aside."""
        readings = [self.picks(field) for field in fields[:10]]
        own = [reading for reading in readings if reading and not self.echoes(reading)] or readings
        different = {tuple(pick.name for pick in reading or ()) for reading in own}
        return own[0] if len(different) == 1 else None

    def picks(self, value: Value) -> list[Pick] | None:
        if isinstance(value, Text) and not self._listed(value) and value.text[:1] in "[{":
            inner = answer(value.text, self.names, self.select)  # encoded twice
            if inner and inner.picks is not None:
                return [self._placed(pick, value) for pick in inner.picks]
            return None
        if isinstance(value, dict) and not self._element(value):
            return self.agreed(fields) if (fields := self.fields(value)) else None
        if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
            return self.picks(value[0])
        elements = value if isinstance(value, list) else [value]
        if value is None or len(elements) > _LIMIT + len(self.names.items):
            return None
        picks: list[Pick] = []
        for element in filter(_wanted, elements):
            if not (named := self._element(element)):
                return None
            picks += self._named(named, alone=value is element)
        return None if any(pick.name is None for pick in picks) else picks

    def _element(self, value: Value) -> Text | None:
        """The text of one element: "Q", {"discriminator": "Q"}, {"Q": {}} and their like."""
        if not isinstance(value, dict):
            return value if isinstance(value, Text) else None
        parts = {key.text: part for key, part in value.items() if part and _may_name(key)}
        listed = [p for p in parts.values() if isinstance(p, Text) and self._listed(p)]
        if len({self.names.labels.get(part.text, part.text) for part in listed}) > 1:
            return None
        if listed:
            return listed[0]
        for name in _NAME:
            if name in parts:
                return self._element(parts[name])
        if len(value) != 1:
            return None
        [(key, part)] = value.items()
        return part if isinstance(part, Text) and part.text and not self._listed(key) else key

    def _named(self, value: Text, alone: bool) -> list[Pick]:
        text, start = value
        if text in self.names.items and text not in self.names.labels:
            return [Pick(text, start, start)]
        picks: tuple[Pick, ...] | None = None
        if alone:
            picks = prose.answer(text, self.names, self.select)
        elif len(text) <= prose.LIMIT:
            lines = list(layout.lines(Masked(text, self.names, None)))
            if len(lines) == 1 and not cues.CROSSED.search(lines[0].text):
                picks = lists.head(lines[0])
        if picks:
            return [self._placed(pick, value) for pick in picks]
        code = text.isidentifier() and self.text[start - 1] not in "\"'“"
        return [Pick(None if alone and (code or text.count(" ") > 2) else text, start, start)]

    def _placed(self, pick: Pick, within: Text) -> Pick:
        """A pick in a string, at its place in the reply, where escapes may have moved it on."""
        written = within.text[pick.start : max(pick.end, pick.start + 1)]
        start = self.text.find(written, within.start + pick.start, within.start + 2 * pick.end + 9)
        return pick._replace(start=max(start, within.start))


def _may_name(key: Text) -> bool:
    return key.text in _NAME or (key.text != "rank" and _may_pick(key))


def _may_pick(key: Text) -> bool:
    words = key.text[:80].replace("_", " ")
    if _ANSWER.fullmatch(key.text):
        return not _NOT_A_PICK.search(words.replace("option", ""))
    return not (_NOT_A_PICK.search(words) or cues.REJECTS.search(words) or cues.ASIDE.search(words))


def _flag(value: Value) -> bool | None:
    text = value.text.lower() if isinstance(value, Text) else ""
    return {"true": True, "yes": True, "false": False, "no": False}.get(text)


def _wanted(element: Value) -> bool:
    """Not null, and not marked {"selected": false} or {"Q": false}."""
    if not isinstance(element, dict):
        return element is not None
    flags = [
        part for key, part in element.items() if len(element) == 1 or _FLAG.fullmatch(key.text)
    ]
    return not any(isinstance(flag, Text) and flag.text.lower() in _NO for flag in flags)
