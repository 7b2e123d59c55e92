"""The report from arrays."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from cpc._arrays import check_count
from cpc.report._reader import from_arrays
from cpc.report._report import Report, Settings


def assess(
    probs: ArrayLike,
    labels: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    by: ArrayLike | None = None,
    classes: Sequence[object] | None = None,
    against: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    repair_method: str = "auto",
    bands: int | None = None,
    names: tuple[str, str] = ("The model", "The other model"),
    bins: int = 20,
    seed: int = 0,
) -> Report:
    """Say whether a model is calibrated, and what to do next, as ``cpc report`` does.

    Parameters
    ----------
    probs : array or tensor, shape (N, C) or (N,)
        Probabilities for held-out rows. A single column is that of the second of two classes.
    labels : array or tensor, shape (N,)
        True classes: names from ``classes``, or else positions from 0 to C - 1.
    groups : array, shape (N,), optional
        An identifier, such as the patient, shared by rows that may depend on each other.
    by : array, shape (N,), optional
        Each row's subgroup, of at most 100, or a number such as the age, which is cut into bands.
        Each is judged too, allowing for their number.
    classes : sequence, optional
        The names of the classes, such as a scikit-learn model's ``classes_``. By default, the
        columns of a DataFrame.
    against : array or tensor, optional
        A second model's probabilities for the same rows and classes.
    sample_weight : array, shape (N,), optional
        Sampling weights, such as a survey's or a case-control sample's. Their scale is ignored.
    repair_method : str
        The repair to try, as in :func:`cpc.posthoc.fit_calibrator`.
    bands : int, optional
        The number of bands for a numeric ``by``, or 0 to keep each value apart.
    names : pair of str
        What to call the two models.
    bins, seed : int
        The number of the ECE's bins, and the seed of the simulations and the folds.

    Examples
    --------
    >>> report = assess([0.3] * 1000, [1] * 50 + [0] * 950)
    >>> report.to_dict()["verdict"]["paragraphs"][0]
    "Not calibrated: it predicts too many of class '1'."
    """
    bands = None if bands is None else check_count(bands, "bands", least=0, most=100)
    settings = Settings(bins, seed, repair_method, bands)
    beside = {"groups": groups, "by": by, "against": against, "sample_weight": sample_weight}
    given = from_arrays(probs, labels, classes=classes, **beside)
    return Report(given, names, settings)
