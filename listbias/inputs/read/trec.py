"""A file of TREC qrels as rows. Spaces part its fields, so no table reader finds them."""

import re
from pathlib import Path

from listbias.errors import InputError
from listbias.inputs.read.text import read_text
from listbias.inputs.rows import Row, to_row

ITERATION = re.compile(r"Q?\d+(\.\d+)?", re.IGNORECASE)  # the second field, which means nothing
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_NOT_TEXT = {".xlsx", ".xlsm", ".xls", ".ods", ".parquet"}


def read_trec(path: Path) -> list[Row]:
    """Rows with the columns 1 to 4, from the first judgment on. Another format gives none."""
    if path.suffix.lower() in _NOT_TEXT:
        return []
    numbered = enumerate(map(str.split, read_text(path).split("\n")), 1)
    lines = [(at, cells) for at, cells in numbered if cells and not cells[0].startswith("#")]
    if lines and all(len(cells) == 6 and cells[1] == "Q0" for _, cells in lines[:50]):
        raise InputError(
            f"{path} is a TREC run, which holds a retriever's scores and no judgments. "
            "Give --answers the qrels, with lines such as `q1 0 doc7 2`."
        )
    judgments = [at for at, cells in lines if _is_judgment(cells)]
    if 2 * len(judgments) <= len(lines):
        return []
    # A title or a header is skipped, but not a broken judgment.
    start = next(at for at, cells in lines if len(cells) > 1 and ITERATION.fullmatch(cells[1]))
    rows = [to_row(path, f"line {at}", cells) for at, cells in lines if at >= start]
    for row in rows:
        if len(row.values) != 4:
            raise row.error(
                f"{len(row.values)} fields, where qrels have 4: a query, 0, a document and a grade."
            )
    return rows


def _is_judgment(cells: list[str]) -> bool:
    return len(cells) == 4 and bool(ITERATION.fullmatch(cells[1]) and _NUMBER.fullmatch(cells[3]))
