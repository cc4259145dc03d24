"""Files are decoded in a process of their own, so that one which crashes or hangs a decoder takes only itself down."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from node.dicom.files.reader import Contents

MOST_MEMORY = 1_000_000_000
LARGEST_FILM = 256_000_000


class Decoder(AbstractContextManager["Decoder"]):
    """For one thread. The process starts at once, so that its imports overlap with loading the networks."""

    def __init__(self, seconds: float = 60) -> None:
        self.seconds, self._closed = seconds, False
        self._process = self._start()

    def read(self, source: bytes | Path, keywords: Sequence[str] = ()) -> "Contents":
        from node.dicom.files.reader import Contents, Refusal

        # A second try tells a file that kills the process from a process that was killed.
        for _ in range(2):
            started, timer = time.monotonic(), threading.Timer(self.seconds, self._process.kill)
            timer.start()
            try:
                assert self._process.stdin is not None
                assert self._process.stdout is not None
                pickle.dump((source, tuple(keywords)), self._process.stdin, pickle.HIGHEST_PROTOCOL)
                self._process.stdin.flush()
                contents: Contents = pickle.load(self._process.stdout)
                return contents
            except (OSError, EOFError, pickle.UnpicklingError):
                hung = time.monotonic() - started >= self.seconds
                if self._closed:
                    raise
                self._end()
                self._process = self._start()
                if hung:
                    return Contents(None, Refusal("unreadable", f"decoding it took more than {self.seconds:g} s"))
            finally:
                timer.cancel()
        return Contents(None, Refusal("unreadable", "it crashes the decoder"))

    def close(self) -> None:
        """A read that is under way in another thread then raises."""
        self._closed = True
        self._end()

    def _end(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.__exit__(None, None, None)
        self._process.wait()

    def __exit__(self, *_: object) -> None:
        self.close()

    @staticmethod
    def _start() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            # -P: a folder called `models` or `node` where the user stands must not be imported.
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"},
        )


class Decoders(AbstractContextManager["Decoders"]):
    """For any number of threads. Further processes start only when the first is not enough."""

    count = min(max((os.cpu_count() or 1) // 2, 1), 8)

    def __init__(self, seconds: float = 60) -> None:
        self._seconds, self._all = seconds, [Decoder(seconds)]
        self._idle, self._turns = list(self._all), threading.Semaphore(self.count)

    def read(self, source: bytes | Path, keywords: Sequence[str] = ()) -> "Contents":
        with self._turns:
            try:
                decoder = self._idle.pop()
            except IndexError:
                self._all.append(decoder := Decoder(self._seconds))
            try:
                return decoder.read(source, keywords)
            finally:
                self._idle.append(decoder)

    def __exit__(self, *_: object) -> None:
        for decoder in self._all:
            decoder.close()


def _serve() -> None:
    # Its parent decides when it ends, by closing the pipe or killing it.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # Whatever a decoder prints must not get into the pipe.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    from node.dicom.files.reader import read_contents

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, MOST_MEMORY))
        # A core dump would hold a patient's image, unencrypted.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError):
        while True:
            pickle.dump(read_contents(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


if __name__ == "__main__":
    _serve()
