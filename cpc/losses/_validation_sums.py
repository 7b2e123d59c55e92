"""Confidence and accuracy on validation rows, pooled over the ranks of a distributed run."""

import math
import re
from collections.abc import Iterable
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import ArrayLike
from torch import Tensor

from cpc._arrays import as_floats, warn_of_probs
from cpc.losses._checks import as_rows, check_batch, check_values

Rows: TypeAlias = Tensor | ArrayLike


class Sums(NamedTuple):
    """Totals over rows. Unlike means, they add up across shards of unequal size."""

    rows: int
    confidence: float
    correct: float
    classes: int


def pooled_sums(
    batches: Iterable[tuple[Rows, Rows]],
    ignore: int,
    state: tuple[float, ...],
    group: "dist.ProcessGroup | None",
) -> Sums:
    """Total the batches of every rank. All ranks raise if one does, or if their states differ."""
    local: list[Sums] | Exception
    try:
        local = list(starmap(partial(_batch_sums, ignore=ignore), batches))
    except (TypeError, ValueError, RuntimeWarning) as error:
        local = error  # raising now would leave the other ranks waiting
    ranks: list[Any] = [(local, state)]
    if dist.is_available() and dist.is_initialized():
        ranks *= dist.get_world_size(group)
        with torch.inference_mode(False):  # gloo's threads cannot write to inference tensors
            dist.all_gather_object(ranks, (local, state), group=group)

    for rank, (found, its_state) in enumerate(ranks):
        if isinstance(found, Exception):
            raise found if len(ranks) == 1 else type(found)(f"on rank {rank}, {found}")
        if its_state != ranks[0][1]:
            raise ValueError(
                f"(lambda_bec, updates, rate, max_lambda_bec) is {ranks[0][1]} on rank 0 but "
                f"{its_state} on rank {rank}; build the loss alike and load its state_dict "
                "on every rank"
            )
    parts = [part for found, _ in ranks for part in found if part.rows]
    if not parts:
        raise ValueError("val_target has no labelled rows; pass held-out rows and their labels")
    rows, confidence, correct, classes = zip(*parts, strict=True)
    return Sums(sum(rows), math.fsum(confidence), math.fsum(correct), max(classes))


def _batch_sums(val_logits: Rows, val_target: Rows, ignore: int) -> Sums:
    """Check a batch's rows and total them. It may have none."""
    logits, target = _tensor(val_logits, "val_logits"), _tensor(val_target, "val_target")
    if logits.numel() == 0 and target.numel() == 0:
        return Sums(0, 0.0, 0.0, 0)
    if logits.ndim < 2 or logits.shape[1] < 2:
        raise ValueError(
            f"val_logits has shape {tuple(logits.shape)}; pass (rows, classes), "
            "with two classes or more"
        )
    soft, classes = target.is_floating_point(), logits.shape[1]
    target = target.to(logits.device) if soft else target.to(logits.device, torch.long)
    try:
        check_batch(logits, target, None, -100)
        logits, target = as_rows(logits, target)
        check_values(target, None, classes, ignore)
    except (TypeError, ValueError) as error:  # the loss's own checks, under our arguments' names
        raise type(error)(re.sub(r"\b(logits|target)\b", r"val_\1", str(error))) from None
    (confidence, predicted), target = _top_class(logits), target.cpu()

    if soft:
        # The tolerance admits probabilities that were rounded to bfloat16.
        kept = (target.sum(1, dtype=torch.float64) - 1).abs() < 0.01
        if (row := _first(~kept)) is not None:
            raise ValueError(
                f"val_target row {row} is not a distribution; "
                "pass probabilities that sum to 1, or integer labels"
            )
        correct = target.gather(1, predicted[:, None])[:, 0]
    else:
        kept, correct = target != ignore, target == predicted
    if (row := _first(kept & confidence.isnan())) is not None:
        raise ValueError(
            f"val_logits row {row} holds NaN, +inf or no finite value; "
            "check whether training has diverged"
        )
    warn_of_probs(as_floats(logits[:100], "val_logits"), "val_logits", stacklevel=6)
    confidence, correct = confidence[kept], correct[kept].double()
    return Sums(len(correct), float(confidence.sum()), float(correct.sum()), classes)


def _tensor(value: Rows, name: str) -> Tensor:
    if isinstance(value, Tensor):
        return value.detach()
    try:
        return torch.tensor(np.array(value) if hasattr(value, "__array__") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"{name} is a {type(value).__name__} that is not one numeric array; "
            "join a list of batches with torch.cat, or call update_from_batches"
        ) from error


def _top_class(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's largest probability and its class, on the CPU."""
    dtype = torch.promote_types(logits.dtype, torch.float32)
    chunks = torch.split(logits, max(1, 2**22 // logits.shape[1]))  # bounds the memory
    confidence = torch.cat([chunk.softmax(1, dtype=dtype).amax(1) for chunk in chunks])
    return confidence.cpu().double(), logits.argmax(1).cpu()


def _first(flags: Tensor) -> int | None:
    return int(flags.nonzero()[0]) if flags.any() else None
