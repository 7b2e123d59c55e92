"""The numbers of each problem in book/kit/problems: a function of its name draws and solves it.

What a question shows is drawn from a grid, so the key is exact for the numbers as printed. The
working is plain arithmetic, and the tests check it against `cpc` and other libraries.
"""

# ruff: noqa: C408

import itertools
import math
import statistics
from random import Random
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax
from scipy.stats import norm

Numbers = dict[str, Any]


def ece(random: Random) -> Numbers:
    rows = np.array([random.randrange(40, 200, 10) for _ in range(4)])
    confidence = np.array([_draw(random, low, low + 0.03) for low in (0.51, 0.66, 0.76, 0.91)])
    misses = [sign * random.uniform(0.04, 0.15) for sign in (1, -1, random.choice([1, -1]), -1)]
    right = np.rint(rows * (confidence + misses)).astype(int)
    gaps = right / rows - confidence
    return dict(
        rows=rows,
        confidence=confidence,
        right=right,
        gaps=gaps,
        ece=np.average(abs(gaps), weights=rows),
        one_bin=abs(np.average(gaps, weights=rows)),
    )


def floor(random: Random) -> Numbers:
    rows = np.array([random.randrange(100, 400, 10) for _ in range(2)])
    confidence = np.array([_draw(random, 0.55, 0.75), _draw(random, 0.81, 0.92)])
    target = random.choice([0.004, 0.005, 0.006, 0.008])
    variances = rows * confidence * (1 - confidence)
    mean_ece = np.sqrt(2 * variances / np.pi).sum() / rows.sum()
    return dict(
        rows=rows,
        confidence=confidence,
        target=target,
        variances=variances,
        floor=mean_ece,
        needed=round(rows.sum() * (mean_ece / target) ** 2, -1),
    )


def temperature(random: Random) -> Numbers:
    logits = np.array([_draw(random, low, low + 1.5, 1) for low in (3.5, 0.5, -2)])
    divisor = _draw(random, 1.5, 3, 1)
    probs, scaled = softmax(logits), softmax(logits / divisor)
    return dict(
        logits=logits,
        temperature=divisor,
        probs=probs,
        nll=-np.log(probs[1]),
        brier=((probs - [0, 1, 0]) ** 2).sum(),
        scaled=scaled,
        scaled_nll=-np.log(scaled[1]),
    )


def pairs(random: Random) -> Numbers:
    chain = np.array([_draw(random, low, low + 0.25) for low in (0.55, 0.2, 0.6)])
    shift = _draw(random, 0.5, 2, 1)
    odds = chain / (1 - chain)
    relative = np.cumprod([1, *1 / odds])
    return dict(
        chain=chain,
        shift=shift,
        odds=odds,
        first_last=odds.prod() / (1 + odds.prod()),
        posterior=relative / relative.sum(),
        shifted=expit(logit(chain[2]) - shift),
    )


def terms(random: Random) -> Numbers:
    probs = _posterior(random)
    wins = probs[0] / (probs[0] + probs[1:])
    others = [a / (a + b) for a, b in itertools.permutations(probs[1:], 2)]
    return dict(
        probs=probs,
        ce=-np.log(probs[0]),
        wins=wins,
        bdc=-np.log(wins).mean(),
        bec=-np.log(others).mean(),
        level=(1 - probs[0]) / 3,
    )


def gradients(random: Random) -> Numbers:
    logits = np.array([_draw(random, low, low + 1, 1) for low in (3, 1.5, 0, -2)])
    pulls = np.tanh((logits[3] - logits[1:3]) / 2)
    return dict(
        logits=logits,
        ce=softmax(logits)[3],
        bdc=expit(logits[3] - logits[0]) / 3,
        pulls=pulls,
        bec=pulls.sum() / 6,
    )


def divergence(random: Random) -> Numbers:
    truth, probs = _posterior(random), _posterior(random)[[0, 2, 3, 1]]
    expected, least = -truth @ np.log(probs), -truth @ np.log(truth)
    return dict(truth=truth, probs=probs, expected=expected, least=least, excess=expected - least)


def smoothing(random: Random) -> Numbers:
    truth, weight, share = _posterior(random), _draw(random, 1.2, 4, 1), _draw(random, 0.05, 0.2)
    inside = truth[0] + truth[1]
    pseudo_count = weight * (1 - inside) / 2
    return dict(
        truth=truth,
        weight=weight,
        share=share,
        true_pair=truth[0] / inside,
        pseudo_count=pseudo_count,
        target=(truth[0] + pseudo_count) / (inside + 2 * pseudo_count),
        smoothed=(1 - share) * truth[0] + share / 4,
        cap=1 - share + share / 4,
    )


def budget(random: Random) -> Numbers:
    epochs, images = random.randrange(40, 160, 10), random.randrange(11_000, 45_000, 1000)
    batch, milliseconds = random.choice([128, 256]), random.randrange(20, 90, 5)
    methods, candidates, seeds = random.randint(3, 6), random.randint(4, 8), random.randint(3, 5)
    epoch_steps, runs = math.ceil(images / batch), methods * (candidates + seeds - 1)
    return dict(
        epochs=epochs,
        images=images,
        batch=batch,
        milliseconds=milliseconds,
        methods=methods,
        candidates=candidates,
        seeds=seeds,
        epoch_steps=epoch_steps,
        steps=epochs * epoch_steps,
        runs=runs,
        hours=runs * epochs * epoch_steps * milliseconds / 3_600_000,
    )


def rivals(random: Random) -> Numbers:
    probs, share, exponent = _posterior(random), _draw(random, 0.05, 0.2), random.randint(1, 3)
    target = share / 4 + np.array([1 - share, 0, 0, 0])
    return dict(
        probs=probs,
        share=share,
        exponent=exponent,
        target=target,
        smoothed=-target @ np.log(probs),
        focal=-((1 - probs[0]) ** exponent) * np.log(probs[0]),
    )


def seeds(random: Random) -> Numbers:
    baseline = np.array([_draw(random, 6, 10, 1) for _ in range(4)])
    gain = random.randint(3, 20)
    differences = (np.array(random.sample(range(-9, 10), 4)) - gain) / 10
    mean, deviation = differences.mean(), statistics.stdev(differences)
    low, high = mean - 3.182 * deviation / 2, mean + 3.182 * deviation / 2
    if abs(high) < 0.05:  # a student's rounding could change the verdict
        return seeds(random)
    return dict(
        baseline=baseline,
        new=(baseline + differences).round(1),
        differences=differences,
        mean=mean,
        deviation=deviation,
        low=low,
        high=high,
        verdict="excludes" if high < 0 else "includes",
    )


def witnesses(random: Random) -> Numbers:
    a, b = _draw(random, 0.78, 0.92), _draw(random, 0.58, 0.74)
    agree = a * b + (1 - a) * (1 - b)
    confidence = np.array([a + b, a + 1 - b]) / 2
    accuracy = np.array([a * b / agree, a * (1 - b) / (1 - agree)])
    return dict(
        skill=[a, b],
        agree=agree,
        confidence=confidence,
        accuracy=accuracy,
        ece=abs(accuracy - confidence) @ [agree, 1 - agree],
    )


def true_model(random: Random) -> Numbers:
    rows = np.array([random.randrange(150, 400, 10) for _ in range(2)])
    c = np.array([_draw(random, 0.6, 0.75), _draw(random, 0.82, 0.9)])
    right = np.rint(rows * (c + [random.uniform(-0.07, 0.04) for _ in c])).astype(int)
    observed = right @ np.log(c) + (rows - right) @ np.log(1 - c)
    expected = rows @ (c * np.log(c) + (1 - c) * np.log(1 - c))
    deviation = np.sqrt(rows @ (c * (1 - c) * logit(c) ** 2))
    z = (observed - expected) / deviation
    if abs(abs(z) - 1.96) < 0.1 or abs(z) < 0.3:  # rounding could change the verdict or the sign
        return true_model(random)
    fault = f"**Rejected**: the model is {'over' if z < 0 else 'under'}confident."
    return dict(
        rows=rows,
        confidence=c,
        right=right,
        observed=observed,
        expected=expected,
        deviation=deviation,
        z=z,
        p=2 * norm.sf(abs(z)),
        verdict=fault
        if abs(z) > 1.96
        else "**Not rejected**, which does not show that it is true.",
    )


def paired(random: Random) -> Numbers:
    days, a, b = random.randrange(200, 400, 10), _draw(random, 0.2, 0.3), _draw(random, 0.4, 0.5)
    wet = round(days * random.uniform(a, b))
    leads = np.log([a / b, (1 - a) / (1 - b)])
    mean = leads @ [wet, days - wet] / days
    deviation = np.sqrt((leads - mean) ** 2 @ [wet, days - wet] / (days - 1))
    t = mean / deviation * np.sqrt(days)
    if abs(abs(t) - 1.97) < 0.1 or abs(t) < 0.3:
        return paired(random)
    better = "Neither" if abs(t) < 1.97 else "A" if t > 0 else "B"
    return dict(
        days=days,
        wet=wet,
        forecasts=[a, b],
        leads=leads,
        mean=mean,
        deviation=deviation,
        t=t,
        verdict=f"**{better}** is shown to be better.",
    )


def groups(random: Random) -> Numbers:
    patients, size = random.randrange(80, 300, 10), random.randint(4, 12)
    correlation, naive = _draw(random, 0.2, 0.7), _draw(random, 2.2, 4.5, 1)
    effect = 1 + (size - 1) * correlation
    return dict(
        patients=patients,
        size=size,
        correlation=correlation,
        naive=naive,
        effect=effect,
        worth=patients * size / effect,
        z=naive / np.sqrt(effect),
        false_alarms=2 * norm.sf(1.96 / np.sqrt(effect)),
    )


def mixture(random: Random) -> Numbers:
    rows, model = random.randrange(200, 400, 10), _draw(random, 0.2, 0.35)
    reference = _draw(random, 0.5, 0.7)
    events = round(rows * (model + random.uniform(0.02, 0.08)))
    rate = events / rows
    statistic = 2 * np.log([rate / model, (1 - rate) / (1 - model)]) @ [events, rows - events]
    if abs(statistic - 2.71) < 0.2:
        return mixture(random)
    return dict(
        rows=rows,
        model=model,
        reference=reference,
        events=events,
        rate=rate,
        weight=(rate - model) / (reference - model),
        statistic=statistic,
        p=norm.sf(np.sqrt(statistic)),
        verdict="It **is rejected**." if statistic > 2.71 else "It is **not rejected**.",
    )


def brier(random: Random) -> Numbers:
    days = np.array([random.randrange(100, 400, 20) for _ in range(2)])
    forecasts = np.array([_draw(random, 0.3, 0.5), _draw(random, 0.85, 0.95)])
    wet = np.rint(days * [random.uniform(0.05, 0.2), random.uniform(0.55, 0.75)]).astype(int)
    rates, overall = wet / days, wet.sum() / days.sum()
    return dict(
        days=days,
        forecasts=forecasts,
        wet=wet,
        rates=rates,
        calibration=np.average((forecasts - rates) ** 2, weights=days),
        refinement=np.average(rates * (1 - rates), weights=days),
        never_looks=overall * (1 - overall),
    )


def isotonic(random: Random) -> Numbers:
    labels = np.array([0, *(int(random.random() < row / 11) for row in range(1, 11)), 1])
    # The max-min formula, which gives the same rates as pooling does.
    rates = np.array(
        [
            max(min(labels[i : j + 1].mean() for j in range(row, 12)) for i in range(row + 1))
            for row in range(12)
        ]
    )
    if len(set(rates)) < 4:  # too little to pool
        return isotonic(random)
    return dict(labels=labels, rates=rates, error=((rates - labels) ** 2).mean())


def threshold(random: Random) -> Numbers:
    prior, balanced = _draw(random, 0.01, 0.06), _draw(random, 0.55, 0.85)
    alarm, miss = random.randint(3, 9), random.randrange(40, 120, 5)
    corrected = expit(logit(balanced) + logit(prior))
    costs = [(1 - corrected) * alarm, corrected * miss]
    if math.isclose(*costs, rel_tol=0.1):
        return threshold(random)
    return dict(
        prior=prior,
        balanced=balanced,
        alarm=alarm,
        miss=miss,
        corrected=corrected,
        threshold=alarm / (alarm + miss),
        costs=costs,
        verdict="block" if costs[0] < costs[1] else "allow",
    )


def conformal(random: Random) -> Numbers:
    hundredths = random.sample(range(2, 30), 6) + random.sample(range(30, 100), 18)
    scores = np.array(random.sample(hundredths, 24)) / 100
    probs, missed = _posterior(random), random.choice([10, 15, 20])
    k = missed * 25 // 100
    cut_off = np.sort(scores)[k - 1]
    return dict(
        scores=scores,
        probs=probs,
        percent=100 - missed,
        missed=missed,
        k=k,
        cut_off=cut_off,
        members=np.flatnonzero(probs >= cut_off),
        coverage=1 - k / 25,
    )


def _draw(random: Random, low: float, high: float, digits: int = 2) -> float:
    return round(random.uniform(low, high), digits)


def _posterior(random: Random) -> np.ndarray:
    """Four probabilities in whole hundredths, in falling order."""
    rest = [random.randint(16, 28), random.randint(7, 15), random.randint(1, 6)]
    return np.array([100 - sum(rest), *rest]) / 100
