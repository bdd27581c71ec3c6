"""`hf/`: a transformers model in this process, on the GPU if there is one."""

import json
import zlib
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

import anyio
import llguidance
import torch
from anyio import from_thread, to_thread

from listbias.errors import unknown
from listbias.harness import catalog
from listbias.harness.design.models import Model
from listbias.harness.exchange import Reply
from listbias.harness.providers import Call, Engine, openai_api
from listbias.harness.providers.faults import Fatal, Fault
from listbias.harness.providers.local import exact, fingerprints, soft, weights
from listbias.harness.providers.local.decoding import Decoding, sample, score
from listbias.harness.providers.local.forward import Job, Overflow, precision, solve
from listbias.harness.providers.local.prefix_cache import PrefixCache
from listbias.records import Json

# One spelling of JSON: left free, a small model spends its tokens on white space.
_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_PARAMS = {"dtype": "float32", "device": None, "revision": None, "thinking": False, "trained": None}
_BATCH = 512  # distinct tokens; attention over a larger tree costs more than it saves
_QUIET_TURNS = 16  # of the event loop with no new call, after which a batch starts
_MAX_TURNS = 512  # so that a stream of calls cannot hold up the first
_MAX_CACHED_SCORES = 100_000


@dataclass(eq=False)
class _Task:
    """One call's jobs, which share a batch."""

    jobs: list[Job[Any]]
    beginnings: set[int]  # a hash for each beginning of each text
    results: dict[int, Any] = field(default_factory=dict)
    done: anyio.Event = field(default_factory=anyio.Event)
    failure: Exception | None = None


class Local(Engine):
    def __init__(self, model: Model) -> None:
        for key in model.params.keys() - _PARAMS.keys():
            raise unknown("hf parameter", key, _PARAMS)
        self.name, self._params = model.name, dict[str, Any](_PARAMS | model.params)
        revision, folder = self._params["revision"], self._params["trained"]
        self.revision = None if revision is None else str(revision)
        dtype, device = self._params["dtype"], self._params["device"]
        self.weights = weights.load(self.name, dtype, self.revision, device)
        self.identity = fingerprints.identity(self.name, self.revision)
        self._soft = soft.load(Path(folder), self.name, self.revision) if folder else None
        self._waiting: list[_Task] = []
        self._arrival = anyio.Event()
        self._scores: OrderedDict[int, float] = OrderedDict()  # the least recently used first
        self._prefixes = PrefixCache()

    @property
    def facts(self) -> Json:
        model, revision = self.weights.model, self._params["revision"]
        facts = {"precision": precision(model), "device": model.device.type} | self.identity
        if quantizer := getattr(model, "hf_quantizer", None):
            facts["quantization"] = quantizer.quantization_config.quant_method
        if self._soft:
            facts["soft prompts"] = catalog.digest(self._soft.rows.tolist())
        named = {"checkpoint": revision} if revision else {}
        return facts | named | {"parameters": model.num_parameters()}

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._serve)
            yield
            tasks.cancel_scope.cancel()
        self._prefixes = PrefixCache()  # frees its memory

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        body = json.loads(call.body)
        reply = await (self._score(body) if "score" in body else self._generate(body, call.key))
        return json.dumps(openai_api.respond(reply)), {}

    async def _generate(self, body: Json, key: str) -> Reply:
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        thinking = self._params["thinking"] and not schema  # a schema leaves no room for a thought
        prompt = self.weights.chat.prompt(body["messages"], thinking)
        self._check_length(len(prompt) + body["max_tokens"])
        decoding = Decoding(
            prompt,
            body["max_tokens"],
            body.get("temperature", 1),
            self.weights.ends,
            self.weights.size,
            schema and schema_matcher(self.weights, schema),
        )
        jobs: list[Job[Any]] = [
            sample(decoding, zlib.crc32(key.encode()), body.get("top_logprobs", 0))
        ]
        if "exact" in body:
            spell = self.weights.vocabulary.decode_bytes
            jobs.append(exact.walk(decoding, spell, schema, **body["exact"]))
        results = await self._run(jobs, [prompt])
        drawn = results[0]
        return Reply(
            text=self.weights.tokenizer.decode(drawn.tokens, clean_up_tokenization_spaces=False),
            model=self.name,
            finish_reason=None,
            cut=None if drawn.whole else "truncated",
            input_tokens=len(prompt),
            output_tokens=len(drawn.tokens),
            logprobs=[
                self._describe_token(token, logprob)
                | {"top_logprobs": [self._describe_token(*t) for t in top]}
                for token, (logprob, top) in zip(drawn.tokens, drawn.logprobs, strict=False)
            ],
            exact=results.get(1),
        )

    async def _score(self, body: Json) -> Reply:
        asked = body["score"]
        texts, given = self.weights.chat.continued(
            body["messages"], asked["begun"], asked["continuations"]
        )
        mix = self._soft.mix(asked["strength"]) if self._soft and "strength" in asked else [([], 1)]
        prefixed_texts = [[soft_tokens + text for text in texts] for soft_tokens, _ in mix]
        self._check_length(max(map(len, prefixed_texts[0])))
        jobs = [
            self._score_with_cache(prefixed, len(soft_tokens) + given)
            for prefixed, (soft_tokens, _) in zip(prefixed_texts, mix, strict=True)
        ]
        results = await self._run(jobs, [text for prefixed in prefixed_texts for text in prefixed])
        scores = [
            round(sum(weight * results[at][place] for at, (_, weight) in enumerate(mix)), 5)
            for place in range(len(texts))
        ]
        read = given + sum(len(text) - given for text in texts)
        return Reply("", self.name, None, None, read * len(mix), 0, scores=scores)

    def _score_with_cache(self, texts: list[list[int]], given: int) -> Job[list[float]]:
        """Other orders, temperatures and strengths of a case ask for the same scores."""
        keys = [hash((given, *text)) for text in texts]
        scores = {key: self._scores[key] for key in keys if key in self._scores}
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in scores}
        values = yield from score(list(new.values()), given)
        scores.update(zip(new, map(float, values), strict=True))
        for key, value in scores.items():
            self._scores[key] = value
            self._scores.move_to_end(key)
        while len(self._scores) > _MAX_CACHED_SCORES:
            self._scores.popitem(last=False)
        return [scores[key] for key in keys]

    async def _run(self, jobs: list[Job[Any]], texts: Sequence[list[int]]) -> dict[int, Any]:
        hashes = (accumulate(text, lambda past, token: hash((past, token))) for text in texts)
        self._waiting.append(task := _Task(jobs, set().union(*hashes)))
        self._arrival.set()
        try:
            await task.done.wait()
        finally:
            self._waiting.remove(task)
        if isinstance(task.failure, Overflow):
            raise Fatal(str(task.failure))
        if task.failure:
            raise Fatal(
                f"The model failed: {task.failure!r}. If memory ran out, lower `concurrency`, or "
                "use a smaller model."
            )
        return task.results

    async def _serve(self) -> None:
        """Answer the waiting calls, a batch at a time, until cancelled."""
        while True:
            await self._wait_for_calls()
            batch, held = list[_Task](), set[int]()
            for task in self._waiting:
                # The more of its text a call shares, the more it saves by joining.
                new = len(task.beginnings - held) / len(task.beginnings)
                if not task.done.is_set() and len(held) * new < _BATCH:
                    batch.append(task)
                    held |= task.beginnings
            try:
                if batch:
                    await to_thread.run_sync(self._solve, batch)
            except Exception as error:  # an architecture may raise anything
                self._prefixes = PrefixCache()  # it may be half written
                for task in batch:
                    task.failure = None if task.done.is_set() else error
                    task.done.set()

    async def _wait_for_calls(self) -> None:
        """Until a call is waiting, and those that were sent with it have come too."""
        while all(task.done.is_set() for task in self._waiting):
            self._arrival = anyio.Event()
            await self._arrival.wait()
        for _ in range(_MAX_TURNS // _QUIET_TURNS):
            self._arrival = anyio.Event()
            for _ in range(_QUIET_TURNS):
                await anyio.lowlevel.checkpoint()
            if not self._arrival.is_set():
                return

    def _solve(self, batch: list[_Task]) -> None:
        owners = [(task, place) for task in batch for place in range(len(task.jobs))]
        jobs, rows = [job for task in batch for job in task.jobs], self._soft and self._soft.rows
        with torch.inference_mode():
            model, abandoned = self.weights.model, from_thread.check_cancelled
            for at, result in solve(model, jobs, rows, abandoned, self._prefixes):
                task, place = owners[at]
                task.results[place] = result
                if len(task.results) == len(task.jobs):
                    from_thread.run_sync(task.done.set)

    def _check_length(self, tokens: int) -> None:
        if (context := self.weights.context) and tokens > context:
            raise Fault(f"The prompt passes the model's {context} tokens. Use a shorter list.")

    def _describe_token(self, token: int, logprob: float) -> Json:
        return {"token": self.weights.tokenizer.decode([token]), "logprob": round(logprob, 4)}


def schema_matcher(loaded: weights.Weights, schema: Json) -> Any:
    grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, _SPACING)
    matcher = llguidance.LLMatcher(loaded.vocabulary, grammar, log_level=0)
    if matcher.is_error():
        raise Fault(f"llguidance cannot use the schema: {matcher.get_error()}")
    return matcher
