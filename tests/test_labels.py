import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from cpc._labels import check_same_rows, class_names, match_columns, match_labels

MODES = np.array(["car", "bus", "walk"])


@pytest.mark.parametrize("pattern", ["{}", "p_{}", "P({})", "xgb {} (mean)", ".pred_{}"])
def test_names_are_matched_in_any_order_of_columns(simulate, pattern):
    model = simulate(50)
    frame = pd.DataFrame(model.probs, columns=[pattern.format(mode) for mode in MODES])
    assert_array_equal(match_labels(MODES[model.labels], frame), model.labels)
    assert_array_equal(match_labels(MODES[model.labels], frame.iloc[:, ::-1]), 2 - model.labels)
    assert match_columns(frame.iloc[:, [2, 0, 1]], MODES).tolist() == [2, 0, 1]


def test_numbers_go_to_the_columns_of_their_name(simulate):
    model, order = simulate(500, 12), sorted(range(12), key=str)
    frame = pd.DataFrame(model.probs[:, order], columns=[f"p{i}" for i in order])
    assert_array_equal(np.array(order)[match_labels(model.labels, frame)], model.labels)
    assert class_names(frame) == tuple(map(str, order))
    assert class_names(model.probs) is class_names(pd.DataFrame(model.probs)) is None


@pytest.mark.parametrize("classes", [2, 3, 10, 300])
@pytest.mark.parametrize("kind", ["probs", "logits"])
def test_codes_count_the_columns_unless_another_order_fits_far_better(simulate, classes, kind):
    model = simulate(3000, classes, spread=3)
    names = ["".join("abcdefghij"[int(digit)] for digit in str(i)) for i in range(classes)]
    frame = pd.DataFrame(getattr(model, kind), columns=names)
    assert_array_equal(match_labels(model.labels, frame), model.labels)
    with pytest.raises(ValueError, match="another order"):
        match_labels((model.labels + 1) % classes, frame)


def test_two_swapped_classes_among_ten_are_noticed(simulate):
    model = simulate(1000, 10, spread=3)
    frame = pd.DataFrame(model.probs[:, [1, 0, *range(2, 10)]], columns=list("abcdefghij"))
    with pytest.raises(ValueError, match="another order"):
        match_labels(model.labels, frame)


def test_a_useless_or_biased_model_is_not_taken_for_a_wrong_order(simulate):
    for seed in range(40):
        model, other = simulate(200, 5, seed=seed), simulate(200, 5, seed=seed + 100)
        match_labels(other.labels, pd.DataFrame(model.probs, columns=list("abcde")))
    rng = np.random.default_rng(0)
    labels = np.int64(rng.random(4000) < 0.05)
    alarm = 0.6 + 0.1 * labels + 0.2 * rng.random(4000)
    frame = pd.DataFrame({"legit": 1 - alarm, "fraud": alarm})
    assert_array_equal(match_labels(labels, frame), labels)


def test_a_weak_model_that_confuses_two_classes_is_not_taken_for_a_wrong_order():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=8000)
    rises = np.array([[0.9, 1, 0, 0], [1, 0.9, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    odds = np.exp(rises[labels] + 0.3 * rng.normal(size=(8000, 4)))
    frame = pd.DataFrame(odds / odds.sum(axis=1, keepdims=True), columns=list("OQAB"))
    assert_array_equal(match_labels(labels, frame), labels)


@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [
        ([2, 1, 0], [1, 2], "row 2 is 0"),
        ([2, 0, 0], [1, 2], "row 1 is 0"),
        (["a", "b", "c"], ["a", "b"], "row 2 is 'c'"),
        (["a", None, "b"], ["a", "b"], "row 1 is None"),
        ([1, 2, 2], ["a", "b"], "subtract 1"),
        ([0, 1, 1], ["a", "a"], "2 different names"),
    ],
)
def test_the_label_that_is_no_class_is_named(labels, classes, message):
    with pytest.raises(ValueError, match=message):
        match_labels(labels, np.full((3, 2), 0.5), classes=classes)


def test_yes_is_one_wherever_its_column_stands():
    frame = pd.DataFrame({"p_yes": [0.9, 0.2], "p_no": [0.1, 0.8]})
    assert match_labels([1, 0], frame).tolist() == match_labels([True, False], frame).tolist()
    assert match_labels([1, 0], frame).tolist() == [0, 1]
    assert match_columns(frame, ["0", "1"]).tolist() == [1, 0]


def test_classes_that_differ_only_in_spelling_stay_apart():
    frame = pd.DataFrame(np.eye(3), columns=["250", "250.0", "0250"])
    assert match_labels(["250", "250.0", "0250"], frame).tolist() == [0, 1, 2]


def test_other_columns_are_refused():
    with pytest.raises(ValueError, match="'tram'"):
        match_columns(pd.DataFrame(np.eye(3), columns=["car", "bus", "tram"]), MODES)


@pytest.mark.parametrize(
    "index",
    [range(4), list("abcd"), [0, 0, 1, 2], pd.MultiIndex.from_product([[1, 2], ["a", "b"]])],
)
def test_the_same_index_in_another_order_is_refused(index):
    series = pd.Series(range(4), index=index)
    check_same_rows(a=series, b=series.copy(), c=series.to_numpy()[::-1], d=None, e=[1, 2])
    check_same_rows(a=series, b=pd.Series(range(4), index=[9, 1, 2, 0]))
    with pytest.raises(ValueError, match="different orders"):
        check_same_rows(a=series.to_frame(), b=series.iloc[::-1])
