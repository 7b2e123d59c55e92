import numpy as np
import pandas as pd
import pytest
import torch

from cpc._arrays import (
    as_numpy,
    check_groups,
    check_labels,
    check_logits,
    check_probs,
    check_weights,
    row_chunks,
)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_any_tensor_becomes_an_array(device, dtype):
    tensor = torch.tensor([[0.25, 0.75]], dtype=dtype, device=device, requires_grad=True)
    assert as_numpy(tensor, "x").tolist() == [[0.25, 0.75]]


def test_chunks_cover_each_row_once():
    for n_rows, n_columns in [(0, 3), (1, 10**7), (10, 3), (100_001, 7)]:
        rows = np.arange(n_rows)
        assert [n for part in row_chunks(n_rows, n_columns) for n in rows[part]] == list(rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_valid_input_is_not_copied(dtype):
    probs = np.full((4, 2), 0.5, dtype)
    assert check_probs(probs) is probs
    assert check_logits(probs) is probs


def test_rounding_is_clipped_on_a_copy():
    probs = np.array([[1 + 2e-7, -2e-7]])
    assert check_probs(probs).tolist() == [[1, 0]]
    assert probs[0, 0] > 1


@pytest.mark.parametrize(
    "probs",
    [np.eye(2, dtype=int), np.eye(2, dtype=">f8"), pd.DataFrame(np.eye(2), dtype="Float64")],
)
def test_other_number_types_are_converted(probs):
    assert check_probs(probs).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("probs", "message"),
    [
        ([[0.5, 0.5], [2.0, -1.0]], "probs row 1 holds 2, .* softmax"),
        ([[40, 60]], "percentages"),
        ([[0.5, 0.5], [0.9, 0.6]], r"probs row 1 sums to 1\.5"),
        ([[0.0, 0.0]], "sums to 0"),
        ([[np.inf, 0]], "holds inf"),
        ([0.2, 0.8], r"\(1 - p, p\)"),
        ([[1.0]], "at least two classes"),
        (np.ones((2, 2, 2)) / 2, "reshape"),
        ([[0.5, 0.5], [1.0]], "not a rectangular array"),
        ([["0.5", "0.5"]], "real numbers"),
        ([[0.5j, 0.5]], "real numbers"),
        (np.ma.array([[0.5, 0.5]], mask=[[1, 0]]), "masked"),
    ],
)
def test_bad_probabilities(probs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check_probs(probs)


@pytest.mark.parametrize(
    ("row", "found"), [([0, np.nan], "NaN"), ([np.inf, 0], r"\+inf"), ([-np.inf] * 2, "only -inf")]
)
def test_bad_logits_name_their_row_past_the_first_chunk(row, found):
    logits = np.zeros((100_000, 2))
    logits[5, 0], logits[70_000] = -np.inf, row
    with pytest.raises(ValueError, match=f"logits row 70000 holds {found}"):
        check_logits(logits)


@pytest.mark.parametrize("labels", [[True, False], [1.0, 0.0], pd.Series([1, 0], dtype=object)])
def test_whole_labels_of_any_type(labels):
    checked = check_labels(labels, 2, 2)
    assert (checked.tolist(), checked.dtype) == ([1, 0], np.int64)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, 3], "row 1 is 3, .* subtract 1"),
        ([0, -100], "row 1 is -100"),
        ([0, 0.5], r"row 1 is 0\.5"),
        ([np.nan, 0], "row 0 is nan"),
        ([0, np.inf], "row 1 is inf"),
        (["cat", "dog"], "'cat'"),
        ([0, None], "class indices"),
        ([0], r"shape \(2,\)"),
        (np.eye(3)[:2], "one-hot"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check_labels(labels, 2, 3)


@pytest.mark.parametrize("groups", [["b", "a", "b"], [9.5, -1, 9.5], pd.Series(["b", "a", "b"])])
def test_groups_become_codes(groups):
    assert check_groups(groups, 3).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, np.nan, 2], "row 1 is missing"),
        (["a", "b", None], "row 2 is missing"),
        (np.array(["a", 1, 2], dtype=object), "mixes types"),
        ([7, 7, 7], "only one group"),
        ([1, 2], "shape"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check_groups(groups, 3)


@pytest.mark.parametrize(
    ("weights", "fault"),
    [
        ([1, -1], "row 1"),
        ([np.nan, 1], "row 0"),
        ([1, np.inf], "row 1"),
        ([0, 0], "zero"),
        ([1], "shape"),
    ],
)
def test_unusable_weights_are_refused(weights, fault):
    with pytest.raises(ValueError, match=fault):
        check_weights(weights, 2)
