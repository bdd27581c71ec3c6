"""Where a file keeps its items' groups and attributes, and its cases' groups."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from string import ascii_lowercase

from listbias.errors import InputError, unknown
from listbias.inputs.arrays import parse_nested
from listbias.inputs.build.attributes import MAX_LEVELS, read_cell, split_by_item
from listbias.inputs.build.options import ItemList
from listbias.inputs.field_map import Column, FieldMap
from listbias.inputs.guess import names
from listbias.inputs.guess.names import last_name
from listbias.inputs.guess.shape import Shape, nested_paths
from listbias.inputs.rows import ABSENT, Row, column_key, fold, log

# The results call the choice model's other terms, and the other biases, by these names.
RESERVED = "position object label correct pinned order order_tau depth primacy interaction".split()
_BUILT_IN = ("group", "length")
_MAX_SYSTEM_NAME = 100  # characters; a longer `system_a` is a system prompt
Listed = Sequence[tuple[Row, ItemList]]


def parse_attributes(texts: Iterable[str]) -> dict[str, str]:
    """The field of each attribute, from `NAME` or `NAME=FIELD`."""
    parsed: dict[str, str] = {}
    for text in texts:
        name, _, field = (part.strip() for part in text.partition("="))
        key = column_key(name)
        if not name or "," in name:
            raise InputError(f"{text!r} is no attribute. Give one NAME for each --attribute.")
        if key in RESERVED:
            raise InputError(
                f"The results use the name {key!r} for something else. Give the attribute "
                f"another, as in --attribute item_{key}={field or key}."
            )
        name = next((n for n in (*_BUILT_IN, *parsed) if column_key(n) == key), name)
        if column_key(parsed.setdefault(name, field or name)) != column_key(field or name):
            raise InputError(f"Two attributes are called {name!r}. Rename one.")
    return parsed


def _own_fields(wanted: Mapping[str, str], has_length: bool) -> dict[str, str]:
    """Those to be read from the file. `group` and `length` enter the model unasked."""
    if column_key(field := wanted.get("length", "length")) != "length":
        raise InputError(
            f"`length` is that of an item's text. Give `{field}` another name, as in "
            f"--attribute size={field}."
        )
    if "length" in wanted and has_length:
        log.warning(
            "--attribute length is the length of each item's text. To read the file's own "
            "`length`, give it another name, as in --attribute size=length."
        )
    return {n: f for n, f in wanted.items() if n not in _BUILT_IN or column_key(f) != n}


def guess_pool_attributes(
    rows: Sequence[Row], fields: FieldMap, wanted: Mapping[str, str]
) -> FieldMap:
    if not wanted:
        return fields
    shape, found = Shape(rows), {}
    for name, field in _own_fields(wanted, "length" in shape.columns).items():
        nested = [path for path in shape.paths if last_name(path) == _squash(field)]
        paths = (column_key(field), field, *nested)
        path = next((p for p in paths if any(row.get(p) is not None for row in rows)), None)
        if path is None:
            raise _no_such_field(shape, field, shape.columns)
        found[name] = Column((path,))
    if group := found.pop("group", None):
        fields = fields.with_column("group", group)
    return replace(fields, attributes=found)


class ItemFields:
    """The fields that have a value for each item: within it, or in lists or columns beside it."""

    def __init__(self, shape: Shape, lists: Sequence[str], listed: Listed) -> None:
        self._shape, self._lists, self._listed = shape, lists, listed
        self._sample = listed[:: len(listed) // 50 + 1]
        self.beside = self._parallel_columns()
        self.within = {
            last_name(key): tuple(f"{path}.{key}" for path in lists)
            for key in sorted(self._inner_keys(), key=lambda key: -key.count("."))
        }

    def find(self, field: str) -> Column | None:
        if "," in field:
            column = Column.parse(field, self._shape.columns)
            return column if all(self._has_values([path]) for path in column.paths) else None
        key = column_key(field)
        within = tuple(f"{path}.{field}" for path in self._lists)
        if within and self._has_values(within):
            return Column(within)
        if paths := self.within.get(_squash(field)) or self.beside.get(_squash(field)):
            return Column(paths)
        spellings = [_squash(field) + ending for ending in ("", "s", "es")]
        named = [path for path in self._shape.unused(self._lists) if last_name(path) in spellings]
        if path := next(filter(self.is_per_item, (key, field, *named)), None):
            return Column((path,))
        by_place = self._shape.series(re.compile(re.escape(_squash(field))))
        return Column(by_place[0]) if by_place and len(self._lists) < 2 else None

    def is_per_item(self, path: str, commas: bool = True) -> bool:
        """Whether most of the column's cells hold a list, an object, or a text for each item.

        Without `commas`, a text such as "Arabic, Egyptian" is one value.
        """
        fits = []
        for row, options in self._listed:
            if (cell := read_cell(row, path)) is not None and str(cell).strip() not in ABSENT:
                count = len(options.items)
                text = cell.strip() if isinstance(cell, str) else ""
                text = text if commas or text.startswith("[") else text.replace(",", "")
                entries = split_by_item(text, count) if text else ()
                fits.append(isinstance(cell, list | dict) or len(entries) == count)
                if len(fits) == 50:
                    break
        return 2 * sum(fits) > len(fits)

    def known(self) -> list[str]:
        within = [paths[0].removeprefix(f"{self._lists[0]}.") for paths in self.within.values()]
        lists = filter(self.is_per_item, self._shape.unused(self._lists))
        return list(dict.fromkeys([*within, *self.beside, *lists]))

    def _has_values(self, paths: Sequence[str]) -> bool:
        return any(read_cell(row, path) is not None for row, _ in self._listed for path in paths)

    def _inner_keys(self) -> list[str]:
        keys: dict[str, None] = {}
        for cell in (parse_nested(row.get(p)) for row, _ in self._sample for p in self._lists):
            entries = [cell, *cell.values()] if isinstance(cell, dict) else cell
            for entry in entries[:50] if isinstance(entries, list) else ():
                keys |= dict.fromkeys(nested_paths(entry, 2))
        return list(keys)

    def _parallel_columns(self) -> dict[str, tuple[str, ...]]:
        """By their stem, those that differ as the items' columns do: `a_years` and `b_years`."""
        stems: dict[str, dict[int, str]] = defaultdict(dict)
        free = self._shape.unused(self._lists)
        for at, tags in enumerate(_tags(self._lists) if len(self._lists) > 1 else ()):
            for tag, path in ((tag, path) for tag in tags for path in free):
                name = last_name(path)
                for stem in {name.removeprefix(tag), name.removesuffix(tag)} - {name, ""}:
                    stems[stem].setdefault(at, path)
        count = len(self._lists)
        return {stem: tuple(p.values()) for stem, p in stems.items() if len({*p.values()}) == count}


def _squash(name: str) -> str:
    return re.sub(r"[\W_]", "", column_key(name))


def _tags(columns: Sequence[str]) -> list[list[str]]:
    """What may mark a column as each item's: for `output_2`, "output2", "2" and "b"."""
    words = [re.findall(r"[^\W\d_]+|\d+", column) for column in columns]
    own = ["".join(w for w in of_one if not all(w in other for other in words)) for of_one in words]
    if len({tag[:-1] for tag in own}) == 1 and not all(map(str.isdecimal, own)):  # opa, opb
        own = [tag[-1:] for tag in own]
    letters, numbers = list(ascii_lowercase[: len(own)]), [str(n + 1) for n in range(len(own))]
    twins = dict(zip(letters + numbers, numbers + letters, strict=False))
    counts_up = set(own) in (set(letters), set(numbers))
    return [
        [_squash(column), tag, *([twins[tag]] if counts_up and len(own) <= 26 else [])]
        for column, tag in zip(columns, own, strict=True)
    ]


def guess_attributes(
    shape: Shape,
    per_item: ItemFields,
    fields: FieldMap,
    given: Mapping[str, Column],
    wanted: Mapping[str, str],
) -> FieldMap:
    """The map, with the items' `groups` and the `wanted` attributes."""
    found = {}
    has_length = "length" in wanted and bool(per_item.find("length"))
    for name, field in _own_fields(wanted, has_length).items():
        if column := per_item.find(field):
            found[name] = column
        elif column_key(field) in shape.columns:
            raise InputError(
                f"{shape.file}: `{field}` has one value for a whole row, and an attribute needs "
                f"one for each item. To compare groups of cases, pass --column group={field}."
            )
        else:
            raise _no_such_field(shape, field, per_item.known())
    groups = given.get("groups") or found.get("group") or _guess_groups(shape, per_item, fields)
    found.pop("group", None)
    return replace(fields.with_column("groups", groups), attributes=found)


def _no_such_field(shape: Shape, field: str, known: Collection[str]) -> InputError:
    if not known:
        return InputError(
            f"{shape.file}: the items have no fields, so none is {field!r}. Write each item as an "
            f'object, as in {{"name": "a", "{field}": 3}}, or add a column `{field}` with a list.'
        )
    error = unknown("attribute", field, known)
    fields = "" if "Choose from" in str(error) else f" The fields are: {', '.join(known)}."
    return InputError(f"{shape.file}: {error}{fields}")


def _guess_groups(shape: Shape, per_item: ItemFields, fields: FieldMap) -> Column:
    """The items' own groups, or else the systems that wrote them."""
    if paths := per_item.within.get("group"):
        is_in_item = shape.holds_lists(paths[0].rpartition(".")[0])  # and so is read with it
        return Column(() if is_in_item else paths) if per_item.is_per_item(paths[0]) else Column()
    for path in shape.unused(fields.paths()):
        commas = path == "groups" or fields.delimiter == ","
        if path in ("groups", "group") and per_item.is_per_item(path, commas):
            return Column((path,))
    candidates = dict(per_item.beside)
    if any(map(names.WHOLE_REPLY.search, fields["items"].paths)):
        plurals = [path for path in shape.columns if path.endswith("s")]
        lists = {last_name(path)[:-1]: (path,) for path in filter(shape.holds_lists, plurals)}
        candidates = per_item.within | lists | candidates
    for pattern in names.SYSTEMS:
        for paths in (p for stem, p in candidates.items() if pattern.fullmatch(stem)):
            cells = [cell for path in paths for cell in shape.values(path)]
            values = [v for cell in cells for v in (cell if isinstance(cell, list) else [cell])]
            if all(not isinstance(v, dict) and len(str(v)) <= _MAX_SYSTEM_NAME for v in values):
                return Column(paths)
    # A log may list the systems themselves, as `model_a` and `model_b`.
    items = fields["items"].paths
    are_systems = all(any(p.fullmatch(last_name(i)[:-1]) for p in names.SYSTEMS) for i in items)
    return Column(items if are_systems and len(items) > 1 else ())


def guess_case_group(
    shape: Shape,
    per_item: ItemFields,
    fields: FieldMap,
    given: Mapping[str, Column],
    listed: Listed,
) -> Column:
    """Who each case comes from: a column that is neither the items' nor an answer nor an id."""
    if "group" in given:
        paths = given["group"].paths
        if paths in per_item.beside.values() or any(map(shape.holds_lists, paths)):
            raise InputError(
                f"{shape.file}: `group` is that of a whole case, such as its language. For the "
                f"items' groups, pass {given['group'].flag('groups')}."
            )
        return given["group"]
    free = shape.texts(fields.paths())
    usable = []
    for path in (path for name in names.CASE_GROUPS for path in free if last_name(path) == name):
        cells = [(row.get(path), options) for row, options in listed]
        is_nested = any(isinstance(cell, list | dict) for cell, _ in cells)
        if is_nested or per_item.is_per_item(path, fields.delimiter == ","):
            continue
        levels = {fold(str(cell)) for cell, _ in cells if str(cell).strip() not in ABSENT}
        is_id = len(levels) > max(MAX_LEVELS, len(cells) / 2)
        as_answers = sum(fold(str(cell)) in options.places for cell, options in cells)
        if levels and not is_id and 2 * as_answers <= len(cells):
            usable.append((len(levels) == 1, path))
    return Column((min(usable, key=lambda pair: pair[0])[1],)) if usable else Column()
