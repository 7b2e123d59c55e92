"""Telling a user's methods and networks apart by what they do on a small made-up batch."""

import copy
import hashlib
import json
import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cpc._devices import pick_device, seeded, working_on
from cpc.datasets._outline import Inputs
from cpc.lab._results._records import Record
from cpc.lab._run import Run
from cpc.lab._training._batches import as_network_input
from cpc.lab._training._built_in import METHODS, NETWORKS, is_ours
from cpc.lab._training._parts import Method, Network, build_loss, build_network
from cpc.lab._training._source import source_of
from cpc.lab._training._train import Loss

#: For each aspect of a part, a digest of what must be equal or a few numbers that must be close.
Behaviour = dict[str, Any]

_ROWS = 16
_CPU = torch.device("cpu")
# As shares of the numbers' length, where not 1e-5. A deep network magnifies rounding.
_TOLERANCES = {"predictions": 2e-4, "outputs": 2e-3, "gradients": 2e-2}


def network_behaviour(network: Network, run: Run, inputs: Inputs) -> Behaviour:
    """Empty for our own networks, whose results never change."""
    if is_ours(network):
        return {}
    source = {"source": digest([source_of(network.build), network.version])}
    return source | _try_network(METHODS["cross-entropy"], network, run, inputs)


def method_behaviour(
    method: Method, network: Network | None, run: Run, inputs: Inputs
) -> Behaviour:
    """Empty for our own methods. Without the network, what it does to one is left out."""
    if is_ours(method):
        return {}
    hooks = method.loss, method.network, method.recipe, method.predict
    touches_network = (method.network, method.predict) != (Method.network, Method.predict)
    found = _try_network(method, network, run, inputs) if network and touches_network else {}
    loss, recipe = build_loss(method, run.strength, 0), method.recipe(run.recipe, run.strength)
    # Only the changes to the recipe, so that a field that a later release adds changes nothing.
    changes = sorted(asdict(recipe).items() - asdict(run.recipe).items())
    found["source"] = digest([[source_of(f) for f in (*hooks, loss)], method.version])
    found["recipe"] = digest(changes)
    found["rates"] = _sketch([recipe.rate_at(epoch) for epoch in range(recipe.epochs)])
    return found | _probe(lambda *where: _try_loss(loss, run, bool(recipe.mixup), *where))


def agrees(now: Behaviour, recorded: Behaviour) -> bool:
    """Whether a record shows each aspect of ``now``, as nearly as another processor would."""
    return all(
        value == recorded.get(name)
        if isinstance(value, str) or name not in recorded
        else math.dist(value, recorded[name]) <= _TOLERANCES.get(name, 1e-5) * math.hypot(*value)
        for name, value in now.items()
    )


def check_recorded(
    records: Sequence[Record], methods: Sequence[Method], network: Network | None, inputs: Inputs
) -> None:
    """Refuse code other than what made these records. Before version 3, a record cannot tell."""
    advice = "run the study again, or give the name alone to read the earlier results"
    for r in {r.run.network_code: r for r in records if r.behaviour.get("network")}.values():
        if network and not agrees(
            network_behaviour(network, r.run, inputs), r.behaviour["network"]
        ):
            raise ValueError(f"the code of {network.name} has changed; {advice}")
    for method in methods:
        own = [record for record in records if record.run.method == method.name]
        if {record.run.strength for record in own} != set(method.candidates or [None]):
            raise ValueError(f"{method.name} last ran with other candidates; {advice}")
        for r in {r.run.method_code: r for r in own if r.behaviour}.values():
            used = network or (None if r.run.network_code else NETWORKS[r.run.network])
            if not agrees(method_behaviour(method, used, r.run, inputs), r.behaviour["method"]):
                raise ValueError(f"the code of {method.name} has changed; {advice}")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:16]


def _probe(attempt: Callable[[torch.device, torch.dtype], Behaviour]) -> Behaviour:
    """On the CPU and in float64, unless the code holds tensors of another type or on a GPU."""
    with warnings.catch_warnings(action="ignore"), torch.enable_grad():
        for dtype in (torch.float64, torch.float32):
            with suppress(RuntimeError, AssertionError), working_on(_CPU), seeded(_CPU, 0):
                return attempt(_CPU, dtype)
        with working_on(device := pick_device()), seeded(device, 0):
            return attempt(device, torch.float32)


def _try_network(method: Method, network: Network, run: Run, inputs: Inputs) -> Behaviour:
    rows = inputs.made_up(_ROWS)

    def attempt(device: torch.device, _: torch.dtype) -> Behaviour:
        model = build_network(method, network, run, inputs.shape, 0).to(device).train()
        batch = as_network_input(torch.tensor(rows, device=device))
        model(batch)  # lazy layers now have their weights
        weights, state = list(model.parameters()), model.state_dict().values()
        kinds = list(dict.fromkeys(map(type, model.modules())))
        sizes = _sketch([t.double().norm().item() for t in state if isinstance(t, Tensor)])
        for weight in (w for w in weights if not w.any()):
            nn.init.normal_(weight, std=0.02)  # a branch that starts at zero would stay unseen
        logits = model(batch)
        (logits * _noise(logits.shape).to(logits)).sum().backward()
        return {
            "shapes": digest([(w.shape, w.requires_grad) for w in weights]),
            "layers": digest([kind.__name__ for kind in kinds]),  # ReLU6 starts out as ReLU
            "source of layers": digest([source_of(kind) for kind in kinds]),
            "weights": sizes,
            "outputs": _sketch(logits),
            "gradients": _sketch([w.grad.norm().item() for w in weights if w.grad is not None]),
            "predictions": _sketch(method.predict(model, rows, run.strength)),
        }

    return _probe(attempt)


def _try_loss(
    loss: Loss, run: Run, soft: bool, device: torch.device, dtype: torch.dtype
) -> Behaviour:
    """Values and gradients on every class, from doubtful logits to very confident ones."""
    loss, n_classes = copy.deepcopy(loss), run.n_classes
    found: Behaviour = {}
    if isinstance(loss, nn.Module):
        loss.to(device, dtype)
    labels = torch.arange(_ROWS * -(-n_classes // _ROWS), device=device) % n_classes
    for spread in (0.5, 3.0, 30.0):
        values, gradients = [], []
        for batch, target in enumerate(labels.view(-1, _ROWS)):
            one_hot = F.one_hot(target, n_classes).to(dtype)
            logits = _noise(one_hot.shape, batch).to(one_hot)
            logits[::3] += 4 * one_hot[::3]  # so that some rows are right
            logits = (spread * logits).requires_grad_()
            value = loss(logits, one_hot.lerp(one_hot.roll(1, 0), 0.25) if soft else target)
            values.append(value.item())
            gradients.append(_sketch(torch.autograd.grad(value, logits, retain_graph=True)[0]))
        found |= {f"loss at {spread}": _sketch(values), f"slope at {spread}": _sketch(gradients)}
        if update := getattr(loss, "update", None):
            logits = spread * _noise((run.n_val, n_classes)).float()
            update(logits, (logits + spread * _noise(logits.shape, 1)).argmax(1))
    weights = loss.parameters() if isinstance(loss, nn.Module) else ()
    return found | {"parameters": digest([(w.shape, w.requires_grad) for w in weights])}


def _noise(shape: tuple[int, ...], seed: int = 0) -> Tensor:
    """From RandomState, whose numbers are the same on every processor and in every release."""
    return torch.tensor(np.random.RandomState(seed).standard_normal(tuple(shape)))


def _sketch(values: Any) -> list[float]:
    """Eight random sums, which a change to any of the values moves."""
    flat = torch.as_tensor(values, dtype=torch.float64, device=_CPU).detach().flatten()
    terms = flat.nan_to_num(0, 0, 0) * _noise(flat.shape, 1234)
    return [float(f"{terms[start::8].sum():.9g}") for start in range(8)]
