"""Refusing arguments that the loss cannot use, with a message that says how to mend them."""

import math
import numbers

import torch
from torch import Tensor

_checked_class_counts: set[int] = set()


def check_options(
    lambdas: tuple[float, float, float], weight: Tensor | None, ignore_index: int, reduction: str
) -> None:
    """Check what can be known before any batch arrives."""
    for name, value in zip(("lambda_ce", "lambda_bdc", "lambda_bec"), lambdas, strict=True):
        if not isinstance(value, float | int | numbers.Real):
            raise TypeError(f"{name} is a {type(value).__name__}; pass a plain number.")
        if not 0 <= value < math.inf:
            raise ValueError(f"{name} is {value}; pass a finite number that is 0 or more.")
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction is {reduction!r}; choose 'mean', 'sum' or 'none'.")
    if not isinstance(ignore_index, int | numbers.Integral):
        raise TypeError(f"ignore_index is {ignore_index!r}; pass an integer.")
    if isinstance(weight, numbers.Real):
        raise TypeError(
            f"weight is {weight}, but it takes a tensor with a weight for each class. "
            f"For the strength of CPC, pass lambda_bec={weight}."
        )
    if weight is not None:
        _check_tensor(weight, "weight")
        _check_constant(weight, "weight")


def check_batch(logits: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int) -> None:
    """Check types, shapes and devices, which needs no look at the values."""
    _check_tensor(logits, "logits")
    _check_tensor(target, "target")
    if not logits.is_floating_point():
        raise TypeError(f"logits has dtype {logits.dtype}; pass the network's float outputs.")
    shape = tuple(logits.shape)
    class_axis = 1 if logits.ndim > 1 else 0
    if logits.ndim == 0 or shape[class_axis] == 0:
        raise ValueError(f"logits has shape {shape}; pass (C,), (N, C) or (N, C, d1, ...), C > 0.")

    if target.dtype == torch.bool or target.is_complex():
        raise TypeError(
            f"target has dtype {target.dtype}; pass integer class indices or float probabilities."
        )
    label_shape = shape[:class_axis] + shape[class_axis + 1 :]
    if target.shape != (shape if target.is_floating_point() else label_shape):
        raise ValueError(
            f"target has shape {tuple(target.shape)} and dtype {target.dtype}, but logits has "
            f"shape {shape}, with the classes on axis {class_axis}; pass integer class indices "
            f"of shape {label_shape} or float probabilities of shape {shape}."
        )
    if target.is_floating_point():
        _check_constant(target, "target")
        if ignore_index >= 0:
            raise ValueError(
                f"ignore_index is {ignore_index}, but target holds probabilities; "
                "leave it out, or pass class indices."
            )
    if weight is not None and weight.shape != (shape[class_axis],):
        raise ValueError(
            f"weight has shape {tuple(weight.shape)}; pass one value for each of the "
            f"{shape[class_axis]} classes."
        )
    for name, tensor in (("target", target), ("weight", weight)):
        if tensor is not None and tensor.device != logits.device:
            raise ValueError(
                f"{name} is on {tensor.device} and logits is on {logits.device}; "
                "move it with .to(logits.device)."
            )


def as_rows(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """A checked batch as logits ``(N, C)``, with labels ``(N,)`` or probabilities ``(N, C)``."""
    soft = target.is_floating_point()
    if logits.ndim != 2:
        axis = min(logits.ndim - 1, 1)
        logits = logits.movedim(axis, -1).reshape(-1, logits.shape[axis])
        target = target.movedim(axis, -1).reshape_as(logits) if soft else target.reshape(-1)
    return logits, target if soft else target.long()


def has_values(tensor: Tensor) -> bool:
    """Whether this is a plain tensor in eager code, and not a tracer's or transform's stand-in."""
    if torch.compiler.is_compiling() or tensor.is_meta or type(tensor) is not Tensor:
        return False
    return not (torch._C._are_functorch_transforms_active() or torch._C._len_torch_dispatch_stack())


def check_first_batch(
    logits: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int
) -> None:
    """Check the values, which waits for the device, of the first batch with this many classes."""
    if not has_values(logits) or (C := logits.shape[1]) in _checked_class_counts:
        return
    if logits.is_cuda and torch.cuda.is_current_stream_capturing():
        return
    check_values(target, weight, C, ignore_index)
    _checked_class_counts.add(C)


def check_weight(weight: Tensor) -> None:
    """Check the values of the class weights."""
    if found := _first_outside(weight, math.inf):
        raise ValueError(
            f"weight is {weight[found].item():g} for class {found[0]}; "
            "class weights must be finite and 0 or more."
        )


def check_values(target: Tensor, weight: Tensor | None, n_classes: int, ignore_index: int) -> None:
    """Check the values of labels ``(N,)`` or probabilities ``(N, C)``, and of the weights."""
    if weight is not None:
        check_weight(weight)
    if not target.is_floating_point():
        target = target * (target != ignore_index)
        if found := _first_outside(target, n_classes):
            raise ValueError(
                f"target is {target[found].item()} in row {found[0]}, but logits has {n_classes} "
                f"classes; use labels from 0 to {n_classes - 1}, or ignore_index to skip a row."
            )
    elif found := _first_outside(target, math.inf):
        raise ValueError(
            f"target is {target[found].item():g} in row {found[0]}, class {found[1]}; "
            "probabilities must be finite and 0 or more."
        )


def _first_outside(values: Tensor, limit: float) -> tuple[int, ...]:
    """The index of the first value that is not in [0, limit), or () if all are."""
    low, high = torch.stack(values.aminmax()).tolist() if values.numel() else (0, 0)
    if low >= 0 and high < limit:
        return ()
    return tuple((~((values >= 0) & (values < limit))).nonzero()[0].tolist())


def _check_tensor(value: object, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} is a {type(value).__name__}; pass torch.as_tensor({name}).")


def _check_constant(tensor: Tensor, name: str) -> None:
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name} requires grad, but CPC is differentiated by the logits alone; "
            f"pass {name}.detach()."
        )
