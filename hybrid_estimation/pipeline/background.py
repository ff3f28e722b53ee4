"""Running a long job in another process, at low priority, so that it cannot stall its caller."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from hybrid_estimation.errors import InputError, InstallError, advising_on_imports

Result = TypeVar("Result")

_NICENESS = 10
# The child gets our import path, not its working directory's.
_CHILD = (
    f"import os, sys; os.nice({_NICENESS}); sys.path[:] = sys.argv[2:]; "
    f"from {__name__} import serve; serve(int(sys.argv[1]))"
)


class Job(Generic[Result]):
    """One call of ``work(progress=...)``, which must be picklable.

    ``changed`` is called from another thread whenever ``progress`` or ``done`` changes. A job that
    is done has a ``result``, or else a ``failure`` in words.
    """

    def __init__(
        self, work: Callable[..., Result], changed: Callable[[], None], timeout: float
    ) -> None:
        self.progress = ("starting", 0.0)
        self.done = False
        self.result: Result | None = None
        self.failure = ""
        self._changed = changed
        self._pipe, theirs = Pipe()
        # Ctrl-C reaches the whole process group; the child must leave it to us.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _CHILD, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        self._deadline = threading.Timer(timeout, self.stop, [f"stopped after {timeout:g} s"])
        self._deadline.start()
        self._listener = threading.Thread(target=self._listen, args=[work])
        self._listener.start()

    def stop(self, reason: str) -> None:
        """End the job now, and discard any result."""
        self.failure = reason
        self._process.kill()

    def abandon(self) -> None:
        """Stop the job, and block until its process is gone."""
        self.stop("the node is shutting down")
        self._listener.join()

    def _listen(self, work: Callable[..., Result]) -> None:
        try:
            self._pipe.send(work)
            while (report := self._pipe.recv())[0] == "progress":
                self.progress = report[1]
                self._changed()
            if report[0] == "result":
                self.result = report[1]
            else:
                self.failure = report[1]
        except (EOFError, OSError):
            self.failure = self.failure or f"its process died with status {self._process.wait()}"
        finally:
            self._deadline.cancel()
            self._process.kill()
            self._process.wait()
            self._pipe.close()
            self.done = True
            self._changed()


def serve(descriptor: int) -> None:
    """The child's side of a job."""
    pipe = Connection(descriptor)

    def send(kind: str, content: Any) -> None:
        try:
            pipe.send((kind, content))
        except OSError:
            os._exit(1)

    def die_with_parent() -> None:
        pipe.poll(None)  # nothing more is ever sent, so this returns when the other end closes
        os._exit(1)

    try:
        work = pipe.recv()
    except (EOFError, OSError):
        return
    threading.Thread(target=die_with_parent, daemon=True).start()
    try:
        with advising_on_imports():
            send("result", work(progress=lambda stage, share: send("progress", (stage, share))))
    except (InputError, InstallError, OSError) as error:
        send("failure", str(error))
