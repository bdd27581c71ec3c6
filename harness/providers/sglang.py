"""`sglang/`: scores from /generate, which takes the shared tokens from its prefix cache."""

from collections.abc import Sequence

from listbias.harness.exchange import Message
from listbias.harness.providers.scoring_server import Scoring, ScoringServer, check_whole
from listbias.harness.providers.server_chat import Tokens
from listbias.records import Json


class Sglang(ScoringServer):
    async def tokenize(self, text: str) -> Tokens:
        return await self._tokenize({"prompt": text, "add_special_tokens": False})

    async def detokenize(self, tokens: Tokens) -> str:
        body = {"model": self.model.name, "tokens": tokens, "skip_special_tokens": False}
        return str((await self.post("/v1/detokenize", body))["text"])

    async def tokenize_chat(self, messages: Sequence[Message], thinking: bool = False) -> Tokens:
        end = {"continue_final_message": messages[-1]["role"] == "assistant"}
        return await self._tokenize(self.chat_fields(messages, thinking) | end)

    async def _tokenize(self, fields: Json) -> Tokens:
        body = fields | {"model": self.model.name}
        return tuple((await self.post("/v1/tokenize", body))["tokens"])

    async def fill(self, scoring: Scoring) -> None:
        if len(missing := scoring.missing()) == 1:  # as for labels: one pass gives them all
            [(path, wanted)] = missing.items()
            [read] = await self._generate(scoring, [path], {"token_ids_logprob": wanted})
            [row] = read.get("output_token_ids_logprobs") or [[]]
            scoring.add_next(path, {token: logprob for logprob, token, _ in row}, wanted)
        if tails := scoring.unfinished():
            # The first token that it lists has no log-probability, so begin one early.
            fields = {"logprob_start_len": len(scoring.head) - 1}
            for tail, read in zip(tails, await self._generate(scoring, tails, fields), strict=True):
                scoring.add_tail(tail, [row[0] for row in read["input_token_logprobs"][1:]])

    async def _generate(self, scoring: Scoring, tails: list[Tokens], fields: Json) -> list[Json]:
        prompts = [scoring.head + tail for tail in tails]
        body = self.params("lora_path", "cache_salt") | fields
        # Its chat route reads a name as BASE:ADAPTER, and this route reads no name.
        if adapter := self.model.name.split("://")[-1].partition(":")[2].strip():
            body["lora_path"] = adapter
        body |= {
            "input_ids": prompts,
            "return_logprob": True,
            "sampling_params": {"max_new_tokens": 0, "temperature": 1},
        }
        reads = [result["meta_info"] for result in await self.post("/generate", body)]
        for prompt, read in zip(prompts, reads, strict=True):
            check_whole(len(prompt), read["prompt_tokens"])
        return reads
