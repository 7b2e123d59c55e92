"""``assess`` keeps the names that come with arrays and DataFrames."""

import numpy as np
import pandas as pd
import pytest

from cpc.report import assess


def accuracy(*given, **options):
    return assess(*given, **options).to_dict()["accuracy"]


def test_rows_in_another_order_are_refused_and_the_advice_pairs_them(simulate):
    true = simulate(300)
    probs, labels = pd.DataFrame(true.probs), pd.Series(true.labels).sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"labels\.loc\[probs\.index\]"):
        assess(probs, labels)
    with pytest.raises(ValueError, match=r"against\.loc\[probs\.index\]"):
        assess(probs, true.labels, against=probs.sort_values(0))
    wanted = np.mean(true.probs.argmax(axis=1) == true.labels)
    assert accuracy(probs, labels.loc[probs.index]) == pytest.approx(wanted)
    assert accuracy(probs, pd.Series(true.labels, range(500, 800))) == pytest.approx(wanted)


def test_labels_from_0_among_which_0_never_occurs_are_not_counted_from_1(simulate):
    true = simulate(900)
    kept = true.labels > 0
    frame = pd.DataFrame(true.probs[kept], columns=["p1", "p2", "p3"])
    wanted = np.mean(true.probs[kept].argmax(axis=1) == true.labels[kept])
    with pytest.raises(ValueError, match="an array with no names"):
        assess(frame, true.labels[kept])
    assert accuracy(frame.to_numpy(), true.labels[kept]) == pytest.approx(wanted)
    assert accuracy(frame, true.labels[kept] + 1) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [([2, 1, 0], [1, 2], "row 2 is 0"), (["a", "b", "c"], ["a", "b"], "row 2 is 'c'")],
)
def test_an_unknown_label_is_named_with_its_row(labels, classes, message):
    with pytest.raises(ValueError, match=message):
        assess(np.tile([0.3, 0.7], (3, 1)), labels, classes=classes)


def test_a_single_column_scores_the_class_that_names_it(simulate):
    true, names = simulate(300, 2), np.array(["fraud", "legit"])
    wanted = pytest.approx(np.mean(true.probs.argmax(axis=1) == true.labels))
    assert accuracy(pd.DataFrame({"p_0": true.probs[:, 0]}), true.labels) == wanted
    risk = pd.Series(true.probs[:, 0], name="p_fraud")
    with pytest.raises(ValueError, match="classes="):
        assess(risk, names[true.labels])
    for classes in (names, names[::-1]):
        assert accuracy(risk, names[true.labels], classes=classes) == wanted


def test_a_second_models_columns_are_matched_by_name(simulate):
    true, names = simulate(300), np.array(["cat", "dog", "owl"])
    frame = pd.DataFrame(true.probs, columns=names)
    found = assess(frame, names[true.labels], against=frame[["owl", "cat", "dog"]]).to_dict()
    assert found["against"]["nll"] == pytest.approx(found["nll"])


def test_several_true_classes_a_row_are_called_multi_label():
    with pytest.raises(ValueError, match="multi-label"):
        assess(np.full((2, 3), 1 / 3), [[1, 1, 0], [0, 0, 0]])
