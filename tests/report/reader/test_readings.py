"""Files that fit several readings: the data chooses, or the reader refuses."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cpc.metrics import ece
from cpc.report._reader import Predictions, TopPredictions


def rows(header, *lines):
    """A table, from lines such as ``0,0,0.9 x80``."""
    parts = (line.rsplit(" x", 1) for line in lines)
    return f"{header}\n" + "".join(f"{line}\n" * int(copies) for line, copies in parts)


def measures(found):
    """Accuracy and ECE. Each distinct confidence in these files has a bin to itself."""
    if isinstance(found, Predictions):
        return (found.probs.argmax(axis=1) == found.labels).mean(), ece(found.probs, found.labels)
    by_level = pd.Series(found.correct - found.confidence).groupby(found.confidence).sum()
    return found.correct.mean(), by_level.abs().sum() / len(found.correct)


THREE = ["0,0,0.9 x80", "2,0,0.9 x20", "1,1,0.4 x50", "2,1,0.4 x50"]
WORDS = ["cat,Cat,0.9 x80", "owl,Cat,0.9 x20", "dog,Dog,0.4 x50", "owl,Dog,0.4 x50"]
GRADED = ["1,0.3 x40", "0,0.3 x60", "1,0.7 x80", "0,0.7 x20"]
TWO = ["0,0,0.8 x80", "1,0,0.8 x20", "1,1,0.8 x80", "0,1,0.8 x20"]


def graded(wrong, right):
    return [(wrong, right)[int(line[0])] + line[1:] for line in GRADED]


def logs(lines):
    return [re.sub(r"0\.\d", lambda p: str(np.log(float(p[0]))), line) for line in lines]


LOGITS = {"logits": True}
TOP = {
    "Transformers, with numbers": (rows("target,label,score", *THREE), {}, 0.65, 0.1),
    "answer is the prediction": (rows("correct_answer,answer,confidence", *THREE), {}, 0.65, 0.1),
    "log-probabilities": (rows("label,prediction,logprob", *logs(THREE)), LOGITS, 0.65, 0.1),
    "graded log-probabilities": (rows("model_correct,score", *logs(GRADED)), LOGITS, 0.6, 0.1),
    "graded log-odds": (rows("correct,logit", "1,0 x6", "0,0 x4", "1,99 x10"), LOGITS, 0.8, 0.05),
    "T or F": (rows("correct,confidence", *graded("F", "T")), {}, 0.6, 0.1),
    "Boolean predictions": (rows("y,pred,conf", "0,False,0.9 x8", "0,True,0.9 x2"), {}, 0.8, 0.1),
    "grades beside every class": (
        rows("p0,p1,p2,correct", "0.1,0.2,0.7,1 x8", "0.2,0.7,0.1,0 x2"),
        {},
        0.8,
        0.1,
    ),
    "three columns": (rows("true_label,pred_label,confidence", *THREE), {}, 0.65, 0.1),
    "scikit-learn's names": (rows("y_true,y_pred,score", *THREE), {}, 0.65, 0.1),
    "names in another case": (rows("Gold,Prediction,Max Prob", *WORDS), {}, 0.65, 0.1),
    "answers": (rows("answer,model_answer,conf", *WORDS), {}, 0.65, 0.1),
    "an unknown score": (rows("label,predicted_class,softmax", *THREE), {}, 0.65, 0.1),
    "ids": (rows("label_id,pred_id,conf", *THREE), {}, 0.65, 0.1),
    "correct names the class": (rows("correct,predicted_category,p", *THREE), {}, 0.65, 0.1),
    "stray spellings": (rows("y,pred,conf", "a,a,0.9 x7", "A,a.,0.9 x2", "b,a,0.9 x1"), {}, 0.9, 0),
    "letters in both cases": (
        rows("y,pred,conf", "a,a,0.9 x9", "A,A,0.9 x9", "A,a,0.9 x2"),
        {},
        0.9,
        0,
    ),
    "Transformers": (rows("target,label,score", *WORDS), {}, 0.65, 0.1),
    "named by options": (rows("a,b,c", *THREE), {"label": "a", "predicted": "b"}, 0.65, 0.1),
    "beside a feature": (
        rows("secs,label,pred,confidence", *(f"0.{i}5,{row}" for i, row in enumerate(THREE))),
        {},
        0.65,
        0.1,
    ),
    "percent signs": (
        rows("label,pred,confidence", *(re.sub(r"0\.(\d)", r"\g<1>0%", row) for row in THREE)),
        {},
        0.65,
        0.1,
    ),
    "codes for the labels": (
        rows("label,pred,confidence", "0,a,0.9 x9", "1,a,0.9 x1", "2,c,0.4 x4", "1,c,0.4 x6"),
        {"codes": "0=a,1=b,2=c"},
        0.65,
        0,
    ),
    "right or wrong": (rows("correct,confidence", *GRADED), {}, 0.6, 0.1),
    "named as the label": (rows("correct,confidence", *GRADED), {"label": "correct"}, 0.6, 0.1),
    "true or false": (rows("is_correct,prob", *graded("False", "True")), {}, 0.6, 0.1),
    "yes or no": (rows("Hit,Confidence", *graded("no", "Yes")), {}, 0.6, 0.1),
    "graded free answers": (
        rows("answer,prediction,correct,confidence", *(f"Paris,It is Paris,{r}" for r in GRADED)),
        {},
        0.6,
        0.1,
    ),
    "labels and grades": (
        rows("label,correct,confidence", *(f"{i},{row}" for i, row in enumerate(GRADED))),
        {},
        0.6,
        0.1,
    ),
    "PyCaret": (rows("target,prediction_label,prediction_score", *TWO), {}, 0.8, 0),
    "two classes": (rows("label,pred,prob", *TWO), {}, 0.8, 0),
    "two classes, Transformers": (rows("truth,label,score", *TWO), {}, 0.8, 0),
    "two classes, surer of one": (
        rows("y,pred,score", "0,0,0.6 x6", "1,0,0.6 x4", "1,1,0.9 x9", "0,1,0.9 x1"),
        {},
        0.75,
        0,
    ),
    "never predicts the rare class": (rows("y,pred,score", "0,0,0.9 x9", "1,0,0.9 x1"), {}, 0.9, 0),
}


@pytest.mark.parametrize(("text", "options", "accuracy", "error"), TOP.values(), ids=TOP)
def test_a_top_1_file_is_read_as_one(read, text, options, accuracy, error):
    found = read(text, **options)
    assert isinstance(found, TopPredictions)
    assert measures(found) == pytest.approx((accuracy, error))


def mirrored(header, first, second):
    """Two classes. The model says 80% for each in turn, and is right 80% of the time."""
    lines = [f"0.8,0.2,{first} x80", f"0.8,0.2,{second} x20"]
    return rows(header, *lines, f"0.2,0.8,{second} x80", f"0.2,0.8,{first} x20")


def one_column(header, scored, other):
    lines = [f"0.8,{scored} x80", f"0.8,{other} x20", f"0.2,{other} x80", f"0.2,{scored} x20"]
    return rows(header, *lines)


ECHO = ["0.8,0.2,a,a x60", "0.8,0.2,a,b x40", "0.2,0.8,b,b x60", "0.2,0.8,b,a x40"]
HOT = ["0,1,0,0.9,0.1 x50", "1,0,1,0.9,0.1 x50", "1,0,1,0.1,0.9 x50", "0,1,0,0.1,0.9 x50"]
HIGH = [f"{i % 2},{int(i >= 15)},{0.7 + i / 1e8:.8f} x1" for i in range(1, 31)]
FULL = {
    "label is the score at another threshold": (
        rows("p,label,y", "0.3,1,1 x30", "0.3,1,0 x70", "0.1,0,1 x10", "0.1,0,0 x90"),
        0.8,
        0,
    ),
    "high scores that decide the predictions": (rows("y,pred,prob", *HIGH), 0.5, 0.2),
    "a score beside features": (
        rows("x1,x2,prediction_No,y", "-1.5,0.3,0.8,No x8", "2.5,0.4,0.8,Yes x2"),
        0.8,
        0,
    ),
    "any suffix": (mirrored("cat_pred,dog_pred,label", "cat", "dog"), 0.8, 0),
    "yes comes first": (mirrored("p_yes,p_no,label", "1", "0"), 0.8, 0),
    "the score of 0, by another name": (one_column("prob_negative,target", "0", "1"), 0.8, 0),
    "the score of False, by number": (one_column("p_0,target", "False", "True"), 0.8, 0),
    "the score of 0, with a suffix": (one_column("class0_prob,target", "0", "1"), 0.8, 0),
    "label is the prediction": (rows("prediction_a,prediction_b,label,target", *ECHO), 0.6, 0.2),
    "class is the prediction": (rows("a,b,class,actual", *ECHO), 0.6, 0.2),
    "label is the thresholded score": (
        rows("p,label,y", "0.8,1,1 x60", "0.8,1,0 x40", "0.2,0,0 x60", "0.2,0,1 x40"),
        0.6,
        0.2,
    ),
    "one-hot truth": (rows("label,true_0,true_1,prob_0,prob_1", *HOT), 0.5, 0.4),
    "one-hot truth, named as the classes": (rows("label,0,1,p0,p1", *HOT), 0.5, 0.4),
    "one-hot truth with no pattern": (rows("label,is_0,one,p0,p1", *HOT), 0.5, 0.4),
    "one-hot truth beside one score": (
        rows("label,y_0,y_1,p", *(re.sub(r",0\.\d,", ",", row) for row in HOT)),
        0.5,
        0.4,
    ),
    "a score that copies the label": (
        rows("label,score,p_1", "1,1,0.8 x8", "0,0,0.8 x2"),
        0.8,
        0,
    ),
    "one-hot predictions": (
        rows("hard_0,hard_1,p0,p1,y", "1,0,0.9,0.1,0 x8", "1,0,0.9,0.1,1 x2", "0,1,0.1,0.9,1 x10"),
        0.9,
        0,
    ),
    "R's dots": (mirrored('"very.low","very.high","obs"', '"very low"', '"very high"'), 0.8, 0),
    "R's X": (mirrored("X..50K,X.50K,obs", "<=50K", ">50K"), 0.8, 0),
    "R's negative number": (mirrored("X1,X.1,obs", "1", "-1"), 0.8, 0),
    "underscores": (mirrored("p_very_low,p_very_high,y", "Very low", "Very high"), 0.8, 0),
    "H2O": (
        rows(
            "predict,p-1,p1,label",
            *("-1,0.8,0.2,-1 x80", "-1,0.8,0.2,1 x20", "1,0.2,0.8,1 x80", "1,0.2,0.8,-1 x20"),
        ),
        0.8,
        0,
    ),
    "any prefix": (mirrored("xgb cat,xgb cow,label", "cat", "cow"), 0.8, 0),
    "the score of No": (one_column("prediction_No,target", "No", "Yes"), 0.8, 0),
    "the score of No, joined": (one_column("probNo,target", "No", "Yes"), 0.8, 0),
    "the score of False": (one_column("churn_score_False,target", "False", "True"), 0.8, 0),
    "the score of -1": (one_column("p-1,target", "-1", "1"), 0.8, 0),
    "the score of two words": (one_column("P.not.spam,target", "not spam", "spam"), 0.8, 0),
    "a no-show is a Yes": (one_column("p_no_show,target", "Yes", "No"), 0.8, 0),
    "a score beside its prediction": (
        rows("y,pred,score", "1,1,0.8 x80", "0,1,0.8 x20", "0,0,0.2 x80", "1,0,0.2 x20"),
        0.8,
        0,
    ),
    "sorted, with the low scores last": (
        rows("y,pred,score", "1,1,0.8 x4000", "0,1,0.8 x1000", "0,0,0.2 x4", "1,0,0.2 x1"),
        0.8,
        0,
    ),
}


@pytest.mark.parametrize(("text", "accuracy", "error"), FULL.values(), ids=FULL)
def test_the_data_rules_out_the_impossible(read, text, accuracy, error):
    found = read(text)
    assert isinstance(found, Predictions)
    assert measures(found) == pytest.approx((accuracy, error))


def test_renamed_classes_get_their_own_names_back(read):
    assert read(FULL["R's dots"][0]).classes == ("very low", "very high")
    assert read(FULL["H2O"][0]).classes == ("-1", "1")


def test_a_class_that_the_model_is_certain_of_is_kept(read):
    text = rows("a,b,c,label", "1,0,0,a x5", "0,0.7,0.3,b x7", "0,0.7,0.3,c x3")
    assert read(text).classes == ("a", "b", "c")


def test_one_mistake_in_many_rows_shows_the_true_classes(read):
    text = rows("a,b,label,target", "0.9,0.1,a,a x3001", "0.9,0.1,a,b x1", "0.1,0.9,b,b x3000")
    assert (~read(text).correct).sum() == 1


CHOICES = rows("Prob. car,Prob. bus,Prob. walk,Choice", "0.2,0.7,0.1,0 x7", "0.2,0.7,0.1,1 x3")


def test_codes_say_what_the_labels_mean(read):
    found = read(CHOICES, codes="0=bus, 1=Car, 2=walk")
    assert measures(found) == pytest.approx((0.7, 0))
    assert measures(read(mirrored("p0,p1,y", "ham", "spam"), codes="ham=0,spam=1"))[0] == 0.8


MODELS = rows("a0,a1,b0,b1,y", "0.8,0.2,0.4,0.6,0 x8", "0.8,0.2,0.3,0.7,1 x2")
TRUTHS = ["0.8,0.2,a,b x6", "0.8,0.2,b,a x4", "0.2,0.8,b,a x6"]
SHARES = rows("car,bus,walk,y", "0.2,0.7,0.1,0 x70", "0.2,0.7,0.1,1 x20", "0.2,0.7,0.1,2 x10")
SHIFTED = ["1,0,0.9 x27", "2,1,0.9 x27", "3,2,0.9 x27", "2,2,0.9 x9"]
RANKED = [("0,0", 30), ("1,1", 30), ("2,2", 30), ("0,1", 10)]
RISKS = ["0.8,1 x80", "0.8,0 x20", "0.2,0 x80", "0.2,1 x20"]
FEW = ["0.8,0.2,1 x4", "0.8,0.2,0 x1"]
# The file; the options that settle it, each of which its refusal must name; accuracy and ECE.
DOUBTFUL = {
    "codes in another order": (SHARES, {"codes": "0=bus,1=car,2=walk"}, 0.7, 0),
    "codes that do count the columns": (SHARES, {"first_label": 0}, 0.2, 0.5),
    "two models": (MODELS, {"columns": "a*"}, 0.8, 0),
    "two risks": (
        rows("risk,risk_new,y", "0.2,0.4,0 x8", "0.2,0.4,1 x2"),
        {"columns": "risk"},
        0.8,
        0,
    ),
    "two truths": (rows("a,b,label,target", *TRUTHS), {"label": "label"}, 0.75, 0.05),
    "the truth has any name": (rows("a,b,label,kind", *ECHO), {"label": "kind"}, 0.6, 0.2),
    "never wrong": (
        rows("p,label,died", "0.3,1,1 x9", "0.3,1,0 x9", "0.1,0,1 x9", "0.1,0,0 x9"),
        {"label": "died"},
        0.5,
        0.3,
    ),
    "really never wrong": (rows("a,b,y", "0.8,0.2,a x99", "0.2,0.8,b x99"), {"label": "y"}, 1, 0.2),
    "only a copy": (rows("label,t0,t1", "0,1,0 x5", "1,0,1 x5"), {"label": "label"}, 1, 0),
    "a risk beside its grade": (
        rows("died,risk,correct", "0,0.1,1 x9", "1,0.1,0 x1"),
        {"label": "died", "positive": "1"},
        0.9,
        0,
    ),
    "a grade beside a low confidence": (
        rows("score,correct", "0.1,1 x9", "0.1,0 x1"),
        {"correct": "correct"},
        0.9,
        0.8,
    ),
    "a few grades beside two classes": (
        rows("p0,p1,correct", *FEW),
        {"correct": "correct"},
        0.8,
        0,
    ),
    "a few classes called correct": (rows("p0,p1,correct", *FEW), {"label": "correct"}, 0.2, 0.6),
    "two predictions": (
        rows("label,pred_a,pred_b,conf", *(f"{r[0]},{i % 3},{r[2:]}" for i, r in enumerate(THREE))),
        {"predicted": "pred_b"},
        0.65,
        0.1,
    ),
    "lower for its class": (one_column("score,y", "0", "1"), {"positive": "0"}, 0.8, 0),
    "never below a half": (rows("y,guessed,score", *TWO), {"predicted": "guessed"}, 0.8, 0),
    "the confidence in a class": (rows("label,confidence", *GRADED), {"positive": "1"}, 0.7, 0),
    "the confidence in a grade": (
        rows("label,confidence", *GRADED),
        {"correct": "label"},
        0.6,
        0.1,
    ),
    "counted differently": (rows("y,pred,conf", *SHIFTED), {"predicted": "pred"}, 0.1, 0.8),
    "three spellings of a number": (
        rows("y,pred,conf", "250,250,0.9 x6", "250.0,250.0,0.9 x2", "250.0,250.00,0.9 x2"),
        {"predicted": "pred"},
        0.8,
        0.1,
    ),
    "leading zeros": (
        rows("y,pred,conf", "042,042,0.9 x8", "42,042,0.9 x2"),
        {"predicted": "pred"},
        0.8,
        0.1,
    ),
    "ranked, beside an unknown name": (
        rows("y,best,p1,p2,p3", *(f"{r},0.9,0.06,0.04 x{n}" for r, n in RANKED)),
        {"columns": "p1", "predicted": "best"},
        0.9,
        0,
    ),
    "a body's weight": (
        rows("p,y,weight", "0.1,0,70 x9", "0.1,1,90 x1"),
        {"weight": "none"},
        0.9,
        0,
    ),
    "a feature that is named like a score": (
        rows("y,credit_score,model", *(f"{row[4]},0.5,{row[:3]} {row[6:]}" for row in RISKS)),
        {"columns": "model"},
        0.8,
        0,
    ),
    "counts": (rows("p,y,n", "0.1,0,90 x1", "0.1,1,10 x1"), {"count": "n"}, 0.9, 0),
}


@pytest.mark.parametrize(("text", "options", "accuracy", "error"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_doubt_is_refused_and_its_advice_gives_the_right_result(
    read, text, options, accuracy, error
):
    with pytest.raises(ValueError, match="--") as refusal:
        read(text)
    assert all(f"--{option.replace('_', '-')}" in str(refusal.value) for option in options)
    assert measures(read(text, **options)) == pytest.approx((accuracy, error))


SETTLED = {
    "grades beside two classes": rows(
        "p0,p1,correct", *(f"{p},{g}" for p in ("0.8,0.2", "0.2,0.8") for g in ("1 x80", "0 x20"))
    ),
    "classes called correct": mirrored("p0,p1,correct", "0", "1"),
    "predictions beside classes called correct": rows("correct,pred,conf", *TWO),
    "predictions that stray from the threshold": rows(
        "y,pred,prob", "1,1,0.8 x80", "0,1,0.8 x19", "0,0,0.8 x1", "0,0,0.2 x80", "1,0,0.2 x20"
    ),
    "a common event": rows("p,y", "0.8,1 x80", "0.8,0 x20"),
    "names beside their codes": mirrored("a,b,label,target", "a,1", "b,0"),
    "one number in two columns' spellings": rows("y,pred,conf", "2,2.0,0.8 x8", "3,2.0,0.8 x2"),
    "a score beside a feature": rows("age,risk,y", "0.35,0.2,0 x8", "0.75,0.2,1 x2"),
    "outcome columns": rows(
        "prob1,prob1_outcome,prob2,prob2_outcome", "0.8,1,0.2,0 x80", "0.8,0,0.2,1 x20"
    ),
    "outcome columns in another order": rows(
        "is_cow,is_cat,p_cat,p_cow", "False,True,0.8,0.2 x80", "True,False,0.8,0.2 x20"
    ),
    "per cent in the header": rows("risk_pct,y", "20,0 x8", "20,1 x2"),
    "logits in the header": rows("logit_0,logit_1,y", "-2.5,-1.1137,1 x8", "-2.5,-1.1137,0 x2"),
    "just over 1": rows("p0,p1,y", "1.00001,0.00001,0 x5", "0.6,0.4,0 x3", "0.6,0.4,1 x2"),
}


@pytest.mark.parametrize("text", SETTLED.values(), ids=SETTLED)
def test_the_data_settle_a_doubt_where_they_can(read, text):
    assert measures(read(text)) == pytest.approx((0.8, 0), abs=1e-4)


REFUSED = {
    "two truths": (rows("a,b,actual,target", *TRUTHS), {}, "'actual', 'target'.*--label"),
    "a gap in the real truth": (
        rows("a,b,label,target", *ECHO, "0.8,0.2,a, x1"),
        {},
        "line 202: the label is missing",
    ),
    "no prediction": (rows("y,pred,conf", *THREE, "1,,0.5 x1"), {}, "line 202: the prediction"),
    "half right": (rows("correct,conf", *GRADED, "?,0.5 x1"), {}, "line 202: .*'\\?'"),
    "confidence over 1": (rows("correct,conf", "1,90 x2", "0,60 x1"), {}, "line 2.*--percent"),
    "names against codes": (rows("y,pred,conf", "a,0,0.9 x2", "b,1,0.8 x2"), {}, "--codes"),
    "a slip among two classes": (
        rows("y,pred,prob", "1,1,0.8 x8", "0,0,0.2 x8", "11,1,0.8 x1"),
        {},
        "line 18: .*third class",
    ),
    "confidence alone": (rows("y,confidence", "0,0.8 x2", "1,0.9 x2"), {}, "--predicted"),
    "a negated class": (one_column("p_not_spam,y", "ham", "spam"), {}, "--positive"),
    "a blood group with no column": (mirrored("A+,B+,y", "A-", "B+"), {}, "'A-' is none of"),
    "a code with no meaning": (CHOICES, {"codes": "0=bus"}, "line 9: .*no meaning in --codes"),
    "codes with no meanings": (CHOICES, {"codes": "bus,car"}, "--codes must"),
    "by the label": (CHOICES, {"by": "choice"}, "--by names the label"),
}


@pytest.mark.parametrize(("text", "options", "message"), REFUSED.values(), ids=REFUSED)
def test_what_the_data_cannot_settle_is_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


@pytest.mark.parametrize("form", ["by case", "by alternative", "panel", "repeated label"])
def test_the_recipe_for_a_long_file_gives_the_wide_one(read, simulate, tmp_path, monkeypatch, form):
    true, modes = simulate(60), ["bus", "car", "walk"]
    long = pd.DataFrame(
        {
            "id": np.repeat(range(60), 3),
            "alternative": modes * 60,
            "p": true.probs.ravel(),
            "chosen": np.eye(3, dtype=int)[true.labels].ravel(),
        }
    )
    if form == "by alternative":
        long = long.sort_values("alternative")
    elif form == "panel":
        long = long.assign(task=long["id"] % 4, id=long["id"] // 4)
    elif form == "repeated label":
        long["chosen"] = np.repeat(np.array(modes)[true.labels], 3)
    text = long.to_csv(index=False)
    with pytest.raises(ValueError, match="pivot") as refusal:
        read(text, group="id", label="chosen")

    monkeypatch.chdir(tmp_path)
    recipe = re.search(r"d\.pivot.*'wide.csv'\)", str(refusal.value))[0]
    eval(recipe, {"d": pd.read_csv(io.StringIO(text))})
    found = read((tmp_path / "wide.csv").read_text())
    assert_allclose(found.probs, true.probs)
    assert_array_equal(found.labels, true.labels)


@pytest.mark.parametrize("closed", [False, True])
def test_a_long_file_of_logits_is_refused_with_a_recipe_that_works(
    read, simulate, tmp_path, monkeypatch, closed
):
    true = simulate(60)
    long = pd.DataFrame(
        {
            "id": np.repeat(range(60), 3),
            "alternative": ["bus", "car", "walk"] * 60,
            "logit": np.log(true.probs).ravel() + np.repeat(np.linspace(0, 3, 60), 3),
            "label": np.eye(3, dtype=int)[true.labels].ravel(),
        }
    )
    expected = true.probs.copy()
    if closed:  # the first case lacks an alternative
        missing = (true.labels[0] + 1) % 3
        long, expected[0, missing] = long.drop(missing), 0
    text = long.to_csv(index=False)
    with pytest.raises(ValueError, match="pivot") as refusal:
        read(text, logits=True)

    monkeypatch.chdir(tmp_path)
    eval(re.search(r"d\.pivot.*'wide.csv'\)", str(refusal.value))[0], {"d": long})
    found = read((tmp_path / "wide.csv").read_text(), logits=True)
    assert_allclose(found.probs, expected / expected.sum(axis=1, keepdims=True))
    assert_array_equal(found.labels, true.labels)

    assert len(read(text, logits=True, positive="1").labels) == len(long)
    long["label"] = np.random.default_rng(0).permutation(long["label"])
    assert len(read(long.to_csv(index=False), logits=True).labels) == len(long)


@pytest.mark.parametrize("form", ["by case", "by alternative", "unnamed", "ragged", "logits"])
def test_a_long_file_with_no_id_is_refused(read, simulate, form):
    true = simulate(80, 10)
    chosen = np.eye(10, dtype=int)[true.labels].ravel()
    long = pd.DataFrame(
        {"alternative": list("abcdefghij") * 80, "p": true.probs.ravel(), "label": chosen}
    )
    if form == "by alternative":
        long = long.sort_values("alternative", kind="stable")
    elif form == "unnamed":
        long = long[["p", "label"]]
    elif form == "ragged":
        long = long[(long["p"] > 0.02) | (long["label"] == 1)].copy()
        long["p"] /= long.groupby(long.index // 10)["p"].transform("sum")
    elif form == "logits":
        long["p"] = true.logits.ravel()
    with pytest.raises(ValueError, match="one alternative"):
        read(long.to_csv(index=False), logits=form == "logits")


def test_separate_predictions_are_not_taken_for_a_long_file(read):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        risk = rng.beta(1, 1 + seed % 5, 300)
        table = {
            "site": rng.integers(2 + seed % 4, size=300),
            "p": risk,
            "y": rng.binomial(1, risk),
        }
        assert len(read(pd.DataFrame(table).to_csv(index=False)).labels) == 300


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize(("guess", "score"), [("class_", "prob_"), ("pred", "score"), ("top", "p")])
@pytest.mark.parametrize("start", [0, 1])
def test_ranked_scores_are_read_as_a_top_1_file(read, simulate, classes, guess, score, start):
    true = simulate(200, classes)
    table = {"label": true.labels}
    for rank, chosen in enumerate(np.argsort(-true.probs).T, start):
        table |= {f"{guess}{rank}": chosen, f"{score}{rank}": true.probs[range(200), chosen]}
    text = pd.DataFrame(table).to_csv(index=False)
    found = read(text)
    assert_allclose(found.confidence, true.probs.max(axis=1))
    assert_array_equal(found.correct, true.probs.argmax(axis=1) == true.labels)


@pytest.mark.parametrize(
    "lines",
    [
        ("p0,p1,label", "0.9,0.1,0 x18", "0.9,0.1,1 x2", "0.8,0.2,0 x16", "0.8,0.2,1 x4"),
        ("p0,p1,p2,label", "0.5,0.3,0.2,0 x25", "0.5,0.3,0.2,1 x15", "0.5,0.3,0.2,2 x10"),
        ("p0,p1,label", "0.9,0.1,0 x10", "0.9,0.1,1 x10", "0.8,0.2,0 x8", "0.8,0.2,1 x12"),
    ],
    ids=["a rare event", "the class shares alone", "an event that it thinks is rare"],
)
def test_a_model_that_never_changes_its_order_is_not_called_ranked(read, lines):
    assert isinstance(read(rows(*lines)), Predictions)


def test_groups_of_ten_rows_at_ten_percent_are_no_long_file(read):
    text = rows("patient,p,y", *(f"{i},0.1,{i % 2} x10" for i in range(6)))
    assert read(text, group="patient").probs.shape == (60, 2)


def test_an_option_that_does_not_apply_is_noted(read):
    assert "--positive does not apply" in " ".join(read(CHOICES, positive="bus").notes)


def test_subgroups_keep_their_names(read):
    text = rows(
        "site,p,y", "10,0.2,0 x1", "9,0.6,1 x1", "1.10,0.3,0 x1", "1.1,0.4,1 x1", ",0.7,0 x1"
    )
    by = read(text, by="Site").by
    assert by.column == "site"
    assert [by.names[i] for i in by.index] == ["10", "9", "1.10", "1.1", "(missing)"]
    assert by.names[-2:] == ("9", "10")


def test_subgroups_that_differ_in_spelling_stay_apart(read):
    text = rows("site,p,y", "01,0.2,0 x2", "1,0.6,1 x2", "1.0,0.6,0 x1")
    assert sorted(read(text, by="site").by.names) == ["01", "1", "1.0"]
    assert len(set(read(text, group="site").groups)) == 2


def test_sigmoids_are_to_be_divided_by_their_sum(read, simulate):
    true = simulate(100)
    frame = pd.DataFrame(true.probs * 1.08).clip(upper=1)
    with pytest.raises(ValueError, match="divide every row by its sum") as refusal:
        read(frame.assign(label=true.labels).to_csv(index=False))
    assert "--logits" not in str(refusal.value)
    with pytest.raises(ValueError, match="not logits"):
        read(frame.assign(label=true.labels).to_csv(index=False), logits=True)
    divided = frame.div(frame.sum(axis=1), axis=0)
    assert_allclose(read(divided.assign(label=true.labels).to_csv(index=False)).probs, divided)


@pytest.mark.parametrize("shift", [-1, 1])
def test_a_pipelines_label_and_score_are_not_taken_for_the_truth_and_a_risk(read, shift):
    rng = np.random.default_rng(0)
    risk = 1 / (1 + np.exp(rng.normal(shift, 1.6, 300)))
    truth, guess = rng.binomial(1, risk), 1 * (risk > 0.5)
    text = pd.DataFrame({"is_spam": truth, "Label": guess, "Score": np.maximum(risk, 1 - risk)})
    with pytest.raises(ValueError, match=r"--predicted.*--label"):
        read(text.to_csv())
    found = read(text.to_csv(), label="is_spam", predicted="Label")
    assert_array_equal(found.correct, truth == guess)


@pytest.mark.parametrize("name", ["case_wts", "svywt", "WTMEC2YR", "IPCW", "w"])
def test_weights_are_asked_about_under_their_usual_names(read, name):
    with pytest.raises(ValueError, match="--weight"):
        read(rows(f"risk,label,{name}", "0.1,1,1 x10", "0.1,0,9 x10"))


def test_a_cell_that_holds_a_list_is_left_out_or_named(read):
    frame = pd.DataFrame({"label": [0, 1], "p": [0.2, 0.7], "vector": [[0.8, 0.2], [0.3, 0.7]]})
    assert read(frame.to_parquet()).correct.all()
    with pytest.raises(ValueError, match="a column of its own"):
        read(frame.to_parquet(), columns="vector")


def test_weights_and_counts_are_read(read):
    text = rows("risk,label,sample_weight", "0.1,1,1 x100", "0.1,0,9 x100")
    with pytest.raises(ValueError, match="--weight 'sample_weight'"):
        read(text)
    found = read(text, weight="sample_weight")
    assert np.average(found.labels, weights=found.weights) == pytest.approx(0.1)
    counted = read(text, count="sample_weight")
    assert (len(counted.labels), counted.labels.mean(), counted.counted) == (1000, 0.1, True)
    for cell, option, message in [
        ("-1", "weight", "line 2.*not a weight"),
        ("", "weight", "line 2.*missing"),
        ("1.5", "count", "line 2.*use --weight"),
        ("1e12", "count", "over the limit"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(f"p,y,w\n0.1,0,{cell}\n0.3,1,2\n", **{option: "w"})


@pytest.mark.parametrize("options", [{}, {"label": "prob1_outcome"}, {"label": "prob2_outcome"}])
def test_published_forecasts_read_as_they_stand(read, test_data, options):
    nba = read((test_data / "forecasts" / "nba_games.csv").read_bytes(), **options)
    assert ece(nba.probs, nba.labels) == pytest.approx(0.0342, abs=5e-5)
    cup = read((test_data / "forecasts" / "world_cup_matches_men.csv").read_bytes(), **options)
    assert cup.correct.mean() == pytest.approx(0.602, abs=5e-4)
