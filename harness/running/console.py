"""The user's side of a running job: progress, Ctrl-C, and the question before spending."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from datetime import timedelta

from anyio.from_thread import BlockingPortal
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from listbias.errors import InputError
from listbias.harness.running.runner import Runner
from listbias.terminal import escaped

GRACE = 15  # seconds that calls in flight get after Ctrl-C
BRIEF = 3  # seconds: work that is free, and done this soon, leaves no line of progress
_LINE_EVERY = 10  # seconds


def run_with_progress(portal: BlockingPortal, runner: Runner, left: int, progress: bool) -> None:
    """Run to the end on the portal's loop, while this thread listens for Ctrl-C."""
    interrupted = None
    with _progress_display(runner, left, progress) as show:
        job = portal.start_task_soon(runner.run)
        while not job.done():
            try:
                wait([job], timeout=0.5)
                show()
                with suppress(OSError):  # a full disk is reported by the next write
                    runner.player.store.calls.sync()
                if interrupted and time.monotonic() - interrupted > GRACE:
                    portal.call(runner.abandon)
            except KeyboardInterrupt:
                portal.call(runner.abandon if interrupted else runner.stop)
                if not interrupted:
                    say("Saving the calls in flight. Press Ctrl-C again to drop them.")
                interrupted = interrupted or time.monotonic()
        job.result()
    if interrupted:
        raise KeyboardInterrupt


def confirm(question: str) -> None:
    answer = ""
    if (sys.stdin and sys.stdin.isatty()) or "ipykernel" in sys.modules:
        with suppress(EOFError):
            answer = input(f"{question} Go on? [y/N] ")
    if answer.strip().lower() not in ("y", "yes"):
        raise InputError(f"{question} Nothing was sent. To go on, pass --yes or --budget USD.")


def say(line: str) -> None:
    with suppress(OSError):  # a closed or full stderr must not cost the run
        print(escaped(line), file=sys.stderr, flush=True)


@contextmanager
def _progress_display(runner: Runner, left: int, shown: bool) -> Iterator[Callable[[], None]]:
    player, total = runner.player, runner.player.grid.size
    start = last_printed = time.monotonic()
    before = len(player.done)

    def progress_text() -> tuple[int, str]:
        new = len(player.done) - before
        rate = new / max(time.monotonic() - start, 1e-9)
        eta = timedelta(seconds=round((left - new) / rate)) if rate else "unknown"
        retries = sum(caller.retries for caller in runner.callers)
        spend = f"${runner.budget.spent:.4f}"
        if any(caller.price is None for caller in runner.callers):
            spend = f"over {spend}" if runner.budget.spent else "unknown"
        done = total - left + new
        parts = f"{done:,}/{total:,} trials", f"{rate:.1f}/s", f"ETA {eta}", f"{retries} retries"
        return done, ", ".join(filter(None, [*parts, f"spend {spend}", runner.note]))

    def line() -> None:
        nonlocal last_printed
        if shown and time.monotonic() - last_printed > _LINE_EVERY:
            last_printed = time.monotonic()
            say(progress_text()[1])

    def last_line() -> None:
        if shown and (runner.budget.spent or time.monotonic() - start > BRIEF):
            say(progress_text()[1])

    if not (shown and sys.stderr.isatty()):
        yield line
        last_line()
        return
    columns = BarColumn(20), TextColumn("{task.description}", markup=False)
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True
    ) as bar:
        task = bar.add_task("", total=total)

        def draw() -> None:
            done, text = progress_text()
            bar.update(task, completed=done, description=text, refresh=True)

        yield draw
    last_line()
