"""A workbook's cells as they show. fastexcel gives values, so xlsx's formats are applied here."""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from xml.etree import ElementTree

import fastexcel

from listbias.inputs.read.text import read_bytes

_BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 14: "yyyy-mm-dd"}
_BUILT_IN |= {5: "$#,##0", 6: "$#,##0", 7: "$#,##0.00", 8: "$#,##0.00", 44: "$#,##0.00"}
_BUILT_IN |= {18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss"}
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*\]|\[[^]]*\]|[_*].')
_DIGITS = re.compile(r"[#0][#0,]*(?:\.(0*)(#*))?")


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The sheets that are not empty, by name."""
    data = read_bytes(path)
    book, sheets = fastexcel.read_excel(data), {}
    for name in book.sheet_names:
        frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        if frame.height:
            sheets[name] = list(map(list, frame.fill_null("").rows()))
    if path.suffix.lower() in (".xlsx", ".xlsm") and zipfile.is_zipfile(io.BytesIO(data)):
        for name, row, column, text in _formatted_cells(zipfile.ZipFile(io.BytesIO(data))):
            sheets[name][row][column] = text
    return sheets


def _formatted_cells(book: zipfile.ZipFile) -> Iterator[tuple[str, int, int, str]]:
    """The sheet, row, column and text of each formatted number. Column 0 is the first in use."""

    def find(part: str, tag: str) -> list[ElementTree.Element]:
        name = f"xl/{part.removeprefix('/xl/')}"
        root = ElementTree.fromstring(book.read(name) if name in book.namelist() else "<none/>")
        return root.findall(f".//{{*}}{tag}")

    codes = _BUILT_IN | {
        int(e.attrib["numFmtId"]): e.attrib["formatCode"] for e in find("styles.xml", "numFmt")
    }
    styles = [codes.get(int(e.get("numFmtId", 0))) for e in find("styles.xml", "cellXfs/*")]
    parts = {
        e.get("Id"): e.attrib["Target"] for e in find("_rels/workbook.xml.rels", "Relationship")
    }
    for sheet in find("workbook.xml", "sheet"):
        part = next(parts[value] for key, value in sheet.items() if key.endswith("}id"))
        cells = {_place(c.attrib["r"]): c for c in find(part, "c[@r]") if "".join(c.itertext())}
        first = min((column for _, column in cells), default=0)
        for (row, column), cell in cells.items():
            code = styles[int(cell.get("s", 0))] if styles else None
            value = cell.findtext("{*}v") if cell.get("t", "n") == "n" else None
            if code and value and (text := _format_number(Decimal(value), code)):
                yield sheet.attrib["name"], row, column - first, text


def _place(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    column = sum(26**power * (int(c, 36) - 9) for power, c in enumerate(reversed(letters)))
    return int(reference[len(letters) :]) - 1, column


def _format_number(value: Decimal, code: str) -> str | None:
    """None for a format that is not known here, such as a fraction's. Dates are in ISO 8601."""
    code = code.split(";")[0]
    symbols = _LITERAL.sub("", code).lower()
    if re.search("[yd]|h+:m", symbols):
        moment = datetime(1899, 12, 30) + timedelta(seconds=round(value * 86400))
        hour = (moment.hour % 12 or 12) if "am/pm" in symbols else moment.hour
        time = f"{hour:02}:%M" if "hh" in symbols else f"{hour}:%M"
        if "ss" in symbols:
            time += ":%S"
        if "am/pm" in symbols:
            time += " %p"
        date = "%Y-%m-%d" if re.search("[yd]", symbols) else ""
        return moment.strftime(f"{date} {time}" if "h" in symbols else date).strip()
    digits = _DIGITS.search(symbols)
    if not digits or len(_DIGITS.findall(symbols)) > 1 or "/" in symbols or digits[2]:
        return None
    scaled = abs(value) * 100 if "%" in symbols else abs(value)
    rounded = (
        scaled.scaleb(len(digits[1] or "")).to_integral(ROUND_HALF_UP).scaleb(-len(digits[1] or ""))
    )
    width, grouping = digits[0].count("0") + digits[0].count("."), "," if "," in digits[0] else ""
    shown = _LITERAL.sub(
        lambda literal: literal[literal.lastindex] if literal.lastindex else "", code
    )
    text = shown.replace(
        digits[0], f"{rounded:0{width}{grouping}.{len(digits[1] or '')}f}", 1
    ).strip()
    return f"-{text}" if value < 0 else text
