"""Names in figures: any script is legible, and no label outgrows its room. Sizes are inches."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from os.path import commonprefix

from matplotlib import patheffects
from matplotlib.artist import Artist
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.text import Text

FONT = "DejaVu Sans"  # ships with matplotlib
SIZE = 7  # points
LINE = 0.12  # the height of a line of text
_FALLBACKS = (
    *("Noto Sans", "Source Han Sans", "WenQuanYi", "Hiragino Sans", "Apple SD Gothic"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Arial Unicode MS"),
)
# Where a line may break, best first: at a space (but not in "T = 1"), within an id, anywhere.
_BREAKS = [r" *[^ ]+(?: [=<] [^ ]+)?", r"[^/_+-]*[/_+-]|[^/_+-]+", "."]


@cache
def _glyph(char: str) -> tuple[str, float] | None:
    """The first installed font that has `char`, and its width there."""
    installed = {font.name for font in fontManager.ttflist}
    for family in [FONT, *sorted(name for name in installed if name.startswith(_FALLBACKS))]:
        font = get_font(findfont(FontProperties(family=[family])))
        if font.get_char_index(ord(char)):
            font.set_size(SIZE, 72)
            glyph = font.load_char(ord(char), LoadFlags.NO_HINTING)
            return family, glyph.linearHoriAdvance / 2**16 / 72
    return None


def use_fallback_fonts(artist: Artist) -> None:
    """Give each text in another script the fonts that it needs.

    Such text is drawn as outlines: the usual CJK fonts are not TrueType, so a PDF could embed
    them only as Type 3, which publishers refuse.
    """
    for text in artist.findobj(Text):
        glyphs = filter(None, map(_glyph, set(text.get_text()) - {"\n"}))
        if others := sorted({family for family, _ in glyphs} - {FONT}):
            text.set(fontfamily=[FONT, *others], path_effects=[patheffects.Normal()])


def legible(text: str) -> str:
    """`text` on one line, with the code point of each character that no font can draw."""
    text = re.sub(r"[\t\r\n]+", " ", text)
    return "".join(char if _glyph(char) else f"[U+{ord(char):04X}]" for char in text)


def width(text: str) -> float:
    """Of the longest line."""
    glyphs = (filter(None, map(_glyph, legible(line))) for line in text.split("\n"))
    return max(sum(advance for _, advance in line) for line in glyphs)


def height(text: str) -> float:
    return LINE * len(text.splitlines())


def wrap(text: str, room: float) -> str:
    def pieces(part: str, breaks: Sequence[str]) -> list[str]:
        if not breaks or width(part.strip()) <= room:
            return [part]
        return [piece for cut in re.findall(breaks[0], part) for piece in pieces(cut, breaks[1:])]

    lines: list[str] = []
    for paragraph in text.split("\n"):
        lines.append("")
        for piece in pieces(legible(paragraph[:400]), _BREAKS):
            if lines[-1] and width(lines[-1] + piece) > room:
                lines.append("")
            lines[-1] += piece if lines[-1] else piece.lstrip()
    return "\n".join(lines)


def shorten(names: Sequence[str], room: float) -> list[str]:
    """Distinct one-line labels. A long name loses its middle, as names often differ at an end."""

    def cut(name: str) -> str:
        short = name = legible(name)
        if width(name[:400]) > room:  # a model's id may start with its provider and its maker
            short = name = re.sub(r"^[\w./-]+/(?=.)", "…/", name)
        keep = min(len(name) // 2, 100)
        while keep > 1 and width(short[:400]) > room:
            keep -= 1
            short = f"{name[:keep]}…{name[-keep:]}"
        return short

    short = [cut(name) for name in names]
    for label in [label for label, times in Counter(short).items() if times > 1]:
        alike = [at for at, other in enumerate(short) if other == label]
        same = len(commonprefix([names[at] for at in alike]))  # noqa: RUF071 (names, not paths)
        for at in alike:
            short[at] = cut(f"…{names[at][same:]}" if same else names[at])
    counts = Counter(short)
    return [f"{s} ({i})" if counts[s] > 1 else s for i, s in enumerate(short, start=1)]


@lru_cache(maxsize=32)
def fit(names: tuple[str, ...], room: float, max_lines: float) -> tuple[str, ...]:
    """Labels for a column of names. They are wrapped whole within `max_lines`, or shortened."""
    wrapped = tuple(wrap(name, room) for name in names)
    lines = max((name.count("\n") + 1 for name in wrapped), default=1)
    return wrapped if lines == 1 or lines * len(names) <= max_lines else tuple(shorten(names, room))
