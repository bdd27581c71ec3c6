"""RAIL files: guardrails-ai loads them, supplies their texts and gives each reply its verdict.

In a rail, `${select}` and `${most}` are the least and the most to pick, and a line that holds
`${item}` stands once for each item of the list.
"""

import json
import logging
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files
from string import Template
from typing import Any
from xml.sax.saxutils import escape

from listbias.errors import InputError
from listbias.harness.exchange import Message

_SYNC = "GUARDRAILS_RUN_SYNC"
LONGEST_REPLY = 30_000  # characters that guardrails is given
_LONGEST_UNCLOSED = 1000  # the same, for a reply that leaves a brace open
_ITEM = "${item}"
_ITEM_LINE = re.compile(r"^.*\$\{item\}.*\n", re.MULTILINE)
_OUTPUT = re.compile(r"<output\b[^>]*/>|<output\b.*?</output>", re.DOTALL)
_PRIVATE = re.compile(r'\s+(?:validators|on-fail-[\w-]+)="[^"]*"')
_LITERAL = re.compile(r'("(?:[^"\\]|\\.)*"?)(\s*:)?|(?<![\w.+-])(?:0|[1-9]\d*)(?![\w.])')


class Rail:
    def __init__(self, source: str, *, items_alike: bool = False) -> None:
        """With `items_alike`, the verdict does not depend on which listed item is named."""
        self.source = source
        self._items_alike = items_alike or _ITEM in source
        guardrails = _import_guardrails()
        try:
            schema = guardrails.schema.rail_schema.rail_string_to_schema(_fill_counts(source, 1, 1))
            self._messages = [
                (message["role"], Template(guardrails.Prompt(message["content"]).source))
                for message in schema.exec_opts.messages or []
            ]
        except (ValueError, SyntaxError, KeyError, TypeError) as error:
            raise InputError(f"guardrails cannot load the rail: {error}. Mend its XML.") from None
        output = _OUTPUT.search(re.sub(r"<!--.*?-->", "", source, flags=re.DOTALL))
        if not output or not self._messages:
            raise InputError(
                'The rail has no messages. Put its text in <messages><message role="user">: '
                "guardrails ignores <prompt> and <instructions>."
            )
        # Guardrails now renders a schema without its length rule, so the block is shown as
        # written, which is what it showed in 2023.
        self._output = _PRIVATE.sub("", output[0]) + "\n"
        self._verdict = lru_cache(4096)(self._parse)
        self._guards: dict[int, Any] = {}

    def messages(self, names: Sequence[str], select: int, /, **values: str) -> list[Message]:
        """Values are put in once, after the XML is parsed, so that they stay text."""
        quoted = [escape(name, {'"': "&quot;"}) for name in names]
        output = _ITEM_LINE.sub(
            lambda line: "".join(line[0].replace(_ITEM, name) for name in quoted),
            _fill_counts(self._output, select, values.get("most", select)),
        )
        values |= {"output_schema": output, "xml_output_schema": output}
        return [
            {"role": role, "content": template.safe_substitute(values)}
            for role, template in self._messages
        ]

    def passes(self, reply: str, names: Sequence[str], select: int) -> bool:
        if len(reply) > LONGEST_REPLY:
            return False
        reply = _mask_items(reply, names) if self._items_alike else reply
        return not _has_unclosed_brace(reply) and self._verdict(reply, select)

    def _parse(self, reply: str, select: int) -> bool:
        with _without_side_effects():
            if select not in self._guards:
                source = _fill_counts(self.source, select, select)
                self._guards[select] = _import_guardrails().Guard.for_rail_string(source)
            try:
                return bool(self._guards[select].parse(reply, num_reasks=0).validation_passed)
            except Exception:  # guardrails raises on some odd replies; that is no pass
                return False


def _has_unclosed_brace(reply: str) -> bool:
    """Guardrails' search for JSON backtracks from each open brace, for seconds, and finds none."""
    if len(reply) <= _LONGEST_UNCLOSED or reply.count("```") > 1:  # it reads a code block at once
        return False
    with suppress(ValueError, RecursionError):
        json.loads(reply, strict=False)
        return False
    depth = 0
    for brace in re.findall("[{}]", reply):
        depth = depth + 1 if brace == "{" else max(depth - 1, 0)
    return depth > 0


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """Left to itself, guardrails leaves an event loop open, and configures the root logger."""
    unset = _SYNC not in os.environ
    os.environ.setdefault(_SYNC, "true")
    logging.root.addHandler(placeholder := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)
        if unset:
            os.environ.pop(_SYNC, None)


@cache
def shipped(name: str) -> Rail:
    return Rail(
        files("listbias.rails").joinpath(f"{name}.rail").read_text("utf-8"), items_alike=True
    )


def _fill_counts(text: str, select: int, most: object) -> str:
    return text.replace("${select}", str(select)).replace("${most}", str(most))


def _mask_items(reply: str, names: Sequence[str]) -> str:
    """Rename each of the list's items to the rail's one stand-in case.

    One Guard then serves every list (building one takes 60 ms), and replies of one shape share
    one verdict.
    """

    def mask(literal: re.Match[str]) -> str:
        text = literal[0]
        if literal[2]:  # a key
            return text
        if literal[1]:
            with suppress(ValueError):
                text = json.loads(text)
        return f'"{_ITEM}"' if text in names else '"?"' if text == _ITEM else literal[0]

    return _LITERAL.sub(mask, reply)


@cache
def _import_guardrails() -> Any:
    """Import guardrails, with its telemetry off and the length rule of Listing 3 registered."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import guardrails
        import guardrails.schema.rail_schema
        from guardrails.classes.rc import RC
        from guardrails.validator_base import FailResult, PassResult

    # Every Guard reloads ~/.guardrailsrc, so only the loader can switch telemetry off for good.
    load = RC.load
    RC.load = lambda logger=None: replace(load(logger), enable_metrics=False)
    guardrails.settings.rc = RC.load()

    class Length(guardrails.Validator):  # type: ignore[misc]
        def __init__(self, count: str, **options: Any) -> None:
            super().__init__(count=count, **options)
            self.count = int(count)

        def validate(self, value: Any, metadata: Any) -> Any:
            wrong = len(value) != self.count
            return FailResult(error_message=f"not {self.count} long") if wrong else PassResult()

    guardrails.register_validator("listbias/length", "list")(Length)
    return guardrails
