"""Choices that another system logged, read as trials."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from listbias.errors import InputError, unknown
from listbias.inputs.build.picks import ReplyReader
from listbias.inputs.build.trials import build_trials, read_logged_row
from listbias.inputs.guess.attributes import parse_attributes
from listbias.inputs.guess.columns import top_level_names
from listbias.inputs.guess.logs import (
    FIELDS,
    USUAL_FIELDS,
    guess_columns,
    guess_descriptions,
    guess_spellings,
    warn_of_unread,
)
from listbias.inputs.read.files import Expected, read_file
from listbias.inputs.read.tables import under_header
from listbias.inputs.rows import check_parsed
from listbias.records import Json


def read_log(
    path: Path,
    flags: Mapping[str, str],
    delimiter: str | None,
    select: int | None,
    reader: ReplyReader,
    version: int,
    rank: bool = False,
    attributes: Sequence[str] = (),
) -> tuple[list[Json], dict[str, str]]:
    """A trial for each row, and the column of each field. `reader` reads whole replies."""
    for field in flags.keys() - FIELDS:
        raise unknown("field", field, FIELDS)
    wanted = parse_attributes(attributes)
    known = top_level_names(flags.get(field, field) for field in FIELDS)
    picked = top_level_names(flags.get(field, field) for field in ("picks", "reply"))
    expected = Expected(
        lambda cells: len(cells & known), lambda keys: bool(picked & {*keys}), known
    )
    rows = under_header(read_file(path, expected), known, short_rows=False)
    check_parsed(rows)
    if not rows:
        raise InputError(f"{path} holds no choices. It needs rows with `items` and `picks`.")
    fields = guess_columns(rows, flags, delimiter)
    logged = [read_logged_row(row, fields, select, rank) for row in rows]
    spelt = guess_spellings(logged, fields, flags, reader)
    described = guess_descriptions(logged, spelt, flags, wanted)
    warn_of_unread(rows, described, flags)
    trials = build_trials(logged, described, reader, version, rank)
    fields = replace(fields, columns={**described.columns, **fields.columns})
    # Trial ids rest on these names, so an optional field that is not read is left out.
    names = {field: fields[field].path for field in FIELDS if field in (*USUAL_FIELDS, *flags)}
    return trials, names | {field: flags[field] for field in flags if fields[field].spelling}
