"""Planning a study, and running what it still lacks."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from cpc import datasets
from cpc._files import atomic_writer
from cpc.datasets import Dataset
from cpc.lab._designs import scale_of
from cpc.lab._device import CUDA_REMEDY, device_name, pick_device, working_on
from cpc.lab._index import Data, save_study
from cpc.lab._job import Job
from cpc.lab._parts import Method, Network
from cpc.lab._plan import Plan
from cpc.lab._recipe import Recipe
from cpc.lab._records import Store
from cpc.lab._run import Run, members_of, split_of, steps_of
from cpc.lab._slurm import slurm_runner
from cpc.lab._study import Study
from cpc.lab._train import train
from cpc.lab._workers import Runner, local_runner, worker_devices

_SECONDS_TIMED = 0.5


def run_study(
    study: str,
    *,
    scale: str = "quick",
    data: Data = None,
    methods: Sequence[str | Method] | None = None,
    network: str | Network | None = None,
    recipe: str | Recipe | None = None,
    seeds: int | None = None,
    out: str | os.PathLike[str] = "runs",
    device: str | None = None,
    workers: int | None = 1,
    slurm: Mapping[str, object] | None = None,
    compile: bool = False,
    save_predictions: bool = False,
    progress: bool = True,
) -> Study:
    """Run a study, skipping finished runs and resuming interrupted ones.

    Parameters
    ----------
    study
        ``"quickstart"``, ``"pairs"``, ``"classes"``, ``"examples"``, ``"shift"`` or
        ``"ensembles"``.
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
        Write each run's test logits to ``out/predictions``, for ``cpc report``.
    progress
        Name the devices and the estimated time, and show a bar with the time left.
    """
    dataset, source = _load(study, scale, data)
    plan = Plan(study, scale, dataset, methods=methods, network=network, recipe=recipe, seeds=seeds)
    store = Store(Path(out).absolute())
    devices = worker_devices(device, workers) if slurm is None else []
    store.create()
    if (shift := plan.shift) and shift.source == "cifar-c":
        shift.images(dataset, shift.conditions[-1], store)  # fail now, and not after training

    def stages() -> dict[str, list[Job]]:
        return _stages(plan, source, store, compile, save_predictions)

    planned = stages()
    if training := _to_train(planned):
        if plan.scale.full_size and device is None and "cpu" in devices:
            warnings.warn(
                f"the {scale} scale is meant for GPUs, and no CUDA card is usable, so it will "
                f"train on the CPU. {CUDA_REMEDY}. Without a card, try the scale 'long'",
                RuntimeWarning,
                stacklevel=2,
            )
        if progress:
            _announce(training, dataset, devices, timed=scale != "quick")

    with local_runner(devices) if devices else slurm_runner(slurm or {}, device) as runner:
        searches = [job for job in planned["search"] if not job.is_done()]
        early = shift if plan.scale.shift_in_search else None
        _complete(
            "Choosing strengths", [replace(j, shift=early) for j in searches], runner, progress
        )
        _, singles, ensembles = stages().values()
        _complete("Training", singles, runner, progress)
        _complete("Ensembles", ensembles, runner, progress)

    for job in singles + ensembles if save_predictions else []:
        _save_predictions(job, dataset)
    runs = [job.run for job in singles + ensembles]
    return save_study(study, scale, plan, runs, Path(out), own_network=network is not None)


def plan_study(
    study: str,
    *,
    scale: str = "quick",
    data: Data = None,
    methods: Sequence[str | Method] | None = None,
    network: str | Network | None = None,
    recipe: str | Recipe | None = None,
    seeds: int | None = None,
    out: str | os.PathLike[str] = "runs",
    device: str | None = None,
    estimate: bool = False,
) -> pd.DataFrame:
    """List the runs of a study, and which are done, without running it.

    The arguments are those of `run_study`. With ``estimate``, a few steps of each method are
    timed on ``device``, and a column ``hours`` gives each remaining run's training time on one
    worker. A strength that a search has yet to choose is NaN.

    Examples
    --------
    >>> plan = plan_study("classes", out="no-such-folder")
    >>> plan.groupby("stage", sort=False).size().to_dict()
    {'search': 4, 'train': 24}
    """
    dataset, source = _load(study, scale, data)
    plan = Plan(study, scale, dataset, methods=methods, network=network, recipe=recipe, seeds=seeds)
    stages = _stages(plan, source, Store(Path(out)))
    training = _to_train(stages)
    one_of_each = {job.run.method: job for job in training if estimate}
    seconds = {name: _time_a_step(job, dataset, device) for name, job in one_of_each.items()}
    rows = []
    for stage, jobs in stages.items():
        for job in jobs:
            run = job.run
            row = {
                "stage": stage,
                "method": run.method,
                "strength": np.nan if run.strength is None else run.strength,
                "network": run.network,
                "classes": run.n_classes,
                "examples": run.n_train,
                "seed": "+".join(map(str, run.seeds)),
                "done": replace(job, keep_logits=False).is_done(),
            }
            if estimate:
                trains = any(job is other for other in training)
                row["hours"] = steps_of(run) * seconds[run.method] / 3600 if trains else 0.0
            rows.append(row)
    return pd.DataFrame(rows)


def as_duration(hours: float) -> str:
    return f"{hours:,.1f} hours" if hours >= 1 else f"{60 * hours:.1f} minutes"


def _load(study: str, scale: str, data: Data) -> tuple[Dataset, str | Dataset]:
    """The data set, and what a worker needs to get it."""
    usual = scale_of(study, scale).data
    source = data if isinstance(data, Dataset) else os.fspath(usual if data is None else data)
    return source if isinstance(source, Dataset) else datasets.load(source), source


def _stages(
    plan: Plan,
    source: str | Dataset,
    store: Store,
    compile: bool = False,
    save_predictions: bool = False,
) -> dict[str, list[Job]]:
    """The study's jobs, with the strengths that have been chosen so far."""

    def job(run: Run) -> Job:
        return Job(run, plan.methods[run.method], plan.network, source, store, compile=compile)

    def reported(run: Run, keep_logits: bool = False) -> Job:
        return replace(job(run), shift=plan.shift, keep_logits=keep_logits or save_predictions)

    strengths = plan.strengths(store)
    singles = plan.singles(strengths)
    ensembles = [reported(run) for run in plan.ensembles(strengths)]
    kept = {run for each in ensembles if not each.is_done() for run in members_of(each.run)}
    if plan.design.gallery and plan.dataset.test_x.ndim == 4:
        kept |= {run for run in singles if run.seeds == (0,)}
    return {
        "search": [job(run) for run in plan.searches()],
        "train": [reported(run, run in kept) for run in singles],
        "ensemble": ensembles,
    }


def _to_train(stages: Mapping[str, list[Job]]) -> list[Job]:
    """The jobs that have a network to train. A search's winner is also its method's first seed."""
    searches = [job for job in stages["search"] if not job.is_done()]
    searched = {replace(job.run, strength=None) for job in searches}
    later = [job for job in stages["train"] if replace(job.run, strength=None) not in searched]
    return [job for job in searches + later if job.must_train()]


def _announce(jobs: Sequence[Job], dataset: Dataset, devices: Sequence[str], timed: bool) -> None:
    workers = (f"{n} on {d} ({device_name(pick_device(d))})" for d, n in Counter(devices).items())
    where = f"Workers: {', '.join(workers)}" if devices else "They go to Slurm"
    print(f"Networks to train: {len(jobs)}. {where}.", file=sys.stderr)
    if timed and devices:
        steps = sum(steps_of(job.run) for job in jobs) / min(len(jobs), len(devices))
        hours = steps * _time_a_step(jobs[0], dataset, devices[0]) / 3600
        print(f"Estimated time: {as_duration(hours)}, and scoring on top.", file=sys.stderr)


def _complete(name: str, jobs: Sequence[Job], runner: Runner, progress: bool) -> None:
    if not (jobs := [job for job in jobs if not job.is_done()]):
        return
    epochs_done = [0] * len(jobs)
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    total, title = sum(steps_of(job.run) for job in jobs), f"{name} ({len(jobs)} runs)"
    with tqdm(total=total, desc=title, bar_format=layout, smoothing=0, disable=not progress) as bar:

        def report(index: int, epochs: int) -> None:
            run = jobs[index].run
            epochs = min(epochs, run.recipe.epochs)  # a method may lengthen its own runs
            bar.update((epochs - epochs_done[index]) * run.recipe.steps_in_epoch(run.n_train))
            epochs_done[index] = epochs

        runner(jobs, report)


def _save_predictions(job: Job, dataset: Dataset) -> None:
    if logits := job.cached_logits():  # a diverged run has none
        split = split_of(job.run, dataset)
        with atomic_writer(job.store.root / "predictions" / f"{job.run.key}.npz") as file:
            np.savez(file, logits=logits["test"], labels=split.test_y, classes=split.classes)


def _time_a_step(job: Job, dataset: Dataset, device: str | None) -> float:
    """Seconds a step. The first step warms up, and the second says how many more to time."""
    job = replace(job, run=replace(job.run, strength=next(iter(job.method.candidates), None)))
    # One validation row, since a real epoch spreads the cost of validation over many steps.
    split = split_of(replace(job.run, n_val=1), dataset)
    model, loss, recipe = job.build(split)
    brief = replace(recipe, epochs=2, epoch_steps=1, learning_rate=0.0, warmup_epochs=0.0)
    with working_on(pick_device(device)), warnings.catch_warnings(action="ignore"):
        seconds = train(model, loss, split, recipe=brief, device=device)[-1].seconds
        if (steps := min(int(_SECONDS_TIMED / seconds), 50)) > 1:
            brief = replace(brief, epochs=1, epoch_steps=steps)
            seconds = train(model, loss, split, recipe=brief, device=device)[0].seconds / steps
    return seconds
