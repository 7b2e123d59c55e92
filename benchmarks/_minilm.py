"""MiniLM as a classifier of short texts, arranged so that one core can fine-tune it many times.

The lower layers are frozen, so their output for a text is computed once. Padding enters only the
attention. The layers are written out here because a record names its network by the network's code:
an upgrade of transformers would otherwise make every finished run look new.

Any change to `MiniLM` or `Layer`, comments and layout apart, makes it another network.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
WIDTH, HEADS, LAYERS, FROZEN_LAYERS = 384, 12, 6, 4
DROPOUT, EPSILON = 0.1, 1e-12
PADDING, MOST_TOKENS = 0, 32


def tokenise(texts: Sequence[str]) -> NDArray[np.int64]:
    """Token ids of shape (N, MOST_TOKENS)."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(_model_file("tokenizer.json"))
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.enable_padding(length=MOST_TOKENS, pad_id=PADDING)
    return np.array([tokenizer.encode(text).ids for text in texts], dtype=np.int64)


class MiniLM(nn.Module):
    """The upper layers, the mean over a text's tokens, and a new linear head."""

    def __init__(self, n_classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(index) for index in range(FROZEN_LAYERS, LAYERS))
        self.head = nn.Linear(WIDTH, n_classes)

    def forward(self, ids: Tensor) -> Tensor:
        texts = [_frozen_states(tuple(row[row != PADDING].tolist())) for row in ids]
        lengths = torch.tensor([len(text) for text in texts])
        states, is_token = torch.cat(texts), torch.arange(lengths.max()) < lengths[:, None]
        for layer in self.layers:
            states = layer(states, is_token)
        return self.head(_padded(states, is_token).sum(1) / lengths[:, None])


class Layer(nn.Module):
    """One of BERT's layers, with its pretrained weights, on the tokens of a batch end to end."""

    def __init__(self, index: int) -> None:
        super().__init__()
        prefix = f"encoder.layer.{index}."
        self.weights = nn.ParameterDict(
            {
                name.removeprefix(prefix).replace(".", "/"): nn.Parameter(weight.clone())
                for name, weight in sorted(_pretrained().items())
                if name.startswith(prefix)
            }
        )

    def forward(self, states: Tensor, is_token: Tensor) -> Tensor:
        query, key, value = (
            _padded(F.linear(states, *self._part(f"attention/self/{name}")), is_token)
            .unflatten(2, (HEADS, -1))
            .transpose(1, 2)
            for name in ("query", "key", "value")
        )
        mixed = F.scaled_dot_product_attention(query, key, value, is_token[:, None, None])
        states = self._add("attention/output", states, mixed.transpose(1, 2)[is_token].flatten(1))
        wide = F.gelu(F.linear(states, *self._part("intermediate/dense")))
        return self._add("output", states, wide)

    def _add(self, name: str, states: Tensor, branch: Tensor) -> Tensor:
        change = F.linear(branch, *self._part(f"{name}/dense"))
        if self.training:  # F.dropout draws other masks on other processors, and rand does not
            change = change * (torch.rand(change.shape) >= DROPOUT) / (1 - DROPOUT)
        return F.layer_norm(states + change, (WIDTH,), *self._part(f"{name}/LayerNorm"), EPSILON)

    def _part(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}/weight"], self.weights[f"{name}/bias"]


def _padded(states: Tensor, is_token: Tensor) -> Tensor:
    """From (tokens, WIDTH) to (texts, the longest, WIDTH)."""
    return states.new_zeros(*is_token.shape, WIDTH).index_put((is_token,), states)


@cache  # 400 MB for all of CLINC150
@torch.no_grad()
def _frozen_states(ids: tuple[int, ...]) -> Tensor:
    """One text at a time, so that the rounding does not depend on which batch met it first."""
    word, position, segment, scale, shift = (
        _pretrained()[f"embeddings.{name}"]
        for name in (
            "word_embeddings.weight",
            "position_embeddings.weight",
            "token_type_embeddings.weight",
            "LayerNorm.weight",
            "LayerNorm.bias",
        )
    )
    states = word[list(ids)] + segment[0] + position[: len(ids)]
    states = F.layer_norm(states, (WIDTH,), scale, shift, EPSILON)
    for layer in _frozen_layers():
        states = layer(states, torch.ones(1, len(ids), dtype=torch.bool))
    return states


@cache
def _frozen_layers() -> list[Layer]:
    return [Layer(index).eval() for index in range(FROZEN_LAYERS)]


@cache
def _pretrained() -> dict[str, Tensor]:
    from safetensors.torch import load_file

    return load_file(_model_file("model.safetensors"))


def _model_file(name: str) -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(MODEL, name, revision=REVISION)
