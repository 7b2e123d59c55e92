"""The CPC loss as functions and as a module, with the conventions of PyTorch's cross-entropy."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor, nn

from cpc._printing import Printable
from cpc.losses import _all_pairs, _fast
from cpc.losses._checks import as_rows, check_batch, check_first_batch, check_options, check_weight

_AFFORDABLE_PAIRS = 2**23  # in a batch; 256 rows of 100 classes have about a third of this


@dataclass(frozen=True, eq=False)
class CPCTerms(Printable):
    """The loss and its three terms, each reduced in the same way.

    Attributes
    ----------
    loss : torch.Tensor
        The weighted sum, to call ``backward`` on.
    ce, bdc, bec : torch.Tensor
        The terms before their lambdas are applied. They are for logging and carry no gradient.
    """

    loss: Tensor
    ce: Tensor
    bdc: Tensor
    bec: Tensor

    def __str__(self) -> str:
        values = {"loss": self.loss.detach(), "CE": self.ce, "BDC": self.bdc, "BEC": self.bec}
        if self.loss.ndim:
            return "\n".join(f"{name:4} {value}" for name, value in values.items())
        return ", ".join(f"{name} {value:.4f}" for name, value in values.items())


def cpc_loss(
    logits: Tensor,
    target: Tensor,
    *,
    lambda_ce: float = 1.0,
    lambda_bdc: float = 1.0,
    lambda_bec: float = 1.0,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    """Calibration by pairwise constraints: a replacement for ``F.cross_entropy``.

    This is equation 17 of Cheng and Vasconcelos (2022), the weighted sum of cross-entropy,
    `bdc_loss` and `bec_loss`. It takes time and memory linear in the number of classes,
    and gives the values of `reference_terms`, where the equations are written out plainly.

    Parameters
    ----------
    logits : torch.Tensor
        Shape ``(C,)``, ``(N, C)`` or ``(N, C, d1, ...)``. A class more than 500 below the top of
        its row is absent from it, unless it is the label, so ``-inf`` and ``-1e9`` both mask.
    target : torch.Tensor
        Integer class indices, shaped like ``logits`` without its class axis. Or float
        probabilities shaped like ``logits``, which give the expected loss over labels.
    lambda_ce, lambda_bdc, lambda_bec : float
        The weights of the three terms, each 0 or more.
    weight : torch.Tensor, optional
        Shape ``(C,)``. A row's whole loss is multiplied by the weight of its label.
    ignore_index : int
        Rows with this label add nothing to the loss or the gradient.
    reduction : {"mean", "sum", "none"}
        The mean divides by the total weight of the labels, or for probabilities by the number
        of rows, as PyTorch's does.

    Returns
    -------
    torch.Tensor
        A scalar, or one loss a row for ``"none"``. It is float32 unless the logits are float64.

    Examples
    --------
    >>> import torch
    >>> logits = torch.tensor([[2.0, 1.0, 0.0, -1.0]])
    >>> cpc_loss(logits, torch.tensor([0]))
    tensor(1.5209)
    >>> cpc_loss(logits, torch.tensor([[0.5, 0.0, 0.0, 0.5]]), lambda_bec=0.5)
    tensor(3.5620)
    """
    lambdas = (lambda_ce, lambda_bdc, lambda_bec)
    return next(_reduced(logits, target, lambdas, weight, ignore_index, reduction))


def cpc_terms(
    logits: Tensor,
    target: Tensor,
    *,
    lambda_ce: float = 1.0,
    lambda_bdc: float = 1.0,
    lambda_bec: float = 1.0,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> CPCTerms:
    """`cpc_loss` together with its three terms, from one computation.

    The arguments are those of `cpc_loss`.

    Examples
    --------
    >>> import torch
    >>> print(cpc_terms(torch.tensor([[2.0, 1.0, 0.0, -1.0]]), torch.tensor([0])))
    loss 1.5209, CE 0.4402, BDC 0.1629, BEC 0.9178
    """
    lambdas = (lambda_ce, lambda_bdc, lambda_bec)
    return CPCTerms(*_reduced(logits, target, lambdas, weight, ignore_index, reduction))


def bdc_loss(
    logits: Tensor,
    target: Tensor,
    *,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    r"""Binary discrimination constraints: the label should beat each other class.

    Equation 15, with the arguments of `cpc_loss`:

    .. math:: -\frac{1}{C-1} \sum_{j \ne y} \log \sigma(l_y - l_j)

    Examples
    --------
    >>> import torch
    >>> bdc_loss(torch.tensor([[2.0, 1.0, 0.0, -1.0]]), torch.tensor([0]))
    tensor(0.1629)
    """
    return next(_reduced(logits, target, (0, 1, 0), weight, ignore_index, reduction))


def bec_loss(
    logits: Tensor,
    target: Tensor,
    *,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:
    r"""Binary exclusion constraints: of two wrong classes, neither should be preferred.

    Equation 16, with the arguments of `cpc_loss`:

    .. math:: -\frac{\sum_{i \ne y} \sum_{j \ne y, i} \log \sigma(l_i - l_j)}{(C-1)(C-2)}

    We leave out :math:`i = j`, as the divisor implies, and define the term as 0 for two classes.
    Otherwise its least value is :math:`\ln 2`.

    Examples
    --------
    >>> import torch
    >>> bec_loss(torch.tensor([[2.0, 1.0, 0.0, -1.0]]), torch.tensor([0]))
    tensor(0.9178)
    """
    return next(_reduced(logits, target, (0, 0, 1), weight, ignore_index, reduction))


class CPCLoss(nn.Module):
    """`cpc_loss` as a module: a replacement for ``nn.CrossEntropyLoss``.

    The options are those of `cpc_loss`. They are attributes, read at each call, so a schedule
    may change them. ``weight`` is a buffer, and moves with ``.to(device)``.

    Examples
    --------
    >>> import torch
    >>> criterion = CPCLoss(lambda_bec=0.5)
    >>> criterion(torch.tensor([[2.0, 1.0, 0.0, -1.0]]), torch.tensor([0]))
    tensor(1.0620)
    """

    weight: Tensor | None

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        lambda_ce: float = 1.0,
        lambda_bdc: float = 1.0,
        lambda_bec: float = 1.0,
        ignore_index: int = -100,
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        check_options((lambda_ce, lambda_bdc, lambda_bec), weight, ignore_index, reduction)
        if weight is not None:
            check_weight(weight.reshape(-1))
        self.lambda_ce = float(lambda_ce)
        self.lambda_bdc = float(lambda_bdc)
        self.lambda_bec = float(lambda_bec)
        self.register_buffer("weight", weight)
        self.ignore_index = ignore_index
        self.reduction = reduction

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        """The loss of one batch."""
        return next(self._reduced(logits, target))

    def terms(self, logits: Tensor, target: Tensor) -> CPCTerms:
        """The loss of one batch together with its three terms, as `cpc_terms` gives them."""
        return CPCTerms(*self._reduced(logits, target))

    def _reduced(self, logits: Tensor, target: Tensor) -> Iterator[Tensor]:
        lambdas = (self.lambda_ce, self.lambda_bdc, self.lambda_bec)
        return _reduced(logits, target, lambdas, self.weight, self.ignore_index, self.reduction)

    def extra_repr(self) -> str:
        return (
            f"lambda_ce={self.lambda_ce:g}, lambda_bdc={self.lambda_bdc:g}, "
            f"lambda_bec={self.lambda_bec:g}"
        )


def _reduced(
    logits: Tensor,
    target: Tensor,
    lambdas: tuple[float, float, float],
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
) -> Iterator[Tensor]:
    """The loss of a batch, and then its three terms, which are reduced only if asked for."""
    check_options(lambdas, weight, ignore_index, reduction)
    check_batch(logits, target, weight, ignore_index)

    class_axis = min(logits.ndim - 1, 1)
    shape = logits.shape[:class_axis] + logits.shape[class_axis + 1 :]
    logits, target = as_rows(logits, target)

    route = _all_pairs if _takes_all_pairs(logits) else _fast
    if route is _all_pairs or logits.is_cuda:  # these give NaN for a bad value, and never wait
        check_first_batch(logits, target, weight, ignore_index)
    loss, terms, row_weight = route.row_terms(logits, target, lambdas, weight, ignore_index)

    def reduce(rows: Tensor) -> Tensor:
        if reduction == "none":
            return rows.reshape(shape + rows.shape[1:])
        if reduction == "sum":
            return rows.sum(0)
        # Dividing first keeps the sum from overflowing. The mean of no rows is NaN, as in PyTorch.
        return (rows / row_weight.sum()).sum(0) if rows.shape[0] else rows.mean(0)

    yield reduce(loss)
    yield from reduce(terms).unbind(-1)


def _takes_all_pairs(logits: Tensor) -> bool:
    """Off the CPU, a small batch takes every pair, until a card shows the kernel to be quicker."""
    N, C = logits.shape
    return not logits.is_cpu and N * C * C <= _AFFORDABLE_PAIRS
