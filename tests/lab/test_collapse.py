"""A network that gives every input one answer has a tiny ECE, and must not be scored."""

import numpy as np
import pytest
from torch import nn

from cpc.lab import Network
from cpc.lab._training import _job
from cpc.lab._training._scoring import refuse_collapse


def dead_network(shape, n_classes):
    hidden = nn.Linear(shape[0], 8)
    nn.init.constant_(hidden.bias, -1e3)
    return nn.Sequential(hidden, nn.ReLU(), nn.Linear(8, n_classes))


DEAD = {"network": Network("dead", dead_network), "methods": ["cross-entropy"], "seeds": 1}


def test_a_collapsed_run_is_named_and_has_no_scores(run, table):
    study = run("compare", table, **DEAD)
    assert [record.status for record in study.records] == ["diverged"]
    assert study.scores.empty
    assert "collapsed" in str(study)


def test_a_collapsed_run_that_was_recorded_as_finished_stays_so(run, table, monkeypatch):
    with monkeypatch.context() as unchecked:
        unchecked.setattr(_job, "refuse_collapse", lambda *rows: None)
        earlier = run("compare", table, **DEAD)
    later = run("compare", table, **DEAD, save_predictions=True)
    assert later.records == earlier.records
    assert later.records[0].status == "finished"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_classes", [2, 3, 10])
def test_only_one_answer_to_different_inputs_of_most_classes_is_a_collapse(seed, n_classes):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.zeros(900, int), np.arange(100) % n_classes]
    x, logits = rng.normal(size=(1000, 4)), rng.normal(size=(1000, n_classes))

    def shared_by(rows, values):
        return np.where(rows[:, None], 0, values)

    most = rng.random(1000) < 0.9
    refuse_collapse(shared_by(labels == 0, logits), x, labels)  # one class in a dead corner
    refuse_collapse(shared_by(most, logits), shared_by(most, x), labels)  # the inputs are equal
    with pytest.raises(FloatingPointError, match="collapsed"):
        refuse_collapse(shared_by(most, logits), x, labels)
