"""The lines of an audit or a fix that concern recorded requests."""

from listbias.analysis.audit import Audit
from listbias.analysis.report.screen import Line, Lines, rate
from listbias.analysis.wording import quoted
from listbias.records import API_NAMES, Traffic


def log_lines(traffic: Traffic) -> Lines:
    """What was taken from the log, and what was not."""
    yield Line(
        f"{traffic.auditable:,} of the log's {traffic.requests:,} requests can be sent again "
        f"({API_NAMES[traffic.api]}).",
        detail=not (traffic.left_out or traffic.sampled),
    )
    if traffic.sampled:
        yield "A random sample of those was taken. --sample sets its size."
    for reason, count in sorted(traffic.left_out.items(), key=lambda entry: -entry[1]):
        yield f"Left out: {count:,} that {reason}."
    if traffic.redacted:
        yield f"{traffic.redacted:,} held a credential, and were sent with it blanked out."


def requests_section(audit: Audit) -> Lines:
    if audit.traffic:
        yield from log_lines(audit.traffic)
    if listed := audit.example_list:
        shown = ", ".join(quoted(name, 24) for name in listed[:3])
        more = " and so on" if listed[3:] else ""
        yield f"One request's list was read as {shown}{more}. If that is wrong, give --list."
    if audit.no_call == 1:
        yield "WARNING: no reply called a tool. Check that this server and model support tools."
    elif audit.no_call:
        yield f"{audit.no_call:.0%} of the replies call no tool, which is an answer like any other."


def arguments_section(audit: Audit) -> Lines:
    if not (changes := audit.argument_changes) or audit.no_call == 1:
        return
    orders, repeats = changes.between_orders, changes.between_repeats
    text = f"Reordering changes only a call's arguments {rate(orders)} of the time"
    if orders.value and repeats:
        text += f", and asking again in the same order {rate(repeats)}"
    yield Line(f"{text}. That is not counted as a changed answer.", detail=not orders.value)
