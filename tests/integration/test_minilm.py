"""The encoder of benchmarks/choosing.py against transformers, on random weights."""

import importlib
import os
from pathlib import Path

import pytest
import torch

load = importlib.import_module if os.environ.get("CI") else pytest.importorskip
transformers = load("transformers")


def test_the_encoder_is_bert_with_mean_pooling(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    minilm = importlib.import_module("_minilm")
    torch.manual_seed(0)
    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 64, "vocab_size": 50}
    bert = transformers.BertModel(transformers.BertConfig(**sizes)).eval()
    with torch.no_grad():
        for weight in bert.parameters():
            weight += 0.05 * torch.randn_like(weight)  # so that no bias is 0 and no scale is 1
    monkeypatch.setattr(minilm, "_pretrained", bert.state_dict)
    is_token = torch.arange(8) < torch.tensor([[3], [7], [1]])
    ids = torch.randint(1, 50, (3, 8)) * is_token

    model = minilm.MiniLM(5).eval()
    states = bert(ids, attention_mask=is_token).last_hidden_state * is_token[..., None]
    expected = model.head(states.sum(1) / is_token.sum(1, keepdim=True))
    torch.testing.assert_close(model(ids), expected, atol=1e-4, rtol=0)
    assert not torch.allclose(model.train()(ids), expected, atol=1e-2), "dropout should act"
