"""The file of recorded requests: a JSON line each, with no header and no credential."""

import io
import json
import logging
import os
import re
import stat
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from aiohttp import web

from listbias.credentials import redact
from listbias.errors import InputError
from listbias.harness.providers.redaction import Redactor
from listbias.records import Json

log = logging.getLogger("listbias")

_OWNER_ONLY = 0o600
_KEY_NAME = re.compile(r"(authorization|(?<!idempotency-)key|token|secret)$", re.IGNORECASE)


class Recorder:
    """Opens the file for each line, so it may be moved or deleted while the proxy runs."""

    def __init__(self, path: Path) -> None:
        self._path, self._has_warned = path.absolute(), False
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._open().close()
        except OSError as why:
            raise InputError(
                f"Cannot record to {path}: {why.strerror}. Give a file that you own."
            ) from None

    def append(self, api: str, status: int | None, body: str) -> None:
        """Add a line for a `redacted_json` body. If that fails, the traffic goes on."""
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        about = json.dumps({"time": time, "api": api, "status": status}).removesuffix("}")
        try:
            with self._open() as file:
                _append_line(file, f'{about}, "request": {body}}}\n'.encode())
        except OSError as why:
            if not self._has_warned:
                self._has_warned = True
                log.warning(
                    f"Cannot record to {self._path}: {why.strerror}. Requests are still forwarded, "
                    "and recording resumes when the file can be written."
                )

    def _open(self) -> io.FileIO:
        file = io.FileIO(self._path, "a+", opener=lambda p, flags: os.open(p, flags, _OWNER_ONLY))
        try:
            mode = os.fstat(file.fileno()).st_mode
            if stat.S_ISREG(mode) and stat.S_IMODE(mode) != _OWNER_ONLY:
                self._path.chmod(_OWNER_ONLY)
        except OSError:
            file.close()
            raise
        return file


def redacted_json(body: Json, keys: list[str]) -> str:
    return json.dumps(redact(body, also=keys))


def caller_keys(request: web.Request) -> list[str]:
    """The keys in a request's headers and query, but for placeholders such as EMPTY."""
    given = [*request.headers.items(), *request.query.items()]
    keys = [value.rpartition(" ")[2] for name, value in given if _KEY_NAME.search(name)]
    return [key for key in keys if Redactor(key).error(key) != key]


def _append_line(file: io.FileIO, line: bytes) -> None:
    """Start on a new line even after a torn one, and take back a line that does not fit."""
    size = os.fstat(file.fileno()).st_size
    if size:
        file.seek(size - 1)
        if file.read(1) != b"\n":
            line = b"\n" + line
    try:
        while line:
            line = line[file.write(line) :]
    except OSError:
        with suppress(OSError):
            file.truncate(size)
        raise
