"""One test on every pair of several models."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from cpc._arrays import Floats, check_probs
from cpc._printing import Printable
from cpc.stats._convex import convex_combination_test
from cpc.stats._inputs import Method, match_models
from cpc.stats._likelihood import kl_divergence_test, log_ratio_test
from cpc.stats._paired import paired_test
from cpc.stats._result import HypothesisTest, format_pvalue

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Comparison(Printable):
    """A test's results for all ordered pairs of models.

    Attributes
    ----------
    names : tuple of str
        The models, in the order given.
    results : mapping
        The test of each ``(reference, model)`` pair of names, with its uncorrected p-value.
    pvalues : mapping
        The p-value of each pair, after any correction.
    correction : str or None
        The correction for multiple testing.
    """

    names: tuple[str, ...]
    results: Mapping[tuple[str, str], HypothesisTest]
    pvalues: Mapping[tuple[str, str], float]
    correction: str | None

    def to_frame(
        self, field: Literal["pvalue", "statistic", "weight"] = "pvalue"
    ) -> "pd.DataFrame":
        """Tabulate one number, with references down, models across and NaN on the diagonal."""
        import pandas as pd

        if field not in ("pvalue", "statistic", "weight"):
            raise ValueError(f"field is {field!r}; use 'pvalue', 'statistic' or 'weight'")
        values = self.pvalues
        if field != "pvalue":
            values = {pair: getattr(result, field) for pair, result in self.results.items()}
        return pd.DataFrame(
            [[values.get((row, column), np.nan) for column in self.names] for row in self.names],
            index=pd.Index(self.names, name="reference"),
            columns=pd.Index(self.names, name="model"),
        )

    def __repr__(self) -> str:
        first = next(iter(self.results.values()))
        title = f"{first.name}: p-values"
        if self.correction:
            title += " after Holm's correction"
        if first.method == "descriptive":
            title += " (separation only; no label is read)"
        cells = {pair: format_pvalue(pvalue) for pair, pvalue in self.pvalues.items()}
        table = [["reference \\ model", *map(str, self.names)]]
        table += [[str(r), *(cells.get((r, m), "-") for m in self.names)] for r in self.names]
        left, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = ["  ".join([row[0].ljust(left), *map(str.rjust, row[1:], widths)]) for row in table]
        cautions = dict.fromkeys(c for result in self.results.values() for c in result.cautions)
        return "\n".join([title, *lines, *(f"Caution: {caution}" for caution in cautions)])


def compare_models(
    models: Mapping[str, ArrayLike],
    labels: ArrayLike | None = None,
    *,
    test: Literal["paired", "log-ratio", "convex", "kl"] = "paired",
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    correction: Literal["holm"] | None = None,
    method: Method = "auto",
    n_draws: int = 9999,
    seed: int = 0,
) -> Comparison:
    """Run one test on every ordered pair of models.

    Parameters
    ----------
    models : mapping
        Each model's predictions, of shape (N, C), by name.
    labels : array_like, shape (N,)
        As for :func:`true_model_test`. Leave them out for ``test="kl"``, which reads none.
    test : {"paired", "log-ratio", "convex", "kl"}
        The test to run.
    correction : {"holm"}, optional
        Adjust the p-values by the method of Holm (1979), so that 5% bounds the chance of any
        false rejection in the table. The paired test is symmetric, so each of its pairs counts
        once; in the others each direction counts.
    sample_weight : array_like, shape (N,), optional
        Sampling weights, which only the paired test can take.
    groups, method, n_draws, seed
        As for :func:`true_model_test`. The last three concern the log-ratio and convex tests.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> guesses = {"coin": [0.5, 0.5], "near": [0.6, 0.4], "true": [0.7, 0.3]}
    >>> models = {name: [guess] * 200 for name, guess in guesses.items()}
    >>> print(compare_models(models, [0] * 140 + [1] * 60, correction="holm"))
    Paired test: p-values after Holm's correction
    reference \\ model     coin     near    true
    coin                     -  <0.0001  0.0063
    near               <0.0001        -  0.1339
    true                0.0063   0.1339       -
    """
    if not isinstance(models, Mapping):
        raise TypeError(f"models is a {type(models).__name__}; give a dict of predictions by name")
    if len(models) < 2:
        raise ValueError(f"models holds {list(models)}; give at least two to compare")
    if correction not in (None, "holm"):
        raise ValueError(f"correction is {correction!r}; use 'holm' or None")
    if test in ("paired", "kl") and method not in ("auto", "asymptotic"):
        raise ValueError(f"method is {method!r}, which test={test!r} does not have; leave it out")
    if test != "paired" and sample_weight is not None:
        raise ValueError(f"test={test!r} has no form for sample_weight; use test='paired'")

    run: Callable[..., HypothesisTest]
    if test == "kl":
        for name, value in (("labels", labels), ("groups", groups), ("correction", correction)):
            if value is not None:
                raise ValueError(
                    f"test='kl' only measures separation and has no use for {name}; leave that "
                    "out, or use test='log-ratio'"
                )
        run = kl_divergence_test
    elif test not in ("paired", "log-ratio", "convex"):
        raise ValueError(f"test is {test!r}; use 'paired', 'log-ratio', 'convex' or 'kl'")
    elif labels is None:
        raise ValueError(f"labels is missing; test={test!r} needs the observed classes")
    elif test == "paired":
        run = partial(paired_test, groups=groups, sample_weight=sample_weight)
    else:
        function = log_ratio_test if test == "log-ratio" else convex_combination_test
        run = partial(function, groups=groups, method=method, n_draws=n_draws, seed=seed)

    given = {f"models[{name!r}]": values for name, values in models.items()}
    *matrices, targets = match_models(given, labels, groups=groups, sample_weight=sample_weight)
    probs = dict(zip(models, map(check_probs, matrices, given), strict=True))
    observed = [] if targets is None else [targets]
    results = {}
    for reference, model in itertools.permutations(probs, 2):
        try:
            results[reference, model] = run(probs[reference], probs[model], *observed)
        except ValueError as error:
            raise ValueError(f"with reference {reference!r} and model {model!r}: {error}") from None

    pvalues = {pair: result.pvalue for pair, result in results.items()}
    if correction:
        family = list(itertools.combinations(probs, 2) if test == "paired" else results)
        adjusted = _holm(np.array([pvalues[pair] for pair in family]))
        for (reference, model), pvalue in zip(family, adjusted.tolist(), strict=True):
            pvalues[reference, model] = pvalue
            if test == "paired":
                pvalues[model, reference] = pvalue
    return Comparison(tuple(probs), results, pvalues, correction)


def _holm(pvalues: Floats) -> Floats:
    """Holm's step-down adjustment. NaN sorts last, so it counts as a test and stays NaN."""
    order = np.argsort(pvalues)
    adjusted = np.empty_like(pvalues)
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)
