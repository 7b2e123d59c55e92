"""Every public function keeps the names that pandas gives to classes and rows."""

import inspect
from dataclasses import astuple, is_dataclass

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from scipy.special import softmax

from cpc import metrics, pairwise, plots, stats

CLASSES = np.array(
    ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay", "koi", "lynx"]
)
FUNCTIONS = {
    name: function
    for module in (metrics, stats, plots)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
} | {
    "update": lambda probs, labels, sample_weight: metrics.Reliability().update(
        probs, labels, sample_weight=sample_weight
    ),
    "update_top": lambda confidence, correct, sample_weight: metrics.Reliability().update_top(
        confidence, correct, sample_weight=sample_weight
    ),
}
TABLES = {"probs", "reference", "model"}


def taking(*parameters):
    found = [
        k for k, f in FUNCTIONS.items() if set(parameters) & set(inspect.signature(f).parameters)
    ]
    return pytest.mark.parametrize("name", found)


@pytest.fixture
def arrays(simulate):
    probs, labels = simulate(300, 12)
    rng = np.random.default_rng(1)
    other = softmax(np.log(probs) + 0.3 * rng.normal(size=probs.shape), axis=1)
    yield {
        "probs": probs,
        "reference": probs,
        "model": other,
        "labels": labels,
        **dict.fromkeys(["confidence", "risk"], probs.max(axis=1)),
        **dict.fromkeys(["correct", "outcome"], probs.argmax(axis=1) == labels),
        "groups": np.arange(300) // 2,
        "sample_weight": rng.uniform(1, 2, 300),
    }
    plt.close("all")


def used(name, arguments):
    parameters = set(inspect.signature(FUNCTIONS[name]).parameters)
    parameters |= {"reference", "model"} if "models" in parameters else set()
    return {key: value for key, value in arguments.items() if key in parameters}


def call(name, arguments):
    """The function's result, as numbers."""
    given = used(name, arguments)
    if name == "compare_models":
        given["models"] = {key: given.pop(key) for key in ("reference", "model")}
    result = FUNCTIONS[name](**given)
    if isinstance(result, stats.Comparison):
        result = result.results["reference", "model"]
    if isinstance(result, Axes):
        steps = [patch.get_data().values for patch in result.patches]
        return np.concatenate([*steps, *(line.get_ydata() for line in result.lines)])
    if isinstance(result, stats.HypothesisTest):
        return result.statistic
    if isinstance(result, metrics.RiskSummary):
        return result.slope.high
    if isinstance(result, metrics.Reliability):
        return result.ece
    return np.ravel(astuple(result)) if is_dataclass(result) else result


def as_pandas(arrays, columns=None):
    return {
        key: pd.DataFrame(x, columns=columns) if key in TABLES else pd.Series(x)
        for key, x in arrays.items()
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
@taking("probs", "model", "models")
@pytest.mark.parametrize("naming", ["names", "prefixed", "numbers"])
def test_columns_in_any_order_are_read_by_name(name, naming, arrays):
    prefixed, numbers = np.char.add("p_", CLASSES), [f"p{i}" for i in range(12)]
    tables = as_pandas(arrays, {"names": CLASSES, "prefixed": prefixed, "numbers": numbers}[naming])
    for seed, key in enumerate(sorted(TABLES)):
        tables[key] = tables[key].sample(frac=1, axis=1, random_state=seed)
    if naming != "numbers":
        tables["labels"] = pd.Series(CLASSES[arrays["labels"]], dtype="category")
    assert call(name, tables) == pytest.approx(call(name, arrays))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_same_index_in_another_order_is_refused_and_another_index_is_not(name, arrays):
    tables = used(name, as_pandas(arrays))
    assert len(tables) >= 2
    for key, table in tables.items():
        with pytest.raises(ValueError, match="same index"):
            call(name, tables | {key: table.sample(frac=1, random_state=0)})
    unrelated = {key: table.set_axis(table.index + 1_000)}
    assert call(name, tables | unrelated) == pytest.approx(call(name, arrays))


@taking("labels")
def test_multi_label_targets_are_named_as_such(name, arrays):
    targets = np.eye(12, dtype=int)[arrays["labels"]]
    with pytest.raises(ValueError, match="argmax"):
        call(name, arrays | {"labels": targets})
    targets[5] = 0
    with pytest.raises(ValueError, match="multi-label"):
        call(name, arrays | {"labels": targets, "probs": arrays["probs"] ** 0.5})


@taking("model", "models")
def test_models_of_other_classes_are_refused(name, arrays):
    tables = as_pandas(arrays, CLASSES)
    with pytest.raises(ValueError, match="yak"):
        call(name, tables | {"model": tables["model"].rename(columns={"cat": "yak"})})


def test_an_array_beside_a_table_takes_its_names_unless_the_labels_could_count_it(arrays):
    probs, other, labels = arrays["probs"], arrays["model"], arrays["labels"]
    expected = pytest.approx(stats.paired_test(probs, other, labels).statistic)
    table = pd.DataFrame(other, columns=CLASSES)
    assert stats.paired_test(probs, table, CLASSES[labels]).statistic == expected
    numbered = pd.DataFrame(other).add_prefix("p").sort_index(axis=1)
    with pytest.raises(ValueError, match="named columns"):
        stats.paired_test(probs, numbered, labels)
    advised = pd.DataFrame(probs).add_prefix("p")
    assert stats.paired_test(advised, numbered, labels).statistic == expected


def test_lemma_1_matches_two_tables_by_name(arrays):
    table = pd.DataFrame(arrays["probs"], columns=CLASSES)
    assert pairwise.check_lemma1(table, table[CLASSES[::-1]]).multiclass_calibrated
    with pytest.raises(ValueError, match="same index"):
        pairwise.check_lemma1(table, table[::-1])
