"""Carrying out one run: train or resume, predict, score and record."""

import hashlib
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax

import cpc
from cpc import datasets, posthoc
from cpc._devices import compute_dtype, device_name, pick_device, seeded, working_on
from cpc.datasets import Dataset, Split
from cpc.datasets._outline import Inputs
from cpc.datasets._shift import Shift, condition_name
from cpc.lab._results._records import Logits, Record, Store
from cpc.lab._run import Recipe, Run
from cpc.lab._training._behaviour import Behaviour, agrees, method_behaviour, network_behaviour
from cpc.lab._training._parts import Method, Network, build_loss, build_network
from cpc.lab._training._scoring import clean_rows, refuse_collapse, rounded, scored
from cpc.lab._training._train import Epoch, Loss, train

Progress = Callable[[int], object] | bool

_CHECKPOINT_SECONDS = 300.0
_SECONDS_TIMED = 0.5


@dataclass(frozen=True, eq=False)
class Job:
    """A run, with all that a worker needs to carry it out."""

    run: Run
    method: Method
    network: Network
    #: The data set, or its name or path, which is cheaper to send.
    source: str | Dataset
    store: Store
    #: What the user's "method" and "network" did when the run was planned.
    behaviour: dict[str, Behaviour] = field(default_factory=dict)
    shift: Shift | None = None
    #: Keep the logits in the cache, for an ensemble, a gallery or the user.
    keep_logits: bool = False
    compile: bool = False
    callback: Callable[[Run, int, Epoch], object] | None = None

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

    @property
    def _logits_name(self) -> str:
        return self.run.key + (f"-{self.shift.source}-{self.shift.n_images}" if self.shift else "")

    def cached_logits(self) -> Logits | None:
        return self.store.logits(self._logits_name)

    @property
    def dataset(self) -> Dataset:
        return _load(self.source, self.run.digest) if isinstance(self.source, str) else self.source

    def build(self, split: Split) -> tuple[torch.nn.Module, Loss, Recipe]:
        """The untrained network, the loss and the recipe."""
        run, method, seed = self.run, self.method, self.run.seeds[0]
        model = build_network(method, self.network, run, split.train_x.shape[1:], seed)
        loss = build_loss(method, run.strength, seed)
        return model, loss, method.recipe(run.recipe, run.strength)

    def time_a_step(self, device: str | None, progress: Progress = False) -> float:
        """Seconds a step. The first step warms up, and the second says how many more to time."""
        first = next(iter(self.method.candidates), None)
        job = replace(self, run=replace(self.run, strength=first))
        # One validation row, since a real epoch spreads the cost of validation over many steps.
        split = replace(job.run, n_val=1).split(self.dataset)
        model, loss, recipe = job.build(split)
        brief = replace(recipe, epochs=2, epoch_steps=1, learning_rate=0.0, warmup_epochs=0.0)
        with working_on(chosen := pick_device(device)), warnings.catch_warnings(action="ignore"):
            seconds = train(model, loss, split, recipe=brief, device=chosen)[-1].seconds
            if (steps := min(int(_SECONDS_TIMED / seconds), 50)) > 1:
                brief = replace(brief, epochs=1, epoch_steps=steps)
                seconds = train(model, loss, split, recipe=brief, device=chosen)[0].seconds / steps
        return seconds

    def __call__(self, device: str | None, progress: Progress = False) -> None:
        if self.is_done():  # by another process, or before a pre-emption
            return
        run, chosen, logits = self.run, pick_device(device), None
        record = Record(run=run, status="finished", provenance=_provenance(chosen))
        try:
            with working_on(chosen), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                for kind in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
                    warnings.simplefilter("ignore", kind)  # they say nothing about the result
                if len(run.seeds) > 1:
                    logits = self._average_members()
                else:
                    record, logits = self._train(record, chosen, progress)
                record = scored(record, logits, self.dataset, self.shift)
            record = replace(record, notes=list(dict.fromkeys(str(w.message) for w in caught)))
        except FloatingPointError as error:
            record = replace(record, status="diverged", notes=[str(error)])
        if not replace(self, keep_logits=False).is_done():
            earlier = self.store.record(run)
            if earlier and earlier.history.get("loss", 0) == record.history.get("loss"):
                # The same network, scored on more images: keep the account of its training.
                record = replace(record, provenance=earlier.provenance, notes=earlier.notes)
            self.store.save_record(replace(record, behaviour=self.behaviour))
        if logits and self.keep_logits:
            self.store.save_logits(self._logits_name, logits)

    def _check_unchanged(self) -> None:
        """A worker imports the user's code anew, and a file may change during a study."""
        probed = self.network, self.run, Inputs.of(self.dataset)
        now = {"network": network_behaviour(*probed) if self.run.network_code else {}}
        now["method"] = method_behaviour(self.method, *probed) if self.run.method_code else {}
        for kind, planned in self.behaviour.items():
            # A worker lacks the source of a notebook's functions.
            if not agrees({k: v for k, v in now[kind].items() if "source" not in k}, planned):
                raise ValueError(
                    f"the {kind} {getattr(self.run, kind)} does not do what it did when the study "
                    "began. Run it again, with a seed for any generator of your own and every "
                    "setting in your source file: a worker does not see a module changed in memory"
                )

    def _train(
        self, record: Record, device: torch.device, progress: Progress
    ) -> tuple[Record, Logits]:
        self._check_unchanged()
        run, split = self.run, self.run.split(self.dataset)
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
            callback=self.callback and partial(self.callback, run),
        )
        logits = {name: logits_of(x) for name, (x, _) in clean_rows(split).items()}
        if not self.store.record(run):  # a finished run stays finished
            refuse_collapse(logits["train"], *clean_rows(split)["train"])
        if shift := self.shift:
            for condition in shift.conditions:
                images = shift.images(self.dataset, condition, self.store.cache_path())
                logits[condition_name(condition)] = logits_of(images)
        dtype = compute_dtype(model, device, recipe.mixed_precision)
        provenance = record.provenance | {
            "precision": str(dtype).removeprefix("torch."),
            "seconds": round(sum(epoch.seconds for epoch in epochs), 2),
        }
        names = ("loss", "lambda_bec", "val_accuracy", "val_nll", "val_ece")
        history = {name: [rounded(getattr(epoch, name)) for epoch in epochs] for name in names}
        return replace(record, provenance=provenance, history=history), logits

    def _average_members(self) -> Logits:
        """The log of the members' mean probabilities."""
        members = []
        for member in self.run.members:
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


def _provenance(device: torch.device) -> dict[str, Any]:
    source = b"".join(file.read_bytes() for file in sorted(Path(cpc.__file__).parent.rglob("*.py")))
    return {
        "cpc": cpc.__version__,
        "source": hashlib.sha256(source).hexdigest()[:12],  # tells checkouts of a version apart
        "torch": str(torch.__version__),
        "device": device.type,
        "hardware": device_name(device),
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
    }
