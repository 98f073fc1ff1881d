"""Slow work that no frame may wait for."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import torch

Job = Callable[[], Callable[[], None]]
"""Does the work, touching nothing shared, and returns the step that takes in its result."""


class Jobs:
    """At most one job for each key, so no queue can grow.

    In the `background`, quick and slow jobs each have a thread. Otherwise a job runs at once, and
    the same frames always give the same result.
    """

    def __init__(self, background: bool) -> None:
        self._lanes = [ThreadPoolExecutor(1) for _ in range(2 * background)]
        self._running: dict[object, Future[Callable[[], None]]] = {}

    def busy(self, key: object) -> bool:
        """Whether this key's job has yet to be taken in."""
        return key in self._running

    def start(self, key: object, job: Job, slow: bool = False) -> None:
        """For a key that is not busy."""
        job = torch.no_grad()(job)
        if self._lanes:
            self._running[key] = self._lanes[slow].submit(job)
        else:
            job()()

    def collect(self) -> None:
        """Take in the jobs that have ended, on the caller's thread."""
        for key in [key for key, future in self._running.items() if future.done()]:
            self._running.pop(key).result()()

    def close(self) -> None:
        """Wait for the running jobs, and drop the rest."""
        for lane in self._lanes:
            lane.shutdown(cancel_futures=True)
