"""Sending jobs to a Slurm cluster."""

import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import cloudpickle

from cpc.lab._studies._workers import ALL, Report, Runner, unpack
from cpc.lab._training._job import Job

# submitit takes any state that it does not know, SUSPENDED among them, for the end of a job.
_ENDED = re.compile("BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_ME|TIMEOUT")


class _Requeued:
    """A job that submitit queues again after pre-emption or a time-out; it then resumes."""

    def __call__(self, packed: bytes, path: list[str], device: str | None) -> None:
        unpack(packed, path)(device)

    def checkpoint(self, *args: Any) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *args)


@contextmanager
def slurm_runner(options: Mapping[str, object], device: str | None) -> Iterator[Runner]:
    """Runs each batch of jobs as one job array. ``options`` are those of ``sbatch``."""
    try:
        import submitit
    except ImportError:
        raise ValueError("Slurm needs submitit, which the extra 'slurm' installs") from None
    if submitit.SlurmExecutor.affinity() < 0:
        raise ValueError("Slurm's commands are not on the PATH; run this on a login node")
    extra = {"requeue": True, **options}
    minutes = str(extra.pop("time", 24 * 60))
    if not minutes.isdecimal():  # submitit does sums with it, to tell time-outs from pre-emption
        raise ValueError(f"give the Slurm option time in whole minutes, not as {minutes!r}")
    failure = (submitit.core.utils.UncompletedJobError, submitit.core.utils.FailedJobError)

    def run(jobs: Sequence[Job], report: Report) -> None:
        folder = jobs[0].store.cache_path("slurm")
        executor = submitit.SlurmExecutor(folder / "%j", max_num_timeout=100)
        executor.update_parameters(job_name="cpc", time=int(minutes), additional_parameters=extra)
        waiting, errors = {}, []
        try:
            arguments = zip(*((cloudpickle.dumps(j), sys.path, device) for j in jobs), strict=True)
            waiting = dict(enumerate(executor.map_array(_Requeued(), *arguments)))
            while waiting:
                time.sleep(1)
                for index in [index for index, job in waiting.items() if _has_ended(job)]:
                    try:
                        waiting.pop(index).result()
                    except failure as error:  # the other jobs go on
                        errors.append(f"{jobs[index].run.key}: {error}")
                    report(index, ALL)
        except failure as error:
            raise OSError(f"Slurm did not take the jobs.\n{error}") from error
        finally:
            for job in waiting.values():
                job.cancel(check=False)
        if errors:
            raise OSError(
                f"{len(errors)} of {len(jobs)} Slurm jobs failed, and the others are kept; logs "
                f"are in {folder}. Run the study again to repeat them. The first was {errors[0]}"
            )

    yield run


def _has_ended(job: Any) -> bool:
    return bool(job.done() and (job.paths.result_pickle.exists() or _ENDED.match(job.state)))
