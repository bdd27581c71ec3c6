"""Run many jobs through a model at once, computing each shared beginning of their texts once.

A job is a generator. It yields the queries that it needs answered next, is sent their answers,
and returns its result. Sampling, scoring and exact probabilities are all jobs.

Texts go one at a time, which is slower, if the model has recurrent layers or gives other logits for
packed texts, or if a text is longer than its sliding window or than LongRoPE's short positions.
"""

import math
import random
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
from transformers.cache_utils import (
    DummyLayer,
    DynamicCache,
    DynamicLayer,
    DynamicSlidingWindowLayer,
)

from listbias.harness.providers.local.prefix_cache import Layers, PrefixCache, select_tokens

T = TypeVar("T")
_CHUNK = 256  # tokens in one forward pass
_WORTH_A_COPY = 0.7  # a pass that needs less than this share of the tree attends to a copy of that
_PROBED = 12  # tokens in each text that shows whether a model can be packed
_ATTENTION_LAYERS = {DynamicLayer, DynamicSlidingWindowLayer, DummyLayer}  # keys and values at most
_packing_limits: WeakKeyDictionary[Any, float] = WeakKeyDictionary()  # by model


class Overflow(Exception):
    """The model's numbers are not finite, so nothing that is read from them means anything."""

    def __init__(self, model: Any, numbers: str = "logits") -> None:
        remedy = {
            "float16": "Set its `dtype` to bfloat16 or float32.",
            "bfloat16": "Set its `dtype` to float32, or check its weights.",
        }.get(precision(model), "Check its weights, and any soft prompts.")
        super().__init__(f"In {precision(model)}, the model's {numbers} are not finite. {remedy}")


def precision(model: Any) -> str:
    return str(model.dtype).removeprefix("torch.")


@dataclass(frozen=True)
class Query:
    """Each reader takes what it needs from the logits at one of the last tokens, in order.

    A token below zero stands for a row of the soft prompts, counted from their end.
    """

    tokens: list[int]
    readers: Sequence[Callable[[Any], Any]]

    @property
    def unread(self) -> tuple[int, ...]:
        """The first tokens, whose logits no reader needs."""
        return tuple(self.tokens[: len(self.tokens) - len(self.readers)])


Job = Generator[list[Query], list[list[Any]], T]


def solve(
    model: Any,
    jobs: Sequence[Job[T]],
    soft: Any = None,
    abandoned: Callable[[], object] = bool,
    prefixes: PrefixCache | None = None,
) -> Iterator[tuple[int, T]]:
    """Each job's place and result, as it ends. `abandoned` may raise.

    The jobs' first queries, their prompts, go on from `prefixes` and are added to them.
    No gradient passes through those.
    """
    tree, chains = _Tree(model, soft, abandoned), _Chains(model, soft, abandoned)
    limit = packing_limit(model)
    answers: dict[int, Any] = dict.fromkeys(range(len(jobs)))
    while answers:
        asked = {}
        for at, answer in answers.items():
            try:
                asked[at] = jobs[at].send(answer)
            except StopIteration as done:
                yield at, done.value
        waiting = [query for queries in asked.values() for query in queries]
        short = [query for query in waiting if len(query.tokens) <= limit]
        packed = iter(tree.read(short, None if tree.nodes else prefixes))
        alone = iter(chains.read([query for query in waiting if len(query.tokens) > limit]))
        answers = {
            at: [next(packed if len(query.tokens) <= limit else alone) for query in queries]
            for at, queries in asked.items()
        }


def packing_limit(model: Any) -> float:
    """The most tokens in a text that may share its forward passes with others. 0 if none may."""
    if model not in _packing_limits:
        with torch.no_grad():
            _packing_limits[model] = _measure_packing_limit(model)
    return _packing_limits[model]


def _measure_packing_limit(model: Any) -> float:
    """Read a few texts alone and as a tree, to see if a mask and positions decide what they see."""
    rng, size = random.Random(0), model.config.get_text_config().vocab_size
    ordinary = range(size // 10, size // 2)  # special tokens lie at the ends
    tree, stem = _Tree(model, None, bool), rng.choices(ordinary, k=4)
    limit = min(
        _attention_window(model, tree.forward(stem, use_cache=True).get("cache")),
        _rope_switch(model),
    )
    first, length = len(stem) + 1, int(min(_PROBED, limit))
    if length <= first:
        return 0
    texts = [stem + rng.choices(ordinary, k=length - len(stem)) for _ in range(3)]
    try:  # in two rounds, so that the second goes on from the cache
        tree.read([Query(text[:first], []) for text in texts])
        answers = tree.read([Query(text, [torch.clone] * (length - first)) for text in texts])
        packed = torch.stack([torch.stack(answer) for answer in answers])
        alone = torch.stack([tree.logits(tree.forward(text))[first:] for text in texts])
    except Exception:  # it takes no such mask or cache, or it overflows on these random tokens
        return 0
    error = (packed - alone).std(-1) / alone.std(-1)
    tolerance = max(1e-4, 16 * torch.finfo(model.dtype).eps)
    # The median, as rounding may send a token to another expert.
    return limit if error.median() < tolerance else 0


def _attention_window(model: Any, cache: Any) -> float:
    """How many tokens every layer attends to, by the cache that the model made. 0 if unknown."""
    layers = getattr(cache, "layers", [])
    if not layers or not {type(layer) for layer in layers} <= _ATTENTION_LAYERS:
        return 0  # a recurrent state would run on from one text into the next
    if model.config._attn_implementation != "sdpa" and not model.is_backend_compatible():
        return 0  # attention of its own may hold a window that no short text shows
    windows = [layer.sliding_window for layer in layers if type(layer) is DynamicSlidingWindowLayer]
    return min(windows, default=math.inf)


def _rope_switch(model: Any) -> float:
    """Under LongRoPE, a text longer than this changes every position in its forward pass."""
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return math.inf


class _ForwardPasses:
    def __init__(self, model: Any, soft: Any, abandoned: Callable[[], object]) -> None:
        self.model, self.soft, self.abandoned = model, soft, abandoned

    def forward(self, tokens: list[int], **options: Any) -> Any:
        self.abandoned()
        ids = torch.tensor([tokens], device=self.model.device)
        if min(tokens) >= 0:
            return self.model(input_ids=ids, **options)
        thread = threading.get_ident()

        def with_soft_rows(_module: Any, _inputs: Any, embedded: Any) -> Any:
            if threading.get_ident() != thread:  # another Selector's pass through the same model
                return embedded
            rows = self.soft.to(embedded)[ids.clamp(max=0)]
            return embedded.where(ids[..., None] >= 0, rows)

        # Not `inputs_embeds`: a model may read more from its ids, as Gemma 3n and 4 do per layer.
        with self.model.get_input_embeddings().register_forward_hook(with_soft_rows):
            return self.model(input_ids=ids.clamp(min=0), **options)

    def logits(self, output: Any) -> Any:
        logits = output.logits[0].float().cpu()
        if not logits.sum().isfinite() and not logits.isfinite().all():  # the sum is quicker
            raise Overflow(self.model)
        return logits


class _Tree(_ForwardPasses):
    """All texts in one sequence, unpadded. A mask lets each token see its own ancestors alone."""

    def __init__(self, model: Any, soft: Any, abandoned: Callable[[], object]) -> None:
        super().__init__(model, soft, abandoned)
        self.nodes: dict[tuple[int, int], int] = {}  # by parent and token
        self.cache = _Cache()

    def read(self, queries: list[Query], prefixes: PrefixCache | None = None) -> list[list[Any]]:
        if prefixes:
            self._start_from(prefixes, queries)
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
        if prefixes and fresh:
            texts = {query.unread: path for query, path in zip(queries, paths, strict=True)}
            prefixes.save(texts, self.cache.store)
        return answers

    def _start_from(self, prefixes: PrefixCache, queries: list[Query]) -> None:
        """Fill an empty tree with those of the cached tokens that the queries begin with."""
        nodes: dict[int, int] = {}  # by slot
        for text in dict.fromkeys(query.unread for query in queries):
            parent = -1
            for token, slot in zip(text, prefixes.find(text), strict=False):
                self.nodes[parent, token] = nodes.setdefault(slot, len(nodes))
                parent = nodes[slot]
        if nodes:
            self.cache.store, self.cache.used = prefixes.load(list(nodes)), len(nodes)

    def _extend(self, chunk: list[tuple[int, int, int]], seen: Any, kept: list[int]) -> Any:
        tokens, depths, rows = map(list, zip(*chunk, strict=True))
        start, end, device = self.cache.used, self.cache.used + len(chunk), self.model.device
        visible = seen[rows, :end].tril(start)  # a node comes after its ancestors
        needed = visible.any(0).nonzero()[:, 0]
        self.cache.shown = needed if len(needed) < end * _WORTH_A_COPY else None
        if self.cache.shown is not None:
            visible = visible[:, needed]
        mask = torch.zeros(visible.shape, dtype=self.model.dtype).masked_fill(~visible, -torch.inf)
        output = self.forward(
            tokens,
            position_ids=torch.tensor([depths], device=device),
            attention_mask=mask[None, None].to(device),
            cache=self.cache,
            logits_to_keep=torch.tensor(kept, dtype=torch.long, device=device) - start,
        )
        self.cache.used = end
        return self.logits(output)


class _Cache(DynamicCache):  # type: ignore[misc]
    """Keys and values written in place. DynamicCache copies them all at every token."""

    def __init__(self) -> None:
        super().__init__()
        self.used = 0
        self.store: Layers = {}
        self.shown: Any = None  # the places that the next pass attends to, if not all

    def update(self, keys: Any, values: Any, layer: int, *_: Any, **__: Any) -> Any:
        end, store = self.used + keys.shape[2], self.store.setdefault(layer, [keys, values])
        for at, new in enumerate((keys, values)) if self.used else ():
            if store[at].shape[2] < end:
                store[at] = torch.nn.functional.pad(store[at], (0, 0, 0, end))
            store[at][:, :, self.used : end] = new
        if self.shown is not None:
            return tuple(select_tokens(kept, self.shown) for kept in store)
        return tuple(kept[:, :, :end] for kept in store)


class _Chains(_ForwardPasses):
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
                reached[text] = self._continue_from(self.known.get(old), list(text), len(old))
            output, answer = reached[text], []
            for end, reader in enumerate(query.readers, first):
                output = self._continue_from(output, query.tokens[:end], max(first, end - 1))
                answer.append(reader(self.logits(output)[-1]))
            answers.append(answer)
        self.known = reached
        return answers

    def _continue_from(self, output: Any, tokens: list[int], read: int) -> Any:
        """The output at the last token, given that at the first `read` of them."""
        if read == len(tokens):
            return output
        name = next((name for name in ("cache", "state") if name in (output or ())), None)
        if not name or torch.is_grad_enabled() or read <= _rope_switch(self.model) < len(tokens):
            return self.forward(tokens, use_cache=not torch.is_grad_enabled(), logits_to_keep=1)
        state = deepcopy(output[name])
        for token in tokens[read:]:  # recurrent layers go on from a state by one token only
            output = self.forward([token], use_cache=True, **{name: state})
            state = output[name]
        return output
