import pytest
import torch
import torchvision
from torch import nn

from cpc import models

IMAGE_MODELS = {
    "vgg13": lambda **options: models.vgg(13, 7, width=1 / 16, **options),
    "vgg19": lambda **options: models.vgg(19, 7, width=1 / 16, **options),
    "resnet34": lambda **options: models.resnet(34, 7, width=1 / 16, **options),
    "resnet50": lambda **options: models.resnet(50, 7, width=1 / 16, stem="cifar", **options),
    "small_vgg": lambda **options: models.small_vgg(7, **options),
}


def copy_weights(source, target):
    tensors = source.state_dict().values()
    target.load_state_dict(dict(zip(target.state_dict(), tensors, strict=True)))


def layer_shapes(model):
    return [
        (module.weight.shape, getattr(module, "stride", None), getattr(module, "padding", None))
        for module in model.modules()
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.Linear)
    ]


@pytest.mark.parametrize("depth", [18, 34, 50, 101])
@pytest.mark.parametrize("stem", ["paper", "cifar"])
def test_resnet_has_torchvisions_layers_after_the_stem(depth, stem):
    with torch.device("meta"):
        ours = models.resnet(depth, 100, stem=stem)
        theirs = torchvision.models.get_model(f"resnet{depth}", num_classes=100)
    size = {"paper": 7, "cifar": 3}[stem]
    assert layer_shapes(ours)[0] == ((64, 3, size, size), (1, 1), (size // 2, size // 2))
    assert layer_shapes(ours)[1:] == layer_shapes(theirs)[1:]
    assert any(isinstance(m, nn.MaxPool2d) for m in ours.modules()) == (stem == "paper")


def test_resnet_computes_torchvisions_function_with_a_first_stride_of_one():
    torch.manual_seed(0)
    theirs, ours = torchvision.models.resnet18(num_classes=5), models.resnet(18, 5)
    theirs.conv1.stride = (1, 1)
    copy_weights(theirs, ours)
    x = torch.randn(3, 3, 32, 32)
    torch.testing.assert_close(ours(x), theirs(x))


@pytest.mark.parametrize("depth", [11, 13, 16, 19])
def test_vgg_has_torchvisions_convolutions(depth):
    with torch.device("meta"):
        ours, theirs = models.vgg(depth, 10), torchvision.models.get_model(f"vgg{depth}_bn")
    assert layer_shapes(ours.features) == layer_shapes(theirs.features)
    assert [type(m) for m in ours.features[:-2]] == [type(m) for m in theirs.features]


@pytest.mark.parametrize("name", IMAGE_MODELS)
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (3, 70, 45)])
def test_every_weight_of_an_image_model_gets_a_gradient(name, shape):
    torch.manual_seed(0)
    model = IMAGE_MODELS[name](channels=shape[0])
    logits = model(torch.randn(4, *shape))
    assert logits.shape == (4, 7)
    nn.functional.cross_entropy(logits, torch.arange(4)).backward()
    assert all(weight.grad.abs().sum() > 0 for weight in model.parameters())


@pytest.mark.parametrize("name", [*IMAGE_MODELS, "mlp"])
def test_dropout_sits_between_the_features_and_the_last_layer(name):
    model = models.mlp(4, 7, dropout=0.3) if name == "mlp" else IMAGE_MODELS[name](dropout=0.3)
    assert [key for key, _ in model.named_children()] == ["features", "dropout", "classifier"]
    assert [m.p for m in model.modules() if isinstance(m, nn.Dropout)] == [0.3]
    assert isinstance(model.classifier, nn.Linear)


def test_width_scales_the_channels():
    assert models.vgg(13, 10, width=0.25).classifier.in_features == 128
    assert models.resnet(50, 10, width=0.125).classifier.in_features == 256
    assert models.small_vgg(10, width=0.5).classifier.in_features == 256


def test_mlp_without_hidden_layers_is_a_logistic_regression():
    model, x = models.mlp(3, 2, hidden=()), torch.eye(3)
    torch.testing.assert_close(model(x), model.classifier.weight.T + model.classifier.bias)


def test_the_networks_of_the_recorded_runs_keep_their_sizes():
    def size(model):
        return sum(weight.numel() for weight in model.parameters())

    assert size(models.mlp(16, 26)) == 17 * 128 + 129 * 128 + 129 * 26
    convolutions = 9 * (3 * 16 + 16 * 16 + 16 * 32 + 32 * 64) + 2 * (16 + 16 + 32 + 64)
    assert size(models.small_vgg(100)) == convolutions + 257 * 512 + 513 * 100


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: models.vgg(12, 10), "depth must be one of"),
        (lambda: models.resnet(19, 10), "depth must be one of"),
        (lambda: models.resnet(34, 10, stem="imagenet"), "stem must be"),
        (lambda: models.small_vgg(10, width=0), "width must be positive"),
        (lambda: models.small_vgg(10, channels=0), "channels must be"),
        (lambda: models.mlp(4, 1), "n_classes must be"),
        (lambda: models.mlp(4, 3, hidden=(8, 0)), "hidden must be"),
        (lambda: models.mlp(4, 3, dropout=1), "dropout must be"),
    ],
)
def test_bad_options_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.cuda
@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_image_models_run_on_cuda_in_mixed_precision(name):
    model = IMAGE_MODELS[name]().to("cuda", memory_format=torch.channels_last)
    with torch.autocast("cuda"):
        assert model(torch.randn(4, 3, 32, 32, device="cuda")).isfinite().all()
