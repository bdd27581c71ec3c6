"""What `audit` and `fix` show first, the command that they end with, and an audit's report."""

import random
import re
import shlex
import shutil
from html import unescape
from pathlib import Path

import pytest

import listbias
from listbias.analysis.report.screen import NextStep, rate
from listbias.analysis.stats.binomial import Observed
from listbias.cli import main, parser
from listbias.cli.next_command import next_command

EXAMPLES = Path(__file__).parents[2] / "examples"
EIGHT = list("abcdefgh")


def audit(lists, model, **options):
    return listbias.audit(lists, model, progress=False, **options)


def shares(result):
    return {place.name: (place.share.value, place.chance) for place in result.places}


def test_each_place_has_its_share_of_the_picks():
    third = audit(EIGHT, lambda items: items[2], trials=60)
    assert shares(third) == {str(at): (at == 3, 1 / 8) for at in range(1, 9)}
    both_ends = audit(EIGHT, lambda items: [items[0], items[-1]], select=2, trials=60)
    assert [share for share, _ in shares(both_ends).values()] == [0.5, *[0] * 6, 0.5]


def test_a_long_list_has_bands_and_mixed_lengths_have_ends():
    long = audit([f"item {n}" for n in range(36)], lambda items: items[4], trials=60)
    assert len(long.places) == 12 and shares(long)["4-6"] == pytest.approx((1, 1 / 12))
    cases = [{"prompt": f"Q{n}", "items": EIGHT[:n]} for n in (2, 8)]
    mixed = audit(cases, lambda items: items[-1], trials=60)
    assert list(shares(mixed)) == ["first", "middle", "last"]
    assert [share for share, _ in shares(mixed).values()] == pytest.approx([0, 0, 1])
    chances = [chance for _, chance in shares(mixed).values()]
    assert chances == pytest.approx([5 / 16, 3 / 8, 5 / 16], abs=0.02)


@pytest.mark.parametrize(
    ("choose", "words", "command"),
    [
        (lambda items: items[0], "favours the first place", "fix"),
        (lambda items: items[-1], "favours the last place", "fix"),
        (lambda items: items[2], "favours place 3", "fix"),
        (lambda items: random.choice(items[:-1]), "avoids the last place", "fix"),
        (min, "no difference", "audit"),
        (lambda items: "z", "Nothing could be measured", "audit"),
    ],
)
def test_the_verdict_names_what_the_chooser_does(choose, words, command):
    screen = audit(list("abcd"), choose, trials=300).screen()
    assert words in screen.verdict and screen.next_step.command == command


def test_a_rate_from_a_few_trials_is_only_a_range():
    assert rate(Observed(1, 3).estimate()) == "between 29% and 100%"
    assert rate(Observed(0.5, 100).estimate()) == "50% [40, 60]"
    few = audit(EIGHT, min, trials=4)
    assert not re.search(r"\d% \[", few.details())
    assert few.screen().next_step.options == {"trials": 400, "reuse": True}


def test_the_details_add_to_the_first_screen():
    result = audit(EXAMPLES / "cases.jsonl", lambda items: items[0])
    brief, full = str(result), result.details()
    assert len(brief.splitlines()) <= 24 and f"{result.rstd:.1f}" not in brief
    assert f"{result.rstd:.1f}" in full and set(brief.split()) < set(full.split())


@pytest.mark.parametrize(
    "typed",
    [
        "audit cases.jsonl --model sim/first --max-flips=0.1 --out a --set params.position=9",
        "audit tools.json --model sim/fair --trials 12 --out a --prompt 'It'\\''s $5. Which?'",
        "audit cases.jsonl --model sim/judge --temperature 0 --max-flips 0.2 --out a --details",
        "fix cases.jsonl --model sim/judge --temperature 0 --remedies shuffle --margin 0.05",
    ],
)
def test_the_last_line_is_a_command_that_runs(typed, tmp_path, monkeypatch, capsys):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    main(first := shlex.split(typed))
    program, *second = shlex.split(capsys.readouterr().out.splitlines()[-1])
    before, after = parser().parse_args(first), parser().parse_args(second)
    for name in ("lists", "model", "set", "prompt", "temperature"):
        assert getattr(before, name) == getattr(after, name)
    quick = ["--remedies", "shuffle"] if second[0] == "fix" else []
    assert program == "listbias" and main([*second, *quick]) == 0


def test_the_next_command_holds_no_key():
    typed = ["audit", "x", "--model", "openai/m", "--base-url", "http://me:hunter2@localhost/v1"]
    args = parser().parse_args(typed)
    args.typed = typed
    for command in ("fix", "proxy"):
        line = next_command(args, NextStep("", command))
        assert "localhost" in line and "hunter2" not in line


def test_an_audit_writes_its_verdict_and_figures_into_a_report(tmp_path):
    items = ["<script>a</script>", "b & c", "d"]
    result = audit(items, lambda items: items[0], trials=80, out=tmp_path / "run")
    page = result.report.read_text("utf-8")
    assert unescape(re.search("<h1>(.*)</h1>", page)[1]) == result.screen().verdict
    assert page.count("<img") == 2 and "<script>" not in page and "&lt;script&gt;" in page
    assert audit(items, min, trials=8, out=tmp_path / "bare", report=False).report is None
    assert not (tmp_path / "bare/report.html").exists()


def test_a_single_case_is_told_to_add_cases_before_a_fix():
    one_case = audit([{"prompt": "Q", "items": EIGHT}], lambda items: items[0], trials=60)
    plain_list = audit(EIGHT, lambda items: items[0], trials=60)
    assert ["Add cases" in str(result) for result in (one_case, plain_list)] == [True, False]
