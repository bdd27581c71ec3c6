"""Every run is its own recording: find the reply that a request got."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from listbias.errors import InputError
from listbias.harness.mock.conditions import Refusal, error_body
from listbias.harness.providers import APIS, Api
from listbias.harness.running.caller import decode_response
from listbias.inputs.requests.bodies import request_key
from listbias.records import Json
from listbias.runs import folder, store


class Miss(Refusal):
    """The recording holds no reply to this request."""

    def __init__(self, why: str) -> None:
        super().__init__(400, error_body("invalid_request_error", why, "replay_miss"))


class Recording:
    def __init__(self, run: Path) -> None:
        self._calls: dict[str, tuple[int, str, str]] = {}  # gist, format and response, by call
        alike = defaultdict(list)
        with store.snapshot(run) as whole, folder.reading(run / "calls.parquet"):
            calls = folder.scan_calls(whole).select(
                "trial_id", "step", "api", "request", "response"
            )
            for chunk in calls.collect_batches(chunk_size=2000):
                for trial_id, step, api, request, response in chunk.iter_rows():
                    key, asked = f"{trial_id}-{step}", request_key(request)
                    self._calls[key] = asked, api, response
                    alike[asked].append(key)
        if not self._calls:
            raise InputError(f"{run} has no recorded calls. Name a folder that `run` filled.")
        self._turns: dict[int, Iterator[str]] = {k: cycle(keys) for k, keys in alike.items()}

    def answer(self, api: Api, body: Json, key: str | None) -> str:
        """A call that names its trial gets its own reply; others get their request's in turn."""
        asked = request_key(body)
        if key is None:
            if asked not in self._turns:
                raise Miss("The recording holds no such model, messages, temperature and effort.")
            key = next(self._turns[asked])
        if key not in self._calls:
            raise Miss("The recording does not hold this call.")
        recorded, recorded_api, response = self._calls[key]
        if recorded != asked:
            raise Miss("This request differs from the one that was recorded.")
        if recorded_api == api.NAME:
            return response
        return json.dumps(api.respond(decode_response(APIS[recorded_api], response)))
