"""Training and whole studies on a real card."""

import numpy as np
import pytest
import torch

import cpc
from cpc.lab import Recipe, predict, train
from cpc.lab._training._built_in import METHODS

pytestmark = pytest.mark.cuda


def test_the_card_takes_the_steps_that_the_cpu_takes(letter):
    recipe = Recipe(epochs=20, mixed_precision=False)  # one batch holds every row
    logits = {}
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        model = cpc.models.mlp(16, 26)
        train(model, cpc.CPCLoss(), letter, recipe=recipe, device=device)
        logits[device] = predict(model, letter.test_x)
    np.testing.assert_allclose(logits["cuda"], logits["cpu"], atol=1e-3)


def test_a_run_resumes_on_the_card_and_its_checkpoint_opens_on_the_cpu(letter, tmp_path):
    def fit(device="cuda", **options):
        torch.manual_seed(0)
        model, recipe = cpc.models.mlp(16, 26), Recipe(epochs=6, batch_size=64)
        train(model, cpc.SelfTuningCPCLoss(), letter, recipe=recipe, device=device, **options)
        return predict(model, letter.test_x)

    def stop(epochs):
        if epochs == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "run.pt", progress=stop)
    whole = fit()
    np.testing.assert_allclose(fit(checkpoint=tmp_path / "run.pt"), whole, atol=1e-4)
    np.testing.assert_allclose(fit("cpu", checkpoint=tmp_path / "run.pt"), whole, atol=1e-4)


@pytest.mark.parametrize("workers", [1, 2])
def test_every_method_finishes_a_study_on_the_card(run, images, workers):
    options = {"network": "small-vgg", "workers": workers, "device": "cuda:0"}
    study = run("shift", images, methods=list(METHODS), **options)
    assert set(study.scores.method) == set(study.shift_scores.method) == set(METHODS)
    assert {record.status for record in study.records} == {"finished"}
    assert {r.provenance["hardware"] for r in study.records} == {torch.cuda.get_device_name()}


def test_metrics_tests_and_repairs_take_tensors_from_the_card(simulate):
    rows = simulate(sharpness=2)
    logits, labels = (torch.tensor(array, device="cuda") for array in (rows.logits, rows.labels))
    probs = torch.tensor(rows.probs, device="cuda")
    assert cpc.metrics.ece(probs, labels) == cpc.metrics.ece(rows.probs, rows.labels)
    test = cpc.stats.true_model_test
    assert test(probs, labels).pvalue == test(rows.probs, rows.labels).pvalue
    fit = cpc.posthoc.fit_temperature
    assert fit(logits, labels).temperature == fit(rows.logits, rows.labels).temperature
