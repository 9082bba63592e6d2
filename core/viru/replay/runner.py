"""Run algorithms over scenarios, on several processes when the work is worth starting them."""

import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from multiprocessing.queues import SimpleQueue
from typing import NamedTuple

from viru.replay.algorithms import ALGORITHMS, Run, together
from viru.replay.federation import FEDERATED
from viru.replay.scenario import Advance, Scenario

# A process takes about as long to start as the core takes for this many steps.
_STEPS_WORTH_A_PROCESS = 20_000

_progress: "SimpleQueue[int]"


class Job(NamedTuple):
    scenario: Scenario
    algorithm: str

    @property
    def steps(self) -> int:
        return len(self.scenario.trace.values)

    def run(self, advance: Advance) -> Run:
        """Call `advance` with counts that add up to `steps`."""
        result = ALGORITHMS[self.algorithm](self.scenario, advance)
        if self.algorithm != "viru":
            advance(self.steps)
        return result


def run_jobs(jobs: Sequence[Job], advance: Advance) -> list[Run]:
    """Return a run for each job. The jobs of a federated algorithm form one federation."""
    apart = iter(_run_apart([job for job in jobs if job.algorithm not in FEDERATED], advance))
    shared = {
        name: iter(together(name, [job.scenario for job in jobs if job.algorithm == name], advance))
        for name in FEDERATED
    }
    return [next(shared.get(job.algorithm, apart)) for job in jobs]


def _run_apart(jobs: Sequence[Job], advance: Advance) -> list[Run]:
    long_jobs = [job.steps for job in jobs if job.algorithm == "viru"]
    workers = min(_cores(), len(long_jobs), sum(long_jobs) // _STEPS_WORTH_A_PROCESS)
    if workers < 2:
        return [job.run(advance) for job in jobs]

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores
    context = multiprocessing.get_context("spawn")
    progress: SimpleQueue[int] = context.SimpleQueue()
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _start_worker, (progress,)) as pool:
        try:
            pending = set(futures := [pool.submit(_work, job) for job in jobs])
            while pending:
                done, pending = wait(pending, 0.2, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                while not progress.empty():
                    advance(progress.get())
        except BaseException:
            # Leaving the pool would otherwise wait for every job.
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise
    return [future.result() for future in futures]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start_worker(progress: "SimpleQueue[int]") -> None:
    global _progress
    _progress = progress
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _work(job: Job) -> Run:
    return job.run(_progress.put)
