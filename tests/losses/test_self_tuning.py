import copy
import io
import json
import math
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import cpc
from cpc import SelfTuningCPCLoss

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore:lambda_bec (has stayed|is following noise)")


def rows(confidence, accuracy, n=1000):
    """Three-class rows with exactly this confidence and accuracy."""
    rest = (1 - confidence) / 2
    logits = torch.tensor([confidence, rest, rest], dtype=torch.float64).log().expand(n, 3)
    target = torch.zeros(n, dtype=torch.long)
    target[: round(n * (1 - accuracy))] = 1
    return logits, target


def random_rows(seed=0, n=60, classes=5):
    generator = torch.Generator().manual_seed(seed)
    logits = 2 * torch.randn(n, classes, generator=generator)
    return logits, torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]


def messages(criterion, batches):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for batch in batches:
            criterion.update(*batch)
    return [str(warning.message) for warning in caught]


def test_first_updates_by_hand():
    criterion = SelfTuningCPCLoss()
    first = 1.1 * math.exp(20 * 0.05) - 0.1
    second = (first + 0.1) * math.exp(20 * -0.1 / math.sqrt(2)) - 0.1  # -0.3 is clipped
    assert criterion.update(*rows(0.85, 0.8)) == pytest.approx(first)
    assert criterion.update(*rows(0.5, 0.8)) == pytest.approx(second)
    assert criterion.lambda_bec == pytest.approx(second)
    assert [step.gap for step in criterion.history] == pytest.approx([0.05, -0.3])


def test_the_loss_uses_the_new_weight():
    options = {"lambda_ce": 0.5, "lambda_bdc": 2.0, "weight": torch.rand(5), "reduction": "sum"}
    criterion = SelfTuningCPCLoss(**options)
    assert isinstance(criterion, cpc.CPCLoss)
    weight = criterion.update(*rows(0.9, 0.8))
    assert weight > 1
    expected = cpc.cpc_loss(*random_rows(), lambda_bec=weight, **options)
    torch.testing.assert_close(criterion(*random_rows()), expected)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.floats(0.4, 0.999), min_size=1, max_size=12), st.floats(0.1, 1e6))
def test_the_weight_follows_the_gap_and_keeps_its_bounds(confidences, rate):
    criterion = SelfTuningCPCLoss(rate=rate, max_lambda_bec=4)
    for confidence in confidences:
        before = criterion.lambda_bec
        after = criterion.update(*rows(confidence, 0.7, n=10))
        assert 0 <= after <= 4
        assert (after - before) * (confidence - 0.7) >= -1e-12


@pytest.mark.parametrize("updates", [10, 50, 500])
@pytest.mark.parametrize("needed", [0.05, 0.5, 4.0])
def test_it_settles_on_a_lagging_network_that_starts_underfitted(updates, needed):
    criterion, gap = SelfTuningCPCLoss(), -0.2
    for t in range(updates):
        eventual = 0.04 * math.log((needed + 0.1) / (criterion.lambda_bec + 0.1))
        gap += min(1, 10 / updates) * ((-0.2 if t < 0.3 * updates else eventual) - gap)
        criterion.update(*rows(0.7 + gap, 0.7, n=10))
    assert min(step.lambda_bec for step in criterion.history) == 0
    assert abs(gap) < 0.02


def test_the_gap_is_that_of_the_metrics():
    logits, target = random_rows()
    probs = softmax(logits.numpy(), axis=1)
    criterion = SelfTuningCPCLoss()
    criterion.update(logits.requires_grad_(), target)
    (step,) = criterion.history
    assert step.accuracy == pytest.approx(cpc.metrics.accuracy(probs, target))
    assert abs(step.gap) == pytest.approx(cpc.metrics.ece(probs, target, bins=1), abs=1e-6)
    assert list(pd.DataFrame(criterion.history)) == ["lambda_bec", "confidence", "accuracy", "rows"]


@pytest.mark.parametrize(
    "reshape",
    [
        lambda x, y: (x.numpy()[::-1], y.numpy().astype(np.uint8)[::-1]),
        lambda x, y: (x.tolist(), pd.Series(y.numpy(), index=range(7, 67))),
        lambda x, y: (x.reshape(4, 15, 5).transpose(1, 2), y.reshape(4, 15)),
        lambda x, y: (x, torch.nn.functional.one_hot(y, 5).float()),
        lambda x, y: (torch.cat([x, x[:2] * math.nan]), torch.cat([y, torch.tensor([-100, -100])])),
        lambda x, y: (torch.cat([x, torch.full((60, 1), -math.inf)], dim=1), y),
        lambda x, y: (torch.cat([x, torch.full((60, 80_000), -99.0)], dim=1), y),
    ],
    ids=["numpy", "list and series", "spatial", "probabilities", "ignored", "masked", "chunked"],
)
def test_other_forms_of_the_same_rows(reshape):
    expected = SelfTuningCPCLoss().update(*random_rows())
    assert SelfTuningCPCLoss().update(*reshape(*random_rows())) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_summed_in_full(dtype):
    logits, target = random_rows(n=5000)
    logits = logits.to(dtype)
    with torch.autocast("cpu", torch.bfloat16):
        weight = SelfTuningCPCLoss().update(logits, target)
    assert weight == pytest.approx(SelfTuningCPCLoss().update(logits.double(), target), rel=1e-5)


@pytest.mark.parametrize(
    ("logits", "target", "error", "text"),
    [
        ([[0.0, 1.0], [math.nan, 0.0]], [0, 1], ValueError, "val_logits row 1 holds NaN"),
        ([[math.inf, 1.0]], [0], ValueError, "val_logits row 0"),
        ([[0.0, 1.0], [1.0, 0.0]], [0, 2], ValueError, "val_target is 2 in row 1"),
        ([[0.0, 1.0]], [-1], ValueError, "val_target is -1 in row 0"),
        ([[0.0, 1.0]], [0, 1], ValueError, r"val_target has shape \(2,\)"),
        ([[0.0, 1.0]], [1.0], ValueError, "pass integer class indices"),
        ([[0.0, 1.0]], [[0.9, 0.9]], ValueError, "row 0 is not a distribution"),
        ([[0.0, 1.0]], [-100], ValueError, "no labelled rows"),
        ([], [], ValueError, "no labelled rows"),
        ([0.0, 1.0], [0, 1], ValueError, r"pass \(rows, classes\)"),
        ([[0, 1]], [0], TypeError, "val_logits has dtype torch.int64"),
        ([torch.zeros(2, 3), torch.zeros(1, 3)], [0, 0, 0], TypeError, "torch.cat"),
    ],
)
def test_bad_rows_are_named_and_change_nothing(logits, target, error, text):
    criterion = SelfTuningCPCLoss()
    with pytest.raises(error, match=text):
        criterion.update(logits, target)
    assert (criterion.lambda_bec, criterion.history) == (1, [])


@pytest.mark.parametrize(
    "options",
    [
        {"rate": 0},
        {"rate": math.nan},
        {"max_lambda_bec": math.inf},
        {"lambda_bec": 11},
        {"lambda_ce": 0, "lambda_bdc": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        SelfTuningCPCLoss(**options)


@pytest.mark.parametrize(
    ("confidence", "bound", "text"),
    [(0.9, "upper", "overconfident by 20.0"), (0.5, "lower", "underconfident by 20.0")],
)
def test_it_says_once_that_it_has_stayed_at_a_bound(confidence, bound, text):
    criterion = SelfTuningCPCLoss()
    assert messages(criterion, [rows(confidence, 0.7)] * 5) == []
    assert criterion.at_bound is None
    (message,) = messages(criterion, [rows(confidence, 0.7)] * 30)
    assert text in message
    assert criterion.at_bound == bound
    criterion.update(*rows(1.4 - confidence, 0.7))
    assert criterion.at_bound is None


@pytest.mark.parametrize(
    "batches",
    [
        [rows(0.35 + 0.02 * t, 0.5 + 0.02 * t) for t in range(20)],
        [rows(0.66, 0.7, n=200)] * 20,
    ],
    ids=["still learning", "gap within noise"],
)
def test_a_harmless_stay_at_zero_gives_no_warning(batches):
    criterion = SelfTuningCPCLoss()
    assert messages(criterion, batches) == []
    assert criterion.at_bound == "lower"


def test_two_classes_are_reported_at_once():
    (message,) = messages(SelfTuningCPCLoss(), [random_rows(classes=2)] * 20)
    assert "two classes" in message


@pytest.mark.parametrize("stop", [0, 1, 7])
def test_a_resumed_run_continues_exactly(stop):
    def network():
        return torch.nn.ModuleDict({"loss": SelfTuningCPCLoss(weight=torch.ones(5))})

    whole, resumed, file = network(), network(), io.BytesIO()
    for seed in range(stop):
        whole.loss.update(*random_rows(seed))
    torch.save(whole.half().state_dict(), file)
    file.seek(0)
    resumed.loss.update(*rows(0.9, 0.5))
    resumed.load_state_dict(torch.load(file, weights_only=True))
    for seed in range(stop, 12):
        assert resumed.loss.update(*random_rows(seed)) == whole.loss.update(*random_rows(seed))
    assert resumed.loss.history == whole.loss.history == copy.deepcopy(whole).loss.history


@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_sample_of_each_version_loads(version):
    criterion = SelfTuningCPCLoss()
    path = ROOT / "tests" / "fixtures" / f"self_tuning_state_v{version}.pt"
    criterion.load_state_dict(torch.load(path, weights_only=True))
    assert [step.gap for step in criterion.history] == pytest.approx([0.05, -0.3])
    assert criterion.lambda_bec == pytest.approx(0.626946)
    expected = 0.726946 * math.exp(20 * 0.02 / math.sqrt(3)) - 0.1
    assert criterion.update(*rows(0.82, 0.8)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("tuning_version", torch.tensor(3)),
        ("tuning_lambda_bec", torch.tensor(math.nan)),
        ("tuning_history", torch.zeros(3)),
        ("tuning_history", torch.zeros(1, 4)),
        ("tuning_history", torch.full((1, 6), math.nan)),
        ("tuning_history", torch.tensor([[1, 0.5, 0.5, 0, 1, 1]])),
    ],
)
def test_a_newer_or_damaged_state_is_refused_whole(key, value):
    criterion = SelfTuningCPCLoss(lambda_bec=2)
    with pytest.raises(ValueError, match=key):
        criterion.load_state_dict({**SelfTuningCPCLoss().state_dict(), key: value})
    assert criterion.lambda_bec == 2


def test_a_history_too_long_to_save_loads_whole_and_resumes_exactly():
    whole, resumed = SelfTuningCPCLoss(), SelfTuningCPCLoss()
    whole.load_state_dict(
        {
            "tuning_version": torch.tensor(1),
            "tuning_lambda_bec": torch.tensor(2.0),
            "tuning_history": torch.tensor([[2, 0.75, 0.5, 100 + k] for k in range(5000)]),
        }
    )
    assert [step.rows for step in whole.history] == list(range(100, 5100))
    for _ in range(2):
        resumed.load_state_dict(whole.state_dict())
        assert resumed.history == whole.history[-4096:]
        assert resumed.update(*rows(0.9, 0.8)) == whole.update(*rows(0.9, 0.8))
        torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert whole.state_dict()["tuning_history"].shape == (4096, 6)


@pytest.mark.parametrize("decay", [0.3, 0.5, 0.9999])
def test_weights_can_be_averaged_over_the_state_dict(decay):
    def network():
        return torch.nn.ModuleDict({"layer": torch.nn.Linear(2, 3), "loss": SelfTuningCPCLoss()})

    model, averaged = network(), network()
    average, expected = copy.deepcopy(model.state_dict()), 1
    for seed in range(5):
        expected = decay * expected + (1 - decay) * model.loss.update(*random_rows(seed))
        for key, value in model.state_dict().items():
            average[key].mul_(decay).add_(value, alpha=1 - decay)
    averaged.load_state_dict(average)
    assert averaged.loss.lambda_bec == pytest.approx(expected)
    pd.testing.assert_frame_equal(*(pd.DataFrame(m.loss.history) for m in (averaged, model)))


def test_batches_give_one_update_on_all_their_rows():
    logits, target = random_rows(n=200)
    target[:70] = -100  # the whole first batch, and some of the next
    whole, batched = SelfTuningCPCLoss(), SelfTuningCPCLoss()
    weight = batched.update_from_batches(zip(logits.split(64), target.split(64), strict=True))
    assert weight == pytest.approx(whole.update(logits, target))
    assert [step.rows for step in batched.history] == [130]
    with pytest.raises(ValueError, match="no labelled rows"):
        batched.update_from_batches([])


def test_few_rows_are_reported_once_and_hide_no_other_advice():
    few, stuck = messages(SelfTuningCPCLoss(), [rows(0.99, 0.4, n=10)] * 20)
    assert "only 10 validation rows" in few
    assert "upper bound" in stuck
    assert messages(SelfTuningCPCLoss(), [rows(0.7, 0.7, n=100)]) == []


def test_a_fixed_loss_checkpoint_needs_strict_false():
    criterion = SelfTuningCPCLoss()
    with pytest.raises(RuntimeError, match="tuning_history"):
        criterion.load_state_dict(cpc.CPCLoss().state_dict())
    assert len(criterion.load_state_dict({}, strict=False).missing_keys) == 3


def test_it_calibrates_a_real_network():
    split = cpc.datasets.load("letter").split(n_train=500, seed=7)
    recipe = cpc.lab.Recipe(epochs=20, epoch_steps=20, batch_size=128)
    errors = []
    for loss in (torch.nn.CrossEntropyLoss(), SelfTuningCPCLoss()):
        torch.manual_seed(7)
        model = cpc.models.mlp(16, 26)
        cpc.lab.train(model, loss, split, recipe=recipe, device="cpu")
        probs = softmax(cpc.lab.predict(model, split.test_x), axis=1)
        errors.append(cpc.metrics.ece(probs, split.test_y))
    assert errors[1] < 0.05 < 0.08 < errors[0]


def test_the_books_record_was_made_by_todays_rule():
    record = json.loads((ROOT / "notebooks/results/self-tuning/letter.json").read_text())
    tuned = [run for run in record["runs"] if run["method"] == "self-tuning"]
    assert (record["version"], len(tuned)) == (1, 20)
    for run in tuned:
        criterion = SelfTuningCPCLoss()
        replayed = [criterion.update(*rows(0.7 + gap, 0.7, n=10)) for gap in run["gaps"]]
        assert replayed == pytest.approx(run["weights"], rel=1e-3, abs=1e-4)
        assert criterion.at_bound == run["at_bound"]


def test_probabilities_given_as_logits_bring_a_warning():
    probs = torch.tensor([[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]], dtype=torch.bfloat16)
    with pytest.warns(RuntimeWarning, match="val_logits has rows that sum to 1") as caught:
        SelfTuningCPCLoss().update(probs, torch.tensor([0, 1]))
    assert caught[0].filename == __file__
