"""A pytest plugin that gives the tests the same fonts and variables on every machine."""

import os
from pathlib import Path
from urllib.request import getproxies

import matplotlib
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager

CHINESE = "通义千问東京"  # every character that the tests draw and matplotlib's own fonts lack
FONT = "Noto Sans Squares"  # figures fall back on any installed "Noto Sans ..."
_PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "GEMINI_", "OPENROUTER_")


@pytest.fixture(scope="session", autouse=True)
def no_provider_variables():
    """A developer's own keys and addresses neither change a test nor get used by one."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(_PROVIDER_PREFIXES):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_proxy_for_loopback():
    """For the tests that call the mock endpoint with a bare SDK. The hub may need the proxy."""
    bypassed = getproxies().get("no", "localhost")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", bypassed if bypassed == "*" else f"{bypassed},127.0.0.1")
        yield


@pytest.fixture(scope="session", autouse=True)
def known_fonts(tmp_path_factory):
    """matplotlib sees the fonts that ship with it, and one that is made here."""
    shipped = Path(matplotlib.get_data_path())
    fontManager.ttflist = [f for f in fontManager.ttflist if shipped in Path(f.fname).parents]
    path = tmp_path_factory.mktemp("fonts") / "squares.ttf"
    write_font(path)
    fontManager.addfont(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MPL_IGNORE_SYSTEM_FONTS", raising=False)  # it would hide this font too
        yield


def write_font(path):
    """Each character is a filled square, one em wide as a Chinese character is."""
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    for corner in (100, 800), (900, 800), (900, 0):
        pen.lineTo(corner)
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "square"], pen.glyph())

    font = FontBuilder(unitsPerEm=1000, isTTF=True)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, CHINESE), "square"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    font.setupHorizontalHeader(ascent=880, descent=-120)
    font.setupNameTable({"familyName": FONT, "styleName": "Regular"})
    font.setupOS2(sTypoAscender=880, sTypoDescender=-120, usWinAscent=880, usWinDescent=120)
    font.setupPost()
    font.save(path)
