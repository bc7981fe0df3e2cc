"""Runs tasks here, on local processes or on a Dask cluster, with the same results."""

import logging
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from joblib import parallel_config
from sklearn.utils.parallel import Parallel, delayed

from ..base.errors import GenoframeError, import_extra
from ..base.threads import thread_count
from ..study.settings import Settings
from ..study.study import Study
from .checkpoint import Checkpoint
from .folds import Result, Task, run_task

logger = logging.getLogger(__name__)

# Starting processes takes about two seconds, so small matrices begin here and move only if that would pay.
SMALL_MATRIX_VALUES = 200_000
WORTH_PROCESSES_SECONDS = 4.0
IMPORT_SECONDS = 0.3
# Each process would copy its fold of a matrix this large; threads within one fold share it.
LARGE_MATRIX_BYTES = 256 << 20


def _serve(parent: int) -> None:
    """Start a local worker: it leaves Ctrl-C to its parent, and ends if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    # On Windows a launcher may stand between the two.
    if os.getppid() == parent:
        threading.Thread(target=watch, daemon=True).start()


def _numbered(index: int, study: Study, task: Task) -> tuple[int, Result]:
    return index, run_task(study, task)


class Runner(ExitStack):
    """A context within which `run` may be called many times. A cluster is sent the study once."""

    def __init__(self, study: Study, settings: Settings) -> None:
        super().__init__()
        self.study, self.settings = study, settings
        self.checkpoint = Checkpoint(settings.checkpoint, study)
        self._on_cluster = False

    def run(self, title: str, tasks: list[Task]) -> list[Result]:
        results = {index: result for index, task in enumerate(tasks) if (result := self.checkpoint.load(task))}
        if results:
            logger.info("Resuming: %d of %d fits are already done.", len(results), len(tasks))
        report = self.settings.progress or (lambda *_: None)
        report(title, len(results), len(tasks))
        for index, result in self._finish({index: task for index, task in enumerate(tasks) if index not in results}):
            self.checkpoint.store(tasks[index], result)
            results[index] = result
            report(title, len(results), len(tasks))
        return [results[index] for index in range(len(tasks))]

    def _finish(self, waiting: dict[int, Task]) -> Iterator[tuple[int, Result]]:
        n_cores, X = thread_count(self.settings.n_jobs), self.study.matrix
        if self.settings.scheduler is not None and waiting:
            self._join_cluster()
            yield from self._in_parallel(waiting, n_jobs=-1)
            return
        one_at_a_time = n_cores == 1 or len(waiting) == 1 or X.nbytes >= LARGE_MATRIX_BYTES
        is_small = math.prod(X.shape) < SMALL_MATRIX_VALUES
        start, done, seconds_left = time.perf_counter(), 0, 0.0
        while waiting and (one_at_a_time or (is_small and seconds_left < WORTH_PROCESSES_SECONDS)):
            index = next(iter(waiting))
            yield index, run_task(self.study, waiting.pop(index), n_cores if one_at_a_time else 1)
            done += 1
            seconds_left = (time.perf_counter() - start - IMPORT_SECONDS) / done * len(waiting)
        if waiting:
            yield from self._in_parallel(
                waiting, n_jobs=n_cores, backend="loky", initializer=_serve, initargs=(os.getpid(),)
            )

    def _in_parallel(self, waiting: dict[int, Task], **backend: Any) -> Iterator[tuple[int, Result]]:
        parallel = Parallel(return_as="generator_unordered", batch_size=1, **backend)
        yield from parallel(delayed(_numbered)(index, self.study, task) for index, task in waiting.items())

    def _join_cluster(self) -> None:
        if self._on_cluster:
            return
        distributed = import_extra("distributed", "dask", "Running on a cluster")
        client: Any = self.settings.scheduler
        try:
            if isinstance(client, str):
                client = self.enter_context(distributed.Client(client, timeout=10, set_as_default=False))
            logger.info("Waiting for a worker on the cluster.")
            client.wait_for_workers(1)
        except (OSError, ValueError) as error:
            raise GenoframeError(
                f"Cannot reach the Dask scheduler at {self.settings.scheduler} ({error}). "
                "Give the address that `dask scheduler` printed."
            ) from error
        self.enter_context(parallel_config(backend="dask", client=client, scatter=[self.study]))
        self._on_cluster = True
