"""An aiohttp server on 127.0.0.1, on a thread of its own. The mock endpoint is one too."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from listbias.errors import InputError
from listbias.harness.providers.open_files import raise_open_file_limit


class LoopbackServer:
    """Serves at `url` until it is closed."""

    def __init__(self, make_runner: Callable[[], web.AppRunner], port: int) -> None:
        raise_open_file_limit()
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            runner = portal.call(make_runner)
            portal.call(runner.setup)
            stack.callback(portal.call, runner.cleanup)
            try:
                portal.call(web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start)
            except (OSError, OverflowError) as why:
                raise InputError(f"Cannot listen on port {port}: {why}. Try another.") from None
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
