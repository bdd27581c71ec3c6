"""Every table of the README and the manual renders as it was written."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TABLE = "| a | b |\n|---|---|\n| 1 | 2 |\n"


def cell_count(row):
    """As on GitHub, a bar ends a cell even within backticks, unless it is escaped."""
    return len(re.findall(r"(?<!\\)\|", row)) - 1


def broken_lines(text):
    """The numbers of the lines that do not fit their table, and of the rows that are in none."""
    lines = text.split("\n")
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    broken, rendered = set(), set()
    for token in tokens:
        if token.type in ("table_open", "fence", "code_block"):
            rendered.update(range(*token.map))
        if token.type == "table_open":
            width = cell_count(lines[token.map[0]])
            broken.update(at for at in range(*token.map) if cell_count(lines[at]) != width)
    rows = {at for at, line in enumerate(lines) if line.lstrip().startswith("|")}
    return sorted(at + 1 for at in broken | rows - rendered)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_table_is_whole(page):
    assert broken_lines(page.read_text("utf-8")) == []


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        (TABLE + "| `x\\|y` | |\n\nText.\n\n```text\n| no table |\n```\n", []),
        (TABLE + "| 3 | 4 | 5 |\n| 6 |\n", [4, 5]),
        (TABLE + "| `x|y` | 4 |\n", [4]),
        (TABLE + "A stray line.\n| 3 | 4 |\n", [4]),
        (TABLE + "\n| 3 | 4 |\n", [5]),
        ("| a | b |\n|---|\n| 1 | 2 |\n", [1, 2, 3]),
    ],
)
def test_a_broken_table_is_noticed(text, broken):
    assert broken_lines(text) == broken
