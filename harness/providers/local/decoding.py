"""Generate many replies at once from a transformers model.

A batch is packed into one sequence as a tree: prompts that begin alike share those tokens, and
an attention mask lets each token see its own ancestors alone. So a system prompt, or a list
asked at four temperatures, is computed once, and nothing is padded.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import DynamicCache

_CHUNK = 256  # prompt tokens in one forward pass


@dataclass(eq=False)
class Job:
    prompt: list[int]
    max_tokens: int
    temperature: float
    seed: int
    matcher: Any = None  # an llguidance matcher, if the reply must fit a schema
    top_logprobs: int = 0
    tokens: list[int] = field(default_factory=list)
    logprobs: list[tuple[float, list[tuple[int, float]]]] = field(default_factory=list)
    whole: bool = False


class Tree:
    """The prompts' tokens, each shared beginning once. A node comes after its parent."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}  # (parent, token) -> node
        self.paths: dict[Job, list[int]] = {}

    def add(self, job: Job) -> None:
        path = [-1]
        for token in job.prompt:
            path.append(self.nodes.setdefault((path[-1], token), len(self.nodes)))
        self.paths[job] = path[1:]


class _Cache(DynamicCache):  # type: ignore[misc]
    """Keys and values written in place. DynamicCache copies them all at every token."""

    def __init__(self, room: int) -> None:
        super().__init__()
        self.room, self.used = room, 0
        self.store: dict[int, list[Any]] = {}

    def update(self, keys: Any, values: Any, layer: int, *_: Any, **__: Any) -> Any:
        end = self.used + keys.shape[2]
        if layer not in self.store:
            self.store[layer] = [
                new.new_empty(*new.shape[:2], self.room, new.shape[3]) for new in (keys, values)
            ]
        for kept, new in zip(self.store[layer], (keys, values), strict=True):
            kept[:, :, self.used : end] = new
        return tuple(kept[:, :, :end] for kept in self.store[layer])


def packs(model: Any) -> bool:
    """Whether a mask alone decides what a token sees: not so with windows or recurrent layers."""
    config = model.config.get_text_config()
    kinds = getattr(config, "layer_types", None)
    known = config.model_type in ("llama", "mistral") and not getattr(config, "sliding_window", 0)
    plain = set(kinds) == {"full_attention"} if kinds else known
    return plain and model.config._attn_implementation == "sdpa"


def generate(
    model: Any, tree: Tree, ends: set[int], abandoned: Callable[[], object]
) -> Iterator[Job]:
    """Fill in each job of the tree, and yield it as it ends. `abandoned` may raise."""
    jobs = list(tree.paths)
    generators = {job: torch.Generator().manual_seed(job.seed) for job in jobs}
    with torch.inference_mode():
        forward = (_packed if packs(model) else _alone)(model, tree, abandoned)
        while jobs:
            abandoned()
            for job, logits in zip(jobs, forward(jobs).float().cpu(), strict=True):
                token = _sample(job, logits, generators[job])
                job.whole = token in ends
                if not job.whole:
                    job.tokens.append(token)
                    if job.matcher:
                        job.matcher.consume_token(token)
                        job.whole = job.matcher.is_stopped() and not job.matcher.is_error()
            ended = [job for job in jobs if job.whole or len(job.tokens) >= job.max_tokens]
            jobs = [job for job in jobs if job not in ended]
            yield from ended


def _sample(job: Job, logits: Any, generator: Any) -> int:
    """Plain temperature sampling: no top-k, top-p or penalty."""
    if job.matcher:
        allowed = torch.frombuffer(bytearray(job.matcher.compute_logit_bias()), dtype=torch.uint8)
        logits = logits.masked_fill(allowed[: len(logits)] == 0, -torch.inf)
    if job.temperature == 0:
        token = int(logits.argmax())
    else:
        cumulative = (logits.double() / job.temperature).softmax(0).cumsum(0)
        point = torch.rand(1, generator=generator, dtype=torch.float64) * cumulative[-1]
        token = int(torch.searchsorted(cumulative, point, right=True))
    if job.top_logprobs:
        logprobs = logits.log_softmax(0)
        values, indices = logprobs.topk(job.top_logprobs)
        top = [(i, v) for i, v in zip(indices.tolist(), values.tolist(), strict=True) if v > -1e9]
        job.logprobs.append((float(logprobs[token]), top))
    return token


def _packed(model: Any, tree: Tree, abandoned: Callable[[], object]) -> Callable[[list[Job]], Any]:
    """Read the prompts, and return the function that gives each live job's next logits."""
    size = len(tree.nodes)
    cache = _Cache(size + sum(job.max_tokens for job in tree.paths))
    row = {job: i for i, job in enumerate(tree.paths)}
    seen = torch.zeros(len(row), cache.room, dtype=torch.bool)  # a job's ancestors
    owner, depth = torch.zeros(2, size, dtype=torch.long)
    for job, path in tree.paths.items():
        seen[row[job], path] = True
        owner[path], depth[path] = row[job], torch.arange(len(path))

    def run(tokens: list[int], places: Any, rows: Any, keep: list[int]) -> Any:
        start, end = cache.used, cache.used + len(tokens)
        visible = seen[rows, :end].tril(start)
        mask = torch.zeros(visible.shape, dtype=model.dtype).masked_fill(~visible, -torch.inf)
        output = model(
            input_ids=torch.tensor([tokens], device=model.device),
            position_ids=places[None].to(model.device),
            attention_mask=mask[None, None].to(model.device),
            cache=cache,
            logits_to_keep=torch.tensor(keep, dtype=torch.long, device=model.device),
        )
        cache.used = end
        return output.logits[0]

    tokens = [token for _, token in tree.nodes]
    leaves = {path[-1] for path in tree.paths.values()}
    first: dict[int, Any] = {}
    for start in range(0, size, _CHUNK):
        abandoned()
        part = slice(start, start + _CHUNK)
        kept = [leaf for leaf in leaves if start <= leaf < start + _CHUNK]
        logits = run(tokens[part], depth[part], owner[part], [leaf - start for leaf in kept])
        first.update(zip(kept, logits, strict=True))

    def forward(jobs: list[Job]) -> Any:
        if not jobs[0].tokens:
            return torch.stack([first[tree.paths[job][-1]] for job in jobs])
        # Jobs that have had the same prompt and the same reply so far still share their tokens.
        twins: dict[tuple[int, ...], list[Job]] = {}
        for job in jobs:
            twins.setdefault((tree.paths[job][-1], *job.tokens), []).append(job)
        node = {job: i for i, group in enumerate(twins.values()) for job in group}
        seen[[row[job] for job in jobs], [cache.used + node[job] for job in jobs]] = True
        leads = [group[0] for group in twins.values()]
        return run(
            [job.tokens[-1] for job in leads],
            torch.tensor([len(job.prompt) + len(job.tokens) - 1 for job in leads]),
            [row[job] for job in leads],
            list(range(len(leads))),
        )[[node[job] for job in jobs]]

    return forward


def _alone(model: Any, tree: Tree, abandoned: Callable[[], object]) -> Callable[[list[Job]], Any]:
    """The same, a job at a time, for models that cannot be packed."""
    caches: dict[Job, Any] = {}

    def step(job: Job) -> Any:
        abandoned()
        tokens = torch.tensor([job.tokens[-1:] or job.prompt], device=model.device)
        output = model(tokens, cache=caches.get(job), use_cache=True, logits_to_keep=1)
        caches[job] = output.cache
        return output.logits[0, -1]

    return lambda jobs: torch.stack([step(job) for job in jobs])
