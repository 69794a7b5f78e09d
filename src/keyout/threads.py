"""Two ways to share work among threads."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_order(pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int) -> Iterator[R]:
    """As `pool.map`, but never more than `ahead` items ahead, so that memory stays flat."""
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


class Batcher(Generic[T, R]):
    """Gathers the items that threads hand in while a lane is busy, and does them in one call.

    Nothing waits for a batch to fill, so a lone item takes no longer than it would alone.
    """

    def __init__(self, lanes: Sequence[Callable[[list[T]], Sequence[R]]], most: int) -> None:
        self._waiting: queue.SimpleQueue[tuple[T, Future[R]]] = queue.SimpleQueue()
        self._free: list[Callable[[list[T]], Sequence[R]]] = list(lanes)
        self._changed, self._most = threading.Condition(), most

    def __call__(self, item: T) -> R:
        """The result for one item. Whichever caller finds a free lane works for all who wait."""
        future: Future[R] = Future()
        self._waiting.put((item, future))
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: future.done() or (self._free and not self._waiting.empty())
                )
                if future.done():
                    return future.result()
                lane = self._free.pop()
                batch: list[tuple[T, Future[R]]] = []
                with suppress(queue.Empty):
                    while len(batch) < self._most:
                        batch.append(self._waiting.get_nowait())
            try:
                for (_, own), result in zip(batch, lane([item for item, _ in batch]), strict=True):
                    own.set_result(result)
            except Exception as error:  # it is raised again in each caller
                for _, own in batch:
                    with suppress(InvalidStateError):
                        own.set_exception(error)
            finally:
                with self._changed:
                    self._free.append(lane)
                    self._changed.notify_all()
