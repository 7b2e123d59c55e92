import gzip
import io
import itertools
import os
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from cpc.report._reader import ReadOptions, _parse, read_files

PROBS = np.array([[0.7, 0.2, 0.1], [0.15, 0.8, 0.05], [0.25, 0.25, 0.5], [0.05, 0.2, 0.75]])
LABELS = [0, 1, 0, 2]
NAMES = ["cat", "dog", "cat", "bird"]
CLEAN = """cat,dog,bird,label
0.7,0.2,0.1,cat
0.15,0.8,0.05,dog
0.25,0.25,0.5,cat
0.05,0.2,0.75,bird
"""
HEADER, BODY = CLEAN.split("\n", 1)


def table(columns=("cat", "dog", "bird"), labels=NAMES, values=PROBS, label="label", **more):
    frame = pd.DataFrame(values, columns=columns).assign(**{label: labels}, **more)
    return frame.to_csv(index=False)


def savetxt(**options):
    text = io.StringIO()
    np.savetxt(text, np.column_stack([PROBS, LABELS]), **options)
    return text.getvalue()


def prefixed(header, cells):
    return header + "".join(f"{c},{row}\n" for c, row in zip(cells, BODY.split(), strict=True))


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "gzipped UTF-16": gzip.compress(CLEAN.encode("utf-16")),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": '"'
    + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "windows-1252": CLEAN.replace("cat", "château").encode("cp1252"),
    "windows-1251": CLEAN.replace("cat", "кошка").encode("cp1251"),
    "decomposed accent": CLEAN.replace("cat", "caté", 2).replace(",cat\n", ",cate\u0301\n"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "no final line end": CLEAN.rstrip(),
    "title": "Predictions by class, May 2025\n\n" + CLEAN,
    "export details": "sep=,\nTarget,species,,\nRows,4,,\n" + CLEAN,
    "repeated header": CLEAN.replace("dog\n", f"dog\n{HEADER}\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "pandas index": prefixed(f",{HEADER}\n", [0, 1, 2, 3]),
    "pandas index, saved twice": prefixed(f"Unnamed: 0,{HEADER}\n", [7, 0, 1, 3]),
    "R write.csv": prefixed(f'"",{HEADER}\n', ['"1"', '"2"', '"3"', '"4"']),
    "R write.table": prefixed(f"{HEADER}\n", ['"1"', '"2"', '"3"', '"4"']).replace(",", " "),
    "id": prefixed(f"id,{HEADER}\n", [1, 0, 0, 1]),
    "unknown whole numbers": table(age=[31, 0, 64, 18]),
    "unknown fractions": table(brightness=[0.4, 0.3, 0.9, 0.6]),
    "prediction and confidence": table(pred=NAMES, confidence=PROBS.max(axis=1)),
    "features": table(labels=LABELS, x1=[-2.5, 0.1, 3.2, 0.4], x2=[0.3, 1.5, -0.2, 9.1]),
    "prefixed twice": table([f"p_class_{i}" for i in range(3)], [f"class_{i}" for i in LABELS]),
    "free text": table(comment=["a, b", 'said "no"', "two\nlines", ""]),
    "stray spaces and case": CLEAN.replace(",", " , ")
    .replace("label", "LABEL")
    .replace("dog\n", "Dog\n"),
    "percent signs": table(values=[[f"{100 * p:g} %" for p in row] for row in PROBS]),
    "percentages": table(values=PROBS * 100),
    "percent in the header": table(["cat (%)", "dog (%)", "bird (%)"], values=PROBS * 100),
    "prefixed names": table(["p_cat", "p_dog", "p_bird"]),
    "tidymodels": table(
        [".pred_cat", ".pred_dog", ".pred_bird"], label="truth", **{".pred_class": NAMES}
    ),
    "bracketed names": table(["P(cat)", "P(dog)", "P(bird)"]),
    "synonym": table(label="y_true"),
    "a class named Y": table(["X", "Y", "Z"], ["X", "Y", "X", "Z"], label="target"),
    "classes named like other columns": table(["id", "loss", "pred"], ["id", "loss", "id", "pred"]),
    "classes that differ in case": table(["a", "A", "b"], ["a", "A", "a", "B"]),
    "positions": table(labels=LABELS),
    "positions from 1": table(labels=[1, 2, 1, 3]),
    "positions as floats": table(labels=[0.0, 1.0, 0.0, 2.0]),
    "numbered": table([0, 1, 2], LABELS),
    "numbered from 0, labelled from 1": table(["p0", "p1", "p2"], [1, 2, 1, 3]),
    "numbered from 1, labelled from 0": table(["V1", "V2", "V3"], LABELS),
    "numbered out of order": table(["p2", "p0", "p1"], LABELS, PROBS[:, [2, 0, 1]]),
    "numbers as names": table([3, 5, 70], [3, 5, 3, 70]),
    "numpy.savetxt": savetxt(header="p0 p1 p2 label"),
    "numpy.savetxt with commas": savetxt(header="p0,p1,p2,label", delimiter=","),
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_files_as_people_save_them_read_like_a_clean_one(read, content):
    found = read(content)
    assert_allclose(found.probs, PROBS, atol=1e-15)
    assert_array_equal(found.labels, LABELS)


def test_it_says_how_it_read_the_file(read):
    text = "Titel\n" + table(["é", "b", "c"], [1, 2, 1, 3], id=[5, 5, 6, 7], note="x")
    found = read(text.replace(",", ";").encode("cp1252"))
    notes = " ".join(found.notes)
    for fact in (
        "WINDOWS-1252",
        "semicolons",
        "header is line 2",
        "from 1",
        "'id', 'note'",
        "--group",
    ):
        assert fact in notes
    assert found.classes == ("é", "b", "c")


def with_classes(classes, copies):
    return table(classes, [classes[i] for i in LABELS] * copies, np.tile(PROBS, (copies, 1)))


WESTERN = [
    "château,b,c",
    "niño,año,sí",
    "Käse,Öl,süß",
    "não,maçã,pão",
    "små,blå,rød",
    "à côté,5 €,c\u2019est",
]
WESTERN += ["ÉLEVÉ,É,moyen", "£5,€5,x"]
WORLD = ["кошка,собака,птица", "猫,犬,鳥", "γάτα,σκύλος,πουλί", "żółw,koń,pies", "😀,👍,≤5"]
WORLD += ["<b>猫</b>,catкот,c"]


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    ("classes", "encoding"),
    [
        *itertools.product(WESTERN, ["cp1252", "utf-8"]),
        *itertools.product(WORLD, ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    ],
)
def test_class_names_survive_their_encoding(read, classes, encoding, copies):
    found = read(with_classes(classes.split(","), copies).encode(encoding))
    assert ",".join(found.classes) == classes


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_on_the_last_line_is_seen(read, encoding):
    found = read(
        ("p,label\n" + "0.25,tea\n" * 40_000 + "0.75,café\n").encode(encoding), positive="café"
    )
    assert found.classes == ("tea", "café")


@pytest.mark.parametrize(
    ("classes", "encoding"), [(WORLD[0], "cp1251"), (WORLD[1], "shift_jis"), (WORLD[3], "cp1250")]
)
def test_another_code_page_changes_no_figure_and_can_be_named(read, classes, encoding):
    content = with_classes(classes.split(","), 10).encode(encoding)
    assert read(content).labels.tolist() == LABELS * 10
    assert ",".join(read(content, encoding=encoding).classes) == classes


@pytest.mark.parametrize("name", ["answers.jsonl", "ANSWERS.JSONL.gz", "answers.json"])
def test_the_recipe_for_another_format_works(read, tmp_path, monkeypatch, name):
    frame = pd.read_csv(io.StringIO(CLEAN))
    frame.to_json(tmp_path / name, orient="records", lines="jsonl" in name.lower())
    with pytest.raises(ValueError, match="this is JSON") as refusal:
        read((tmp_path / name).read_bytes(), name)
    monkeypatch.chdir(tmp_path)
    eval(re.search(r"pandas\..*\)", str(refusal.value))[0], {"pandas": pd})
    assert_allclose(read((tmp_path / "predictions.csv").read_bytes()).probs, PROBS)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /dev/fd")
def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(CLEAN.encode()))
    os.close(writing)
    (found,) = read_files([Path(f"/dev/fd/{reading}")], ReadOptions(), second_logits=False)
    assert_allclose(found.probs, PROBS)
    os.close(reading)


def test_ten_is_not_sorted_before_two(read):
    order = sorted(range(12), key=str)
    found = read(table([f"p{i}" for i in order], range(12), np.eye(12)[:, order]))
    assert_array_equal(found.probs, np.eye(12))
    assert_array_equal(found.labels, range(12))


@pytest.mark.parametrize("digits", [2, 3])
@pytest.mark.parametrize("classes", [3, 10, 200])
def test_rounding_is_accepted_and_does_not_inflate_confidence(read, simulate, digits, classes):
    true = simulate(200, classes, spread=3)
    found = read(table(range(classes), true.labels, true.probs.round(digits)))
    assert_allclose(found.probs.sum(axis=1), 1, atol=1e-6)
    assert found.probs.max(axis=1).mean() == pytest.approx(true.probs.max(axis=1).mean(), abs=0.002)


def test_rows_that_sum_to_one_are_not_pushed_over_a_bin_edge(read):
    assert 0.7 + 0.2 + 0.1 != 1
    assert read(CLEAN).probs[0, 0] == 0.7


def test_logits_ignore_an_id_and_allow_a_masked_class(read):
    logits = np.log(PROBS) * 3
    logits[0, 2] = -np.inf
    found = read(table(values=logits, image_id=[10, 4, 7, 9]), logits=True)
    assert_allclose(found.probs, softmax(logits, axis=1))


def test_an_extra_column_is_not_taken_for_logits(read, simulate):
    true = simulate(200)
    names = np.array(["cat", "dog", "bird"])[true.labels]
    text = table(labels=names, values=true.logits, age=np.linspace(0.5, 9.5, 200))
    with pytest.raises(ValueError, match=r"no row is labelled 'age'.*--columns"):
        read(text, logits=True)
    assert_allclose(read(text, logits=True, columns="cat,dog,bird").probs, true.probs)
    numbered = table(["z0", "z1", "z2"], true.labels, true.logits, age=np.linspace(0.5, 9.5, 200))
    assert_allclose(read(numbered, logits=True).probs, true.probs)


@pytest.mark.parametrize(
    ("column", "negative", "positive", "options"),
    [
        ("prob", 0, 1, {}),
        ("y_pred", 0.0, 1.0, {}),
        ("score", -1, 1, {}),
        ("risk", 1, 2, {}),
        ("anything", False, True, {}),
        ("p", "No", "YES", {}),
        ("p_spam", "ham", "spam", {}),
        ("p0", 1, 0, {}),
        ("prob", "spam", "ham", {"positive": "Ham"}),
        ("prob", 1, 0, {"positive": "0"}),
    ],
)
def test_one_column_is_the_positive_class(read, column, negative, positive, options):
    labels = [positive, negative, negative, positive]
    found = read(table([column], labels, [0.95, 0.3, 0.55, 0.15], id=[1, 2, 3, 4]), **options)
    assert found.probs.tolist() == [[0.05, 0.95], [0.7, 0.3], [0.45, 0.55], [0.85, 0.15]]
    assert found.labels.tolist() == [1, 0, 0, 1]


def test_two_numbered_columns_fit_labels_that_have_an_order(read):
    assert read("p0,p1,label\n0.2,0.8,True\n0.9,0.1,False\n").labels.tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"line 2: the label 'spam' is a name.*--codes"):
        read("p0,p1,label\n0.2,0.8,spam\n0.9,0.1,ham\n")


def test_one_column_of_log_odds(read):
    found = read("logit,label\n2.5,1\n-1,0\ninf,1\n-inf,0\n", logits=True)
    assert_allclose(found.probs[:, 1], expit([2.5, -1, np.inf, -np.inf]))


@pytest.mark.parametrize(
    ("content", "option", "settled", "labels"),
    [
        (table(labels=[1, 2, 1, 2]), "--first-label", {"first_label": 1}, [0, 1, 0, 1]),
        (table([3, 5, 1], [1, 2, 1, 3]), "--first-label", {"first_label": 1}, [0, 1, 0, 2]),
        (
            table(["p0", "p1", "p2"], [1, 2] * 20, np.tile(PROBS[:2], (20, 1))),
            "--first-label",
            {"first_label": 1},
            [0, 1] * 20,
        ),
        (table(label="species"), "--label", {"label": "Species"}, LABELS),
        (table(label="target", actual=NAMES[::-1]), "--label", {"label": "target"}, LABELS),
        (savetxt(), "--label last", {"label": "last"}, LABELS),
        ("prob,label\n0.2,ham\n0.9,spam\n", "--positive", {"positive": "spam"}, [0, 1]),
        ("p1,label\n0.2,1\n0.9,2\n", "--positive", {"positive": "1"}, [1, 0]),
        ("risk,label\n20,0\n90,1\n", "--percent", {"percent": True}, [0, 1]),
        ("prob,score,label\n0.2,0.1,0\n0.9,0.7,1\n", "--columns", {"columns": "prob"}, [0, 1]),
        ("confidence,label\n0.8,0\n0.9,1\n", "--positive", {"positive": "1"}, [0, 1]),
        (table(values=np.log(PROBS)), "--logits", {"logits": True}, LABELS),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, option, settled, labels):
    with pytest.raises(ValueError, match=option):
        read(content)
    assert read(content, **settled).labels.tolist() == labels


REFUSED = {
    "NaN": (CLEAN.replace("0.8", "NaN"), r"line 3, column 'dog': nan is not a probability"),
    "NaN after blank rows": ("T\n\n" + CLEAN.replace("\n0.15,0.8", "\n\n0.15,nan"), r"line 6, "),
    "NaN after a cell of two lines": (
        table(note=["a\nb", "", "", ""]).replace("0.8", "nan"),
        "line 4, ",
    ),
    "NaN in a class that never occurs": (
        "a,b,c,label\n0.4,0.6,0,a\n0.3,0.7,nan,b\n1,0,0,a\n",
        "line 3, ",
    ),
    "empty cell": (CLEAN.replace("0.8", ""), r"line 3, column 'dog': the value is missing"),
    "text": (CLEAN.replace("0.8", "#DIV/0!"), r"line 3.*'#DIV/0!' is not a number"),
    "wrong sum": (CLEAN.replace("0.8", "0.7"), r"line 3: the probabilities sum to 0.9,"),
    "missing class": (table(["cat", "dog"], values=PROBS[:, :2]), r"line 2: .*if one is missing"),
    "unknown label": (CLEAN.replace("dog\n", "wolf\n"), r"line 3: the label 'wolf' is none of"),
    "missing label": (CLEAN.replace("dog\n", "\n"), r"line 3: the label is missing"),
    "label too large": (table(labels=[0, 1, 0, 3]), r"line 5: the label '3'.*0 to 2"),
    "negative label": (table(labels=[0, -100, 0, 2]), r"line 3: the label '-100'"),
    "fractional label": (table(labels=[0, 1.5, 0, 2]), r"line 3: the label '1.5'"),
    "third class": ("p,label\n0.1,0\n0.2,0\n0.9,1\n0.8,1\n0.5,2\n", r"line 6: .*third class"),
    "cut within a row": (CLEAN[:-12], r"line 5 has 2 values.*cut off"),
    "cut within a label": (CLEAN[:-3], r"line 5: the label 'bi'.*cut off"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], r"cut off"),
    "cut UTF-16": (CLEAN.encode("utf-16")[:-1], r"cut off"),
    "short row": (CLEAN.replace("0.8,", ""), r"line 3 has 3 values.*Complete"),
    "bare decimal commas": (
        "label,p\n1,0,7\n0,0,2\n1,0,9\n",
        r"line 2 has 3 values.*decimal comma",
    ),
    "open quote": (
        table(note=["a", "b", "c", "d"]).replace(",b\n", ',"b\n'),
        r"line 3 opens a quote",
    ),
    "header sorted into the rows": (BODY + CLEAN, r"line 1 looks like a row"),
    "twin classes": (CLEAN.replace("dog", "cat"), r"more than one class is named 'cat'"),
    "too many classes": ("p," * 150_000 + "label\n", r"150,000 classes are over the limit"),
    "empty": ("", r"empty"),
    "header alone": (HEADER, r"no rows"),
    "one row": (CLEAN[:35], r"only one row"),
    "binary": (bytes(range(256)) * 4, r"neither text nor"),
    "a NUL in a number": (CLEAN.replace("0.8", "0.8\0 1"), r"line 3, column 'dog'"),
    "Parquet": (b"PAR1\x15", r"Parquet file is cut off"),
    "pickle": (b"\x80\x04\x95", r"pickle"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_broken_file_is_refused_with_its_line(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"logits": True}, "probabilities, not logits"),
        (CLEAN, {"label": "kind"}, "--label names 'kind'.*'cat', 'dog'"),
        (CLEAN, {"group": "ward"}, "--group names 'ward'"),
        (CLEAN, {"group": "label"}, "--group names the label column"),
        (CLEAN, {"columns": "cat,fox"}, "--columns names 'fox'"),
        (CLEAN, {"encoding": "klingon"}, "not a text encoding"),
        (CLEAN.replace("cat", "é").encode("cp1252"), {"encoding": "utf-8"}, "line 1"),
        (table(ward=["a", "", "b", "b"]), {"group": "ward"}, "line 3: the group is missing"),
        (table(ward="a"), {"group": "ward"}, "at least two groups"),
        ("p,label\n0.2,a\n0.9,b\n", {"positive": "c"}, "--positive names 'c'"),
    ],
)
def test_a_wrong_option_is_refused(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_groups_are_the_same_however_they_are_written(read):
    assert read(table(ward=["7", "7.0", " 8", "8"]), group="ward").groups.tolist() == [0, 0, 1, 1]


def test_reading_stops_at_the_limit_and_not_at_the_end(read, monkeypatch):
    monkeypatch.setattr(_parse, "MAX_VALUES", 30_000)
    with pytest.raises(ValueError, match=r"over the limit.*Reliability"):
        read(CLEAN + BODY * 10_000 + "a broken line that is never reached\n")


def test_endless_lines_and_blanks_are_refused(read, monkeypatch):
    with pytest.raises(ValueError, match="line 6 is over the limit"):
        read(gzip.compress((CLEAN + "0" * (_parse.MAX_LINE + 1)).encode(), 1))
    monkeypatch.setattr(_parse, "MAX_ROWS", 100)
    with pytest.raises(ValueError, match="over the limit"):
        read(CLEAN + "\n" * 1000)


def test_a_table_over_the_row_limit_is_refused_without_being_held(read):
    million = gzip.compress(b"0.5,0.5,1\n" * 1_000_000, 1)
    content = gzip.compress(b"p0,p1,label\n0.5,0.5,0\n") + million * 20
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="over the limit of 20,000,000 rows"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
