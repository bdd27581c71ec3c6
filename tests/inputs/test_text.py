"""Decoding users' files."""

import pytest

from listbias.errors import InputError
from listbias.inputs.read.text import read_text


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
        ("cp1252", "café\nthé\ncrème brûlée\n"),
        ("cp1251", "яблоко\nгруша\nслива\n"),  # noqa: RUF001
        ("cp1250", "Łódź\nKraków\nGdańsk\nWrocław\n"),
        ("cp932", "りんご\nみかん\nバナナ\n"),
        ("gbk", "苹果\n香蕉\n这是一个很好的例子\n"),
    ],
)
def test_a_code_page_is_read(tmp_path, encoding, text):
    assert read(tmp_path, text.encode(encoding)) == text


@pytest.mark.parametrize(
    "data", [b"\x1f\x8b\x08", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "pear".encode("utf-16")[:-1]]
)
def test_what_is_not_text_is_refused(tmp_path, data):
    with pytest.raises(InputError, match="is not text"):
        read(tmp_path, data)


@pytest.mark.parametrize("text", ["£5\n£10\n£20\n", "5°\n10°\n", "½\n¼\n", "naïve\nplain\n"])
def test_an_unclear_code_page_is_not_guessed(tmp_path, text):
    with pytest.raises(InputError, match="encoding is unclear"):
        read(tmp_path, text.encode("cp1252"))


def test_an_accent_far_into_a_file_is_read(tmp_path):
    text = "apple\n" * 100_000 + "café"
    assert read(tmp_path, text.encode()) == text


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_text(tmp_path / "absent.txt")
    with pytest.raises(InputError, match="Is a directory"):
        read_text(tmp_path)
