"""Text in figures: any script is legible, and no label outgrows its room."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from fontTools import subset  # type: ignore[import-untyped]
from fontTools.ttLib import TTFont  # type: ignore[import-untyped]
from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

BASE = "DejaVu Sans"  # ships with matplotlib
LATIN = frozenset(map(chr, range(32, 127))) | set("²…\N{MINUS SIGN}")
_FALLBACKS = (
    "Noto Sans CJK JP",
    "Source Han Sans",
    "WenQuanYi Zen Hei",
    "Hiragino Sans",
    "Apple SD Gothic Neo",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
    "Arial Unicode MS",
)


def families() -> list[str]:
    """The base font, then the installed ones that cover Chinese, Japanese and Korean."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return [BASE, *(name for name in _FALLBACKS if name in installed)]


@cache
def glyphs(family: str) -> frozenset[str]:
    font = font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
    return frozenset(map(chr, font.get_charmap()))


@contextmanager
def latin_font() -> Iterator[Path]:
    """A file with the base font's `LATIN` characters alone.

    Each PDF embeds its own subset of a font, and cutting one from the whole base font takes
    longer than drawing the figure.
    """
    tables = ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(
        subset.Options(drop_tables=tables, legacy_kern=True, glyph_names=True)
    )
    subsetter.populate(text="".join(LATIN))
    source = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        TTFont(source, recalcTimestamp=False) as font,
    ):
        subsetter.subset(font)
        font.save(path := Path(scratch, source.name))
        yield path


def legible(text: str) -> str:
    """`text` on one line, with the code point of each character that no font can draw."""
    text = re.sub(r"[\t\r\n]+", " ", text)
    if text.isascii() and text.isprintable():
        return text
    fonts = families()
    return "".join(
        char if any(char in glyphs(font) for font in fonts) else f"[U+{ord(char):04X}]"
        for char in text
    )


@lru_cache(maxsize=4096)
def width(line: str, size: float = 7) -> float:
    """The inches that a legible line takes at `size` points."""
    font = FontProperties(family=[BASE] if line.isascii() else families(), size=size)
    return float(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]) / 72


def shorten(text: str, room: float, size: float = 7) -> str:
    """`text` within `room` inches. Its middle goes, as names often differ at either end."""
    short = whole = legible(text)
    keep = min(len(whole), 200)
    while keep > 2 and (taken := width(short[:400], size)) > room:
        keep = max(2, min(keep - 1, int(keep * room / taken)))
        short = f"{whole[: keep - keep // 2]}…{whole[-(keep // 2) :]}"
    return short


def labels(names: Sequence[str], room: float = 1.9, size: float = 6.5) -> list[str]:
    """Labels for `names` within `room` inches, which stay distinct."""
    fits = [shorten(name, room, size) == legible(name) for name in names]
    tails = [
        n if fit else re.sub(r"^.+/(?=.)", "…/", n) for n, fit in zip(names, fits, strict=True)
    ]
    short = [shorten(tail, room, size) for tail in tails]
    for label in {label for label in short if short.count(label) > 1}:
        alike = [at for at, other in enumerate(short) if other == label]
        same = len(commonprefix([names[at] for at in alike]))  # noqa: RUF071 (names, not paths)
        for at in alike:
            short[at] = shorten(f"…{names[at][same:]}" if same else names[at], room, size)
    counts = Counter(short)
    return [f"{s} ({i})" if counts[s] > 1 else s for i, s in enumerate(short, start=1)]


def wrap(text: str, room: float, size: float = 7) -> str:
    """`text` in lines of at most `room` inches, broken at spaces and within model ids."""
    lines: list[str] = []
    for paragraph in text.split("\n"):
        lines.append("")
        for word in re.findall(r" *[^ ]+(?: [=<] [^ ]+)?", legible(paragraph)):
            whole = width(word, size) <= room
            for piece in [word] if whole else re.split(r"(?<=[/_+-])", word):
                if not lines[-1] or width(lines[-1] + piece, size) > room:
                    lines[-1:] = [*filter(None, lines[-1:]), shorten(piece.lstrip(), room, size)]
                else:
                    lines[-1] += piece
    return "\n".join(lines)
