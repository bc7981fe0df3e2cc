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
    """Turn `n_jobs` into a number of threads, as scikit-learn does.

    Parameters
    ----------
    n_jobs : int or None
        A number of threads. None is one thread, -1 is all cores, -2 all but one, and so on.

    Returns
    -------
    int
        At least 1.
    """
    if n_jobs is None:
        return 1
    return max(1, n_jobs if n_jobs >= 0 else int(cpu_count()) + 1 + n_jobs)


class Threads:
    """A pool of threads for kernels that release the GIL, to be used in a `with` block.

    The threads start when they are first needed, and serve every `map` until the block ends.

    Parameters
    ----------
    n_jobs : int or None
        The number of threads, as `thread_count` reads it.

    Attributes
    ----------
    count : int
        The number of threads, including the one that runs `map`.

    Examples
    --------
    >>> with gf.Threads(2) as threads:
    ...     threads.map(sum, [[1, 2], [3, 4]])
    [3, 7]
    """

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
        """Run queued calls in a helper thread, until `__exit__` sends None."""
        for call, serve in iter(self._calls.get, None):
            if call.set_running_or_notify_cancel():
                serve()
                call.set_result(None)

    @property
    def stopping(self) -> bool:
        """Whether there has been an error or Ctrl-C. A long-running function should check this, and return early."""
        return bool(self._failures)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply a function to each item, in parallel.

        After an error or Ctrl-C, the items not yet begun are dropped, and the first error is raised here.

        Parameters
        ----------
        function : callable
            A function of one item, which must be safe to run in several threads at once.
        items : iterable
            The pieces of work.

        Returns
        -------
        list
            The function's results, in the order of the items.
        """
        work = list(items)
        results: dict[int, Result] = {}
        turns = iter(range(len(work)))

        def serve() -> None:
            try:
                while not self._failures:
                    index = next(turns, None)
                    if index is None:
                        break
                    results[index] = function(work[index])
            except BaseException as error:
                self._failures.append(error)

        calls = [Future[None]() for _ in range(min(self.count, len(work)) - 1)]
        for call in calls:
            self._calls.put((call, serve))
        while len(self._helpers) < len(calls):
            helper = Thread(target=self._help, daemon=True)
            helper.start()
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
    """Apply a function to each item, on threads that last only for this work.

    To do so many times over, `Threads` saves starting new threads each time.

    Parameters
    ----------
    function : callable
        A function of one item, which must be safe to run in several threads at once.
    items : iterable
        The pieces of work.
    n_jobs : int or None
        The number of threads, as `thread_count` reads it.

    Returns
    -------
    list
        The function's results, in the order of the items.

    Examples
    --------
    >>> gf.thread_map(abs, [-1, -2, 3], n_jobs=2)
    [1, 2, 3]
    """
    with Threads(n_jobs) as threads:
        return threads.map(function, items)


@contextmanager
def tally(progress: Progress | None, task: str, total: int) -> Iterator[Callable[[int], None]]:
    """Count the work that several threads have done, and report it as progress.

    Only the thread that entered the `with` block runs `progress`: whenever it adds work itself, and at the end.

    Parameters
    ----------
    progress : Progress or None
        The function to report to, as `fit` was given it. With None, nothing is reported.
    task : str
        The name of the task, for the user.
    total : int
        The number of units of work in all.

    Yields
    ------
    callable
        A function `add(units)`, with which any thread records work that it has done.

    Examples
    --------
    >>> with gf.tally(print, "Trees", 500) as add:
    ...     add(200)
    Trees 200 500
    Trees 200 500
    """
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
    """The controller of the thread pools of the loaded libraries."""
    # SciPy brings a BLAS of its own, which must be loaded to be found.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, so that its sums round alike on any number of cores.

    Returns
    -------
    context manager
        Use it in a `with` statement, at the end of which the earlier limit is restored.
    """
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit
