"""The file that `--record` writes."""

import json
import signal
import subprocess
import sys

import openai
import pytest
from aiohttp import web
from proxy_upstream import KEY, TOOLS, FakeUpstream, ask

import listbias
from listbias.harness.proxy.recorder import caller_keys


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def test_a_request_is_on_disk_when_its_reply_arrives(proxied, tmp_path, api, stream):
    upstream, proxy = proxied(record=tmp_path / "logs" / "r.jsonl")
    ask(proxy.url, api, tools=TOOLS, stream=stream)
    (line,) = lines(tmp_path / "logs" / "r.jsonl")
    assert line.pop("time").endswith("+00:00")
    assert line == {"api": api, "status": 200, "request": upstream.bodies[0]}


@pytest.mark.parametrize("padding", [0, 100_000])
def test_credentials_go_upstream_and_reach_no_file(proxied, tmp_path, api, padding):
    upstream, proxy = proxied(record=tmp_path / "r.jsonl")
    ask(proxy.url, api, f"{KEY} and password=hunter2" + " " * padding)
    assert f"{KEY} and password=hunter2" in str(upstream.bodies)
    saved = (tmp_path / "r.jsonl").read_text()
    assert "[redacted] and password=[redacted]" in saved and KEY not in saved


def test_a_placeholder_for_a_key_is_no_secret():
    class Request:
        headers = {"Authorization": "Bearer anything", "X-Api-Key": "EMPTY"}  # noqa: RUF012
        query = {"key": KEY, "api-version": "2025-01-01-preview"}  # noqa: RUF012

    assert caller_keys(Request) == [KEY]


def test_a_failed_request_has_its_status_and_other_routes_have_no_line(proxied, tmp_path):
    async def refuse(_):
        return web.json_response({"error": {"message": "Slow down"}}, status=429)

    _, proxy = proxied(handler=refuse, record=tmp_path / "r.jsonl")
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        ask(proxy.url, "openai")
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=KEY, max_retries=0)
    with client, pytest.raises(openai.RateLimitError):
        client.embeddings.create(model="m", input="Hi")
    assert [line["status"] for line in lines(tmp_path / "r.jsonl")] == [429]


@pytest.mark.skipif(sys.platform == "win32", reason="files have no such modes")
def test_an_old_file_becomes_private_and_its_torn_line_spoils_no_other(proxied, tmp_path):
    path = tmp_path / "r.jsonl"
    path.write_text('{"time": "20')
    path.chmod(0o644)
    _, proxy = proxied(record=path)
    assert path.stat().st_mode & 0o777 == 0o600
    ask(proxy.url, "openai")
    torn, whole = path.read_text().splitlines()
    assert (torn, json.loads(whole)["status"]) == ('{"time": "20', 200)


def test_a_file_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    with FakeUpstream() as upstream, pytest.raises(listbias.InputError, match="Cannot record to"):
        listbias.proxy(upstream.url, record=tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="a file's size has no limit to set")
def test_the_command_goes_on_when_the_disk_is_full_and_warns_once(tmp_path):
    path = tmp_path / "r.jsonl"
    code = (
        "import resource, sys, listbias.cli;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000));"
        "sys.exit(listbias.cli.main())"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with FakeUpstream() as upstream:
        arguments = ["proxy", upstream.url, "--record", path, "--port", "0"]
        with subprocess.Popen([sys.executable, "-B", "-c", code, *arguments], **pipes) as process:
            try:
                url = process.stdout.readline().split()[-1].removesuffix("/v1")
                for text in ("one", "x" * 1000, "y" * 1000, "two"):
                    assert ask(url, "openai", text).text == "Hello there"
            finally:
                process.send_signal(signal.SIGTERM)
            out, warnings = process.communicate()
    assert process.returncode == 0 and out.endswith("Responses: 4 x 200\n")
    assert warnings.count("Cannot record to") == 1
    assert [line["request"]["messages"][0]["content"] for line in lines(path)] == ["one", "two"]
