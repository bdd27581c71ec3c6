"""The two plain jobs: sample a reply, and score given ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from listbias.harness.providers.local.forward import Job, Query


@dataclass(frozen=True)
class Decoding:
    """All that decides how likely each reply is."""

    prompt: list[int]
    max_tokens: int
    temperature: float
    ends: set[int]
    size: int  # of the model's logits
    matcher: Any = None  # llguidance's, before the first token, if the reply must fit a schema

    def allowed(self, matcher: Any) -> Any:
        if not matcher:
            return torch.arange(self.size)
        bias = np.frombuffer(matcher.compute_logit_bias(), dtype=np.uint8)
        return torch.from_numpy(np.flatnonzero(bias[: self.size] != 0))

    def query(self, tokens: list[int], allowed: Any) -> Query:
        return Query(self.prompt + tokens, [lambda logits: logits[allowed]])

    def chances(self, logits: Any) -> Any:
        """Temperature alone: no top-k, top-p or penalty."""
        if self.temperature == 0:
            return torch.nn.functional.one_hot(logits.argmax(), len(logits)).double()
        return (logits.double() / self.temperature).softmax(0)


@dataclass
class Sample:
    tokens: list[int] = field(default_factory=list)
    logprobs: list[tuple[float, list[tuple[int, float]]]] = field(default_factory=list)
    whole: bool = False


def sample(decoding: Decoding, seed: int, top_logprobs: int = 0) -> Job[Sample]:
    reply, generator = Sample(), torch.Generator().manual_seed(seed)
    matcher = decoding.matcher and decoding.matcher.deep_copy()
    while not reply.whole and len(reply.tokens) < decoding.max_tokens:
        allowed, logits = decoding.allowed(matcher), torch.zeros(1)
        if len(allowed) > 1:  # a forced token needs no pass of its own
            [[logits]] = yield [decoding.query(reply.tokens, allowed)]
        cumulative = decoding.chances(logits).cumsum(0)
        point = torch.rand(1, generator=generator, dtype=torch.float64) * cumulative[-1]
        drawn = int(torch.searchsorted(cumulative, point, right=True))
        if top_logprobs:
            logprobs = logits.log_softmax(0)
            values, places = logprobs.topk(min(top_logprobs, len(allowed)))
            top = list(zip(allowed[places].tolist(), values.tolist(), strict=True))
            reply.logprobs.append((float(logprobs[drawn]), top))
        reply.whole = (token := int(allowed[drawn])) in decoding.ends
        if not reply.whole:
            reply.tokens.append(token)
            if matcher:
                matcher.consume_token(token)
                reply.whole = matcher.is_stopped() and not matcher.is_error()
    return reply


def score(texts: Sequence[list[int]], given: int) -> Job[list[Any]]:
    """The log-probability of each text after its first `given` tokens, as a tensor."""
    answers = yield [
        Query(text[:-1], [partial(_logprob, token) for token in text[given:]]) for text in texts
    ]
    return [torch.stack(logprobs).sum() for logprobs in answers]


def _logprob(token: int, logits: Any) -> Any:
    return logits[token] - logits.logsumexp(0)
