"""Text on its way to a terminal, which must not obey a user's file or a model's reply."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# Control characters but for tabs and line ends, and those that reverse the text's direction.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LINE_EVERY = 5  # seconds


def escaped(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def status_line(title: str, shown: bool) -> Iterator[Callable[[str], None]]:
    """Tell the steps of a job on stderr: in one line of a terminal, or now and then to a file."""
    live, due, width = shown and sys.stderr.isatty(), 0.0, 0

    def write(text: str) -> None:
        with suppress(OSError):  # a closed or full stderr must not cost the job
            print(text, end="", file=sys.stderr, flush=True)

    def show(step: str) -> None:
        nonlocal due, width
        line = f"{title}: {step}"
        if live:
            width = max(width, len(line))
            write(f"\r{line:{width}}")
        elif shown and time.monotonic() >= due:
            due = time.monotonic() + _LINE_EVERY
            write(f"{line}\n")

    try:
        yield show
    finally:
        if live:
            write(f"\r{'':{width}}\r")
