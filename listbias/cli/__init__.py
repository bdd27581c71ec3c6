"""The command line. It parses and prints, and decides nothing."""

import argparse
import atexit
import gc
import io
import os
import signal
import stat
import sys
import threading
from collections.abc import Sequence
from importlib.metadata import version

from listbias.cli import (
    analysing,
    auditing,
    checking,
    collecting,
    fixing,
    importing,
    serving,
    training,
)
from listbias.errors import InputError, ListbiasError


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="listbias",
        description="Measure, explain and remove the bias of an LLM that picks from a list.",
        epilog="Start with `listbias run demo`. Exit status: 0 done, 1 a gate or check failed, "
        "2 bad input, 3 stopped with work left, 130 interrupted.",
    )
    root.add_argument("--version", action="version", version=f"listbias {version('listbias')}")
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (collecting, checking, serving, importing, analysing, auditing, fixing, training):
        group.register(commands)
    return root


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a cp1252 console cannot show every item
            stream.reconfigure(errors="backslashreplace")
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's Ctrl-C
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, _hang_up)  # under nohup it stays ignored
    gc.set_threshold(20_000)  # calls in flight are many and short-lived; rescanning them is waste
    atexit.register(gc.freeze)  # and so is a last scan of the SDKs' thousands of classes
    args = parser().parse_args(argv)
    try:
        status: int = args.handler(args)
        sys.stdout.flush()
    except ListbiasError as error:
        print(f"listbias: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3
    except KeyboardInterrupt:
        print("listbias: Interrupted. The same command picks up from here.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `listbias plan paper | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _hang_up(number: int, _: object) -> None:
    """The terminal is gone. It may say so twice, which must not drop the calls in flight."""
    signal.signal(number, signal.SIG_IGN)
    for descriptor in (1, 2):
        if stat.S_ISCHR(os.fstat(descriptor).st_mode):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raise KeyboardInterrupt
