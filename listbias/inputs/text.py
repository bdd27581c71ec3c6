"""Users' files as text, whatever their encoding and line ends."""

import codecs
import logging
import re
from pathlib import Path

from listbias.errors import InputError

log = logging.getLogger(__name__)

_MARKS = (  # UTF-32 first: its little-endian mark begins with UTF-16's
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)
_BINARY = (
    (b"PK\x03\x04", "a spreadsheet or a zip archive. Save it as CSV UTF-8, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "an Office document. Save it as CSV UTF-8 or plain text"),
    (b"\x1f\x8b", "compressed with gzip. Unpack it first"),
    (b"%PDF-", "a PDF. Save its content as plain text"),
    (b"{\\rtf", "rich text. Save it as plain text"),
)
_CODE_PAGES = [f"cp{page}" for page in (*range(1250, 1258), 874, 932, 936, 949, 950)]
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
# What other code pages look like when read as Western European: runs of accents, signs in words.
_NOT_WESTERN = re.compile("[À-ÿ]{3}|[^\x00-\x7f]{4}|[a-zà-ÿ][£¥³¹¿¾¼¯]|[£¥³¹¾¼¯][a-zà-ÿ]|\ufffd")


def read_text(path: Path) -> str:
    r"""The file's text, with "\n" line ends and no byte-order mark."""
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def decode(data: bytes, path: Path) -> str:
    for magic, what in _BINARY:
        if data.startswith(magic):
            raise InputError(f"{path} is {what}.")
    encoding = _unicode_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, "replace")
        # Accents that did decode prove UTF-8, so the fault is damage and not a code page.
        if encoding != "utf-8" or _is_mostly_utf8(data):
            line = before.count("\n") + 1
            raise InputError(
                f"{path}, line {line}: the text is cut short or mixes encodings. "
                "Mend that line and save the file as UTF-8."
            ) from None
        text = _from_code_page(data, path)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(
            f"{path} is not plain text: line {line} holds the control character "
            f"{control[0]!r}. Remove it, or save the file as UTF-8 text."
        )
    return text


def _unicode_encoding(data: bytes) -> str:
    for marks, encoding in _MARKS:
        if data.startswith(marks):
            return encoding
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if abs(even - odd) > len(data[:4096]) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _is_mostly_utf8(data: bytes) -> bool:
    """Whether whole lines with accents are sound UTF-8, as often as not."""
    lines = [line.decode(errors="replace") for line in data.splitlines() if not line.isascii()]
    return 2 * sum("\ufffd" in line for line in lines) <= len(lines)


def _from_code_page(data: bytes, path: Path) -> str:
    """Nothing in a file names its code page, so the choice is shown to the user."""
    encoding, text = "cp1252", data.decode("cp1252", "replace")
    if _CONTROL.search(text):
        return text  # binary, which the caller refuses
    if _NOT_WESTERN.search(text):
        from charset_normalizer import from_bytes

        best = from_bytes(data, cp_isolation=_CODE_PAGES).best()
        if best is None:
            raise InputError(f"{path} has an encoding that cannot be told. Save it as UTF-8.")
        encoding, text = best.encoding, str(best)
    sample = next(word for word in re.split("[\t\r\n ,;]", text) if not word.isascii())
    log.warning(
        "%s is not UTF-8, and was read as %s. If %r looks wrong, save the file as UTF-8.",
        *(path, encoding, sample[:40]),
    )
    return text
