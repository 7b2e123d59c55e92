"""A fitted multinomial logit, and the classical test between two of them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from cpc._printing import Printable
from cpc._sampling import clustered_variance
from cpc.choice._data import ChoiceData
from cpc.choice._estimation import contrasts, log_probs, maximise
from cpc.stats._result import LEVEL, HypothesisTest

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class LogitFit(Printable):
    """Maximum-likelihood estimates of a multinomial logit, from :func:`fit_logit`.

    Attributes
    ----------
    data : ChoiceData
        What the model was fitted to.
    estimates : dict
        Each coefficient's estimate, by name.
    log_likelihood : float
        The maximum, in nats.
    covariance : ndarray, shape (K, K)
        The inverse of the information matrix, which assumes independent rows.
    clustered_covariance : ndarray, shape (K, K), or None
        The sandwich estimate over ``data.groups``, times G / (G - 1) for G groups. It is None
        without at least two groups.
    """

    data: ChoiceData
    estimates: dict[str, float]
    log_likelihood: float
    covariance: NDArray[np.float64]
    clustered_covariance: NDArray[np.float64] | None

    @property
    def aic(self) -> float:
        """Akaike's criterion, ``2 K - 2 log_likelihood``. Lower is better."""
        return 2 * len(self.estimates) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion, ``K ln N - 2 log_likelihood``, where N counts rows."""
        return math.log(len(self.data)) * len(self.estimates) - 2 * self.log_likelihood

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate ``estimate``, ``std_error`` and, given groups, ``clustered_std_error``."""
        import pandas as pd

        columns = {
            "estimate": np.array(list(self.estimates.values())),
            "std_error": np.sqrt(np.diag(self.covariance)),
        }
        if self.clustered_covariance is not None:
            columns["clustered_std_error"] = np.sqrt(np.diag(self.clustered_covariance))
        return pd.DataFrame(columns, index=list(self.estimates))

    def predict(self, data: ChoiceData | None = None) -> NDArray[np.float64]:
        """Probabilities of shape (N, C), exactly 0 for unavailable alternatives.

        ``data`` defaults to the fitted rows. Coefficients of its own that the fit lacks count as
        0, so one test set serves a model and all of its restrictions.
        """
        data = self.data if data is None else _checked(data)
        if data.alternatives != self.data.alternatives:
            raise ValueError(
                f"data has the alternatives {data.alternatives}; specify it with those of the fit, "
                f"in order: {self.data.alternatives}"
            )
        if missing := [name for name in self.estimates if name not in data.coefficients]:
            raise ValueError(f"data has no terms for {missing}; specify it with the same utilities")
        estimates = np.array([self.estimates.get(name, 0.0) for name in data.coefficients])
        return np.exp(log_probs(np.tensordot(data.x, estimates, axes=1), data.available))

    def simulate(self, data: ChoiceData | None = None, *, seed: int = 0) -> NDArray[np.int64]:
        """Draw one independent choice for each row from :meth:`predict`."""
        probs = self.predict(data)
        # The model's own story: whoever chooses adds Gumbel noise to each utility.
        with np.errstate(divide="ignore"):
            utilities = np.log(probs) + np.random.default_rng(seed).gumbel(size=probs.shape)
        return np.asarray(utilities.argmax(axis=1))

    def __repr__(self) -> str:
        return (
            f"Multinomial logit on {len(self.data):,} choices\n"
            f"Log-likelihood {self.log_likelihood:.3f}, AIC {self.aic:.1f}, BIC {self.bic:.1f}\n"
            f"{self.to_frame().to_string(float_format='{:#.4g}'.format)}"
        )


def fit_logit(data: ChoiceData) -> LogitFit:
    r"""Fit a multinomial logit (McFadden, 1974) by maximum likelihood, with Newton's method.

    Alternative :math:`i` has utility :math:`l_{ni} = \sum_k \theta_k x_{nik}` in row :math:`n`, and
    its probability is the softmax of that over the row's available alternatives.

    Parameters
    ----------
    data : ChoiceData
        From :func:`specify` or :func:`swissmetro`.

    Returns
    -------
    LogitFit

    Raises
    ------
    ValueError
        If variables are collinear or separate the choices perfectly. It names their coefficients.

    Examples
    --------
    >>> from cpc.choice import swissmetro
    >>> fit = fit_logit(swissmetro("time-cost"))
    >>> round(fit.log_likelihood, 3), round(fit.estimates["TIME"], 5)
    (-5331.252, -0.01278)
    """
    if not _checked(data).coefficients or not len(data):
        raise ValueError(
            f"data has {len(data)} rows and {len(data.coefficients)} coefficients; "
            "a fit needs at least one of each"
        )
    estimates, log_likelihood, covariance, scores = maximise(data)
    clustered = None
    if data.groups is not None:
        distinct, codes = np.unique(data.groups, return_inverse=True)
        if len(distinct) > 1:
            sandwich = clustered_variance(scores @ covariance, codes)
            clustered = len(distinct) / (len(distinct) - 1) * sandwich
    named = dict(zip(data.coefficients, estimates.tolist(), strict=True))
    return LogitFit(data, named, log_likelihood, covariance, clustered)


def likelihood_ratio_test(full: LogitFit, restricted: LogitFit) -> HypothesisTest:
    """Test a logit against a larger one that contains it, on the rows that both were fitted to.

    The test assumes independent rows. Where respondents answer several times it rejects too
    often, and the clustered standard errors are the better guide.

    Parameters
    ----------
    full, restricted : LogitFit
        Any linear restriction will do: dropping terms, or making coefficients equal.

    Returns
    -------
    HypothesisTest
        ``statistic`` is twice the gain in log-likelihood, and ``df`` the number of restrictions.

    Examples
    --------
    >>> from cpc.choice import swissmetro
    >>> base = swissmetro("base")
    >>> result = likelihood_ratio_test(fit_logit(base), fit_logit(base.without("LUGGAGE")))
    >>> round(result.statistic, 3), round(result.pvalue, 3)
    (2.165, 0.141)
    """
    for name, fit in (("full", full), ("restricted", restricted)):
        if not isinstance(fit, LogitFit):
            raise TypeError(f"{name} is a {type(fit).__name__}; pass the result of fit_logit")
    for field in ("labels", "available"):
        if not np.array_equal(getattr(full.data, field), getattr(restricted.data, field)):
            raise ValueError(
                f"full and restricted differ in data.{field}; fit both to the same choices"
            )
    df = len(full.estimates) - len(restricted.estimates)
    if df < 1:
        raise ValueError(
            f"full has {len(full.estimates)} coefficients and restricted has "
            f"{len(restricted.estimates)}; put the larger model first, or use cpc.stats.paired_test"
        )
    large, small = (np.concatenate(contrasts(fit.data)) for fit in (full, restricted))
    span = np.linalg.qr(large)[0]
    unexplained = np.linalg.norm(small - span @ (span.T @ small), axis=0)
    outside = unexplained > 1e-6 * np.linalg.norm(small, axis=0)
    if outside.any():
        raise ValueError(
            f"the models are not nested: full cannot express "
            f"{restricted.data.coefficients[outside.argmax()]!r}; compare them on held-out rows "
            "with cpc.stats.paired_test"
        )

    ratio = max(0.0, 2 * (full.log_likelihood - restricted.log_likelihood))
    pvalue = float(chdtrc(df, ratio))
    groups = full.data.groups
    repeated = groups is not None and len(np.unique(groups)) < len(groups)
    return HypothesisTest(
        name="Likelihood-ratio test",
        null="The restricted model is correctly specified.",
        method="asymptotic",
        reading="Rejected at 5%: the full model's extra terms matter."
        if pvalue <= LEVEL
        else "Not rejected at 5%: the extra terms add no more than chance would.",
        symbol="LR",
        statistic=ratio,
        pvalue=pvalue,
        df=df,
        cautions=("This test treats the rows of a group as independent.",) if repeated else (),
    )


def _checked(data: ChoiceData) -> ChoiceData:
    if not isinstance(data, ChoiceData):
        raise TypeError(f"data is a {type(data).__name__}; build it with cpc.choice.specify")
    return data
