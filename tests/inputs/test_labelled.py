"""Labelled lists within a text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from listbias.inputs.labelled import find_list

STYLES = ["{A}. ", "({A}) ", "({A})", "{A}) ", "{a} ) ", "[{n}] ", "{n}. ", "{A}\uff0e", "{A}: "]
ENTRIES = st.lists(
    st.sampled_from(["pear", "1.5 kg", "vitamin E", "f(x)", "e.g. this", "東京", "a, b", "U.S.A"]),
    min_size=3,
    unique=True,
)


@given(ENTRIES, st.sampled_from(STYLES), st.sampled_from(["\n", "\n\n", " ", ", ", "\n- "]))
def test_the_spans_are_those_of_the_entries(entries, style, gap):
    labels = [style.format(A="ABCDEFGH"[n], a="abcdefgh"[n], n=n + 1) for n in range(len(entries))]
    listed = gap.join(map(str.__add__, labels, entries))
    text = f"Is P(A) above 0.5?\nOptions:\n{listed}\nAnswer:"
    found = find_list(text)
    assert [text[start:end] for start, end in found.spans] == entries
    assert found.cut() == "Is P(A) above 0.5?"


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        ("1. Cats bark.\n2. Dogs bark.\nWhich holds? (A) 1 only (B) 2 only", ["1 only", "2 only"]),
        ("A. red\nB. blue\nReply with (A) or (B).", ["red", "blue"]),
        ("A. red\nB. blue\n\n1. Think.\n2. Reply.", ["red", "blue"]),
        ("A. It is red.\nB. It is wet.\n1. A only\n2. B only", ["A only", "B only"]),
        ("[1] One\nmore\n[2] Two\nmore\n\nRank them, as in [1] > [2].", ["One\nmore", "Two\nmore"]),
        ("Q1\nA. x\nB. y\nAnswer: A\n\nQ2\nA. red\nB. blue\nAnswer:", ["red", "blue"]),
        ("Which?\nA red\nB blue\nC green", ["red", "blue", "green"]),
    ],
)
def test_the_options_are_told_from_other_lists(text, entries):
    assert find_list(text).entries == entries


@pytest.mark.parametrize(
    "text", ["A: Hello.\nB: Hi.", "Is it (A), (B) or (C)?", "From 1.5 to 2.5", "B. x\nC. y", ""]
)
def test_what_is_no_list(text):
    assert find_list(text) is None
