"""False alarms, coverage and power under sampling weights.

Each design samples from a population whose true values are known exactly. Run from the root of the
repository as ``python benchmarks/weights.py``; it is seeded, and takes about seven minutes.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from cpc import metrics, stats
from cpc._arrays import Floats, Integers
from cpc._sampling import Interval
from cpc.metrics._recalibration import risk_curve
from cpc.metrics._scores import brier_table, mean_score, nll_table
from cpc.stats._counts import Event, least_likely, proportion

RESULTS = Path(__file__).parent / "results"
KINDS = 20_000  # of people in a population
SIZE = 10  # of a cluster


@dataclass(frozen=True)
class Design:
    """``weight`` gives a table of weights, by kind of person and label, from the true chances."""

    name: str
    rows: int
    offsets: tuple[float, ...]  # of the classes' logits
    weight: Callable[[Floats, Floats], Floats]  # also of a standard normal number for each kind
    spread: float = 1.0
    clustered: bool = False
    ignore_weights: bool = False


def by_label(truth: Floats, noise: Floats) -> Floats:
    return np.broadcast_to(truth.mean(axis=0), truth.shape)  # as many rows of each class


def by_person(truth: Floats, noise: Floats) -> Floats:
    return np.exp(noise) * np.ones_like(truth)


def by_risk(truth: Floats, noise: Floats) -> Floats:
    return np.where(truth[:, 1:] < np.quantile(truth[:, 1], 0.9), 30.0, 1.0) * np.ones_like(truth)


def by_both(truth: Floats, noise: Floats) -> Floats:
    return np.where(noise > 0, [10.0, 1.0], [3.0, 2.0]) * np.exp(noise / 2)


DESIGNS = [
    Design("Equal weights, for comparison", 300, (0, -1), lambda truth, _: np.ones_like(truth)),
    Design("Case-control, 1% events", 200, (0, -5.5), by_label),
    Design("Case-control, 1% events", 2_000, (0, -5.5), by_label),
    Design("Case-control, AUC 0.95", 1_000, (0, -6), by_label, spread=2.0),
    Design("Survey", 300, (0, -1), by_person),
    Design("Survey", 3_000, (0, -1), by_person),
    Design("Survey, 1% events", 2_000, (0, -5.5), by_person),
    Design("Low risks thinned 30-fold", 1_000, (0, -5.5), by_risk),
    Design("Weights by label and person", 1_000, (0, -3), by_both),
    Design("Three classes, sampled by choice", 900, (0, -2, -4), by_label),
    Design("Survey in clusters of 10", 1_000, (0, -1), by_person, clustered=True),
    Design("Case-control, weights ignored", 200, (0, -5.5), by_label, ignore_weights=True),
]


class Population:
    """Kinds of people, the true model, and models that are wrong in known ways."""

    def __init__(self, design: Design) -> None:
        rng, n_classes = np.random.default_rng(0), len(design.offsets)
        shape = (KINDS // 2, n_classes)
        logits = np.tile(design.offsets + design.spread * rng.normal(size=shape), (2, 1))
        errors = 0.4 * rng.normal(size=shape)
        errors = np.vstack([errors, -errors])  # so that the twins below are exactly as good
        self.design, self.truth = design, softmax(logits, axis=1)
        self.twins = softmax(logits + errors, axis=1), softmax(logits - errors, axis=1)
        self.inflated = softmax(logits + np.log(2) * (np.arange(n_classes) == 1), axis=1)
        self.weights = design.weight(self.truth, np.tile(rng.normal(size=(KINDS // 2, 1)), (2, 1)))
        chances = (self.truth / self.weights).ravel()
        self.cumulative = chances.cumsum() / chances.sum()

        kinds, labels = np.divmod(np.arange(self.truth.size), n_classes)
        mass = self.truth.ravel() / KINDS
        self.ece = metrics.ece(self.inflated[kinds], labels, sample_weight=mass)
        self.auc = metrics.risk_summary(self.truth[kinds, 1], labels == 1, sample_weight=mass).auc
        self.nll = mass @ -np.log(self.truth).ravel()
        self.brier = 1 - np.square(self.truth).sum(axis=1).mean()

    def sample(
        self, rng: np.random.Generator
    ) -> tuple[Integers, Integers, Integers | None, Floats | None]:
        """Each row's kind, label, group and weight."""
        n_rows = self.design.rows
        if self.design.clustered:  # a cluster shares its weight, and half of its rows their luck
            kinds, groups = rng.integers(KINDS, size=n_rows), np.arange(n_rows) // SIZE
            own, shared, coin = rng.random((3, n_rows))
            labels = 1 * (np.where(coin < 0.5, own, shared[groups]) < self.truth[kinds, 1])
            return kinds, labels, groups, np.exp(0.7 * rng.normal(size=n_rows))[groups]
        drawn = np.searchsorted(self.cumulative, rng.random(n_rows))
        kinds, labels = np.divmod(drawn, self.truth.shape[1])
        weights = None if self.design.ignore_weights else self.weights[kinds, labels]
        return kinds, labels, None, weights


def one_sample(people: Population, seed: int) -> dict[tuple[str, str], bool]:
    """What went wrong, or was found, by table and column."""
    kinds, labels, groups, weights = people.sample(np.random.default_rng(seed))
    truth, inflated, event = people.truth[kinds], people.inflated[kinds], labels == 1
    twins = people.twins[0][kinds], people.twins[1][kinds]

    def misses(found: Interval | metrics.ECEUncertainty | metrics.ECEDifference, x: float) -> bool:
        return not found.low <= x <= found.high

    outcomes, errors = {}, []
    for table, probs, pair in (("tests", truth, twins), ("power", inflated, (truth, inflated))):
        errors.append(
            metrics.ece_uncertainty(
                probs, labels, groups=groups, sample_weight=weights, n_draws=499, seed=seed
            )
        )
        total, part = least_likely([Event("", probs[:, 1], event, groups, weights)], 1)
        paired = stats.paired_test(*pair, labels, groups=groups, sample_weight=weights)
        pvalues = errors[-1].pvalue, total.pvalue, part.pvalue, paired.pvalue
        for name, pvalue in zip(("ECE", "Total", "Ranges", "Paired"), pvalues, strict=True):
            outcomes[table, name] = pvalue <= 0.05
    risk = metrics.risk_summary(truth[:, 1], event, groups=groups, sample_weight=weights)
    difference = metrics.ece_difference(
        truth, inflated, labels, groups=groups, sample_weight=weights, n_draws=499, seed=seed
    )
    middle, _, low, high = (
        x[seed % len(x)] for x in risk_curve(truth[:, 1], event, groups, weights)
    )
    missed = {
        "NLL": misses(mean_score(nll_table, truth, labels, groups, weights=weights), people.nll),
        "Brier": misses(
            mean_score(brier_table, truth, labels, groups, weights=weights), people.brier
        ),
        "Rate": misses(proportion(event, groups, weights, truth[:, 1]), people.truth[:, 1].mean()),
        "ECE": misses(errors[1], people.ece),
        "ECE difference": misses(difference, people.ece),
        "Slope": misses(risk.slope, 1),
        "Intercept": misses(risk.intercept, 0),
        "AUC": misses(risk.auc, people.auc.value),
        "Band": not low <= middle <= high,
    }
    return outcomes | {("intervals", name): value for name, value in missed.items()}


def rates(design: Design, runs: int) -> dict[tuple[str, str], float]:
    people = Population(design)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of too few events
        samples = [one_sample(people, seed) for seed in range(runs)]
    return {key: float(np.mean([sample[key] for sample in samples])) for key in samples[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--out", type=Path, default=RESULTS)
    options = parser.parse_args()
    tables: dict[str, list[dict[str, str]]] = defaultdict(list)
    for design in DESIGNS:
        found = rates(design, options.runs)
        for table in ("tests", "intervals", "power"):
            cells = {name: f"{rate:.1%}" for (kind, name), rate in found.items() if kind == table}
            title = {"Design": f"{design.name}; {design.rows:,} rows"}
            if table == "intervals":  # too wide for one table
                risk = {name: cells.pop(name) for name in ("Slope", "Intercept", "AUC", "Band")}
                tables["risk"].append(title | risk)
            tables[table].append(title | cells)
    for table, rows in tables.items():
        lines = [list(rows[0]), ["---"] + ["--:"] * (len(rows[0]) - 1), *(r.values() for r in rows)]
        text = "".join(f"| {' | '.join(row)} |\n" for row in lines)
        text += f"\n{options.runs:,} samples of each design, from `python benchmarks/weights.py`.\n"
        (options.out / f"weights_{table}.md").write_text(text, encoding="utf-8")
        print(text)


if __name__ == "__main__":
    main()
