import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from cpc.stats._counts import Event, least_likely, proportion


def by_class(probs, labels, groups=None):
    classes = range(probs.shape[1] == 2, probs.shape[1])
    events = (Event(str(i), probs[:, i], labels == i, groups) for i in classes)
    return least_likely(events, len(classes))


@pytest.mark.parametrize("right", [0, 7, 20])
def test_a_proportion_has_wilsons_interval(right):
    found = proportion(np.arange(20) < right, None)
    wilson = stats.binomtest(right, 20).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(wilson), abs=1e-12)


@pytest.mark.parametrize("right", [0, 11])
def test_copies_within_a_group_add_no_precision(right):
    outcomes = np.arange(30) < right
    copied = proportion(np.repeat(outcomes, 7), np.repeat(np.arange(30), 7))
    assert copied.high == pytest.approx(proportion(outcomes, None).high, abs=0.015)


def binomial(seen, rows, chance):
    return 2 * min(stats.binom.cdf(seen, rows, chance), stats.binom.sf(seen - 1, rows, chance))


@pytest.mark.parametrize("copies", [1, 6])
@pytest.mark.parametrize("seen", [0, 25, 55])
def test_a_total_is_binomial_when_all_rows_are_alike(seen, copies):
    source = np.repeat(np.arange(200), copies)
    event = Event("a", np.full(len(source), 0.2), source < seen, source if copies > 1 else None)
    total, _ = least_likely([event], 1)
    assert (total.observed, total.expected) == pytest.approx((seen * copies, 40 * copies))
    assert total.pvalue == pytest.approx(binomial(seen, 200, 0.2), rel=1e-6)


@pytest.mark.parametrize("scale", [1, 0.01])
def test_the_faulty_range_is_found_at_any_scale_of_risk(scale):
    rows = int(1000 / scale)
    chances = np.repeat([0.1 * scale, 0.3 * scale], rows)
    happened = np.concatenate([np.arange(rows) < 160, np.arange(rows) < 240])
    total, part = least_likely([Event("a", chances, happened, None)], 1)
    assert total.pvalue > 0.9
    assert (part.rows, part.observed, part.low, part.high) == (rows, 160, *[0.1 * scale] * 2)
    assert part.pvalue == pytest.approx(2 * binomial(160, rows, 0.1 * scale), rel=1e-4)


def test_the_order_of_the_rows_does_not_matter(simulate):
    model = simulate(500, sharpness=1.3)
    probs = model.probs.round(1)
    assert by_class(probs, model.labels) == by_class(probs[::-1], model.labels[::-1])


@pytest.mark.parametrize(
    ("rows", "classes", "spread", "copies"),
    [(400, 2, 1.5, 1), (300, 4, 4, 1), (200, 3, 40, 1), (100, 3, 1.5, 8)],
)
def test_a_calibrated_model_is_rarely_accused(simulate, rows, classes, spread, copies):
    alarms, source = [], np.repeat(np.arange(rows), copies)
    for seed in range(300):
        model = simulate(rows, classes, spread=spread, seed=seed)
        found = by_class(model.probs[source], model.labels[source], source if copies > 1 else None)
        alarms.append([count.pvalue <= 0.05 for count in found])
    assert np.mean(alarms, axis=0).max() <= 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / 300)


@pytest.mark.parametrize(("if_right", "if_wrong"), [(0.05, 0.5), (0.5, 0.03)])
def test_sampling_by_whether_the_model_was_right_raises_no_false_alarm(if_right, if_wrong):
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        logits = 2 * rng.normal(size=(3000, 6))
        labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        chance = np.where(logits.argmax(axis=1) == labels, if_right, if_wrong)
        kept = rng.random(3000) < chance
        probs, labels, weights = softmax(logits[kept], axis=1), labels[kept], 1 / chance[kept]
        events = (Event(str(i), probs[:, i], labels == i, None, weights) for i in range(6))
        alarms += least_likely(events, 6)[1].pvalue <= 0.05
    assert alarms <= 4
