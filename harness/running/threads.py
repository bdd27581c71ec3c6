"""Threads that never keep Python from exiting: an event loop's, and those of blocking calls."""

import asyncio
import math
import os
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, ParamSpec, TypeVar

import anyio
from anyio import to_thread
from anyio.from_thread import BlockingPortal

P = ParamSpec("P")
T = TypeVar("T")
Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]  # None ends the thread
_IDLE_SECONDS = 10


class DaemonPool(ThreadPoolExecutor):
    """Starts each call at once, however many are running, and never waits for a thread.

    It uses nothing of its base class, which asyncio demands of a loop's executor. It takes no
    lock, so it may be used after a fork, and shut down by the garbage collector.
    """

    def __init__(self) -> None:
        super().__init__()
        self._idle: dict[int, list[Inbox]] = defaultdict(list)  # by process: a fork has no threads
        self._closed = False

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        idle, future = self._idle[os.getpid()], Future[T]()
        try:
            inbox = idle.pop()
        except IndexError:
            inbox = Inbox()
            Thread(target=self._work, args=(inbox, idle), name="listbias-call", daemon=True).start()
        inbox.put((partial(fn, *args, **kwargs), future))
        return future

    async def run(self, call: Callable[[], T]) -> T:
        """The result of a blocking call. If the wait is cancelled, the call is left to run."""
        future = self.submit(copy_context().run, call)
        await finished(future)
        return future.result()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the idle threads now, and each of the others when its call returns."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle[os.getpid()].pop().put(None)

    def _work(self, inbox: Inbox, idle: list[Inbox]) -> None:
        while job := _next_job(inbox, idle):
            report = _run(*job)
            idle.append(inbox)  # before the caller hears, so that calls in turn share one thread
            report()
            del job, report  # an idle thread must not keep a dropped caller alive
            if self._closed:
                self.shutdown()


def _next_job(inbox: Inbox, idle: list[Inbox]) -> tuple[Callable[[], Any], Future[Any]] | None:
    while True:
        with suppress(Empty):
            return inbox.get(timeout=_IDLE_SECONDS)
        with suppress(ValueError):  # the thread has just been taken, so a job is on its way
            idle.remove(inbox)
            return None


def _run(call: Callable[[], T], future: Future[T]) -> Callable[[], None]:
    """Make the call. Returns the function that tells `future` how it ended."""
    if not future.set_running_or_notify_cancel():
        return lambda: None
    try:
        return partial(future.set_result, call())
    except BaseException as error:
        return partial(future.set_exception, error)


async def finished(future: Future[Any]) -> None:
    """Wait for another thread's future. Unlike `asyncio.wrap_future`, it never cancels it."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # the loop has closed, so nothing is waiting
            loop.call_soon_threadsafe(done.set)

    future.add_done_callback(wake)
    await done.wait()


class LoopThread:
    """An event loop on a daemon thread, reached through `portal`.

    anyio's `start_blocking_portal` waits for its thread when it is garbage-collected, which is
    for ever at exit and in a forked child. Here nothing happens until `close`.
    """

    def __init__(self) -> None:
        started = Future[BlockingPortal]()
        self._thread = Thread(target=_run_loop, args=(started,), name="listbias-loop", daemon=True)
        self._thread.start()
        self.portal = started.result()

    def close(self) -> None:
        """Cancel what is still running, and wait for the loop to end."""
        with suppress(RuntimeError):  # it has ended already
            self.portal.call(self.portal.stop, True)
        self._thread.join()


def _run_loop(started: Future[BlockingPortal]) -> None:
    async def serve() -> None:
        # A user's async function may hand its work to threads, by either library.
        asyncio.get_running_loop().set_default_executor(DaemonPool())
        to_thread.current_default_thread_limiter().total_tokens = math.inf
        async with BlockingPortal() as portal:
            started.set_result(portal)
            await portal.sleep_until_stopped()

    try:
        anyio.run(serve)
    except BaseException as error:  # one that a task raised has reached its caller already
        if not started.done():
            started.set_exception(error)
