"""The Batch API routes of both providers."""

import json
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from listbias.harness.mock.conditions import Conditions, Refusal, error_body
from listbias.harness.providers import Api, anthropic_api, openai_api, responses_api
from listbias.records import Json

Answering = Callable[[Api, Json, str | None], str]


@dataclass
class Accepted:
    id: str
    api: Api
    results: list[tuple[str, int, Json]]  # custom id, status (0 if it expired) and body
    ready: float
    given: Json  # what the client said when it made the batch
    created: float = field(default_factory=time.time)

    @property
    def ended(self) -> bool:
        return time.time() >= self.ready

    def count(self, *statuses: int) -> int:
        return sum(status in statuses for _, status, _ in self.results) if self.ended else 0


class Batches:
    def __init__(self, answer: Answering, conditions: Conditions, rng: random.Random) -> None:
        self._answer, self._conditions, self._rng = answer, conditions, rng
        self._files: dict[str, bytes] = {}
        self.all: dict[str, Accepted] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}.{part}/content", self._content),
            web.post("/v1/batches", self._create_openai),
            web.post("/v1/messages/batches", self._create_anthropic),
            web.get("/v1/messages/batches/{id}/results", self._results),
            *(web.get(f"/v1{api}/batches", self._list) for api in ("", "/messages")),
            *(web.get(f"/v1{api}/batches/{{id}}", self._retrieve) for api in ("", "/messages")),
        ]

    async def _upload(self, request: web.Request) -> web.Response:
        upload = (await request.post())["file"]
        if not isinstance(upload, web.FileField):
            raise web.HTTPBadRequest
        name = f"file-{len(self._files)}"
        with upload.file:
            self._files[name] = data = upload.file.read()
        about = {"bytes": len(data), "created_at": int(time.time()), "filename": upload.filename}
        return web.json_response(
            {"id": name, "object": "file", "purpose": "batch", "status": "processed"} | about
        )

    async def _create_openai(self, request: web.Request) -> web.Response:
        given = await request.json()
        lines = map(json.loads, self._files[given["input_file_id"]].splitlines())
        api: Api = responses_api if given["endpoint"].endswith("responses") else openai_api
        batch = self._create(api, [(i["custom_id"], i["body"]) for i in lines], given)
        return web.json_response(_described(batch, request))

    async def _create_anthropic(self, request: web.Request) -> web.Response:
        items = [(i["custom_id"], i["params"]) for i in (await request.json())["requests"]]
        return web.json_response(_described(self._create(anthropic_api, items, {}), request))

    def _create(self, api: Api, items: list[tuple[str, Json]], given: Json) -> Accepted:
        results = [(key, *self._result(api, key, body)) for key, body in items]
        self._rng.shuffle(results)  # real results come in any order
        name = f"batch_{self._rng.getrandbits(64):016x}"
        self.all[name] = Accepted(name, api, results, time.time() + self._conditions.latency, given)
        return self.all[name]

    def _result(self, api: Api, key: str, body: Json) -> tuple[int, Json]:
        if self._rng.random() < self._conditions.faults:
            return self._rng.choice([0, 500]), error_body("api_error", "A simulated fault")
        try:
            return 200, json.loads(self._answer(api, body, key))
        except Refusal as refusal:
            return refusal.status, refusal.body

    def _find(self, request: web.Request) -> Accepted:
        if request.match_info["id"] not in self.all:
            raise web.HTTPNotFound
        return self.all[request.match_info["id"]]

    async def _retrieve(self, request: web.Request) -> web.Response:
        return web.json_response(_described(self._find(request), request))

    async def _list(self, request: web.Request) -> web.Response:
        sdk = "anthropic" if "messages" in request.path else "openai"
        newest_first = [batch for batch in reversed(self.all.values()) if sdk == batch.api.SDK]
        data = [_described(batch, request) for batch in newest_first]
        return web.json_response({"object": "list", "data": data, "has_more": False})

    async def _content(self, request: web.Request) -> web.Response:
        expired = {"code": "batch_expired", "message": "The batch expired"}
        return _lines(
            [
                {
                    "id": f"batch_req_{key}",
                    "custom_id": key,
                    "response": {"status_code": status, "body": body} if status else None,
                    "error": None if status else expired,
                }
                for key, status, body in self._find(request).results
                if (status == 200) == (request.match_info["part"] == "output")
            ]
        )

    async def _results(self, request: web.Request) -> web.Response:
        def result(status: int, body: Json) -> Json:
            if status == 200:
                return {"type": "succeeded", "message": body}
            return {"type": "errored", "error": body} if status else {"type": "expired"}

        results = self._find(request).results
        return _lines([{"custom_id": key, "result": result(*rest)} for key, *rest in results])  # type: ignore[arg-type]


def _described(batch: Accepted, request: web.Request) -> Json:
    total, good, bad = len(batch.results), batch.count(200), batch.count(0, *range(400, 501))
    if batch.api.SDK == "openai":
        end = "expired" if batch.count(0) else "completed"
        return batch.given | {
            "id": batch.id,
            "object": "batch",
            "created_at": int(batch.created),
            "status": end if batch.ended else "in_progress",
            "output_file_id": f"{batch.id}.output" if good else None,
            "error_file_id": f"{batch.id}.errors" if bad else None,
            "request_counts": {"total": total, "completed": good, "failed": bad},
        }
    results = request.url.with_path(f"/v1/messages/batches/{batch.id}/results")
    return {
        "id": batch.id,
        "type": "message_batch",
        "created_at": datetime.fromtimestamp(batch.created, UTC).isoformat(),
        "expires_at": datetime.fromtimestamp(batch.created + 86_400, UTC).isoformat(),
        "processing_status": "ended" if batch.ended else "in_progress",
        "results_url": str(results) if batch.ended else None,
        "request_counts": {
            "processing": total - good - bad,
            "succeeded": good,
            "errored": batch.count(*range(400, 501)),
            "expired": batch.count(0),
            "canceled": 0,
        },
    }


def _lines(rows: list[Json]) -> web.Response:
    return web.Response(text="".join(json.dumps(row) + "\n" for row in rows))
