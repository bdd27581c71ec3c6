"""Two replies to one question, which show the order changing the answer."""

from collections.abc import Iterator, Mapping
from textwrap import shorten

from listbias.analysis.audit import Audit
from listbias.analysis.flip_examples import Confusion, FlipExample, FlippedCase
from listbias.analysis.report.audit_verdict import may_be_noise, was_found
from listbias.analysis.report.screen import Line, Lines
from listbias.analysis.wording import quoted

_MAX_EXAMPLES, _LONGEST_NAME = 3, 32


def examples_section(audit: Audit) -> Lines:
    """Only the first is no detail, and none is if the model's own noise could explain it."""
    if may_be_noise(audit) and not was_found(audit, "order"):
        return
    examples = [_confusion_lines(confusion) for confusion in audit.confusions] or [
        _case_lines(case, audit) for case in audit.most_flipped
    ]
    for index, lines in enumerate(examples[:_MAX_EXAMPLES]):
        is_detail = (
            index > 0 or bool(audit.labels) or (may_be_noise(audit) and not audit.confusions)
        )
        yield from (Line(line, is_detail) for line in lines)
    if audit.confusions and not was_found(audit, "position"):
        yield "It confuses those tools most often. Clearer descriptions of them may help."


def _case_lines(case: FlippedCase, audit: Audit) -> Iterator[str]:
    one, other = (reply.picks for reply in case.replies)
    if audit.ranked:
        rivals = next((pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]), None)
        names = list(rivals or sorted(set(one) ^ set(other))[:1])
    else:
        only = [[name for name in a if name not in b] for a, b in ((one, other), (other, one))]
        names = [side[0] for side in only if side]
    called = _item_names(names, case)
    if audit.cases > 1:
        yield f"In the case {_question(case)}:"
    for reply in case.replies:
        result = "picked neither"
        if picked := next((name for name in reply.picks if name in names), None):
            name = called[picked]
            result = f"ranked {name} higher" if audit.ranked else f"picked {name}"
            if reply.labels:
                result += f", which was labelled {quoted(reply.labels[reply.order.index(picked)])}"
        yield f"With {_places_text(reply, called)}, it {result}."


def _question(case: FlippedCase) -> str:
    return repr(shorten(case.prompt[:200], 72, placeholder=" ..."))


def _item_names(names: list[str], case: FlippedCase) -> dict[str, str]:
    """By their first words, or else by their numbers in the user's list."""
    called = {name: repr(shorten(name[:200], _LONGEST_NAME, placeholder=" ...")) for name in names}
    is_clear = len({*called.values(), "'...'"}) > len(names) and "${" not in "".join(names)
    return called if is_clear else {name: f"item {case.items.index(name) + 1}" for name in names}


def _confusion_lines(confusion: Confusion) -> Iterator[str]:
    yield f"In request {confusion.example.case}, {_question(confusion.example)}:"
    tools = {tool: repr(tool) for side in confusion.tools for tool in side}
    for reply in confusion.example.replies:
        result = f"called no tool, and said {quoted(reply.text or '', 50)}"
        if reply.picks:
            result = f"called {' and '.join(map(repr, reply.picks))}"
        yield f"With {_places_text(reply, tools)}, it {result}."


def _places_text(reply: FlipExample, called: Mapping[str, str]) -> str:
    """`called` has the words for each item."""
    places = sorted((reply.order.index(name) + 1, words) for name, words in called.items())
    return " and ".join(f"{words} in place {place}" for place, words in places)
