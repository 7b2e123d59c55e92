import math

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, brier_score_loss, log_loss

from cpc.metrics import accuracy, aurc, brier, brier_decomposition, nll


def test_scores_agree_with_scikit_learn(simulate):
    probs, labels = simulate(4_000, 40)
    assert accuracy(probs, labels) == accuracy_score(labels, probs.argmax(axis=1))
    assert nll(probs, labels) == pytest.approx(log_loss(labels, probs))
    assert brier(probs, labels) == pytest.approx(brier_score_loss(labels, probs))


def test_brier_is_not_halved_for_two_classes():
    positive = np.array([0.25, 0.25, 0.75, 0.75])
    assert brier(np.column_stack([1 - positive, positive]), [0, 0, 1, 1]) == 0.125


@pytest.mark.filterwarnings("error")
def test_nll_clips_nothing():
    assert nll([[1.0, 0.0]], [1]) == math.inf
    assert nll([[1.0, 1e-300]], [1]) == pytest.approx(300 * math.log(10))
    assert nll([[1.0, 0.0]], [0]) == 0


def test_decomposition_leaves_no_remainder_when_each_bin_has_one_forecast(awkward):
    for parts, total, labels, _ in awkward:
        result = brier_decomposition(parts / total, labels, bins=200)
        assert result.within_bins == pytest.approx(0, abs=1e-12)


def test_decomposition_matches_its_definition(simulate):
    probs, labels = simulate()
    reliability = resolution = uncertainty = within = 0
    for i, column in enumerate(probs.T):
        hits, index = labels == i, np.ceil(column * 10)
        uncertainty += hits.var()
        for members in (index == m for m in np.unique(index)):
            p, y = column[members], hits[members]
            reliability += members.mean() * (p.mean() - y.mean()) ** 2
            resolution += members.mean() * (y.mean() - hits.mean()) ** 2
            within += members.mean() * (p.var() - 2 * np.mean((p - p.mean()) * (y - y.mean())))
    result = brier_decomposition(probs, labels, bins=10)
    found = result.reliability, result.resolution, result.uncertainty, result.within_bins
    assert found == pytest.approx((reliability, resolution, uncertainty, within))
    assert result.brier == brier(probs, labels)


def test_the_area_under_the_risk_coverage_curve(simulate):
    probs, labels = simulate()
    wrong = (probs.argmax(axis=1) != labels)[np.argsort(-probs.max(axis=1))]
    assert aurc(probs, labels) == pytest.approx(np.mean(wrong.cumsum() / np.arange(1, 501)))
    tied = [[0.9, 0.1]] * 2 + [[0.6, 0.4]] * 2
    assert aurc(tied, [0, 1, 1, 1]) == aurc(tied, [1, 0, 1, 1]) == (1 / 2 + 3 / 4) / 2
