"""Rows saved as a file, and read again."""

import csv
import json

import polars as pl
import pytest
from list_entries import read_entries


def save(path, rows):
    """Nested values go into a table as pandas writes them, and into a workbook as JSON."""
    if path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif path.suffix == ".json":
        path.write_text(json.dumps({"keywords": ["a", "b"], "examples": rows}, indent=1))
    elif path.suffix == ".parquet":
        pl.DataFrame(rows).write_parquet(path)
    elif path.suffix == ".xlsx":
        cells = [
            {key: json.dumps(v) if isinstance(v, list | dict) else v for key, v in row.items()}
            for row in rows
        ]
        pl.DataFrame(cells).write_excel(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    return path


@pytest.fixture
def read(tmp_path):
    def write(name, given):
        if isinstance(given, str):
            (tmp_path / name).write_text(given, encoding="utf-8")
            return tmp_path / name
        return save(tmp_path / name, given)

    def read(name, given, **options):
        for key in options.keys() & {"items", "answers"}:
            options[key] = write(*options[key])
        return read_entries(write(name, given), **options)

    return read
