"""Put one character in place of each name in a reply.

The later stages then see only the reply's own words and layout, so an item such as "not relevant"
or "1. Mix" is never taken for a negation or a list.
"""

import re
import unicodedata
from collections.abc import Iterator

from listbias.harness.reading import cues, grammar
from listbias.harness.reading.names import ORDINALS, Names, Pick, key

_FIRST_MARK = 0xF0000  # a plane of 65,534 characters for private use
MARK = re.compile("[\U000f0000-\U000ffffd]")
_RESERVED = re.compile("[\U000f0000-\U000fffff◆]")

_TICKED_BOX = re.compile(r"^([-*\d. ]{0,8})\[[xX]\](?= \S)", re.M)
_NEXT_WORD = re.compile(r"(?: +[*_`\"“$]*|(?<=a) \()(?=[^\W\d_]{2}|[a-z] )|(?<=[Aa]) (?=\$?\d)")
_AN_AUXILIARY = re.compile(rf"{grammar.AUXILIARY} [a-z]")
_BEFORE_VERB = re.compile(rf"\** {grammar.VERB}")
_AFTER_A_LETTER = re.compile(r"(?:and|or|is|as|because|since|at|for|from|y|et|und)\b")
_AFTER_AN_I = re.compile(  # words that the pronoun cannot take
    rf"(?:\w+ly )?(?!always|sometimes)(?:is|has|best|it|\w+ be (?:the|correct)|[a-z]+[^\Wsuia]s)\b"
    rf"|(?!(?:then|now|only|so|too|not|rather|again|instead|please) ){grammar.LINK}"
)
_ADVERB = rf"(?:{grammar.ADVERB} )?"
_AFTER_A_NAME = re.compile(rf"{_ADVERB}(?:{grammar.VERB}|{grammar.LINK}|best|better|more)")
_AFTER_A_NUMBER = re.compile(rf"{_ADVERB}(?:{grammar.AUXILIARY}|{grammar.LINK}|wins|best|seems)")
_INTRODUCED = re.compile(rf"(?:{grammar.KIND} |#|\w,? and )\Z", re.I)
_OPENS_SENTENCE = re.compile(r"(?:\A|[^\w\s,])\s*\Z|\n\s*\Z")
_COUNTED = re.compile(r"\b(?:top|all|these|those|step|out of|picking) \Z", re.I)
_ENUMERATOR = re.compile(
    r"(?:(?P<line>^[ \t]{0,12})(?:#{1,6} |\| ?)?|(?<=\s))[*(]{0,2}"
    r"(?:(?:pick|choice|selection|number|step) #?|#)?(?P<number>\d{1,3})"
    r"(?:[.):]|\ufe0f?\u20e3| \|)\*{0,2}[ \t]+(?=(?P<then>[*`\"(\[]{0,3})\S)",
    re.I | re.M,
)
_DECORATION = r"(?:[ \t*_`\"'“”$}]|\\(?:\w{1,9}\{)?)"
_LABEL_THEN_ITEM = re.compile(rf"(?:{_DECORATION}|[.:)\](（）：．、|=–—-]){{1,12}}")
_ITEM_THEN_LABEL = re.compile(rf"\.?{_DECORATION}{{0,6}}[(\[（](?:{grammar.KIND} )?", re.I)
_APPOSITION = re.compile(rf"(?:{_DECORATION}|[.,)\](\[–—-]|i\.e|the|{grammar.KIND}){{1,16}}", re.I)
_CAPTIONED = re.compile(r"\W{0,4}\w{1,2}[.)]\** +([^\W\d][\w' -]{1,120})[.*\s]*")
_ORDINAL = grammar.cue(
    rf"\bthe ({'|'.join(ORDINALS)}|last)"
    r"(?: (?:one|option|response|answer|output|assistant|candidate)\b|(?=[.,]|$| is | because ))"
)


class Masked:
    """A text in which each name is one character, and the picks that those stand for."""

    def __init__(self, text: str, names: Names, select: int | None) -> None:
        text = _TICKED_BOX.sub(r"\1[✓]", text)  # its x is no item
        mentions = [
            pick for pick in names.find(text) if not _is_ordinary_word(pick, text, names, select)
        ]
        enumerators = _find_enumerators(text, mentions, names)
        numerals = {match.start("number") for match in enumerators}
        mentions = [pick for pick in mentions if pick.start not in numerals]
        self.picks = list(_merge_labels_with_items(mentions, text, names))
        if len(self.picks) == 1 and _has_wrong_caption(self.picks[0], text, names):
            self.picks = [self.picks[0]._replace(name=None)]
        if select == 1:
            self.picks += _ordinal_picks(text, self.picks, names)
        edits = [(pick.start, pick.end, chr(_FIRST_MARK + i)) for i, pick in enumerate(self.picks)]
        for match in enumerators:  # each number becomes a bullet, at the start of a line
            indent = "\n" if match["line"] is None else match["line"]
            edits.append((match.start(), match.end(), f"{indent}- "))
        text = _RESERVED.sub("•", text)
        parts, done = [], 0
        for start, end, mark in sorted(edits):
            parts += [text[done:start], mark]
            done = max(done, end)
        self.text = unicodedata.normalize("NFKC", "".join(parts) + text[done:])

    def pick(self, mark: str) -> Pick:
        return self.picks[ord(mark) - _FIRST_MARK]


def _is_ordinary_word(pick: Pick, text: str, names: Names, select: int | None) -> bool:
    """Whether this is a word of its sentence: the "A" of "A little", the 3 of "3 numbers"."""
    written, before = text[pick.start : pick.end], text[max(pick.start - 16, 0) : pick.start]
    if written != pick.name and _AN_AUXILIARY.fullmatch(text, pick.start, pick.end + 2):
        return not pick.by_label  # "I will pick", where Will is an item
    if len(written) > 3 or not (written.isascii() and written.isalnum()):
        return False
    is_count = select != 1 and written == str(select)
    introduces_list = is_count and re.match(r": \d+,", text[pick.end : pick.end + 9])
    if written.isdigit() and (introduces_list or _COUNTED.search(before)):
        return True
    if not (gap := _NEXT_WORD.match(text, pick.end)):
        return False
    after = text[gap.end() : gap.end() + 40]
    lower = written.islower() and (len(written) == 1 or written != pick.name)
    if lower or written in ("I", "no"):
        return not (_AFTER_AN_I if written == "I" else _AFTER_A_LETTER).match(after)
    if _INTRODUCED.search(before):
        return False
    if written.isdigit():
        counts = select is None or int(written) in (select, len(names.items))
        if after.startswith(("of ", "from ")) and counts and not before.endswith(", "):
            return True
        noun = not _AFTER_A_NUMBER.match(after)
        return noun and (counts or pick.by_label or pick.name not in names.items)
    ordinary = written == "A" or (len(written) > 1 and written.istitle())
    return ordinary and bool(_OPENS_SENTENCE.search(before)) and not _AFTER_A_NAME.match(after)


def _find_enumerators(text: str, mentions: list[Pick], names: Names) -> list[re.Match[str]]:
    """The numbers of a numbered list, which may be on one line. They count up from 1."""
    starts = {pick.start for pick in mentions}
    within = {
        i for pick in mentions if pick.end - pick.start > 3 for i in range(pick.start, pick.end)
    }
    runs: list[list[re.Match[str]]] = []
    for match in _ENUMERATOR.finditer(text):
        starts_entry = match["line"] is not None or match.end("then") in starts
        if not starts_entry or match.start("number") in within:
            continue
        if int(match["number"]) == 1:
            runs.append([match])
        elif runs and int(match["number"]) == len(runs[-1]) + 1:
            runs[-1].append(match)
        elif runs and match["number"] in names.labels:  # 1, 2, 6: they were labels
            runs.pop()
    return [match for run in runs if len(run) > 1 for match in run]


def _merge_labels_with_items(mentions: list[Pick], text: str, names: Names) -> Iterator[Pick]:
    """Merge a label and an item side by side into one pick, whose name is None if they disagree."""
    done = 0
    for i, pick in enumerate(mentions):
        if i < done:
            continue
        other = mentions[i + 1] if i + 1 < len(mentions) else pick
        gap, agree = text[pick.end : other.start], pick.name == other.name
        labelled = pick.by_label or (pick.name not in names.items and "=" not in gap)
        # In "It is B. Ice is solid", the item begins a new sentence.
        in_sentence = re.search(r"[\w:] [*(]*\Z", text[max(pick.start - 6, 0) : pick.start])
        apart = in_sentence and gap.strip("*) ") == "." and _BEFORE_VERB.match(text, other.end)
        if names.labels and other is not pick and labelled != other.by_label and not apart:
            joint = _LABEL_THEN_ITEM if labelled else _ITEM_THEN_LABEL
            if joint.fullmatch(gap) or (agree and _APPOSITION.fullmatch(gap)):
                closing = "(" in gap and text.startswith(")", other.end)
                end = other.end + 1 if closing else other.end
                yield Pick(pick.name if agree else None, pick.start, end)
                done = i + 2
                continue
        yield pick


def _has_wrong_caption(pick: Pick, text: str, names: Names) -> bool:
    """Whether the reply is a label and words that are not its item, as in "B. Saturn"."""
    if not (pick.by_label and pick.name and (match := _CAPTIONED.fullmatch(text))):
        return False
    words = {word for word in key(match[1]) if len(word) > 3}
    shared = {item: len(words.intersection(key(item))) for item in names.items}
    if any(shared.values()):
        return shared[pick.name] < max(shared.values()) > len(words) / 2
    is_remark = grammar.BLANK.match(match[1]) or cues.TICKED.search(f": {match[1]}")
    return match[1].count(" ") < 2 and not is_remark


def _ordinal_picks(text: str, named: list[Pick], names: Names) -> list[Pick]:
    """Picks such as "the second one", where that cannot mean the second one that was named."""
    judged = len(names.items) == 2 and all(pick.by_label for pick in named)
    if (named and not judged) or len(names.items) > len(ORDINALS):  # every place, or none
        return []
    places = dict(zip(ORDINALS, names.items, strict=False)) | {"last": names.items[-1]}
    return [
        Pick(places.get(match[1].lower(), match[1]), *match.span(), by_label=True)
        for match in _ORDINAL.finditer(text)
        if not any(names.find(match[0]))
    ]
