r"""From classes to pairs and back: section 3.2 of Cheng and Vasconcelos (2022).

A posterior :math:`p` over C classes answers every two-class question too: given that the label
is i or j, it is i with probability :math:`\beta_{ij} = p_i / (p_i + p_j)`. Their Lemma 1 says
that :math:`p` is the true posterior exactly when every :math:`\beta_{ij}` is the true one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cpc._arrays import SUM_TOLERANCE, Floats, as_floats, check_probs, row_chunks
from cpc._printing import Printable
from cpc.metrics._pairs import pair_share
from cpc.stats._inputs import match_models, normalised

__all__ = ["Lemma1Check", "check_lemma1", "couple", "pairwise_probs"]

# Wide enough for the rounding of float32.
_COUPLING_TOLERANCE = 1e-6


def pairwise_probs(probs: ArrayLike, *, max_bytes: float = 2**31) -> NDArray[np.float64]:
    r"""The pairwise posteriors :math:`\beta_{ij} = p_i / (p_i + p_j)` of equation 5.

    The equation is 0/0 when both classes are impossible. We give such a pair 1/2, like the
    diagonal, so that :math:`\beta_{ij} + \beta_{ji} = 1` everywhere.

    Parameters
    ----------
    probs
        Class probabilities, (..., C).
    max_bytes
        A larger result is refused before it is allocated.

    Returns
    -------
    numpy.ndarray
        float64, (..., C, C).

    Examples
    --------
    >>> pairwise_probs([0.6, 0.2, 0.2])
    array([[0.5 , 0.75, 0.75],
           [0.25, 0.5 , 0.5 ],
           [0.25, 0.5 , 0.5 ]])
    """
    probs = as_floats(probs, "probs")
    shape = (*probs.shape, *probs.shape[-1:])
    if (n_bytes := 8 * probs.size * sum(probs.shape[-1:])) > max_bytes:
        raise ValueError(
            f"probs would give pairs of shape {shape}, which take {n_bytes / 2**30:,.3g} GiB; "
            f"pass fewer rows at a time, or raise max_bytes from {max_bytes:,.0f}"
        )
    p = _as_rows(probs, "probs")
    beta = np.empty((*p.shape, p.shape[1]))
    for rows, classes in _blocks(*p.shape):
        beta[rows, classes] = pair_share(p[rows, classes, None].astype(np.float64), p[rows, None])
    return beta.reshape(shape)


def couple(
    beta: ArrayLike, *, method: Literal["exact", "least-squares"] = "exact"
) -> NDArray[np.float64]:
    r"""Recover class probabilities from pairwise posteriors: the inverse of `pairwise_probs`.

    A posterior produces ``beta`` when :math:`\beta_{ji} p_i = \beta_{ij} p_j` for every pair.
    With three or more classes most matrices have no such posterior: those of separately trained
    two-class models, for example.

    Parameters
    ----------
    beta
        Pairwise posteriors, (..., C, C), with ``beta[i, j] + beta[j, i] = 1``. The diagonal is
        ignored.
    method
        ``"exact"`` reads the posterior from the pairs of the likeliest class, so that even tiny
        probabilities keep their digits, and refuses a matrix in which any of the equations
        above is out by more than 1e-6. ``"least-squares"`` accepts any matrix, and minimises
        the sum of their squared errors (the second method of Wu, Lin and Weng, 2004).

    Returns
    -------
    numpy.ndarray
        float64, (..., C).

    Examples
    --------
    >>> couple(pairwise_probs([0.7, 0.3, 0.0]))
    array([0.7, 0.3, 0. ])

    Rock, paper and scissors beat each other in a circle, so no posterior fits:

    >>> cycle = [[0.5, 0.1, 0.9], [0.9, 0.5, 0.1], [0.1, 0.9, 0.5]]
    >>> couple(cycle, method="least-squares").round(3)
    array([0.333, 0.333, 0.333])
    """
    if method not in ("exact", "least-squares"):
        raise ValueError(f"method must be 'exact' or 'least-squares', not {method!r}")
    beta = as_floats(beta, "beta")
    if beta.ndim < 2 or not 2 <= beta.shape[-1] == beta.shape[-2]:
        raise ValueError(
            f"beta must have shape (..., C, C) with at least two classes, got {beta.shape}; "
            "pairwise_probs makes it from class probabilities"
        )
    n_classes = beta.shape[-1]
    matrices = beta.reshape(-1, n_classes, n_classes)
    probs = np.empty(matrices.shape[:2])
    for rows in row_chunks(len(matrices), n_classes**2):
        chunk = _checked_pairs(matrices[rows], rows.start)
        if method == "exact":
            probs[rows] = _couple_exactly(chunk, rows.start)
        else:
            probs[rows] = _couple_by_least_squares(chunk)
    return probs.reshape(beta.shape[:-1])


@dataclass(frozen=True)
class Lemma1Check(Printable):
    r"""Both sides of Lemma 1, as measured by `check_lemma1`.

    Attributes
    ----------
    multiclass_gap
        The largest :math:`|p_i - p^*_i|` over rows and classes.
    pairwise_gap
        The largest :math:`|\beta_{ij} - \beta^*_{ij}|` over rows and pairs.
    worst_pair, worst_row
        Where that is: classes (i, j) with i < j, and the row, counted over all leading axes.
    tolerance
        The largest gap that counts as none.
    """

    multiclass_gap: float
    pairwise_gap: float
    worst_pair: tuple[int, int]
    worst_row: int
    tolerance: float

    @property
    def multiclass_calibrated(self) -> bool:
        """Whether the class probabilities are the true ones (equation 3)."""
        return self.multiclass_gap <= self.tolerance

    @property
    def pairwise_calibrated(self) -> bool:
        """Whether the pairwise posteriors are the true ones (equation 6)."""
        return self.pairwise_gap <= self.tolerance

    @property
    def agree(self) -> bool:
        """Whether both sides give the same verdict.

        In exact arithmetic and at zero tolerance they always do. Otherwise they can differ near
        the tolerance, or when the only errors are between very rare classes.
        """
        return self.multiclass_calibrated == self.pairwise_calibrated

    def __str__(self) -> str:
        def verdict(gap: float) -> str:
            if gap <= self.tolerance:
                return f"calibrated (no gap above {self.tolerance:g})"
            return f"not calibrated (largest gap {gap:.3g})"

        where = f", worst for classes {self.worst_pair} in row {self.worst_row}"
        return (
            f"Classes: {verdict(self.multiclass_gap)}\n"
            f"Pairs:   {verdict(self.pairwise_gap)}{'' if self.pairwise_calibrated else where}\n"
            f"The two sides {'agree' if self.agree else 'differ at this tolerance'}."
        )


def check_lemma1(
    probs: ArrayLike, true_probs: ArrayLike, *, tolerance: float = 1e-6
) -> Lemma1Check:
    """Compare predictions with the true posterior, class by class and pair by pair.

    "Calibrated" has the lemma's meaning here: equal to the true posterior in every row. With
    labels in place of a true posterior, use `cpc.metrics.pairwise_ece`.

    A pair whose classes are both impossible, under either argument, has no pairwise posterior
    and is left out. The lemma still holds for the other pairs. Rows are rescaled to sum to 1,
    and compared in small blocks, so no N x C x C array is made.

    Parameters
    ----------
    probs, true_probs
        Predicted and true class probabilities, of the same shape (..., C).
    tolerance
        The largest gap that counts as none.

    Examples
    --------
    >>> print(check_lemma1([0.8, 0.15, 0.05], [0.8, 0.05, 0.15]))
    Classes: not calibrated (largest gap 0.1)
    Pairs:   not calibrated (largest gap 0.5), worst for classes (1, 2) in row 0
    The two sides agree.
    """
    if not 0 <= tolerance < 1:
        raise ValueError(f"tolerance must be at least 0 and below 1, got {tolerance}")
    if hasattr(probs, "columns") and hasattr(true_probs, "columns"):
        probs, true_probs, _ = match_models({"probs": probs, "true_probs": true_probs}, None)
    probs, true_probs = as_floats(probs, "probs"), as_floats(true_probs, "true_probs")
    if probs.shape != true_probs.shape:
        raise ValueError(
            f"probs has shape {probs.shape} but true_probs has {true_probs.shape}; "
            "pass the true posterior of the same rows, not their labels"
        )
    probs, true_probs = _as_rows(probs, "probs"), _as_rows(true_probs, "true_probs")

    multiclass_gap, pairwise_gap, worst_row, worst_pair = 0.0, 0.0, 0, (0, 1)
    for rows, classes in _blocks(*probs.shape):
        p, true_p = normalised(probs[rows]), normalised(true_probs[rows])
        multiclass_gap = max(multiclass_gap, float(abs(p - true_p).max()))
        beta, true_beta = (pair_share(q[:, classes, None], q[:, None], np.nan) for q in (p, true_p))
        gaps = np.fmax(abs(beta - true_beta), 0)  # NaN becomes 0
        if gaps.max() > pairwise_gap:
            row, i, j = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
            i += classes.start
            pairwise_gap, worst_row = float(gaps.max()), rows.start + row
            worst_pair = (min(i, j), max(i, j))
    return Lemma1Check(multiclass_gap, pairwise_gap, worst_pair, worst_row, tolerance)


def _as_rows(probs: Floats, name: str) -> Floats:
    if probs.ndim == 0 or probs.shape[-1] < 2:
        raise ValueError(
            f"{name} must have shape (..., C) with at least two classes, got {probs.shape}; "
            "a binary problem needs both columns, (1 - p, p)"
        )
    return check_probs(probs.reshape(-1, probs.shape[-1]), name)


def _blocks(n_rows: int, n_classes: int) -> Iterator[tuple[slice, slice]]:
    """Slices of rows, and of first classes as well, since one row alone may have too many pairs."""
    return product(row_chunks(n_rows, n_classes**2), row_chunks(n_classes, n_classes))


def _checked_pairs(beta: Floats, first_row: int) -> NDArray[np.float64]:
    checked = np.where(np.eye(beta.shape[1], dtype=bool), 0.5, beta.astype(np.float64))
    total = checked + checked.swapaxes(1, 2)
    valid = (checked >= 0) & (checked <= 1) & (abs(total - 1) <= SUM_TOLERANCE)
    if not valid.all():
        row, i, j = np.argwhere(~valid)[0]
        raise ValueError(
            f"beta row {first_row + row} has beta[{i}, {j}] = {checked[row, i, j]:.6g} and "
            f"beta[{j}, {i}] = {checked[row, j, i]:.6g}; make them probabilities that sum to 1"
        )
    return np.asarray(checked / total)


def _couple_exactly(beta: NDArray[np.float64], first_row: int) -> NDArray[np.float64]:
    # The likeliest class k loses no contest, so beta[k, j] >= 1/2 is safe to divide by. The floor
    # matters only for matrices that are refused below.
    rows, k = np.arange(len(beta)), beta.min(axis=2).argmax(axis=1)
    p = normalised(beta[rows, :, k] / np.maximum(beta[rows, k, :], 0.25))

    flow = beta * p[:, None, :]
    error = abs(flow - flow.swapaxes(1, 2))
    if (misfits := error.max(axis=(1, 2)) > _COUPLING_TOLERANCE).any():
        row = misfits.argmax()
        i, j = np.unravel_index(error[row].argmax(), error.shape[1:])
        raise ValueError(
            f"no posterior produces beta row {first_row + row}: beta[{i}, {j}] = "
            f"{beta[row, i, j]:.6g} contradicts the other pairs; "
            "pass method='least-squares' for the best compromise"
        )
    return p


def _couple_by_least_squares(beta: NDArray[np.float64]) -> NDArray[np.float64]:
    # The sum of squares is p'Qp. Its minimum on sum(p) = 1 has Qp constant, and so is proportional
    # to the solution of (Q + 11')p = 1, which is regular even when Q is singular.
    n_classes = beta.shape[1]
    q = -beta * beta.swapaxes(1, 2)
    q[:, range(n_classes), range(n_classes)] += (beta**2).sum(axis=1)
    p = np.linalg.solve(q + 1, np.ones(n_classes))
    return normalised(np.maximum(p, 0))  # negative only by rounding
