"""A repair knows its classes, and knows probabilities from logits."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

from cpc.posthoc import Calibrator, ensemble, fit_calibrator, fit_temperature

pytestmark = pytest.mark.filterwarnings("error")

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODES = ["walk", "car", "bus"]


def predictions(n_classes=3, n_rows=600):
    """Overconfident probabilities with a wrong prior, and their labels."""
    rng = np.random.default_rng(0)
    true = 2 * rng.standard_normal((n_rows, n_classes))
    labels = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
    return softmax(2 * true + np.linspace(0, 3, n_classes), axis=1), labels


@pytest.fixture(scope="module")
def plain():
    probs, labels = predictions()
    fit = fit_calibrator(np.log(probs), labels, method="classes")
    return probs, labels, fit, fit.apply(np.log(probs))


@pytest.mark.parametrize("prefix", ["", "p_"])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 2, 0], [2, 1, 0]])
def test_columns_are_matched_by_name_and_returned_as_given(plain, prefix, order):
    probs, labels, _, expected = plain
    table = pd.DataFrame(probs, columns=MODES)
    fit = fit_calibrator(
        probs=table.add_prefix(prefix), labels=np.take(MODES, labels), method="classes"
    )
    fit = Calibrator.from_dict(json.loads(json.dumps(fit.to_dict())) | {"model": "forest.csv"})
    assert fit.classes == tuple(MODES)
    assert fit.apply(probs=probs) == pytest.approx(expected)
    assert fit.apply(probs=table.iloc[:, order]) == pytest.approx(expected[:, order])
    assert fit.apply(np.log(table.iloc[:, order])) == pytest.approx(expected[:, order])


def test_classes_name_an_arrays_columns(plain):
    probs, labels, _, expected = plain
    fit = fit_calibrator(np.log(probs), np.take(MODES, labels), MODES, method="classes")
    table = pd.DataFrame(probs, columns=MODES)
    assert fit.apply(probs=table[sorted(MODES)]) == pytest.approx(expected[:, ::-1])
    with pytest.raises(ValueError, match="train"):
        fit.apply(probs=table.rename(columns={"bus": "train"}))


def test_numbered_columns_keep_their_numbers(plain):
    probs, labels, unnamed, expected = plain
    table = pd.DataFrame(probs).add_prefix("p")
    shuffled = table[["p2", "p0", "p1"]]
    fit = fit_calibrator(probs=shuffled, labels=labels, method="classes")
    assert fit.apply(probs=table) == pytest.approx(expected, abs=1e-3)
    assert unnamed.classes is None
    assert unnamed.apply(probs=shuffled) == pytest.approx(expected[:, [2, 0, 1]])
    assert unnamed.apply(probs=pd.DataFrame(probs, columns=MODES)) == pytest.approx(expected)


def test_a_version_1_file_keeps_the_classes_that_the_report_wrote():
    sample = json.loads((FIXTURES / "calibrators-v1.json").read_text())[0]
    fit = Calibrator.from_dict(sample["repair"] | {"classes": list("dcba")})
    table = pd.DataFrame(sample["probs"], columns=list("dcba"))
    assert fit.to_dict()["classes"] == list("dcba")
    assert fit.apply(probs=table[list("abcd")]) == pytest.approx(np.fliplr(sample["repaired"]))


@pytest.mark.parametrize("fit", [fit_calibrator, fit_temperature])
@pytest.mark.parametrize("shuffled", ["labels", "sample_weight"])
def test_the_same_index_in_another_order_is_refused(fit, shuffled):
    probs, labels = predictions()
    given = {"labels": pd.Series(labels), "sample_weight": pd.Series(1.0 + labels)}
    given[shuffled] = given[shuffled].sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match="same index"):
        fit(probs=pd.DataFrame(probs), **given)


def test_a_temperature_takes_class_names():
    probs, labels = predictions()
    fit = fit_temperature(probs=pd.DataFrame(probs, columns=MODES), labels=np.take(MODES, labels))
    assert fit.temperature == pytest.approx(fit_temperature(np.log(probs), labels).temperature)


@pytest.mark.parametrize("n_classes", [2, 10, 100])
@pytest.mark.parametrize(
    "write",
    [
        lambda p: p,
        lambda p: p.round(2),
        lambda p: 100 * p,
        lambda p: (100 * p).round().astype(int),
        lambda p: (100 * p).round(1).astype(np.float32),
        lambda p: torch.tensor(p).bfloat16(),
        lambda p: ensemble([p, p]),
    ],
)
def test_probabilities_are_refused_as_logits_and_the_advice_works(write, n_classes):
    probs, labels = predictions(n_classes)
    unsure = probs.max(axis=1).argmin()
    written = write(probs)
    for fit in (fit_calibrator, fit_temperature):
        with pytest.raises(ValueError, match="probs="):
            fit(written, labels)
    scaling = fit_temperature(probs=probs, labels=labels)
    for repair in (scaling, fit_calibrator(probs=probs, labels=labels, method="temperature")):
        for rows in (slice(None), slice(unsure, unsure + 1)):
            with pytest.raises(ValueError, match="probs="):
                repair.apply(written[rows])
            expected = repair.apply(np.log(probs[rows]))
            # Rounding loses the small probabilities, which the temperature would have raised.
            top = expected.argmax(axis=1)[:, None]
            gaps = np.take_along_axis(repair.apply(probs=written[rows]) - expected, top, axis=1)
            assert abs(gaps).mean() < (0.05 if n_classes == 2 else 0.25)


@pytest.mark.parametrize(
    "logits", [[[0, 1]], [[0, 0.995]], [[0, 100]], [[1, 0], [0, 1]], [[0.5, 0.6]], [[1.2, -0.2]]]
)
def test_true_logits_pass(logits):
    fit = fit_calibrator(probs=[[0.5, 0.5]] * 2, labels=[0, 1], method="none")
    assert fit.apply(logits) == pytest.approx(softmax(logits, axis=1), abs=1e-6)


def test_exactly_one_kind_of_score_is_needed(plain):
    probs, labels, fit, _ = plain
    for call in (fit.apply, lambda: fit.apply(np.log(probs), probs=probs)):
        with pytest.raises(TypeError, match="either logits or probs="):
            call()
    with pytest.raises(TypeError, match="labels"):
        fit_calibrator(probs=probs)
    with pytest.raises(TypeError, match="not both"):
        fit_calibrator(labels, probs=probs)


ONLY_NUMPY_AND_SCIPY = """
import json, sys

class Blocker:
    def find_spec(self, name, path=None, target=None):
        top = name.partition(".")[0]
        allowed = top in {"cpc", "numpy", "scipy", *sys.stdlib_module_names} or top[0] == "_"
        if not allowed:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Blocker())
from cpc.posthoc import Calibrator

for sample in json.load(sys.stdin):
    repaired = Calibrator.from_dict(sample["repair"]).apply(probs=sample["probs"])
    print(abs(repaired - sample["repaired"]).max())
"""


def test_applying_a_saved_repair_needs_only_numpy_and_scipy():
    saved = (FIXTURES / "calibrators-v2.json").read_text()
    command = [sys.executable, "-c", ONLY_NUMPY_AND_SCIPY]
    errors = subprocess.check_output(command, input=saved, text=True).split()
    assert list(map(float, errors)) == pytest.approx([0, 0, 0], abs=1e-9)
