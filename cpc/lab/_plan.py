"""The runs that a study makes, once its scale, data, methods and network are known."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cpc._arrays import check_count
from cpc.datasets import Dataset
from cpc.lab._built_in import METHODS, NETWORKS, code_of
from cpc.lab._designs import STUDIES, scale_of
from cpc.lab._parts import Method, Network, resolve
from cpc.lab._recipe import Recipe
from cpc.lab._records import Store
from cpc.lab._run import Run
from cpc.lab._search import best_index
from cpc.lab._shift import Shift
from cpc.lab._strengths import Strength


class Plan:
    """A study at one scale, fitted to a data set. The arguments are those of `run_study`."""

    def __init__(
        self,
        study: str,
        scale: str,
        dataset: Dataset,
        *,
        methods: Sequence[str | Method] | None = None,
        network: str | Network | None = None,
        recipe: str | Recipe | None = None,
        seeds: int | None = None,
    ) -> None:
        self.scale, self.design = scale_of(study, scale), STUDIES[study]
        self.dataset = dataset
        is_table = dataset.train_x.ndim == 2
        usual = "mlp" if is_table else self.scale.network
        self.network = resolve(usual if network is None else network, Network, NETWORKS)
        self._network_code = code_of(self.network)
        if is_table and self.design.needs_images:
            raise ValueError(f"the {study} study needs images, but {dataset.name} is a table")
        if is_table and not self._network_code and self.network.name != "mlp":
            raise ValueError(f"{self.network.name} needs images, but {dataset.name} is a table")
        if len(dataset.train_y) < 10:
            raise ValueError(f"{dataset.name} has under 10 training rows, too few to hold any out")
        if seeds is not None:
            check_count(seeds, "seeds", least=self.design.members)
            self.scale = replace(self.scale, seeds=seeds)
        if recipe is not None and (own := resolve(recipe, Recipe, {})) != self.scale.recipe:
            self.scale = replace(self.scale, recipe=own, epochs_for_ten=None, least_steps=0)

        if isinstance(methods, str | Method) or (methods is not None and not methods):
            raise ValueError(f"methods is {methods!r}; give a list of at least one method")
        ours = {
            name: replace(method, candidates=self.scale.grid_of(method, dataset.name))
            for name, method in METHODS.items()
        }
        chosen = [resolve(method, Method, ours) for method in methods or self.scale.methods]
        self.methods = {method.name: method for method in chosen}
        self.labels = {method.name: method.label or method.name for method in chosen}
        if len(set(self.labels.values())) < len(chosen):
            raise ValueError(f"two of the methods {chosen} share a name or a label; change one")
        self._codes = {method.name: code_of(method) for method in chosen}

    @property
    def shift(self) -> Shift | None:
        if not self.design.shift or self.dataset.train_x.ndim == 2:
            return None
        if self.scale.full_size and self.dataset.name in ("cifar10", "cifar100"):
            return Shift("cifar-c", 10_000)
        return Shift("generated", min(self.scale.shift_images, len(self.dataset.test_y)))

    def searches(self) -> list[Run]:
        """A run for each candidate of each method that has a choice."""
        return [
            self._run(name, strength, 0)
            for name, method in self.methods.items()
            for strength in method.candidates
            if len(method.candidates) > 1
        ]

    def strengths(self, store: Store) -> dict[str, Strength]:
        """The strengths chosen so far. If all diverged, the first goes on to be recorded."""
        chosen = {name: m.candidates[0] for name, m in self.methods.items() if m.candidates}
        searches = self.searches()
        for name, method in self.methods.items():
            records = [store.record(run) for run in searches if run.method == name]
            found = [record.scores.get("validation", {}).get("raw") for record in records if record]
            if len(found) < len(records):
                del chosen[name]
            elif found:
                best = best_index([(raw["accuracy"], raw["ece"]) if raw else None for raw in found])
                chosen[name] = method.candidates[best or 0]
        return chosen

    def singles(self, strengths: Mapping[str, Strength]) -> list[Run]:
        """The single networks whose results the study reports."""
        return [
            self._run(name, strengths.get(name), seed, n_classes, n_train)
            for n_classes, n_train, seeds in self.design.grid(self.scale, self.dataset)
            for seed in range(seeds)
            for name in self.methods
        ]

    def ensembles(self, strengths: Mapping[str, Strength]) -> list[Run]:
        """Each seed with the next ones, cyclically, so that all networks count equally."""
        n, size = self.scale.seeds, self.design.members
        groups = [tuple(sorted((i + j) % n for j in range(size))) for i in range(n) if size > 1]
        return [
            replace(self._run(name, strengths.get(name), 0), seeds=group)
            for group in dict.fromkeys(groups)
            for name in self.methods
        ]

    def _run(
        self,
        method: str,
        strength: Strength,
        seed: int,
        n_classes: int | None = None,
        n_train: int | None = None,
    ) -> Run:
        total, recipe = len(self.dataset.classes), self.scale.recipe
        n_classes = n_classes or total
        most, n_val = self.scale.rows(self.dataset, n_classes)
        n_train = n_train or min(self.scale.n_train or most, most)
        epochs = (total <= 10 and self.scale.epochs_for_ten) or recipe.epochs
        least_epochs = math.ceil(self.scale.least_steps / recipe.steps_in_epoch(n_train))
        return Run(
            data=self.dataset.name,
            digest=self.dataset.digest,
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
            method_code=self._codes[method],
            network_code=self._network_code,
        )
