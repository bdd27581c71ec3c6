"""Users' files as text, whatever their encoding and line ends."""

import re
from pathlib import Path

import chardet

from listbias.errors import InputError

_LEAST_CONFIDENCE = 0.025  # below it, chardet's code pages are often wrong


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the name.") from None


def read_text(path: Path) -> str:
    r"""The file's text, with "\n" line ends and no byte-order mark."""
    data = read_bytes(path)
    era = chardet.EncodingEra.MODERN_WEB
    detected = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, prefer_superset=True)
    if detected["encoding"] and detected["confidence"] < _LEAST_CONFIDENCE:
        raise InputError(f"{path} is not UTF-8, and its encoding is unclear. Save it as UTF-8.")
    try:
        return re.sub(r"\r\r?\n|\r", "\n", data.decode(detected["encoding"] or "utf-8"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text, or is cut short. Save it as UTF-8 text.") from None
