"""The HTML templates, for the report and for notebooks. All that they are given is escaped."""

import base64
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import jinja2

from listbias.analysis.figures.view import View
from listbias.analysis.report import table_kinds
from listbias.analysis.report.findings import findings
from listbias.analysis.report.sheets import Sheet
from listbias.analysis.tables import Tables


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda path: base64.b64encode(path.read_bytes()).decode()
    environment.filters["shortened"] = shortened
    environment.filters["json"] = lambda x, indent=None: json.dumps(
        x, ensure_ascii=False, indent=indent
    )
    return environment.get_template(name)


def shortened(text: str, most_words: int, most_characters: int = 3000) -> str:
    """The text, with its middle cut out if it is too long."""
    words = [word.span() for word in re.finditer(r"\S+", text)]
    head, tail = most_characters // 2, len(text) - most_characters // 2
    if len(words) > most_words:
        head = min(head, words[most_words // 2][0])
        tail = max(tail, words[-(most_words // 2)][0])
    return f"{text[:head]}[…] {text[tail:]}" if head < tail else text


def notebook(tables: Tables) -> str:
    """An analysis as a notebook shows it: the report's findings and overview."""
    overview = table_kinds.make_sheets(["overview", "cells"], tables, View.of(tables.summary))
    return fragment(overview, findings(tables))


def fragment(sheets: Iterable[Sheet], report_findings: Iterable[object] = ()) -> str:
    return template("fragment.html").render(sheets=sheets, findings=report_findings)
