"""Runs the scripts of book/reference/recipes.md, exactly as the page shows them."""

import re
from pathlib import Path

import pytest
import torch

import cpc

PAGE = Path(__file__).parents[2] / "book" / "reference" / "recipes.md"
RECIPES = dict(
    re.findall(r"^## ([^\n]+)\n.*?^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M)
)
TRAINERS = ["The Hugging Face Trainer", "Self-tuning in the Trainer"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")

    def run(source):
        torch.manual_seed(0)
        names = {"__name__": __name__}
        exec(compile(source, str(PAGE), "exec"), names)
        return names

    return run


def accuracy(model, split):
    return (cpc.lab.predict(model, split.test_x).argmax(1) == split.test_y).mean()


def assert_repaired(names):
    labels = names["split"].test_y
    raw, repaired = (cpc.metrics.ece(names[key], labels) for key in ("raw", "probs"))
    assert repaired < min(0.05, raw / 3)


def test_no_recipe_goes_untested():
    assert list(RECIPES) == ["A plain loop", "Mixup", "Lightning", *TRAINERS]
    assert PAGE.read_text("utf-8").count("```python") == len(RECIPES)


def test_plain_loop(run, capsys):
    names = run(RECIPES["A plain loop"])
    assert accuracy(names["model"], names["split"]) > 0.7
    assert_repaired(names)
    assert re.search(r"epoch 9: loss [\d.]+, CE [\d.]+, BDC [\d.]+, BEC", capsys.readouterr().out)


def test_mixup(run):
    names = run(RECIPES["Mixup"])
    assert accuracy(names["model"], names["split"]) > 0.7
    assert_repaired(names)


def test_lightning(run):
    pytest.importorskip("lightning")
    names = run(RECIPES["Lightning"])
    assert accuracy(names["classifier"].model, names["split"]) > 0.7
    assert_repaired(names)
    assert set(names["trainer"].callback_metrics) == {"ce", "bdc", "bec"}


def test_hugging_face_learns_to_count(run):
    pytest.importorskip("transformers")
    names = run(RECIPES["The Hugging Face Trainer"])
    model, tokens = names["model"].cpu(), torch.arange(40, 56)[None]
    outputs = model(tokens)
    assert torch.equal(outputs.logits.argmax(2), tokens + 1)
    logits, labels = (names[key][names["scored"]] for key in ("logits", "labels"))
    probs = names["repair"].apply(logits)
    assert cpc.metrics.nll(probs, labels) < cpc.metrics.nll(torch.tensor(logits).softmax(1), labels)
    torch.testing.assert_close(
        names["next_token_loss"](outputs, tokens),
        cpc.cpc_loss(outputs.logits[0, :-1], tokens[0, 1:]),
    )


def test_hugging_face_with_only_cross_entropy_is_the_default_trainer(run, monkeypatch):
    """This pins the shift of the labels and the scale of the loss under accumulation."""
    pytest.importorskip("transformers")
    source = RECIPES["The Hugging Face Trainer"].replace("max_steps=60", "max_steps=3")
    default = run(source.replace("compute_loss_func=next_token_loss", ""))
    assert default["trainer"].compute_loss_func is None

    loss = cpc.cpc_loss
    monkeypatch.setattr(cpc, "cpc_loss", lambda *a, **k: loss(*a, lambda_bdc=0, lambda_bec=0, **k))
    ours = run(source)
    losses = [names["trainer"].state.log_history[-1]["train_loss"] for names in (ours, default)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


@pytest.mark.parametrize("recipe", TRAINERS)
@pytest.mark.parametrize("average", [True, False])
def test_data_parallel_leaves_the_loss_and_gradients_as_they_are(run, recipe, average):
    """DataParallel gathers the logits before the loss, so only the Trainer's scaling differs."""
    pytest.importorskip("transformers")
    names = run(RECIPES[recipe].partition("trainer.train()")[0])
    trainer, model = names["trainer"], names["model"]
    trainer.args.average_tokens_across_devices = average
    batch = trainer.data_collator(names["examples"][:8])
    device = trainer.args.device
    logits = model(batch["input_ids"].to(device)).logits
    expected = cpc.cpc_loss(logits[:, :-1].mT, batch["labels"][:, 1:].to(device))
    gradient = torch.autograd.grad(expected, model.lm_head.weight)[0]
    for n_gpu in (1, 2, 4):
        trainer.args._n_gpu = n_gpu
        model.zero_grad()
        _, count = trainer.get_batch_samples(iter([batch]), 1, device)
        loss = trainer.training_step(model, dict(batch), count)
        torch.testing.assert_close((loss, model.lm_head.weight.grad), (expected, gradient))


def test_the_callback_tunes_on_every_validation_token_and_resumes(run):
    pytest.importorskip("transformers")
    source = RECIPES["Self-tuning in the Trainer"]
    names = run(source)
    history, tokens = names["criterion"].history, names["tokens"][80:]
    assert [step.rows for step in history] == [40 * 15] * 20
    confidence, predicted = names["model"].cpu()(tokens).logits[:, :-1].softmax(2).max(2)
    accuracy = (predicted == tokens[:, 1:]).float().mean()
    assert history[-1].gap == pytest.approx((confidence.mean() - accuracy).item(), abs=1e-4)
    assert accuracy > 0.5
    assert 0.5 < names["repair"].temperature < 2
    assert len({step.lambda_bec for step in history}) > 2

    resumed = run(source.replace("trainer.train()", "trainer.train('tuned/checkpoint-50')"))
    assert resumed["criterion"].history[:10] == history[:10]
    weights = [step.lambda_bec for step in resumed["criterion"].history]
    assert weights == pytest.approx([step.lambda_bec for step in history], abs=1e-3)
