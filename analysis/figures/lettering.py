"""Text in figures: any script is legible, and no label outgrows its room."""

import atexit
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from os.path import commonprefix
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib import font_manager, patheffects
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path as Outline
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

BASE = "DejaVu Sans"  # ships with matplotlib
SIZE = 7  # points
_LATIN = frozenset(map(chr, range(32, 127))) | set("\n²…\N{MINUS SIGN}")
# How far each alignment moves a line: back by its width, or down by its size.
_SHIFTS = {
    "left": 0,
    "center": 0.5,
    "right": 1,
    "baseline": 0,
    "center_baseline": 0.38,
    "top": 0.76,
}
_CUTS = [r" *[^ ]+(?: [=<] [^ ]+)?", r"[^/_+-]*[/_+-]|[^/_+-]+", "."]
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


@cache
def _font_for(char: str) -> str | None:
    """The first installed font that has `char`. Noto has one for nearly every script."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    noto = sorted(name for name in installed if name.startswith("Noto Sans"))
    fonts = [BASE, *(name for name in _FALLBACKS if name in installed), *noto]
    return next((font for font in fonts if char in _glyphs(font)), None)


def families(text: str) -> list[str]:
    return [BASE, *sorted({_font_for(char) or BASE for char in set(text) - {"\n"}} - {BASE})]


@cache
def _glyphs(family: str) -> frozenset[str]:
    font = font_manager.get_font(font_manager.findfont(FontProperties(family=[family])))
    return frozenset(map(chr, font.get_charmap()))


def dress(artist: Artist) -> None:
    """Give each text the fonts that it needs.

    Text in a fallback font is drawn as outlines: the usual CJK fonts are not TrueType, so a PDF
    could embed them only as Type 3, which publishers refuse.
    """
    for text in artist.findobj(Text):
        if len(fonts := families(text.get_text())) > 1:
            text.set(fontfamily=fonts, path_effects=[patheffects.Normal()])


class Word(Text):
    """Text for a PNG or a PDF that, if it is one plain line, is measured and outlined only once."""

    def draw(self, renderer: RendererBase) -> None:
        text = self.get_text()
        if not set(text) <= _LATIN or "\n" in text or self.get_rotation():
            return super().draw(renderer)
        point = self.get_figure().dpi / 72  # type: ignore[union-attr]
        x, y = self.get_transform().transform(self.get_position())
        x -= 72 * point * width(text) * _SHIFTS[self.get_horizontalalignment()]
        y -= SIZE * point * _SHIFTS[self.get_verticalalignment()]
        pen = renderer.new_gc()
        pen.set_foreground(self.get_color())
        if isinstance(renderer, RendererAgg):
            pen.set_linewidth(0)
            pen.set_snap(False)
            renderer.draw_path(  # type: ignore[no-untyped-call]
                pen, _outline(text), Affine2D().scale(point).translate(x, y), pen.get_rgb()
            )
        else:
            renderer.draw_text(pen, x, y, text, self.get_fontproperties(), 0)
        pen.restore()


@lru_cache(maxsize=4096)
def _outline(text: str) -> Outline:
    vertices, codes = text_to_path.get_text_path(FontProperties(family=[BASE]), text)
    return Outline(np.reshape(vertices, (-1, 2)) * SIZE / text_to_path.FONT_SCALE, codes)


def lighten(artist: Artist) -> None:
    """Set plain texts in a small copy of the base font, which lasts as long as the process.

    Each PDF embeds its own subset of a font, and cutting one from the whole base font takes
    longer than drawing the figure.
    """
    for text in artist.findobj(Text):
        if set(text.get_text()) <= _LATIN:
            text.get_fontproperties().set_file(Path(_latin_font().name, "latin.ttf"))


@cache
def _latin_font() -> TemporaryDirectory[str]:
    from fontTools import subset, ttLib  # type: ignore[import-untyped]

    tables = ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(
        subset.Options(drop_tables=tables, legacy_kern=True, glyph_names=True)
    )
    subsetter.populate(text="".join(_LATIN))
    folder = TemporaryDirectory(ignore_cleanup_errors=True)
    atexit.register(folder.cleanup)
    with ttLib.TTFont(font_manager.findfont(BASE), recalcTimestamp=False) as font:
        subsetter.subset(font)
        font.save(Path(folder.name, "latin.ttf"))
    return folder


def legible(text: str) -> str:
    """`text` on one line, with the code point of each character that no font can draw."""
    text = re.sub(r"[\t\r\n]+", " ", text)
    if text.isascii() and text.isprintable():
        return text
    return "".join(char if _font_for(char) else f"[U+{ord(char):04X}]" for char in text)


@lru_cache(maxsize=4096)
def width(text: str, size: float = SIZE) -> float:
    """The inches that the longest line of a legible text takes at `size` points."""
    font = FontProperties(family=families(text), size=size)
    measure = text_to_path.get_text_width_height_descent
    return max(float(measure(line, font, ismath=False)[0]) for line in text.split("\n")) / 72


def tall(text: str, size: float = SIZE) -> float:
    return 1.22 * size / 72 * len(text.splitlines())


def shorten(text: str, room: float) -> str:
    """`text` within `room` inches. Its middle goes, as names often differ at either end."""
    short = whole = legible(text)
    keep = min(len(whole), 200)
    while keep > 2 and (taken := width(short[:400])) > room:
        keep = max(2, min(keep - 1, int(keep * room / taken)))
        short = f"{whole[: keep - keep // 2]}…{whole[-(keep // 2) :]}"
    return short


def labels(names: Sequence[str], room: float) -> list[str]:
    """Labels for `names` within `room` inches, which stay distinct."""
    fits = [shorten(name, room) == legible(name) for name in names]
    tails = [
        n if fit else re.sub(r"^.+/(?=.)", "…/", n) for n, fit in zip(names, fits, strict=True)
    ]
    short = [shorten(tail, room) for tail in tails]
    for label in {label for label in short if short.count(label) > 1}:
        alike = [at for at, other in enumerate(short) if other == label]
        same = len(commonprefix([names[at] for at in alike]))  # noqa: RUF071 (names, not paths)
        for at in alike:
            short[at] = shorten(f"…{names[at][same:]}" if same else names[at], room)
    counts = Counter(short)
    return [f"{s} ({i})" if counts[s] > 1 else s for i, s in enumerate(short, start=1)]


@lru_cache(maxsize=4096)
def wrap(text: str, room: float, size: float = SIZE) -> str:
    """`text` in lines of `room` inches, broken at spaces, else within ids, else anywhere."""

    def pieces(part: str, cuts: Sequence[str]) -> list[str]:
        if not cuts or width(part.strip(), size) <= room:
            return [part]
        return [piece for cut in re.findall(cuts[0], part) for piece in pieces(cut, cuts[1:])]

    lines: list[str] = []
    for paragraph in text.split("\n"):
        lines.append("")
        for piece in pieces(legible(paragraph[:400]), _CUTS):
            if lines[-1] and width(lines[-1] + piece, size) > room:
                lines.append("")
            lines[-1] += piece if lines[-1] else piece.lstrip()
    return "\n".join(lines)
