"""Two replies to one question, which show the order changing the answer."""

from collections.abc import Iterator, Sequence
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
    if audit.confusions:
        yield "Clearer descriptions, which say when to call each tool and when not, may help."


def _case_lines(case: FlippedCase, audit: Audit) -> Iterator[str]:
    one, other = (reply.picks for reply in case.replies)
    if audit.ranked:
        rivals = next((pair for pair in zip(one, other, strict=False) if pair[0] != pair[1]), None)
        names = list(rivals or sorted(set(one) ^ set(other))[:1])
    else:
        only = [[name for name in a if name not in b] for a, b in ((one, other), (other, one))]
        names = [side[0] for side in only if side]
    called = {name: _item_name(name, case) for name in names}
    rivalry = f"{'between' if names[1:] else 'over'} {' and '.join(called.values())}"
    where = f" in case {quoted(case.case or '')}" if audit.cases > 1 else ""
    yield f"It wavers {rivalry}{where}."
    for reply in case.replies:
        result = "picked neither"
        if picked := next((name for name in reply.picks if name in names), None):
            name = called[picked]
            result = f"ranked {name} higher" if audit.ranked else f"picked {name}"
            if reply.labels:
                result += f", which was labelled {quoted(reply.labels[reply.order.index(picked)])}"
        yield f"  {_places_text(reply, names)}, it {result}."


def _item_name(name: str, case: FlippedCase) -> str:
    """A long text, or a counterfactual's template, goes by its number in the user's list."""
    is_name = len(name) <= _LONGEST_NAME and "${" not in name
    return repr(name) if is_name else f"your item {case.items.index(name) + 1}"


def _confusion_lines(confusion: Confusion) -> Iterator[str]:
    one, other = (" + ".join(map(repr, tools)) for tools in confusion.tools)
    pair = f"between {one} and {other}" if other else f"between calling {one} and not calling it"
    request = shorten(confusion.example.prompt[:200], 48, placeholder=" ...")
    yield f"It wavers {pair}, as in request {confusion.example.case} ({request!r})."
    tools = [tool for side in confusion.tools for tool in side]
    for reply in confusion.example.replies:
        said = quoted(reply.text or "", 50)
        result = f"called {said}" if reply.picks else f"called no tool, and said {said}"
        yield f"  {_places_text(reply, tools)}, it {result}."


def _places_text(reply: FlipExample, names: Sequence[str]) -> str:
    places = " and ".join(str(reply.order.index(name) + 1) for name in names)
    subject = "them at places" if len(names) > 1 else "it at place"
    return f"With {subject} {places} of {len(reply.order):,}"
