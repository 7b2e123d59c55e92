"""Compare cpc.posthoc.fit_calibrator with probmetrics' and scikit-learn's calibrators.

Every part but `harm` needs probmetrics: pip install probmetrics pytorch-minimize
`networks` and `speed` read the published networks' logits from $CPC_TEST_DATA/predictions.
Each part writes its tables to benchmarks/results, in a few minutes on one thread.
"""

import argparse
import os
import tracemalloc
import warnings
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from _tabular_models import cases
from _timing import median_seconds, save_table
from scipy.special import logit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from cpc.metrics import accuracy, ece, ece_difference, nll
from cpc.posthoc import fit_calibrator, fit_temperature

NETWORKS = {
    "focal_cifar10_resnet50": "CIFAR-10, ResNet-50, focal loss",
    "brier_cifar10_resnet50": "CIFAR-10, ResNet-50, Brier loss",
    "brier_cifar10_resnet110": "CIFAR-10, ResNet-110, Brier loss",
    "cifar100_resnet50": "CIFAR-100, ResNet-50",
}
SEEDS = (0, 1, 2)
DRAW = 0.002  # a smaller difference in NLL is neither a win nor a loss


class GivesProbs(ClassifierMixin, BaseEstimator):
    """A model whose input is its output, since scikit-learn calibrates only models."""

    def fit(self, probs, labels):
        self.classes_ = np.arange(probs.shape[1])
        return self

    def predict(self, probs):
        return probs.argmax(axis=1)

    def predict_proba(self, probs):
        return probs


class GivesLogits(GivesProbs):
    def decision_function(self, probs):
        probs = probs.clip(1e-300, 1 - 1e-15)
        return logit(probs[:, 1]) if probs.shape[1] == 2 else np.log(probs)


def scikit_learn(probs, labels, method="temperature", model=GivesLogits):
    frozen = FrozenEstimator(model().fit(probs, labels))
    return CalibratedClassifierCV(frozen, method=method).fit(probs, labels)


def best_of_scikit_learn(probs, labels, test_probs, test_labels):
    """Its best method, chosen on the test rows, which flatters it."""
    tried = [
        scikit_learn(probs, labels, method, model).predict_proba(test_probs)
        for method in ("temperature", "sigmoid", "isotonic")
        for model in (GivesProbs, GivesLogits)
    ]
    return min(tried, key=lambda repaired: nll(repaired, test_labels))


def probmetrics(probs, labels, name="logistic"):
    from probmetrics.calibrators import get_calibrator

    return get_calibrator(name).fit(probs, labels)


def smoothed_probmetrics(probs, labels, test_probs):
    """probmetrics takes a zero for 1e-38, so help it with the constant that fits best."""

    def add(p, constant):
        return (p + constant) / (1 + constant * p.shape[1])

    fits = {c: probmetrics(add(probs, c), labels) for c in (0, 1e-8, 1e-4, 1e-3, 1e-2, 0.05)}
    best = min(fits, key=lambda c: nll(fits[c].predict_proba(add(probs, c)), labels))
    return fits[best].predict_proba(add(test_probs, best))


def published(name):
    if "CPC_TEST_DATA" not in os.environ:
        raise SystemExit("set CPC_TEST_DATA to the folder that holds predictions/")
    with np.load(Path(os.environ["CPC_TEST_DATA"], "predictions", f"{name}.npz")) as file:
        return [file[f"{part}_{key}"] for part in ("val", "test") for key in ("logits", "labels")]


def simulate(n_rows, n_classes, rng, spread=2.0):
    """Calibrated logits, and their labels."""
    logits = spread * rng.standard_normal((n_rows, n_classes), dtype=np.float32)
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def versions():
    return f"probmetrics {version('probmetrics')}, scikit-learn {version('scikit-learn')}"


def networks():
    rows = []
    for name, title in NETWORKS.items():
        logits, labels, test_logits, test_labels = published(name)
        probs, test_probs = (softmax(z.astype(float), axis=1) for z in (logits, test_logits))
        auto = fit_calibrator(logits, labels)
        repaired = {
            "scikit-learn": best_of_scikit_learn(probs, labels, test_probs, test_labels),
            "SMS": probmetrics(probs, labels).predict_proba(test_probs),
            "`gaps`": fit_calibrator(logits, labels, method="gaps").apply(test_logits),
            "`auto`": auto.apply(test_logits),
        }
        change = accuracy(repaired["`auto`"], test_labels) - accuracy(test_probs, test_labels)
        scores = {
            key: f"{nll(p, test_labels):.4f} / {100 * ece(p, test_labels):.2f}"
            for key, p in repaired.items()
        }
        rows.append({"Network": title, **scores, "Accuracy, points": f"{100 * change:+.2f}"})
        print(title, "chose", auto.method)
        print(ece_difference(repaired["SMS"], repaired["`auto`"], test_labels))
    setting = f"fitted on 5,000 validation rows and scored on the test rows; {versions()}"
    save_table("repair-networks", rows, setting=setting)


def tabular():
    records, chosen = [], Counter()
    for seed in SEEDS:
        for kind, task, model, probs, labels, groups, test_probs, test_labels in cases(seed):
            fit = fit_calibrator(probs=probs, labels=labels, groups=groups)
            repaired = {
                "scikit-learn": best_of_scikit_learn(probs, labels, test_probs, test_labels),
                "probmetrics": probmetrics(probs, labels).predict_proba(test_probs),
                "smoothed": smoothed_probmetrics(probs, labels, test_probs),
                "`auto`": fit.apply(probs=test_probs),
            }
            # The rivals' zeros would make a mean infinite.
            scores = {key: nll(p.clip(1e-15), test_labels) for key, p in repaired.items()}
            records.append({"kind": kind, "Table": task, "Model": model, "seed": seed, **scores})
            chosen[fit.method] += 1
    print("auto chose", dict(chosen))
    results, names = pd.DataFrame(records), list(scores)

    def summary(label, part):
        row = {"Cases": label} | {name: f"{part[name].mean():.3f}" for name in names}
        for rival, title in [("probmetrics", "W/D/L"), ("smoothed", "W/D/L, smoothed")]:
            gain = part[rival] - part["`auto`"]
            counts = (gain > DRAW).sum(), (gain.abs() <= DRAW).sum(), (gain < -DRAW).sum()
            row[title] = "/".join(map(str, counts))
        return row

    parts = [*results.groupby("kind", sort=False), *results.groupby("Model", sort=False)]
    setting = f"{results.Table.nunique()} tasks, five models and seeds {SEEDS}; {versions()}"
    rows = [summary(*part) for part in [*parts, ("**all**", results)]]
    save_table("repair-tabular", rows, setting=setting)
    rows = [
        {"Table": task, "Model": model}
        | {name: ", ".join(f"{score:.3f}" for score in part[name]) for name in names[1:]}
        for (task, model), part in results.groupby(["Table", "Model"], sort=False)
    ]
    save_table("repair-tabular-cases", rows, setting=f"the test NLL for each of seeds {SEEDS}")


def calibrated(n_rows=150, n_samples=100):
    rows = []
    for n_classes in (2, 10, 26):
        rng, lost, untouched = np.random.default_rng(n_classes), [], 0
        for _ in range(n_samples):
            logits, labels = simulate(n_rows, n_classes, rng)
            test_logits, test_labels = simulate(3000, n_classes, rng)
            probs, test_probs = (softmax(z.astype(float), axis=1) for z in (logits, test_logits))
            fit = fit_calibrator(logits, labels)
            untouched += fit.method == "none"
            repaired = {
                "Temperature": fit_temperature(logits, labels).apply(test_logits),
                "probmetrics": probmetrics(probs, labels).predict_proba(test_probs),
                "`auto`": fit.apply(test_logits),
            }
            before = nll(test_probs, test_labels)
            lost.append({key: nll(p, test_labels) - before for key, p in repaired.items()})
        means = {key: f"{mean:.4f}" for key, mean in pd.DataFrame(lost).mean().items()}
        rows.append(
            {"Classes": str(n_classes), **means, "Left alone": f"{untouched / n_samples:.0%}"}
        )
    setting = f"{n_samples} simulated samples of {n_rows} rows; {versions()}"
    save_table("repair-calibrated", rows, setting=setting)


class Sample(NamedTuple):
    """Rows of a calibrated model, of which ``pick(right, labels, rng)`` gives the fitting rows."""

    n_rows: int
    n_classes: int
    spread: float
    pick: Callable = lambda right, labels, rng: slice(None)
    seeds: int = 60


def with_mistakes(most):
    return lambda right, labels, rng: right | ((~right).cumsum() <= most)


def with_classes(count):
    return lambda right, labels, rng: labels < count


def copied(times):
    return lambda right, labels, rng: np.arange(len(labels)).repeat(times)


def drawn(size):
    return lambda right, labels, rng: rng.integers(len(labels), size=size)


SAMPLES = {
    "150 ordinary rows of 10 classes": Sample(150, 10, 3),
    "Those rows, each copied five times": Sample(150, 10, 3, copied(5)),
    "A bootstrap sample of those rows": Sample(150, 10, 3, drawn(150)),
    "1,500 draws from those rows": Sample(150, 10, 3, drawn(1500)),
    "Those rows, without their mistakes": Sample(150, 10, 3, with_mistakes(0)),
    "Those rows, with one mistake left": Sample(150, 10, 3, with_mistakes(1)),
    "Those rows, with three mistakes left": Sample(150, 10, 3, with_mistakes(3)),
    "Those rows, with six mistakes left": Sample(150, 10, 3, with_mistakes(6)),
    "100 rows of 2 classes, 97% accurate": Sample(100, 2, 14),
    "100 rows of 10 classes, 97% accurate": Sample(100, 10, 38),
    "300 rows of 2 classes, 97% accurate": Sample(300, 2, 14),
    "About 500 rows from one of 2 classes": Sample(1000, 2, 3, with_classes(1)),
    "About 500 rows from five of 10 classes": Sample(1000, 10, 3, with_classes(5)),
    "About 50 rows from five of 10 classes": Sample(100, 10, 3, with_classes(5)),
    "1,000 rows of 1,000 classes": Sample(1000, 1000, 5, seeds=5),
    "About 1,000 rows from half of 1,000 classes": Sample(2000, 1000, 5, with_classes(500), 5),
}


def harm():
    rows = []
    for title, (n_rows, n_classes, spread, pick, seeds) in SAMPLES.items():
        n_new = min(20_000, 5_000_000 // n_classes)
        new, new_labels = simulate(n_new, n_classes, np.random.default_rng(10**6), spread)
        before = nll(softmax(new.astype(float), axis=1), new_labels)
        changes = {method: [] for method in ("auto", "temperature", "gaps+classes")}
        for rng in map(np.random.default_rng, range(seeds)):
            logits, labels = simulate(n_rows, n_classes, rng, spread)
            kept = pick(logits.argmax(axis=1) == labels, labels, rng)
            for method, found in changes.items():
                fit = fit_calibrator(logits[kept], labels[kept], method=method)
                found.append(100 * (nll(fit.apply(new), new_labels) / before - 1))
        rows.append(
            {"The fitting rows": title}
            | {f"`{m}`": f"{np.mean(x):z.1f} / {max(x):z.1f}" for m, x in changes.items()}
            | {"`auto` over 25%": f"{sum(x > 25 for x in changes['auto'])} of {seeds}"}
        )
    save_table("repair-harm", rows, setting="simulated logits")


def speed():
    rng = np.random.default_rng(0)
    true, labels = simulate(25_000, 1_000, rng, spread=6.0)
    # Too long a lead and a shifted prior, so that the choice falls on the slowest repair.
    lead = (true - np.partition(true, -2, axis=1)[:, [-2]]).clip(0)
    large = true + lead / 2 + rng.standard_normal(1_000, dtype=np.float32) / 2
    rows = timings(*published("cifar100_resnet50")[:2], "sms", rounds=5)
    rows += timings(large, labels, "svs", rounds=2)
    save_table("repair-speed", rows, setting=f"one thread; {versions()}")


def timings(logits, labels, rival, rounds):
    probs = softmax(logits, axis=1)
    jobs = {
        "`fit_temperature`": lambda: fit_temperature(logits, labels),
        "scikit-learn's temperature": lambda: scikit_learn(probs, labels),
        rival.upper(): lambda: probmetrics(probs, labels, rival),
        "`gaps+classes`": lambda: fit_calibrator(logits, labels, method="gaps+classes"),
        "`auto`": lambda: fit_calibrator(logits, labels),
    }
    seconds = median_seconds(jobs, least=rounds)
    tracemalloc.start()
    print("auto chose", jobs["`auto`"]().method)
    memory = {"`auto`": f"{tracemalloc.get_traced_memory()[1] / logits.nbytes:.1f}"}
    tracemalloc.stop()
    return [
        {
            "Logits": "{:,} × {:,}".format(*logits.shape),
            "Fit": name,
            "Seconds": f"{time:.3g}",
            "Temperature fits": f"{time / seconds['`fit_temperature`']:.0f}",
            "Extra memory, in copies": memory.get(name, ""),
        }
        for name, time in seconds.items()
    ]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (networks, tabular, calibrated, harm, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    warnings.simplefilter("ignore", FutureWarning)  # from probmetrics' calls to other libraries
    parts[parser.parse_args().part]()
