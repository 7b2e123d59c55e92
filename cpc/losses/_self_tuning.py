"""A CPC loss that steers its BEC weight by the confidence gap on validation rows."""

import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import torch.distributed as dist
from torch import Tensor

from cpc.losses._loss import CPCLoss
from cpc.losses._tuning_state import KEYS, TuningStep, from_tensors, to_tensors
from cpc.losses._validation_sums import Rows, pooled_sums

_OFFSET = 0.1  # steps are additive below this weight, so it can reach zero and leave it quickly
_MAX_GAP = 0.1  # an untrained network's wild gap says little about the weight it will need
_PATIENCE = 5  # the fewest updates that count as staying at a bound
_FEW_ROWS = 100  # with fewer, the error of the gap can be half of _MAX_GAP or more


class SelfTuningCPCLoss(CPCLoss):
    r"""A `CPCLoss` that finds its own ``lambda_bec`` during one training run.

    Call `update` after each epoch. With :math:`g` the mean confidence less the accuracy on
    validation rows, clipped to :math:`\pm 0.1`, update number :math:`t` sets

    .. math:: \lambda_\text{BEC} \leftarrow {} & (\lambda_\text{BEC} + 0.1) \\
              & \times \exp(\text{rate} \cdot g / \sqrt{t}) - 0.1

    and keeps the result between 0 and ``max_lambda_bec``. This rule is ours: the paper
    chooses fixed weights by a hold-out search.

    Parameters
    ----------
    lambda_bec : float
        The weight until the first update.
    rate : float
        How fast the weight moves.
    max_lambda_bec : float
        The upper bound.
    lambda_ce, lambda_bdc, weight, ignore_index, reduction
        As in `CPCLoss`. Class weights do not enter the gap.

    Examples
    --------
    A network that is 98% confident and right half the time needs more BEC:

    >>> import torch
    >>> criterion = SelfTuningCPCLoss()
    >>> val_logits = torch.tensor([[4.6, 0.0, 0.0], [0.0, 4.6, 0.0]]).repeat(500, 1)
    >>> round(criterion.update(val_logits, torch.tensor([0, 2] * 500)), 2)
    8.03
    >>> round(criterion.history[-1].gap, 2)
    0.48
    """

    _forgotten = 0  # the updates before the history, for which a saved state had no room

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        lambda_ce: float = 1.0,
        lambda_bdc: float = 1.0,
        lambda_bec: float = 1.0,
        rate: float = 20.0,
        max_lambda_bec: float = 10.0,
        ignore_index: int = -100,
        reduction: str = "mean",
    ) -> None:
        super().__init__(
            weight,
            lambda_ce=lambda_ce,
            lambda_bdc=lambda_bdc,
            lambda_bec=lambda_bec,
            ignore_index=ignore_index,
            reduction=reduction,
        )
        for name, value in (("rate", rate), ("max_lambda_bec", max_lambda_bec)):
            if not 0 < value < math.inf:
                raise ValueError(f"{name} is {value}; pass a positive, finite number")
        if not 0 <= lambda_bec <= max_lambda_bec:
            raise ValueError(
                f"lambda_bec is {lambda_bec}; start between 0 and max_lambda_bec "
                f"({max_lambda_bec}), or raise that bound"
            )
        if lambda_ce == lambda_bdc == 0:
            raise ValueError(
                "lambda_ce and lambda_bdc are both 0, so nothing would learn the labels; "
                "make one of them positive"
            )
        self.rate = float(rate)
        self.max_lambda_bec = float(max_lambda_bec)
        self._history: list[TuningStep] = []
        self._warned: set[str] = set()

    @property
    def history(self) -> list[TuningStep]:
        """One record for each update, oldest first. ``pandas.DataFrame`` accepts the list.

        A record has the ``lambda_bec`` that the update chose, and the mean ``confidence``,
        ``accuracy``, ``gap`` and number of ``rows`` that it saw.
        """
        return list(self._history)

    @property
    def at_bound(self) -> Literal["lower", "upper"] | None:
        """The bound, if any, held through the last quarter of the updates (five at least).

        At the end of training, ``"lower"`` means that the network is not overconfident even
        without BEC, and ``"upper"`` that the largest weight allowed did not cure it.
        """
        recent = self._recent()
        if len(recent) < _PATIENCE:
            return None
        if all(step.lambda_bec == 0 for step in recent):
            return "lower"
        if all(step.lambda_bec >= self.max_lambda_bec for step in recent):
            return "upper"
        return None

    def update(
        self, val_logits: Rows, val_target: Rows, *, group: "dist.ProcessGroup | None" = None
    ) -> float:
        """Move ``lambda_bec`` towards the value that closes the confidence gap, and return it.

        Parameters
        ----------
        val_logits : Tensor or array, shape (N, C) or (N, C, d1, ...)
            The network's output, in evaluation mode, on rows that it is not trained on.
        val_target : Tensor or array, shape (N,) or (N, d1, ...)
            Their labels, or class probabilities in the shape of ``val_logits``.
        group : ProcessGroup, optional
            Once ``torch.distributed`` is initialised, every rank of this group (by default, of
            the whole run) must call ``update``. Their rows are pooled, and a rank may have none.

        Raises
        ------
        ValueError, TypeError
            On every rank, if any rank's rows are unusable. Nothing has then changed.

        Warns
        -----
        UserWarning
            Once, if the weight has stayed at a bound and the gap remains, if there are fewer than
            100 rows, or if there are two classes, for which BEC is zero.
        RuntimeWarning
            If ``val_logits`` seems to hold probabilities.
        """
        return self._update([(val_logits, val_target)], group)

    def update_from_batches(
        self, batches: Iterable[tuple[Rows, Rows]], *, group: "dist.ProcessGroup | None" = None
    ) -> float:
        """One `update` from pairs of ``val_logits, val_target``, which a generator may yield.

        No batch is kept, so the logits of a whole validation set need not fit in memory.
        """
        return self._update(batches, group)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, rate={self.rate:g}, max_lambda_bec={self.max_lambda_bec:g}"

    def _update(
        self, batches: Iterable[tuple[Rows, Rows]], group: "dist.ProcessGroup | None"
    ) -> float:
        updates = self._forgotten + len(self._history)
        state = (self.lambda_bec, updates, self.rate, self.max_lambda_bec)
        sums = pooled_sums(batches, self.ignore_index, state, group)
        confidence, accuracy = sums.confidence / sums.rows, sums.correct / sums.rows

        gap = min(max(confidence - accuracy, -_MAX_GAP), _MAX_GAP)
        step = self.rate * gap / math.sqrt(updates + 1)
        moved = (self.lambda_bec + _OFFSET) * math.exp(min(step, 100.0)) - _OFFSET
        self.lambda_bec = min(max(moved, 0.0), self.max_lambda_bec)

        self._history.append(TuningStep(self.lambda_bec, confidence, accuracy, sums.rows))
        for kind, text in self._advice(sums.classes):
            if kind not in self._warned:
                self._warned.add(kind)
                warnings.warn(text, stacklevel=3)
        return self.lambda_bec

    def _recent(self) -> list[TuningStep]:
        return self._history[-max(_PATIENCE, len(self._history) // 4) :]

    def _advice(self, classes: int) -> Iterator[tuple[str, str]]:
        """The kind and text of each reason why the weight may not close the gap."""
        remedy = "fit a temperature after training (cpc.posthoc.fit_temperature)"
        if classes == 2:
            yield "binary", f"lambda_bec has no effect, as BEC is 0 with two classes; {remedy}"
            return
        bound, recent = self.at_bound, self._recent()
        first, last = recent[0], recent[-1]
        if last.rows < _FEW_ROWS:
            text = (
                f"lambda_bec is following noise: with only {last.rows} validation rows, the gap "
                f"has a standard error of up to {50 / math.sqrt(last.rows):.0f} points. Pass "
                "several hundred rows or more, all in one update"
            )
            yield "few", text
        noise = math.sqrt(max(last.accuracy * (1 - last.accuracy), 0.0) / last.rows)
        stayed = f"lambda_bec has stayed at its {bound} bound for {len(recent)} updates"
        if bound == "upper" and last.gap > 2 * noise:
            text = (
                f"{stayed}, and the network is still overconfident by {100 * last.gap:.1f} points. "
                f"BEC cannot fix this model: regularise it in another way, or {remedy}"
            )
            yield bound, text
        # A network that is still learning is often underconfident, and grows out of it.
        learning = last.accuracy - first.accuracy > noise
        if bound == "lower" and last.gap < -2 * noise and not learning:
            text = (
                f"{stayed}, and the network is still underconfident by {-100 * last.gap:.1f} "
                "points. BEC cannot fix that: if it lasts to the end of training, train for "
                f"longer, regularise less, or {remedy}"
            )
            yield bound, text

    # The state is saved as plain tensors, which every checkpoint format accepts, but is not held
    # in buffers, which `.half()` would round and DistributedDataParallel would broadcast.

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        state = to_tensors(self.lambda_bec, self._history, self._forgotten)
        destination.update({prefix + key: value for key, value in state.items()})

    def _load_from_state_dict(
        self,
        state_dict: Any,
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        *others: Any,
    ) -> None:
        own = {key: state_dict.pop(prefix + key) for key in KEYS if prefix + key in state_dict}
        try:
            self.lambda_bec, self._history, self._forgotten = from_tensors(own)
            self._warned = set()
        except KeyError:
            missing_keys.extend(prefix + key for key in KEYS if key not in own)
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing_keys, *others
        )
