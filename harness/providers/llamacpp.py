"""`llamacpp/`: llama-server, which gives no log-probabilities of a prompt.

So a score is read a token at a time, from the prompt cache. A grammar could force many tokens in
one request, but one that names part of a character, as in an emoji, aborts the server.
"""

from collections.abc import Sequence

from listbias.harness.design.models import Model
from listbias.harness.exchange import Message
from listbias.harness.providers.scoring_server import Scoring, ScoringServer, check_whole
from listbias.harness.providers.server_chat import Tokens
from listbias.records import Json

_LISTED, _MAX_LISTED = 100, 2000  # next tokens to list for each that is wanted, and in all
_TOPS = 200, 5000, 10**6  # for a token that cannot be forced; the last is any whole vocabulary
_LOWEST = -104.0  # it takes the log of a float32, which is 0 below that


class LlamaCpp(ScoringServer):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._fragments: set[int] = set()  # tokens that hold part of a character

    async def tokenize(self, text: str, add_special: bool = False) -> Tokens:
        body = {"content": text, "add_special": add_special, "with_pieces": True}
        tokens = (await self._post("/tokenize", body))["tokens"]
        self._fragments.update(t["id"] for t in tokens if not isinstance(t["piece"], str))
        return tuple(token["id"] for token in tokens)

    async def detokenize(self, tokens: Tokens) -> str:
        return str((await self._post("/detokenize", {"tokens": tokens}))["content"])

    async def tokenize_chat(self, messages: Sequence[Message], thinking: bool = False) -> Tokens:
        rendered = await self._post("/apply-template", self.chat_fields(messages, thinking))
        return await self.tokenize(rendered["prompt"], add_special=True)

    async def fill(self, scoring: Scoring) -> None:
        for path, wanted in scoring.missing().items():
            listed = min(_LISTED * len(wanted), _MAX_LISTED) if len(wanted) > 1 else 1
            for token in sorted(wanted, key=self._fragments.__contains__):
                if (*path, token) in scoring.logprobs:
                    continue
                if token not in self._fragments:
                    await self._read_next(scoring, path, wanted, token, listed)
                    continue
                # The server says nothing of a fragment that it writes, so look for it in the top.
                whole = (await self.tokenize("a"))[-1]
                for top in _TOPS:
                    if (*path, token) not in scoring.logprobs:
                        await self._read_next(scoring, path, wanted, whole, top)

    async def _read_next(
        self, scoring: Scoring, path: Tokens, wanted: list[int], forced: int, top: int
    ) -> None:
        """One forward pass. Its log-probabilities are from before any bias or sampler."""
        prompt = scoring.head + path
        body = self.params("lora") | {
            "prompt": prompt,
            "n_predict": 1,
            "n_probs": top,
            "logit_bias": [[forced, 1000]],
            "temperature": 0,
            "samplers": ["temperature"],
            "post_sampling_probs": False,
            "backend_sampling": False,
            "cache_prompt": True,
        }
        reply = await self._post("/completion", body)
        check_whole(len(prompt), 0 if reply.get("truncated") else reply["tokens_evaluated"])
        [written] = reply["completion_probabilities"]
        listed = {
            one["id"]: one["logprob"] and max(one["logprob"], _LOWEST)
            for one in [written, *written["top_logprobs"]]
        }
        scoring.add_next(path, listed, wanted)
        self.served_name = reply.get("model") or self.served_name

    async def _post(self, route: str, body: Json) -> Json:
        reply: Json = await self.post(route, {"model": self.model.name} | body)  # for its router
        return reply
