import gc
import json
import random
import re
import time
import uuid
from types import SimpleNamespace

import pytest
from hypothesis import settings

from listbias.harness import catalog
from listbias.harness.mock import conditions
from listbias.harness.mock.server import Server
from listbias.harness.mock.services import SERVICES
from listbias.harness.mock.simulated import SimulatedBackend
from listbias.harness.running import batch, caller

gc.set_threshold(50_000)  # the SDKs fill the heap, and rescanning it slows every test
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded_draws(monkeypatch):
    """Decisions that are given no seed still differ from each other, but not between test runs."""
    rng = random.Random(0)
    tokens = SimpleNamespace(token_hex=lambda size: rng.randbytes(size).hex())
    ids = SimpleNamespace(uuid4=lambda: uuid.UUID(bytes=rng.randbytes(16)))
    monkeypatch.setattr("listbias.workflows.selector.secrets", tokens)
    monkeypatch.setattr("listbias.harness.proxy.remedy.uuid", ids)
    random.seed(0)  # the mock endpoint's samples, for a client that sends no call id


@pytest.fixture(scope="session", autouse=True)
def ids_without_temporary_paths(tmp_path_factory):
    """A local model's path enters its trials' ids, which seed its samples and break its ties."""
    base = json.dumps(str(tmp_path_factory.getbasetemp().resolve()))[1:-1]
    numbered_folder, usual = re.compile(re.escape(base) + r"[/\\]+\w+"), catalog.digest

    def digest(value):
        text, paths = numbered_folder.subn("tmp", json.dumps(value))
        return usual(json.loads(text) if paths else value)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(catalog, "digest", digest)
        yield


class Watched(Server):
    """A simulated chooser on loopback that keeps its requests, and lets `script` answer first."""

    def __init__(self, script=None, answers=None, like=None, **keys):
        self.script, self.seen = script, []
        like = like and SERVICES[like]
        super().__init__(
            answers or SimulatedBackend("primacy"), conditions.Conditions(**keys), like=like
        )

    async def _chat(self, api, request):
        try:
            body = json.loads(await request.read())
        except ConnectionError:
            return await super()._chat(api, request)
        self.seen.append(
            {
                "body": body,
                "headers": request.headers,
                "url": request.path_qs,
                "time": time.monotonic(),
            }
        )
        scripted = await self.script(len(self.seen), request) if self.script else None
        return await super()._chat(api, request) if scripted is None else scripted

    @property
    def keys(self):
        return [request["headers"]["x-listbias-call"] for request in self.seen]

    def model(self, kind="openai", **more):
        return {"id": f"{kind}/m", "base_url": self.url + "/v1" * (kind != "anthropic")} | more


@pytest.fixture
def endpoint(monkeypatch):
    """Makes servers, and shortens the waits between attempts."""
    monkeypatch.setattr(caller, "BACKOFF", 0.002)
    monkeypatch.setattr(batch, "POLL", 0.01)
    monkeypatch.setattr(conditions, "_HANG", 0.2)
    servers = []

    def make(*args, **options):
        servers.append(Watched(*args, **options))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture(params=["openai", "anthropic"])
def api(request):
    return request.param


@pytest.fixture
def run(tmp_path):
    """Runs a small experiment on some models, and gives its trials."""
    import polars as pl

    import listbias

    def go(*models, out="run", options=None, **keys):
        experiment = {"trials": 6, "lengths": [5], "methods": ["plain"], "models": models} | keys
        listbias.run(experiment, tmp_path / out, report=False, progress=False, **(options or {}))
        return pl.read_parquet(tmp_path / out / "trials.parquet")

    return go
