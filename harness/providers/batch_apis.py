"""The two Batch APIs, behind one small interface."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from listbias.harness.providers import anthropic_api
from listbias.harness.providers.faults import Fatal
from listbias.records import Json

Result = tuple[str, int, Json]  # a call's key, its HTTP status, and its body
_EXPIRED = 408, {"error": {"message": "The batch ended before this call was made"}}


class QueueFull(Exception):
    """The batch was turned away whole, for holding more tokens than the account may queue."""


class OpenAIBatches:
    most_calls, most_bytes = 50_000, 200_000_000

    def __init__(self, client: Any) -> None:
        self._client = client

    def line(self, key: str, body: str) -> str:
        head = json.dumps({"custom_id": key, "method": "POST", "url": "/v1/chat/completions"})
        return f'{head[:-1]}, "body": {body}}}\n'

    async def create(self, file: Path) -> str:
        upload = await self._client.files.create(file=file, purpose="batch")
        batch = await self._client.batches.create(
            input_file_id=upload.id,
            endpoint="/v1/chat/completions",
            completion_window="24h",
            metadata={"listbias": file.name},
        )
        return str(batch.id)

    async def newest(self) -> list[Any]:
        return list((await self._client.batches.list(limit=100)).data)

    def may_be(self, batch: Any, file: Path, count: int) -> bool:
        return (batch.metadata or {}).get("listbias") == file.name

    async def results(self, batch_id: str) -> Iterator[Result] | None:
        """None while the batch is at work."""
        batch = await self._client.batches.retrieve(batch_id)
        if batch.status == "failed":
            errors = (batch.errors and batch.errors.data) or []
            if any(error.code == "token_limit_exceeded" for error in errors):
                raise QueueFull
            said = " ".join(error.message or "" for error in errors[:2])
            raise Rejected(f"The provider rejected the batch {batch_id}: {said}")
        if batch.status not in ("completed", "expired", "cancelled"):
            return None
        files = filter(None, [batch.output_file_id, batch.error_file_id])
        texts = [(await self._client.files.content(file)).content for file in files]
        return (self._result(row) for text in texts for row in _rows(text))

    def _result(self, row: Json) -> Result:
        response = row.get("response")
        found = (response["status_code"], response["body"]) if response else _EXPIRED
        return row["custom_id"], *found


class AnthropicBatches:
    most_calls, most_bytes = 100_000, 255_000_000

    def __init__(self, client: Any) -> None:
        self._client, self._batches = client, client.messages.batches

    def line(self, key: str, body: str) -> str:
        return f'{{"custom_id": "{key}", "params": {body}}}\n'

    async def create(self, file: Path) -> str:
        # Sent as bytes: the SDK's walk through 100,000 typed requests would take minutes.
        lines = file.read_bytes().rstrip().replace(b"\n", b",")  # noqa: ASYNC240
        content = b'{"requests": [%b]}' % lines
        route = f"{anthropic_api.ROUTE}/batches"
        return str((await self._client.post(route, content=content, cast_to=object))["id"])

    async def newest(self) -> list[Any]:
        return list((await self._batches.list(limit=100)).data)

    def may_be(self, batch: Any, file: Path, count: int) -> bool:
        """These batches carry no metadata, so the size has to do."""
        counts = batch.request_counts
        ended = counts.succeeded + counts.errored + counts.expired + counts.canceled
        return bool(counts.processing + ended == count)

    async def results(self, batch_id: str) -> Iterator[Result] | None:
        """None while the batch is at work."""
        if (await self._batches.retrieve(batch_id)).processing_status != "ended":
            return None
        # Not `results_url`: the key goes to the user's own endpoint, wherever that URL points.
        route = f"{anthropic_api.ROUTE}/batches/{batch_id}/results"
        return map(self._result, _rows(await self._client.get(route, cast_to=bytes)))

    def _result(self, row: Json) -> Result:
        key, result = row["custom_id"], row["result"]
        if result["type"] == "succeeded":
            return key, 200, result["message"]
        if result["type"] != "errored":
            return key, *_EXPIRED
        statuses = {"invalid_request_error": 400, "billing_error": 402, "not_found_error": 404}
        return key, statuses.get(result["error"]["error"]["type"], 500), result["error"]


BY_API: dict[str, type[OpenAIBatches | AnthropicBatches]] = {
    "openai": OpenAIBatches,
    "anthropic": AnthropicBatches,
}


class Rejected(Fatal):
    """The batch failed whole, and cost nothing."""


def body_of(line: str) -> tuple[str, str]:
    """The key and the request body that `line` was made from."""
    row = json.loads(line)
    return row["custom_id"], json.dumps(row.get("body") or row["params"])


def _rows(text: bytes) -> Iterator[Json]:
    return (json.loads(line.decode(errors="replace")) for line in text.splitlines() if line.strip())
