"""Run many jobs through a model at once, computing each shared beginning of their texts once.

A job is a generator. It yields the queries that it needs answered next, is sent their answers,
and returns its result. Sampling, scoring and exact probabilities are all jobs.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from transformers import DynamicCache

T = TypeVar("T")
_CHUNK = 256  # tokens in one forward pass
_PLAIN = ("llama", "mistral", "gpt_neox", "gpt2")  # attention alone, though no config says so


@dataclass(frozen=True)
class Query:
    """Each reader takes what it needs from the logits at one of the last tokens, in order.

    A token below zero stands for a row of the soft prompts, counted from their end.
    """

    tokens: list[int]
    readers: Sequence[Callable[[Any], Any]]


Job = Generator[list[Query], list[list[Any]], T]


def solve(
    model: Any, jobs: Sequence[Job[T]], soft: Any = None, abandoned: Callable[[], object] = bool
) -> Iterator[tuple[int, T]]:
    """Each job's place and result, as it ends. `abandoned` may raise."""
    reader = (_Tree if packs(model) else _Chains)(model, soft, abandoned)
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while answers:
        asked = {}
        for at, answer in answers.items():
            try:
                asked[at] = jobs[at].send(answer)
            except StopIteration as done:
                yield at, done.value
        found = iter(reader.read([query for queries in asked.values() for query in queries]))
        answers = {at: [next(found) for _ in queries] for at, queries in asked.items()}


def packs(model: Any) -> bool:
    """Whether a mask alone decides what a token sees: not so with windows or recurrent layers."""
    config = model.config.get_text_config()
    kinds = getattr(config, "layer_types", None)
    known = config.model_type in _PLAIN and not getattr(config, "sliding_window", 0)
    plain = set(kinds) == {"full_attention"} if kinds else known
    return plain and model.config._attn_implementation == "sdpa"


class _Reader:
    def __init__(self, model: Any, soft: Any, abandoned: Callable[[], object]) -> None:
        self.model, self.soft, self.abandoned = model, soft, abandoned

    def forward(self, tokens: list[int], **options: Any) -> Any:
        self.abandoned()
        ids = torch.tensor([tokens], device=self.model.device)
        if min(tokens) >= 0:
            return self.model(input_ids=ids, **options)
        real = self.model.get_input_embeddings()(ids.clamp(min=0))
        virtual = self.soft.to(real)[ids.clamp(max=0)]
        return self.model(inputs_embeds=real.where(ids[..., None] >= 0, virtual), **options)


class _Tree(_Reader):
    """All texts in one sequence, unpadded. A mask lets each token see its own ancestors alone."""

    def __init__(self, model: Any, soft: Any, abandoned: Callable[[], object]) -> None:
        super().__init__(model, soft, abandoned)
        self.nodes: dict[tuple[int, int], int] = {}  # by parent and token
        self.cache = _Cache()

    def read(self, queries: list[Query]) -> list[list[Any]]:
        start, paths = self.cache.used, []
        fresh: list[tuple[int, int, int]] = []  # each new node's token, depth and query
        wanted = defaultdict(list)
        for at, query in enumerate(queries):
            node, path, first = -1, [], len(query.tokens) - len(query.readers)
            for depth, token in enumerate(query.tokens):
                key = node, token
                # No logits are kept, so an old node whose logits are wanted is computed again.
                if self.nodes.get(key, -1) < (start if depth >= first else 0):
                    self.nodes[key] = start + len(fresh)
                    fresh.append((token, depth, at))
                path.append(node := self.nodes[key])
                if depth >= first:
                    wanted[node].append((at, depth - first))
            paths.append(path)
        seen = torch.zeros(len(queries), start + len(fresh), dtype=torch.bool)
        for row, path in zip(seen, paths, strict=True):
            row[path] = True
        answers: list[list[Any]] = [[None] * len(query.readers) for query in queries]
        # The cache is written in place, so gradients cannot pass from one chunk to another.
        step = len(fresh) + 1 if torch.is_grad_enabled() else _CHUNK
        for offset in range(0, len(fresh), step):
            chunk = fresh[offset : offset + step]
            kept = [
                node
                for node in range(self.cache.used, self.cache.used + len(chunk))
                if node in wanted
            ]
            for node, logits in zip(kept, self._extend(chunk, seen, kept), strict=True):
                for at, place in wanted[node]:
                    answers[at][place] = queries[at].readers[place](logits)
        return answers

    def _extend(self, chunk: list[tuple[int, int, int]], seen: Any, kept: list[int]) -> Any:
        tokens, depths, rows = map(list, zip(*chunk, strict=True))
        start, end, device = self.cache.used, self.cache.used + len(chunk), self.model.device
        visible = seen[rows, :end].tril(start)  # a node comes after its ancestors
        mask = torch.zeros(visible.shape, dtype=self.model.dtype).masked_fill(~visible, -torch.inf)
        output = self.forward(
            tokens,
            position_ids=torch.tensor([depths], device=device),
            attention_mask=mask[None, None].to(device),
            cache=self.cache,
            logits_to_keep=torch.tensor(kept, dtype=torch.long, device=device) - start,
        )
        self.cache.used = end
        return output.logits[0].float().cpu()


class _Cache(DynamicCache):  # type: ignore[misc]
    """Keys and values written in place. DynamicCache copies them all at every token."""

    def __init__(self) -> None:
        super().__init__()
        self.used = 0
        self.store: dict[int, list[Any]] = {}

    def update(self, keys: Any, values: Any, layer: int, *_: Any, **__: Any) -> Any:
        end, store = self.used + keys.shape[2], self.store.setdefault(layer, [keys, values])
        for at, new in enumerate((keys, values)) if self.used else ():
            if store[at].shape[2] < end:
                store[at] = torch.nn.functional.pad(store[at], (0, 0, 0, end))
            store[at][:, :, self.used : end] = new
        return tuple(kept[:, :, :end] for kept in store)


class _Chains(_Reader):
    """A text at a time, from a copy of the model's own state at a beginning read before."""

    def __init__(self, model: Any, soft: Any, abandoned: Callable[[], object]) -> None:
        super().__init__(model, soft, abandoned)
        self.known: dict[tuple[int, ...], Any] = {}  # the last round's outputs, by their text

    def read(self, queries: list[Query]) -> list[list[Any]]:
        reached, answers = dict[tuple[int, ...], Any](), []
        for query in queries:
            first = len(query.tokens) - len(query.readers) + 1
            if (text := tuple(query.tokens[:first])) not in reached:
                before = (old for old in self.known if old == text[: len(old)])
                old = max(before, key=len, default=())
                reached[text] = self._onward(self.known.get(old), list(text), len(old))
            output, answer = reached[text], []
            for end, reader in enumerate(query.readers, first):
                output = self._onward(output, query.tokens[:end], max(first, end - 1))
                answer.append(reader(output.logits[0, -1].float().cpu()))
            answers.append(answer)
        self.known = reached
        return answers

    def _onward(self, output: Any, tokens: list[int], read: int) -> Any:
        """The output at the last token, given that at the first `read` of them."""
        if read == len(tokens):
            return output
        name = next((name for name in ("cache", "state") if name in (output or ())), None)
        if not name or torch.is_grad_enabled():
            return self.forward(tokens, use_cache=not torch.is_grad_enabled(), logits_to_keep=1)
        state = deepcopy(output[name])
        for token in tokens[read:]:  # recurrent layers go on from a state by one token only
            output = self.forward([token], use_cache=True, **{name: state})
            state = output[name]
        return output
