import copy
import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from cpc.metrics import nll
from cpc.posthoc import Calibrator, fit_calibrator, fit_temperature

pytestmark = pytest.mark.filterwarnings("error")

REPAIRS = ["temperature", "gaps", "classes", "gaps+classes"]
FIXTURES = Path(__file__).parents[1] / "fixtures"
SAMPLES = [
    sample
    for version in (1, 2)
    for sample in json.loads((FIXTURES / f"calibrators-v{version}.json").read_text())
]


def simulate(n_rows, n_classes, seed=0):
    """Calibrated logits and their labels."""
    rng = np.random.default_rng(seed)
    logits = 2 * rng.standard_normal((n_rows, n_classes))
    return logits, draw(logits, rng)


def draw(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def log(probs):
    with np.errstate(divide="ignore"):
        return np.log(probs)


def votes(logits, n_voters=5):
    return log(np.random.default_rng(1).multinomial(n_voters, softmax(logits, axis=1)) / n_voters)


def two_columns(log_odds):
    return np.column_stack([np.zeros(len(log_odds)), log_odds])


def reloaded(fit):
    return Calibrator.from_dict(json.loads(json.dumps(fit.to_dict(), allow_nan=False)))


def plain_gap_features(logits):
    """How far each class lies below the top, split by slope: shape (N, C, slopes)."""
    knots = [0, 0.5, 1, 2, 3, 4.5, 6, np.inf]
    n_classes = logits.shape[1]
    features = np.zeros((*logits.shape, 7 + (n_classes - 2).bit_length()))
    for row, values in zip(features, logits, strict=True):
        order = np.argsort(-values)
        for k in range(n_classes - 1):
            gap, below = values[order[k]] - values[order[k + 1]], order[k + 1 :]
            if k == 0:
                row[below, :7] += np.diff(np.minimum(gap, knots))
            else:
                row[below, 7 + int(np.log2(k))] += gap
    return features


class TestRepairs:
    @pytest.mark.parametrize("scale", [1e-6, 3, 30, 1e6])
    def test_temperature_is_fit_temperature(self, scale):
        logits, labels = simulate(500, 5)
        logits *= scale
        probs = fit_calibrator(logits, labels, method="temperature").apply(logits)
        assert probs == pytest.approx(fit_temperature(logits, labels).apply(logits), abs=1e-9)

    @pytest.mark.parametrize("n_classes", [2, 3, 4, 9, 10])
    def test_gaps_minimise_the_plainly_written_loss(self, n_classes):
        logits, labels = simulate(400, n_classes)
        logits = np.sinh(logits / 2)
        features = plain_gap_features(logits / fit_temperature(logits, labels).temperature)

        def loss(slopes):
            log_probs = log_softmax(-features @ slopes, axis=1)
            return -log_probs[np.arange(400), labels].sum() + 2 * np.sum((slopes - 1) ** 2)

        n_slopes = features.shape[2]
        best = minimize(loss, np.ones(n_slopes), bounds=[(0.02, None)] * n_slopes).x
        probs = fit_calibrator(logits, labels, method="gaps").apply(logits)
        assert abs(best - 1).max() > 0.1
        assert probs == pytest.approx(softmax(-features @ best, axis=1), abs=0.003)

    @pytest.mark.parametrize("method", ["temperature", "gaps"])
    @pytest.mark.parametrize("distort", [np.round, votes])
    def test_order_and_ties_are_kept(self, method, distort):
        logits, labels = simulate(300, 7)
        fit = fit_calibrator(logits := distort(logits), labels, method=method)
        probs = fit.apply(logits)
        assert not fit.can_change_predictions
        assert np.array_equal(
            probs[:, None] > probs[..., None], logits[:, None] > logits[..., None]
        )

    @pytest.mark.parametrize(
        ("method", "shift"), [("auto", 3), *product(["classes", "gaps+classes"], [-2, 1, 5, 8])]
    )
    def test_a_rare_event_is_mended_as_by_platt_scaling(self, method, shift):
        rng = np.random.default_rng(0)
        true = rng.normal(-4, 1.5, 6000)
        labels, logits = rng.random(6000) < expit(true), two_columns(true + shift)
        fit = fit_calibrator(logits, labels, method=method)
        platt = LogisticRegression(C=1e9).fit(logits[:, 1:], labels).predict_proba(logits[:, 1:])
        probs = fit.apply(logits)
        assert fit.can_change_predictions
        assert probs[:, 1].sum() == pytest.approx(labels.sum(), rel=0.04)
        assert abs(probs - platt).mean() < 0.003

    @pytest.mark.parametrize(("n_rows", "n_classes"), [(3000, 5), (4000, 201)])
    def test_class_terms_mend_a_shifted_prior(self, n_rows, n_classes):
        true, labels = simulate(2 * n_rows, n_classes)
        logits = true + np.linspace(-2, 2, n_classes)
        probs = fit_calibrator(logits[::2], labels[::2], method="classes").apply(logits[1::2])
        before, best = (nll(softmax(z[1::2], axis=1), labels[1::2]) for z in (logits, true))
        assert nll(probs, labels[1::2]) - best < 0.2 * (before - best)

    def test_class_terms_learn_that_one_class_speaks_for_another(self):
        logits, _ = simulate(4000, 6)
        true = logits + 0.7 * np.roll(logits, 1, axis=1)
        labels = draw(true, np.random.default_rng(1))
        probs = fit_calibrator(logits[::2], labels[::2], method="classes").apply(logits[1::2])
        assert nll(probs, labels[1::2]) < nll(softmax(true[1::2], axis=1), labels[1::2]) + 0.03

    def test_isotonic_is_scikit_learns_short_of_0_and_1(self):
        logits, labels = simulate(500, 2)
        scores, new = (logits[:, 1] - logits[:, 0]).round(1), np.linspace(-12, 12, 301)
        expected = IsotonicRegression(out_of_bounds="clip").fit(scores, labels).predict(new)
        probs = fit_calibrator(two_columns(scores), labels, method="isotonic").apply(
            two_columns(new)
        )
        assert probs[:, 1] == pytest.approx(expected, abs=0.5 / 500)
        assert expected.min() == 0 < probs.min()

    @pytest.mark.parametrize("method", REPAIRS)
    def test_scale_and_row_offsets_do_not_matter(self, method):
        logits, labels = simulate(300, 4)
        moved = 1000 * logits + np.arange(300)[:, None]
        expected = fit_calibrator(logits, labels, method=method).apply(logits)
        probs = fit_calibrator(moved, labels, method=method).apply(moved)
        assert probs == pytest.approx(expected, abs=0.002)


class TestChoice:
    def test_a_calibrated_model_is_mostly_left_alone(self):
        fits = [fit_calibrator(*simulate(150, 10, seed)) for seed in range(10)]
        logits, labels = simulate(5000, 10, seed=99)
        loss = np.mean([nll(fit.apply(logits), labels) for fit in fits])
        assert loss < nll(softmax(logits, axis=1), labels) + 0.02
        untouched = [fit for fit in fits if fit.method == "none"]
        assert len(untouched) >= 7
        assert untouched[0].apply(logits) == pytest.approx(softmax(logits, axis=1))

    @pytest.mark.parametrize(
        ("method", "distort"),
        [
            ("temperature", lambda z: 3 * z),
            ("gaps", lambda z: z + 3 * (z - np.sort(z)[:, [-2]]).clip(0)),
            ("classes", lambda z: z + np.array([2, 0, 0, -1])),
        ],
    )
    def test_it_finds_the_fault_and_shows_its_scores(self, method, distort):
        logits, labels = simulate(2000, 4)
        fit = fit_calibrator(distort(logits), labels)
        assert fit.method == method
        assert list(fit.scores) == ["none", *REPAIRS]
        assert fit.scores["none"] == pytest.approx(nll(softmax(distort(logits), axis=1), labels))
        assert f"{fit.scores[method]:.4f}" in str(fit)

    def test_rows_of_one_group_do_not_vouch_for_each_other(self):
        logits, labels = simulate(60, 8)
        rows = np.repeat(np.arange(60), 20)
        alike = logits[rows] + np.random.default_rng(1).normal(0, 0.1, (1200, 8))
        assert "classes" in fit_calibrator(alike, labels[rows]).method
        assert fit_calibrator(alike, labels[rows], groups=rows.astype(str)).method == "none"

    def test_the_seed_draws_the_folds(self):
        first, again, other = (fit_calibrator(*simulate(100, 3), seed=s) for s in (1, 1, 2))
        assert first.to_dict() == again.to_dict()
        assert first.scores != other.scores


class TestZerosAndMasks:
    @pytest.mark.parametrize("method", ["auto", *REPAIRS])
    def test_zeros_that_came_true_are_lifted_to_their_rate(self, method):
        logits, labels = simulate(3000, 5)
        logits = votes(logits)
        fit = fit_calibrator(logits, labels, method=method)
        rate = np.isneginf(logits[np.arange(3000), labels]).mean()
        assert fit.apply(logits)[np.isneginf(logits)].sum() / 3000 == pytest.approx(rate, rel=0.15)
        assert "none" not in fit.scores

    @pytest.mark.parametrize("method", ["auto", "none", "isotonic", *REPAIRS])
    @pytest.mark.parametrize("had_zeros", [False, True])
    def test_the_first_zero_to_come_true_costs_a_finite_amount(self, method, had_zeros):
        logits, labels = simulate(200, 2)
        logits = log_softmax(logits, axis=1)
        if had_zeros:
            logits[:50] = log(np.eye(2)[labels[:50]])
        probs = reloaded(fit_calibrator(logits, labels, method=method)).apply(log([[1.0, 0.0]]))
        assert 1e-4 < probs[0, 1] < 0.1

    @pytest.mark.parametrize("method", ["auto", "none", *REPAIRS])
    def test_masks_stay_at_zero(self, method):
        logits, _ = simulate(2000, 6)
        rng = np.random.default_rng(1)
        logits[:, 1:][rng.random((2000, 5)) < 0.5] = -np.inf
        labels, true = draw(logits, rng), softmax(logits, axis=1)
        for given, masked in [(logits, None), (log(true), True)]:
            probs = reloaded(fit_calibrator(given, labels, method=method, masked=masked)).apply(
                given
            )
            assert np.array_equal(probs == 0, true == 0)
            assert abs(probs - true).mean() < 0.01
        assert fit_calibrator(logits, labels, method=method, masked=False).apply(logits).min() > 0

    @pytest.mark.parametrize("stand_in", [-700, -1e9, np.finfo("f4").min, np.finfo("f8").min])
    def test_a_huge_negative_number_is_as_good_as_a_zero(self, stand_in):
        logits, labels = simulate(500, 5)
        logits = votes(logits)
        expected = fit_calibrator(logits, labels, method="gaps").apply(logits)
        logits = np.maximum(logits, stand_in)
        probs = fit_calibrator(logits, labels, method="gaps").apply(logits)
        assert probs == pytest.approx(expected, abs=0.002)


def awkward(name, n_classes):
    logits, labels = simulate(50, n_classes)
    return {
        "two rows": (logits[:2], labels[:2]),
        "separable": (logits, logits.argmax(axis=1)),
        "always wrong": (100 * logits, logits.argmin(axis=1)),
        "one class seen": (logits, 0 * labels),
        "all equal": (0 * logits, labels),
        "constant rows": (np.tile(logits[0], (50, 1)), labels),
        "one-hot": (log(np.eye(n_classes)[logits.argmax(axis=1)]), labels),
        "one-hot and right": (log(np.eye(n_classes)[labels]), labels),
        "float16": (logits.astype(np.float16), labels),
        "bfloat16": (torch.tensor(logits, dtype=torch.bfloat16), torch.tensor(labels)),
        "huge": ((1e30 * logits).astype(np.float32), labels),
        "tiny": ((1e-30 * logits).astype(np.float32), labels),
    }[name]


@pytest.mark.parametrize("n_classes", [2, 30])
@pytest.mark.parametrize(
    "name",
    [
        *["two rows", "separable", "always wrong", "one class seen", "all equal", "constant rows"],
        *["one-hot", "one-hot and right", "float16", "bfloat16", "huge", "tiny"],
    ],
)
def test_awkward_rows_give_probabilities(name, n_classes):
    logits, labels = awkward(name, n_classes)
    for method in ["auto", "gaps+classes"]:
        fit = fit_calibrator(logits, labels, method=method)
        for rows in [logits, simulate(20, n_classes, seed=1)[0]]:
            probs = reloaded(fit).apply(rows)
            assert np.array_equal(probs, fit.apply(rows))
            assert probs.min() > 0
            assert probs.sum(axis=1) == pytest.approx(1, abs=1e-5)
        if fit.limited_by != "one class":
            assert nll(fit.apply(logits), labels) < np.log(n_classes) + 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda z, y: fit_calibrator(z, y, method="platt"), "one of .*got 'platt'"),
        (lambda z, y: fit_calibrator(z, y, method="isotonic"), "with 3 classes"),
        (lambda z, y: fit_calibrator(z, y, sample_weight=-y), "sample_weight row"),
        (lambda z, y: fit_calibrator(z, y, classes="ab"), "3 different names"),
        (lambda z, y: fit_calibrator(probs=z, labels=y), "not a probability"),
        (lambda z, y: fit_calibrator(z[:1], y[:1]), "one row"),
        (lambda z, y: fit_calibrator(z, y, groups=[1, 2]), "groups must have shape"),
        (lambda z, y: fit_calibrator(z * np.nan, y), "row 0 holds NaN"),
        (lambda z, y: fit_calibrator(votes(z, 1), y, masked=True), r"row \d+ is a masked class"),
        (lambda z, y: fit_calibrator(z, y, method="none").apply(z[:, :2]), "2 classes.* on 3"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(*simulate(30, 3))


def test_importing_does_not_wait_for_scipy():
    code = "import sys, cpc.posthoc; print('scipy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def places(value, path=()):
    """The path of everything inside a JSON value; of a list, only its last item."""
    keys = value if isinstance(value, dict) else [-1] if isinstance(value, list) else []
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["repair"]["method"])
class TestSavedRepairs:
    def test_it_gives_what_it_gave(self, sample):
        fit = Calibrator.from_dict(sample["repair"])
        assert fit.to_dict() == {"classes": None, **sample["repair"], "version": 2}
        assert fit.apply(log(sample["probs"])) == pytest.approx(np.array(sample["repaired"]))

    @pytest.mark.parametrize("damage", ["removed", "0.5", np.nan, np.inf, 10**101, [[]], {"a": 1}])
    def test_damage_anywhere_is_refused(self, sample, damage):
        for *path, key in places(sample["repair"]):
            saved = holder = copy.deepcopy(sample["repair"])
            for step in path:
                holder = holder[step]
            if damage == "0.5" and path == ["classes"]:
                continue
            if damage != "removed":
                holder[key] = damage
            elif path == ["scores"]:
                continue
            else:
                del holder[key]
            with pytest.raises(ValueError, match="saved repair"):
                Calibrator.from_dict(saved)

    @pytest.mark.parametrize("number", [0, -1, 1e-300, 9e99, -9e99])
    def test_any_number_is_refused_or_gives_probabilities(self, sample, number):
        for *path, key in places(sample["repair"]):
            saved = holder = copy.deepcopy(sample["repair"])
            for step in path:
                holder = holder[step]
            holder[key] = number
            try:
                fit = Calibrator.from_dict(saved)
            except ValueError:
                continue
            assert fit.apply(log(sample["probs"])).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("saved", "message"),
    [([], "not a saved"), ("repair.json", "not a saved"), ({"version": 3}, "version 3.*upgrade")],
)
def test_other_files_are_refused(saved, message):
    with pytest.raises(ValueError, match=message):
        Calibrator.from_dict(saved)
