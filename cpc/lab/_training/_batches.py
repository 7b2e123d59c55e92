"""Batches drawn and augmented whole, on the device that holds the data."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from cpc.lab._run import Recipe


def epoch_batches(
    x: Tensor, y: Tensor, n_classes: int, recipe: Recipe, layout: torch.memory_format
) -> Iterator[tuple[Tensor, Tensor]]:
    """One epoch of network inputs and targets. All batches are full, so shapes never change."""
    steps, size = recipe.steps_in_epoch(len(x)), min(recipe.batch_size, len(x))
    passes = math.ceil(steps * size / len(x))
    order = torch.cat([torch.randperm(len(x), device=x.device) for _ in range(passes)])
    for rows in order[: steps * size].view(steps, size):
        batch, target = x.index_select(0, rows), y[rows]
        if batch.ndim == 4 and "flip" in recipe.augment:
            batch = random_flip(batch)
        if batch.ndim == 4 and "crop" in recipe.augment:
            batch = random_crop(batch)
        inputs = as_network_input(batch, layout)
        yield mixup(inputs, target, n_classes, recipe.mixup) if recipe.mixup else (inputs, target)


def as_network_input(
    batch: Tensor, layout: torch.memory_format = torch.contiguous_format
) -> Tensor:
    """Images (N, H, W, channels) become floats (N, channels, H, W) from -2 to 2; token ids stay."""
    if batch.ndim == 4:
        images = batch.permute(0, 3, 1, 2).to(torch.float32, memory_format=layout)
        return images.sub_(127.5).div_(63.75)
    return batch if batch.dtype == torch.int64 else batch.float()


def random_flip(images: Tensor) -> Tensor:
    """Mirror half of a shuffled batch, which is each image with probability 1/2."""
    half, odd = divmod(len(images), 2)
    kept, mirrored = images.tensor_split([half + int(odd and torch.randint(2, ()))])
    return torch.cat([kept, mirrored.flip(2)])


def random_crop(images: Tensor) -> Tensor:
    """Pad with an eighth of the side in black, and cut each image out at its own offset."""
    n, height, width, _ = images.shape
    pad = max(1, min(height, width) // 8)
    windows = F.pad(images, (0, 0, pad, pad, pad, pad)).unfold(1, height, 1).unfold(2, width, 1)
    top, left = torch.randint(2 * pad + 1, (2, n), device=images.device)
    each = torch.arange(n, device=images.device)
    return windows.permute(0, 1, 2, 4, 5, 3)[each, top, left].contiguous()


def mixup(inputs: Tensor, target: Tensor, n_classes: int, alpha: float) -> tuple[Tensor, Tensor]:
    """Blend each example, and its one-hot label, with its neighbour in the shuffled batch."""
    share = torch.distributions.Beta(alpha, alpha).sample().item()
    one_hot = F.one_hot(target, n_classes).float()
    return inputs.lerp(inputs.roll(1, 0), share), one_hot.lerp(one_hot.roll(1, 0), share)
