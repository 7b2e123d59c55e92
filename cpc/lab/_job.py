"""Carrying out one run: train or resume, predict, score and record."""

import copy
import hashlib
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import nn

import cpc
from cpc import datasets, posthoc
from cpc.datasets import Dataset, Split
from cpc.lab._device import compute_dtype, device_name, pick_device, working_on
from cpc.lab._parts import Method, Network, loss_of
from cpc.lab._recipe import Recipe
from cpc.lab._records import Logits, Record, Store
from cpc.lab._run import Run, members_of, split_of
from cpc.lab._scoring import clean_rows, rounded, scored
from cpc.lab._shift import Shift, condition_name, logits_name
from cpc.lab._train import Loss, seeded, train

_CHECKPOINT_SECONDS = 300.0


@dataclass(frozen=True)
class Job:
    """A run, with all that a worker needs to carry it out."""

    run: Run
    method: Method
    network: Network
    #: The data set, or its name or path, which is cheaper to send.
    source: str | Dataset
    store: Store
    shift: Shift | None = None
    #: Keep the logits in the cache, for an ensemble, a gallery or the user.
    keep_logits: bool = False
    compile: bool = False

    def is_done(self) -> bool:
        record = self.store.record(self.run)
        if record is None or record.status == "diverged":
            return record is not None
        if self.shift and (record.shift or {}).get("images") != asdict(self.shift):
            return False
        return not self.keep_logits or self.cached_logits() is not None

    def must_train(self) -> bool:
        """A finished run that lacks some scores or logits gets them from its last checkpoint."""
        return not self.is_done() and not (self.store.record(self.run) and self.checkpoint.exists())

    @property
    def checkpoint(self) -> Path:
        return self.store.cache_path(f"{self.run.key}.pt")

    def cached_logits(self) -> Logits | None:
        return self.store.logits(logits_name(self.run, self.shift))

    def build(self, split: Split) -> tuple[nn.Module, Loss, Recipe]:
        """The untrained network, the loss and the recipe."""
        run, (*sides, channels) = self.run, split.train_x.shape[1:]
        with seeded(pick_device("cpu"), run.seeds[0]):
            # Copies, or a backbone or loss made outside these functions would carry runs over.
            model = copy.deepcopy(self.network.build((channels, *sides), run.n_classes))
            model = self.method.network(model, run.strength)
            loss = copy.deepcopy(loss_of(self.method, run.strength))
        if not isinstance(model, nn.Module) or not callable(loss):
            raise ValueError(
                f"{run.network} and {run.method} built a {type(model).__name__} and a "
                f"{type(loss).__name__}; return an nn.Module and a function of logits, target"
            )
        return model, loss, self.method.recipe(run.recipe, run.strength)

    def __call__(
        self, device: str | None, progress: Callable[[int], object] | bool = False
    ) -> None:
        if self.is_done():  # by another process, or before a pre-emption
            return
        run = self.run
        dataset = _load(self.source, run.digest) if isinstance(self.source, str) else self.source
        split, chosen = split_of(run, dataset), pick_device(device)
        record = Record(run=run, status="finished", provenance=_provenance(chosen))
        logits = None
        try:
            with working_on(chosen), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                for kind in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
                    warnings.simplefilter("ignore", kind)  # they say nothing about the result
                if len(run.seeds) > 1:
                    logits = self._average_members()
                else:
                    record, logits = self._train(record, dataset, split, chosen, progress)
                record = scored(record, logits, dataset, split, self.shift, self.store)
            record = replace(record, notes=list(dict.fromkeys(str(w.message) for w in caught)))
        except FloatingPointError as error:
            record = replace(record, status="diverged", notes=[str(error)])
        except torch.OutOfMemoryError as error:
            raise OSError(
                f"{chosen} ran out of memory in the run {run.key}; use fewer workers, a smaller "
                "network or smaller images. Finished runs are kept"
            ) from error
        if not replace(self, keep_logits=False).is_done():
            earlier = self.store.record(run)
            if earlier and earlier.history and earlier.history == record.history:
                # The same network, scored on more images: keep the account of its training.
                record = replace(record, provenance=earlier.provenance, notes=earlier.notes)
            self.store.save_record(record)
        if logits and self.keep_logits:
            self.store.save_logits(logits_name(run, self.shift), logits)

    def _train(
        self,
        record: Record,
        dataset: Dataset,
        split: Split,
        device: torch.device,
        progress: Callable[[int], object] | bool,
    ) -> tuple[Record, Logits]:
        run = self.run
        model, loss, recipe = self.build(split)

        def logits_of(x: NDArray[Any]) -> NDArray[np.float32]:
            with seeded(device, run.seeds[0]):
                logits = np.asarray(self.method.predict(model, x, run.strength))
            if logits.shape != (len(x), run.n_classes):
                raise ValueError(
                    f"{run.network} with {run.method} gives logits of shape {logits.shape} for "
                    f"{len(x)} rows of {run.n_classes} classes; give one logit to a class"
                )
            return logits

        # The last checkpoint stays, so that a later study can score the network on other images.
        epochs = train(
            model,
            loss,
            split,
            recipe=recipe,
            seed=run.seeds[0],
            device=device,
            checkpoint=self.checkpoint,
            checkpoint_seconds=_CHECKPOINT_SECONDS,
            compile=self.compile,
            progress=progress,
        )
        logits = {name: logits_of(x) for name, (x, _) in clean_rows(split).items()}
        if self.shift:
            for condition in self.shift.conditions:
                images, _ = self.shift.images(dataset, condition, self.store)
                logits[condition_name(condition)] = logits_of(images)
        dtype = compute_dtype(model, device, recipe.mixed_precision)
        provenance = record.provenance | {
            "precision": str(dtype).removeprefix("torch."),
            "seconds": round(sum(epoch.seconds for epoch in epochs), 2),
        }
        history: dict[str, list[float | None]] = {
            "loss": [rounded(epoch.loss) for epoch in epochs],
            "lambda_bec": [epoch.lambda_bec for epoch in epochs],
        }
        return replace(record, provenance=provenance, history=history), logits

    def _average_members(self) -> Logits:
        """The log of the members' mean probabilities."""
        members = []
        for member in members_of(self.run):
            logits = replace(self, run=member).cached_logits()
            if logits is None:
                record = self.store.record(member)
                if record and record.status == "diverged":
                    raise FloatingPointError(f"its member {member.key} diverged")
                raise ValueError(f"the logits of {member.key} left the cache; run the study again")
            members.append(logits)
        means = {
            name: posthoc.ensemble(softmax(member[name].astype(float), 1) for member in members)
            for name in set.intersection(*map(set, members))
        }
        return {name: np.log(mean).astype(np.float32) for name, mean in means.items()}


@lru_cache(maxsize=1)
def _load(source: str, digest: str) -> Dataset:
    dataset = datasets.load(source)
    if dataset.digest != digest:
        raise ValueError(f"{source} changed while the study was running; run the study again")
    return dataset


@cache
def _source_digest() -> str:
    """Tells apart two checkouts that carry the same version number."""
    files = sorted(Path(cpc.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _provenance(device: torch.device) -> dict[str, Any]:
    return {
        "cpc": cpc.__version__,
        "source": _source_digest(),
        "torch": str(torch.__version__),
        "device": device.type,
        "hardware": device_name(device),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }
