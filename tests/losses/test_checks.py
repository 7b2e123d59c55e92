import math

import numpy as np
import pytest
import torch

from cpc.losses import CPCLoss, cpc_loss

LOGITS, LABELS = torch.zeros(2, 3), torch.tensor([0, 1])


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"target": torch.tensor([0, 3])}, ValueError, "target is 3 in row 1.*from 0 to 2"),
        ({"target": torch.tensor([-100, -1])}, ValueError, "target is -1 in row 1"),
        ({"target": torch.tensor([0, -100]), "ignore_index": 255}, ValueError, "is -100 in row 1"),
        ({"target": torch.tensor([0, 1, 2])}, ValueError, r"shape \(3,\).*of shape \(2,\)"),
        ({"target": LABELS[:, None]}, ValueError, r"target has shape \(2, 1\)"),
        ({"target": LABELS.float()}, ValueError, "pass integer class indices"),
        ({"target": LOGITS.long()}, ValueError, "or float probabilities"),
        ({"target": LABELS.bool()}, TypeError, "target has dtype torch.bool"),
        ({"target": [0, 1]}, TypeError, "target is a list"),
        ({"target": LABELS.to("meta")}, ValueError, "target is on meta"),
        ({"target": torch.tensor([[1, 0, 0], [2, -1.0, 0]])}, ValueError, "-1 in row 1, class 1"),
        ({"target": LOGITS + math.nan}, ValueError, "target is nan in row 0"),
        ({"target": torch.ones(2, 3, requires_grad=True)}, ValueError, r"target.detach\(\)"),
        ({"target": LOGITS + 1 / 3, "ignore_index": 0}, ValueError, "holds probabilities"),
        ({"logits": LOGITS.long()}, TypeError, "logits has dtype torch.int64"),
        ({"logits": LOGITS.numpy()}, TypeError, r"torch.as_tensor\(logits\)"),
        ({"logits": torch.tensor(1.0)}, ValueError, r"logits has shape \(\)"),
        ({"logits": torch.zeros(2, 0)}, ValueError, r"logits has shape \(2, 0\)"),
        ({"weight": torch.tensor([1, 1, -2.0])}, ValueError, "weight is -2 for class 2"),
        ({"weight": torch.tensor([1, math.nan, 1])}, ValueError, "weight is nan for class 1"),
        ({"weight": -torch.ones(3), "target": LOGITS + 1 / 3}, ValueError, "weight is -1"),
        ({"weight": torch.ones(2)}, ValueError, "each of the 3 classes"),
        ({"weight": torch.ones(3, requires_grad=True)}, ValueError, r"weight.detach\(\)"),
        ({"lambda_bec": -1}, ValueError, "lambda_bec is -1"),
        ({"lambda_ce": math.nan}, ValueError, "lambda_ce is nan"),
        ({"lambda_bdc": torch.ones(())}, TypeError, "lambda_bdc is a Tensor"),
        ({"reduction": "average"}, ValueError, "reduction is 'average'"),
        ({"ignore_index": None}, TypeError, "ignore_index is None"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        cpc_loss(**{"logits": LOGITS, "target": LABELS} | changes)


@pytest.mark.parametrize(
    "options", [{"lambda_bdc": -0.1}, {"reduction": "avg"}, {"weight": torch.tensor([1.0, -1.0])}]
)
def test_the_module_refuses_bad_options_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        CPCLoss(**options)


def test_numpy_scalars_are_numbers():
    loss = cpc_loss(LOGITS, LABELS, lambda_bec=np.float32(2), ignore_index=np.int64(1))
    assert loss.item() == pytest.approx(math.log(3) + 3 * math.log(2))


def test_a_strength_given_in_place_of_class_weights_is_pointed_to_its_name():
    with pytest.raises(TypeError, match="lambda_bec=3"):
        CPCLoss(3)
