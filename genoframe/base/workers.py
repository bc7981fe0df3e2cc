"""Local worker processes, which are kept from one run to the next."""

import atexit
import gc
import os
import signal
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

_idle: list[Any] = []
# An executor that outlives loky's module prints a traceback when it is collected.
atexit.register(_idle.clear)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# loky would mistake the study that a worker keeps for a memory leak, and restart the worker without it.
NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}


def collect_seldom() -> None:
    """Run the garbage collector less often, in a process of our own. By default it takes a fifth of import time."""
    gc.set_threshold(100_000, 5, 10)


def _serve(parent: int) -> None:
    """Start a worker: it leaves Ctrl-C to its parent, and ends if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    # On Windows a launcher may stand between the two.
    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()
    collect_seldom()
    import_module("genoframe.validation.folds")


def _started() -> Any:
    """A new executor of one process, which is already starting up."""
    from loky import ProcessPoolExecutor

    # An executor each, so that one's death ends no other's work.
    worker = ProcessPoolExecutor(1, initializer=_serve, initargs=(os.getpid(),), env=ONE_THREAD | NO_RESTARTS)
    # An executor starts its process only with its first task.
    worker.submit(int)
    return worker


def start(count: int) -> None:
    """Have `count` workers ready. Their imports take a second or two, which a command can spend on reading its data."""
    _idle.extend(_started() for _ in range(count - len(_idle)))


def are_started() -> bool:
    """Whether some worker is idle, so that using one costs no start-up time."""
    return bool(_idle)


def hire() -> Any:
    """An executor of one process, which is the caller's until it is given back or dismissed."""
    with suppress(IndexError):
        return _idle.pop()
    return _started()


def give_back(worker: Any) -> None:
    """Keep a worker for the next run."""
    _idle.append(worker)


def dismiss(worker: Any) -> None:
    """End a worker at once."""
    worker.shutdown(wait=False, kill_workers=True)
