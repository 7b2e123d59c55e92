"""Spreading jobs over a workstation's cores or GPUs."""

import _thread
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import cloudpickle

#: Is told that a job, by its position, has done so many epochs; `ALL` once it has ended.
Report = Callable[[int, int], None]
#: A job, or the timing of one. It is given a device, and a function to tell of its epochs.
Task = Callable[[str, Callable[[int], object]], Any]
Runner = Callable[[Sequence[Any], Report], Any]

ALL = sys.maxsize
_epochs_done: Any = None  # in a worker: the number that it shares with the parent
_working = threading.Lock()
_SECONDS_TO_SAVE = 60


@contextmanager
def local_runner(devices: Sequence[str]) -> Iterator[Runner]:
    """Runs jobs in this process if there is one device, and else in one process for each."""
    if len(devices) == 1:
        with _exit_on_terminate():
            yield partial(_run_here, devices[0])
        return
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    with ExitStack() as stack:
        workers = [_Worker(device, context, stack) for device in devices]
        try:
            yield partial(_run_in_workers, workers)
        except BrokenProcessPool as error:
            raise OSError(
                "a worker process died, perhaps for lack of memory; use fewer workers, and in a "
                "script call run_study under `if __name__ == '__main__':`. Finished runs are kept"
            ) from error


@contextmanager
def _exit_on_terminate() -> Iterator[None]:
    """Turn a polite kill into an exception, on which training saves its last epoch."""

    def leave(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # a second one must not cut the saving short
        sys.exit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, leave)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _run_here(device: str, jobs: Sequence[Task], report: Report) -> list[Any]:
    results = []
    for index, job in enumerate(jobs):
        results.append(job(device, partial(report, index)))
        report(index, ALL)
    return results


class _Worker:
    """One process, tied to one device. It starts with its first job."""

    def __init__(self, device: str, context: Any, stack: ExitStack) -> None:
        self.device, self.epochs = device, context.RawValue("q", 0)
        self._lifeline, parent_end = context.Pipe(duplex=False)
        pool = ProcessPoolExecutor(1, context, _start_worker, (self.epochs, self._lifeline))
        self._pool = stack.enter_context(pool)
        stack.callback(parent_end.close)  # ends the process, before the pool waits for it

    def submit(self, job: Task) -> Future[Any]:
        self.epochs.value = 0
        return self._pool.submit(_work, cloudpickle.dumps(job), sys.path, self.device)


def _start_worker(epochs: Any, lifeline: Any) -> None:
    global _epochs_done
    _epochs_done = epochs
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle

    def end_with_parent() -> None:
        # The pipe closes even if the parent is killed. Every file is written atomically.
        multiprocessing.connection.wait([lifeline])
        _thread.interrupt_main(signal.SIGTERM)
        _working.acquire(timeout=_SECONDS_TO_SAVE)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()


def unpack(packed: bytes, path: list[str]) -> Any:
    """A job from our own parent process, whose module path finds the user's code."""
    sys.path += [entry for entry in path if entry not in sys.path]
    return cloudpickle.loads(packed)


def _work(packed: bytes, path: list[str], device: str) -> Any:
    with _working, _exit_on_terminate():
        return unpack(packed, path)(device, partial(setattr, _epochs_done, "value"))


def _run_in_workers(workers: Sequence[_Worker], jobs: Sequence[Task], report: Report) -> list[Any]:
    results = [None] * len(jobs)
    waiting, idle = list(enumerate(jobs))[::-1], list(workers)[::-1]
    running: dict[Future[Any], tuple[int, _Worker]] = {}
    while waiting or running:
        while waiting and idle:
            (index, job), worker = waiting.pop(), idle.pop()
            running[worker.submit(job)] = index, worker
        finished = wait(running, timeout=0.25, return_when=FIRST_COMPLETED).done
        for index, worker in running.values():
            report(index, worker.epochs.value)
        for future in finished:
            index, worker = running.pop(future)
            results[index] = future.result()
            idle.append(worker)
            report(index, ALL)
    return results
