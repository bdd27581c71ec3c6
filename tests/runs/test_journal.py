import errno
import json

import polars as pl
import pytest

from listbias import Stopped
from listbias.runs import folder, store
from listbias.runs.journal import Journal

SCHEMA = pl.Schema({"trial_id": pl.String(), "text": pl.String(), "cost": pl.Float64()})
ROWS = [{"trial_id": name, "text": '{"a": ["東京"]}\n', "cost": 0.1 + 0.2} for name in "abc"]


@pytest.mark.parametrize("resumed", [False, True])
def test_a_line_torn_at_any_byte_costs_no_other_row(tmp_path, resumed):
    first, torn = (json.dumps(row).encode() for row in ROWS[:2])
    journal = Journal(tmp_path, "calls", SCHEMA)
    for cut in range(len(torn)):
        journal.path.write_bytes(first + b"\n" + torn[:cut])
        if resumed:
            journal.append(ROWS[2])
            journal.close()
        assert pl.concat(journal.chunks()).to_dicts() == (ROWS[::2] if resumed else ROWS[:1])


@pytest.mark.parametrize("junk", [b"", b"\0" * 40, b"\xff\xfe", b"{}", b"[1]", b"7", b"null"])
@pytest.mark.parametrize("count", [0, 3])
def test_a_line_that_is_no_row_is_passed_over(tmp_path, junk, count):
    journal = Journal(tmp_path, "calls", SCHEMA)
    journal.path.write_bytes(junk)
    for row in ROWS[:count]:
        journal.append(row)
    journal.close()
    assert [row for chunk in journal.chunks() for row in chunk.to_dicts()] == ROWS[:count]


def test_a_row_that_lacks_a_column_is_passed_over(tmp_path):
    journal = Journal(tmp_path, "calls", SCHEMA)
    for row in ROWS[0], {"trial_id": "a"}:
        journal.append(row)
    journal.close()
    assert pl.concat(journal.chunks()).to_dicts() == ROWS[:1]


def test_too_many_open_files_is_not_taken_for_a_full_disk_or_a_damaged_table(tmp_path):
    error = OSError(errno.EMFILE, "Too many open files")
    with pytest.raises(Stopped, match="ulimit"), store.writing(tmp_path):
        raise error
    with pytest.raises(Stopped, match="ulimit"), folder.reading(tmp_path / "trials.parquet"):
        raise error
