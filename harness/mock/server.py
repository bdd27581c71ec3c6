"""The mock endpoint's server, on a thread of its own."""

import json
import math
import random
from collections import Counter
from functools import partial

import anyio
from aiohttp import web

from listbias.harness.mock.batches import Batches
from listbias.harness.mock.conditions import Allowance, Conditions, Refusal, draw, error, fail
from listbias.harness.mock.imitation import Backend, Imitation, Service
from listbias.harness.providers import APIS, Api, openai_api
from listbias.harness.providers.transport import CALL_HEADER
from listbias.harness.proxy.loopback import LoopbackServer
from listbias.harness.running.caller import decode_response
from listbias.inputs.requests import bodies


class Server(LoopbackServer):
    """Serves at `url` until it is closed. `statuses` counts its responses to chat requests."""

    def __init__(
        self,
        answers: Backend,
        conditions: Conditions | None = None,
        port: int = 0,
        like: Service | None = None,
    ) -> None:
        answers = Imitation(like, answers) if like else answers
        self._answers, self._rng = answers, random.Random(0)
        self._reserves = bool(like and like.reserves)
        self._conditions = conditions = conditions or Conditions()
        limits = {"requests": conditions.rpm, "tokens": conditions.tpm}
        self._allowances = [Allowance(name, n) for name, n in limits.items() if n]
        self._batches = Batches(answers.answer, conditions, self._rng)
        self.statuses: Counter[int] = Counter()
        super().__init__(self._make_runner, port)

    def _make_runner(self) -> web.AppRunner:
        app = web.Application(client_max_size=2**28)
        app.add_routes(self._batches.routes())
        for api in APIS.values():
            for root in ("/v1", "/openai/v1", "/openai") if api.SDK == "openai" else ("",):
                app.router.add_post(root + api.ROUTE, partial(self._chat_and_count, api))
        deployed = "/openai/deployments/{name}" + openai_api.ROUTE
        app.router.add_post(deployed, partial(self._chat_and_count, openai_api))
        return web.AppRunner(app, access_log=None, shutdown_timeout=0.1)

    async def _chat_and_count(self, api: Api, request: web.Request) -> web.Response:
        response = await self._chat(api, request)
        self.statuses[response.status] += 1
        return response

    async def _chat(self, api: Api, request: web.Request) -> web.Response:
        try:
            body = await request.read()
        except ConnectionError:
            return web.Response(status=499)
        if wait := max((allowance.wait() for allowance in self._allowances), default=0):
            after = {"retry-after": str(math.ceil(wait))}
            return error(429, "rate_limit_error", "Slow down", **after, **self._limit_headers(api))
        if fault := draw(self._conditions.faults, self._rng):
            return await fail(fault, request)
        try:
            asked = json.loads(body)
            if asked.get("stream"):
                return error(400, "invalid_request_error", "The mock endpoint does not stream.")
            response = self._answers.answer(api, asked, request.headers.get(CALL_HEADER))
        except Refusal as refusal:
            return web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
        except (ValueError, LookupError, TypeError, AttributeError) as why:
            return error(400, "invalid_request_error", f"Not a chat request: {why!r}")
        least = (self._reserves and bodies.max_tokens(asked)) or 0
        for allowance in self._allowances:
            allowance.use(
                1 if allowance.resource == "requests" else max(_count_tokens(api, response), least)
            )
        headers = self._limit_headers(api)
        if self._conditions.latency:
            await anyio.sleep(self._conditions.latency)
        return web.Response(text=response, content_type="application/json", headers=headers)

    def _limit_headers(self, api: Api) -> dict[str, str]:
        shown = self._allowances if self._conditions.limit_headers else []
        return {name: value for a in shown for name, value in a.headers(api.SDK).items()}


def _count_tokens(api: Api, response: str) -> int:
    reply = decode_response(api, response)
    return (reply.input_tokens or 0) + (reply.output_tokens or 0)
