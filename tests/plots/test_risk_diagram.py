import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest

from cpc.plots import risk_diagram


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def cohort(n_rows, centre, shift=0.0):
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(centre, 1.3, n_rows))
    return risk, rng.random(n_rows) < expit(logit(risk) + shift)


def band(ax):
    return ax.collections[-2].get_paths()[0].vertices[:, 1]


def test_the_curve_follows_the_true_rate():
    risk, observed = risk_diagram(*cohort(100_000, -0.5, 0.7)).lines[-1].get_data()
    assert observed == pytest.approx(expit(logit(risk) + 0.7), abs=0.03)


def test_a_rare_events_curve_reaches_the_risks_where_thresholds_lie():
    ax = risk_diagram(*cohort(40_000, -6))
    risk = ax.lines[-1].get_xdata()
    assert ax.get_xscale() == "symlog"
    assert np.count_nonzero(risk > 0.015) > 30
    assert risk.max() > 0.1


def test_weights_undo_case_control_sampling():
    risk, outcome = cohort(200_000, -3)
    kept = outcome | (np.arange(len(risk)) % 10 == 0)
    ax = risk_diagram(risk[kept], outcome[kept], sample_weight=np.where(outcome[kept], 1, 10))
    predicted, observed = ax.lines[-1].get_data()
    assert observed[10:-10] == pytest.approx(predicted[10:-10], rel=0.15)


@pytest.mark.parametrize(("risk", "events"), [(0.3, 20), (0.0, 0), (0.0, 3), (1.0, 80)])
def test_a_constant_risk_is_one_point_with_the_exact_interval(risk, events):
    ax = risk_diagram([risk] * 80, np.arange(80) < events)
    assert ax.lines[-1].get_xydata()[0] == pytest.approx([risk, events / 80])
    exact = binomtest(events, 80).proportion_ci()
    assert (band(ax).min(), band(ax).max()) == pytest.approx(tuple(exact), abs=1e-9)


def test_copies_in_a_group_do_not_narrow_the_band():
    outcome, groups = np.arange(300) < 90, np.arange(300).repeat(9)
    alone = np.ptp(band(risk_diagram([0.3] * 300, outcome)))
    copied = np.ptp(band(risk_diagram([0.3] * 2_700, outcome[groups], groups=groups)))
    assert copied == pytest.approx(alone, rel=0.02)


def test_two_models_share_one_diagonal_and_their_names_stay_text():
    ax = risk_diagram(*cohort(500, 0), label="$a$")
    risk_diagram(*cohort(500, -1), label="_b", ax=ax)
    assert len(ax.lines) == 3
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$a$", "_b"]
