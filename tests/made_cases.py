"""Cases whose right item is known, and choosers written as functions of them."""

import re


def cases(count, length, place=None, marked=True, start=0):
    """The right item is "*". It stands at each place in turn, or where `place(case)` says."""
    made = []
    for case in range(start, start + count):
        items = [f"item {n}" for n in range(length - 1)]
        items.insert(place(case) if place else case % length, "*")
        made.append({"prompt": f"Case {case}.", "items": items, "correct": "*" if marked else None})
    return made


def chooser(choose):
    """From a function of the items, the case's number and the whole prompt. Async, for speed."""

    async def asked(items, prompt):
        return choose(items, int(re.search(r"Case (\d+)", prompt)[1]), prompt)

    return asked
