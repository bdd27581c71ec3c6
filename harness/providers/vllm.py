"""`vllm/`: scores from chosen next tokens, which use the prefix cache, or from whole prompts."""

from collections.abc import Sequence

from listbias.harness.exchange import Message
from listbias.harness.providers.scoring_server import (
    Scoring,
    ScoringServer,
    check_logprobs,
    check_whole,
)
from listbias.harness.providers.server_chat import Tokens
from listbias.records import Json

_BLOCK = 16  # tokens; about so many are read again after a cached prefix
_MAX_CHOSEN = 128  # tokens in one request
_MAX_PROMPTS = 32  # in one request, as each gets every token's log-probability


class Vllm(ScoringServer):
    async def tokenize(self, text: str) -> Tokens:
        return await self._tokenize({"prompt": text})

    async def detokenize(self, tokens: Tokens) -> str:
        body = {"model": self.model.name, "tokens": tokens}
        return str((await self.post("/detokenize", body))["prompt"])

    async def tokenize_chat(self, messages: Sequence[Message], thinking: bool = False) -> Tokens:
        goes_on = messages[-1]["role"] == "assistant"
        end = {"continue_final_message": goes_on, "add_generation_prompt": not goes_on}
        return await self._tokenize(self.chat_fields(messages, thinking) | end)

    async def _tokenize(self, fields: Json) -> Tokens:
        body = fields | {"model": self.model.name, "add_special_tokens": False}
        return tuple((await self.post("/tokenize", body))["tokens"])

    async def fill(self, scoring: Scoring) -> None:
        missing = scoring.missing()
        whole = sum(len(scoring.head) + len(tail) for tail in scoring.unfinished())
        if len(missing) == 1 or len(missing) * _BLOCK < whole:
            steps = [(path, token) for path, wanted in missing.items() for token in wanted]
            for at in range(0, len(steps), _MAX_CHOSEN):
                await self._read_next(scoring, steps[at : at + _MAX_CHOSEN])
        # Older versions ignore `logprob_token_ids`, and so leave some texts to be read whole.
        tails = scoring.unfinished()
        for at in range(0, len(tails), _MAX_PROMPTS):
            await self._read_whole(scoring, tails[at : at + _MAX_PROMPTS])

    async def _read_next(self, scoring: Scoring, steps: list[tuple[Tokens, int]]) -> None:
        paths = list(dict.fromkeys(path for path, _ in steps))
        fields = {
            "logprobs": 5,
            "logprob_token_ids": sorted({token for _, token in steps}),
            "return_tokens_as_token_ids": True,
        }
        for path, choice in zip(paths, await self._complete(scoring, paths, fields), strict=True):
            [top] = choice["logprobs"]["top_logprobs"]
            named = {key.removeprefix("token_id:"): top[key] for key in top if "token_id:" in key}
            listed = {int(token): logprob for token, logprob in named.items()}
            scoring.add_next(path, listed, [token for before, token in steps if before == path])

    async def _read_whole(self, scoring: Scoring, tails: list[Tokens]) -> None:
        choices = await self._complete(scoring, tails, {"prompt_logprobs": 0})
        for tail, choice in zip(tails, choices, strict=True):
            rows = zip(choice["prompt_logprobs"][1:], (scoring.head + tail)[1:], strict=True)
            logprobs = [row[str(token)]["logprob"] for row, token in rows]
            check_logprobs(value for value in logprobs if value and value > 0)
            scoring.add_tail(tail, logprobs[-len(tail) :])

    async def _complete(self, scoring: Scoring, tails: list[Tokens], fields: Json) -> list[Json]:
        prompts = [scoring.head + tail for tail in tails]
        # With no sampler on, even `--logprobs-mode processed_logprobs` gives the model's own.
        body = self.model.provider.params | self.params("cache_salt") | fields
        body |= {"model": self.model.name, "prompt": prompts, "max_tokens": 1, "temperature": 1}
        reply = await self.post("/v1/completions", body)
        check_whole(sum(map(len, prompts)), reply["usage"]["prompt_tokens"])
        self.served_name = reply["model"]
        return sorted(reply["choices"], key=lambda choice: choice["index"])
