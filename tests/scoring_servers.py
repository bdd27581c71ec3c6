"""Imitations of the scoring routes of llama-server, vLLM 0.36 and SGLang 1.0.

llama-server's follow a real one, and the others follow their source. Each has a real tokenizer, a
made-up model, and a simulated chooser on its chat route.
"""

from functools import partial

from aiohttp import web

from listbias.harness.mock.conditions import error
from listbias.harness.mock.server import Server
from listbias.harness.mock.simulated import SimulatedBackend

SERVED = "sim/primacy"  # as its chat route names the model


def logprob(before, token):
    """The made-up model. Each token before this one counts."""
    return -0.1 - hash((*before, token)) % 1000 / 100


class TooLong(Exception):
    pass


class Imitation(Server):
    """`ignores` names fields to drop from each request, and `script` may answer one first."""

    def __init__(self, tokenizer, ignores=(), script=None, context=4096, prefix="", model=logprob):
        self.tokenizer, self.ignores, self.script, self.model = tokenizer, ignores, script, model
        self.context, self.prefix = context, prefix
        self.requests, self.passes, self.read = [], [], 0
        self._cached = []
        super().__init__(SimulatedBackend("primacy"))

    def settings(self, **more):
        return {"id": f"{self.KIND}/m", "base_url": f"{self.url}{self.prefix}/v1"} | more

    def _make_runner(self):
        runner = super()._make_runner()
        for route, answer in self.routes().items():
            runner.app.router.add_post(self.prefix + route, partial(self._handle, answer))
        return runner

    async def _handle(self, answer, request):
        body = await request.json()
        self.requests.append((request.path, body, request.headers))
        if self.script and (scripted := await self.script(request)) is not None:
            return scripted
        try:
            return web.json_response(answer({k: body[k] for k in body if k not in self.ignores}))
        except TooLong:
            return error(400, "invalid_request_error", self.TOO_LONG.format(self.context))

    def forward(self, prompt, reusable):
        """Notes a forward pass, and gives how many of its tokens came from the cache."""
        if len(prompt) >= self.context:
            raise TooLong
        pairs = enumerate(zip(prompt[:reusable], self._cached, strict=False))
        cached = next((at for at, (a, b) in pairs if a != b), min(reusable, len(self._cached)))
        self._cached, self.read = prompt, self.read + len(prompt) - cached
        self.passes.append(prompt)
        return cached

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)

    def decode(self, tokens, skip=False):
        return self.tokenizer.decode(tokens, skip, clean_up_tokenization_spaces=False)

    def render(self, body, messages, **end):
        options = {"enable_thinking": True} | body.get("chat_template_kwargs", {})
        end = end or {"add_generation_prompt": True}
        return self.tokenizer.apply_chat_template(messages, tokenize=False, **options, **end)


class LlamaServer(Imitation):
    KIND, TOO_LONG = "llamacpp", "request exceeds the available context size ({} tokens)"

    def routes(self):
        return {
            "/apply-template": self.apply_template,
            "/tokenize": self.tokenize,
            "/detokenize": lambda body: {"content": self.decode(body["tokens"])},
            "/completion": self.complete,
        }

    def apply_template(self, body):
        *earlier, last = body["messages"]
        if last["role"] == "assistant":
            return {"prompt": self.render(body, earlier) + last["content"]}
        return {"prompt": self.render(body, body["messages"])}

    def is_fragment(self, token):
        return "\ufffd" in self.decode([token])

    def tokenize(self, body):
        tokens = self.encode(body["content"])
        if not body.get("with_pieces"):
            return {"tokens": tokens}
        pieces = [[255] if self.is_fragment(token) else self.decode([token]) for token in tokens]
        return {"tokens": [{"id": t, "piece": p} for t, p in zip(tokens, pieces, strict=True)]}

    def complete(self, body):
        """It lists tokens by id, from just before " A", and not by their made-up chances."""
        prompt, [[written, _]] = body["prompt"], body.get("logit_bias", [[0, 0]])
        cached = self.forward(prompt, len(prompt) - 1 if body.get("cache_prompt") else 0)
        reply = {"model": SERVED, "tokens_evaluated": len(prompt), "truncated": False}
        reply["timings"] = {"prompt_n": len(prompt) - cached}
        if body.get("n_probs") and not self.is_fragment(written):
            size = len(self.tokenizer)
            listed = [(300 + rank) % size for rank in range(min(body["n_probs"], size))]
            top = [{"id": token, "logprob": self.model(prompt, token)} for token in listed]
            one = {"id": written, "logprob": self.model(prompt, written), "top_logprobs": top}
            reply["completion_probabilities"] = [one]
        return reply


class VllmServer(Imitation):
    KIND, TOO_LONG = "vllm", "This model's maximum context length is {} tokens."

    def routes(self):
        return {
            "/tokenize": self.tokenize,
            "/detokenize": lambda body: {"prompt": self.decode(body["tokens"])},
            "/v1/completions": self.complete,
        }

    def tokenize(self, body):
        if "prompt" in body:
            return {"tokens": self.encode(body["prompt"])}
        end = {"add_generation_prompt": True, "continue_final_message": False}
        end = {key: body.get(key, default) for key, default in end.items()}
        return {"tokens": self.encode(self.render(body, body["messages"], **end))}

    def complete(self, body):
        choices, cached = [], 0
        for index, prompt in enumerate(body["prompt"]):
            whole = "prompt_logprobs" in body  # which skips the cache
            cached += self.forward(prompt, 0 if whole else (len(prompt) - 1) // 16 * 16)
            choice = {"index": index, "logprobs": None, "prompt_logprobs": None}
            if whole:
                choice["prompt_logprobs"] = [
                    {str(token): {"logprob": self.model(prompt[:at], token)}} if at else None
                    for at, token in enumerate(prompt)
                ]
            if "logprobs" in body:
                listed = [0, *body.get("logprob_token_ids", range(body["logprobs"]))]
                assert len(listed) <= 257
                by_id = body.get("return_tokens_as_token_ids")
                names = [f"token_id:{t}" if by_id else self.decode([t]) for t in listed]
                top = {name: self.model(prompt, t) for name, t in zip(names, listed, strict=True)}
                choice["logprobs"] = {"top_logprobs": [top]}
            choices.append(choice)
        usage = {
            "prompt_tokens": sum(map(len, body["prompt"])),
            "completion_tokens": len(choices),
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        return {"model": SERVED, "choices": choices, "usage": usage}


class SglangServer(Imitation):
    KIND, TOO_LONG = "sglang", "This model's maximum context length is {} tokens on this server."
    truncates = False  # as under --allow-auto-truncate

    def routes(self):
        return {
            "/v1/tokenize": self.tokenize,
            "/v1/detokenize": lambda body: {
                "text": self.decode(body["tokens"], body.get("skip_special_tokens", True))
            },
            "/generate": lambda body: [self.generate(body, ids) for ids in body["input_ids"]],
        }

    def tokenize(self, body):
        if "prompt" in body:
            return {"tokens": self.encode(body["prompt"])}
        *earlier, last = body["messages"]
        if last["role"] == "assistant" and body.get("continue_final_message"):
            return {
                "tokens": self.encode(self.render(body, earlier)) + self.encode(last["content"])
            }
        last = last | {"role": "user"} if last["role"] == "assistant" else last
        return {"tokens": self.encode(self.render(body, [*earlier, last]))}

    def generate(self, body, prompt):
        prompt = prompt[: self.context - 1] if self.truncates else prompt
        start = body.get("logprob_start_len", len(prompt) - 1)
        info = {"prompt_tokens": len(prompt), "cached_tokens": self.forward(prompt, start)}
        if body.get("return_logprob"):
            info["input_token_logprobs"] = [
                [self.model(prompt[:at], token) if at > start else None, token, None]
                for at, token in enumerate(prompt)
                if at >= start
            ]
            if wanted := body.get("token_ids_logprob"):
                row = [[self.model(prompt, token), token, None] for token in wanted]
                info["output_token_ids_logprobs"] = [row]
        return {"text": "", "meta_info": info}


SERVERS = {server.KIND: server for server in (LlamaServer, VllmServer, SglangServer)}
