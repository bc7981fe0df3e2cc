"""Threads for kernels that release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from queue import SimpleQueue
from threading import Lock, Thread, get_ident
from typing import Self, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from .protocols import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, -1 is all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    return max(1, n_jobs if n_jobs >= 0 else int(cpu_count()) + 1 + n_jobs)


class Threads:
    """A context in which `count` threads, the caller among them, serve many calls of `map`."""

    def __init__(self, n_jobs: int | None) -> None:
        self.count = thread_count(n_jobs)
        # Not an executor: those refuse work once the main thread has ended, which a host's own thread may outlive.
        self._helpers: list[Thread] = []
        self._calls: SimpleQueue[tuple[Future[None], Callable[[], None]] | None] = SimpleQueue()
        self._failures: list[BaseException] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error:
            self._failures.append(error)
        for _ in self._helpers:
            self._calls.put(None)
        for helper in self._helpers:
            helper.join()

    def _help(self) -> None:
        for call, serve in iter(self._calls.get, None):
            if call.set_running_or_notify_cancel():
                serve()
                call.set_result(None)

    @property
    def stopping(self) -> bool:
        """Whether there has been an error or Ctrl-C. A long item should look, and return early."""
        return bool(self._failures)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to each item, in order. An error or Ctrl-C drops the items not yet begun."""
        work = list(items)
        results: dict[int, Result] = {}
        turns = iter(range(len(work)))

        def serve() -> None:
            try:
                while not self._failures and (index := next(turns, None)) is not None:
                    results[index] = function(work[index])
            except BaseException as error:
                self._failures.append(error)

        calls = [Future[None]() for _ in range(min(self.count, len(work)) - 1)]
        for call in calls:
            self._calls.put((call, serve))
        while len(self._helpers) < len(calls):
            (helper := Thread(target=self._help, daemon=True)).start()
            self._helpers.append(helper)
        serve()
        for call in calls:
            # Short work can be done before a helper has woken.
            if not call.cancel():
                call.result()
        if self._failures:
            raise self._failures[0]
        return [results[index] for index in range(len(work))]


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None) -> list[Result]:
    """`Threads.map`, on threads of its own."""
    with Threads(n_jobs) as threads:
        return threads.map(function, items)


@contextmanager
def tally(progress: Progress | None, task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function with which any thread adds units of work done. Only the caller's thread calls `progress`."""
    done, lock, caller = 0, Lock(), get_ident()

    def add(units: int) -> None:
        nonlocal done
        with lock:
            done += units
        if progress and total and get_ident() == caller:
            progress(task, done, total)

    yield add
    add(0)


@cache
def _libraries() -> ThreadpoolController:
    # SciPy brings a BLAS of its own, which must be loaded to be found.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Within the block BLAS runs on one thread, so that its sums round alike on any number of cores."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit
