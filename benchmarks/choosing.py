"""Compare CPC with its rivals on Letter, Omniglot and CLINC150, as choosing.md lays down.

It trains on one thread, cheapest first, and takes about 9 core-hours. Stop it at any time: the
same command goes on from there, on any machine. Two processes may share the work by naming other
settings. CLINC150 needs `pip install transformers`, and downloads MiniLM (90 MB).
"""

import argparse
import os
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean

import _choosing_results as results
import _tasks
from _minilm import MiniLM

from cpc import lab
from cpc.lab._results._records import Store

RECORDS = Path(__file__).resolve().parents[1] / "notebooks/results/choosing"
SEEDS = 3
#: The baseline's candidates, as factors on its loss under SGD and on its rate under AdamW.
FACTORS = (0.5, 1.0, 2.0, 4.0)
GRIDS = {
    "cpc": (0.1, 0.3, 1.0, 3.0),
    "self-tuning": (),
    "label-smoothing": (0.01, 0.03, 0.1, 0.3),
    "mixup": (0.1, 0.3, 1.0, 3.0),
    "mbls": (3.0, 6.0, 10.0, 15.0),
    "mdca": (1.0, 3.0, 10.0, 30.0),
    "flsd": (),
    "logit-norm": (0.01, 0.02, 0.04, 0.08),
}
RIVALS = ("mbls", "mdca", "flsd", "logit-norm")
AT_TUNED_RATE = ("cpc", "label-smoothing")
NETWORKS = {
    "letter": "mlp",
    "omniglot": "six-layer",
    "clinc150": lab.Network("minilm", lambda shape, n_classes: MiniLM(n_classes)),
}


@dataclass(frozen=True)
class Setting:
    """One task at one size."""

    task: str
    n_train: int
    recipe: lab.Recipe
    #: Of the rivals, only the best in this other setting is run.
    rival_from: str | None = None

    @property
    def name(self) -> str:
        return f"{self.task}-{self.n_train}"

    @property
    def baseline(self) -> lab.Method:
        if self.recipe.optimiser == "sgd":
            return replace(lab.METHODS["scaled-cross-entropy"], candidates=FACTORS)
        # AdamW ignores a factor on the loss.
        rates = [{"learning_rate": factor * self.recipe.learning_rate} for factor in FACTORS]
        return replace(lab.METHODS["cross-entropy"], candidates=rates)


# Always float32, so that a processor with bfloat16 can go on with the same experiment.
_sgd = partial(lab.Recipe, epochs=20, mixed_precision=False)
_letter = partial(_sgd, batch_size=128, learning_rate=0.2, weight_decay=2.5e-4)
_omniglot = partial(_sgd, batch_size=64, augment="crop")
_clinc = partial(
    lab.Recipe,
    epochs=8,
    batch_size=32,
    optimiser="adamw",
    learning_rate=2e-4,
    head_rate_factor=50,
    weight_decay=0.01,
    schedule="cosine",
    warmup_epochs=2.4,
    mixed_precision=False,
)
SETTINGS = {
    setting.name: setting
    for setting in [
        Setting("letter", 520, _letter(epoch_steps=30)),
        Setting("letter", 2080, _letter(epoch_steps=60)),
        Setting("letter", 14_000, _letter(epoch_steps=150)),
        Setting("omniglot", 1210, _omniglot(epoch_steps=38)),
        Setting("omniglot", 2904, _omniglot(epoch_steps=60)),
        Setting("clinc150", 750, _clinc(epoch_steps=24)),
        Setting("clinc150", 3750, _clinc(epoch_steps=59)),
        Setting("clinc150", 15_000, _clinc(epoch_steps=176), rival_from="clinc150-3750"),
    ]
}


def methods_of(setting: Setting, out: Path) -> list[lab.Method]:
    left_out = {"mixup"} if setting.task == "clinc150" else set()
    if setting.rival_from:
        left_out |= set(RIVALS) - {best_rival(SETTINGS[setting.rival_from], out)}
    names = [name for name in GRIDS if name not in left_out]
    return [setting.baseline, *(replace(lab.METHODS[n], candidates=GRIDS[n]) for n in names)]


def best_rival(setting: Setting, out: Path) -> str:
    """The one with the lowest validation NLL after repair, in the mean over seeds."""
    if not results.summary_path(setting.name, out).exists():
        raise ValueError(f"{setting.name} chooses the rival for the largest size; finish it first")
    study = lab.load_study(
        "compare",
        scale="cpu",
        data=setting.task,
        methods=[method.name for method in methods_of(setting, out)],
        n_train=setting.n_train,
        choose_by="repaired-nll",
        out=out,
    )
    nlls = {n: [r.held_out_nll for r in study.records if r.run.method == n] for n in RIVALS}
    return min(RIVALS, key=lambda name: mean(nlls[name]))


def run_setting(setting: Setting, task: _tasks.Task, out: Path) -> None:
    """Three studies that share their runs, a fourth in fine-tuning, and then their summary."""
    network, methods = NETWORKS[setting.task], methods_of(setting, out)
    recorded = recorded_networks(setting.task, out)

    def after_epoch(run: lab.Run, number: int, epoch: lab.Epoch) -> None:
        if recorded and run.network_code not in recorded:
            raise ValueError(
                f"{run.network} is not the network of the records in {out}, so all of them would "
                "be trained again. Undo the change to it, or give another --out"
            )
        if number == run.recipe.epochs:
            # Before the record is written, since a record travels without its network.
            results.save_out_of_scope(run, network, task, out)
            print(f"{time.process_time():8.0f} CPU s  {setting.name}  {run.key}", flush=True)

    def compare(
        compared: list[lab.Method], choose_by: str, recipe: lab.Recipe = setting.recipe
    ) -> lab.Study:
        study = lab.run_study(
            "compare",
            scale="cpu",
            data=task.data,
            network=network,
            recipe=recipe,
            n_train=setting.n_train,
            methods=compared,
            seeds=SEEDS,
            choose_by=choose_by,
            out=out,
            device="cpu",
            progress=False,
            callback=after_epoch,
        )
        # A run that was resumed from its last epoch has had no callback.
        for record in study.records + study.search_records:
            is_scored = results.out_of_scope_path(record.run, out).exists()
            if record.status == "finished" and not is_scored:
                results.save_out_of_scope(record.run, network, task, out)
        return study

    # First, because its searches show which candidates have a repair to be chosen by.
    by_ece = compare(methods, "ece")
    studies = {
        "repaired-nll": compare([repairable(m, by_ece) for m in methods], "repaired-nll"),
        "default": compare([replace(lab.METHODS["cpc"], candidates=(1.0,))], "repaired-nll"),
        "ece": by_ece,
    }
    if setting.recipe.optimiser == "adamw":
        # A user would add a loss to the learning rate that the baseline's search has found.
        rate = studies["repaired-nll"].records[0].run.strength
        added = [method for method in methods if method.name in AT_TUNED_RATE]
        studies["tuned-rate"] = compare(added, "repaired-nll", replace(setting.recipe, **rate))
    results.save_summary(setting.name, setting.baseline.name, studies, out)


def repairable(method: lab.Method, searched: lab.Study) -> lab.Method:
    """Without the candidates that collapsed so far that no repair fits."""
    own = [record for record in searched.search_records if record.run.method == method.name]
    collapsed = [r.run.strength for r in own if r.status == "finished" and not r.repair]
    kept = [strength for strength in method.candidates if strength not in collapsed]
    return replace(method, candidates=kept or method.candidates[:1])


def recorded_networks(task: str, out: Path) -> set[str]:
    return {record.run.network_code for record in Store(out).records() if record.run.data == task}


def print_progress(names: list[str], out: Path) -> None:
    recorded = Counter(f"{r.run.data}-{r.run.n_train}" for r in Store(out).records())
    for name in names:
        state = "finished" if results.summary_path(name, out).exists() else "to do"
        print(f"{name:15} {state:9} {recorded[name]:3} runs recorded")


def main() -> None:
    shared = os.environ.get("CPC_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", help=f"by default all: {', '.join(SETTINGS)}")
    parser.add_argument(
        "--tasks",
        type=Path,
        default=Path(shared, "tasks") if shared else None,
        help="a folder with omniglot.npz and clinc150.json; by default $CPC_TEST_DATA/tasks, and "
        "without either the data are downloaded from their authors' repositories",
    )
    parser.add_argument("--out", type=Path, default=RECORDS, help="by default the book's records")
    parser.add_argument("--list", action="store_true", help="say what is recorded, and stop")
    options = parser.parse_args()
    if unknown := [name for name in options.settings if name not in SETTINGS]:
        parser.error(f"there is no setting {unknown[0]!r}; choose from {', '.join(SETTINGS)}")
    names = options.settings or list(SETTINGS)
    try:
        for setting in (SETTINGS[name] for name in names if not options.list):
            task = _tasks.load(setting.task, options.tasks)
            is_same = task.data.digest == _tasks.DIGESTS[setting.task]
            if options.out.resolve() == RECORDS and not is_same:
                raise ValueError(
                    f"this copy of {setting.task} differs from the one that the book's runs use; "
                    "give another --out"
                )
            run_setting(setting, task, options.out)
    except (ValueError, OSError) as error:
        parser.exit(2, f"{error}\n")
    print_progress(names, options.out)


if __name__ == "__main__":
    main()
