"""How each bin's share of the ECE varies from one test set to the next."""

from collections.abc import Sequence

import numpy as np

from cpc._arrays import Booleans, Floats, Integers
from cpc._sampling import clustered_variance, deviations, effective_groups, rows_per_event
from cpc._weighted_counts import outcome_terms
from cpc.metrics._bins import Bins, width_index

# A bin without mistakes shows no variance, yet may hide some. Like Agresti and Coull's interval
# for a proportion, we allow for a few rows that were not seen.
_UNSEEN_ROWS = 4
# Fewer independent events than this do not show how far the rows of a group move together.
_FEW_EVENTS = 10


def noise_floor(sums: Bins, variance: Floats, units: Floats) -> float:
    """The mean ECE under calibration, from de Moivre's E|K - E K| for each bin's number correct.

    K is taken as a binomial with the right mean and variance, which is exact for equal
    confidences and, unlike a Gaussian, still good for a bin that expects less than one mistake.
    ``units`` is the typical weight of a surprise in each bin, and K counts in those.
    """
    from scipy.special import betaln

    rare = np.minimum(sums.confidence, sums.count - sums.confidence).clip(0)  # the rarer outcome
    rate = np.clip(1 - variance / np.maximum(rare, 1e-300), 1e-7, 1 - 1e-7)
    rare = rare / units
    k = np.floor(rare) + 1
    rest = np.maximum(rare / rate - k + 1, 1e-300)
    deviation = 2 * np.exp(k * np.log(rate) + rest * np.log1p(-rate) - betaln(k, rest))
    return float((units * deviation)[rare > 0].sum() / sums.count.sum())


class Residuals:
    """One model's rows: correct - confidence, times weights that average 1, and their bins."""

    def __init__(
        self,
        confidence: Floats,
        correct: Booleans,
        weights: Floats | None,
        bins: int,
        groups: Integers | None,
    ):
        self.confidence = confidence.astype(np.float64, copy=False)
        gaps = correct - self.confidence
        self.weights, self.values = weights, gaps if weights is None else weights * gaps
        self.bins, self.index = bins, width_index(confidence, bins)
        self.sums = Bins.of(confidence, correct, weights, bins)
        #: Each bin's correct rows beyond those promised. N times the ECE is their absolute sum.
        self.surplus = self.sums.correct - self.sums.confidence
        spread, self.units = self.confidence * (1 - self.confidence), np.ones(bins)
        if weights is not None:
            terms = outcome_terms(self.confidence, correct, weights, residuals=True)
            totals, squares = (np.bincount(self.index, x.sum(axis=0), bins) for x in terms[2:])
            np.divide(2 * squares, totals, out=self.units, where=totals > 0)
            spread *= weights
        variance = np.bincount(self.index, spread, bins).astype(float)
        self.floor = noise_floor(self.sums, variance, self.units)
        #: That of each surplus, if the model is calibrated and the rows are independent.
        self.calibrated_variance = variance * self.units
        unit = float(np.average(self.units, weights=self.sums.count))
        clump = rows_per_event(deviations(gaps, weights), groups, unit)
        events = min(correct.sum(), (~correct).sum(), (abs(gaps) >= 0.5).sum()) / clump
        #: The rows that an unseen event may take with it; 0 where enough events were seen.
        self.clump = clump if events < _FEW_EVENTS else 0.0


def covariance(models: Sequence[Residuals], groups: Integers | None) -> Floats:
    """The cluster-robust covariance of the models' surpluses, laid end to end."""
    from scipy.sparse import csr_array, hstack

    n_rows, bins = len(models[0].values), models[0].bins
    starts = np.arange(n_rows + 1)
    columns = [csr_array((each.values, each.index, starts), (n_rows, bins)) for each in models]
    # Centring the columns would make them dense, so the weights go along to do it after.
    weights = np.ones(n_rows) if models[0].weights is None else models[0].weights
    uncentred = clustered_variance(
        hstack([*columns, csr_array(weights[:, None])]), groups
    ).toarray()
    mean = np.concatenate([each.surplus for each in models]) / n_rows
    half_centred = uncentred[:-1] - np.outer(mean, uncentred[-1])
    centred = half_centred[:, :-1] - np.outer(half_centred[:, -1], mean)
    units = n_rows if groups is None else groups.max() + 1
    return np.asarray(centred * units / max(units - 1, 1))


def gaussian(cov: Floats, n_draws: int, rng: np.random.Generator) -> Floats:
    """Draws of shape (n_draws, len(cov)); negative eigenvalues count as 0."""
    used = np.flatnonzero(np.diag(cov) > 0)
    values, vectors = np.linalg.eigh(cov[np.ix_(used, used)])
    # The symmetric root is continuous in cov, so reordering the rows leaves the draws alone.
    root = (vectors * np.sqrt(values.clip(0))) @ vectors.T
    noise = np.zeros((n_draws, len(cov)))
    noise[:, used] = rng.standard_normal((n_draws, len(used))) @ root
    return noise


def student_factor(groups: Integers | None, n_draws: int, rng: np.random.Generator) -> Floats:
    """Factors, shape (n_draws, 1), that make Gaussian noise Student's t when groups are few."""
    if groups is None:
        return np.ones((n_draws, 1))
    freedom = max(effective_groups(groups) - 1, 1)
    return np.sqrt(freedom / rng.chisquare(freedom, (n_draws, 1)))


def unseen_variance(model: Residuals, cov: Floats) -> Floats:
    """What to add to each bin's observed variance, which is too small after a lucky sample."""
    observed = np.bincount(model.index, model.values**2, model.bins)
    design_effect = max(1.0, model.clump, np.trace(cov) / observed.sum() if observed.any() else 0)
    shortfall = (model.calibrated_variance - observed).clip(0)
    share = model.units**2 * model.sums.count / len(model.index)
    return np.asarray(design_effect * (shortfall + _UNSEEN_ROWS * design_effect * share))


def calibrated_totals(model: Residuals, n_draws: int, rng: np.random.Generator) -> Floats:
    """N times the ECE when each row is correct with its stated confidence, independently.

    Rows whose confidences lie within 0.02 are drawn as one binomial, so the cost is free of N.
    """
    parts = -(-50 // model.bins)
    within = (model.confidence * model.bins - model.index) * parts
    cells = model.index * parts + within.astype(np.int64).clip(0, parts - 1)
    count = np.bincount(cells, minlength=model.bins * parts).reshape(-1, parts)
    promised = np.bincount(cells, model.confidence, model.bins * parts).reshape(-1, parts)
    totals = np.zeros(n_draws)
    for sizes, means in zip(count, promised, strict=True):
        drawn = sum(rng.binomial(n, m / n, n_draws) for n, m in zip(sizes, means, strict=True) if n)
        totals += np.abs(drawn - means.sum())
    return totals
