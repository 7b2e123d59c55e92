import errno
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import cpc
from cpc import _devices
from cpc.lab import Recipe, holdout_search, predict, train
from cpc.lab._training._batches import epoch_batches, mixup, random_crop, random_flip
from cpc.lab._training._built_in import predict_with_dropout, with_dropout

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECIPE = Recipe(epochs=4, batch_size=64)


def network(**options):
    torch.manual_seed(0)
    return cpc.models.mlp(16, 26, **{"hidden": (8,)} | options)


def stop_after(last):
    def stop(epochs):
        if epochs == last:
            raise KeyboardInterrupt

    return stop


def assert_same_weights(first, second, **tolerance):
    tolerance = tolerance or {"rtol": 0, "atol": 0}
    torch.testing.assert_close(first.state_dict(), second.state_dict(), **tolerance)


def test_full_batch_training_equals_the_papers_recipe_written_with_torch(letter):
    ours, plain = network(), network()
    train(ours, F.cross_entropy, letter, recipe=Recipe(), device="cpu")
    optimiser = torch.optim.SGD(plain.parameters(), lr=0.1, momentum=0.9, weight_decay=0.0005)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [80, 140, 180], 0.2)
    for _ in range(200):
        optimiser.zero_grad()
        logits = plain(torch.tensor(letter.train_x))
        F.cross_entropy(logits, torch.tensor(letter.train_y)).backward()
        optimiser.step()
        schedule.step()
    assert_same_weights(ours, plain, rtol=0, atol=1e-2)
    assert Recipe().batch_size == 256


@pytest.mark.parametrize("stop", [1, 3, 4])
def test_a_resumed_run_ends_bit_for_bit_as_an_uninterrupted_one(images, tmp_path, stop):
    split = images.split(n_train=64, n_val=40)
    recipe = replace(RECIPE, batch_size=32, augment="flip-crop", mixup=0.4)

    def fit(**options):
        torch.manual_seed(0)
        model = cpc.models.small_vgg(4, width=0.25, dropout=0.2, channels=1)
        epochs = train(
            model, cpc.SelfTuningCPCLoss(), split, recipe=recipe, device="cpu", **options
        )
        return model, [(epoch.loss, epoch.lambda_bec) for epoch in epochs]

    whole, whole_history = fit()
    with pytest.raises(KeyboardInterrupt):
        fit(checkpoint=tmp_path / "run.pt", progress=stop_after(stop))
    trained = []
    resumed, history = fit(checkpoint=tmp_path / "run.pt", progress=trained.append)
    assert trained == list(range(stop + 1, 5))
    assert history == whole_history
    assert_same_weights(whole, resumed)


@pytest.mark.parametrize("factor", [1, 3])
def test_adamw_with_warm_up_and_a_cosine_equals_torchs_schedulers(letter, factor):
    options = {"optimiser": "adamw", "schedule": "cosine", "warmup_epochs": 2, "epoch_steps": 5}
    recipe = Recipe(
        epochs=6, learning_rate=0.01, weight_decay=0.1, head_rate_factor=factor, **options
    )
    ours, plain = network(), network()
    train(ours, F.cross_entropy, letter, recipe=recipe, device="cpu")
    head = {"params": plain.classifier.parameters(), "lr": 0.01 * factor}
    groups = [{"params": plain.features.parameters()}, head]
    optimiser = torch.optim.AdamW(groups, lr=0.01, weight_decay=0.1)
    rise = torch.optim.lr_scheduler.LinearLR(optimiser, 1e-12, total_iters=10)
    fall = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 20)
    schedule = torch.optim.lr_scheduler.SequentialLR(optimiser, [rise, fall], [10])
    x, y = torch.tensor(letter.train_x), torch.tensor(letter.train_y)
    for _ in range(30):
        optimiser.zero_grad()
        F.cross_entropy(plain(x), y).backward()
        optimiser.step()
        schedule.step()
    assert_same_weights(ours, plain, rtol=0, atol=1e-4)


@pytest.mark.parametrize("interruption", [KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("optimiser", ["sgd", "adamw"])
def test_an_interruption_in_mid_epoch_saves_the_last_whole_one(
    letter, tmp_path, interruption, optimiser
):
    path, steps, trained = tmp_path / "run.pt", [], []
    recipe = replace(RECIPE, optimiser=optimiser, schedule="cosine", warmup_epochs=0.5)

    def loss(logits, target):
        steps.append(path.exists())
        if len(steps) == 11:  # the third step of the third epoch
            raise interruption
        return F.cross_entropy(logits, target)

    options = {"recipe": recipe, "device": "cpu", "checkpoint": path, "checkpoint_seconds": 1e9}
    with pytest.raises(interruption):
        train(network(), loss, letter, **options)
    assert not any(steps)
    whole, resumed = network(), network()
    train(resumed, loss, letter, **options, progress=trained.append)
    train(whole, F.cross_entropy, letter, recipe=recipe, device="cpu")
    train(network(), loss, letter, **options, progress=trained.append)  # the end was saved too
    assert trained == [3, 4]
    assert_same_weights(whole, resumed)


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
def test_a_damaged_checkpoint_is_kept_and_the_run_redone(letter, tmp_path, damage):
    path, first, second = tmp_path / "run.pt", network(), network()
    train(first, F.cross_entropy, letter, recipe=RECIPE, checkpoint=path, device="cpu")
    content = bytearray(path.read_bytes())
    content[content.index(first.classifier.bias.detach().numpy().tobytes())] ^= 1
    path.write_bytes({"cut": content[:500], "flipped": content, "empty": b""}[damage])
    with pytest.warns(UserWarning, match="damaged"):
        train(second, F.cross_entropy, letter, recipe=RECIPE, checkpoint=path, device="cpu")
    assert_same_weights(first, second)
    assert (tmp_path / "run.pt.damaged").exists()


def test_no_damage_to_the_archives_directory_stops_a_run(letter, tmp_path):
    path, options = tmp_path / "run.pt", {"recipe": replace(RECIPE, epochs=1), "device": "cpu"}
    train(network(), F.cross_entropy, letter, checkpoint=path, **options)
    sound = path.read_bytes()
    for compression in (8, 12, 14, 99):  # deflate, bzip2, LZMA and none that exists
        content = bytearray(sound)
        content[sound.index(b"PK\x01\x02") + 10] = compression
        path.write_bytes(content)
        with pytest.warns(UserWarning, match="damaged"):
            train(network(), F.cross_entropy, letter, checkpoint=path, **options)


@pytest.mark.parametrize(
    "save", [np.savez, lambda path, x: torch.save(network(), path)], ids=["arrays", "model"]
)
def test_a_sound_file_of_another_kind_is_not_taken_for_a_damaged_checkpoint(letter, tmp_path, save):
    path = tmp_path / "mine.npz"
    save(path, letter.val_x)
    content = path.read_bytes()
    with pytest.raises(ValueError, match="not a checkpoint"):
        train(network(), F.cross_entropy, letter, recipe=RECIPE, checkpoint=path, device="cpu")
    assert path.read_bytes() == content


def test_an_unsplit_data_set_and_a_loss_class_are_refused(letter, table):
    with pytest.raises(TypeError, match=r"split\(\)"):
        train(network(), F.cross_entropy, table, recipe=RECIPE)
    with pytest.raises(TypeError, match=r"CPCLoss\(\)"):
        train(network(), cpc.CPCLoss, letter, recipe=RECIPE)


def test_a_full_disk_keeps_the_last_checkpoint(letter, tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_disk(epochs):
        if epochs == 2:
            monkeypatch.setattr(os, "fsync", no_space)

    options = {"recipe": RECIPE, "checkpoint": tmp_path / "run.pt", "device": "cpu"}
    with pytest.raises(OSError, match=r"No space.*run\.pt"):
        train(network(), F.cross_entropy, letter, **options, progress=fill_disk)
    monkeypatch.undo()
    assert [path.name for path in tmp_path.iterdir()] == ["run.pt"]
    trained = []
    train(network(), F.cross_entropy, letter, **options, progress=trained.append)
    assert trained == [3, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "another seed"),
        ({"recipe": replace(RECIPE, epochs=5)}, "another recipe"),
        ({"loss": cpc.CPCLoss(lambda_bec=2)}, "another loss options"),
        ({"model": network(hidden=(9,))}, "another network"),
    ],
)
def test_another_runs_checkpoint_is_refused(letter, tmp_path, change, message):
    run = {"model": network(), "loss": cpc.CPCLoss(), "split": letter, "recipe": RECIPE}
    run["device"] = "cpu"
    train(**run, checkpoint=tmp_path / "run.pt")
    with pytest.raises(ValueError, match=message):
        train(**run | change, checkpoint=tmp_path / "run.pt")


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_checkpoint_resumes(letter, tmp_path, version):
    path = shutil.copy(FIXTURES / f"checkpoint-v{version}.pt", tmp_path)
    whole, resumed, trained = network(), network(), []
    train(whole, cpc.CPCLoss(), letter, recipe=RECIPE, device="cpu")
    options = {"checkpoint": path, "progress": trained.append, "device": "cpu"}
    train(resumed, cpc.CPCLoss(), letter, recipe=RECIPE, **options)
    assert trained == [3, 4]
    assert_same_weights(whole, resumed, rtol=0, atol=1e-4)


def test_the_seed_decides_the_run_and_the_global_generator_is_left_alone(letter):
    models = [network(dropout=0.5) for _ in range(3)]
    state = torch.get_rng_state()
    for model, seed in zip(models, (0, 0, 1), strict=True):
        train(model, F.cross_entropy, letter, recipe=RECIPE, seed=seed, device="cpu")
    assert torch.equal(state, torch.get_rng_state())
    assert_same_weights(*models[:2])
    assert not torch.equal(models[0].classifier.weight, models[2].classifier.weight)


@pytest.mark.parametrize("loss", [F.cross_entropy, cpc.SelfTuningCPCLoss()])
def test_divergence_is_reported(letter, loss):
    with pytest.raises(FloatingPointError, match="diverged"):
        train(network(), loss, letter, recipe=replace(RECIPE, learning_rate=1e12), device="cpu")


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 0},
        {"learning_rate": -1},
        {"augment": "all"},
        {"mixup": float("nan")},
        {"optimiser": "adam"},
        {"schedule": "linear"},
        {"warmup_epochs": 200},
    ],
)
def test_a_bad_recipe_names_its_field(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Recipe(**options)


def test_an_unknown_device_is_refused(letter):
    with pytest.raises(ValueError, match="device 'abacus' is not available"):
        train(network(), F.cross_entropy, letter, recipe=RECIPE, device="abacus")


@pytest.mark.cuda
@pytest.mark.parametrize("compiled", [False, True])
def test_a_gpu_learns_with_mixed_precision(images, compiled):
    split, model = images.split(n_val=40), cpc.models.small_vgg(4, channels=1)
    recipe = Recipe(epochs=20, batch_size=32, learning_rate=0.02, augment="flip-crop", mixup=0.2)
    train(model, cpc.SelfTuningCPCLoss(), split, recipe=recipe, compile=compiled)
    assert next(model.parameters()).is_cuda
    assert (predict(model, split.test_x).argmax(1) == split.test_y).mean() > 0.5


def test_an_epoch_shows_every_row_in_full_batches():
    x = torch.arange(10.0)[:, None]
    batches = list(
        epoch_batches(x, torch.arange(10), 10, Recipe(batch_size=4), torch.contiguous_format)
    )
    assert [len(target) for _, target in batches] == [4, 4, 4]
    assert {int(label) for _, target in batches for label in target} == set(range(10))
    assert all(torch.equal(inputs[:, 0].long(), target) for inputs, target in batches)


def test_crops_are_windows_of_the_padded_image_at_every_offset():
    torch.manual_seed(0)
    images = torch.randint(1, 256, (200, 8, 10, 3), dtype=torch.uint8)
    padded = np.pad(images.numpy(), [(0, 0), (1, 1), (1, 1), (0, 0)])
    offsets = [
        [(i, j) for i in range(3) for j in range(3) if (big[i : i + 8, j : j + 10] == crop).all()]
        for big, crop in zip(padded, random_crop(images).numpy(), strict=True)
    ]
    assert all(len(found) == 1 for found in offsets)
    assert len({found[0] for found in offsets}) == 9


def test_cropping_alone_shifts_images_and_never_mirrors_them():
    x = torch.zeros(64, 8, 8, 1, dtype=torch.uint8)
    x[:, 4, 2] = 255
    recipe, y = Recipe(augment="crop"), torch.zeros(64, dtype=torch.int64)
    ((batch, _),) = epoch_batches(x, y, 2, recipe, torch.contiguous_format)
    assert set((batch > 0).nonzero()[:, 3].tolist()) == {1, 2, 3}


def test_flips_mirror_left_and_right():
    images = torch.arange(24, dtype=torch.uint8).view(2, 2, 2, 3)
    np.testing.assert_array_equal(random_flip(images), [images[0], images[1].numpy()[:, ::-1]])


@pytest.mark.parametrize("size", [1, 3, 4])
def test_half_of_the_images_are_mirrored_at_any_batch_size(size):
    torch.manual_seed(0)
    images = torch.tensor([0.0, 1.0]).expand(size, 1, 2)[..., None]
    share = np.mean([random_flip(images)[:, 0, 0].mean() for _ in range(1000)])
    assert share == pytest.approx(0.5, abs=0.05)


def test_our_networks_run_channels_last_except_on_mps(images):
    model = cpc.models.small_vgg(4, width=0.25, channels=1)
    train(model, F.cross_entropy, images.split(n_val=0), recipe=Recipe(epochs=1), device="cpu")
    assert model.features[3].weight.is_contiguous(memory_format=torch.channels_last)
    assert _devices.memory_format(model, torch.device("mps")) == torch.contiguous_format


class Viewing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = torch.nn.Conv2d(3, 2, 3, stride=9), torch.nn.Linear(18, 4)

    def forward(self, x):
        x.view(x.size(0), -1)
        x = self.conv(x)
        return self.head(x.view(x.size(0), -1))


def test_a_network_may_flatten_with_view(images):
    colour = [x.repeat(3, axis=3) for x in (images.train_x, images.test_x)]
    split = replace(images, train_x=colour[0], test_x=colour[1]).split(n_val=8)
    model, recipe = Viewing(), Recipe(epochs=3, augment="flip-crop", mixup=0.2)
    epochs = train(model, F.cross_entropy, split, recipe=recipe, device="cpu")
    assert epochs[-1].loss < epochs[0].loss
    assert predict(model, split.test_x).shape == (60, 4)


class Tempered(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(()))

    def forward(self, logits, target):
        return F.cross_entropy(self.scale * logits, target)


def test_a_losss_own_parameters_are_trained_without_weight_decay(letter):
    ours, loss, plain, plain_loss = network(), Tempered(), network(), Tempered()
    recipe = Recipe(epochs=1, epoch_steps=20, weight_decay=0.05)
    train(ours, loss, letter, recipe=recipe, device="cpu")
    groups = [{"params": plain.parameters(), "weight_decay": 0.05}, {"params": [plain_loss.scale]}]
    optimiser = torch.optim.SGD(groups, lr=0.1, momentum=0.9)
    for _ in range(20):
        optimiser.zero_grad()
        plain_loss(plain(torch.tensor(letter.train_x)), torch.tensor(letter.train_y)).backward()
        optimiser.step()
    assert abs(loss.scale.item() - 1) > 0.01
    assert loss.scale.item() == pytest.approx(plain_loss.scale.item(), abs=1e-4)


def test_a_version_1_checkpoint_of_a_loss_with_parameters_resumes(letter, tmp_path):
    path, loss = shutil.copy(FIXTURES / "checkpoint-v1-learnt-loss.pt", tmp_path), Tempered()
    epochs = train(network(), loss, letter, recipe=RECIPE, checkpoint=path, device="cpu")
    assert [epoch.val_nll is None for epoch in epochs] == [True, True, False, False]
    assert loss.scale != 1


def test_each_epoch_is_scored_on_the_validation_rows_and_told_to_the_callback(letter):
    model, seen = network(), []

    def callback(number, epoch):
        logits = torch.tensor(predict(model, letter.val_x))
        assert epoch.val_nll == pytest.approx(
            F.cross_entropy(logits, torch.tensor(letter.val_y)).item(), rel=1e-5
        )
        assert epoch.val_accuracy == pytest.approx(
            (logits.argmax(1).numpy() == letter.val_y).mean()
        )
        seen.append((number, epoch))

    epochs = train(model, F.cross_entropy, letter, recipe=RECIPE, callback=callback, device="cpu")
    assert seen == list(enumerate(epochs, start=1))


def test_mixup_blends_inputs_and_labels_alike():
    torch.manual_seed(0)
    inputs, target = mixup(torch.eye(4), torch.arange(4), 4, 1.0)
    torch.testing.assert_close(inputs, target)
    assert 0 < target[0, 0] < 1


def test_mc_dropout_approaches_the_mean_over_whole_forward_passes(letter):
    model, x = with_dropout(network(), 0.5), letter.test_x[:20]
    model.classifier.weight.data *= 8
    ours = np.mean([np.exp(predict_with_dropout(model, x, 0.5)) for _ in range(60)], axis=0)
    without = torch.tensor(predict(model, x)).softmax(1).numpy()
    model.train()
    plain = model(torch.tensor(x).expand(2000, -1, -1)).softmax(2).mean(0).detach().numpy()
    assert np.abs(ours - plain).max() < 0.03 < np.abs(without - plain).max() / 2


def test_the_search_passes_over_diverged_and_uninformative_candidates():
    def fit(name):
        if name == "diverges":
            raise FloatingPointError
        return {"ignorant": np.zeros((2, 2)), "good": np.eye(2), "timid": np.eye(2) / 10}[name]

    result = holdout_search(fit, ["diverges", "ignorant", "timid", "good"], [0, 1])
    assert result.best == "good"
    assert result.ece[:2] == (None, 0)
    assert holdout_search(fit, ["ignorant", "good"], [0, 1], accuracy_slack=1).best == "ignorant"
    with pytest.raises(FloatingPointError, match="every candidate"):
        holdout_search(fit, ["diverges"], [0, 1])


def test_the_search_warns_if_it_is_given_probabilities():
    with pytest.warns(RuntimeWarning, match="the result of fit has rows that sum to 1"):
        holdout_search(lambda p: [[p, 1 - p]] * 4, [0.75], [0, 0, 0, 1])
