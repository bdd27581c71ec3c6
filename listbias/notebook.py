"""How a result shows itself in a notebook."""

from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path

import polars as pl


class Shown:
    """A result that a notebook shows as its words, or else its plain fields, then its tables."""

    def _repr_html_(self) -> str:
        fields = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        if type(self).__str__ is object.__str__:
            rows = (
                f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>"
                for name, text in _plain(fields)
            )
            head = f"<table>{''.join(rows)}</table>"
        else:
            head = f'<pre style="white-space: pre-wrap">{escape(str(self))}</pre>'
        tables = (
            f"<details><summary>{name}</summary>{value._repr_html_()}</details>"
            for name, value in fields.items()
            if isinstance(value, pl.DataFrame) and value.height
        )
        return head + "".join(tables)


def _plain(fields: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, str | Path | int | float | None):
            yield name.replace("_", " "), _text(value)
        elif isinstance(value, dict) and all(isinstance(x, int | float) for x in value.values()):
            yield name, ", ".join(f"{key}: {_text(x)}" for key, x in value.items())


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}" if abs(value) >= 1 else f"{value:.2g}"
    return "unknown" if value is None else f"{value:,}" if type(value) is int else str(value)
