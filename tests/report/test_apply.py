"""``cpc apply``: the same table, with its scores as the saved repair makes them."""

import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit, softmax

from cpc.cli import main
from cpc.posthoc import Calibrator

CLASSES = ["cat", "dog", "owl"]
SCORES = [f"p_{name}" for name in CLASSES]
FIXTURES = Path(__file__).parents[1] / "fixtures"


def animals(rows, seed):
    """A model that is three times too sure, and leans towards cats."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(size=(rows, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    frame = pd.DataFrame(softmax(3 * logits + [2, 0, 0], axis=1), columns=SCORES)
    return frame.assign(label=np.array(CLASSES)[labels])


def frauds(rows, seed):
    """A model whose odds are twenty times too high, and the true risks."""
    rng = np.random.default_rng(seed)
    risk = expit(rng.normal(-3, 1, rows))
    label = np.where(rng.random(rows) < risk, "fraud", "legit")
    return pd.DataFrame({"p_fraud": expit(logit(risk) + 3), "label": label}), risk


@pytest.fixture
def cpc(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and give its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def learn(cpc):
    def save(frame, options="", method="temperature"):
        frame.to_csv("old.csv", index=False)
        status, said = cpc(
            f"report old.csv --save-repair r.json --repair-method {method} {options}"
        )
        assert status == 0, said
        return Calibrator.from_dict(json.loads(Path("r.json").read_text()))

    return save


@pytest.fixture
def apply(cpc):
    def run(frame, options="", repair="r.json"):
        frame.to_csv("new.csv", index=False)
        status, said = cpc(f"apply {repair} new.csv --out out.csv --force {options}")
        assert status == 0, said
        return pd.read_csv("out.csv")

    return run


def test_columns_are_matched_by_name_with_or_without_labels(learn, apply):
    fit, new = learn(animals(600, 0), method="classes"), animals(50, 1)
    wanted = fit.apply(probs=new[SCORES].to_numpy())
    assert abs(wanted - new[SCORES].to_numpy()).max() > 0.2
    for frame in (new, new[SCORES], new[["p_owl", "label", "p_cat", "p_dog"]], new[:1]):
        out = apply(frame)
        assert list(out) == list(frame)
        assert_allclose(out[SCORES], wanted[: len(frame)])
    renamed = new[SCORES[::-1]].set_axis(["Owl", "Dog", "Cat"], axis=1)
    assert_allclose(apply(renamed), wanted[:, ::-1])
    assert_allclose(apply(100 * new[SCORES]), 100 * wanted)
    assert_allclose(softmax(apply(np.log(new[SCORES]) + 4, "--logits"), axis=1), wanted)


def test_one_column_keeps_its_class(learn, apply, cpc):
    learn(frauds(4000, 0)[0], method="classes")
    new, risk = frauds(500, 1)
    assert_allclose(apply(new[["p_fraud"]])["p_fraud"], risk, atol=0.06)
    other = pd.DataFrame({"p_legit": 1 - new["p_fraud"]})
    assert_allclose(apply(other)["p_legit"], 1 - risk, atol=0.06)
    assert_allclose(apply(other.join(new))["p_fraud"], risk, atol=0.06)
    assert_allclose(pd.read_csv("out.csv")["p_legit"], 1 - risk, atol=0.06)

    unnamed = new.rename(columns={"p_fraud": "score"})
    unnamed.to_csv("new.csv", index=False)
    assert "--columns" in cpc("apply r.json new.csv --out other.csv")[1]
    assert "--positive" in cpc("apply r.json new.csv --out other.csv --columns score")[1]
    assert_allclose(apply(unnamed, "--positive fraud")["score"], risk, atol=0.06)


def test_another_kind_of_column_is_not_taken_for_the_risk(learn, cpc):
    old = frauds(1000, 0)[0]
    learn(pd.DataFrame({"risk": old["p_fraud"], "label": 1 * (old["label"] == "fraud")}))
    for text in ["pred,confidence\n0,0.96\n", "pred,score\n0,0.96\n", "age,RISK_v2\n0.4,35\n"]:
        Path("new.csv").write_text(text)
        status, said = cpc("apply r.json new.csv --out out.csv")
        assert (status, "--columns" in said) == (2, True)


def test_log_odds_are_read_as_they_were_when_the_repair_was_fitted(learn, apply):
    def as_odds(frame):
        return pd.DataFrame({"raw": logit(frame["p_fraud"]), "y": frame["label"] == "fraud"})

    learn(as_odds(frauds(4000, 0)[0]), "--logits", "classes")
    new, risk = frauds(200, 1)
    assert_allclose(expit(apply(as_odds(new))["raw"]), risk, atol=0.06)


def test_a_top_1_file_gets_its_confidence_repaired(learn, apply):
    def top(frame):
        guess = frame[SCORES].idxmax(axis=1).str[2:]
        return frame[["label"]].assign(pred=guess, confidence=frame[SCORES].max(axis=1))

    learn(top(animals(3000, 0)), method="classes")
    new = top(animals(3000, 1))
    accuracy, out = (new["label"] == new["pred"]).mean(), apply(new.drop(columns="label"))
    assert new["confidence"].mean() > accuracy + 0.2
    assert out["confidence"].mean() == pytest.approx(accuracy, abs=0.03)
    assert out["pred"].tolist() == new["pred"].tolist()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_every_other_byte_stays(learn, cpc, encoding):
    fit = learn(animals(600, 0))
    template = (
        'Prévisions, été\r\n\r\nid;"note; free";p_owl;p_cat;p_dog;price\r\n'
        '007;"two\r\nlines; ""quoted""";{};{};{};1,50\r\n\r\n'
        '1e3;  =SUM(A1) é ;"{}";{};{};NA\r\n'
    )
    probs = np.array([[0.5, 0.25, 0.25], [0.1, 0.7, 0.2]])

    def filled(values):
        cells = (repr(value).replace(".", ",") for value in values[:, [2, 0, 1]].ravel().tolist())
        return template.format(*cells).encode(encoding)

    Path("new.csv").write_bytes(filled(probs))
    assert cpc("apply r.json new.csv --out out.csv")[0] == 0
    got = pd.read_csv("out.csv", sep=";", decimal=",", skiprows=2, encoding=encoding, dtype=str)
    got = got[SCORES].map(lambda cell: float(cell.replace(",", "."))).to_numpy()
    assert_allclose(got, fit.apply(probs=probs))
    assert Path("out.csv").read_bytes() == filled(got)


FORMATS = {
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "xlsx": (pd.DataFrame.to_excel, lambda path: pd.read_excel(path, index_col=0)),
    "csv.gz": (pd.DataFrame.to_csv, lambda path: pd.read_csv(path, index_col=0)),
}


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_keeps_its_format(learn, cpc, suffix):
    (write, read), fit = FORMATS[suffix], learn(animals(600, 0))
    new = animals(30, 1).assign(case=range(130, 100, -1), age=7).set_index("case")
    write(new.sort_values("p_cat"), f"new.{suffix}")
    assert cpc(f"apply r.json new.{suffix} --out out.{suffix}")[0] == 0
    new[SCORES] = fit.apply(probs=new[SCORES].to_numpy())
    assert_frame_equal(read(f"out.{suffix}"), new.loc[read(f"new.{suffix}").index])
    assert "same format" in cpc(f"apply r.json new.{suffix} --out out.npz")[1]


def test_arrays_keep_their_neighbours(learn, cpc):
    fit, probs = learn(animals(600, 0), method="classes"), animals(30, 1)[SCORES].to_numpy()
    np.savez("new.npz", probs=probs[:, ::-1], classes=CLASSES[::-1], ids=np.arange(30))
    np.save("new.npy", probs)
    assert cpc("apply r.json new.npz --out out.npz")[0] == 0
    assert cpc("apply r.json new.npy --out out.npy")[0] == 0
    with np.load("out.npz") as out:
        assert_allclose(out["probs"], fit.apply(probs=probs)[:, ::-1])
        assert (out["ids"].tolist(), out["classes"].tolist()) == ([*range(30)], CLASSES[::-1])
    assert_allclose(np.load("out.npy"), fit.apply(probs=probs))


def test_a_subgroups_repair_changes_its_rows_alone(learn, cpc):
    fit, new = learn(animals(600, 0)), animals(4, 1).assign(site=["01", "1", "01", "2"])
    saved = json.loads(Path("r.json").read_text())
    Path("r.json").write_text(json.dumps(saved | {"subgroup": {"column": "site", "name": "01"}}))
    new.to_csv("new.csv", index=False)
    assert "2 rows" in cpc("apply r.json new.csv --out out.csv")[1]
    new.loc[[0, 2], SCORES] = fit.apply(probs=new.loc[[0, 2], SCORES].to_numpy())
    assert_frame_equal(pd.read_csv("out.csv", dtype={"site": str}), new)


def test_a_released_repair_is_applied_by_the_classes_that_it_names(apply):
    path = FIXTURES / "report-repair-v1.json"
    fit = Calibrator.from_dict(json.loads(path.read_text()))
    probs = np.random.default_rng(0).dirichlet(np.ones(fit.n_classes), 20)
    frame = pd.DataFrame(probs, columns=[f"p_{name}" for name in fit.classes])
    assert_allclose(apply(frame.iloc[:, ::-1], repair=path), fit.apply(probs=probs)[:, ::-1])


REFUSED = {
    "other classes": ("p_cat,p_dog,p_fox\n0.2,0.3,0.5\n", "'p?_?fox'"),
    "fewer classes": ("p_cat,p_dog\n0.4,0.6\n", "--columns"),
    "more classes": ("p_cat,p_dog,p_owl,p_fox\n0.2,0.3,0.4,0.1\n", "'fox'"),
    "one column": ("p_cat\n0.4\n", "only 'p_cat'"),
    "a gap": ("p_cat,p_dog,p_owl\n0.2,0.3,0.5\n0.2,,0.5\n", "line 3"),
    "logits": ("p_cat,p_dog,p_owl\n-1.2,0.3,2.5\n", "--logits"),
}


def test_a_file_that_does_not_fit_is_refused_and_nothing_is_written(learn, cpc):
    learn(animals(600, 0))
    for text, message in REFUSED.values():
        Path("new.csv").write_text(text)
        status, said = cpc("apply r.json new.csv --out out.csv")
        assert status == 2
        assert re.search(message, said)
    assert "not a usable repair" in cpc("apply new.csv r.json --out out.csv")[1]
    assert not Path("out.csv").exists()


def test_only_its_own_output_is_replaced(learn, cpc):
    learn(animals(600, 0))
    before = Path("old.csv").read_bytes()
    Path("mine.csv").write_text("precious")
    assert "--force" in cpc("apply r.json old.csv --out mine.csv")[1]
    assert cpc("apply r.json old.csv --out ./old.csv --force")[0] == 2
    assert (Path("mine.csv").read_text(), Path("old.csv").read_bytes()) == ("precious", before)
    assert [cpc("apply r.json old.csv --out out.csv.gz")[0] for _ in range(2)] == [0, 0]
    assert cpc("apply r.json old.csv --out mine.csv --force")[0] == 0
    assert_frame_equal(
        pd.read_csv(io.BytesIO(gzip.decompress(Path("out.csv.gz").read_bytes()))),
        pd.read_csv("mine.csv"),
    )
