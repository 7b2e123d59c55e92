import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from cpc.report._reader import ReadOptions, read_files


@pytest.fixture
def both(tmp_path):
    def read(first, second, index=False, **options):
        paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
        for frame, path in zip((first, second), paths, strict=True):
            frame.to_csv(path, index=index)
        return read_files(paths, ReadOptions(**options), second_logits=False)

    return read


@pytest.fixture
def frame(simulate):
    true = simulate(60)
    return pd.DataFrame(true.probs, columns=list("abc")).assign(label=true.labels)


def by_label(frame, seed):
    return frame.sample(frac=1, random_state=seed).sort_values("label", kind="stable")


KEYS = {
    "filename": {"filename": [f"img{i}.png" for i in range(60)]},
    "patient": {"patient": np.arange(60) * 7},
    "any name": {"Stichwort": [f"w{i}" for i in range(60)]},
    "id": {"id": range(60)},
    "two columns": {"patient": np.arange(60) // 3, "visit": np.arange(60) % 3},
}


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_rows_are_paired_by_a_shared_key(both, frame, key):
    files = [by_label(frame.assign(**key), seed) for seed in (0, 1)]
    renumbered = [file.reset_index(drop=True) for file in files]
    for first, second in (both(*files), both(*renumbered, index=True)):
        assert_allclose(second.probs, first.probs)


def test_a_key_is_known_by_its_values_under_another_name(both, frame):
    key = np.arange(60) * 7
    ours, theirs = frame.assign(patient=key), frame.assign(patient_id=key)
    first, second = both(by_label(ours, 0), by_label(theirs, 1))
    assert_allclose(second.probs, first.probs)


def test_the_index_of_pandas_pairs_rows_unless_it_was_reset(both, frame):
    shuffled = frame.sample(frac=1, random_state=0)
    for other in (frame, shuffled.reset_index(drop=True)):
        first, second = both(shuffled, other, index=True)
        assert_allclose(second.probs, first.probs)


def test_keys_that_do_not_pair_the_rows_are_refused(both, frame):
    first = by_label(frame.assign(path=[f"old/{i}" for i in range(60)]), 0)
    with pytest.raises(ValueError, match="differ in 'path'"):
        both(first, by_label(first, 1).replace("old", "new", regex=True))
    with pytest.raises(ValueError, match="differ in 'patient'"):
        both(*(by_label(frame.assign(patient=np.arange(60) // 2), seed) for seed in (0, 1)))
    with pytest.raises(ValueError, match="is labelled"):
        both(frame.assign(id=range(60)), frame.assign(id=range(59, -1, -1)))


def test_the_first_files_counts_serve_both(both, frame):
    frame = frame.assign(id=range(60), n=np.arange(60) % 4)
    first, second = both(frame, frame[::-1], count="n")
    assert len(first.labels) == frame["n"].sum()
    assert_allclose(second.probs, first.probs)


def test_a_top_1_file_is_paired_only_with_the_same_rows(both, frame):
    probs = frame[list("abc")].to_numpy()
    top = frame[["label"]].assign(pred=probs.argmax(axis=1), conf=probs.max(axis=1))
    first, second = both(frame, top)
    assert (first.correct == second.correct).all()
    with pytest.raises(ValueError, match="is labelled"):
        both(top, frame[::-1])
    with pytest.raises(ValueError, match=r"60 rows.*but --against has 9 rows"):
        both(top, frame[:9])
