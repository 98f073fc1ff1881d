"""Slow work that no frame may wait for."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

Job = Callable[[], Callable[[], None]]
"""Does the work, touching nothing shared, and returns the step that takes in its result."""
LEAST_SHARES = (0.2, 0.7)
"""Of a frame's time, which jobs get even when frames follow one another without a pause: as
a rule, and while an object is missing."""


class Jobs:
    """At most one job for each key, so no queue can grow.

    In the `background`, quick and slow jobs each have a thread. Otherwise a job runs at once, and
    the same frames always give the same result.
    """

    def __init__(self, background: bool) -> None:
        self._lanes = [ThreadPoolExecutor(1) for _ in range(2 * background)]
        self._running: dict[object, Future[Callable[[], None]]] = {}
        self._between_frames, self._next_frame = threading.Event(), 0.0
        self._between_frames.set()

    def busy(self, key: object) -> bool:
        """Whether this key's job has yet to be taken in."""
        return key in self._running

    def start(self, key: object, job: Job, slow: bool = False) -> None:
        """For a key that is not busy."""

        def politely() -> Callable[[], None]:
            with torch.inference_mode(), _Yielding(self._between_frames):
                return job()

        if self._lanes:
            self._running[key] = self._lanes[slow].submit(politely)
        else:
            job()()

    @contextmanager
    def frame(self, urgent: bool) -> Iterator[None]:
        """Take in the jobs that have ended, and hold the others while a frame is worked on."""
        wait(self._running.values(), max(self._next_frame - time.monotonic(), 0))
        start = time.monotonic()
        self._between_frames.clear()
        try:
            for key in [key for key, future in self._running.items() if future.done()]:
                self._running.pop(key).result()()
            yield
        finally:
            self._next_frame = (end := time.monotonic()) + LEAST_SHARES[urgent] * (end - start)
            self._between_frames.set()

    def close(self) -> None:
        """Wait for the running jobs, and drop the rest."""
        for lane in self._lanes:
            lane.shutdown(cancel_futures=True)


class _Yielding(TorchFunctionMode):
    """Waits before each torch call of its thread.

    Two threads of small calls would hand Python's lock to and fro, and both run at a third of
    their speed.
    """

    def __init__(self, allowed: threading.Event) -> None:
        super().__init__()
        self._allowed = allowed

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self._allowed.is_set():
            # Not for ever: this thread may hold a lock that the frame needs.
            self._allowed.wait(0.02)
        return call(*args, **(kwargs or {}))
