"""A pool: an item from each row."""

from collections.abc import Sequence
from dataclasses import replace

from listbias.inputs.build.attributes import with_types
from listbias.inputs.build.items import MAX_ITEMS, check_list, read_item
from listbias.inputs.build.placeholders import numbered
from listbias.inputs.field_map import FieldMap
from listbias.inputs.rows import Row, check_parsed, check_spellings, index_rows
from listbias.records import Item


def build_pool(rows: Sequence[Row], fields: FieldMap) -> tuple[Item, ...]:
    check_parsed(rows)
    named = [{field: row.get(fields[field].path) for field in fields.columns} for row in rows]
    rows = [replace(row, values={**row.values, **v}) for row, v in zip(rows, named, strict=True)]
    items = numbered([_read_pool_item(row, fields) for row in rows])
    seen = index_rows(rows, (item.name for item in items))
    if len(rows) > MAX_ITEMS:
        check_list(rows[MAX_ITEMS], list(seen), "If the rows are cases, pass --items FILE.")
    check_list(rows[0], list(seen), "Give each item its own line or entry.")
    check_spellings(rows, "group")
    return with_types([items], rows[0].path)[0]


def _read_pool_item(row: Row, fields: FieldMap) -> Item:
    texts = tuple((name, row.text(column.path) or "") for name, column in fields.attributes.items())
    return replace(read_item(row, row.values), attributes=texts)
