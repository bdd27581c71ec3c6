"""The two Batch APIs, behind one small interface."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from listbias.harness.providers import Api
from listbias.harness.providers.faults import Fatal, Transient
from listbias.records import Json

Result = tuple[str, int, str]  # a call's key, its HTTP status, and its body
_EXPIRED = 408, "The batch ended before this call was made"


@dataclass
class Ended:
    results: list[Result]
    cancelled: bool  # by someone at the provider's console


class QueueFull(Exception):
    """The batch was turned away whole, for holding more tokens than the account may queue."""


class OpenAIBatches:
    max_calls, max_bytes = 50_000, 200_000_000

    def __init__(self, client: Any, api: Api) -> None:
        self._client, self._route = client, f"/v1{api.ROUTE}"

    def line(self, key: str, body: str) -> str:
        head = json.dumps({"custom_id": key, "method": "POST", "url": self._route})
        return f'{head[:-1]}, "body": {body}}}\n'

    async def create(self, file: Path) -> str:
        upload = await self._client.files.create(file=file, purpose="batch")
        batch = await self._client.batches.create(
            input_file_id=upload.id,
            endpoint=self._route,
            completion_window="24h",
            metadata={"listbias": file.name},
        )
        return str(batch.id)

    async def newest(self) -> list[Any]:
        return list((await self._client.batches.list(limit=100)).data)

    def may_be(self, batch: Any, file: Path, count: int) -> bool:
        return (batch.metadata or {}).get("listbias") == file.name

    async def results(self, batch_id: str) -> Ended | None:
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
        results = [self._parse_result(row) for text in texts for row in _parse_lines(text)]
        counts = batch.request_counts
        _check_complete(results, counts.completed if counts else 0)
        return Ended(results, batch.status == "cancelled")

    def _parse_result(self, row: Json) -> Result:
        response = row.get("response")
        status_and_body = (
            (response["status_code"], json.dumps(response["body"])) if response else _EXPIRED
        )
        return row["custom_id"], *status_and_body


class AnthropicBatches:
    max_calls, max_bytes = 100_000, 255_000_000

    def __init__(self, client: Any, api: Api) -> None:
        self._client, self._batches = client, client.messages.batches
        self._route = f"{api.ROUTE}/batches"

    def line(self, key: str, body: str) -> str:
        return f'{{"custom_id": "{key}", "params": {body}}}\n'

    async def create(self, file: Path) -> str:
        # Sent as bytes: the SDK's walk through 100,000 typed requests would take minutes.
        lines = file.read_bytes().rstrip().replace(b"\n", b",")  # noqa: ASYNC240
        content = b'{"requests": [%b]}' % lines
        return str((await self._client.post(self._route, content=content, cast_to=object))["id"])

    async def newest(self) -> list[Any]:
        return list((await self._batches.list(limit=100)).data)

    def may_be(self, batch: Any, file: Path, count: int) -> bool:
        """These batches carry no metadata, so the size has to do."""
        counts = batch.request_counts
        ended = counts.succeeded + counts.errored + counts.expired + counts.canceled
        return bool(counts.processing + ended == count)

    async def results(self, batch_id: str) -> Ended | None:
        """None while the batch is at work."""
        batch = await self._batches.retrieve(batch_id)
        if batch.processing_status != "ended":
            return None
        # Not `results_url`: the key goes to the user's own endpoint, wherever that URL points.
        text = await self._client.get(f"{self._route}/{batch_id}/results", cast_to=bytes)
        results, counts = list(map(self._parse_result, _parse_lines(text))), batch.request_counts
        _check_complete(results, counts.succeeded)
        return Ended(results, bool(batch.cancel_initiated_at or counts.canceled))

    def _parse_result(self, row: Json) -> Result:
        key, result = row["custom_id"], row["result"]
        if result["type"] == "succeeded":
            return key, 200, json.dumps(result["message"])
        if result["type"] != "errored":
            return key, *_EXPIRED
        statuses = {"invalid_request_error": 400, "billing_error": 402, "not_found_error": 404}
        return key, statuses.get(result["error"]["error"]["type"], 500), json.dumps(result["error"])


BY_SDK: dict[str, type[OpenAIBatches | AnthropicBatches]] = {
    "openai": OpenAIBatches,
    "anthropic": AnthropicBatches,
}


class Rejected(Fatal):
    """The batch failed whole, and cost nothing."""


def body_of(line: str) -> tuple[str, str]:
    """The key and the request body that `line` was made from."""
    row = json.loads(line)
    return row["custom_id"], json.dumps(row.get("body") or row["params"])


def _check_complete(results: list[Result], paid_for: int) -> None:
    """A call that seemed to have no result would be sent, and paid for, again."""
    if (received := sum(status == 200 for _, status, _ in results)) < paid_for:
        raise Transient(f"The batch's results were cut short, at {received:,} of {paid_for:,}.")


def _parse_lines(text: bytes) -> Iterator[Json]:
    return (json.loads(line.decode(errors="replace")) for line in text.splitlines() if line.strip())
