"""Each connection is an open file, and macOS starts a process with room for only 256."""

import sys
from contextlib import suppress

_WANTED = 10_240  # the most that every version of macOS grants


def raise_open_file_limit() -> None:
    """Raise this process's soft limit, as far as its hard limit allows. It is never lowered."""
    if sys.platform != "win32":  # which has no such limit on sockets
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _WANTED if hard == resource.RLIM_INFINITY else min(_WANTED, hard)
        if soft != resource.RLIM_INFINITY and soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
