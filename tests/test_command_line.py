"""What any command prints: no terminal escapes of a user's, and JSON where that was asked for."""

import json

import pytest

from listbias.cli import main

NASTY = "\x1b]0;title\x07\x1b[2J\x9b31m"


@pytest.mark.parametrize(
    "command",
    [
        "plan grid.toml",
        "run grid.toml --no-report",
        "import log.jsonl --out imported",
        "import broken.jsonl --out imported",
        "audit items.json --model sim/first --trials 8 --pinned none",
    ],
)
def test_no_escape_of_a_file_reaches_the_terminal(tmp_path, monkeypatch, capsys, caplog, command):
    monkeypatch.chdir(tmp_path)
    items = [f"a{NASTY}z", "b", "c", "d"]
    model = f'{{ id = "sim/fair", label = {json.dumps(NASTY + "m")} }}'
    files = {
        "items.json": json.dumps(items),
        "grid.toml": f'pools = ["items.json"]\nmethods = ["plain"]\ntrials = 2\nmodels = [{model}]',
        "log.jsonl": json.dumps(
            {"items": items, "picks": items[:1], "model": NASTY + "m", NASTY: 1}
        ),
        "broken.jsonl": json.dumps({NASTY: items}),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert main(command.split()) == (2 if "broken" in command else 0)
    said = "".join([*capsys.readouterr(), *caplog.messages])
    assert said and not set(said) & set("\x1b\x07\x9b")


@pytest.mark.parametrize("command", ["audit", "fix"])
def test_an_error_under_json_is_json(tmp_path, capsys, command):
    assert main([command, str(tmp_path / "absent.json"), "--model", "sim/fair", "--json"]) == 2
    assert "absent.json" in json.loads(capsys.readouterr().out)["error"]
    with pytest.raises(SystemExit) as stop:
        main([command, "--json"])
    assert json.loads(capsys.readouterr().out)["status"] == stop.value.code == 2
