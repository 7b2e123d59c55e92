"""The methods and networks that a study knows by name. p is the softmax of the logits z."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

import cpc
from cpc import models
from cpc.lab._run import CONTROL, LABELS
from cpc.lab._training._parts import Method, Network
from cpc.lab._training._train import Loss, last_linear, predict

_DROPOUT_SAMPLES = 30


def focal_loss(logits: Tensor, target: Tensor, *, gamma: float | Tensor) -> Tensor:
    """-(1 - p_y)^gamma ln p_y (Lin et al., 2017)."""
    cross_entropy = F.cross_entropy(logits, target, reduction="none")
    # At p_y = 1 the power has an infinite slope for gamma < 1.
    miss = -torch.expm1(-cross_entropy).clamp(max=-1e-12)
    return (miss**gamma * cross_entropy).mean()


def flsd_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Focal loss with gamma 5 where p_y < 0.2, and 3 elsewhere.

    This is FLSD-53 of Mukhoti et al. (2020), https://arxiv.org/abs/2002.09437.
    """
    p_y = (-F.cross_entropy(logits.detach(), target, reduction="none")).exp()
    return focal_loss(logits, target, gamma=torch.where(p_y < 0.2, 5.0, 3.0))


def mbls_loss(logits: Tensor, target: Tensor, *, margin: float) -> Tensor:
    """-ln p_y + 0.1 mean_k max(0, max(z) - z_k - margin).

    From Liu et al. (2022), https://arxiv.org/abs/2111.15430. Their code's weight of 0.1 is on the
    mean over the classes.
    """
    below_top = logits.amax(1, keepdim=True) - logits
    return F.cross_entropy(logits, target) + 0.1 * (below_top - margin).relu().mean()


def mdca_loss(logits: Tensor, target: Tensor, *, beta: float) -> Tensor:
    """-ln p_y + beta mean_k |the batch's mean p_k - the share of its labels that are k|.

    From Hebbalaguppe et al. (2022), https://arxiv.org/abs/2203.13834.
    """
    shares = target if target.ndim == 2 else F.one_hot(target, logits.shape[1])
    gaps = (logits.softmax(1) - shares).mean(0).abs()
    return F.cross_entropy(logits, target) + beta * gaps.mean()


def logit_norm_loss(logits: Tensor, target: Tensor, *, tau: float) -> Tensor:
    """The cross-entropy of z / (tau |z|) (Wei et al., 2022, https://arxiv.org/abs/2205.09310)."""
    return F.cross_entropy(F.normalize(logits, dim=1, eps=1e-7) / tau, target)


def _cpc_loss(weights: float | tuple[float, float, float]) -> Loss:
    ce, bdc, bec = weights if isinstance(weights, tuple) else (1.0, 1.0, weights)
    return cpc.CPCLoss(lambda_ce=ce, lambda_bdc=bdc, lambda_bec=bec)


def with_dropout(model: nn.Module, rate: float) -> nn.Module:
    """Drop inputs of the last layer, as Cheng and Vasconcelos (2022, section 5.2.3) do."""
    last = last_linear(model)
    last.register_forward_pre_hook(lambda layer, x: F.dropout(x[0], rate, layer.training))
    return model


def predict_with_dropout(model: nn.Module, x: ArrayLike, rate: float) -> NDArray[np.float32]:
    """The log of the mean probabilities over dropout masks (Gal and Ghahramani, 2016)."""
    last, averages = last_linear(model), []
    # All rows share the masks, so that each mask is one network and costs one product.
    masks = F.dropout(last.weight.new_ones(_DROPOUT_SAMPLES, 1, last.in_features), rate)

    def average(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        each = F.linear(inputs[0].flatten(0, -2) * masks, last.weight, last.bias)
        averages.append(each.log_softmax(2).logsumexp(0).log_softmax(1))
        return averages[-1].view_as(output)

    with last.register_forward_hook(average):
        logits = predict(model, x)
    ours = torch.cat(averages).cpu().numpy() if averages else np.empty(0)
    if ours.shape != logits.shape or not np.allclose(ours, logits, atol=1e-4):
        raise ValueError("mc-dropout needs a network whose last nn.Linear gives its logits")
    return logits


_METHODS = [
    Method("cross-entropy"),
    Method(
        CONTROL,
        lambda scale: lambda logits, target: scale * F.cross_entropy(logits, target),
        (0.0625, 0.125, 0.25, 0.5, 1.0, 2.0),
    ),
    Method(
        "mc-dropout",
        candidates=(0.0625, 0.125, 0.25, 0.5),
        network=with_dropout,
        predict=predict_with_dropout,
    ),
    Method(
        "label-smoothing",
        lambda share: nn.CrossEntropyLoss(label_smoothing=share),
        (0.025, 0.05, 0.1, 0.2),
    ),
    Method("mixup", candidates=(0.1, 0.2, 0.4, 0.8), recipe=lambda r, a: replace(r, mixup=a)),
    Method("focal", lambda g: partial(focal_loss, gamma=g), (0.5, 1.0, 2.0, 4.0)),
    Method("flsd", lambda: flsd_loss),
    Method("mbls", lambda m: partial(mbls_loss, margin=m), (2.0, 4.0, 6.0, 10.0)),
    Method("mdca", lambda b: partial(mdca_loss, beta=b), (1.0, 5.0, 10.0, 20.0)),
    Method("logit-norm", lambda t: partial(logit_norm_loss, tau=t), (0.01, 0.02, 0.04, 0.08)),
    Method("cpc", _cpc_loss, (0.5, 1.0, 2.0, 4.0)),
    Method("self-tuning", lambda: cpc.SelfTuningCPCLoss()),
]
#: Our methods by name. ``dataclasses.replace`` gives one of them other candidates.
METHODS = {method.name: replace(method, label=LABELS[method.name]) for method in _METHODS}


def _mlp(shape: tuple[int, ...], n_classes: int) -> nn.Module:
    model = models.mlp(math.prod(shape), n_classes)
    model[0].insert(0, nn.Flatten())  # type: ignore[operator]
    return model


def _for_images(build: Callable[..., nn.Module], shape: tuple[int, ...], n: int) -> nn.Module:
    return build(n, channels=shape[0])


_IMAGE_NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "small-vgg": models.small_vgg,
    "six-layer": models.six_layer,
    "vgg13": partial(models.vgg, 13),
    "vgg19": partial(models.vgg, 19),
    "resnet34": partial(models.resnet, 34),
    "resnet101": partial(models.resnet, 101),
}
NETWORKS = {"mlp": Network("mlp", _mlp)}
NETWORKS |= {name: Network(name, partial(_for_images, f)) for name, f in _IMAGE_NETWORKS.items()}


def is_ours(part: Method | Network) -> bool:
    """Ours are known by their names alone, whatever their candidates and label."""
    if isinstance(part, Network):
        return part == NETWORKS.get(part.name)
    same = ("loss", "network", "recipe", "predict", "version")
    ours = METHODS.get(part.name)
    return bool(ours and all(getattr(part, name) == getattr(ours, name) for name in same))
