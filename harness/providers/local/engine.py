"""`hf/`: a transformers model in this process, on the GPU if there is one."""

import json
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import anyio
import llguidance.hf
import torch
import transformers
from anyio import from_thread, to_thread
from huggingface_hub import try_to_load_from_cache

from listbias.errors import InputError, unknown
from listbias.harness.exchange import Reply
from listbias.harness.models import Model
from listbias.harness.providers import Call, Engine, openai_api
from listbias.harness.providers.faults import Fatal, Fault
from listbias.harness.providers.local.decoding import Job, Tree, generate
from listbias.records import Json

# One spelling of JSON: left free, a small model spends its tokens on white space.
_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_PARAMS = {"dtype": "float32", "revision": None}
_BATCH = 1536  # distinct prompt tokens; attention over a larger tree costs more than it saves


class Local(Engine):
    def __init__(self, model: Model) -> None:
        name, params = model.name, model.params
        for key in params.keys() - _PARAMS.keys():
            raise unknown("hf parameter", key, _PARAMS)
        options: Json = _PARAMS | params
        self.tokenizer, self.model = _load(name, options["dtype"], options["revision"])
        self.name = name
        self._facts = {"precision": options["dtype"], "device": self.model.device.type}
        if not Path(name).is_dir():
            cached = try_to_load_from_cache(name, "config.json", revision=options["revision"])
            self._facts["revision"] = Path(cached).parent.name if isinstance(cached, str) else None
        ends = self.model.generation_config.eos_token_id
        self._ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._waiting: dict[Job, anyio.Event] = {}
        self._failure: str | None = None

    @property
    def facts(self) -> Json:
        return self._facts

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._serve)
            yield
            tasks.cancel_scope.cancel()

    async def send(self, call: Call) -> tuple[str, Mapping[str, str]]:
        job = self._job(json.loads(call.body), call.key)
        self._waiting[job] = done = anyio.Event()
        try:
            if not self._failure:
                await done.wait()
        finally:
            del self._waiting[job]
        if self._failure:
            raise Fatal(self._failure)
        reply = Reply(
            text=self.tokenizer.decode(job.tokens, clean_up_tokenization_spaces=False),
            model=self.name,
            finish_reason=None,
            cut=None if job.whole else "truncated",
            input_tokens=len(job.prompt),
            output_tokens=len(job.tokens),
            logprobs=[
                self._token(token, logprob) | {"top_logprobs": [self._token(*t) for t in top]}
                for token, (logprob, top) in zip(job.tokens, job.logprobs, strict=False)
            ],
        )
        return json.dumps(openai_api.respond(reply)), {}

    async def _serve(self) -> None:
        """Answer the waiting calls, a batch at a time, until cancelled."""
        while True:
            await anyio.sleep(0.02)  # lets the workers queue their next calls
            tree = Tree()
            for job in self._waiting:
                shared = any(job.prompt == other.prompt for other in tree.paths)
                if shared or len(tree.nodes) < _BATCH:
                    tree.add(job)
            try:
                if tree.paths:
                    await to_thread.run_sync(self._decode, tree)
            except (RuntimeError, MemoryError) as error:
                self._failure = f"{error}. Lower `concurrency`, or use a smaller model."
                for done in self._waiting.values():
                    done.set()

    def _decode(self, tree: Tree) -> None:
        for job in generate(self.model, tree, self._ends, from_thread.check_cancelled):
            if done := self._waiting.get(job):
                from_thread.run_sync(done.set)

    def _job(self, body: Json, key: str) -> Job:
        text = self.tokenizer.apply_chat_template(
            body["messages"], add_generation_prompt=True, tokenize=False
        )
        job = Job(
            prompt=self.tokenizer.encode(text, add_special_tokens=False),
            max_tokens=body["max_tokens"],
            temperature=body.get("temperature", 1),
            seed=zlib.crc32(key.encode()),
            top_logprobs=body.get("top_logprobs", 0),
        )
        context = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        if context and len(job.prompt) + job.max_tokens > context:
            raise Fault(f"The prompt passes the model's {context} tokens. Use a shorter list.")
        if wanted := body.get("response_format"):
            schema = wanted["json_schema"]["schema"]
            grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, _SPACING)
            job.matcher = llguidance.LLMatcher(
                _vocabulary(self.tokenizer, self.model), grammar, log_level=0
            )
            if job.matcher.is_error():
                raise Fault(f"llguidance cannot use the schema: {job.matcher.get_error()}")
        return job

    def _token(self, token: int, logprob: float) -> Json:
        return {"token": self.tokenizer.decode([token]), "logprob": round(logprob, 4)}


@lru_cache(1)  # `select` is called again and again with one model
def _load(name: str, dtype: str, revision: str | None) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, revision=revision
        )
    except (OSError, ValueError, AttributeError) as error:
        raise InputError(
            f"Cannot load hf/{name}: {str(error).splitlines()[0]} "
            "Name a chat model on the Hugging Face hub, or a folder that holds one."
        ) from None
    if not tokenizer.chat_template:
        raise InputError(f"hf/{name} has no chat template. Use an instruction-tuned model.")
    cuda, mps = torch.cuda.is_available(), torch.backends.mps.is_available()
    return tokenizer, model.to("cuda" if cuda else "mps" if mps else "cpu")


@lru_cache(1)
def _vocabulary(tokenizer: Any, model: Any) -> Any:
    size = max(model.get_output_embeddings().out_features, len(tokenizer))
    return llguidance.hf.from_tokenizer(tokenizer, n_vocab=size)
