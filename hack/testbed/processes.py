"""Start servers on loopback, wait for them, and stop them."""

import contextlib
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

_Found = TypeVar("_Found")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Process:
    def __init__(
        self, command: Sequence[object], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log = log
        with log.open("ab") as output:
            # In a session of its own, it outlives a Ctrl-C for as long as the clean-up needs it.
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def wait_until(self, ready: Callable[[], object]) -> None:
        with contextlib.suppress(TimeoutError):
            wait_for(lambda: not self.running or ready(), timeout=90)
        if not (self.running and ready()):
            raise RuntimeError(f"{self.log.stem} did not start:\n{self.log.read_text()[-2000:]}")

    def stop(self, grace: float = 0) -> None:
        self._child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self._child.kill()
        self._child.wait()


def wait_for(check: Callable[[], _Found | None], timeout: float = 30) -> _Found:
    """Return the first true result of `check`."""
    deadline = time.monotonic() + timeout
    while not (found := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {found!r} after {timeout} s")
        time.sleep(0.1)
    return found


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.socket()) for _ in range(count)]
        for listener in listeners:
            listener.bind(("127.0.0.1", 0))
        return [listener.getsockname()[1] for listener in listeners]


def answers(url: str) -> bool:
    try:
        _DIRECT.open(url, timeout=1).close()
    except OSError:
        return False
    return True
