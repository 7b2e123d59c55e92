"""Each key against another route to it, from the numbers that its question shows."""

import itertools
import math
import string
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import yaml
from scipy import optimize, stats
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss

import cpc
from book.tools.problems import numbers
from book.tools.sources import KIT

PROBLEMS = {
    name: problem
    for path in sorted((KIT / "problems").glob("*.yml"))
    for name, problem in yaml.safe_load(path.read_bytes()).items()
}
ZERO = torch.tensor([0])


def fields(text):
    parts = string.Formatter().parse(text)
    return {field.partition("[")[0] for _, field, _, _ in parts if field}


def table(risks, rows, events):
    """Two-class probabilities and their labels, from counts."""
    risk = np.repeat(risks, rows)
    labels = np.concatenate([np.arange(n) < k for n, k in zip(rows, events, strict=True)])
    return np.column_stack([1 - risk, risk]), labels.astype(int)


def log(probs):
    return torch.tensor(np.log([probs]))


def argmin(function, low=1e-6, high=1 - 1e-6):
    return optimize.minimize_scalar(function, bounds=(low, high), options={"xatol": 1e-9}).x


def ece(q):
    probs, labels = table(q.confidence, q.rows, q.right)
    return {
        "ece": cpc.metrics.ece(probs, labels),
        "one_bin": cpc.metrics.ece(probs, labels, bins=1),
    }


def floor(q):
    def exact(factor):
        rows = np.rint(factor * q.rows)
        misses = [
            (stats.binom(n, c), np.arange(n + 1)) for n, c in zip(rows, q.confidence, strict=True)
        ]
        return sum(law.pmf(k) @ abs(k - law.mean()) for law, k in misses) / rows.sum()

    needed = q.rows.sum() * optimize.brentq(lambda k: exact(k) - q.target, 1, 400, xtol=0.01)
    return {"floor": pytest.approx(exact(1), rel=0.02), "needed": pytest.approx(needed, rel=0.02)}


def temperature(q):
    probs, scaled = (torch.tensor(q.logits / t).softmax(0).numpy() for t in (1, q.temperature))
    return {
        "nll": log_loss([1], [probs], labels=range(3)),
        "brier": cpc.metrics.brier([probs], [1]),
        "scaled": scaled,
        "scaled_nll": log_loss([1], [scaled], labels=range(3)),
    }


def pairs(q):
    def beta(logits):
        return cpc.pairwise.pairwise_probs(torch.tensor(logits).softmax(0))

    found = optimize.fsolve(lambda x: np.diag(beta(np.r_[0, x]), 1) - q.chain, np.zeros(3))
    logits = np.r_[0, found]
    return {
        "first_last": beta(logits)[0, 3],
        "posterior": np.exp(logits) / np.exp(logits).sum(),
        "shifted": beta(logits + q.shift * np.eye(4)[3])[2, 3],
    }


def terms(q):
    found = cpc.losses.cpc_terms(log(q.probs), ZERO)
    rest = 1 - q.probs[0]
    level = argmin(
        lambda x: cpc.bec_loss(log([q.probs[0], x, x, rest - 2 * x]), ZERO).item(), high=rest / 2
    )
    return {
        **{name: getattr(found, name).item() for name in ("ce", "bdc", "bec")},
        "level": pytest.approx(level, rel=1e-3),
    }


def gradients(q):
    logits = torch.tensor(q.logits[None], requires_grad=True)
    losses = {"ce": F.cross_entropy, "bdc": cpc.bdc_loss, "bec": cpc.bec_loss}
    found = {
        k: torch.autograd.grad(f(logits, ZERO), logits)[0][0, 3].item() for k, f in losses.items()
    }
    assert found["bec"] < 0
    return found


def divergence(q):
    return {
        "expected": F.cross_entropy(log(q.probs), torch.tensor(q.truth[None])).item(),
        "least": stats.entropy(q.truth),
        "excess": stats.entropy(q.truth, q.probs),
    }


def smoothing(q):
    def expected_loss_of_the_pair(beta):
        bdc = -(q.truth[0] * math.log(beta) + q.truth[1] * math.log(1 - beta)) / 3
        return bdc - q.weight * q.truth[2:].sum() * math.log(beta * (1 - beta)) / 6

    def optimum(truth):  # the gradient at equal logits is 1/4 minus the target
        logits = torch.zeros(1, 4, dtype=torch.float64, requires_grad=True)
        F.cross_entropy(logits, torch.tensor(truth[None]), label_smoothing=q.share).backward()
        return 0.25 - logits.grad[0, 0].item()

    target = argmin(expected_loss_of_the_pair)
    return {
        "true_pair": cpc.pairwise.pairwise_probs(q.truth)[0, 1],
        "target": target,
        "pseudo_count": (q.truth[0] - target * q.truth[:2].sum()) / (2 * target - 1),
        "smoothed": optimum(q.truth),
        "cap": optimum(np.eye(4)[0]),
    }


def budget(q):
    steps = q.epochs * len(torch.utils.data.DataLoader(range(q.images), q.batch))
    runs = {(m, c, 0) for m in range(q.methods) for c in range(q.candidates)}
    runs |= {(m, 0, seed) for m in range(q.methods) for seed in range(q.seeds)}
    return {"steps": steps, "runs": len(runs), "hours": len(runs) * steps * q.milliseconds / 36e5}


def rivals(q):
    ce = F.cross_entropy(log(q.probs), ZERO).item()
    return {
        "smoothed": F.cross_entropy(log(q.probs), ZERO, label_smoothing=q.share).item(),
        "focal": q.probs[1:].sum() ** q.exponent * ce,
    }


def seeds(q):
    test = stats.ttest_rel(q.new, q.baseline)
    low, high = test.confidence_interval()
    return {
        "mean": q.new.mean() - q.baseline.mean(),
        "deviation": 2 * stats.sem(q.new - q.baseline),
        "low": pytest.approx(low, abs=1e-3),
        "high": pytest.approx(high, abs=1e-3),
        "verdict": "excludes" if test.pvalue < 0.05 else "includes",
    }


def witnesses(q):
    # The label is 1, and the 10,000 rows have every pair of answers in exact proportion.
    said = [np.where(np.arange(100) < round(100 * s), s, 1 - s) for s in q.skill]
    members = np.array(list(itertools.product(*said)))
    risk, agree = members.mean(axis=1), (members > 0.5).sum(axis=1) != 1
    confidence = [np.maximum(risk, 1 - risk)[rows].mean() for rows in (agree, ~agree)]
    accuracy = [(risk > 0.5)[rows].mean() for rows in (agree, ~agree)]
    assert min(np.subtract(accuracy, confidence)) > 0
    error = cpc.metrics.ece(np.column_stack([1 - risk, risk]), np.ones(10_000, int))
    return {"agree": agree.mean(), "confidence": confidence, "accuracy": accuracy, "ece": error}


def true_model(q):
    test = cpc.stats.true_model_test(*table(q.confidence, q.rows, q.right), method="asymptotic")
    fault = "overconfident" if test.statistic < 0 else "underconfident"
    return {
        "observed": test.observed,
        "expected": test.expected,
        "deviation": test.std,
        "z": test.statistic,
        "p": test.pvalue,
        "verdict": fault if test.pvalue < 0.05 else "Not rejected",
    }


def paired(q):
    a, b = (stats.bernoulli.logpmf(np.arange(q.days) < q.wet, p) for p in q.forecasts)
    test = stats.ttest_rel(a, b)
    better = "Neither" if test.pvalue > 0.05 else "A" if a.sum() > b.sum() else "B"
    lead = a - b
    return {"leads": lead[[0, -1]], "mean": lead.mean(), "t": test.statistic, "verdict": better}


def groups(q):
    covariance = np.where(np.eye(q.size), 1, q.correlation)
    effect = covariance.sum() / covariance.trace()
    return {
        "effect": effect,
        "worth": q.patients / covariance.mean(),
        "z": q.naive / effect**0.5,
        "false_alarms": stats.chi2(1, scale=effect).sf(1.96**2),
    }


def mixture(q):
    (reference, labels), (model, _) = (
        table([p], [q.rows], [q.events]) for p in (q.reference, q.model)
    )
    test = cpc.stats.convex_combination_test(reference, model, labels, method="asymptotic")
    verdict = "is rejected" if test.pvalue < 0.05 else "not rejected"
    return {
        "weight": test.weight,
        "statistic": test.statistic,
        "p": test.pvalue,
        "verdict": verdict,
    }


def brier(q):
    probs, labels = table(q.forecasts, q.days, q.wet)
    repaired = IsotonicRegression().fit_transform(probs[:, 1], labels)
    refinement = brier_score_loss(labels, repaired)
    assert refinement < labels.var()
    return {
        "calibration": brier_score_loss(labels, probs[:, 1]) - refinement,
        "refinement": refinement,
        "never_looks": labels.var(),
    }


def isotonic(q):
    rates = IsotonicRegression().fit_transform(range(12), q.labels)
    assert rates[0] == 0
    return {"rates": rates, "error": brier_score_loss(q.labels, rates)}


def threshold(q):
    fraud, honest = q.prior * q.balanced / 0.5, (1 - q.prior) * (1 - q.balanced) / 0.5
    corrected = fraud / (fraud + honest)
    level = optimize.brentq(lambda p: (1 - p) * q.alarm - p * q.miss, 0, 1)
    return {
        "corrected": corrected,
        "threshold": level,
        "costs": np.array([honest * q.alarm, fraud * q.miss]) / (fraud + honest),
        "verdict": "block" if corrected > level else "allow",
    }


def conformal(q):
    def is_kept(p):  # by its conformal p-value
        return 100 * (1 + (q.scores <= p).sum()) > (100 - q.percent) * 25

    places = [0, *(q.scores + 0.001)]
    return {
        "cut_off": min(filter(is_kept, q.scores)),
        "members": [i for i, p in enumerate(q.probs) if is_kept(p)],
        "coverage": np.mean([is_kept(p) for p in places]),
    }


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_answer_of_a_key_agrees_with_another_route(name):
    parts = PROBLEMS[name]["parts"]
    given = fields(PROBLEMS[name]["given"] + "".join(part["ask"] for part in parts))
    in_bold = fields("".join("".join(part["key"].split("**")[1::2]) for part in parts))
    questions = set()
    for seed in map(str, range(12)):
        key = numbers(name, seed)
        found = globals()[name](SimpleNamespace(**{field: key[field] for field in given}))
        assert in_bold | (key.keys() & {"verdict"}) <= found.keys()
        for field, value in found.items():
            if isinstance(value, str):
                assert value in key[field], seed
            else:
                is_rough = hasattr(value, "tolerance")
                assert key[field] == (value if is_rough else pytest.approx(value, 1e-4)), (
                    seed,
                    field,
                )
        questions.add(str([key[field] for field in sorted(given)]))
    assert len(questions) > 9
