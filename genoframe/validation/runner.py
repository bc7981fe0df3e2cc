"""Runs tasks here, on local processes or on a Dask cluster, with the same results."""

import logging
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any

import cloudpickle

from ..base import workers
from ..base.errors import GenoframeError, import_extra
from ..base.threads import thread_count
from ..matrix.packed import PackedMatrix
from ..study.settings import Settings
from ..study.study import Study
from .checkpoint import Checkpoint
from .folds import Result, Task, run_task

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 0.5
"""Work that is done by then starts no process."""
BATCH_SECONDS = 0.1
# Each process would copy its fold of a matrix this large; threads within one fold share it.
LARGE_MATRIX_BYTES = 256 << 20

Batch = list[tuple[int, Task]]
_studies: dict[str, Study] = {}
"""In a local worker, the study of the run that it serves."""


def run_batch(study: Study, batch: Batch) -> list[tuple[int, Result]]:
    return [(index, run_task(study, task)) for index, task in batch]


def _keep(study: Study | None) -> None:
    """In a local worker, keep the study for the batches to come. None releases it."""
    _studies.clear()
    _studies.update({} if study is None else {"study": study})


def _run_on_kept(batch: Batch) -> list[tuple[int, Result]]:
    return run_batch(_studies["study"], batch)


class Runner(ExitStack):
    """A context within which `run` may be called many times. Each worker is sent the study once."""

    def __init__(self, study: Study, settings: Settings) -> None:
        super().__init__()
        self.study, self.settings = study, settings
        self.checkpoint = Checkpoint(settings.checkpoint, study)
        self._cluster: tuple[Any, Any] | None = None
        self._waiting, self._done = deque[tuple[int, Task]](), SimpleQueue[Any]()
        self._changed, self._is_over, self._has_workers = threading.Condition(), False, False
        self._busy: set[Any] = set()

    def run(self, title: str, tasks: list[Task], before: int = 0, after: int = 0) -> list[Result]:
        """The result of each task, in order.

        `title` names them in the reports of progress, which also count the tasks of that name `before` and `after`.
        """
        results = {index: result for index, task in enumerate(tasks) if (result := self.checkpoint.load(task))}
        if results:
            logger.info("Resuming: %d of %d fits are already done.", len(results), len(tasks))
        report = self.settings.progress or (lambda *_: None)
        report(title, before + len(results), before + len(tasks) + after)
        # Tasks of one training set follow one another, and so find its label-free steps still kept.
        firsts: dict[bytes, int] = {}
        for index, task in enumerate(tasks):
            firsts.setdefault(task.train.tobytes(), index)
        order = sorted(range(len(tasks)), key=lambda index: firsts[tasks[index].train.tobytes()])
        waiting = [(index, tasks[index]) for index in order if index not in results]
        execute = self._here if self.settings.scheduler is None else self._on_cluster
        for index, result in execute(waiting):
            self.checkpoint.store(tasks[index], result)
            results[index] = result
            report(title, before + len(results), before + len(tasks) + after)
        return [results[index] for index in range(len(tasks))]

    def _here(self, waiting: Batch) -> Iterator[tuple[int, Result]]:
        """Run the tasks on this machine. This process takes them from the front, and any workers from the back."""
        n_cores = thread_count(self.settings.n_jobs)
        is_alone = n_cores == 1 or len(waiting) == 1 or self.study.matrix.nbytes >= LARGE_MATRIX_BYTES
        with self._changed:
            self._waiting.extend(waiting)
            self._changed.notify_all()
        n_workers = min(n_cores, len(waiting)) - 1
        timer = threading.Timer(PATIENCE_SECONDS, self._start_workers, [n_workers])
        self.callback(timer.cancel)
        if not is_alone and workers.are_started():
            self._start_workers(n_workers)
        elif not is_alone:
            timer.start()
        done = 0
        while done < len(waiting):
            own = self._taken(1, first=True) if self._done.empty() else []
            finished = [(index, run_task(self.study, task, n_cores if is_alone else 1)) for index, task in own]
            finished = finished or self._done.get()
            done += len(finished)
            yield from finished
        timer.cancel()

    def _taken(self, count: int, first: bool = False) -> Batch:
        """Take up to `count` waiting tasks, but at most about a quarter, from the back or, if `first`, the front."""
        with self._changed:
            take = self._waiting.popleft if first else self._waiting.pop
            return [take() for _ in range(min(count, (len(self._waiting) + 3) // 4))]

    def _start_workers(self, count: int) -> None:
        with self._changed:
            if self._has_workers or self._is_over or not self._waiting:
                return
            self._has_workers = True
        for _ in range(count):
            threading.Thread(target=self._feed_worker, daemon=True).start()

    def _feed_worker(self) -> None:
        """Feed one worker until the run is over. It takes no task before it is ready."""
        worker, batch, size = workers.hire(), Batch(), 1
        try:
            self._busy.add(worker)
            worker.submit(_keep, self.study).result()
            while True:
                with self._changed:
                    self._busy.discard(worker)
                    self._changed.wait_for(lambda: self._is_over or self._waiting)
                    if self._is_over:
                        break
                    batch, start = self._taken(size), time.perf_counter()
                    self._busy.add(worker)
                self._done.put(worker.submit(_run_on_kept, batch).result())
                size = 1 + int(len(batch) * BATCH_SECONDS / (time.perf_counter() - start))
                batch = []
            worker.submit(_keep, None)
            workers.give_back(worker)
        except Exception as error:
            workers.dismiss(worker)
            if isinstance(error, BrokenExecutor) and not self._is_over:
                logger.warning("A worker process ended, perhaps for lack of memory. The run goes on without it.")
            logger.debug("A worker was let go.", exc_info=True)
            # Whatever went wrong is met again by this process, if it is the task's own fault.
            with self._changed:
                self._waiting.extendleft(batch)
                self._changed.notify_all()
            self._done.put([])

    def __exit__(self, *failure: Any) -> Any:
        with self._changed:
            self._is_over = True
            busy = list(self._busy) if failure[0] else []
            self._changed.notify_all()
        for worker in busy:
            workers.dismiss(worker)
        return super().__exit__(*failure)

    def _on_cluster(self, waiting: Batch) -> Iterator[tuple[int, Result]]:
        if not waiting:
            return
        distributed = import_extra("distributed", "dask", "Running on a cluster")
        client, study = self._cluster = self._cluster or self._join(distributed)
        size = min(1 + len(waiting) // 400, 16)
        # Arguments as bytes are opaque to Dask, which would search them for its own objects.
        batches = [cloudpickle.dumps(waiting[start : start + size]) for start in range(0, len(waiting), size)]
        futures = client.map(_run_pickled, batches, study=study, key=f"fit-{uuid.uuid4().hex}", pure=False)
        self.callback(client.cancel, futures)
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                results = future.result()
                # A worker on another machine cannot tell every change that was made before it joined.
                if isinstance(self.study.matrix, PackedMatrix):
                    self.study.matrix.source.check()
                yield from results
        except distributed.KilledWorker as error:
            raise GenoframeError("One fit killed several workers in turn. Give each worker more memory.") from error

    def _join(self, distributed: Any) -> tuple[Any, Any]:
        """The client, and the study as a task, which the scheduler can run again if the workers that hold it die."""
        client: Any = self.settings.scheduler
        try:
            if isinstance(client, str):
                client = self.enter_context(distributed.Client(client, timeout=10, set_as_default=False))
            # The tasks do the waiting, since an adaptive cluster starts no worker until it has some.
            if not client.nthreads():
                logger.info("Waiting for a worker on the cluster.")
        except (OSError, ValueError) as error:
            raise GenoframeError(
                f"Cannot reach the Dask scheduler at {self.settings.scheduler} ({error}). "
                "Give the address that `dask scheduler` printed."
            ) from error
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client, client.submit(
                cloudpickle.loads, cloudpickle.dumps(self.study), key=f"Study-{uuid.uuid4().hex}"
            )


def _run_pickled(batch: bytes, study: Study) -> list[tuple[int, Result]]:
    return run_batch(study, cloudpickle.loads(batch))
