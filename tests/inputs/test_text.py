"""Decoding users' files."""

import pytest

from listbias.errors import InputError
from listbias.inputs.text import read_text


def read(tmp_path, data):
    path = tmp_path / "file.txt"
    path.write_bytes(data)
    return read_text(path)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_unicode_is_read_exactly(tmp_path, caplog, encoding, end):
    text = "  cafe\u0301\xa0au lait \n東京\n\n"
    assert read(tmp_path, text.replace("\n", end).encode(encoding)) == text
    assert not caplog.text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "café\nGröße\nmaçã €5\n"),
        ("cp1251", "яблоко\nгруша\nслива\n"),  # noqa: RUF001
        ("cp1250", "Łódź\nKraków\nGdańsk\nWrocław\n"),
        ("cp932", "りんご\nみかん\nバナナ\n"),
        ("gbk", "苹果\n香蕉\n这是一个很好的例子\n"),
    ],
)
def test_a_code_page_is_read_and_shown(tmp_path, caplog, encoding, text):
    assert read(tmp_path, text.encode(encoding)) == text
    assert f"If {text.split()[0]!r} looks wrong" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PK\x03\x04rest", "spreadsheet"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not plain text"),
        (b"apple\npear\0\n", "line 2 holds the control character"),
        ("café\n".encode() + "thé\n".encode("cp1252"), "line 2: .* mixes encodings"),
        ("apple\npear".encode("utf-16")[:-1], "line 2: the text is cut short"),
    ],
)
def test_what_is_not_text_is_refused(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, data)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_text(tmp_path / "absent.txt")
    with pytest.raises(InputError, match="is a folder"):
        read_text(tmp_path)
