"""The command line. It parses and prints, and decides nothing."""

import argparse
import atexit
import gc
import io
import json
import logging
import os
import signal
import stat
import sys
import threading
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import NoReturn, TextIO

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
from listbias.terminal import escaped


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _UsageError(self, message)


class _UsageError(Exception):
    """Holds the parser that failed, and its message."""


class _EscapedOutput(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(escaped(text))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        """The stream is not ours to flush or close."""


def parser() -> argparse.ArgumentParser:
    root = _Parser(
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
            signal.signal(signal.SIGHUP, _handle_hangup)  # under nohup it stays ignored
    gc.set_threshold(20_000)  # calls in flight are many and short-lived; rescanning them is waste
    atexit.register(gc.freeze)  # and so is a last scan of the SDKs' thousands of classes
    logging.getLogger("listbias").addFilter(_escape_record)
    arguments = list(sys.argv[1:] if argv is None else argv)
    as_json = "--json" in arguments
    try:
        args = parser().parse_args(arguments, argparse.Namespace(typed=arguments))
        with redirect_stdout(_EscapedOutput(sys.stdout)):
            status: int = args.handler(args)
        sys.stdout.flush()
    except _UsageError as error:
        failed_parser, message = error.args
        failed_parser.print_usage(sys.stderr)
        sys.exit(_report_error(message, 2, as_json))
    except ListbiasError as error:
        return _report_error(str(error), 2 if isinstance(error, InputError) else 3, as_json)
    except KeyboardInterrupt:
        return _report_error("Interrupted. The same command picks up from here.", 130, as_json)
    except BrokenPipeError:  # as in `listbias plan paper | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _report_error(message: str, status: int, as_json: bool) -> int:
    print(escaped(f"listbias: {message}"), file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message, "status": status}, indent=2))
    return status


def _escape_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = escaped(record.getMessage()), ()
    return True


def _handle_hangup(number: int, _: object) -> None:
    """Treat a closed terminal as Ctrl-C, and ignore a repeat, which would drop calls in flight."""
    signal.signal(number, signal.SIG_IGN)
    for descriptor in (1, 2):
        if stat.S_ISCHR(os.fstat(descriptor).st_mode):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raise KeyboardInterrupt
