"""The lines of an audit or a fix that concern recorded requests."""

from collections.abc import Iterator

from listbias.analysis.audit import Audit
from listbias.analysis.flip_examples import Confusion, FlipExample
from listbias.analysis.wording import percent_text, quoted
from listbias.records import API_NAMES, Traffic

_MAX_CONFUSIONS = 3


def log_lines(traffic: Traffic) -> Iterator[str]:
    """What was taken from the log, and what was not."""
    api = API_NAMES[traffic.api]
    yield f"{traffic.auditable:,} of the log's {traffic.requests:,} can be replayed ({api})."
    if traffic.sampled:
        yield "A random sample of those was taken. --sample sets its size."
    for reason, count in sorted(traffic.left_out.items(), key=lambda entry: -entry[1]):
        yield f"Left out: {count:,} that {reason}."
    if traffic.redacted:
        yield f"{traffic.redacted:,} held a credential, and were sent with it blanked out."


def requests_section(audit: Audit) -> Iterator[str]:
    if audit.traffic:
        yield from log_lines(audit.traffic)
    if listed := audit.example_list:
        shown = ", ".join(quoted(name, 24) for name in listed[:3]) + (
            " and so on" if listed[3:] else ""
        )
        yield f"One request's list was read as {shown}. If that is wrong, give --list."
    if audit.no_call == 1:
        yield "WARNING: no reply called a tool. Check that this server and model support tools."
    elif audit.no_call:
        yield f"{audit.no_call:.0%} of the replies call no tool, which is an answer like any other."


def arguments_section(audit: Audit) -> Iterator[str]:
    if not (changes := audit.argument_changes) or audit.no_call == 1:
        return
    orders, repeats = changes.between_orders, changes.between_repeats
    yield f"In another order, only the arguments change {percent_text(orders)} of the time."
    if orders.value and repeats:
        yield f"In one order they change {percent_text(repeats)}. Neither counts as a flip."


def confusion_lines(audit: Audit) -> Iterator[str]:
    for confusion in audit.confusions[:_MAX_CONFUSIONS]:
        one, other = (" + ".join(map(repr, tools)) for tools in confusion.tools)
        pair = f"{one} or {other}" if other else f"{one} or no call of it"
        yield f"{pair}: {100 * confusion.share:.1f} percentage points of the flip rate."
        yield f"  Request {confusion.example.case}: {quoted(confusion.example.prompt, 64)}"
        yield from (f"    {_reply_line(reply, confusion)}" for reply in confusion.example.replies)
    yield "Reword those tools' descriptions, so that each says when to call it and when not."


def _reply_line(reply: FlipExample, confusion: Confusion) -> str:
    """The places of the confused tools, in the order in which they are named, and the reply."""
    places = [str(reply.order.index(tool) + 1) for side in confusion.tools for tool in side]
    said = quoted(reply.text or "", 50)
    return f"listed at {' and '.join(places)}: {said if reply.picks else f'no call, {said}'}"
