"""The training loop."""

import copy
import math
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from torch import Tensor, nn
from tqdm import tqdm

from cpc import metrics
from cpc._arrays import as_numpy, check_count
from cpc._devices import compute_dtype, memory_format, pick_device, seeded
from cpc.datasets import Dataset, Split
from cpc.lab._run import Recipe
from cpc.lab._training._batches import as_network_input, epoch_batches
from cpc.lab._training._checkpoint import describe_run, load_checkpoint, save_checkpoint

Loss = Callable[[Tensor, Tensor], Tensor]

_VALIDATION_SCORES = metrics.accuracy, metrics.nll, metrics.ece


@dataclass(frozen=True)
class Epoch:
    """What one epoch of training did."""

    #: The mean of the training loss over its steps.
    loss: float
    #: The BEC weight that it trained with, if the loss has one.
    lambda_bec: float | None
    seconds: float
    #: The accuracy, NLL and ECE on the validation rows after it, if there are any.
    val_accuracy: float | None = None
    val_nll: float | None = None
    val_ece: float | None = None


def train(
    model: nn.Module,
    loss: Loss,
    split: Split,
    *,
    recipe: Recipe,
    seed: int = 0,
    device: str | torch.device | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 0.0,
    compile: bool = False,
    progress: bool | Callable[[int], object] = False,
    callback: Callable[[int, Epoch], object] | None = None,
) -> list[Epoch]:
    """Train a network in place, and return what each epoch did.

    Parameters
    ----------
    model
        Maps a batch to logits. Images reach it as floats (N, channels, H, W) from -2 to 2, and
        token ids as int64.
    loss
        A function of ``logits, target``. If it has an ``update`` method, as the self-tuning loss
        does, that gets the validation logits and labels after each epoch. Its own parameters are
        trained too, without weight decay.
    split
        The rows. The training rows are moved to the device whole; the test rows are not read.
    recipe
        The optimiser, the schedule and the augmentation.
    seed
        Fixes the batches, the augmentation and the dropout masks.
    device
        By default CUDA, or else MPS, or else the CPU. The model stays there.
    checkpoint
        A file to save in, and to resume from if it exists. On a CPU, with the same number of
        threads, a resumed run ends bit for bit as an uninterrupted one.
    checkpoint_seconds
        The least time between checkpoints; by default each epoch writes one. The last epoch is
        always saved, and so is the last whole epoch before an interruption.
    compile
        Run the network through ``torch.compile``.
    progress
        Show a bar with the time left; or a function to call with the number of epochs done.
    callback
        Is called after each epoch with its number, from 1, and its `Epoch`.

    Raises
    ------
    FloatingPointError
        If training diverges.

    Examples
    --------
    >>> import cpc
    >>> split = cpc.datasets.load("letter").split(n_train=500)
    >>> model = cpc.models.mlp(16, 26)
    >>> epochs = train(model, cpc.CPCLoss(), split, recipe=Recipe(epochs=10))
    >>> epochs[-1].loss < epochs[0].loss
    True
    >>> predict(model, split.test_x).shape
    (4000, 26)
    """
    check_count(seed, "seed", least=0)
    if isinstance(split, Dataset):
        raise TypeError("split is a whole data set; pass what its split() method returns")
    if isinstance(loss, type):
        raise TypeError(f"loss is a class; pass an instance, such as {loss.__name__}()")
    update = getattr(loss, "update", None)
    if update and not len(split.val_y):
        raise ValueError("this loss tunes itself on validation rows; give the split n_val > 0")
    if recipe.mixup and split.train_x.dtype == np.int64:
        raise ValueError("mixup cannot blend token ids; leave it out")
    device, n_classes = pick_device(device), len(split.classes)
    x, y = torch.tensor(split.train_x, device=device), torch.tensor(split.train_y, device=device)
    layout = memory_format(model, device)
    model.to(device, memory_format=layout)  # type: ignore[call-overload]
    network = torch.compile(model) if compile else model
    dtype = compute_dtype(model, device, recipe.mixed_precision)
    half = None if dtype == torch.float32 else dtype  # older MPS warns of float32 even when off
    scaler = torch.GradScaler(device.type, enabled=dtype == torch.float16)
    parts: dict[str, Any] = {"model": model, "scaler": scaler}
    if isinstance(loss, nn.Module):
        parts["loss"] = loss.to(device)
    optimiser = parts["optimiser"] = _optimiser(model, loss, recipe)

    history: list[Epoch] = []
    run = describe_run(model, loss, split, recipe, seed) if checkpoint else {}
    if checkpoint and (state := load_checkpoint(Path(checkpoint), run)):
        history = [Epoch(**epoch) for epoch in state["history"]]
        if state["version"] == 1 and "optimiser" in state:  # it left the loss's parameters out
            state["optimiser"]["param_groups"] += optimiser.state_dict()["param_groups"][1:]
        for name, part in parts.items():
            if state.get(name):
                part.load_state_dict(state[name])

    def run_epoch(epoch: int) -> Epoch:
        started, steps = time.perf_counter(), recipe.steps_in_epoch(len(x))
        gradual = recipe.schedule == "cosine" or epoch < recipe.warmup_epochs
        total = torch.zeros((), device=device)  # summed on the device, so no step waits for it
        model.train()
        # Each epoch has its own seed, so a checkpoint needs no generator state.
        with seeded(device, seed, epoch):
            for step, (inputs, target) in enumerate(epoch_batches(x, y, n_classes, recipe, layout)):
                rate = recipe.rate_at(epoch + step / steps if gradual else epoch)
                for group in optimiser.param_groups:
                    group["lr"] = rate * group.get("factor", 1)
                with torch.autocast(device.type, half, enabled=half is not None):
                    logits = network(inputs)
                value = loss(logits.float(), target)
                optimiser.zero_grad()
                scaler.scale(value).backward()  # type: ignore[no-untyped-call]
                scaler.step(optimiser)
                scaler.update()
                total += value.detach()
            if not math.isfinite(mean := total.item() / steps):
                raise FloatingPointError(
                    f"training diverged: the loss is {mean} in epoch {epoch + 1}; "
                    "lower learning_rate"
                )
            lambda_bec, scores = getattr(loss, "lambda_bec", None), []
            if len(split.val_y):
                held_out = predict(model, split.val_x)
                if held_out.shape[1:] == (n_classes,):  # or only the loss knows what they mean
                    probs = softmax(held_out.astype(float), axis=1)
                    scores = [f(probs, split.val_y) for f in _VALIDATION_SCORES]
                if update:
                    update(torch.from_numpy(held_out), torch.tensor(split.val_y))
        weight = lambda_bec.item() if isinstance(lambda_bec, Tensor) else lambda_bec
        return Epoch(mean, weight, time.perf_counter() - started, *scores)

    remaining: Iterable[int] = range(len(history), recipe.epochs)
    if progress is True:
        remaining = tqdm(remaining, unit="epoch", initial=len(history), total=recipe.epochs)
    unsaved, saved_at = None, time.monotonic()
    try:
        for epoch in remaining:
            history.append(run_epoch(epoch))
            if checkpoint:
                if is_last := len(history) == recipe.epochs:
                    del parts["optimiser"]  # half of the file, and no step is left to need it
                state = {name: part.state_dict() for name, part in parts.items()}
                state["history"] = [asdict(done) for done in history]
                if is_last or time.monotonic() - saved_at >= checkpoint_seconds:
                    save_checkpoint(Path(checkpoint), run, state)
                    unsaved, saved_at = None, time.monotonic()
                else:  # an interruption comes in mid-epoch, when the weights have moved on
                    unsaved = copy.deepcopy(state)
            if callback:
                callback(len(history), history[-1])
            if callable(progress):
                progress(len(history))
    except (KeyboardInterrupt, SystemExit):
        if checkpoint and unsaved:
            save_checkpoint(Path(checkpoint), run, unsaved)
        raise
    model.eval()
    return history


def last_linear(model: nn.Module) -> nn.Linear:
    if not (layers := [layer for layer in model.modules() if isinstance(layer, nn.Linear)]):
        raise ValueError("mc-dropout and head_rate_factor need a network that ends in nn.Linear")
    return layers[-1]


def _optimiser(model: nn.Module, loss: Loss, recipe: Recipe) -> torch.optim.Optimizer:
    weights, decay = dict.fromkeys(model.parameters()), recipe.weight_decay
    head = dict.fromkeys(last_linear(model).parameters() if recipe.head_rate_factor != 1 else ())
    groups: list[dict[str, Any]] = [{"params": [p for p in weights if p not in head]}]
    if head:
        groups.append({"params": list(head), "factor": recipe.head_rate_factor})
    if isinstance(loss, nn.Module) and (own := [p for p in loss.parameters() if p not in weights]):
        groups.append({"params": own, "weight_decay": 0.0})
    if recipe.optimiser == "adamw":
        return torch.optim.AdamW(groups, betas=(recipe.momentum, 0.999), weight_decay=decay)
    return torch.optim.SGD(groups, momentum=recipe.momentum, weight_decay=decay)


@torch.no_grad()
def predict(model: nn.Module, x: ArrayLike, *, batch_size: int = 256) -> NDArray[np.float32]:
    """The logits of a model in evaluation mode and in float32, on the device where it is.

    ``x`` holds rows as a `cpc.datasets.Split` does, so int64 rows are token ids. Logits that are
    NaN or +inf raise ``FloatingPointError``, as a diverged run does.
    """
    rows = as_numpy(x, "x")
    if rows.ndim == 4 and rows.dtype != np.uint8:
        raise TypeError(f"x holds {rows.dtype} images; pass uint8 of shape (N, H, W, channels)")
    device = next(model.parameters()).device
    layout = memory_format(model.eval(), device)
    starts = range(0, max(1, len(rows)), check_count(batch_size, "batch_size"))
    batches = (torch.tensor(rows[i : i + batch_size], device=device) for i in starts)
    logits = torch.cat([model(as_network_input(batch, layout)) for batch in batches]).cpu().numpy()
    if not (logits < np.inf).all():
        raise FloatingPointError("the logits hold NaN or inf: training diverged, or x has them")
    return logits
