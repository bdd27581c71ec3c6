"""A log of requests as cases: all that can be audited, or a fair sample of them."""

import hashlib
import heapq
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from listbias.credentials import redact
from listbias.errors import InputError, unknown
from listbias.inputs.build.pins import pin_cases
from listbias.inputs.requests import bodies, entries, lists
from listbias.inputs.requests.answers import FIELDS, AnswerKey
from listbias.inputs.requests.lists import LeftOut
from listbias.inputs.requests.safety import side_effect
from listbias.inputs.rows import Row, to_row
from listbias.records import API_NAMES, Case, Json, Traffic

MAX_SAMPLE_BYTES = 64 * 2**20
_RECOGNISED_WITHIN = 50  # entries
_FEWEST_SAMPLED = 30  # whatever their size
Source = Path | Sequence[Any]


@dataclass(frozen=True)
class LogOptions:
    apis: Sequence[str]  # those that the model can be sent
    sample: int  # the most requests to keep
    seed: int = 0
    where: str | None = None  # as for `lists.find`
    columns: Mapping[str, str] = field(default_factory=dict)
    answers: Path | None = None
    pinned: Sequence[str] = ()
    overrides: Json = field(default_factory=dict)  # fields that will be set in every body


@dataclass(frozen=True, order=True)
class _Kept:
    priority: int  # random; those with the highest make the sample
    number: int
    id: str
    body: str
    row: Row = field(compare=False)  # what the entry says of the request's answers


class _Sample:
    """A uniform sample of a stream, within a number of requests and of bytes."""

    def __init__(self, size: int) -> None:
        self.size, self.seen, self.kept = size, 0, list[_Kept]()
        self._bytes, self._dropped = 0, -1

    def wants(self, priority: int) -> bool:
        self.seen += 1
        return priority > self._dropped

    def add(self, request: _Kept) -> None:
        heapq.heappush(self.kept, request)
        self._bytes += len(request.body)
        while len(self.kept) > self.size or self._is_too_large():
            dropped = heapq.heappop(self.kept)
            self._bytes, self._dropped = self._bytes - len(dropped.body), dropped.priority

    def _is_too_large(self) -> bool:
        return self._bytes > MAX_SAMPLE_BYTES and len(self.kept) > _FEWEST_SAMPLED


def holds_requests(source: Source) -> bool:
    """Raises if it is a trace that holds none."""
    start = entries.head(source) if isinstance(source, Path) else None
    may_hold = start is None or start.lstrip().startswith(("{", "["))
    first = islice(_entries(source), _RECOGNISED_WITHIN) if may_hold else ()
    if any(entries.body_of(entry) for _, entry in first):
        return True
    if start and entries.is_trace(start):
        raise InputError(
            f"{source} is a trace (OpenTelemetry, OpenInference or Langfuse) without whole request "
            "bodies, and a request rebuilt from it would not be the one that you send. Record the "
            "bodies with `listbias proxy UPSTREAM --record FILE`, and audit that file."
        )
    return False


def has_one_entry(source: Source) -> bool:
    return len(list(islice(_entries(source), 2))) == 1


def read_requests(source: Source, options: LogOptions) -> tuple[tuple[Case, ...], Traffic]:
    """A request that the log repeats is a case each time, so it weighs as it does in traffic."""
    path = source if isinstance(source, Path) else Path("The list")
    lists.check_where(options.where)
    for name in options.columns.keys() - FIELDS:
        raise unknown("field of a recorded request", name, FIELDS)
    key = AnswerKey(options.answers, options.columns)
    samples, left_out, total = _scan(path, source, options, key)
    api = max(options.apis, key=lambda api: samples[api].seen)
    suitable = samples[api].seen
    if of_other_apis := total - left_out.total() - suitable:
        left_out[f"are not for the {API_NAMES[api]} API"] = of_other_apis
    if not suitable:
        raise _nothing_to_audit(path, left_out, samples)
    kept = sorted(samples[api].kept, key=lambda request: request.number)
    cases, redacted = _to_cases(path, kept, options, key)
    movable = pin_cases(path, cases, options.pinned)
    if dropped := len(cases) - len(movable):
        left_out["have an item that names others by their letters"] = dropped
    traffic = Traffic(
        api=api,
        requests=total,
        auditable=suitable - dropped,
        sampled=suitable > len(kept),
        left_out=dict(left_out),
        redacted=redacted,
        where=lists.CHOICES if api == "decisions" else options.where,
    )
    return movable, traffic


def _entries(source: Source) -> Iterable[tuple[int, Any]]:
    return entries.entries(source) if isinstance(source, Path) else enumerate(source, 1)


def _scan(
    path: Path, source: Source, options: LogOptions, key: AnswerKey
) -> tuple[dict[str, _Sample], Counter[str], int]:
    """A sample for each API, the requests left out by reason, and the number of entries."""
    samples: dict[str, _Sample] = defaultdict(lambda: _Sample(options.sample))
    left_out, total = Counter[str](), 0
    own_fields = [re.split(r"[.[]", text)[0] for text in key.paths]
    for number, entry in _entries(source):
        total += 1
        try:
            body = _auditable_body(entry, options, own_fields)
            apis = bodies.apis(body)
        except LeftOut as reason:
            left_out[str(reason)] += 1
            continue
        except (LookupError, TypeError, AttributeError):
            left_out["are malformed"] += 1
            continue
        priority = int.from_bytes(hashlib.sha256(f"{options.seed}/{number}".encode()).digest())
        for api in apis:
            if samples[api].wants(priority) and api in options.apis:
                row = to_row(path, f"entry {number}", entry)
                row = Row(path, row.place, {at: row.get(at) for at in key.paths})
                case_id = key.id_of(row) or str(number)
                samples[api].add(_Kept(priority, number, case_id, json.dumps(body), row))
    return samples, left_out, total


def _auditable_body(entry: Any, options: LogOptions, own_fields: Collection[str]) -> Json:
    if not (body := entries.body_of(entry, own_fields)):
        raise LeftOut("hold no whole request")
    if isinstance(entry.get("status"), int) and entry["status"] >= 400:
        raise LeftOut("failed when they were recorded")
    if reason := side_effect(body | options.overrides):
        raise LeftOut(f"are unsafe to replay, as they {reason}")
    lists.find(body, options.where)
    return body


def _nothing_to_audit(
    path: Path, left_out: Counter[str], samples: Mapping[str, _Sample]
) -> InputError:
    reasons = "; ".join(f"{count:,} {reason}" for reason, count in left_out.most_common())
    api = max(samples, key=lambda api: samples[api].seen)
    if samples[api].seen:
        example = (
            "as anthropic/NAME, with any --base-url"
            if api == "anthropic"
            else "such as openai/NAME, and no `api`"
        )
        remedy = (
            f"They are {API_NAMES[api]} requests, and are sent as such. "
            f"Give a model of that API, {example}."
        )
    elif lists.NO_LIST in left_out:
        remedy = "If their list is in the text, point to its entries with --list REGEX."
    else:
        remedy = "Record requests that offer a choice, and that hold all their own state."
    return InputError(f"{path} has no request to audit: {reasons}. {remedy}")


def _to_cases(
    path: Path, kept: Sequence[_Kept], options: LogOptions, key: AnswerKey
) -> tuple[list[Case], int]:
    """The cases, and how many of them had a credential taken out."""
    cases, redacted = [], 0
    ids = Counter(request.id for request in kept)
    for request in kept:
        body = json.loads(request.body)
        safe = redact(body)
        case_id = request.id if ids[request.id] == 1 else f"{request.id}#{request.number}"
        try:
            cases.append(lists.to_case(case_id, safe, options.where))
        except LeftOut as reason:
            raise InputError(
                f"{path}, entry {request.number}: without its credentials, it is one of the "
                f"requests that {reason}. Remove it."
            ) from None
        redacted += safe != body
    return key.apply(cases, [request.row for request in kept]), redacted
