"""``cpc run``: one of the studies, from the command line."""

import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cpc._files import atomic_writer

if TYPE_CHECKING:
    import pandas as pd

    from cpc.datasets import Dataset
    from cpc.lab import Study


def run(
    study: Annotated[
        str,
        typer.Argument(help="quickstart, compare, pairs, classes, examples, shift or ensembles."),
    ],
    scale: Annotated[str, typer.Option(help="quick, cpu, long or paper.")] = "quick",
    data: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_PATH",
            help="letter, fashion, synthetic, cifar10, cifar100, an .npz file or a folder of "
            "images. By default the study's own.",
        ),
    ] = None,
    size: Annotated[
        int | None, typer.Option(help="Crop and scale a folder's images to this many pixels.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where results go.")] = Path("runs"),
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME_OR_module:object",
            help="A method to compare, such as cross-entropy, cpc or your own cpc.lab.Method; "
            "repeatable. By default the study's own.",
        ),
    ] = None,
    network: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_module:object",
            help="mlp, small-vgg, six-layer, vgg13, vgg19, resnet34, resnet101 or your own "
            "cpc.lab.Network.",
        ),
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="module:object", help="Your own cpc.lab.Recipe.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(help="How many seeds to run.")] = None,
    n_train: Annotated[int | None, typer.Option(help="How many rows to train on.")] = None,
    choose_by: Annotated[
        str, typer.Option(help="What a search minimises: ece or repaired-nll.")
    ] = "ece",
    list_runs: Annotated[
        bool, typer.Option("--list", help="List the planned runs, and run nothing.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="As --list, and time a few steps to estimate hours.")
    ] = False,
    device: Annotated[
        str | None, typer.Option(help="cuda, cuda:N, mps or cpu. By default the first present.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Runs at once. By default one a GPU, or else one a core.")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Send the runs to Slurm.")] = False,
    sbatch: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="An sbatch option, such as gres=gpu:1; repeatable."
        ),
    ] = None,
    compile: Annotated[bool, typer.Option("--compile", help="Use torch.compile.")] = False,
    save_predictions: Annotated[
        bool,
        typer.Option("--save-predictions", help="Save test and validation logits for cpc report."),
    ] = False,
) -> None:
    """Train the runs of a study, then print its table and save its figure.

    Finished runs are skipped and interrupted ones resume, so it is safe to run again.
    """
    if sbatch and not slurm:
        raise ValueError("--sbatch sets options for Slurm; add --slurm")
    if size is not None and data is None:
        raise ValueError("--size is for a folder of images; name one with --data")
    if slurm and workers is not None:
        raise ValueError("--workers is for this computer; leave it out with --slurm")
    from cpc import datasets, lab

    if any(":" in name for name in [*(method or []), network or "", recipe or ""]):
        sys.path.insert(0, str(Path.cwd()))  # as `python -m` does
    source = data if data is None or size is None else datasets.load(data, size=size)
    which: dict[str, Any] = {"scale": scale, "data": source, "out": out, "seeds": seeds}
    which |= {"methods": method or None, "network": network, "recipe": recipe}
    which |= {"n_train": n_train, "choose_by": choose_by}
    if list_runs or estimate:
        timed_on = None if slurm else device  # a login node seldom has the jobs' device
        plan = lab.plan_study(study, **which, device=timed_on, estimate=estimate)
        _print_plan(plan, timed_on, slurm)
        return
    options = {
        name.lstrip("-"): value or True
        for name, _, value in (o.partition("=") for o in sbatch or [])
    }
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_: print(f"Warning: {message}", file=sys.stderr)
        result = lab.run_study(
            study,
            **which,
            device=device,
            workers=workers,
            slurm=options if slurm else None,
            compile=compile,
            save_predictions=save_predictions,
        )
    print(f"\n{result}\n")
    if not result.scores.empty:
        _save_figures(result, source)
    print(f"Records: {out / 'records'}")
    if save_predictions:
        print(f"Predictions: {out / 'predictions'}")


def _print_plan(plan: "pd.DataFrame", device: str | None, slurm: bool) -> None:
    from cpc._devices import device_name, pick_device
    from cpc.lab._results._text import as_duration, as_text

    strength = plan.strength.map(as_text, na_action="ignore")
    shown = plan.assign(strength=strength, done=plan.done.map({True: "yes", False: "no"}))
    print(shown.to_string(index=False, na_rep="-", float_format="{:.3g}".format))
    print(f"\n{len(plan)} runs, {plan.done.sum()} of them done.")
    if "hours" in plan:
        time, chosen = as_duration(plan.hours.sum()), pick_device(device)
        print(f"Training the rest takes about {time} on one worker; scoring comes on top.")
        print(f"Timed on this computer's {chosen} ({device_name(chosen)}).")
        if slurm:
            print("That is the login node. To time a compute node, start this command with srun.")


def _save_figures(study: "Study", data: "str | Dataset | None") -> None:
    import matplotlib

    from cpc import datasets
    from cpc.lab._studies._designs import scale_of

    matplotlib.use("Agg")  # a cluster's login node has no display
    figures = {study.stem: study.figure()}
    if study.name == "pairs":
        data = data or scale_of(study.name, study.scale).data
        dataset = data if isinstance(data, datasets.Dataset) else datasets.load(data)
        if dataset.test_x.ndim == 4:
            figures[f"{study.stem}-gallery"] = study.gallery(dataset)
    for name, figure in figures.items():
        path = study.out / "figures" / f"{name}.png"
        with atomic_writer(path) as file:
            figure.savefig(file, format="png", dpi=150)
        print(f"Figure: {path}")
