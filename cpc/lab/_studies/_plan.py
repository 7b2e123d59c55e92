"""The runs that a study makes, once its scale, data, methods and network are known."""

import math
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

from cpc._arrays import check_count
from cpc.datasets._outline import Outline
from cpc.datasets._shift import Shift
from cpc.lab._results._records import Record, Store
from cpc.lab._results._tables import UNDER_SHIFT
from cpc.lab._run import CONTROL, Recipe, Run, Strength, resolve
from cpc.lab._search import best_index
from cpc.lab._studies._designs import scale_of
from cpc.lab._studies._index import Request
from cpc.lab._training import _behaviour
from cpc.lab._training._built_in import METHODS, NETWORKS, is_ours
from cpc.lab._training._job import Job
from cpc.lab._training._parts import Method, Network


class Plan:
    """A request, fitted to a data set and an output folder."""

    def __init__(self, request: Request, data: Outline, store: Store) -> None:
        self.request, self.data, self.store = request, data, store
        self.scale = scale_of(request.study, request.scale)
        self.has_images = len(data.inputs.shape) == 3
        self.members = 3 if request.study == "ensembles" else 1
        usual = self.scale.network if self.has_images else "mlp"
        self.network = resolve(request.network or usual, Network, NETWORKS)
        if request.study == "shift" and not self.has_images:
            raise ValueError(f"the shift study needs images, but {data.name} is a table")
        if data.inputs.tokens and is_ours(self.network):
            raise ValueError(f"{data.name} holds token ids; give a network of your own for them")
        if is_ours(self.network) and self.network.name != "mlp" and not self.has_images:
            raise ValueError(f"{self.network.name} needs images, but {data.name} is a table")
        if (rule := request.choose_by) not in (None, "ece", "repaired-nll"):
            raise ValueError(f"choose_by must be 'ece' or 'repaired-nll', not {rule!r}")
        if sum(data.counts) < 10:
            raise ValueError(f"{data.name} has under 10 training rows, too few to hold any out")
        if request.seeds is not None:
            seeds = check_count(request.seeds, "seeds", least=self.members)
            self.scale = replace(self.scale, seeds=seeds)
        if (n_train := request.n_train) is not None:
            most = self.scale.rows(data, len(data.counts))[0]
            self.scale = replace(self.scale, n_train=check_count(n_train, "n_train", most=most))
        own = resolve(request.recipe or self.scale.recipe, Recipe, {})
        if type(own) is not Recipe:
            raise TypeError("a record cannot hold a subclass of Recipe; return it from a Method")
        if own != self.scale.recipe:
            self.scale = replace(self.scale, recipe=own, epochs_for_ten=None, least_steps=0)

        methods = request.methods
        if isinstance(methods, str | Method) or (methods is not None and not methods):
            raise ValueError(f"methods is {methods!r}; give a list of at least one method")
        ours = {
            name: replace(method, candidates=self.scale.grid_of(name, method.candidates, data.name))
            for name, method in METHODS.items()
        }
        chosen = [resolve(method, Method, ours) for method in methods or self.scale.methods]
        self.methods = {method.name: method for method in chosen}
        self.labels = {method.name: method.label or method.name for method in chosen}
        if len(set(self.labels.values())) < len(chosen):
            raise ValueError(f"two of the methods {chosen} share a name or a label; change one")
        if data.inputs.tokens and (own.mixup or ours["mixup"] in chosen):
            raise ValueError("mixup cannot blend token ids; leave it out")
        self.shift = None
        if request.study in UNDER_SHIFT and self.has_images:
            is_official = self.scale.full_size and data.name in ("cifar10", "cifar100")
            n_images = min(self.scale.shift_images, data.n_test)
            self.shift = Shift("cifar-c", 10_000) if is_official else Shift("generated", n_images)
        #: The behaviour that each code in a run stands for.
        self._behaviours: dict[str, _behaviour.Behaviour] = {"": {}}
        self._codes: dict[Any, str] = {}

    def searches(self) -> list[Run]:
        """A run for each candidate of each method that has a choice."""
        return [
            self._run(name, strength, 0)
            for name, method in self.methods.items()
            for strength in method.candidates
            if len(method.candidates) > 1
        ]

    def strengths(self) -> dict[str, Strength]:
        """The strengths chosen so far. If all diverged, the first goes on to be recorded."""
        chosen = {name: m.candidates[0] for name, m in self.methods.items() if m.candidates}
        for name, runs in groupby(self.searches(), lambda run: run.method):
            records = [record for record in map(self.store.record, runs) if record]
            candidates = self.methods[name].candidates
            best = best_index([self._merit(record) for record in records])
            chosen[name] = candidates[best or 0] if len(records) == len(candidates) else None
        return chosen

    def stages(self, keep_logits: bool = False, **options: Any) -> dict[str, list[Job]]:
        """The study's jobs, with the strengths that have been chosen so far."""

        def job(run: Run, shift: Shift | None = None, keep: bool = False) -> Job:
            codes = {"method": run.method_code, "network": run.network_code}
            seen = {kind: self._behaviours[code] for kind, code in codes.items()}
            parts = self.methods[run.method], self.network, self.request.source, self.store
            return Job(run, *parts, seen, shift, keep, **options)

        strengths, n = self.strengths(), self.scale.seeds
        singles = [
            self._run(name, strengths.get(name), seed, n_classes, n_train)
            for n_classes, n_train, seeds in self.scale.points(self.request.study, self.data)
            for seed in range(seeds)
            for name in self.methods
        ]
        # Each seed with the next ones, cyclically, so that all networks count equally.
        groups = [tuple(sorted((i + j) % n for j in range(self.members))) for i in range(n)]
        ensembles = [
            job(replace(run, seeds=group), self.shift, keep_logits)
            for group in dict.fromkeys(groups if self.members > 1 else [])
            for run in singles[: len(self.methods)]
        ]
        kept = {run for each in ensembles if not each.is_done() for run in each.run.members}
        if self.request.study == "pairs" and self.has_images:  # for the gallery
            kept |= {run for run in singles if run.seeds == (0,)}
        return {
            "search": [job(run) for run in self.searches()],
            "train": [job(run, self.shift, keep_logits or run in kept) for run in singles],
            "ensemble": ensembles,
        }

    def _merit(self, record: Record) -> tuple[float, float] | None:
        """A candidate's accuracy and error. Accuracy needs no guard beside a proper score."""
        if record.status != "finished":
            return None
        raw = record.scores["validation"]["raw"]
        if self.request.choose_by != "repaired-nll":
            return raw["accuracy"], raw["ece"]
        return 1.0, record.held_out_nll

    def _run(
        self,
        method: str,
        strength: Strength,
        seed: int,
        n_classes: int | None = None,
        n_train: int | None = None,
    ) -> Run:
        total, recipe = len(self.data.counts), self.scale.recipe
        n_classes = n_classes or total
        most, n_val = self.scale.rows(self.data, n_classes)
        n_train = n_train or min(self.scale.n_train or most, most)
        epochs = (total <= 10 and self.scale.epochs_for_ten) or recipe.epochs
        least_epochs = math.ceil(self.scale.least_steps / recipe.steps_in_epoch(n_train))
        part = self.methods[method]
        is_control = method == CONTROL and is_ours(part)
        if is_control and recipe.optimiser == "adamw" and isinstance(strength, int | float):
            # AdamW ignores a factor on the loss, so the control would be left untuned.
            recipe = replace(recipe, learning_rate=strength * recipe.learning_rate)
        run = Run(
            data=self.data.name,
            digest=self.data.digest,
            n_classes=n_classes,
            n_train=n_train,
            n_val=n_val,
            # An ensemble's members must share their rows; a subset of classes is drawn anew.
            data_seed=seed if n_classes < total else 0,
            network=self.network.name,
            recipe=replace(recipe, epochs=max(epochs, least_epochs)),
            method=method,
            strength=strength,
            seeds=(seed,),
        )
        network, inputs = self.network, self.data.inputs
        if (built := (n_classes,)) not in self._codes:
            now = _behaviour.network_behaviour(network, run, inputs)
            self._codes[built] = self._code(now, "network")
        if (trained := (n_classes, method, strength, run.recipe)) not in self._codes:
            if strength is None and part.candidates:  # a search has yet to choose it
                return run
            now = _behaviour.method_behaviour(part, network, run, inputs)
            self._codes[trained] = self._code(now, "method")
        return replace(run, method_code=self._codes[trained], network_code=self._codes[built])

    def _code(self, now: _behaviour.Behaviour, kind: str) -> str:
        """A behaviour's digest, or that of a record in which another processor saw the same."""
        own = _behaviour.digest(now) if now else ""
        alike = [
            getattr(record.run, f"{kind}_code")
            for record in (self._recorded if now else [])
            if (seen := record.behaviour.get(kind, {})).keys() == now.keys()
            and _behaviour.agrees(now, seen)
        ]
        code: str = own if own in alike else next(iter(alike), own)
        self._behaviours[code] = now
        return code

    @cached_property
    def _recorded(self) -> list[Record]:
        return [record for record in self.store.records() if record.run.digest == self.data.digest]
