"""A `Selector`'s session, which belongs to one process and ends when nothing refers to it."""

import os
import weakref
from contextlib import suppress
from threading import Lock, Thread

from listbias.errors import InputError
from listbias.harness.design.models import Model
from listbias.harness.running.caller import Caller
from listbias.harness.running.session import Session

CLOSED = "This Selector is closed. Make a new one."


class Connection:
    """Opened when it is first needed. With no model, it is only an event loop."""

    def __init__(self, model: Model | None) -> None:
        self._model = model
        self._lock = Lock()
        self._opened: tuple[Session, Caller | None] | None = None
        self._closed = False

    def open(self) -> tuple[Session, Caller | None]:
        with self._lock:
            if self._closed:
                raise InputError(CLOSED)
            if not self._opened:
                session = Session(progress=False)
                try:
                    caller = session.caller(self._model, on_demand=True) if self._model else None
                except BaseException:
                    session.close()
                    raise
                self._opened = session, caller
                self._finalizer = weakref.finalize(self, _close_soon, session, os.getpid())
                self._finalizer.atexit = False  # a daemon thread may be in mid-decision
            return self._opened

    def close(self) -> None:
        with self._lock:
            opened, self._opened, self._closed = self._opened, None, True
        if opened:
            self._finalizer.detach()
            opened[0].close()


def _close_soon(session: Session, pid: int) -> None:
    """The collector may run on the session's own thread, which cannot wait for itself.

    A forked child leaves the session alone: to close its copy would break the parent's.
    """
    if os.getpid() == pid:
        with suppress(RuntimeError):  # Python is exiting, and starts no more threads
            Thread(target=session.close, name="listbias-close", daemon=True).start()
