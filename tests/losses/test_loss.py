"""The loss as a replacement for F.cross_entropy: shapes, options, types and odd values."""

import math

import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

from cpc import SelfTuningCPCLoss
from cpc.losses import CPCLoss, bdc_loss, bec_loss, cpc_loss, cpc_terms, reference_terms

pytestmark = pytest.mark.usefixtures("route")

REDUCTIONS = ["mean", "sum", "none"]
FEW_AND_MANY = pytest.mark.parametrize("C", [5, 60])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def batch(N, C):
    return 3 * torch.randn(N, C), torch.randint(C, (N,))


def with_gradient(function, logits, *arguments, **options):
    logits = logits.detach().requires_grad_()
    loss = function(logits, *arguments, **options)
    upstream = torch.linspace(1, 2, loss.numel(), device=loss.device).view_as(loss).to(loss.dtype)
    return loss.detach(), torch.autograd.grad(loss, logits, upstream)[0]


def only_ce(logits, target, **options):
    return cpc_loss(logits, target, lambda_bdc=0, lambda_bec=0, **options)


@pytest.mark.parametrize("shape", [(7,), (4, 1), (4, 2), (4, 60), (3, 7, 5), (2, 7, 3, 4), (0, 7)])
@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["labels", "ignore -100", "ignore 0", "probabilities"])
def test_with_only_its_first_term_it_is_cross_entropy(shape, reduction, weighted, kind):
    logits = 3 * torch.randn(shape)
    axis = min(len(shape) - 1, 1)
    options = {"reduction": reduction, "weight": torch.rand(shape[axis]) if weighted else None}
    target = torch.randn(shape).softmax(axis)
    if kind != "probabilities":
        target = target.argmax(axis)
    if kind.startswith("ignore"):
        options["ignore_index"] = int(kind.split()[1])
        target.view(-1)[::3] = options["ignore_index"]
    torch.testing.assert_close(
        with_gradient(only_ce, logits, target, **options),
        with_gradient(cross_entropy, logits, target, **options),
        equal_nan=True,
    )


@FEW_AND_MANY
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_weights_and_ignored_rows_apply_to_every_term(C, reduction):
    logits, target = batch(9, C)
    target[[2, 5]] = -100
    weight = torch.rand(C)

    def by_hand(logits):
        labels = target.clamp(min=0)
        ce, bdc, bec = reference_terms(logits, labels)
        mass = weight[labels] * (target >= 0)
        rows = (0.5 * ce + 2 * bdc + 3 * bec) * mass
        return {"none": rows, "sum": rows.sum(), "mean": rows.sum() / mass.sum()}[reduction]

    criterion = CPCLoss(
        lambda_ce=0.5, lambda_bdc=2, lambda_bec=3, weight=weight, reduction=reduction
    )
    torch.testing.assert_close(
        with_gradient(criterion, logits, target), with_gradient(by_hand, logits)
    )


@FEW_AND_MANY
def test_ignored_rows_may_hold_anything(C):
    logits, target = batch(4, C)
    logits[2], logits[3], target[2:] = math.nan, -math.inf, -100
    loss, gradient = with_gradient(cpc_loss, logits, target)
    torch.testing.assert_close(
        (loss, gradient[:2]), with_gradient(cpc_loss, logits[:2], target[:2])
    )
    assert not gradient[2:].any()


def test_the_mean_of_only_ignored_rows_is_nan_with_no_gradient():
    loss, gradient = with_gradient(cpc_loss, torch.randn(3, 5), torch.full((3,), -100))
    assert loss.isnan()
    assert not gradient.any()


@FEW_AND_MANY
def test_one_hot_probabilities_equal_labels(C):
    logits, target = batch(6, C)
    torch.testing.assert_close(
        with_gradient(cpc_loss, logits, one_hot(target, C).float()),
        with_gradient(cpc_loss, logits, target),
    )


@pytest.mark.parametrize(("C", "kept"), [(5, 1), (5, 2), (5, 3), (90, 2), (90, 60)])
@pytest.mark.parametrize("sd", [3, 300])
@pytest.mark.parametrize("soft", [False, True])
def test_minus_infinity_removes_a_class(C, kept, sd, soft):
    present = torch.randperm(C)[:kept]
    short = sd * torch.randn(4, kept)
    logits = torch.full((4, C), -math.inf).index_copy_(1, present, short)
    short_target = torch.randn(4, kept).softmax(1) if soft else torch.randint(kept, (4,))
    target = (
        torch.zeros(4, C).index_copy_(1, present, short_target) if soft else present[short_target]
    )
    loss, gradient = with_gradient(cpc_loss, logits, target, reduction="none")
    expected = with_gradient(cpc_loss, short, short_target, reduction="none")
    torch.testing.assert_close((loss, gradient[:, present]), expected)
    assert not gradient[logits.isinf()].any()


@pytest.mark.parametrize("function", [cpc_loss, bdc_loss, bec_loss, only_ce])
@pytest.mark.parametrize("target", [[1, 0], [[0.9, 0.1, 0, 0], [1, 0, 0, 0]]])
def test_mass_on_an_absent_class_is_infinite(function, target):
    logits = torch.tensor([[1, -math.inf, 0, 2]] * 2)
    loss, gradient = with_gradient(function, logits, torch.tensor(target), reduction="none")
    assert loss[0] == math.inf
    assert loss[1].isfinite()
    assert gradient.isfinite().all()


def test_a_class_of_no_weight_may_be_absent():
    logits, target = batch(2, 4)
    logits[:, 0], target[:] = -math.inf, torch.tensor([0, 2])
    loss, gradient = with_gradient(cpc_loss, logits, target, weight=torch.tensor([0.0, 1, 2, 3]))
    torch.testing.assert_close(
        (loss, gradient[1:]), with_gradient(cpc_loss, logits[1:], target[1:])
    )
    assert not gradient[0].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("mask", [-1e3, -1e9, -1e308])
@pytest.mark.parametrize("soft", [False, True])
def test_a_finite_mask_is_minus_infinity(dtype, mask, soft):
    logits, masked = 3 * torch.randn(4, 30, dtype=dtype), torch.rand(4, 30) < 0.5
    target = (
        logits.masked_fill(masked, -math.inf).flip(0).nan_to_num(0, 0, 0).float().exp() * ~masked
    )
    target = target / target.sum(1, keepdim=True) if soft else target.argmax(1)
    finite, infinite = (
        with_gradient(cpc_loss, logits.masked_fill(masked, value), target)
        for value in (max(mask, torch.finfo(dtype).min), -math.inf)
    )
    torch.testing.assert_close(finite, infinite, rtol=0, atol=0)
    assert not finite[1][masked].any()


@pytest.mark.parametrize("top", [0, 3000])
def test_a_class_is_absent_beyond_500_below_the_top(top):
    logits = top + torch.tensor([[0, -2, -500], [0, -2, -500.01], [-600, 0, -2], [0, -600, -601]])
    bec = bec_loss(logits, torch.zeros(4, dtype=torch.long), reduction="none")
    torch.testing.assert_close(bec, torch.tensor([249, 0, math.log(2 * math.cosh(1)), 0]))


@pytest.mark.parametrize("label_logit", [-501, -1e9, -3e38])
def test_a_label_is_never_absent_while_it_is_finite(label_logit):
    logits, target = torch.tensor([[label_logit, 0, 1, -498.5]]), torch.tensor([0])
    got = with_gradient(bdc_loss, logits, target)
    expected = with_gradient(lambda x: reference_terms(x.double(), target)[1].mean(), logits)
    torch.testing.assert_close(got, expected, check_dtype=False)


@FEW_AND_MANY
@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("column", [0, 1])
@pytest.mark.parametrize("soft", [False, True])
def test_nan_spoils_its_own_row_alone(C, value, column, soft):
    logits, target = torch.randn(3, C), torch.zeros(3, dtype=torch.long)
    target = one_hot(target, C).float() if soft else target
    logits[0, column] = value
    for function in (cpc_loss, bec_loss):
        loss, gradient = with_gradient(function, logits, target, reduction="none")
        assert loss[0].isnan()
        assert gradient[0].isnan().all()
        assert gradient[1:].isfinite().all()
        torch.testing.assert_close(loss[1:], function(logits[1:], target[1:], reduction="none"))


@pytest.mark.parametrize("C", [2, 3, 300])
@pytest.mark.parametrize("value", [torch.finfo().min, 2e38, -1e9])
def test_a_row_of_one_huge_value_is_a_row_of_zeros(C, value):
    zeros, target = torch.zeros(1, C), torch.tensor([1])
    torch.testing.assert_close(
        with_gradient(cpc_loss, zeros + value, target), with_gradient(cpc_loss, zeros, target)
    )


def test_a_mean_does_not_overflow_when_its_sum_would():
    logits = torch.tensor([[-3e38, 0, 0]] * 100)
    assert bdc_loss(logits, torch.zeros(100, dtype=torch.long)) == pytest.approx(3e38)


@FEW_AND_MANY
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(C, dtype):
    logits, target = batch(8, C)
    logits = logits.to(dtype)
    logits[0, (target[0] + 1) % C] = torch.finfo(torch.float16).min
    loss, gradient = with_gradient(cpc_loss, logits, target)
    expected_loss, expected_gradient = with_gradient(cpc_loss, logits.float(), target)
    torch.testing.assert_close((loss, gradient), (expected_loss, expected_gradient.to(dtype)))


def test_loss_scaling_rescues_gradients_too_small_for_float16():
    logits = torch.tensor([[20.0, 0, 0]], dtype=torch.float16, requires_grad=True)
    (2**16 * bdc_loss(logits, torch.tensor([0]))).backward()
    assert logits.grad[0, 1].item() == pytest.approx(2**15 * math.exp(-20), rel=1e-2)


@FEW_AND_MANY
@pytest.mark.parametrize("soft", [False, True])
def test_autocast_changes_nothing(C, soft):
    logits, target = batch(8, C)
    logits[0] *= 300
    target = torch.randn(8, C).softmax(1) if soft else target
    with torch.autocast("cpu", dtype=torch.bfloat16):
        inside = with_gradient(cpc_loss, logits, target)
    torch.testing.assert_close(inside, with_gradient(cpc_loss, logits, target), rtol=0, atol=0)


@FEW_AND_MANY
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("soft", [False, True])
def test_inputs_are_left_alone_and_may_be_strided(C, dtype, soft):
    logits = torch.randn(2 * C, 12, dtype=dtype).T[::2, ::2]
    target = torch.rand(C, 6, dtype=dtype).T if soft else torch.randint(C, (12,))[::2]
    weight = torch.rand(2 * C, dtype=dtype)[::2]
    copies = [tensor.contiguous() for tensor in (logits, target, weight)]
    got = with_gradient(cpc_loss, logits, target, weight=weight)
    torch.testing.assert_close([logits, target, weight], copies, rtol=0, atol=0)
    torch.testing.assert_close(got, with_gradient(cpc_loss, *copies[:2], weight=copies[2]))
    torch.testing.assert_close([logits, target, weight], copies, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int16, torch.int32])
def test_any_integer_labels(dtype):
    logits, target = torch.randn(2, 200), torch.tensor([156, 3])  # 156 is -100 in eight bits
    assert cpc_loss(logits, target.to(dtype)) == cpc_loss(logits, target)


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_terms_are_the_separate_losses_even_with_no_weight(reduction):
    logits, target = torch.randn(2, 30, 3, requires_grad=True), torch.randint(30, (2, 3))
    options = {"reduction": reduction, "weight": torch.rand(30)}
    terms = cpc_terms(logits, target, lambda_bdc=0, lambda_bec=2, **options)
    separate = [f(logits, target, **options) for f in (only_ce, bdc_loss, bec_loss)]
    torch.testing.assert_close([terms.ce, terms.bdc, terms.bec], separate)
    torch.testing.assert_close(terms.loss, terms.ce + 2 * terms.bec)
    assert terms.loss.requires_grad
    assert not terms.bec.requires_grad
    from_module = CPCLoss(lambda_bdc=0, lambda_bec=2, **options).terms(logits, target)
    assert str(from_module) == str(terms)


@pytest.mark.parametrize("module", [CPCLoss, SelfTuningCPCLoss])
def test_class_weights_may_come_first_as_in_pytorch(module):
    (logits, target), weight = batch(9, 5), torch.rand(5)
    assert module(weight)(logits, target) == cpc_loss(logits, target, weight=weight)


def test_the_module_reads_its_attributes_at_each_call():
    logits, target = batch(4, 5)
    criterion = CPCLoss(weight=torch.ones(5)).double()
    criterion.lambda_bec = 0.25
    assert criterion(logits, target) == cpc_loss(logits, target, lambda_bec=0.25)
    assert criterion.weight.dtype == torch.float64
    assert "lambda_bec=0.25" in repr(criterion)


@pytest.mark.cuda
@pytest.mark.parametrize("route", ["as the device chooses"], indirect=True)
@pytest.mark.parametrize("C", [5, 300, 1000, 20_000])
@pytest.mark.parametrize("soft", [False, True])
def test_cuda_agrees_with_the_cpu(C, soft):
    logits, target = batch(16, C)
    logits[0] *= 300
    target[1], logits[1, 0] = 1, -math.inf
    target = one_hot(target, C).float() if soft else target
    weight = torch.rand(C)
    got = with_gradient(cpc_loss, logits.cuda(), target.cuda(), weight=weight.cuda())
    expected = with_gradient(cpc_loss, logits, target, weight=weight)
    torch.testing.assert_close(got, expected, check_device=False, rtol=2e-5, atol=1e-5)


@pytest.mark.cuda
@pytest.mark.parametrize("route", ["as the device chooses"], indirect=True)
def test_self_tuning_takes_cuda_logits_with_labels_on_either_device():
    logits, target = batch(200, 5)
    expected = pytest.approx(SelfTuningCPCLoss().update(logits, target), rel=1e-4)
    assert SelfTuningCPCLoss().cuda().update(logits.cuda(), target.cuda()) == expected
    assert SelfTuningCPCLoss().cuda().update(logits.cuda(), target) == expected
