"""Fetch a gzip file, carrying on from where an earlier attempt stopped.

It takes its final name only once its checksum holds, so a file with that name is always whole.
"""

import gzip
import time
import zlib
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import requests

from viru.errors import InputError

Progress = Callable[[int, int | None], object]
"""Told the bytes on disk, and the file's size if the server gave it."""

PAUSES = (0.5, 2.0, 5.0)
"""The seconds before each further try. A try that gets more of the file starts them again."""
_TIMEOUT, _CHUNK = 30, 2**16


class NotPublishedError(InputError):
    """The server has no such file."""


class _TryAgainError(Exception):
    """A failure that may pass."""


def download(url: str, path: Path, progress: Progress) -> None:
    draft = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Bytes left by an earlier run may be what spoils the file, so they earn a second go.
        for _ in range(2 if draft.exists() else 1):
            _fetch_with_retries(url, draft, progress)
            if _is_whole(draft):
                draft.replace(path)
                return
            draft.unlink()
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror}") from None
    raise InputError(f"{url}: what the server sent is not a whole gzip file")


def _fetch_with_retries(url: str, draft: Path, progress: Progress) -> None:
    pauses, furthest = iter(PAUSES), _size(draft)
    while True:
        try:
            return _fetch_rest(url, draft, progress)
        except (_TryAgainError, requests.RequestException) as error:
            if _size(draft) > furthest:
                pauses, furthest = iter(PAUSES), _size(draft)
            if (pause := next(pauses, None)) is None:
                raise InputError(f"{url}: {_cause(error)}; run this again to resume") from None
            time.sleep(pause)


def _fetch_rest(url: str, draft: Path, progress: Progress) -> None:
    have = _size(draft)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as reply:
        status, answer = (
            reply.status_code,
            f"the server answered {reply.status_code} {reply.reason}",
        )
        if have and status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # there is no more
        if status == HTTPStatus.NOT_FOUND:
            raise NotPublishedError(f"{url}: {answer}")
        if status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise _TryAgainError(answer)
        if not reply.ok:
            raise InputError(f"{url}: {answer}")
        if status != HTTPStatus.PARTIAL_CONTENT:
            have = 0  # it ignored the range, and sends everything
        length = reply.headers.get("Content-Length", "")
        size = have + int(length) if length.isdecimal() else None
        with draft.open("ab" if have else "wb") as file:
            for chunk in reply.iter_content(_CHUNK):
                have += file.write(chunk)
                progress(have, size)


def _size(draft: Path) -> int:
    return draft.stat().st_size if draft.exists() else 0


def _is_whole(draft: Path) -> bool:
    try:
        with gzip.open(draft) as contents:
            while contents.read(16 * _CHUNK):
                pass
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
    return _size(draft) > 0


def _cause(error: Exception) -> str:
    match error:
        case requests.exceptions.SSLError():
            return "the TLS handshake failed"
        case requests.Timeout():
            return f"no answer in {_TIMEOUT} s"
        case requests.ConnectionError():
            return "cannot reach the server"
        case requests.exceptions.ChunkedEncodingError():
            return "the connection keeps breaking"
    return str(error)
