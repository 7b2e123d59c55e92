"""Gap scaling: sort a row of logits, and give the gaps between neighbours their own slopes."""

from itertools import pairwise

import numpy as np

from cpc._arrays import Floats, Integers, row_chunks
from cpc.posthoc._softmax import exp, minimise

# The lead of the top class has a slope for each stretch that starts at one of these knots.
_KNOTS = np.array([0, 0.5, 1, 2, 3, 4.5, 6])
_LEAST_SLOPE = 0.02
_PRECISION = 4.0


def _bands(n_classes: int) -> list[tuple[int, int]]:
    """The ranges of later gaps that share a slope: [1, 2), [2, 4), [4, 8) and so on."""
    return list(pairwise([*2 ** np.arange((n_classes - 2).bit_length()), n_classes - 1]))


def _stretches(lead: Floats) -> Floats:
    """How much of each lead lies in each stretch, shape (7, N)."""
    return np.asarray(np.clip(lead - _KNOTS[:, None], 0, np.diff(_KNOTS, append=np.inf)[:, None]))


def fit(logits: Floats, labels: Integers, weights: Floats) -> Floats:
    """The slopes of the lead's stretches, then of the bands."""
    bands, n_knots = _bands(logits.shape[1]), len(_KNOTS)
    chunks, (observed, curvature) = [], np.zeros((2, n_knots + len(bands)))
    for rows in row_chunks(*logits.shape, size=2**18):
        ranked = np.sort(logits[rows], axis=1).T[::-1].copy()
        own = logits[rows][np.arange(ranked.shape[1]), labels[rows]]
        # How far each class of a band lies below the class that precedes the band.
        depths = [ranked[start] - ranked[start + 1 : stop + 1] for start, stop in bands]
        spans = np.vstack([_stretches(ranked[0] - ranked[1]), *(depth[-1] for depth in depths)])
        chunks.append((depths, spans, weights[rows]))
        fallen = np.clip(ranked[0] - own - (spans.cumsum(axis=0) - spans), 0, spans)
        observed += fallen @ weights[rows]
        curvature += fallen**2 @ weights[rows]

    def loss(change: Floats) -> tuple[float, Floats]:
        slopes = 1 + change
        value, gradient = float(slopes @ observed), observed.copy()
        for depths, spans, weight in chunks:
            # Each band's mass, and its moment of depth. The runner-up ends the lead.
            mass, moment = np.zeros((2, *spans.shape))
            heights = exp(-(slopes[:, None] * spans).cumsum(axis=0))
            mass[n_knots - 1] = heights[n_knots - 1]
            moment[n_knots - 1] = mass[n_knots - 1] * spans[n_knots - 1]
            for band, depth in enumerate(depths, start=n_knots):
                masses = exp(-float(slopes[band]) * depth)
                mass[band] = heights[band - 1] * masses.sum(axis=0)
                moment[band] = heights[band - 1] * np.einsum("kn,kn->n", masses, depth)
            total, below = 1 + mass.sum(axis=0), mass[::-1].cumsum(axis=0)[::-1] - mass
            value += np.log(total) @ weight
            gradient -= (moment + below * spans) @ (weight / total)
        return value, gradient

    return 1 + minimise(loss, np.full(len(observed), _PRECISION), curvature, _LEAST_SLOPE - 1)


def apply(logits: Floats, slopes: Floats) -> Floats:
    order = np.argsort(-logits, axis=1)
    gaps = -np.diff(np.take_along_axis(logits, order, axis=1))
    gaps[:, 0] = slopes[: len(_KNOTS)] @ _stretches(gaps[:, 0])
    for slope, (start, stop) in zip(slopes[len(_KNOTS) :], _bands(logits.shape[1]), strict=True):
        gaps[:, start:stop] *= slope
    rebuilt = np.zeros_like(logits)
    np.put_along_axis(rebuilt, order[:, 1:], -gaps.cumsum(axis=1), axis=1)
    return rebuilt


def is_valid(slopes: Floats, n_classes: int) -> bool:
    return slopes.shape == (len(_KNOTS) + len(_bands(n_classes)),) and slopes.min() > 0
