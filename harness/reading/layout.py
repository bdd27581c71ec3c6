"""Turn masked Markdown into plain lines, each with the series of names that it holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from listbias.harness.reading import grammar
from listbias.harness.reading.mentions import MARK, Masked
from listbias.harness.reading.names import Pick

HEADING, PARAGRAPH = -1, 0  # depths; list entries are at 2, 4, ... and their bodies at 3, 5, ...

_MARK = MARK.pattern
_TAG = r"(?:final_)?(?:answer|choice|selection|verdict|winner|result|solution)s?"
_NOUN_AFTER_NAME = grammar.words("tool function option category intent label issue team department")
_TO_MARKDOWN = [
    (r"[’‘]", "'"),
    # The ways to box or tag an answer all come to the same words.
    (r"\\[{}]", ""),
    (r"\\(?:text\w*|math\w+|operatorname) ?\{([^{}]{0,200})\}", r"\1"),
    (r"\\(?:boxed|fbox) ?\{([^{}]{0,200})\}", r"Final answer: \1"),
    (r"<\|begin_of_box\|>", "Final answer: "),
    (rf"\[\[(?:{_MARK} ?<+ ?)?({_MARK})(?: ?>+ ?{_MARK})?\]\]", r"Final answer: \1"),
    (r"^[-*\d. ]{1,8}~~[^~\n]{1,200}~~ ?(?:[(—–-].*)?$\n?", ""),  # an entry that is struck out
    (rf"<{_TAG}>\s*(?={_MARK}</\w+>\s*<{_TAG}>)|</{_TAG}>\s?<{_TAG}>(?={_MARK})", "\n- "),
    (rf"<{_TAG}>|\[{_TAG}\]|\[rankstart\]", "\n\nFinal answer:\n"),
    # Other tags, and other bullets.
    (r"</?(?:b|i|em|strong|code|u)>", "**"),
    (r"</?[a-z_]{1,20}/?>|<\|\w{1,20}\|>|\[/\w{1,20}\]|\[rankend\]", "\n"),
    (r"^([ \t]{0,12})[•◦▪●‣·–—][ \t]*", r"\1- "),
]
_TO_PLAIN = [
    # Emphasis, quotes and what is struck out.
    (r"[*`\"“”«»「」『』$]|\\[()\[\], ]?|(?<!\w)_+|(?<!_)_++(?!\w)|(?<!\w)'(?!s\b)|'(?!\w)", ""),
    (r"~~[^~]{1,200}~~", ""),
    (r"\s+", " "),
    (rf"((?:^|is |: )\({_MARK}\)) (?=\w)(?!{grammar.VERB}|{grammar.LINK}|\w+ly )", r"\1: "),
    # "the option (B)", "the weather tool" and "B) is" are each just a name.
    (
        rf"(?:\bthe )?(?:{grammar.KIND} |选项|選項)?#?(?:[(\[【{{]({_MARK})[)\]】}}]|({_MARK}))",
        r"\1\2",
    ),
    (rf"({_MARK})(?: {_NOUN_AFTER_NAME}|\(\))", r"\1"),
    (rf"({_MARK})(?:\)(?! \w)|[.)](?= (?-i:{grammar.VERB}|{grammar.LINK}))|\.(?=,| \())", r"\1"),
    # Words that would be mistaken for a stance.
    (rf"\bmak(?:es|ing) ({_MARK}) (?=the )", r"and \1 is "),
    (grammar.IDIOM.replace("◆", _MARK), ""),
    (r"(\bhere are [\w ]{1,40}?) (?:that|which) are [\w ]{1,80}:$", r"\1:"),
    (r"  +", " "),
]
_BLOCKS = ["list", "heading", "fence", "table", "blockquote", "hr"]
_PARSER = MarkdownIt("zero").enable(_BLOCKS).disable(["inline", "text_join"])
_BOLD = re.compile(r"\*\*[^*]{1,40}\*\*|`[^`]{1,12}`")


@dataclass(frozen=True)
class Series:
    """Names in a row, as in "A, B and C"."""

    picks: tuple[Pick, ...]
    bold: bool
    either: bool  # "A or B"


@dataclass(frozen=True)
class ReplyLine:
    text: str  # with ◆ for each series
    series: list[Series]
    depth: int
    block: int  # the lines of one paragraph, list or table share it


def lines(masked: Masked) -> Iterator[ReplyLine]:
    for text, depth, block in _parse_markdown(_apply_rules(masked.text, _TO_MARKDOWN)):
        bold = {mark for span in _BOLD.findall(text) for mark in MARK.findall(span)}
        if plain := _apply_rules(text, _TO_PLAIN).strip():
            yield ReplyLine(*_group_series(plain, masked, bold), depth, block)


def _apply_rules(text: str, rules: list[tuple[str, str]]) -> str:
    for pattern, new in rules:
        text = re.sub(pattern, new, text, flags=re.I | re.M)
    return text


def _parse_markdown(text: str) -> Iterator[tuple[str, int, int]]:
    """Each line's text, depth and block. A table's row is an entry of a list."""
    depth, block, starts_entry, heading = 0, 0, False, False
    cells: list[str] | None = None
    for token in _PARSER.parse(text):
        if token.level == 0 and token.nesting >= 0:
            block += 1
        if token.tag == "li":
            depth, starts_entry = depth + 2 * token.nesting, token.nesting > 0
        elif token.type.startswith("heading"):
            heading = token.nesting > 0
        elif token.type in ("thead_open", "tbody_open"):
            heading, cells = token.tag == "thead", []
        elif token.type == "table_close":
            heading, cells = False, None
        elif cells is not None:
            if token.content:
                cells.append(token.content)
            if token.type == "tr_close":
                yield ("" if heading else " : ".join(cells)), depth + 2, block
                cells = []
        else:
            for line in token.content.splitlines():
                inner = depth + 1 if depth > 0 and not starts_entry else depth
                yield line, HEADING if heading and not depth else inner, block
                starts_entry = False


def _group_series(text: str, masked: Masked, bold: set[str]) -> tuple[str, list[Series]]:
    """The line with ◆ in place of each series, and those series."""
    gaps, marks = MARK.split(text), MARK.findall(text)
    parts = [gaps[0]]
    runs: list[list[str]] = []  # the marks of each series
    eithers = set()  # the indexes of the runs that are joined by "or"
    ended = False  # whether the last run has had its closing "and" or "or"
    for mark, gap, after in zip(marks, gaps, gaps[1:], strict=False):
        either = grammar.EITHER.fullmatch(gap)
        joined = bool(runs and len(gap) < 120 and (either or grammar.JOINT.fullmatch(gap)))
        # A comma may begin a clause instead: "Unlike A, B is ...", "Of A and B, B wins".
        if joined and re.search("[,;]", gap):
            subject = grammar.SINGULAR.match(after) and (len(runs[-1]) == 1 or ended)
            joined = not (subject or (ended and gap.strip() in ",;"))
        if joined:
            runs[-1].append(mark)
            parts[-1] = after
        else:
            runs.append([mark])
            parts.append(after)
        ended = bool(joined and (either or grammar.LAST_JOINT.search(gap)))
        if joined and either:
            eithers.add(len(runs) - 1)
    return "◆".join(parts), [
        Series(tuple(map(masked.pick, run)), bold.issuperset(run), i in eithers)
        for i, run in enumerate(runs)
    ]
