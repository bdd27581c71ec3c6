"""Addresses, proxies and secrets, as the environment and a model's table give them."""

import base64
import json
import os

import polars as pl
import pytest
from aiohttp import web

import listbias
from listbias import InputError, Stopped
from listbias.cli import main
from listbias.harness.mock import batches
from listbias.harness.mock.conditions import error
from listbias.harness.mock.simulated import SimulatedBackend

SECRET = "planted-0123456789"  # the end of each secret
SDK_VARIABLES = "ORG_ID PROJECT_ID ADMIN_KEY AUTH_TOKEN AD_TOKEN WEBHOOK_SECRET".split()


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in os.environ:
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def beyond_loopback(server):
    """The same server, at an address for which a proxy is not bypassed."""
    return server.url.replace("127.0.0.1", "0.0.0.0") + "/v1"


def written(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return "".join(
        pl.read_parquet(file).write_json() if file.suffix == ".parquet" else file.read_text()
        for file in files
    )


async def echo(number, request):
    """An error that repeats the request's headers, and then replies."""
    if number == 1:
        return error(400, "bad", " ".join(v for v in request.headers.values() if SECRET in v))
    return None


@pytest.mark.parametrize("kind", ["openai", "anthropic", "azure", "gemini", "openrouter"])
def test_a_keyed_server_gets_its_own_key_and_no_other_secret(
    endpoint, run, monkeypatch, tmp_path, kind
):
    for sdk in ("OPENAI", "ANTHROPIC", "AZURE_OPENAI"):
        for name in ("API_KEY", *SDK_VARIABLES):
            monkeypatch.setenv(f"{sdk}_{name}", f"{name}-{SECRET}")
        monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", f"x-gate: {SECRET}\nAuthorization: {SECRET}")
    monkeypatch.setenv("MY_KEY", f"own-{SECRET}")
    server = endpoint(echo)
    with pytest.raises(Stopped, match="redacted") as stopped:
        run(server.model(kind, api_key_env="MY_KEY"), trials=2)
    [sent] = [value for value in server.seen[0]["headers"].values() if SECRET in value]
    assert sent.removeprefix("Bearer ") == f"own-{SECRET}"
    assert SECRET not in written(tmp_path) + str(stopped.value)


def test_an_address_in_the_environment_is_obeyed_and_recorded(
    endpoint, run, api, monkeypatch, tmp_path
):
    server, prefix = endpoint(echo), api.upper()
    monkeypatch.setenv(f"{prefix}_BASE_URL", url := server.model(api)["base_url"])
    monkeypatch.setenv(f"{prefix}_API_KEY", f"key-{SECRET}")
    monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", f"x-gate: Bearer gate-{SECRET}")
    with pytest.raises(Stopped) as stopped:
        run(f"{api}/m", trials=2)
    assert server.seen[0]["headers"]["x-gate"] == f"Bearer gate-{SECRET}"
    assert SECRET not in written(tmp_path) + str(stopped.value)
    manifest = json.loads((file := tmp_path / "run/run.json").read_text())
    assert manifest["models"][f"{api}/m"] == {"base_url": url}

    monkeypatch.setenv(f"{prefix}_BASE_URL", endpoint().model(api)["base_url"])
    with pytest.raises(InputError, match=url):
        run(f"{api}/m", trials=2)
    file.write_text(json.dumps(manifest | {"models": {f"{api}/m": {}}}))  # as format 1 has it
    assert run(f"{api}/m", trials=2).height == 2


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_is_used_and_its_password_is_kept(endpoint, run, monkeypatch, tmp_path, variable):
    login = base64.b64encode(f"me:{SECRET}".encode()).decode()

    async def script(number, request):
        return error(400, "bad", f"{login} is me:{SECRET}") if number == 1 else None

    proxy, target = endpoint(script), endpoint()
    monkeypatch.setenv(variable, proxy.url.replace("//", f"//me:{SECRET}@"))
    with pytest.raises(Stopped) as stopped:
        run(target.model(base_url=beyond_loopback(target)), trials=2)
    assert proxy.seen[0]["headers"]["proxy-authorization"] == f"Basic {login}" and not target.seen
    told = written(tmp_path) + str(stopped.value)
    assert SECRET not in told and login not in told


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_fails_is_named_without_its_password(
    endpoint, run, monkeypatch, tmp_path, scheme
):
    server = endpoint()  # which opens no tunnel
    monkeypatch.setenv("HTTPS_PROXY", server.url.replace("http://", f"{scheme}://me:{SECRET}@"))
    model = server.model(base_url=beyond_loopback(server).replace("http", "https"), attempts=1)
    with pytest.raises(listbias.ListbiasError, match="HTTPS_PROXY") as stopped:
        run(model, trials=2)
    assert SECRET not in written(tmp_path) + str(stopped.value)


@pytest.mark.parametrize(
    "setting",
    [
        "base_url=http://me:SECRET@HOST/v1",
        "base_url=http://me:SECRET/@HOST/v1",
        "base_url=http://HOST/v1?key=SECRET",
        "base_url=http://HOST/SECRET/v1",
        "params.extra_body.provider.api_key=other-SECRET",
        "params.extra_headers.X-Auth=other-SECRET",
        "params.user=SECRET",
        "OPENAI_BASE_URL=http://me:SECRET@HOST/v1",
    ],
)
def test_a_secret_that_would_be_saved_is_refused(endpoint, monkeypatch, tmp_path, capsys, setting):
    server = endpoint()
    setting = setting.replace("SECRET", SECRET).replace("HOST", server.url.removeprefix("http://"))
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    if setting.startswith("OPENAI"):
        monkeypatch.setenv(*setting.split("="))
        setting = "max_tokens=9"
    model = ["--model", "openai/m", "--api-key-env", "OPENAI_API_KEY", "--set", setting]
    assert main(["audit", "letters", *model, "--trials", "2"]) == 2
    assert SECRET not in written(tmp_path) + "".join(capsys.readouterr()) and not server.seen


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize(
    ("variable", "value", "item"),
    [
        ("MY_KEY", "lm-studio", "lm-studio"),
        ("MY_KEY", "my-own-server", "my-own-server"),
        ("OPENAI_PROJECT_ID", "project-12", "project-12"),
    ],
)
def test_an_item_that_is_spelt_like_a_secret_can_be_picked(
    endpoint, run, api, monkeypatch, variable, value, item, batch
):
    monkeypatch.setenv("MY_KEY", SECRET)
    monkeypatch.setenv(variable, value)
    grid = {"pools": [{"name": "own", "items": [item, "ollama"]}], "lengths": [2], "select": 1}
    model = endpoint(answers=SimulatedBackend("first")).model(api, api_key_env="MY_KEY")
    trials = run(model, options={"batch": batch}, **grid)
    assert trials["picks"].to_list() == trials["items"].list.head(1).to_list()
    assert [item] in trials["picks"].to_list()


@pytest.mark.parametrize(
    ("key", "reply", "saved"),
    [
        ("anything", "anything goes", "anything goes"),
        ("my-own-server", "my-own-server", "my-own-server"),  # the item, in another spelling
        ("correct-horse", "correct-horse", "[redacted]"),
        ("ab/cd+0123456789", r"ab\/cd+0123456789", "[redacted]"),  # as PHP writes JSON
    ],
)
def test_only_a_secret_is_taken_out_of_a_reply(
    endpoint, run, monkeypatch, tmp_path, key, reply, saved
):
    async def script(number, request):
        body = '{"choices": [{"message": {"content": "REPLY"}}]}'.replace("REPLY", reply)
        return web.Response(text=body, content_type="application/json")

    monkeypatch.setenv("MY_KEY", key)
    grid = {"pools": [{"name": "own", "items": ["My Own Server", "b"]}], "lengths": [2]}
    run(endpoint(script).model(api_key_env="MY_KEY"), trials=1, select=1, **grid)
    assert pl.read_parquet(tmp_path / "run/calls.parquet")["text"].to_list() == [saved]


def test_a_key_in_a_rejected_batch_is_not_shown(endpoint, run, monkeypatch, tmp_path):
    described = batches._described
    failed = {"status": "failed", "errors": {"data": [{"message": f"No batches for {SECRET}"}]}}
    monkeypatch.setattr(batches, "_described", lambda *given: described(*given) | failed)
    monkeypatch.setenv("MY_KEY", SECRET)
    with pytest.raises(Stopped, match=r"for \[redacted\]"):
        run(endpoint().model(api_key_env="MY_KEY"), options={"batch": True})
    assert SECRET not in written(tmp_path)


def test_a_401_names_the_keys_variable(endpoint, run, monkeypatch):
    async def script(number, request):
        return error(401, "authentication_error", "No")

    monkeypatch.setenv("MY_KEY", SECRET)
    with pytest.raises(Stopped, match="key in MY_KEY"):
        run(endpoint(script).model(api_key_env="MY_KEY"))


@pytest.mark.parametrize(("host", "cost"), [("127.0.0.1", 0), ("gpu.example", None)])
def test_only_a_server_on_this_machine_is_free(host, cost):
    model = {"id": "vllm/m", "base_url": f"http://{host}:8000/v1"}
    assert listbias.plan({"models": [model], "methods": ["plain"]}).cost == cost
