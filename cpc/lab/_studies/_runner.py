"""Planning a study, and running what it still lacks."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from cpc import datasets
from cpc._devices import cuda_problem, device_name, pick_device, worker_devices
from cpc._files import atomic_writer
from cpc.datasets import Dataset
from cpc.datasets._outline import Data, Outline, outline_without_download
from cpc.lab._results._records import Store
from cpc.lab._results._study import Study
from cpc.lab._results._tables import RESERVED
from cpc.lab._results._text import as_duration
from cpc.lab._run import Recipe, Run
from cpc.lab._studies._index import Request, save_study
from cpc.lab._studies._plan import Plan
from cpc.lab._studies._slurm import slurm_runner
from cpc.lab._studies._workers import Runner, local_runner
from cpc.lab._training._job import Job
from cpc.lab._training._parts import Method, Network
from cpc.lab._training._scoring import Metrics, own_scores
from cpc.lab._training._train import Epoch


def run_study(
    study: str,
    *,
    scale: str = "quick",
    data: Data | None = None,
    methods: Sequence[str | Method] | None = None,
    network: str | Network | None = None,
    recipe: str | Recipe | None = None,
    seeds: int | None = None,
    n_train: int | None = None,
    choose_by: str = "ece",
    metrics: Metrics | None = None,
    out: str | os.PathLike[str] = "runs",
    device: str | None = None,
    workers: int | None = 1,
    slurm: Mapping[str, object] | None = None,
    compile: bool = False,
    save_predictions: bool = False,
    progress: bool = True,
    callback: Callable[[Run, int, Epoch], object] | None = None,
) -> Study:
    """Run a study, skipping finished runs and resuming interrupted ones.

    Parameters
    ----------
    study
        ``"quickstart"``, ``"compare"``, ``"pairs"``, ``"classes"``, ``"examples"``, ``"shift"``
        or ``"ensembles"``.
    scale
        ``"quick"``, ``"cpu"``, ``"long"`` or ``"paper"``.
    data
        A name or path for `cpc.datasets.load`, or a data set. By default the study's own.
    methods
        What to compare, in place of the study's own list. Each is a `Method`, the name of one of
        ours, or ``"module:object"``.
    network
        A `Network`, ``"module:object"``, or one of ``"mlp"``, ``"small-vgg"``, ``"six-layer"``,
        ``"vgg13"``, ``"vgg19"``, ``"resnet34"`` and ``"resnet101"``. By default the study's own,
        or the MLP for a table.
    recipe
        A `Recipe` or ``"module:object"``, in place of the scale's.
    seeds
        How many seeds to run, in place of the scale's number.
    n_train
        How many rows to train on, wherever the study does not vary that.
    choose_by
        What a search minimises on validation rows: the ``"ece"`` among the accurate candidates,
        or ``"repaired-nll"``, the cross-validated NLL after the automatic repair.
    metrics
        Your own scores by name, each a function of ``probs, labels``. They are computed anew from
        cached logits on every call, so adding or changing one trains nothing.
    out
        The folder for records. Studies with the same folder share their runs.
    device
        By default CUDA, or else MPS, or else the CPU.
    workers
        How many runs at once; None is one a GPU, or else one a core. With more than one, a
        script must make this call under ``if __name__ == "__main__":``.
    slurm
        Send the runs to Slurm, with these ``sbatch`` options, such as ``{"gres": "gpu:1"}``.
    compile
        Run the networks through ``torch.compile``.
    save_predictions
        Write each run's test and validation logits to ``out/predictions``, for ``cpc report``.
    progress
        Name the devices and the estimated time, and show a bar with the time left.
    callback
        Is called after each epoch, in the process that trains, with the `Run`, the epoch's number
        and its `Epoch`.
    """
    for name, metric in (own := dict(metrics or {})).items():
        if not (name and isinstance(name, str) and callable(metric)) or name in RESERVED:
            raise ValueError(
                f"metrics has {name!r}: {metric!r}; give a function of probs, labels, under a name "
                "that no column of the scores or the table has"
            )
    request = Request(study, scale, data, methods, network, recipe, seeds, n_train, choose_by)
    dataset, store = _load(request), Store(Path(out).absolute())
    plan = Plan(request, Outline.of(dataset), store)
    devices = worker_devices(device, workers) if slurm is None else []
    if (shift := plan.shift) and shift.source == "cifar-c":
        shift.labelled(dataset)  # fail now, and not after training
    stages = partial(plan.stages, save_predictions or bool(own), compile=compile, callback=callback)
    training = _to_train(planned := stages())
    store.create()
    if training and plan.scale.full_size and device is None and "cpu" in devices:
        warnings.warn(
            f"the {scale} scale is meant for GPUs, but will train on the CPU: {cuda_problem()}. "
            "Without a card, try the scale 'long'",
            RuntimeWarning,
            stacklevel=2,
        )
    with local_runner(devices) if devices else slurm_runner(slurm or {}, device) as runner:
        if training and progress:
            _announce(training, devices, runner if devices and scale != "quick" else None)
        _complete("Choosing strengths", planned["search"], runner, progress)
        _, singles, ensembles = stages().values()
        _complete("Training", singles, runner, progress)
        _complete("Ensembles", ensembles, runner, progress)

    scores = {}
    for job in singles + ensembles if own or save_predictions else []:
        if (logits := job.cached_logits()) and (record := store.record(job.run)):
            if save_predictions:
                _save_predictions(job, logits, dataset)
            if own:
                scores[job.run.key] = own_scores(own, record, logits, dataset, shift)
    index = asdict(plan.data.inputs) | {"labels": plan.labels, "metrics": scores}
    index["records"] = [job.run.key for job in singles + ensembles]
    index["search"] = [run.key for run in plan.searches()]
    return save_study(request, dataset.digest, index, Path(out))


def plan_study(
    study: str,
    *,
    out: str | os.PathLike[str] = "runs",
    device: str | None = None,
    estimate: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """List the runs of a study, and which are done, without running it.

    The ``options`` are those of `run_study`, from ``scale`` to ``choose_by``. With ``estimate``, a
    few steps of each method are timed on ``device``, and a column ``hours`` gives each remaining
    run's training time on one worker. A strength that a search has yet to choose is NaN. Without
    CIFAR at hand, listing takes the copy that the records in ``out`` were made from.

    Examples
    --------
    >>> plan = plan_study("classes", out="no-such-folder")
    >>> plan.groupby("stage", sort=False).size().to_dict()
    {'search': 4, 'train': 24}
    """
    request, store = Request(study, **options), Store(Path(out))
    if not estimate and (outline := outline_without_download(request.source)):
        digests = (r.run.digest for r in store.records() if r.run.data == outline.name)
        outline = replace(outline, digest=next(digests, ""))
    else:
        outline = Outline.of(_load(request))
    stages = Plan(request, outline, store).stages()
    training = _to_train(stages)
    one_of_each = {job.run.method: job for job in training if estimate}
    seconds = {name: job.time_a_step(device) for name, job in one_of_each.items()}
    rows = [
        {
            "stage": stage,
            "method": job.run.method,
            "strength": np.nan if job.run.strength is None else job.run.strength,
            "network": job.run.network,
            "classes": job.run.n_classes,
            "examples": job.run.n_train,
            "seed": "+".join(map(str, job.run.seeds)),
            "done": replace(job, keep_logits=False).is_done(),
            "hours": (job in training) * job.run.steps * seconds.get(job.run.method, 0) / 3600,
        }
        for stage, jobs in stages.items()
        for job in jobs
    ]
    return pd.DataFrame(rows).drop(columns=[] if estimate else ["hours"])


def _load(request: Request) -> Dataset:
    return source if isinstance(source := request.source, Dataset) else datasets.load(source)


def _to_train(stages: Mapping[str, list[Job]]) -> list[Job]:
    """The jobs that have a network to train. A search's winner is also its method's first seed."""
    searches = [job for job in stages["search"] if not job.is_done()]
    place = attrgetter("run.method", "run.seeds", "run.n_classes", "run.n_train")
    later = [job for job in stages["train"] if place(job) not in set(map(place, searches))]
    return [job for job in searches + later if job.must_train()]


def _announce(jobs: Sequence[Job], devices: Sequence[str], timer: Runner | None) -> None:
    workers = (f"{n} on {d} ({device_name(pick_device(d))})" for d, n in Counter(devices).items())
    where = f"Workers: {', '.join(workers)}" if devices else "They go to Slurm"
    print(f"Networks to train: {len(jobs)}. {where}.", file=sys.stderr)
    if timer:  # in a worker, so that this process holds no memory on a card
        (seconds,) = timer([jobs[0].time_a_step], lambda index, epochs: None)
        hours = seconds * sum(job.run.steps for job in jobs) / min(len(jobs), len(devices)) / 3600
        print(f"Estimated time: {as_duration(hours)}, and scoring on top.", file=sys.stderr)


def _complete(name: str, jobs: Sequence[Job], runner: Runner, progress: bool) -> None:
    if not (jobs := [job for job in jobs if not job.is_done()]):
        return
    name = name if any(job.must_train() for job in jobs) else "Scoring"
    epochs_done = [0] * len(jobs)
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    total, title = sum(job.run.steps for job in jobs), f"{name} ({len(jobs)} runs)"
    with tqdm(total=total, desc=title, bar_format=layout, smoothing=0, disable=not progress) as bar:

        def report(index: int, epochs: int) -> None:
            run = jobs[index].run
            epochs = min(epochs, run.recipe.epochs)  # a method may lengthen its own runs
            bar.update((epochs - epochs_done[index]) * run.recipe.steps_in_epoch(run.n_train))
            epochs_done[index] = epochs

        runner(jobs, report)


def _save_predictions(job: Job, logits: Mapping[str, Any], dataset: Dataset) -> None:
    split = job.run.split(dataset)
    arrays = {"logits": logits["test"], "labels": split.test_y, "classes": split.classes}
    with atomic_writer(job.store.root / "predictions" / f"{job.run.key}.npz") as file:
        np.savez(file, **arrays, val_logits=logits["validation"], val_labels=split.val_y)
