import json

import numpy as np
import pandas as pd
import pytest
import torch
from IPython.core.formatters import DisplayFormatter

from cpc.report import assess

NAMES = np.array(["pear", "<b>fig</b>", "plum"])


def test_classes_are_matched_by_name_or_by_position(simulate):
    model = simulate(300)
    wanted = assess(model.probs, model.labels, classes=NAMES).to_dict()
    assert wanted["class_names"] == NAMES.tolist()
    assert wanted["accuracy"] == np.mean(model.probs.argmax(axis=1) == model.labels)
    frame = pd.DataFrame(model.probs, columns=NAMES)
    assert assess(frame, pd.Series(NAMES[model.labels])).to_dict()["nll"] == pytest.approx(
        wanted["nll"]
    )
    tensors = torch.tensor(model.probs, requires_grad=True), torch.tensor(model.labels)
    assert assess(*tensors, classes=NAMES).to_dict() == wanted
    for numbers in ([2, 0, 1], [1, 2, 3], ["2", "0", "1"], [-1.0, 0.0, 1.0]):
        labels = np.array(numbers)[model.labels].astype(int)
        assert assess(model.probs, labels, classes=numbers).to_dict()["nll"] == wanted["nll"]


def test_numbered_columns_are_matched_by_number(simulate):
    model = simulate(100, 2)
    wanted = pytest.approx(assess(model.probs, model.labels).to_dict()["nll"])
    for columns, kind in [(["p1", "p0"], int), (["1", "0"], float), (["prob_1", "prob_0"], bool)]:
        frame = pd.DataFrame(model.probs[:, ::-1], columns=columns)
        assert assess(frame, model.labels.astype(kind)).to_dict()["nll"] == wanted
    assert assess(frame[["prob_1"]], model.labels).to_dict()["nll"] == wanted


def test_rows_that_do_not_match_are_suspected(simulate):
    model = simulate(300, 4)
    assert "rows" in assess(model.probs, model.labels[::-1]).to_dict()["alerts"][0]
    assert assess(np.full((300, 4), 0.25), model.labels).to_dict()["alerts"] == []


def test_the_result_is_strict_json_and_a_copy():
    report = assess([[1.0, 0.0], [0.5, 0.5]], [1, 0])
    found = report.to_dict()
    assert found["nll"] is None
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    found["verdict"].clear()
    assert report.to_dict()["verdict"]["pvalue"] == 0


def test_it_shows_in_a_notebook_and_names_no_flag(simulate):
    model = simulate(500, sharpness=2)
    report = assess(model.probs, model.labels, classes=NAMES, by=NAMES[np.arange(500) % 3])
    shown, _ = DisplayFormatter().format(report)
    assert shown["text/plain"] == str(report)
    assert "<img" in shown["text/html"]
    assert not any(tag in shown["text/html"] for tag in ("<b>", "<html", "<h1", "<h2", "body {"))
    assert "--" not in str(report)
    assert report.to_html().startswith("<!DOCTYPE html>")


def test_subgroups_may_be_tiny_or_lie_inside_one_group(simulate):
    model = simulate(300, 2, sharpness=3)
    groups = np.arange(300) // 3
    by = pd.Series(np.searchsorted([1, 3], np.arange(300), "right"), name="site")
    report = assess(model.probs, model.labels, groups=groups, by=by)
    found = report.to_dict()
    assert (found["by"], [part["n"] for part in found["subgroups"]]) == ("site", [1, 2, 297])
    assert [part["verdict"]["status"] for part in found["subgroups"][:2]] == ["inconclusive"] * 2
    assert "nan" not in str(report)
    assert "<img" in report.to_html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probs": np.tile([2.0, -1.0], (200, 1))}, "apply softmax"),
        ({"probs": np.full(200, 30.0)}, "not a probability"),
        ({"probs": [0.5], "labels": [1]}, "one row"),
        ({"labels": ["cat"] * 200, "classes": ["dog", "owl"]}, "row 0 is 'cat'"),
        ({"labels": [2] * 200}, "row 0 is 2"),
        ({"labels": [0] * 199}, "shape"),
        ({"classes": ["a", "a"]}, "2 different names"),
        ({"by": np.arange(200)}, "use groups="),
        ({"sample_weight": [-1] * 200}, "sample_weight"),
        ({"repair_method": "platt"}, "isotonic"),
        ({"probs": np.full((200, 4), 0.25), "repair_method": "isotonic"}, "two classes"),
        ({"by": [np.nan] * 200}, "by row 0 is missing"),
        ({"against": np.full(199, 0.5)}, "against has shape"),
        ({"bins": 0}, "bins"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        assess(**{"probs": np.full(200, 0.5), "labels": [0, 1] * 100, **options})
